//! The `lowtide` command as a program of its own.

mod memory;

use std::process::ExitCode;

fn main() -> ExitCode {
    let has_deep_stack = memory::prepare();
    lowtide::cli::main(std::env::args_os().collect(), has_deep_stack).into()
}
