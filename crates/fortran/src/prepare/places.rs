//! Locating ops in the Fortran. Nobody wrote the FIR, so a place in it is of use only where there is no other.

use lowtide_ir::{Body, Context, FilePosition, Loc, Location, Op, RegionId, SymbolTable};
use lowtide_passes::ops_in;

use crate::{fir, initial};

pub fn prefer_fortran(cx: &Context, loc: &mut Loc) {
    if let Some(written) = loc.written.filter(|_| loc.file_position(cx).is_some_and(|place| place.line > 0)) {
        *loc = Loc::UNKNOWN.with_written(written);
    }
}

/// flang tells its runtime the file and the line of a statement, even where it prints no locations.
pub fn locate_runtime_calls(cx: &Context, body: &mut Body, regions: &[RegionId], host: &SymbolTable<'_>) {
    for id in ops_in(cx, body, regions) {
        if let Some(place) = line_passed(body.op(cx, id), host) {
            body.set_loc(id, place);
        }
    }
}

fn line_passed(op: Op<'_>, host: &SymbolTable<'_>) -> Option<Loc> {
    let call = op.to::<fir::Call>().filter(|call| call.loc().offset().is_some())?;
    let cx = op.cx;
    let arguments = call.arguments();
    arguments.iter().zip(arguments.iter().skip(1)).rev().find_map(|(file, line)| {
        let line = line.constant_int()?.try_into().ok().filter(|&line| line > 0)?;
        let text =
            host.get(fir::origin(file).defined_by::<fir::AddressOf>()?.symbol()[0])?.to::<fir::Global>()?;
        text.ty().as_dialect(cx, &fir::types::CHAR)?;
        let file = cx.name(initial::of_global(text).ok()??.strip_suffix(b"\0")?);
        let start = FilePosition { file, line, column: 1 };
        Some(Loc::UNKNOWN.with_written(cx.location(Location::File { start, end: None })))
    })
}
