//! Conversions to and from floats of 16 bits and fewer that are packed into words.

use lowtide_ir::Result;
use lowtide_ir::number::FloatFormat::{self, *};
use lowtide_targets::chips::Features;
use lowtide_targets::llvm::Rounding;

use super::mode;
use crate::decode::Decoder;
use crate::meanings::External;
use crate::meanings::calls::{Call, Operand};
use crate::meanings::library::rounded;
use crate::program::{Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.amdgcn.cvt.pkrtz" => |d, call| {
        let narrow = |[bits]: [u64; 1]| rounded(F16, F32.decode(bits.into()), Rounding::TowardZero);
        Ok(call.scalars::<2>(d)?.into_iter().map(|input| d.map([input], narrow)).collect::<Registers>())
    },
    "llvm.amdgcn.cvt.*" => convert,
];

/// The format that a name such as `fp8` stands for on this chip.
pub fn small_format(d: &Decoder<'_, '_, '_>, name: &str) -> Option<FloatFormat> {
    let chip = d.loader.settings.chip;
    let is_standard = chip.has(Features::GFX950) || chip.has(Features::GFX12);
    Some(match name {
        "fp8" => {
            if is_standard {
                F8E4M3FN
            } else {
                F8E4M3FNUZ
            }
        }
        "bf8" => {
            if is_standard {
                F8E5M2
            } else {
                F8E5M2FNUZ
            }
        }
        "fp6" => F6E2M3FN,
        "bf6" => F6E3M2FN,
        "fp4" => F4E2M1FN,
        _ => return None,
    })
}

/// The name is `[scalef32.][pk[N].]TO.FROM`. Only the exponent of a scale counts.
fn convert(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let (is_scaled, rest) =
        call.variant.strip_prefix("scalef32.").map_or((false, &*call.variant), |rest| (true, rest));
    let (count, to, from) = match rest.split('.').collect::<Vec<_>>()[..] {
        [to, from] => (1, to, from),
        ["pk", to, from] => (2, to, from),
        ["pk32", to, from] => (32, to, from),
        ["sr", to, "f32"] if !is_scaled => {
            return narrow_at_random(d, call, small_format(d, to).ok_or_else(|| call.unmodelled(d))?);
        }
        _ => return Err(call.unmodelled(d)),
    };
    // The last arguments are the scale, and then which part of the packed word is meant.
    let mut arguments = &call.arguments[..];
    let part = if count < 32 {
        arguments.split_off_last().and_then(|part| d.known(*part.registers.first()?))
    } else {
        Some(0)
    };
    let scale = match is_scaled {
        true => arguments.split_off_last().and_then(|scale| scale.registers.first().copied()),
        false => Some(d.constant(1f32.to_bits().into())),
    };
    let (Some(part), Some(scale), [first, ..]) = (part, scale, arguments) else {
        return Err(call.unmodelled(d));
    };
    let skipped = (part as usize).saturating_mul(count);
    let factor = |scale: u64| F8E8M0FNU.decode((scale >> 23 & 0xFF).into());
    match (small_format(d, to), small_format(d, from)) {
        (None, Some(small)) => {
            let wide = d.format(call.result)?;
            let fields = d.split(&first.registers, first.ty, small.width())?;
            let widen =
                move |[bits, scale]: [u64; 2]| wide.encode(small.decode(bits.into()) * factor(scale)) as u64;
            Ok(fields
                .into_iter()
                .skip(skipped)
                .take(count)
                .map(|field| d.map([field, scale], widen))
                .collect())
        }
        (Some(small), None) => {
            let (old, values): (Vec<&Operand>, Vec<_>) =
                arguments.iter().partition(|operand| !operand.ty.element(d.cx).is_float(d.cx));
            let wide = d.format(values.first().ok_or_else(|| call.unmodelled(d))?.ty)?;
            let saturates = mode::saturates(d);
            let narrow = move |[bits, scale, saturates]: [u64; 3]| {
                encode(small, wide.decode(bits.into()) / factor(scale), saturates != 0)
            };
            let new: Vec<_> = values
                .iter()
                .flat_map(|value| &value.registers)
                .map(|&value| d.map([value, scale, saturates], narrow))
                .collect();
            replace_fields(d, call, old.first().copied(), small, skipped, &new)
        }
        _ => Err(call.unmodelled(d)),
    }
}

/// Saturation leaves an infinity as it is.
fn encode(format: FloatFormat, value: f64, saturates: bool) -> u64 {
    let bits = format.encode(value) as u64;
    if !saturates || !value.is_finite() || format.decode(bits.into()).is_finite() {
        return bits;
    }
    let mut sizes = (0..1 << (format.width() - 1)).rev().map(|bits| format.decode(bits));
    let largest = sizes.find(|size| size.is_finite()).unwrap_or(0.0);
    format.encode(largest.copysign(value)) as u64
}

fn replace_fields(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    old: Option<&Operand>,
    format: FloatFormat,
    skipped: usize,
    new: &[Register],
) -> Result<Registers> {
    let mut fields = old.map_or(Ok(new.into()), |old| d.split(&old.registers, old.ty, format.width()))?;
    fields.iter_mut().skip(skipped).zip(new).for_each(|(field, &new)| *field = new);
    d.assemble(&fields, format.width(), call.result)
}

/// The top bits of the seed are added to the bits that are then cut off.
fn narrow_at_random(d: &mut Decoder<'_, '_, '_>, call: &Call, format: FloatFormat) -> Result<Registers> {
    let [byte] = call.immediates(d, 3)?;
    let [value, seed] = call.scalars(d)?;
    let saturates = mode::saturates(d);
    let new = d.map([value, seed, saturates], move |[bits, seed, saturates]| {
        let value = F32.decode(bits.into());
        if !format.decode(format.encode(value)).is_finite() {
            return encode(format, value, saturates != 0);
        }
        let least = format.decode(1);
        let step =
            (libm::ldexp(1.0, libm::ilogb(value).max(-999) - format.mantissa_bits() as i32)).max(least);
        let steps = (value.abs() / step + libm::ldexp(seed as f64, -32)).floor();
        encode(format, (steps * step).copysign(value), saturates != 0)
    });
    replace_fields(d, call, call.arguments.get(2), format, byte as usize, &[new])
}
