//! The PTX reader, and the executor on what that gives.
#![no_main]

use lowtide::{Argument, Launch, RunOptions, Source};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut words = [0u32; 256];
    let launch = Launch::new("k").block([32, 1, 1]);
    let options = RunOptions::new().max_steps(10_000);
    let _ =
        lowtide::run(&Source::new("input", text), &launch, &mut [Argument::from(&mut words[..])], &options);
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    lowtide_fuzz::mutate(data, size, most, seed)
});
