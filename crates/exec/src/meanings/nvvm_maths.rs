//! NVVM's arithmetic on floats, whose names are an operation and then PTX's modifiers. An approximation is exact here.

use lowtide_ir::Result;
use lowtide_ir::number::{FloatFormat, FloatOp, IntOp};
use lowtide_targets::llvm::Rounding;

use super::calls::{Call, Operand};
use super::rounding::{self, Operation};
use super::{External, library};
use crate::decode::Decoder;
use crate::program::{Register, Registers};

pub static EXTERNALS: &[External] = externals!["llvm.nvvm.*" => with_modifiers];

/// With C's names for them.
const FUNCTIONS: &[(&str, &str)] = &[
    ("ex2", "exp2"),
    ("lg2", "log2"),
    ("sin", "sin"),
    ("cos", "cos"),
    ("tanh", "tanh"),
    ("rsqrt", "rsqrt"),
    ("fabs", "fabs"),
    ("floor", "floor"),
    ("ceil", "ceil"),
    ("trunc", "trunc"),
    ("round", "rint"),
    ("saturate", "saturate"),
];

/// The modifiers that are no rounding, and the types.
const WORDS: &[&str] = &[
    "approx", "full", "ftz", "sat", "relu", "nan", "xorsign", "abs", "f", "d", "f16", "f16x2", "bf16",
    "bf16x2", "f32", "f64", "v2f16", "v2bf16", "v2f32",
];

fn with_modifiers(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let (name, modifiers) = call.variant.split_once('.').unwrap_or((&call.variant, ""));
    let has = |wanted: &str| modifiers.split('.').any(|word| word == wanted);
    if !modifiers.split_terminator('.').all(|word| WORDS.contains(&word) || rounding::named(word).is_some()) {
        return Err(call.unmodelled(d));
    }
    let way = modifiers.split('.').find_map(rounding::named).unwrap_or(Rounding::ToNearest);
    // A double is never flushed on its way to another type.
    let flushes = |format: FloatFormat| has("ftz") && (format != FloatFormat::F64 || has("approx"));
    let mut arguments = Vec::new();
    for Operand { ty, registers } in &call.arguments {
        let mut registers = registers.clone();
        if let Ok(format) = d.format(*ty) {
            if flushes(format) {
                registers = flushed(d, format, &registers);
            }
            if has("abs") {
                let size = (1 << (format.width() - 1)) - 1;
                registers =
                    registers.iter().map(|&x| d.int_op_by(IntOp::And, format.width(), x, size)).collect();
            }
        }
        arguments.push(Operand { ty: *ty, registers });
    }
    let plain = Call { name: call.name.clone(), variant: String::new(), arguments, result: call.result };

    let mut results = match name {
        "fmax" => library::pair(d, &plain, if has("nan") { FloatOp::Maximum } else { FloatOp::MaximumNum })?,
        "fmin" => library::pair(d, &plain, if has("nan") { FloatOp::Minimum } else { FloatOp::MinimumNum })?,
        _ => match (
            Operation::named(name),
            rounding::conversion(name),
            FUNCTIONS.iter().find(|row| row.0 == name),
        ) {
            (Some(operation), ..) => operation.emit(d, &plain, way)?,
            (_, Some(numbers), _) => rounding::convert(d, &plain, numbers, way)?,
            (.., Some((_, function))) => library::by_c_name(d, &plain, function)?,
            _ => return Err(call.unmodelled(d)),
        },
    };
    let Ok(format) = d.format(call.result) else { return Ok(results) };
    if has("xorsign") {
        let sign = 1 << (format.width() - 1);
        let signs = call.lanewise(d, |d, lanes| d.map(lanes, move |[a, b]| (a ^ b) & sign))?;
        results = results
            .iter()
            .zip(signs)
            .map(|(&size, sign)| d.int_op(IntOp::Or, format.width(), size, sign))
            .collect();
    }
    if has("sat") {
        results = results.iter().map(|&x| d.map_floats(format, [x], |[x]| library::saturated(x))).collect();
    }
    if has("relu") {
        results = results
            .iter()
            .map(|&x| d.map_floats(format, [x], |[x]| if x <= 0.0 { 0.0 } else { x }))
            .collect();
    }
    // A conversion flushes only its side that is `f32`.
    let is_flushed = flushes(format) && (format == FloatFormat::F32 || rounding::conversion(name).is_none());
    Ok(if is_flushed { flushed(d, format, &results) } else { results })
}

/// Each denormal becomes a zero of its sign.
fn flushed(d: &mut Decoder<'_, '_, '_>, format: FloatFormat, values: &[Register]) -> Registers {
    let width = format.width();
    let sign = 1 << (width - 1);
    let flush = |&value: &Register| {
        let exponent = d.int_op_by(IntOp::And, width, value, sign - (1 << format.mantissa_bits()));
        let zero = d.constant(0);
        let is_tiny = d.compare(lowtide_ir::number::IntPredicate::Eq, width, exponent, zero);
        let signed_zero = d.int_op_by(IntOp::And, width, value, sign);
        d.select(is_tiny, signed_zero, value)
    };
    values.iter().map(flush).collect()
}
