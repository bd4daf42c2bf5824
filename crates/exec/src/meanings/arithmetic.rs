//! LLVM's arithmetic, comparisons and casts. The scalar arithmetic is that of the folders.

use lowtide_ir::number::{
    CastOp, FloatFormat, FloatOp, FloatPredicate, IntOp, Scalar, sign_extend, truncate,
};
use lowtide_ir::{Loc, Op, Result, Type};
use lowtide_targets::llvm::{self, Overflow};

use super::calls::Call;
use super::{External, Rule, loans, memory, poison, wide};
use crate::checks::faults::Check;
use crate::decode::{Decoder, specialised, words};
use crate::program::opcodes::{Opcode, Test, relation};
use crate::program::{Register, Registers};

pub static RULES: &[Rule] = rules![
    llvm::Wrapping => |d, op| integers(d, *op, *op.row(), op.overflow()),
    llvm::Dividing => |d, op| integers(d, *op, *op.row(), Overflow::empty()),
    llvm::IntBinary => |d, op| integers(d, *op, *op.row(), Overflow::empty()),
    llvm::Or => |d, op| integers(d, *op, *op.row(), Overflow::empty()),
    llvm::FloatBinary => |d, op| {
        let format = d.format(op.lhs().ty())?;
        let results = pairwise(d, *op, |d, lhs, rhs| Ok([float_op(d, *op.row(), format, lhs[0], rhs[0])][..].into()))?;
        d.fuse_multiply();
        Ok(results)
    },
    llvm::FNeg => |d, op| {
        let width = d.narrow_bits(op.operand().ty())?;
        Ok(d.take(op.operand()).into_iter().map(|lane| d.int_op_by(IntOp::Xor, width, lane, 1 << (width - 1))).collect::<Registers>())
    },
    llvm::ICmp => compare_integers,
    llvm::FCmp => compare_floats,
    llvm::Cast => |d, op| convert(d, *op, *op.row()),
    llvm::UnsignedCast => |d, op| convert(d, *op, *op.row()),
    llvm::Trunc => |d, op| convert(d, *op, *op.row()),
    llvm::IntToPtr => |d, op| convert(d, *op, *op.row()),
    llvm::AddrSpaceCast => |d, op| convert(d, *op, CastOp::UnsignedResize),
];

pub static EXTERNALS: &[External] = externals![
    "llvm.fptosi.sat" => |d, call| saturating(d, call, CastOp::FloatToSigned),
    "llvm.fptoui.sat" => |d, call| saturating(d, call, CastOp::FloatToUnsigned),
];

fn saturating(d: &mut Decoder<'_, '_, '_>, call: &Call, operation: CastOp) -> Result<Registers> {
    let format = d.format(call.argument(d, 0)?.ty)?;
    let source = Scalar { width: format.width(), format: Some(format) };
    let target = Scalar { width: d.narrow_bits(call.result)?, format: None };
    let convert = move |[bits]: [u64; 1]| {
        operation
            .between(source, target, bits)
            .unwrap_or_else(|| saturated(operation, source, target.width, bits))
    };
    call.lanewise(d, |d, lanes| d.map(lanes, convert))
}

/// Applies `each` to the registers of each lane of the two operands.
fn pairwise<'d, 'a, 'm>(
    d: &mut Decoder<'d, 'a, 'm>,
    op: Op<'_>,
    mut each: impl FnMut(&mut Decoder<'d, 'a, 'm>, &[Register], &[Register]) -> Result<Registers>,
) -> Result<Registers> {
    let operands = d.all(op.operands());
    let count = d.lane_bits(op.operands().at(0).ty())?.div_ceil(64) as usize;
    let element = op.results().at(0).ty().element(d.cx);
    if element != Type::I1 {
        d.count_arithmetic(operands.len() / 2 / count.max(1), element.is_float(d.cx));
    }
    let (lhs, rhs) = operands.split_at(operands.len() / 2);
    let mut results = Registers::new();
    for (lhs, rhs) in lhs.chunks(count).zip(rhs.chunks(count)) {
        results.extend(each(d, lhs, rhs)?);
    }
    Ok(results)
}

