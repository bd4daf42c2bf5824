//! Maths on floats, whether it is called as an intrinsic, from ocml or from libdevice. All are the host's.

use std::f64::consts::SQRT_2;

use lowtide_dialects::math::Function;
use lowtide_ir::number::{CastOp, FloatFormat, FloatOp, sign_extend, truncate};
use lowtide_ir::{Result, Type};
use lowtide_targets::llvm::{Rounding, intr};

use super::calls::Call;
use super::rounding::{self, Operation};
use super::{External, arithmetic, special};
use crate::decode::Decoder;
use crate::program::Mode;
use crate::program::Registers;
use crate::program::opcodes::Opcode;

pub static EXTERNALS: &[External] = externals![
    "llvm.*" => |d, call| by_c_name(d, call, call.variant.split('.').next().unwrap_or_default()),
    "__ocml_*" => of_ocml,
    "__nv_*" => of_libdevice,
    "llvm.is.fpclass" => |d, call| call.immediates(d, 1).and_then(|[classes]| classify(d, call, classes)),
    "llvm.experimental.constrained.fpext" => resize,
    "llvm.experimental.constrained.fptrunc" => resize,
];

const NAN: u64 = 0b11;
const INFINITE: u64 = 0b10_0000_0100;
const FINITE: u64 = 0b01_1111_1000;

/// The name ends in the type, and may have a rounding before that.
fn of_ocml(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let name = call.variant.rsplit_once('_').map_or("", |(name, _)| name).trim_start_matches("native_");
    match name.split_once('_').map(|(stem, way)| (Operation::named(stem), rounding::named(way))) {
        Some((Some(operation), Some(way))) => operation.emit(d, call, way),
        _ => by_c_name(d, call, name),
    }
}

fn of_libdevice(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let name = call.variant.trim_start_matches("fast_");
    let with_rounding = name.rsplit_once('_').and_then(|(stem, way)| Some((stem, rounding::named(way)?)));
    let (stem, way) = with_rounding.unwrap_or((name, Rounding::ToNearest));
    if let Some(numbers) = rounding::conversion(stem) {
        return rounding::convert(d, call, numbers, way);
    }
    if with_rounding.is_some() {
        let name =
            if stem.starts_with("fma") { "fma" } else { stem.strip_prefix(['f', 'd']).unwrap_or(stem) };
        return match Operation::named(name) {
            Some(operation) => operation.emit(d, call, way),
            None if stem == "frsqrt" => by_c_name(d, call, "rsqrt"),
            None => Err(call.unmodelled(d)),
        };
    }
    // A function of floats ends in `f`, and a test of a double in `d`.
    let is_single = call.result == Type::F32 || call.argument(d, 0)?.ty == Type::F32;
    let stem = name.strip_suffix(if is_single { 'f' } else { 'd' });
    by_c_name(
        d,
        call,
        stem.filter(|_| is_single || name.starts_with("is") || name == "signbitd").unwrap_or(name),
    )
}

