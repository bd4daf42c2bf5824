//! Puts each operand where its instruction can take it, within the limits on scalars and literals.

use smallvec::SmallVec;

use super::Selector;
use crate::isa::{self, Encoding, Family, Flags, Opcode, inline_code};
use crate::machine::{Bank, Inst, Marks, Modifiers, Operand};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Word {
    Undefined,
    Constant(u32),
    /// A word of a virtual register.
    Register(u32, u8),
}

pub type Words = SmallVec<[Word; 4]>;

pub const ZERO: Word = Word::Constant(0);

pub fn words_of(operand: Operand) -> Words {
    let Operand::Virtual { number, offset, count } = operand else { return Words::new() };
    (offset..offset + count).map(|word| Word::Register(number, word)).collect()
}

/// An operand of an ALU instruction.
#[derive(Clone, Copy)]
pub struct Source {
    pub words: [Word; 2],
    pub neg: bool,
    pub abs: bool,
}

impl From<Word> for Source {
    fn from(word: Word) -> Self {
        Self { words: [word, ZERO], neg: false, abs: false }
    }
}

impl From<u32> for Source {
    fn from(bits: u32) -> Self {
        Word::Constant(bits).into()
    }
}

impl From<&[Word]> for Source {
    fn from(words: &[Word]) -> Self {
        Self { words: [words[0], words.get(1).copied().unwrap_or(ZERO)], neg: false, abs: false }
    }
}

impl From<&Words> for Source {
    fn from(words: &Words) -> Self {
        words[..].into()
    }
}

impl std::ops::Neg for Source {
    type Output = Self;

    fn neg(self) -> Self {
        Self { neg: !self.neg, ..self }
    }
}

/// The bits of words that are all constant. An undefined one is zero.
pub fn constant_of(words: &[Word]) -> Option<u64> {
    words.iter().rev().try_fold(0, |bits: u64, word| match *word {
        Word::Constant(word) => Some(bits << 32 | u64::from(word)),
        Word::Undefined => Some(bits << 32),
        Word::Register(..) => None,
    })
}

/// Makes sources of anything that can be one.
macro_rules! sources {
    ($($source:expr),* $(,)?) => { &[$($crate::select::operands::Source::from($source)),*] };
}
pub(super) use sources;

