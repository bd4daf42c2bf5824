//! The `#map` and `#loc` names that stand for attributes, and their definitions around the op.

use lowtide_ir::{Attr, AttrData, Context};
use rustc_hash::FxHashMap;

use super::Printer;

/// What the aliases of such an attribute start with, if it gets one.
pub fn alias_stem(cx: &Context, attr: Attr) -> Option<&'static str> {
    match &cx[attr] {
        AttrData::AffineMap(_) => Some("map"),
        AttrData::IntegerSet(_) => Some("set"),
        AttrData::Location(_) => Some("loc"),
        AttrData::Distinct(_, inner) if *inner != Attr::UNIT => Some("distinct"),
        AttrData::Dialect(def, _) => def.alias,
        _ => None,
    }
}

#[derive(Default)]
pub(super) struct Aliases<'a> {
    entries: Vec<Alias>,
    positions: FxHashMap<Attr, usize>,
    counts: FxHashMap<&'static str, usize>,
    /// The greatest depth among the aliases in the definition that is being visited.
    inner_depth: u32,
    /// Set while an op's own location is printed, which may be defined after the op.
    pub deferring: bool,
    /// How many more attributes to print in full although they could have an alias.
    pub spell_out_first: usize,
    /// A worker numbers nothing. It goes by the main printer's aliases, and lists those that are not settled.
    main: Option<&'a Aliases<'a>>,
    pub requests: Vec<Request>,
    /// Whether a worker has printed a name that it did not know.
    is_text_stale: bool,
}

/// An attribute, and whether its definition may be deferred.
pub(super) type Request = (Attr, bool);

#[derive(Clone, Copy)]
struct Alias {
    attr: Attr,
    stem: &'static str,
    number: usize,
    depth: u32,
    deferred: bool,
}

impl<'a> Aliases<'a> {
    pub fn following(main: &'a Self) -> Self {
        Self { main: Some(main), ..Self::default() }
    }

    pub fn are_own(&self) -> bool {
        self.main.is_none()
    }

    /// The position of an alias whose definition need not be visited again.
    fn settled(&self, attr: Attr, deferring: bool) -> Option<usize> {
        self.positions.get(&attr).copied().filter(|&position| deferring || !self.entries[position].deferred)
    }

    /// Numbers the aliases as MLIR does, with the shallow ones first. Returns whether the text must be printed again.
    pub fn renumber(&mut self) -> bool {
        self.entries.sort_by_key(|alias| (alias.depth, alias.stem));
        self.counts.clear();
        let mut changed = self.is_text_stale;
        for (position, alias) in self.entries.iter_mut().enumerate() {
            let count = self.counts.entry(alias.stem).or_default();
            changed |= std::mem::replace(&mut alias.number, *count) != *count;
            *count += 1;
            self.positions.insert(alias.attr, position);
        }
        changed
    }
}

impl Printer<'_> {
    /// Prints the attribute's alias, unless it is to be spelt out.
    pub(super) fn alias(&mut self, attr: Attr) -> bool {
        let Some(stem) = alias_stem(self.cx, attr).filter(|_| !self.options.local_scope) else {
            return false;
        };
        if self.aliases.spell_out_first > 0 {
            self.aliases.spell_out_first -= 1;
            return false;
        }
        let deferring = self.aliases.deferring;
        if let Some(main) = self.aliases.main {
            match main.settled(attr, deferring) {
                Some(position) => self.alias_name(main.entries[position]),
                None => self.aliases.requests.push((attr, deferring)),
            }
            return true;
        }
        let position =
            self.aliases.settled(attr, deferring).unwrap_or_else(|| self.visit_definition(attr, stem));
        self.aliases.inner_depth = self.aliases.inner_depth.max(self.aliases.entries[position].depth);
        self.alias_name(self.aliases.entries[position]);
        true
    }

    /// Numbers the aliases that a worker has met.
    pub(super) fn grant_aliases(&mut self, requests: &[Request]) {
        let length = self.out.len();
        for &(attr, deferring) in requests {
            (self.aliases.deferring, self.aliases.is_text_stale) = (deferring, true);
            self.alias(attr);
            self.out.truncate(length);
        }
        self.aliases.deferring = false;
    }

    /// Prints the definition and drops the text, to find the aliases inside it.
    fn visit_definition(&mut self, attr: Attr, stem: &'static str) -> usize {
        let position = self.aliases.positions.get(&attr).copied().unwrap_or_else(|| {
            let count = self.aliases.counts.entry(stem).or_default();
            self.aliases.entries.push(Alias { attr, stem, number: *count, depth: 0, deferred: true });
            *count += 1;
            self.aliases.positions.insert(attr, self.aliases.entries.len() - 1);
            self.aliases.entries.len() - 1
        });
        let length = self.out.len();
        let outer_depth = std::mem::take(&mut self.aliases.inner_depth);
        self.attr_in_full(attr, false);
        self.out.truncate(length);
        let alias = &mut self.aliases.entries[position];
        alias.depth = std::mem::replace(&mut self.aliases.inner_depth, outer_depth) + 1;
        alias.deferred = self.aliases.deferring;
        position
    }

    fn alias_name(&mut self, Alias { stem, number, .. }: Alias) {
        self.text("#");
        self.text(stem);
        if number > 0 {
            self.int(number);
        }
    }

    /// The definitions that go after the op, or else those that go before it.
    pub(super) fn define_aliases(&mut self, deferred: bool) {
        self.aliases.deferring = true;
        for position in 0..self.aliases.entries.len() {
            if self.aliases.entries[position].deferred == deferred {
                self.alias_name(self.aliases.entries[position]);
                self.text(" = ");
                self.attr_in_full(self.aliases.entries[position].attr, false);
                self.text("\n");
            }
        }
    }
}
