//! Internal to lowtide: the kernel IR as PTX.
//!
//! Each value but an accumulator gets a virtual register of its own. ptxas schedules, allocates and reduces strength.

mod accumulators;
mod arithmetic;
mod assembly;
mod calls;
mod flow;
mod function;
mod globals;
mod intrinsics;
mod memory;
mod module;
mod writer;

pub use calls::Nvidia;
pub use function::{Printed, print_function};
pub use globals::declare_globals;
pub use module::print_module;
