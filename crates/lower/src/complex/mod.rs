//! Rules for complex. The formulas emit arith and math in an expansion, and llvm ops otherwise.

mod arithmetic;
mod functions;

pub use arithmetic::{Complex, part_type};
pub use functions::apply;
use lowtide_dialects::complex::{self, Function, part_of};
use lowtide_dialects::scf;
use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{Op, Result, Type, TypeData, Value, ValueId};
use lowtide_targets::llvm;

use crate::formula::{Number, evaluate};
use crate::math::fastmath;
use crate::standard::small_floats;
use crate::{Lowering, Outputs, Rule, rules};

/// The ops that need no function of a maths library.
pub static ARITHMETIC: &[Rule] = rules![
    complex::Unary[&complex::ABS, &complex::CONJ, &complex::NEG, &complex::SIGN] => function,
    complex::Binary[&complex::ADD, &complex::SUB, &complex::MUL, &complex::DIV] => function,
    complex::Compare => function,
    complex::PowI => int_power,
];

/// With [`ARITHMETIC`], all the ops that compute.
pub static FUNCTIONS: &[Rule] = rules![complex::Unary => function, complex::Binary => function];

/// What `complex-range=basic` asks for.
pub static TEXTBOOK_DIVISION: &[Rule] = rules![
    complex::Binary[&complex::DIV] => |op, out| compute(op, out, |operands| match *operands {
        [Number::Complex(z), Number::Complex(w)] => Some(Number::Complex(z.textbook_quotient(w))),
        _ => None,
    }),
];

/// The ops that an expansion leaves, since they only build a number or take it apart.
pub static PARTS: &[Rule] = rules![
    complex::Create => |op: complex::Create<'_>, out: &mut Lowering<'_>| {
        let parts = out.values(op.operands());
        Ok(out.complex([parts[0], parts[1]]))
    },
    complex::Part => |op: complex::Part<'_>, out: &mut Lowering<'_>| {
        let whole = out.value(op.operand());
        Ok(out.complex_part(whole, *op.row()))
    },
    complex::Constant => |op: complex::Constant<'_>, out: &mut Lowering<'_>| {
        let parts = [out.constant(op.value()[0])?, out.constant(op.value()[1])?];
        Ok(out.complex(parts))
    },
    complex::Bitcast => bitcast,
];

fn function(op: Op<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let function = *op.def().row().expect("the row of an op that computes is its function");
    compute(op, out, |operands| apply(function, operands))
}

/// It is a loop. An expansion leaves the op around it as it is, which may allow only one block.
fn int_power(op: Op<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let power = |out: &mut Lowering<'_>| compute(op, out, |operands| apply(Function::Pow, operands));
    let holders = op.parent().map_or(&[][..], |parent| parent.def().regions);
    if out.emits_llvm() || !holders.iter().any(|region| region.form.single_block) {
        return power(out);
    }
    let outer = (out.block, out.before);
    let (region, entry) = out.new_region(&[]);
    out.enter(entry);
    let result = power(out)?;
    out.op(scf::Yield::def()).operand(result).emit();
    (out.block, out.before) = outer;
    Ok(out.op(scf::ExecuteRegion::def()).regions(&[region]).result(op.results().at(0).ty()))
}

fn compute(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    formula: impl for<'p> FnOnce(&[Number<'p>]) -> Option<Number<'p>>,
) -> Result<ValueId> {
    let operands: Outputs = op.operands().iter().map(|operand| widen(out, operand)).collect();
    let result = evaluate(out, fastmath(op), &operands, formula)?.ok_or_else(|| out.cannot_lower(op))?;
    Ok(narrow(out, result, op.results().at(0).ty()))
}

fn is_small(out: &Lowering<'_>, ty: Type) -> bool {
    ty.float_format(out.cx).is_some_and(small_floats::is_small)
}

/// Parts of 8 bits or fewer are computed with as `f32`.
fn widen(out: &mut Lowering<'_>, old: Value<'_>) -> ValueId {
    let value = out.value(old);
    let Some(part) = part_of(out.cx, old.ty()).filter(|&part| is_small(out, part)) else { return value };
    out.map_parts(value, |out, value| match out.emits_llvm() {
        true => small_floats::widen(out, part, value),
        false => out.cast(CastOp::FloatResize, value, Type::F32),
    })
}

fn narrow(out: &mut Lowering<'_>, value: ValueId, ty: Type) -> ValueId {
    let part = part_of(out.cx, ty).unwrap_or(ty);
    let narrow_part = |out: &mut Lowering<'_>, value| match out.emits_llvm() {
        true => small_floats::narrow(out, part, value),
        false => out.cast(CastOp::FloatResize, value, part),
    };
    match is_small(out, part) {
        true if part == ty => narrow_part(out, value),
        true => out.map_parts(value, narrow_part),
        false => value,
    }
}

fn bitcast(op: complex::Bitcast<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let from = op.input().ty();
    let to = op.result().ty();
    let part = out.convert_type(part_of(cx, from).or(part_of(cx, to)).unwrap_or(from))?;
    let width = part.bit_width(cx).unwrap_or(0);
    let half = cx.int_type(width);
    let whole = cx.int_type(2 * width);
    let input = out.value(op.input());
    if part_of(cx, from).is_some() {
        let [low, high] = [0, 1].map(|position| {
            let value = out.complex_part(input, position);
            let bits = out.bitcast(value, half);
            out.cast(CastOp::UnsignedResize, bits, whole)
        });
        let high = out.int_op_by(IntOp::Shl, high, width.into());
        let bits = out.or(low, high);
        return out.convert_type(to).map(|ty| out.bitcast(bits, ty));
    }
    let low = out.bitcast(input, whole);
    let high = out.int_op_by(IntOp::ShrU, low, width.into());
    let parts = [low, high].map(|bits| {
        let bits = out.cast(CastOp::UnsignedResize, bits, half);
        out.bitcast(bits, part)
    });
    Ok(out.complex(parts))
}

impl Lowering<'_> {
    pub fn complex(&mut self, parts: [ValueId; 2]) -> ValueId {
        let cx = self.cx;
        let part = self.type_of(parts[0]);
        match self.emits_llvm() {
            true => self.aggregate(llvm::structure(cx, &[part; 2]), &parts),
            false => self.op(complex::Create::def()).operands(&parts).result(cx.ty(TypeData::Complex(part))),
        }
    }

    /// The real part has the position 0, and the imaginary part 1.
    pub fn complex_part(&mut self, whole: ValueId, position: usize) -> ValueId {
        match part_of(self.cx, self.type_of(whole)) {
            Some(part) => self.op([&complex::RE, &complex::IM][position]).operand(whole).result(part),
            None => self.extract(whole, &[position as i64]),
        }
    }

    fn map_parts(&mut self, whole: ValueId, each: impl Fn(&mut Self, ValueId) -> ValueId) -> ValueId {
        let parts = [0, 1].map(|position| {
            let part = self.complex_part(whole, position);
            each(self, part)
        });
        self.complex(parts)
    }
}
