//! Maths on floats, whether it is called as an intrinsic, from ocml or from libdevice. All are the host's.

use lowtide_dialects::math::Function;
use lowtide_ir::number::{CastOp, FloatFormat, FloatOp, sign_extend, truncate};
use lowtide_ir::{Result, Type};

use super::calls::Call;
use super::{External, arithmetic};
use crate::decode::Decoder;
use crate::program::Mode;
use crate::program::Registers;
use crate::program::opcodes::Opcode;

pub static EXTERNALS: &[External] = externals![
    "llvm.*" => |d, call| by_c_name(d, call, call.variant.split('.').next().unwrap_or_default()),
    "__ocml_*" => |d, call| by_c_name(d, call, call.variant.rsplit_once('_').map_or("", |(name, _)| name)),
    "__nv_*" => |d, call| {
        // libdevice marks a function of floats with an `f`, and some of doubles with a `d`.
        let (name, is_single) = (call.variant.trim_start_matches("fast_"), call.argument(d, 0)?.ty == Type::F32);
        let stem = name.strip_suffix(if is_single { 'f' } else { 'd' }).filter(|_| is_single || name.starts_with("is"));
        by_c_name(d, call, stem.unwrap_or(name))
    },
    "llvm.is.fpclass" => |d, call| call.immediates(d, 1).and_then(|[classes]| classify(d, call, classes)),
    "llvm.experimental.constrained.fpext" => resize,
    "llvm.experimental.constrained.fptrunc" => resize,
    "llvm.amdgcn.sqrt" | "llvm.amdgcn.exp2" | "llvm.amdgcn.tanh" => |d, call| by_c_name(d, call, &call.name["llvm.amdgcn.".len()..]),
    "llvm.amdgcn.rsq" => |d, call| by_c_name(d, call, "rsqrt"),
    "llvm.amdgcn.log" => |d, call| by_c_name(d, call, "log2"),
    "llvm.amdgcn.sin" => |d, call| floats(d, call, |[turns]| libm::sin(turns * std::f64::consts::TAU)),
    "llvm.amdgcn.cos" => |d, call| floats(d, call, |[turns]| libm::cos(turns * std::f64::consts::TAU)),
    "llvm.amdgcn.rcp" | "llvm.nvvm.rcp.approx.ftz.f" => |d, call| floats(d, call, |[x]| x.recip()),
    "llvm.amdgcn.fmed3" => |d, call| floats(d, call, |[a, b, c]| match a.is_nan() || b.is_nan() || c.is_nan() {
        true => a.min(b).min(c),
        false => a.min(b).max(a.max(b).min(c)),
    }),
];

const NAN: u64 = 0b11;
const INFINITE: u64 = 0b10_0000_0100;
const FINITE: u64 = 0b01_1111_1000;

fn by_c_name(d: &mut Decoder<'_, '_, '_>, call: &Call, name: &str) -> Result<Registers> {
    if let Some(function) = Function::from_c_name(name) {
        let (format, apply) =
            (d.format(call.result)?, move |arguments: &[f64]| function.apply(arguments).unwrap_or(f64::NAN));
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
        "sinpi" => floats(d, call, |[x]| {
            libm::sin(std::f64::consts::PI * (x - x.round())) * (1.0 - 2.0 * x.round().rem_euclid(2.0))
        }),
        "cospi" => {
            floats(d, call, |[x]| libm::sin(std::f64::consts::PI * (0.5 - libm::remainder(x, 2.0).abs())))
        }
        "erfcx" => floats(d, call, |[x]| scaled_erfc(x)),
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
        "sincos" => sine_and_cosine(d, call),
        "frexp" if call.arguments.len() == 1 => fraction_and_exponent(d, call),
        _ => Err(call.unmodelled(d)),
    }
}

fn floats<const N: usize>(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    compute: fn([f64; N]) -> f64,
) -> Result<Registers> {
    let format = d.format(call.argument(d, 0)?.ty)?;
    call.lanewise(d, |d, lanes| d.map_floats(format, lanes, compute))
}

/// Where `erfc` underflows, a few terms of its continued fraction are exact.
fn scaled_erfc(x: f64) -> f64 {
    if x < 10.0 {
        return libm::exp(x * x) * libm::erfc(x);
    }
    (1..20).rfold(x, |tail, n| x + f64::from(n) / 2.0 / tail).recip() / std::f64::consts::PI.sqrt()
}

