//! From bytes to a verified module.

use lowtide_ir::{Context, Module, Source, Workers, limits};
use lowtide_syntax::ParseOptions;

use crate::error::{Error, Result};
use crate::registry::DIALECTS;

const BYTECODE_MAGIC: &[u8] = b"ML\xEFR";

pub fn decode(name: &str, bytes: Vec<u8>) -> Result<Source> {
    if bytes.starts_with(BYTECODE_MAGIC) {
        return Err(Error::new(format_args!(
            "{name} is MLIR bytecode; turn it into text with upstream's mlir-opt"
        )));
    }
    let mut text = String::from_utf8(bytes).map_err(|error| {
        let read = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = read.split(|&byte| byte == b'\n').count();
        let column = read.iter().rev().take_while(|&&byte| byte != b'\n').count() + 1;
        let text = format!("{name}:{line}:{column}: error: this is not UTF-8 text; save the file as UTF-8\n");
        Error { text, is_usage: false }
    })?;
    text.drain(..text.len() - text.trim_start_matches('\u{FEFF}').len());
    Ok(Source::new(name, text))
}

pub fn context(source: Source, workers: Workers) -> Context {
    Context::new(source, &*DIALECTS, workers)
}

pub fn parse_and_verify(cx: &Context, options: &ParseOptions) -> lowtide_ir::Result<Module> {
    let module = lowtide_syntax::parse(cx, &DIALECTS, options)?;
    lowtide_ir::verify(module.op(cx)).map(|()| module)
}

/// Runs `work` on a stack that has room for input nested as deeply as the limit allows.
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(limits::STACK_BYTES / 2, limits::STACK_BYTES, work)
}
