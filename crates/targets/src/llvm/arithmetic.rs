//! Arithmetic, comparisons, casts and select. Each is the LLVM instruction that its name ends with.

use lowtide_dialects::fold;
use lowtide_ir::def::*;
use lowtide_ir::number::{CastOp, FloatOp, FloatPredicate, IntOp, IntPredicate};
use lowtide_ir::{ByteSlice, Op, Result, Slot, Traits};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::*;

const DIVIDES: &[Effect] = &[MayTrap];
const FROM_INTS: &[ValueDef] = &[ValueDef::one("input", INTS)];
const FROM_FLOATS: &[ValueDef] = &[ValueDef::one("input", FLOATS)];
const FROM_POINTERS: &[ValueDef] = &[ValueDef::one("input", POINTERS)];
const TO_INTS: &[ValueDef] = &[ValueDef::one("result", INTS)];
const TO_FLOATS: &[ValueDef] = &[ValueDef::one("result", FLOATS)];
const COMPARABLE: Constraint = Is("signless integers or LLVM pointers", |cx, ty| {
    lane_type(cx, ty).is_signless(cx) || is_pointer(cx, lane_type(cx, ty))
});
const FAST_MATH: &[PropDef] =
    &[PropDef::new::<FastMath>("fastmathFlags", Presence::Implied(|cx| FastMath::NONE.attr(cx)))];

