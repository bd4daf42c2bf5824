//! What a chip cannot do, found while the source location is still known.

use lowtide_ir::number::CastOp;
use lowtide_ir::{Op, Result, Type, ensure};
use lowtide_lower::{WORKGROUP_SPACE, size_and_alignment};
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::intrinsic::Intrinsic;
use lowtide_targets::llvm;

use super::{Program, is_kernel};

pub fn check(program: &Program<'_>, chip: &Chip) -> Result<()> {
    if !chip.has(program.features) {
        let mut outcome = Ok(());
        program.module.walk(&mut |op| {
            if outcome.is_ok() {
                outcome = lowtide_targets::check_for_chip(op, chip);
            }
        });
        outcome?;
    }
    program.kernels().try_for_each(|kernel| check_kernel(program, kernel, chip))
}

fn check_kernel(program: &Program<'_>, kernel: usize, chip: &Chip) -> Result<()> {
    let (at, mut bytes) = (program.members[kernel].op.loc(), 0u64);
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

/// Such numbers can be moved about, so this is only looked for once LLVM has given up.
pub fn first_wide_float_arithmetic<'a>(program: &Program<'a>) -> Option<Op<'a>> {
    let (cx, mut first) = (program.module.cx, None);
    let is_wide = |ty: Type| ty.element(cx).float_format(cx).is_some_and(|format| format.width() > 64);
    program.module.walk(&mut |op| {
        let converts = op.to::<llvm::Cast>().is_some_and(|cast| *cast.row() != CastOp::Bitcast);
        let computes = converts
            || op.is::<llvm::UnsignedCast>()
            || op.is::<llvm::FloatBinary>()
            || op.is::<llvm::FCmp>()
            || op.def().row::<Intrinsic>().is_some();
        first = first
            .or((computes && op.operands().types().chain(op.results().types()).any(is_wide)).then_some(op));
    });
    first
}
