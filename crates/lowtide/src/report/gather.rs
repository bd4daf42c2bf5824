//! Works out the reports of a compile's kernels, when one is first asked for.

use std::sync::OnceLock;

use lowtide_backend::Usage;
use lowtide_device::{AmdResources, KernelInfo};
use lowtide_ir::{Context, Op};
use lowtide_targets::chips::MOST_THREADS;
use rustc_hash::FxHashMap;

use super::occupancy::{Demand, Unit};
use super::{KernelArgument, KernelReport, Registers};
use crate::compile::{Input, Output};
use crate::{Backend, CompileOptions, Compiler, Diagnostic, Emit, Error, Result, Source, Vendor, input};
use lowtide_codegen::is_kernel;

/// The block size that occupancy is given for, where a kernel accepts any.
const USUAL_THREADS: u32 = 256;

/// What the kernels of one compile came from.
pub struct Origin {
    compiler: Compiler,
    source: Source,
    options: CompileOptions,
    /// Unless another kind of output was asked for.
    loadable: Option<(Vec<u8>, Backend)>,
    reports: OnceLock<Result<FxHashMap<String, KernelReport>>>,
}

impl Origin {
    pub fn new(compiler: Compiler, source: &Source, options: &CompileOptions, output: &Output) -> Self {
        let loadable = (options.emit == Emit::Loadable).then(|| (output.bytes.clone(), output.backend()));
        let options = options.clone().emit(Emit::Loadable);
        Self { compiler, source: source.clone(), options, loadable, reports: OnceLock::new() }
    }

    pub fn report(&self, kernel: &str) -> Result<&KernelReport> {
        let reports = self.reports.get_or_init(|| input::guarded(|| self.gather()));
        let report = reports.as_ref().map_err(Error::clone)?.get(kernel);
        report
            .ok_or_else(|| Error::new(format_args!("the code lacks the kernel '{}'", kernel.escape_debug())))
    }

    fn gather(&self) -> Result<FxHashMap<String, KernelReport>> {
        let Self { compiler, source, options, .. } = self;
        let compile =
            || compiler.compile(source, options).map(|code| (code.bytes().to_vec(), code.backend()));
        let (code, backend) = self.loadable.clone().map_or_else(compile, Ok)?;
        let mut declared = compiler.within(source, |cx| declarations(cx, options))?;
        let usage = match options.target.vendor() {
            Vendor::Amd => Ok(FxHashMap::default()),
            Vendor::Nvidia => {
                let folders = compiler.backend().folders();
                lowtide_backend::cubin(&code, options.target.name(), options.level, &[], folders)
                    .map(|cubin| cubin.kernels.into_iter().collect())
            }
        };
        let report = |kernel: KernelInfo| {
            let from_ptxas = usage.as_ref().ok().and_then(|usage| usage.get(&kernel.name).copied());
            let registers = kernel.amd.map(Registers::of_amd).or(from_ptxas.map(Registers::of_nvidia));
            let spills = registers.and_then(|registers| spill_warning(&kernel.name, registers, options));
            let unknown =
                usage.as_ref().err().map(|error| format!("registers and occupancy are unknown: {error}"));
            let warnings =
                spills.into_iter().chain(unknown).map(|text| Diagnostic::warning(source.name(), text));
            let report =
                self.describe(&kernel, backend, declared.remove(&kernel.name).unwrap_or_default(), registers);
            (kernel.name, KernelReport { warnings: warnings.collect(), ..report })
        };
        Ok(lowtide_device::kernels(&code).map_err(Error::new)?.into_iter().map(report).collect())
    }

