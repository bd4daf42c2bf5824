//! Which accesses are ordered before which.
//!
//! A block's time ticks at everything that orders. Its barriers and the meetings of whole waves are kept as plain
//! times. Whatever else a thread learns is in a [`Clock`], whose agents are the threads, waves and blocks of the grid.

mod clock;
pub mod copies;

pub use clock::Clock;
use copies::Copies;
use rustc_hash::FxHashMap;

use crate::memory::Space;
use crate::program::launch::MOST_THREADS;
use crate::program::{Lanes, Ordering, Scope, Spaces};

pub const MOST_WAVES: usize = MOST_THREADS as usize / 32;
/// A block's agents are its threads, then its waves, then itself.
const FIRST_WAVE: usize = MOST_THREADS as usize;
const WHOLE_BLOCK: usize = FIRST_WAVE + MOST_WAVES;

/// For each address, what has been released there.
pub type Released = FxHashMap<u64, Clock>;

/// An access by one thread.
#[derive(Clone, Copy)]
pub struct Event {
    pub block: u64,
    pub thread: usize,
    pub time: u32,
    pub space: Space,
}

/// What some threads know. The pairs are for the block's scope and for the device's.
#[derive(Clone, Default)]
pub struct View {
    knows: Clock,
    /// What relaxed atomics have read, and a fence would acquire.
    pending: [Clock; 2],
    /// What a fence has covered, and a relaxed atomic would release.
    fenced: [Clock; 2],
}

