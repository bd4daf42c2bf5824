//! `math-uplift-to-fma`.

use lowtide_dialects::arith::{self, FastMath, FloatBinary};
use lowtide_dialects::math::Fma;
use lowtide_ir::{Op, OpDef, OpId};

use crate::{Action, Pass, Rewriter, rewrite_greedily};

pub(crate) const PASS: Pass = Pass {
    name: "math-uplift-to-fma",
    summary: "Fuses a product and a sum that both have fastmath<contract>",
    anchor: "",
    options: &[],
    action: Action::Run(|mut anchor, _| {
        let cx = anchor.cx;
        anchor.for_each_body(|body, regions| rewrite_greedily(cx, body, regions, &[fuse]));
        Ok(())
    }),
};

fn contractible<'a>(op: Op<'a>, def: &OpDef) -> Option<FloatBinary<'a>> {
    op.to::<FloatBinary>()
        .filter(|op| op.def() == def && op.rounding().is_none() && op.fastmath().contains(FastMath::CONTRACT))
}

fn fuse(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let sum = contractible(rewriter.get(op), &arith::ADDF)?;
    let (product, addend) = [(sum.lhs(), sum.rhs()), (sum.rhs(), sum.lhs())]
        .into_iter()
        .find_map(|(product, addend)| Some((contractible(product.defining_op()?, &arith::MULF)?, addend)))?;
    let operands = [product.lhs().id, product.rhs().id, addend.id];
    let ty = addend.ty();
    let flags = sum.fastmath() & product.fastmath();
    let fused = rewriter.op(Fma::def()).operands(&operands).set(Fma::SLOT.fastmath, flags).result(ty);
    rewriter.replace(op, &[fused]);
    Some(())
}
