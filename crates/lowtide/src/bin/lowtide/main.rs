//! The `lowtide` command as a program of its own.
//!
//! Lowering a small kernel takes less time than starting a process, so this does as little as it can first. That
//! includes Rust's own entry point, which reads `/proc/self/maps`. The build script sets how it is linked.
#![no_main]
#![allow(unsafe_code, reason = "an entry point, an allocator and system calls need it")]

mod memory;

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

/// # Safety
/// The C library calls it, with `count` strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn main(count: c_int, words: *const *const c_char) -> c_int {
    let has_deep_stack = memory::prepare();
    prepare_streams();
    let word = |index| unsafe { CStr::from_ptr(*words.add(index)) };
    let words = (0..count as usize).map(|index| OsStr::from_bytes(word(index).to_bytes()).into());
    std::process::exit(lowtide::internal::main(words.collect(), has_deep_stack).into())
}

/// As Rust's entry point does: a closed pipe is an error and not a signal, and no file can take the place of a
/// standard stream that is closed.
fn prepare_streams() {
    // SAFETY: these calls take only numbers and a string that lives for ever.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        for _closed in (0..3).filter(|&stream| libc::fcntl(stream, libc::F_GETFD) < 0) {
            libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
        }
    }
}

// Dependencies call these two for estimates. With them defined here, the C maths library need not be loaded.
#[unsafe(no_mangle)]
extern "C" fn __wrap_log2(x: f64) -> f64 {
    libm::log2(x)
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_pow(x: f64, y: f64) -> f64 {
    libm::pow(x, y)
}
