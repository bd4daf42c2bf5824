//! Gives each virtual register its place, one bank after another.
//!
//! Each word has the [spans](spans) in which it is live. Copies join registers into [groups](groups) wherever those
//! agree, and each group takes the first registers that are free for all its spans. What does not fit is spilled.

mod groups;
mod occupancy;
mod spans;
mod spill;

use std::cmp::Reverse;

use groups::{Group, Groups};
use occupancy::Occupancy;

use crate::abi::Limits;
use crate::isa::{self, Family};
use crate::machine::{Bank, Code, Operand};

/// What a round of spilling leaves free for its temporaries.
const MARGIN: u32 = 4;

/// Whether all had room. Without `may_spill`, vector registers stay out of memory.
pub fn allocate(code: &mut Code, limits: &Limits, may_spill: bool) -> bool {
    let vectors = limits.registers.min(isa::VECTORS);
    let scalars = if code.family == Family::Cdna { 102 } else { 106 };
    let mut spiller = spill::Spiller::new(limits.registers - vectors);
    for (bank, count) in
        [(Bank::Scalar, scalars), (Bank::Accumulator, limits.registers - vectors), (Bank::Vector, vectors)]
    {
        if !code.virtuals.iter().any(|own| own.bank == bank) {
            continue;
        }
        let reserved = if bank == Bank::Vector { spiller.lane_registers() } else { 0 };
        let mut groups = Groups::new(code, bank);
        let mut round = 0;
        while !assign(&mut groups.all, bank, count, reserved, round > 0) {
            if bank != Bank::Scalar && !may_spill {
                return false;
            }
            round += 1;
            // Each round leaves more room, so that few are needed.
            if assign(&mut groups.all, bank, count.saturating_sub(MARGIN * round), reserved, true) {
                break;
            }
            if !spiller.spill(code, &groups, bank) {
                return false;
            }
            groups = Groups::new(code, bank);
        }
        let first = [0, isa::VECTOR, isa::ACCUMULATOR][bank as usize];
        for operand in
            code.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(|inst| inst.operands_mut())
        {
            if let Some((group, offset)) = groups.find(*operand) {
                *operand = Operand::register(
                    first + groups.all[group].register.unwrap_or(0) + u16::from(offset),
                    operand.count(),
                );
            }
        }
        if bank == Bank::Accumulator {
            let end = |group: &Group| {
                group.register.map_or(0, |register| u32::from(register) + group.words.len() as u32)
            };
            spiller.next_accumulator = groups.all.iter().map(end).max().unwrap_or(0);
        }
    }
    true
}

/// Whether all found room among `count` registers, of which `reserved` after the first are taken.
fn assign(groups: &mut [Group], bank: Bank, count: u32, reserved: u32, is_tight: bool) -> bool {
    let mut order: Vec<_> = groups.iter_mut().filter(|group| group.start() != u32::MAX).collect();
    // Wide ones go first, since narrow ones fill the gaps. When some must lose, those that are used least go last.
    order.sort_by_cached_key(|group| {
        let width = group.words.len();
        let rank = if is_tight { (width < 8, Reverse(group.density())) } else { (false, Reverse(0)) };
        (group.fixed.is_none(), !group.is_brief, rank, Reverse(width), group.start())
    });
    let length = order
        .iter()
        .flat_map(|group| &group.words)
        .filter_map(|spans| spans.last())
        .map(|span| span.end)
        .max();
    let mut occupancy = Occupancy::new(length.unwrap_or(0) + 1);
    let mut fits = true;
    for group in order {
        let width = group.words.len() as u32;
        let mut blocked = occupancy::Set::default();
        for (spans, word) in group.words.iter().zip(0..) {
            let mut taken = spans
                .iter()
                .fold(occupancy::Set::default(), |all, span| all | occupancy.during(span.start, span.end));
            (1..=reserved).for_each(|register| taken = taken | occupancy::Set::of(register));
            blocked = blocked | taken.lowered(word);
        }
        let vcc = u32::from(isa::VCC);
        let register = match group.fixed {
            Some(fixed) => Some(u32::from(fixed) % isa::VECTORS),
            None if bank == Bank::Scalar && group.prefers_vcc && !blocked.has(vcc) => Some(vcc),
            None => blocked.first_free(group.alignment).filter(|first| first + width <= count),
        };
        group.register = register.map(|register| register as u16);
        fits &= register.is_some();
        for (spans, register) in register.into_iter().flat_map(|first| group.words.iter().zip(first..)) {
            spans.iter().for_each(|span| occupancy.take(span.start, span.end, register));
        }
    }
    fits
}
