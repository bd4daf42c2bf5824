//! What the stand-ins for upstream's tools share: printing flags, and an input that may be split into parts.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use lowtide::internal::{Expecting, Outcome, Parts, PrintOptions};
use lowtide::{Compiler, Error, Result};

use crate::cli::{files, messages};

const MARKER: &str = "// -----";

#[derive(clap::Args)]
pub struct Printing {
    /// Print every op in the generic form
    #[arg(long)]
    mlir_print_op_generic: bool,
    /// Print locations, which hold the debug scopes
    #[arg(long)]
    mlir_print_debuginfo: bool,
    /// Print attributes and locations in place, with no aliases
    #[arg(long)]
    mlir_print_local_scope: bool,
}

impl Printing {
    pub fn options(&self) -> PrintOptions {
        let generic = self.mlir_print_op_generic;
        let locations = self.mlir_print_debuginfo;
        PrintOptions {
            generic,
            locations,
            local_scope: self.mlir_print_local_scope,
            ..PrintOptions::default()
        }
    }
}

#[derive(clap::Args)]
pub struct Inputs {
    /// The file to read, or - for standard input
    #[arg(default_value = "-")]
    input: PathBuf,
    /// The file to write, or - for standard output
    #[arg(short, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// Handle each part between lines of `// -----` on its own
    #[arg(long, value_name = "MARKER", num_args = 0..=1, require_equals = true, default_missing_value = MARKER)]
    split_input_file: Option<String>,
    /// The line to write between the results of those parts
    #[arg(long, value_name = "MARKER", default_value = MARKER, allow_hyphen_values = true)]
    output_split_marker: String,
    /// Succeed only if errors come where `expected-error` comments say
    #[arg(long, value_name = "WHICH", num_args = 0..=1, require_equals = true, default_missing_value = "all")]
    #[arg(value_parser = ["all", "only-expected"])]
    verify_diagnostics: Option<String>,
    /// Accept ops, types and attributes of unknown dialects
    #[arg(long)]
    allow_unregistered_dialect: bool,
    /// Use one thread
    #[arg(long)]
    mlir_disable_threading: bool,
}

impl Inputs {
    pub fn refuse_overwriting(&self) -> Result<()> {
        files::Sources::new([&*self.input]).refuse(&self.output)
    }

    /// Writes the text that `work` makes of the parts. If one fails, a file is left as it was.
    pub fn process(&self, work: impl FnOnce(&Parts<'_>) -> Outcome) -> Result<()> {
        let threads = self.mlir_disable_threading.then_some(NonZeroUsize::MIN);
        let expecting = |which| if which == "all" { Expecting::All } else { Expecting::OnlyExpected };
        let Outcome { text, has_failed } = work(&Parts {
            compiler: &threads.into_iter().fold(Compiler::new(), Compiler::threads),
            source: &files::read(&self.input)?,
            marker: self.split_input_file.as_deref(),
            output_marker: &self.output_split_marker,
            expecting: self.verify_diagnostics.as_deref().map(expecting),
            allow_unregistered_dialects: self.allow_unregistered_dialect,
            show: &messages::show,
        });
        if !has_failed || files::is_standard_stream(&self.output) {
            files::write_pieces(&self.output, &text)?;
        }
        if has_failed { Err(Error::reported()) } else { Ok(()) }
    }
}
