//! Choosing and emitting the rocdl op that an amdgpu op stands for.

use lowtide_ir::number::{CastOp, FloatFormat};
use lowtide_ir::{Attr, Op, OpDef, Result, Type, Value, ValueId, bail};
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

/// The numbers that an instruction works on. An integer may be signed or unsigned.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Element {
    F64,
    F32,
    /// An `f32` of which the instruction uses 19 bits.
    Xf32,
    F16,
    Bf16,
    Fp8,
    Bf8,
    Fp6,
    Bf6,
    Fp4,
    /// A float of 8, 6 or 4 bits, whose format an immediate gives.
    AnySmall,
    I32,
    I16,
    I8,
    I4,
}

impl Element {
    /// For `AnySmall`, the most.
    pub fn bits(self) -> i64 {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 | Self::I32 => 32,
            Self::F16 | Self::Bf16 | Self::I16 => 16,
            Self::Fp8 | Self::Bf8 | Self::AnySmall | Self::I8 => 8,
            Self::Fp6 | Self::Bf6 => 6,
            Self::Fp4 | Self::I4 => 4,
        }
    }
}

/// The element of `value`, which the chip must have. The 8-bit floats of gfx942 have no negative zero, unlike the
/// later ones.
pub fn element_on_chip(op: Op<'_>, out: &Lowering<'_>, value: Value<'_>) -> Result<Element> {
    let cx = op.cx;
    let ty = value.ty().element(op.cx);
    let chip = chip(op, out)?;
    let follows_ocp = chip.has(Features::GFX950) || chip.has(Features::GFX12);
    let has_fnuz = chip.has(Features::FP8) && !follows_ocp;
    Ok(match (ty.float_format(cx), ty.int_width(cx)) {
        (Some(FloatFormat::F64), _) => Element::F64,
        (Some(FloatFormat::F32), _) => Element::F32,
        (Some(FloatFormat::F16), _) => Element::F16,
        (Some(FloatFormat::BF16), _) => Element::Bf16,
        (Some(FloatFormat::F8E4M3FNUZ), _) if has_fnuz => Element::Fp8,
        (Some(FloatFormat::F8E5M2FNUZ), _) if has_fnuz => Element::Bf8,
        (Some(FloatFormat::F8E4M3FN), _) if follows_ocp => Element::Fp8,
        (Some(FloatFormat::F8E5M2), _) if follows_ocp => Element::Bf8,
        (Some(FloatFormat::F6E2M3FN), _) if follows_ocp => Element::Fp6,
        (Some(FloatFormat::F6E3M2FN), _) if follows_ocp => Element::Bf6,
        (Some(FloatFormat::F4E2M1FN), _) if follows_ocp => Element::Fp4,
        (_, Some(32)) => Element::I32,
        (_, Some(16)) => Element::I16,
        (_, Some(8)) => Element::I8,
        (_, Some(4)) => Element::I4,
        _ => bail!(op, "is not supported on {} for '{}'", chip.name, ty.show(cx)),
    })
}

/// The elements of the first three operands, which are two factors and a sum.
pub fn factors_and_sum(op: Op<'_>, out: &Lowering<'_>) -> Result<[Element; 3]> {
    let element = |operand| element_on_chip(op, out, op.operands().at(operand));
    Ok([element(0)?, element(1)?, element(2)?])
}

/// Instructions, each with what it is chosen by.
pub type Table<Key> = [(Key, &'static OpDef)];

/// The first instruction for `key` that the chip has.
pub fn select<Key: PartialEq>(
    op: Op<'_>,
    out: &Lowering<'_>,
    table: &Table<Key>,
    key: Key,
) -> Result<&'static OpDef> {
    let chip = chip(op, out)?;
    let is_there = |(_, def): &&(Key, &OpDef)| def.row::<Intrinsic>().is_some_and(|row| chip.has(row.needs));
    match table.iter().filter(|row| row.0 == key).find(is_there) {
        Some(&(_, def)) => Ok(def),
        None if !table.iter().any(|row| is_there(&row)) => bail!(op, "is not supported on {}", chip.name),
        None => bail!(op, "is not supported on {} with this shape and these types", chip.name),
    }
}

fn bits_in(out: &Lowering<'_>, ty: Type) -> u32 {
    ty.element(out.cx).bit_width(out.cx).unwrap_or(0)
        * ty.shape(out.cx).first().map_or(1, |&lanes| lanes as u32)
}

/// The same bits as another type, with zeros added or the last bits dropped if its size differs.
pub fn recast(out: &mut Lowering<'_>, mut value: ValueId, ty: Type) -> ValueId {
    let from = bits_in(out, out.type_of(value));
    let to = bits_in(out, ty);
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

/// What a dot product or a matrix multiply may be told. The members of one family differ in which of these they have.
#[derive(Default)]
pub struct Flags {
    pub signed: [bool; 2],
    pub reused: [bool; 2],
    pub clamps: bool,
    pub upper_half: bool,
}

pub fn emit_with_flags(
    out: &mut Lowering<'_>,
    def: &'static OpDef,
    operands: &[ValueId],
    flags: &Flags,
    ty: Type,
) -> ValueId {
    let flag = |is_set: bool| is_set.then_some(Attr::TRUE);
    out.op(def)
        .set_attr_of::<rocdl::SignedA>(flag(flags.signed[0]))
        .set_attr_of::<rocdl::SignedB>(flag(flags.signed[1]))
        .set_attr_of::<rocdl::ReusesA>(flag(flags.reused[0]))
        .set_attr_of::<rocdl::ReusesB>(flag(flags.reused[1]))
        .set_attr_of::<rocdl::Clamps>(flag(flags.clamps))
        .set_attr_of::<rocdl::UpperHalf>(flag(flags.upper_half))
        .operands(operands)
        .result(ty)
}
