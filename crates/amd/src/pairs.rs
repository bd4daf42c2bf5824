//! Makes one of CDNA's packed instructions of two on `f32` whose operands already lie side by side.

use rustc_hash::FxHashMap;

use crate::isa::*;
use crate::machine::{Bank, Code, Inst, Modifiers, Operand};

/// The packed instruction, its operands, and the bits of those that it negates.
type Key = (Opcode, [Operand; 3], u8);

fn key(inst: &Inst) -> Option<Key> {
    let (op, flipped) = match inst.op {
        V_ADD_F32 => (V_PK_ADD_F32, 0),
        V_SUB_F32 => (V_PK_ADD_F32, 2),
        V_SUBREV_F32 => (V_PK_ADD_F32, 1),
        V_MUL_F32 => (V_PK_MUL_F32, 0),
        V_FMA_F32 | V_FMAAK_F32 | V_FMAMK_F32 => (V_PK_FMA_F32, 0),
        _ => return None,
    };
    let is_plain = Modifiers { neg: 0, ..inst.modifiers } == Modifiers::default() && inst.marks.is_empty();
    is_plain.then(|| (op, [1, 2, 3].map(|position| inst.operand(position)), inst.modifiers.neg ^ flipped))
}

#[derive(Default)]
struct Pairer {
    /// For each result of a packed instruction, its word of that instruction's pair, and the other result.
    packed: FxHashMap<Operand, (Operand, Operand)>,
    /// The pairs that have been made in this block for one word to serve both halves.
    widened: FxHashMap<Operand, Operand>,
}

impl Pairer {
    /// A word as a half of an aligned pair, and the word that is the other half.
    fn half(&self, code: &Code, word: Operand) -> Option<(Operand, Operand)> {
        let Operand::Virtual { number, offset, .. } = word else { return None };
        let own = code.virtual_of(word)?;
        let is_paired = offset | 1 < own.words && own.bank == Bank::Vector;
        if is_paired {
            Some((word, Operand::Virtual { number, offset: offset ^ 1, count: 1 }))
        } else {
            self.packed.get(&word).copied()
        }
    }

    /// The operand that has a word, and which half that is.
    fn operand(&mut self, code: &mut Code, word: Operand, out: &mut Vec<Inst>, place: u32) -> (Operand, u8) {
        match (self.half(code, word), word) {
            (Some((Operand::Virtual { number, offset, .. }, _)), _) => {
                (Operand::Virtual { number, offset: offset & !1, count: 2 }, offset & 1)
            }
            (_, Operand::Inline(_)) => (word, 0),
            _ => {
                let pair = self.widened.entry(word).or_insert_with(|| {
                    let pair =
                        code.new_virtual(code.virtual_of(word).map_or(Bank::Scalar, |own| own.bank), 2);
                    out.push(Inst::new(COPY, &[pair.word(0), word]).at(place));
                    pair
                });
                (*pair, 0)
            }
        }
    }

    fn block(&mut self, code: &mut Code, insts: &[Inst]) -> Option<Vec<Inst>> {
        let mut unpaired: FxHashMap<_, _> =
            insts.iter().enumerate().filter_map(|(position, inst)| Some((key(inst)?, position))).collect();
        if unpaired.len() < 2 {
            return None;
        }
        self.widened.clear();
        let mut is_taken = vec![false; insts.len()];
        let mut out = Vec::with_capacity(insts.len());
        let mut ends = insts
            .iter()
            .enumerate()
            .filter(|(_, inst)| inst.writes_exec() || inst.op == S_SETREG_B32)
            .map(|(position, _)| position)
            .peekable();
        for (position, inst) in insts.iter().enumerate() {
            while ends.next_if(|&end| end < position).is_some() {}
            let end = ends.peek().copied().unwrap_or(insts.len());
            let partner = key(inst).filter(|_| !is_taken[position]).and_then(|(op, words, neg)| {
                // Each operand that has another half may take that, or serve both.
                let halves = words.map(|word| self.half(code, word).map(|half| half.1));
                let possible =
                    (0..3).fold(0, |bits, source| bits | u8::from(halves[source].is_some()) << source);
                (1..8u8).rev().filter(|choice| choice & !possible == 0).find_map(|choice| {
                    let others = [0, 1, 2].map(|source| {
                        halves[source].filter(|_| choice >> source & 1 != 0).unwrap_or(words[source])
                    });
                    let other = unpaired
                        .remove(&(op, others, neg))
                        .filter(|&other| (position + 1..end).contains(&other) && !is_taken[other])?;
                    Some((op, words, neg, choice, other))
                })
            });
            let Some((op, words, neg, differing, other)) = partner else {
                out.extend((!is_taken[position]).then_some(*inst));
                continue;
            };
            is_taken[other] = true;
            let pair = code.new_virtual(Bank::Vector, 2);
            let mut operands = vec![pair];
            let mut op_sel = 0;
            for (source, &word) in words[..op.row().sources().len()].iter().enumerate() {
                let (operand, half) = self.operand(code, word, &mut out, inst.place);
                operands.push(operand);
                op_sel |= half << source;
            }
            // The results keep the order of the operands.
            let is_reversed = op_sel & differing == differing;
            let op_sel = if is_reversed { op_sel ^ differing } else { op_sel };
            let modifiers =
                Modifiers { neg, abs: neg, op_sel, op_sel_hi: op_sel ^ differing, ..Modifiers::default() };
            out.push(Inst::new(op, &operands).with(modifiers).at(inst.place));
            let mut results = [inst.operand(0), insts[other].operand(0)];
            results.rotate_left(is_reversed.into());
            for half in 0..2 {
                out.push(Inst::new(COPY, &[results[half], pair.word(half as u8)]).at(inst.place));
                self.packed.insert(results[half], (pair.word(half as u8), results[1 - half]));
            }
        }
        Some(out)
    }
}

pub fn pair_floats(code: &mut Code) {
    let mut pairer = Pairer::default();
    for block in (0..code.blocks.len()).filter(|_| V_PK_ADD_F32.row().is_in(code.family)).collect::<Vec<_>>()
    {
        let insts = std::mem::take(&mut code.blocks[block].insts);
        code.blocks[block].insts = pairer.block(code, &insts).unwrap_or(insts);
    }
}
