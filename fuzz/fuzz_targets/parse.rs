//! The MLIR parser, verifier and printer: what is accepted prints as text that is accepted, and prints the same.
#![no_main]

use lowtide::{OptOptions, Source};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = OptOptions::default().allow_unregistered_dialects(true);
    let options =
        options.print_generic(text.len().is_multiple_of(4)).print_locations(text.len().is_multiple_of(3));
    if let Ok(printed) = lowtide::opt(&Source::new("input", text), &options) {
        assert_eq!(lowtide::opt(&Source::new("printed", &*printed), &options).unwrap(), printed);
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    lowtide_fuzz::mutate(data, size, most, seed)
});
