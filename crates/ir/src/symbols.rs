//! Finding ops by their symbol names, and the chain of ops around the one being looked at.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::{Name, Op, Traits, View};

/// The symbols directly inside one op. Of two with one name, it knows the first.
pub struct SymbolTable<'a> {
    entries: FxHashMap<Name, (Op<'a>, OnceLock<Box<SymbolTable<'a>>>)>,
}

impl<'a> SymbolTable<'a> {
    pub fn new(owner: Op<'a>) -> Self {
        let mut entries = FxHashMap::default();
        for op in owner.children() {
            if let Some(name) = op.symbol_name() {
                entries.entry(name).or_insert((op, OnceLock::new()));
            }
        }
        Self { entries }
    }

    pub fn get(&self, name: Name) -> Option<Op<'a>> {
        self.entries.get(&name).map(|entry| entry.0)
    }

    /// Follows `@outer::@inner` through nested tables.
    pub fn resolve(&self, path: &[Name]) -> Option<Op<'a>> {
        let (first, rest) = path.split_first()?;
        let (op, nested) = self.entries.get(first)?;
        if rest.is_empty() {
            return Some(*op);
        }
        op.has(Traits::SYMBOL_TABLE).then(|| nested.get_or_init(|| Box::new(Self::new(*op))).resolve(rest))?
    }
}

/// The ops around the one being looked at, innermost first. Unlike [`Op::parent`] it crosses bodies.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a, 's> {
    parent: Option<Op<'a>>,
    outer: Option<&'s Scope<'a, 's>>,
    symbols: Option<&'s SymbolTable<'a>>,
}

impl<'a, 's> Scope<'a, 's> {
    /// The scope inside `op`. Pass its symbols if it is a symbol table.
    pub fn enter(&'s self, op: Op<'a>, symbols: Option<&'s SymbolTable<'a>>) -> Self {
        Self { parent: Some(op), outer: Some(self), symbols: symbols.or(self.symbols) }
    }

    pub fn parent(&self) -> Option<Op<'a>> {
        self.parent
    }

    /// The scope that the parent is in.
    pub fn outer(&self) -> Option<&'s Scope<'a, 's>> {
        self.outer
    }

    pub fn ancestors(&self) -> impl Iterator<Item = Op<'a>> {
        std::iter::successors(Some(self), |scope| scope.outer).filter_map(|scope| scope.parent)
    }

    pub fn enclosing<V: View<'a>>(&self) -> Option<V> {
        self.ancestors().find_map(Op::to)
    }

    /// Looks in the nearest symbol table.
    pub fn lookup(&self, path: &[Name]) -> Option<Op<'a>> {
        self.symbols?.resolve(path)
    }
}
