//! Races that only a second run can judge.
//!
//! A read races only if its value is used. When the write comes later, that value is long gone. So the write is
//! noted, and the launch is run again, one block at a time. That run marks each read that is not ordered with it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::faults::{Faults, Key};
use super::shadow::Party;
use crate::memory::Space;
use crate::order::Clock;
use crate::program::Site;

const MOST_FOR_A_SITE: u32 = 1 << 14;
const MOST_FOR_A_LINE: usize = 256;

/// A write that races with an earlier read.
pub struct Contested {
    pub line: u64,
    pub bytes: u64,
    pub writer: Party,
    pub time: u32,
    /// What is ordered before it.
    pub horizon: Clock,
}

#[derive(Default)]
pub struct Suspects {
    writes: Vec<Contested>,
    counts: FxHashMap<Site, u32>,
    /// The reports that they could lead to.
    pub keys: FxHashSet<Key>,
    /// Blocks that ran side by side have raced, so their values and reports may depend on timing.
    pub spans_blocks: bool,
}

impl Suspects {
    pub fn wants(&self, line: u64, bytes: u64, writer: Party) -> bool {
        let is_repeat = |last: &Contested| {
            (last.line, last.writer.block, last.writer.thread, last.writer.site)
                == (line, writer.block, writer.thread, writer.site)
                && last.bytes & bytes == bytes
        };
        self.counts.get(&writer.site).is_none_or(|&count| count < MOST_FOR_A_SITE)
            && !self.writes.last().is_some_and(is_repeat)
    }

    pub fn add(&mut self, write: Contested) {
        let count = self.counts.entry(write.writer.site).or_default();
        if *count < MOST_FOR_A_SITE {
            *count += 1;
            self.writes.push(write);
        }
    }

    pub fn append(&mut self, later: Self) {
        later.writes.into_iter().for_each(|write| self.add(write));
        self.keys.extend(later.keys);
        self.spans_blocks |= later.spans_blocks;
    }

    /// What a second run needs, unless the first has said all that there is to say.
    pub fn into_replay(self, faults: &Faults, ranks: u64) -> Option<Replay> {
        if !self.spans_blocks && self.keys.iter().all(|&key| faults.has(key)) {
            return None;
        }
        let mut lines: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for write in self.writes {
            let writes = lines.entry(place(write.line, write.writer.block / ranks)).or_default();
            if writes.len() < MOST_FOR_A_LINE {
                writes.push(write);
            }
        }
        Some(Replay { lines, ranks })
    }
}

pub struct Replay {
    lines: FxHashMap<(u64, u64), Vec<Contested>>,
    /// The blocks of a cluster.
    ranks: u64,
}

fn place(line: u64, cluster: u64) -> (u64, u64) {
    (line, if Space::of(line) == Space::Workgroup { cluster } else { 0 })
}

impl Replay {
    pub fn writes_to(&self, line: u64, block: u64) -> &[Contested] {
        self.lines.get(&place(line, block / self.ranks)).map_or(&[], Vec::as_slice)
    }
}
