//! The `lowtide` command. It exits with 0 on success, 1 for bad input and 2 for a wrong call.

mod batch;
mod chunks;
mod compile;
mod expectations;
mod files;
mod flags;
mod list;
mod memory;
mod opt;
mod run;
mod translate;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{Args, Parser};
use lowtide::error::Result;
use lowtide::input::{catching_panics, guarded};

/// A GPU compiler for MLIR: kernels in, AMD code objects and NVIDIA PTX out.
#[derive(Parser)]
#[command(name = "lowtide", version)]
enum Command {
    /// Compile kernels to an AMD code object or NVIDIA PTX
    Compile(compile::Flags),
    /// Run a program or one kernel on the CPU, with checks, or on a GPU
    Run(run::Flags),
    /// Run passes on MLIR, as mlir-opt does
    Opt(UpstreamFlags),
    /// Translate between MLIR and LLVM IR, as mlir-translate does
    Translate(UpstreamFlags),
    /// Show what lowtide knows
    #[command(subcommand)]
    List(list::Subject),
}

/// These commands follow upstream's conventions, so they read their flags themselves.
#[derive(Args)]
#[command(disable_help_flag = true)]
struct UpstreamFlags {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

fn main() -> ExitCode {
    let result = if memory::prepare() { catching_panics(run) } else { guarded(run) };
    let Err(error) = result else { return ExitCode::SUCCESS };
    error.diagnostics().iter().for_each(|diagnostic| chunks::report(&format!("{diagnostic}\n")));
    ExitCode::from(if error.is_usage() { 2 } else { 1 })
}

fn run() -> Result<()> {
    match command() {
        Command::Compile(flags) => compile::run(flags),
        Command::Run(flags) => run::run(flags),
        Command::Opt(flags) => opt::run(flags.words),
        Command::Translate(flags) => translate::run(flags.words),
        Command::List(subject) => list::run(subject),
    }
}

/// Through a link that has the name of one of upstream's tools, lowtide is that tool.
fn command() -> Command {
    let mut words = std::env::args_os();
    let program = words.next().unwrap_or_default();
    match Path::new(&program).file_stem().and_then(|name| name.to_str()) {
        Some("mlir-opt" | "fir-opt") => Command::Opt(UpstreamFlags { words: words.collect() }),
        Some("mlir-translate") => Command::Translate(UpstreamFlags { words: words.collect() }),
        // Clap would only hand these their words, and setting it up is a tenth of a short run.
        _ => match words.next().as_deref().and_then(|verb| verb.to_str()) {
            Some("opt") => Command::Opt(UpstreamFlags { words: words.collect() }),
            Some("translate") => Command::Translate(UpstreamFlags { words: words.collect() }),
            _ => Command::parse(),
        },
    }
}
