//! Opens libLLVM for us alone.
//!
//! LLVM's options and its handler for fatal errors are global, and the handler cannot be read back. So where the host
//! process has loaded the same file already, we load a copy.

use std::error::Error as _;
use std::path::{Path, PathBuf};

use libloading::Library;

pub const GET_VERSION: &str = "LLVMGetVersion\0";

/// Also gives the file, since `path` may be a bare name for the dynamic loader to look up.
pub fn open(path: &Path) -> Result<(Library, Option<PathBuf>), String> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if let Some(file) = copy::loaded_file(path) {
        return Ok((copy::open(&file)?, Some(file)));
    }
    // SAFETY: loading runs the library's initialisers, and the file is one installed or named as LLVM.
    let library = unsafe { Library::new(path) }.map_err(reason)?;
    let file = if path.is_absolute() { Some(path.into()) } else { file_of(&library, path) };
    Ok((library, file))
}

fn reason(error: libloading::Error) -> String {
    error.source().map_or_else(|| error.to_string(), ToString::to_string)
}

/// Asks the dynamic loader where it found a library.
#[cfg(unix)]
fn file_of(library: &Library, _: &Path) -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr, c_void};
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: the symbol is not called. The record may be all zeros, and success leaves a C string in it.
    let name = unsafe {
        let function = *library.get::<*const c_void>(GET_VERSION).ok()?;
        let mut record = std::mem::zeroed();
        (libc::dladdr(function, &mut record) != 0).then(|| CStr::from_ptr(record.dli_fname))?
    };
    std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok()
}

#[cfg(not(unix))]
fn file_of(_: &Library, path: &Path) -> Option<PathBuf> {
    std::path::absolute(path).ok()
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod copy {
    use std::fs::File;
    use std::io;
    use std::os::fd::{FromRawFd, IntoRawFd};
    use std::path::{Path, PathBuf};

    use libloading::os::unix::Library;

    /// The file behind `path`, if the process has it loaded and it is LLVM.
    pub fn loaded_file(path: &Path) -> Option<PathBuf> {
        // SAFETY: with this flag nothing is loaded, so no initialiser runs.
        let library = unsafe { Library::open(Some(path), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()?;
        super::file_of(&library.into(), path)
    }

    pub fn open(file: &Path) -> Result<libloading::Library, String> {
        let copy = in_memory(file).map_err(|error| format!("it is in use, and cannot be copied: {error}"))?;
        // SAFETY: the symbol is not called.
        let is_global = unsafe { Library::this().get::<*const ()>(super::GET_VERSION) }.is_ok();
        // The copy would otherwise bind to the variables of the host's LLVM.
        let binding = if is_global { libc::RTLD_DEEPBIND } else { 0 };
        // SAFETY: loading runs the initialisers of a library that the process trusts already.
        let library = unsafe { Library::open(Some(&copy), libc::RTLD_LAZY | libc::RTLD_LOCAL | binding) };
        library.map(Into::into).map_err(super::reason)
    }

    /// The descriptor stays open, so that no other library can get its name.
    fn in_memory(file: &Path) -> io::Result<PathBuf> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"libLLVM".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and ours alone.
        let mut copy = unsafe { File::from_raw_fd(descriptor) };
        io::copy(&mut File::open(file)?, &mut copy)?;
        Ok(format!("/proc/self/fd/{}", copy.into_raw_fd()).into())
    }
}
