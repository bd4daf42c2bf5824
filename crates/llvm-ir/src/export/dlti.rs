//! The data layout string that a module's `dlti.dl_spec` stands for.

use lowtide_dialects::dlti::{self, Entry, PointerAlignment};
use lowtide_ir::{Attr, ByteSlice, Context, Op, Result, Type, bail};
use lowtide_targets::llvm;

fn joined(numbers: impl IntoIterator<Item = i64>) -> String {
    numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(":")
}

/// An empty part stands for LLVM's default.
fn named_part(cx: &Context, key: &str, value: Attr) -> Option<String> {
    let numbered = |letter| {
        value.as_int(cx).map(|number| if number == 0 { String::new() } else { format!("{letter}{number}") })
    };
    match key.strip_prefix("dlti.")? {
        "endianness" => Some(if value.as_str(cx)? == "big" { "E" } else { "e" }.into()),
        "mangling_mode" => Some(format!("m:{}", value.as_str(cx)?)),
        "program_memory_space" => numbered('P'),
        "global_memory_space" => numbered('G'),
        "alloca_memory_space" => numbered('A'),
        "stack_alignment" => numbered('S'),
        "legal_int_widths" => {
            Some(format!("n{}", joined(value.as_dense_array(cx, Type::I32)?.iter().copied())))
        }
        "function_pointer_alignment" => PointerAlignment::of(cx, value).map(|spec| match spec.alignment() {
            0 => String::new(),
            bits => format!("F{}{bits}", if spec.function_dependent() { 'n' } else { 'i' }),
        }),
        _ => None,
    }
}

fn type_part(cx: &Context, ty: Type, value: Attr) -> Option<String> {
    if ty == Type::INDEX {
        return Some(String::new());
    }
    let mut numbers: Vec<_> = value.as_dense(cx)?.ints(cx).take(4).collect();
    if let Some(space) = llvm::address_space(cx, ty) {
        numbers.resize(4, *numbers.first()?);
        return Some(format!("p{space}:{}", joined(numbers)));
    }
    numbers.dedup();
    Some(format!("{}{}:{}", if ty.is_int(cx) { 'i' } else { 'f' }, ty.bit_width(cx)?, joined(numbers)))
}

pub fn data_layout(module: Op<'_>) -> Result<String> {
    let cx = module.cx;
    let mut parts = Vec::new();
    let mut entries: Vec<Entry<'_>> =
        module.attr(dlti::SPEC).into_iter().flat_map(|spec| dlti::entries(cx, spec)).collect();
    entries.sort_by_key(|entry| entry.key().as_type(cx).is_some());
    for entry in entries {
        let part = match (entry.key().as_type(cx), entry.key().as_str(cx)) {
            (Some(ty), _) => type_part(cx, ty, entry.value()),
            (_, key) => key.and_then(|key| named_part(cx, key.to_str().ok()?, entry.value())),
        };
        let Some(part) = part else {
            bail!(module, "has a data layout entry for {}, which LLVM cannot express", entry.key().show(cx))
        };
        parts.extend(Some(part).filter(|part| !part.is_empty()));
    }
    Ok(parts.join("-"))
}
