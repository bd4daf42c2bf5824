//! Vectors that LLVM 22 gets wrong: those of one lane, and those whose lanes are no power of two wide.
//!
//! Its AMD back end hangs or aborts on arithmetic with them. Its folder miscompiles a bitcast between vectors unless
//! the lanes of one divide those of the other.

use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{Context, Op, Result, Type, Value, ValueId};
use lowtide_targets::llvm::{self, intr};

use crate::{Lowering, Outputs, Rule, rules};

/// The ops that work lane by lane.
pub static LANEWISE: &[Rule] = rules![
    llvm::Wrapping => lanewise,
    llvm::Dividing => lanewise,
    llvm::IntBinary => lanewise,
    llvm::Or => lanewise,
    llvm::FloatBinary => lanewise,
    llvm::FNeg => lanewise,
    llvm::ICmp => lanewise,
    llvm::FCmp => lanewise,
    llvm::Select => lanewise,
    llvm::Trunc => lanewise,
    intr::FloatUnary => lanewise,
    intr::FloatPair => lanewise,
    intr::MultiplyAdd => lanewise,
    intr::IntUnary => lanewise,
    intr::CountZeros => lanewise,
    intr::Abs => lanewise,
    intr::IntPair => lanewise,
    intr::FunnelShift => lanewise,
    intr::IntReduction => reduce,
];

fn width(cx: &Context, ty: Type) -> u32 {
    ty.element(cx).bit_width(cx).unwrap_or(64)
}

fn has_odd_lanes(cx: &Context, ty: Type) -> bool {
    !ty.shape(cx).is_empty() && !width(cx, ty).is_power_of_two()
}

pub fn needs_rule(op: Op<'_>) -> bool {
    let mut types = op.operands().types().chain(op.results().types());
    types.any(|ty| ty.shape(op.cx) == [1] || has_odd_lanes(op.cx, ty))
}

pub fn lanewise(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let ty = op.results().at(0).ty();
    let (&[count], true) = (ty.shape(op.cx), needs_rule(op)) else { return out.copy(op) };
    let mut lanes = Vec::new();
    for lane in 0..count {
        let scalar = |operand: Value<'_>| {
            let value = out.value(operand);
            if operand.ty().shape(op.cx).is_empty() { value } else { out.lane(value, lane) }
        };
        let operands: Outputs = op.operands().iter().map(scalar).collect();
        let copy = out.op(op.def()).operands(&operands).props(op.props()).attrs(op.attr_dict());
        lanes.push(copy.result(ty.element(op.cx)));
    }
    Ok([out.vector_of(&lanes)][..].into())
}

fn reduce(op: intr::IntReduction<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let operations = [
        (&intr::REDUCE_ADD, IntOp::Add),
        (&intr::REDUCE_MUL, IntOp::Mul),
        (&intr::REDUCE_AND, IntOp::And),
        (&intr::REDUCE_OR, IntOp::Or),
        (&intr::REDUCE_XOR, IntOp::Xor),
        (&intr::REDUCE_SMAX, IntOp::MaxS),
        (&intr::REDUCE_SMIN, IntOp::MinS),
        (&intr::REDUCE_UMAX, IntOp::MaxU),
        (&intr::REDUCE_UMIN, IntOp::MinU),
    ];
    let row = operations.iter().find(|row| row.0 == op.def());
    let (Some(&(_, operation)), true) = (row, needs_rule(*op)) else { return out.copy(*op) };
    let vector = out.value(op.vector());
    let mut total = out.lane(vector, 0);
    for lane in 1..op.vector().ty().shape(op.cx)[0] {
        let lane = out.lane(vector, lane);
        total = out.int_op(operation, total, lane);
    }
    Ok([total][..].into())
}

/// Two bitcasts by way of a scalar would not do, since LLVM joins them before it sees a constant.
pub fn bitcast(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let cx = op.cx;
    let mut source = op.operands().at(0);
    let to = op.results().at(0).ty();
    if !has_odd_lanes(cx, source.ty()) && !has_odd_lanes(cx, to) {
        return out.copy(op);
    }
    // Words that are only viewed as narrow lanes on their way stay words.
    while let Some(earlier) = source.defining_op().filter(|earlier| earlier.def() == &llvm::BITCAST) {
        source = earlier.operands().at(0);
    }
    let bits = width(cx, to) * to.shape(cx).first().map_or(1, |&lanes| lanes as u32);
    let word = 1 << bits.trailing_zeros().min(5);
    let words = match bits / word {
        1 => cx.int_type(word),
        count => cx.vector_type(&[count.into()], cx.int_type(word)),
    };
    let mut value = out.value(source);
    if has_odd_lanes(cx, source.ty()) {
        value = repack(out, value, words);
    }
    if has_odd_lanes(cx, to) {
        value = out.bitcast(value, words);
        value = repack(out, value, to);
    }
    Ok([out.bitcast(value, to)][..].into())
}

/// A bitcast of integers, spelt out as shifts.
fn repack(out: &mut Lowering<'_>, value: ValueId, to: Type) -> ValueId {
    let cx = out.cx;
    let from = out.type_of(value);
    let [old_width, new_width] = [from, to].map(|ty| i64::from(width(cx, ty)));
    let pieces: Vec<_> = match *from.shape(cx) {
        [count] => (0..count).map(|lane| out.lane(value, lane)).collect(),
        _ => vec![value],
    };
    let mut lanes = Vec::new();
    for start in (0..old_width * pieces.len() as i64).step_by(new_width as usize) {
        let mut lane = out.int(to.element(cx), 0);
        for index in start / old_width..=(start + new_width - 1) / old_width {
            let offset = index * old_width - start;
            let piece = out.int_op_by(IntOp::ShrU, pieces[index as usize], (-offset).max(0));
            let piece = out.cast(CastOp::UnsignedResize, piece, to.element(cx));
            let piece = out.int_op_by(IntOp::Shl, piece, offset.max(0));
            lane = out.or(lane, piece);
        }
        lanes.push(lane);
    }
    if to.shape(cx).is_empty() { lanes[0] } else { out.vector_of(&lanes) }
}
