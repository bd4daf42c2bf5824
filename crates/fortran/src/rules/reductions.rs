//! `sum`, `maxloc`, `matmul` and the other intrinsics that combine elements, where flang calls its runtime for them.

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::complex::Function;
use lowtide_ir::number::{CastOp, FloatPredicate, IntOp, IntPredicate};
use lowtide_ir::{Result, Type, ValueId};
use lowtide_lower::complex;
use lowtide_lower::formula::{Number, evaluate};
use lowtide_lower::{Lowering, Outputs};
use lowtide_targets::llvm::Access;

use super::array::Array;
use super::runtime::Call;
use super::storage_type;
use super::values::convert;

#[derive(Clone, Copy, PartialEq)]
enum Reduction {
    Sum,
    Product,
    Norm,
    Count,
    All,
    Any,
    /// Whether it is the greatest or the least.
    Value(bool),
    Place(bool),
}

/// By how the name starts. A type or `Dim` follows.
const REDUCTIONS: [(&str, Reduction); 10] = [
    ("Sum", Reduction::Sum),
    ("Product", Reduction::Product),
    ("Norm2", Reduction::Norm),
    ("Count", Reduction::Count),
    ("All", Reduction::All),
    ("Any", Reduction::Any),
    ("Maxval", Reduction::Value(true)),
    ("Minval", Reduction::Value(false)),
    ("Maxloc", Reduction::Place(true)),
    ("Minloc", Reduction::Place(false)),
];

pub fn call(call: Call<'_>, out: &mut Lowering<'_>, name: &str) -> Result<Option<ValueId>> {
    // A complex result is stored through the first argument.
    let (name, first) = name.strip_prefix("Cpp").map_or((name, 0), |name| (name, 1));
    let value = if name.starts_with("DotProduct") {
        let lhs = call.array(out, first)?;
        let rhs = call.array(out, first + 1)?;
        lhs.check_conforms(out, &rhs, ["the first vector", "the second"]);
        dot_product(call, out, [&lhs, &rhs], true)?
    } else if name.starts_with("Matmul") {
        return matmul(call, out, name.starts_with("MatmulTranspose")).map(|()| None);
    } else {
        let row = REDUCTIONS.iter().find_map(|row| Some((row.1, name.strip_prefix(row.0)?)));
        match row.ok_or_else(|| call.unsupported())? {
            (reduction, "Dim") => return along_dimension(call, out, reduction).map(|()| None),
            (reduction @ Reduction::Place(_), _) => return place(call, out, reduction).map(|()| None),
            (reduction, _) => {
                let array = call.array(out, first)?;
                let mask = mask(call, out, &array, first + 4)?;
                reduce(call, out, reduction, &array, mask.as_ref())?[0]
            }
        }
    };
    if first == 1 {
        let address = out.value(call.argument(0)?);
        out.store(value, address, Access::default());
    }
    Ok((first == 0).then_some(value))
}

fn mask(call: Call<'_>, out: &mut Lowering<'_>, array: &Array, index: usize) -> Result<Option<Array>> {
    if call.is_absent(index) {
        return Ok(None);
    }
    let mask = call.array(out, index)?;
    array.check_conforms(out, &mask, ["the array", "its mask"]);
    Ok(Some(mask))
}

/// The elements along one dimension, at these offsets in the others. A scalar stays as it is.
fn line(out: &mut Lowering<'_>, array: &Array, along: usize, others: &[ValueId]) -> Array {
    let mut rest = array.clone();
    let dimensions =
        (along < rest.dimensions.len()).then(|| rest.dimensions.remove(along)).into_iter().collect();
    Array { base: rest.at(out, others), element: array.element, dimensions }
}

fn along_dimension(call: Call<'_>, out: &mut Lowering<'_>, reduction: Reduction) -> Result<()> {
    let is_place = usize::from(matches!(reduction, Reduction::Place(_)));
    let has_mask = !matches!(reduction, Reduction::Count | Reduction::All | Reduction::Any | Reduction::Norm);
    let array = call.array(out, 1)?;
    let mask = if has_mask { mask(call, out, &array, 5 + is_place)? } else { None };
    let along = (call.constant(2 + is_place)? as usize).wrapping_sub(1);
    let mut extents = array.extents();
    if along >= extents.len() {
        return Err(call.unsupported());
    }
    extents.remove(along);
    call.give_new(out, &extents, |out, offsets| {
        let elements = line(out, &array, along, offsets);
        let mask = mask.as_ref().map(|mask| line(out, mask, along, offsets));
        let value = reduce(call, out, reduction, &elements, mask.as_ref())?[0];
        convert(out, value, out.type_of(value), call.result_element()?)
    })
}