    fn describe(
        &self,
        kernel: &KernelInfo,
        backend: Backend,
        Declared { mut names, dynamic_bytes }: Declared,
        registers: Option<Registers>,
    ) -> KernelReport {
        if names.len() != kernel.arguments.len() {
            names = (0..kernel.arguments.len()).map(|number| format!("value{number}")).collect();
        }
        let argument = |(name, &lowtide_device::Argument { offset, size, is_pointer })| KernelArgument {
            name,
            offset,
            size,
            is_pointer,
        };
        let target = self.options.target;
        let workgroup_bytes = kernel.workgroup_bytes.try_into().unwrap_or(u32::MAX);
        let occupancy = |threads| {
            let Registers { vector, scalar, .. } = registers?;
            let workgroup_bytes = dynamic_bytes.saturating_add(workgroup_bytes);
            Some(Unit::of(target.0).occupancy(Demand { threads, vector, scalar, workgroup_bytes }))
        };
        // Where the kernel states no limit, ptxas may take more registers than a full block has room for.
        let most = MOST_THREADS as u32;
        let fits = |&threads: &u32| occupancy(threads).is_none_or(|occupancy| occupancy.blocks > 0);
        let largest =
            || (1..=most / target.wave_size()).rev().map(|waves| waves * target.wave_size()).find(fits);
        let max_threads = kernel.max_threads.or_else(largest).unwrap_or(0);
        // An AMD kernel always has a limit, and one of `most` says nothing.
        let is_stated =
            |&threads: &u32| threads < most || kernel.amd.is_none() || kernel.required_block.is_some();
        KernelReport {
            name: kernel.name.clone(),
            backend,
            arguments: names.into_iter().zip(&kernel.arguments).map(argument).collect(),
            max_threads,
            required_block: kernel.required_block,
            workgroup_bytes,
            registers,
            occupancy: occupancy(kernel.max_threads.filter(is_stated).unwrap_or(USUAL_THREADS)),
            warnings: Vec::new(),
        }
    }
}

impl Registers {
    pub(crate) fn of_amd(amd: AmdResources) -> Self {
        Self {
            vector: amd.vgprs,
            accumulator: amd.agprs,
            scalar: amd.sgprs,
            spill_bytes: amd.vgpr_spills.saturating_mul(4),
            scalar_spills: amd.sgpr_spills,
            stack_bytes: amd.private_bytes,
        }
    }

    pub(crate) fn of_nvidia(Usage { registers, spill_bytes, stack_bytes }: Usage) -> Self {
        Self { vector: registers, spill_bytes, stack_bytes, ..Self::default() }
    }
}

/// Code that is not optimised spills as a matter of course.
pub fn spill_warning(kernel: &str, registers: Registers, options: &CompileOptions) -> Option<String> {
    let name = kernel.escape_debug();
    let count = registers.spill_bytes.div_ceil(4);
    (count > 0 && options.level > 0)
        .then(|| format!("'{name}' spills {count} vector registers on {}", options.target))
}

/// What the source says of a kernel, and its code does not.
#[derive(Default)]
struct Declared {
    /// Of its arguments.
    names: Vec<String>,
    dynamic_bytes: u32,
}

fn declarations(cx: &Context, options: &CompileOptions) -> lowtide_ir::Result<FxHashMap<String, Declared>> {
    let name = |op: Op<'_>| op.symbol_name().map(|name| cx[name].to_string());
    let mut declared = FxHashMap::default();
    for found in Input::read(cx)?.devices {
        let module = found.module.op(cx);
        if options.module.is_none() || name(module) == options.module {
            declared.extend(module.children().filter(|&op| is_kernel(op)).filter_map(|kernel| {
                let names = parts(kernel, options.device().bare_pointers)?;
                Some((name(kernel)?, Declared { names, dynamic_bytes: found.made_for.shared_bytes }))
            }));
        }
    }
    Ok(declared)
}

/// The names of what the kernel's arguments are lowered to.
fn parts(kernel: Op<'_>, bare_pointers: bool) -> Option<Vec<String>> {
    let is_bare = bare_pointers || kernel.attr("llvm.bareptr").is_some();
    let mut names = Vec::new();
    let types = match lowtide_dialects::function::signature_of(kernel) {
        Some(signature) => &signature.inputs[..],
        None => kernel.to::<lowtide_targets::llvm::Func>()?.signature().parameters,
    };
    for (number, ty) in types.iter().enumerate() {
        let Some(memref) = ty.as_memref(kernel.cx).filter(|_| !is_bare) else {
            names.push(format!("arg{number}"));
            continue;
        };
        names.extend(["allocated", "aligned", "offset"].map(|part| format!("arg{number}.{part}")));
        for part in ["size", "stride"] {
            names.extend((0..memref.shape.len()).map(|dimension| format!("arg{number}.{part}{dimension}")));
        }
    }
    Some(names)
}