fn pair(d: &mut Decoder<'_, '_, '_>, call: &Call, operation: FloatOp) -> Result<Registers> {
    let format = d.format(call.result)?;
    call.lanewise(d, |d, [lhs, rhs]| arithmetic::float_op(d, operation, format, lhs, rhs))
}

fn with_integer(d: &mut Decoder<'_, '_, '_>, call: &Call, compute: fn(f64, i64) -> f64) -> Result<Registers> {
    let (format, width) = (d.format(call.result)?, d.narrow_bits(call.argument(d, 1)?.ty)?);
    let apply =
        move |[x, n]: [u64; 2]| format.encode(compute(format.decode(x.into()), sign_extend(n, width))) as u64;
    call.lanewise(d, |d, lanes| d.map(lanes, apply))
}

fn to_integer(d: &mut Decoder<'_, '_, '_>, call: &Call, round: fn(f64) -> f64) -> Result<Registers> {
    let (format, width) = (d.format(call.argument(d, 0)?.ty)?, d.narrow_bits(call.result)?);
    call.lanewise(d, |d, lanes| {
        d.map(lanes, move |[x]| truncate(round(format.decode(x.into())) as i64 as u64, width))
    })
}

/// The bits of `classes` are those of `llvm.is.fpclass`.
fn classify(d: &mut Decoder<'_, '_, '_>, call: &Call, classes: u64) -> Result<Registers> {
    let format = d.format(call.argument(d, 0)?.ty)?;
    let class = move |bits: u64| {
        let (value, mantissa) = (format.decode(bits.into()), format.mantissa_bits());
        let is_normal = truncate(bits, format.width() - 1) >> mantissa != 0;
        let size = u64::from(value != 0.0) + u64::from(is_normal) + u64::from(value.is_infinite());
        match (value.is_nan(), value.is_sign_negative()) {
            (true, _) => bits >> (mantissa - 1) & 1,
            (_, true) => 5 - size,
            (_, false) => 6 + size,
        }
    };
    call.lanewise(d, |d, lanes| d.map(lanes, move |[bits]| classes >> class(bits) & 1))
}

/// libdevice's writes its results through pointers.
fn sine_and_cosine(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let both = [floats(d, call, |[x]| libm::sin(x))?, floats(d, call, |[x]| libm::cos(x))?];
    if call.arguments.len() > 1 {
        for (value, address) in both.iter().zip(call.scalars_from::<2>(d, 1)?) {
            d.store(call.arguments[0].ty, value, address, 1, Mode::Plain)?;
        }
    }
    Ok(both.into_iter().flatten().collect())
}

fn fraction_and_exponent(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let (format, mut results) =
        (d.format(call.argument(d, 0)?.ty)?, floats(d, call, |[x]| libm::frexp(x).0)?);
    let width = d.widths(call.result)?.last().copied().unwrap_or(32);
    let exponent = move |[x]: [u64; 1]| truncate(libm::frexp(format.decode(x.into())).1 as u64, width);
    results.extend(call.lanewise(d, |d, lanes| d.map(lanes, exponent))?);
    Ok(results)
}

/// A change of format with a rounding mode of its own.
fn resize(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    use lowtide_targets::llvm::{Rounding, intr};
    let (input, rounding) = (call.argument(d, 0)?, d.op.to().map(intr::Rounded::rounding));
    let (from, to) = (d.format(input.ty)?, d.format(call.result)?);
    let way = match rounding {
        None | Some(Rounding::ToNearest | Rounding::Dynamic) => {
            return arithmetic::cast(d, CastOp::FloatResize, &input.registers, input.ty, call.result);
        }
        Some(way) => way,
    };
    call.lanewise(d, |d, lanes| d.map(lanes, move |[bits]| rounded(to, from.decode(bits.into()), way)))
}

/// The bits of a value in a format that has a sign and a size, as IEEE's have.
pub fn rounded(format: FloatFormat, value: f64, way: lowtide_targets::llvm::Rounding) -> u64 {
    use lowtide_targets::llvm::Rounding;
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
        _ => nearest > smaller || value.abs() - size(smaller) == size(smaller + 1) - value.abs(),
    };
    smaller + u64::from(goes_out)
}
