//! Pipelines, and their text: `builtin.module(cse,gpu.module(canonicalize{max-iterations=2}))`.

use std::sync::atomic::AtomicU64;

use lowtide_syntax::nearest;

use crate::options::split_outside_brackets;
use crate::{Action, Anchor, Options, Pass, Passes};

/// The anchor of a pipeline that runs on every isolated op.
pub(crate) const ANY: &str = "any";
const MODULE: &str = "builtin.module";
const DEEPEST: usize = 64;

pub struct Pipeline {
    /// The name of the op that it runs on.
    pub(crate) anchor: String,
    pub(crate) steps: Vec<Step>,
}

pub(crate) enum Step {
    Pass(Box<Use>),
    /// Runs on each op of its kind that is directly inside.
    Nested(Pipeline),
}

pub(crate) struct Use {
    pub pass: &'static Pass,
    pub run: fn(Anchor<'_>, &Options) -> lowtide_ir::Result<()>,
    pub options: Options,
    /// The time that it has taken, over all threads.
    pub nanoseconds: AtomicU64,
}

impl Default for Pipeline {
    /// An empty pipeline for a whole input.
    fn default() -> Self {
        Self::on(MODULE)
    }
}

impl Pipeline {
    fn on(anchor: &str) -> Self {
        Self { anchor: anchor.into(), steps: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Reads a pipeline that is wrapped in the name of the top-level op.
    pub fn parse(passes: &Passes, text: &str) -> Result<Self, String> {
        let mut pipeline = Self::default();
        let parts = split_outside_brackets(text, |c| c == ',')?;
        match as_nested(text.trim()).filter(|_| parts.len() == 1) {
            Some((MODULE | ANY, inside)) => pipeline.extend(passes, inside, 0).map(|()| pipeline),
            _ => Err(format!("a pipeline must be wrapped in the top-level op: '{MODULE}({})'", text.trim())),
        }
    }

    /// Adds one pass, whose options are written as between its braces.
    pub fn push(&mut self, passes: &Passes, name: &str, options: &str) -> Result<(), String> {
        let Some(pass) = passes.get(name) else {
            return Err(match nearest(name, passes.iter().map(|pass| pass.name)) {
                Some(known) => format!("there is no pass '{name}'; did you mean '{known}'?"),
                None => format!("there is no pass '{name}'; `lowtide list passes` shows those there are"),
            });
        };
        let options = Options::parse(pass, options)?;
        if !pass.anchor.is_empty() && pass.anchor != self.anchor && self.anchor != ANY {
            if self.anchor != MODULE {
                return Err(format!("the pass '{name}' runs on '{}', not on '{}'", pass.anchor, self.anchor));
            }
            return self.nest(pass.anchor).push_use(passes, pass, options);
        }
        self.push_use(passes, pass, options)
    }

    fn push_use(&mut self, passes: &Passes, pass: &'static Pass, options: Options) -> Result<(), String> {
        match pass.action {
            Action::Run(run) => {
                self.steps.push(Step::Pass(Box::new(Use { pass, run, options, nanoseconds: 0.into() })))
            }
            Action::Expand(expand) => self.extend(passes, &expand(&options), 0)?,
        }
        Ok(())
    }

    /// Neighbouring pipelines on one kind of op become one, so that each op is handed to a thread once.
    fn nest(&mut self, anchor: &str) -> &mut Self {
        if !matches!(self.steps.last(), Some(Step::Nested(last)) if last.anchor == anchor) {
            self.steps.push(Step::Nested(Self::on(anchor)));
        }
        match self.steps.last_mut() {
            Some(Step::Nested(last)) => last,
            _ => unreachable!("a nested pipeline was just added"),
        }
    }

    fn extend(&mut self, passes: &Passes, text: &str, depth: usize) -> Result<(), String> {
        if depth > DEEPEST {
            return Err(format!("the pipeline is nested more deeply than the limit of {DEEPEST} levels"));
        }
        for step in split_outside_brackets(text, |c| c == ',')?.into_iter().map(str::trim) {
            match (as_nested(step), step.split_once('{')) {
                _ if step.is_empty() => {}
                (Some((anchor, inside)), _) if anchor == ANY || anchor.contains('.') => {
                    self.nest(anchor).extend(passes, inside, depth + 1)?;
                }
                (Some((anchor, _)), _) => {
                    return Err(format!(
                        "'{anchor}' is not the name of an op; the options of a pass go in braces"
                    ));
                }
                (_, Some((name, rest))) => match rest.strip_suffix('}') {
                    Some(options) => self.push(passes, name.trim(), options)?,
                    None => return Err(format!("a comma is missing after the options in '{step}'")),
                },
                _ => self.push(passes, step, "")?,
            }
        }
        Ok(())
    }
}

/// Splits `name(inside)`.
fn as_nested(step: &str) -> Option<(&str, &str)> {
    let (anchor, rest) = step.split_once('(').filter(|(anchor, _)| !anchor.contains('{'))?;
    Some((anchor.trim(), rest.strip_suffix(')')?))
}
