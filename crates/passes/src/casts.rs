//! `reconcile-unrealized-casts`.

use lowtide_dialects::builtin::Cast;
use lowtide_ir::{Body, Context, OpId, RegionId};

use crate::dead_code::sweep_only;
use crate::rewriter::Ids;
use crate::{Action, Pass, Rewriter, ops_in};

/// Each conversion adds at most one cast to a chain, so a longer one is not worth following.
const LONGEST_CHAIN: usize = 64;

pub(crate) const PASS: Pass = Pass {
    name: "reconcile-unrealized-casts",
    summary: "Removes the casts between conversions that cancel out or are unused",
    anchor: "",
    options: &[],
    action: Action::Run(|mut anchor, _| {
        let cx = anchor.cx;
        anchor.for_each_body(|body, regions| reconcile(cx, body, regions));
        Ok(())
    }),
};

fn reconcile(cx: &Context, body: &mut Body, regions: &[RegionId]) {
    if !body.linked_ops().any(|op| body.op(cx, op).is::<Cast>()) {
        return;
    }
    let mut casts = ops_in(cx, body, regions);
    casts.retain(|&op| body.op(cx, op).is::<Cast>());
    let mut rewriter = Rewriter::new(cx, body);
    for cast in casts {
        rewriter.refresh(cast);
        cancel(&mut rewriter, cast);
    }
    rewriter.finish();
    sweep_only(cx, body, regions, |op| op.is::<Cast>());
}

/// Replaces a cast by the values further up its chain that already have its types.
pub(crate) fn cancel(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let cast = rewriter.get(op).to::<Cast>()?;
    let chain = std::iter::successors(Some(cast), |link| {
        link.inputs()
            .get(0)?
            .defined_by::<Cast>()
            .filter(|earlier| earlier.outputs().ids == link.inputs().ids)
    });
    let start = chain.take(LONGEST_CHAIN).find(|link| link.inputs().types().eq(cast.outputs().types()))?;
    rewriter.replace(op, &Ids::from(start.inputs().ids));
    Some(())
}
