//! Makes one of CDNA's packed instructions of two on `f32`, where that needs no move.
//!
//! Two words can be a pair if they already lie side by side, or if the allocator is still free to put them so.

use rustc_hash::FxHashMap;

use crate::isa::*;
use crate::machine::{Bank, Code, Inst, Modifiers, Operand};

/// How many later instructions of the same kind are tried, where no operand leads to a partner.
const WINDOW: usize = 3;

/// The packed instruction, the bits of the operands that it negates, and the operands.
type Key = (Opcode, u8, [Operand; 3]);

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
    is_plain.then(|| (op, inst.modifiers.neg ^ flipped, [1, 2, 3].map(|position| inst.operand(position))))
}

fn other_half(word: Operand) -> Operand {
    if let Operand::Virtual { number, offset, .. } = word {
        Operand::Virtual { number, offset: offset ^ 1, count: 1 }
    } else {
        word
    }
}

struct Pairer<'p> {
    code: &'p mut Code,
    /// For each word that is also a half of a pair, that half, the word that is the other, and the run that made
    /// the pair, unless the word itself comes from there.
    halves: FxHashMap<Operand, (Operand, Operand, Option<u32>)>,
    /// For each word, the number of the instruction that defines it, and a wider register's word that it is copied to.
    definitions: Vec<u32>,
    destinations: Vec<Operand>,
    /// The number of the first instruction of the run, in which the mask of lanes stays the same.
    run: u32,
    out: Vec<Inst>,
}

