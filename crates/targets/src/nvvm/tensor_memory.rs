//! The fifth generation of tensor cores, `tcgen05`: their own memory, and the ways in and out of it.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Type, Value};

use super::operands::*;
use super::{ReduxKind, without_sm_107};
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, IN_PTX, Intrinsic, Select, selected};
use crate::llvm::POINTER;

enums! {
    FenceSide = Spelling::Bracketed("nvvm.tcgen05_fence") => { Before "before", After "after" }
    WaitKind = Spelling::Bracketed("nvvm.tcgen05_wait") => { Load "load", Store "store" }
    CopyShape = Spelling::Bracketed("nvvm.tcgen05_cp_shape") => {
        S128x256 "shape_128x256b", S4x256 "shape_4x256b", S128x128 "shape_128x128b", S64x128 "shape_64x128b", S32x128 "shape_32x128b",
    }
    CopyMulticast = Spelling::Bracketed("nvvm.tcgen05_cp_multicast") => {
        None "none", Alternate "warpx2_02_13", Adjacent "warpx2_01_23", All "warpx4",
    }
    CopyFormat = Spelling::Bracketed("nvvm.tcgen05_cp_src_fmt") => { Six "b6x16_p32", Four "b4x16_p64" }
    AccessShape = Spelling::Bracketed("nvvm.tcgen05_ldst_shape") => {
        S16x64 "shape_16x64b", S16x128 "shape_16x128b", S16x256 "shape_16x256b", S32x32 "shape_32x32b", Twice16x32 "shape_16x32bx2",
    }
}

const WORDS: Constraint = Is("i32, or a vector of 1 to 128 of them", |cx, ty| {
    ty == Type::I32
        || (ty.element(cx) == Type::I32
            && ty.is_vector(cx)
            && matches!(ty.shape(cx), [1 | 2 | 4 | 8 | 16 | 32 | 64 | 128]))
});

pub(super) const fn tcgen05(select: Select) -> Intrinsic {
    selected(select).needs(Features::SM_100A)
}

const ALLOCATION: Intrinsic = tcgen05(add_space_and_group).partly_after_llvm_22(is_set::<IsExclusive>);

