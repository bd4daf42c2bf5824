//! Which accesses of a block are ordered before which, by its barriers and atomics.
//!
//! A clock ticks at each of those. An atomic's address selects a channel: a release leaves what the thread knows
//! there, and an acquire picks that up. This errs towards order, so it may miss a race but never makes one up.

use crate::launch::MOST_THREADS;
use crate::machine::Lanes;

const CHANNELS: usize = 64;
const MOST_WAVES: usize = MOST_THREADS as usize / 32;

#[derive(Clone, Copy, Default)]
struct Knowledge {
    /// The latest release in this block that is known of.
    time: u32,
    /// The global channels whose releases are known of.
    channels: u64,
}

impl Knowledge {
    fn and(self, other: Self) -> Self {
        Self { time: self.time.max(other.time), channels: self.channels | other.channels }
    }
}

/// The times below which a release covers the accesses of its thread, its wave and its block.
#[derive(Clone, Copy, Default)]
struct Cover {
    thread: u32,
    wave: u32,
    block: u32,
}

#[derive(Clone, Copy, Default)]
struct Thread {
    met_wave: u32,
    knows: Knowledge,
    /// What a relaxed atomic releases, thanks to the last fence.
    fenced: Cover,
}

#[derive(Default)]
struct Released {
    threads: Vec<u32>,
    waves: [u32; MOST_WAVES],
    block: u32,
}

pub struct Order {
    pub now: u32,
    /// Every access from before this time is ordered before all that follow.
    pub barrier: u32,
    wave_bits: u32,
    threads: Vec<Thread>,
    /// What any thread has acquired, and what all knew at the last barrier.
    acquired: Knowledge,
    common: Knowledge,
    /// Those of workgroup memory, and then those of global memory.
    channels: [[Knowledge; CHANNELS]; 2],
    /// To the block, and to the grid.
    released: [Released; 2],
    pub channels_released_on: u64,
}

/// For each global channel, the channels that an acquire on it learns of. It passes from block to block.
pub type Published = [u64; CHANNELS];

#[derive(Clone, Copy)]
pub struct Channel {
    number: usize,
    is_global: bool,
}

impl Channel {
    pub fn new(address: u64, is_global: bool) -> Self {
        let buffer = crate::memory::index_of(address);
        Self { number: (address as usize / 4 + 11 * buffer) % CHANNELS, is_global }
    }
}

impl Order {
    pub fn new(threads: usize, wave_size: u32) -> Self {
        Self {
            now: 1,
            barrier: 1,
            wave_bits: wave_size.ilog2(),
            threads: vec![Thread::default(); threads],
            acquired: Knowledge::default(),
            common: Knowledge::default(),
            channels: [[Knowledge::default(); CHANNELS]; 2],
            released: Default::default(),
            channels_released_on: 0,
        }
    }

    pub fn tick(&mut self) {
        self.now = self.now.saturating_add(1);
    }

    pub fn same_wave(&self, first: usize, second: usize) -> bool {
        (first ^ second) >> self.wave_bits == 0
    }

    fn knowledge(&self, thread: usize) -> Knowledge {
        self.threads[thread].knows.and(self.common)
    }

    /// Whether what `earlier` did at `time` is ordered before what `later` does now.
    pub fn precedes(&self, earlier: usize, time: u32, later: usize) -> bool {
        let met = || self.threads[earlier].met_wave.min(self.threads[later].met_wave);
        time < self.barrier
            || earlier == later
            || (self.same_wave(earlier, later) && time < met())
            || (time < self.knowledge(later).time && self.is_released(earlier, time, false))
    }

    pub fn is_released(&self, thread: usize, time: u32, to_grid: bool) -> bool {
        let Released { threads, waves, block } = &self.released[usize::from(to_grid)];
        threads.get(thread).is_some_and(|&own| time < own.max(waves[thread >> self.wave_bits]).max(*block))
    }

    pub fn channels_known(&self, thread: usize) -> u64 {
        self.knowledge(thread).channels
    }

    pub fn pass_barrier(&mut self) {
        self.tick();
        (self.barrier, self.common) = (self.now, self.acquired);
    }

    pub fn meet_in_wave(&mut self, first_thread: usize, lanes: Lanes) {
        self.tick();
        let threads = lanes.map(|lane| first_thread + lane);
        let knows = threads.clone().fold(self.common, |all, thread| all.and(self.threads[thread].knows));
        for thread in threads {
            self.threads[thread] = Thread { met_wave: self.now, knows, ..self.threads[thread] };
        }
    }

    fn cover(&self, thread: usize) -> Cover {
        Cover { thread: self.now.saturating_add(1), wave: self.threads[thread].met_wave, block: self.barrier }
    }

    /// Like a release, this must be followed by a tick.
    pub fn fence(&mut self, thread: usize) {
        self.threads[thread].fenced = self.cover(thread);
    }

    pub fn acquire(&mut self, thread: usize, channel: Channel) {
        let news = self.channels[usize::from(channel.is_global)][channel.number];
        self.threads[thread].knows = self.threads[thread].knows.and(news);
        self.acquired = self.acquired.and(news);
    }

    pub fn release(&mut self, thread: usize, channel: Channel, is_relaxed: bool) {
        let cover = if is_relaxed { self.threads[thread].fenced } else { self.cover(thread) };
        if cover.thread == 0 {
            return;
        }
        let own = Knowledge { time: cover.thread, channels: u64::from(channel.is_global) << channel.number };
        let (news, left) =
            (own.and(self.knowledge(thread)), &mut self.channels[usize::from(channel.is_global)]);
        left[channel.number] = left[channel.number].and(news);
        self.channels_released_on |= own.channels;
        for released in &mut self.released[..=usize::from(channel.is_global)] {
            released.threads.resize(self.threads.len(), 0);
            let raise = |below: &mut u32, to| *below = (*below).max(to);
            raise(&mut released.threads[thread], cover.thread);
            raise(&mut released.waves[thread >> self.wave_bits], cover.wave);
            raise(&mut released.block, cover.block);
        }
    }

    pub fn learn(&mut self, published: &Published) {
        self.channels[1].iter_mut().zip(published).for_each(|(known, &channels)| known.channels |= channels);
    }

    pub fn publish(&self, published: &mut Published) {
        published.iter_mut().zip(&self.channels[1]).for_each(|(channels, known)| *channels |= known.channels);
    }
}
