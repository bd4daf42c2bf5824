//! Machine code, from selection until it is encoded: blocks in their final order, with virtual registers at first.

use std::ops::Range;

use lowtide_targets::chips::Chip;

use crate::isa::{self, Family, Flags, Opcode, Row};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Bank {
    Scalar,
    Vector,
    Accumulator,
}

/// A run of registers that lie side by side.
#[derive(Clone, Copy)]
pub struct Virtual {
    pub bank: Bank,
    pub words: u8,
    /// The number of its first word among those of all.
    pub first_unit: u32,
    /// The register that the hardware puts it in or takes it from.
    pub fixed: Option<u16>,
    /// It is updated in place, and so is live from its first definition to its last use.
    pub is_variable: bool,
    /// It is a mask that a vector instruction writes, which is shorter with VCC.
    pub prefers_vcc: bool,
    /// It holds only this, so it can be made again in place of a spill.
    pub constant: Option<u64>,
    /// It is itself a spill's temporary.
    pub is_brief: bool,
    /// How many loops are around its definition.
    pub depth: u8,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Operand {
    #[default]
    None,
    Virtual {
        number: u32,
        offset: u8,
        count: u8,
    },
    Register {
        first: u16,
        count: u8,
    },
    /// A constant that has a code of its own.
    Inline(u8),
    /// A word after the instruction, or an immediate in it.
    Literal(u32),
    Label(u32),
    /// A half of the distance to a symbol, from the `s_getpc_b64` that was so many bytes before the literal.
    Symbol {
        symbol: Symbol,
        is_high: bool,
        after: u8,
    },
}

/// The number of one of the function's globals.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Symbol(pub u32);

impl Operand {
    pub const ZERO: Self = Self::Inline(128);

    pub const fn register(first: u16, count: u8) -> Self {
        Self::Register { first, count }
    }

    pub fn constant(bits: u32) -> Self {
        isa::inline_code(b'a', bits.into()).map_or(Self::Literal(bits), Self::Inline)
    }

    /// The registers that it names, once they are allocated.
    #[inline]
    pub fn registers(self) -> Range<usize> {
        match self {
            Self::Register { first, count } if first != isa::NULL => {
                first.into()..usize::from(first) + usize::from(count)
            }
            _ => 0..0,
        }
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Self::Register { first: isa::VECTOR.., .. })
    }

    pub fn overlaps(self, other: Self) -> bool {
        let own = self.registers();
        let other = other.registers();
        own.start < other.end && other.start < own.end
    }

    /// One of its words.
    pub fn word(self, index: u8) -> Self {
        match self {
            Self::Virtual { number, offset, .. } => {
                Self::Virtual { number, offset: offset + index, count: 1 }
            }
            Self::Register { first, .. } => Self::register(first + u16::from(index), 1),
            other => other,
        }
    }

    pub fn count(self) -> u8 {
        match self {
            Self::Virtual { count, .. } | Self::Register { count, .. } => count,
            _ => 0,
        }
    }
}

/// Each of the first five has a bit for each operand. The result's bit in `op_sel` is the fourth.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Modifiers {
    pub neg: u8,
    /// For a pair, it negates the upper half.
    pub abs: u8,
    pub op_sel: u8,
    pub op_sel_hi: u8,
    pub clamp: bool,
    /// The bits of LLVM's cache policy for the family, or an MFMA's `cbsz | abid << 3`.
    pub policy: u8,
    /// A buffer's load goes to LDS.
    pub to_lds: bool,
    /// An access's offset, the second word of a DPP instruction without its register, or an MFMA's `blgp`.
    pub offset: i32,
    pub is_dpp: bool,
    /// For a copy to LDS its alias scopes, and for an access of LDS those that it avoids.
    pub scopes: u8,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Default, Debug)]
    pub struct Marks: u8 {
        /// The next instruction takes the condition code, M0 or VCC from it, and must stay with it.
        const GLUED = 1;
        /// It keeps some of what its results held.
        const UPDATES = 1 << 1;
        /// It is a load that may be neither dropped nor moved past another access.
        const ORDERED = 1 << 2;
        /// It loads what nothing writes.
        const INVARIANT = 1 << 3;
        /// It is the first half of a dual instruction.
        const DUAL = 1 << 4;
        /// Its result may not share a register with an operand.
        const EARLY = 1 << 5;
        /// It moves a value to or from where it is spilled.
        const SPILL = 1 << 6;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Opcode,
    pub marks: Marks,
    count: u8,
    operands: [Operand; 6],
    pub modifiers: Modifiers,
    pub place: u32,
}

