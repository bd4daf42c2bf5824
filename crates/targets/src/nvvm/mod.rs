//! The nvvm dialect: the intrinsics of NVIDIA's GPUs.

mod arithmetic;
mod attrs;
mod convert;
mod copies;
mod floats;
mod fragments;
mod kernels;
mod mbarrier;
mod mma;
mod narrow;
mod operands;
mod registers;
mod sm_107;
mod sync;
mod tensor_map;
mod tensor_memory;
mod tensor_mma;
mod tma;
mod warp;
mod wgmma;
mod wmma;

pub use arithmetic::*;
pub use attrs::*;
pub use convert::*;
pub use copies::*;
pub use floats::*;
pub use fragments::*;
pub(crate) use kernels::verify_grid_constants;
use lowtide_syntax::{AttrSyntax, Dialect};
pub use mbarrier::*;
pub use mma::*;
pub use narrow::*;
pub use operands::*;
pub use registers::*;
pub use sm_107::*;
pub use sync::*;
pub use tensor_map::*;
pub use tensor_memory::*;
pub use tensor_mma::*;
pub use tma::*;
pub use warp::*;
pub use wgmma::*;
pub use wmma::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "nvvm",
    ops: &[
        arithmetic::OPS,
        convert::OPS,
        copies::OPS,
        floats::OPS,
        mbarrier::OPS,
        mma::OPS,
        narrow::OPS,
        registers::OPS,
        sm_107::OPS,
        sync::OPS,
        tensor_map::OPS,
        tensor_memory::OPS,
        tensor_mma::OPS,
        tma::OPS,
        warp::OPS,
        wgmma::OPS,
        wmma::OPS,
    ],
    enums: &[
        Signedness::DEF,
        Permutation::DEF,
        MatchKind::DEF,
        Rounding::DEF,
        Saturation::DEF,
        CacheModifier::DEF,
        CacheLevel::DEF,
        Eviction::DEF,
        MatrixLayout::DEF,
        Element::DEF,
        Role::DEF,
        Overflow::DEF,
        BitProduct::DEF,
        NarrowKind::DEF,
        BlockScaleKind::DEF,
        ScalesPerRow::DEF,
        ScaleFormat::DEF,
        MemorySpace::DEF,
        MemoryScope::DEF,
        BlockGroup::DEF,
        Proxy::DEF,
        SharedSpace::DEF,
        MemoryOrder::DEF,
        GridAction::DEF,
        RegisterAction::DEF,
        CancelQuery::DEF,
        FenceSide::DEF,
        WaitKind::DEF,
        CopyShape::DEF,
        CopyMulticast::DEF,
        CopyFormat::DEF,
        AccessShape::DEF,
        ProductKind::DEF,
        Collector::DEF,
        CollectorBuffer::DEF,
        ScaleBlock::DEF,
        LoadMode::DEF,
        StoreMode::DEF,
        TensorReduction::DEF,
        ShuffleKind::DEF,
        VoteKind::DEF,
        ReduxKind::DEF,
        BarrierReduction::DEF,
        FactorSign::DEF,
        SumScale::DEF,
        GroupElement::DEF,
        TileElement::DEF,
        MapField::DEF,
        MapElement::DEF,
        MapInterleave::DEF,
        MapSwizzle::DEF,
        MapAtomicity::DEF,
        MapFill::DEF,
    ],
    attrs: &[
        AttrSyntax { def: Target::DEF, parse: parse_target, print: |p, attr| p.record(attr) },
        AttrSyntax {
            def: ProductShape::DEF,
            parse: |p| p.record(ProductShape::DEF),
            print: |p, attr| p.record(attr),
        },
        AttrSyntax {
            def: TileShape::DEF,
            parse: |p| p.record(TileShape::DEF),
            print: |p, attr| p.record(attr),
        },
    ],
    renamed_attrs: &[("reduction_kind", "redux_kind")],
    hooks: &[copies::HOOKS, mma::HOOKS],
    verify_attribute,
    ..Dialect::EMPTY
};
