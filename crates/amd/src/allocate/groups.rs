//! Joins the two sides of each copy, where one fits inside the other and they never hold different values.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::spans::{self, Spans};
use crate::isa;
use crate::machine::{Bank, Code, Operand};

#[derive(Default)]
pub struct Group {
    /// Empty once it is part of another.
    pub words: SmallVec<[Spans; 1]>,
    pub alignment: u8,
    pub fixed: Option<u16>,
    pub prefers_vcc: bool,
    pub is_brief: bool,
    pub constant: Option<u64>,
    /// How often it is named, with more for each loop around.
    uses: u64,
    pub register: Option<u16>,
}

impl Group {
    pub fn start(&self) -> u32 {
        self.words.iter().filter_map(|spans| spans.first()).map(|span| span.start).min().unwrap_or(u32::MAX)
    }

    /// What a spill would cost, for the room that it would make.
    pub fn density(&self) -> u64 {
        let room: u64 = self.words.iter().flatten().map(|span| u64::from(span.end - span.start)).sum();
        (self.uses << if self.constant.is_some() { 10 } else { 16 }) / room.max(1)
    }
}

pub struct Groups {
    pub all: Vec<Group>,
    /// For each virtual register of the bank, the one that it is inside, and where. A group's own is inside itself.
    parents: Vec<Option<(u32, u8)>>,
    /// For each that has a group, the group's position.
    numbers: Vec<u32>,
}

impl Groups {
    pub fn new(code: &Code, bank: Bank) -> Self {
        let mut spans = spans::of(code, bank);
        let count = code.virtuals.len();
        let mut groups = Self { all: Vec::new(), parents: vec![None; count], numbers: vec![0; count] };
        for (number, own) in code.virtuals.iter().enumerate().filter(|(_, own)| own.bank == bank) {
            groups.parents[number] = Some((number as u32, 0));
            groups.numbers[number] = groups.all.len() as u32;
            groups.all.push(Group {
                words: spans[own.first_unit as usize..][..own.words.into()]
                    .iter_mut()
                    .map(std::mem::take)
                    .collect(),
                alignment: code.alignment(bank, own.words),
                fixed: own.fixed,
                prefers_vcc: own.prefers_vcc,
                is_brief: own.is_brief,
                constant: own.constant,
                ..Group::default()
            });
        }
        let mut copies = Vec::new();
        for block in &code.blocks {
            for inst in &block.insts {
                for &operand in inst.operands() {
                    if let Some((group, _)) = groups.find(operand) {
                        groups.all[group].uses += u64::from(operand.count()) << (3 * block.depth.min(6));
                    }
                }
                if [isa::COPY, isa::PASS].contains(&inst.op) && groups.find(inst.operand(0)).is_some() {
                    copies.push((Reverse(block.depth), inst.operand(0), inst.operand(1)));
                }
            }
        }
        copies.sort_by_key(|copy| copy.0);
        copies.into_iter().for_each(|(_, to, from)| _ = groups.join(to, from));
        groups
    }

    fn root(&self, operand: Operand) -> Option<(u32, u8)> {
        let Operand::Virtual { mut number, mut offset, .. } = operand else { return None };
        loop {
            let (parent, inside) = (*self.parents.get(number as usize)?)?;
            if parent == number {
                return Some((number, offset));
            }
            (number, offset) = (parent, offset + inside);
        }
    }

    /// The group of an operand of this bank, and its first word there.
    pub fn find(&self, operand: Operand) -> Option<(usize, u8)> {
        self.root(operand).map(|(root, offset)| (self.numbers[root as usize] as usize, offset))
    }

    fn join(&mut self, to: Operand, from: Operand) -> Option<()> {
        let mut sides = [self.root(to)?, self.root(from)?];
        let position = |root: u32| self.numbers[root as usize] as usize;
        // Of two as wide, the more used stays, which keeps the way to it short.
        sides.sort_by_key(|side| (self.all[position(side.0)].words.len(), self.all[position(side.0)].uses));
        let [(part_root, part_word), (whole_root, whole_word)] = sides;
        let [part, whole] = self.all.get_disjoint_mut([position(part_root), position(whole_root)]).ok()?;
        let offset = whole_word.checked_sub(part_word).filter(|offset| offset % part.alignment == 0)?;
        let is_vcc = |group: &Group| group.fixed == Some(isa::VCC);
        if part.fixed.or(whole.fixed).is_some() {
            // A mask that must end up in VCC takes it if it is free, which makes the copy idle.
            part.prefers_vcc |= is_vcc(whole) && offset == 0;
            return None;
        }
        let is_same_width = part.words.len() == whole.words.len();
        let shared = whole.words.get_mut(offset.into()..usize::from(offset) + part.words.len())?;
        if part.is_brief
            || whole.is_brief
            || shared.iter().zip(&part.words).any(|(own, other)| spans::conflict(own, other))
        {
            return None;
        }
        for (own, mut other) in shared.iter_mut().zip(std::mem::take(&mut part.words)) {
            if other.len() > own.len() {
                std::mem::swap(own, &mut other);
            }
            other.into_iter().for_each(|span| spans::add(own, span));
        }
        whole.prefers_vcc |= part.prefers_vcc && is_same_width;
        whole.constant = None;
        whole.uses += part.uses;
        self.parents[part_root as usize] = Some((whole_root, offset));
        Some(())
    }
}
