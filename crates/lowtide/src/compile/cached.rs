//! What a compile is filed under in the cache, and what is stored of it.

use lowtide_backend::{Backend, Cache, Key};
use rmpv::ValueRef;

use super::{CompileOptions, Compiled, Emit, Output};
use crate::{Diagnostic, Result, Source};

/// Takes the code from the cache, or else from `compile`.
pub fn through_cache(
    cache: &Cache,
    backend: &Backend,
    source: &Source,
    options: &CompileOptions,
    compile: impl FnOnce() -> Result<Compiled>,
) -> Result<Output> {
    // The name reaches the output through assertions and debug information.
    let request = Key::of((
        env!("CARGO_PKG_VERSION"),
        env!("LOWTIDE_SOURCES"),
        options,
        source.name(),
        source.0.bytes(),
    ));
    // Searching for LLVM and the libraries is slow, so they are in the key only of code that depends on them.
    let key = |is_from_llvm: bool, calls_libraries: bool| {
        let looks_for_llvm =
            (options.backend, options.target.vendor()) == (crate::Backend::Auto, crate::Vendor::Amd);
        let needs_llvm =
            is_from_llvm || looks_for_llvm && matches!(options.emit, Emit::Loadable | Emit::Assembly);
        let llvm = (needs_llvm && options.emit != Emit::LlvmIr).then(Backend::llvm_stamp);
        let ptxas = (options.emit == Emit::Cubin).then(|| backend.ptxas_stamp());
        let libraries = (is_from_llvm && calls_libraries)
            .then(|| backend.library_stamps(options.target.0.vendor.triple()));
        Key::of((request, is_from_llvm, llvm, ptxas, libraries))
    };
    let stored = |(is_from_llvm, calls)| {
        Some(Output { is_from_llvm, ..decode(&cache.get(key(is_from_llvm, calls))?, source)? })
    };
    let kinds = [(false, false), (true, false), (true, true)];
    if let Some(code) = kinds
        .into_iter()
        .take(if options.backend == crate::Backend::Native && options.emit == Emit::Loadable { 1 } else { 3 })
        .find_map(stored)
    {
        return Ok(code);
    }
    let Compiled { output: mut code, calls_libraries } = compile()?;
    if let Err(error) = cache.put(key(code.is_from_llvm, calls_libraries), &encode(&code)) {
        let message = format_args!("cannot write to the cache in {}: {error}", cache.folder().display());
        code.warnings.push(Diagnostic::warning(source.name(), message));
    }
    Ok(code)
}

fn encode(code: &Output) -> Vec<u8> {
    let kernels = code.kernels.iter().map(|kernel| kernel.as_str().into()).collect();
    let warnings = code.warnings.iter().map(|warning| warning.message().into()).collect();
    let fields = vec![ValueRef::Array(kernels), ValueRef::Array(warnings), ValueRef::Binary(&code.bytes)];
    let mut entry = Vec::new();
    // Writing to a vector cannot fail.
    let _ = rmpv::encode::write_value_ref(&mut entry, &ValueRef::Array(fields));
    entry
}

fn decode(mut entry: &[u8], source: &Source) -> Option<Output> {
    let entry = rmpv::decode::read_value(&mut entry).ok()?;
    let texts = |field: usize| Some(entry[field].as_array()?.iter().filter_map(rmpv::Value::as_str));
    Some(Output {
        kernels: texts(0)?.map(String::from).collect(),
        warnings: texts(1)?.map(|message| Diagnostic::warning(source.name(), message)).collect(),
        bytes: entry[2].as_slice()?.into(),
        is_from_llvm: false,
    })
}
