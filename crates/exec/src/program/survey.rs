//! Where the addresses of a whole wave lie, and how they go from lane to lane.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::registers::MOST_LANES;

/// The lanes that one [`Run`] covers. Few tiles have shorter rows.
pub const GROUP: usize = 16;
const GROUPS: usize = MOST_LANES / GROUP;

/// A group whose lanes all access one word, or each the word after the last.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct Run {
    /// In words from the wave's lowest address.
    first: u32,
    is_consecutive: bool,
}

impl Run {
    /// The first of `words` is at the wave's lowest address.
    #[inline(always)]
    pub fn read(self, words: &[AtomicU32], values: &mut [u32; GROUP]) {
        let first = self.first as usize;
        if self.is_consecutive {
            let words = &words[first..first + GROUP];
            values.iter_mut().zip(words).for_each(|(value, word)| *value = word.load(Relaxed));
        } else {
            *values = [words[first].load(Relaxed); GROUP];
        }
    }
}

/// All but `lowest` still holds when the same number is added to each address.
#[derive(Clone, Copy, Default)]
pub struct Survey {
    pub lowest: u64,
    /// From the lowest address to the highest.
    pub span: u32,
    /// Its lowest bit is the first in which any two differ.
    pub differing: u32,
    /// If each group is one.
    pub runs: Option<[Run; GROUPS]>,
}

/// Whether each address is `stride` after the last. There is no early exit, so that it compiles to vector instructions.
#[inline(always)]
fn has_stride(group: &[u64; GROUP], stride: u64) -> bool {
    let start = |lane: usize| group[lane].wrapping_sub(stride * lane as u64);
    (0..GROUP).fold(0, |differing, lane| differing | start(lane) ^ group[0]) == 0
}

impl Survey {
    /// `None` if the addresses differ in their upper halves. `first` is one of them.
    #[inline(always)]
    pub fn of<'a>(groups: impl Iterator<Item = &'a [u64; GROUP]>, first: u64) -> Option<Self> {
        let mut lowest = u32::MAX;
        let mut highest = 0;
        let mut differing = 0;
        let mut runs = [Run::default(); GROUPS];
        let mut is_regular = true;
        for (group, run) in groups.zip(&mut runs) {
            let start = group[0];
            let end = group[GROUP - 1];
            *run = Run { first: start as u32, is_consecutive: start != end };
            is_regular &= if run.is_consecutive { has_stride(group, 4) } else { has_stride(group, 0) };
            if !is_regular {
                differing |= group.iter().fold(0, |bits, address| bits | address ^ first);
                lowest = group.iter().fold(lowest, |lowest, &address| lowest.min(address as u32));
                highest = group.iter().fold(highest, |highest, &address| highest.max(address as u32));
            }
            differing |= start ^ first | end ^ first;
            lowest = lowest.min(start as u32);
            highest = highest.max(end as u32);
        }
        (differing >> 32 == 0).then(|| Self {
            lowest: first >> 32 << 32 | u64::from(lowest),
            span: highest - lowest,
            differing: differing as u32,
            runs: is_regular
                .then(|| runs.map(|run| Run { first: run.first.wrapping_sub(lowest) / 4, ..run })),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn survey(address: impl Fn(u64) -> u64) -> Option<Survey> {
        let addresses: [u64; 64] = std::array::from_fn(|lane| address(lane as u64));
        Survey::of(addresses.as_chunks().0.iter(), addresses[0])
    }

    #[test]
    fn each_group_has_its_own_run() {
        let address = |lane| match lane / 16 {
            0 | 1 => 400 + 4 * (lane % 16),
            2 => 1000,
            _ => 4 * lane,
        };
        let found = survey(address).unwrap();
        assert_eq!((found.lowest, found.span, found.differing.trailing_zeros()), (192, 808, 2));
        let runs = found.runs.unwrap().map(|run| (run.first, run.is_consecutive));
        assert_eq!(runs, [(52, true), (52, true), (202, false), (0, true)]);
    }

    #[test]
    fn one_stray_lane_is_seen_wherever_it_is() {
        for (stray, stride) in (0..64).flat_map(|stray| [0, 4, 32].map(|stride| (stray, stride))) {
            let moved = |by: u64| survey(|lane| 64 + stride * lane + if lane == stray { by } else { 0 });
            let found = moved(4097).unwrap();
            assert_eq!(found.lowest + u64::from(found.span), 64 + stride * stray + 4097);
            assert_eq!((found.differing & 1, found.runs), (1, None));
            assert!(moved(1 << 36).is_none());
        }
    }
}
