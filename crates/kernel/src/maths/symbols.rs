//! The names that libdevice and ocml give to the library's functions, and their small functions on integers.

use lowtide_ir::number::IntOp::*;
use lowtide_ir::number::IntPredicate::Eq;
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::FastMath;
use smallvec::smallvec;

use super::real::{Int, Site};
use super::{Formula, divide, function, power};
use crate::Ty::{B1, B32, B64};
use crate::{Access, Bits, Builder, Format, Math, Number, Promises, Rounding, Space, Ty, Value, Values};

/// A function of libdevice or of ocml, by its symbol. It takes and gives words, and its pointers are generic.
/// `None`, with nothing built, if there is no such function of such arguments.
pub fn library(b: &mut Builder, symbol: &str, x: &[Value]) -> Option<Values> {
    match symbol.strip_prefix("__nv_") {
        Some(name) => libdevice(b, name, x),
        None => ocml(b, symbol.strip_prefix("__ocml_")?, x),
    }
}

fn are_all(b: &Builder, x: &[Value], count: usize, ty: Ty) -> bool {
    x.len() == count && x.iter().all(|&word| b.ty(word) == ty)
}

fn ocml(b: &mut Builder, name: &str, x: &[Value]) -> Option<Values> {
    let (name, suffix) = name.rsplit_once('_')?;
    let (name, is_rough) = name.strip_prefix("native_").map_or((name, false), |name| (name, true));
    let formula = Formula::named(name)?;
    let format = match suffix {
        "f16" => Format::F16,
        "f32" => Format::F32,
        "f64" => Format::F64,
        "2f16" => return in_pairs(b, formula, x),
        _ => return None,
    };
    call(b, formula, format, x, is_rough, 1)
}

/// Each word has two `f16`.
fn in_pairs(b: &mut Builder, formula: Formula, x: &[Value]) -> Option<Values> {
    use Formula::*;
    let gives_float = matches!(formula, Instruction(_) | Round(_) | Unary(_) | Binary(_) | Several(..));
    (gives_float && are_all(b, x, formula.floats(), B32)).then(|| {
        let [low, high] = [Builder::low, Builder::high].map(|half| {
            let halves: Values = x.iter().map(|&word| half(b, word)).collect();
            formula.build(b, Format::F16, &halves, false)[0]
        });
        smallvec![b.pack(low, high)]
    })
}

/// Of two results, `returned` are given and the others are stored through the last arguments.
fn call(
    b: &mut Builder,
    formula: Formula,
    format: Format,
    x: &[Value],
    is_rough: bool,
    returned: usize,
) -> Option<Values> {
    let stored =
        if matches!(formula, Formula::ToPair(_) | Formula::ToRealAndInt(..)) { 2 - returned } else { 0 };
    let (arguments, pointers) = x.split_at_checked(x.len().checked_sub(stored)?)?;
    if !formula.takes(b, format, arguments) || !are_all(b, pointers, stored, B64) {
        return None;
    }
    let mut results = formula.build(b, format, arguments, is_rough);
    for (value, &pointer) in results.drain(results.len() - stored..).zip(pointers) {
        b.store(pointer, &[value], Access::new(Space::Generic, (b.ty(value).bits() / 8) as u8));
    }
    Some(
        results
            .into_iter()
            .map(|value| if b.ty(value) == B1 { b.resize(value, B32, false) } else { value })
            .collect(),
    )
}

fn libdevice(b: &mut Builder, name: &str, x: &[Value]) -> Option<Values> {
    if let Some(result) = on_integers(b, name, x).or_else(|| with_rounding(b, name, x)) {
        return Some(smallvec![result]);
    }
    let (name, is_rough) = name.strip_prefix("fast_").map_or((name, false), |name| (name, true));
    // A function of floats ends in `f`, and a test of a double in `d`.
    let (name, format) = match (b.ty(*x.first()?), name) {
        (B32, _) => (name.strip_suffix('f')?, Format::F32),
        (_, "isnand" | "isinfd" | "isfinited" | "signbitd") => (&name[..name.len() - 1], Format::F64),
        _ => (name, Format::F64),
    };
    let formula = match name {
        "fdivide" if are_all(b, x, 2, B32) => {
            let flags = if is_rough { FastMath::AFN } else { FastMath::NONE };
            return Some(smallvec![divide(b, format, x[0], x[1], flags)]);
        }
        "llrint" | "llround" if b.chip.vendor == Vendor::Nvidia => {
            let whole = function(b, &name[2..], format, x, FastMath::NONE)?[0];
            return Some(smallvec![b.convert(whole, format, Number::S64)]);
        }
        "pow" if is_rough && format == Format::F32 => Formula::Binary(power::rough_pow),
        _ => Formula::named(name)?,
    };
    call(b, formula, format, x, is_rough, usize::from(!name.starts_with("sincos")))
}