pub fn by_c_name(d: &mut Decoder<'_, '_, '_>, call: &Call, name: &str) -> Result<Registers> {
    if let Some(function) = Function::from_c_name(name) {
        let format = d.format(call.result)?;
        let apply = move |arguments: &[f64]| function.apply(arguments).unwrap_or(f64::NAN);
        return match call.arguments.len() {
            1 => {
                call.lanewise(d, |d, lanes: [_; 1]| d.map_floats(format, lanes, move |values| apply(&values)))
            }
            _ => {
                call.lanewise(d, |d, lanes: [_; 2]| d.map_floats(format, lanes, move |values| apply(&values)))
            }
        };
    }
    match name {
        "fmax" | "maxnum" | "maximumnum" => pair(d, call, FloatOp::MaxNum),
        "fmin" | "minnum" | "minimumnum" => pair(d, call, FloatOp::MinNum),
        "maximum" => pair(d, call, FloatOp::Maximum),
        "minimum" => pair(d, call, FloatOp::Minimum),
        "fmod" => pair(d, call, FloatOp::Rem),
        "fma" | "fmuladd" if d.format(call.result)? == FloatFormat::F32 => {
            call.lanewise(d, |d, lanes: [_; 3]| d.compute(Opcode::FmaF32, &lanes))
        }
        "fma" | "fmuladd" => floats(d, call, |[a, b, c]| a.mul_add(b, c)),
        "roundeven" | "nearbyint" => by_c_name(d, call, "rint"),
        "canonicalize" => floats(d, call, |[x]| x),
        "exp10" => floats(d, call, |[x]| libm::exp10(x)),
        "tgamma" => floats(d, call, |[x]| libm::tgamma(x)),
        "lgamma" => floats(d, call, |[x]| libm::lgamma(x)),
        "j0" => floats(d, call, |[x]| libm::j0(x)),
        "j1" => floats(d, call, |[x]| libm::j1(x)),
        "y0" => floats(d, call, |[x]| libm::y0(x)),
        "y1" => floats(d, call, |[x]| libm::y1(x)),
        "jn" => bessel(d, call, libm::jn),
        "yn" => bessel(d, call, libm::yn),
        "remquo" => remainder_and_quotient(d, call),
        "sinpi" => floats(d, call, |[x]| special::sin_pi(x)),
        "cospi" => floats(d, call, |[x]| special::cos_pi(x)),
        "erfcx" => floats(d, call, |[x]| special::scaled_erfc(x)),
        "erfinv" => floats(d, call, |[x]| special::inverse_erf(x)),
        "erfcinv" => floats(d, call, |[x]| special::inverse_erfc(x)),
        "normcdf" | "ncdf" => floats(d, call, |[x]| libm::erfc(-x / SQRT_2) / 2.0),
        "normcdfinv" | "ncdfinv" => floats(d, call, |[x]| -SQRT_2 * special::inverse_erfc(2.0 * x)),
        "cyl_bessel_i0" | "i0" => floats(d, call, |[x]| special::bessel_i(0, x)),
        "cyl_bessel_i1" | "i1" => floats(d, call, |[x]| special::bessel_i(1, x)),
        "rcbrt" => floats(d, call, |[x]| libm::cbrt(x).recip()),
        "rhypot" => floats(d, call, |[x, y]| libm::hypot(x, y).recip()),
        "norm3d" | "len3" => floats(d, call, length::<3>),
        "norm4d" | "len4" => floats(d, call, length::<4>),
        "rnorm3d" | "rlen3" => floats(d, call, |sides| length::<3>(sides).recip()),
        "rnorm4d" | "rlen4" => floats(d, call, |sides| length::<4>(sides).recip()),
        "saturate" => floats(d, call, |[x]| saturated(x)),
        "logb" => {
            floats(
                d,
                call,
                |[x]| if x.is_finite() && x != 0.0 { libm::ilogb(x).into() } else { x.abs().log2() },
            )
        }
        "ilogb" => to_integer(d, call, |x| libm::ilogb(x).into()),
        "signbit" => to_integer(d, call, |x| x.is_sign_negative().into()),
        "nextafter" => next_after(d, call),
        "modf" => in_two(d, call, |[x]| libm::modf(x).0, |[x]| x.trunc()),
        "sincos" => in_two(d, call, |[x]| libm::sin(x), |[x]| libm::cos(x)),
        "sincospi" => in_two(d, call, |[x]| special::sin_pi(x), |[x]| special::cos_pi(x)),
        "hypot" => floats(d, call, |[x, y]| libm::hypot(x, y)),
        "fdim" => floats(d, call, |[x, y]| libm::fdim(x, y)),
        "remainder" => floats(d, call, |[x, y]| libm::remainder(x, y)),
        "fdivide" => pair(d, call, FloatOp::Div),
        "powi" | "pown" => with_integer(d, call, |base, power| libm::pow(base, power as f64)),
        "ldexp" | "scalbn" => {
            with_integer(d, call, |x, power| libm::ldexp(x, power.clamp(-9999, 9999) as i32))
        }
        "isnan" => classify(d, call, NAN),
        "isinf" => classify(d, call, INFINITE),
        "isfinite" | "finite" => classify(d, call, FINITE),
        "lrint" | "llrint" => to_integer(d, call, f64::round_ties_even),
        "lround" | "llround" => to_integer(d, call, f64::round),
        "frexp" => fraction_and_exponent(d, call),
        _ => Err(call.unmodelled(d)),
    }
}

