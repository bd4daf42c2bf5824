//! What the command and the Python package need beyond the documented API. It may change in any release.

pub use lowtide_backend::{Backend, Cache, exit_if_llvm_crashes};
pub use lowtide_device::{Driver, Gpu};
pub use lowtide_ir::number::{FloatFormat, Scalar, little_endian, sign_extend};
pub use lowtide_passes::{OptionKind, Pass, Passes, Pipeline};
pub use lowtide_syntax::{PrintOptions, nearest};
pub use lowtide_targets::chips::Chip;

#[cfg(feature = "cli")]
pub use crate::cli::main;
pub use crate::html::{Text, page, tile};
pub use crate::input::{as_text, guarded};
pub use crate::installed::{Dependency, Missing, dependencies};
pub use crate::opt::{Steps, Times};
pub use crate::parts::{Expecting, Outcome, Parts};
pub use crate::registry::{DIALECTS, PASSES};
pub use crate::report::listing;
pub use crate::report::occupancy::{Demand, Unit};
pub use crate::run::{
    Element, GpuRun, Item, Label, LoadedKernel, Loan, NumberKind, Parameter, Stream, Wanted, Watcher,
    shortest_general,
};