impl Inst {
    /// The results come first.
    pub fn new(op: Opcode, operands: &[Operand]) -> Self {
        let mut all = [Operand::None; 6];
        all[..operands.len()].copy_from_slice(operands);
        Self {
            op,
            marks: Marks::empty(),
            count: operands.len() as u8,
            operands: all,
            modifiers: Modifiers::default(),
            place: 0,
        }
    }

    pub fn immediate(op: Opcode, number: u32) -> Self {
        Self::new(op, &[Operand::Literal(number)])
    }

    pub fn with(self, modifiers: Modifiers) -> Self {
        Self { modifiers, ..self }
    }

    pub fn marked(self, marks: Marks) -> Self {
        Self { marks: self.marks | marks, ..self }
    }

    pub fn at(self, place: u32) -> Self {
        Self { place, ..self }
    }

    #[inline]
    pub fn row(&self) -> &'static Row {
        self.op.row()
    }

    #[inline]
    pub fn operands(&self) -> &[Operand] {
        &self.operands[..self.count.into()]
    }

    pub fn operands_mut(&mut self) -> &mut [Operand] {
        &mut self.operands[..self.count.into()]
    }

    /// One that it lacks is [`Operand::None`].
    pub fn operand(&self, position: usize) -> Operand {
        self.operands[position]
    }

    #[inline]
    pub fn results(&self) -> &[Operand] {
        &self.operands[..self.row().results]
    }

    #[inline]
    pub fn sources(&self) -> &[Operand] {
        &self.operands[self.row().results.min(self.count.into())..self.count.into()]
    }

    /// Its sources, and the results that it updates.
    #[inline]
    pub fn inputs(&self) -> &[Operand] {
        if self.marks.contains(Marks::UPDATES) { self.operands() } else { self.sources() }
    }

    pub fn target(&self) -> Option<usize> {
        if let Operand::Label(label) = self.operands[0] { Some(label as usize) } else { None }
    }

    pub fn writes_exec(&self) -> bool {
        self.results().iter().any(|result| result.registers().start == isa::EXEC.into())
            || [isa::S_AND_SAVEEXEC_B32, isa::S_AND_SAVEEXEC_B64].contains(&self.op)
    }

    pub fn copies_to_lds(&self) -> bool {
        self.modifiers.to_lds || self.row().has(Flags::TO_LDS)
    }

    pub fn has_effect(&self) -> bool {
        self.row().has(Flags::STAYS | Flags::STORES)
            || self.marks.contains(Marks::ORDERED)
            || self.copies_to_lds()
    }
}

#[derive(Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    /// How many loops it is in.
    pub depth: u8,
    /// If it starts a loop, that loop's last block.
    pub loop_end: Option<usize>,
    /// Where a lane can go next. The wave may go elsewhere first, for other lanes.
    pub lane_successors: smallvec::SmallVec<[usize; 2]>,
}

/// What the hardware gives a wave at its start, beyond the address of its arguments.
#[derive(Clone, Copy, Default)]
pub struct Inputs {
    pub has_arguments: bool,
    pub has_dispatch: bool,
    pub has_hidden_arguments: bool,
    pub block_ids: [bool; 3],
    /// The last axis whose thread id is read.
    pub last_thread_axis: u32,
    pub user_registers: u32,
}

pub struct Code {
    pub chip: &'static Chip,
    pub family: Family,
    /// A label is the position of its block.
    pub blocks: Vec<Block>,
    pub virtuals: Vec<Virtual>,
    pub inputs: Inputs,
    pub scratch_bytes: u32,
    /// How many scalar and how many vector registers were spilled.
    pub spills: [u32; 2],
}

impl Code {
    pub fn unit_count(&self) -> usize {
        self.virtuals.last().map_or(0, |last| last.first_unit as usize + usize::from(last.words))
    }

    pub fn new_virtual(&mut self, bank: Bank, words: u8) -> Operand {
        let first_unit = self.unit_count() as u32;
        let new = Virtual {
            bank,
            words,
            first_unit,
            fixed: None,
            is_variable: false,
            prefers_vcc: false,
            constant: None,
            is_brief: false,
            depth: 0,
        };
        self.virtuals.push(new);
        Operand::Virtual { number: self.virtuals.len() as u32 - 1, offset: 0, count: words }
    }

