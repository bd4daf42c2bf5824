//! The lowering, up to LLVM IR text.
#![no_main]

use lowtide::{CompileOptions, Emit, Source};

const CHIPS: [&str; 4] = ["gfx942", "sm_90a", "gfx950", "gfx1250"];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = CompileOptions::new(CHIPS[text.len() % CHIPS.len()].parse().unwrap()).emit(Emit::LlvmIr);
    let _ = lowtide::compile(&Source::new("input", text), &options);
});
