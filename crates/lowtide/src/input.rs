//! From a source to a verified module, and the guard that every public call runs under.

use std::panic::{self, AssertUnwindSafe};

use lowtide_ir::{Context, Module, Workers, limits};
use lowtide_syntax::ParseOptions;

use crate::registry::DIALECTS;
use crate::{Compiler, Error, OptOptions, Result, Source};

pub fn context(source: Source, workers: Workers) -> Context {
    Context::new(source.0, &*DIALECTS, workers)
}

/// Reads MLIR, as text or as bytecode.
pub fn parse(cx: &Context, options: &ParseOptions) -> lowtide_ir::Result<Module> {
    let read = if cx.source.is_bytecode() { lowtide_bytecode::read } else { lowtide_syntax::parse };
    read(cx, &DIALECTS, options)
}

pub fn parse_and_verify(cx: &Context, options: &ParseOptions) -> lowtide_ir::Result<Module> {
    let module = parse(cx, options)?;
    lowtide_ir::verify(module.op(cx)).map(|()| module)
}

/// The source in a form that people can read: bytecode is printed, with its locations.
pub fn as_text(compiler: &Compiler, source: &Source) -> Result<Source> {
    if !source.0.is_bytecode() {
        return Ok(source.clone());
    }
    let options = OptOptions::default().allow_unregistered_dialects(true).print_locations(true);
    Ok(Source::new(source.name(), compiler.opt(source, &options)?))
}

/// Runs `work` on a stack that has room for input nested as deeply as the limit allows, and catches its panics.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let on_deep_stack = || stacker::maybe_grow(limits::STACK_BYTES / 2, limits::STACK_BYTES, work);
    panic::catch_unwind(AssertUnwindSafe(on_deep_stack)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let reason = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Error::bug(reason))
    })
}

#[test]
fn a_panic_becomes_an_error() {
    let error = guarded::<()>(|| panic!("slot {}", 3)).unwrap_err();
    assert_eq!(error.to_string(), "error: this is a bug in lowtide: slot 3");
    assert_eq!(error.kind(), crate::ErrorKind::Bug);
}
