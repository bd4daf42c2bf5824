//! What a launch must give for each dummy argument of a kernel.

use lowtide_dialects::function::{argument_attrs, signature_of};
use lowtide_ir::{Context, DYNAMIC, Op, Type, TypeData};
use lowtide_lower::{Dummy, Passing};

use crate::fir::types::{self, Record};
use crate::{layout, names};

/// `CFI_VERSION` of flang 22.
const DESCRIPTOR_VERSION: i32 = 20240719;

pub fn of(kernel: Op<'_>, index: usize) -> Option<Dummy> {
    let cx = kernel.cx;
    let ty = *signature_of(kernel)?.inputs.get(index)?;
    let held = types::pointee(cx, ty);
    let (sizes, element) = types::sizes_and_element(cx, types::referent(cx, ty));
    let (passing, unknown) = match held {
        _ if types::has_assumed_rank(cx, types::referent(cx, ty)) => return None,
        _ if types::is_box(cx, held.unwrap_or(ty)) => (Passing::Descriptor(describe), ":"),
        Some(_) => (Passing::Address, "*"),
        None => (Passing::Value, ""),
    };
    let name = argument_attrs(kernel, index).and_then(|attrs| attrs.get(cx, "fir.bindc_name")?.as_str(cx));
    let extents: Vec<_> =
        sizes.iter().map(|&size| if size == DYNAMIC { unknown.into() } else { size.to_string() }).collect();
    let extents = if sizes.is_empty() { String::new() } else { format!("({})", extents.join(", ")) };
    let stored = layout::storage_type(cx, element)?;
    let element_bytes = layout::measure(cx, element)?.0;
    Some(Dummy {
        text: format!("{} :: {}{extents}", spelling(cx, element, element_bytes), name.unwrap_or_default()),
        number: if types::is_logical(cx, element) { stored } else { element },
        element_bytes,
        shape: sizes.into(),
        passing,
    })
}

fn spelling(cx: &Context, ty: Type, bytes: u64) -> String {
    match (&cx[ty], Record::of(cx, ty).and_then(|record| record.name.as_str(cx))) {
        (_, Some(name)) => format!("type({})", names::plain(name)),
        (TypeData::Int(..), _) => format!("integer({bytes})"),
        (TypeData::Float(_), _) => format!("real({})", if ty == Type::BF16 { 3 } else { bytes }),
        (TypeData::Complex(_), _) => format!("complex({})", bytes / 2),
        _ if types::is_logical(cx, ty) => format!("logical({bytes})"),
        _ => ty.show(cx).to_string(),
    }
}

/// The descriptor of a contiguous array. Its type code stays 0, since device code never reads it.
fn describe(element_bytes: i64, extents: &[i64]) -> Vec<u8> {
    let mut words = vec![0, element_bytes, i64::from(DESCRIPTOR_VERSION) | (extents.len() as i64) << 32];
    let mut byte_stride = element_bytes;
    for &extent in extents {
        words.extend([1, extent, byte_stride]);
        byte_stride = byte_stride.saturating_mul(extent);
    }
    words.into_iter().flat_map(i64::to_le_bytes).collect()
}
