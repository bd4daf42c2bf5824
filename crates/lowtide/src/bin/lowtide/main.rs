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
    catch_crashes_of_llvm();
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
        // Likewise for a limit on the size of files, so that what was begun is removed.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        for _closed in (0..3).filter(|&stream| libc::fcntl(stream, libc::F_GETFD) < 0) {
            libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
        }
    }
}

/// The last resort for input that no check foresaw. A crash anywhere else stays a crash.
fn catch_crashes_of_llvm() {
    extern "C" fn report(signal: c_int) {
        const MESSAGE: &str = "error: LLVM crashed on this input; --dump-dir saves what it was given\n";
        // SAFETY: a signal handler may make each of these calls.
        unsafe {
            if lowtide_backend::is_at_work() {
                libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
                libc::_exit(1);
            }
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    for signal in [libc::SIGSEGV, libc::SIGILL, libc::SIGABRT] {
        // SAFETY: the handler has the type that `signal` expects.
        unsafe { libc::signal(signal, report as extern "C" fn(c_int) as libc::sighandler_t) };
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
