//! Asynchronous copies and products. Each is an agent whose access to workgroup memory lasts until a wait for it.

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
    /// A bulk copy to shared memory, or a `tcgen05.mma` or `cp`. It is complete for those who learn so from an mbarrier.
    Signalled,
    /// A bulk copy from shared memory.
    Outgoing,
    /// A `wgmma`.
    Product,
    /// A `tcgen05.ld`.
    TensorLoad,
    /// A `tcgen05.st`.
    TensorStore,
}

const QUEUES: usize = 5;

impl CopyKind {
    /// Kinds with one queue count in each other's groups.
    fn queue(self, wave: usize) -> usize {
        let own = match self {
            Self::Outgoing => 1,
            Self::Product => 2,
            Self::TensorLoad => 3,
            Self::TensorStore => 4,
            _ => 0,
        };
        QUEUES * wave + own
    }

    pub fn wait(self) -> &'static str {
        match self {
            Self::Grouped => "cp.async.wait_group",
            Self::Marked => "wait.asyncmark or s_waitcnt vmcnt",
            Self::Tracked => "s_waitcnt vmcnt or fence",
            Self::Signalled => "wait for its phase of an mbarrier",
            Self::Outgoing => "cp.async.bulk.wait_group",
            Self::Product => "wgmma.wait_group",
            Self::TensorLoad => "tcgen05.wait::ld",
            Self::TensorStore => "tcgen05.wait::st",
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
    /// For each wave and queue, what it has issued since its oldest pending copy.
    queues: Vec<Vec<Queued>>,
    /// Those that were not complete at the last barrier, or came after it.
    recent: Vec<usize>,
    /// A bit for each wave that may have a copy pending which LLVM tracks.
    tracking: u32,
}

impl Copies {
    pub fn issue(&mut self, wave: usize, lanes: Lanes, kind: CopyKind) {
        if kind != CopyKind::Signalled {
            self.queues.resize_with(self.queues.len().max(kind.queue(wave) + 1), Vec::new);
            self.queues[kind.queue(wave)].push(Queued::Copy(self.all.len()));
        }
        self.recent.push(self.all.len());
        self.tracking |= u32::from(kind == CopyKind::Tracked) << wave;
        self.all.push(Copy { kind, pending: lanes, done_at: u32::MAX, extent: 0..0 });
    }

    #[inline(always)]
    pub fn has_tracked(&self, wave: usize) -> bool {
        self.tracking & 1 << wave != 0
    }

    pub fn mark(&mut self, wave: usize, lanes: Lanes, kind: CopyKind) {
        if let Some(queue) = self.queues.get_mut(kind.queue(wave)).filter(|queue| !queue.is_empty()) {
            queue.push(Queued::Mark(lanes));
        }
    }

    pub fn count_others(&mut self, wave: usize, instructions: u64) {
        let queue = CopyKind::Marked.queue(wave);
        match self.queues.get_mut(queue).and_then(|queue| queue.last_mut()) {
            Some(Queued::Others(count)) => *count += instructions,
            Some(_) => self.queues[queue].push(Queued::Others(instructions)),
            None => {}
        }
    }

    /// Completes the copies of `lanes` in all but their `left` latest groups.
    pub fn wait_for_groups(&mut self, wave: usize, lanes: Lanes, kind: CopyKind, left: u64, now: u32) {
        let mut marks = [0; MOST_LANES];
        self.complete(kind.queue(wave), now, |item, copy| {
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
        self.complete(CopyKind::Marked.queue(wave), now, |item, _| {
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
        self.complete(CopyKind::Tracked.queue(wave), now, |_, copy| {
            is_found |= copy.is_some_and(|copy| copy.kind == CopyKind::Tracked && !copy.pending.is_empty());
            Lanes(if is_found { !0 } else { 0 })
        });
    }

    /// `done` sees the queue from its latest item back, and gives the lanes for which a copy is complete.
    fn complete(&mut self, queue: usize, now: u32, mut done: impl FnMut(&Queued, Option<&Copy>) -> Lanes) {
        let Some(queue) = self.queues.get_mut(queue) else { return };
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

    /// The numbers of a wave's `cp.async`s, back to its oldest pending one.
    pub fn latest_first(&self, wave: usize) -> impl Iterator<Item = usize> {
        let queue = self.queues.get(CopyKind::Grouped.queue(wave)).into_iter().flatten().rev();
        queue.filter_map(|item| if let Queued::Copy(copy) = item { Some(*copy) } else { None })
    }

    /// Completes the signalled copies that a whole block now knows of.
    pub fn settle(&mut self, time: u32, is_known: impl Fn(usize) -> bool) {
        for &index in &self.recent {
            let copy = &mut self.all[index];
            if !copy.pending.is_empty() && is_known(index) {
                copy.pending = Lanes(0);
                copy.done_at = time;
            }
        }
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
        copies.mark(0, all, CopyKind::Grouped);
    }
    copies.issue(0, all, CopyKind::Grouped);
    let pending = |copies: &Copies| copies.all.iter().map(|copy| copy.pending.size()).collect::<Vec<_>>();
    copies.wait_for_groups(0, all, CopyKind::Grouped, 2, 1);
    assert_eq!(pending(&copies), [0, 32, 32, 32]);
    copies.wait_for_groups(0, Lanes::first(8), CopyKind::Grouped, 0, 2);
    assert_eq!(pending(&copies), [0, 24, 24, 32]);
    copies.count_others(0, 1);
    copies.wait_for_count(0, 2, 3);
    assert_eq!(pending(&copies), [0, 0, 0, 32]);
}
