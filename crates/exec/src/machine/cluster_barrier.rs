//! `barrier.cluster`. A thread arrives and goes on, and later waits until all threads of the cluster have arrived.

use super::Step;
use super::block::Block;
use super::wave::{Arrival, Wave};
use crate::order::{MOST_WAVES, View};
use crate::program::{Lanes, Site};

#[derive(Clone, Copy, Default)]
struct Arrivals {
    /// In the phase that has not ended.
    current: Lanes,
    /// In any phase, with no wait since.
    unwaited: Lanes,
}

#[derive(Default)]
pub struct ClusterBarrier {
    /// By rank and wave.
    waves: Vec<Arrivals>,
    /// What has been released in this phase or before, and all that was done before those arrivals.
    gathered: [View; 2],
    /// The same for the phases that have ended.
    completed: [View; 2],
}

impl ClusterBarrier {
    fn of_wave(&mut self, rank: usize, wave: usize) -> &mut Arrivals {
        let at = rank * MOST_WAVES + wave;
        self.waves.resize(self.waves.len().max(at + 1), Arrivals::default());
        &mut self.waves[at]
    }

    pub fn arrived(&self, rank: usize, wave: usize) -> Lanes {
        self.waves.get(rank * MOST_WAVES + wave).map_or(Lanes(0), |wave| wave.current)
    }

    pub fn has_arrivals(&self) -> bool {
        self.waves.iter().any(|wave| !wave.current.is_empty())
    }

    pub fn end_phase(&mut self) {
        self.waves.iter_mut().for_each(|wave| wave.current = Lanes(0));
        self.completed = self.gathered.clone();
    }
}

impl Step<'_, '_> {
    /// Without `releases`, it hands on only what a fence has covered.
    pub fn arrive_in_cluster(&mut self, releases: bool, site: Site) {
        let wave = self.wave();
        let lanes = (self.active.size() < self.width).then_some(self.active);
        let arrivals = self.block.cluster_barrier.of_wave(self.block.rank, wave);
        let repeated = arrivals.unwaited & self.active;
        arrivals.current = arrivals.current | self.active;
        arrivals.unwaited = arrivals.unwaited | self.active;
        if !repeated.is_empty() {
            let what = "arrives at the cluster's barrier again, with no wait between";
            return self.block.trap(self.loc(site), self.first_thread + repeated.lowest(), what);
        }
        self.poll.note_effect();
        let Some(races) = &mut self.block.races else { return };
        let [released, done] = &mut self.block.cluster_barrier.gathered;
        if lanes.is_none() {
            races.order.meet(wave);
        }
        races.order.arrive(wave, lanes, done);
        match releases {
            true => races.order.arrive(wave, lanes, released),
            false => races.order.arrive_relaxed(wave, lanes, released),
        }
    }
}

/// Lets lanes through their wait, if their phase has ended. Gives whether it has.
pub fn pass(block: &mut Block<'_>, wave: &mut Wave, arrival: &Arrival<'_>) -> bool {
    let arrivals = block.cluster_barrier.of_wave(block.rank, arrival.wave);
    let absent = arrival.lanes - arrivals.unwaited;
    if !absent.is_empty() {
        let what = "waits at the cluster's barrier, and has not arrived at it";
        block.trap(arrival.segment.loc, wave.first_thread + absent.lowest(), what);
        return false;
    }
    if !(arrivals.current & arrival.lanes).is_empty() {
        return false;
    }
    arrivals.unwaited = arrivals.unwaited - arrival.lanes;
    if let Some(races) = &mut block.races {
        let [released, done] = &block.cluster_barrier.completed;
        races.order.leave(
            arrival.wave,
            (arrival.lanes.size() < wave.width).then_some(arrival.lanes),
            released,
        );
        races.order.outlast(done);
    }
    wave.pass_barrier(arrival.lanes);
    true
}
