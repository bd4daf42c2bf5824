//! The vocabulary that rules are written in: methods on [`crate::Lowering`] that emit ops.

mod aggregates;
mod arithmetic;
mod checks;
mod control;
mod extent;
mod lanes;
mod memory;
mod ranges;
mod symbols;

pub use arithmetic::{Promises, llvm_overflow};
pub use control::{Count, Tally};
pub use extent::{Extent, Extents};
pub use lanes::positions;
pub use lanes::rows_of;
use lowtide_ir::number::Int;
use lowtide_ir::{Attr, AttrData, Context, Dense, Type};
pub use memory::WIDEST_ALIGNMENT;
pub use ranges::Ranges;

/// The same numbers with the converted element type. A float that becomes an integer keeps its bits.
pub fn with_element_type(cx: &Context, value: Attr, element: Type) -> Attr {
    let Some(ty) = value.ty(cx).filter(|ty| ty.element(cx) != element || ty.ranked_shape(cx) == Some(&[]))
    else {
        return value;
    };
    let retype = |number: &AttrData| match number {
        AttrData::Int(_, value) => cx.int(element, value.clone()),
        AttrData::Float(_, bits) if !element.is_float(cx) => cx.int(element, Int::from_bits(*bits)),
        other => cx.attr(other.clone()),
    };
    let ty = if ty.is_vector(cx) && ty.rank(cx) == 0 {
        cx.vector_type(&[1], element)
    } else {
        ty.with_element(cx, element)
    };
    match &cx[value] {
        AttrData::Dense(dense)
            if Dense::element_size(cx, dense.ty.element(cx)) == Dense::element_size(cx, element) =>
        {
            cx.dense_from_bytes(ty, dense.bytes().to_vec())
        }
        AttrData::Dense(dense) => {
            let count = if dense.is_splat(cx) { 1 } else { dense.count(cx) };
            cx.dense(ty, (0..count).map(|index| retype(&dense.number(cx, index))))
        }
        AttrData::DenseResource(_, key) => cx.attr(AttrData::DenseResource(ty, *key)),
        number => retype(number),
    }
}
