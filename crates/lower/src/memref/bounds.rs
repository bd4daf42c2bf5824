//! The dimensions that a checked access must stay inside: its memref's, and those of each memref that this is a view of.
//!
//! A tile may hang over the edge of its matrix, so a view is not judged when it is made. Each access is.

use lowtide_dialects::{gpu, memref};
use lowtide_ir::number::IntOp;
use lowtide_ir::{Dims, Op, Value, ValueId};
use lowtide_targets::checks::CheckedAddress;
use smallvec::SmallVec;

use crate::emit::{Extent, Extents};
use crate::{Lowering, Outputs, size_and_alignment};

/// So that a long chain of views, with an access through each, does not take quadratic time.
const MOST_VIEWS: usize = 16;

/// The size that lets any index from 0 up pass.
const UNKNOWN_SIZE: i64 = -1;

pub struct Bounds {
    sizes: Outputs,
    /// The nearest comes first.
    sources: Vec<Source>,
}

/// A memref that the one before it is a view of.
struct Source {
    indices: Vec<Index>,
    /// Its sizes, unless whatever is inside the view is inside them.
    sizes: Option<Outputs>,
    /// How many of its elements make one of the view's.
    reach: i64,
}

/// An index of a source, from those of its view: `(offset + Σ factor * index) / divisor % modulus`.
struct Index {
    offset: Extent,
    terms: SmallVec<[(usize, Extent); 2]>,
    divisor: Option<ValueId>,
    modulus: Option<ValueId>,
}

impl Index {
    fn linear(offset: Extent, terms: impl IntoIterator<Item = (usize, Extent)>) -> Self {
        Self { offset, terms: terms.into_iter().collect(), divisor: None, modulus: None }
    }

    fn same_as(dim: usize) -> Self {
        Self::linear(Extent::Static(0), [(dim, Extent::Static(1))])
    }

    fn at(&self, out: &mut Lowering<'_>, indices: &[ValueId]) -> ValueId {
        let sum = self.terms.iter().fold(self.offset, |sum, &(dim, factor)| {
            let term = out.extent_product(Extent::Dynamic(indices[dim]), factor);
            out.extent_sum(sum, term)
        });
        let sum = out.extent_value(sum);
        let quotient = self.divisor.map_or(sum, |divisor| out.int_op(IntOp::DivU, sum, divisor));
        self.modulus.map_or(quotient, |modulus| out.int_op(IntOp::RemU, quotient, modulus))
    }
}

impl Bounds {
    /// `None` unless accesses to this memref are checked.
    pub fn of(out: &mut Lowering<'_>, memref: Value<'_>) -> Option<Self> {
        if !out.is_checked() || out.has_range_check(memref) {
            return None;
        }
        let sources = views_behind(memref).into_iter().filter_map(|view| source_of(view, out)).collect();
        Some(Self { sizes: out.size_values(memref), sources })
    }

    /// Gives `address` if the elements from `first` on exist, `reach` of them along each dimension.
    ///
    /// Where `is_on` is false nothing is accessed, and the indices may be anything.
    pub fn check(
        &self,
        out: &mut Lowering<'_>,
        address: ValueId,
        first: &[ValueId],
        reach: &[i64],
        is_on: Option<ValueId>,
    ) -> ValueId {
        let address = check_indices(out, address, [first, &self.sizes], reach, is_on);
        let address = self.check_sources(out, address, first.into(), is_on);
        if self.sources.is_empty() || reach.iter().all(|&reach| reach == 1) {
            return address;
        }
        let last = first.iter().zip(reach).map(|(&index, reach)| out.int_op_by(IntOp::Add, index, reach - 1));
        let last = last.collect();
        self.check_sources(out, address, last, is_on)
    }

    fn check_sources(
        &self,
        out: &mut Lowering<'_>,
        mut address: ValueId,
        mut indices: Outputs,
        is_on: Option<ValueId>,
    ) -> ValueId {
        for source in &self.sources {
            indices = source.indices.iter().map(|index| index.at(out, &indices)).collect();
            if let Some(sizes) = &source.sizes {
                let reach = Dims::from_elem(source.reach, sizes.len());
                address = check_indices(out, address, [&indices, sizes], &reach, is_on);
            }
        }
        address
    }
}

fn check_indices(
    out: &mut Lowering<'_>,
    address: ValueId,
    [indices, sizes]: [&[ValueId]; 2],
    reach: &[i64],
    is_on: Option<ValueId>,
) -> ValueId {
    if indices.is_empty() {
        return address;
    }
    let indices = out.where_on(is_on, indices, 0);
    let sizes = out.where_on(is_on, sizes, UNKNOWN_SIZE);
    let ty = out.type_of(address);
    let op = out.op(CheckedAddress::def()).operand(address).operands(&indices).operands(&sizes).operands(&[]);
    op.set(CheckedAddress::SLOT.reach, reach).result(ty)
}

