//! The instructions that compute values.

use lowtide_ir::number::{FloatOp, IntOp};
use lowtide_ir::{Context, Op, Result, Type, ensure};
use lowtide_targets::llvm::{self, Blank, FastMath, NoWrap, Overflow};

use super::constants::{is_scalable, member_count};
use super::writer::{Bare, Emit, Operand, Typed, Writer};
use super::{Rules, rules};
use crate::keywords::FAST_MATH;

pub static RULES: Rules = rules![
    llvm::Wrapping => |w, op: llvm::Wrapping<'_>| int_binary(w, *op, op.overflow()),
    llvm::Dividing => |w, op: llvm::Dividing<'_>| int_binary(w, *op, op.exact().then_some("exact ")),
    llvm::Or => |w, op: llvm::Or<'_>| int_binary(w, *op, op.disjoint().then_some("disjoint ")),
    llvm::IntBinary => |w, op| int_binary(w, op, ""),
    llvm::FloatBinary => float_binary,
    llvm::FNeg => negate,
    llvm::ICmp => compare_ints,
    llvm::FCmp => compare_floats,
    llvm::Select => select,
    llvm::Freeze => freeze,
    llvm::Cast => |w, op: llvm::Cast<'_>| cast(w, *op, flags_for(op.cx, Some(op.result().ty()), op.fastmath())),
    llvm::UnsignedCast => |w, op: llvm::UnsignedCast<'_>| cast(w, *op, op.non_negative().then_some("nneg ")),
    llvm::Trunc => |w, op: llvm::Trunc<'_>| cast(w, *op, op.overflow()),
    llvm::IntToPtr => |w, op| cast(w, op, ""),
    llvm::AddrSpaceCast => |w, op| cast(w, op, ""),
    llvm::ExtractElement => extract_element,
    llvm::InsertElement => insert_element,
    llvm::ShuffleVector => shuffle,
    llvm::ExtractValue => extract_value,
    llvm::InsertValue => insert_value,
];

/// Unless the op folds, starts its instruction, writes the parts and ends the line.
macro_rules! instruction {
    ($w:ident, $op:expr, $folded:expr, $($part:expr),+) => {{
        match $folded {
            Some(operand) => $w.set($op.results().at(0), operand),
            None => {
                $w.define($op.into());
                emit!($w, $($part),+);
                $w.end($op.into());
            }
        }
        Ok(())
    }};
}
pub(super) use instruction;

// Each flag is followed by a space.
impl Emit for FastMath {
    #[inline]
    fn emit(mut self, w: &mut Writer<'_>) {
        if self.is_empty() {
            return;
        }
        for (flag, word) in FAST_MATH {
            if self.contains(flag) {
                self.remove(flag);
                emit!(w, word, " ");
            }
        }
    }
}

impl Emit for Overflow {
    fn emit(self, w: &mut Writer<'_>) {
        emit!(w, self.contains(Self::NUW).then_some("nuw "), self.contains(Self::NSW).then_some("nsw "));
    }
}

impl Emit for NoWrap {
    fn emit(self, w: &mut Writer<'_>) {
        let signed = if self.contains(Self::INBOUNDS) { "inbounds " } else { "nusw " };
        emit!(w, self.contains(Self::NUSW).then_some(signed), self.contains(Self::NUW).then_some("nuw "));
    }
}

/// `, 1, 2`
pub struct Each<I>(pub I);

impl<I: Iterator<Item: Emit>> Emit for Each<I> {
    fn emit(self, w: &mut Writer<'_>) {
        self.0.for_each(|item| emit!(w, ", ", item));
    }
}

