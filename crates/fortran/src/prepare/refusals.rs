//! The Fortran that device code cannot have, found before its lowering would stumble on some detail of it.

use lowtide_dialects::function::signature_of;
use lowtide_ir::{ByteSlice, Op, Result};

use crate::fir::{self, types};
use crate::{cuf, names};

const ALLOCATION: &str = "allocation (allocate or deallocate)";

/// By how the names of the runtime's functions start.
const STATEMENTS: [(&str, &str); 7] = [
    ("io", "I/O (print, read or write)"),
    ("Allocatable", ALLOCATION),
    ("PointerAllocate", ALLOCATION),
    ("PointerDeallocate", ALLOCATION),
    ("PointerSetBounds", ALLOCATION),
    ("Stop", "stop"),
    ("Character", "operations on character strings"),
];

pub fn check(device: Op<'_>) -> Result<()> {
    for function in device.children() {
        let mut first = None;
        function.walk(&mut |op| first = first.take().or_else(|| Some((op, construct(op)?))));
        let Some((op, construct)) = first else { continue };
        let name = function.symbol_name().map(|name| names::plain(&op.cx[name])).unwrap_or_default();
        let error = op.loc().error(format_args!("device code cannot use {construct}, as '{name}' does"));
        return Err(match op.to().and_then(fir::Call::callee_name) {
            Some(callee) => error.note(format_args!("it calls {} of the Fortran runtime", &op.cx[callee])),
            None => error,
        });
    }
    Ok(())
}

fn construct(op: Op<'_>) -> Option<&'static str> {
    let cx = op.cx;
    if let Some(callee) = op.to().and_then(fir::Call::callee_name) {
        let name = names::in_runtime(cx[callee].to_str().ok()?)?;
        return STATEMENTS.iter().find(|row| name.starts_with(row.0)).map(|row| row.1);
    }
    let has_body = || op.regions().any(|body| !body.is_empty());
    if signature_of(op).is_some_and(|signature| signature.results.iter().any(|&ty| types::is_box(cx, ty)))
        && has_body()
    {
        Some("an allocatable or pointer result")
    } else if op.is::<cuf::Allocate>() || op.is::<cuf::Deallocate>() || op.attr("fir.must_be_heap").is_some()
    {
        Some(ALLOCATION)
    } else if op.is::<cuf::Launch>() {
        Some("a kernel launch")
    } else if op.is::<fir::Dispatch>() || *op.def() == fir::SELECT_TYPE {
        Some("polymorphism")
    } else if [&fir::EMBOXCHAR, &fir::UNBOXCHAR].contains(&op.def()) {
        Some("character arguments")
    } else {
        None
    }
}
