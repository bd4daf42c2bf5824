//! Asynchronous copies into workgroup memory. Each is an agent whose write lasts from its issue until a wait for it.

use std::ops::Range;

use crate::program::Lanes;
use crate::program::registers::MOST_LANES;

/// Which waits a copy needs.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum CopyKind {
    /// NVIDIA's `cp.async`.
    Grouped,
    /// AMD's asynchronous load to LDS.
    Marked,
    /// AMD's plain load to LDS. LLVM waits for it at a fence, and before its wave reads LDS.
    Tracked,
}

impl CopyKind {
    pub fn wait(self) -> &'static str {
        match self {
            Self::Grouped => "cp.async.wait_group",
            Self::Marked => "wait.asyncmark or s_waitcnt vmcnt",
            Self::Tracked => "s_waitcnt vmcnt or fence",
        }
    }
}

/// A copy that one instruction of one wave has issued.
pub struct Copy {
    pub kind: CopyKind,
    /// The lanes that have not waited for it.
    pub pending: Lanes,
    /// When the first of the others did.
    pub done_at: u32,
    /// The offsets between which it writes.
    pub extent: Range<u64>,
}

enum Queued {
    Copy(usize),
    /// The end of a group.
    Mark(Lanes),
    /// Other instructions that AMD's counter of vector memory counts.
    Others(u64),
}

#[derive(Default)]
pub struct Copies {
    pub all: Vec<Copy>,
    /// For each wave, what it has issued since its oldest pending copy.
    queues: Vec<Vec<Queued>>,
    /// Those that were not complete at the last barrier, or came after it.
    recent: Vec<usize>,
    /// A bit for each wave that may have a copy pending which LLVM tracks.
    tracking: u32,
}

impl Copies {
    pub fn issue(&mut self, wave: usize, lanes: Lanes, kind: CopyKind) {
        self.queues.resize_with(self.queues.len().max(wave + 1), Vec::new);
        self.queues[wave].push(Queued::Copy(self.all.len()));
        self.recent.push(self.all.len());
        self.tracking |= u32::from(kind == CopyKind::Tracked) << wave;
        self.all.push(Copy { kind, pending: lanes, done_at: u32::MAX, extent: 0..0 });
    }

    fn is_idle(&self, wave: usize) -> bool {
        self.queues.get(wave).is_none_or(Vec::is_empty)
    }

    #[inline(always)]
    pub fn has_tracked(&self, wave: usize) -> bool {
        self.tracking & 1 << wave != 0
    }

    pub fn mark(&mut self, wave: usize, lanes: Lanes) {
        if !self.is_idle(wave) {
            self.queues[wave].push(Queued::Mark(lanes));
        }
    }

    pub fn count_others(&mut self, wave: usize, instructions: u64) {
        match self.queues.get_mut(wave).and_then(|queue| queue.last_mut()) {
            Some(Queued::Others(count)) => *count += instructions,
            Some(_) => self.queues[wave].push(Queued::Others(instructions)),
            None => {}
        }
    }

    /// Completes the copies of `lanes` in all but their `left` latest groups.
    pub fn wait_for_groups(&mut self, wave: usize, lanes: Lanes, left: u64, now: u32) {
        let mut marks = [0; MOST_LANES];
        self.complete(wave, now, |item, copy| {
            if let Queued::Mark(marked) = item {
                marked.into_iter().for_each(|lane| marks[lane] += 1);
            }
            let is_counted = copy.is_some_and(|copy| copy.kind != CopyKind::Tracked);
            if is_counted { lanes.having(|lane| marks[lane] > left) } else { Lanes(0) }
        });
    }

    /// Completes all but the wave's `left` latest instructions of vector memory.
    pub fn wait_for_count(&mut self, wave: usize, left: u64, now: u32) {
        let mut later = 0;
        self.complete(wave, now, |item, _| {
            let is_done = later >= left;
            later += match item {
                Queued::Copy(_) => 1,
                Queued::Mark(_) => 0,
                Queued::Others(count) => *count,
            };
            Lanes(if is_done { !0 } else { 0 })
        });
    }

    /// The wait that LLVM adds. The counter is in order, so it also completes what came before.
    pub fn wait_for_tracked(&mut self, wave: usize, now: u32) {
        self.tracking &= !(1 << wave);
        let mut is_found = false;
        self.complete(wave, now, |_, copy| {
            is_found |= copy.is_some_and(|copy| copy.kind == CopyKind::Tracked && !copy.pending.is_empty());
            Lanes(if is_found { !0 } else { 0 })
        });
    }

    /// `done` sees the queue from its latest item back, and gives the lanes for which a copy is complete.
    fn complete(&mut self, wave: usize, now: u32, mut done: impl FnMut(&Queued, Option<&Copy>) -> Lanes) {
        let Some(queue) = self.queues.get_mut(wave) else { return };
        let mut oldest_pending = queue.len();
        for (position, item) in queue.iter().enumerate().rev() {
            let Queued::Copy(index) = *item else {
                done(item, None);
                continue;
            };
            let copy = &mut self.all[index];
            let lanes = done(item, Some(copy)) & copy.pending;
            if !lanes.is_empty() {
                copy.pending = copy.pending - lanes;
                copy.done_at = copy.done_at.min(now);
            }
            if !copy.pending.is_empty() {
                oldest_pending = position;
            }
        }
        queue.drain(..oldest_pending);
    }

    /// The extents of the copies that outlast a barrier.
    pub fn outlasting(&mut self) -> impl Iterator<Item = Range<u64>> {
        self.recent.retain(|&index| !self.all[index].pending.is_empty());
        self.recent.iter().map(|&index| self.all[index].extent.clone())
    }
}

#[test]
fn a_wait_leaves_the_latest_groups_and_what_is_not_committed() {
    let all = Lanes::first(32);
    let mut copies = Copies::default();
    for _ in 0..3 {
        copies.issue(0, all, CopyKind::Grouped);
        copies.mark(0, all);
    }
    copies.issue(0, all, CopyKind::Grouped);
    let pending = |copies: &Copies| copies.all.iter().map(|copy| copy.pending.size()).collect::<Vec<_>>();
    copies.wait_for_groups(0, all, 2, 1);
    assert_eq!(pending(&copies), [0, 32, 32, 32]);
    copies.wait_for_groups(0, Lanes::first(8), 0, 2);
    assert_eq!(pending(&copies), [0, 24, 24, 32]);
    copies.count_others(0, 1);
    copies.wait_for_count(0, 2, 3);
    assert_eq!(pending(&copies), [0, 0, 0, 32]);
}
