//! The dlti dialect: attributes that describe a target's data layout and its devices.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, AttrData, AttrDef, Context, Loc, NamedAttr, Op, Result, Scope, Type, TypeData};
use lowtide_syntax::{AttrSyntax, Dialect, Parser, Printer};
use rustc_hash::FxHashSet;

/// The attribute of a module that holds its [`Spec`].
pub const SPEC: &str = "dlti.dl_spec";

/// Later releases hold the data layout in a property.
pub(crate) const AS_PROPERTY: lowtide_ir::def::Later = lowtide_ir::def::Later::Label("dlti", "dlti.dl_spec");

pub(crate) static DIALECT: Dialect = Dialect {
    name: "dlti",
    attrs: &[
        AttrSyntax { def: Entry::DEF, parse: parse_entry, print: print_entry },
        AttrSyntax { def: Spec::DEF, parse: |p| parse_entries(p, Spec::DEF), print: print_entries },
        AttrSyntax { def: Table::DEF, parse: |p| parse_entries(p, Table::DEF), print: print_entries },
        AttrSyntax { def: System::DEF, parse: parse_system, print: print_entries },
        AttrSyntax { def: Device::DEF, parse: |p| parse_entries(p, Device::DEF), print: print_entries },
        AttrSyntax { def: PointerAlignment::DEF, parse: parse_alignment, print: print_alignment },
    ],
    verify_attribute,
    ..Dialect::EMPTY
};

records! {
    /// The key is a type or a string.
    Entry = "dlti.dl_entry" { key: One(AnyAttr), value: One(AnyAttr) }
    Spec = "dlti.dl_spec" { entries: One(Array) }
    Table = "dlti.map" { entries: One(Array) }
    System = "dlti.target_system_spec" { entries: One(Array) }
    Device = "dlti.target_device_spec" { entries: One(Array) }
    PointerAlignment = "dlti.function_pointer_alignment" { alignment: One(Int64), function_dependent: One(Bool) }
}

/// The entries of any of the attributes that are lists of them.
pub fn entries(cx: &Context, list: Attr) -> impl Iterator<Item = Entry<'_>> {
    let items = match &cx[list] {
        AttrData::Dialect(_, fields) => fields.first().and_then(|items| (*items)?.as_array(cx)),
        _ => None,
    };
    items.unwrap_or_default().iter().filter_map(|&entry| Entry::of(cx, entry))
}

/// What the data layout on a module says for a key, which is a type attribute or a string.
pub fn lookup(module: Op<'_>, key: Attr) -> Option<Attr> {
    let spec = module.attrs().iter().find_map(|entry| Spec::of(module.cx, entry.1))?;
    entries(module.cx, spec.attr()).find(|entry| entry.key() == key).map(Entry::value)
}

/// The width that the data layout on a module gives to `index`.
pub fn index_width(module: Op<'_>) -> Option<u32> {
    lookup(module, module.cx.type_attr(Type::INDEX))?.as_int(module.cx)?.try_into().ok()
}

/// `key`, a separator, and `value`.
fn parse_pair(p: &mut Parser<'_>, separator: u8) -> Result<Attr> {
    let cx = p.cx;
    let loc = p.loc();
    let key = if p.peek() == b'"' { cx.string(p.string()?) } else { cx.type_attr(p.ty()?) };
    ensure!(key.as_str(cx).is_none_or(|key| !key.is_empty()), loc, "empty string as DLTI key is not allowed");
    p.expect(separator)?;
    Ok(Entry::build(cx).set(Entry::SLOT.key, key).set(Entry::SLOT.value, p.attr()?).finish())
}

fn parse_entry(p: &mut Parser<'_>) -> Result<Attr> {
    p.between(b'<', b'>', |p| parse_pair(p, b','))
}

fn print_entry(p: &mut Printer<'_>, attr: Attr) {
    let Some(entry) = Entry::of(p.cx, attr) else { return };
    p.enclosed("<", ">", [entry.key(), entry.value()], Printer::attr);
}

fn parse_entries(p: &mut Parser<'_>, def: &'static AttrDef) -> Result<Attr> {
    let cx = p.cx;
    let loc = p.loc();
    let mut seen = FxHashSet::default();
    let items: Vec<Attr> = p.collect(b'<', b'>', |p| {
        let is_pair = p.peek() == b'"' || p.at_type();
        ensure!(is_pair || matches!(p.peek(), b'#' | b'<'), p, "expected a type or a string as a key");
        let item = if is_pair { parse_pair(p, b'=')? } else { p.prop(Entry::KIND)? };
        let key = Entry::of(cx, item).map_or(item, Entry::key);
        ensure!(seen.insert(key), loc, "repeated DLTI key: {}", key.show(cx));
        let allows_types = def == Spec::DEF || def == Table::DEF;
        ensure!(
            allows_types || key.as_name(cx).is_some(),
            loc,
            "#{} does not allow a type as a key",
            def.name
        );
        Ok(item)
    })?;
    Ok(cx.dialect_attr(def, &[Some(cx.array(&items))]))
}

