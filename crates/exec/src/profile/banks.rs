//! The banks of workgroup memory. Each gives one word in a pass, to any number of lanes.

use lowtide_targets::chips::{BANK_BYTES, Chip};
use smallvec::SmallVec;

use super::{Addresses, Costs};

/// One instruction of one wave.
#[derive(Clone)]
pub struct BankAccess {
    pub banks: u32,
    /// Those of one lane.
    pub bytes: u32,
    pub is_write: bool,
    pub conflicts: u32,
    /// Each lane with its phase and its offset in workgroup memory.
    pub lanes: Vec<[u32; 3]>,
}

impl BankAccess {
    /// The words that a lane at `offset` wants. A word's bank is its number modulo the count of banks.
    pub fn words(offset: u32, bytes: u32) -> std::ops::RangeInclusive<u32> {
        offset / BANK_BYTES..=offset.saturating_add(bytes - 1) / BANK_BYTES
    }
}

pub fn add(costs: &mut Costs, chip: &Chip, bytes: u32, is_write: bool, lanes: &Addresses) {
    let banks = chip.banks();
    // The low half of an address in workgroup memory is its offset.
    let placed =
        lanes.iter().map(|&(lane, address)| [lane, chip.bank_phase(lane, bytes, is_write), address as u32]);
    let mut wanted = SmallVec::<[(u32, u32, u32); 128]>::new();
    for [_, phase, offset] in placed.clone() {
        wanted.extend(BankAccess::words(offset, bytes).map(|word| (phase, word % banks, word)));
    }
    wanted.sort_unstable();
    wanted.dedup();
    let mut conflicts = 0;
    for phase in wanted.chunk_by(|a, b| a.0 == b.0) {
        let passes = phase.chunk_by(|a, b| a.1 == b.1).map(<[_]>::len).max().unwrap_or(1) as u32;
        costs.counts.bank_passes += u64::from(passes);
        conflicts += passes - 1;
    }
    costs.counts.bank_conflicts += u64::from(conflicts);
    if conflicts > costs.worst_access.as_ref().map_or(0, |worst| worst.conflicts) {
        costs.worst_access = Some(BankAccess { banks, bytes, is_write, conflicts, lanes: placed.collect() });
    }
}
