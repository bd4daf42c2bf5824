//! Accesses to the shared memory of another block of the cluster, which must not have exited by then.

use rustc_hash::FxHashMap;

use super::shadow::{BY_COPY, Entry, Kind, Party};
use crate::memory::{Space, rank_of};
use crate::order::{Event, Order};
use crate::program::Site;

#[derive(Clone, Copy)]
pub struct Visit {
    pub address: u64,
    pub party: Party,
    time: u32,
    copy: Option<usize>,
}

/// The latest for each op, visiting block, wave and place. A place is a rank, or the address of an mbarrier.
#[derive(Default)]
pub struct Visits(FxHashMap<(Site, u64, usize, u64), Visit>);

impl Visits {
    #[inline(never)]
    pub fn add(&mut self, order: &Order, address: u64, thread: usize, like: Entry) {
        let Entry { block, site, kind, time, .. } = like;
        let place = if kind == Kind::AtomicRead { address } else { rank_of(address) as u64 };
        let party = Party { block, site, thread: thread as u16, kind, copy: None };
        let copy = time.checked_sub(BY_COPY).map(|copy| copy as usize);
        self.0.insert(
            (site, block, order.wave_of(thread), place),
            Visit { address, party, time: order.now, copy },
        );
    }

    /// For an mbarrier whose own block has seen a phase end. Even a relaxed arrival has reached it by then.
    pub fn forget(&mut self, mbarrier: u64) {
        self.0.retain(|key, _| key.3 != mbarrier);
    }

    /// Those to the block of `order` that are not ordered before its end.
    pub fn after_exit(&self, order: &Order) -> Vec<Visit> {
        let known = order.at_exit();
        let is_late = |visit: &&Visit| {
            let Party { block, thread, .. } = visit.party;
            let event = Event { block, thread: thread.into(), time: visit.time, space: Space::Workgroup };
            rank_of(visit.address) == order.rank
                && !order.covers(&known, event)
                && !visit.copy.is_some_and(|copy| order.has_end_of(&known, copy))
        };
        let mut late: Vec<_> = self.0.values().filter(is_late).copied().collect();
        late.sort_by_key(|visit| (visit.party.site.0, visit.party.block, visit.party.thread, visit.address));
        late
    }
}
