//! Running a pipeline. The ops of a nested one are lent to workers, and come back in their order.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use lowtide_dialects::dlti;
use lowtide_ir::{Context, Module, Op, Result, Traits, ensure};

use crate::pipeline::{ANY, Step, Use};
use crate::{Anchor, Pipeline};

/// Is given the name of a pass.
type Chooser<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// When the IR is written to the log, and how.
pub struct Dumps<'a> {
    pub before: Chooser<'a>,
    pub after: Chooser<'a>,
    pub print: &'a (dyn Fn(Op<'_>) -> String + Sync),
}

pub struct Run<'a> {
    cx: &'a Context,
    dumps: Option<&'a Dumps<'a>>,
    outer_index_width: Option<u32>,
    /// The dumps so far, in an order that does not depend on the threads.
    pub log: String,
}

impl<'a> Run<'a> {
    pub fn new(cx: &'a Context, dumps: Option<&'a Dumps<'a>>) -> Self {
        Self { cx, dumps, outer_index_width: None, log: String::new() }
    }

    /// The module must be verified. It is not verified again.
    pub fn pipeline(&mut self, pipeline: &Pipeline, module: &mut Module) -> Result<()> {
        pipeline.steps.iter().try_for_each(|step| match step {
            Step::Pass(used) => self.pass(used, module),
            Step::Nested(inner) => self.nested(inner, module),
        })
    }

    fn pass(&mut self, used: &Use, module: &mut Module) -> Result<()> {
        let op = module.op(self.cx);
        let pass = used.pass;
        let suits = pass.anchor.is_empty() || pass.anchor == op.def().name;
        ensure!(suits, op, "is not a '{}', which the pass '{}' runs on", pass.anchor, pass.name);
        self.dump("Before", pass.name, op, |dumps| dumps.before);
        let start = Instant::now();
        let Self { cx, outer_index_width, .. } = *self;
        (used.run)(Anchor { cx, body: &mut module.body, id: module.root, outer_index_width }, &used.options)?;
        used.nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        self.dump("After", pass.name, module.op(self.cx), |dumps| dumps.after);
        Ok(())
    }

    fn dump(&mut self, when: &str, pass: &str, op: Op<'_>, wanted: fn(&Dumps<'a>) -> Chooser<'a>) {
        if let Some(dumps) = self.dumps.filter(|dumps| wanted(dumps)(pass)) {
            self.log +=
                &format!("// -----// IR Dump {when} {pass} ({pass}) //----- //\n{}\n", (dumps.print)(op));
        }
    }

    fn nested(&mut self, pipeline: &Pipeline, module: &mut Module) -> Result<()> {
        let cx = self.cx;
        let dumps = self.dumps;
        let outer_index_width = dlti::index_width(module.op(cx)).or(self.outer_index_width);
        let mut chosen = Vec::new();
        for op in module.op(cx).children() {
            let stands_alone = op.has(Traits::ISOLATED) && op.operands().is_empty();
            if op.name() == pipeline.anchor || (pipeline.anchor == ANY && stands_alone) {
                ensure!(stands_alone, op, "uses values from outside it, so no pipeline can run on it");
                chosen.push(op.id);
            }
        }
        let Some(body) = module.body.nested_mut(module.root) else { return Ok(()) };
        let weight = body.weight();
        let lent = chosen.iter().map(|&op| body.lend(cx, op)).collect();
        let finished = cx.workers.map(lent, weight, |mut inner: Module| {
            let mut run = Run { outer_index_width, ..Run::new(cx, dumps) };
            let result = run.pipeline(pipeline, &mut inner);
            (inner, run.log, result)
        });
        let mut first_failure = Ok(());
        for (op, (inner, log, result)) in chosen.into_iter().zip(finished) {
            body.take_back(op, inner);
            self.log += &log;
            first_failure = first_failure.and(result);
        }
        first_failure
    }
}

impl Pipeline {
    /// The time that each pass has taken over all threads. Its name is indented as it is nested.
    pub fn timings(&self) -> Vec<(String, Duration)> {
        let mut rows = Vec::new();
        self.add_timings("", &mut rows);
        rows
    }

    fn add_timings(&self, indent: &str, rows: &mut Vec<(String, Duration)>) -> Duration {
        let mut total = Duration::ZERO;
        for step in &self.steps {
            let row = rows.len();
            let time = match step {
                Step::Pass(used) => {
                    rows.push((format!("{indent}{}", used.pass.name), Duration::ZERO));
                    Duration::from_nanos(used.nanoseconds.load(Relaxed))
                }
                Step::Nested(inner) => {
                    rows.push((format!("{indent}'{}' Pipeline", inner.anchor), Duration::ZERO));
                    inner.add_timings(&format!("{indent}  "), rows)
                }
            };
            rows[row].1 = time;
            total += time;
        }
        total
    }
}
