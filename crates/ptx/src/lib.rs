//! Internal to lowtide: reads PTX as llvm ops and calls of NVVM's intrinsics, so that the executor can run it.
//!
//! `lex` and `parse` give a function's statements, `flow` puts its registers into SSA form, and the tables in
//! `instructions` say what each instruction becomes. One that they lack becomes an `llvm.inline_asm` of its name, which
//! is an error if a run reaches it. `outline` and `version` answer questions of a text without giving ops.

mod emit;
mod flow;
mod inline;
mod instructions;
mod lex;
mod module;
pub mod outline;
mod parse;
mod syntax;
pub mod version;

pub use inline::expand;
pub use module::{Entry, Text, is_ptx, read, target};

/// How deep braces and brackets may nest.
const DEEPEST: usize = 64;
/// The most bytes of a parameter, as on the chips.
const MOST_PARAMETER_BYTES: u64 = 32_764;
const MOST_VARIABLE_BYTES: u64 = 1 << 32;
/// The labels of all the `brx.idx` in a text. One table may serve many, so the text's length does not bound this.
const MOST_TABLE_BRANCHES: usize = 1 << 16;
