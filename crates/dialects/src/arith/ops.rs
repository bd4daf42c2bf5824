//! Constants, arithmetic, comparisons and select.

use std::fmt::Write;

use lowtide_ir::def::*;
use lowtide_ir::number::{FloatOp, FloatPredicate, IntOp, IntPredicate};
use lowtide_ir::{AttrData, Op, Result, Slot, Traits, Type};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::{FastMath, Overflow, Rounding};
use crate::fold;

const COMMUTES: Traits = Traits::ELEMENTWISE.union(Traits::COMMUTATIVE);
const DIVIDES: &[Effect] = &[MayTrap];
const WITH_BORROW: &[ValueDef] = &[
    ValueDef { label: "diff", ..ValueDef::one("sum", INT_OR_INDEX_LIKE) },
    ValueDef { label: "borrow", ..ValueDef::one("overflow", BoolShapedAs(Slot::Result(0))) },
];

ops! {
    Constant = "arith.constant" {
        props { value: One(TypedAttr) }
        results { result: One(SameAs(value)) }
        syntax: "{attrs} {value}",
        traits: Traits::CONSTANT,
        effects: PURE,
        verify: holds_numbers,
        fold: fold::constant,
        name_result: name_constant,
    }

    /// Integer arithmetic that may promise not to overflow.
    Wrapping: IntOp = [
        ADDI = "arith.addi", IntOp::Add, traits: COMMUTES;
        SUBI = "arith.subi", IntOp::Sub;
        MULI = "arith.muli", IntOp::Mul, traits: COMMUTES;
        SHLI = "arith.shli", IntOp::Shl;
    ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        props { overflow "overflowFlags": Defaulted(Overflow) }
        results { result: One(INT_OR_INDEX_LIKE) }
        syntax: "{lhs}, {rhs}{if overflow} overflow{overflow}{end}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold::int_binary,
    }

    /// Integer arithmetic that may promise to leave no remainder.
    Dividing: IntOp = [
        DIVSI = "arith.divsi", IntOp::DivS, effects: DIVIDES;
        DIVUI = "arith.divui", IntOp::DivU, effects: DIVIDES;
        SHRSI = "arith.shrsi", IntOp::ShrS;
        SHRUI = "arith.shrui", IntOp::ShrU;
    ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        props { exact "isExact": Flag(IsExact) }
        results { result: One(INT_OR_INDEX_LIKE) }
        syntax: "{lhs}, {rhs}{if exact} exact{end}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold::int_binary,
    }

    IntBinary: IntOp = [
        CEILDIVSI = "arith.ceildivsi", IntOp::CeilDivS, effects: DIVIDES;
        CEILDIVUI = "arith.ceildivui", IntOp::CeilDivU, effects: DIVIDES;
        FLOORDIVSI = "arith.floordivsi", IntOp::FloorDivS, effects: DIVIDES;
        REMSI = "arith.remsi", IntOp::RemS, effects: DIVIDES;
        REMUI = "arith.remui", IntOp::RemU, effects: DIVIDES;
        ANDI = "arith.andi", IntOp::And, traits: COMMUTES;
        ORI = "arith.ori", IntOp::Or, traits: COMMUTES;
        XORI = "arith.xori", IntOp::Xor, traits: COMMUTES;
        MAXSI = "arith.maxsi", IntOp::MaxS, traits: COMMUTES;
        MAXUI = "arith.maxui", IntOp::MaxU, traits: COMMUTES;
        MINSI = "arith.minsi", IntOp::MinS, traits: COMMUTES;
        MINUI = "arith.minui", IntOp::MinU, traits: COMMUTES;
    ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        results { result: One(INT_OR_INDEX_LIKE) }
        syntax: "{lhs}, {rhs}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold::int_binary,
    }

    /// The result with its carry or borrow.
    AddExtended: IntOp = [
        ADDUI_EXTENDED = "arith.addui_extended", IntOp::Add;
        SUBUI_EXTENDED = "arith.subui_extended", IntOp::Sub,
            results: WITH_BORROW, traits: Traits::ELEMENTWISE, later: &[Later::New];
    ] {
        operands { lhs: One(SameAs(sum)), rhs: One(SameAs(sum)) }
        results { sum "sum": One(INT_OR_INDEX_LIKE), overflow "overflow": One(BoolShapedAs(sum)) }
        syntax: "{lhs}, {rhs}{attrs} : {type sum}, {type overflow}",
        traits: COMMUTES,
        effects: PURE,
    }

    /// Both halves of a product. The row says whether it is signed.
    MulExtended: bool = [
        MULSI_EXTENDED = "arith.mulsi_extended", true;
        MULUI_EXTENDED = "arith.mului_extended", false;
    ] {
        operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(SameAs(lhs)) }
        results { low "low": One(SameAs(lhs)), high "high": One(SameAs(lhs)) }
        syntax: "{lhs}, {rhs}{attrs} : {type lhs}",
        traits: COMMUTES,
        effects: PURE,
    }

    FloatBinary: FloatOp = [
        ADDF = "arith.addf", FloatOp::Add, traits: COMMUTES;
        SUBF = "arith.subf", FloatOp::Sub;
        MULF = "arith.mulf", FloatOp::Mul, traits: COMMUTES;
        DIVF = "arith.divf", FloatOp::Div;
        REMF = "arith.remf", FloatOp::Rem;
        MAXIMUMF = "arith.maximumf", FloatOp::Maximum, traits: COMMUTES;
        MINIMUMF = "arith.minimumf", FloatOp::Minimum, traits: COMMUTES;
        MAXNUMF = "arith.maxnumf", FloatOp::MaxNum, traits: COMMUTES;
        MINNUMF = "arith.minnumf", FloatOp::MinNum, traits: COMMUTES;
        MAXIMUMNUMF = "arith.maximumnumf", FloatOp::MaximumNum, traits: COMMUTES, later: &[Later::New];
        MINIMUMNUMF = "arith.minimumnumf", FloatOp::MinimumNum, traits: COMMUTES, later: &[Later::New];
    ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        props { fastmath: Defaulted(FastMath), rounding "roundingmode": Maybe(Rounding) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{lhs}, {rhs}{if rounding} {rounding}{end}{if fastmath} fastmath{fastmath}{end}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        later_props: &[rounding],
        verify: rounds_if_inexact,
        fold: |op: FloatBinary<'_>| op.rounding().map_or_else(|| fold::float_binary(*op), |_| None),
    }

    /// Makes a denormal a zero of the same sign.
    FlushDenormals = "arith.flush_denormals" {
        operands { operand: One(SameAs(result)) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{operand}{if fastmath} fastmath{fastmath}{end}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        later: &[Later::New],
    }

    NegF = "arith.negf" {
        operands { operand: One(SameAs(result)) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(FLOAT_LIKE) }
        syntax: "{operand}{if fastmath} fastmath{fastmath}{end}{attrs} : {type result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold_negation,
    }

    CmpI = "arith.cmpi" {
        operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(SameAs(lhs)) }
        props { predicate: One(IntPredicate) }
        results { result: One(BoolShapedAs(lhs)) }
        syntax: "{predicate}, {lhs}, {rhs}{attrs} : {type lhs}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: |op: CmpI<'_>| fold::int_comparison(op.predicate(), op.lhs(), op.rhs()),
    }

    CmpF = "arith.cmpf" {
        operands { lhs: One(FLOAT_LIKE), rhs: One(SameAs(lhs)) }
        props { predicate: One(FloatPredicate), fastmath: Defaulted(FastMath) }
        results { result: One(BoolShapedAs(lhs)) }
        syntax: "{predicate}, {lhs}, {rhs}{if fastmath} fastmath{fastmath}{end}{attrs} : {type lhs}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: |op: CmpF<'_>| fold::float_comparison(op.predicate(), op.lhs(), op.rhs()),
    }

    Select = "arith.select" {
        operands { condition: One(BOOL_LIKE), if_true: One(SameAs(result)), if_false: One(SameAs(result)) }
        results { result: One(ANY) }
        syntax: "{condition}, {if_true}, {if_false}{attrs} : {@select_types condition result}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
        fold: fold::select,
    }
}

