//! Copies of a box of a tensor, which a descriptor in memory lays out.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Type, Value, Values};

use super::operands::*;
use super::without_sm_107;
use crate::chips::Features;
use crate::intrinsic::{Call, selected};
use crate::llvm::POINTER;

enums! {
    LoadMode = Spelling::Bracketed("nvvm.tma_load_mode") => {
        Tile "tile", Im2Col "im2col", Im2ColW "im2col_w", Im2ColW128 "im2col_w_128", Gather "tile_gather4",
    }
    StoreMode = Spelling::Bracketed("nvvm.tma_store_mode") => { Tile "tile", Im2Col "im2col", Scatter "tile_scatter4", Im2ColW "im2col_w" }
    TensorReduction = Spelling::Bracketed("nvvm.tma_redux_kind") => {
        Add "add", Min "min", Max "max", Increment "inc", Decrement "dec", And "and", Or "or", Xor "xor",
    }
}

ops! {
    TensorLoad = "nvvm.cp.async.bulk.tensor.shared.cluster.global" {
        operands {
            target: One(SHARED_OR_CLUSTER), descriptor: One(GENERIC), coordinates: Many(I32), barrier: One(SHARED),
            offsets: Many(I16), multicast: Maybe(I16), hint: Maybe(I64), predicate: Maybe(I1),
        }
        props { mode: Defaulted(LoadMode), block_only "isCTAOnly": Defaulted(Bool), group: Maybe(BlockGroup) }
        syntax: "{target}, {descriptor}, {barrier}, box[{coordinates}]{if offsets} im2col[{offsets}]{end}\
                 {if multicast} multicast_mask = {multicast}{end}{if hint} l2_cache_hint = {hint}{end}\
                 {if predicate} predicate = {predicate}{end}{attrs} : {type target}, {type descriptor}",
        verify: verify_load,
        row: &selected(select_load).named("llvm.nvvm.cp.async.bulk.tensor.g2s").needs(Features::SM_90).also_needs(|op| {
            let op = TensorLoad(op);
            let paired = op.group().map_or(Features::empty(), |_| Features::SM_100A);
            mode_needs(op.mode()) | paired | if op.block_only() { Features::PTX_86 } else { Features::empty() }
        }),
        later: &[Later::Label("cta_only", "isCTAOnly")],
    }

    TensorPrefetch = "nvvm.cp.async.bulk.tensor.prefetch" {
        operands { descriptor: One(GENERIC), coordinates: Many(I32), offsets: Many(I16), hint: Maybe(I64) }
        props { mode: Defaulted(LoadMode) }
        syntax: "{descriptor}, box[{coordinates}]{if offsets} im2col[{offsets}]{end}{if hint} l2_cache_hint = {hint}{end}\
                 {attrs} : {type descriptor}",
        verify: |op: TensorPrefetch<'_>| verify_box(*op, op.mode().word(), op.coordinates(), Some(op.offsets())),
        row: &selected(|op, call| {
            let op = TensorPrefetch(op);
            call.set_arguments(op.operands().iter().take(1 + op.coordinates().len() + op.offsets().len()));
            finish(call, op.mode().word(), op.coordinates(), op.hint(), *op)
        })
        .needs(Features::SM_90)
        .also_needs(|op| mode_needs(TensorPrefetch(op).mode())),
    }

    TensorStore = "nvvm.cp.async.bulk.tensor.global.shared.cta" {
        operands { descriptor: One(GENERIC), source: One(SHARED), coordinates: Many(I32), hint: Maybe(I64), predicate: Maybe(I1) }
        props { mode: Defaulted(StoreMode) }
        syntax: "{descriptor}, {source}, box[{coordinates}]{if hint} l2_cache_hint = {hint}{end}\
                 {if predicate}, predicate = {predicate}{end}{attrs} : {type descriptor}, {type source}",
        verify: verify_store,
        row: &selected(|op, call| {
            let op = TensorStore(op);
            without_sm_107(*op, op.mode() == StoreMode::Im2ColW, "the mode im2col_w")?;
            without_predicate(*op, op.predicate())?;
            call.set_arguments([op.source(), op.descriptor()].into_iter().chain(op.coordinates().iter()));
            finish(call, op.mode().word(), op.coordinates(), op.hint(), *op)
        })
        .named("llvm.nvvm.cp.async.bulk.tensor.s2g")
        .needs(Features::SM_90)
        .also_needs(|op| if TensorStore(op).mode() == StoreMode::Scatter { Features::SM_100A } else { Features::empty() }),
        later: &[Later::Syntax(
            "{descriptor}, {source}, box[{coordinates}]{if hint} l2_cache_hint = {hint}{end} predicate = {predicate}\
             {attrs} : {type descriptor}, {type source}",
        )],
    }

    TensorReduce = "nvvm.cp.async.bulk.tensor.reduce" {
        operands { descriptor: One(POINTER), source: One(SHARED), coordinates: Many(I32), hint: Maybe(I64) }
        props { kind "redKind": One(TensorReduction), mode: Defaulted(StoreMode) }
        syntax: "{descriptor}, {source}, box[{coordinates}]{if hint} l2_cache_hint = {hint}{end}{attrs} \
                 : {type descriptor}, {type source}",
        verify: verify_reduce,
        row: &selected(|op, call| {
            let op = TensorReduce(op);
            without_sm_107(*op, op.mode() == StoreMode::Im2ColW, "the mode im2col_w")?;
            call.suffix(op.kind().word());
            call.set_arguments([op.source(), op.descriptor()].into_iter().chain(op.coordinates().iter()));
            finish(call, op.mode().word(), op.coordinates(), op.hint(), *op)
        })
        .needs(Features::SM_90),
        later: &[Later::Label("reduction", "redKind")],
    }
}

