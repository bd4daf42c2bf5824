//! The `lowtide` command as a program of its own.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // A limit on the size of files is then an error, so the file that was begun is removed.
    #[cfg(unix)]
    #[allow(unsafe_code)]
    // SAFETY: the call takes only numbers.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    lowtide::internal::main(std::env::args_os().collect()).into()
}
