//! The matrix products of `tcgen05`, which accumulate in tensor memory.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Context, Op, Result, Type, Value};

use super::operands::*;
use super::tensor_memory::{group_suffix, tcgen05};
use super::{BlockScaleKind, without_sm_107};
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, Intrinsic};

enums! {
    ProductKind = Spelling::Bracketed("nvvm.tcgen05_mma_kind") => {
        F16 "f16", Tf32 "tf32", Narrow "f8f6f4", I8 "i8", ScaledNarrow "mxf8f6f4", FourBits "mxf4", FourBitsEither "mxf4nvf4",
        Ti16 "ti16",
    }
    /// What is done with the buffer that keeps a factor from one product to the next.
    Collector = Spelling::Bracketed("nvvm.tcgen05_mma_collectorop") => { Discard "discard", LastUse "lastuse", Fill "fill", Use "use" }
    CollectorBuffer = Spelling::Bracketed("nvvm.tcgen05_mma_collectorb") => { B0 "b0", B1 "b1", B2 "b2", B3 "b3" }
    ScaleBlock = Spelling::Bracketed("nvvm.tcgen05_mma_block_scale") => { Default "default", Of16 "block16", Of32 "block32" }
}

/// A matrix in tensor memory, or the descriptor of one in shared memory.
pub(super) const FACTOR: Constraint =
    Is("i64 or a pointer to tensor memory", |cx, ty| ty == Type::I64 || points_into(cx, ty, &[TENSOR_SPACE]));
pub(super) const LANE_MASK: Constraint = Is("vector<4xi32> or vector<8xi32>", |cx, ty| {
    [4, 8].iter().any(|&lanes| ty == cx.vector_type(&[lanes], Type::I32))
});

const PLAIN: Intrinsic = tcgen05(select_plain);
const SCALED: Intrinsic = tcgen05(select_scaled).needs(Features::PTX_88);
const STATIONARY: Intrinsic = tcgen05(select_stationary);

pub(super) const COLLECTOR_A: &str = "collector_a";
pub(super) const COLLECTOR_B: &str = "collector_b";

