//! Loads and stores: finding where each lane's access lies, and moving its bytes.

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::Step;
use crate::checks::shadow::Kind;
use crate::memory::{DISCARDED, Region, Space, same_allocation};
use crate::program::registers::{CHUNK, MOST_LANES, Operand};
use crate::program::{Access, Lanes, Mode, Piece};

/// Lanes whose accesses all lie in one region.
pub struct Group<'m> {
    pub region: Region<'m>,
    pub lanes: Lanes,
    /// The offsets in the allocation between which they lie.
    pub extent: Range<u64>,
}

impl Access {
    pub(super) fn kind(&self, writes: bool) -> Kind {
        match (self.mode, writes) {
            (Mode::Atomic(_), false) => Kind::AtomicRead,
            (Mode::Atomic(_), true) => Kind::AtomicWrite,
            (_, false) => Kind::Read,
            (_, true) => Kind::Write,
        }
    }
}

/// Gives whether every address is that of one of `words`.
#[inline(always)]
fn gather(words: &[AtomicU32], start: u64, addresses: &[u64; CHUNK], values: &mut [u32; CHUNK]) -> bool {
    for (value, address) in values.iter_mut().zip(addresses) {
        // An address that is not aligned turns into an index that is far too large.
        let Some(word) = words.get(address.wrapping_sub(start).rotate_right(2) as usize) else {
            return false;
        };
        *value = word.load(Relaxed);
    }
    true
}

