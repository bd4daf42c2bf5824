//! The bytes that a variable starts with.

use std::sync::LazyLock;

use lowtide_ir::{AttrData, Context, Dense, Op, Result, SymbolTable, Type, Value, bail, ensure, limits};
use lowtide_targets::chips::Vendor;
use lowtide_targets::{DataLayout, llvm};

use crate::fir::types::{self, Record};
use crate::{fir, layout};

/// The vendors agree on every type that Fortran has.
static LAYOUT: LazyLock<DataLayout> = LazyLock::new(|| {
    DataLayout::parse(Vendor::Nvidia.data_layout()).expect("a test reads each vendor's layout")
});

fn zeroes(at: Op<'_>, ty: Type) -> Result<Vec<u8>> {
    let size = layout::measure(at.cx, ty).map(|measure| measure.0);
    let limit = limits::INITIALIZER_BYTES;
    let Some(size) = size.filter(|&size| size <= limit) else {
        bail!(at, "needs an initial value of a known size, within the limit of {limit} bytes")
    };
    Ok(vec![0; size as usize])
}

/// `None` if they are all zero, which a large array may be.
pub fn of_global(global: fir::Global<'_>) -> Result<Option<Vec<u8>>> {
    let given = global.initializer().terminator().and_then(|end| end.operands().get(0));
    if global.value().is_none() && given.is_none_or(|value| value.defined_by::<fir::Blank>().is_some()) {
        return Ok(None);
    }
    let mut bytes = zeroes(*global, global.ty())?;
    let written = match given {
        Some(value) => write_value(value, &mut bytes, 0),
        None => global.value().and_then(|value| write_attr(global.cx, value, &mut bytes)),
    };
    ensure!(written.is_some(), global, "has an initial value that is not made of numbers alone");
    Ok(Some(bytes))
}

/// What default initialisation gives a derived type. `host` has its `fir.type_info`.
pub fn of_record(at: Op<'_>, ty: Type, host: &SymbolTable<'_>) -> Result<Vec<u8>> {
    let cx = at.cx;
    let mut bytes = zeroes(at, ty)?;
    let Some(record) = Record::of(cx, types::sizes_and_element(cx, ty).1) else { return Ok(bytes) };
    let info = record.name.as_name(cx).and_then(|name| host.get(name));
    let listed: Vec<fir::Component<'_>> =
        info.into_iter().flat_map(Op::children).filter_map(Op::to).collect();
    let element = types::sizes_and_element(cx, ty).1;
    for (index, (&name, &component)) in record.names.iter().zip(record.components).enumerate() {
        let own = listed.iter().find(|listed| Some(listed.component()) == name.as_name(cx));
        let initial = match own.and_then(|own| host.get(own.initial()?)?.to()) {
            Some(global) => of_global(global)?.unwrap_or_default(),
            None => of_record(at, component, host)?,
        };
        if let Some(place) =
            part(cx, &mut bytes, element, &[index as i64]).filter(|place| place.len() == initial.len())
        {
            place.copy_from_slice(&initial);
        }
    }
    let size = layout::measure(cx, element).map_or(0, |measure| measure.0 as usize);
    repeat_start(&mut bytes, size);
    Ok(bytes)
}

fn repeat_start(bytes: &mut [u8], size: usize) {
    if size > 0 {
        (size..bytes.len()).for_each(|at| bytes[at] = bytes[at - size]);
    }
}

/// The bytes of the member at `position` of the storage type.
fn part<'b>(cx: &Context, bytes: &'b mut [u8], whole: Type, position: &[i64]) -> Option<&'b mut [u8]> {
    let enter = |(start, ty): (usize, Type), &index: &i64| {
        let member = llvm::member(cx, ty, index)?;
        Some((start.checked_add(LAYOUT.offset(cx, ty, index)? as usize)?, member))
    };
    let (start, ty) = position.iter().try_fold((0, layout::storage_type(cx, whole)?), enter)?;
    bytes.get_mut(start..)?.get_mut(..LAYOUT.size(cx, ty)? as usize)
}

fn write_attr(cx: &Context, value: lowtide_ir::Attr, bytes: &mut [u8]) -> Option<()> {
    let mut number = Vec::new();
    let given = match &cx[value] {
        AttrData::Dense(dense) => dense.bytes(),
        AttrData::String(text) => &cx[*text],
        scalar @ (AttrData::Int(..) | AttrData::Float(..)) => {
            Dense::push_number(cx, &mut number, scalar);
            &number
        }
        _ => return None,
    };
    let length = given.len().min(bytes.len());
    bytes[..length].copy_from_slice(&given[..length]);
    if value.as_dense(cx).is_some() {
        repeat_start(bytes, length);
    }
    Some(())
}

fn write_value(mut value: Value<'_>, bytes: &mut [u8], depth: u32) -> Option<()> {
    let cx = value.cx;
    let mut changes = Vec::new();
    while let Some(change) = value.defining_op().filter(|op| op.is::<fir::Insert>() || op.is::<fir::Fill>()) {
        changes.push(change);
        value = change.operands().at(0);
    }
    let start = fir::origin(value);
    bytes.fill(0);
    match start.defining_op().filter(|_| depth < limits::NESTING)? {
        op if op.is::<fir::Blank>() => {}
        // A pointer or an allocatable starts with no target.
        op if op.is::<fir::Embox>() => _ = fir::origin(op.operands().at(0)).defined_by::<fir::Blank>()?,
        op if op.is::<fir::StringLiteral>() => {
            write_attr(cx, op.prop(fir::StringLiteral::SLOT.value)?, bytes)?
        }
        _ if start.ty() == value.ty() || start.ty() == Type::I1 => write_attr(cx, start.constant()?, bytes)?,
        _ => write_attr(
            cx,
            cx.int(layout::storage_type(cx, value.ty()).filter(|ty| ty.is_int(cx))?, start.constant_int()?),
            bytes,
        )?,
    }
    for change in changes.into_iter().rev() {
        let whole = change.operands().at(0).ty();
        let member = change.operands().at(1);
        if let Some(insert) = change.to::<fir::Insert>() {
            let (position, _) = layout::locate(cx, whole, insert.position())?;
            write_value(member, part(cx, bytes, whole, &position)?, depth + 1)?;
        } else {
            let (sizes, element) = types::sizes_and_element(cx, whole);
            let [first, last] = change.to::<fir::Fill>()?.ends().map(|end| layout::linear_index(sizes, &end));
            let size = layout::measure(cx, element)?.0 as usize;
            let run = bytes
                .get_mut((first? as usize).checked_mul(size)?..(last? as usize + 1).checked_mul(size)?)?;
            write_value(member, run.get_mut(..size)?, depth + 1)?;
            repeat_start(run, size);
        }
    }
    Some(())
}
