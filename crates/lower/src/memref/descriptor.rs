//! The struct that stands for a memref: `{allocated, aligned, offset, [sizes], [strides]}`.
//!
//! An unranked memref is `{rank, pointer to such a struct}`. What a type states is never read from the struct.

use lowtide_dialects::arith::Overflow;
use lowtide_ir::number::IntOp;
use lowtide_ir::{Context, DYNAMIC, Dims, Result, Type, Types, Value, ValueId, bail, ensure};
use lowtide_targets::llvm::{self, NoWrap};

use crate::emit::{Extent, Extents, Promises};
use crate::{Lowering, Outputs, types};

pub const ALLOCATED: i64 = 0;
pub const ALIGNED: i64 = 1;
pub const OFFSET: i64 = 2;
pub const SIZES: i64 = 3;
pub const STRIDES: i64 = 4;

/// Where the elements of a memref are, counted in elements from its aligned pointer.
#[derive(Clone)]
pub struct Layout {
    pub offset: Extent,
    pub sizes: Extents,
    pub strides: Extents,
}

/// The strides and the offset that a convertible memref type states.
pub fn stated_layout(cx: &Context, ty: Type) -> (Dims, i64) {
    ty.as_memref(cx).and_then(|memref| memref.strides_and_offset(cx)).unwrap_or_default()
}

/// The positions of the fields that a memref is passed as.
fn fields(cx: &Context, ty: Type) -> impl Iterator<Item = Dims> {
    let (flat, rank) = if ty.as_memref(cx).is_some() { (3, ty.rank(cx) as i64) } else { (2, 0) };
    let lists =
        [SIZES, STRIDES].into_iter().flat_map(move |list| (0..rank).map(move |dim| [list, dim][..].into()));
    (0..flat).map(|field| [field][..].into()).chain(lists)
}

