//! Structs, arrays and vectors that a kernel takes by value.

use lowtide_ir::number::{little_endian, truncate};
use lowtide_ir::{Context, Type};
use lowtide_targets::DataLayout;
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm;

use super::parameter::Item;
use super::word::Word;

/// More than any chip takes as arguments.
const LARGEST_RECORD: u64 = 1 << 16;

#[derive(Clone)]
pub struct Record {
    /// Its scalars, in order.
    fields: Vec<Field>,
    size: usize,
    alignment: usize,
}

#[derive(Clone)]
struct Field {
    offset: usize,
    ty: Type,
    bits: u32,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Pointer,
    Number(Item),
}

impl Record {
    /// `None` for a type that is not made of numbers and pointers, or whose layout depends on the vendor.
    pub fn of(cx: &Context, ty: Type) -> Option<Self> {
        let [amd, nvidia] = [Vendor::Amd, Vendor::Nvidia].map(|vendor| {
            let layout = DataLayout::parse(vendor.data_layout())?;
            let size = layout.size(cx, ty).filter(|&size| size <= LARGEST_RECORD)? as usize;
            let alignment = layout.alignment(cx, ty)? as usize;
            let mut record = Self { fields: Vec::new(), size, alignment };
            record.add_fields(cx, &layout, ty, 0)?;
            Some(record)
        });
        let [amd, nvidia] = [amd?, nvidia?];
        let is_alike = |(a, b): (&Field, &Field)| a.offset == b.offset && a.bits == b.bits;
        (amd.size == nvidia.size && amd.fields.iter().zip(&nvidia.fields).all(is_alike)).then_some(amd)
    }

    fn add_fields(&mut self, cx: &Context, layout: &DataLayout, ty: Type, offset: usize) -> Option<()> {
        let mut add_member = |member: Type, index: u64| {
            self.add_fields(cx, layout, member, offset + layout.offset(cx, ty, index as i64)? as usize)
        };
        if layout.size(cx, ty)? == 0 {
            return Some(());
        }
        if let Some(structure) = llvm::as_struct(cx, ty) {
            return structure.fields.iter().zip(0..).try_for_each(|(&field, index)| add_member(field, index));
        }
        if let Some((count, element)) = llvm::as_array(cx, ty) {
            return (0..count).try_for_each(|index| add_member(element, index));
        }
        if let Some(vector) = ty.as_vector(cx) {
            let lane = ty.element(cx);
            let [count] = vector.shape[..] else { return None };
            // Lanes that do not fill their bytes are packed.
            layout.bits(cx, lane).filter(|&bits| Some(bits) == layout.size(cx, lane).map(|size| 8 * size))?;
            return (0..count as u64).try_for_each(|index| add_member(lane, index));
        }
        let kind = if llvm::is_pointer(cx, ty) { Kind::Pointer } else { Kind::Number(Item::of(cx, ty, 64)?) };
        let bits = layout.bits(cx, ty).filter(|&bits| bits <= 64)? as u32;
        self.fields.push(Field { offset, ty, bits, kind });
        Some(())
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// What it stands for if it is two floats of one type, as numba's complex numbers are.
    pub fn as_complex(&self) -> Option<Item> {
        match &self.fields[..] {
            [Field { kind: Kind::Number(part), ty, .. }, second] if second.ty == *ty => {
                part.scalar.format.map(|_| Item { is_complex: true, ..*part })
            }
            _ => None,
        }
    }

    /// The padding at the end may be left out. The error follows "but".
    pub(super) fn read(&self, bytes: &[u8]) -> Result<Word, String> {
        let end_of = |field: &Field| field.offset + field.bits.div_ceil(8) as usize;
        if bytes.len() != self.size && Some(bytes.len()) != self.fields.last().map(end_of) {
            let offsets: Vec<_> = self.fields.iter().take(16).map(|field| field.offset).collect();
            return Err(format!(
                "it was given {} bytes, not {}, with fields at {offsets:?}",
                bytes.len(),
                self.size
            ));
        }
        let word = |field: &Field| {
            let bytes = &bytes[field.offset..end_of(field)];
            let value = truncate(little_endian(bytes), field.bits);
            match field.kind {
                Kind::Pointer => Word::Pointer(value),
                Kind::Number(item) => Word::of_number(item, vec![value]),
            }
        };
        let fields = self.fields.iter().map(word).collect();
        Ok(Word::Record { bytes: bytes.into(), alignment: self.alignment, fields })
    }
}