fn place(call: Call<'_>, out: &mut Lowering<'_>, reduction: Reduction) -> Result<()> {
    let array = call.array(out, 1)?;
    let mask = mask(call, out, &array, 5)?;
    let subscripts = reduce(call, out, reduction, &array, mask.as_ref())?;
    let element = call.result_element()?;
    let rank = out.int(Type::I64, subscripts.len() as i64);
    let result = Array::temporary(out, element, &[rank])?;
    for (dimension, subscript) in (0..).zip(subscripts) {
        let offset = out.int(Type::I64, dimension);
        let subscript = convert(out, subscript, Type::I64, element)?;
        let address = result.at(out, &[offset]);
        out.store(subscript, address, Access::default());
    }
    call.give(out, &result)
}

/// `Add`, `Mul`, or `Conj` of the first. The operands have one type.
fn arithmetic(
    call: Call<'_>,
    out: &mut Lowering<'_>,
    function: Function,
    operands: [ValueId; 2],
) -> Result<ValueId> {
    let result = evaluate(out, call.0.fastmath(), &operands, |operands| match (function, operands) {
        (Function::Conj, &[Number::Complex(z), _]) => Some(Number::Complex(z.conj())),
        (Function::Conj, _) => operands.first().copied(),
        (_, &[Number::Integer(a), Number::Integer(b)]) => {
            Some(Number::Integer(if function == Function::Add { a + b } else { a * b }))
        }
        (_, &[Number::Real(a), Number::Real(b)]) => {
            Some(Number::Real(if function == Function::Add { a + b } else { a * b }))
        }
        _ => complex::apply(function, operands),
    });
    result?.ok_or_else(|| call.unsupported())
}

/// A whole number as a value of an llvm type that is a number.
fn number(call: Call<'_>, out: &mut Lowering<'_>, ty: Type, value: i64) -> Result<ValueId> {
    Ok(match complex::part_type(out.cx, ty) {
        Some(part) => [value, 0]
            .map(|value| out.float(part, value as f64))
            .into_iter()
            .zip(0..)
            .fold(out.zero(ty), |so_far, (part, index)| out.insert(so_far, part, &[index])),
        None if ty.is_float(out.cx) => out.float(ty, value as f64),
        None if ty.is_int(out.cx) => out.int(ty, value),
        None => return Err(call.unsupported()),
    })
}

/// Gives one value, or for a place one subscript for each dimension.
fn reduce(
    call: Call<'_>,
    out: &mut Lowering<'_>,
    reduction: Reduction,
    array: &Array,
    mask: Option<&Array>,
) -> Result<Outputs> {
    let ty = storage_type(out, array.element)?;
    let initial: Outputs = match reduction {
        Reduction::Sum | Reduction::Product => {
            [number(call, out, ty, (reduction == Reduction::Product).into())?][..].into()
        }
        Reduction::Norm if ty.is_float(out.cx) => [out.float(ty, 0.0)][..].into(),
        Reduction::Count => [out.int(Type::I64, 0)][..].into(),
        Reduction::All | Reduction::Any => {
            [out.int(Type::I1, (reduction == Reduction::All).into())][..].into()
        }
        Reduction::Value(greatest) | Reduction::Place(greatest) if !array.dimensions.is_empty() => {
            let worst = extreme(out, ty, !greatest).ok_or_else(|| call.unsupported())?;
            [worst].into_iter().chain(array.dimensions.iter().map(|_| out.int(Type::I64, 0))).collect()
        }
        _ => return Err(call.unsupported()),
    };
    let state = array.fold(out, &initial, |out, offsets, state| {
        let counts = match mask {
            Some(mask) => {
                mask.get(out, offsets).and_then(|flag| convert(out, flag, mask.element, Type::I1))?
            }
            None => out.int(Type::I1, 1),
        };
        out.if_then(counts, state, |out| {
            let element = array.get(out, offsets)?;
            let as_truth = |out: &mut Lowering<'_>| convert(out, element, array.element, Type::I1);
            let next = match reduction {
                Reduction::Sum => arithmetic(call, out, Function::Add, [state[0], element])?,
                Reduction::Product => arithmetic(call, out, Function::Mul, [state[0], element])?,
                Reduction::Norm => out
                    .c_function("hypot", &[state[0], element], FastMath::NONE)?
                    .ok_or_else(|| call.unsupported())?,
                Reduction::Count => {
                    let holds = as_truth(out)?;
                    let one = out.cast(CastOp::UnsignedResize, holds, Type::I64);
                    out.add(state[0], one)
                }
                Reduction::All => as_truth(out).map(|holds| out.and(state[0], holds))?,
                Reduction::Any => as_truth(out).map(|holds| out.or(state[0], holds))?,
                Reduction::Value(greatest) => {
                    return Ok(keep_best(out, greatest, None, element, offsets, state));
                }
                Reduction::Place(greatest) => {
                    let back = out.value(call.argument(call.0.arguments().len() - 1)?);
                    let back = convert(out, back, out.type_of(back), Type::I1)?;
                    return Ok(keep_best(out, greatest, Some(back), element, offsets, state));
                }
            };
            Ok([next][..].into())
        })
    })?;
    Ok(if matches!(reduction, Reduction::Place(_)) { state[1..].into() } else { state })
}

