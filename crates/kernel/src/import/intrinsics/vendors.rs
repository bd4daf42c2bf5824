//! The few intrinsics of a vendor's that are plain instructions of the kernel IR.

use lowtide_ir::number::IntOp::*;
use lowtide_ir::{Result, Type};
use smallvec::SmallVec;

use crate::import::State;
use crate::import::calls::Site;
use crate::{Space, Ty, Value, Values};

impl State<'_, '_> {
    /// `None` for one that is left to the back end.
    pub fn vendor_intrinsic(&mut self, site: &Site<'_>) -> Result<Option<Values>> {
        let words: Values =
            site.operands.iter().take(4).flat_map(|operand| operand.lanes.iter().copied()).collect();
        let types: SmallVec<[Ty; 4]> = words.iter().map(|&word| self.b.ty(word)).collect();
        let b = &mut self.b;
        let name = site.name.trim_start_matches("llvm.");
        let selector = words.get(2).and_then(|&word| b.constant(word));
        let result = match (name, &types[..], selector) {
            ("nvvm.prmt", [Ty::B32, Ty::B32, Ty::B32], Some(digits)) if digits & 0x8888 == 0 => {
                b.permute(words[0], words[1], digits as u16)
            }
            // AMD's selector has a byte for each, and its first operand is the high word.
            ("amdgcn.perm", [Ty::B32, Ty::B32, Ty::B32], Some(bytes)) if bytes & 0xF8F8_F8F8 == 0 => b
                .permute(
                    words[1],
                    words[0],
                    (0..4).fold(0, |digits, at| digits | (bytes >> (8 * at) & 7) << (4 * at)) as u16,
                ),
            ("nvvm.mulhi.i" | "nvvm.mulhi.ui", [Ty::B32, Ty::B32], _)
            | ("nvvm.mulhi.ll" | "nvvm.mulhi.ull", [Ty::B64, Ty::B64], _) => {
                b.mul_high(words[0], words[1], !name.contains(".u"))
            }
            (_, [Ty::B64, Ty::B16, length, Ty::B32], _)
                if name.starts_with("amdgcn.make.buffer.rsrc") && *length >= Ty::B32 =>
            {
                return self.buffer_resource(site, &words).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some([result][..].into()))
    }

    /// The address and the stride share the first two words.
    fn buffer_resource(&mut self, site: &Site<'_>, words: &[Value]) -> Result<Values> {
        let space = self.space(site.operands[0].ty)?;
        let is_fat = self.layout(site.result.unwrap_or(Type::NONE))?.lanes.len() == 5;
        let address = self.cast_space(words[0], space, Space::Global);
        let b = &mut self.b;
        let [low, high] = [b.low(address), b.high(address)];
        let high = b.int_by(And, high, 0xFFFF);
        let stride = b.extend(words[1], false);
        let stride = b.int_by(Shl, stride, 16);
        let descriptor = [low, b.int(Or, high, stride), b.resize(words[2], Ty::B32, false), words[3]];
        Ok(is_fat.then(|| b.word(0)).into_iter().chain(descriptor).collect())
    }
}
