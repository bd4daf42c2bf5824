//! The ops of the complex dialect that flang emits. The row of each names its function.

use lowtide_dialects::arith::FastMath;
use lowtide_ir::def::*;
use lowtide_ir::{Context, Slot, Type, TypeData};
use lowtide_syntax::Dialect;

pub static DIALECT: Dialect = Dialect { name: "complex", is_partial: true, ops: &[OPS], ..Dialect::EMPTY };

pub const COMPLEX: Constraint = Is("a complex float", |cx, ty| part(cx, ty).is_some());
const PAIR: &[ValueDef] = &[ValueDef::one("lhs", COMPLEX), ValueDef::one("rhs", SameAs(Slot::Operand(0)))];

ops! {
    Function: &'static str = [
        ABS = "complex.abs", "abs", results: &[ValueDef::one("result", Derived(Slot::Operand(0), part))];
        COS = "complex.cos", "cos";
        DIV = "complex.div", "div", operands: PAIR;
        EXP = "complex.exp", "exp";
        LOG = "complex.log", "log";
        POW = "complex.pow", "pow", operands: PAIR;
        POWI = "complex.powi", "pow", operands: &[PAIR[0], ValueDef::one("rhs", SIGNLESS_INT)],
            syntax: "{operands}{if fastmath} fastmath{fastmath}{end}{attrs} : {type operands}";
        SIN = "complex.sin", "sin";
        SQRT = "complex.sqrt", "sqrt";
        TAN = "complex.tan", "tan";
        TANH = "complex.tanh", "tanh";
    ] {
        operands { lhs: One(COMPLEX) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(SameAs(lhs)) }
        syntax: "{operands}{if fastmath} fastmath{fastmath}{end}{attrs} : {type lhs}",
        effects: PURE,
    }
}

fn part(cx: &Context, ty: Type) -> Option<Type> {
    match cx[ty] {
        TypeData::Complex(part) if part.is_float(cx) => Some(part),
        _ => None,
    }
}
