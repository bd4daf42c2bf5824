//! The passes that arrange a program's kernels and launches. They change no type, so they need no conversion.

mod async_region;
mod kernel;
mod outline;
mod pipelines;

pub use outline::{Outlining, captured_values, outline_launches};

use crate::Pass;

pub(crate) static PASSES: [Pass; 4] = [outline::PASS, async_region::PASS, pipelines::NVVM, pipelines::ROCDL];
