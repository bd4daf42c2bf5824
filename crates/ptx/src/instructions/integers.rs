//! Integer arithmetic, logic, comparisons and moves.

use lowtide_ir::number::{FloatPredicate, IntPredicate};
use lowtide_ir::{OpDef, Type, ValueId};
use lowtide_targets::llvm;

use super::{Failure, Outcome, Row};
use crate::emit::Emitter;
use crate::syntax::{CARRY, Instruction, Kind};

pub static ROWS: &[Row] = &[
    ("add addc sub subc", |out, op| {
        let kind = op.kind(out)?;
        let [a, b] = op.inputs(out, kind.ty)?;
        sum(out, op, a, b)
    }),
    ("mul mad madc mul24 mad24", product),
    ("div", |out, op| binary(out, op, [&llvm::UDIV, &llvm::SDIV])),
    ("rem", |out, op| binary(out, op, [&llvm::UREM, &llvm::SREM])),
    ("and", |out, op| binary(out, op, [&llvm::AND; 2])),
    ("or", |out, op| binary(out, op, [&llvm::OR; 2])),
    ("xor", |out, op| binary(out, op, [&llvm::XOR; 2])),
    ("min max", |out, op| {
        let kind = op.kind(out)?;
        let sides = op.inputs::<2>(out, kind.ty)?;
        let mut result = out.apply(
            &format!("llvm.{}{}", if kind.is_signed { 's' } else { 'u' }, op.opcode()),
            &sides,
            kind.ty,
        );
        if op.has("relu") {
            let zero = out.zero(kind.ty);
            result = out.apply("llvm.smax", &[result, zero], kind.ty);
        }
        op.finish(out, result)
    }),
    ("abs", |out, op| op.as_intrinsic::<1>(out, "llvm.abs")),
    ("brev", |out, op| op.as_intrinsic::<1>(out, "llvm.bitreverse")),
    ("popc", |out, op| op.as_intrinsic::<1>(out, "llvm.ctpop")),
    ("clz", |out, op| op.as_intrinsic::<1>(out, "llvm.ctlz")),
    ("neg", |out, op| unary(out, op, |out, value| out.by(&llvm::MUL, value, -1))),
    ("not", |out, op| unary(out, op, |out, value| out.by(&llvm::XOR, value, -1))),
    ("cnot", |out, op| unary(out, op, |out, value| out.compare_with(IntPredicate::Eq, value, 0))),
    ("shl shr", |out, op| {
        let kind = op.kind(out)?;
        let value = op.input(out, 1, kind.ty)?;
        let distance = op.input(out, 2, Type::I32)?;
        let right = if kind.is_signed { &llvm::ASHR } else { &llvm::LSHR };
        let result = shift(out, if op.opcode() == "shl" { &llvm::SHL } else { right }, value, distance);
        op.finish(out, result)
    }),
    ("shf", funnel_shift),
    ("bfe", extract_field),
    ("bfi", insert_field),
    ("bfind", find_bit),
    ("bmsk", |out, op| {
        let [start, length] = op
            .inputs(out, Type::I32)?
            .map(|number| if op.has("wrap") { out.by(&llvm::AND, number, 31) } else { number });
        let mask = low_ones(out, Type::I32, length);
        let result = shift(out, &llvm::SHL, mask, start);
        op.finish(out, result)
    }),
    ("lop3", lookup),
    ("prmt", |out, op| {
        if op.words().count() == 1 {
            op.as_intrinsic::<3>(out, "llvm.nvvm.prmt")
        } else {
            Err(Failure::Unmodelled)
        }
    }),
    ("dp4a dp2a", dot),
    ("selp", |out, op| {
        let ty = op.kind(out)?.ty;
        let [if_true, if_false] = op.inputs(out, ty)?;
        let condition = op.input(out, 3, Type::I1)?;
        let result = out.select(condition, if_true, if_false);
        op.finish(out, result)
    }),
    ("setp set", compare),
];

fn unary(
    out: &mut Emitter<'_, '_>,
    op: &Instruction<'_>,
    compute: fn(&mut Emitter<'_, '_>, ValueId) -> ValueId,
) -> Outcome {
    let [value] = op.inputs(out, op.kind(out)?.ty)?;
    let result = compute(out, value);
    op.finish(out, result)
}

/// `defs` are for unsigned and for signed numbers.
fn binary(out: &mut Emitter<'_, '_>, op: &Instruction<'_>, defs: [&'static OpDef; 2]) -> Outcome {
    let kind = op.kind(out)?;
    let [a, b] = op.inputs(out, kind.ty)?;
    let result = out.binary(defs[usize::from(kind.is_signed)], a, b);
    op.finish(out, result)
}