pub fn floats<const N: usize>(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    compute: fn([f64; N]) -> f64,
) -> Result<Registers> {
    let format = d.format(call.argument(d, 0)?.ty)?;
    call.lanewise(d, |d, lanes| d.map_floats(format, lanes, compute))
}

fn length<const N: usize>(sides: [f64; N]) -> f64 {
    sides.into_iter().fold(0.0, libm::hypot)
}

/// NaN gives 0.
pub fn saturated(x: f64) -> f64 {
    if x > 0.0 { x.min(1.0) } else { 0.0 }
}

fn next_after(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let format = d.format(call.result)?;
    let next = move |bits: [u64; 2]| {
        let [from, to] = bits.map(|bits| format.decode(bits.into()));
        match from.partial_cmp(&to) {
            None => format.encode(f64::NAN) as u64,
            Some(std::cmp::Ordering::Equal) => bits[1],
            _ if from == 0.0 => format.encode(0f64.copysign(to)) as u64 + 1,
            _ if (from < to) == (from > 0.0) => bits[0] + 1,
            _ => bits[0] - 1,
        }
    };
    call.lanewise(d, |d, lanes| d.map(lanes, next))
}

pub fn pair(d: &mut Decoder<'_, '_, '_>, call: &Call, operation: FloatOp) -> Result<Registers> {
    let format = d.format(call.result)?;
    call.lanewise(d, |d, [lhs, rhs]| arithmetic::float_op(d, operation, format, lhs, rhs))
}

fn with_integer(d: &mut Decoder<'_, '_, '_>, call: &Call, compute: fn(f64, i64) -> f64) -> Result<Registers> {
    let format = d.format(call.result)?;
    let width = d.narrow_bits(call.argument(d, 1)?.ty)?;
    let apply =
        move |[x, n]: [u64; 2]| format.encode(compute(format.decode(x.into()), sign_extend(n, width))) as u64;
    call.lanewise(d, |d, lanes| d.map(lanes, apply))
}

/// The order comes first. CUDA gives NaN for a negative one, where C reflects it.
fn bessel(d: &mut Decoder<'_, '_, '_>, call: &Call, compute: fn(i32, f64) -> f64) -> Result<Registers> {
    let format = d.format(call.result)?;
    let apply = move |[order, x]: [u64; 2]| {
        let order = order as i32;
        format.encode(if order < 0 { f64::NAN } else { compute(order, format.decode(x.into())) }) as u64
    };
    call.lanewise(d, |d, lanes| d.map(lanes, apply))
}

/// The quotient has its sign and its three lowest bits, which is all that CUDA promises.
fn remainder_and_quotient(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let format = d.format(call.result)?;
    let [x, y, address] = call.scalars(d)?;
    let quotient = d.map([x, y], move |bits| {
        let [x, y] = bits.map(|bits| format.decode(bits.into()));
        ((libm::remquo(x, y).1 % 8) as u32).into()
    });
    d.store(Type::I32, &[quotient], address, 4, Mode::Plain)?;
    floats(d, call, |[x, y]| libm::remainder(x, y))
}

pub fn to_integer(d: &mut Decoder<'_, '_, '_>, call: &Call, round: fn(f64) -> f64) -> Result<Registers> {
    let format = d.format(call.argument(d, 0)?.ty)?;
    let width = d.narrow_bits(call.result)?;
    call.lanewise(d, |d, lanes| {
        d.map(lanes, move |[x]| truncate(round(format.decode(x.into())) as i64 as u64, width))
    })
}