impl Selector<'_> {
    pub(super) fn new_register(&mut self, bank: Bank, words: u8) -> Operand {
        let operand = self.code.new_virtual(bank, words);
        let depth = self.control.loops.len() as u8;
        self.code.virtual_mut(operand).into_iter().for_each(|new| new.depth = depth);
        operand
    }

    pub(super) fn exec(&self) -> Operand {
        Operand::register(isa::EXEC, self.family.mask_words())
    }

    /// Of the rows for one word and for two, the one for a mask.
    pub(super) fn for_masks(&self, rows: [Opcode; 2]) -> Opcode {
        rows[usize::from(self.family.mask_words()) - 1]
    }

    pub(super) fn bank(&self, word: Word) -> Option<Bank> {
        if let Word::Register(number, _) = word {
            Some(self.code.virtuals[number as usize].bank)
        } else {
            None
        }
    }

    pub(super) fn is_vector(&self, word: Word) -> bool {
        self.bank(word).is_some_and(|bank| bank != Bank::Scalar)
    }

    /// The registers that words are, if they already lie side by side in that bank.
    pub(super) fn in_place(&self, words: &[Word], bank: Bank) -> Option<Operand> {
        let Word::Register(number, offset) = words[0] else { return None };
        let count = words.len() as u8;
        let is_run = words.iter().zip(offset..).all(|(&word, offset)| word == Word::Register(number, offset));
        let fits = self.bank(words[0]) == Some(bank) && offset % self.code.alignment(bank, count) == 0;
        (is_run && fits).then_some(Operand::Virtual { number, offset, count })
    }

    /// What moves a word to a register. A vector word that goes to a scalar one must be the same in all lanes.
    pub(super) fn copy(op: Opcode, to: Operand, from: Word) -> Option<Inst> {
        let source = match from {
            Word::Undefined => return None,
            Word::Constant(bits) => Operand::Literal(bits),
            Word::Register(number, offset) => Operand::Virtual { number, offset, count: 1 },
        };
        Some(Inst::new(op, &[to, source]))
    }

    /// A register of its own that starts with these words, for an instruction to update.
    pub(super) fn fresh(&mut self, words: &[Word], bank: Bank) -> Operand {
        let operand = self.new_register(bank, words.len() as u8);
        for (&word, index) in words.iter().zip(0..) {
            let word = self.reachable(word, bank);
            Self::copy(isa::COPY, operand.word(index), word).into_iter().for_each(|copy| self.emit(copy));
        }
        operand
    }

    /// An accumulator reaches a scalar, and a constant an accumulator, by way of a vector register.
    pub(super) fn reachable(&mut self, word: Word, bank: Bank) -> Word {
        let is_far = match word {
            Word::Constant(_) => bank == Bank::Accumulator,
            _ => (self.bank(word), bank) == (Some(Bank::Accumulator), Bank::Scalar),
        };
        if is_far { words_of(self.tuple(&[word], Bank::Vector))[0] } else { word }
    }

    /// Registers of a bank that hold these words. A copy is shared, and made outside the loops that it need not be in.
    pub(super) fn tuple(&mut self, words: &[Word], bank: Bank) -> Operand {
        if let Some(operand) = self.in_place(words, bank) {
            return operand;
        }
        let key = (bank, Words::from_slice(words));
        if let Some(&(operand, ..)) =
            self.copies.get(&key).filter(|copy| self.regions.get(copy.1) == Some(&copy.2))
        {
            return operand;
        }
        let words: Words = words.iter().map(|&word| self.reachable(word, bank)).collect();
        let depth_of = |word: &Word| {
            if let Word::Register(number, _) = *word { self.code.virtuals[number as usize].depth } else { 0 }
        };
        // An accumulator's copy would hold a second register for as long.
        let is_brief = words.iter().any(|&word| self.bank(word) == Some(Bank::Accumulator));
        let depth = words.iter().map(depth_of).max().unwrap_or(0);
        let outside = self.control.loops.get(usize::from(depth)).copied().filter(|_| !is_brief);
        let (block, region) = outside.unwrap_or((self.code.blocks.len() - 1, self.regions.len() - 1));
        let operand = self.code.new_virtual(bank, words.len() as u8);
        if let Some(new) = self.code.virtual_mut(operand) {
            new.constant = constant_of(&words).filter(|_| words.len() <= 2);
            new.depth = if outside.is_some() { depth } else { self.control.loops.len() as u8 };
        }
        let copies = words
            .iter()
            .zip(0..)
            .filter_map(|(&word, index)| Self::copy(isa::COPY, operand.word(index), word));
        let place = self.place;
        let insts = &mut self.code.blocks[block].insts;
        // Nothing may come between glued instructions.
        let end =
            insts.iter().rposition(|inst| !inst.marks.contains(Marks::GLUED)).map_or(0, |last| last + 1);
        insts.splice(end..end, copies.map(|copy| copy.at(place)));
        self.copies.insert(key, (operand, region, self.regions[region]));
        operand
    }

    /// An operand of a scalar instruction. `literal` is the one that the instruction has so far.
    pub(super) fn scalar(&mut self, words: &[Word], literal: &mut Option<u32>) -> Operand {
        let bits = constant_of(words);
        match (bits.and_then(|bits| inline_code(if words.len() == 2 { b'S' } else { b's' }, bits)), bits) {
            (Some(code), _) => Operand::Inline(code),
            (_, Some(bits)) if words.len() == 1 && *literal.get_or_insert(bits as u32) == bits as u32 => {
                Operand::Literal(bits as u32)
            }
            _ => self.tuple(words, Bank::Scalar),
        }
    }

    fn width(&self, letter: u8) -> usize {
        if letter == b'm' {
            self.family.mask_words().into()
        } else {
            1 + usize::from(letter.is_ascii_uppercase())
        }
    }

    fn results_for(&mut self, op: Opcode) -> SmallVec<[Operand; 6]> {
        let row = op.row();
        let result = |&letter: &u8| {
            let bank = if matches!(letter, b's' | b'S' | b'm') { Bank::Scalar } else { Bank::Vector };
            let result = self.new_register(bank, self.width(letter) as u8);
            self.code.virtual_mut(result).into_iter().for_each(|new| new.prefers_vcc = letter == b'm');
            result
        };
        row.signature[..row.results].iter().map(result).collect()
    }

    pub(super) fn salu(&mut self, op: Opcode, sources: &[Source]) -> Words {
        let mut operands = self.results_for(op);
        let words = operands.first().map_or(Words::new(), |&result| words_of(result));
        let mut literal = None;
        for (source, &letter) in sources.iter().zip(op.row().sources()) {
            operands.push(self.scalar(&source.words[..self.width(letter)], &mut literal));
        }
        self.emit(Inst::new(op, &operands));
        words
    }

    /// Binds the last instruction to the next.
    pub(super) fn glue(&mut self) {
        self.last().marks |= Marks::GLUED;
    }

    pub(super) fn valu(&mut self, op: Opcode, sources: &[Source]) -> Words {
        self.valu_with(op, sources, Modifiers::default());
        words_of(self.last().operand(0))
    }

    /// Makes a vector instruction, which is then [`Self::last`].
    pub(super) fn valu_with(&mut self, mut op: Opcode, sources: &[Source], mut modifiers: Modifiers) {
        let mut sources = SmallVec::<[Source; 3]>::from_slice(sources);
        // Only the first operand of a short form can be a scalar or a constant.
        if let [first, second] = sources[..]
            && self.is_vector(first.words[0])
            && !self.is_vector(second.words[0])
            && let Some(reversed) = reversed(op)
        {
            op = reversed;
            sources.swap(0, 1);
        }
        for (position, source) in sources.iter_mut().enumerate() {
            // The literal of an `f64` takes no sign from the instruction.
            if let (b'F', Word::Constant(high)) = (op.row().sources()[position], source.words[1]) {
                let high = (high & !(u32::from(source.abs) << 31)) ^ u32::from(source.neg) << 31;
                *source = Source::from(&[source.words[0], Word::Constant(high)][..]);
            }
            modifiers.neg |= u8::from(source.neg) << position;
            modifiers.abs |= u8::from(source.abs) << position;
        }
        let row = op.row();
        let letters = row.sources();
        let is_short = row.has_short_form(self.family)
            && modifiers.neg | modifiers.abs | modifiers.op_sel == 0
            && !row.signature.contains(&b'm')
            && (row.encoding == Encoding::Short
                || sources.get(1).is_none_or(|second| self.is_vector(second.words[0])));
        let takes_literal = is_short || self.family != Family::Cdna;
        let is_narrow_bus = self.family == Family::Cdna
            || [isa::V_LSHLREV_B64, isa::V_LSHRREV_B64, isa::V_ASHRREV_I64].contains(&op);
        let mut room = (2 - usize::from(is_narrow_bus))
            .saturating_sub(usize::from([isa::V_DIV_FMAS_F32, isa::V_DIV_FMAS_F64].contains(&op)));
        let mut placed = [Operand::None; 3];
        // Those that must be scalars take their room first.
        let must_be_scalar = |position: &usize| matches!(letters[*position], b'm' | b's' | b'k');
        let (first, rest): (SmallVec<[usize; 3]>, SmallVec<[usize; 3]>) =
            (0..sources.len()).partition(must_be_scalar);
        for position in first.into_iter().chain(rest) {
            let letter = letters[position];
            let words = &sources[position].words[..self.width(letter)];
            let bits = constant_of(words);
            let literal = bits.and_then(|bits| match letter {
                b'F' => (bits as u32 == 0).then_some((bits >> 32) as u32),
                b'A' | b'P' | b'm' | b's' => None,
                _ => Some(bits as u32),
            });
            let literal = literal.map(Operand::Literal).filter(|own| {
                placed.iter().all(|other| other == own || !matches!(other, Operand::Literal(_)))
            });
            let is_scalar = !words.iter().any(|&word| self.is_vector(word));
            let known = if is_scalar { self.in_place(words, Bank::Scalar) } else { None };
            let is_shared = [literal, known].iter().flatten().any(|own| placed.contains(own));
            placed[position] = match (letter, bits.and_then(|bits| inline_code(letter, bits)), literal) {
                (b'v' | b'V', ..) => self.tuple(words, Bank::Vector),
                (b'k', _, Some(literal)) => literal,
                (_, Some(code), _) if letter != b'm' => Operand::Inline(code),
                (b'm' | b's', ..) => self.tuple(words, Bank::Scalar),
                _ if !is_scalar || room == 0 && !is_shared => self.tuple(words, Bank::Vector),
                (_, _, Some(literal)) if takes_literal => literal,
                _ => self.tuple(words, Bank::Scalar),
            };
            let is_on_bus = self
                .code
                .virtual_of(placed[position])
                .map_or(matches!(placed[position], Operand::Literal(_)), |own| own.bank == Bank::Scalar);
            room = room.saturating_sub(usize::from(is_on_bus && !is_shared));
        }
        let mut operands = self.results_for(op);
        operands.extend_from_slice(&placed[..sources.len()]);
        // Only RDNA 3 reads a long product's operands after it has begun to write.
        let is_early = row.has(Flags::EARLY) && self.family == Family::Rdna3;
        self.emit(Inst::new(op, &operands).with(modifiers).marked(if is_early {
            Marks::EARLY
        } else {
            Marks::empty()
        }));
    }

    /// Makes the last instruction update a register that starts as these words.
    pub(super) fn update_last(&mut self, old: &[Word]) -> Words {
        let mut inst =
            self.code.blocks.last_mut().and_then(|block| block.insts.pop()).expect("one has just been made");
        let result = self.fresh(old, Bank::Vector);
        inst.operands_mut()[0] = result;
        self.emit(inst.marked(Marks::UPDATES));
        words_of(result)
    }
}

/// The instruction that gives the same with its two operands swapped.
fn reversed(op: Opcode) -> Option<Opcode> {
    match op {
        _ if op.row().has(Flags::COMMUTES) => Some(op),
        isa::V_SUB_U32 => Some(isa::V_SUBREV_U32),
        isa::V_SUB_F32 => Some(isa::V_SUBREV_F32),
        _ => None,
    }
}
