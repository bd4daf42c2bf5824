//! Compiled modules, and the attributes that hold their objects.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, AttrData, Context, Result, Traits, Type};
use lowtide_syntax::{AttrSyntax, Hook, Parser, Printer};

enums! {
    ObjectFormat = Spelling::Integer(Type::I32) => {
        Fatbin "fatbin" = 4, Offload "offload" = 1, Assembly "assembly" = 2, Binary "bin" = 3,
    }
}

records! {
    Object = "gpu.object" {
        target: One(Target),
        format: Implied(ObjectFormat),
        bytes: One(Str),
        properties: Maybe(Dict),
        kernels: Maybe(KernelTable<'static>),
    }

    /// Chooses the object that is embedded, by its position or its target. The default is the first.
    SelectObject = "gpu.select_object" { target: Maybe(AnyAttr) }

    KernelMetadata = "gpu.kernel_metadata" {
        name: One(Str), function_type: One(AnyType), arg_attrs: Maybe(Dicts), metadata: Maybe(Dict),
    }

    /// Sorted by name.
    KernelTable = "gpu.kernel_table" { kernels: One(Array) }
}

/// By convention each vendor's dialect calls its own `target`.
fn is_target(cx: &Context, attr: Attr) -> bool {
    matches!(cx[attr], AttrData::Dialect(def, _) if def.name.ends_with(".target"))
}

prop_types! {
    Target: Attr = "a GPU target such as #nvvm.target", Form::Attribute,
        |cx, attr| is_target(cx, attr).then_some(attr), |_, attr| attr;
    Targets: &'a [Attr] = "an array of one GPU target or more", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| is_target(cx, item)).filter(|items| !items.is_empty()), Array::write;
    Objects: &'a [Attr] = "an array of one #gpu.object or more", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| Object::of(cx, item).is_some()).filter(|items| !items.is_empty()),
        Array::write;
}

ops! {
    Binary = "gpu.binary" {
        props {
            sym_name: One(SymbolName),
            handler "offloadingHandler": Maybe(SelectObject<'static>),
            objects: One(Objects),
        }
        syntax: "{sym_name} {@offloading_handler handler}{attrs} {objects}",
        traits: Traits::SYMBOL,
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook {
    name: "offloading_handler",
    parse: |p, op, slots| {
        let written = (p.peek() == b'<').then(|| p.between(b'<', b'>', Parser::attr)).transpose()?;
        op.set_attr(slots[0], Some(written.unwrap_or_else(|| SelectObject::build(p.cx).finish())));
        Ok(())
    },
    print: |p, op, _| {
        if let Some(handler) = Binary(op).handler().filter(|handler| handler.target().is_some()) {
            p.enclosed("<", ">", [handler.attr()], Printer::attr);
        }
    },
}];

pub(super) const OBJECT_SYNTAX: AttrSyntax =
    AttrSyntax { def: Object::DEF, parse: parse_object, print: print_object };
pub(super) const SELECT_OBJECT_SYNTAX: AttrSyntax =
    AttrSyntax { def: SelectObject::DEF, parse: parse_selection, print: print_selection };
pub(super) const KERNEL_METADATA_SYNTAX: AttrSyntax =
    AttrSyntax { def: KernelMetadata::DEF, parse: parse_metadata, print: print_metadata };
pub(super) const KERNEL_TABLE_SYNTAX: AttrSyntax =
    AttrSyntax { def: KernelTable::DEF, parse: parse_table, print: print_table };

/// `label = value`, if it comes next.
fn parse_field<K: PropType>(p: &mut Parser<'_>, label: &str) -> Result<Option<Attr>> {
    p.eat_keyword(label).then(|| p.expect(b'=').and_then(|()| p.prop(K::KIND))).transpose()
}

/// `, label = value` for each of these fields that is set.
fn print_fields(p: &mut Printer<'_>, attr: Attr, fields: &[u8]) {
    let AttrData::Dialect(def, values) = &p.cx[attr] else { return };
    for field in fields.iter().map(|&field| usize::from(field)) {
        if let Some(value) = values[field] {
            write!(p, ", {} = ", def.fields[field].label);
            p.prop(&def.fields[field], value);
        }
    }
}

fn parse_object(p: &mut Parser<'_>) -> Result<Attr> {
    let slot = Object::SLOT;
    p.expect(b'<')?;
    let object = Object::build(p.cx).set(slot.target, p.prop(Target::KIND)?);
    p.expect(b',')?;
    let properties = parse_field::<Dict>(p, "properties")?;
    properties.map_or(Ok(()), |_| p.expect(b','))?;
    let kernels = parse_field::<KernelTable>(p, "kernels")?;
    kernels.map_or(Ok(()), |_| p.expect(b','))?;
    let format = (p.peek() != b'"').then(|| p.prop(ObjectFormat::KIND)).transpose()?;
    format.map_or(Ok(()), |_| p.expect(b'='))?;
    let object = object.set_attr(slot.properties, properties).set_attr(slot.kernels, kernels);
    let object = object.set_attr(slot.format, format).set(slot.bytes, p.string_name()?);
    p.expect(b'>').map(|()| object.finish())
}

fn print_object(p: &mut Printer<'_>, attr: Attr) {
    let Some(object) = Object::of(p.cx, attr) else { return };
    p.enclosed("<", "", [object.target()], Printer::attr);
    print_fields(p, attr, &[Object::SLOT.properties.0, Object::SLOT.kernels.0]);
    p.text(", ");
    if object.format() != ObjectFormat::Fatbin {
        write!(p, "{} = ", object.format().word());
    }
    p.string(&p.cx[object.bytes()]);
    p.text(">");
}

fn parse_selection(p: &mut Parser<'_>) -> Result<Attr> {
    let cx = p.cx;
    let loc = p.loc();
    let target = (p.peek() == b'<').then(|| p.between(b'<', b'>', Parser::attr)).transpose()?;
    let selects = |target: Attr| target.as_int(cx).map_or_else(|| is_target(cx, target), |index| index >= 0);
    ensure!(
        target.is_none_or(selects),
        loc,
        "an object is selected by its position from 0, or by its target"
    );
    Ok(SelectObject::build(cx).set_attr(SelectObject::SLOT.target, target).finish())
}

fn print_selection(p: &mut Printer<'_>, attr: Attr) {
    if let Some(target) = SelectObject::of(p.cx, attr).and_then(SelectObject::target) {
        p.enclosed("<", ">", [target], Printer::attr);
    }
}

fn parse_metadata(p: &mut Parser<'_>) -> Result<Attr> {
    let slot = KernelMetadata::SLOT;
    p.expect(b'<')?;
    let loc = p.loc();
    let name = p.string_name()?;
    ensure!(!p.cx[name].is_empty(), loc, "the kernel name can't be empty");
    p.expect(b',')?;
    let mut kernel = KernelMetadata::build(p.cx).set(slot.name, name).set(slot.function_type, p.ty()?);
    while p.eat(b',') {
        kernel = match parse_field::<Dicts>(p, "arg_attrs")? {
            Some(dicts) => kernel.set_attr(slot.arg_attrs, Some(dicts)),
            None => kernel.set_attr(slot.metadata, parse_field::<Dict>(p, "metadata")?),
        };
    }
    p.expect(b'>').map(|()| kernel.finish())
}

fn print_metadata(p: &mut Printer<'_>, attr: Attr) {
    let Some(kernel) = KernelMetadata::of(p.cx, attr) else { return };
    p.text("<");
    p.string(&p.cx[kernel.name()]);
    p.enclosed(", ", "", [kernel.function_type()], Printer::ty);
    print_fields(p, attr, &[KernelMetadata::SLOT.arg_attrs.0, KernelMetadata::SLOT.metadata.0]);
    p.text(">");
}

fn parse_table(p: &mut Parser<'_>) -> Result<Attr> {
    let cx = p.cx;
    let loc = p.loc();
    let mut kernels: Vec<Attr> = p.between(b'<', b'>', |p| match p.peek() {
        b'[' => p.collect(b'[', b']', |p| p.prop(KernelMetadata::KIND)),
        _ => Ok(Vec::new()),
    })?;
    let name = |kernel: &Attr| KernelMetadata::of(cx, *kernel).map(|kernel| &cx[kernel.name()]);
    kernels.sort_by_key(name);
    let distinct = kernels.windows(2).all(|pair| name(&pair[0]) != name(&pair[1]));
    ensure!(distinct, loc, "expected all kernels to be uniquely named");
    Ok(KernelTable::build(cx).set(KernelTable::SLOT.kernels, &kernels).finish())
}

fn print_table(p: &mut Printer<'_>, attr: Attr) {
    match KernelTable::of(p.cx, attr).map(KernelTable::kernels).unwrap_or_default() {
        [] => p.text("<>"),
        kernels => p.enclosed("<[", "]>", kernels.iter().copied(), Printer::attr),
    }
}
