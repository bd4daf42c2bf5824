//! Finds the pairs of accesses that conflict and are not ordered.
//!
//! A block checks its own accesses as it goes. When its turn comes, those to global memory join the history of the
//! earlier blocks, and from then on it checks against that.

use std::mem::swap;
use std::ops::Range;

use super::deferred::{Deferred, Read};
use super::shadow::{BY_COPY, Entry, Kind, Line, Party, Run, Shadow};
use super::suspects::Replay;
use super::visits::{self, Visits};
use crate::memory::{Space, rank_of};
use crate::order::{Event, Order, Released};
use crate::program::ANY_VARIABLE;

pub struct Conflict {
    pub line: u64,
    pub bytes: u64,
    pub earlier: Party,
    pub later: Party,
    /// That of the later one.
    pub time: u32,
}

impl Conflict {
    pub fn address(&self) -> u64 {
        self.line + u64::from(self.bytes.trailing_zeros())
    }
}

/// What the blocks that have had their turn did to global memory.
#[derive(Default)]
pub struct History {
    pub shadow: Shadow,
    pub released: Released,
}

/// Says of the byte at an address whether a write would change it.
pub type Changes<'c> = &'c dyn Fn(u64) -> bool;

/// The accesses of one block.
pub struct Races {
    pub order: Order,
    pub history: Option<Box<History>>,
    /// Found since the machine last took them.
    pub conflicts: Vec<Conflict>,
    pub deferred: Deferred,
    pub visits: Visits,
    /// What atomics in shared memory have released to the whole cluster.
    pub released_in_cluster: Released,
    workgroup: Shadow,
    /// Until the block has the history.
    global: Shadow,
}

impl Races {
    pub fn new(block: u64, ranks: u64, wave_size: u32, workgroup_bytes: u64) -> Self {
        Self {
            order: Order::new(block, ranks, wave_size),
            history: None,
            conflicts: Vec::new(),
            deferred: Deferred::new(workgroup_bytes, ranks > 1),
            visits: Visits::default(),
            released_in_cluster: Released::default(),
            workgroup: Shadow::default(),
            global: Shadow::default(),
        }
    }

    /// Gives another block of the cluster all that the two have in common.
    pub fn hand_over(&mut self, next: &mut Self) {
        self.order.hand_over(&mut next.order);
        swap(&mut self.history, &mut next.history);
        swap(&mut self.visits, &mut next.visits);
        swap(&mut self.released_in_cluster, &mut next.released_in_cluster);
        swap(&mut self.workgroup, &mut next.workgroup);
        swap(&mut self.global, &mut next.global);
    }

    pub fn visits_after_exit(&self) -> Vec<visits::Visit> {
        self.visits.after_exit(&self.order)
    }

    pub fn pass_barrier(&mut self, orders_global: bool) {
        self.order.pass_barrier(orders_global);
        self.deferred.pass_barrier(self.order.copies.outlasting());
    }

    /// Must come before the runs of a write to workgroup memory are entered.
    pub fn before_write(&mut self, extent: Range<u64>) {
        let Self { order, conflicts, workgroup, .. } = self;
        self.deferred.write(extent, |read: &Read| {
            let like = Entry::new(order.block, read.time, read.site, Kind::Read, false);
            let address = |lane: usize| Space::Workgroup.start(ANY_VARIABLE) + u64::from(read.offsets[lane]);
            let mut left = read.lanes;
            while let Some(run) = Run::take(&mut left, read.size, address, |_| true) {
                for (line, entry) in run.entries(read.first_thread, like) {
                    Visit { order, conflicts, line, new: entry, mode: Against::Nothing }
                        .enter(workgroup.line(line), &|_| true);
                }
            }
        });
    }

    #[inline]
    pub fn enter(&mut self, run: Run, first_thread: usize, like: Entry, changes: Changes<'_>) {
        let shadow = match (Space::of(run.address), &mut self.history) {
            (Space::Workgroup, _) => {
                if rank_of(run.address) != self.order.rank {
                    self.visits.add(&self.order, run.address, first_thread + run.lane, like);
                }
                &mut self.workgroup
            }
            (_, Some(history)) => &mut history.shadow,
            (_, None) => &mut self.global,
        };
        for (line, entry) in run.entries(first_thread, like) {
            let visit = Visit {
                order: &self.order,
                conflicts: &mut self.conflicts,
                line,
                new: entry,
                mode: Against::All,
            };
            visit.enter(shadow.line(line), changes);
        }
    }