impl View {
    pub fn join(&mut self, other: &Self) {
        self.knows.join(&other.knows);
        for level in 0..2 {
            self.pending[level].join(&other.pending[level]);
            self.fenced[level].join(&other.fenced[level]);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct WaveTimes {
    /// When all its lanes last met.
    met: u32,
    /// When it last fenced or waited for global memory.
    flushed: u32,
    /// That time at the last barrier.
    published: u32,
}

/// Who a [`View`] belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Block,
    Wave(usize),
    Thread(usize),
}

/// The order as one block sees it.
pub struct Order {
    pub block: u64,
    /// Its place in its cluster.
    pub rank: usize,
    /// The blocks of a cluster share one time.
    pub now: u32,
    /// That of its cluster.
    first_block: u64,
    wave_bits: u32,
    /// For global and for workgroup memory, the time before which every access is ordered before all that follow.
    barrier: [u32; 2],
    waves: [WaveTimes; MOST_WAVES],
    /// Empty in a kernel that has only barriers.
    views: FxHashMap<Holder, View>,
    released: Released,
    /// For an address and a thread, or any, the latest atomic read there that decides something.
    observed: FxHashMap<(u64, Option<usize>), (usize, u32)>,
    pub copies: Copies,
    /// For each wave, the ends of the `cp.async`s that it has tied to mbarriers.
    tied: FxHashMap<usize, View>,
    /// The time of the latest proxy fence of any thread.
    pub proxy_fenced: u32,
    /// What is done before this block can end, though none of its threads may know of it.
    outlasted: Clock,
}

fn agent(block: u64, space: Space, slot: usize) -> u64 {
    (block << 1 | space as u64) << 11 | slot as u64
}

/// The agent of a signalled copy, which its cluster numbers. Its time is 1 for those who know that it is complete.
fn copy_agent(first_block: u64, copy: usize) -> u64 {
    1 << 63 | first_block << 31 | copy as u64
}

impl Order {
    pub fn new(block: u64, ranks: u64, wave_size: u32) -> Self {
        Self {
            block,
            rank: (block % ranks) as usize,
            first_block: block - block % ranks,
            now: 1,
            wave_bits: wave_size.ilog2(),
            barrier: [1; 2],
            waves: Default::default(),
            views: FxHashMap::default(),
            released: Released::default(),
            observed: FxHashMap::default(),
            copies: Copies::default(),
            tied: FxHashMap::default(),
            proxy_fenced: 0,
            outlasted: Clock::default(),
        }
    }

    pub fn hand_over(&mut self, next: &mut Self) {
        next.now = self.now;
        next.proxy_fenced = self.proxy_fenced;
        std::mem::swap(&mut self.copies.all, &mut next.copies.all);
    }

    /// For a block of this cluster or an earlier one.
    #[inline]
    pub fn is_in_cluster(&self, block: u64) -> bool {
        block >= self.first_block
    }

    /// The top bit of a time stays clear, for the shadow's use.
    pub fn tick(&mut self) {
        self.now = (self.now + 1).min(i32::MAX as u32 - 1);
    }

    #[inline]
    pub fn wave_of(&self, thread: usize) -> usize {
        thread >> self.wave_bits
    }

    #[inline]
    pub fn lane_of(&self, thread: usize) -> usize {
        thread & ((1 << self.wave_bits) - 1)
    }

    #[inline]
    pub fn barrier(&self, space: Space) -> u32 {
        self.barrier[space as usize]
    }

    #[inline]
    pub fn met(&self, wave: usize) -> u32 {
        self.waves[wave].met
    }

    fn views_of(&self, thread: usize) -> impl Iterator<Item = &View> {
        let holders = [Holder::Block, Holder::Wave(self.wave_of(thread)), Holder::Thread(thread)];
        holders.into_iter().filter_map(|holder| self.views.get(&holder))
    }

    pub fn covers(&self, clock: &Clock, event: Event) -> bool {
        let slots = [WHOLE_BLOCK, FIRST_WAVE + self.wave_of(event.thread), event.thread];
        !clock.is_empty()
            && slots.into_iter().any(|slot| event.time < clock.get(agent(event.block, event.space, slot)))
    }

    /// Whether `event` is ordered before what `thread` does now. An atomic goes past the caches, so it needs no
    /// acquire to see what was released.
    pub fn precedes(&self, event: Event, thread: usize, is_atomic: bool) -> bool {
        if event.block == self.block {
            let wave = self.wave_of(event.thread);
            if event.time < self.barrier(event.space)
                || event.thread == thread
                || (wave == self.wave_of(thread) && event.time < self.waves[wave].met)
                || (event.space == Space::Global && event.time < self.waves[wave].published)
            {
                return true;
            }
        }
        self.views_of(thread).any(|view| {
            self.covers(&view.knows, event)
                || (is_atomic && view.pending.iter().any(|pending| self.covers(pending, event)))
        })
    }

    /// Whether `thread` has acted on a value of `address` that came after an atomic there. Coherence then orders the two.
    pub fn has_observed(&self, address: u64, atomic: Event, thread: usize) -> bool {
        let keys =
            [address & !3, address & !7].into_iter().flat_map(|word| [(word, Some(thread)), (word, None)]);
        keys.filter_map(|key| self.observed.get(&key)).any(|&(observer, time)| {
            let read = Event { block: self.block, thread: observer, time, space: Space::Workgroup };
            (atomic.block != self.block || atomic.time <= time) && self.precedes(read, thread, false)
        })
    }

    /// All that is ordered before what `thread` does next. A tick must follow before this is handed on.
    pub fn horizon(&self, thread: usize, spaces: Spaces) -> Clock {
        let mut clock = Clock::default();
        self.views_of(thread).for_each(|view| clock.join(&view.knows));
        let wave = self.wave_of(thread);
        for (space, is_covered) in [(Space::Global, spaces.global), (Space::Workgroup, spaces.workgroup)] {
            if is_covered {
                clock.raise(agent(self.block, space, WHOLE_BLOCK), self.barrier(space));
                clock.raise(agent(self.block, space, FIRST_WAVE + wave), self.waves[wave].met);
                clock.raise(agent(self.block, space, thread), self.now + 1);
            }
        }
        for (wave, times) in self.waves.iter().enumerate() {
            if spaces.global && times.published > self.barrier(Space::Global) {
                clock.raise(agent(self.block, Space::Global, FIRST_WAVE + wave), times.published);
            }
        }
        clock
    }

    /// Hands the views that `is_taken` picks to one holder.
    fn pool(&mut self, holder: Holder, is_taken: impl Fn(Holder) -> bool) {
        if self.views.is_empty() {
            return;
        }
        let mut pooled: Option<View> = None;
        for (_, view) in self.views.extract_if(|&own, _| own != holder && is_taken(own)) {
            pooled.get_or_insert_default().join(&view);
        }
        if let Some(pooled) = pooled {
            self.views.entry(holder).or_default().join(&pooled);
        }
    }

    pub fn pass_barrier(&mut self, orders_global: bool) {
        self.tick();
        self.barrier[Space::Workgroup as usize] = self.now;
        if orders_global {
            self.barrier[Space::Global as usize] = self.now;
        } else {
            self.waves.iter_mut().for_each(|wave| wave.published = wave.flushed);
        }
        self.pool(Holder::Block, |_| true);
        if let Some(view) = self.views.get(&Holder::Block) {
            self.copies.settle(self.now - 1, |copy| view.knows.get(copy_agent(self.first_block, copy)) > 0);
        }
    }

    /// Adds the end of the latest copy to what a view knows, and gives that copy's number.
    pub fn signal(&self, view: &mut View) -> usize {
        let copy = self.copies.all.len() - 1;
        view.knows.raise(copy_agent(self.first_block, copy), 1);
        copy
    }

    /// The ends of all the `cp.async`s that a wave has issued.
    pub fn tie_copies(&mut self, wave: usize) -> View {
        let view = self.tied.entry(wave).or_default();
        for copy in self.copies.latest_first(wave) {
            if view.knows.get(copy_agent(self.first_block, copy)) > 0 {
                break;
            }
            view.knows.raise(copy_agent(self.first_block, copy), 1);
        }
        view.clone()
    }

    pub fn knows_end_of(&self, copy: usize, thread: usize) -> bool {
        self.views_of(thread).any(|view| self.has_end_of(&view.knows, copy))
    }

    pub fn has_end_of(&self, clock: &Clock, copy: usize) -> bool {
        clock.get(copy_agent(self.first_block, copy)) > 0
    }

    pub fn outlast(&mut self, view: &View) {
        self.outlasted.join(&view.knows);
    }

    /// All that is done before the last thread of the block ends.
    pub fn at_exit(&self) -> Clock {
        let mut clock = self.outlasted.clone();
        let known = self.views.values().flat_map(|view| [&view.knows, &view.pending[0], &view.pending[1]]);
        known.for_each(|known| clock.join(known));
        clock
    }

    /// Orders what any lane of a wave has done before what any does next.
    pub fn meet(&mut self, wave: usize) {
        self.tick();
        self.waves[wave].met = self.now;
        let bits = self.wave_bits;
        self.pool(
            Holder::Wave(wave),
            |holder| matches!(holder, Holder::Thread(thread) if thread >> bits == wave),
        );
    }

    /// The wave's accesses to global memory are complete, so a bare barrier orders them.
    pub fn flush(&mut self, wave: usize) {
        self.meet(wave);
        self.waves[wave].flushed = self.now;
    }

    /// `None` stands for all the lanes of the wave, which must just have met.
    fn holders(&self, wave: usize, lanes: Option<Lanes>) -> impl Iterator<Item = (Holder, usize)> + use<> {
        let first = wave << self.wave_bits;
        let threads =
            lanes.into_iter().flatten().map(move |lane| (Holder::Thread(first + lane), first + lane));
        threads.chain(lanes.is_none().then_some((Holder::Wave(wave), first)))
    }

    /// Adds what some lanes have done and know to a meeting of only some threads.
    pub fn arrive(&mut self, wave: usize, lanes: Option<Lanes>, meeting: &mut View) {
        for (_, thread) in self.holders(wave, lanes) {
            self.views_of(thread).for_each(|view| meeting.join(view));
            meeting.knows.join(&self.horizon(thread, Spaces::ALL));
        }
        self.tick();
    }

    /// The same for a relaxed arrival, which hands on only what a fence has covered.
    pub fn arrive_relaxed(&mut self, wave: usize, lanes: Option<Lanes>, meeting: &mut View) {
        for (_, thread) in self.holders(wave, lanes) {
            self.views_of(thread).for_each(|view| meeting.knows.join(&view.fenced[0]));
        }
    }

    pub fn leave(&mut self, wave: usize, lanes: Option<Lanes>, meeting: &View) {
        for (holder, _) in self.holders(wave, lanes) {
            self.views.entry(holder).or_default().join(meeting);
        }
    }

    pub fn fence(&mut self, wave: usize, lanes: Option<Lanes>, ordering: Ordering, spaces: Spaces) {
        let levels = if ordering.scope == Scope::Device && spaces.global { 2 } else { 1 };
        for (holder, thread) in self.holders(wave, lanes) {
            if ordering.acquires {
                let mut news = Clock::default();
                self.views_of(thread)
                    .flat_map(|view| &view.pending[..levels])
                    .for_each(|clock| news.join(clock));
                if !news.is_empty() {
                    self.views.entry(holder).or_default().knows.join(&news);
                }
            }
            if ordering.releases {
                let horizon = self.horizon(thread, spaces);
                let view = self.views.entry(holder).or_default();
                view.fenced[..levels].iter_mut().for_each(|fenced| fenced.join(&horizon));
            }
        }
        self.tick();
    }

    /// An atomic read whose value decides something. `to_device` is given if its scope reaches other blocks.
    pub fn acquire(&mut self, thread: usize, address: u64, ordering: Ordering, to_device: Option<&Released>) {
        for key in [Some(thread), None] {
            self.observed.insert((address & !3, key), (thread, self.now));
        }
        for (level, released) in [Some(&self.released), to_device].into_iter().enumerate() {
            if let Some(news) = released.and_then(|released| released.get(&address)) {
                let view = self.views.entry(Holder::Thread(thread)).or_default();
                if ordering.acquires { &mut view.knows } else { &mut view.pending[level] }.join(news);
            }
        }
    }

    /// An atomic write. An update passes on what was released before it, and a store does not.
    pub fn release(
        &mut self,
        thread: usize,
        address: u64,
        ordering: Ordering,
        is_update: bool,
        to_device: Option<&mut Released>,
    ) {
        let horizon = if ordering.releases { self.horizon(thread, Spaces::ALL) } else { Clock::default() };
        let news = [0, 1].map(|level| {
            let mut news = horizon.clone();
            self.views_of(thread).for_each(|view| news.join(&view.fenced[level]));
            news
        });
        for (released, news) in [Some(&mut self.released), to_device].into_iter().zip(news) {
            let Some(released) = released else { continue };
            if !is_update {
                released.remove(&address);
            }
            if !news.is_empty() {
                released.entry(address).or_default().join(&news);
            }
        }
    }
}
