//! Internal to lowtide: CUDA Fortran, as the fir and cuf dialects that flang emits.
//!
//! Host code is only read. [`FRONTEND`] gathers the device code, and lowers it for either vendor.

mod cuf;
mod dummies;
mod fir;
mod initial;
mod layout;
mod names;
mod passes;
mod prepare;
mod rules;

use lowtide_lower::Frontend;
use lowtide_passes::Passes;
use lowtide_syntax::Registry;

pub fn register(registry: &mut Registry) {
    registry.add(&fir::DIALECT);
    registry.add(&cuf::DIALECT);
}

pub fn register_passes(passes: &mut Passes) {
    passes.add(&passes::PASSES);
}

pub static FRONTEND: Frontend = Frontend {
    claims: |module| {
        module.attr("fir.defaultkind").is_some()
            || module.children().any(|op| cuf::Procedure::of(op).is_some())
    },
    prepare: prepare::prepare,
    rules: rules::for_vendor,
    convert_type: layout::value_type,
    is_called: |symbol, name| names::plain(symbol).eq_ignore_ascii_case(name.as_bytes()),
    dummy: dummies::of,
};