    /// A thread's write to these bytes of workgroup memory that no proxy fence has followed.
    pub fn unfenced_write(&mut self, run: Run, like: Entry) -> Option<Party> {
        let unfenced = self.order.proxy_fenced..BY_COPY;
        run.entries(0, like).find_map(|(line, read)| {
            let mut entries = self.workgroup.line(line).iter();
            let write = entries.find(|old| {
                old.kind.writes() && old.bytes & read.bytes != 0 && unfenced.contains(&old.time)
            })?;
            Some(party(write, write.thread(write.bytes & read.bytes)))
        })
    }

    /// In a second run, finds the writes that a read will race with.
    pub fn foresee(&mut self, replay: &Replay, run: Run, first_thread: usize, like: Entry) {
        let order = &self.order;
        let space = Space::of(run.address);
        for (line, entry) in run.entries(first_thread, like) {
            for write in replay.writes_to(line, order.block) {
                let Party { block, thread, kind, .. } = write.writer;
                if kind.is_atomic() && entry.kind.is_atomic() && (block == order.block || !entry.is_local) {
                    continue;
                }
                let written = Event { block, thread: thread.into(), time: write.time, space };
                let mut left = write.bytes & entry.bytes;
                while left != 0 {
                    let bytes = entry.first_piece(&entry, left);
                    left &= !bytes;
                    for thread in threads(&entry, bytes) {
                        let read = Event { block: order.block, thread, time: order.now, space };
                        let at_barriers = Event { space: Space::Workgroup, ..read };
                        let is_ordered = order.covers(&write.horizon, read)
                            || (block == order.block && order.covers(&write.horizon, at_barriers))
                            || order.precedes(written, thread, entry.kind.is_atomic())
                            || (kind.is_atomic()
                                && order.has_observed(
                                    line + u64::from(bytes.trailing_zeros()),
                                    written,
                                    thread,
                                ));
                        if !is_ordered {
                            let later = party(&entry, thread);
                            self.conflicts.push(Conflict {
                                line,
                                bytes,
                                earlier: write.writer,
                                later,
                                time: order.now,
                            });
                        }
                    }
                }
            }
        }
    }

    /// For when all earlier blocks have had their turn.
    pub fn take_history(&mut self, mut history: Box<History>) {
        let own = std::mem::take(&mut self.global);
        if history.shadow.is_empty() {
            history.shadow = own;
        } else {
            for (line, entries) in own.into_lines() {
                for entry in entries {
                    let visit = Visit {
                        order: &self.order,
                        conflicts: &mut self.conflicts,
                        line,
                        new: entry,
                        mode: Against::OtherClusters,
                    };
                    visit.enter(history.shadow.line(line), &|_| true);
                }
            }
        }
        self.history = Some(history);
    }
}

fn threads(entry: &Entry, bytes: u64) -> Range<usize> {
    let first = entry.thread(bytes);
    first..first + usize::from(entry.span)
}

fn party(entry: &Entry, thread: usize) -> Party {
    Party { block: entry.block, site: entry.site, thread: thread as u16, kind: entry.kind, copy: None }
}

/// What an entry has yet to be checked against.
#[derive(Clone, Copy, PartialEq)]
enum Against {
    All,
    OtherClusters,
    Nothing,
}

/// A new entry on its way into a line.
struct Visit<'v> {
    order: &'v Order,
    conflicts: &'v mut Vec<Conflict>,
    line: u64,
    new: Entry,
    mode: Against,
}

