//! The faults of a run. Repeats of one are only counted.

use lowtide_ir::{Diagnostic, Loc};
use rustc_hash::{FxHashMap, FxHashSet};

const MOST_REPORTS: usize = 20;

macro_rules! checks {
    ($($(#[$doc:meta])* $check:ident $name:literal,)*) => {
        /// A kind of fault that a run looks for.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[non_exhaustive]
        pub enum Check {
            $($(#[$doc])* $check,)*
        }

        impl Check {
            /// Every check.
            pub const ALL: &[Self] = &[$(Self::$check),*];

            /// Its name on the command line and in Python.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$check => $name,)*
                }
            }
        }
    };
}

checks! {
    /// An index outside its dimension, or an address outside its buffer.
    Bounds "bounds",
    /// An address without the alignment that its access needs.
    Alignment "alignment",
    /// A use of a buffer that was freed.
    Dealloc "dealloc",
    /// A data race, which a missing wait is too.
    Race "race",
    /// A barrier or a mask that only some of its threads reach.
    Divergence "divergence",
    /// A use of memory that nothing wrote.
    Uninitialised "uninitialised",
    /// A use of poison.
    Undefined "undefined",
    /// A division by zero, or one that overflows.
    Division "division",
    /// A range, a bound or an assumption that does not hold.
    Promise "promise",
    /// The host's use of device memory, or a kernel's of host memory that is not registered.
    Host "host",
    /// A write to a constant.
    Constant "constant",
    /// A `printf` whose format and arguments disagree.
    Printf "printf",
}

impl std::str::FromStr for Check {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.iter().copied().find(|check| check.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|check| check.name()).collect();
            format!("there is no check '{}'; there are: {}", name.escape_debug(), names.join(", "))
        })
    }
}

/// Two faults are the same if they are of one kind and involve the same places. One with no check ends the run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(Option<Check>, [u64; 2]);

impl Key {
    pub fn fatal(loc: Loc) -> Self {
        Self(None, [loc.identity(); 2])
    }
}

impl Check {
    pub(crate) fn at(self, loc: Loc) -> Key {
        self.between(loc, loc)
    }

    pub(crate) fn between(self, first: Loc, second: Loc) -> Key {
        let first = first.identity();
        let second = second.identity();
        Key(Some(self), [first.min(second), first.max(second)])
    }
}

struct Fault {
    key: Key,
    diagnostic: Diagnostic,
    count: u64,
    /// How telling the example is. Of repeats, the first with the highest is shown.
    rank: u8,
}

#[derive(Default)]
pub struct Faults {
    seen: Vec<Fault>,
    positions: FxHashMap<Key, usize>,
    skipped: u32,
}

impl Faults {
    pub fn skipping(checks: &[Check]) -> Self {
        Self { skipped: checks.iter().fold(0, |mask, &check| mask | 1 << check as u32), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }

    pub fn has(&self, key: Key) -> bool {
        self.positions.contains_key(&key)
    }

    #[cold]
    pub fn report(&mut self, key: Key, describe: impl FnOnce() -> Diagnostic) {
        self.add(key, 1, 0, describe);
    }

    pub fn add(&mut self, key: Key, count: u64, rank: u8, describe: impl FnOnce() -> Diagnostic) {
        if key.0.is_some_and(|check| self.skipped & 1 << check as u32 != 0) {
            return;
        }
        let position = *self.positions.entry(key).or_insert(self.seen.len());
        let Some(fault) = self.seen.get_mut(position) else {
            return self.seen.push(Fault { key, diagnostic: describe(), count, rank });
        };
        fault.count += count;
        if rank > fault.rank {
            fault.diagnostic = describe();
            fault.rank = rank;
        }
    }

    pub fn append(&mut self, later: Faults) {
        later
            .seen
            .into_iter()
            .for_each(|fault| self.add(fault.key, fault.count, fault.rank, || fault.diagnostic));
    }

    /// An error unless there was no fault.
    pub fn into_result(mut self) -> Result<(), Vec<Diagnostic>> {
        // A missing barrier also shows as a read of what is not written yet, which is not the cause.
        let races = self.seen.iter().filter(|fault| fault.key.0 == Some(Check::Race));
        let racing: FxHashSet<_> = races.flat_map(|fault| fault.key.1).collect();
        self.seen
            .retain(|fault| fault.key.0 != Some(Check::Uninitialised) || !racing.contains(&fault.key.1[0]));
        self.seen
            .sort_by_key(|fault| matches!(fault.key.0, Some(Check::Uninitialised | Check::Undefined) | None));
        let total = self.seen.len();
        let kept = self
            .seen
            .into_iter()
            .enumerate()
            .filter(|(at, fault)| *at < MOST_REPORTS || fault.key.0.is_none());
        let counted = |(_, Fault { diagnostic, count, .. })| match count {
            1 => diagnostic,
            _ => diagnostic.note(format_args!("this is one of {count} times")),
        };
        let mut reports: Vec<_> = kept.map(counted).collect();
        let left_out = total - reports.len();
        if left_out > 0 {
            reports.push(Loc::UNKNOWN.error(format_args!("{left_out} more faults are not shown")));
        }
        if reports.is_empty() { Ok(()) } else { Err(reports) }
    }
}
