//! Internal to lowtide: runs llvm, rocdl and nvvm ops on the CPU, and checks what they do.
//!
//! `decode` turns each function into a `program`, with the help of the tables in `meanings`. The `machine` steps
//! it a wave at a time, over `memory`, and calls the `checks`.

mod checks;
mod decode;
mod launch;
mod machine;
mod meanings;
mod memory;
mod program;

pub use checks::label::Label;
pub use launch::Launch;
pub use machine::{Machine, Settings, Stream, Watcher};
pub use meanings::shortest_general;
