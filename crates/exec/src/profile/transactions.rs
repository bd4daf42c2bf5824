//! The transactions of global memory. No cache is modelled, so each access counts by itself.

use lowtide_targets::chips::Chip;

use super::{Addresses, Counts, Tally};
use crate::program::Site;

/// For one instruction. Bytes that several lanes ask for count once.
pub fn add(counts: &mut Counts, chip: &Chip, width: u32, lanes: &Addresses) {
    let size = u64::from(chip.transaction_bytes());
    let mut sorted = lanes.clone();
    sorted.sort_unstable_by_key(|lane| lane.1);
    let mut transactions = 0;
    let mut requested = 0;
    let mut reached = 0;
    for (_, address) in sorted {
        let start = address.max(reached);
        let end = address + u64::from(width);
        transactions += end.div_ceil(size) - (start / size).max(reached.div_ceil(size));
        requested += end - start;
        reached = end;
    }
    counts.transactions += transactions;
    counts.extra_transactions += transactions - requested.div_ceil(size);
    counts.moved_bytes += transactions * size;
    counts.requested_bytes += requested;
}

impl Tally {
    pub fn start_bulk_copy(&mut self) {
        self.bulk = None;
    }

    /// For the next few bytes of a bulk copy, which lie in one transaction.
    pub fn add_bulk_bytes(&mut self, chip: &Chip, site: Site, address: u64, bytes: u64) {
        let size = u64::from(chip.transaction_bytes());
        let (last, before) = self.bulk.unwrap_or((u64::MAX, 0));
        self.bulk = Some((address / size, before + bytes));
        let is_new = u64::from(address / size != last);
        let is_needed = (before + bytes).div_ceil(size) - before.div_ceil(size);
        let counts = self.counts(site);
        counts.transactions += is_new;
        counts.extra_transactions = (counts.extra_transactions + is_new).saturating_sub(is_needed);
        counts.moved_bytes += is_new * size;
        counts.requested_bytes += bytes;
    }
}
