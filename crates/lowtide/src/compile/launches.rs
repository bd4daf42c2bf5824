//! Holds the promised block size against the launches in the input's own host code.

use lowtide_dialects::{arith, gpu};
use lowtide_ir::{Op, Result, Value};

/// `module` is the only one that is compiled, if one was chosen.
pub fn check(host: Op<'_>, block: [i64; 3], module: Option<&str>) -> Result<()> {
    let contradicts = |launch: &gpu::LaunchFunc<'_>| {
        let is_compiled = module.is_none_or(|name| host.cx[launch.kernel()[0]] == name);
        let mut sizes = launch.block_size().into_iter().map(known).zip(block);
        is_compiled && sizes.any(|(size, promised)| size.is_some_and(|size| size != promised))
    };
    let mut found = None;
    host.walk(&mut |op| found = found.or_else(|| op.to().filter(contradicts)));
    let Some(launch) = found else { return Ok(()) };
    let sizes = launch.block_size().map(|size| known(size).map_or("?".into(), |size| size.to_string()));
    Err(launch.loc().error(format_args!(
        "this launch has blocks of [{}] threads, so its kernel cannot be compiled for {block:?}",
        sizes.join(", ")
    )))
}

/// Front ends count in `i32`, and cast.
fn known(size: Value<'_>) -> Option<i64> {
    let is_cast = |op: &Op<'_>| *op.def() == arith::INDEX_CAST || *op.def() == arith::INDEX_CASTUI;
    size.defining_op().filter(is_cast).map_or(size, |cast| cast.operands().at(0)).constant_int()
}
