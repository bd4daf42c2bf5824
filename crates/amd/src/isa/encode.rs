//! From instructions to words.

use super::*;
use crate::machine::{Inst, Marks, Modifiers, Operand};

const LITERAL: u32 = 255;
const DPP: u32 = 250;
const NO_SCALAR_ADDRESS: u32 = 0x7F;
/// The instruction that gives a scaled MFMA its scales.
const LOAD_SCALES: u32 = 0x2C;

/// What either half of a dual instruction can be, by its code there. The first half takes the codes below 16.
pub static DUAL_CODES: [(Opcode, u32); 14] = [
    (V_FMAC_F32, 0),
    (V_FMAAK_F32, 1),
    (V_FMAMK_F32, 2),
    (V_MUL_F32, 3),
    (V_ADD_F32, 4),
    (V_SUB_F32, 5),
    (V_SUBREV_F32, 6),
    (V_MOV_B32, 8),
    (V_CNDMASK_B32, 9),
    (V_MAX_F32, 10),
    (V_MIN_F32, 11),
    (V_ADD_U32, 16),
    (V_LSHLREV_B32, 17),
    (V_AND_B32, 18),
];

pub fn dual_code(op: Opcode) -> Option<u32> {
    DUAL_CODES.iter().find(|row| row.0 == op).map(|row| row.1)
}

/// Whether its operands fit the form of one word.
pub fn is_short(inst: &Inst, family: Family) -> bool {
    let row = inst.row();
    let Modifiers { neg, abs, op_sel, clamp, .. } = inst.modifiers;
    let letters = row.signature.iter().filter(|&&letter| letter != b'=');
    let uses_vcc = letters
        .zip(inst.operands())
        .all(|(&letter, operand)| letter != b'm' || operand.registers().start == VCC.into());
    let is_second_vector = inst.sources().get(1).is_none_or(|second| second.is_vector());
    row.encoding == Encoding::Short
        || row.has_short_form(family) && neg | abs | op_sel == 0 && !clamp && uses_vcc && is_second_vector
}

fn literal(inst: &Inst) -> Option<u32> {
    let takes_one = inst.row().is_vector_alu()
        || matches!(inst.row().encoding, Encoding::Sop1 | Encoding::Sop2 | Encoding::Sopc);
    let word = |(operand, &letter): (&Operand, &u8)| match *operand {
        Operand::Literal(bits) if letter != b'i' => Some(bits),
        Operand::Symbol { .. } => Some(0),
        _ => None,
    };
    inst.sources().iter().zip(inst.row().sources()).filter(|_| takes_one).find_map(word)
}

/// The bytes of an instruction, or of the dual one that it starts.
pub fn size(insts: &[Inst], family: Family) -> usize {
    let mut words = 0;
    encode(insts, family, 0, &mut |_| words += 1);
    4 * words
}

struct Fields {
    family: Family,
}

impl Fields {
    /// The nine bits of any operand.
    fn source(&self, operand: Operand) -> u32 {
        match operand {
            Operand::Register { first: first @ (M0 | NULL), .. } if self.family != Family::Cdna => {
                u32::from(first ^ 1)
            }
            Operand::Register { first: first @ ACCUMULATOR.., .. } => u32::from(first - VECTOR),
            Operand::Register { first, .. } => first.into(),
            Operand::Inline(code) => code.into(),
            Operand::Literal(_) | Operand::Symbol { .. } => LITERAL,
            _ => 0,
        }
    }

    fn byte(&self, operand: Operand) -> u32 {
        self.source(operand) & 0xFF
    }

    fn sources(&self, operands: &[Operand]) -> u32 {
        operands.iter().zip([0, 9, 18]).map(|(&operand, at)| self.source(operand) << at).sum()
    }
}

fn is_accumulator(operand: Operand) -> u32 {
    (operand.registers().start >= ACCUMULATOR.into()).into()
}

/// The register in a short form's second field.
fn second_vector(inst: &Inst) -> Operand {
    inst.sources().iter().skip(1).copied().find(|source| source.is_vector()).unwrap_or_default()
}

