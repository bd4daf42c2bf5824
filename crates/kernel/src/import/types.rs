//! LLVM's types as lists of lanes, each of which fits one value.

use std::rc::Rc;

use lowtide_ir::{Context, Result, Type, limits};
use lowtide_targets::chips::Vendor;
use lowtide_targets::{DataLayout, llvm, spaces};
use smallvec::{SmallVec, smallvec};

use super::State;
use crate::{Format, Piece, Space, Value, Values};

/// The most lanes in one value.
const MOST_LANES: usize = 4 * limits::VECTOR_ELEMENTS as usize;

pub type Widths = SmallVec<[u32; 8]>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Int(u32),
    Float(Format),
    /// With its address space.
    Pointer(u32),
    Aggregate,
}

pub struct Layout {
    /// For a vector, that of its elements.
    pub kind: Kind,
    /// The bits of each lane.
    pub lanes: Widths,
    /// How many elements or members there are. A scalar is one.
    pub count: usize,
    /// For a struct, the first lane and the first byte of each field.
    pub fields: Vec<(usize, i64)>,
}

impl Layout {
    /// The lanes in each element of a vector or an array.
    pub fn stride(&self) -> usize {
        self.lanes.len() / self.count.max(1)
    }

    /// The lanes' bits, with each run of narrow ones gathered into words.
    pub fn passed_widths(&self) -> impl Iterator<Item = u32> {
        let runs = self.lanes.chunk_by(|first, second| first == second && matches!(first, 4 | 8 | 16));
        runs.flat_map(|run| run.chunks(if run.len() > 1 { 32 / run[0] as usize } else { 1 }))
            .map(|word| word.iter().sum())
    }

    pub fn pieces(&self, values: &[Value]) -> SmallVec<[Piece; 8]> {
        values.iter().copied().zip(self.lanes.iter().copied()).collect()
    }
}

/// An integer of more than 64 bits has a lane for each 64, lowest first.
pub fn limb_widths(bits: u32) -> impl Iterator<Item = u32> + Clone {
    (0..bits.div_ceil(64)).map(move |limb| (bits - 64 * limb).min(64))
}

fn scalar(cx: &Context, ty: Type, layout: &DataLayout, vendor: Vendor) -> Option<(Kind, Widths)> {
    if let Some(bits) = ty.int_width(cx).filter(|bits| (1..=limits::COMPILED_INTEGER_BITS).contains(bits)) {
        return Some((Kind::Int(bits), limb_widths(bits).collect()));
    }
    if let Some(format) = ty.float_format(cx) {
        return Some((Kind::Float(Format::of(format)?), smallvec![format.width()]));
    }
    let number = llvm::address_space(cx, ty)?;
    let lanes = match (Space::numbered(number, vendor), vendor, number) {
        (Some(space), ..) => smallvec![space.ty(vendor).bits()],
        // The offset, and then the descriptor.
        (_, Vendor::Amd, spaces::FAT_BUFFER_SPACE) => smallvec![32; 5],
        (_, Vendor::Amd, spaces::BUFFER_RESOURCE_SPACE) => smallvec![32; 4],
        _ => smallvec![Some(layout.pointer_bits(number)).filter(|&bits| bits <= 64)?],
    };
    Some((Kind::Pointer(number), lanes))
}

/// The bits in each of the words that a callee takes or gives a value of this type in. A vector's are packed.
pub fn word_widths(cx: &Context, ty: Type, layout: &DataLayout, vendor: Vendor) -> Option<Widths> {
    if let Some(members) = members(cx, ty) {
        let widths = members.map(|member| word_widths(cx, member, layout, vendor));
        return widths.collect::<Option<Vec<_>>>().map(|widths| widths.concat().into());
    }
    let (_, lanes) = scalar(cx, llvm::lane_type(cx, ty), layout, vendor)?;
    let count = ty.shape(cx).first().map_or(1, |&count| count as usize);
    Some(match lanes[..] {
        [bits] if bits < 32 && count > 1 => {
            let total = bits * count as u32;
            (0..total.div_ceil(32)).map(|word| (total - 32 * word).min(32)).collect()
        }
        _ => lanes.repeat(count).into(),
    })
}

/// The types in a struct or an array.
pub fn members(cx: &Context, ty: Type) -> Option<impl Iterator<Item = Type>> {
    let count = match llvm::as_array(cx, ty) {
        Some((length, _)) => length as i64,
        None => llvm::as_struct(cx, ty)?.fields.len() as i64,
    };
    Some((0..count).filter_map(move |index| llvm::member(cx, ty, index)))
}