    #[inline]
    pub fn virtual_of(&self, operand: Operand) -> Option<&Virtual> {
        if let Operand::Virtual { number, .. } = operand {
            Some(&self.virtuals[number as usize])
        } else {
            None
        }
    }

    pub fn virtual_mut(&mut self, operand: Operand) -> Option<&mut Virtual> {
        if let Operand::Virtual { number, .. } = operand {
            Some(&mut self.virtuals[number as usize])
        } else {
            None
        }
    }

    /// The numbers of a virtual operand's words.
    #[inline]
    pub fn units(&self, operand: Operand) -> Range<usize> {
        let Operand::Virtual { number, offset, count } = operand else { return 0..0 };
        let first = self.virtuals[number as usize].first_unit as usize + usize::from(offset);
        first..first + usize::from(count)
    }

    /// What the first of so many registers must be a multiple of.
    pub fn alignment(&self, bank: Bank, words: u8) -> u8 {
        match (bank, words) {
            (_, ..=1) => 1,
            (Bank::Scalar, 3..) => 4,
            (Bank::Scalar, _) => 2,
            _ if self.family == Family::Cdna => 2,
            _ => 1,
        }
    }

    pub fn insts(&self) -> impl DoubleEndedIterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// Where the wave can go after a block.
    pub fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        let insts = &self.blocks[block].insts;
        let goes_on = !insts.last().is_some_and(|last| [isa::S_BRANCH, isa::S_ENDPGM].contains(&last.op));
        let targets = insts.iter().rev().map_while(Inst::target);
        targets.chain((goes_on && block + 1 < self.blocks.len()).then_some(block + 1))
    }

    /// Adds instructions to each block, each before a position there. The positions are in order.
    pub fn insert(&mut self, added: Vec<Vec<(usize, Inst)>>) {
        for (block, added) in self.blocks.iter_mut().zip(added).filter(|pair| !pair.1.is_empty()) {
            let mut insts = Vec::with_capacity(block.insts.len() + added.len());
            let mut done = 0;
            for (position, inst) in added {
                insts.extend_from_slice(&block.insts[std::mem::replace(&mut done, position)..position]);
                insts.push(inst);
            }
            insts.extend_from_slice(&block.insts[done..]);
            block.insts = insts;
        }
    }

    /// Runs a forward analysis until what each block starts with is stable. `join` gives whether it added anything.
    pub fn flow<S: Clone + Default>(
        &self,
        mut step: impl FnMut(usize, &S) -> S,
        join: impl Fn(&mut S, &S) -> bool,
    ) {
        let mut entries = vec![S::default(); self.blocks.len()];
        let mut pending: std::collections::BTreeSet<_> = (0..self.blocks.len()).collect();
        while let Some(block) = pending.pop_first() {
            let exit = step(block, &entries[block]);
            pending.extend(self.successors(block).filter(|&next| join(&mut entries[next], &exit)));
        }
    }
}

/// The instructions as they issue, each with its position: one, or the halves of a dual one.
pub fn issues(insts: &[Inst]) -> impl Iterator<Item = (usize, &[Inst])> {
    insts
        .split_inclusive(|inst| !inst.marks.contains(Marks::DUAL))
        .scan(0, |next, issue| Some((std::mem::replace(next, *next + issue.len()), issue)))
}

/// It has room for a few numbers after the registers'.
#[derive(Clone, Copy, Default)]
pub struct RegisterSet([u64; isa::REGISTERS / 64 + 1]);

impl RegisterSet {
    pub fn add(&mut self, operand: Operand) {
        operand.registers().for_each(|register| self.0[register / 64] |= 1 << (register % 64));
    }

    pub fn meets(&self, operand: Operand) -> bool {
        operand.registers().any(|register| self.0[register / 64] >> (register % 64) & 1 != 0)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(own, other)| own & other != 0)
    }

    pub fn is_empty(&self) -> bool {
        !self.intersects(self)
    }

    /// Gives whether it grew.
    pub fn join(&mut self, other: &Self) -> bool {
        let old = self.0;
        self.0 = std::array::from_fn(|word| old[word] | other.0[word]);
        old != self.0
    }
}
