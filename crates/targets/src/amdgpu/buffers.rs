//! Accesses through a buffer descriptor. Outside the buffer a read gives zero, and a write does nothing.

use lowtide_ir::def::*;
use lowtide_ir::{DYNAMIC, Op, Result, Slot, Type, Value, Values};

use super::{AddressSpace, GLOBAL_SPACES, lanes, one_index_per_dimension, space_of};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Update {
    Store,
    AddFloat,
    MaxFloat,
    MaxSigned,
    MinUnsigned,
}

/// Later releases write `boundsCheck(true)` ahead of the operands, and `indexOffset(1) sgprOffset(%s)` after them.
macro_rules! later_syntax {
    ($data:literal, $types:literal) => {
        concat!(
            "{attrs} ",
            $data,
            "{memref}[{indices}]{attrs}{if scalar_offset} sgprOffset({scalar_offset}){end}{attrs} : ",
            $types
        )
    };
}

const LATER_UPDATE: Later = Later::Syntax(later_syntax!(
    "{value} -> ",
    "{type value} -> {type memref}{if indices}, {type indices}{end}"
));

ops! {
    /// The same memref, reached through a descriptor.
    FatBufferCast = "amdgpu.fat_raw_buffer_cast" {
        operands {
            source: One(STRIDED_MEMREF), valid_bytes: Maybe(I64),
            swizzle_stride: Maybe(Built(|cx| cx.int_type(14))),
        }
        props { checks_bounds "boundsCheck": Defaulted(Bool, true), resets_offset "resetOffset": Flag(Unit) }
        results { result: One(STRIDED_MEMREF) }
        syntax: "{source}{any}{if valid_bytes} validBytes({valid_bytes}){end}\
                 {if swizzle_stride} cacheSwizzleStride({swizzle_stride}){end}\
                 {if checks_bounds} boundsCheck({checks_bounds}){end}{if resets_offset} resetOffset{end}{end}\
                 {attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_cast,
    }

    /// Both offsets count elements, and are added to what the indices select.
    BufferLoad = "amdgpu.raw_buffer_load" {
        operands { memref: One(RANKED_MEMREF), indices: Many(I32), scalar_offset: Maybe(I32) }
        props { checks_bounds "boundsCheck": Defaulted(Bool, true), offset "indexOffset": Maybe(Int32) }
        results { value: One(ANY) }
        syntax: "{attrs} {memref}[{indices}]{if scalar_offset} sgprOffset {scalar_offset}{end} \
                 : {type memref}{if indices}, {type indices}{end} -> {type value}",
        effects: &[Reads(memref)],
        later: &[Later::Syntax(later_syntax!("", "{type memref}{if indices}, {type indices}{end} -> {type value}"))],
        verify: |op: BufferLoad<'_>| op.access().verify(*op),
    }

    /// An atomic update may give the value that it found.
    BufferUpdate: Update = [
        BUFFER_STORE = "amdgpu.raw_buffer_store", Update::Store, effects: &[Writes(Slot::Operand(1))],
            later: &[LATER_UPDATE];
        BUFFER_FADD = "amdgpu.raw_buffer_atomic_fadd", Update::AddFloat;
        BUFFER_FMAX = "amdgpu.raw_buffer_atomic_fmax", Update::MaxFloat;
        BUFFER_SMAX = "amdgpu.raw_buffer_atomic_smax", Update::MaxSigned;
        BUFFER_UMIN = "amdgpu.raw_buffer_atomic_umin", Update::MinUnsigned;
    ] {
        operands { value: One(ANY), memref: One(RANKED_MEMREF), indices: Many(I32), scalar_offset: Maybe(I32) }
        props { checks_bounds "boundsCheck": Defaulted(Bool, true), offset "indexOffset": Maybe(Int32) }
        results { old: Maybe(SameAs(value)) }
        syntax: "{attrs} {value} -> {memref}[{indices}]{if scalar_offset} sgprOffset {scalar_offset}{end} \
                 : {type value} -> {type memref}{if indices}, {type indices}{end}",
        effects: &[Reads(memref), Writes(memref)],
        later: &[LATER_UPDATE, Later::NamedResult],
        verify: verify_update,
    }

    /// Stores `desired` if the element is `expected`, and gives what it was.
    BufferExchange = "amdgpu.raw_buffer_atomic_cmpswap" {
        operands {
            desired: One(SameAs(value)), expected: One(SameAs(value)),
            memref: One(RANKED_MEMREF), indices: Many(I32), scalar_offset: Maybe(I32),
        }
        props { checks_bounds "boundsCheck": Defaulted(Bool, true), offset "indexOffset": Maybe(Int32) }
        results { value: One(ANY) }
        syntax: "{attrs} {desired}, {expected} -> {memref}[{indices}]{if scalar_offset} sgprOffset {scalar_offset}{end} \
                 : {type value} -> {type memref}{if indices}, {type indices}{end}",
        effects: &[Reads(memref), Writes(memref)],
        later: &[Later::Syntax(later_syntax!(
            "{desired}, {expected} -> ", "{type value} -> {type memref}{if indices}, {type indices}{end}"
        ))],
        verify: |op: BufferExchange<'_>| op.access().verify(*op),
    }
}