fn print_entries(p: &mut Printer<'_>, attr: Attr) {
    p.enclosed("<", ">", entries(p.cx, attr), |p, entry| {
        p.joined(" = ", [entry.key(), entry.value()], Printer::attr)
    });
}

fn parse_system(p: &mut Parser<'_>) -> Result<Attr> {
    let loc = p.loc();
    let system = parse_entries(p, System::DEF)?;
    let all_devices = entries(p.cx, system).all(|entry| Device::of(p.cx, entry.value()).is_some());
    ensure!(all_devices, loc, "each value of a #dlti.target_system_spec must be a #dlti.target_device_spec");
    Ok(system)
}

const LAYOUT_KEYS: [&str; 8] = [
    "default_memory_space",
    "alloca_memory_space",
    "program_memory_space",
    "global_memory_space",
    "stack_alignment",
    "function_pointer_alignment",
    "legal_int_widths",
    "mangling_mode",
];

/// Whether `value` holds a number of i64 that is in `counts`, with rising alignments from `first` on.
fn lists_alignments(cx: &Context, value: Attr, counts: [usize; 2], first: usize) -> bool {
    let numbers = value.as_dense(cx).filter(|dense| dense.ty.element(cx) == Type::I64);
    numbers.is_some_and(|dense| {
        counts.contains(&dense.count(cx)) && dense.ints(cx).skip(first).take(2).is_sorted()
    })
}

fn verify_type_layout(cx: &Context, loc: Loc, ty: Type, value: Attr) -> Result<()> {
    const ALIGNMENTS: &str = "a dense i64 alignment, and maybe a preferred one that is no smaller";
    let (fits, wanted) = match &cx[ty] {
        TypeData::Index => (value.as_int(cx).is_some(), "its width"),
        TypeData::Int(..) | TypeData::Float(_) => (lists_alignments(cx, value, [1, 2], 0), ALIGNMENTS),
        TypeData::Dialect(pointer) if pointer.def.name == "llvm.ptr" => (
            lists_alignments(cx, value, [3, 4], 1),
            "a dense i64 size, alignment and preferred alignment that is no smaller, and maybe an index width",
        ),
        TypeData::Dialect(structure) if structure.def.name == "llvm.struct" && structure.types.is_empty() => {
            (lists_alignments(cx, value, [1, 2], 0), ALIGNMENTS)
        }
        TypeData::Opaque(_) => return Ok(()),
        _ => bail!(loc, "'{}' cannot be given a data layout", ty.show(cx)),
    };
    ensure!(fits, loc, "the layout of '{}' must be {wanted}", ty.show(cx));
    Ok(())
}

fn verify_layout_entry(cx: &Context, loc: Loc, entry: Entry<'_>) -> Result<()> {
    let value = entry.value();
    match (entry.key().as_type(cx), entry.key().as_str(cx).and_then(|key| key.strip_prefix(b"dlti."))) {
        (Some(ty), _) => verify_type_layout(cx, loc, ty, value)?,
        (_, Some(b"endianness")) => {
            let is_order = value.as_str(cx).is_some_and(|order| order == "big" || order == "little");
            ensure!(is_order, loc, "'dlti.endianness' is either \"big\" or \"little\"");
        }
        (_, Some(key)) => {
            let is_known = LAYOUT_KEYS.iter().any(|known| known.as_bytes() == key);
            ensure!(is_known, loc, "unknown data layout entry name: {}", entry.key().show(cx));
        }
        _ => {}
    }
    Ok(())
}

fn parse_alignment(p: &mut Parser<'_>) -> Result<Attr> {
    p.expect(b'<')?;
    let alignment = p.number(Type::I64)?;
    p.expect(b',')?;
    p.expect_keyword("function_dependent")?;
    p.expect(b'=')?;
    let fields = [Some(alignment), Some(p.prop(Bool::KIND)?)];
    p.expect(b'>').map(|()| p.cx.dialect_attr(PointerAlignment::DEF, &fields))
}

fn print_alignment(p: &mut Printer<'_>, attr: Attr) {
    if let Some(pointer) = PointerAlignment::of(p.cx, attr) {
        write!(p, "<{}, function_dependent = {}>", pointer.alignment(), pointer.function_dependent());
    }
}

fn verify_attribute<'a>(op: Op<'a>, (name, value): NamedAttr, _: &Scope<'a, '_>) -> Result<()> {
    let name = &op.cx[name];
    let Some(def) = [Spec::DEF, System::DEF, Table::DEF].into_iter().find(|def| name == def.name) else {
        bail!(op, "has the attribute '{name}', which the dlti dialect does not know");
    };
    ensure!(value.as_dialect(op.cx, def).is_some(), op, "needs a #{name} in '{name}'");
    let mut layout = entries(op.cx, value).filter(|_| def == Spec::DEF);
    layout.try_for_each(|entry| verify_layout_entry(op.cx, op.loc(), entry))
}