fn integers(
    d: &mut Decoder<'_, '_, '_>,
    op: Op<'_>,
    operation: IntOp,
    promises: Overflow,
) -> Result<Registers> {
    let width = d.lane_bits(op.operands().at(0).ty())?;
    pairwise(d, op, |d, lhs, rhs| {
        check_division(d, operation, width, lhs, rhs);
        if width > 64 {
            return Ok(wide::int_op(d, operation, width, lhs, rhs));
        }
        let mut result = d.int_op(operation, width, lhs[0], rhs[0]);
        if matches!(operation, IntOp::Shl | IntOp::ShrU | IntOp::ShrS) {
            result = poison::of_shift(d, result, rhs[0], width);
        }
        if !promises.is_empty() {
            result = poison::of_overflow(d, result, operation, width, [lhs[0], rhs[0]], promises);
        }
        Ok([result][..].into())
    })
}

fn check_division(
    d: &mut Decoder<'_, '_, '_>,
    operation: IntOp,
    width: u32,
    lhs: &[Register],
    rhs: &[Register],
) {
    let is_harmless = d.known(rhs[0]).is_some_and(|divisor| sign_extend(divisor, width.min(64)) > 0);
    if !d.is_checked
        || is_harmless
        || !matches!(operation, IntOp::DivS | IntOp::DivU | IntOp::RemS | IntOp::RemU)
    {
        return;
    }
    let divisor = rhs.iter().copied().reduce(|a, b| d.map([a, b], |[a, b]| a | b)).unwrap_or(rhs[0]);
    let dividend = lhs[0];
    let loc = d.loc();
    let fails = move |[a, b]: [u64; 2]| b == 0 || (width <= 64 && operation.apply(width, a, b).is_none());
    d.emit(move |step| {
        // An undefined divisor is reported where the quotient is used.
        let undefined = step.marks.lanes(divisor);
        for lane in step.lanes_where([dividend, divisor], fails) - undefined {
            let is_zero = step.get(divisor, lane) == 0;
            // The two faults of one op are reported apart.
            let key = Check::Division.between(loc, if is_zero { loc } else { Loc::UNKNOWN });
            step.report_at(key, lane, 0, |who, _| match is_zero {
                true => loc.error(format_args!("division by zero, in {who}")),
                false => loc
                    .error(format_args!("division overflow: {who} divides the most negative i{width} by -1")),
            });
        }
    });
}

pub fn float_op(
    d: &mut Decoder<'_, '_, '_>,
    operation: FloatOp,
    format: FloatFormat,
    lhs: Register,
    rhs: Register,
) -> Register {
    let rows = match operation {
        FloatOp::Add => &[Opcode::AddF32, Opcode::AddF64][..],
        FloatOp::Sub => &[Opcode::SubF32, Opcode::SubF64],
        FloatOp::Mul => &[Opcode::MulF32, Opcode::MulF64],
        FloatOp::Div => &[Opcode::DivF32, Opcode::DivF64],
        _ => &[],
    };
    if let Some((_, &row)) =
        [FloatFormat::F32, FloatFormat::F64].into_iter().zip(rows).find(|row| row.0 == format)
    {
        return d.compute(row, &[lhs, rhs]);
    }
    specialised!(
        OPERATION: FloatOp = operation,
        [Add Sub Mul Div Rem Maximum Minimum MaxNum MinNum MaximumNum MinimumNum],
        d.map_floats(format, [lhs, rhs], |[a, b]| OPERATION.apply(a, b))
    )
}

fn compare_integers(d: &mut Decoder<'_, '_, '_>, op: llvm::ICmp<'_>) -> Result<Registers> {
    let width = d.lane_bits(op.lhs().ty())?;
    let predicate = op.predicate();
    pairwise(d, *op, |d, lhs, rhs| {
        let holds = match width {
            65.. => wide::compare(d, predicate, width, lhs, rhs),
            _ => {
                let [lhs, rhs] = [lhs[0], rhs[0]].map(|side| memory::to_integer(d, side, op.lhs().ty()));
                d.compare(predicate, width, lhs, rhs)
            }
        };
        Ok([holds][..].into())
    })
}

