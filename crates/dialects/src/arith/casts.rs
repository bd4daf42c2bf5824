//! Casts between integers, indices and floats.

use std::cmp::Ordering;

use lowtide_ir::def::*;
use lowtide_ir::number::CastOp;
use lowtide_ir::{Op, Result, Slot, Traits, Type, TypeData};

use super::{FastMath, Overflow, Rounding};
use crate::fold;
use crate::memref::shapes_may_agree;

const INDEX_CASTABLE: Constraint = Is(
    "signless integers or indices",
    |cx, ty| matches!(ty.element(cx), element if element == Type::INDEX || element.is_signless(cx)),
);
const BITS: Constraint = Is(
    "signless integers or floats",
    |cx, ty| matches!(ty.element(cx), element if element.is_float(cx) || element.is_signless(cx)),
);
const FROM_INT: &[ValueDef] = &[ValueDef::one("input", INT_LIKE)];
const FROM_FLOAT: &[ValueDef] = &[ValueDef::one("input", FLOAT_LIKE)];
const TO_INT: &[ValueDef] = &[ValueDef::one("result", INT_LIKE)];
const TO_FLOAT: &[ValueDef] = &[ValueDef::one("result", FLOAT_LIKE)];
const FROM_BITS: &[ValueDef] = &[ValueDef::one("input", BITS)];
const TO_BITS: &[ValueDef] = &[ValueDef::one("result", BITS)];
/// An unsigned cast may promise that its input is not negative.
const NON_NEGATIVE: &[PropDef] = &[PropDef::new::<Unit>("nonNeg", Presence::Maybe)];
const ONLY_PROP: &[Slot] = &[Slot::Prop(0)];
const WITH_SIGN: &str = "{input}{if nonNeg} nneg{end}{attrs} : {type input} to {type result}";

