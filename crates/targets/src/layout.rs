//! The sizes and alignments that a data layout string gives to types.

use lowtide_ir::{Context, Type};

use crate::llvm::{self, StructForm};

/// All sizes are in bytes, except the widths that select an entry.
#[derive(Clone)]
pub struct DataLayout {
    /// Later entries win.
    entries: Vec<Entry>,
    pub alloca_space: u32,
}

#[derive(Clone, Copy)]
struct Entry {
    kind: u8,
    /// A width in bits, or an address space.
    key: u64,
    alignment: u64,
    preferred: u64,
    pointer_bits: u32,
    index_bits: u32,
}

const DEFAULTS: &str = "p:64:64-i8:8-i16:16-i32:32-i64:32:64-a:8:64";

impl DataLayout {
    /// `None` if the text is malformed.
    pub fn parse(text: &str) -> Option<Self> {
        let mut layout = Self { entries: Vec::new(), alloca_space: 0 };
        for part in DEFAULTS.split('-').chain(text.split('-').filter(|_| !text.is_empty())) {
            let (kind, rest) = part.split_at_checked(1)?;
            match kind {
                "A" => layout.alloca_space = rest.parse().ok()?,
                "p" | "i" | "f" | "v" | "a" => layout.entries.push(Entry::parse(part.as_bytes()[0], rest)?),
                "e" | "E" | "m" | "n" | "s" | "S" | "P" | "G" | "F" => {}
                _ => return None,
            }
        }
        Some(layout)
    }

    fn entry(&self, kind: u8, key: u64) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.kind == kind && entry.key == key)
    }

    fn pointer(&self, space: u32) -> &Entry {
        self.entry(b'p', space.into()).or(self.entry(b'p', 0)).unwrap_or(&self.entries[0])
    }

    pub fn pointer_bits(&self, space: u32) -> u32 {
        self.pointer(space).pointer_bits
    }

    /// The width of the offsets that are added to a pointer.
    pub fn index_bits(&self, space: u32) -> u32 {
        self.pointer(space).index_bits
    }

    /// The width of a scalar or a vector.
    pub fn bits(&self, cx: &Context, ty: Type) -> Option<u64> {
        let element = llvm::lane_type(cx, ty);
        let width =
            element.bit_width(cx).or_else(|| Some(self.pointer_bits(llvm::address_space(cx, element)?)))?;
        u64::from(width).checked_mul(ty.shape(cx).first().map_or(1, |&lanes| lanes as u64))
    }

    /// The distance between two elements of an array. `None` if there is none, or it is too large.
    pub fn size(&self, cx: &Context, ty: Type) -> Option<u64> {
        Some(self.measure(cx, ty)?.0)
    }

    pub fn alignment(&self, cx: &Context, ty: Type) -> Option<u64> {
        Some(self.measure(cx, ty)?.1)
    }

    /// The alignment of a stack slot.
    pub fn preferred_alignment(&self, cx: &Context, ty: Type) -> Option<u64> {
        match llvm::as_array(cx, ty) {
            Some((_, element)) => self.preferred_alignment(cx, element),
            None if llvm::is_aggregate(cx, ty) => {
                Some(self.alignment(cx, ty)?.max(self.entry(b'a', 0)?.preferred))
            }
            None => self.primitive(cx, ty).map(|entry| entry.preferred).or(self.alignment(cx, ty)),
        }
    }

    /// Where member `index` of a struct starts. For an array or a vector, the index may be any number.
    pub fn offset(&self, cx: &Context, ty: Type, index: i64) -> Option<i64> {
        match llvm::as_struct(cx, ty) {
            Some(structure) => {
                let (start, _) = self.fields(cx, structure.form, structure.fields.get(..index as usize)?)?;
                let alignment = self.field(cx, structure.form, *structure.fields.get(index as usize)?)?.1;
                Some(start.checked_next_multiple_of(alignment)? as i64)
            }
            None => {
                let element = llvm::as_array(cx, ty).map_or(ty.element(cx), |array| array.1);
                Some((self.size(cx, element)? as i64).wrapping_mul(index))
            }
        }
    }

    fn primitive(&self, cx: &Context, ty: Type) -> Option<&Entry> {
        if let Some(space) = llvm::address_space(cx, ty) {
            return Some(self.pointer(space));
        }
        let bits = self.bits(cx, ty)?;
        if !ty.is_int(cx) {
            return self.entry(if ty.is_vector(cx) { b'v' } else { b'f' }, bits);
        }
        let widths = self.entries.iter().filter(|entry| entry.kind == b'i').map(|entry| entry.key);
        self.entry(b'i', widths.clone().filter(|&width| width >= bits).min().or(widths.max())?)
    }

    fn field(&self, cx: &Context, form: StructForm, ty: Type) -> Option<(u64, u64)> {
        self.measure(cx, ty)
            .map(|(size, alignment)| (size, if form == StructForm::Packed { 1 } else { alignment }))
    }

    /// Where the last field ends, and the greatest alignment.
    fn fields(&self, cx: &Context, form: StructForm, fields: &[Type]) -> Option<(u64, u64)> {
        fields.iter().try_fold((0u64, 1), |(end, greatest), &field| {
            let (size, alignment) = self.field(cx, form, field)?;
            Some((end.checked_next_multiple_of(alignment)?.checked_add(size)?, alignment.max(greatest)))
        })
    }

    fn measure(&self, cx: &Context, ty: Type) -> Option<(u64, u64)> {
        let (size, alignment) = if let Some((length, element)) = llvm::as_array(cx, ty) {
            let (size, alignment) = self.measure(cx, element)?;
            (size.checked_mul(length)?, alignment)
        } else if let Some(structure) = llvm::as_struct(cx, ty) {
            let has_body = matches!(structure.form, StructForm::Plain | StructForm::Packed);
            self.fields(cx, structure.form, structure.fields).filter(|_| has_body)?
        } else {
            let bytes = self.bits(cx, ty)?.div_ceil(8);
            (bytes, self.primitive(cx, ty).map_or(bytes.next_power_of_two(), |entry| entry.alignment))
        };
        Some((size.checked_next_multiple_of(alignment)?, alignment))
    }
}

