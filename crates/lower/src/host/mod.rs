//! Host code: launches and device memory, as calls of the `mgpu*` functions of upstream's runtime wrappers.

mod launch;
mod memory;
mod sink;
mod streams;

use lowtide_dialects::gpu;
use lowtide_ir::{Mapping, Op, Result};
use lowtide_passes::{Action, Anchor, Pass, PassOption, fold_and_sweep};
pub use sink::sink_index_computations;

use crate::device::{STANDARD, STRUCTURED, index_width, is_not_final, sweep_functions};
use crate::options::Style;
use crate::{Conversion, Lowering, Options, Purpose, Rule, complex, math, nvgpu, nvidia, rules};

pub static PASSES: [Pass; 1] = [GPU_TO_LLVM];

const GPU_TO_LLVM: Pass = Pass {
    name: "gpu-to-llvm",
    summary: "Converts host code to the llvm dialect, with runtime calls for its gpu ops",
    anchor: "builtin.module",
    options: &[
        PassOption::flag("use-bare-pointers-for-host", "Passes a memref to a host function as one pointer"),
        PassOption::flag("use-bare-pointers-for-kernels", "Passes a memref to a kernel as one pointer"),
        PassOption::flag("intersperse-sizes-for-kernels", "Follows each such pointer with its size in bytes"),
    ],
    action: Action::Run(convert),
};

static RUNTIME: &[Rule] = rules![
    gpu::Module => keep_device_code,
    gpu::Wait => streams::wait,
    gpu::Alloc => memory::alloc,
    gpu::Dealloc => memory::dealloc,
    gpu::Memcpy => memory::memcpy,
    gpu::Memset => memory::memset,
    gpu::HostRegistration => memory::register,
    gpu::SetDefaultDevice => memory::set_device,
];

/// Lowers all of a module's own functions for the executor. Only `gpu.launch_func` stays as it is.
pub fn lower_host_for_run(anchor: Anchor<'_>, purpose: Purpose) -> Result<()> {
    let host_library = Some(nvidia::NVIDIA.library);
    let options = Options { style: Style::Lean, purpose, host_library, ..Options::DEFAULT };
    let own = [
        RUNTIME,
        launch::WITH_DESCRIPTORS,
        math::LIBRARY_MATH,
        complex::FUNCTIONS,
        nvgpu::HOST,
        nvidia::ASSERT,
    ];
    let Anchor { cx, body, id, .. } = anchor;
    sweep_functions(cx, body, id);
    let conversion = Conversion::to_llvm(&[STANDARD, STRUCTURED, &own].concat(), options);
    conversion.refusing(is_not_final).apply(cx, body, id)
}

fn keep_device_code(op: Op<'_>, out: &mut Lowering<'_>) -> Result<()> {
    out.clone_op(op, &mut Mapping::default());
    Ok(())
}

fn convert(mut anchor: Anchor<'_>, given: &lowtide_passes::Options) -> Result<()> {
    let launches = match ["use-bare-pointers-for-kernels", "intersperse-sizes-for-kernels"]
        .map(|name| given.flag(name))
    {
        [false, false] => launch::WITH_DESCRIPTORS,
        [true, false] => launch::WITH_POINTERS,
        [true, true] => launch::WITH_POINTERS_AND_SIZES,
        [false, true] => {
            lowtide_ir::bail!(
                anchor.op().loc(),
                "intersperse-sizes-for-kernels needs use-bare-pointers-for-kernels"
            )
        }
    };
    let options = Options {
        index_width: index_width(&anchor, None)?,
        bare_pointers: given.flag("use-bare-pointers-for-host"),
        ..Options::DEFAULT
    };
    fold_and_sweep(&mut anchor);
    let conversion = Conversion::to_llvm(&[STANDARD, &[RUNTIME, launches, nvgpu::HOST]].concat(), options);
    conversion.refusing(|op| gpu::can_be_async(op) && !op.is::<gpu::Launch>()).apply(
        anchor.cx,
        anchor.body,
        anchor.id,
    )
}
