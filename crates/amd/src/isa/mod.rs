//! The instructions, as rows that selection, the encoder, the printer, the waits and the hazards all read.
//!
//! A row's signature lists its results, `=`, and its operands:
//!
//! | Letter | One word | Letter | Two words |
//! |---|---|---|---|
//! | `s` | a scalar register or a constant | `S` | the same |
//! | `v` | a vector register | `V` | the same |
//! | `a`, `f`, `h`, `p` | any integer, `f32`, `f16` or pair of `f16` | `A`, `F`, `P` | any integer, `f64` or pair of `f32` |
//!
//! `m` is a mask of lanes, `c` an accumulator, `x` and `X` any run of vector and of scalar registers, `k` a literal,
//! `i` an immediate and `l` a label.

macro_rules! rows {
    (table $table:literal; $($id:ident $name:literal $(as $rdna3:literal $rdna4:literal)?, $encoding:ident $signature:literal,
        $codes:expr $(, $flag:ident)*;)*) => {
        #[allow(unused_imports)]
        use super::{Encoding, Flags, NO, Opcode, Row};

        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($id),* }

        $(pub const $id: Opcode = Opcode($table << 10 | Position::$id as u16);)*

        pub(super) static ROWS: &[Row] = &[$(Row::new(
            &[$name $(, $rdna3, $rdna4)?], Encoding::$encoding, $signature, $codes, Flags::empty()$(.union(Flags::$flag))*,
        )),*];
    };
}

mod constants;
mod encode;
mod matrix;
mod memory;
mod print;
mod scalar;
#[cfg(test)]
mod tests;
mod vector;

mod pseudo {
    //! What only the back end's own steps know.
    //!
    //! `copy` moves a word. `pass` does so for the jump that ends its block, and `define` is where that value arrives.
    //! `wait` is for whichever of its kinds of access may be outstanding. `address` is that of a symbol.
    rows! {
        table 0;
        COPY "copy", Pseudo "x=x", [NO; 3];
        PASS "pass", Pseudo "x=x", [NO; 3], STAYS;
        DEFINE "define", Pseudo "x=", [NO; 3], STAYS;
        WAIT "wait", Pseudo "=i", [NO; 3], STAYS;
        SCHEDULE_BARRIER "sched_barrier", Pseudo "=", [NO; 3], STAYS;
        SCHEDULE_GROUP "sched_group_barrier", Pseudo "=ii", [NO; 3], STAYS;
    }
}

use std::sync::LazyLock;

pub use constants::inline_code;
pub use encode::{dual_code, encode, is_short, size};
use lowtide_targets::chips::{Chip, Features};
pub use print::{Names, print};
use rustc_hash::FxHashMap;
pub use {matrix::*, memory::*, pseudo::*, scalar::*, vector::*};

/// The numbers of registers. Up to the vector ones they are gfx9's codes for operands.
pub const VCC: u16 = 106;
pub const TTMP: u16 = 108;
pub const M0: u16 = 124;
pub const NULL: u16 = 125;
pub const EXEC: u16 = 126;
pub const SHARED_BASE: u16 = 235;
pub const PRIVATE_BASE: u16 = 237;
pub const VECTOR: u16 = 256;
pub const ACCUMULATOR: u16 = 512;
pub const REGISTERS: usize = 768;
/// How many vector registers an instruction can name, and as many accumulators.
pub const VECTORS: u32 = 256;

const NO: u16 = u16::MAX;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Debug)]
pub enum Family {
    Cdna,
    Rdna3,
    Rdna4,
}

impl Family {
    pub fn of(chip: &Chip) -> Option<Self> {
        match chip.version {
            9400..10000 => Some(Self::Cdna),
            11000..12000 => Some(Self::Rdna3),
            12000..12500 => Some(Self::Rdna4),
            _ => None,
        }
    }

    /// The words in a mask of lanes.
    pub fn mask_words(self) -> u8 {
        if self == Self::Cdna { 2 } else { 1 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Encoding {
    Pseudo,
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    /// VOP3, or where the operands allow, VOP1, VOP2 or VOPC.
    Valu,
    /// Only VOP1 or VOP2.
    Short,
    Packed,
    /// VOP3P, with operands that are each an `f32` or half of a word.
    Mixed,
    Mfma,
    Wmma,
    Smem,
    /// From here on an instruction has a result, an address, data and then scalars. Those that it lacks are empty.
    Ds,
    /// With two offsets.
    Ds2,
    Global,
    Flat,
    Scratch,
    Buffer,
    /// A write-back or an invalidation.
    Cache,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Debug)]
    pub struct Flags: u16 {
        /// It writes the scalar condition code.
        const SCC = 1;
        /// It has an effect that its operands do not show.
        const STAYS = 1 << 1;
        const COMMUTES = 1 << 2;
        /// It runs on the transcendental unit.
        const TRANS = 1 << 3;
        /// It moves values between lanes.
        const LANES = 1 << 4;
        /// Its result may not share a register with an operand.
        const EARLY = 1 << 5;
        /// It writes part of its result's register.
        const PARTIAL = 1 << 6;
        const LOADS = 1 << 7;
        const STORES = 1 << 8;
        const TO_LDS = 1 << 9;
        /// Of CDNA, only that chip has it.
        const GFX942 = 1 << 10;
        const GFX950 = 1 << 11;
    }
}

pub struct Row {
    names: &'static [&'static str],
    pub encoding: Encoding,
    pub signature: &'static [u8],
    codes: [u16; 3],
    pub flags: Flags,
    pub results: usize,
}

