//! Running a program or one kernel: lowering it as `compile` does, and handing it to the executor.

mod addresses;
mod argument;
mod gpu;
mod kernel;
mod layout;
mod loaded;
mod lowering;
mod narrow;
mod options;
mod parameter;
mod passing;
mod ptx;
mod record;
mod reports;
mod staging;
mod tensor_map;
mod transfer;
mod word;

use std::sync::{Mutex, PoisonError};

pub use argument::{Argument, Buffer, Element, Number, NumberKind};
pub use gpu::GpuRun;
use kernel::Kernel;
pub use loaded::LoadedKernel;
use lowering::{lower, lower_program, main_of};
use lowtide_dialects::gpu as gpu_dialect;
pub use lowtide_exec::{Check, Label, Loan, Stream, Watcher, shortest_general};
use lowtide_exec::{Executor, Settings};
use lowtide_ir::{Context, Module, Name, Op, SymbolTable};
use lowtide_lower::{DeviceOptions, Purpose};
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::{nvvm, rocdl};
pub use options::{Launch, RunOptions};
pub use parameter::{Item, Parameter, Wanted};
use passing::Passed;
pub use reports::quoted_file;
use reports::reported;
pub use tensor_map::TensorMap;

use crate::compile::Input;
use crate::{Compiler, Error, Result, Source, Target, input};

impl Compiler {
    /// Runs one kernel on the CPU, with checks, and gives what it prints. The buffers are changed in place, and only
    /// if the run has no fault. Each fault is one of the error's diagnostics.
    ///
    /// ```
    /// use lowtide::{Argument, Launch, RunOptions, Source};
    ///
    /// let source = Source::new(
    ///     "fill.mlir",
    ///     "gpu.module @kernels {
    ///        gpu.func @fill(%out: memref<?xf32>, %value: f32) kernel {
    ///          %thread = gpu.thread_id x
    ///          memref.store %value, %out[%thread] : memref<?xf32>
    ///          gpu.return
    ///        }
    ///      }",
    /// );
    /// let (mut out, options) = ([0f32; 4], RunOptions::new().target("gfx942".parse()?));
    /// lowtide::run(&source, &Launch::new("fill").block([3, 1, 1]), &mut [Argument::from(&mut out[..]), 2.5.into()], &options)?;
    /// assert_eq!(out, [2.5, 2.5, 2.5, 0.0]);
    ///
    /// let too_many = Launch::new("fill").block([5, 1, 1]);
    /// let fault = lowtide::run(&source, &too_many, &mut [Argument::from(&mut out[..]), 1.into()], &options).unwrap_err();
    /// assert!(fault.to_string().starts_with("fill.mlir:4:10: error: out of bounds: thread (4, 0, 0)"));
    /// # Ok::<(), lowtide::Error>(())
    /// ```
    pub fn run(
        &self,
        source: &Source,
        launch: &Launch,
        arguments: &mut [Argument<'_>],
        options: &RunOptions,
    ) -> Result<String> {
        self.execute(source, options, |cx, watcher| {
            let located = |error| Error::located(cx, &error);
            let input = ptx::read_kernels(cx).map_err(located)?;
            let chip = options.chip(&input, cx)?;
            let kernel = Kernel::find(cx, input, &launch.kernel).map_err(located)?;
            let mut passed = Passed::new(&kernel, arguments, launch.bare_pointers).map_err(located)?;
            let device = DeviceOptions {
                chip,
                bare_pointers: launch.bare_pointers,
                block: None,
                purpose: options.purpose(),
            };
            let sizes = launch.with_default_shared(&kernel).sizes();
            let module = lower(cx, kernel.found, device, kernel.frontend).map_err(located)?;
            let module = match &options.ptx {
                Some(code) => {
                    ptx::in_place_of(kernel_in(cx, &module, kernel.name)?, code, chip).map_err(located)?
                }
                None => module,
            };
            let function = kernel_in(cx, &module, kernel.name)?;

            let mut machine = Executor::new(options.settings(cx, chip, watcher));
            let bits = passed.upload(&mut machine).map_err(located)?;
            machine.launch(module.op(cx), function, &sizes, &bits).map_err(|faults| reported(cx, &faults))?;
            passed.download(&mut machine);
            passed.hand_back(arguments).map_err(|fault| reported(cx, &[fault]))
        })
    }

    /// Runs the function `@main` on the CPU, with the kernels that it launches, and gives what they print.
    ///
    /// ```
    /// use lowtide::{RunOptions, Source};
    ///
    /// let text = "func.func @main() {\n %answer = arith.constant 42 : i32\n vector.print %answer : i32\n return\n}";
    /// assert_eq!(lowtide::run_main(&Source::new("answer.mlir", text), &RunOptions::new())?, "42\n");
    /// # Ok::<(), lowtide::Error>(())
    /// ```
    pub fn run_main(&self, source: &Source, options: &RunOptions) -> Result<String> {
        self.execute(source, options, |cx, watcher| {
            let located = |error| Error::located(cx, &error);
            let input = Input::read_program(cx).map_err(located)?;
            let chip = options.chip(&input, cx)?;
            let (host, devices) = lower_program(cx, input, chip, options.purpose()).map_err(located)?;
            let main = main_of(host.op(cx)).ok_or_else(|| Error::bug("@main was lost in lowering"))?;
            let devices: Vec<_> = devices.iter().map(|module| module.op(cx)).collect();
            let outcome =
                Executor::new(options.settings(cx, chip, watcher)).run_main(host.op(cx), main, &devices);
            outcome.map_err(|faults| reported(cx, &faults))
        })
    }

    /// What each argument of a kernel must be.
    #[doc(hidden)]
    pub fn parameters(&self, source: &Source, kernel: &str) -> Result<Vec<Parameter>> {
        self.within(source, |cx| Ok(Kernel::find(cx, ptx::read_kernels(cx)?, kernel)?.parameters))
    }

    fn execute(
        &self,
        source: &Source,
        options: &RunOptions,
        work: impl FnOnce(&Context, &dyn Watcher) -> Result<()>,
    ) -> Result<String> {
        let printed = Printed::default();
        let watcher = options.watcher.as_deref().unwrap_or(&printed);
        let cx = input::context(source.clone(), self.workers().clone());
        cx.keep_names();
        input::guarded(|| work(&cx, watcher))?;
        Ok(String::from_utf8_lossy(&printed.0.into_inner().unwrap_or_else(PoisonError::into_inner)).into())
    }
}

/// [`Compiler::run`], on the default compiler.
pub fn run(
    source: &Source,
    launch: &Launch,
    arguments: &mut [Argument<'_>],
    options: &RunOptions,
) -> Result<String> {
    crate::compiler::DEFAULT.run(source, launch, arguments, options)
}

/// [`Compiler::run_main`], on the default compiler.
pub fn run_main(source: &Source, options: &RunOptions) -> Result<String> {
    crate::compiler::DEFAULT.run_main(source, options)
}

#[derive(Default)]
struct Printed(Mutex<Vec<u8>>);

impl Watcher for Printed {
    fn print(&self, _: Stream, text: &[u8]) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).extend(text);
    }