pub(super) static HOOKS: &[Hook] =
    &[Hook { name: "select_types", parse: parse_select_types, print: print_select_types }];

/// The type of the condition is written only if it is not `i1`.
fn parse_select_types<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    let first = p.ty()?;
    let (condition, result) = if p.eat(b',') { (first, p.ty()?) } else { (Type::I1, first) };
    op.add_types(slots[0], &[condition]);
    op.add_types(slots[1], &[result]);
    Ok(())
}

fn print_select_types<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = Select(op);
    p.types(Some(op.condition().ty()).filter(|&ty| ty != Type::I1).into_iter().chain([op.result().ty()]));
}

fn rounds_if_inexact(op: FloatBinary<'_>) -> Result<()> {
    let is_inexact = matches!(op.row(), FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Div);
    ensure!(is_inexact || op.rounding().is_none(), op, "is exact, so it takes no rounding mode");
    Ok(())
}

fn holds_numbers(op: Constant<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.result().ty();
    ensure!(!ty.is_int(cx) || ty.is_signless(cx), op, "must have a signless type, not '{}'", ty.show(cx));
    let is_text = matches!(cx[op.value()], AttrData::TypedString(..) | AttrData::Opaque(..));
    ensure!(!is_text, op, "must hold an integer, a float or elements");
    let is_scalable = ty.as_vector(cx).is_some_and(|vector| vector.scalable != 0);
    ensure!(!is_scalable || op.value().splat_value(cx).is_some(), op, "can only splat a scalable vector");
    Ok(())
}

fn name_constant(op: Constant<'_>, name: &mut String) {
    let _ = match (op.value().as_bool(), &op.cx[op.value()]) {
        (Some(truth), _) => write!(name, "{truth}"),
        (_, AttrData::Int(ty, value)) => match ty.int_width(op.cx) {
            Some(width) => write!(name, "c{value}_i{width}"),
            None => write!(name, "c{value}"),
        },
        _ => write!(name, "cst"),
    };
}

fn fold_negation(op: NegF<'_>) -> Option<Folded> {
    if let Some(inner) = op.operand().defined_by::<NegF>() {
        return Some(inner.operand().into());
    }
    let constant = op.operand().constant()?;
    let ty = op.result().ty();
    let format = ty.element(op.cx).float_format(op.cx)?;
    let negate = |[bits]: [u64; 1]| Some(format.encode(-format.decode(bits.into())) as u64);
    fold::lanes(op.cx, ty, [constant], negate).map(Folded::Constant)
}
