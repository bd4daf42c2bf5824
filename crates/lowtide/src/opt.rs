//! From text, through a pipeline of passes, to text.

use std::time::{Duration, Instant};

use lowtide_ir::{Context, Op};
use lowtide_passes::{Dumps, Pipeline, Run};
use lowtide_syntax::{ParseOptions, PrintOptions};

use crate::registry::{DIALECTS, PASSES};
use crate::{Error, Result, input};

/// The passes to run, and how to read and print. By default no pass runs.
///
/// ```
/// use lowtide::{OptOptions, Source};
///
/// let source = Source::new(
///     "sum.mlir",
///     "func.func @sum() -> i32 {
///        %two = arith.constant 2 : i32
///        %sum = arith.addi %two, %two : i32
///        return %sum : i32
///      }",
/// );
/// let text = lowtide::opt(&source, &OptOptions::new("builtin.module(canonicalize)"))?;
/// assert!(text.contains("arith.constant 4 : i32"));
/// # Ok::<(), lowtide::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OptOptions {
    pipeline: String,
    allow_unregistered_dialects: bool,
    generic: bool,
    locations: bool,
}

impl OptOptions {
    /// `pipeline` is written as for `--pass-pipeline`, such as `builtin.module(gpu.module(cse))`.
    pub fn new(pipeline: impl Into<String>) -> Self {
        Self { pipeline: pipeline.into(), ..Self::default() }
    }

    /// Accepts ops, types and attributes of unknown dialects.
    #[must_use]
    pub fn allow_unregistered_dialects(self, allow: bool) -> Self {
        Self { allow_unregistered_dialects: allow, ..self }
    }

    /// Prints every op in the generic form.
    #[must_use]
    pub fn print_generic(self, generic: bool) -> Self {
        Self { generic, ..self }
    }

    /// Prints locations, which hold the debug scopes.
    #[must_use]
    pub fn print_locations(self, locations: bool) -> Self {
        Self { locations, ..self }
    }

    pub(crate) fn pipeline(&self) -> Result<Pipeline> {
        match self.pipeline.as_str() {
            "" => Ok(Pipeline::default()),
            text => Pipeline::parse(&PASSES, text).map_err(Error::usage),
        }
    }

    pub(crate) fn run(&self, cx: &Context, pipeline: &Pipeline) -> lowtide_ir::Result<String> {
        let Self { allow_unregistered_dialects, generic, locations, .. } = *self;
        let steps = Steps {
            pipeline,
            verifies_result: true,
            printing: PrintOptions { generic, locations, ..PrintOptions::default() },
            dumps_before: &|_| false,
            dumps_after: &|_| false,
            report: &|_| {},
        };
        steps
            .run(cx, &ParseOptions { allow_unregistered_dialects, range: None }, &mut Times::default())
            .map(|pieces| pieces.concat())
    }
}

/// The same work, with what only the command's flags ask for.
pub struct Steps<'a> {
    pub pipeline: &'a Pipeline,
    pub verifies_result: bool,
    pub printing: PrintOptions,
    /// These two are given the name of a pass.
    pub dumps_before: &'a (dyn Fn(&str) -> bool + Sync),
    pub dumps_after: &'a (dyn Fn(&str) -> bool + Sync),
    /// Takes the dumps.
    pub report: &'a dyn Fn(&str),
}

#[derive(Default)]
pub struct Times {
    pub parser: Duration,
    pub verifier: Duration,
    pub output: Duration,
}

impl Steps<'_> {
    /// The text comes in the pieces that it was printed in.
    pub(crate) fn run(
        &self,
        cx: &Context,
        options: &ParseOptions,
        times: &mut Times,
    ) -> lowtide_ir::Result<Vec<String>> {
        let mut module = timed(&mut times.parser, || input::parse(cx, options))?;
        timed(&mut times.verifier, || lowtide_ir::verify(module.op(cx)))?;
        let printing = self.printing;
        let print = |op: Op<'_>| lowtide_syntax::print(op, &DIALECTS, printing);
        let dumps = Dumps { before: self.dumps_before, after: self.dumps_after, print: &print };
        let mut run = Run::new(cx, Some(&dumps));
        let result = run.pipeline(self.pipeline, &mut module);
        (self.report)(&run.log);
        result?;
        if !self.pipeline.is_empty() && self.verifies_result {
            timed(&mut times.verifier, || lowtide_ir::verify(module.op(cx)))?;
        }
        let printing = PrintOptions { external_resources: true, ..printing };
        let mut pieces =
            timed(&mut times.output, || lowtide_syntax::print_in_pieces(module.op(cx), &DIALECTS, printing));
        pieces.extend((!printing.local_scope).then(|| "\n".into()));
        Ok(pieces)
    }
}

fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    *total += start.elapsed();
    result
}