/// Encodes the first instruction, with the second if they are a dual one. `distance` is a branch's, in words.
pub fn encode(insts: &[Inst], family: Family, distance: i16, put: &mut impl FnMut(u32)) {
    let inst = &insts[0];
    let row = inst.row();
    let f = Fields { family };
    let code = u32::from(row.codes[family as usize]);
    let result = inst.results().first().map_or(0, |&result| f.byte(result));
    let source = |position: usize| inst.sources().get(position).map_or(0, |&source| f.source(source));
    let immediate = inst
        .sources()
        .iter()
        .find_map(|source| if let Operand::Literal(bits) = source { Some(bits & 0xFFFF) } else { None });
    let mut last = literal(inst);
    match row.encoding {
        _ if inst.marks.contains(Marks::DUAL) => {
            let other = &insts[1];
            let [first, second] =
                [inst, other].map(|half| f.byte(second_vector(half)) << 9 | f.source(half.sources()[0]));
            put(0b110010 << 26
                | dual_code(inst.op).unwrap_or(0) << 22
                | dual_code(other.op).unwrap_or(0) << 17
                | first);
            put(result << 24 | f.byte(other.operand(0)) >> 1 << 17 | second);
            last = last.or(literal(other));
        }
        Encoding::Pseudo => unreachable!("{:?} is left", inst.op),
        // A barrier's number is an inline constant.
        Encoding::Sop1 if row.sources() == b"i" => {
            put(0x17D << 23 | result << 16 | code << 8 | immediate.unwrap_or(source(0)))
        }
        Encoding::Sop1 => put(0x17D << 23 | result << 16 | code << 8 | source(0)),
        Encoding::Sop2 => put(0b10 << 30 | code << 23 | result << 16 | source(1) << 8 | source(0)),
        Encoding::Sopc => put(0x17E << 23 | code << 16 | source(1) << 8 | source(0)),
        Encoding::Sopk => put(0b1011 << 28
            | code << 23
            | source(usize::from(row.sources()[0] == b'i')) << 16
            | immediate.unwrap_or(0)),
        Encoding::Sopp => put(0x17F << 23 | code << 16 | immediate.unwrap_or((distance as u16).into())),
        Encoding::Valu | Encoding::Short if is_short(inst, family) => {
            // A swap names its second result where an operand would be.
            let first = if row.sources().is_empty() { f.source(inst.operand(1)) } else { source(0) };
            let fields = f.byte(second_vector(inst)) << 9 | if inst.modifiers.is_dpp { DPP } else { first };
            put(match code {
                ..0x100 => 0x3E << 25 | code << 17 | fields,
                0x100..0x140 => (code - 0x100) << 25 | result << 17 | fields,
                _ => {
                    0x3F << 25
                        | result << 17
                        | (code - if family == Family::Cdna { 0x140 } else { 0x180 }) << 9
                        | fields
                }
            });
            last = last.or(inst.modifiers.is_dpp.then_some(inst.modifiers.offset as u32 | first & 0xFF));
        }
        Encoding::Valu | Encoding::Short => {
            let Modifiers { neg, abs, op_sel, clamp, .. } = inst.modifiers;
            let middle =
                if row.results == 2 { f.byte(inst.operand(1)) } else { u32::from(op_sel << 3 | abs) };
            let start = if family == Family::Cdna { 0b110100 } else { 0b110101 };
            put(start << 26 | code << 16 | u32::from(clamp) << 15 | middle << 8 | result);
            put(u32::from(neg) << 29 | f.sources(inst.sources()));
        }
        Encoding::Packed | Encoding::Mixed | Encoding::Wmma => {
            let Modifiers { neg, abs, op_sel, op_sel_hi, clamp, .. } = inst.modifiers;
            // The bits of the operands that are not there are set.
            let selects_high = u32::from(match row.encoding {
                Encoding::Mixed => op_sel_hi,
                _ if row.sources().iter().all(|letter| letter.eq_ignore_ascii_case(&b'p')) => {
                    op_sel_hi | 7 << row.sources().len() & 7
                }
                _ => 7,
            });
            let start = if family == Family::Cdna { 0x1A7 << 23 } else { 0xCC << 24 };
            put(start
                | code << 16
                | u32::from(clamp) << 15
                | selects_high >> 2 << 14
                | u32::from(op_sel << 3 | abs) << 8
                | result);
            put(u32::from(neg) << 29 | (selects_high & 3) << 27 | f.sources(inst.sources()));
        }
        Encoding::Mfma => {
            let Modifiers { op_sel, op_sel_hi, policy, offset, .. } = inst.modifiers;
            let (factors, scales) = inst.sources().split_at(3);
            if !scales.is_empty() {
                put(0x1A7 << 23 | LOAD_SCALES << 16 | u32::from(op_sel) << 11);
                put(u32::from(op_sel_hi) << 27 | f.sources(scales));
            }
            let broadcast = u32::from(policy) | u32::from(!scales.is_empty()) << 3;
            put(0x1A7 << 23 | code << 16 | is_accumulator(inst.operand(0)) << 15 | broadcast << 8 | result);
            put((offset as u32) << 29
                | is_accumulator(factors[1]) << 28
                | is_accumulator(factors[0]) << 27
                | f.sources(factors));
        }
        _ => access(inst, &f, code, put),
    }
    last.into_iter().for_each(put);
}

