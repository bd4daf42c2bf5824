//! A kernel that is parsed and decoded once, and then launched on the caller's own memory, as a driver does it.

use lowtide_dialects::function::argument_attrs;
use lowtide_exec::tensor_map::TensorMap;
use lowtide_exec::{Borrowed, Loaded, Loan};
use lowtide_ir::number::{little_endian, truncate};
use lowtide_ir::{Context, Op};
use lowtide_lower::DeviceOptions;
use lowtide_targets::chips::Chip;

use super::addresses::ADDRESS_BYTES;
use super::parameter::{self, Parameter, Wanted};
use super::record::Record;
use super::word::{Word, number_bits};
use super::{Argument, Kernel, Launch, Printed, RunOptions, kernel_in, lower, ptx, reported};
use crate::{Compiler, Error, Result, Source, input};

/// It takes the arguments of the lowered kernel, so a memref comes as its parts.
pub struct LoadedKernel {
    cx: Context,
    chip: &'static Chip,
    name: String,
    /// Each with its size, if it is a pointer to a copy of what is given.
    parameters: Vec<(Parameter, Option<usize>)>,
    loaded: Loaded,
}

impl Compiler {
    /// Of `options`, the target and whether to check and to profile are settled here.
    #[doc(hidden)]
    pub fn load(&self, source: &Source, kernel: &str, options: &RunOptions) -> Result<LoadedKernel> {
        let cx = input::context(source.clone(), self.workers().clone());
        let (chip, parameters, loaded) = input::guarded(|| {
            let cx = &cx;
            let located = |error| Error::located(cx, &error);
            let input = ptx::read_kernels(cx).map_err(located)?;
            let chip = options.chip(&input, cx)?;
            let kernel = Kernel::find(cx, input, kernel).map_err(located)?;
            let device =
                DeviceOptions { chip, bare_pointers: false, block: None, purpose: options.purpose() };
            let module = lower(cx, kernel.found, device, kernel.frontend).map_err(located)?;
            let function = kernel_in(cx, &module, kernel.name)?;
            let parameters = parameter::of(function, 64, None).into_iter().enumerate();
            let parameters = parameters.map(|(index, parameter)| (parameter, copied_bytes(function, index)));
            let loaded =
                Loaded::new(options.settings(cx, chip, &Printed::default()), module.op(cx), function);
            Ok((chip, parameters.collect(), loaded.map_err(|faults| reported(cx, &faults))?))
        })?;
        Ok(LoadedKernel { cx, chip, name: kernel.into(), parameters, loaded })
    }
}

fn copied_bytes(kernel: Op<'_>, index: usize) -> Option<usize> {
    let cx = kernel.cx;
    let ty = argument_attrs(kernel, index)?.get(cx, "llvm.byval")?.as_type(cx)?;
    Some(Record::of(cx, ty)?.size())
}

impl LoadedKernel {
    /// The bytes of each parameter, or 0 for one that cannot be given.
    pub fn parameter_sizes(&self) -> Vec<usize> {
        self.parameters
            .iter()
            .map(|(parameter, copied)| copied.unwrap_or(size_of(&parameter.wanted)))
            .collect()
    }

    /// Whether it makes pointers from integers, and so may reach buffers that are no arguments.
    pub fn follows_addresses(&self) -> bool {
        self.loaded.follows_addresses()
    }

    /// Gives the bytes of a global and zeroes it. `None` if the kernel does not use it.
    pub fn take_global(&mut self, name: &str) -> Option<Vec<u8>> {
        self.loaded.take_global(self.cx.name(name))
    }

    /// A pointer is an address in one of `loans`, and any argument may come as a buffer of its bytes. What the kernel
    /// wrote stays, also after a fault. Only a watcher gets what is printed.
    pub fn launch(
        &mut self,
        launch: &Launch,
        arguments: &[Argument<'_>],
        loans: Vec<Loan>,
        options: &RunOptions,
    ) -> Result<()> {
        let Self { cx, chip, name, parameters, loaded } = self;
        if arguments.len() != parameters.len() {
            let wanted = parameters.len();
            let given = arguments.len();
            return Err(Error::new(format_args!("'{name}' takes {wanted} arguments, and was given {given}")));
        }
        let mut borrowed =
            loaded.borrow(loans).ok_or_else(|| Error::new("a buffer of this launch is too large"))?;
        let mut bits = Vec::with_capacity(arguments.len());
        for (number, ((parameter, copied), argument)) in parameters.iter().zip(arguments).enumerate() {
            let Parameter { loc, text, wanted } = parameter;
            bits.extend(scalars(&mut borrowed, wanted, *copied, argument).map_err(|problem| {
                Error::located(
                    cx,
                    &loc.error(format_args!("argument {number} of '{name}' is {text}, but {problem}")),
                )
            })?);
        }
        let unwatched = Printed::default();
        let settings = options.settings(cx, chip, options.watcher.as_deref().unwrap_or(&unwatched));
        input::guarded(|| {
            borrowed.launch(settings, &launch.sizes(), &bits).map_err(|faults| reported(cx, &faults))
        })
    }
}

/// The bits of each scalar that stands for one argument. The error follows "but".
fn scalars(
    borrowed: &mut Borrowed<'_>,
    wanted: &Wanted,
    copied: Option<usize>,
    argument: &Argument<'_>,
) -> Result<Vec<u64>, String> {
    // One that is in no buffer stays as it is, and is a fault only if it is used.
    let pointer = |address: u64| borrowed.pointer(address).unwrap_or(address);
    let encoded;
    let bytes = match (wanted, argument) {
        (_, Argument::Buffer(given)) => &*given.bytes,
        (_, Argument::TensorMap(map)) => {
            let Argument::Int(address) = map.tensor else {
                return Err("its tensor map needs an address".into());
            };
            encoded = TensorMap { address: pointer(address as u64), ..map.describe(None)? }.to_bytes();
            &encoded[..]
        }
        (Wanted::Pointer(_), &Argument::Int(address)) if copied.is_none() => {
            return Ok(vec![pointer(address as u64)]);
        }
        (&Wanted::Number(item), _) => return number_bits(item, argument),
        _ => return Err("it was given a number".into()),
    };
    if let Wanted::Record(record) = wanted {
        let field = |word: &Word| match *word {
            Word::Pointer(address) => pointer(address),
            _ => word.bits()[0],
        };
        return Ok(record.read(bytes)?.scalars().iter().map(field).collect());
    }
    let is_copied = copied.is_some() || matches!(argument, Argument::TensorMap(_));
    let size = if is_copied { copied.unwrap_or(bytes.len()) } else { size_of(wanted) };
    match wanted {
        _ if bytes.len() != size => Err(format!("it was given {} bytes, not {size}", bytes.len())),
        _ if is_copied => Ok(vec![borrowed.copy_of(bytes).ok_or("there is no room for it")?]),
        Wanted::Number(item) => Ok(bytes
            .chunks(item.part_bytes())
            .map(|part| truncate(little_endian(part), item.scalar.width))
            .collect()),
        _ => Ok(vec![pointer(little_endian(bytes))]),
    }
}

fn size_of(wanted: &Wanted) -> usize {
    match wanted {
        Wanted::Pointer(_) => ADDRESS_BYTES,
        Wanted::Number(item) => item.element().bytes,
        Wanted::Record(record) => record.size(),
        _ => 0,
    }
}
