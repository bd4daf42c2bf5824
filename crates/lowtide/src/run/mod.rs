//! Running a program or one kernel: lowering it as `compile` does, and handing it to the executor.

mod argument;
mod gpu;
mod options;
mod parameter;
mod passing;

use std::sync::{Mutex, PoisonError};

pub use argument::{Argument, Buffer, Element, Number, NumberKind};
pub use gpu::GpuRun;
use lowtide_backend::Backend;
use lowtide_dialects::gpu as gpu_dialect;
use lowtide_exec::{Machine, Settings};
pub use lowtide_exec::{Stream, Watcher, shortest_general};
use lowtide_ir::{Context, Loc, Module, Op, SymbolTable, bail, ensure};
use lowtide_lower::{DeviceOptions, Frontend, Purpose};
use lowtide_passes::Anchor;
use lowtide_targets::chips::Chip;
use lowtide_targets::{llvm, nvvm, rocdl};
pub use options::{Launch, RunOptions};
pub use parameter::{Item, Parameter, Wanted};
use passing::{Passed, Word};

use crate::codegen::{Codegen, is_kernel};
use crate::compile::{Found, Input};
use crate::{Compiler, Diagnostic, Error, Result, Source, Target, input};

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
            let input = Input::read(cx).map_err(located)?;
            let chip = options.chip(&input, cx)?;
            let kernel = Kernel::find(cx, input, &launch.kernel).map_err(located)?;
            let mut passed = Passed::new(&kernel, arguments, launch.bare_pointers).map_err(located)?;
            let device = DeviceOptions {
                chip,
                bare_pointers: launch.bare_pointers,
                block: None,
                purpose: options.purpose(),
            };
            let module = lower(cx, kernel.found, device, kernel.frontend).map_err(located)?;
            let Some(function) = SymbolTable::new(module.op(cx)).get(kernel.name) else {
                return Err(Error::new("the kernel was lost in lowering"));
            };

            let mut machine = Machine::new(options.settings(cx, chip, watcher));
            let addresses = passed.upload(&mut machine).map_err(located)?;
            let bits = |word: &Word| match *word {
                Word::Numbers { ref bits, .. } => bits.clone(),
                Word::Address { buffer } => vec![addresses[buffer]],
            };
            let bits: Vec<_> = passed.words.iter().flat_map(bits).collect();
            machine
                .launch(module.op(cx), function, &launch.sizes(), &bits)
                .map_err(|faults| reported(cx, &faults))?;
            passed
                .buffers
                .iter_mut()
                .zip(addresses)
                .for_each(|(buffer, address)| buffer.bytes = machine.take_buffer(address));
            passed.hand_back(arguments);
            Ok(())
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
            let input = Input::read(cx).map_err(located)?;
            let chip = options.chip(&input, cx)?;
            let (host, devices) = lower_program(cx, input, chip, options.purpose()).map_err(located)?;
            let main = main_of(host.op(cx)).ok_or_else(|| Error::new("@main was lost in lowering"))?;
            let devices: Vec<_> = devices.iter().map(|module| module.op(cx)).collect();
            let outcome =
                Machine::new(options.settings(cx, chip, watcher)).run_main(host.op(cx), main, &devices);
            outcome.map_err(|faults| reported(cx, &faults))
        })
    }

    /// What each argument of a kernel must be.
    #[doc(hidden)]
    pub fn parameters(&self, source: &Source, kernel: &str) -> Result<Vec<Parameter>> {
        self.within(source, |cx| Ok(Kernel::find(cx, Input::read(cx)?, kernel)?.parameters))
    }

    fn execute(
        &self,
        source: &Source,
        options: &RunOptions,
        work: impl FnOnce(&Context, &dyn Watcher) -> Result<()>,
    ) -> Result<String> {
        let printed = Printed::default();
        let watcher = options.watcher.as_deref().unwrap_or(&printed);
        input::guarded(|| work(&input::context(source.clone(), self.workers().clone()), watcher))?;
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

fn reported(cx: &Context, faults: &[lowtide_ir::Diagnostic]) -> Error {
    Error::of(faults.iter().map(|fault| Diagnostic::resolve(cx, fault)).collect())
}

impl RunOptions {
    fn purpose(&self) -> Purpose {
        if self.is_checked { Purpose::CheckedRun } else { Purpose::Run }
    }

    fn settings<'a>(&self, cx: &'a Context, chip: &'static Chip, watcher: &'a dyn Watcher) -> Settings<'a> {
        Settings { cx, chip, is_checked: self.is_checked, step_limit: self.max_steps, watcher }
    }

    /// The one asked for, else the first that a module names, else one of the vendor whose ops the input has.
    fn chip(&self, input: &Input, cx: &Context) -> Result<&'static Chip> {
        let (mut named, mut has_amd_ops) = (None, false);
        for module in input.devices.iter().map(|found| found.module.op(cx)) {
            let targets =
                module.to::<gpu_dialect::Module>().and_then(gpu_dialect::Module::targets).unwrap_or_default();
            let chip = |&target| {
                let amd = rocdl::Target::of(cx, target).inspect(|_| has_amd_ops = true);
                amd.map_or_else(|| nvvm::Target::of(cx, target)?.chip(), rocdl::Target::chip)
            };
            named = named.or_else(|| targets.iter().find_map(chip));
            module.walk(&mut |op| has_amd_ops |= matches!(op.def().dialect(), "rocdl" | "amdgpu"));
        }
        let name =
            named.map_or(if has_amd_ops { "gfx942" } else { "sm_90" }.into(), |name| cx[name].to_string());
        self.target.map_or_else(|| name.parse(), Ok).map(|Target(chip)| chip)
    }
}

