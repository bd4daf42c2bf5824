//! The LLVM IR importer, whose output must be valid, and the exporter on that.
#![no_main]

use lowtide::{OptOptions, Source, TranslateOptions, Translation};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let translate =
        |source: &Source, translation| lowtide::translate(source, &TranslateOptions::new(translation));
    if let Ok(module) = translate(&Source::new("input", text), Translation::LlvmIrToMlir) {
        let imported = Source::new("imported", module);
        lowtide::opt(&imported, &OptOptions::default()).unwrap();
        let _ = translate(&imported, Translation::MlirToLlvmIr);
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    lowtide_fuzz::mutate(data, size, most, seed)
});
