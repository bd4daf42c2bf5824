//! What is remembered of accesses. Memory is cut into lines, and each has a short list of entries.
//!
//! An entry has a bit for each byte, and a formula for the thread that accessed it. So it is exact, and yet one
//! entry serves all the lanes of a coalesced access.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::order::copies::CopyKind;
use crate::program::{Lanes, Site};

pub const LINE_BYTES: u64 = 64;
/// Pages are small, since a block takes short rows from far apart.
const LINES_PER_PAGE: u64 = 4;
/// With this bit, the rest of an entry's time is the number of an asynchronous copy.
pub const BY_COPY: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    Read,
    AtomicRead,
    AtomicWrite,
    Write,
    /// A write that an unordered one has repeated, with the same value.
    Twin,
}

impl Kind {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::AtomicRead)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::Read => "reads",
            Self::AtomicRead => "atomically reads",
            Self::AtomicWrite => "atomically updates",
            Self::Write | Self::Twin => "writes",
        }
    }
}

/// One side of a race.
#[derive(Clone, Copy)]
pub struct Party {
    pub block: u64,
    pub site: Site,
    pub thread: u16,
    pub kind: Kind,
    /// It is an asynchronous copy that was not waited for in time.
    pub copy: Option<CopyKind>,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub bytes: u64,
    pub block: u64,
    pub time: u32,
    pub site: Site,
    /// Byte `n` was accessed by `span` threads from `first + stride * (n >> shift)` on.
    pub first: i16,
    pub stride: i16,
    pub shift: u8,
    pub span: u8,
    pub kind: Kind,
    /// It is an atomic whose scope ends at its block.
    pub is_local: bool,
}

pub type Line = SmallVec<[Entry; 1]>;

fn first_byte(bytes: u64) -> u32 {
    bytes.trailing_zeros()
}

fn last_byte(bytes: u64) -> u32 {
    63 - bytes.leading_zeros()
}

/// The bits of the bytes from `start` to `end` that lie in the line at `line`.
pub fn bytes_in(line: u64, start: u64, end: u64) -> u64 {
    let below = |address: u64| {
        1u64.checked_shl(address.saturating_sub(line).min(64) as u32).unwrap_or(0).wrapping_sub(1)
    };
    below(end) & !below(start)
}

impl Entry {
    pub fn new(block: u64, time: u32, site: Site, kind: Kind, is_local: bool) -> Self {
        Self { bytes: 0, block, time, site, first: 0, stride: 0, shift: 0, span: 1, kind, is_local }
    }

    #[inline]
    fn thread_of(&self, byte: u32) -> i16 {
        self.first.wrapping_add(self.stride.wrapping_mul((byte >> self.shift) as i16))
    }

    /// The first thread of the first of `bytes`.
    #[inline]
    pub fn thread(&self, bytes: u64) -> usize {
        self.thread_of(first_byte(bytes)) as usize
    }

    /// The threads at the two ends of `bytes`.
    #[inline]
    pub fn ends(&self, bytes: u64) -> [usize; 2] {
        [self.thread(bytes), self.thread_of(last_byte(bytes)) as usize]
    }

    /// The first run of `bytes` over which neither entry changes its thread.
    pub fn first_piece(&self, other: &Self, bytes: u64) -> u64 {
        let shift = |entry: &Self| if entry.stride == 0 { 6 } else { entry.shift };
        let size = 1 << shift(self).min(shift(other));
        let start = u64::from(first_byte(bytes)) & !(size - 1);
        bytes & bytes_in(0, start, start + size)
    }

    /// Whether the two have the same threads on `bytes`.
    #[inline]
    pub fn agrees_with(&self, other: &Self, bytes: u64) -> bool {
        let [first, last] = [first_byte(bytes), last_byte(bytes)];
        self.span == other.span
            && (self.shift == other.shift || (self.stride == 0 && other.stride == 0))
            && self.thread_of(first) == other.thread_of(first)
            && self.thread_of(last) == other.thread_of(last)
    }

    /// Takes in another entry, if one formula can serve both.
    #[inline]
    pub fn absorb(&mut self, other: &Self) -> bool {
        let key = |entry: &Self| (entry.site, entry.time, entry.kind, entry.block, entry.span, entry.shift);
        if key(self) != key(other) {
            return false;
        }
        if !self.agrees_with(other, other.bytes) {
            let element = |entry: &Self| {
                let element = first_byte(entry.bytes) >> entry.shift;
                (element == last_byte(entry.bytes) >> entry.shift).then_some(element as i16)
            };
            let (Some(ours), Some(theirs)) = (element(self), element(other)) else { return false };
            let own_thread = self.thread(self.bytes) as i16;
            let apart = other.thread(other.bytes) as i16 - own_thread;
            if apart.checked_rem(theirs - ours) != Some(0) {
                return false;
            }
            self.stride = apart / (theirs - ours);
            self.first = own_thread.wrapping_sub(self.stride.wrapping_mul(ours));
        }
        self.bytes |= other.bytes;
        true
    }
}

