//! What compiled code declares about its kernels.

mod amd;
mod ptx;

use crate::{Error, Result};

/// More than any driver accepts. It bounds what a damaged file can make us allocate.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelInfo {
    pub name: String,
    /// What it was compiled for, such as `gfx942` or `sm_90a`.
    pub chip: String,
    /// Those that the caller passes, without the ones that the runtime adds.
    pub arguments: Vec<Argument>,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    /// Without the dynamic part. For PTX it is the sum of the variables that the kernel can reach.
    pub workgroup_bytes: usize,
    pub amd: Option<AmdResources>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    pub offset: usize,
    pub size: usize,
    /// It is declared to be an address. PTX need not say so.
    pub is_pointer: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AmdResources {
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub vgpr_spills: u32,
    pub sgpr_spills: u32,
    /// Scratch memory for each thread.
    pub private_bytes: u32,
    pub wave_size: u32,
}

/// The kernels of an AMD code object or of PTX, in the order that it lists them.
pub fn kernels(code: &[u8]) -> Result<Vec<KernelInfo>> {
    let kernels = if code.starts_with(b"\x7fELF") {
        amd::kernels(code)
    } else if code.starts_with(b"__CLANG_OFFLOAD_BUNDLE__") || code.starts_with(b"CCOB") {
        Err("it is an offload bundle; take the code object out with clang-offload-bundler".into())
    } else {
        ptx::kernels(&String::from_utf8_lossy(code))
    }
    .map_err(Error::Code)?;
    let is_sane = |argument: &Argument| argument.offset.saturating_add(argument.size) <= MAX_ARGUMENT_BYTES;
    match kernels.iter().find(|kernel| !kernel.arguments.iter().all(is_sane)) {
        Some(kernel) => Err(Error::Code(format!("the arguments of '{}' take over 1 MiB", kernel.name))),
        None => Ok(kernels),
    }
}
