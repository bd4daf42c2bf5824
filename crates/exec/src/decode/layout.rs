//! How a value of each type lies in registers and in memory.

use lowtide_ir::number::IntOp;
use lowtide_ir::{Result, Type};
use lowtide_targets::llvm;

use super::Decoder;
use crate::program::{Register, Registers};

/// The most scalars that one value may be made of.
const MOST_REGISTERS: u64 = 1 << 20;

/// The widths of the registers that hold so many bits, the least significant first.
pub fn words(bits: u64) -> impl Iterator<Item = u32> + Clone {
    (0..bits).step_by(64).map(move |start| (bits - start).min(64) as u32)
}

impl Decoder<'_, '_, '_> {
    fn no_such_type(&self, ty: Type) -> lowtide_ir::Diagnostic {
        self.unmodelled(format_args!(" on '{}'", ty.show(self.cx)))
    }

    /// The width of a scalar, or of a lane of a vector.
    pub fn lane_bits(&self, ty: Type) -> Result<u32> {
        let bits = self.loader.layout.bits(self.cx, llvm::lane_type(self.cx, ty));
        bits.filter(|&bits| bits > 0).map(|bits| bits as u32).ok_or_else(|| self.no_such_type(ty))
    }

    /// The same where that must fit in a register.
    pub fn narrow_bits(&self, ty: Type) -> Result<u32> {
        self.lane_bits(ty).and_then(|bits| if bits <= 64 { Ok(bits) } else { Err(self.no_such_type(ty)) })
    }

    pub fn size_of(&self, ty: Type) -> Result<u64> {
        self.loader.layout.size(self.cx, ty).ok_or_else(|| self.no_such_type(ty))
    }

    pub fn alignment_of(&self, ty: Type) -> Result<u64> {
        self.loader.layout.alignment(self.cx, ty).ok_or_else(|| self.no_such_type(ty))
    }

    pub fn offset_of(&self, aggregate: Type, index: i64) -> Result<u64> {
        let offset = self.loader.layout.offset(self.cx, aggregate, index);
        offset.map(|offset| offset as u64).ok_or_else(|| self.no_such_type(aggregate))
    }

    /// The member types of a struct, or the element of an array or a vector with how often it is repeated.
    fn members(&self, ty: Type) -> Option<(lowtide_ir::Types, u64)> {
        let lanes = || Some((*ty.as_vector(self.cx)?.shape.first()? as u64, ty.element(self.cx)));
        let repeated =
            llvm::as_array(self.cx, ty).or_else(lanes).map(|(count, element)| ([element][..].into(), count));
        repeated.or_else(|| Some((llvm::as_struct(self.cx, ty)?.fields.into(), 1)))
    }

    /// How many registers a value takes.
    pub fn count(&self, ty: Type) -> Result<usize> {
        let count = match self.members(ty) {
            Some((members, repeats)) => {
                (members.iter().map(|&member| self.count(member)).sum::<Result<usize>>()? as u64)
                    .saturating_mul(repeats)
            }
            None => self.lane_bits(ty)?.div_ceil(64).into(),
        };
        if count <= MOST_REGISTERS { Ok(count as usize) } else { Err(self.no_such_type(ty)) }
    }

    /// Which of an aggregate's registers hold a member.
    pub fn member_range(&self, mut ty: Type, position: &[i64]) -> Result<std::ops::Range<usize>> {
        let mut start = 0;
        for &index in position {
            let (members, _) = self.members(ty).ok_or_else(|| self.no_such_type(ty))?;
            ty = members[index as usize % members.len()];
            start += match members.len() {
                1 => index as usize * self.count(ty)?,
                _ => members[..index as usize].iter().map(|&member| self.count(member)).sum::<Result<_>>()?,
            };
        }
        Ok(start..start + self.count(ty)?)
    }

    /// The bits in each register of a value.
    pub fn widths(&self, ty: Type) -> Result<Vec<u32>> {
        match self.members(ty).filter(|_| self.count(ty).is_ok()) {
            Some((members, repeats)) => {
                let each = members.iter().map(|&member| self.widths(member)).collect::<Result<Vec<_>>>()?;
                Ok(each.concat().repeat(repeats as usize))
            }
            None => self.count(ty).and(self.lane_bits(ty)).map(|bits| words(bits.into()).collect()),
        }
    }

    /// The offset and the bits of each piece that a value is in memory. Lanes that are not whole bytes are packed.
    pub fn pieces(&self, ty: Type, start: u64, pieces: &mut Vec<(u64, u32)>) -> Result<()> {
        let mut whole = |start: u64, bits: u64| pieces.extend((start..).step_by(8).zip(words(bits)));
        match self.members(ty).filter(|_| self.count(ty).is_ok_and(|count| count > 0)) {
            Some((_, lanes)) if ty.is_vector(self.cx) => match u64::from(self.lane_bits(ty)?) {
                bits if bits % 8 == 0 => (0..lanes).for_each(|lane| whole(start + lane * bits / 8, bits)),
                bits => whole(start, lanes * bits),
            },
            Some((members, repeats)) => {
                for (&member, index) in members.iter().cycle().zip(0..members.len() as i64 * repeats as i64) {
                    self.pieces(member, start + self.offset_of(ty, index)?, pieces)?;
                }
            }
            None if self.count(ty)? == 0 => {}
            None => whole(start, self.lane_bits(ty)?.into()),
        }
        Ok(())
    }

    /// The same bits in registers of other widths. What `from` lacks is zero, and what `to` has no room for is lost.
    pub fn repack(
        &mut self,
        registers: &[Register],
        from: &[u32],
        to: impl IntoIterator<Item = u32>,
    ) -> Registers {
        let mut sources = registers.iter().zip(from).peekable();
        let mut used = 0;
        let mut fill = |width: u32| {
            let mut whole = None;
            let mut filled = 0;
            while let Some(&(&register, &bits)) = sources.peek().filter(|_| filled < width) {
                let taken = (bits - used).min(width - filled);
                let part = self.int_op_by(IntOp::ShrU, bits, register, used.into());
                // A mark may run past the width of its value, and must not spoil the next part.
                let has_next = self.is_checked && filled + taken < width && registers.len() > 1;
                let part = self.low_bits(part, if has_next { 64 } else { bits - used }, taken);
                let part = self.int_op_by(IntOp::Shl, width.next_multiple_of(32), part, filled.into());
                whole = Some(whole.map_or(part, |whole| self.int_op(IntOp::Or, width, whole, part)));
                filled += taken;
                used = (used + taken) % bits;
                sources.next_if(|_| used == 0);
            }
            whole.unwrap_or_else(|| self.constant(0))
        };
        to.into_iter().map(&mut fill).collect()
    }

    /// The bits of a value of type `ty`, as fields of `bits` each.
    pub fn split(&mut self, registers: &[Register], ty: Type, bits: u32) -> Result<Registers> {
        let widths = self.widths(ty)?;
        let count = widths.iter().sum::<u32>().div_ceil(bits);
        Ok(self.repack(registers, &widths, std::iter::repeat_n(bits, count as usize)))
    }

    /// The reverse of [`Self::split`].
    pub fn assemble(&mut self, fields: &[Register], bits: u32, ty: Type) -> Result<Registers> {
        let widths = self.widths(ty)?;
        Ok(self.repack(fields, &vec![bits; fields.len()], widths))
    }
}