/// Adds or subtracts, with the carry in and out that the instruction's name asks for.
fn sum(out: &mut Emitter<'_, '_>, op: &Instruction<'_>, a: ValueId, b: ValueId) -> Outcome {
    let subtracts = op.opcode().starts_with("sub");
    let ty = out.ty(a);
    if op.has("sat") {
        let result = out.apply(if subtracts { "llvm.ssub.sat" } else { "llvm.sadd.sat" }, &[a, b], ty);
        return op.finish(out, result);
    }
    let carry = op.opcode().ends_with('c').then(|| out.value_as(CARRY, ty));
    let mut total = a;
    let mut carries = Vec::new();
    for term in [b].into_iter().chain(carry) {
        let before = total;
        total = out.binary(if subtracts { &llvm::SUB } else { &llvm::ADD }, before, term);
        if op.has("cc") {
            carries.push(out.compare(IntPredicate::Ult, if subtracts { before } else { total }, term));
        }
    }
    if let Some(carry) = carries.into_iter().reduce(|first, second| out.binary(&llvm::OR, first, second)) {
        out.values[CARRY] = Some(carry);
    }
    op.finish(out, total)
}

fn product(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let Kind { ty, bits, is_signed } = op.kind(out)?;
    let is_short = op.opcode().ends_with("24");
    let mut factors = op.inputs::<2>(out, if is_short { out.cx.int_type(24) } else { ty })?;
    let wide = if op.has("lo") { ty } else { out.cx.int_type(2 * bits) };
    factors = factors.map(|factor| out.convert(factor, wide, is_signed));
    let mut result = out.binary(&llvm::MUL, factors[0], factors[1]);
    if op.has("hi") {
        let high = out.by(&llvm::LSHR, result, if is_short { 16 } else { bits.into() });
        result = out.convert(high, ty, false);
    }
    if op.opcode().starts_with("mul") {
        return op.finish(out, result);
    }
    let term = op.input(out, 3, out.ty(result))?;
    sum(out, op, result, term)
}

/// PTX defines a shift by the width or more, which in LLVM is poison.
fn shift(out: &mut Emitter<'_, '_>, def: &'static OpDef, value: ValueId, distance: ValueId) -> ValueId {
    let ty = out.ty(value);
    let width = i64::from(out.bits(ty));
    let narrowed = out.convert(distance, ty, false);
    let shifted = out.binary(def, value, narrowed);
    if out.b.value(distance).constant_int().is_some_and(|distance| (0..width).contains(&distance)) {
        return shifted;
    }
    let is_near = out.compare_with(IntPredicate::Ult, distance, width);
    let far = if def == &llvm::ASHR { out.by(def, value, width - 1) } else { out.zero(ty) };
    out.select(is_near, shifted, far)
}

fn low_ones(out: &mut Emitter<'_, '_>, ty: Type, count: ValueId) -> ValueId {
    let ones = out.int(ty, -1);
    let high = shift(out, &llvm::SHL, ones, count);
    out.binary(&llvm::XOR, high, ones)
}

fn funnel_shift(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let [low, high, distance] = op.inputs(out, Type::I32)?;
    let mut result =
        out.apply(if op.has("l") { "llvm.fshl" } else { "llvm.fshr" }, &[high, low, distance], Type::I32);
    if op.has("clamp") {
        let is_near = out.compare_with(IntPredicate::Ult, distance, 32);
        result = out.select(is_near, result, if op.has("l") { low } else { high });
    }
    op.finish(out, result)
}

/// The start and the length of a field, which are the operands from `first` on. Only their low bytes count.
fn field(out: &mut Emitter<'_, '_>, op: &Instruction<'_>, first: usize) -> Outcome<[ValueId; 2]> {
    let numbers = [op.input(out, first, Type::I32)?, op.input(out, first + 1, Type::I32)?];
    Ok(numbers.map(|number| match out.b.value(number).constant_int() {
        Some(0..256) => number,
        _ => out.by(&llvm::AND, number, 0xFF),
    }))
}

fn extract_field(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let kind = op.kind(out)?;
    let value = op.input(out, 1, kind.ty)?;
    let [start, length] = field(out, op, 2)?;
    let shifted = shift(out, if kind.is_signed { &llvm::ASHR } else { &llvm::LSHR }, value, start);
    let mask = low_ones(out, kind.ty, length);
    let mut result = out.binary(&llvm::AND, shifted, mask);
    if kind.is_signed {
        let below_sign = out.by(&llvm::LSHR, mask, 1);
        let sign = out.binary(&llvm::XOR, mask, below_sign);
        let flipped = out.binary(&llvm::XOR, result, sign);
        result = out.binary(&llvm::SUB, flipped, sign);
    }
    op.finish(out, result)
}

fn insert_field(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let ty = op.kind(out)?.ty;
    let [new, old] = op.inputs(out, ty)?;
    let [start, length] = field(out, op, 3)?;
    let mask = low_ones(out, ty, length);
    let [mask, new] = [mask, new].map(|bits| shift(out, &llvm::SHL, bits, start));
    let rest = out.by(&llvm::XOR, mask, -1);
    let [new, old] = [(new, mask), (old, rest)].map(|(bits, mask)| out.binary(&llvm::AND, bits, mask));
    let result = out.binary(&llvm::OR, new, old);
    op.finish(out, result)
}

