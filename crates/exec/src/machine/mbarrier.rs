//! NVIDIA's mbarriers. A phase ends when it has all its arrivals and all its bytes.

use super::Step;
use crate::checks::shadow::{Kind, Run};
use crate::memory::rank_of;
use crate::order::View;
use crate::program::{Lanes, Site};

/// The most that a count of arrivals or of bytes can be.
const MOST_COUNT: i64 = (1 << 20) - 1;

#[derive(Default)]
pub struct MBarrier {
    expected: i64,
    arrivals: i64,
    /// Below zero if a copy has ended before it was expected.
    bytes: i64,
    phase: u64,
    /// A bit for each wave that has initialised it.
    initialisers: u32,
    /// How many barriers the block had opened by then.
    made_after: u64,
    /// What has been released in this phase or before.
    gathered: View,
    /// The same for the phases that have ended.
    completed: View,
}

/// What one thread does to a phase.
#[derive(Default)]
pub struct Change<'v> {
    pub arrivals: i64,
    /// More that are expected, or fewer since they have come.
    pub bytes: i64,
    /// Later phases expect that many arrivals fewer.
    pub drops: bool,
    /// It hands on what its thread has done.
    pub releases: bool,
    /// The asynchronous ops whose end it signals.
    pub signals: Option<&'v View>,
}

impl MBarrier {
    pub fn lacks(&self) -> String {
        let Self { phase, arrivals, expected, bytes, .. } = self;
        let bytes = match bytes {
            0 => String::new(),
            1.. => format!(" and {bytes} bytes"),
            _ => format!(" and has {} bytes more than it expects", -bytes),
        };
        format!("whose phase {phase} lacks {arrivals} of {expected} arrivals{bytes}")
    }
}

impl Step<'_, '_> {
    pub fn init_mbarrier(&mut self, lane: usize, address: u64, count: u64, site: Site) {
        let expected = count as i64;
        if !(1..=MOST_COUNT).contains(&expected) {
            return self.fail(self.loc(site), lane, |who| {
                format!("{who} sets an mbarrier to {count} arrivals, which is not from 1 to {MOST_COUNT}")
            });
        }
        let initialisers = 1 << self.wave();
        let made_after = self.block.openings;
        let key = self.key_of(address);
        // Upstream's programs let every warp initialise, and on the chip all do so before the first use.
        if let Some(twin) = key.and_then(|key| self.block.mbarriers.get_mut(&key))
            && (twin.expected, twin.made_after) == (expected, made_after)
            && (twin.initialisers & initialisers == 0 || lane != self.active.lowest())
        {
            twin.initialisers |= initialisers;
            return;
        }
        self.fill_bytes(lane, address, &count.to_le_bytes(), 1, site);
        let barrier =
            MBarrier { expected, arrivals: expected, initialisers, made_after, ..MBarrier::default() };
        self.block.mbarriers.extend(key.map(|key| (key, barrier)));
    }

    pub fn invalidate_mbarrier(&mut self, address: u64) {
        self.key_of(address).and_then(|key| self.block.mbarriers.remove(&key));
    }

    fn key_of(&self, address: u64) -> Option<u64> {
        self.memories.region(address).map(|region| region.canonical(address))
    }

    /// A use counts as an atomic access, so it races with another wave's `init` that nothing orders before it.
    fn find_mbarrier(&mut self, lane: usize, address: u64, site: Site) -> Option<u64> {
        let loc = self.loc(site);
        let key = self.key_of(address).filter(|key| self.block.mbarriers.contains_key(key));
        let is_own = rank_of(address) == self.block.rank
            && key.is_some_and(|key| self.block.mbarriers[&key].initialisers & 1 << self.wave() != 0);
        if let Some(region) = self.find_bytes(lane, address, 8, site, Kind::AtomicRead) {
            if !address.is_multiple_of(8) && self.block.is_checked {
                self.report_misaligned(lane, address, 8, loc, "uses the mbarrier");
            }
            if !is_own {
                self.enter_bytes(region, Run::alone(address, 8, lane), site, Kind::AtomicRead, &|_| true);
            }
        }
        if key.is_none() {
            let who = self.first_thread + lane;
            self.block.trap(loc, who, "uses an mbarrier that is not initialised");
        }
        key
    }

    /// Gives the phase that it has changed.
    pub fn change_mbarrier(&mut self, lane: usize, address: u64, change: Change<'_>, site: Site) -> u64 {
        let wave = self.wave();
        let key = self.find_mbarrier(lane, address, site);
        let Some(barrier) = key.and_then(|key| self.block.mbarriers.get_mut(&key)) else { return 0 };
        let lanes = Some(Lanes(1 << lane));
        match &mut self.block.races {
            Some(races) if change.releases => races.order.arrive(wave, lanes, &mut barrier.gathered),
            Some(races) if change.arrivals > 0 => {
                races.order.arrive_relaxed(wave, lanes, &mut barrier.gathered)
            }
            _ => {}
        }
        change.signals.into_iter().for_each(|view| barrier.gathered.join(view));
        let phase = barrier.phase;
        barrier.bytes += change.bytes;
        barrier.arrivals -= change.arrivals;
        barrier.expected -= if change.drops { change.arrivals } else { 0 };
        if barrier.arrivals < 0 {
            self.block.trap(
                self.loc(site),
                self.first_thread + lane,
                "arrives at an mbarrier whose phase has all its arrivals",
            );
        } else if barrier.arrivals == 0 && barrier.bytes == 0 {
            barrier.phase += 1;
            barrier.arrivals = barrier.expected;
            barrier.completed = barrier.gathered.clone();
        }
        self.block.changes += 1;
        self.poll.note_effect();
        phase
    }

    /// Ends the latest asynchronous op, which has moved so many bytes.
    pub fn signal_bytes(&mut self, lane: usize, address: u64, bytes: u64, site: Site) {
        let mut view = View::default();
        self.block.races.iter().for_each(|races| _ = races.order.signal(&mut view));
        let change = Change { bytes: -(bytes as i64), signals: Some(&view), ..Change::default() };
        self.change_mbarrier(lane, address, change, site);
    }

    /// Whether the phase with this parity has ended. If it has, `lanes` acquire what was released in it.
    pub fn test_mbarrier(&mut self, lanes: Lanes, [address, parity]: [u64; 2], site: Site) -> bool {
        let wave = self.wave();
        if rank_of(address) != self.block.rank && self.key_of(address).is_some() {
            let what = "waits at an mbarrier of another block, where it can only arrive";
            self.block.trap(self.loc(site), self.first_thread + lanes.lowest(), what);
        }
        let Some(key) = self.find_mbarrier(lanes.lowest(), address, site) else { return true };
        let barrier = &self.block.mbarriers[&key];
        if (barrier.phase ^ parity) & 1 == 0 {
            self.note_wait(site, key, barrier.phase);
            return false;
        }
        if let Some(races) = &mut self.block.races {
            races.order.leave(wave, (lanes.size() < self.width).then_some(lanes), &barrier.completed);
            races.visits.forget(key);
        }
        true
    }
}
