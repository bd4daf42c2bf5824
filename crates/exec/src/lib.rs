//! Internal to lowtide: runs llvm, rocdl and nvvm ops on the CPU, and checks what they do.
//!
//! Each layer uses only those before it: `program`, `memory`, `order`, `checks`, `profile`, `machine`, `decode` and `meanings`.

mod checks;
mod decode;
mod executor;
mod loaded;
mod machine;
mod meanings;
mod memory;
mod order;
mod profile;
mod program;

pub use checks::faults::Check;
pub use executor::Executor;
pub use loaded::{Borrowed, Loaded};
pub use machine::{Settings, Stream, Watcher};
pub use meanings::shortest_general;
pub use memory::{Label, Loan};
pub use profile::{BankAccess, Costs, Counts, Profiler};
pub use program::launch::Launch;
pub use program::tensor_map;
