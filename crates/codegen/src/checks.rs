//! What a chip cannot do, found while the source location is still known.

use lowtide_dialects::function::argument_attrs;
use lowtide_ir::{BStr, ByteSlice, Op, Result, Type, bail, ensure};
use lowtide_lower::{WORKGROUP_SPACE, size_and_alignment};
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::llvm;

use super::{Program, is_kernel, own_features};

pub fn check(program: &Program<'_>, chip: &Chip, features: &str) -> Result<()> {
    if !chip.has(program.features) {
        let mut outcome = Ok(());
        program.module.walk(&mut |op| {
            if outcome.is_ok() {
                outcome = lowtide_targets::check_for_chip(op, chip);
            }
        });
        outcome?;
    }
    check_features(program.module, chip, [features.into()])?;
    let lanes = if features.contains("+wavefrontsize64") { 64 } else { chip.wave_size };
    lowtide_lower::check_wave_size(program.module, chip, lanes)?;
    for function in program.module.children().filter_map(Op::to::<llvm::Func>) {
        match chip.vendor {
            Vendor::Amd => check_features(*function, chip, own_features(function))?,
            Vendor::Nvidia if is_kernel(*function) => check_parameters(function, chip, features)?,
            Vendor::Nvidia => {}
        }
    }
    // Following each kernel's calls is quadratic, so it is done only if the kernels do not pass together.
    let used: Vec<_> =
        program.closure(program.kernels()).into_iter().map(|used| &program.members[used]).collect();
    let bytes =
        used.iter().try_fold(0u64, |bytes, used| Ok(bytes.saturating_add(workgroup_bytes(used.op)?)))?;
    let uses_a_kernel =
        used.iter().flat_map(|used| &used.uses).any(|&used| is_kernel(program.members[used].op));
    if bytes <= chip.workgroup_memory.into() && !uses_a_kernel {
        return Ok(());
    }
    program.kernels().try_for_each(|kernel| check_kernel(program, kernel, chip))
}

fn check_kernel(program: &Program<'_>, kernel: usize, chip: &Chip) -> Result<()> {
    let at = program.members[kernel].op.loc();
    let mut bytes = 0u64;
    for member in program.closure([kernel]) {
        let op = program.members[member].op;
        ensure!(
            member == kernel || !is_kernel(op),
            at,
            "this kernel refers to another kernel, which only the host can start"
        );
        bytes = bytes.saturating_add(workgroup_bytes(op)?);
    }
    let limit = u64::from(chip.workgroup_memory);
    if bytes > limit {
        let error = at.error(format_args!(
            "this kernel has {bytes} bytes of workgroup memory, past the limit of {limit} on {}",
            chip.name
        ));
        return Err(match chip.vendor {
            Vendor::Nvidia => error.note("more can be had at launch, through gpu.dynamic_shared_memory"),
            Vendor::Amd => error,
        });
    }
    Ok(())
}

fn workgroup_bytes(op: Op<'_>) -> Result<u64> {
    let Some(global) = op.to::<llvm::Global>().filter(|global| global.space() == WORKGROUP_SPACE) else {
        return Ok(0);
    };
    let has_value = global
        .value()
        .is_some_and(|value| llvm::Blank::of(op.cx, value).is_none_or(|blank| blank == llvm::Blank::Zero));
    ensure!(!has_value, op.loc(), "workgroup memory cannot have an initial value");
    Ok(size_and_alignment(op.cx, global.ty()).0)
}

/// The driver refuses PTX whose parameters are too large, or have a type that LLVM has made up, such as `.u4`.
fn check_parameters(kernel: llvm::Func<'_>, chip: &Chip, features: &str) -> Result<()> {
    let cx = kernel.cx;
    let mut widths = kernel.signature().parameters.iter().filter_map(|ty| ty.int_width(cx));
    if let Some(width) = widths.find(|width| !matches!(width, 1 | 8 | 16 | 32 | 64 | 128..)) {
        bail!(kernel.loc(), "a kernel for {} cannot take {width} bits; pass 8, 16, 32 or 64", chip.name);
    }
    let version =
        features.split(',').filter_map(|feature| feature.strip_prefix("+ptx")?.parse::<u32>().ok()).max();
    let limit = chip.most_parameter_bytes(version.unwrap_or(0));
    let bytes = kernel.signature().parameters.iter().enumerate().fold(0u64, |start, (position, &ty)| {
        let pointee = || argument_attrs(*kernel, position)?.get(cx, "llvm.byval")?.as_type(cx);
        let (size, alignment) = size_and_alignment(cx, pointee().unwrap_or(ty));
        start.next_multiple_of(alignment).saturating_add(size).min(u32::MAX.into())
    });
    ensure!(
        bytes <= limit,
        kernel.loc(),
        "this kernel has {bytes} bytes of arguments, past the limit of {limit} on {}",
        chip.name
    );
    Ok(())
}

/// LLVM would print a complaint of its own, and go on.
fn check_features<'f>(at: Op<'_>, chip: &Chip, lists: impl IntoIterator<Item = &'f BStr>) -> Result<()> {
    let mut features = lists.into_iter().flat_map(|list| list.split_str(",")).filter(|word| !word.is_empty());
    match features.find(|feature| !chip.vendor.has_llvm_feature(&feature.to_str_lossy())) {
        Some(unknown) => {
            bail!(at.loc(), "{} chips have no target feature '{}'", chip.vendor, unknown.as_bstr())
        }
        None => Ok(()),
    }
}

pub fn has_wide_floats(op: Op<'_>) -> bool {
    let is_wide = |ty: Type| ty.element(op.cx).float_format(op.cx).is_some_and(|format| format.width() > 64);
    op.operands().types().chain(op.results().types()).any(is_wide)
}