/// Its bit among the classes of `llvm.is.fpclass`.
pub fn class_of(format: FloatFormat, bits: u64) -> u64 {
    let value = format.decode(bits.into());
    let mantissa = format.mantissa_bits();
    let is_normal = truncate(bits, format.width() - 1) >> mantissa != 0;
    let size = u64::from(value != 0.0) + u64::from(is_normal) + u64::from(value.is_infinite());
    match (value.is_nan(), value.is_sign_negative()) {
        (true, _) => bits >> (mantissa - 1) & 1,
        (_, true) => 5 - size,
        (_, false) => 6 + size,
    }
}

fn classify(d: &mut Decoder<'_, '_, '_>, call: &Call, classes: u64) -> Result<Registers> {
    let format = d.format(call.argument(d, 0)?.ty)?;
    call.lanewise(d, |d, lanes| d.map(lanes, move |[bits]| classes >> class_of(format, bits) & 1))
}

/// LLVM returns both results. The libraries write the last, or both, through pointers.
fn two_results(d: &mut Decoder<'_, '_, '_>, call: &Call, both: [(Type, Registers); 2]) -> Result<Registers> {
    let returned = 3usize.saturating_sub(call.arguments.len()).min(2);
    for (index, (ty, value)) in both[returned..].iter().enumerate() {
        let [address] = call.scalars_from(d, 1 + index)?;
        d.store(*ty, value, address, 1, Mode::Plain)?;
    }
    Ok(both.into_iter().take(returned).flat_map(|(_, value)| value).collect())
}

fn in_two(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    first: fn([f64; 1]) -> f64,
    second: fn([f64; 1]) -> f64,
) -> Result<Registers> {
    let ty = call.argument(d, 0)?.ty;
    let both = [(ty, floats(d, call, first)?), (ty, floats(d, call, second)?)];
    two_results(d, call, both)
}

fn fraction_and_exponent(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let ty = call.argument(d, 0)?.ty;
    let format = d.format(ty)?;
    let fractions = floats(d, call, |[x]| libm::frexp(x).0)?;
    let width = d.widths(call.result)?.last().copied().filter(|_| call.arguments.len() == 1).unwrap_or(32);
    let exponent = move |[x]: [u64; 1]| truncate(libm::frexp(format.decode(x.into())).1 as u64, width);
    let exponents = call.lanewise(d, |d, lanes| d.map(lanes, exponent))?;
    two_results(d, call, [(ty, fractions), (Type::I32, exponents)])
}

/// A change of format with a rounding mode of its own.
fn resize(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let input = call.argument(d, 0)?;
    let rounding = d.op.to().map(intr::Rounded::rounding);
    let from = d.format(input.ty)?;
    let to = d.format(call.result)?;
    let way = match rounding {
        None | Some(Rounding::ToNearest | Rounding::Dynamic) => {
            return arithmetic::cast(d, CastOp::FloatResize, &input.registers, input.ty, call.result);
        }
        Some(way) => way,
    };
    call.lanewise(d, |d, lanes| d.map(lanes, move |[bits]| rounded(to, from.decode(bits.into()), way)))
}

/// The bits of a value in a format that has a sign and a size, as IEEE's have.
pub fn rounded(format: FloatFormat, value: f64, way: Rounding) -> u64 {
    let nearest = format.encode(value) as u64;
    let size = |bits: u64| format.decode(bits.into()).abs();
    if !value.is_finite() || size(nearest) == value.abs() {
        return nearest;
    }
    let smaller = nearest - u64::from(size(nearest) > value.abs());
    let goes_out = match way {
        Rounding::TowardZero => false,
        Rounding::Upward => value > 0.0,
        Rounding::Downward => value < 0.0,
        Rounding::ToNearestAway => {
            nearest > smaller || value.abs() - size(smaller) == size(smaller + 1) - value.abs()
        }
        _ => return nearest,
    };
    smaller + u64::from(goes_out)
}