impl State<'_, '_> {
    #[inline]
    pub fn layout(&mut self, ty: Type) -> Result<Rc<Layout>> {
        match self.layouts.get(ty.index()) {
            Some(Some(layout)) => Ok(layout.clone()),
            _ => self.new_layout(ty),
        }
    }

    fn new_layout(&mut self, ty: Type) -> Result<Rc<Layout>> {
        let cx = self.cx;
        let refusal = |state: &Self| state.refuse(format_args!("it has a value of type '{}'", ty.show(cx)));
        let mut layout = Layout { kind: Kind::Aggregate, lanes: Widths::new(), count: 1, fields: Vec::new() };
        let mut repeated = Widths::new();
        if let Some(structure) = llvm::as_struct(cx, ty) {
            layout.count = structure.fields.len();
            for (&field, index) in structure.fields.iter().zip(0..) {
                let offset = self.importer.layout.offset(cx, ty, index).ok_or_else(|| refusal(self))?;
                layout.fields.push((layout.lanes.len(), offset));
                layout.lanes.extend_from_slice(&self.layout(field)?.lanes);
                if layout.lanes.len() > MOST_LANES {
                    return Err(refusal(self));
                }
            }
        } else if let Some((length, element)) = llvm::as_array(cx, ty) {
            layout.count = length as usize;
            repeated = self.layout(element)?.lanes.clone();
        } else {
            let element = scalar(cx, llvm::lane_type(cx, ty), &self.importer.layout, self.b.chip.vendor);
            let is_fixed = ty.as_vector(cx).is_none_or(|vector| vector.scalable == 0);
            (layout.kind, repeated) = element.filter(|_| is_fixed).ok_or_else(|| refusal(self))?;
            layout.count = ty.shape(cx).first().map_or(1, |&count| count as usize);
        }
        if layout.count.saturating_mul(repeated.len().max(1)) > MOST_LANES {
            return Err(refusal(self));
        }
        layout.lanes.extend_from_slice(&repeated.repeat(layout.count));
        let layout = Rc::new(layout);
        self.layouts.resize(self.layouts.len().max(ty.index() + 1), None);
        self.layouts[ty.index()] = Some(layout.clone());
        Ok(layout)
    }

    /// The first lane, the first byte and the type of a member of a struct or an array.
    pub fn member(&mut self, aggregate: Type, index: usize) -> Result<(usize, i64, Type)> {
        let layout = self.layout(aggregate)?;
        let ty = llvm::member(self.cx, aggregate, index as i64).unwrap_or(Type::NONE);
        let (lane, byte) = match layout.fields.get(index) {
            Some(&field) => field,
            None => (index * layout.stride(), index as i64 * self.size_of(ty)? as i64),
        };
        Ok((lane, byte, ty))
    }

    pub fn size_of(&self, ty: Type) -> Result<u64> {
        let size = self.importer.layout.size(self.cx, ty);
        size.ok_or_else(|| self.refuse(format_args!("'{}' has no size", ty.show(self.cx))))
    }

    pub fn alignment_of(&self, ty: Type) -> u64 {
        self.importer.layout.alignment(self.cx, ty).unwrap_or(1)
    }

    pub fn words_of(&mut self, ty: Type) -> Result<Widths> {
        self.layout(ty)?;
        Ok(word_widths(self.cx, ty, &self.importer.layout, self.b.chip.vendor).unwrap_or_default())
    }

    /// A value's lanes as a callee's words.
    pub fn pack_words(&mut self, ty: Type, lanes: &[Value]) -> Result<Values> {
        let layout = self.layout(ty)?;
        if layout.lanes.len() == 1 {
            return Ok(lanes.into());
        }
        let widths = self.words_of(ty)?;
        Ok(self.b.repack(&layout.pieces(lanes), widths))
    }

    pub fn unpack_words(&mut self, ty: Type, words: &[Value]) -> Result<Values> {
        let layout = self.layout(ty)?;
        let widths = if layout.lanes.len() == 1 { layout.lanes.clone() } else { self.words_of(ty)? };
        // Nothing is promised of the bits above a narrow word.
        let clean = |(&word, bits)| (self.b.narrow(word, bits), bits);
        let pieces: SmallVec<[Piece; 8]> = words.iter().zip(widths).map(clean).collect();
        Ok(self.b.repack(&pieces, layout.lanes.iter().copied()))
    }
}