/// `huge`, or the least value that is finite.
fn extreme(out: &mut Lowering<'_>, ty: Type, greatest: bool) -> Option<ValueId> {
    let sign = if greatest { 1.0 } else { -1.0 };
    Some(match (ty, ty.int_width(out.cx)) {
        (Type::F32, _) => out.float(ty, sign * f64::from(f32::MAX)),
        (Type::F64, _) => out.float(ty, sign * f64::MAX),
        (_, Some(width @ 1..=64)) => out.int(ty, if greatest { i64::MAX } else { i64::MIN } >> (64 - width)),
        _ => return None,
    })
}

/// The state is the best element so far and its subscripts, which are 0 before the first. With `back`, a tie wins.
fn keep_best(
    out: &mut Lowering<'_>,
    greatest: bool,
    back: Option<ValueId>,
    element: ValueId,
    offsets: &[ValueId],
    state: &[ValueId],
) -> Outputs {
    let (larger, smaller) = if greatest { (element, state[0]) } else { (state[0], element) };
    let (mut wins, ties) = if out.type_of(element).is_int(out.cx) {
        (out.compare(IntPredicate::Sgt, larger, smaller), out.compare(IntPredicate::Eq, larger, smaller))
    } else {
        let tests = [
            (FloatPredicate::Ugt, larger, smaller),
            (FloatPredicate::Ord, element, element),
            (FloatPredicate::Oeq, larger, smaller),
        ];
        let [may_win, is_number, ties] =
            tests.map(|(test, lhs, rhs)| out.compare_floats(test, lhs, rhs, FastMath::NONE));
        (out.and(may_win, is_number), ties)
    };
    let is_first = out.compare_with(IntPredicate::Eq, state[1], 0);
    for other_reason in [is_first].into_iter().chain(back.map(|back| out.and(back, ties))) {
        wins = out.or(wins, other_reason);
    }
    let found: Outputs = [element]
        .into_iter()
        .chain(offsets.iter().map(|&offset| out.int_op_by(IntOp::Add, offset, 1)))
        .collect();
    found.into_iter().zip(state).map(|(new, &old)| out.select(wins, new, old)).collect()
}

fn dot_product(
    call: Call<'_>,
    out: &mut Lowering<'_>,
    [lhs, rhs]: [&Array; 2],
    conjugates: bool,
) -> Result<ValueId> {
    if lhs.element != rhs.element || crate::fir::types::is_logical(out.cx, lhs.element) {
        return Err(call.unsupported());
    }
    let zero = number(call, out, storage_type(out, lhs.element)?, 0)?;
    let sum = lhs.fold(out, &[zero], |out, offsets, sum| {
        let mut factors = [lhs.get(out, offsets)?, rhs.get(out, offsets)?];
        if conjugates {
            factors[0] = arithmetic(call, out, Function::Conj, factors)?;
        }
        let product = arithmetic(call, out, Function::Mul, factors)?;
        Ok([arithmetic(call, out, Function::Add, [sum[0], product])?][..].into())
    })?;
    Ok(sum[0])
}

fn matmul(call: Call<'_>, out: &mut Lowering<'_>, transposes: bool) -> Result<()> {
    let mut lhs = call.array(out, 1)?;
    let rhs = call.array(out, 2)?;
    if transposes {
        lhs.dimensions.reverse();
    }
    if let Some((columns, rows)) = lhs.dimensions.last().zip(rhs.dimensions.first()) {
        out.check_equal(
            [columns.extent, rows.extent],
            "a factor of {} columns is multiplied by one of {} rows",
        );
    }
    let rows = lhs.dimensions.len().saturating_sub(1);
    let extents: Outputs =
        lhs.extents().into_iter().take(rows).chain(rhs.extents().into_iter().skip(1)).collect();
    call.give_new(out, &extents, |out, offsets| {
        let row = line(out, &lhs, rows, &offsets[..rows]);
        let column = line(out, &rhs, 0, &offsets[rows..]);
        dot_product(call, out, [&row, &column], false)
    })
}
