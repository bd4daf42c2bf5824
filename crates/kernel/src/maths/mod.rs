//! The maths library, for both vendors. Each function is written with the [`Builder`], where it is called.

use lowtide_ir::number::{FloatPredicate, IntOp, IntPredicate};
use lowtide_targets::llvm::FastMath;

use crate::{Builder, Format, Math, Rounding, Ty, Value, Values};

/// Constants that the library reads from memory. A back end writes out those that [`crate::Op::Table`] names.
pub struct Table {
    pub name: &'static str,
    pub words: &'static [u32],
}

pub static TABLES: &[Table] = &[];

/// A function by its name in C, without a suffix for the type. What it would store through pointers is further results.
/// `None` if there is no such function of such arguments.
pub fn function(
    b: &mut Builder,
    name: &str,
    format: Format,
    x: &[Value],
    _flags: FastMath,
) -> Option<Values> {
    let math = match name {
        "sqrt" => Math::Sqrt,
        "fabs" => Math::Abs,
        "fmin" => Math::Min,
        "fmax" => Math::Max,
        "fma" => Math::Fma,
        "copysign" => Math::CopySign,
        "rint" => return Some([b.round(format, Rounding::Nearest, *x.first()?)][..].into()),
        _ => return None,
    };
    let fits = x.len() == math.arity() && x.iter().all(|&argument| b.ty(argument) == format.ty());
    fits.then(|| [b.float(math, format, x)][..].into())
}

/// A function of libdevice or of ocml, by its symbol. It takes and gives words, and its pointers are generic.
/// `None`, with nothing built, if there is no such function of such arguments.
pub fn library(b: &mut Builder, symbol: &str, x: &[Value]) -> Option<Values> {
    let name = symbol.strip_prefix("__nv_")?;
    match b.ty(*x.first()?) {
        Ty::B32 => function(b, name.strip_suffix('f')?, Format::F32, x, FastMath::NONE),
        _ => function(b, name, Format::F64, x, FastMath::NONE),
    }
}

/// Correctly rounded, unless the flags allow less.
pub fn divide(b: &mut Builder, format: Format, lhs: Value, rhs: Value, _flags: FastMath) -> Value {
    b.float(Math::Div, format, &[lhs, rhs])
}

/// The bits of `classes` are those of `llvm.is.fpclass`, from signalling NaN up to positive infinity.
pub fn is_of_class(b: &mut Builder, format: Format, value: Value, classes: u32) -> Value {
    const NAN: u32 = 0b11;
    const INFINITE: u32 = 0b10_0000_0100;
    const ALL: u32 = 0x3FF;
    let tests = [
        (NAN, FloatPredicate::Uno),
        (INFINITE, FloatPredicate::Oeq),
        (ALL - NAN - INFINITE, FloatPredicate::Olt),
        (NAN | INFINITE, FloatPredicate::Ueq),
    ];
    if let Some((_, predicate)) = tests.into_iter().find(|test| test.0 == classes) {
        let size = b.float(Math::Abs, format, &[value]);
        let infinity = b.real(format, f64::INFINITY);
        return b.float_compare(predicate, format, size, infinity);
    }
    // Each class is a range of the bits. These are where those of a magnitude start.
    let normal = 1 << format.lane().mantissa_bits();
    let infinite = format.sign() - normal;
    let starts = [0, 1, normal, infinite, infinite + 1, infinite + normal / 2, format.sign()];
    let bits = b.resize(value, format.ty().max(Ty::B32), false);
    let mut holds = b.bool(false);
    for (sign, numbers) in [(0, [6, 7, 8, 9, 0, 1]), (format.sign(), [5, 4, 3, 2, 0, 1])] {
        let mut start = 0;
        for run in numbers.map(|number| classes >> number & 1 != 0).chunk_by(|first, second| first == second)
        {
            if run[0] {
                let from_start = b.int_by(IntOp::Sub, bits, sign + starts[start]);
                let is_inside =
                    b.compare_with(IntPredicate::Ult, from_start, starts[start + run.len()] - starts[start]);
                holds = b.int(IntOp::Or, holds, is_inside);
            }
            start += run.len();
        }
    }
    holds
}
