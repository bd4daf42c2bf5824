//! Internal to lowtide: libLLVM, the device libraries, the code object linker and the cache.
//!
//! A module is compiled as one or more *chunks* of LLVM IR text, each on any thread:
//! [`Backend::compile`] turns one into an object or PTX, and [`link`] or [`merge_ptx`] joins the results.
//! A chunk holds its kernels and every function they call. A public variable may be defined in several
//! chunks and exists once in the result; a private one exists once per chunk.

mod assertions;
mod cache;
mod compile;
mod error;
mod launch_sizes;
mod libraries;
pub mod link;
#[allow(unsafe_code)]
mod llvm;
mod options;
mod ptx;
mod ptxas;
mod search;

pub use cache::{Cache, Key, Stamp};
pub use compile::Backend;
pub use error::{Error, INSTALL_CUDA, INSTALL_LLVM, Result};
pub use libraries::Library;
pub use link::link;
pub use llvm::exit_if_llvm_crashes;
pub use options::{Math, Options, Output};
pub use ptx::merge_ptx;
pub use ptxas::{Cubin, Usage, cubin};
