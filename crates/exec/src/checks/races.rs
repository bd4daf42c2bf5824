//! Data races. A block checks its own accesses as it goes, and those of earlier blocks when its turn comes.

use rustc_hash::FxHashMap;

use super::order::{Order, Published};
use super::put_off::PutOff;
use super::shadow::Shadow;
use crate::memory::Space;
use crate::program::Site;

const TIME_BITS: u32 = 26;
const TIME_MASK: u64 = (1 << TIME_BITS) - 1;
const VALUE_SHIFT: u32 = TIME_BITS;
const THREAD_SHIFT: u32 = VALUE_SHIFT + 10;
const SITE_SHIFT: u32 = THREAD_SHIFT + 10;
const PLAIN: u64 = 1 << 62;
const WRITES: u64 = 1 << 63;
/// In the history, the bits of the time hold this and the number of the block.
const RELEASED: u64 = 1 << (TIME_BITS - 1);

/// One access, packed. All zeros is none, since no site has the number 0.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Record(u64);

impl Record {
    pub fn new(site: Site, writes: bool, is_atomic: bool) -> Self {
        Self(u64::from(site.0) << SITE_SHIFT | (u64::from(writes) * WRITES) | (u64::from(!is_atomic) * PLAIN))
    }

    /// `value` stands for what is written. Ten bits of it are kept, which tell all small numbers apart.
    #[inline]
    pub fn by(self, thread: usize, value: u64) -> Self {
        let digest = (value & 0x3FF) ^ (value >> 10).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 54;
        Self(self.0 | (thread as u64) << THREAD_SHIFT | digest << VALUE_SHIFT)
    }

    fn at(self, time: u64) -> Self {
        Self(self.0 & !TIME_MASK | time)
    }

    fn time(self) -> u32 {
        (self.0 & TIME_MASK) as u32
    }

    fn block(self) -> u64 {
        self.0 & (RELEASED - 1)
    }

    pub fn site(self) -> Site {
        Site((self.0 >> SITE_SHIFT) as u16)
    }

    pub fn thread(self) -> usize {
        (self.0 >> THREAD_SHIFT & 0x3FF) as usize
    }

    pub fn verb(self) -> &'static str {
        ["atomically reads", "reads", "atomically updates", "writes"][self.strength() as usize]
    }

    /// The more kinds of access that it conflicts with, the higher.
    fn strength(self) -> u64 {
        self.0 >> 62
    }

    /// How likely a later block is to race with this record of the history.
    fn worth(self) -> impl Ord {
        (self.strength() == 3, self.0 & RELEASED == 0, self.strength())
    }

    /// Threads that all write one value leave it there in any order.
    #[inline]
    fn conflicts_with(self, other: Self) -> bool {
        let writes_the_same =
            || (self.0 & other.0) >> 62 == 3 && (self.0 ^ other.0) >> VALUE_SHIFT & 0x3FF == 0;
        (self.0 | other.0) >> 62 == 3 && self.0 != 0 && !writes_the_same()
    }
}

pub struct Race {
    pub address: u64,
    pub earlier: Record,
    /// Unless it is the same block.
    pub earlier_block: Option<u64>,
    pub later: Record,
}

/// The last plain write, and two other accesses by different threads. A write conflicts with one of those two.
#[derive(Clone, Copy, Default)]
struct Cell {
    write: Record,
    others: [Record; 2],
}

/// What the blocks that are finished did to global memory: for each piece, the access most worth keeping.
pub struct History {
    shadow: Shadow<Record, 512>,
    channels_released_on: FxHashMap<u64, u64>,
    published: Published,
}

impl History {
    pub fn new() -> Self {
        Self { shadow: Shadow::default(), channels_released_on: FxHashMap::default(), published: [0; _] }
    }
}

/// The accesses of one block.
pub struct Accesses {
    pub order: Order,
    /// Its pages are small, since a block takes short rows from far apart.
    shadow: Shadow<Cell, 64>,
    /// Held from the block's first global atomic on, since what follows may be ordered after earlier blocks.
    history: Option<Box<History>>,
    put_off: PutOff,
}

impl Accesses {
    pub fn new(threads: usize, wave_size: u32) -> Self {
        Self {
            order: Order::new(threads, wave_size),
            shadow: Shadow::default(),
            history: None,
            put_off: PutOff::default(),
        }
    }

    fn stamped(&self, record: Record) -> Record {
        record.at(u64::from(self.order.now).min(TIME_MASK))
    }

    /// Takes a read of one buffer by some threads, each with its address, unless they have to be added one by one.
    #[inline]
    pub fn put_off(
        &mut self,
        buffer: u64,
        size: u64,
        record: Record,
        threads: impl Iterator<Item = (usize, u64)>,
    ) -> bool {
        let record = self.stamped(record);
        Space::of(buffer) == Space::Workgroup
            && self.put_off.since(self.order.barrier).take(buffer, size, record, threads)
    }

