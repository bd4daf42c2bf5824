//! Internal to lowtide: LLVM IR text, written and read without libLLVM.

mod debug_nodes;
mod export;
mod import;
mod keywords;

pub use export::{ExportOptions, export};
pub use import::{import, is_llvm_ir};
