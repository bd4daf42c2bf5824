//! The ops that only sm_107 has. LLVM 22 does not know that chip, so they are read and checked, but not compiled.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Type, Value};

use super::operands::*;
use super::tensor_mma::{COLLECTOR_A, COLLECTOR_B, FACTOR, LANE_MASK, verify_lane_mask};
use super::tma::verify_box;
use super::{Collector, ScaleBlock, StoreMode, TensorReduction};
use crate::intrinsic::{Intrinsic, selected};

const REFUSED: Intrinsic = selected(|op, _| without_sm_107(op, true, "it"));

const ELEMENTS: Constraint = Is("a vector of i8 or i16", |cx, ty| {
    ty.is_vector(cx) && ty.shape(cx).len() == 1 && matches!(ty.element(cx), Type::I8 | Type::I16)
});
const INDICES: Constraint = Is("i32 or a vector of them", |cx, ty| {
    ty == Type::I32 || (ty.is_vector(cx) && ty.shape(cx).len() == 1 && ty.element(cx) == Type::I32)
});

ops! {
    /// A tensor store whose operands replace the address, and perhaps the sizes and strides, of its descriptor.
    OverridingStore = "nvvm.cp.async.bulk.tensor.global.shared.cta.override" {
        operands {
            descriptor: One(GENERIC), source: One(SHARED), address: One(GLOBAL), coordinates: Many(I32), sizes: Many(I16),
            low_strides: Many(I32), high_strides: Maybe(I16), hint: Maybe(I64),
        }
        props { mode: Defaulted(StoreMode) }
        syntax: "{descriptor}, {source}, {address}, box[{coordinates}]{if sizes} tensor_size[{sizes}]{end}\
                 {if low_strides} lower_stride[{low_strides}]{end}{if high_strides} upper_stride[{high_strides}]{end}\
                 {if hint} l2_cache_hint = {hint}{end}{if mode} mode = {mode}{end}{attrs} \
                 : {type descriptor}, {type source}, {type address}",
        verify: verify_override,
        row: &REFUSED,
        later: &[Later::New],
    }

    OverridingReduce = "nvvm.cp.async.bulk.tensor.reduce.override" {
        operands {
            descriptor: One(GENERIC), source: One(SHARED), address: One(GLOBAL), coordinates: Many(I32), sizes: Many(I16),
            low_strides: Many(I32), high_strides: Maybe(I16), hint: Maybe(I64),
        }
        props { mode: Defaulted(StoreMode), kind "redKind": One(TensorReduction) }
        syntax: "{descriptor}, {source}, {address}, box[{coordinates}]{if sizes} tensor_size[{sizes}]{end}\
                 {if low_strides} lower_stride[{low_strides}]{end}{if high_strides} upper_stride[{high_strides}]{end}\
                 {if hint} l2_cache_hint = {hint}{end}, reduction = {kind}{if mode} mode = {mode}{end}{attrs} \
                 : {type descriptor}, {type source}, {type address}",
        verify: |op: OverridingReduce<'_>| {
            ensure!(op.mode() != StoreMode::Scatter, op, "cannot scatter");
            verify_override(OverridingStore(*op))
        },
        row: &REFUSED,
        later: &[Later::New],
    }

    /// Keeps two of every four elements, and says which.
    Compress = "nvvm.sparse.compress" {
        operands { descriptor: One(I32), dense: One(ELEMENTS) }
        props { index_bits "idxSize": One(Int32) }
        results { indices "metadata": One(INDICES), kept "compressed_data": One(ELEMENTS) }
        syntax: "{descriptor}, {dense} idx_size = {index_bits}{attrs} : {type descriptor}, {type dense} -> {type indices}, {type kept}",
        verify: verify_compress,
        row: &REFUSED,
        later: &[Later::New],
    }

    Decompress = "nvvm.sparse.decompress" {
        operands { indices: One(INDICES), kept: One(ELEMENTS) }
        props { index_bits "idxSize": One(Int32), group "numTgt": One(Int32) }
        results { dense: One(ELEMENTS) }
        syntax: "{indices}, {kept} idx_size = {index_bits} num_tgt = {group}{attrs} : {type indices}, {type kept} -> {type dense}",
        effects: PURE,
        verify: verify_decompress,
        row: &REFUSED,
        later: &[Later::New],
    }

    DecompressingProduct = "nvvm.tcgen05.mma.decompress_b" {
        operands {
            d: One(TENSOR), a: One(FACTOR), b: One(I64), layout: One(I32), accumulates: One(I1), table: One(TENSOR),
            disabled_lanes: Maybe(LANE_MASK),
        }
        props { group "ctaGroup": One(BlockGroup), a_collector "collectorOpA": Defaulted(Collector), b_collector "collectorOpB": Defaulted(CollectorForB) }
        syntax: "{d}, {a}, {b}, {layout}, {accumulates}, {table}{if disabled_lanes}, mask = {disabled_lanes}{end} \
                 cta_group = {group}{attrs} : ({type operands})",
        verify: verify_lane_mask,
        row: &REFUSED,
        later: &[Later::New, Later::Label(COLLECTOR_A, "collectorOpA"), Later::Label(COLLECTOR_B, "collectorOpB")],
    }

    ScaledDecompressingProduct = "nvvm.tcgen05.mma.block_scale.decompress_b" {
        operands {
            d: One(TENSOR), a: One(FACTOR), b: One(I64), layout: One(I32), accumulates: One(I1), scale_a: One(TENSOR),
            scale_b: One(TENSOR), table: One(TENSOR),
        }
        props {
            group "ctaGroup": One(BlockGroup), scale_block "blockScale": Defaulted(ScaleBlock),
            a_collector "collectorOpA": Defaulted(Collector), b_collector "collectorOpB": Defaulted(CollectorForB),
        }
        syntax: "{d}, {a}, {b}, {layout}, {accumulates}, {scale_a}, {scale_b}, {table} cta_group = {group}{attrs} : ({type operands})",
        row: &REFUSED,
        later: &[Later::New, Later::Label(COLLECTOR_A, "collectorOpA"), Later::Label(COLLECTOR_B, "collectorOpB")],
    }
}

