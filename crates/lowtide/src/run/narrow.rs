//! Elements such as `i4` and `i24`, which have fewer bits than an array gives them.

use lowtide_ir::number::{little_endian, sign_extend, truncate};

use super::parameter::Item;
use super::{Buffer, NumberKind};

#[derive(Clone, Copy)]
pub struct Narrow {
    item: Item,
    /// What the caller's array holds.
    kind: NumberKind,
}

impl Narrow {
    /// `None` if the elements fill their bytes. It is an error, which follows "but", if one does not fit.
    pub fn of(item: Option<Item>, array: &Buffer<'_>) -> Result<Option<Self>, String> {
        let is_narrow = |item: &Item| match item.scalar.format {
            Some(_) => item.scalar.width < 8,
            None => (item.scalar.width as usize) < 8 * item.part_bytes(),
        };
        let Some(item) = item.filter(is_narrow) else { return Ok(None) };
        let narrow = Self { item, kind: array.element.kind };
        let width = item.scalar.width;
        // As for a scalar, the bits may be meant with a sign or without.
        let range = -1 << (width - 1)..1 << width;
        let mut values = array.bytes.chunks(item.part_bytes()).map(|bytes| narrow.value(bytes)).enumerate();
        match values.find(|(_, value)| !range.contains(value)) {
            Some((at, value)) => Err(format!("element {at} is {value}, which does not fit in {width} bits")),
            None => Ok(Some(narrow)),
        }
    }

    /// Copies the caller's elements to the kernel's buffer, with their spare bits clear.
    pub fn stage(self, own: &[u8], staged: &mut [u8]) {
        let size = self.item.part_bytes();
        for (own, staged) in own.chunks(size).zip(staged.chunks_mut(size)) {
            staged.copy_from_slice(&self.bits(own).to_le_bytes()[..size]);
        }
    }

    /// Copies back the elements that the kernel changed. A signed array gets their signs.
    pub fn hand_back(self, staged: &[u8], own: &mut [u8]) {
        let size = self.item.part_bytes();
        let width = self.item.scalar.width;
        let has_sign = self.kind == NumberKind::Signed && self.item.is_signed();
        for (staged, own) in staged.chunks(size).zip(own.chunks_mut(size)) {
            let bits = truncate(little_endian(staged), width);
            if bits != self.bits(own) {
                let wide = if has_sign { sign_extend(bits, width) as u64 } else { bits };
                own.copy_from_slice(&wide.to_le_bytes()[..size]);
            }
        }
    }

    fn value(self, bytes: &[u8]) -> i128 {
        let bits = little_endian(bytes);
        match self.kind {
            NumberKind::Bool => (bits != 0).into(),
            NumberKind::Unsigned => bits.into(),
            _ => sign_extend(bits, 8 * bytes.len() as u32).into(),
        }
    }

    fn bits(self, bytes: &[u8]) -> u64 {
        truncate(self.value(bytes) as u64, self.item.scalar.width)
    }
}