ops! {
    TensorAlloc = "nvvm.tcgen05.alloc" {
        operands { address: One(POINTER), columns: One(I32) }
        props { group: Defaulted(BlockGroup), is_exclusive "isExclusive": Implied(IsExclusive) }
        syntax: "{address}, {columns}{attrs} : {type operands}",
        row: &ALLOCATION,
        later_props: &[is_exclusive],
        later: &[Later::Label("exclusive", "isExclusive")],
    }

    TensorDealloc = "nvvm.tcgen05.dealloc" {
        operands { address: One(TENSOR), columns: One(I32) }
        props { group: Defaulted(BlockGroup), is_exclusive "isExclusive": Implied(IsExclusive) }
        syntax: "{address}, {columns}{attrs} : {type operands}",
        row: &ALLOCATION,
        later_props: &[is_exclusive],
        later: &[Later::Label("exclusive", "isExclusive")],
    }

    RelinquishPermit = "nvvm.tcgen05.relinquish_alloc_permit" {
        props { group: Defaulted(BlockGroup) }
        syntax: "{attrs}",
        row: &tcgen05(add_space_and_group).named("llvm.nvvm.tcgen05.relinq.alloc.permit"),
    }

    TensorShift = "nvvm.tcgen05.shift" {
        operands { address: One(TENSOR) }
        props { group: Defaulted(BlockGroup) }
        syntax: "{address}{attrs} : {type operands}",
        row: &tcgen05(add_space_and_group).named("llvm.nvvm.tcgen05.shift.down"),
    }

    TensorCommit = "nvvm.tcgen05.commit" {
        operands { barrier: One(POINTER), multicast: Maybe(Is("i16 or i32", |_, ty| ty == Type::I16 || ty == Type::I32)) }
        props { group: Defaulted(BlockGroup), only_reads_of_a "smem_a_read": Implied(Bool) }
        syntax: "{barrier}{if multicast}, multicast_mask = {multicast}{end}{attrs} : {type operands}",
        row: &tcgen05(|op, call| {
            let mask = TensorCommit(op).multicast();
            without_sm_107(op, TensorCommit(op).only_reads_of_a(), "'smem_a_read'")?;
            without_sm_107(op, mask.is_some_and(|mask| mask.ty() == Type::I32), "a mask of 32 bits")?;
            call.suffixes(&[(mask.is_some(), "mc")]);
            add_space_and_group(op, call)
        }),
        later_props: &[only_reads_of_a],
    }

    TensorFence = "nvvm.tcgen05.fence" {
        props { side "kind": One(FenceSide) }
        syntax: "{side}{attrs}",
        row: &tcgen05(|op, call| {
            call.suffix(format_args!("{}.thread.sync", TensorFence(op).side().word()));
            Ok(())
        }),
    }

    TensorWait = "nvvm.tcgen05.wait" {
        props { kind: One(WaitKind) }
        syntax: "{kind}{attrs}",
        row: &tcgen05(|op, call| {
            call.suffix(if TensorWait(op).kind() == WaitKind::Load { "ld" } else { "st" });
            Ok(())
        }),
    }

    TensorCopy = "nvvm.tcgen05.cp" {
        operands { address: One(TENSOR), descriptor: One(I64) }
        props { shape: One(CopyShape), group: Defaulted(BlockGroup), multicast: Defaulted(CopyMulticast), format "srcFormat": Maybe(CopyFormat) }
        syntax: "{address}, {descriptor}{attrs}",
        verify: verify_copy,
        row: &tcgen05(select_copy),
        later: &[Later::Label("source_format", "srcFormat")],
    }

    TensorRead = "nvvm.tcgen05.ld" {
        operands { address: One(TENSOR), offset: Maybe(I64) }
        props { pack: Flag(Unit), shape: One(AccessShape) }
        results { result: One(WORDS) }
        syntax: "{address}{if offset}, {offset}{end}{if pack} pack{end}{attrs} : {type result}",
        verify: |op: TensorRead<'_>| verify_access(*op, op.shape(), op.result(), op.offset()),
        row: &tcgen05(|op, call| {
            let op = TensorRead(op);
            select_access(call, op.shape(), op.result(), op.offset(), None, op.pack())
        }),
    }

    /// Also gives the least or the greatest of the words that each lane reads. Integers are unsigned.
    TensorReadReducing = "nvvm.tcgen05.ld.red" {
        operands { address: One(TENSOR), offset: Maybe(I64) }
        props { shape: One(AccessShape), kind "op": One(ReduxKind), abs: Flag(Unit), nan: Flag(Unit) }
        results { data "data": One(VECTOR), reduced "redVal": One(ElementOf(data)) }
        syntax: "{kind} {address}{if offset}, {offset}{end}{attrs} : {type data}, {type reduced}",
        verify: verify_reducing,
        row: &IN_PTX.needs(Features::TENSOR_REDUCE),
        later: &[Later::New],
    }

    TensorWrite = "nvvm.tcgen05.st" {
        operands { address: One(TENSOR), value: One(WORDS), offset: Maybe(I64) }
        props { unpack: Flag(Unit), shape: One(AccessShape) }
        syntax: "{address}, {value}{if offset}, {offset}{end}{if unpack} unpack{end}{attrs} : {type value}",
        verify: |op: TensorWrite<'_>| verify_access(*op, op.shape(), op.value(), op.offset()),
        row: &tcgen05(|op, call| {
            let op = TensorWrite(op);
            select_access(call, op.shape(), op.value(), op.offset(), Some(op.value()), op.unpack())
        }),
    }

    /// Packs the descriptor of a matrix in shared memory. See [`DESCRIPTOR_FIELDS`].
    SharedDescriptor = "nvvm.tcgen05.mma_smem_desc" {
        operands { start: One(I32), leading: One(I32), stride: One(I32), base: One(I8), is_absolute: One(I1), swizzle: One(I8) }
        results { descriptor: One(I64) }
        syntax: "({operands}){attrs} : ({type operands}) -> {type descriptor}",
        effects: PURE,
    }
}

/// The first bit and the width of each operand of a [`SharedDescriptor`].
pub const DESCRIPTOR_FIELDS: [(i64, u32); 6] = [(0, 14), (16, 14), (32, 14), (49, 3), (52, 1), (61, 3)];
/// Set in every descriptor.
pub const DESCRIPTOR_VERSION: i64 = 1 << 46;