impl Lowering<'_> {
    pub fn address_space(&self, memref: Type) -> Result<u32> {
        let space = types::address_space(self.cx, self.options, memref.memory_space(self.cx));
        space.map_err(|reason| self.loc.error(format_args!("the type '{}' {reason}", memref.show(self.cx))))
    }

    pub fn field_types(&mut self, memref: Type) -> Result<Types> {
        let cx = self.cx;
        let descriptor = self.convert_type(memref)?;
        Ok(fields(cx, memref).filter_map(|field| llvm::member_at(cx, descriptor, &field)).collect())
    }

    pub fn unpack_fields(&mut self, memref: Type, descriptor: ValueId) -> Outputs {
        fields(self.cx, memref).map(|field| self.extract(descriptor, &field)).collect()
    }

    pub fn pack_fields(&mut self, memref: Type, values: &[ValueId]) -> Result<ValueId> {
        let ty = self.convert_type(memref)?;
        let mut fields: Vec<_> = fields(self.cx, memref).zip(values).collect();
        // Upstream fills in each size and then its stride.
        fields.sort_by_key(|(position, _)| position.get(1).copied());
        let empty = self.poison(ty);
        Ok(fields.into_iter().fold(empty, |so_far, (position, &value)| self.insert(so_far, value, &position)))
    }

    /// A memref can be one pointer only if its type says all the rest.
    pub fn bare_pointer_type(&mut self, memref: Type) -> Result<Type> {
        let cx = self.cx;
        let _ = self.convert_type(memref)?;
        let (strides, offset) = stated_layout(cx, memref);
        let is_static = memref.as_memref(cx).is_some()
            && !memref.shape(cx).iter().chain(&strides).chain([&offset]).any(|&n| n == DYNAMIC);
        ensure!(
            is_static,
            self.loc,
            "'{}' has no static shape and layout, so it cannot be a bare pointer",
            memref.show(cx)
        );
        Ok(llvm::pointer(cx, self.address_space(memref)?))
    }

    pub fn aligned_pointer(&mut self, descriptor: ValueId) -> ValueId {
        self.extract(descriptor, &[ALIGNED])
    }

    pub fn pointers(&mut self, descriptor: ValueId) -> [ValueId; 2] {
        [ALLOCATED, ALIGNED].map(|field| self.extract(descriptor, &[field]))
    }

    pub fn size(&mut self, memref: Value<'_>, dim: usize) -> Extent {
        Extent::or_else(memref.ty().shape(self.cx)[dim], || self.field(memref, &[SIZES, dim as i64]))
    }

    pub fn stride(&mut self, memref: Value<'_>, dim: usize) -> Extent {
        Extent::or_else(stated_layout(self.cx, memref.ty()).0[dim], || {
            self.field(memref, &[STRIDES, dim as i64])
        })
    }

    pub fn offset(&mut self, memref: Value<'_>) -> Extent {
        Extent::or_else(stated_layout(self.cx, memref.ty()).1, || self.field(memref, &[OFFSET]))
    }

    pub fn layout(&mut self, memref: Value<'_>) -> Layout {
        let dims = 0..memref.ty().rank(self.cx);
        Layout {
            offset: self.offset(memref),
            sizes: dims.clone().map(|dim| self.size(memref, dim)).collect(),
            strides: dims.map(|dim| self.stride(memref, dim)).collect(),
        }
    }

    fn field(&mut self, memref: Value<'_>, position: &[i64]) -> ValueId {
        let descriptor = self.value(memref);
        self.extract(descriptor, position)
    }

    /// The descriptor of a ranked memref, from its allocated and aligned pointers.
    pub fn descriptor(&mut self, memref: Type, pointers: [ValueId; 2], layout: &Layout) -> Result<ValueId> {
        let ty = self.convert_type(memref)?;
        let mut descriptor = self.poison(ty);
        for (pointer, field) in pointers.into_iter().zip([ALLOCATED, ALIGNED]) {
            descriptor = self.insert(descriptor, pointer, &[field]);
        }
        let mut set = |position: &[i64], extent| {
            let value = self.extent_value(extent);
            descriptor = self.insert(descriptor, value, position);
        };
        set(&[OFFSET], layout.offset);
        for ((&size, &stride), dim) in layout.sizes.iter().zip(&layout.strides).zip(0..) {
            set(&[SIZES, dim], size);
            set(&[STRIDES, dim], stride);
        }
        Ok(descriptor)
    }

    /// The descriptor of a memref whose type says everything but where it is.
    pub fn static_descriptor(&mut self, memref: Type, pointer: ValueId) -> Result<ValueId> {
        let layout = self.static_layout(memref)?;
        self.descriptor(memref, [pointer; 2], &layout)
    }

    pub fn static_layout(&mut self, memref: Type) -> Result<Layout> {
        let cx = self.cx;
        let (strides, offset) = stated_layout(self.cx, memref);
        if memref.shape(cx).iter().chain(&strides).chain([&offset]).any(|&number| number == DYNAMIC) {
            bail!(
                self.loc,
                "'{}' needs a static shape and layout here, whose size fits in 64 bits",
                memref.show(cx)
            );
        }
        let extents = |numbers: &[i64]| numbers.iter().copied().map(Extent::Static).collect();
        Ok(Layout {
            offset: Extent::Static(offset),
            sizes: extents(memref.shape(cx)),
            strides: extents(&strides),
        })
    }

    /// The address of the element whose indices are all zero.
    pub fn first_element(&mut self, memref: Value<'_>) -> Result<ValueId> {
        let element = self.convert_type(memref.ty().element(self.cx))?;
        let aligned = self.field(memref, &[ALIGNED]);
        Ok(match self.offset(memref) {
            Extent::Static(0) => aligned,
            offset => {
                let offset = self.extent_value(offset);
                self.advance(aligned, element, offset, NoWrap::NONE)
            }
        })
    }

    /// The address of an element. With `in_bounds` the source promises that the element exists.
    pub fn element_address(
        &mut self,
        memref: Value<'_>,
        indices: &[ValueId],
        in_bounds: bool,
    ) -> Result<ValueId> {
        let address = self.unchecked_address(memref, indices, in_bounds)?;
        Ok(if in_bounds { self.checked_address(address, memref, indices, |_| 1) } else { address })
    }

    pub fn unchecked_address(
        &mut self,
        memref: Value<'_>,
        indices: &[ValueId],
        in_bounds: bool,
    ) -> Result<ValueId> {
        let cx = self.cx;
        let first = self.first_element(memref)?;
        // A stride that the layout leaves open may turn out negative.
        let is_identity = memref.ty().as_memref(cx).is_some_and(|memref| memref.layout.is_none());
        let (overflow, no_wrap) = match in_bounds {
            true if is_identity || stated_layout(cx, memref.ty()).0.iter().all(|&stride| stride >= 0) => {
                (Overflow::NSW | Overflow::NUW, NoWrap::INBOUNDS | NoWrap::NUW)
            }
            true => (Overflow::NSW, NoWrap::INBOUNDS),
            false => (Overflow::NONE, NoWrap::NONE),
        };
        let promises = Promises { overflow, exact: false };
        let mut total = None;
        for (dim, &index) in indices.iter().enumerate() {
            let step = match self.stride(memref, dim) {
                Extent::Static(1) => index,
                stride => {
                    let stride = self.extent_value(stride);
                    self.int_op_with(IntOp::Mul, index, stride, promises)
                }
            };
            total = Some(total.map_or(step, |total| self.int_op_with(IntOp::Add, total, step, promises)));
        }
        let element = self.convert_type(memref.ty().element(cx))?;
        Ok(total.map_or(first, |total| self.advance(first, element, total, no_wrap)))
    }
}