impl Pairer<'_> {
    /// A word as a half of an aligned pair, and the word that is the other half.
    fn half(&self, word: Operand) -> Option<(Operand, Operand)> {
        let (Operand::Virtual { offset, .. }, Some(own)) = (word, self.code.virtual_of(word)) else {
            return self
                .halves
                .get(&word)
                .filter(|half| half.2 == Some(self.run))
                .map(|half| (half.0, half.1));
        };
        if offset | 1 < own.words {
            return Some((word, other_half(word)));
        }
        self.halves
            .get(&word)
            .filter(|half| half.2.is_none_or(|run| run == self.run))
            .map(|half| (half.0, half.1))
    }

    fn is_free(&self, word: Operand) -> bool {
        let is_lone = self
            .code
            .virtual_of(word)
            .is_some_and(|own| own.bank == Bank::Vector && own.words == 1 && own.fixed.is_none());
        is_lone && self.half(word).is_none()
    }

    /// Whether the instruction numbered `number` can also do the other's work.
    fn fits(
        &self,
        (first, words): (&Inst, [Operand; 3]),
        (second, others): (&Inst, [Operand; 3]),
        number: u32,
    ) -> bool {
        let is_pair = |source: usize| {
            let word = words[source];
            let other = others[source];
            let is_alone = || {
                (0..3).all(|own| {
                    (words[own] == word) == (others[own] == other)
                        && words[own] != other
                        && others[own] != word
                })
            };
            let is_ready = self.code.units(other).all(|unit| self.definitions[unit] < number);
            word == other
                || self.half(word).is_some_and(|half| half.1 == other)
                || self.is_free(word) && self.is_free(other) && is_ready && is_alone()
        };
        let [own, other] =
            [first, second].map(|inst| self.destinations[self.code.units(inst.operand(0)).start]);
        (0..3).all(is_pair) && other_half(own) == other
    }

    /// The operand that has two words, or one twice, and which half the first is.
    fn operand(&mut self, word: Operand, other: Operand, place: u32) -> (Operand, u8) {
        if self.half(word).is_none() && !matches!(word, Operand::Inline(_)) {
            let pair =
                self.code.new_virtual(self.code.virtual_of(word).map_or(Bank::Scalar, |own| own.bank), 2);
            for (half, (own, mate)) in
                [(word, other), (other, word)].into_iter().enumerate().take(1 + usize::from(word != other))
            {
                self.out.push(Inst::new(COPY, &[pair.word(half as u8), own]).at(place));
                self.halves.insert(own, (pair.word(half as u8), mate, Some(self.run)));
            }
        }
        match self.half(word) {
            Some((Operand::Virtual { number, offset, .. }, _)) => {
                (Operand::Virtual { number, offset: offset & !1, count: 2 }, offset & 1)
            }
            _ => (word, 0),
        }
    }

    fn join(&mut self, first: &Inst, second: &Inst, (op, neg, words): Key, others: [Operand; 3]) {
        let pair = self.code.new_virtual(Bank::Vector, 2);
        let mut operands = [pair; 4];
        let mut selects = [0, 0];
        let count = op.row().sources().len();
        for source in 0..count {
            let (operand, half) = self.operand(words[source], others[source], first.place);
            operands[source + 1] = operand;
            selects = [
                selects[0] | half << source,
                selects[1] | (half ^ u8::from(words[source] != others[source])) << source,
            ];
        }
        let mut results = [first.operand(0), second.operand(0)];
        let is_reversed = match self.destinations[self.code.units(results[0]).start] {
            Operand::Virtual { offset, .. } => offset % 2 == 1,
            _ => selects[0] > selects[1],
        };
        results.rotate_left(is_reversed.into());
        selects.rotate_left(is_reversed.into());
        let modifiers =
            Modifiers { neg, abs: neg, op_sel: selects[0], op_sel_hi: selects[1], ..Modifiers::default() };
        self.out.push(Inst::new(op, &operands[..=count]).with(modifiers).at(first.place));
        for half in 0..2 {
            self.out.push(Inst::new(COPY, &[results[half], pair.word(half as u8)]).at(first.place));
            self.halves.insert(results[half], (pair.word(half as u8), results[1 - half], None));
        }
    }

    fn pair(&mut self, insts: &[Inst]) {
        let mut keys: Vec<_> = insts.iter().map(key).collect();
        let positions: FxHashMap<_, _> =
            keys.iter().enumerate().filter_map(|(position, key)| Some(((*key)?, position))).collect();
        let mut candidates =
            (0..insts.len()).filter(|&position| keys[position].is_some()).collect::<Vec<_>>().into_iter();
        for (position, inst) in insts.iter().enumerate() {
            if candidates.as_slice().first() == Some(&position) {
                candidates.next();
            }
            let Some((op, neg, words)) = keys[position].take() else {
                self.out.extend(key(inst).is_none().then_some(*inst));
                continue;
            };
            // Each operand that has another half may take that, or serve both.
            let mates = words.map(|word| self.half(word).map_or(word, |half| half.1));
            let possible =
                (0..3).fold(0, |bits, source| bits | u8::from(mates[source] != words[source]) << source);
            let choices = (1..8u8).rev().filter(|choice| choice & !possible == 0);
            let led = choices.filter_map(|choice| {
                positions.get(&(
                    op,
                    neg,
                    [0, 1, 2]
                        .map(|source| if choice >> source & 1 != 0 { mates[source] } else { words[source] }),
                ))
            });
            let near = candidates
                .as_slice()
                .iter()
                .take(4 * WINDOW)
                .filter(|&&other| keys[other].is_some_and(|key| key.0 == op))
                .take(WINDOW);
            let partner = led.chain(near).find_map(|&other| {
                let (.., others) = keys[other].filter(|key| (key.0, key.1) == (op, neg))?;
                self.fits((inst, words), (&insts[other], others), self.run + position as u32)
                    .then_some((other, others))
            });
            match partner {
                Some((other, others)) => {
                    keys[other] = None;
                    self.join(inst, &insts[other], (op, neg, words), others);
                }
                None => self.out.push(*inst),
            }
        }
        self.run += insts.len() as u32;
    }
}

pub fn pair_floats(code: &mut Code) {
    if !V_PK_ADD_F32.row().is_in(code.family) || code.insts().filter_map(key).nth(1).is_none() {
        return;
    }
    let mut definitions = vec![0; code.unit_count()];
    let destinations = super::Uses::new(code).destinations;
    for (inst, number) in code.insts().zip(0..).filter(|pair| pair.0.op != PASS) {
        inst.results().iter().for_each(|&result| definitions[code.units(result)].fill(number));
    }
    let mut blocks = std::mem::take(&mut code.blocks);
    let mut pairer =
        Pairer { code, halves: FxHashMap::default(), definitions, destinations, run: 0, out: Vec::new() };
    for block in &mut blocks {
        block
            .insts
            .split_inclusive(|inst| inst.writes_exec() || inst.op == S_SETREG_B32)
            .for_each(|run| pairer.pair(run));
        block.insts = std::mem::take(&mut pairer.out);
    }
    code.blocks = blocks;
}
