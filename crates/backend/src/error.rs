//! What can go wrong in the back end.

use crate::Library;
use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// No usable libLLVM was found. The text says what was tried.
    NoLlvm(String),
    /// `symbol` is called, and the library that defines it is not installed.
    MissingLibrary {
        library: Library,
        symbol: String,
    },
    /// Symbols that are used and that nothing defines, each named once.
    Undefined(Vec<String>),
    /// The input does not parse, or fails LLVM's verifier.
    InvalidIr(String),
    /// LLVM refused the module, or gave up on it.
    Llvm(String),
    Link(String),
    MissingPtxas,
    Ptxas(String),
}

/// Any one of these does.
pub const INSTALL_LLVM: [&str; 3] =
    ["conda install -c conda-forge libllvm22", "sudo apt install libllvm22", "rustup toolchain install 1.95"];
pub const INSTALL_CUDA: &str = "python3 -m pip install nvidia-cuda-nvcc-cu12";

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoLlvm(tried) => write!(
                f,
                "cannot load LLVM 22: {tried}; run `{}`, or set LOWTIDE_LLVM to a libLLVM 22",
                INSTALL_LLVM.join("` or `")
            ),
            Self::MissingLibrary { library, symbol } => write!(
                f,
                "'{symbol}' is in {}, which was not found; install it with `{}`, or set {}",
                library.file_name(),
                library.install_command(),
                library.variable()
            ),
            Self::Undefined(names) => write!(f, "no definition of '{}'", names.join("', '")),
            Self::InvalidIr(reason) => write!(f, "invalid LLVM IR: {reason}"),
            Self::Llvm(reason) => write!(f, "LLVM failed: {reason}"),
            Self::Link(reason) => write!(f, "cannot link: {reason}"),
            Self::MissingPtxas => {
                write!(f, "ptxas was not found; install it with `{INSTALL_CUDA}`, or set CUDA_PATH")
            }
            Self::Ptxas(reason) => write!(f, "ptxas failed: {reason}"),
        }
    }
}

impl std::error::Error for Error {}