impl Entry {
    fn parse(kind: u8, text: &str) -> Option<Self> {
        let mut numbers = text
            .split(':')
            .map(|number| if number.is_empty() { Some(0) } else { number.parse::<u32>().ok() });
        let key = numbers.next()??.into();
        let pointer_bits = if kind == b'p' { numbers.next()?.filter(|&bits| bits > 0)? } else { 0 };
        let alignment = numbers.next()??;
        let preferred = numbers.next().unwrap_or(Some(alignment))?;
        let index_bits = numbers.next().unwrap_or(Some(pointer_bits))?;
        let bytes = |bits: u32| {
            let is_valid = matches!(bits, 8..65536) && bits.is_power_of_two() || (bits == 0 && kind == b'a');
            is_valid.then_some(u64::from(bits / 8).max(1))
        };
        Some(Self {
            kind,
            key,
            alignment: bytes(alignment)?,
            preferred: bytes(preferred)?,
            pointer_bits,
            index_bits,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chips::Vendor;

    #[test]
    fn the_vendors_layouts_are_read() {
        let amd = DataLayout::parse(Vendor::Amd.data_layout()).unwrap();
        assert_eq!(
            (amd.pointer_bits(3), amd.pointer_bits(7), amd.index_bits(7), amd.alloca_space),
            (32, 160, 32, 5)
        );
        assert_eq!(DataLayout::parse(Vendor::Nvidia.data_layout()).unwrap().pointer_bits(3), 64);
        assert!(DataLayout::parse("i64:24").is_none());
    }
}