impl Row {
    const fn new(
        names: &'static [&'static str],
        encoding: Encoding,
        signature: &'static str,
        codes: [u16; 3],
        flags: Flags,
    ) -> Self {
        let signature = signature.as_bytes();
        let mut results = 0;
        while signature[results] != b'=' {
            results += 1;
        }
        let is_access = encoding as u8 >= Encoding::Ds as u8;
        Self { names, encoding, signature, codes, flags, results: if is_access { 1 } else { results } }
    }

    pub fn name(&self, family: Family) -> &'static str {
        self.names.get(family as usize).unwrap_or(&self.names[0])
    }

    /// The letters of the operands.
    pub fn sources(&self) -> &'static [u8] {
        self.signature.rsplit(|&letter| letter == b'=').next().unwrap_or_default()
    }

    pub fn has(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn is_in(&self, family: Family) -> bool {
        self.codes[family as usize] != NO
    }

    pub fn is_on(&self, chip: &Chip) -> bool {
        let is_other_chips = self.has(Flags::GFX950) && !chip.has(Features::GFX950)
            || self.has(Flags::GFX942) && !chip.has(Features::XF32);
        Family::of(chip)
            .is_some_and(|family| self.is_in(family) && !(is_other_chips && family == Family::Cdna))
    }

    pub fn is_vector_alu(&self) -> bool {
        (Encoding::Valu as u8..=Encoding::Wmma as u8).contains(&(self.encoding as u8))
    }

    pub fn is_scalar_alu(&self) -> bool {
        (Encoding::Sop1 as u8..=Encoding::Sopp as u8).contains(&(self.encoding as u8))
    }

    pub fn is_vector_memory(&self) -> bool {
        (Encoding::Global as u8..=Encoding::Buffer as u8).contains(&(self.encoding as u8))
    }

    pub fn is_lds(&self) -> bool {
        matches!(self.encoding, Encoding::Ds | Encoding::Ds2)
    }

    pub fn is_matrix(&self) -> bool {
        matches!(self.encoding, Encoding::Mfma | Encoding::Wmma)
    }

    /// Whether it converts to one byte of its result, which the upper two bits of `op_sel` choose.
    pub fn writes_byte(&self) -> bool {
        self.has(Flags::PARTIAL) && ["fp4", "_sr_"].iter().any(|part| self.names[0].contains(part))
    }

    /// Whether it has a form of one word. RDNA's for 16 bits reaches only half of the registers, so it is not used.
    pub fn has_short_form(&self, family: Family) -> bool {
        let end = if family == Family::Cdna { 0x1C0 } else { 0x200 };
        let is_halved = family != Family::Cdna && self.signature.contains(&b'h');
        matches!(self.encoding, Encoding::Valu | Encoding::Short)
            && self.codes[family as usize] < end
            && !is_halved
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd)]
pub struct Opcode(u16);

static TABLES: [&[Row]; 5] = [pseudo::ROWS, scalar::ROWS, vector::ROWS, memory::ROWS, matrix::ROWS];

impl Opcode {
    #[inline]
    pub fn row(self) -> &'static Row {
        &TABLES[usize::from(self.0 >> 10)][usize::from(self.0 & 0x3FF)]
    }

    /// The row that is so far down the table.
    pub fn plus(self, rows: usize) -> Self {
        Self(self.0 + rows as u16)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        TABLES
            .iter()
            .zip(0u16..)
            .skip(1)
            .flat_map(|(rows, table)| (0..rows.len() as u16).map(move |row| Self(table << 10 | row)))
    }

    /// By its mnemonic in any family.
    pub fn named(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<FxHashMap<&str, Opcode>> = LazyLock::new(|| {
            Opcode::all().flat_map(|op| op.row().names.iter().map(move |&name| (name, op))).collect()
        });
        BY_NAME.get(name).copied()
    }
}

impl std::fmt::Debug for Opcode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.row().names[0])
    }
}