    fn progress(&self, _: u64, _: u64) {}

    fn is_cancelled(&self) -> bool {
        false
    }
}

fn kernel_in<'a>(cx: &'a Context, module: &'a Module, name: Name) -> Result<Op<'a>> {
    SymbolTable::new(module.op(cx)).get(name).ok_or_else(|| Error::bug("the kernel was lost in lowering"))
}

/// The families of ops that sm_90 lacks, each with a chip that has it.
const SPECIAL_OPS: [(&str, &str); 3] =
    [("nvvm.wgmma.", "sm_90a"), ("nvgpu.warpgroup.", "sm_90a"), ("nvvm.tcgen05.", "sm_100a")];

impl RunOptions {
    fn purpose(&self) -> Purpose {
        if self.is_checked { Purpose::CheckedRun } else { Purpose::Run }
    }

    fn settings<'a>(
        &'a self,
        cx: &'a Context,
        chip: &'static Chip,
        watcher: &'a dyn Watcher,
    ) -> Settings<'a> {
        Settings {
            cx,
            chip,
            is_checked: self.is_checked,
            skipped: &self.skipped,
            step_limit: self.max_steps,
            watcher,
            profiler: self.profile.as_ref().map(|profile| profile as _),
        }
    }

    /// The one asked for, else the first that a module names, else one of the vendor whose ops the input has.
    fn chip(&self, input: &Input, cx: &Context) -> Result<&'static Chip> {
        let mut named = None;
        let mut has_amd_ops = false;
        let mut nvidia = "sm_90";
        for module in input.devices.iter().map(|found| found.module.op(cx)) {
            let targets =
                module.to::<gpu_dialect::Module>().and_then(gpu_dialect::Module::targets).unwrap_or_default();
            let chip = |&target| {
                let amd = rocdl::Target::of(cx, target).inspect(|_| has_amd_ops = true);
                amd.map_or_else(|| nvvm::Target::of(cx, target)?.chip(), rocdl::Target::chip)
            };
            named = named.or_else(|| targets.iter().find_map(chip));
            module.walk(&mut |op| {
                has_amd_ops |= matches!(op.def().dialect(), "rocdl" | "amdgpu");
                let special = SPECIAL_OPS.iter().find(|row| op.def().name.starts_with(row.0));
                nvidia = special.map_or(nvidia, |row| row.1);
            });
        }
        let made_for = input.devices.first().map(|found| &found.made_for);
        has_amd_ops |= made_for.is_some_and(|made_for| made_for.vendor == Some(Vendor::Amd));
        let usual = if has_amd_ops { "gfx942" } else { nvidia };
        let unnamed = made_for.and_then(|made_for| made_for.chip).map_or(usual, |chip| chip.name);
        let name = named.map_or(unnamed.into(), |name| cx[name].to_string());
        self.target.map_or_else(|| name.parse(), Ok).map(|target: Target| target.0)
    }
}