fn opcode(op: Op<'_>) -> &'static str {
    &op.def().name["llvm.".len()..]
}

/// LLVM only allows fast-math flags on an instruction whose result is made of floats.
pub fn flags_for(cx: &Context, ty: Option<Type>, flags: FastMath) -> Option<FastMath> {
    let ty = ty.filter(|_| !flags.is_empty())?;
    let fields = llvm::as_struct(cx, ty)
        .filter(|structure| structure.name.is_none())
        .map(|structure| structure.fields);
    let uniform =
        fields.and_then(|fields| fields.first().filter(|first| fields.iter().all(|field| field == *first)));
    llvm::is_float(cx, llvm::flatten(cx, *uniform.unwrap_or(&ty)).0).then_some(flags)
}

fn pair(w: &Writer<'_>, op: Op<'_>) -> [Typed; 2] {
    [0, 1].map(|index| w.get(op.operands().at(index)))
}

fn int_binary(w: &mut Writer<'_>, op: Op<'_>, flags: impl Emit) -> Result<()> {
    let inputs @ [lhs, rhs] = pair(w, op);
    let folded = w.fold_lanes(lhs.0, inputs, |w, ty, [lhs, rhs]| {
        w.fold_int(*op.def().row::<IntOp>()?, ty, lhs.1, rhs.1)
    });
    instruction!(w, op, folded, opcode(op), " ", flags, lhs, ", ", Bare(rhs))
}

fn float_binary(w: &mut Writer<'_>, op: llvm::FloatBinary<'_>) -> Result<()> {
    let inputs @ [lhs, rhs] = pair(w, *op);
    let folded =
        w.fold_lanes(lhs.0, inputs, |w, _, [lhs, rhs]| w.fold_float(*op.def().row::<FloatOp>()?, lhs, rhs));
    instruction!(w, op, folded, opcode(*op), " ", op.fastmath(), lhs, ", ", Bare(rhs))
}

fn negate(w: &mut Writer<'_>, op: llvm::FNeg<'_>) -> Result<()> {
    let input = w.get(op.operand());
    let folded = w.fold_lanes(input.0, [input], |w, _, [input]| w.fold_negation(input));
    instruction!(w, op, folded, "fneg ", op.fastmath(), input)
}

fn compare_ints(w: &mut Writer<'_>, op: llvm::ICmp<'_>) -> Result<()> {
    let inputs @ [lhs, rhs] = pair(w, *op);
    let predicate = op.predicate();
    let folded =
        w.fold_lanes(op.result().ty(), inputs, |w, _, [a, b]| w.fold_int_comparison(predicate, a, b));
    instruction!(w, op, folded, "icmp ", predicate.word(), " ", lhs, ", ", Bare(rhs))
}

fn compare_floats(w: &mut Writer<'_>, op: llvm::FCmp<'_>) -> Result<()> {
    let inputs @ [lhs, rhs] = pair(w, *op);
    let predicate = op.predicate();
    let folded =
        w.fold_lanes(op.result().ty(), inputs, |w, _, [a, b]| w.fold_float_comparison(predicate, a, b));
    instruction!(w, op, folded, "fcmp ", op.fastmath(), predicate.word(), " ", lhs, ", ", Bare(rhs))
}

fn select(w: &mut Writer<'_>, op: llvm::Select<'_>) -> Result<()> {
    let inputs @ [condition, if_true, if_false] =
        [op.condition(), op.if_true(), op.if_false()].map(|value| w.get(value));
    let cx = op.cx;
    let ty = if_true.0;
    ensure!(
        condition.0 == Type::I1 || condition.0.shape(cx) == ty.shape(cx),
        op,
        "needs one condition for each lane"
    );
    let choose = |_: &mut Writer<'_>, _, [condition, if_true, if_false]: [Typed; 3]| match condition.1 {
        Operand::Bits(bit) => Some(if bit == 1 { if_true.1 } else { if_false.1 }),
        _ => None,
    };
    let folded = w.fold_lanes(if condition.0 == Type::I1 { Type::I1 } else { ty }, inputs, choose);
    instruction!(
        w,
        op,
        folded,
        "select ",
        flags_for(cx, Some(ty), op.fastmath()),
        condition,
        ", ",
        if_true,
        ", ",
        if_false
    )
}

fn freeze(w: &mut Writer<'_>, op: llvm::Freeze<'_>) -> Result<()> {
    instruction!(w, op, None, "freeze ", op.input())
}

fn is_valid_cast(w: &Writer<'_>, opcode: &str, from: Type, to: Type) -> bool {
    let cx = w.cx;
    let [from_width, to_width] = [from, to].map(|ty| ty.element(cx).bit_width(cx));
    let same_lanes = from.shape(cx) == to.shape(cx);
    is_scalable(cx, from) == is_scalable(cx, to)
        && match opcode {
            "bitcast" => w.module.layout.bits(cx, from) == w.module.layout.bits(cx, to),
            "trunc" | "fptrunc" => same_lanes && to_width < from_width,
            "fpext" => same_lanes && to_width > from_width,
            _ => same_lanes,
        }
}

fn cast(w: &mut Writer<'_>, op: Op<'_>, flags: impl Emit) -> Result<()> {
    let cx = op.cx;
    let input = w.get(op.operands().at(0));
    let to = op.results().at(0).ty();
    let opcode = opcode(op);
    ensure!(
        input.0 == to || is_valid_cast(w, opcode, input.0, to),
        op,
        "cannot cast '{}' to '{}'",
        input.0.show(cx),
        to.show(cx)
    );
    let folded = match input.1 {
        Operand::Wide(local) => Some(Operand::Local(local)),
        _ => w.fold_cast(opcode, input, to),
    };
    instruction!(w, op, folded, opcode, " ", flags, input, " to ", to)
}