pub(super) fn group_suffix(group: BlockGroup) -> &'static str {
    if group == BlockGroup::Single { "cg1" } else { "cg2" }
}

fn add_space_and_group<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let group = enum_prop(op);
    call.suffixes(&[
        (op.operands().get(0).is_some_and(|address| space_of(address) == SHARED_SPACE), "shared"),
        (true, group_suffix(group)),
    ]);
    Ok(())
}

fn verify_copy(op: TensorCopy<'_>) -> Result<()> {
    let fits = match op.shape() {
        CopyShape::S64x128 => matches!(op.multicast(), CopyMulticast::Alternate | CopyMulticast::Adjacent),
        CopyShape::S32x128 => op.multicast() == CopyMulticast::All,
        _ => op.multicast() == CopyMulticast::None,
    };
    ensure!(fits, op, "cannot have the multicast {} with {}", op.multicast().word(), op.shape().word());
    Ok(())
}

fn select_copy<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let copy = TensorCopy(op);
    call.suffix(copy.shape().word().trim_start_matches("shape_"));
    if copy.multicast() != CopyMulticast::None {
        call.name.extend(["_", copy.multicast().word()]);
    }
    copy.format().into_iter().for_each(|format| call.suffix(format.word()));
    add_space_and_group(op, call)
}

/// How many times the shape is repeated to fill the value.
fn repeats(shape: AccessShape, value: Value<'_>) -> i64 {
    let words_in_shape = match shape {
        AccessShape::S16x128 => 2,
        AccessShape::S16x256 => 4,
        _ => 1,
    };
    value.ty().shape(value.cx).first().unwrap_or(&1) / words_in_shape
}

fn verify_access(op: Op<'_>, shape: AccessShape, value: Value<'_>, offset: Option<Value<'_>>) -> Result<()> {
    ensure!(
        (shape == AccessShape::Twice16x32) == offset.is_some(),
        op,
        "takes an offset with shape_16x32bx2, and only then"
    );
    ensure!(
        repeats(shape, value) > 0,
        op,
        "needs more words than '{}' for {}",
        value.ty().show(op.cx),
        shape.word()
    );
    Ok(())
}

fn verify_reducing(op: TensorReadReducing<'_>) -> Result<()> {
    let element = op.reduced().ty();
    let is_long_enough = matches!(op.data().ty().shape(op.cx), [2 | 4 | 8 | 16 | 32 | 64 | 128]);
    ensure!(
        is_long_enough && matches!(element, Type::I32 | Type::F32),
        op,
        "needs a vector of i32 or f32 whose length is a power of two from 2 to 128"
    );
    ensure!(matches!(op.kind(), ReduxKind::Min | ReduxKind::Max), op, "can only reduce with min or max");
    ensure!(element == Type::F32 || !(op.abs() || op.nan()), op, "can only have 'abs' or 'nan' on f32");
    match op.shape() {
        AccessShape::S32x32 => ensure!(op.offset().is_none(), op, "takes no offset with shape_32x32b"),
        // MLIR 23 lets this shape go without its offset, which PTX does not. That is refused when compiled.
        AccessShape::Twice16x32 => {}
        other => bail!(op, "cannot reduce in {}", other.word()),
    }
    Ok(())
}

fn select_access<'a>(
    call: &mut Call<'a>,
    shape: AccessShape,
    words: Value<'_>,
    offset: Option<Value<'a>>,
    stored: Option<Value<'a>>,
    packs: bool,
) -> Result<()> {
    call.suffix(format_args!("{}.x{}", shape.word().trim_start_matches("shape_"), repeats(shape, words)));
    call.arguments.truncate(1);
    // Later releases write a lone word as a vector.
    let is_wrapped = words.ty().shape(words.cx) == [1];
    let stored = stored
        .map(|value| if is_wrapped { Argument::Cast(value, Type::I32) } else { Argument::Value(value) });
    call.result = call.result.map(|ty| if is_wrapped { Type::I32 } else { ty });
    call.arguments.extend(offset.map(Argument::Immediate).into_iter().chain(stored));
    call.arguments.push(number(words.cx, Type::I1, packs));
    Ok(())
}
