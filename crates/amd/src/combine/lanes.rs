//! Lets an instruction take its operand from another lane itself, in place of a DPP move.

use rustc_hash::FxHashMap;

use super::Uses;
use crate::isa::*;
use crate::machine::{Bank, Code, Inst, Marks, Modifiers, Operand};

const ALL_ROWS_AND_BANKS: u32 = 0xFF << 24;
/// A lane with nowhere to read from reads zero.
const GIVES_ZERO: u32 = 1 << 19;

/// Each with the operand that leaves the other as it is.
const IDENTITIES: [(Opcode, u32); 9] = [
    (V_ADD_U32, 0),
    (V_OR_B32, 0),
    (V_XOR_B32, 0),
    (V_MAX_U32, 0),
    (V_AND_B32, u32::MAX),
    (V_MIN_U32, u32::MAX),
    (V_MAX_I32, 1 << 31),
    (V_MIN_I32, u32::MAX >> 1),
    (V_ADD_F32, 1 << 31),
];

pub fn fold_moves(code: &mut Code, uses: &Uses, run: &[Inst], out: &mut Vec<Inst>) {
    // What a register holds before a move, and each move that has one use.
    let mut constants = FxHashMap::default();
    let mut moves = FxHashMap::default();
    for inst in run {
        let result = inst.operand(0);
        match (inst.op, inst.operand(1)) {
            (COPY, Operand::Literal(bits)) => _ = constants.insert(result, bits),
            (V_MOV_B32, _)
                if inst.modifiers.is_dpp
                    && uses.counts[code.units(result).start]
                        == 1 + u32::from(inst.marks.contains(Marks::UPDATES)) =>
            {
                _ = moves.insert(result, inst)
            }
            _ => {}
        }
        let row = inst.row();
        let takes_dpp = row.has(Flags::COMMUTES)
            && row.has_short_form(code.family)
            && inst.modifiers == Modifiers::default()
            && inst.marks.is_empty();
        let folded = [(1, 2), (2, 1)].into_iter().filter(|_| takes_dpp).find_map(|(own, other)| {
            let moved: &Inst = *moves.get(&inst.operand(own))?;
            let other = inst.operand(other);
            code.virtual_of(other).filter(|own| own.bank == Bank::Vector)?;
            let control = moved.modifiers.offset as u32;
            let old = constants.get(&moved.operand(0)).copied();
            let is_whole = !moved.marks.contains(Marks::UPDATES)
                || old == Some(0) && control & ALL_ROWS_AND_BANKS == ALL_ROWS_AND_BANKS;
            let modifiers = Modifiers {
                offset: (control | (GIVES_ZERO * u32::from(is_whole))) as i32,
                ..moved.modifiers
            };
            let folded =
                Inst::new(inst.op, &[result, moved.operand(1), other]).with(modifiers).at(inst.place);
            (is_whole || IDENTITIES.contains(&(inst.op, old?))).then_some((folded, is_whole))
        });
        match folded {
            // The lanes that are not written keep the other operand, as they would with the identity.
            Some((folded, false)) => out.extend([
                Inst::new(COPY, &[result, folded.operand(2)]).at(inst.place),
                folded.marked(Marks::UPDATES),
            ]),
            _ => out.push(folded.map_or(*inst, |folded| folded.0)),
        }
    }
}
