//! Letting the threads of a block through their barriers, and the fault of one that only some of them reach.

use std::collections::BTreeMap;

use super::block::Block;
use super::cluster_barrier;
use super::wave::{Arrival, Wave};
use crate::checks::faults::Check;
use crate::memory::Memories;
use crate::order::View;
use crate::program::{Barrier, Lanes, Register, Vote};

#[derive(Default)]
pub struct Barriers {
    counted: BTreeMap<u64, Counted>,
    /// The waves have met at different bare barriers, so from now on they may be a barrier apart on purpose.
    is_staggered: bool,
}

/// A barrier that waits for a number of threads.
#[derive(Default)]
struct Counted {
    /// The threads that have arrived and gone on.
    passed_by: u64,
    /// What those had done.
    view: View,
}

impl Barriers {
    /// Gives whether any thread was let through. With `is_busy`, more may yet arrive.
    pub fn open(
        &mut self,
        block: &mut Block<'_>,
        waves: &mut [Wave],
        memory: Memories<'_>,
        is_busy: bool,
    ) -> bool {
        let mut arrivals = Vec::with_capacity(waves.len());
        waves.iter().flat_map(|wave| wave.arrivals(block)).for_each(|arrival| arrivals.push(arrival));
        let mut has_opened = false;
        let mut waits_for_cluster = false;
        for arrival in arrivals.extract_if(.., |arrival| arrival.barrier.is_of_cluster) {
            waits_for_cluster = true;
            has_opened |= cluster_barrier::pass(block, &mut waves[arrival.wave], &arrival);
        }
        if self.open_counted(block, waves, memory, &arrivals) || has_opened {
            return true;
        }
        if is_busy || waits_for_cluster || arrivals.is_empty() {
            return false;
        }
        let mut number = |arrival: &Arrival<'_>| value(block, waves, memory, arrival, arrival.barrier.number);
        let first = number(&arrivals[0]).unwrap_or(0);
        let other = arrivals.iter().map(|arrival| number(arrival).unwrap_or(0)).find(|&own| own != first);
        if !block.has_failed
            && (other.is_some() || arrivals.iter().any(|arrival| arrival.barrier.count.is_some()))
        {
            let note =
                other.map(|other| format!("some wait at barrier {first}, and others at barrier {other}"));
            let error = note.into_iter().fold(block.deadlock(waves, memory), |error, note| error.note(note));
            block.stop(error);
            return false;
        }
        if block.is_checked && !block.has_failed && !self.is_proper(waves, &arrivals) {
            report(block, waves, &arrivals);
        }
        count_votes(block, waves, memory, &arrivals);
        if let Some(races) = &mut block.races {
            // One that fences does so for its own waves, whatever barrier the others are at.
            let fenced = arrivals.iter().filter(|arrival| !arrival.barrier.skips_global);
            let orders_global = fenced.clone().count() == arrivals.len();
            fenced.filter(|_| !orders_global).for_each(|arrival| races.order.flush(arrival.wave));
            races.pass_barrier(orders_global);
        }
        arrivals.iter().for_each(|arrival| waves[arrival.wave].pass_barrier(arrival.lanes));
        true
    }

