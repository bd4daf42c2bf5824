//! Choosing and emitting the rocdl op that an amdgpu op stands for.

use lowtide_ir::number::CastOp;
use lowtide_ir::{Op, OpDef, Result, Type, ValueId, bail};
use lowtide_targets::chips::{Chip, Features};
use lowtide_targets::intrinsic::Intrinsic;
use lowtide_targets::rocdl;

use crate::{Lowering, Outputs};

/// For an op whose lowering depends on the chip.
pub fn chip(op: Op<'_>, out: &Lowering<'_>) -> Result<&'static Chip> {
    out.options.chip.ok_or_else(|| op.error("depends on the chip; name one with the option chipset"))
}

pub fn require(op: Op<'_>, out: &Lowering<'_>, features: Features) -> Result<()> {
    chip(op, out).and_then(|_| out.require(op, features))
}

/// The op of these families that is called `name`, which the chip must have.
pub fn named(
    op: Op<'_>,
    out: &Lowering<'_>,
    families: &[&[&'static OpDef]],
    name: &str,
) -> Result<&'static OpDef> {
    let chip = chip(op, out)?;
    let is_there = |def: &&OpDef| def.row::<Intrinsic>().is_some_and(|row| chip.has(row.needs));
    let all = || families.iter().copied().flatten().copied().filter(is_there);
    match all().find(|def| def.name.strip_prefix("rocdl.") == Some(name)) {
        Some(def) => Ok(def),
        None if all().next().is_none() => bail!(op, "is not supported on {}", chip.name),
        None => bail!(op, "is not supported on {} with this shape and these types", chip.name),
    }
}

fn bits_in(out: &Lowering<'_>, ty: Type) -> u32 {
    ty.element(out.cx).bit_width(out.cx).unwrap_or(0)
        * ty.shape(out.cx).first().map_or(1, |&lanes| lanes as u32)
}

/// The same bits as another type, with zeros added or the last bits dropped if its size differs.
pub fn recast(out: &mut Lowering<'_>, mut value: ValueId, ty: Type) -> ValueId {
    let (from, to) = (bits_in(out, out.type_of(value)), bits_in(out, ty));
    if from != to {
        value = out.bitcast(value, out.cx.int_type(from));
        value = out.cast(CastOp::UnsignedResize, value, out.cx.int_type(to));
    }
    out.bitcast(value, ty)
}

/// The bits of a value as one `i32`, or as a vector of as many as they need.
pub fn as_words(out: &mut Lowering<'_>, value: ValueId) -> ValueId {
    let count = bits_in(out, out.type_of(value)).div_ceil(32);
    recast(out, value, if count == 1 { Type::I32 } else { out.cx.vector_type(&[count.into()], Type::I32) })
}

/// Recasts each operand to the type that the signature of `def` names for it, if it names one.
pub fn fit_operands(out: &mut Lowering<'_>, def: &OpDef, operands: &[ValueId]) -> Outputs {
    let types = rocdl::operand_types(out.cx, def);
    operands
        .iter()
        .zip(types)
        .map(|(&operand, ty)| ty.map_or(operand, |ty| recast(out, operand, ty)))
        .collect()
}
