//! The common arithmetic, as tables. Each row becomes a vector loop, a scalar case and a constant folder.

use super::registers::{Class, Operand, Word};

/// Does something with the function of a row.
pub trait Engine {
    type Outcome;
    fn run<A: Operand, B: Operand, C: Operand, R: Word>(self, row: impl Fn(A, B, C) -> R) -> Self::Outcome;
}

/// How undefined bits of the inputs reach the result.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    /// Any makes all of it undefined.
    All,
    /// Each spoils those above it.
    Upward,
    /// Each stays where it is.
    InPlace,
    /// The same, unless the other side has a defined 0 there.
    And,
    /// The same with a defined 1.
    Or,
    /// Those of the first input move as its bits do.
    Moved,
    /// Only the side that is chosen counts.
    Chosen,
}

macro_rules! row {
    ($a:ident: $A:ty; $R:ty; $body:expr) => {
        |$a: $A, (), ()| -> $R { $body }
    };
    ($a:ident: $A:ty, $b:ident: $B:ty; $R:ty; $body:expr) => {
        |$a: $A, $b: $B, ()| -> $R { $body }
    };
    ($a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty; $R:ty; $body:expr) => {
        |$a: $A, $b: $B, $c: $C| -> $R { $body }
    };
}

/// Finds a row by halving the table. A `match` would be an indirect jump, which many hosts no longer
/// predict, and which then costs more than the row does.
macro_rules! by_halves {
    ($number:expr, $engine:ident, $base:expr;) => { Self::row::<{ $base }, E>($engine) };
    ($number:expr, $engine:ident, $base:expr; $bit:literal $($lower:literal)*) => {
        if $number < $base + $bit {
            by_halves!($number, $engine, $base; $($lower)*)
        } else {
            by_halves!($number, $engine, $base + $bit; $($lower)*)
        }
    };
}

macro_rules! table {
    ($(#[$doc:meta])* $table:ident { $($name:ident($($input:ident: $ty:ty),+) -> $result:ty = $body:expr;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum $table {
            $($name),*
        }

        impl $table {
            #[inline(always)]
            pub fn dispatch<E: Engine>(self, engine: E) -> E::Outcome {
                const { assert!([$(Self::$name),*].len() <= 64) };
                by_halves!(self as u8, engine, 0; 32 16 8 4 2 1)
            }

            #[inline(always)]
            fn row<const NUMBER: u8, E: Engine>(engine: E) -> E::Outcome {
                $(if const { NUMBER == Self::$name as u8 } {
                    return engine.run(row!($($input: $ty),+; $result; $body));
                })*
                unreachable!("no row has this number")
            }
        }
    };
}

table! {
    /// A shift that is too far gives 0.
    Opcode {
        Add32(a: u32, b: u32) -> u32 = a.wrapping_add(b);
        Add64(a: u64, b: u64) -> u64 = a.wrapping_add(b);
        Sub32(a: u32, b: u32) -> u32 = a.wrapping_sub(b);
        Sub64(a: u64, b: u64) -> u64 = a.wrapping_sub(b);
        Mul32(a: u32, b: u32) -> u32 = a.wrapping_mul(b);
        Mul64(a: u64, b: u64) -> u64 = a.wrapping_mul(b);
        And32(a: u32, b: u32) -> u32 = a & b;
        And64(a: u64, b: u64) -> u64 = a & b;
        Or32(a: u32, b: u32) -> u32 = a | b;
        Or64(a: u64, b: u64) -> u64 = a | b;
        Xor32(a: u32, b: u32) -> u32 = a ^ b;
        Xor64(a: u64, b: u64) -> u64 = a ^ b;
        Shl32(a: u32, b: u32) -> u32 = if b < 32 { a << b } else { 0 };
        Shl64(a: u64, b: u64) -> u64 = if b < 64 { a << b } else { 0 };
        ShrU32(a: u32, b: u32) -> u32 = if b < 32 { a >> b } else { 0 };
        ShrU64(a: u64, b: u64) -> u64 = if b < 64 { a >> b } else { 0 };
        ShrS32(a: u32, b: u32) -> u32 = if b < 32 { (a as i32 >> b) as u32 } else { 0 };
        ShrS64(a: u64, b: u64) -> u64 = if b < 64 { (a as i64 >> b) as u64 } else { 0 };
        Advance(address: u64, index: u64, shift: u64) -> u64 = address.wrapping_add(index << (shift & 63));

        Equal32(a: u32, b: u32) -> u32 = (a == b).into();
        Equal64(a: u64, b: u64) -> u32 = (a == b).into();
        Unequal32(a: u32, b: u32) -> u32 = (a != b).into();
        Unequal64(a: u64, b: u64) -> u32 = (a != b).into();
        Below32(a: u32, b: u32) -> u32 = (a < b).into();
        Below64(a: u64, b: u64) -> u32 = (a < b).into();
        NotBelow32(a: u32, b: u32) -> u32 = (a >= b).into();
        NotBelow64(a: u64, b: u64) -> u32 = (a >= b).into();
        Less32(a: u32, b: u32) -> u32 = ((a as i32) < b as i32).into();
        Less64(a: u64, b: u64) -> u32 = ((a as i64) < b as i64).into();
        NotLess32(a: u32, b: u32) -> u32 = (a as i32 >= b as i32).into();
        NotLess64(a: u64, b: u64) -> u32 = (a as i64 >= b as i64).into();
        Select32(condition: u32, a: u32, b: u32) -> u32 = if condition != 0 { a } else { b };
        Select64(condition: u32, a: u64, b: u64) -> u64 = if condition != 0 { a } else { b };

        Copy64(a: u64) -> u64 = a;
        Narrow(a: u64) -> u32 = a as u32;
        Widen(a: u32) -> u64 = a.into();
        WidenSigned(a: u32) -> u64 = a as i32 as u64;
        SignedToF32(a: u32) -> u32 = (a as i32 as f32).to_bits();

        AddF32(a: u32, b: u32) -> u32 = (single(a) + single(b)).to_bits();
        AddF64(a: u64, b: u64) -> u64 = (double(a) + double(b)).to_bits();
        SubF32(a: u32, b: u32) -> u32 = (single(a) - single(b)).to_bits();
        SubF64(a: u64, b: u64) -> u64 = (double(a) - double(b)).to_bits();
        MulF32(a: u32, b: u32) -> u32 = (single(a) * single(b)).to_bits();
        MulF64(a: u64, b: u64) -> u64 = (double(a) * double(b)).to_bits();
        DivF32(a: u32, b: u32) -> u32 = (single(a) / single(b)).to_bits();
        DivF64(a: u64, b: u64) -> u64 = (double(a) / double(b)).to_bits();
        MulAddF32(a: u32, b: u32, c: u32) -> u32 = (single(a) * single(b) + single(c)).to_bits();
        FmaF32(a: u32, b: u32, c: u32) -> u32 = single(a).mul_add(single(b), single(c)).to_bits();
        CompareF32(a: u32, b: u32, relations: u32) -> u32 = (relation(single(a), single(b)) & relations != 0).into();
    }
}

