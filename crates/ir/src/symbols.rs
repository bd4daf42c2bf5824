//! Finding ops by their symbol names, and the chain of ops around the one being looked at.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use smallvec::SmallVec;

use crate::{Attr, AttrData, Name, Op, OpId, Traits, View};

/// The symbols directly inside one op. Of two with one name, it knows the first.
pub struct SymbolTable<'a> {
    owner: Op<'a>,
    members: Members,
}

/// The members of a nested table are listed when a path first goes through it.
struct Members(FxHashMap<Name, (OpId, OnceLock<Box<Members>>)>);

impl<'a> SymbolTable<'a> {
    pub fn new(owner: Op<'a>) -> Self {
        Self { owner, members: Members::of(owner) }
    }

    pub fn get(&self, name: Name) -> Option<Op<'a>> {
        self.resolve(&[name])
    }

    /// Follows `@outer::@inner` through nested tables.
    pub fn resolve(&self, path: &[Name]) -> Option<Op<'a>> {
        self.members.resolve(self.owner, path)
    }
}

impl Members {
    fn of(owner: Op<'_>) -> Self {
        let mut members = FxHashMap::default();
        for op in owner.children() {
            if let Some(name) = op.symbol_name() {
                members.entry(name).or_insert((op.id, OnceLock::new()));
            }
        }
        Self(members)
    }

    fn resolve<'a>(&self, owner: Op<'a>, path: &[Name]) -> Option<Op<'a>> {
        let (first, rest) = path.split_first()?;
        let (id, nested) = self.0.get(first)?;
        let op = owner.nested().unwrap_or(owner.body).op(owner.cx, *id);
        if rest.is_empty() {
            return Some(op);
        }
        op.has(Traits::SYMBOL_TABLE)
            .then(|| nested.get_or_init(|| Box::new(Self::of(op))).resolve(op, rest))?
    }
}

impl<'a> Op<'a> {
    /// The symbols that the op's own properties and attributes refer to.
    pub fn symbol_uses(self) -> SmallVec<[&'a [Name]; 2]> {
        let mut uses = SmallVec::new();
        let mut pending: SmallVec<[Attr; 8]> =
            self.props().iter().flatten().copied().chain(self.attr_dict()).collect();
        pending.reverse();
        while let Some(attr) = pending.pop() {
            match &self.cx[attr] {
                AttrData::Symbol(path) => uses.push(&path[..]),
                AttrData::Array(items) => pending.extend(items.iter().rev().copied()),
                AttrData::Dict(entries) => pending.extend(entries.iter().rev().map(|entry| entry.1)),
                _ => {}
            }
        }
        uses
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