/// The arithmetic and the conversions whose names end in a rounding. They are NVIDIA's instructions, whose
/// conversions to integers saturate.
fn with_rounding(b: &mut Builder, name: &str, x: &[Value]) -> Option<Value> {
    let (name, rounding) = match name.rsplit_once('_') {
        Some((name, "rn")) => (name, Rounding::Nearest),
        Some((name, "rz")) => (name, Rounding::Zero),
        Some((name, "rd")) => (name, Rounding::Down),
        Some((name, "ru")) => (name, Rounding::Up),
        None if name == "half2float" => (name, Rounding::Nearest),
        _ => return None,
    };
    if b.chip.vendor != Vendor::Nvidia {
        return None;
    }
    if let Some((from, to)) = name.split_once('2') {
        let [from, to] = [number_named(from)?, number_named(to)?];
        let is_one = from.format().or(to.format()).is_some() && are_all(b, x, 1, from.ty());
        return is_one.then(|| b.convert_with(x[0], from, to, rounding));
    }
    let (format, name) = match name {
        "fmaf" | "fmaf_ieee" => (Format::F32, "fma"),
        "fma" => (Format::F64, name),
        _ => (if name.starts_with('f') { Format::F32 } else { Format::F64 }, name.strip_prefix(['f', 'd'])?),
    };
    let math = match name {
        "add" => Math::Add,
        "sub" => Math::Sub,
        "mul" => Math::Mul,
        "div" | "rcp" => Math::Div,
        "fma" => Math::Fma,
        "sqrt" => Math::Sqrt,
        _ => return None,
    };
    let one = (name == "rcp").then(|| b.real(format, 1.0));
    let operands: Values = one.into_iter().chain(x.iter().copied()).collect();
    are_all(b, &operands, math.arity(), format.ty())
        .then(|| b.float_with(math, format, rounding, &operands, Promises::empty()))
}

fn number_named(name: &str) -> Option<Number> {
    Some(match name {
        "half" => Number::F16,
        "float" => Number::F32,
        "double" => Number::F64,
        "int" => Number::S32,
        "uint" => Number::U32,
        "ll" => Number::S64,
        "ull" => Number::U64,
        _ => return None,
    })
}

fn count(operation: Bits, x: Int<'_>) -> Int<'_> {
    x.site.int(x.site.build(|b| b.count_bits(operation, x.value)))
}

/// The place of the lowest set bit, from 1, or 0.
fn first_set(x: Int<'_>) -> Int<'_> {
    (count(Bits::LeadingZeros, count(Bits::Reverse, x)) + 1).unless(x.is(Eq, 0), 0)
}

fn pick_bytes<'b>(x: &[Int<'b>]) -> Int<'b> {
    let site = x[0].site;
    if let Some(digits) = x[2].constant() {
        return site.int(site.build(|b| b.permute(x[0].value, x[1].value, digits as u16 & 0x7777)));
    }
    let byte = |at: i64| x[0].below(x[1]).shift_unsigned(((x[2] >> (4 * at)) & 7) << 3).low() & 0xFF;
    (0..4).fold(site.word(0), |word, at| word | (byte(at) << (8 * at)))
}

fn on_integers(b: &mut Builder, name: &str, x: &[Value]) -> Option<Value> {
    type Compute = for<'b> fn(&[Int<'b>]) -> Int<'b>;
    let is_long =
        name.starts_with("ll") || name.starts_with("ull") || name.ends_with("ll") || name.contains("64");
    let ty = if is_long || name.starts_with("double") || name.starts_with("longlong") { B64 } else { B32 };
    let (arity, compute): (usize, Compute) = match name {
        "abs" | "llabs" => (1, |x| x[0].max(-x[0])),
        "min" | "llmin" => (2, |x| x[0].min(x[1])),
        "max" | "llmax" => (2, |x| x[0].max(x[1])),
        "umin" | "ullmin" => (2, |x| x[0].apply(MinU, x[1])),
        "umax" | "ullmax" => (2, |x| x[0].apply(MaxU, x[1])),
        "clz" | "clzll" => (1, |x| count(Bits::LeadingZeros, x[0])),
        "popc" | "popcll" => (1, |x| count(Bits::Count, x[0])),
        "brev" | "brevll" => (1, |x| count(Bits::Reverse, x[0])),
        "ffs" | "ffsll" => (1, |x| first_set(x[0])),
        "mulhi" | "mul64hi" => (2, |x| x[0].mul_high(x[1], true)),
        "umulhi" | "umul64hi" => (2, |x| x[0].mul_high(x[1], false)),
        "mul24" => (2, |x| ((x[0] << 8) >> 8) * ((x[1] << 8) >> 8)),
        "umul24" => (2, |x| (x[0] & 0xFF_FFFF) * (x[1] & 0xFF_FFFF)),
        "sad" => (3, |x| x[0].max(x[1]) - x[0].min(x[1]) + x[2]),
        "usad" => (3, |x| x[0].apply(MaxU, x[1]) - x[0].apply(MinU, x[1]) + x[2]),
        "hadd" => (2, |x| (x[0] & x[1]) + ((x[0] ^ x[1]) >> 1)),
        "uhadd" => (2, |x| (x[0] & x[1]) + (x[0] ^ x[1]).shift_unsigned(1)),
        "rhadd" => (2, |x| (x[0] | x[1]) - ((x[0] ^ x[1]) >> 1)),
        "urhadd" => (2, |x| (x[0] | x[1]) - (x[0] ^ x[1]).shift_unsigned(1)),
        "byte_perm" => (3, pick_bytes),
        "float_as_int" | "float_as_uint" | "int_as_float" | "uint_as_float" => (1, |x| x[0]),
        "double_as_longlong" | "longlong_as_double" => (1, |x| x[0]),
        "double2loint" => (1, |x| x[0].low()),
        "double2hiint" => (1, |x| x[0].high()),
        "hiloint2double" => (2, |x| x[1].below(x[0])),
        _ => return None,
    };
    are_all(b, x, arity, ty).then(|| {
        let site = Site::new(b, Format::F32, false);
        compute(&x.iter().map(|&word| site.int(word)).collect::<smallvec::SmallVec<[_; 3]>>()).value
    })
}