table! {
    /// Whether a lane may be at fault. A row may raise a false alarm, since a routine then looks closely.
    Test {
        NotBelow32(a: u32, limit: u32) -> u32 = (a >= limit).into();
        NotBelow64(a: u64, limit: u64) -> u32 = (a >= limit).into();
        Outside(index: u64, size: u64, last: u64) -> u32 = ((index | index.wrapping_add(last)) >> 63 != 0 || index.wrapping_add(last) >= size).into();
        SumOverflows32(a: u32, b: u32, flags: u32) -> u32 = breaks(flags, i64::from(a as i32) + i64::from(b as i32), i64::from(a) + i64::from(b));
        DifferenceOverflows32(a: u32, b: u32, flags: u32) -> u32 = breaks(flags, i64::from(a as i32) - i64::from(b as i32), i64::from(a) - i64::from(b));
        ProductOverflows32(a: u32, b: u32, flags: u32) -> u32 = breaks(flags, i64::from(a as i32) * i64::from(b as i32), (u64::from(a) * u64::from(b)) as i64);
        EitherIsLarge64(a: u64, b: u64, bias: u64) -> u32 = ((a.wrapping_add(bias) | b.wrapping_add(bias)) >> 31 != 0).into();
    }
}

#[inline(always)]
fn single(bits: u32) -> f32 {
    f32::from_bits(bits)
}

#[inline(always)]
fn double(bits: u64) -> f64 {
    f64::from_bits(bits)
}

/// One bit for each way in which two floats can compare.
#[inline(always)]
pub fn relation(a: f32, b: f32) -> u32 {
    u32::from(a == b)
        | u32::from(a > b) << 1
        | u32::from(a < b) << 2
        | u32::from(a.is_nan() | b.is_nan()) << 3
}

/// Bit 0 of `flags` promises that the signed result fits in 32 bits, and bit 1 the unsigned one.
#[inline(always)]
fn breaks(flags: u32, signed: i64, unsigned: i64) -> u32 {
    flags & (u32::from(signed != i64::from(signed as i32)) | u32::from(unsigned >> 32 != 0) << 1)
}

/// Gives the classes of a row's inputs and of its result.
pub struct Signature;

impl Engine for Signature {
    type Outcome = ([Option<Class>; 3], Class);

    fn run<A: Operand, B: Operand, C: Operand, R: Word>(self, _: impl Fn(A, B, C) -> R) -> Self::Outcome {
        ([A::TAKES, B::TAKES, C::TAKES], R::CLASS)
    }
}

/// Gives a row's result for these inputs.
pub struct Scalars(pub [u64; 3]);

impl Engine for Scalars {
    type Outcome = u64;

    fn run<A: Operand, B: Operand, C: Operand, R: Word>(self, row: impl Fn(A, B, C) -> R) -> u64 {
        row(A::of(self.0[0]), B::of(self.0[1]), C::of(self.0[2])).bits()
    }
}

impl Opcode {
    pub fn flow(self) -> Flow {
        use Opcode::*;
        match self {
            Add32 | Add64 | Sub32 | Sub64 | Mul32 | Mul64 | Advance => Flow::Upward,
            Xor32 | Xor64 => Flow::InPlace,
            And32 | And64 => Flow::And,
            Or32 | Or64 => Flow::Or,
            Shl32 | Shl64 | ShrU32 | ShrU64 | ShrS32 | ShrS64 | Copy64 | Narrow | Widen | WidenSigned => {
                Flow::Moved
            }
            Select32 | Select64 => Flow::Chosen,
            _ => Flow::All,
        }
    }
}