impl Writer<'_> {
    /// A cast that no op stands for, with the location of `op`.
    pub fn cast(&mut self, op: Op<'_>, opcode: &'static str, input: Typed, to: Type) -> Operand {
        self.fold_cast(opcode, input, to).unwrap_or_else(|| {
            let result = self.start();
            emit!(self, opcode, " ", input, " to ", to);
            self.end_plain(op);
            result
        })
    }

    /// Zero-extends or cuts an integer, moves a pointer to another space, or else keeps the bits.
    pub fn convert(&mut self, op: Op<'_>, input: Typed, to: Type) -> Operand {
        let cx = self.cx;
        let from = input.0;
        let opcode = match (
            from.int_width(cx),
            to.int_width(cx),
            llvm::is_pointer(cx, from),
            llvm::is_pointer(cx, to),
        ) {
            (Some(from), Some(to), ..) if from < to => "zext",
            (Some(_), Some(_), ..) => "trunc",
            (.., true, true) => "addrspacecast",
            (_, Some(_), true, _) => "ptrtoint",
            (Some(_), .., true) => "inttoptr",
            _ => "bitcast",
        };
        if from != to && !is_valid_cast(self, opcode, from, to) {
            self.fail(format_args!("has '{}' where LLVM has '{}'", to.show(cx), from.show(cx)));
            return Operand::Blank(Blank::Poison);
        }
        self.cast(op, opcode, input, to)
    }
}

/// A constant lane, or `Err` for one past the end.
fn lane_at(w: &Writer<'_>, vector: Type, position: Typed) -> Option<Result<i64, Operand>> {
    let Operand::Bits(lane) = position.1 else { return None };
    let count = member_count(w.cx, vector).filter(|_| !is_scalable(w.cx, vector))?;
    Some(if lane < count { Ok(lane as i64) } else { Err(Operand::Blank(Blank::Poison)) })
}

fn extract_element(w: &mut Writer<'_>, op: llvm::ExtractElement<'_>) -> Result<()> {
    let [vector, position] = pair(w, *op);
    let lane = vector.1.is_constant().then(|| lane_at(w, vector.0, position)).flatten();
    let folded = lane.and_then(|lane| lane.map_or_else(Some, |lane| w.fold_extraction(vector, &[lane])));
    instruction!(w, op, folded, "extractelement ", vector, ", ", position)
}

fn insert_element(w: &mut Writer<'_>, op: llvm::InsertElement<'_>) -> Result<()> {
    let [vector, value] = pair(w, *op);
    let position = w.get(op.position());
    let lane =
        (vector.1.is_constant() && value.1.is_constant()).then(|| lane_at(w, vector.0, position)).flatten();
    let folded =
        lane.and_then(|lane| lane.map_or_else(Some, |lane| w.fold_insertion(vector, &[lane], value.1)));
    instruction!(w, op, folded, "insertelement ", vector, ", ", value, ", ", position)
}

fn shuffle(w: &mut Writer<'_>, op: llvm::ShuffleVector<'_>) -> Result<()> {
    let cx = op.cx;
    let [first, second] = pair(w, *op);
    let mask = op.mask();
    let ty = op.result().ty();
    let lanes = 2 * member_count(cx, first.0).unwrap_or_default() as i64;
    ensure!(mask.iter().all(|&lane| lane < lanes), op, "selects a lane that its operands do not have");
    let fits = ty.shape(cx) == [mask.len() as i64] && ty.element(cx) == first.0.element(cx);
    ensure!(fits, op, "needs a result with one lane for each entry of its mask");
    let folded = w.fold_shuffle(first, second, mask);
    let lane =
        |&lane: &i64| if lane < 0 { Operand::Blank(Blank::Poison) } else { Operand::Bits(lane as u64) };
    let mask = Typed(ty.with_element(cx, Type::I32), w.aggregate(mask.iter().map(lane).collect()));
    instruction!(w, op, folded, "shufflevector ", first, ", ", second, ", ", mask)
}

fn extract_value(w: &mut Writer<'_>, op: llvm::ExtractValue<'_>) -> Result<()> {
    let whole = w.get(op.container());
    let position = op.position();
    let folded = if position.is_empty() { Some(whole.1) } else { w.fold_extraction(whole, position) };
    instruction!(w, op, folded, "extractvalue ", whole, Each(position.iter().copied()))
}

fn insert_value(w: &mut Writer<'_>, op: llvm::InsertValue<'_>) -> Result<()> {
    let [whole, value] = pair(w, *op);
    let position = op.position();
    let folded = w.fold_insertion(whole, position, value.1);
    instruction!(w, op, folded, "insertvalue ", whole, ", ", value, Each(position.iter().copied()))
}
