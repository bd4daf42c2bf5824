//! Symbols that the target cannot spell. Those that the host sees are refused, and the rest respelt.

use lowtide_ir::{AttrData, ByteSlice, Context, Module, Name, Op, Result, SymbolTable, ensure};
use lowtide_lower::WORKGROUP_SPACE;
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::llvm;
use rustc_hash::FxHashMap;

use super::is_kernel;

/// These look like identifiers, but ptxas takes them for its own.
const PTX_WORDS: [&[u8]; 4] = [b"WARP_SZ", b"A7", b"function_name", b"inlined_at"];
/// With a number after them, these are local to a function in the PTX that LLVM writes.
const PTX_NUMBERED: [&[u8]; 4] = [b"param", b"retval", b"func_retval", b"__local_depot"];
/// How the symbols start that LLVM makes for each AMD function, after its name and a dot.
const AMD_SUFFIXES: [&[u8]; 5] = [b"kd", b"num", b"private_seg_size", b"uses_", b"has_"];
const LIBRARY_PREFIXES: [&[u8]; 4] = [b"__ockl_", b"__ocml_", b"__oclc_", b"__nv"];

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
    starts_well && name.iter().copied().all(is_plain) && !PTX_WORDS.contains(&name)
}

/// Whether LLVM or a device library has a name like this for its own use, which a symbol would hide or be hidden by.
fn is_taken(name: &[u8], op: Op<'_>, vendor: Vendor) -> bool {
    let stem = name.trim_end_with(|c| c.is_ascii_digit());
    let is_local = match vendor {
        Vendor::Nvidia => {
            let is_numbered = stem.ends_with(b"_param_") || PTX_NUMBERED.contains(&stem);
            (is_numbered && stem != name) || name.starts_with(b"$L__")
        }
        Vendor::Amd => {
            name.starts_with(b"amdgpu.")
                || name
                    .rsplit_once_str(".")
                    .is_some_and(|(_, last)| AMD_SUFFIXES.iter().any(|start| last.starts_with(start)))
        }
    };
    let is_function = op.is::<llvm::Func>() && !op.region(0).is_empty();
    is_local || (is_function && LIBRARY_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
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
    let symbols = SymbolTable::new(module.op(cx));
    let mut renames = FxHashMap::default();
    // A module with no kernel is a library, whose functions are found by their names.
    let has_kernel = module.op(cx).children().any(is_kernel);
    for (position, op) in module.op(cx).children().enumerate() {
        let Some(name) = op.symbol_name() else { continue };
        let is_spelt = is_ptx_identifier(&cx[name]) || (chip.vendor == Vendor::Amd && suits_amd(&cx[name]));
        let is_special = cx[name].starts_with(b"llvm.")
            && !is_kernel(op)
            && (op.is::<llvm::Global>() || op.region(0).is_empty());
        if chip.vendor == Vendor::Nvidia && is_seen_by_host(op) && !is_kernel(op) {
            let owner = cx[name].trim_end_with(|c| c.is_ascii_digit()).strip_suffix(b"_param_");
            let is_hidden = owner.is_some_and(|owner| symbols.get(cx.name(owner)).is_some());
            ensure!(!is_hidden, op.loc(), "PTX has the name '{}' for a function's parameter", &cx[name]);
        }
        let clashes = has_kernel && is_taken(&cx[name], op, chip.vendor) && !is_seen_by_host(op);
        if is_special || (is_spelt && !clashes) {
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
    let renamed = |op: Op<'_>| {
        Some((op.id, op.def().slot_of::<lowtide_ir::def::SymbolName>()?, *renames.get(&op.symbol_name()?)?))
    };
    let definitions: Vec<_> = module.op(cx).children().filter_map(renamed).collect();
    let Some(members) = module.body.nested_mut(module.root) else { return };
    for (op, slot, name) in definitions {
        members.set_prop(op, slot, Some(cx.attr(AttrData::String(name))));
    }
    members.replace_props(&|attr| match attr
        .as_symbol(cx)
        .and_then(|path| Some((renames.get(&path[0])?, &path[1..])))
    {
        Some((&first, rest)) => cx.symbol(&[&[first], rest].concat()),
        None => attr,
    });
}
