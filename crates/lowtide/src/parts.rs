//! An input as upstream's tools take it: it may be split into parts, each with the errors that it expects.

use std::ops::Range;

use lowtide_ir::Context;
use lowtide_syntax::{ParseOptions, PrintOptions};

use crate::opt::{Steps, Times};
use crate::{Compiler, Diagnostic, Source, Translation, expectations, input};

pub struct Parts<'a> {
    pub compiler: &'a Compiler,
    pub source: &'a Source,
    /// The line between two parts of the input.
    pub marker: Option<&'a str>,
    /// The line to write between their results.
    pub output_marker: &'a str,
    pub expecting: Option<Expecting>,
    pub allow_unregistered_dialects: bool,
    /// Takes each part's error as it comes, so that it follows that part's dumps.
    pub show: &'a dyn Fn(&Diagnostic),
}

/// Which errors must have an `expected-error` comment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expecting {
    All,
    /// Only those of a part that has such a comment.
    OnlyExpected,
}

#[derive(Default)]
pub struct Outcome {
    /// What the sound parts gave, in the pieces that it was printed in.
    pub text: Vec<String>,
    pub has_failed: bool,
}

impl Parts<'_> {
    pub fn opt(&self, steps: &Steps<'_>, times: &mut Times) -> Outcome {
        self.process(|cx, options| steps.run(cx, options, times))
    }

    pub fn translate(&self, translation: Translation, printing: PrintOptions) -> Outcome {
        self.process(|cx, options| crate::translate::run(cx, translation, options, printing))
    }

    fn process(
        &self,
        mut work: impl FnMut(&Context, &ParseOptions) -> lowtide_ir::Result<Vec<String>>,
    ) -> Outcome {
        let cx = input::context(self.source.clone(), self.compiler.workers().clone());
        let mut outcome = Outcome::default();
        for (index, range) in split(&cx.source, self.marker).into_iter().enumerate() {
            if index > 0 && !self.output_marker.is_empty() {
                outcome.text.push(format!("{}\n", self.output_marker));
            }
            let allow_unregistered_dialects = self.allow_unregistered_dialects;
            let result = work(&cx, &ParseOptions { allow_unregistered_dialects, range: Some(range.clone()) });
            let mut error = result.map(|pieces| outcome.text.extend(pieces)).err();
            if let Some(expecting) = self.expecting {
                error = expectations::check(&cx, range, error, expecting == Expecting::All).err();
            }
            if let Some(error) = error {
                (self.show)(&Diagnostic::resolve(&cx, &error));
                outcome.has_failed = true;
            }
        }
        // Only the command comes here. Freeing a large input takes time that a process about to end need not spend.
        std::mem::forget(cx);
        outcome
    }
}

fn split(source: &lowtide_ir::Source, marker: Option<&str>) -> Vec<Range<usize>> {
    let marker = marker.filter(|marker| !marker.is_empty());
    if let Some(marker) = marker.filter(|_| source.is_bytecode()) {
        return lowtide_bytecode::split(source.bytes(), marker);
    }
    let text = &source.text;
    let mut parts = Vec::new();
    let mut start = 0;
    let mut end = 0;
    if let Some(marker) = marker {
        for line in text.split_inclusive(['\n', '\r']) {
            if line
                .trim_start()
                .strip_prefix(marker)
                .is_some_and(|rest| rest.trim_start_matches('-').trim().is_empty())
            {
                parts.push(start..end);
                start = end + line.len();
            }
            end += line.len();
        }
    }
    parts.push(start..source.bytes().len());
    parts
}
