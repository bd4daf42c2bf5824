//! The same launch on a GPU, through its driver.

use std::time::Duration;

use lowtide_device::{Buffer, Gpu};
use lowtide_ir::ensure;

use super::passing::Passed;
use super::{Argument, Kernel, Launch};
use crate::compile::Input;
use crate::{CompileOptions, Compiler, Error, Result, Source, Target};

pub struct GpuRun<'a> {
    pub gpu: &'a Gpu,
    pub target: Target,
    /// A code object or PTX to launch, in place of what the source compiles to.
    pub code: Option<&'a [u8]>,
}

impl Compiler {
    /// Gives the kernel's time on the GPU.
    #[doc(hidden)]
    pub fn run_on_gpu(
        &self,
        source: &Source,
        launch: &Launch,
        arguments: &mut [Argument<'_>],
        run: &GpuRun<'_>,
    ) -> Result<Duration> {
        let (parameters, mut passed, name, module, launch) = self.within(source, |cx| {
            let kernel = Kernel::find(cx, Input::read(cx)?, &launch.kernel)?;
            let module = kernel.found.module.op(cx).symbol_name().map(|name| cx[name].to_string());
            ensure!(
                launch.cluster.is_none(),
                kernel.loc,
                "on a GPU a launch cannot give a cluster's size; state it in the kernel, with nvvm.cluster_dim"
            );
            let passed = Passed::new(&kernel, arguments, launch.bare_pointers)?;
            Ok((
                passed.driver_parameters()?,
                passed,
                cx[kernel.name].to_string(),
                module,
                launch.with_default_shared(&kernel),
            ))
        })?;
        let compiled;
        let code = match run.code {
            Some(code) => code,
            None => {
                let options = CompileOptions::new(run.target).bare_pointers(launch.bare_pointers);
                compiled = self.compile(source, &module.into_iter().fold(options, CompileOptions::module))?;
                compiled.bytes()
            }
        };

        let mut buffers: Vec<_> = passed
            .buffers
            .iter_mut()
            .map(|staged| Buffer { bytes: &mut staged.bytes, addresses: staged.addresses.clone() })
            .collect();
        let Launch { grid, block, shared_bytes: shared, .. } = launch;
        let launch =
            lowtide_device::Launch { code, kernel: &name, grid, block, shared, parameters: &parameters };
        let time = run.gpu.launch(&launch, &mut buffers).map_err(Error::of_device)?;
        passed.hand_back(arguments).map_err(|fault| Error::new(fault.message()))?;
        Ok(time)
    }
}
