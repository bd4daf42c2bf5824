//! The LLVM IR importer, and the exporter on what it makes.
#![no_main]

use lowtide::{Source, TranslateOptions, Translation};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(module) =
        lowtide::translate(&Source::new("input", text), &TranslateOptions::new(Translation::LlvmIrToMlir))
    {
        let _ = lowtide::translate(
            &Source::new("imported", module),
            &TranslateOptions::new(Translation::MlirToLlvmIr),
        );
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    lowtide_fuzz::mutate(data, size, most, seed)
});
