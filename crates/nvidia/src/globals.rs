//! The declarations of a module's variables.

use std::fmt::Write;

use lowtide_ir::{Name, Op, Result};
use lowtide_kernel::{Data, Importer, Space, alignment_of, initial_data, public_globals, refusal, space_of};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{self, Linkage};
use rustc_hash::FxHashMap;

use crate::memory::space_name;

/// Declares the public variables, those that are `used`, and before each, those that it points to.
pub fn declare_globals(
    module: Op<'_>,
    importer: &Importer<'_>,
    used: impl Iterator<Item = Name>,
) -> Result<String> {
    let public = public_globals(module).map(|global| global.sym_name());
    let mut text = String::new();
    // False while what a variable points to is being declared.
    let mut is_declared = FxHashMap::default();
    for root in public.chain(used) {
        let mut pending = vec![(root, module, None)];
        while let Some((name, user, data)) = pending.pop() {
            let global = importer.symbols.get(name).and_then(Op::to::<llvm::Global>);
            let global = global.ok_or_else(|| refusal(user, "it holds the address of a function"))?;
            match (data, is_declared.get(&name)) {
                (Some(data), _) => {
                    declare(&mut text, global, data, importer)?;
                    is_declared.insert(name, true);
                }
                (None, Some(true)) => {}
                (None, Some(false)) => {
                    return Err(refusal(*global, "its initial value leads back to itself"));
                }
                (None, None) => {
                    is_declared.insert(name, false);
                    let data = initial_data(global, &importer.layout)?;
                    let targets: Vec<_> = data
                        .iter()
                        .flat_map(|data| &data.pointers)
                        .map(|pointer| (pointer.symbol, *global, None))
                        .collect();
                    pending.push((name, user, Some(data)));
                    pending.extend(targets);
                }
            }
        }
    }
    Ok(text)
}

fn declare(
    text: &mut String,
    global: llvm::Global<'_>,
    data: Option<Data>,
    importer: &Importer<'_>,
) -> Result<()> {
    let cx = global.cx;
    let space = space_of(global, Vendor::Nvidia)?;
    let bytes = importer.layout.size(cx, global.ty()).ok_or_else(|| refusal(*global, "it has no size"))?;
    let is_shared = space == Space::Shared;
    let is_local = global.linkage().is_local();
    let is_dynamic = is_shared && (bytes == 0 || data.is_none() && !is_local);
    let linkage = match global.linkage() {
        _ if is_dynamic => ".extern ",
        _ if is_local || is_shared => "",
        _ if data.is_none() => return Err(refusal(*global, "nothing defines it")),
        Linkage::External => ".visible ",
        _ => ".weak ",
    };
    let Data { bytes: mut initial, mut pointers } = data.filter(|_| !is_shared).unwrap_or_default();
    let unit = if pointers.is_empty() { 1 } else { 8 };
    let alignment = alignment_of(global, &importer.layout).max(unit);
    let count =
        if is_dynamic && bytes == 0 { String::new() } else { bytes.max(1).div_ceil(unit).to_string() };
    let _ = write!(
        text,
        "{linkage}{} .align {alignment} .b{} {}[{count}]",
        space_name(space),
        8 * unit,
        &cx[global.sym_name()]
    );
    let end = pointers
        .iter()
        .map(|pointer| pointer.offset as usize + 8)
        .chain(initial.iter().rposition(|&byte| byte != 0).map(|at| at + 1));
    initial.resize(end.max().unwrap_or(0).next_multiple_of(unit as usize), 0);
    pointers.sort_by_key(|pointer| std::cmp::Reverse(pointer.offset));
    for (element, offset) in initial.chunks(unit as usize).zip((0..).step_by(unit as usize)) {
        text.push_str(if offset == 0 { " = {" } else { ", " });
        match std::iter::from_fn(|| pointers.pop_if(|pointer| pointer.offset == offset)).last() {
            Some(pointer) => {
                let name = &cx[pointer.symbol];
                let _ =
                    if pointer.is_generic { write!(text, "generic({name})") } else { write!(text, "{name}") };
                let _ = if pointer.addend != 0 { write!(text, "+{}", pointer.addend) } else { Ok(()) };
            }
            None => text.push_str(
                itoa::Buffer::new()
                    .format(element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))),
            ),
        }
    }
    text.push_str(if initial.is_empty() { ";\n" } else { "};\n" });
    Ok(())
}