fn access(inst: &Inst, f: &Fields, code: u32, put: &mut impl FnMut(u32)) {
    use {Encoding::*, Family::*};
    let Modifiers { policy, offset, to_lds, .. } = inst.modifiers;
    let policy = u32::from(policy);
    let offset = offset as u32;
    let bit = |position: u32| policy >> position & 1;
    let [result, address, data, base, skip] = [0, 1, 2, 3, 4].map(|position| inst.operand(position));
    let has = |operand: Operand| u32::from(operand != Operand::None);
    let null = f.source(Operand::register(NULL, 1));
    let scalar_or =
        |operand: Operand, none: u32| if operand == Operand::None { none } else { f.source(operand) };
    let accumulates = is_accumulator(result) | is_accumulator(data);
    let registers = f.byte(result) << 24 | f.byte(data) << 8 | f.byte(address);
    // A buffer's one field is for both what it takes and what it gives.
    let either = f.byte(if data == Operand::None { result } else { data });
    let encoding = inst.row().encoding;
    let segment = [Flat, Scratch, Global].iter().position(|&own| own == encoding).unwrap_or(2) as u32;
    let has_lane_offset = has(address) & u32::from(encoding == Scratch);
    let hints = (policy & 7) << 20 | (policy >> 3 & 3) << 18;
    let words: &[u32] = match (encoding, f.family) {
        (Smem, Cdna) => &[
            0b110000 << 26 | code << 18 | 1 << 17 | f.byte(result) << 6 | f.source(address) >> 1,
            offset & 0x1F_FFFF,
        ],
        (Smem, Rdna3) => &[
            0b111101 << 26 | code << 18 | f.byte(result) << 6 | f.source(address) >> 1,
            null << 25 | offset & 0x1F_FFFF,
        ],
        (Smem, Rdna4) => &[
            0b111101 << 26 | code << 13 | f.byte(result) << 6 | f.source(address) >> 1,
            null << 25 | offset & 0xFF_FFFF,
        ],
        (Ds | Ds2, Cdna) => {
            &[0b110110 << 26 | accumulates << 25 | code << 17 | offset, registers | f.byte(base) << 16]
        }
        (Ds | Ds2, _) => &[0b110110 << 26 | code << 18 | offset, registers | f.byte(base) << 16],
        (Buffer | Cache, Cdna) => &[
            0b111000 << 26
                | code << 18
                | bit(1) << 17
                | u32::from(to_lds) << 16
                | bit(4) << 15
                | bit(0) << 14
                | has(address) << 12
                | offset,
            f.source(skip) << 24
                | accumulates << 23
                | f.source(base) >> 2 << 16
                | either << 8
                | f.byte(address),
        ],
        (Buffer | Cache, Rdna3) => &[
            0b111000 << 26 | code << 18 | bit(0) << 14 | bit(2) << 13 | bit(1) << 12 | offset,
            f.source(skip) << 24
                | has(address) << 22
                | f.source(base) >> 2 << 16
                | either << 8
                | f.byte(address),
        ],
        (Buffer, Rdna4) => &[
            0b110001 << 26 | code << 14 | f.source(skip),
            has(address) << 30 | 1 << 23 | hints | f.source(base) << 9 | either,
            offset << 8 | f.byte(address),
        ],
        (_, Cdna) => &[
            0b110111 << 26
                | bit(4) << 25
                | code << 18
                | bit(1) << 17
                | bit(0) << 16
                | segment << 14
                | has_lane_offset << 13
                | offset & 0x1FFF,
            registers
                | accumulates << 23
                | scalar_or(base, if encoding == Flat { 0 } else { NO_SCALAR_ADDRESS }) << 16,
        ],
        (_, Rdna3) => &[
            0b110111 << 26
                | code << 18
                | segment << 16
                | bit(1) << 15
                | bit(0) << 14
                | bit(2) << 13
                | offset & 0x1FFF,
            registers | has_lane_offset << 23 | scalar_or(base, null) << 16,
        ],
        (_, Rdna4) => &[
            (0xEC + segment) << 24 | code << 14 | scalar_or(base, null),
            f.byte(data) << 23 | hints | has_lane_offset << 17 | f.byte(result),
            offset << 8 | f.byte(address),
        ],
    };
    words.iter().copied().for_each(put);
}
