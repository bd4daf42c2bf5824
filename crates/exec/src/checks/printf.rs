//! The conversions of a `printf` format, and whether its arguments would be printed as they are.

use lowtide_ir::ByteSlice;
use lowtide_ir::number::{sign_extend, truncate};

/// One `%` of a format, with what follows it.
#[derive(Clone, Copy)]
pub struct Conversion<'f> {
    pub text: &'f [u8],
    pub flags: &'f [u8],
    pub letter: u8,
    /// How much of an integer it shows.
    pub bits: u32,
}

/// The text before the first conversion, that conversion, and the rest.
pub fn split(format: &[u8]) -> Option<(&[u8], Conversion<'_>, &[u8])> {
    let (before, rest) = format.split_once_str("%")?;
    let (flags, rest) = rest.split_at(rest.find_not_byteset(b"-+ #0123456789.*").unwrap_or(rest.len()));
    let (length, rest) = rest.split_at(rest.find_not_byteset(b"hlLjzt").unwrap_or(rest.len()));
    let letter = rest.first().copied().unwrap_or(b'%');
    let bits = match (length, letter) {
        (_, b'p' | b's') => 64,
        (b"hh", _) | (_, b'c') => 8,
        (b"h", _) => 16,
        (b"", _) => 32,
        _ => 64,
    };
    let end = format.len() - rest.len().saturating_sub(1);
    Some((before, Conversion { text: &format[before.len()..end], flags, letter, bits }, &format[end..]))
}

/// What is known of an argument's type, with its bits.
#[derive(Clone, Copy, PartialEq)]
pub enum Passed {
    /// Or a pointer.
    Integer(u32),
    Float(u32),
    Unknown,
}

impl Conversion<'_> {
    /// What it takes for each `*`, and then to print.
    fn wants(self) -> impl Iterator<Item = Passed> {
        let own = match self.letter {
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' | b'c' | b'p' | b's' => Some(Passed::Integer(self.bits)),
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => Some(Passed::Float(64)),
            _ => None,
        };
        self.flags.iter().filter(|&&flag| flag == b'*').map(|_| Passed::Integer(32)).chain(own)
    }
}

/// How the arguments get to the one who prints.
#[derive(Clone, Copy)]
pub enum Protocol<'p> {
    /// C's: each has a place of its own, whose bits above the argument's may be anything.
    Variadic,
    /// HIP's: each is padded with zeros to 64 bits.
    Padded,
    /// CUDA's: they lie at these offsets in memory, and the format alone says where each is looked for.
    Packed(&'p [u64]),
}

/// A `printf` that is being sent in parts.
#[derive(Default)]
pub struct Message {
    pub format: Option<Vec<u8>>,
    pub values: Vec<u64>,
    pub types: Vec<Passed>,
}

/// Says why the chip would print something other than the arguments. Those past the end of `types` are unknown.
pub fn disagreement(
    format: &[u8],
    values: &[u64],
    types: &[Passed],
    protocol: Protocol<'_>,
) -> Option<String> {
    let conversions = std::iter::successors(split(format), |parts| split(parts.2)).map(|parts| parts.1);
    let wanted: Vec<_> =
        conversions.flat_map(|conversion| conversion.wants().map(move |ty| (conversion, ty))).collect();
    if wanted.len() > values.len() {
        let plural = if wanted.len() == 1 { "" } else { "s" };
        return Some(format!(
            "the format asks for {} argument{plural}, and gets {}",
            wanted.len(),
            values.len()
        ));
    }
    let mut end = 0u64;
    for (number, (&(conversion, wanted), &value)) in wanted.iter().zip(values).enumerate() {
        let passed = types.get(number).copied().unwrap_or(Passed::Unknown);
        if let Some(problem) = misprint(conversion, wanted, passed, value, protocol) {
            return Some(format!(
                "'{}' is given argument {}, {problem}",
                conversion.text.as_bstr(),
                number + 1
            ));
        }
        if let Protocol::Packed(offsets) = protocol {
            let size = if matches!(wanted, Passed::Integer(..=32)) { 4 } else { 8 };
            let start = end.next_multiple_of(size);
            if start != offsets[number] {
                return Some(format!(
                    "'{}' reads byte {start} of the arguments, but argument {} is at byte {}, since a width in the format is wrong",
                    conversion.text.as_bstr(),
                    number + 1,
                    offsets[number]
                ));
            }
            end = start + size;
        }
    }
    None
}

fn misprint(
    conversion: Conversion<'_>,
    wanted: Passed,
    passed: Passed,
    value: u64,
    protocol: Protocol<'_>,
) -> Option<String> {
    let is_signed = matches!(conversion.letter, b'd' | b'i');
    let fits_signed = sign_extend(value, 32) == value as i64;
    let fits_unsigned = truncate(value, 32) == value;
    match (wanted, passed) {
        (Passed::Float(_), Passed::Integer(_)) => Some("which is an integer".into()),
        (Passed::Float(_), Passed::Float(bits @ ..64)) => {
            Some(format!("a float of {bits} bits where it reads 64"))
        }
        (Passed::Integer(_), Passed::Float(_)) => Some("which is a float".into()),
        // Upstream's own tests print an index with %d, which is right for as long as it is small.
        (Passed::Integer(32), Passed::Integer(33..) | Passed::Unknown) => {
            let fits = fits_signed || (fits_unsigned && (!is_signed || passed == Passed::Unknown));
            (!fits).then(|| format!("whose value {} does not fit in 32 bits", value as i64))
        }
        (Passed::Integer(read), Passed::Integer(bits)) if bits < read => {
            let is_harmless =
                matches!(protocol, Protocol::Padded) && (!is_signed || sign_extend(value, bits) >= 0);
            (!is_harmless).then(|| format!("an integer of {bits} bits where it reads {read}"))
        }
        _ => None,
    }
}

#[test]
fn a_wrong_width_counts_only_where_it_changes_what_is_printed() {
    let is_sound = |format: &str, values: &[u64], bits: u32, protocol| {
        disagreement(format.as_bytes(), values, &[Passed::Integer(bits); 2], protocol).is_none()
    };
    assert!(is_sound("%d %d", &[5, !0], 64, Protocol::Padded));
    assert!(!is_sound("%d", &[1 << 31], 64, Protocol::Padded));
    assert!(is_sound("%d %lld", &[5, 6], 64, Protocol::Packed(&[0, 8])));
    assert!(!is_sound("%d %d", &[5, 6], 64, Protocol::Packed(&[0, 8])));
    assert!(is_sound("%lld", &[5], 32, Protocol::Padded));
    assert!(!is_sound("%lld", &[u32::MAX.into()], 32, Protocol::Padded));
    assert!(!is_sound("%lld", &[5], 32, Protocol::Variadic));
    assert!(is_sound("100%% %*d", &[5, 6], 32, Protocol::Variadic));
    assert!(!is_sound("%*d", &[5], 32, Protocol::Variadic));
}
