//! The spellings of float constants, which changed with LLVM 23.

use lowtide_ir::number::FloatFormat;

/// The bits of a constant, unless `text` is none of this format. `payload` is what `+nan(...)` or `+snan(...)` holds.
pub fn bits(format: FloatFormat, text: &str, payload: Option<&str>) -> Option<u128> {
    if let Some(digits) = text.strip_prefix("f0x") {
        return hex(digits).filter(|_| digits.len() as u32 * 4 == format.width());
    }
    if let Some(digits) = text.strip_prefix("0x") {
        return older_hex(format, digits);
    }
    let word = text.trim_start_matches(['+', '-']);
    if word.starts_with(|c: char| c.is_ascii_digit()) {
        return decimal(format, text);
    }
    let sign = u128::from(text.starts_with('-')) << (format.width() - 1);
    // The quiet bit is the highest of the fraction, which in x86's format follows a stored integer bit.
    let quiet = 1 << (format.mantissa_bits() - 1 - u32::from(format == FloatFormat::F80));
    let payload = || hex(payload?.strip_prefix("0x")?).filter(|&bits| bits < quiet);
    let fraction = match word {
        "inf" => 0,
        "qnan" => quiet,
        "nan" => quiet | payload()?,
        "snan" => payload().filter(|&bits| bits != 0)?,
        _ => return None,
    };
    Some(sign | format.encode(f64::INFINITY) | fraction)
}

fn hex(digits: &str) -> Option<u128> {
    u128::from_str_radix(digits, 16).ok()
}

fn decimal(format: FloatFormat, text: &str) -> Option<u128> {
    let value: f64 = text.parse().ok()?;
    match format {
        FloatFormat::F32 => Some(text.parse::<f32>().ok()?.to_bits().into()),
        FloatFormat::F80 | FloatFormat::F128 if !is_exact(text, value) => None,
        _ => Some(format.encode(value)),
    }
}

/// Whether a double holds all of this decimal, so that a wider format loses nothing by coming through one.
fn is_exact(text: &str, value: f64) -> bool {
    let digits = |text: &str| -> String {
        let digits: String =
            text.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').into()
    };
    // No double has more significant digits.
    digits(text) == digits(&format!("{value:.767e}"))
}

/// Up to LLVM 22, a letter names the format. Without one, the bits are those of a double.
fn older_hex(format: FloatFormat, digits: &str) -> Option<u128> {
    match (digits.split_at_checked(1)?, format) {
        (("H", digits), FloatFormat::F16)
        | (("R", digits), FloatFormat::BF16)
        | (("K", digits), FloatFormat::F80) => hex(digits).filter(|bits| bits >> format.width() == 0),
        (("L", digits), FloatFormat::F128) => Some(hex(digits)?.rotate_left(64)),
        _ => {
            let bits = u64::try_from(hex(digits)?).ok()?;
            Some(match format {
                FloatFormat::F64 => bits.into(),
                // A cast could change the payload of a NaN.
                FloatFormat::F32 if f64::from_bits(bits).is_nan() => {
                    (bits >> 63 << 31 | 0xFF << 23 | bits >> 29 & 0x7F_FFFF).into()
                }
                _ => format.encode(f64::from_bits(bits)),
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FloatFormat::*;
    use super::bits;

    #[test]
    fn each_spelling_gives_its_bits() {
        let rows = [
            (F32, "f0x3FB8AA3B", None, 0x3FB8_AA3B),
            (F32, "0x3FB99999A0000000", None, 0x3DCC_CCCD),
            (F32, "1.000000e-01", None, 0x3DCC_CCCD),
            (F16, "1.000000e+00", None, 0x3C00),
            (F16, "0xH3C00", None, 0x3C00),
            (F16, "-inf", None, 0xFC00),
            (F64, "+qnan", None, 0x7FF8 << 48),
            (BF16, "+nan", Some("0x3F"), 0x7FFF),
            (F32, "-snan", Some("0x1"), 0xFF80_0001),
            (F80, "+qnan", None, 0x7FFF_C000 << 48),
            (F128, "f0x3FFF0000000000000000000000000000", None, 0x3FFF << 112),
            (F128, "0xL00000000000000003FFF000000000000", None, 0x3FFF << 112),
            (F128, "1.000000e+00", None, 0x3FFF << 112),
        ];
        for (format, text, payload, expected) in rows {
            assert_eq!(bits(format, text, payload), Some(expected), "{text}");
        }
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        let rows = [
            (F64, "f0x3FB8AA3B", None),
            (BF16, "+nan", Some("0x40")),
            (F32, "+snan", Some("0x0")),
            (F128, "0.1", None),
        ];
        for (format, text, payload) in rows {
            assert_eq!(bits(format, text, payload), None, "{text}");
        }
    }
}