/// The highest bit that is no sign bit, or -1.
fn find_bit(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let kind = op.kind(out)?;
    let last = i64::from(kind.bits) - 1;
    let [mut value] = op.inputs(out, kind.ty)?;
    if kind.is_signed {
        let sign = out.by(&llvm::ASHR, value, last);
        value = out.binary(&llvm::XOR, value, sign);
    }
    let zeros = out.apply("llvm.ctlz", &[value], kind.ty);
    let found = if op.has("shiftamt") { zeros } else { out.by(&llvm::XOR, zeros, last) };
    let is_zero = out.compare_with(IntPredicate::Eq, value, 0);
    let none = out.int(kind.ty, -1);
    let result = out.select(is_zero, none, found);
    op.finish(out, result)
}

/// Bit `4a + 2b + c` of the table is the result for those three input bits.
fn lookup(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let [a, b, c, table] = op.inputs(out, Type::I32)?;
    let table =
        out.b.value(table).constant_int().filter(|_| op.words().count() == 1).ok_or(Failure::Unmodelled)?;
    let mut result = out.zero(Type::I32);
    for row in (0..8).filter(|row| table >> row & 1 != 0) {
        let [a, b, c] = [(a, 4), (b, 2), (c, 1)]
            .map(|(input, bit)| if row & bit != 0 { input } else { out.by(&llvm::XOR, input, -1) });
        let both = out.binary(&llvm::AND, a, b);
        let all = out.binary(&llvm::AND, both, c);
        result = out.binary(&llvm::OR, result, all);
    }
    op.finish(out, result)
}

fn dot(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let [a, b, c] = op.inputs(out, Type::I32)?;
    let signs: Vec<_> = op.kinds(out).iter().map(|kind| if kind.is_signed { "s" } else { "u" }).collect();
    let half = (op.opcode() == "dp2a").then(|| out.int(Type::I1, op.has("hi").into()));
    let arguments: Vec<_> = [a, b].into_iter().chain(half).chain([c]).collect();
    let result = out.apply(&format!("llvm.nvvm.i{}.{}", op.opcode(), signs.join(".")), &arguments, Type::I32);
    op.finish(out, result)
}

fn compare(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    use {FloatPredicate as F, IntPredicate as I};
    const RELATIONS: [(&str, [I; 2], F); 18] = [
        ("eq", [I::Eq; 2], F::Oeq),
        ("ne", [I::Ne; 2], F::One),
        ("lt", [I::Ult, I::Slt], F::Olt),
        ("le", [I::Ule, I::Sle], F::Ole),
        ("gt", [I::Ugt, I::Sgt], F::Ogt),
        ("ge", [I::Uge, I::Sge], F::Oge),
        ("lo", [I::Ult; 2], F::Olt),
        ("ls", [I::Ule; 2], F::Ole),
        ("hi", [I::Ugt; 2], F::Ogt),
        ("hs", [I::Uge; 2], F::Oge),
        ("equ", [I::Eq; 2], F::Ueq),
        ("neu", [I::Ne; 2], F::Une),
        ("ltu", [I::Ult; 2], F::Ult),
        ("leu", [I::Ule; 2], F::Ule),
        ("gtu", [I::Ugt; 2], F::Ugt),
        ("geu", [I::Uge; 2], F::Uge),
        ("num", [I::Eq; 2], F::Ord),
        ("nan", [I::Ne; 2], F::Uno),
    ];
    let cx = out.cx;
    let kind = op.kind(out)?;
    let (_, ints, floats) = RELATIONS.into_iter().find(|row| op.has(row.0)).ok_or(Failure::Unmodelled)?;
    let [a, b] = op.inputs(out, kind.ty)?;
    let holds = match kind.ty.element(cx).is_float(cx) {
        true => out
            .b
            .op(llvm::FCmp::def())
            .operands(&[a, b])
            .set(llvm::FCmp::SLOT.predicate, floats)
            .result(kind.ty.with_element(cx, Type::I1)),
        false => out.compare(ints[usize::from(kind.is_signed)], a, b),
    };
    let is_pair = kind.ty.is_vector(cx);
    let mut results = if is_pair { [0, 1].map(|lane| out.lane(holds, lane)) } else { [holds; 2] };
    if !is_pair && matches!(op.operand(0)?, crate::syntax::Operand::Pair(_)) {
        results[1] = out.by(&llvm::XOR, holds, 1);
    }
    if let Some((_, def)) =
        [("and", &llvm::AND), ("or", &llvm::OR), ("xor", &llvm::XOR)].into_iter().find(|row| op.has(row.0))
    {
        let other = op.input(out, 3, Type::I1)?;
        results = results.map(|result| out.binary(def, result, other));
    }
    if op.opcode() == "setp" {
        return op.finish_pair(out, results);
    }
    // `set` gives 1.0 or all ones.
    let target = op.kinds(out)[0];
    let element = target.ty.element(cx);
    let lane = if element.is_float(cx) { element } else { cx.int_type(target.bits >> u32::from(is_pair)) };
    let yes = if lane.is_float(cx) { out.float(lane, 1.0) } else { out.int(lane, -1) };
    let no = out.zero(lane);
    let lanes = results.map(|result| out.select(result, yes, no));
    let result = if is_pair { out.vector_of(lane, &lanes) } else { lanes[0] };
    op.finish(out, result)
}
