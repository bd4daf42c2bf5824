//! Constants and the initial values of globals, as bytes.

use lowtide_ir::number::{CastOp, Int};
use lowtide_ir::{Attr, AttrData, Context, Dense, Name, Op, Result, Type, Value, limits};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{self, Blank, GepIndex};
use lowtide_targets::{DataLayout, spaces};

use crate::Space;
use crate::import::refusal;

#[derive(Default)]
pub struct Data {
    /// Those past its end are zero.
    pub bytes: Vec<u8>,
    pub pointers: Vec<Pointer>,
}

/// The address of a global, stored in eight bytes of another.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub offset: u64,
    pub symbol: Name,
    pub addend: i64,
    pub is_generic: bool,
}

/// The variables that the host may ask the driver for, which are kept though no kernel uses them.
pub fn public_globals(module: Op<'_>) -> impl Iterator<Item = llvm::Global<'_>> {
    module.children().filter_map(Op::to).filter(|global: &llvm::Global<'_>| {
        let is_defined = global.value().is_some() || !global.initializer().is_empty();
        is_defined && !global.linkage().is_local() && !global.cx[global.sym_name()].starts_with(b"llvm.")
    })
}

/// A global of the generic space is in global memory.
pub fn space_of(global: llvm::Global<'_>, vendor: Vendor) -> Result<Space> {
    match Space::numbered(global.space(), vendor) {
        _ if global.thread_local() => Err(refusal(*global, "it is thread-local")),
        Some(Space::Generic) => Ok(Space::Global),
        Some(space @ (Space::Global | Space::Shared | Space::Constant)) => Ok(space),
        _ => Err(refusal(*global, format_args!("it is in address space {}", global.space()))),
    }
}

/// Shared memory is ours to lay out, and alignment there lets neighbouring accesses merge.
pub fn alignment_of(global: llvm::Global<'_>, layout: &DataLayout) -> u64 {
    let natural = || layout.preferred_alignment(global.cx, global.ty()).unwrap_or(1);
    let stated = global.alignment().filter(|&bytes| bytes > 0).map_or_else(natural, |bytes| bytes as u64);
    let is_large = layout.size(global.cx, global.ty()).is_some_and(|bytes| bytes % 16 == 0);
    if global.space() == spaces::WORKGROUP_SPACE && is_large { stated.max(16) } else { stated }
}

/// A number of up to 128 bits, whose attribute may have another type than `ty`.
pub fn number_bits(cx: &Context, ty: Type, number: &AttrData) -> Option<u128> {
    let width = ty.bit_width(cx).filter(|&width| width <= 128)?;
    match *number {
        AttrData::Int(from, ref value) if ty.is_int(cx) => {
            let value = if from == Type::I1 { value.clone().wrap(1, false) } else { value.clone() };
            value.wrap(width, false).to_bits(width)
        }
        AttrData::Float(from, bits) if from == ty || ty.is_int(cx) && from.bit_width(cx) == Some(width) => {
            Some(bits)
        }
        AttrData::Float(from, bits) => Some(ty.float_format(cx)?.encode(from.float_format(cx)?.decode(bits))),
        _ => None,
    }
}

struct Writer<'w> {
    cx: &'w Context,
    layout: &'w DataLayout,
    data: Data,
}