/// Each product has a dense and a sparse op. The sparse one takes its metadata after the first five operands.
macro_rules! products {
    ($(
        $(#[$doc:meta])* $dense:ident $sparse:ident = $dense_name:literal $sparse_name:literal
        ($($operands:tt)*) { $($props:tt)* } $tail:literal, $verify:expr, $row:ident,
        [$($later_props:ident)?], $later:expr;
    )*) => {
        ops! {$(
            $(#[$doc])*
            $dense = $dense_name {
                operands { d: One(TENSOR), a: One(FACTOR), b: One(I64), layout: One(I32), accumulates: One(I1), $($operands)* }
                props { $($props)* }
                syntax: concat!("{d}, {a}, {b}, {layout}, {accumulates}", $tail, "{attrs} : ({type operands})"),
                verify: $verify,
                row: &$row,
                later_props: &[$($later_props)?],
                later: $later,
            }

            $sparse = $sparse_name {
                operands { d: One(TENSOR), a: One(FACTOR), b: One(I64), layout: One(I32), accumulates: One(I1), metadata: One(TENSOR), $($operands)* }
                props { $($props)* }
                syntax: concat!("{d}, {a}, {b}, {layout}, {accumulates}, {metadata}", $tail, "{attrs} : ({type operands})"),
                verify: $verify,
                row: &$row,
                later_props: &[$($later_props)?],
                later: $later,
            }
        )*}
    };
}

products! {
    TensorProduct SparseTensorProduct = "nvvm.tcgen05.mma" "nvvm.tcgen05.mma.sp"
    (scale: Maybe(I64), disabled_lanes: Maybe(LANE_MASK))
    {
        kind: One(ProductKind), group "ctaGroup": One(BlockGroup), collector "collectorOp": Defaulted(Collector),
        shifts_a "aShift": Flag(ShiftsA), b_collector "collectorOpB": Implied(CollectorForB),
    }
    "{if scale} scale = {scale}{end}{if disabled_lanes} mask = {disabled_lanes}{end}", verify_plain, PLAIN,
    [b_collector], &[Later::Label(COLLECTOR_A, "collectorOp"), Later::Label(COLLECTOR_B, "collectorOpB")];

    ScaledTensorProduct SparseScaledTensorProduct = "nvvm.tcgen05.mma.block_scale" "nvvm.tcgen05.mma.sp.block_scale"
    (scale_a: One(TENSOR), scale_b: One(TENSOR))
    {
        kind: One(BlockScaleKind), group "ctaGroup": One(BlockGroup), scale_block "blockScale": Defaulted(ScaleBlock),
        collector "collectorOp": Defaulted(Collector), b_collector "collectorOpB": Implied(CollectorForB),
    }
    ", {scale_a}, {scale_b}", verify_scaled, SCALED,
    [b_collector], &[
        Later::Label(COLLECTOR_A, "collectorOp"), Later::Label(COLLECTOR_B, "collectorOpB"),
        Later::Converted("kind", ProductKind::KIND, as_scaled_kind),
    ];

    /// The second factor stays where it is from one product to the next.
    StationaryTensorProduct SparseStationaryTensorProduct = "nvvm.tcgen05.mma.ws" "nvvm.tcgen05.mma.ws.sp"
    (zero_columns: Maybe(I64))
    { kind: One(ProductKind), buffer "collectorBBuffer": Defaulted(CollectorBuffer), collector "collectorOp": Defaulted(Collector) }
    "{if zero_columns}, {zero_columns}{end}", verify_unscaled, STATIONARY,
    [], &[Later::Label(COLLECTOR_B, "collectorOp")];
}

/// Later releases have one enum for the kinds of all products.
fn as_scaled_kind(cx: &Context, kind: Attr) -> Option<Vec<(&'static str, Attr)>> {
    let kind = BlockScaleKind::read(cx, kind)
        .or_else(|| BlockScaleKind::from_word(ProductKind::read(cx, kind)?.word()))?;
    Some(vec![("kind", kind.attr(cx))])
}

fn verify_unscaled(op: Op<'_>) -> Result<()> {
    let kind = enum_prop::<ProductKind>(op).word();
    ensure!(BlockScaleKind::from_word(kind).is_none(), op, "has no scales, which the kind {kind} needs");
    Ok(())
}

fn without_later_modes(op: Op<'_>) -> Result<()> {
    without_sm_107(op, enum_prop::<ProductKind>(op) == ProductKind::Ti16, "the kind ti16")?;
    without_sm_107(
        op,
        op.prop_of::<CollectorForB>().unwrap_or_default() != Collector::Discard,
        "a collector for B",
    )
}

/// The operand group that is this far from the last.
fn from_end(op: Op<'_>, distance: usize) -> Option<Value<'_>> {
    op.operand_group(op.def().operands.len() - 1 - distance).get(0)
}

fn is_in_tensor_memory(op: Op<'_>) -> bool {
    op.operands().at(1).ty() != Type::I64
}

fn add_place(op: Op<'_>, call: &mut Call<'_>) {
    call.name.truncate(call.name.trim_end_matches(".block_scale").len());
    call.suffix(if is_in_tensor_memory(op) { "tensor" } else { "shared" });
}

fn push_numbers(op: Op<'_>, call: &mut Call<'_>, numbers: impl IntoIterator<Item = u64>) {
    call.arguments.extend(numbers.into_iter().map(|value| number(op.cx, Type::I32, value as i64)));
}

fn collector(op: Op<'_>) -> Collector {
    enum_prop::<Collector>(op)
}

pub(super) fn verify_lane_mask(op: Op<'_>) -> Result<()> {
    let group = enum_prop::<BlockGroup>(op);
    let lanes = 4 << group as i64;
    ensure!(
        from_end(op, 0).is_none_or(|mask| mask.ty().shape(op.cx) == [lanes]),
        op,
        "needs {lanes} words in its mask for {}",
        group.word()
    );
    Ok(())
}

fn verify_plain(op: Op<'_>) -> Result<()> {
    verify_unscaled(op).and(verify_lane_mask(op))?;
    let shifts = op.attr_of::<ShiftsA>().is_some();
    ensure!(!shifts || is_in_tensor_memory(op), op, "can only shift a factor that is in tensor memory");
    ensure!(
        !shifts || !matches!(collector(op), Collector::Fill | Collector::Use),
        op,
        "cannot shift a factor that the collector keeps"
    );
    Ok(())
}

fn select_plain<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    without_later_modes(op)?;
    let group = enum_prop::<BlockGroup>(op);
    let scale = from_end(op, 1);
    let is_masked = from_end(op, 0).is_some();
    if let Some(scale) = scale {
        let position = call.arguments.len() - 1 - usize::from(is_masked);
        call.arguments[position] = Argument::Immediate(scale);
    }
    add_place(op, call);
    call.suffixes(&[
        (scale.is_some(), "scale_d"),
        (is_masked, "disable_output_lane"),
        (is_masked, group_suffix(group)),
    ]);
    call.suffixes(&[(op.attr_of::<ShiftsA>().is_some(), "ashift")]);
    let kind = enum_prop::<ProductKind>(op).bits();
    push_numbers(
        op,
        call,
        [kind].into_iter().chain((!is_masked).then_some(group.bits() + 1)).chain([collector(op).bits()]),
    );
    Ok(())
}

fn verify_scaled(op: Op<'_>) -> Result<()> {
    let kind = enum_prop::<BlockScaleKind>(op);
    let block = enum_prop::<ScaleBlock>(op);
    let unfit = if kind == BlockScaleKind::FourBitsEither { ScaleBlock::Default } else { ScaleBlock::Of16 };
    ensure!(block != unfit, op, "cannot have the block scale {} for the kind {}", block.word(), kind.word());
    Ok(())
}

fn select_scaled<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    without_later_modes(op)?;
    let kind = enum_prop::<BlockScaleKind>(op);
    let block = enum_prop::<ScaleBlock>(op);
    add_place(op, call);
    call.suffixes(&[
        (true, kind.word()),
        (true, "block_scale"),
        (block != ScaleBlock::Default, block.word()),
    ]);
    push_numbers(op, call, [enum_prop::<BlockGroup>(op).bits() + 1, collector(op).bits()]);
    Ok(())
}

fn select_stationary<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    without_later_modes(op)?;
    add_place(op, call);
    call.suffixes(&[(from_end(op, 0).is_some(), "zero_col_mask")]);
    let kind = enum_prop::<ProductKind>(op);
    let buffer = enum_prop::<CollectorBuffer>(op);
    push_numbers(op, call, [kind.bits(), buffer.bits(), collector(op).bits()]);
    Ok(())
}
