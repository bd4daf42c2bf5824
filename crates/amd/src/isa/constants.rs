//! The constants that an operand's code can stand for.

const FIRST_FLOAT: u8 = 240;

/// Each with its spelling and its bits as an `f16`. The last is 1 / 2π.
const FLOATS: [(f64, &str, u16); 9] = [
    (0.5, "0.5", 0x3800),
    (-0.5, "-0.5", 0xB800),
    (1.0, "1.0", 0x3C00),
    (-1.0, "-1.0", 0xBC00),
    (2.0, "2.0", 0x4000),
    (-2.0, "-2.0", 0xC000),
    (4.0, "4.0", 0x4400),
    (-4.0, "-4.0", 0xC400),
    (f64::from_bits(0x3FC4_5F30_6DC9_C882), "0.15915494", 0x3118),
];

/// The code of a constant, for an operand with this letter in its signature.
pub fn inline_code(letter: u8, bits: u64) -> Option<u8> {
    let number = match letter {
        // The families differ on what a constant gives the upper half of a pair.
        b'p' | b'P' => return (bits == 0).then_some(128),
        b'h' => (bits as i16).into(),
        b'A' | b'F' | b'S' => bits as i64,
        _ => (bits as i32).into(),
    };
    let is_it = |&(value, _, half): &(f64, &str, u16)| match letter {
        b'h' => half == bits as u16,
        b'A' | b'S' => false,
        b'F' => value.to_bits() == bits && half != 0x3118,
        _ => (value as f32).to_bits() == bits as u32,
    };
    match number {
        0..=64 => Some(128 + number as u8),
        -16..0 => Some((192 - number) as u8),
        _ => FLOATS.iter().position(is_it).map(|position| FIRST_FLOAT + position as u8),
    }
}

pub fn inline_text(code: u8) -> String {
    match code {
        ..=192 => (code - 128).to_string(),
        FIRST_FLOAT.. => FLOATS[usize::from(code - FIRST_FLOAT)].1.into(),
        _ => (192 - i32::from(code)).to_string(),
    }
}
