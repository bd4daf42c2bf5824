//! Finds the waits that host code lacks. The host and each stream are agents.
//!
//! Work is done as soon as it is issued, but its accesses are kept until the host has waited for it. Whatever
//! conflicts with one of them meanwhile, and does not follow it on a stream or through an event, is a race.

use std::ops::Range;

use lowtide_ir::Loc;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::shadow::{Kind, LINE_BYTES, Shadow, bytes_in};
use crate::memory::index_of;
use crate::order::Clock;
use crate::program::Site;

/// How many unordered reads of the same bytes are kept, so that many streams do not take quadratic time.
const MOST_READERS: usize = 16;

/// What a stream is given to do.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Task {
    Copy,
    Fill,
    Launch,
}

impl Task {
    pub fn name(self) -> &'static str {
        match self {
            Self::Copy => "a copy",
            Self::Fill => "a fill",
            Self::Launch => "a kernel",
        }
    }
}

struct Work {
    task: Task,
    issued_at: Loc,
    stream: u64,
    time: u32,
    /// Itself and all that it follows, apart from what the host had waited for.
    clock: Clock,
}

impl Work {
    fn is_known_to(&self, clock: &Clock) -> bool {
        clock.get(self.stream) >= self.time
    }
}

/// An access to some bytes of a line.
#[derive(Clone, Copy)]
struct Touch {
    bytes: u64,
    work: u32,
    site: Site,
    kind: Kind,
}

/// An access by a stream that should have been waited for.
#[derive(Clone, Copy)]
pub struct Unwaited {
    pub address: u64,
    pub task: Task,
    pub issued_at: Loc,
    pub site: Site,
    pub kind: Kind,
}

type Lines = FxHashMap<u64, SmallVec<[Touch; 1]>>;

enum Footprint {
    Bytes(Range<u64>, Site, Kind),
    Launch(Shadow),
}

#[derive(Default)]
pub struct Streams {
    /// What each stream and each event follows, by its handle. 0 is the null stream.
    clocks: FxHashMap<u64, Clock>,
    handles: u64,
    now: u32,
    /// What the host has waited for. Everything that it issues follows that too.
    host: Clock,
    /// The copies from pageable memory, which the driver takes up before it returns.
    staged: Clock,
    /// All that was issued since the device was last known to be idle.
    works: Vec<Work>,
    /// The host has waited for this many of the first.
    waited: usize,
    /// The accesses being made are those of the last work, and not the host's own.
    is_working: bool,
    /// By allocation.
    touches: FxHashMap<usize, Lines>,
    /// The first work has nothing to race with, and is mostly waited for at once. So it is entered only on demand.
    deferred: Vec<Footprint>,
}

fn conflicts(first: Kind, second: Kind) -> bool {
    (first.writes() || second.writes()) && !(first.is_atomic() && second.is_atomic())
}

fn lines(range: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    let starts = (range.start & !(LINE_BYTES - 1)..range.end).step_by(LINE_BYTES as usize);
    starts.map(move |line| (line, bytes_in(line, range.start, range.end)))
}

impl Streams {
    /// For a stream or an event.
    pub fn new_handle(&mut self) -> u64 {
        self.handles += 1;
        self.handles
    }

    pub fn destroy(&mut self, handle: u64) {
        self.clocks.remove(&handle);
    }

    fn clock(&self, handle: u64) -> Clock {
        self.clocks.get(&handle).cloned().unwrap_or_default()
    }

    pub fn record(&mut self, event: u64, stream: u64) {
        self.clocks.insert(event, self.clock(stream));
    }

    pub fn follow(&mut self, stream: u64, event: u64) {
        let recorded = self.clock(event);
        self.clocks.entry(stream).or_default().join(&recorded);
    }

    /// The host waits for a stream or an event.
    pub fn wait_for(&mut self, handle: u64) {
        self.learn(&self.clock(handle));
    }

