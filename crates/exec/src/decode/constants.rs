//! The bits that an attribute stands for, in registers or in the memory of a global.

use lowtide_ir::number::{Int, little_endian, truncate};
use lowtide_ir::{Attr, AttrData, Result, Type};
use lowtide_targets::llvm;

use super::Decoder;
use super::layout::words;
use crate::memory::Allocation;
use crate::program::Registers;

impl Decoder<'_, '_, '_> {
    pub fn constant_registers(&mut self, ty: Type, value: Attr) -> Result<Registers> {
        let mut numbers = Vec::new();
        let count = self.count(ty)?;
        self.numbers(ty, value, &mut |number| numbers.push(number))?;
        numbers.resize(count, 0);
        Ok(numbers.into_iter().map(|number| self.constant(number)).collect())
    }

    /// Gives `emit` what each register of the value would hold.
    fn numbers(&mut self, ty: Type, value: Attr, emit: &mut dyn FnMut(u64)) -> Result<()> {
        let cx = self.cx;
        let (element, count) = llvm::flatten(self.cx, ty);
        let value = value.spelt_out(cx).unwrap_or(value);
        match &cx[value] {
            AttrData::String(text) => cx[*text].iter().for_each(|&byte| emit(byte.into())),
            AttrData::Symbol(path) => emit(self.address_of(path[0])?),
            AttrData::Array(items) => {
                for (&item, index) in items.iter().zip(0..) {
                    self.numbers(llvm::member(cx, ty, index).unwrap_or(ty.element(cx)), item, emit)?;
                }
            }
            AttrData::Dense(dense) => {
                let parts =
                    llvm::as_struct(cx, element).map_or(vec![element], |complex| complex.fields.to_vec());
                for (index, &part) in
                    parts.iter().cycle().take(count.unwrap_or(0) as usize * parts.len()).enumerate()
                {
                    self.number(part, &dense.number(cx, index), emit)?;
                }
            }
            number @ (AttrData::Int(..) | AttrData::Float(..)) => {
                (0..count.unwrap_or(0)).try_for_each(|_| self.number(element, number, emit))?;
            }
            _ if llvm::Blank::of(cx, value).is_some() => (0..self.count(ty)?).for_each(|_| emit(0)),
            _ => return Err(self.unmodelled(" with this value")),
        }
        Ok(())
    }

    fn number(&self, ty: Type, number: &AttrData, emit: &mut dyn FnMut(u64)) -> Result<()> {
        let bits = self.lane_bits(ty)?;
        let mut bytes = Vec::new();
        let value = match *number {
            AttrData::Int(Type::I1, ref value) => Int::from(i64::from(value.is_negative())),
            AttrData::Int(_, ref value) => value.clone(),
            AttrData::Float(_, bits) => Int::from_bits(bits),
            _ => return Err(self.unmodelled(" with this value")),
        };
        if let (Int::Small(value), ..=64) = (&value, bits) {
            emit(truncate(*value as u64, bits));
            return Ok(());
        }
        value.push_le_bytes(bits, &mut bytes);
        for (word, _) in bytes.chunks(8).zip(words(bits.into())) {
            emit(little_endian(word));
        }
        Ok(())
    }

    /// Writes a global's value. An array may be far larger than a value in registers can be.
    pub(super) fn write_value(&mut self, ty: Type, value: Attr, address: u64) -> Result<()> {
        if llvm::Blank::of(self.cx, value).is_some() {
            return Ok(());
        }
        let mut element = ty;
        let mut pieces = Vec::new();
        let mut numbers = Vec::new();
        while let Some((_, inner)) = llvm::as_array(self.cx, element) {
            element = inner;
        }
        self.pieces(element, 0, &mut pieces)?;
        if !pieces.iter().map(|piece| piece.1).eq(self.widths(element)?) {
            return Err(self.unmodelled(format_args!(" of a global '{}'", ty.show(self.cx))));
        }
        let stride = self.size_of(element)? as usize;
        let mut bytes = vec![0; self.size_of(ty)? as usize];
        let mut places = bytes.chunks_mut(stride.max(1));
        self.numbers(ty, value, &mut |number| {
            numbers.push(number);
            if numbers.len() == pieces.len() {
                for place in places.next().into_iter() {
                    for (&(offset, bits), number) in pieces.iter().zip(&numbers) {
                        let size = bits.div_ceil(8) as usize;
                        place[offset as usize..][..size].copy_from_slice(&number.to_le_bytes()[..size]);
                    }
                }
                numbers.clear();
            }
        })?;
        Allocation::copy_in(self.loader.memory.get(address), &bytes);
        Ok(())
    }
}
