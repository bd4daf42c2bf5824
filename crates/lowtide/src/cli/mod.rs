//! The `lowtide` command. It is in the library so that the Python package can install it too.
//!
//! It uses only what the library exports, which `tests/command_as_a_client.rs` checks.

mod batch;
mod compile;
mod doctor;
mod dump;
mod files;
mod flags;
mod list;
mod messages;
mod opt;
mod parts;
mod report;
mod run;
mod translate;

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, CommandFactory, Parser};
use lowtide::Result;
use lowtide::internal::{PASSES, Pass, exit_if_llvm_crashes, guarded};

const EXAMPLES: &str = "\
Examples:
  lowtide compile kernel.mlir --target gfx942 -o kernel.hsaco
  lowtide compile kernel.mlir --target sm_90 --dump-dir stages
  lowtide run kernel.mlir --kernel scale --grid 4 --block 256 --arg=random:1024 --arg=2.5
  lowtide report kernel.mlir --target gfx942 -o report.html
  lowtide opt kernel.mlir --canonicalize --cse
  lowtide translate --mlir-to-llvmir lowered.mlir
  source <(lowtide completions bash)";

/// A GPU compiler for MLIR: kernels in, AMD code objects and NVIDIA PTX out.
#[derive(Parser)]
#[command(name = "lowtide", version, after_help = EXAMPLES, defer = true)]
enum Command {
    /// Compile kernels to an AMD code object or NVIDIA PTX
    Compile(compile::Flags),
    /// Run a program or one kernel on the CPU, with checks, or on a GPU
    Run(run::Flags),
    /// Show the arguments, registers and occupancy of kernels, as a table, JSON or a web page
    Report(report::Flags),
    /// Run passes on MLIR, as mlir-opt does
    Opt(UpstreamFlags),
    /// Translate between MLIR and LLVM IR, as mlir-translate does
    Translate(UpstreamFlags),
    /// Show what lowtide knows
    #[command(subcommand)]
    List(list::Subject),
    /// Say which LLVM, device libraries, ptxas and drivers are found, and how to install the rest
    Doctor(doctor::Flags),
    /// Print a script that completes lowtide's flags in a shell
    Completions { shell: clap_complete::Shell },
}

// These commands follow upstream's conventions, so they read their flags themselves.
#[derive(Args)]
#[command(disable_help_flag = true)]
struct UpstreamFlags {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

/// `words` start with the program's name. Gives the exit status: 0, or 1 for bad input, or 2 for a wrong call.
pub fn main(words: Vec<OsString>) -> u8 {
    exit_if_llvm_crashes();
    let Err(error) = guarded(|| run(command(words))) else { return 0 };
    error.diagnostics().iter().for_each(messages::show);
    if error.is_usage() { 2 } else { 1 }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Compile(flags) => compile::run(flags),
        Command::Run(flags) => run::run(flags),
        Command::Opt(flags) => opt::run(flags.words),
        Command::Translate(flags) => translate::run(flags.words),
        Command::Report(flags) => report::run(flags),
        Command::List(subject) => list::run(subject),
        Command::Doctor(flags) => doctor::run(flags),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let chips =
        || clap::builder::PossibleValuesParser::new(lowtide::Target::all().map(lowtide::Target::name));
    let with_chips =
        |flag: clap::Arg| if flag.get_id() == "target" { flag.value_parser(chips()) } else { flag };
    let pass = |pass: &Pass| {
        clap::Arg::new(pass.name).long(pass.name).help(pass.summary).action(clap::ArgAction::SetTrue)
    };
    let mut command = Command::command()
        .mut_subcommand("opt", |_| opt::Flags::command().name("opt").args(PASSES.iter().map(pass)))
        .mut_subcommand("translate", |_| translate::Flags::command().name("translate"));
    // The flags of the other verbs are deferred until this.
    command.build();
    let mut command = command.mut_subcommands(|verb| verb.mut_args(with_chips));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "lowtide", &mut script);
    files::write(Path::new("-"), &script)
}

/// Through a link that has the name of one of upstream's tools, lowtide is that tool.
fn command(mut words: Vec<OsString>) -> Command {
    let program = words.first().and_then(|program| Path::new(program).file_stem()?.to_str());
    let (tool, skipped): (fn(_) -> _, _) = match (program, words.get(1).and_then(|verb| verb.to_str())) {
        (Some("mlir-opt" | "fir-opt"), _) => (Command::Opt, 1),
        (Some("mlir-translate"), _) => (Command::Translate, 1),
        // Clap would only hand these their words, and setting it up is a tenth of a short run.
        (_, Some("opt")) => (Command::Opt, 2),
        (_, Some("translate")) => (Command::Translate, 2),
        _ => return Command::parse_from(words),
    };
    words.drain(..skipped);
    tool(UpstreamFlags { words })
}
