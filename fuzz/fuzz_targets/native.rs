//! The native generator for both vendors. With debug assertions, it validates what each of its steps makes.
#![no_main]

use lowtide::{Backend, CompileOptions, Source};

const CHIPS: [&str; 7] = ["sm_90a", "gfx942", "sm_70", "gfx950", "sm_100a", "gfx1100", "gfx1201"];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = CompileOptions::new(CHIPS[text.len() % CHIPS.len()].parse().unwrap());
    _ = lowtide::compile(&Source::new("input", text), &options.backend(Backend::Native));
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    lowtide_fuzz::mutate(data, size, most, seed)
});
