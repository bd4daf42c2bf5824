//! Internal to lowtide: lowering from the standard dialects to llvm, rocdl and nvvm.
//!
//! A [`Conversion`] applies sets of [`Rule`]s. The passes each select a few sets, and `compile` selects all.

mod affine;
mod amd;
pub mod complex;
mod device;
mod driver;
mod emit;
pub mod formula;
mod frontend;
mod gpu;
mod host;
mod legalize;
mod math;
mod memref;
mod nvgpu;
mod nvidia;
mod options;
mod passes;
mod standard;
mod target;
mod types;
mod vector;

pub use amd::check_wave_size;
pub use device::{DeviceOptions, lower_for_chip};
pub use driver::{Conversion, IntoOutputs, Lowering, Outputs, Rule};
pub use emit::{Count, Promises};
pub use frontend::{Dummy, Frontend, Passing};
pub use host::lower_host_for_run;
pub use legalize::{legalize, legalize_for_chip, rewrite_later_ops};
pub use options::{Options, Purpose};
pub use passes::register;
pub use standard::scf::{annotate_loop, branch_on, loop_nest};
pub use target::Target;
pub use types::{WORKGROUP_SPACE, size_and_alignment};
