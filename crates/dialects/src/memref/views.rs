//! Views that choose an offset, sizes and strides.

use lowtide_ir::def::*;
use lowtide_ir::{Context, DYNAMIC, Dims, Result, Type};
use lowtide_syntax::Hook;
use smallvec::{SmallVec, smallvec};

use super::{
    has_identity_layouts, has_result_type, keeps_element, keeps_space, plus, strides_and_offset, times,
    verify_allocation,
};
use crate::mixed::{self, MixedList};

/// A 1-D memref of `i8`.
pub const BYTES: Constraint =
    Is("a 1-D memref of i8", |cx, ty| ty.is_memref(cx) && ty.rank(cx) == 1 && ty.element(cx) == Type::I8);

ops! {
    /// Its offsets and strides count elements of the source, in each dimension.
    SubView = "memref.subview" {
        operands {
            source: One(STRIDED_MEMREF),
            dynamic_offsets: Many(INDEX), dynamic_sizes: Many(INDEX), dynamic_strides: Many(INDEX),
        }
        props { static_offsets: One(I64Array), static_sizes: One(I64Array), static_strides: One(I64Array) }
        results { result "subview": One(STRIDED_MEMREF) }
        syntax: "{source}{@mixed_list dynamic_offsets static_offsets} {@mixed_list dynamic_sizes static_sizes} \
                 {@mixed_list dynamic_strides static_strides}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_subview,
        fold: fold_subview,
    }

    /// Its one offset and its strides count from the start of the allocation, whatever the source's are.
    ReinterpretCast = "memref.reinterpret_cast" {
        operands {
            source: One(MEMREF),
            dynamic_offsets: Many(INDEX), dynamic_sizes: Many(INDEX), dynamic_strides: Many(INDEX),
        }
        props { static_offsets: One(I64Array), static_sizes: One(I64Array), static_strides: One(I64Array) }
        results { result "reinterpret_cast": One(STRIDED_MEMREF) }
        syntax: "{source} to offset: {@mixed_list dynamic_offsets static_offsets}, \
                 sizes: {@mixed_list dynamic_sizes static_sizes}, \
                 strides: {@mixed_list dynamic_strides static_strides}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_reinterpret,
    }

    /// Sees bytes as elements of another type.
    ViewBytes = "memref.view" {
        operands { source: One(BYTES), byte_shift: One(INDEX), sizes: Many(INDEX) }
        results { result "view": One(RANKED_MEMREF) }
        syntax: "{source}[{byte_shift}][{sizes}]{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_view,
    }

    Transpose = "memref.transpose" {
        operands { source: One(STRIDED_MEMREF) }
        props { permutation: One(Map) }
        results { result "transpose": One(STRIDED_MEMREF) }
        syntax: "{source} {@bare_map permutation}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_transpose,
        fold: |op: Transpose<'_>| op.permutation().is_identity().then(|| super::fold_same_type(*op))?,
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook {
    name: "bare_map",
    parse: |p, op, slots| p.affine_map().map(|map| op.set_attr(slots[0], Some(p.cx.affine_map(map)))),
    print: |p, op, _| p.affine_map(Transpose(op).permutation()),
}];

macro_rules! offsets_sizes_and_strides {
    ($($view:ident)*) => {$(
        impl<'a> $view<'a> {
            pub fn offsets(self) -> MixedList<'a> {
                mixed::zip(self.static_offsets(), self.dynamic_offsets())
            }

            pub fn sizes(self) -> MixedList<'a> {
                mixed::zip(self.static_sizes(), self.dynamic_sizes())
            }

            pub fn strides(self) -> MixedList<'a> {
                mixed::zip(self.static_strides(), self.dynamic_strides())
            }

            fn verify_lists(self, offsets: usize, rank: usize) -> Result<()> {
                mixed::verify(*self, "offset", offsets, self.static_offsets(), self.dynamic_offsets())?;
                mixed::verify(*self, "size", rank, self.static_sizes(), self.dynamic_sizes())?;
                mixed::verify(*self, "stride", rank, self.static_strides(), self.dynamic_strides())?;
                let mut numbers = self.static_offsets().iter().chain(self.static_sizes());
                ensure!(numbers.all(|&n| n >= 0 || n == DYNAMIC), self, "cannot have a negative offset or size");
                keeps_element(*self)?;
                keeps_space(*self)
            }
        }
    )*};
}
offsets_sizes_and_strides!(SubView ReinterpretCast);

/// The type of a subview that keeps every dimension. The source must be strided.
pub fn subview_type(cx: &Context, source: Type, offsets: &[i64], sizes: &[i64], steps: &[i64]) -> Type {
    let (mut strides, mut offset) = strides_and_offset(cx, source).unwrap_or_default();
    for ((stride, &start), &step) in strides.iter_mut().zip(offsets).zip(steps) {
        offset = plus(offset, times(start, *stride));
        *stride = times(*stride, step);
    }
    cx.memref_type(sizes, source.element(cx), Some(cx.strided(&strides, offset)), source.memory_space(cx))
}

