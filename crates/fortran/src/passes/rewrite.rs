//! `cuf-function-rewrite`: calls whose result depends only on where they are.

use lowtide_dialects::arith;
use lowtide_ir::{Attr, Builder, OpId, Result, ValueId, bail, ensure};
use lowtide_passes::{Anchor, Rewriter, ops_in};

use super::for_each_holder;
use crate::fir;

/// Makes what stands for a call, given whether that is in a `gpu.module`. With no value, the call is erased.
type Generator = fn(&mut Builder<'_>, bool) -> Option<ValueId>;

static GENERATORS: &[(&str, Generator)] =
    &[("on_device", |b, on_device| Some(arith::constant(b, Attr::from_bool(on_device))))];

pub fn replace_calls(anchor: &mut Anchor<'_>) -> Result<()> {
    for_each_holder(anchor, |holder| {
        let cx = holder.cx;
        let on_device = holder.on_device;
        let (body, regions) = holder.contents();
        let ops = ops_in(cx, body, &regions);
        let mut rewriter = Rewriter::new(cx, body);
        ops.into_iter().try_for_each(|op| replace_call(&mut rewriter, op, on_device))?;
        rewriter.finish();
        Ok(())
    })
}

fn replace_call(rewriter: &mut Rewriter<'_>, id: OpId, on_device: bool) -> Result<()> {
    let Some(call) = rewriter.get(id).to::<fir::Call>() else { return Ok(()) };
    let row = call.callee_name().and_then(|name| GENERATORS.iter().find(|row| call.cx[name] == row.0));
    let Some(&(name, generate)) = row else { return Ok(()) };
    ensure!(call.arguments().is_empty(), call, "passes arguments to '{name}', which takes none");
    let wanted: Vec<_> = call.values().types().collect();

    rewriter.stand_before(id);
    match (generate(rewriter, on_device), &wanted[..]) {
        (_, []) => rewriter.replace(id, &[]),
        (Some(value), &[ty]) => {
            let converted = rewriter.op(&fir::CONVERT).operand(value).result(ty);
            rewriter.replace(id, &[converted]);
        }
        _ => bail!(rewriter.get(id), "has more results than '{name}' gives"),
    }
    Ok(())
}
