//! Internal to lowtide: reads what compiled code declares, and launches a kernel of it through the CUDA or
//! HIP driver, which is loaded at run time.

#[allow(unsafe_code)]
mod api;
mod code;
mod error;
#[allow(unsafe_code)]
mod gpu;
mod launch;

pub use api::Driver;
pub use code::{AmdResources, Argument, KernelInfo, kernels};
pub use error::{Error, Result};
pub use gpu::Gpu;
pub use launch::{Buffer, Launch, Parameter};