/// What the raw buffer ops have in common.
#[derive(Clone, Copy)]
pub struct BufferAccess<'a> {
    /// What is read or written.
    pub ty: Type,
    pub memref: Value<'a>,
    pub indices: Values<'a>,
    pub offset: Option<i64>,
    pub scalar_offset: Option<Value<'a>>,
    pub checks_bounds: bool,
}

macro_rules! accesses {
    ($($view:ident),*) => {$(
        impl<'a> $view<'a> {
            pub fn access(self) -> BufferAccess<'a> {
                let ty = self.value().ty();
                let memref = self.memref();
                let indices = self.indices();
                let offset = self.offset();
                let scalar_offset = self.scalar_offset();
                BufferAccess { ty, memref, indices, offset, scalar_offset, checks_bounds: self.checks_bounds() }
            }
        }
    )*};
}

accesses!(BufferLoad, BufferUpdate, BufferExchange);

impl BufferAccess<'_> {
    fn verify(self, op: Op<'_>) -> Result<()> {
        ensure!(GLOBAL_SPACES.contains(&space_of(self.memref)), op, "needs a memref in global memory");
        let is_same = self.ty.element(op.cx) == self.memref.ty().element(op.cx);
        ensure!(is_same, op, "needs the same element type in its value and its memref");
        one_index_per_dimension(op, self.memref, self.indices)
    }
}

fn verify_update(op: BufferUpdate<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.value().ty();
    let suits = match op.row() {
        Update::Store => true,
        Update::AddFloat => {
            ty == Type::F32 || (lanes(cx, ty) == Some(2) && matches!(ty.element(cx), Type::F16 | Type::BF16))
        }
        Update::MaxFloat => matches!(ty, Type::F32 | Type::F64),
        Update::MaxSigned | Update::MinUnsigned => ty == Type::I32,
    };
    ensure!(suits, op, "cannot update '{}'", ty.show(cx));
    ensure!(*op.row() != Update::Store || op.old().is_none(), op, "has no result");
    op.access().verify(*op)
}

fn verify_cast(op: FatBufferCast<'_>) -> Result<()> {
    let cx = op.cx;
    let [Some(from), Some(to)] = [op.source(), op.result()].map(|end| end.ty().as_memref(cx)) else {
        return Ok(());
    };
    let is_fat = to.space == Some(AddressSpace::FatRawBuffer.attr(cx));
    ensure!(is_fat, op, "must give a memref in #amdgpu.address_space<fat_raw_buffer>");
    ensure!(
        (&from.shape, from.element) == (&to.shape, to.element),
        op,
        "must keep the shape and the element type"
    );
    let (strides, offset) = from.strides_and_offset(cx).unwrap_or_default();
    // A stride that is not known need not be the one that the identity layout implies.
    let keeps_strides = to.layout.is_some() || from.layout.is_none() || !strides.contains(&DYNAMIC);
    let wanted = (strides, if op.resets_offset() { 0 } else { offset });
    ensure!(
        keeps_strides && to.strides_and_offset(cx) == Some(wanted),
        op,
        "must keep the layout, but for resetOffset"
    );
    Ok(())
}