ops! {
    Cast: CastOp = [
        EXTSI = "arith.extsi", CastOp::SignedResize, operands: FROM_INT, results: TO_INT, verify: widens;
        EXTUI = "arith.extui", CastOp::UnsignedResize, props: NON_NEGATIVE, later_props: ONLY_PROP, syntax: WITH_SIGN,
            operands: FROM_INT, results: TO_INT, verify: widens;
        SITOFP = "arith.sitofp", CastOp::SignedToFloat, operands: FROM_INT, results: TO_FLOAT;
        UITOFP = "arith.uitofp", CastOp::UnsignedToFloat, props: NON_NEGATIVE, later_props: ONLY_PROP, syntax: WITH_SIGN,
            operands: FROM_INT, results: TO_FLOAT;
        FPTOSI = "arith.fptosi", CastOp::FloatToSigned, operands: FROM_FLOAT, results: TO_INT;
        FPTOUI = "arith.fptoui", CastOp::FloatToUnsigned, operands: FROM_FLOAT, results: TO_INT;
        INDEX_CAST = "arith.index_cast", CastOp::SignedResize, verify: has_one_index;
        INDEX_CASTUI = "arith.index_castui", CastOp::UnsignedResize, props: NON_NEGATIVE, later_props: ONLY_PROP, syntax: WITH_SIGN,
            verify: has_one_index;
        BITCAST = "arith.bitcast", CastOp::Bitcast, operands: FROM_BITS, results: TO_BITS, verify: keeps_width;
    ] {
        operands { input: One(INDEX_CASTABLE) }
        results { result: One(INDEX_CASTABLE) }
        syntax: "{input}{attrs} : {type input} to {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold::cast,
    }

    TruncI = "arith.trunci" {
        operands { input: One(INT_LIKE) }
        props { overflow "overflowFlags": Defaulted(Overflow) }
        results { result: One(INT_LIKE) }
        syntax: "{input}{if overflow} overflow{overflow}{end}{attrs} : {type input} to {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        verify: narrows,
        fold: fold::cast,
        row: &CastOp::UnsignedResize,
    }

    ExtF = "arith.extf" {
        operands { input: One(FLOAT_LIKE) }
        props { fastmath: Maybe(FastMath) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{input}{if fastmath} fastmath{fastmath}{end}{attrs} : {type input} to {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        verify: widens,
        fold: fold::cast,
        row: &CastOp::FloatResize,
    }

    TruncF = "arith.truncf" {
        operands { input: One(FLOAT_LIKE) }
        props { rounding "roundingmode": Maybe(Rounding), fastmath: Maybe(FastMath) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{input}{if rounding} {rounding}{end}{if fastmath} fastmath{fastmath}{end}{attrs} \
                 : {type input} to {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        verify: narrows,
        fold: |op: TruncF<'_>| op.rounding().map_or_else(|| fold::cast(*op), |_| None),
        row: &CastOp::FloatResize,
    }

    /// Between two formats of one width.
    ConvertF = "arith.convertf" {
        operands { input: One(FLOAT_LIKE) }
        props { rounding "roundingmode": Maybe(Rounding), fastmath: Maybe(FastMath) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{input}{if rounding} {rounding}{end}{if fastmath} fastmath{fastmath}{end}{attrs} \
                 : {type input} to {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        later: &[Later::New],
        verify: keeps_width,
    }

    /// Widens a float and multiplies it by a power of two.
    ScalingExtF = "arith.scaling_extf" {
        operands { input: One(FLOAT_LIKE), scale: One(FLOAT_LIKE) }
        props { fastmath: Maybe(FastMath) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{input}, {scale}{if fastmath} fastmath{fastmath}{end}{attrs} \
                 : {type input}, {type scale} to {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        verify: widens,
    }

    /// Divides a float by a power of two and narrows it.
    ScalingTruncF = "arith.scaling_truncf" {
        operands { input: One(FLOAT_LIKE), scale: One(FLOAT_LIKE) }
        props { rounding "roundingmode": Maybe(Rounding), fastmath: Maybe(FastMath) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{input}, {scale}{if rounding} {rounding}{end}{if fastmath} fastmath{fastmath}{end}{attrs} \
                 : {type input}, {type scale} to {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        verify: narrows,
    }
}

impl Cast<'_> {
    pub fn is_non_negative(self) -> bool {
        self.props().first().is_some_and(Option::is_some)
    }
}

fn check_width(op: Op<'_>, wanted: Ordering, relation: &str) -> Result<()> {
    let cx = op.cx;
    let (from, to) = op.cast_types();
    let found = to.element(cx).bit_width(cx).cmp(&from.element(cx).bit_width(cx));
    ensure!(found == wanted, op, "needs a result {relation} '{}', but has '{}'", from.show(cx), to.show(cx));
    keeps_container(op)
}

fn keeps_container(op: Op<'_>) -> Result<()> {
    let cx = op.cx;
    let (from, to) = op.cast_types();
    let encoding = |ty: Type| if let TypeData::Tensor(tensor) = &cx[ty] { tensor.encoding } else { None };
    ensure!(
        from.is_memref(cx) == to.is_memref(cx)
            && shapes_may_agree(cx, from, to)
            && encoding(from) == encoding(to),
        op,
        "cannot cast '{}' to '{}'",
        from.show(cx),
        to.show(cx)
    );
    Ok(())
}

fn widens(op: Op<'_>) -> Result<()> {
    check_width(op, Ordering::Greater, "wider than")
}

fn narrows(op: Op<'_>) -> Result<()> {
    check_width(op, Ordering::Less, "narrower than")
}

fn keeps_width(op: Op<'_>) -> Result<()> {
    check_width(op, Ordering::Equal, "as wide as")
}

fn has_one_index(op: Op<'_>) -> Result<()> {
    let cx = op.cx;
    let (from, to) = op.cast_types();
    ensure!(
        (from.element(cx) == Type::INDEX) != (to.element(cx) == Type::INDEX),
        op,
        "casts to or from an index"
    );
    keeps_container(op)
}
