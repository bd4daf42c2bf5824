//! The lowering of MLIR and FIR, with LLVM's parser and verifier as the judges of what it emits.
#![no_main]

use lowtide::{CompileOptions, Emit, Source};

const CHIPS: [&str; 4] = ["gfx942", "sm_90a", "gfx950", "gfx1250"];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = CompileOptions::new(CHIPS[text.len() % CHIPS.len()].parse().unwrap());
    if let Err(error) =
        lowtide::compile(&Source::new("input", text), &options.emit(Emit::LlvmOpt).opt_level(0))
    {
        // What is written in LLVM's own terms is passed on as it is, so LLVM may well refuse it.
        let message = error.diagnostics()[0].message();
        let is_passed_on = ["'llvm.", "'rocdl.", "'nvvm."].iter().any(|start| message.starts_with(start));
        assert!(is_passed_on || !message.contains("invalid LLVM IR"), "{error}");
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    lowtide_fuzz::mutate(data, size, most, seed)
});
