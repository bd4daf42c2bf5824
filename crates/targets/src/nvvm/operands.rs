//! The operand types that nvvm's ops share, and pieces of their calls.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Op, Result, Type, Value};

use crate::intrinsic::{Argument, Call};
use crate::llvm::{address_space, pointer};

pub use crate::spaces::{
    CLUSTER_SPACE, CONSTANT_SPACE, GENERIC_SPACE, GLOBAL_SPACE, PARAMETER_SPACE,
    PRIVATE_SPACE as LOCAL_SPACE, TENSOR_SPACE, WORKGROUP_SPACE as SHARED_SPACE,
};

enums! {
    MemorySpace = Spelling::Bracketed("nvvm.memory_space") => {
        Generic "generic", Global "global", Shared "shared" = 3, Constant "constant", Local "local", Tensor "tensor",
        Cluster "shared_cluster",
    }
    MemoryScope = Spelling::Bracketed("nvvm.mem_scope") => { Block "cta", Cluster "cluster", Gpu "gpu", System "sys" }
    /// Whether one block or a pair of them takes part.
    BlockGroup = Spelling::Bracketed("nvvm.cta_group") => { Single "cta_1", Pair "cta_2" }
}

pub(super) const GENERIC: Constraint = Built(|cx| pointer(cx, GENERIC_SPACE));
pub(super) const GLOBAL: Constraint = Built(|cx| pointer(cx, GLOBAL_SPACE));
pub(super) const SHARED: Constraint = Built(|cx| pointer(cx, SHARED_SPACE));
pub(super) const TENSOR: Constraint = Built(|cx| pointer(cx, TENSOR_SPACE));
pub(super) const CLUSTER: Constraint = Built(|cx| pointer(cx, CLUSTER_SPACE));
pub(super) const I32_OR_I64: Constraint = Is("i32 or i64", |_, ty| ty == Type::I32 || ty == Type::I64);
pub(super) const GENERIC_OR_SHARED: Constraint =
    Is("a generic or shared pointer", |cx, ty| points_into(cx, ty, &[GENERIC_SPACE, SHARED_SPACE]));
pub(super) const SHARED_OR_CLUSTER: Constraint =
    Is("a pointer to shared or cluster memory", |cx, ty| points_into(cx, ty, &[SHARED_SPACE, CLUSTER_SPACE]));

pub(super) fn points_into(cx: &Context, ty: Type, spaces: &[u32]) -> bool {
    address_space(cx, ty).is_some_and(|space| spaces.contains(&space))
}

pub fn space_of(pointer: Value<'_>) -> u32 {
    address_space(pointer.cx, pointer.ty()).unwrap_or(GENERIC_SPACE)
}

pub(super) fn number<'a>(cx: &Context, ty: Type, value: impl Into<i64>) -> Argument<'a> {
    Argument::Constant(cx.int(ty, value.into()))
}

/// An optional operand as LLVM takes it: its value or zero, and a flag that says whether it is there.
pub(super) fn optional<'a>(cx: &Context, ty: Type, value: Option<Value<'a>>) -> [Argument<'a>; 2] {
    [value.map_or(number(cx, ty, 0), Argument::Value), number(cx, Type::I1, value.is_some())]
}

impl<'a> Call<'a> {
    /// Adds each part whose condition holds to the name.
    pub(super) fn suffixes(&mut self, parts: &[(bool, &str)]) {
        parts.iter().filter(|part| part.0).for_each(|part| self.suffix(part.1));
    }

    pub(super) fn set_arguments(&mut self, values: impl IntoIterator<Item = Value<'a>>) {
        self.arguments = values.into_iter().map(Argument::Value).collect();
    }
}

/// An op under a predicate has no intrinsic, and is written as inline PTX.
pub(super) fn without_predicate(op: Op<'_>, predicate: Option<Value<'_>>) -> Result<()> {
    ensure!(predicate.is_none(), op, "has a predicate, so it needs --convert-nvvm-to-llvm first");
    Ok(())
}

shared_props! {
    FlushToZero = Bool;
    IsAligned = Bool;
    IsExclusive = Bool;
    IsRelaxed = Bool;
    OrderedMetadata = Unit;
    PositiveZero = Bool;
    Relu = Bool;
    ShiftsA = Unit;
    ZeroOutOfBounds = Bool;
    /// The small float format that a conversion reads, or else writes.
    SourceFormat = AnyType;
    TargetFormat = AnyType;
    CollectorForB = super::Collector;
}

/// The op's property of this enum, or else the first case.
pub(super) fn enum_prop<K: Default + for<'a> PropType<Value<'a> = K>>(op: Op<'_>) -> K {
    op.prop_of::<K>().unwrap_or_default()
}

/// Whether the op has this flag, and it is true.
pub(super) fn is_set<K: for<'a> PropType<Value<'a> = bool>>(op: Op<'_>) -> bool {
    op.prop_of::<K>() == Some(true)
}