impl Visit<'_> {
    /// A write replaces all before it. Of other accesses of one kind, each byte keeps the latest, and one each from
    /// another lane, another wave and another block. Whatever a barrier leaves unordered then meets one of them.
    #[inline]
    fn enter(mut self, entries: &mut Line, changes: Changes<'_>) {
        let new = self.new;
        let mut kept = [0; 3];
        let mut has_emptied = false;
        for at in 0..entries.len() {
            let old = entries[at];
            let overlap = old.bytes & new.bytes;
            if overlap == 0 || (self.mode == Against::OtherClusters && self.order.is_in_cluster(old.block)) {
                continue;
            }
            let is_ordered = self.is_plainly_ordered(&old, overlap);
            if !is_ordered && self.mode != Against::Nothing && conflicts(&old, &new) {
                let twins = self.compare(&old, overlap, entries, changes);
                if twins != 0 && old.kind == Kind::Write {
                    entries.push(Entry { bytes: twins, kind: Kind::Twin, ..old });
                }
            }
            let dropped =
                if new.kind == Kind::Write || (old.kind == new.kind && is_ordered && old.time <= new.time) {
                    overlap
                } else if old.kind == new.kind {
                    let kept = &mut kept[self.distance(&old, overlap)];
                    std::mem::replace(kept, *kept | overlap) & overlap
                } else {
                    0
                };
            entries[at].bytes &= !dropped;
            has_emptied |= entries[at].bytes == 0;
        }
        if has_emptied {
            entries.retain(|entry| entry.bytes != 0);
        }
        if !entries.iter_mut().rev().any(|old| old.absorb(&new)) {
            entries.push(new);
        }
    }

    /// 0 within a wave, 1 within a block, and 2 across blocks.
    #[inline]
    fn distance(&self, old: &Entry, bytes: u64) -> usize {
        let [first, last] = old.ends(bytes).map(|thread| self.order.wave_of(thread));
        let own = self.order.wave_of(self.new.thread(bytes));
        if old.block != self.new.block { 2 } else { usize::from(first != own || last != own) }
    }

    /// The common reasons, which hold for all the bytes at once.
    #[inline]
    fn is_plainly_ordered(&self, old: &Entry, bytes: u64) -> bool {
        let time = match old.time.checked_sub(BY_COPY).map(|copy| &self.order.copies.all[copy as usize]) {
            Some(copy) if !copy.pending.is_empty() => return false,
            Some(copy) => copy.done_at,
            None => old.time,
        };
        // A load does not move past a barrier, not even one that orders only workgroup memory.
        let space = if old.kind == Kind::Read { Space::Workgroup } else { Space::of(self.line) };
        old.block == self.new.block
            && (time < self.order.barrier(space)
                || (old.span == 1 && old.agrees_with(&self.new, bytes))
                || (self.distance(old, bytes) == 0
                    && time < self.order.met(self.order.wave_of(old.thread(bytes)))))
    }

    /// Looks at each pair of threads. Gives the bytes on which the two write the same value.
    #[inline(never)]
    fn compare(&mut self, old: &Entry, mut left: u64, entries: &Line, changes: Changes<'_>) -> u64 {
        let new = self.new;
        let mut twins = 0;
        while left != 0 {
            let bytes = old.first_piece(&new, left);
            left &= !bytes;
            let address = self.line + u64::from(bytes.trailing_zeros());
            for thread in threads(&new, bytes) {
                let Some(earlier) =
                    threads(old, bytes).find_map(|other| self.unordered(old, other, thread, address))
                else {
                    continue;
                };
                if new.kind == Kind::Write && matches!(old.kind, Kind::Write | Kind::Twin) {
                    if !(0..64).any(|byte| bytes >> byte & 1 != 0 && changes(self.line + byte)) {
                        twins |= bytes;
                        break;
                    }
                } else if old.kind == Kind::Write
                    && earlier.copy.is_none()
                    && self.wrote_too(old, bytes, thread, entries)
                {
                    continue;
                }
                self.conflicts.push(Conflict {
                    line: self.line,
                    bytes,
                    earlier,
                    later: party(&new, thread),
                    time: new.time,
                });
                if new.kind.writes() {
                    break;
                }
            }
        }
        twins
    }

    /// Whether a reader is among the threads that wrote one value. Of twins, only the wave is known.
    fn wrote_too(&self, write: &Entry, bytes: u64, thread: usize, entries: &Line) -> bool {
        let is_near = |entry: &Entry| {
            entry.block == self.new.block
                && self.order.wave_of(entry.thread(bytes)) == self.order.wave_of(thread)
        };
        let mut twins =
            entries.iter().filter(|entry| entry.kind == Kind::Twin && entry.bytes & bytes == bytes);
        !self.new.kind.writes()
            && self.mode == Against::All
            && ((write.block == self.new.block && threads(write, bytes).contains(&thread))
                || twins.any(|twin| is_near(twin) || is_near(write)))
    }

    fn unordered(&self, old: &Entry, earlier: usize, later: usize, address: u64) -> Option<Party> {
        let mut found = party(old, earlier);
        let mut time = old.time;
        if let Some(number) = old.time.checked_sub(BY_COPY).map(|number| number as usize) {
            let copy = &self.order.copies.all[number];
            found.copy = Some(copy.kind);
            if self.order.knows_end_of(number, later) {
                return None;
            }
            if copy.pending.has(self.order.lane_of(earlier)) {
                return Some(found);
            }
            time = copy.done_at;
        }
        let event = Event { block: old.block, thread: earlier, time, space: Space::of(self.line) };
        let is_ordered = self.mode == Against::All
            && (self.order.precedes(event, later, self.new.kind.is_atomic())
                || (old.kind == Kind::AtomicWrite
                    && !self.new.kind.is_atomic()
                    && self.order.has_observed(address, event, later)));
        (!is_ordered).then_some(found)
    }
}

#[inline]
fn conflicts(old: &Entry, new: &Entry) -> bool {
    let share_a_scope = old.block == new.block || !(old.is_local || new.is_local);
    match old.kind {
        Kind::Twin => new.kind.writes(),
        _ if old.kind.is_atomic() && new.kind.is_atomic() && share_a_scope => false,
        _ => old.kind.writes() || new.kind.writes(),
    }
}