ops! {
    /// Integer arithmetic that may promise not to overflow.
    Wrapping: IntOp = [
        ADD = "llvm.add", IntOp::Add, traits: Traits::COMMUTATIVE;
        SUB = "llvm.sub", IntOp::Sub;
        MUL = "llvm.mul", IntOp::Mul, traits: Traits::COMMUTATIVE;
        SHL = "llvm.shl", IntOp::Shl, fold: fold_constants;
    ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        props { overflow "overflowFlags": Defaulted(Overflow) }
        results { result: One(INTS) }
        syntax: "{lhs}, {rhs}{if overflow} overflow<{overflow}>{end}{attrs} : {type result}",
        effects: PURE,
    }

    /// Integer arithmetic that may promise to leave no remainder.
    Dividing: IntOp = [
        SDIV = "llvm.sdiv", IntOp::DivS, effects: DIVIDES;
        UDIV = "llvm.udiv", IntOp::DivU, effects: DIVIDES;
        ASHR = "llvm.ashr", IntOp::ShrS;
        LSHR = "llvm.lshr", IntOp::ShrU;
    ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        props { exact "isExact": Flag(IsExact) }
        results { result: One(INTS) }
        syntax: "{if exact} exact{end} {lhs}, {rhs}{attrs} : {type result}",
        effects: PURE,
    }

    IntBinary: IntOp = [
        SREM = "llvm.srem", IntOp::RemS, effects: DIVIDES;
        UREM = "llvm.urem", IntOp::RemU, effects: DIVIDES;
        AND = "llvm.and", IntOp::And;
        XOR = "llvm.xor", IntOp::Xor;
    ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        results { result: One(INTS) }
        syntax: "{lhs}, {rhs}{attrs} : {type result}",
        effects: PURE,
    }

    Or: IntOp = [ OR = "llvm.or", IntOp::Or; ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        props { disjoint "isDisjoint": Flag(Unit) }
        results { result: One(INTS) }
        syntax: "{if disjoint} disjoint{end} {lhs}, {rhs}{attrs} : {type result}",
        effects: PURE,
        fold: fold_constants,
    }

    FloatBinary: FloatOp = [
        FADD = "llvm.fadd", FloatOp::Add;
        FSUB = "llvm.fsub", FloatOp::Sub;
        FMUL = "llvm.fmul", FloatOp::Mul;
        FDIV = "llvm.fdiv", FloatOp::Div;
        FREM = "llvm.frem", FloatOp::Rem;
    ] {
        operands { lhs: One(SameAs(result)), rhs: One(SameAs(result)) }
        props { fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(FLOATS) }
        syntax: "{lhs}, {rhs}{attrs} : {type result}",
        effects: PURE,
    }

    FNeg = "llvm.fneg" {
        operands { operand: One(SameAs(result)) }
        props { fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(FLOATS) }
        syntax: "{operand}{attrs} : {type result}",
        effects: PURE,
    }

    ICmp = "llvm.icmp" {
        operands { lhs: One(COMPARABLE), rhs: One(SameAs(lhs)) }
        props { predicate: One(IntPredicate) }
        results { result: One(BoolShapedAs(lhs)) }
        syntax: "\"{predicate}\" {lhs}, {rhs}{attrs} : {type lhs}",
        effects: PURE,
        fold: fold_equality,
    }

    FCmp = "llvm.fcmp" {
        operands { lhs: One(FLOATS), rhs: One(SameAs(lhs)) }
        props { predicate: One(FloatPredicate), fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(BoolShapedAs(lhs)) }
        syntax: "{@fcmp_predicate predicate} {lhs}, {rhs}{attrs} : {type lhs}",
        effects: PURE,
    }

    Select = "llvm.select" {
        operands { condition: One(BOOLS), if_true: One(SameAs(result)), if_false: One(SameAs(result)) }
        props { fastmath "fastmathFlags": Defaulted(FastMath) }
        results { result: One(VALUE) }
        syntax: "{condition}, {if_true}, {if_false}{attrs} : {type condition}, {type result}",
        effects: PURE,
    }

    Freeze = "llvm.freeze" {
        operands { input: One(VALUE) }
        results { result: One(SameAs(input)) }
        syntax: "{input}{attrs} : {type input}",
        effects: PURE,
    }

    Cast: CastOp = [
        SEXT = "llvm.sext", CastOp::SignedResize, operands: FROM_INTS, results: TO_INTS, verify: widens;
        FPEXT = "llvm.fpext", CastOp::FloatResize, operands: FROM_FLOATS, results: TO_FLOATS,
            props: FAST_MATH, later_props: &[Slot::Prop(0)];
        FPTRUNC = "llvm.fptrunc", CastOp::FloatResize, operands: FROM_FLOATS, results: TO_FLOATS,
            props: FAST_MATH, later_props: &[Slot::Prop(0)];
        SITOFP = "llvm.sitofp", CastOp::SignedToFloat, operands: FROM_INTS, results: TO_FLOATS;
        FPTOSI = "llvm.fptosi", CastOp::FloatToSigned, operands: FROM_FLOATS, results: TO_INTS;
        FPTOUI = "llvm.fptoui", CastOp::FloatToUnsigned, operands: FROM_FLOATS, results: TO_INTS;
        PTRTOINT = "llvm.ptrtoint", CastOp::UnsignedResize, operands: FROM_POINTERS, results: TO_INTS;
        PTRTOADDR = "llvm.ptrtoaddr", CastOp::UnsignedResize, operands: FROM_POINTERS, results: TO_INTS, later: &[Later::New];
        BITCAST = "llvm.bitcast", CastOp::Bitcast, verify: keeps_pointers, fold: fold_round_trip;
    ] {
        operands { input: One(NON_AGGREGATE) }
        results { result: One(NON_AGGREGATE) }
        syntax: "{input}{attrs} : {type input} to {type result}",
        effects: PURE,
    }

    /// A cast whose operand may be promised not to be negative.
    UnsignedCast: CastOp = [
        ZEXT = "llvm.zext", CastOp::UnsignedResize, verify: widens;
        UITOFP = "llvm.uitofp", CastOp::UnsignedToFloat, results: TO_FLOATS;
    ] {
        operands { input: One(INTS) }
        props { non_negative "nonNeg": Flag(Unit) }
        results { result: One(INTS) }
        syntax: "{if non_negative} nneg{end} {input}{attrs} : {type input} to {type result}",
        effects: PURE,
    }

    Trunc: CastOp = [ TRUNC = "llvm.trunc", CastOp::UnsignedResize; ] {
        operands { input: One(INTS) }
        props { overflow "overflowFlags": Defaulted(Overflow) }
        results { result: One(INTS) }
        syntax: "{input}{if overflow} overflow<{overflow}>{end}{attrs} : {type input} to {type result}",
        effects: PURE,
    }

    IntToPtr: CastOp = [ INTTOPTR = "llvm.inttoptr", CastOp::UnsignedResize; ] {
        operands { input: One(INTS) }
        props { dereferenceable: Maybe(Dereferenceable<'static>) }
        results { result: One(POINTERS) }
        syntax: "{input}{if dereferenceable} dereferenceable{dereferenceable}{end}{attrs} \
                 : {type input} to {type result}",
        effects: PURE,
    }

    AddrSpaceCast = "llvm.addrspacecast" {
        operands { input: One(POINTERS) }
        results { result: One(POINTERS) }
        syntax: "{input}{attrs} : {type input} to {type result}",
        effects: PURE,
        fold: fold_round_trip,
    }
}

pub(super) static HOOKS: &[Hook] =
    &[Hook { name: "fcmp_predicate", parse: parse_predicate, print: print_predicate }];

/// The two predicates that ignore their operands are spelt `_false` and `_true`.
fn underscore(predicate: FloatPredicate) -> &'static str {
    if matches!(predicate, FloatPredicate::False | FloatPredicate::True) { "_" } else { "" }
}

fn parse_predicate<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let loc = p.loc();
    let word = p.string()?;
    let is_it = |known: &&FloatPredicate| {
        word.strip_prefix(underscore(**known).as_bytes()) == Some(known.word().as_bytes())
    };
    let Some(&predicate) = FloatPredicate::ALL.iter().find(is_it) else {
        bail!(loc, "'{}' is not a predicate of llvm.fcmp", word.as_bstr());
    };
    op.set(FCmp::SLOT.predicate, predicate);
    Ok(())
}

