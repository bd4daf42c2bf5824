//! Letting the threads of a block through their barriers, and the fault of one that only some of them reach.

use rustc_hash::FxHashMap;

use super::block::Block;
use super::wave::{Arrival, Wave};
use super::{Lanes, Step};
use crate::checks::faults::Kind;
use crate::checks::order::Channel;
use crate::memory::{Allocation, GlobalMemory};
use crate::program::Vote;

#[derive(Default)]
pub struct Barriers {
    /// For each counted barrier, the threads that have arrived and gone on.
    passed_by: FxHashMap<u64, u64>,
    /// The waves have met at different bare barriers, so from now on they may be a barrier apart on purpose.
    is_staggered: bool,
}

type Arrivals<'g> = Vec<(usize, Arrival<'g>)>;
type Memory<'m> = (&'m GlobalMemory, &'m [Allocation]);

impl Barriers {
    /// Gives whether any thread was let through. With `is_busy`, more may yet arrive.
    pub fn open(
        &mut self,
        block: &mut Block<'_>,
        waves: &mut [Wave],
        memory: Memory<'_>,
        is_busy: bool,
    ) -> bool {
        let of_wave = |(number, wave): (usize, &Wave)| {
            wave.arrivals(block).map(|arrival| (number, arrival)).collect::<Vec<_>>()
        };
        let arrivals: Arrivals<'_> = waves.iter().enumerate().flat_map(of_wave).collect();
        if self.open_counted(block, waves, memory, &arrivals) {
            return true;
        }
        if is_busy || arrivals.is_empty() {
            return false;
        }
        if block.is_checked() && !block.has_failed && !self.is_proper(block, waves, &arrivals) {
            report(block, waves, &arrivals);
        }
        count_votes(block, waves, memory, &arrivals);
        block.accesses.iter_mut().for_each(|accesses| accesses.order.pass_barrier());
        arrivals.iter().for_each(|(wave, arrival)| waves[*wave].pass_barrier(arrival.lanes));
        true
    }

    fn is_proper(&mut self, block: &Block<'_>, waves: &[Wave], arrivals: &Arrivals<'_>) -> bool {
        let threads: usize = arrivals.iter().map(|(_, arrival)| arrival.lanes.size()).sum();
        if threads < block.grid.launch.threads()
            || arrivals.iter().any(|(_, arrival)| arrival.barrier.counted.is_some())
        {
            return false;
        }
        if arrivals.iter().all(|(_, arrival)| std::ptr::eq(arrival.segment, arrivals[0].1.segment)) {
            return true;
        }
        self.is_staggered |= arrivals.iter().any(|(_, arrival)| arrival.barrier.counts_waves);
        self.is_staggered
            && arrivals.iter().all(|(wave, arrival)| arrival.lanes == Lanes::first(waves[*wave].width))
    }

    fn open_counted(
        &mut self,
        block: &mut Block<'_>,
        waves: &mut [Wave],
        memory: Memory<'_>,
        arrivals: &Arrivals<'_>,
    ) -> bool {
        let (mut groups, mut any) = (std::collections::BTreeMap::<_, Vec<_>>::new(), false);
        for (wave, arrival) in arrivals {
            let Some(registers) = arrival.barrier.counted else { continue };
            let [number, wanted] = waves[*wave].step(block, memory, arrival.lanes, |step| {
                let read = registers.map(|register| step.get(register, arrival.lanes.lowest()));
                synchronise(step, read[0], false);
                read
            });
            if arrival.barrier.only_arrives {
                *self.passed_by.entry(number).or_default() += arrival.lanes.size() as u64;
                waves[*wave].pass_barrier(arrival.lanes);
                any = true;
            } else {
                groups.entry((number, wanted)).or_default().push((*wave, arrival.lanes));
            }
        }
        for ((number, wanted), waiting) in groups {
            // The hardware counts whole warps.
            let count = |(wave, lanes): &(usize, Lanes)| {
                if lanes.size() == waves[*wave].width { 32 } else { lanes.size() as u64 }
            };
            let passed_by = self.passed_by.entry(number).or_default();
            let Some(left) = (*passed_by + waiting.iter().map(count).sum::<u64>()).checked_sub(wanted) else {
                continue;
            };
            (*passed_by, any) = (left.min(*passed_by), true);
            for (wave, lanes) in waiting {
                waves[wave].step(block, memory, lanes, |step| synchronise(step, number, true));
                waves[wave].pass_barrier(lanes);
            }
        }
        any
    }
}

/// A barrier among some of the threads orders them as a release and an acquire would.
fn synchronise(step: &mut Step<'_, '_>, number: u64, leaves: bool) {
    let (Some(accesses), channel) = (&mut step.block.accesses, Channel::new(4 * number, false)) else {
        return;
    };
    for thread in step.active.map(|lane| step.first_thread + lane) {
        if leaves {
            accesses.order.acquire(thread, channel)
        } else {
            accesses.order.release(thread, channel, false)
        }
    }
    accesses.order.tick();
}

fn count_votes(block: &mut Block<'_>, waves: &mut [Wave], memory: Memory<'_>, arrivals: &Arrivals<'_>) {
    let voters =
        || arrivals.iter().filter_map(|(wave, arrival)| Some((*wave, arrival, arrival.barrier.vote?)));
    let mut ayes = 0;
    for (wave, arrival, Vote { predicate, .. }) in voters() {
        waves[wave].step(block, memory, arrival.lanes, |step| {
            step.require_defined(predicate, arrival.segment.loc, "in a vote");
            ayes += step.lanes_where([predicate], |[predicate]| predicate != 0).size() as u64;
        });
    }
    for (wave, arrival, Vote { result, .. }) in voters() {
        waves[wave].step(block, memory, arrival.lanes, |step| step.fill(result, |_, _| ayes));
    }
}

fn report(block: &mut Block<'_>, waves: &[Wave], arrivals: &Arrivals<'_>) {
    // Each barrier with its first thread and the number of them.
    let mut places: Vec<(&Arrival<'_>, usize, usize)> = Vec::new();
    let mut is_waiting = vec![false; block.grid.launch.threads()];
    for (wave, arrival) in arrivals {
        let (first, count) = (waves[*wave].first_thread + arrival.lanes.lowest(), arrival.lanes.size());
        arrival.lanes.into_iter().for_each(|lane| is_waiting[waves[*wave].first_thread + lane] = true);
        match places.iter_mut().find(|place| std::ptr::eq(place.0.segment, arrival.segment)) {
            Some(place) => (place.1, place.2) = (place.1.min(first), place.2 + count),
            None => places.push((arrival, first, count)),
        }
    }
    places.sort_by_key(|place| place.1);
    let (grid, index, loc) = (block.grid, block.index, places[0].0.segment.loc);
    let (threads, name) = (is_waiting.len(), |thread| grid.thread_name(index, thread));
    block.faults.report(Kind::Barrier.between(loc, places[places.len() - 1].0.segment.loc), || {
        let (_, first, count) = places[0];
        let mut error = loc.error(format_args!(
            "divergent barrier: only {count} of {threads} threads reach it, starting with {}",
            name(first)
        ));
        for (arrival, first, count) in &places[1..] {
            let note = format_args!("{count} wait at this barrier instead, starting with {}", name(*first));
            error = error.note_at(arrival.segment.loc, note);
        }
        let absent = is_waiting.iter().filter(|&&is_waiting| !is_waiting).count();
        match is_waiting.iter().position(|&is_waiting| !is_waiting) {
            Some(first) => {
                error.note(format_args!("{absent} have gone past it, starting with {}", name(first)))
            }
            None => error,
        }
    });
}
