//! From flang's module to a `gpu.module` that holds all that its kernels need, and nothing else.

mod globals;
mod places;
mod powers;
mod refusals;
mod results;

pub use globals::INITIAL_BYTES;
use lowtide_ir::{Body, Context, Loc, OpId, RegionId, Result, SymbolTable, bail};
use lowtide_passes::{Anchor, Rewriter, Uses, decide_branch, ops_in, rewrite_greedily, sweep};

use crate::fir;
use crate::passes::{device_functions, for_each_holder, predefined, rewrite, shared};

/// Procedures are copied before `on_device` is decided, so that a `host, device` one sees true in its device copy.
pub fn prepare(mut host: Anchor<'_>) -> Result<()> {
    let cx = host.cx;
    let module = device_functions::transform(&mut host);
    let Some((id, members)) = module.zip(host.body.nested_mut(host.id)) else { return Ok(()) };
    let mut lent = members.lend(cx, id);
    let mut device = Anchor::new(cx, &mut lent.body, lent.root);
    if device.op().children().next().is_none() {
        bail!(
            Loc::UNKNOWN,
            "there is nothing to compile: no procedure has attributes(global) or attributes(device)"
        );
    }
    device.body.for_each_loc(&mut |loc| places::prefer_fortran(cx, loc));
    rewrite::replace_calls(&mut device)?;
    let symbols = SymbolTable::new(host.op());
    for_each_holder(&mut device, |holder| {
        let (body, regions) = holder.contents();
        results::pass_arrays_by_address(cx, body, &regions);
        simplify(cx, body, &regions);
        places::locate_runtime_calls(cx, body, &regions, &symbols);
        Ok(())
    })?;
    predefined::read_registers(&mut device)?;
    refusals::check(device.op())?;
    globals::gather(&mut device, &symbols)?;
    shared::place_variables(&mut device)?;
    if let Some(members) = host.body.nested_mut(host.id) {
        members.take_back(id, lent);
    }
    Ok(())
}

/// What never runs must go: the host's side of an `on_device` may do I/O, and each procedure declares type tables.
fn simplify(cx: &Context, body: &mut Body, regions: &[RegionId]) {
    rewrite_greedily(cx, body, regions, &[decide_if, decide_branch, powers::multiply_out]);
    loop {
        let mut ops = ops_in(cx, body, regions);
        let uses = Uses::count(cx, body, &ops);
        ops.retain(|&id| body.op(cx, id).is::<fir::Declare>() && uses.is_unused(body.op(cx, id)));
        if ops.is_empty() {
            return;
        }
        ops.into_iter().for_each(|id| body.unlink_op(id));
        sweep(cx, body, regions);
    }
}

fn decide_if(rewriter: &mut Rewriter<'_>, id: OpId) -> Option<()> {
    let op = rewriter.get(id).to::<fir::If>()?;
    let taken = if op.condition().constant()?.as_bool()? { op.then_region() } else { op.else_region() };
    match taken.entry().map(|block| block.id) {
        Some(block) => rewriter.replace_with_block(id, block, &[]),
        None => rewriter.replace(id, &[]),
    }
    Some(())
}
