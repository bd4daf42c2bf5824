//! The reductions that an asynchronous copy can apply to its target.

use lowtide_ir::Result;
use lowtide_ir::number::FloatFormat::{self, BF16, F16, F32, F64};
use lowtide_targets::llvm::AtomicOp::{self, *};

use crate::decode::Decoder;
use crate::machine::Step;
use crate::machine::proxy::{Chunk, Issuer};
use crate::meanings::calls::Call;
use crate::meanings::memory::updated;

/// Each operation for unsigned integers, signed ones and floats.
const OPERATIONS: [(&str, [Option<AtomicOp>; 3]); 8] = [
    ("add", [Some(Add), Some(Add), Some(FAdd)]),
    ("min", [Some(UMin), Some(Min), Some(FMin)]),
    ("max", [Some(UMax), Some(Max), Some(FMax)]),
    ("inc", [Some(UIncWrap), None, None]),
    ("dec", [Some(UDecWrap), None, None]),
    ("and", [Some(And), Some(And), None]),
    ("or", [Some(Or), Some(Or), None]),
    ("xor", [Some(Xor), Some(Xor), None]),
];

#[derive(Clone, Copy)]
pub struct Reduction {
    operation: AtomicOp,
    bits: u32,
    format: Option<FloatFormat>,
}

/// The name of an operation, which outlives the call that spells it.
pub fn operation_named(name: &str) -> Option<&'static str> {
    OPERATIONS.iter().map(|row| row.0).find(|&own| own == name)
}

impl Reduction {
    /// Both are named as in PTX.
    pub fn new(operation: &str, ty: &str) -> Option<Self> {
        let (column, bits, format) = match ty.trim_end_matches(".ftz") {
            "u32" | "b32" => (0, 32, None),
            "u64" | "b64" => (0, 64, None),
            "s32" => (1, 32, None),
            "s64" => (1, 64, None),
            "f16" => (2, 16, Some(F16)),
            "bf16" => (2, 16, Some(BF16)),
            "f32" | "tf32" => (2, 32, Some(F32)),
            "f64" => (2, 64, Some(F64)),
            _ => return None,
        };
        let operation = OPERATIONS.iter().find(|row| row.0 == operation)?.1[column]?;
        Some(Self { operation, bits, format })
    }

    /// For a call whose name ends in both, as in `add.f32`.
    pub fn of_call(d: &Decoder<'_, '_, '_>, call: &Call) -> Result<Self> {
        let found = call.variant.split_once('.').and_then(|(operation, ty)| Self::new(operation, ty));
        found.ok_or_else(|| call.unmodelled(d))
    }

    fn apply(self, old: u128, operands: u128) -> u128 {
        (0..128).step_by(self.bits as usize).fold(0, |result, shift| {
            let [old, operand] = [old, operands].map(|all| (all >> shift) as u64 & !0 >> (64 - self.bits));
            result | u128::from(updated(self.operation, self.bits, self.format, old, operand)) << shift
        })
    }
}

/// Writes the first `size` bytes of a chunk, or combines them with what is there.
pub fn put(
    step: &mut Step<'_, '_>,
    issuer: Issuer,
    reduction: Option<Reduction>,
    address: u64,
    size: u64,
    chunk: &Chunk,
) {
    match reduction {
        None => step.write_chunk(issuer, address, size, chunk),
        Some(reduction) => {
            step.update_chunk(issuer, address, size, chunk, |old, new| reduction.apply(old, new));
        }
    }
}

#[test]
fn each_element_is_reduced_by_itself() {
    let reduce = |operation, ty, old, new| Reduction::new(operation, ty).map(|own| own.apply(old, new));
    assert_eq!(reduce("add", "u32", 0x1_FFFF_FFFF, 0x1_0000_0001), Some(0x2_0000_0000));
    assert_eq!(reduce("min", "s32", 0xFFFF_FFFF, 1), Some(0xFFFF_FFFF));
    assert_eq!(reduce("add", "f16", 0x3C00_4000, 0x3C00_3C00), Some(0x4000_4200));
    assert_eq!(reduce("xor", "f32", 0, 0), None);
}