    fn learn(&mut self, clock: &Clock) {
        self.host.join(clock);
        self.waited +=
            self.works[self.waited..].iter().take_while(|work| work.is_known_to(&self.host)).count();
        if self.waited == self.works.len() {
            let clocks = std::mem::take(&mut self.clocks);
            *self = Self { clocks, handles: self.handles, now: self.now, ..Self::default() };
        }
    }

    /// The stream for a launch that names none. Upstream's own programs count on it to follow staged copies.
    pub fn implicit_stream(&mut self) -> u64 {
        let stream = self.new_handle();
        self.clocks.insert(stream, self.staged.clone());
        stream
    }

    /// Says that the last work copied pageable memory to the device.
    pub fn stage(&mut self) {
        self.works.last().into_iter().for_each(|work| self.staged.join(&work.clock));
    }

    /// The accesses up to [`Self::end`] are this work's.
    pub fn begin(&mut self, task: Task, stream: u64, issued_at: Loc) {
        self.enter_deferred();
        self.now = self.now.saturating_add(1);
        let clock = self.clocks.entry(stream).or_default();
        clock.raise(stream, self.now);
        self.works.push(Work { task, issued_at, stream, time: self.now, clock: clock.clone() });
        self.is_working = true;
    }

    pub fn end(&mut self) {
        self.is_working = false;
    }

    /// `None` while the host itself runs.
    pub fn task(&self) -> Option<Task> {
        self.works.last().filter(|_| self.is_working).map(|work| work.task)
    }

    /// An access by the host, or by the work that has begun.
    pub fn access(&mut self, range: Range<u64>, site: Site, kind: Kind) -> Option<Unwaited> {
        if self.is_working {
            return self.add(Footprint::Bytes(range, site, kind)).into_iter().next().map(|race| race.2);
        }
        self.enter_deferred();
        let touched = self.touches.get(&index_of(range.start))?;
        lines(range).find_map(|(line, bytes)| self.find(line, touched.get(&line)?, bytes, kind, &self.host))
    }

    /// The host has read an atomic and acts on it, which is how it can follow a kernel without a wait.
    pub fn observe(&mut self, address: u64) {
        self.enter_deferred();
        let line = address & !(LINE_BYTES - 1);
        let touches = self.touches.get(&index_of(address)).and_then(|lines| lines.get(&line));
        let is_source =
            |touch: &&Touch| touch.kind == Kind::AtomicWrite && touch.bytes >> (address - line) & 1 != 0;
        let mut seen = Clock::default();
        for touch in touches.into_iter().flatten().filter(is_source) {
            seen.join(&self.works[touch.work as usize].clock);
        }
        self.learn(&seen);
    }

    /// The accesses of the launch that has begun. Gives each one that races, once for each pair of places.
    pub fn launched(&mut self, accesses: Shadow) -> Vec<(Site, Kind, Unwaited)> {
        self.add(Footprint::Launch(accesses))
    }

    /// An allocation is freed, by a stream or by the host.
    pub fn free(&mut self, address: u64, stream: Option<u64>) -> Option<Unwaited> {
        self.enter_deferred();
        let touched = self.touches.remove(&index_of(address))?;
        let clock = stream.map(|stream| self.clock(stream)).unwrap_or_default();
        let found =
            touched.iter().filter_map(|(&line, touches)| self.find(line, touches, !0, Kind::Write, &clock));
        found.min_by_key(|unwaited| unwaited.address)
    }

    fn add(&mut self, footprint: Footprint) -> Vec<(Site, Kind, Unwaited)> {
        if self.works.len() > 1 {
            return self.enter(footprint);
        }
        self.deferred.push(footprint);
        Vec::new()
    }

    fn enter_deferred(&mut self) {
        std::mem::take(&mut self.deferred).into_iter().for_each(|footprint| _ = self.enter(footprint));
    }

