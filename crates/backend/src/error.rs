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

impl Error {
    /// If it is LLVM that complains, the word that tells one kind of complaint from another.
    pub fn first_word(&self) -> Option<&str> {
        match self {
            Self::Llvm(reason) | Self::InvalidIr(reason) => gist(reason).split(' ').next(),
            _ => None,
        }
    }

    pub fn is_lack_of_an_instruction(&self) -> bool {
        let signs = ["Cannot select", "unsupported library call", "no libcall available"];
        matches!(self, Self::Llvm(reason) if signs.iter().any(|sign| reason.contains(sign)))
    }
}

/// Without the position in LLVM's own input, or the dump of its graph, which mean nothing to a user.
fn gist(reason: &str) -> &str {
    let line = reason.lines().next().unwrap_or_default();
    let line =
        line.split_once(": error: ").filter(|_| line.starts_with("lowtide:")).map_or(line, |parts| parts.1);
    let line =
        line.split_once("): ").filter(|_| line.starts_with("in function ")).map_or(line, |parts| parts.1);
    line.trim_start_matches("<unknown>:0: ").split(": 0x").next().unwrap_or(line)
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
                "cannot load LLVM 22: {tried}; run `{}`, or set LOWTIDE_LLVM to a libLLVM 22 or later",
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
            Self::InvalidIr(reason) => write!(f, "invalid LLVM IR: {}", gist(reason)),
            Self::Llvm(reason) => write!(f, "LLVM failed: {}", gist(reason)),
            Self::Link(reason) => write!(f, "cannot link: {reason}"),
            Self::MissingPtxas => {
                write!(f, "ptxas was not found; install it with `{INSTALL_CUDA}`, or set CUDA_PATH")
            }
            Self::Ptxas(reason) => write!(f, "ptxas failed: {reason}"),
        }
    }
}

impl std::error::Error for Error {}