/// Neighbouring lanes that access neighbouring elements, or all the same one.
#[derive(Clone, Copy)]
pub struct Run {
    pub address: u64,
    /// The bytes of one lane.
    pub size: u64,
    pub lane: usize,
    pub lanes: usize,
    pub is_shared: bool,
}

impl Run {
    pub fn alone(address: u64, size: u64, lane: usize) -> Self {
        Self { address, size, lane, lanes: 1, is_shared: true }
    }

    pub fn end(&self) -> u64 {
        self.address + if self.is_shared { self.size } else { self.size * self.lanes as u64 }
    }

    /// Takes the first run from `left`. `may_share` says whether a lane can be one with its neighbour below.
    #[inline]
    pub fn take(
        left: &mut Lanes,
        size: u64,
        address: impl Fn(usize) -> u64,
        may_share: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        let lane = (!left.is_empty()).then(|| left.lowest())?;
        let mut run = Self::alone(address(lane), size, lane);
        let most = (left.0 >> lane).trailing_ones() as usize;
        let is_regular = size.is_power_of_two() && size <= LINE_BYTES && run.address & (size - 1) == 0;
        if most > 1 && is_regular && address(lane + 1) == run.address + size {
            run.is_shared = false;
            run.lanes = (2..most)
                .find(|&next| address(lane + next) != run.address + size * next as u64)
                .unwrap_or(most);
        } else {
            run.lanes = (1..most)
                .find(|&next| address(lane + next) != run.address || !may_share(lane + next))
                .unwrap_or(most);
        }
        *left = *left - Lanes::first(lane + run.lanes);
        Some(run)
    }

    /// The address of each line that it touches, with its entry there.
    #[inline]
    pub fn entries(self, first_thread: usize, like: Entry) -> impl Iterator<Item = (u64, Entry)> {
        let shift = (self.address | self.size | LINE_BYTES).trailing_zeros() as u8;
        let thread = (first_thread + self.lane) as i16;
        let lines = (self.address & !(LINE_BYTES - 1)..self.end()).step_by(LINE_BYTES as usize);
        lines.map(move |line| {
            let entry = Entry { bytes: bytes_in(line, self.address, self.end()), shift, ..like };
            if self.is_shared {
                return (line, Entry { first: thread, span: self.lanes as u8, ..entry });
            }
            let elements = (line.wrapping_sub(self.address) as i64 >> shift) as i16;
            (line, Entry { first: thread + elements, stride: 1, ..entry })
        })
    }
}

#[derive(Default)]
pub struct Shadow {
    /// In the order in which they were first accessed.
    pages: Vec<(u64, [Line; LINES_PER_PAGE as usize])>,
    positions: FxHashMap<u64, u32>,
    last: usize,
}

impl Shadow {
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    #[inline]
    pub fn line(&mut self, address: u64) -> &mut Line {
        let page = address / LINE_BYTES / LINES_PER_PAGE;
        if self.pages.get(self.last).is_none_or(|last| last.0 != page) {
            self.last = *self.positions.entry(page).or_insert_with(|| {
                self.pages.push((page, Default::default()));
                self.pages.len() as u32 - 1
            }) as usize;
        }
        &mut self.pages[self.last].1[(address / LINE_BYTES % LINES_PER_PAGE) as usize]
    }

    /// Each line that has entries, with its address.
    pub fn into_lines(self) -> impl Iterator<Item = (u64, Line)> {
        let lines = self.pages.into_iter().flat_map(|(page, lines)| (page * LINES_PER_PAGE..).zip(lines));
        lines.filter(|line| !line.1.is_empty()).map(|(number, line)| (number * LINE_BYTES, line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entries(size: u64, address: impl Fn(usize) -> u64 + Copy) -> Vec<(u64, Entry)> {
        let mut left = Lanes::first(32);
        let runs = std::iter::from_fn(|| Run::take(&mut left, size, address, |_| true));
        runs.flat_map(|run| run.entries(64, Entry::new(0, 1, Site(0), Kind::Read, false))).collect()
    }

    #[test]
    fn a_coalesced_access_has_one_entry_for_each_line() {
        let found = entries(4, |lane| 1000 + 4 * lane as u64);
        let threads: Vec<_> = found.iter().map(|(line, entry)| (*line, entry.ends(entry.bytes))).collect();
        assert_eq!(threads, [(960, [64, 69]), (1024, [70, 85]), (1088, [86, 95])]);
    }

    #[test]
    fn lanes_with_one_address_share_an_entry() {
        let found = entries(12, |lane| 60 + 128 * (lane as u64 / 16));
        let seen: Vec<_> = found
            .iter()
            .map(|(_, entry)| (entry.bytes.count_ones(), entry.thread(entry.bytes), entry.span))
            .collect();
        assert_eq!(seen, [(4, 64, 16), (8, 64, 16), (4, 80, 16), (8, 80, 16)]);
    }

    #[test]
    fn a_reversed_row_merges_into_one_entry() {
        let mut found = entries(2, |lane| 62 - 2 * lane as u64).into_iter().map(|(_, entry)| entry);
        let mut merged = found.next().unwrap();
        assert!(found.all(|entry| merged.absorb(&entry)));
        assert_eq!((merged.bytes, merged.ends(!0)), (!0, [95, 64]));
    }
}