impl Writer<'_> {
    fn bytes(&mut self, offset: u64, count: usize) -> Option<&mut [u8]> {
        let end = offset.checked_add(count as u64).filter(|&end| end <= limits::INITIALIZER_BYTES)? as usize;
        self.data.bytes.resize(self.data.bytes.len().max(end), 0);
        Some(&mut self.data.bytes[offset as usize..end])
    }

    /// `at` counts bits, since the elements of a vector are packed.
    fn number(&mut self, at: u64, ty: Type, number: &AttrData) -> Option<()> {
        let width = ty.bit_width(self.cx)?;
        let mut source = Vec::new();
        match (number_bits(self.cx, ty, number), number) {
            (Some(bits), _) => source.extend(bits.to_le_bytes()),
            (None, AttrData::Int(_, value)) if ty.is_int(self.cx) => {
                Int::push_le_bytes(&value.clone().wrap(width, false), width, &mut source)
            }
            _ => return None,
        }
        let start = (at % 8) as usize;
        let target = self.bytes(at / 8, (start + width as usize).div_ceil(8))?;
        if start == 0 && width % 8 == 0 {
            target.copy_from_slice(&source[..target.len()]);
            return Some(());
        }
        for bit in 0..width as usize {
            let byte = &mut target[(start + bit) / 8];
            let place = (start + bit) % 8;
            *byte = *byte & !(1 << place) | (source[bit / 8] >> (bit % 8) & 1) << place;
        }
        Some(())
    }

    /// The first bit and the type of a member of an aggregate or a vector.
    fn member(&self, at: u64, ty: Type, index: u64) -> Option<(u64, Type)> {
        if let Some(vector) = ty.as_vector(self.cx) {
            let start = at + index * self.layout.bits(self.cx, vector.element)?;
            return (index < *vector.shape.first()? as u64).then_some((start, vector.element));
        }
        let member = llvm::member(self.cx, ty, index as i64)?;
        Some((
            at.checked_add((self.layout.offset(self.cx, ty, index as i64)? as u64).checked_mul(8)?)?,
            member,
        ))
    }

    fn attribute(&mut self, at: u64, ty: Type, value: Attr) -> Option<()> {
        let cx = self.cx;
        match &cx[value] {
            number @ (AttrData::Int(..) | AttrData::Float(..)) => self.number(at, ty, number),
            AttrData::String(text) => {
                self.bytes(at / 8, cx[*text].len()).map(|bytes| bytes.copy_from_slice(&cx[*text]))
            }
            AttrData::Symbol(path) => self.pointer(at, ty, path[0], 0),
            AttrData::Array(items) => items.iter().zip(0..).try_for_each(|(&item, index)| {
                let (at, member) = self.member(at, ty, index)?;
                self.attribute(at, member, item)
            }),
            AttrData::Dense(dense) if dense.bytes().iter().all(|&byte| byte == 0) => self.clear(at, ty),
            AttrData::Dense(dense) => self.elements(at, ty, dense, &mut 0),
            AttrData::DenseResource(..) | AttrData::Sparse { .. } => {
                self.attribute(at, ty, value.spelt_out(cx)?)
            }
            _ => Blank::of(cx, value).and_then(|_| self.clear(at, ty)),
        }
    }

    fn clear(&mut self, at: u64, ty: Type) -> Option<()> {
        let bytes = self.layout.size(self.cx, ty)? as usize;
        if !at.is_multiple_of(8) {
            return self.number(at, ty, &AttrData::Int(ty, 0.into()));
        }
        self.data.bytes.iter_mut().skip(at as usize / 8).take(bytes).for_each(|byte| *byte = 0);
        Some(())
    }

    fn elements(&mut self, at: u64, ty: Type, dense: &Dense, next: &mut usize) -> Option<()> {
        let cx = self.cx;
        if ty.bit_width(cx).is_some() {
            let count = dense.count(cx).saturating_mul(Dense::parts(cx, dense.ty.element(cx)).1);
            *next += 1;
            return (*next <= count || dense.is_splat(cx))
                .then(|| self.number(at, ty, &dense.number(cx, *next - 1)))?;
        }
        self.member(at, ty, 0)?;
        let mut index = 0;
        while let Some((at, member)) = self.member(at, ty, index) {
            self.elements(at, member, dense, next)?;
            index += 1;
        }
        Some(())
    }

    fn pointer(&mut self, at: u64, ty: Type, symbol: Name, addend: i64) -> Option<()> {
        let is_generic = llvm::address_space(self.cx, ty).is_none_or(|space| space == spaces::GENERIC_SPACE);
        (self.layout.bits(self.cx, ty) == Some(64) && at.is_multiple_of(64)).then_some(())?;
        self.bytes(at / 8, 8)?;
        self.data.pointers.push(Pointer { offset: at / 8, symbol, addend, is_generic });
        Some(())
    }

    /// A value in a global's region.
    fn value(&mut self, at: u64, whole: Value<'_>) -> Option<()> {
        let ty = whole.ty();
        let mut parts = Vec::new();
        let mut value = whole;
        loop {
            if let Some(insert) = value.defined_by::<llvm::InsertValue>() {
                let place = insert
                    .position()
                    .iter()
                    .try_fold((at, ty), |(at, ty), &index| self.member(at, ty, index as u64))?;
                parts.push((place.0, insert.value()));
                value = insert.container();
            } else if let Some(insert) = value.defined_by::<llvm::InsertElement>() {
                parts
                    .push((self.member(at, ty, insert.position().constant_int()? as u64)?.0, insert.value()));
                value = insert.vector();
            } else {
                break;
            }
        }
        match value.defined_by::<llvm::Constant>() {
            Some(constant) => self.attribute(at, ty, constant.value())?,
            None if value.defined_by::<llvm::BlankValue>().is_some() => self.clear(at, ty)?,
            None => self.address(at, ty, value)?,
        }
        parts.into_iter().rev().try_for_each(|(at, part)| self.value(at, part))
    }

    fn address(&mut self, at: u64, ty: Type, mut value: Value<'_>) -> Option<()> {
        let mut addend = 0i64;
        loop {
            let op = value.defining_op()?;
            if let Some(address) = op.to::<llvm::AddressOf>() {
                return self.pointer(at, ty, address.symbol(), addend);
            }
            if let Some(element) = op.to::<llvm::GetElementPtr>() {
                let mut inner = llvm::array(self.cx, 1, element.element());
                for index in element.indices() {
                    let index = match index {
                        GepIndex::Constant(index) => index.into(),
                        GepIndex::Dynamic(index) => index.constant_int()?,
                    };
                    addend = addend.wrapping_add(self.layout.offset(self.cx, inner, index)?);
                    inner = llvm::as_array(self.cx, inner)
                        .map(|array| array.1)
                        .or(llvm::member(self.cx, inner, index))?;
                }
            } else if !op.is::<llvm::AddrSpaceCast>()
                && op.def().row() != Some(&CastOp::UnsignedResize)
                && op.def().row() != Some(&CastOp::Bitcast)
            {
                return None;
            }
            value = op.operands().at(0);
        }
    }
}

/// All the bytes of a constant that holds no address.
pub fn constant_bytes(cx: &Context, layout: &DataLayout, ty: Type, value: Attr) -> Option<Vec<u8>> {
    let mut writer = Writer { cx, layout, data: Data::default() };
    writer.attribute(0, ty, value)?;
    writer.bytes(0, layout.size(cx, ty)? as usize)?;
    writer.data.pointers.is_empty().then_some(writer.data.bytes)
}

/// `None` for a global that has no initial value.
pub fn initial_data(global: llvm::Global<'_>, layout: &DataLayout) -> Result<Option<Data>> {
    let mut writer = Writer { cx: global.cx, layout, data: Data::default() };
    let returned = global.initializer().terminator().and_then(|end| end.operands().get(0));
    let written = match (global.value(), returned) {
        (Some(value), _) => writer.attribute(0, global.ty(), value),
        (None, Some(value)) => writer.value(0, value),
        (None, None) => return Ok(None),
    };
    let fits = layout.size(global.cx, global.ty()).is_some_and(|size| writer.data.bytes.len() as u64 <= size);
    written
        .filter(|()| fits)
        .ok_or_else(|| refusal(*global, "its initial value is computed, or too large"))?;
    Ok(Some(writer.data))
}
