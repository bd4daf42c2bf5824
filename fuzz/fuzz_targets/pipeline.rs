//! The pipeline parser and the passes. The first line is the pipeline, and the rest is the input.
#![no_main]

use lowtide::{OptOptions, Source};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The passes that make binaries would only fuzz LLVM.
    if let Some((pipeline, input)) =
        text.split_once('\n').filter(|(passes, _)| !passes.contains("binary") && !passes.contains("pipeline"))
    {
        let printed = lowtide::opt(&Source::new("input", input), &OptOptions::new(pipeline));
        let _ =
            printed.map(|text| lowtide::opt(&Source::new("printed", text), &OptOptions::default()).unwrap());
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    lowtide_fuzz::mutate(data, size, most, seed)
});
