//! What the stand-ins for upstream's tools share: printing flags, and an input that may be split into parts.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;

use lowtide::error::{Error, Result};
use lowtide::input;
use lowtide_ir::{Context, Source, Workers};
use lowtide_syntax::{ParseOptions, PrintOptions};

use crate::cli::{expectations, files, messages};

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
        let (generic, locations) = (self.mlir_print_op_generic, self.mlir_print_debuginfo);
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
    /// Writes the pieces of text that `work` makes of each part. If one fails, a file is left as it was.
    pub fn process(
        &self,
        mut work: impl FnMut(&Context, &ParseOptions) -> lowtide_ir::Result<Vec<String>>,
    ) -> Result<()> {
        let threads = self.mlir_disable_threading.then_some(NonZeroUsize::MIN);
        let cx = input::context(files::read(&self.input)?, Workers::new(threads));
        let (mut output, mut failed) = (Vec::new(), false);
        for (index, range) in split(&cx.source, self.split_input_file.as_deref()).into_iter().enumerate() {
            if index > 0 && !self.output_split_marker.is_empty() {
                output.push(format!("{}\n", self.output_split_marker));
            }
            let allow_unregistered_dialects = self.allow_unregistered_dialect;
            let result = work(&cx, &ParseOptions { allow_unregistered_dialects, range: Some(range.clone()) });
            let mut error = result.map(|pieces| output.extend(pieces)).err();
            if let Some(which) = &self.verify_diagnostics {
                error = expectations::check(&cx, range, error, which == "all").err();
            }
            if let Some(error) = error {
                messages::show_rendered(&error.render(&cx));
                failed = true;
            }
        }
        if !failed || files::is_standard_stream(&self.output) {
            files::write_pieces(&self.output, &output)?;
        }
        // Freeing a large input takes time that a process about to end need not spend.
        std::mem::forget((cx, output));
        if failed { Err(Error::reported()) } else { Ok(()) }
    }
}

fn split(source: &Source, marker: Option<&str>) -> Vec<Range<usize>> {
    let marker = marker.filter(|marker| !marker.is_empty());
    if let Some(marker) = marker.filter(|_| source.is_bytecode()) {
        return lowtide_bytecode::split(source.bytes(), marker);
    }
    let text = &source.text;
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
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