/// The ops that made this memref out of others, back to the last that could reach past its source.
pub fn views_behind(memref: Value<'_>) -> SmallVec<[Op<'_>; 2]> {
    let is_view = |op: &Op<'_>| {
        let keeps_indices = op.is::<memref::Cast>()
            || op.is::<memref::MemorySpaceCast>()
            || op.is::<memref::AssumeAlignment>();
        let renumbers = op.is::<memref::Transpose>()
            || op.is::<memref::ExpandShape>()
            || op.is::<memref::CollapseShape>();
        (keeps_indices || renumbers || may_overhang(*op))
            && op.operands().at(0).ty().as_memref(op.cx).is_some()
    };
    let first = memref.defining_op().filter(is_view);
    let all = std::iter::successors(first, |op| op.operands().at(0).defining_op().filter(is_view));
    let mut views: SmallVec<[_; 2]> = all.take(MOST_VIEWS).collect();
    views.truncate(views.iter().rposition(|&op| may_overhang(op)).map_or(0, |last| last + 1));
    views
}

fn may_overhang(op: Op<'_>) -> bool {
    // Dynamic workgroup memory need not know its size, which the address is checked against anyway.
    let is_sizeless = |source: Value<'_>| {
        source.defined_by::<gpu::DynamicSharedMemory>().is_some() || source.ty().shape(op.cx) == [0]
    };
    (op.is::<memref::SubView>() || op.is::<memref::ViewBytes>()) && !is_sizeless(op.operands().at(0))
}

/// `None` if the view has the indices of its source.
fn source_of(view: Op<'_>, out: &mut Lowering<'_>) -> Option<Source> {
    let mut reach = 1;
    let indices = if let Some(op) = view.to::<memref::SubView>() {
        in_subview_source(op, out)
    } else if let Some(op) = view.to::<memref::ViewBytes>() {
        reach = size_and_alignment(op.cx, out.try_convert_type(op.result().ty().element(op.cx))?).0 as i64;
        let strides = out.layout(op.result()).strides;
        let strides: Extents =
            strides.into_iter().map(|stride| out.extent_product(stride, Extent::Static(reach))).collect();
        vec![Index::linear(Extent::Dynamic(out.value(op.byte_shift())), strides.into_iter().enumerate())]
    } else if let Some(op) = view.to::<memref::Transpose>() {
        let mut order: Vec<_> = op.order().enumerate().collect();
        order.sort_unstable_by_key(|&(_, source_dim)| source_dim);
        order.into_iter().map(|(dim, _)| Index::same_as(dim)).collect()
    } else if let Some(op) = view.to::<memref::ExpandShape>() {
        let sizes = out.extents(op.sizes());
        let merged = |group: std::ops::Range<usize>| {
            Index::linear(Extent::Static(0), group.clone().zip(out.row_major(&sizes[group]).0))
        };
        op.groups().into_iter().map(merged).collect()
    } else {
        in_collapsed_source(view.to()?, out)
    };
    let sizes = may_overhang(view).then(|| out.size_values(view.operands().at(0)));
    Some(Source { indices, sizes, reach })
}

fn in_subview_source(op: memref::SubView<'_>, out: &mut Lowering<'_>) -> Vec<Index> {
    let [offsets, steps] = [op.offsets(), op.strides()].map(|list| out.extents(list));
    let mut kept = 0..;
    let index = |(dim, is_dropped): (usize, bool)| {
        let own_dim = if is_dropped { None } else { kept.next() };
        Index::linear(offsets[dim], own_dim.map(|own_dim| (own_dim, steps[dim])))
    };
    op.dropped_dims().into_iter().enumerate().map(index).collect()
}

fn in_collapsed_source(op: memref::CollapseShape<'_>, out: &mut Lowering<'_>) -> Vec<Index> {
    // An empty memref has no element to find, and must not cause a division by zero.
    let sizes = out.size_values(op.source());
    let sizes: Extents =
        sizes.into_iter().map(|size| Extent::Dynamic(out.int_op_by(IntOp::MaxS, size, 1))).collect();
    // A result of rank 0 has no groups.
    let mut indices: Vec<_> = sizes.iter().map(|_| Index::linear(Extent::Static(0), [])).collect();
    for (own_dim, group) in op.groups().into_iter().enumerate() {
        for (dim, inner) in group.clone().zip(out.row_major(&sizes[group]).0) {
            let divisor = Some(out.extent_value(inner));
            let modulus = Some(out.extent_value(sizes[dim]));
            indices[dim] = Index { divisor, modulus, ..Index::same_as(own_dim) };
        }
    }
    indices
}
