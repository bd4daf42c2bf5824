//! The vendors' device libraries, and which of them defines a function.

use crate::{error::INSTALL_CUDA, search};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Ocml,
    Ockl,
    Libdevice,
}

impl Library {
    /// The library whose prefix `symbol` has.
    pub fn defining(symbol: &str) -> Option<Self> {
        let prefixes = [("__ocml_", Self::Ocml), ("__ockl_", Self::Ockl), ("__nv_", Self::Libdevice)];
        prefixes.into_iter().find(|(prefix, _)| symbol.starts_with(prefix)).map(|(_, library)| library)
    }

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Ocml => "ocml.bc",
            Self::Ockl => "ockl.bc",
            Self::Libdevice => "libdevice.10.bc",
        }
    }

    pub fn install_command(self) -> &'static str {
        match self {
            Self::Ocml | Self::Ockl => "conda install -c conda-forge rocm-device-libs",
            Self::Libdevice => INSTALL_CUDA,
        }
    }

    /// The environment variable that points at an installation.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Ocml | Self::Ockl => "ROCM_PATH",
            Self::Libdevice => "CUDA_PATH",
        }
    }

    pub(crate) fn find(self, given: &[PathBuf]) -> Option<PathBuf> {
        let inside = |folder: PathBuf| Some(folder.join(self.file_name())).filter(|path| path.is_file());
        match self {
            Self::Ocml | Self::Ockl => search::rocm_folders(given).find_map(inside),
            Self::Libdevice => search::libdevice_folders(given).find_map(inside),
        }
    }
}
