//! Symbols that the target cannot spell. Those that the host sees are refused, and the rest respelt.

use lowtide_ir::{AttrData, ByteSlice, Context, Module, Name, Op, Result, SymbolTable, ensure};
use lowtide_lower::WORKGROUP_SPACE;
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::llvm;
use rustc_hash::FxHashMap;

use super::is_kernel;

pub fn is_seen_by_host(op: Op<'_>) -> bool {
    is_kernel(op)
        || op
            .to::<llvm::Global>()
            .is_some_and(|global| !global.linkage().is_local() && global.space() != WORKGROUP_SPACE)
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

fn is_ptx_identifier(name: &[u8]) -> bool {
    let starts_well = name
        .first()
        .is_some_and(|&first| first.is_ascii_alphabetic() || (name.len() > 1 && !first.is_ascii_digit()));
    starts_well && name.iter().copied().all(is_plain) && name != b"WARP_SZ"
}

/// AMD's assembly can quote a name, and its metadata holds any text. Sections and kernel descriptors have names too.
fn suits_amd(name: &[u8]) -> bool {
    let is_ordinary = |text: &str| !text.contains(|c: char| c.is_control() || matches!(c, '"' | '\\'));
    !name.is_empty()
        && name.to_str().is_ok_and(is_ordinary)
        && !name.starts_with(b"llvm.")
        && !name.starts_with(b".L")
        && !name.ends_with(b".kd")
        && ![".text", ".data", ".rodata", ".bss", ".note"].iter().any(|section| section.as_bytes() == name)
}

pub fn respell(cx: &Context, module: &mut Module, chip: &Chip) -> Result<()> {
    let (symbols, mut renames) = (SymbolTable::new(module.op(cx)), FxHashMap::default());
    for (position, op) in module.op(cx).children().enumerate() {
        let Some(name) = op.symbol_name().filter(|&name| !is_ptx_identifier(&cx[name])) else { continue };
        let is_special = cx[name].starts_with(b"llvm.")
            && !is_kernel(op)
            && (op.is::<llvm::Global>() || op.region(0).is_empty());
        if is_special || (chip.vendor == Vendor::Amd && suits_amd(&cx[name])) {
            continue;
        }
        ensure!(
            !is_seen_by_host(op),
            op.loc(),
            "the host finds '{}' by its name, which {} code cannot spell; use letters, digits and '_'",
            &cx[name],
            chip.vendor
        );
        if op.is::<llvm::Func>() && op.region(0).is_empty() {
            continue;
        }
        let stem: String =
            cx[name].iter().map(|&byte| if is_plain(byte) { byte as char } else { '_' }).collect();
        let mut spellings = (1..).map(|dollars| cx.name(format!("_{stem}{}{position}", "$".repeat(dollars))));
        renames.extend(spellings.find(|&new| symbols.get(new).is_none()).map(|new| (name, new)));
    }
    rename_symbols(cx, module, &renames);
    Ok(())
}

/// Renames members of the module, and the references to them.
pub fn rename_symbols(cx: &Context, module: &mut Module, renames: &FxHashMap<Name, Name>) {
    if renames.is_empty() {
        return;
    }
    let renamed =
        |op: Op<'_>| Some((op.id, op.def().prop_index("sym_name")?, *renames.get(&op.symbol_name()?)?));
    let definitions: Vec<_> = module.op(cx).children().filter_map(renamed).collect();
    let Some(members) = module.body.nested_mut(module.root) else { return };
    for (op, slot, name) in definitions {
        members.set_prop(op, lowtide_ir::Slot::Prop(slot as u8), Some(cx.attr(AttrData::String(name))));
    }
    members.replace_props(&|attr| match attr
        .as_symbol(cx)
        .and_then(|path| Some((renames.get(&path[0])?, &path[1..])))
    {
        Some((&first, rest)) => cx.symbol(&[&[first], rest].concat()),
        None => attr,
    });
}
