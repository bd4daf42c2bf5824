//! Loads and stores: finding where each lane's access lies, and moving its bytes.

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use multiversion::multiversion;

use super::Step;
use crate::checks::shadow::Kind;
use crate::memory::{DISCARDED, Region, same_allocation, same_region};
use crate::program::registers::{CHUNK, MOST_LANES, Operand, RegisterFile};
use crate::program::{Access, Lanes, Mode, Piece, Register};

/// Lanes whose accesses all lie in one region.
pub struct Group<'m> {
    pub region: Region<'m>,
    pub lanes: Lanes,
    /// The offsets in the allocation between which they lie.
    pub extent: Range<u64>,
}

impl<'m> Group<'m> {
    /// From the lowest that any lane accesses for this piece.
    #[inline(always)]
    fn words(&self, piece: &Piece) -> &'m [AtomicU32] {
        &self.region.allocation.bytes.words()[(self.extent.start + piece.offset) as usize / 4..]
    }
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

/// The least and the greatest of some lanes' addresses, of which `first` is one, and each bit that any has.
#[multiversion(targets(
    "x86_64+avx2+fma+bmi2+popcnt+avx512f+avx512bw+avx512dq+avx512vl",
    "x86_64+avx2+fma+bmi2+popcnt"
))]
fn extremes(file: &RegisterFile, addresses: Register, lanes: Lanes, first: u64) -> [u64; 3] {
    let [mut lowest, mut highest, mut any_bits] = [first; 3];
    for chunk in 0..file.chunks {
        let mask = u64::from(lanes.in_chunk(chunk));
        for (lane, &address) in u64::chunk(file, addresses, chunk).iter().enumerate() {
            let address = if mask & 1 << lane != 0 { address } else { first };
            lowest = lowest.min(address);
            highest = highest.max(address);
            any_bits |= address;
        }
    }
    [lowest, highest, any_bits]
}

impl<'s> Step<'s, '_> {
    /// An access outside its allocation reads zero.
    #[inline(always)]
    pub(super) fn load(&mut self, terms: &Option<[Register; 3]>, access: &Access) {
        let mut addresses = access.address;
        let mut bytes = 0;
        if let &Some([base, index, shift]) = terms {
            match (self.file.uniform(index), self.file.uniform(shift)) {
                (Some(index), Some(shift)) => (addresses, bytes) = (base, index << (shift & 63)),
                _ => self.advance(access.address, [base, index, shift]),
            }
        }
        if !(access.is_of_words && access.mode == Mode::Plain && self.load_words(access, addresses, bytes)) {
            self.load_slowly(terms.filter(|_| addresses != access.address), access);
        }
    }

    /// `whole` has the pieces of all the `parts`. Those are loaded one by one unless it is the commonest load.
    pub fn load_merged(
        &mut self,
        terms: Option<[Register; 3]>,
        whole: &Access,
        parts: &[(Option<[Register; 3]>, Access)],
    ) {
        terms.into_iter().for_each(|terms| self.advance(whole.address, terms));
        if !self.load_words(whole, whole.address, 0) {
            parts.iter().for_each(|(terms, part)| self.load(terms, part));
        }
    }

    #[inline(always)]
    fn advance(&mut self, address: Register, terms: [Register; 3]) {
        let advance = |base: u64, index: u64, shift: u64| base.wrapping_add(index << (shift & 63));
        self.file.map(address, terms, self.only(self.active), advance);
    }

    #[inline(never)]
    fn load_slowly(&mut self, terms: Option<[Register; 3]>, access: &Access) {
        terms.into_iter().for_each(|terms| self.advance(access.address, terms));
        if access.mode != Mode::Plain {
            return self.load_atomic(access);
        }
        match self.locate(access) {
            Some(group) => self.load_group(access, &group),
            None => self.load_scattered(access),
        }
    }

    /// The commonest load, by all the lanes of a wave from one buffer. Gives whether it was that. The inner loop has no
    /// machine registers to spare for it.
    #[inline(never)]
    fn load_words(&mut self, access: &Access, addresses: Register, bytes: u64) -> bool {
        let Some(group) = self.locate_words(access, addresses, bytes) else { return false };
        for piece in &access.pieces {
            self.file.gather(piece.register, addresses, group.words(piece));
        }
        if self.block.is_checked {
            // A copy, so that the group stays in machine registers where nothing is checked.
            self.check_load(access, &Group { extent: group.extent.clone(), ..group });
        }
        true
    }

    /// All the lanes of a wave, if they access aligned words of one shared region, at `bytes` past their `addresses`.
    #[inline(always)]
    fn locate_words(&mut self, access: &Access, addresses: Register, bytes: u64) -> Option<Group<'s>> {
        if self.active != self.file.lanes {
            return None;
        }
        let survey = self.file.survey(addresses)?;
        let first = survey.lowest.wrapping_add(bytes);
        let size = u64::from(survey.span) + access.size;
        let is_aligned = (first | u64::from(survey.differing)) & (access.alignment.max(4) - 1) == 0;
        let region = self.memories.region(first)?;
        let start = first.wrapping_sub(region.base);
        let is_sound = is_aligned && region.holds(first, size) && region.allocation.lane_stride == 0;
        is_sound.then(|| Group { region, lanes: self.active, extent: start..start + size })
    }

    /// The running lanes, if their accesses are aligned and lie in one region.
    #[inline(always)]
    fn locate(&self, access: &Access) -> Option<Group<'s>> {
        let first = self.get(access.address, self.active.lowest());
        let [lowest, highest, any_bits] = match self.file.uniform(access.address) {
            Some(address) => [address; 3],
            None => extremes(self.file, access.address, self.active, first),
        };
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
            let together = left.having(|lane| same_region(addresses[lane], first));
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
        let whole = if access.is_of_words { self.locate_words(access, access.address, 0) } else { None };
        if let Some(group) = whole.as_ref().filter(|_| !self.block.is_checked) {
            for piece in &access.pieces {
                self.file.scatter(piece.register, access.address, group.words(piece));
            }
            return;
        }
        match whole.or_else(|| self.locate(access)) {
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
