//! Checks a module against the definitions of its ops, and reports the first fault in the text.

mod dominance;
mod regions;
mod structure;
mod types;

pub use structure::check_structure;

use crate::def::SymbolVisibility;
use crate::{Op, Region, Result, Scope, SymbolTable, Traits, bail, ensure};

pub fn verify(root: Op<'_>) -> Result<()> {
    verify_op(root, &Scope::default())
}

fn verify_op<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let def = op.def();
    if cfg!(debug_assertions) {
        check_structure(op)?;
    }
    types::check(op)?;
    check_place(op, scope)?;
    let has_regions = op.has_regions();
    if has_regions {
        regions::check_form(op)?;
    }
    if !def.successors.is_empty() {
        regions::check_branches(op)?;
    }
    for &attribute in op.attrs() {
        op.cx.catalog.verify_attribute(op, attribute, scope)?;
    }
    (def.verify)(op)?;
    (def.verify_in_scope)(op, scope)?;
    if has_regions { verify_contents(op, scope) } else { Ok(()) }
}

fn check_place(op: Op<'_>, scope: &Scope<'_, '_>) -> Result<()> {
    let def = op.def();
    let parent = scope.parent();
    if def.has(Traits::TERMINATOR) || op.successors().len() > 0 {
        ensure!(op.next().is_none(), op, "must be the last op in its block");
    }
    if !def.parents.is_empty() && !parent.is_some_and(|parent| def.parents.contains(&parent.def().name)) {
        bail!(op, "expects parent op '{}'", def.parents.join("' or '"));
    }
    if def.has(Traits::SYMBOL) && op.symbol_name().is_some() {
        let in_table =
            parent.is_none_or(|parent| parent.has(Traits::SYMBOL_TABLE) || parent.is_unregistered());
        ensure!(in_table, op, "is a symbol, so its parent must be a symbol table such as a module");
        let visibility = op.attr_of::<SymbolVisibility>().and_then(|word| word.as_str(op.cx));
        if let Some(word) =
            visibility.filter(|&word| !["public", "private", "nested"].iter().any(|w| word == w))
        {
            bail!(op, "has visibility \"{word}\", which is not public, private or nested");
        }
    }
    Ok(())
}

fn verify_contents<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    if op.has(Traits::SYMBOL_TABLE) {
        verify_symbol_table(op, scope)?;
    } else {
        let inner = scope.enter(op, None);
        for block in op.regions().flat_map(Region::blocks) {
            block.ops().try_for_each(|child| verify_op(child, &inner))?;
        }
    }
    op.nested().map_or(Ok(()), |body| dominance::check(op, body))
}

fn verify_symbol_table<'a>(op: Op<'a>, scope: &Scope<'a, '_>) -> Result<()> {
    let symbols = SymbolTable::new(op);
    let inner = scope.enter(op, Some(&symbols));
    let verify_member = |member: Op<'a>| {
        if let Some(name) = member.symbol_name()
            && let Some(first) = symbols.get(name).filter(|&first| first != member)
        {
            let error = member.loc().error(format_args!("redefinition of symbol named '{}'", &op.cx[name]));
            return Err(error.note_at(first.loc(), "see existing symbol definition here"));
        }
        verify_op(member, &inner)
    };
    op.cx.workers.map(op.children().collect(), op.weight(), verify_member).into_iter().collect()
}
