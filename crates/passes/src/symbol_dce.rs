//! `symbol-dce`: private symbols that nothing live refers to are erased.

use lowtide_ir::def::SymbolVisibility;
use lowtide_ir::{Attr, AttrData, Body, Context, Name, Op, OpId, SymbolTable, Traits};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Action, Pass};

pub(crate) const PASS: Pass = Pass {
    name: "symbol-dce",
    summary: "Erases the private functions and globals that nothing uses",
    anchor: "",
    options: &[],
    action: Action::Run(|anchor, _| {
        lowtide_ir::ensure!(
            anchor.op().has(Traits::SYMBOL_TABLE),
            anchor.op(),
            "has no symbols for 'symbol-dce'"
        );
        prune(anchor.cx, anchor.body, anchor.id, Vec::new());
        Ok(())
    }),
};

pub(crate) fn is_private(op: Op<'_>) -> bool {
    let visibility = op.attr_of::<SymbolVisibility>().or_else(|| op.attr("sym_visibility"));
    op.symbol_name().is_some()
        && visibility.and_then(|word| word.as_str(op.cx)).is_some_and(|word| word == "private")
}

/// Finds the symbols that ops refer to. Each is reported only the first time.
#[derive(Default)]
pub(crate) struct References<'a> {
    seen: FxHashSet<Attr>,
    pub found: Vec<&'a [Name]>,
}

impl<'a> References<'a> {
    /// What is inside a symbol table refers to that table, and is left out.
    pub fn scan(&mut self, cx: &'a Context, op: Op<'_>) {
        self.scan_shell(cx, op);
        if !op.has(Traits::SYMBOL_TABLE) {
            op.children().for_each(|child| self.scan(cx, child));
        }
    }

    /// Looks at the op's own attributes only.
    pub fn scan_shell(&mut self, cx: &'a Context, op: Op<'_>) {
        op.props().iter().flatten().copied().chain(op.attr_dict()).for_each(|attr| self.scan_attr(cx, attr));
    }

    fn scan_attr(&mut self, cx: &'a Context, attr: Attr) {
        match &cx[attr] {
            AttrData::Int(..) | AttrData::Float(..) => {}
            _ if !self.seen.insert(attr) => {}
            AttrData::Symbol(path) => self.found.push(path),
            AttrData::Array(items) => items.iter().for_each(|&item| self.scan_attr(cx, item)),
            AttrData::Dict(entries) => entries.iter().for_each(|entry| self.scan_attr(cx, entry.1)),
            AttrData::Dialect(_, fields) => {
                fields.iter().flatten().for_each(|&field| self.scan_attr(cx, field))
            }
            AttrData::Distinct(_, inner) => self.scan_attr(cx, *inner),
            _ => {}
        }
    }
}

/// `found` holds the references into the table from further out.
fn prune<'a>(cx: &'a Context, body: &mut Body, table: OpId, found: Vec<&'a [Name]>) {
    let owner = body.op(cx, table);
    let symbols = SymbolTable::new(owner);
    let mut references = References { found, ..References::default() };
    // Each live member, with the references that go on into it.
    let mut live = FxHashMap::<OpId, Vec<&[Name]>>::default();
    for root in owner.children().filter(|&member| !is_private(member)) {
        live.insert(root.id, Vec::new());
        references.scan(cx, root);
    }
    while let Some(path) = references.found.pop() {
        let Some(member) = symbols.get(path[0]) else { continue };
        let onward = live.entry(member.id).or_insert_with(|| {
            references.scan(cx, member);
            Vec::new()
        });
        onward.extend(Some(&path[1..]).filter(|rest| !rest.is_empty()));
    }
    let members: Vec<_> =
        owner.children().map(|member| (member.id, member.has(Traits::SYMBOL_TABLE))).collect();
    let Some(inside) = body.nested_mut(table) else { return };
    for (member, is_table) in members {
        match live.remove(&member) {
            None => inside.unlink_op(member),
            Some(onward) if is_table => prune(cx, inside, member, onward),
            Some(_) => {}
        }
    }
}
