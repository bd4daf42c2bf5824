//! Compiles several files for several targets at once, and reports on them in the order given.

use std::collections::HashMap;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use lowtide::{CompileOptions, Compiler, Diagnostic, Error, Result, Source, Target};

use crate::cli::{dump, files, messages};

pub struct Input {
    pub path: PathBuf,
    pub outputs: Vec<Output>,
}

pub struct Output {
    pub path: PathBuf,
    /// The folder for its stages.
    pub dumps: Option<PathBuf>,
    pub target: Target,
    pub options: CompileOptions,
}

pub fn refuse_clashes(inputs: &[Input]) -> Result<()> {
    let sources = files::Sources::new(inputs.iter().map(|input| &*input.path));
    let mut writers = HashMap::new();
    for input in inputs {
        for output in &input.outputs {
            sources.refuse(&output.path)?;
            output.dumps.iter().try_for_each(|folder| dump::refuse_overwriting(&sources, folder))?;
            if let Some(earlier) = writers.insert(&output.path, &input.path) {
                let [earlier, later, path] = [earlier, &input.path, &output.path].map(|path| path.display());
                return Err(Error::usage(format_args!(
                    "{path} would be written twice, from {earlier} and from {later}"
                )));
            }
        }
    }
    Ok(())
}

/// It shows only on a terminal.
pub fn progress_bar(template: &str, length: u64) -> ProgressBar {
    ProgressStyle::with_template(template).into_iter().fold(ProgressBar::new(length), ProgressBar::with_style)
}

/// One failure does not stop the rest.
pub fn run(compiler: &Compiler, inputs: Vec<Input>) -> Result<()> {
    let total: usize = inputs.iter().map(|input| input.outputs.len()).sum();
    let progress =
        (total > 1).then(|| progress_bar("compiling {wide_bar} {pos}/{len}, {eta} left", total as u64));
    progress.iter().for_each(ProgressBar::tick);
    let outcomes = compiler.map(inputs.iter().collect(), |input| {
        let source = files::read(&input.path);
        compiler.map(input.outputs.iter().collect(), |output| {
            let outcome = source.clone().and_then(|source| make(compiler, &source, output));
            progress.iter().for_each(|bar| bar.inc(1));
            outcome
        })
    });
    progress.iter().for_each(ProgressBar::finish_and_clear);

    inputs.iter().zip(&outcomes).for_each(|(input, outcomes)| show(input, outcomes));
    match outcomes.iter().flatten().filter(|outcome| outcome.is_err()).count() {
        0 => Ok(()),
        _ if total == 1 => Err(Error::reported()),
        failed => Err(Error::new(format_args!("{failed} of {total} outputs were not made"))),
    }
}

/// Returns the warnings.
fn make(compiler: &Compiler, source: &Source, output: &Output) -> Result<Vec<Diagnostic>> {
    output.dumps.iter().try_for_each(|folder| dump::stages(compiler, source, output, folder))?;
    let code = compiler.compile(source, &output.options)?;
    files::write(&output.path, code.bytes()).map(|()| code.warnings().to_vec())
}

/// What several targets say alike is shown once.
fn show(input: &Input, outcomes: &[Result<Vec<Diagnostic>>]) {
    let mut said: Vec<(&Diagnostic, Vec<String>)> = Vec::new();
    for (output, outcome) in input.outputs.iter().zip(outcomes) {
        for diagnostic in outcome.as_deref().unwrap_or_else(Error::diagnostics) {
            match said.iter_mut().find(|(earlier, _)| *earlier == diagnostic) {
                Some((_, chips)) => chips.push(output.target.to_string()),
                None => said.push((diagnostic, vec![output.target.to_string()])),
            }
        }
    }
    for (diagnostic, chips) in said {
        messages::show(diagnostic);
        if chips.len() < outcomes.len() {
            messages::show_rendered(&format!("note: while compiling for {}\n", chips.join(", ")));
        }
    }
}