fn mode_needs(mode: LoadMode) -> Features {
    if matches!(mode, LoadMode::Tile | LoadMode::Im2Col) { Features::empty() } else { Features::SM_100A }
}

/// A gather or a scatter has five coordinates, of a tensor with two dimensions.
fn add_mode(call: &mut Call<'_>, mode: &str, coordinates: Values<'_>) {
    let dimensions = if mode.starts_with("tile_") { 2 } else { coordinates.len() };
    call.suffix(format_args!("{}.{dimensions}d", mode.replace('_', ".")));
}

fn finish<'a>(
    call: &mut Call<'a>,
    mode: &str,
    coordinates: Values<'_>,
    hint: Option<Value<'a>>,
    op: Op<'_>,
) -> Result<()> {
    add_mode(call, mode, coordinates);
    call.arguments.extend(optional(op.cx, Type::I64, hint));
    Ok(())
}

fn select_load<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let cx = op.cx;
    let op = TensorLoad(op);
    without_predicate(*op, op.predicate())?;
    call.set_arguments(
        [op.target(), op.barrier(), op.descriptor()]
            .into_iter()
            .chain(op.coordinates().iter())
            .chain(op.offsets().iter()),
    );
    if op.block_only() {
        call.suffix("cta");
        return finish(call, op.mode().word(), op.coordinates(), op.hint(), *op);
    }
    add_mode(call, op.mode().word(), op.coordinates());
    let [mask, has_mask] = optional(cx, Type::I16, op.multicast());
    let [hint, has_hint] = optional(cx, Type::I64, op.hint());
    call.arguments.extend([
        mask,
        hint,
        has_mask,
        has_hint,
        number(cx, Type::I32, op.group().map_or(0, |group| group as i64 + 1)),
    ]);
    Ok(())
}

/// Stores take no offsets, whatever their mode.
pub(super) fn verify_box(
    op: Op<'_>,
    mode: &str,
    coordinates: Values<'_>,
    offsets: Option<Values<'_>>,
) -> Result<()> {
    let count = coordinates.len();
    let (allowed, wanted_offsets) = match mode {
        "tile" => (1..=5, 0),
        "im2col" => (3..=5, count.saturating_sub(2)),
        "im2col_w" | "im2col_w_128" => (3..=5, 2),
        _ => (5..=5, 0),
    };
    ensure!(
        allowed.contains(&count),
        op,
        "needs {} to {} coordinates in the mode {mode}",
        allowed.start(),
        allowed.end()
    );
    ensure!(
        offsets.is_none_or(|offsets| offsets.len() == wanted_offsets),
        op,
        "needs {wanted_offsets} im2col offsets"
    );
    Ok(())
}

fn verify_load(op: TensorLoad<'_>) -> Result<()> {
    if op.predicate().is_some() {
        let is_plain = !op.block_only() && matches!(op.mode(), LoadMode::Tile | LoadMode::Im2Col);
        ensure!(is_plain, op, "can only have a predicate in the modes tile and im2col, into cluster memory");
    } else {
        let wanted = if op.block_only() { SHARED_SPACE } else { CLUSTER_SPACE };
        ensure!(space_of(op.target()) == wanted, op, "needs a target in address space {wanted}");
        ensure!(
            !op.block_only() || (op.multicast().is_none() && op.group().is_none()),
            op,
            "cannot reach other blocks with 'isCTAOnly'"
        );
    }
    verify_box(*op, op.mode().word(), op.coordinates(), Some(op.offsets()))
}

fn verify_store(op: TensorStore<'_>) -> Result<()> {
    let is_plain = op.mode() == StoreMode::Tile && op.hint().is_none();
    ensure!(
        op.predicate().is_none() || is_plain,
        op,
        "can only have a predicate in the mode tile, with no cache hint"
    );
    verify_box(*op, op.mode().word(), op.coordinates(), None)
}

fn verify_reduce(op: TensorReduce<'_>) -> Result<()> {
    ensure!(op.mode() != StoreMode::Scatter, op, "cannot scatter");
    verify_box(*op, op.mode().word(), op.coordinates(), None)
}
