//! `gpu-async-region`: the gpu ops of a block are chained by tokens, and the host waits only where it must.

use lowtide_dialects::gpu;
use lowtide_ir::{BlockId, Op, OpId, Result, Traits, Types, ValueId, bail};

use crate::{Action, Anchor, Options, Pass, Rewriter};

pub const PASS: Pass = Pass {
    name: "gpu-async-region",
    summary: "Makes the gpu ops of host code asynchronous, chained by tokens",
    anchor: "func.func",
    options: &[],
    action: Action::Run(run),
};

fn run(anchor: Anchor<'_>, _: &Options) -> Result<()> {
    let mut blocks = Vec::new();
    let mut launch = None;
    let inside = anchor.op().nested();
    anchor.op().walk(&mut |op| {
        launch = launch.or(op.to::<gpu::Launch>());
        let own = op.regions().filter(|region| inside.is_some_and(|body| std::ptr::eq(region.body, body)));
        blocks.extend(own.flat_map(|region| region.blocks()).map(|block| block.id));
    });
    if let Some(launch) = launch {
        bail!(launch, "must be outlined first; run gpu-kernel-outlining");
    }
    let Some(body) = anchor.body.nested_mut(anchor.id) else { return Ok(()) };
    let mut rewriter = Rewriter::new(anchor.cx, body);
    blocks.into_iter().for_each(|block| chain(&mut rewriter, block));
    rewriter.finish();
    Ok(())
}

fn chain(rewriter: &mut Rewriter<'_>, block: BlockId) {
    let token_type = gpu::token_type(rewriter.cx);
    let mut pending = None;
    let ops: Vec<_> = rewriter.body.block(rewriter.cx, block).ops().map(|op| op.id).collect();
    for id in ops {
        rewriter.stand_before(id);
        let op = rewriter.get(id);
        if let Some(wait) = op.to::<gpu::Wait>() {
            let gives_token = wait.token().is_some();
            pending = rebuild(rewriter, id, pending, gives_token);
        } else if gpu::can_be_async(op) && !has_own_stream(op) {
            let token = pending.unwrap_or_else(|| rewriter.op(gpu::Wait::def()).result(token_type));
            pending = rebuild(rewriter, id, Some(token), true);
        } else if let Some(token) = pending.take_if(|_| op.has(Traits::TERMINATOR) || op.touches_memory()) {
            rewriter.op(gpu::Wait::def()).operand(token).emit();
        }
    }
}

fn has_own_stream(op: Op<'_>) -> bool {
    op.to::<gpu::LaunchFunc>().is_some_and(|launch| launch.stream().is_some())
}

/// Makes the op depend on `token` as well. Returns the token that it gives.
fn rebuild(
    rewriter: &mut Rewriter<'_>,
    id: OpId,
    token: Option<ValueId>,
    gives_token: bool,
) -> Option<ValueId> {
    let op = rewriter.get(id);
    let token_type = gpu::token_type(rewriter.cx);
    let def = op.def();
    let props = op.props().to_vec();
    let attrs = op.attr_dict();
    let old_count = op.results().len();
    let mut groups: Vec<Vec<ValueId>> =
        (0..def.operands.len()).map(|group| op.operand_group(group).ids.into()).collect();
    let types: Types = op
        .results()
        .types()
        .filter(|&ty| ty != token_type)
        .chain(gives_token.then_some(token_type))
        .collect();
    groups[0].iter_mut().for_each(|dependency| *dependency = rewriter.current(*dependency));
    let added = token.filter(|token| !groups[0].contains(token));
    groups[0].extend(added);
    let new = groups.iter().fold(rewriter.op(def), |new, group| new.operands(group));
    let new = new.props(&props).attrs(attrs).finish(&types);
    let results = Vec::from(rewriter.body.results(new));
    rewriter.replace(id, &results[..old_count]);
    results.last().copied().filter(|_| gives_token)
}