impl SubView<'_> {
    /// For each dimension of the source, whether the result leaves it out.
    pub fn dropped_dims(self) -> SmallVec<[bool; 8]> {
        self.match_dims().unwrap_or_default()
    }

    fn full_type(self) -> Type {
        subview_type(
            self.cx,
            self.source().ty(),
            self.static_offsets(),
            self.static_sizes(),
            self.static_strides(),
        )
    }

    fn match_dims(self) -> Option<SmallVec<[bool; 8]>> {
        let cx = self.cx;
        let sizes = self.static_sizes();
        let result = self.result().ty();
        let full = strides_and_offset(cx, self.full_type())?;
        let kept = strides_and_offset(cx, result)?;
        let mut unmatched = result.shape(cx).iter().zip(&kept.0).rev().peekable();
        let mut dropped: SmallVec<[bool; 8]> = smallvec![false; sizes.len()];
        for (n, dimension) in sizes.iter().zip(&full.0).enumerate().rev() {
            dropped[n] = unmatched.next_if_eq(&dimension).is_none();
        }
        let drops_only_units = dropped.iter().zip(sizes).all(|(&dropped, &size)| !dropped || size == 1);
        (full.1 == kept.1 && drops_only_units && unmatched.next().is_none()).then_some(dropped)
    }
}

fn verify_subview(op: SubView<'_>) -> Result<()> {
    let cx = op.cx;
    let shape = op.source().ty().shape(op.cx);
    op.verify_lists(shape.len(), shape.len())?;
    if op.match_dims().is_none() {
        let wanted = op.full_type().show(cx);
        let found = op.result().ty().show(cx);
        bail!(op, "expected result type to be '{wanted}' or a rank-reduced version, not '{found}'");
    }
    if let Some(n) =
        first_dim_out_of_bounds(shape, op.static_offsets(), op.static_sizes(), op.static_strides())
    {
        bail!(op, "runs out of bounds in dimension {n}, whose size is {}", shape[n]);
    }
    Ok(())
}

/// The first dimension in which the static numbers of a subview reach past `shape`.
pub fn first_dim_out_of_bounds(
    shape: &[i64],
    offsets: &[i64],
    sizes: &[i64],
    steps: &[i64],
) -> Option<usize> {
    (0..shape.len()).filter(|&n| shape[n] != DYNAMIC).find(|&n| {
        let last = plus(offsets[n], times(plus(sizes[n], -1), steps[n]));
        if sizes[n] == 0 { offsets[n] > shape[n] } else { offsets[n].max(last) >= shape[n] }
    })
}

fn fold_subview(op: SubView<'_>) -> Option<Folded> {
    let all_are = |list: MixedList<'_>, number| list.iter().all(|entry| entry.constant() == Some(number));
    let is_whole = op.source().ty() == op.result().ty()
        && mixed::dynamic_count(op.static_sizes()) == 0
        && all_are(op.offsets(), 0)
        && all_are(op.strides(), 1);
    is_whole.then(|| op.source().into())
}

fn verify_reinterpret(op: ReinterpretCast<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.result().ty();
    op.verify_lists(1, ty.rank(cx))?;
    let (strides, offset) = strides_and_offset(cx, ty).unwrap_or_default();
    for (what, typed, given) in [
        ("sizes", ty.shape(cx), op.static_sizes()),
        ("offset", &[offset], op.static_offsets()),
        ("strides", &strides, op.static_strides()),
    ] {
        let agree = typed.iter().zip(given).all(|(&typed, &given)| typed == DYNAMIC || typed == given);
        ensure!(agree, op, "differs in its {what} from its result type '{}'", ty.show(cx));
    }
    Ok(())
}

fn verify_view(op: ViewBytes<'_>) -> Result<()> {
    has_identity_layouts(*op)?;
    keeps_space(*op)?;
    verify_allocation(*op, op.sizes(), op.sizes().slice(..0))
}

impl Transpose<'_> {
    /// For each dimension of the result, that of the source.
    pub fn order(self) -> impl Iterator<Item = usize> {
        self.permutation().results.iter().filter_map(lowtide_ir::AffineExpr::as_dim)
    }
}

fn verify_transpose(op: Transpose<'_>) -> Result<()> {
    let cx = op.cx;
    let from = op.source().ty();
    let to = op.result().ty();
    let fits = op.permutation().is_permutation() && op.permutation().dims as usize == from.rank(cx);
    ensure!(fits, op, "needs a permutation of the {} dimensions of its source", from.rank(cx));
    let (strides, offset) = strides_and_offset(cx, from).unwrap_or_default();
    let (sizes, strides): (Dims, Dims) = op.order().map(|n| (from.shape(cx)[n], strides[n])).unzip();
    let wanted =
        cx.memref_type(&sizes, from.element(cx), Some(cx.strided(&strides, offset)), from.memory_space(cx));
    keeps_element(*op)?;
    keeps_space(*op)?;
    has_result_type(
        *op,
        wanted,
        to.shape(cx) == &sizes[..] && strides_and_offset(cx, to) == Some((strides, offset)),
    )
}
