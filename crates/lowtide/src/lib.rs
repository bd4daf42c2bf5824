//! A GPU compiler for MLIR: kernels in, AMD code objects and NVIDIA PTX out.
//!
//! The interface is the `lowtide` command. The modules here serve it, and may change in any release.

mod binary;
#[doc(hidden)]
pub mod codegen;
#[doc(hidden)]
pub mod compile;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod input;
#[doc(hidden)]
pub mod registry;