fn compare_floats(d: &mut Decoder<'_, '_, '_>, op: llvm::FCmp<'_>) -> Result<Registers> {
    let format = d.format(op.lhs().ty())?;
    let predicate: FloatPredicate = op.predicate();
    if format == FloatFormat::F32 {
        let samples =
            [0.0, 1.0, -1.0, f32::NAN].into_iter().filter(|&sample| predicate.holds(sample.into(), 0.0));
        let relations = d.constant(samples.fold(0, |all, sample| all | relation(sample, 0.0)).into());
        return pairwise(d, *op, |d, lhs, rhs| {
            Ok([d.compute(Opcode::CompareF32, &[lhs[0], rhs[0], relations])][..].into())
        });
    }
    let holds =
        move |[a, b]: [u64; 2]| predicate.holds(format.decode(a.into()), format.decode(b.into())).into();
    pairwise(d, *op, |d, lhs, rhs| Ok([d.map([lhs[0], rhs[0]], holds)][..].into()))
}

pub fn sign_extended(d: &mut Decoder<'_, '_, '_>, value: Register, ty: Type) -> Result<Register> {
    let width = d.lane_bits(ty)?;
    Ok(if width >= 64 { value } else { d.sign_extend(value, width, 64) })
}

fn convert(d: &mut Decoder<'_, '_, '_>, op: Op<'_>, operation: CastOp) -> Result<Registers> {
    let input = op.operands().at(0);
    let to = op.results().at(0).ty();
    let mut registers = d.take(input);
    let [from_pointer, to_pointer] =
        [input.ty(), to].map(|ty| llvm::address_space(d.cx, ty.element(d.cx)).is_some());
    if from_pointer && !to_pointer {
        registers.iter_mut().for_each(|register| *register = memory::to_integer(d, *register, input.ty()));
        loans::expose(d, &mut registers, input.ty());
    }
    let mut results = cast(d, operation, &registers, input.ty(), to)?;
    if to_pointer && !from_pointer {
        loans::follow(d, &mut results, input, to);
        results = memory::from_integers(d, results, to);
    }
    Ok(results)
}

/// A float that is too large for an integer is poison. It gives the nearest one, and NaN gives 0, as on the chips.
pub fn cast(
    d: &mut Decoder<'_, '_, '_>,
    operation: CastOp,
    registers: &[Register],
    from: Type,
    to: Type,
) -> Result<Registers> {
    if operation == CastOp::Bitcast {
        let from = d.widths(from)?;
        let to = d.widths(to)?;
        return Ok(d.repack(registers, &from, to));
    }
    let scalar =
        |ty: Type| d.lane_bits(ty).map(|width| Scalar { width, format: ty.element(d.cx).float_format(d.cx) });
    let source = scalar(from)?;
    let target = scalar(to)?;
    let mut results = Registers::new();
    [(source, from), (target, to)]
        .into_iter()
        .filter(|end| end.0.format.is_some())
        .try_for_each(|end| d.format(end.1).map(drop))?;
    let widths: Vec<_> = words(source.width.into()).collect();
    for lane in registers.chunks(widths.len()) {
        match operation {
            CastOp::UnsignedResize => results.extend(d.repack(lane, &widths, words(target.width.into()))),
            _ if source.width.max(target.width) > 64 => {
                results.extend(wide::cast(d, operation, lane, source, target))
            }
            CastOp::SignedResize => results.push(d.sign_extend(lane[0], source.width, target.width)),
            CastOp::SignedToFloat if source.width == 32 && target.format == Some(FloatFormat::F32) => {
                results.push(d.compute(Opcode::SignedToF32, lane));
            }
            _ => {
                let exact = move |[bits]: [u64; 1]| operation.between(source, target, bits);
                let result = d.map([lane[0]], move |bits| {
                    exact(bits).unwrap_or_else(|| saturated(operation, source, target.width, bits[0]))
                });
                if target.format.is_some() {
                    results.push(result);
                    continue;
                }
                let always = [d.constant(0); 2];
                let reason = "this float does not fit in its integer type, which gives poison";
                let is_poison = move |bits| exact(bits).is_none();
                results.extend(poison::mark(
                    d,
                    [result][..].into(),
                    (Test::NotBelow32, &always),
                    [lane[0]],
                    reason,
                    is_poison,
                ));
            }
        }
    }
    Ok(results)
}

fn saturated(operation: CastOp, source: Scalar, width: u32, bits: u64) -> u64 {
    let value = source.format.map_or(0.0, |format| format.decode(bits.into()));
    let all = truncate(u64::MAX, width);
    match (operation == CastOp::FloatToSigned, value > 0.0) {
        (true, false) if !value.is_nan() => all ^ all >> 1,
        (true, true) => all >> 1,
        (false, true) => all,
        _ => 0,
    }
}
