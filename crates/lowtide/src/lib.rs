//! A GPU compiler for MLIR: kernels in, AMD code objects and NVIDIA PTX out.
//!
//! ```
//! use lowtide::{CompileOptions, Source};
//!
//! let source = Source::new(
//!     "fill.mlir",
//!     "gpu.module @kernels {
//!        gpu.func @fill(%out: memref<64xf32>, %value: f32) kernel {
//!          %thread = gpu.thread_id x
//!          memref.store %value, %out[%thread] : memref<64xf32>
//!          gpu.return
//!        }
//!      }",
//! );
//! let code = lowtide::compile(&source, &CompileOptions::new("gfx942".parse()?))?;
//! assert!(code.bytes().starts_with(b"\x7fELF"));
//! assert_eq!(code.kernels()[0].name(), "fill");
//! # Ok::<(), lowtide::Error>(())
//! ```
//!
//! [`compile()`], [`run()`], [`opt()`] and [`translate()`] share one default [`Compiler`]. Make your own to choose its
//! threads, cache or device libraries. Bad input is an [`Error`]: nothing here prints or ends the process.
//!
//! The default feature `cli` builds the `lowtide` command. A library that turns it off builds fewer crates.
//!
//! What these pages show stays compatible. Hidden items serve the command and the Python package, and may change in
//! any release.

// The command names the API as any other caller does.
#[cfg(feature = "cli")]
extern crate self as lowtide;

mod binary;
#[cfg(feature = "cli")]
mod cli;
mod code;
mod compile;
mod compiler;
mod diagnostic;
mod error;
mod expectations;
mod front_ends;
mod html;
mod input;
mod installed;
#[doc(hidden)]
pub mod internal;
mod opt;
mod parts;
mod profile;
mod registry;
mod report;
mod run;
mod source;
mod target;
mod translate;

pub use code::{Code, Kernel};
pub use compile::{Backend, CompileOptions, Emit};
pub use compiler::{Compiler, compile, opt, translate};
pub use diagnostic::{Diagnostic, Location, Severity};
pub use error::{Error, ErrorKind, Result};
pub use opt::OptOptions;
pub use profile::{Counts, Profile, ProfileLine};
pub use report::{KernelArgument, KernelReport, Limit, Occupancy, Registers};
pub use run::{Argument, Buffer, Check, Launch, Number, RunOptions, TensorMap, run, run_main};
pub use source::Source;
pub use target::{Target, Vendor};
pub use translate::{TranslateOptions, Translation};

/// Builds the manual's example as a test.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;
