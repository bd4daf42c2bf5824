//! What a profile counts for each site, and what one wave's access adds to that. Nothing here is a time.

mod banks;
mod transactions;

pub use banks::BankAccess;
use lowtide_ir::{Context, Loc};
use lowtide_targets::chips::{Chip, Vendor, WIDEST_ACCESS};
use rustc_hash::FxHashMap;

use crate::memory::Space;
use crate::program::Site;

macro_rules! counts {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What a profile counts, summed over all waves.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counts {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Counts {
            #[doc(hidden)]
            pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
                [$((stringify!($name), self.$name)),*].into_iter()
            }

            #[doc(hidden)]
            pub fn from_names(count: impl Fn(&str) -> Option<u64>) -> Option<Self> {
                Some(Self { $($name: count(stringify!($name))?,)* })
            }
        }

        impl std::ops::AddAssign for Counts {
            fn add_assign(&mut self, other: Self) {
                $(self.$name = self.$name.saturating_add(other.$name);)*
            }
        }
    };
}

counts! {
    /// Those of global memory: the sectors or cache lines that each access of a wave touches.
    transactions,
    /// Those that the same accesses would not need if their bytes were in one aligned run.
    extra_transactions,
    /// The size of those transactions.
    moved_bytes,
    /// Those of the moved bytes that a lane asked for.
    requested_bytes,
    /// How often the banks of workgroup memory serve a wave.
    bank_passes,
    /// Those of the passes that are only needed because lanes want different words of one bank.
    bank_conflicts,
    /// Atomic updates, counted for each lane.
    atomics,
    /// Those at an address that an earlier lane of the same instruction updates too.
    atomic_conflicts,
    /// The size of a wave, for each access and each arithmetic op that one executes.
    lanes,
    /// Those that are running.
    active_lanes,
    /// The multiplications and the additions of matrix instructions.
    matrix_ops,
    /// Arithmetic on floats, and on integers that become results. A fused multiply-add is two.
    other_ops,
}

#[derive(Clone, Default)]
pub struct Costs {
    pub counts: Counts,
    /// The first of those with the most conflicts, if any has one.
    pub worst_access: Option<BankAccess>,
}

impl Costs {
    pub fn add(&mut self, other: Self) {
        self.counts += other.counts;
        let conflicts = |access: &Option<BankAccess>| access.as_ref().map(|access| access.conflicts);
        if conflicts(&other.worst_access) > conflicts(&self.worst_access) {
            self.worst_access = other.worst_access;
        }
    }
}

/// Whoever wants a profile. It gets that of each launch.
pub trait Profiler: Sync {
    fn add_launch(&self, cx: &Context, chip: &'static Chip, sites: Vec<(Loc, Costs)>);
}

#[derive(Clone, Copy, PartialEq)]
pub enum Touch {
    Read,
    Write,
    Update,
}

/// The lanes of an access that reach one memory, each with its address.
type Addresses = smallvec::SmallVec<[(u32, u64); 64]>;

/// That of a block, or of a launch.
#[derive(Default)]
pub struct Tally {
    sites: FxHashMap<Site, Costs>,
    /// The last transaction of the bulk copy that is being done, and the bytes that it has moved so far.
    bulk: Option<(u64, u64)>,
}

impl Tally {
    pub fn counts(&mut self, site: Site) -> &mut Counts {
        &mut self.sites.entry(site).or_default().counts
    }

    pub fn append(&mut self, later: Self) {
        later.sites.into_iter().for_each(|(site, costs)| self.sites.entry(site).or_default().add(costs));
    }

    /// In the order of the sites.
    pub fn into_sites(self) -> Vec<(Site, Costs)> {
        let mut sites: Vec<_> = self.sites.into_iter().collect();
        sites.sort_by_key(|(site, _)| site.0);
        sites
    }

    /// `size` bytes for each lane count as the fewest instructions that the addresses allow.
    pub fn add_access(&mut self, chip: &Chip, site: Site, touch: Touch, size: u64, lanes: &[(u32, u64)]) {
        for space in [Space::Global, Space::Workgroup] {
            let mut own: Addresses =
                lanes.iter().copied().filter(|lane| Space::of(lane.1) == space).collect();
            if own.is_empty() {
                continue;
            }
            let costs = self.sites.entry(site).or_default();
            if touch == Touch::Update {
                costs.counts.atomics += own.len() as u64;
                let repeats = (1..own.len()).filter(|&at| own[..at].iter().any(|lane| lane.1 == own[at].1));
                costs.counts.atomic_conflicts += repeats.count() as u64;
            }
            let mut left = size;
            while left > 0 {
                let width = width(chip, space, left, &own);
                match space {
                    Space::Global => transactions::add(&mut costs.counts, chip, width, &own),
                    _ => banks::add(costs, chip, width, touch != Touch::Read, &own),
                }
                own.iter_mut().for_each(|lane| lane.1 = lane.1.wrapping_add(width.into()));
                left -= u64::from(width);
            }
        }
    }
}

/// That of the next instruction. AMD has one for three words, and needs no alignment in global memory.
fn width(chip: &Chip, space: Space, left: u64, lanes: &Addresses) -> u32 {
    let left = left.min(WIDEST_ACCESS.into()) as u32;
    let is_amd = chip.vendor == Vendor::Amd;
    let width = if is_amd && left == 12 { left } else { 1 << left.ilog2() };
    let alignment =
        1 << lanes.iter().fold(u64::from(WIDEST_ACCESS), |bits, lane| bits | lane.1).trailing_zeros();
    if is_amd && space == Space::Global { width } else { width.min(alignment) }
}
