//! The kernels that PTX declares.

use lowtide_ptx::outline;

use super::{Argument, KernelInfo};

pub fn kernels(text: &str) -> Result<Vec<KernelInfo>, String> {
    let chip = lowtide_ptx::target(text).ok_or("it is neither an AMD code object nor PTX")?;
    let argument = |&outline::Parameter { offset, size, is_pointer }: &_| Argument {
        offset: offset as usize,
        size: size as usize,
        is_pointer,
    };
    let info = |kernel: outline::Kernel| KernelInfo {
        name: kernel.name,
        chip: chip.into(),
        arguments: kernel.parameters.iter().map(argument).collect(),
        max_threads: (kernel.largest_block.or(kernel.required_block))
            .map(|sizes| sizes.into_iter().fold(1, u32::saturating_mul)),
        required_block: kernel.required_block,
        workgroup_bytes: kernel.shared_bytes as usize,
        amd: None,
    };
    Ok(outline::kernels(text)?.into_iter().map(info).collect())
}
