//! What casts, reshapes and copies promise of the shapes of their memrefs, for a checked run.

use lowtide_dialects::memref;
use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{DYNAMIC, Type, Value, ValueId};

use super::descriptor::{Layout, stated_layout};
use crate::Lowering;
use crate::emit::{Extent, Extents};

/// A memref that has this layout is cast to `ty`.
pub fn check_cast(out: &mut Lowering<'_>, layout: &Layout, ty: Type) {
    let (strides, offset) = stated_layout(out.cx, ty);
    let mut has_elements = out.int(Type::I1, 1);
    let sizes = out.extent_values(&layout.sizes);
    for (dim, (&size, &stated)) in sizes.iter().zip(ty.shape(out.cx)).enumerate() {
        check_stated(out, size, stated, None, &format!("dimension {dim} has size"));
        // A wrong size makes the strides wrong too, and is the better report.
        let is_filled = match stated {
            DYNAMIC => out.compare_with(IntPredicate::Sgt, size, 0),
            0 => out.int(Type::I1, 0),
            _ => out.compare_with(IntPredicate::Eq, size, stated),
        };
        has_elements = out.and(has_elements, is_filled);
    }
    // A stride or an offset that never moves an access may be anything.
    for (dim, (&stride, stated)) in layout.strides.iter().zip(strides).enumerate() {
        let is_stepped = out.compare_with(IntPredicate::Sgt, sizes[dim], 1);
        let matters = out.and(has_elements, is_stepped);
        let stride = out.extent_value(stride);
        check_stated(out, stride, stated, Some(matters), &format!("dimension {dim} has stride"));
    }
    let found = out.extent_value(layout.offset);
    check_stated(out, found, offset, Some(has_elements), "the offset is");
}

fn check_stated(
    out: &mut Lowering<'_>,
    found: ValueId,
    stated: i64,
    matters: Option<ValueId>,
    subject: &str,
) {
    if stated != DYNAMIC {
        let found = out.where_on(matters, &[found], stated)[0];
        let stated = out.index(stated);
        out.check_equal(
            [found, stated],
            format_args!("a memref where {subject} {{}} is cast to a type that says {{}}"),
        );
    }
}

/// An unranked memref of rank `found` is cast to `ty`. Gives whether that has its rank.
pub fn check_rank(out: &mut Lowering<'_>, found: ValueId, ty: Type) -> ValueId {
    let stated = out.index(ty.rank(out.cx) as i64);
    out.check_equal([found, stated], "a memref of rank {} is cast to rank {}");
    out.compare(IntPredicate::Eq, found, stated)
}

pub fn check_expansion(out: &mut Lowering<'_>, op: memref::ExpandShape<'_>, from: &[Extent], to: &[Extent]) {
    for (dim, (group, &size)) in op.groups().into_iter().zip(from).enumerate() {
        let count = out.row_major(&to[group]).1;
        let counts = [size, count].map(|count| out.extent_value(count));
        out.check_equal(
            counts,
            format_args!("dimension {dim} has size {{}}, and is expanded to {{}} elements"),
        );
    }
}

pub fn check_reshape(out: &mut Lowering<'_>, source: Value<'_>, count: Extent) {
    let sizes: Extents = out.size_values(source).into_iter().map(Extent::Dynamic).collect();
    let counts = [out.row_major(&sizes).1, count].map(|count| out.extent_value(count));
    out.check_equal(counts, "a memref of {} elements is reshaped to {}");
}

impl Lowering<'_> {
    /// Gives the sizes that both memrefs have room for.
    pub fn check_copy(&mut self, source: Value<'_>, target: Value<'_>) -> Extents {
        let mut common = Extents::new();
        for dim in 0..source.ty().rank(self.cx) {
            let size = self.size(source, dim);
            if !self.is_checked() {
                common.push(size);
                continue;
            }
            let sizes = [size, self.size(target, dim)].map(|size| self.extent_value(size));
            self.check_equal(
                sizes,
                format_args!(
                    "dimension {dim} has size {{}} in the source of this copy, and {{}} in its target"
                ),
            );
            common.push(Extent::Dynamic(self.int_op(IntOp::MinS, sizes[0], sizes[1])));
        }
        common
    }
}