    fn is_proper(&mut self, waves: &[Wave], arrivals: &[Arrival<'_>]) -> bool {
        let forgets = self.is_staggered || arrivals.iter().all(|arrival| arrival.barrier.forgets_ended_waves);
        let expected: usize =
            waves.iter().filter(|wave| !(forgets && wave.has_ended())).map(|wave| wave.width).sum();
        if arrivals.iter().map(|arrival| arrival.lanes.size()).sum::<usize>() < expected {
            return false;
        }
        if arrivals.iter().all(|arrival| std::ptr::eq(arrival.segment, arrivals[0].segment)) {
            return true;
        }
        self.is_staggered |= arrivals.iter().any(|arrival| arrival.barrier.counts_waves);
        self.is_staggered
            && arrivals.iter().all(|arrival| arrival.lanes == Lanes::first(waves[arrival.wave].width))
    }

    fn open_counted(
        &mut self,
        block: &mut Block<'_>,
        waves: &mut [Wave],
        memory: Memories<'_>,
        arrivals: &[Arrival<'_>],
    ) -> bool {
        if self.counted.is_empty() && arrivals.iter().all(|arrival| arrival.barrier.count.is_none()) {
            return false;
        }
        let mut waiting = BTreeMap::<_, Vec<_>>::new();
        let mut uncounted = Vec::new();
        let mut has_opened = false;
        for arrival in arrivals {
            let Barrier { number, count, .. } = *arrival.barrier;
            let number = value(block, waves, memory, arrival, number).unwrap_or(0);
            let Some(wanted) = value(block, waves, memory, arrival, count) else {
                uncounted.push((number, *arrival));
                continue;
            };
            let wave = &mut waves[arrival.wave];
            if arrival.barrier.only_arrives {
                let barrier = self.counted.entry(number).or_default();
                barrier.passed_by += counted_threads(wave, arrival);
                arrive(block, wave, arrival, &mut barrier.view);
                wave.pass_barrier(arrival.lanes);
                has_opened = true;
            } else {
                waiting.entry((number, wanted)).or_default().push(*arrival);
            }
        }
        // One with no count waits for the whole block, of which others may have come with a count.
        let whole = block.grid.launch.threads().next_multiple_of(32) as u64;
        for (number, arrival) in uncounted {
            if waiting.contains_key(&(number, whole))
                || self.counted.get(&number).is_some_and(|own| own.passed_by > 0)
            {
                waiting.entry((number, whole)).or_default().push(arrival);
            }
        }
        for ((number, wanted), waiting) in waiting {
            let barrier = self.counted.entry(number).or_default();
            let count: u64 =
                waiting.iter().map(|arrival| counted_threads(&waves[arrival.wave], arrival)).sum();
            let Some(left) = (barrier.passed_by + count).checked_sub(wanted) else { continue };
            barrier.passed_by = barrier.passed_by.min(left);
            has_opened = true;
            let mut view =
                if barrier.passed_by > 0 { barrier.view.clone() } else { std::mem::take(&mut barrier.view) };
            waiting.iter().for_each(|arrival| arrive(block, &waves[arrival.wave], arrival, &mut view));
            count_votes(block, waves, memory, &waiting);
            for arrival in &waiting {
                let wave = &mut waves[arrival.wave];
                block
                    .races
                    .iter_mut()
                    .for_each(|races| races.order.leave(arrival.wave, part(wave, arrival), &view));
                wave.pass_barrier(arrival.lanes);
            }
        }
        has_opened
    }
}

fn value(
    block: &mut Block<'_>,
    waves: &mut [Wave],
    memory: Memories<'_>,
    arrival: &Arrival<'_>,
    register: Option<Register>,
) -> Option<u64> {
    let register = register?;
    Some(
        waves[arrival.wave]
            .step(block, memory, arrival.lanes, |step| step.get(register, arrival.lanes.lowest())),
    )
}

/// The lanes that have arrived, unless those are all.
fn part(wave: &Wave, arrival: &Arrival<'_>) -> Option<Lanes> {
    (arrival.lanes.size() < wave.width).then_some(arrival.lanes)
}

/// The hardware counts whole warps.
fn counted_threads(wave: &Wave, arrival: &Arrival<'_>) -> u64 {
    part(wave, arrival).map_or(32, |lanes| lanes.size() as u64)
}

fn arrive(block: &mut Block<'_>, wave: &Wave, arrival: &Arrival<'_>, view: &mut View) {
    let Some(races) = &mut block.races else { return };
    let lanes = part(wave, arrival);
    if lanes.is_none() {
        races.order.meet(arrival.wave);
    }
    races.order.arrive(arrival.wave, lanes, view);
}

fn count_votes(block: &mut Block<'_>, waves: &mut [Wave], memory: Memories<'_>, arrivals: &[Arrival<'_>]) {
    let voters = || arrivals.iter().filter_map(|arrival| Some((arrival, arrival.barrier.vote?)));
    let mut ayes = 0;
    for (arrival, Vote { predicate, .. }) in voters() {
        waves[arrival.wave].step(block, memory, arrival.lanes, |step| {
            step.require_defined(predicate, arrival.segment.loc, "in a vote");
            ayes += step.lanes_where([predicate], |[predicate]| predicate != 0).size() as u64;
        });
    }
    for (arrival, Vote { result, .. }) in voters() {
        waves[arrival.wave].step(block, memory, arrival.lanes, |step| step.fill(result, |_, _| ayes));
    }
}

/// The threads at one barrier.
pub struct Place<'g> {
    pub segment: &'g crate::program::Segment,
    pub first: usize,
    pub count: usize,
}

/// In the order of their first threads.
pub fn places<'g>(waves: &[Wave], arrivals: &[Arrival<'g>]) -> Vec<Place<'g>> {
    let mut places: Vec<Place<'g>> = Vec::new();
    for arrival in arrivals {
        let first = waves[arrival.wave].first_thread + arrival.lanes.lowest();
        match places.iter_mut().find(|place| std::ptr::eq(place.segment, arrival.segment)) {
            Some(place) => {
                place.first = place.first.min(first);
                place.count += arrival.lanes.size();
            }
            None => places.push(Place { segment: arrival.segment, first, count: arrival.lanes.size() }),
        }
    }
    places.sort_by_key(|place| place.first);
    places
}

fn report(block: &mut Block<'_>, waves: &[Wave], arrivals: &[Arrival<'_>]) {
    let places = places(waves, arrivals);
    let grid = block.grid;
    let index = block.index;
    let threads = grid.launch.threads();
    let mut is_waiting = vec![false; threads];
    for arrival in arrivals {
        arrival.lanes.into_iter().for_each(|lane| is_waiting[waves[arrival.wave].first_thread + lane] = true);
    }
    let name = |thread| grid.thread_name(index, thread);
    let Place { segment, first, count } = places[0];
    block.faults.report(Check::Divergence.between(segment.loc, places[places.len() - 1].segment.loc), || {
        let mut error = segment.loc.error(format_args!(
            "divergent barrier: only {count} of {threads} threads reach it, starting with {}",
            name(first)
        ));
        for Place { segment, first, count } in &places[1..] {
            error = error.note_at(
                segment.loc,
                format_args!("{count} wait at this barrier instead, starting with {}", name(*first)),
            );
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
