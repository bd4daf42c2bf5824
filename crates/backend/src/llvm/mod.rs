//! A safe view of the little of LLVM's C API that we use. All of the crate's `unsafe` is in here.

mod api;
mod machine;
mod module;

pub use api::{is_at_work, load, stamp};
pub use machine::Machine;
pub use module::{Context, Module, Symbol};
