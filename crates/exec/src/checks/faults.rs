//! The faults of a run. Repeats of one are only counted.

use lowtide_ir::{Diagnostic, Loc};
use rustc_hash::FxHashMap;

const MOST_REPORTS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Bounds,
    Alignment,
    Freed,
    Race,
    Barrier,
    Undefined,
    DivisionByZero,
    Overflow,
    Promise,
    /// It ends the run.
    Fatal,
}

/// Two faults are the same if they are of one kind and involve the same places.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(Kind, [u64; 2]);

impl Kind {
    pub fn at(self, loc: Loc) -> Key {
        Key(self, [loc.identity(); 2])
    }

    pub fn between(self, first: Loc, second: Loc) -> Key {
        let (first, second) = (first.identity(), second.identity());
        Key(self, [first.min(second), first.max(second)])
    }
}

#[derive(Default)]
pub struct Faults {
    seen: Vec<(Key, Diagnostic, u64)>,
    positions: FxHashMap<Key, usize>,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.seen.is_empty()
    }

    #[cold]
    pub fn report(&mut self, key: Key, describe: impl FnOnce() -> Diagnostic) {
        self.add(key, 1, describe);
    }

    fn add(&mut self, key: Key, count: u64, describe: impl FnOnce() -> Diagnostic) {
        let position = *self.positions.entry(key).or_insert_with(|| {
            self.seen.push((key, describe(), 0));
            self.seen.len() - 1
        });
        self.seen[position].2 += count;
    }

    pub fn append(&mut self, later: Faults) {
        later.seen.into_iter().for_each(|(key, diagnostic, count)| self.add(key, count, || diagnostic));
    }

    /// An error unless there was no fault.
    pub fn into_result(mut self) -> Result<(), Vec<Diagnostic>> {
        // A missing barrier also shows as a read of what is not written yet, which is not the cause.
        self.seen.sort_by_key(|fault| matches!(fault.0.0, Kind::Undefined | Kind::Fatal));
        let (total, mut kept) = (self.seen.len(), 0);
        self.seen.retain(|fault| {
            kept += 1;
            kept <= MOST_REPORTS || fault.0.0 == Kind::Fatal
        });
        let left_out = total - self.seen.len();
        let counted = |(_, diagnostic, count): (Key, Diagnostic, u64)| match count {
            1 => diagnostic,
            _ => diagnostic.note(format_args!("this is the first of {count} times")),
        };
        let mut reports: Vec<_> = self.seen.into_iter().map(counted).collect();
        if left_out > 0 {
            reports.push(Loc::UNKNOWN.error(format_args!("{left_out} more faults are not shown")));
        }
        if reports.is_empty() { Ok(()) } else { Err(reports) }
    }
}
