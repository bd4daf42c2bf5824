//! What can go wrong between compiled code and a finished kernel.

use std::fmt;

use crate::Driver;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    NoDriver {
        driver: Driver,
        reason: String,
    },
    NoGpu(Driver),
    /// `status` is the driver's own name for the failure, and `log` what its PTX compiler said.
    Call {
        call: &'static str,
        status: String,
        log: String,
    },
    /// The code cannot be read.
    Code(String),
    /// The launch does not fit the code, or the code does not fit the GPU.
    Mismatch(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDriver { driver, reason } => write!(
                f,
                "the {} driver is missing: {reason}; install {}, or set {} to its library",
                driver.name(),
                driver.package(),
                driver.variable()
            ),
            Self::NoGpu(driver) => {
                write!(f, "the {} driver is installed, but it finds no GPU", driver.name())
            }
            Self::Call { call, status, log } if log.is_empty() => write!(f, "{call} failed with {status}"),
            Self::Call { call, status, log } => write!(f, "{call} failed with {status}:\n{log}"),
            Self::Code(reason) => write!(f, "cannot read the compiled code: {reason}"),
            Self::Mismatch(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Error {}