    #[inline]
    pub fn add(&mut self, address: u64, size: u64, later: Record) -> Option<Race> {
        if Space::of(address) == Space::Workgroup
            && let Some(reads) =
                self.put_off.since(self.order.barrier).due_before(address, later.0 & WRITES != 0)
        {
            reads.for_each(|(address, size, read)| _ = self.enter(address, size, read));
        }
        let later = self.stamped(later);
        match self.enter(address, size, later) {
            None if self.history.is_some() && Space::of(address) == Space::Global => {
                self.race_with_history(address, size, later)
            }
            race => race,
        }
    }

    #[inline]
    fn enter(&mut self, address: u64, size: u64, later: Record) -> Option<Race> {
        let (order, thread, mut race) = (&self.order, later.thread(), None);
        let is_recent = |record: Record| record.time() >= order.barrier;
        self.shadow.update(address, size, |address, cell| {
            for earlier in [cell.write, cell.others[0], cell.others[1]] {
                if is_recent(earlier)
                    && earlier.conflicts_with(later)
                    && !order.precedes(earlier.thread(), earlier.time(), thread)
                {
                    race.get_or_insert(Race { address, earlier, earlier_block: None, later });
                }
            }
            let [first, second] = cell.others;
            if later.strength() == 3 {
                cell.write = later;
            } else if !is_recent(first) || first.thread() == thread {
                // The history needs the strongest, however old it is.
                cell.others = [
                    later,
                    if first.strength() > later.strength().max(second.strength()) { first } else { second },
                ];
            } else if second.strength() <= later.strength()
                && (!is_recent(second)
                    || order.same_wave(first.thread(), second.thread())
                    || second.strength() < later.strength())
            {
                cell.others[1] = later;
            }
        });
        race
    }

    fn race_with_history(&mut self, address: u64, size: u64, later: Record) -> Option<Race> {
        let History { shadow, channels_released_on, .. } = self.history.as_deref_mut()?;
        let (known, mut race) = (self.order.channels_known(later.thread()), None);
        shadow.update(address, size, |address, &mut earlier| {
            let is_known = || channels_released_on.get(&earlier.block()).is_some_and(|on| on & known != 0);
            if earlier.conflicts_with(later) && !(earlier.0 & RELEASED != 0 && is_known()) {
                race.get_or_insert(Race { address, earlier, earlier_block: Some(earlier.block()), later });
            }
        });
        race
    }

    /// Compares the block's accesses so far with the history, and with `joins` adds them to it.
    fn compare(&self, history: &mut History, joins: Option<u64>, mut report: Option<&mut dyn FnMut(Race)>) {
        for (address, size, cell) in self.shadow.cells().filter(|cell| Space::of(cell.0) == Space::Global) {
            let records = [cell.write, cell.others[0], cell.others[1]];
            let as_kept = |record: Record| {
                let is_released = self.order.is_released(record.thread(), record.time(), true);
                record.at((joins.unwrap_or(0) % RELEASED) | (u64::from(is_released) * RELEASED))
            };
            let present = records.into_iter().filter(|record| record.0 != 0);
            let Some(best) = present.map(as_kept).max_by_key(|record| record.worth()) else { continue };
            history.shadow.update(address, size, |address, kept| {
                let (earlier, earlier_block) = (*kept, Some(kept.block()));
                let conflict =
                    records.into_iter().find(|&later| later.0 != 0 && earlier.conflicts_with(later));
                if let Some((later, report)) = conflict.zip(report.as_mut()) {
                    report(Race { address, earlier, earlier_block, later });
                }
                if joins.is_some() && (earlier.0 == 0 || best.worth() >= earlier.worth()) {
                    *kept = best;
                }
            });
        }
    }

    /// For when all earlier blocks are finished.
    pub fn take_turn(&mut self, mut history: Box<History>, mut report: impl FnMut(Race)) {
        self.compare(&mut history, None, Some(&mut report));
        self.order.learn(&history.published);
        self.history = Some(history);
    }

    /// `history` is `None` if this block has it.
    pub fn finish(
        mut self,
        block: u64,
        is_last: bool,
        history: &mut Option<Box<History>>,
        mut report: impl FnMut(Race),
    ) {
        let is_compared = self.history.is_some();
        *history = self.history.take().or(history.take());
        let Some(history) = history.as_deref_mut().filter(|_| !is_last || (block > 0 && !is_compared)) else {
            return;
        };
        self.compare(
            history,
            (!is_last).then_some(block),
            if is_compared { None } else { Some(&mut report) },
        );
        self.order.publish(&mut history.published);
        if self.order.channels_released_on != 0 {
            history.channels_released_on.insert(block % RELEASED, self.order.channels_released_on);
        }
    }
}
