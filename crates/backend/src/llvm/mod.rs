//! A safe view of the little of LLVM's C API that we use. All of the crate's `unsafe` is in here.

mod api;
mod crash;
mod library;
mod machine;
mod module;

pub use api::{load, stamp};
pub use crash::exit_if_llvm_crashes;
pub use machine::Machine;
pub use module::{Context, Module, Symbol};