fn print_predicate<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let predicate = FCmp(op).predicate();
    write!(p, " \"{}{}\"", underscore(predicate), predicate.word());
}

fn widens(op: Op<'_>) -> Result<()> {
    let cx = op.cx;
    let (from, to) = op.cast_types();
    let is_wider = to.element(cx).int_width(cx) > from.element(cx).int_width(cx);
    let same_lanes = from.shape(cx) == to.shape(cx);
    ensure!(
        is_wider && same_lanes,
        op,
        "needs a result wider than '{}', but has '{}'",
        from.show(cx),
        to.show(cx)
    );
    Ok(())
}

fn keeps_pointers(op: Op<'_>) -> Result<()> {
    let cx = op.cx;
    let (from, to) = op.cast_types();
    let spaces = [from, to].map(|ty| address_space(cx, ty.element(cx)));
    ensure!(spaces[0].is_some() == spaces[1].is_some(), op, "can only cast pointers to and from pointers");
    ensure!(spaces[0] == spaces[1], op, "cannot change an address space; use 'llvm.addrspacecast'");
    let keeps_kind = spaces[0].is_none() || from.is_vector(cx) == to.is_vector(cx);
    ensure!(keeps_kind, op, "cannot cast between a pointer and a vector of pointers");
    Ok(())
}

/// A constant whose attribute has another type than its result is left alone.
fn fold_constants(op: Op<'_>) -> Option<Folded> {
    let is_exact =
        |value: lowtide_ir::Value<'_>| value.constant().and_then(|attr| attr.ty(op.cx)) == Some(value.ty());
    op.operands().iter().all(is_exact).then(|| fold::int_binary(op))?
}

fn fold_equality(op: ICmp<'_>) -> Option<Folded> {
    let is_equality = matches!(op.predicate(), IntPredicate::Eq | IntPredicate::Ne);
    (is_equality && op.lhs() == op.rhs()).then(|| fold::int_comparison(op.predicate(), op.lhs(), op.rhs()))?
}

/// A cast that changes nothing, or that undoes one of its own kind.
fn fold_round_trip(op: Op<'_>) -> Option<Folded> {
    let input = op.operands().at(0);
    let ty = op.results().at(0).ty();
    let original =
        input.defining_op().filter(|inner| inner.def() == op.def()).map(|inner| inner.operands().at(0));
    [input].into_iter().chain(original).find(|value| value.ty() == ty).map(Folded::from)
}

impl Cast<'_> {
    /// Only casts between floats have any.
    pub fn fastmath(self) -> FastMath {
        self.props().first().and_then(|flags| FastMath::read(self.cx, (*flags)?)).unwrap_or_default()
    }
}