    fn enter(&mut self, footprint: Footprint) -> Vec<(Site, Kind, Unwaited)> {
        let work = self.works.len() as u32 - 1;
        let mut races: Vec<(Site, Kind, Unwaited)> = Vec::new();
        let mut touch = |line, bytes, site, kind| {
            if let Some(found) = self.touch(line, Touch { bytes, work, site, kind })
                && races.iter().all(|race| (race.0, race.2.site) != (site, found.site))
            {
                races.push((site, kind, found));
            }
        };
        match footprint {
            Footprint::Bytes(range, site, kind) => {
                lines(range).for_each(|(line, bytes)| touch(line, bytes, site, kind));
            }
            Footprint::Launch(accesses) => {
                for (line, entries) in accesses.into_lines() {
                    entries.iter().for_each(|entry| touch(line, entry.bytes, entry.site, entry.kind));
                }
            }
        }
        races
    }

    fn find(&self, line: u64, touches: &[Touch], bytes: u64, kind: Kind, clock: &Clock) -> Option<Unwaited> {
        touches.iter().filter(|old| old.bytes & bytes != 0 && conflicts(old.kind, kind)).find_map(|old| {
            let work = &self.works[old.work as usize];
            (!work.is_known_to(&self.host) && !work.is_known_to(clock)).then_some(Unwaited {
                address: line + u64::from((old.bytes & bytes).trailing_zeros()),
                task: work.task,
                issued_at: work.issued_at,
                site: old.site,
                kind: old.kind,
            })
        })
    }

    fn touch(&mut self, line: u64, new: Touch) -> Option<Unwaited> {
        let slot = self.touches.entry(index_of(line)).or_default().entry(line).or_default();
        let mut touches = std::mem::take(slot);
        let clock = &self.works[new.work as usize].clock;
        let found = self.find(line, &touches, new.bytes, new.kind, clock);
        let mut readers = 0;
        for old in touches.iter_mut().rev().filter(|old| old.bytes & new.bytes != 0) {
            let work = &self.works[old.work as usize];
            let is_ordered = work.is_known_to(clock);
            readers += usize::from(!is_ordered);
            // What would race with the old access then races with the new one too.
            let is_replaced = is_ordered && (new.kind == Kind::Write || new.kind == old.kind);
            if is_replaced || readers >= MOST_READERS || work.is_known_to(&self.host) {
                old.bytes &= !new.bytes;
            }
        }
        touches.retain(|old| old.bytes != 0);
        match touches.iter_mut().find(|old| (old.work, old.site, old.kind) == (new.work, new.site, new.kind))
        {
            Some(old) => old.bytes |= new.bytes,
            None => touches.push(new),
        }
        self.touches.entry(index_of(line)).or_default().insert(line, touches);
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copy(streams: &mut Streams, stream: u64, range: Range<u64>, kind: Kind) -> Option<u64> {
        streams.begin(Task::Copy, stream, Loc::UNKNOWN);
        let found = streams.access(range, Site(1), kind);
        streams.end();
        found.map(|found| found.address)
    }

    #[test]
    fn streams_race_on_exactly_the_bytes_that_they_share() {
        let mut streams = Streams::default();
        assert_eq!(copy(&mut streams, 1, 0..101, Kind::Write), None);
        assert_eq!(copy(&mut streams, 2, 101..200, Kind::Write), None);
        assert_eq!(copy(&mut streams, 2, 100..102, Kind::Read), Some(100));
        streams.record(9, 1);
        streams.follow(2, 9);
        assert_eq!(copy(&mut streams, 2, 0..200, Kind::Write), None);
    }

    #[test]
    fn a_wait_for_one_reader_leaves_the_other() {
        let mut streams = Streams::default();
        copy(&mut streams, 1, 0..8, Kind::Read);
        copy(&mut streams, 2, 0..8, Kind::Read);
        streams.wait_for(2);
        assert!(streams.access(4..5, Site(2), Kind::Read).is_none());
        assert!(streams.access(4..5, Site(2), Kind::Write).is_some());
        streams.wait_for(1);
        assert!(streams.works.is_empty() && streams.touches.is_empty());
    }
}
