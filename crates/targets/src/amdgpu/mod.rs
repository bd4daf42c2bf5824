//! The amdgpu dialect: AMD's instructions on memrefs and vectors, one level above rocdl.

mod buffers;
mod dot;
mod global;
mod lds_barriers;
mod matrix;
mod packed;
mod products;
mod tiles;
mod wave;
mod workgroup;

pub use buffers::*;
pub use dot::*;
pub use global::*;
pub use lds_barriers::*;
use lowtide_dialects::gpu;
use lowtide_dialects::memref::one_index_per_dimension;
use lowtide_ir::def::*;
use lowtide_ir::number::FloatFormat;
use lowtide_ir::{Attr, Context, Op, Result, Type, Value};
use lowtide_syntax::Dialect;
pub use matrix::*;
pub use packed::*;
pub use products::*;
pub use tiles::*;
pub use wave::*;
pub use workgroup::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "amdgpu",
    ops: &[
        buffers::OPS,
        dot::OPS,
        global::OPS,
        lds_barriers::OPS,
        matrix::OPS,
        packed::OPS,
        products::OPS,
        tiles::OPS,
        wave::OPS,
        workgroup::OPS,
    ],
    types: &[
        tiles::BASE_SYNTAX,
        tiles::GATHER_BASE_SYNTAX,
        tiles::DESCRIPTOR_SYNTAX,
        lds_barriers::STATE_SYNTAX,
    ],
    enums: &[
        AddressSpace::DEF,
        DppKind::DEF,
        LanePattern::DEF,
        Reorderable::DEF,
        CacheScope::DEF,
        TemporalHint::DEF,
    ],
    hooks: &[matrix::HOOKS],
    ..Dialect::EMPTY
};

enums! {
    /// The memory spaces whose pointers hold the descriptor of a buffer.
    AddressSpace = Spelling::Bracketed("amdgpu.address_space") => {
        FatRawBuffer "fat_raw_buffer", BufferResource "buffer_rsrc", FatStructuredBuffer "fat_structured_buffer",
    }
}

impl AddressSpace {
    /// LLVM's number for the space.
    pub const fn number(self) -> u32 {
        7 + self as u32
    }
}

const GLOBAL_SPACES: [Option<u32>; 2] = [Some(0), Some(1)];
const WORKGROUP_SPACE: Option<u32> = Some(3);

/// LLVM's number for the memory space of a memref.
fn space_of(memref: Value<'_>) -> Option<u32> {
    let cx = memref.cx;
    let Some(space) = memref.ty().memory_space(cx) else { return Some(0) };
    match gpu::AddressSpace::read(cx, space) {
        Some(gpu::AddressSpace::Global) => Some(1),
        Some(gpu::AddressSpace::Workgroup) => WORKGROUP_SPACE,
        _ => AddressSpace::read(cx, space)
            .map(AddressSpace::number)
            .or_else(|| space.as_int(cx)?.try_into().ok()),
    }
}

/// Later releases give some properties an enum of the rocdl dialect, which is read as its number.
fn from_rocdl(
    cx: &Context,
    label: &'static str,
    ours: &'static EnumDef,
    value: Attr,
) -> Option<Vec<(&'static str, Attr)>> {
    let number = ours.read(cx, value).or_else(|| Int32::read(cx, value)?.try_into().ok())?;
    Some(vec![(label, ours.attr(cx, number))])
}

/// The bits in a scalar or a 1-D vector.
fn total_width(cx: &Context, ty: Type) -> i64 {
    i64::from(width(cx, ty)).saturating_mul(lanes(cx, ty).unwrap_or(1))
}

/// The length of a 1-D vector.
fn lanes(cx: &Context, ty: Type) -> Option<i64> {
    ty.as_vector(cx)
        .filter(|vector| vector.shape.len() == 1 && vector.scalable == 0)
        .map(|vector| vector.shape[0])
}

fn holds(cx: &Context, ty: Type, formats: &[FloatFormat]) -> bool {
    lane(cx, ty).float_format(cx).is_some_and(|format| formats.contains(&format))
}

/// The bits in one element.
fn width(cx: &Context, ty: Type) -> u32 {
    ty.element(cx).bit_width(cx).unwrap_or(0)
}

/// The 8-bit floats of gfx950 and gfx12, then those of gfx942.
const FP8: &[FloatFormat] =
    &[FloatFormat::F8E4M3FN, FloatFormat::F8E5M2, FloatFormat::F8E4M3FNUZ, FloatFormat::F8E5M2FNUZ];
const OCP_FP8: &[FloatFormat] = FP8.split_at(2).0;
/// The formats of the instructions that scale, in the order of their numbers.
pub const SCALED_FORMATS: &[FloatFormat] = &[
    FloatFormat::F8E4M3FN,
    FloatFormat::F8E5M2,
    FloatFormat::F6E2M3FN,
    FloatFormat::F6E3M2FN,
    FloatFormat::F4E2M1FN,
];
const WIDE_FLOATS: &[FloatFormat] = &[FloatFormat::F32, FloatFormat::F16, FloatFormat::BF16];

/// Checks that a property is one of some numbers.
fn one_of(op: Op<'_>, prop: Prop<Int32>, allowed: &[i64]) -> Result<()> {
    let index = usize::from(prop.0);
    let value = op.read_prop::<Int32>(index);
    let label = op.def().props[index].label;
    ensure!(
        value.is_none_or(|value| allowed.contains(&value)),
        op,
        "needs '{label}' to be one of {allowed:?}"
    );
    Ok(())
}