/// Refuses `what` if it is used, for older ops as well as these.
pub fn without_sm_107(op: Op<'_>, is_used: bool, what: &str) -> Result<()> {
    ensure!(!is_used, op, "cannot be compiled, since {what} needs sm_107, which LLVM 22 does not know");
    Ok(())
}

fn verify_override(op: OverridingStore<'_>) -> Result<()> {
    let rank = if op.sizes().is_empty() { 0 } else { op.coordinates().len() };
    ensure!(rank == 0 || op.mode() == StoreMode::Tile, op, "can only replace sizes in the mode tile");
    let fits = op.sizes().len() == rank
        && op.low_strides().len() == rank.saturating_sub(1)
        && op.high_strides().is_some() == (rank > 1);
    ensure!(fits, op, "needs a size for each coordinate and strides for all but the first, or none of them");
    verify_box(*op, op.mode().word(), op.coordinates(), None)
}

fn length(value: Value<'_>) -> i64 {
    value.ty().shape(value.cx).first().copied().unwrap_or(1)
}

fn element_bits(value: Value<'_>) -> i64 {
    if value.ty().element(value.cx) == Type::I8 { 8 } else { 16 }
}

fn is_repeat_count(count: i64) -> bool {
    matches!(count, 1 | 2 | 4 | 8 | 16 | 32 | 64)
}

fn verify_indices(op: Op<'_>, [indices, kept, dense]: [Value<'_>; 3], index_bits: i64) -> Result<()> {
    ensure!(matches!(index_bits, 2 | 4), op, "needs indices of 2 or 4 bits");
    ensure!(element_bits(kept) == element_bits(dense), op, "needs the same elements in both its vectors");
    let words = (length(kept).saturating_mul(index_bits) as u64).div_ceil(32);
    ensure!(length(indices) as u64 == words, op, "needs {words} words of indices");
    Ok(())
}

fn verify_compress(op: Compress<'_>) -> Result<()> {
    let dense = length(op.dense());
    let per_repeat = 64 / element_bits(op.dense());
    let fits = dense % per_repeat == 0 && is_repeat_count(dense / per_repeat);
    ensure!(fits, op, "needs data that fills a power of two of registers, from 2 to 128");
    ensure!(length(op.kept()) == dense / 2, op, "keeps half of its elements");
    verify_indices(*op, [op.indices(), op.kept(), op.dense()], op.index_bits())
}

fn verify_decompress(op: Decompress<'_>) -> Result<()> {
    let group = op.group();
    ensure!(matches!(group, 2 | 4 | 8 | 16), op, "needs groups of 2, 4, 8 or 16");
    ensure!(op.index_bits() != 2 || group <= 4, op, "needs indices of 4 bits for groups of {group}");
    let dense = length(op.dense());
    let bits = element_bits(op.dense());
    let groups = dense / group;
    let fits = dense % group == 0 && is_repeat_count(groups) && (32..=4096).contains(&(dense * bits));
    ensure!(fits, op, "needs a result of 32 to 4096 bits, in a power of two of groups up to 64");
    let kept = length(op.kept()) / groups;
    let fits =
        length(op.kept()) % groups == 0 && matches!(kept, 1 | 2 | 4) && kept < group && kept * bits <= 32;
    ensure!(fits, op, "needs 1, 2 or 4 elements for each group, fewer than it holds and within 32 bits");
    verify_indices(*op, [op.indices(), op.kept(), op.dense()], op.index_bits())
}