impl<'s> Step<'s, '_> {
    /// An access outside its allocation reads zero.
    #[inline(always)]
    pub(super) fn load(&mut self, access: &Access) {
        if access.mode != Mode::Plain {
            return self.load_atomic(access);
        }
        if !self.block.is_checked && self.gather_words(access) {
            return;
        }
        match self.locate(access) {
            Some(group) if self.block.is_checked && self.gather_words(access) => {
                self.check_load(access, &group)
            }
            Some(group) => self.load_group(access, &group),
            None => self.load_scattered(access),
        }
    }

    /// The commonest load, by all the lanes of a wave from one buffer. Gives whether it was that.
    #[inline(always)]
    fn gather_words(&mut self, access: &Access) -> bool {
        let is_full = self.active.size() == self.file.chunks * CHUNK;
        if !access.is_of_words || !is_full || self.file.uniform(access.address).is_some() {
            return false;
        }
        let first = u64::chunk(self.file, access.address, 0)[0];
        let Some(region) = self.memories.region(first).filter(|region| region.space() != Space::Stack) else {
            return false;
        };
        let first_word = region.start.div_ceil(4);
        let last_start = (region.end / 4 + 1).saturating_sub(access.size / 4);
        let mut is_inside = true;
        for piece in &access.pieces {
            let words = region.allocation.bytes.words().get((piece.offset / 4) as usize..);
            let Some(words) = words.and_then(|words| words.get(first_word as usize..last_start as usize))
            else {
                return false;
            };
            self.file.load_into(
                piece.register,
                access.address,
                #[inline(always)]
                |addresses, values| {
                    is_inside &= gather(words, region.base + 4 * first_word, addresses, values)
                },
            );
        }
        is_inside
    }

    /// The running lanes, if their accesses are aligned and lie in one region.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "these loops compile to vector instructions")]
    fn locate(&self, access: &Access) -> Option<Group<'s>> {
        let first = self.get(access.address, self.active.lowest());
        let mut lowest = first;
        let mut highest = first;
        let mut any_bits = first;
        if self.file.uniform(access.address).is_none() {
            for chunk in 0..self.file.chunks {
                let addresses = u64::chunk(self.file, access.address, chunk);
                let mask = u64::from(self.active.in_chunk(chunk));
                for lane in 0..CHUNK {
                    let address = if mask & 1 << lane != 0 { addresses[lane] } else { first };
                    lowest = lowest.min(address);
                    highest = highest.max(address);
                    any_bits |= address;
                }
            }
        }
        let region = self.memories.region(first)?;
        let is_sound = region.holds(lowest, access.size)
            && region.holds(highest, access.size)
            && any_bits & (access.alignment - 1) == 0;
        is_sound.then(|| Group {
            region,
            lanes: self.active,
            extent: lowest - region.base..highest - region.base + access.size,
        })
    }

    /// Reports the lanes that are at fault, and gives `each` the rest, region by region.
    #[inline(never)]
    pub(super) fn for_each_group(
        &mut self,
        access: &Access,
        writes: bool,
        mut each: impl FnMut(&mut Self, &Group<'s>),
    ) {
        let addresses = self.read(access.address);
        let mut left = self.active;
        while !left.is_empty() {
            let first = addresses[left.lowest()];
            let together = left.having(|lane| same_allocation(addresses[lane], first));
            left = left - together;
            let region = self.memories.region(first);
            let lanes = together
                .having(|lane| region.is_some_and(|region| region.holds(addresses[lane], access.size)));
            if self.block.is_checked && !same_allocation(first, DISCARDED) {
                for lane in (together - lanes) - self.marks.lanes(access.address) {
                    self.report_stray(lane, addresses[lane], access.size, access.site, access.kind(writes));
                }
                for lane in lanes.having(|lane| addresses[lane] & (access.alignment - 1) != 0) {
                    let loc = self.loc(access.site);
                    self.report_misaligned(
                        lane,
                        addresses[lane],
                        access.alignment,
                        loc,
                        access.kind(writes).verb(),
                    );
                }
            }
            let offsets = |base: u64| lanes.map(move |lane| addresses[lane] - base);
            if let Some(region) = region
                && let Some((lowest, highest)) = offsets(region.base).min().zip(offsets(region.base).max())
            {
                each(self, &Group { region, lanes, extent: lowest..highest + access.size });
            }
        }
    }

    #[inline(never)]
    pub(super) fn load_scattered(&mut self, access: &Access) {
        self.require_address(access);
        for piece in &access.pieces {
            self.file.set_all(piece.register, 0, self.only(self.active));
            self.marks.clear(piece.register, self.active);
        }
        self.for_each_group(access, false, |step, group| step.load_group(access, group));
    }

    #[inline(never)]
    fn load_group(&mut self, access: &Access, group: &Group<'s>) {
        let Group { region, lanes, .. } = *group;
        let bytes = &region.allocation.bytes;
        let active = self.only(lanes);
        if let Some(address) =
            self.file.uniform(access.address).filter(|_| region.allocation.lane_stride == 0)
        {
            for &Piece { register, offset, size } in &access.pieces {
                self.file.set_all(register, bytes.read(region.position(address + offset, 0), size), active);
            }
        } else {
            let addresses = self.read(access.address);
            let mut values = [0; MOST_LANES];
            for &Piece { register, offset, size } in &access.pieces {
                for lane in lanes {
                    values[lane] = bytes.read(region.position(addresses[lane] + offset, lane), size);
                }
                self.file.write(register, &values, active);
            }
        }
        if self.block.is_checked {
            self.check_load(access, group);
        }
    }

    /// An access outside its allocation writes nothing.
    #[inline(always)]
    pub(super) fn store(&mut self, access: &Access) {
        if let Mode::Atomic(_) = access.mode {
            return self.store_atomic(access);
        }
        self.poll.note_effect();
        self.require_address(access);
        match self.locate(access) {
            Some(group) => self.store_group(access, &group),
            None => self.for_each_group(access, true, |step, group| step.store_group(access, group)),
        }
    }

    #[inline(never)]
    pub(super) fn store_group(&mut self, access: &Access, group: &Group<'s>) {
        if self.block.is_checked {
            self.check_store(access, group);
        } else {
            self.write_lanes(access, group.region, group.lanes);
        }
    }

    pub(super) fn write_lanes(&self, access: &Access, region: Region<'_>, lanes: Lanes) {
        let bytes = &region.allocation.bytes;
        if access.is_of_words
            && region.allocation.lane_stride == 0
            && let [Piece { register, .. }] = access.pieces[..]
            && self.file.uniform(access.address).or(self.file.uniform(register)).is_none()
        {
            for chunk in 0..self.file.chunks {
                let addresses = u64::chunk(self.file, access.address, chunk);
                let values = u32::chunk(self.file, register, chunk);
                for lane in Lanes(lanes.in_chunk(chunk).into()) {
                    bytes.write(
                        (addresses[lane % CHUNK] - region.base) as usize,
                        4,
                        values[lane % CHUNK].into(),
                    );
                }
            }
            return;
        }
        for lane in lanes {
            let at = region.position(self.get(access.address, lane), lane);
            for &Piece { register, offset, size } in &access.pieces {
                bytes.write(at + offset as usize, size, self.get(register, lane));
            }
        }
    }

    #[inline(always)]
    pub(super) fn require_address(&mut self, access: &Access) {
        if !self.marks.is_empty() {
            self.require_defined(access.address, self.loc(access.site), "as an address");
        }
    }
}
