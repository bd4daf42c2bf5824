//! The `#map` and `#loc` names that stand for attributes, and their definitions around the op.

use lowtide_ir::{Attr, AttrData, Context};
use rustc_hash::FxHashMap;

use super::Printer;

/// What the aliases of such an attribute start with, if it gets one.
pub(crate) fn alias_stem(cx: &Context, attr: Attr) -> Option<&'static str> {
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
pub(super) struct Aliases {
    entries: Vec<Alias>,
    positions: FxHashMap<Attr, usize>,
    counts: FxHashMap<&'static str, usize>,
    /// The greatest depth among the aliases in the definition that is being visited.
    inner_depth: u32,
    /// Set while an op's own location is printed, which may be defined after the op.
    pub deferring: bool,
    /// How many more attributes to print in full although they could have an alias.
    pub spell_out_first: usize,
}

struct Alias {
    attr: Attr,
    stem: &'static str,
    number: usize,
    depth: u32,
    deferred: bool,
}

impl Aliases {
    /// Numbers the aliases as MLIR does, with the shallow ones first. Returns whether any number changed.
    pub fn renumber(&mut self) -> bool {
        self.entries.sort_by_key(|alias| (alias.depth, alias.stem));
        self.counts.clear();
        let mut changed = false;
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
        let known = self.aliases.positions.get(&attr).copied();
        let position = match known.filter(|&position| deferring || !self.aliases.entries[position].deferred) {
            Some(position) => position,
            None => self.visit_definition(attr, stem, known),
        };
        self.aliases.inner_depth = self.aliases.inner_depth.max(self.aliases.entries[position].depth);
        self.alias_name(position);
        true
    }

    /// Prints the definition and drops the text, to find the aliases inside it.
    fn visit_definition(&mut self, attr: Attr, stem: &'static str, known: Option<usize>) -> usize {
        let position = known.unwrap_or_else(|| {
            let count = self.aliases.counts.entry(stem).or_default();
            self.aliases.entries.push(Alias { attr, stem, number: *count, depth: 0, deferred: true });
            *count += 1;
            self.aliases.positions.insert(attr, self.aliases.entries.len() - 1);
            self.aliases.entries.len() - 1
        });
        let (length, outer_depth) = (self.out.len(), std::mem::take(&mut self.aliases.inner_depth));
        self.attr_in_full(attr, false);
        self.out.truncate(length);
        let alias = &mut self.aliases.entries[position];
        alias.depth = std::mem::replace(&mut self.aliases.inner_depth, outer_depth) + 1;
        alias.deferred = self.aliases.deferring;
        position
    }

    fn alias_name(&mut self, position: usize) {
        let Alias { stem, number, .. } = self.aliases.entries[position];
        self.text("#");
        self.text(stem);
        if number > 0 {
            self.int(number);
        }
    }

    pub(super) fn define_aliases(&mut self) {
        self.aliases.deferring = true;
        let op = std::mem::take(&mut self.out);
        self.alias_definitions(false);
        if self.out.is_empty() {
            self.out = op
        } else {
            self.text(&op)
        }
        self.alias_definitions(true);
    }

    fn alias_definitions(&mut self, deferred: bool) {
        for position in 0..self.aliases.entries.len() {
            if self.aliases.entries[position].deferred == deferred {
                self.alias_name(position);
                self.text(" = ");
                self.attr_in_full(self.aliases.entries[position].attr, false);
                self.text("\n");
            }
        }
    }
}
