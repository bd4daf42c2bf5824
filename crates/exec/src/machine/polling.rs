//! Notices a loop that reads the same values atomically again and again, and so waits for another thread.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::Step;
use super::frame::State;
use crate::memory::Space;
use crate::program::{Access, Lanes, Register, Segment, Site};

/// Lanes that overtake others are not reunited with them, so a loop that may yet end by itself gets this many rounds.
pub const MOST_PATIENCE: u32 = 1000;

/// What a polling lane reads.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Watch {
    pub site: Site,
    pub address: u64,
    pub value: u64,
    /// Another block could end the wait.
    pub is_global: bool,
}

/// The iteration that a wave is in, and the one before it.
#[derive(Default)]
pub struct Poll {
    is_armed: bool,
    /// A hash of the addresses and values that it has read, if any.
    seen: Option<u64>,
    watch: Watch,
    /// It has done something that its loop's carried values do not show.
    has_effects: bool,
    /// The latch, the lanes and what they read.
    previous: Option<(usize, Lanes, u64)>,
    carried: u64,
    repeats: u32,
}

fn mixed(hash: u64, more: impl Hash) -> u64 {
    FxBuildHasher.hash_one((hash, more))
}

impl Poll {
    #[inline(always)]
    pub fn is_armed(&self) -> bool {
        self.is_armed
    }

    #[inline(always)]
    pub fn note_effect(&mut self) {
        self.has_effects = true;
    }
}

impl Step<'_, '_> {
    pub(super) fn note_poll(&mut self, access: &Access) {
        let registers = access.pieces.iter().map(|piece| piece.register).chain([access.address]);
        let address = self.get(access.address, self.active.lowest());
        let was_global = self.poll.seen.is_some() && self.poll.watch.is_global;
        self.poll.watch = Watch {
            site: access.site,
            address,
            value: self.get(access.pieces[0].register, self.active.lowest()),
            is_global: was_global || Space::of(address) == Space::Global,
        };
        self.poll.seen = Some(self.hash_of(self.poll.seen.unwrap_or(0), registers));
        self.poll.is_armed = true;
    }

    /// For a wait at the mbarrier at `address` that has failed.
    pub(super) fn note_wait(&mut self, site: Site, address: u64, phase: u64) {
        let is_global = self.poll.seen.is_some() && self.poll.watch.is_global;
        self.poll.watch = Watch { site, address, value: phase, is_global };
        self.poll.seen = Some(mixed(self.poll.seen.unwrap_or(0), (address, phase)));
        self.poll.is_armed = true;
    }

    fn hash_of(&self, start: u64, registers: impl Iterator<Item = Register>) -> u64 {
        registers.fold(start, |hash, register| {
            self.active.into_iter().fold(hash, |hash, lane| mixed(hash, self.get(register, lane)))
        })
    }

    /// At the latch of a loop. Gives the state in which its lanes wait, if they should.
    #[inline(never)]
    pub(super) fn end_iteration(&mut self, latch: &Segment, carried: &[Register]) -> Option<State> {
        let Some(seen) = self.poll.seen.take() else {
            // Another loop has gone round, and what it carries is not compared.
            self.poll.has_effects = true;
            self.poll.is_armed = false;
            return None;
        };
        let iteration = Some((std::ptr::from_ref(latch).addr(), self.active, seen));
        let carried = self.hash_of(0, carried.iter().copied());
        let poll = &mut *self.poll;
        let is_repeat = std::mem::replace(&mut poll.previous, iteration) == iteration;
        let is_unchanged = std::mem::replace(&mut poll.carried, carried) == carried;
        let has_effects = std::mem::take(&mut poll.has_effects);
        poll.repeats = if is_repeat { poll.repeats + 1 } else { 0 };
        // With the same state and the same memory, each iteration from here on is the same too.
        let is_stuck = is_repeat && is_unchanged && !has_effects;
        if !is_stuck && poll.repeats < self.block.patience {
            return None;
        }
        poll.repeats = 0;
        Some(State::Polling { is_stuck, watch: poll.watch })
    }
}
