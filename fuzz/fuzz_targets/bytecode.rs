//! The bytecode reader, the verifier and the printer: any bytes give a module or an error.
#![no_main]

use lowtide::{OptOptions, Source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The other targets take text.
    if bytes.starts_with(b"ML\xEFR") {
        let options = OptOptions::default().allow_unregistered_dialects(true).print_locations(true);
        let _ = lowtide::opt(&Source::from_bytes("input", bytes).unwrap(), &options);
    }
});
