//! A launch: checking it against what the code declares, and packing its arguments.

use crate::{Argument, Driver, Error, KernelInfo, Result, kernels};

const ADDRESS_BYTES: usize = 8;

pub enum Parameter {
    /// The kernel may declare it with padding up to a multiple of `alignment`.
    Bytes { bytes: Vec<u8>, alignment: usize },
    /// The device address of a byte of a buffer.
    Address { buffer: usize, offset: usize },
}

pub struct Buffer<'a> {
    pub bytes: &'a mut [u8],
    /// (byte position, buffer): an 8-byte device address to write there before upload, for descriptors.
    pub addresses: Vec<(usize, usize)>,
}

pub struct Launch<'a> {
    /// An AMD code object, or PTX.
    pub code: &'a [u8],
    pub kernel: &'a str,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Bytes of dynamic workgroup memory.
    pub shared: u32,
    pub parameters: &'a [Parameter],
}

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(Error::Mismatch(format!($($message)+)));
        }
    };
}

impl Launch<'_> {
    /// Finds the kernel. A driver would read wrong arguments without a word, so they are compared here.
    pub(crate) fn check(&self, driver: Driver, chip: &str, buffers: &[Buffer]) -> Result<KernelInfo> {
        let mut all = kernels(self.code)?;
        let name = self.kernel;
        let Some(position) = all.iter().position(|kernel| kernel.name == name) else {
            let names: Vec<_> = all.iter().map(|kernel| kernel.name.as_str()).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Err(Error::Mismatch(format!("the code has no kernel called '{name}'; it has {names}")));
        };
        let kernel = all.swap_remove(position);

        // CUDA compiles PTX for newer chips, and a generic code object serves a family: the driver decides.
        let fits = match driver {
            Driver::Cuda => kernel.amd.is_none(),
            Driver::Hip => kernel.chip == chip || kernel.chip.ends_with("-generic"),
        };
        require!(fits, "the code is for {}, but the GPU is {chip}", kernel.chip);
        self.check_sizes(driver, &kernel)?;

        let wanted = kernel.arguments.len();
        let given = self.parameters.len();
        require!(
            wanted == given,
            "the compiled '{name}' takes {wanted} arguments, but the launch has {given}"
        );
        for (number, (parameter, argument)) in self.parameters.iter().zip(&kernel.arguments).enumerate() {
            parameter.check(argument, buffers).map_err(|fault| {
                Error::Mismatch(format!("argument {number} of the compiled '{name}' {fault}"))
            })?;
        }
        for (number, buffer) in buffers.iter().enumerate() {
            let fits = |&(position, other): &(usize, usize)| {
                position.saturating_add(ADDRESS_BYTES) <= buffer.bytes.len() && other < buffers.len()
            };
            require!(buffer.addresses.iter().all(fits), "an address in buffer {number} is out of range");
        }
        Ok(kernel)
    }

    fn check_sizes(&self, driver: Driver, kernel: &KernelInfo) -> Result<()> {
        let Self { kernel: name, grid, block, .. } = *self;
        let spell = |[x, y, z]: [u32; 3]| format!("{x},{y},{z}");
        require!(!grid.contains(&0) && !block.contains(&0), "a grid or block has a size of 0");
        if let Some(required) = kernel.required_block {
            require!(
                block == required,
                "'{name}' was compiled for blocks of {}, not {}",
                spell(required),
                spell(block)
            );
        }
        let threads: u128 = block.into_iter().map(u128::from).product();
        if let Some(most) = kernel.max_threads {
            require!(
                threads <= most.into(),
                "'{name}' was compiled for at most {most} threads a block, not {threads}"
            );
        }
        let is_countable =
            grid.into_iter().zip(block).all(|(blocks, size)| blocks.checked_mul(size).is_some());
        require!(
            driver == Driver::Cuda || is_countable,
            "HIP cannot launch 2^32 threads or more in one dimension"
        );
        Ok(())
    }

    /// The arguments at the offsets that the code declares. The launch must have been checked.
    pub(crate) fn pack(&self, kernel: &KernelInfo, addresses: &[u64]) -> Vec<u8> {
        let mut packed = vec![0; kernel.arguments.iter().map(|it| it.offset + it.size).max().unwrap_or(0)];
        for (parameter, argument) in self.parameters.iter().zip(&kernel.arguments) {
            let bytes: &[u8] = match *parameter {
                Parameter::Bytes { ref bytes, .. } => bytes,
                Parameter::Address { buffer, offset } => &(addresses[buffer] + offset as u64).to_le_bytes(),
            };
            packed[argument.offset..][..bytes.len()].copy_from_slice(bytes);
        }
        packed
    }
}

impl Parameter {
    fn check(&self, argument: &Argument, buffers: &[Buffer]) -> std::result::Result<(), String> {
        let size = argument.size;
        match *self {
            Self::Bytes { ref bytes, alignment } => {
                if bytes.len() != size && bytes.len().checked_next_multiple_of(alignment) != Some(size) {
                    Err(format!("has {size} bytes, but the launch gives {}", bytes.len()))
                } else if argument.is_pointer && bytes.iter().any(|&byte| byte != 0) {
                    Err("is a pointer, but the launch gives a number".into())
                } else {
                    Ok(())
                }
            }
            Self::Address { .. } if size != ADDRESS_BYTES => {
                Err(format!("has {size} bytes, but the launch gives a pointer"))
            }
            Self::Address { buffer, offset } => match buffers.get(buffer) {
                Some(buffer) if offset <= buffer.bytes.len() => Ok(()),
                _ => Err("is given an address outside the buffers".into()),
            },
        }
    }
}