/// A kernel as the source has it.
struct Kernel {
    found: Found,
    frontend: Option<&'static Frontend>,
    name: lowtide_ir::Name,
    /// As the caller gave it.
    called: String,
    loc: Loc,
    parameters: Vec<Parameter>,
}

impl Kernel {
    /// `wanted` is a kernel's name, or `module::kernel`.
    fn find(
        cx: &Context,
        Input { mut devices, frontend, .. }: Input,
        wanted: &str,
    ) -> lowtide_ir::Result<Self> {
        let all = kernels(cx, &devices);
        let is_it = |(_, op, path): &&(usize, Op<'_>, String)| {
            path == wanted || op.symbol_name().is_some_and(|name| cx[name] == wanted.trim_start_matches('@'))
        };
        let has_source_name = |(_, op, _): &&(usize, Op<'_>, String)| {
            frontend
                .zip(op.symbol_name())
                .is_some_and(|(frontend, name)| (frontend.is_called)(&cx[name], wanted))
        };
        let mut matching: Vec<_> = all.iter().filter(is_it).collect();
        if matching.is_empty() {
            matching.extend(all.iter().filter(has_source_name));
        }
        let paths = |kernels: &[&(usize, Op<'_>, String)]| {
            kernels.iter().map(|kernel| &*kernel.2).collect::<Vec<_>>().join(", ")
        };
        let (module, op) = match matching[..] {
            [&(module, op, _)] => (module, op),
            [] if all.is_empty() => bail!(Loc::UNKNOWN, "there is no kernel to run"),
            [] => {
                let error = Loc::UNKNOWN.error(format_args!("there is no kernel called '{wanted}'"));
                return Err(error.note(format_args!("there are: {}", paths(&all.iter().collect::<Vec<_>>()))));
            }
            ref several => bail!(Loc::UNKNOWN, "'{wanted}' could be any of {}", paths(several)),
        };
        let own_width = lowtide_dialects::dlti::index_width(devices[module].module.op(cx));
        let parameters =
            parameter::of(op, own_width.or(devices[module].outer_index_width).unwrap_or(64), frontend);
        let (name, loc) = (op.symbol_name().unwrap_or_else(|| cx.name("")), op.loc());
        Ok(Self {
            found: devices.swap_remove(module),
            frontend,
            name,
            called: wanted.into(),
            loc,
            parameters,
        })
    }
}

/// Each kernel, with the number of its module and its full name.
fn kernels<'a>(cx: &'a Context, devices: &'a [Found]) -> Vec<(usize, Op<'a>, String)> {
    let of_module = |(number, found): (usize, &'a Found)| {
        let module = found.module.op(cx);
        module.children().filter(|&op| is_kernel(op)).map(move |op| {
            let names: Vec<_> =
                [module, op].into_iter().filter_map(|op| Some(cx[op.symbol_name()?].to_string())).collect();
            (number, op, names.join("::"))
        })
    };
    devices.iter().enumerate().flat_map(of_module).collect()
}

/// What `compile` would refuse before it called LLVM is refused here too.
fn lower(
    cx: &Context,
    found: Found,
    options: DeviceOptions,
    frontend: Option<&'static Frontend>,
) -> lowtide_ir::Result<Module> {
    let mut module = found.lower(cx, options, frontend)?;
    Codegen::new(&Backend::default(), options.chip).prepare(cx, &mut module).map(|()| module)
}

fn main_of(host: Op<'_>) -> Option<Op<'_>> {
    let name = host.cx.name("main");
    host.children().find(|op| op.symbol_name() == Some(name) && op.children().next().is_some())
}

/// The host's module, and those of the kernels.
fn lower_program(
    cx: &Context,
    input: Input,
    chip: &'static Chip,
    purpose: Purpose,
) -> lowtide_ir::Result<(Module, Vec<Module>)> {
    let Input { host, devices, frontend } = input;
    let Some(mut host) = host.filter(|host| main_of(host.op(cx)).is_some()) else {
        let error = Loc::UNKNOWN.error("there is no function @main to run");
        let names: Vec<_> = kernels(cx, &devices).into_iter().map(|kernel| kernel.2).collect();
        return Err(if names.is_empty() {
            error
        } else {
            error.note(format_args!("--kernel launches one of: {}", names.join(", ")))
        });
    };
    let options = DeviceOptions { chip, bare_pointers: false, block: None, purpose };
    let devices = devices
        .into_iter()
        .map(|found| lower(cx, found, options, frontend))
        .collect::<lowtide_ir::Result<_>>()?;
    lowtide_lower::lower_host_for_run(Anchor::new(cx, &mut host.body, host.root), purpose)?;
    if let Some(main) = main_of(host.op(cx)) {
        let takes_nothing =
            main.to::<llvm::Func>().is_some_and(|main| main.signature().parameters.is_empty());
        ensure!(takes_nothing, main.loc(), "@main must be a function that takes no arguments");
    }
    Ok((host, devices))
}
