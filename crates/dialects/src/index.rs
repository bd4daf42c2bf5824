//! The index dialect: arithmetic on scalars of the target's address width.

use std::fmt::Write;

use lowtide_ir::def::*;
use lowtide_ir::number::{CastOp, IntOp, IntPredicate};
use lowtide_ir::{Result, Traits, Type};
use lowtide_syntax::Dialect;

use crate::fold;

pub(crate) static DIALECT: Dialect =
    Dialect { name: "index", ops: &[OPS], enums: &[Predicate::DEF], ..Dialect::EMPTY };

const COMMUTES: Traits = Traits::COMMUTATIVE;
const DIVIDES: &[Effect] = &[MayTrap];
const CASTABLE: Constraint = Is("an integer or an index", |cx, ty| ty.is_int_or_index(cx));

enums! {
    Predicate = Spelling::Bare("index.cmp_predicate") => {
        Eq "eq", Ne "ne", Slt "slt", Sle "sle", Sgt "sgt", Sge "sge", Ult "ult", Ule "ule", Ugt "ugt", Uge "uge",
    }
}

impl From<Predicate> for IntPredicate {
    fn from(predicate: Predicate) -> Self {
        Self::ALL[predicate as usize]
    }
}

ops! {
    Constant = "index.constant" {
        props { value: One(Index) }
        results { result: One(INDEX) }
        syntax: "{attrs} {value}",
        traits: Traits::CONSTANT,
        effects: PURE,
        fold: fold::constant,
        name_result: |op: Constant<'_>, name: &mut String| write!(name, "idx{}", op.value()).unwrap_or_default(),
    }

    BoolConstant = "index.bool.constant" {
        props { value: One(Bool) }
        results { result: One(I1) }
        syntax: "{attrs} {value}",
        traits: Traits::CONSTANT,
        effects: PURE,
        fold: fold::constant,
        name_result: |op: BoolConstant<'_>, name: &mut String| name.push_str(if op.value() { "true" } else { "false" }),
    }

    Binary: IntOp = [
        ADD = "index.add", IntOp::Add, traits: COMMUTES;
        SUB = "index.sub", IntOp::Sub;
        MUL = "index.mul", IntOp::Mul, traits: COMMUTES;
        DIVS = "index.divs", IntOp::DivS, effects: DIVIDES;
        DIVU = "index.divu", IntOp::DivU, effects: DIVIDES;
        CEILDIVS = "index.ceildivs", IntOp::CeilDivS, effects: DIVIDES;
        CEILDIVU = "index.ceildivu", IntOp::CeilDivU, effects: DIVIDES;
        FLOORDIVS = "index.floordivs", IntOp::FloorDivS, effects: DIVIDES;
        REMS = "index.rems", IntOp::RemS, effects: DIVIDES;
        REMU = "index.remu", IntOp::RemU, effects: DIVIDES;
        MAXS = "index.maxs", IntOp::MaxS, traits: COMMUTES;
        MAXU = "index.maxu", IntOp::MaxU, traits: COMMUTES;
        MINS = "index.mins", IntOp::MinS, traits: COMMUTES;
        MINU = "index.minu", IntOp::MinU, traits: COMMUTES;
        SHL = "index.shl", IntOp::Shl;
        SHRS = "index.shrs", IntOp::ShrS;
        SHRU = "index.shru", IntOp::ShrU;
        AND = "index.and", IntOp::And, traits: COMMUTES;
        OR = "index.or", IntOp::Or, traits: COMMUTES;
        XOR = "index.xor", IntOp::Xor, traits: COMMUTES;
    ] {
        operands { lhs: One(INDEX), rhs: One(INDEX) }
        results { result: One(INDEX) }
        syntax: "{lhs}, {rhs}{attrs}",
        effects: PURE,
        fold: fold::int_binary,
    }

    Cmp = "index.cmp" {
        operands { lhs: One(INDEX), rhs: One(INDEX) }
        props { predicate "pred": One(Predicate) }
        results { result: One(I1) }
        syntax: "{predicate}({lhs}, {rhs}){attrs}",
        effects: PURE,
        fold: |op: Cmp<'_>| fold::int_comparison(op.predicate().into(), op.lhs(), op.rhs()),
    }

    Cast: CastOp = [
        CASTS = "index.casts", CastOp::SignedResize;
        CASTU = "index.castu", CastOp::UnsignedResize;
    ] {
        operands { input: One(CASTABLE) }
        results { result: One(CASTABLE) }
        syntax: "{input}{attrs} : {type input} to {type result}",
        effects: PURE,
        verify: has_one_index,
        fold: fold_cast,
    }

    /// The number of bits in an index.
    SizeOf = "index.sizeof" {
        results { result: One(INDEX) }
        syntax: "{attrs}",
        effects: PURE,
    }
}

fn has_one_index(op: Cast<'_>) -> Result<()> {
    let from = op.input().ty();
    let to = op.result().ty();
    ensure!((from == Type::INDEX) != (to == Type::INDEX), op, "casts to or from an index");
    Ok(())
}

/// A number that needs more than 31 bits may come out differently at each index width.
fn fold_cast(op: Cast<'_>) -> Option<Folded> {
    let lowest = if *op.row() == CastOp::SignedResize { i32::MIN.into() } else { 0 };
    let is_small = (lowest..=i32::MAX.into()).contains(&op.input().constant_int()?);
    let to = op.result().ty();
    (to == Type::INDEX || (is_small && to.is_signless(op.cx))).then(|| fold::cast(*op))?
}
