//! `x**2` and other constant powers as products. The libraries' `pown` is many times slower.

use lowtide_dialects::{arith, math};
use lowtide_ir::{OpDef, OpId};
use lowtide_passes::Rewriter;

/// Each product rounds, so a larger power is left to the library.
const LARGEST: u64 = 16;

pub fn multiply_out(rewriter: &mut Rewriter<'_>, id: OpId) -> Option<()> {
    let op = rewriter.get(id).to::<math::FPowI>().filter(|op| op.lhs().ty().is_float(op.cx))?;
    let power = op.rhs().constant_int().filter(|power| (1..=LARGEST).contains(&power.unsigned_abs()))?;
    let base = op.lhs().id;
    let ty = op.lhs().ty();
    let flags = op.prop(math::FPowI::SLOT.fastmath);
    let one = rewriter.cx.float(ty, 1.0);
    let one = arith::constant(rewriter, one);
    let mut apply = |def: &'static OpDef, operands: [_; 2]| {
        rewriter.op(def).operands(&operands).set_attr_of::<arith::FastMath>(flags).result(ty)
    };

    let bits = power.unsigned_abs();
    let mut product = base;
    for bit in (0..bits.ilog2()).rev() {
        product = apply(&arith::MULF, [product, product]);
        if bits >> bit & 1 == 1 {
            product = apply(&arith::MULF, [product, base]);
        }
    }
    let result = if power < 0 { apply(&arith::DIVF, [one, product]) } else { product };
    rewriter.replace(id, &[result]);
    Some(())
}
