//! A process that uses libLLVM itself, and had loaded it first.
#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(unsafe_code, reason = "the test plays a host that calls LLVM's C API")]

use std::ffi::{c_char, c_int, c_void};
use std::process::Command;

use libloading::os::unix::Library;
use lowtide_backend::{Backend, Error, Options, Output};

const ROLE: &str = "LOWTIDE_TEST_HOST";
const STATUS_OF_THE_HOSTS_HANDLER: i32 = 42;
const FATAL: &str = "define amdgpu_kernel void @kernel(ptr %out, fp128 %x) {
    %y = fdiv fp128 %x, %x
    store fp128 %y, ptr %out
    ret void
}";

extern "C" fn hosts_handler(_: *const c_char) {
    // SAFETY: it takes only a number.
    unsafe { libc::_exit(STATUS_OF_THE_HOSTS_HANDLER) }
}

fn play_the_host(scope: c_int) -> ! {
    // SAFETY: the file is LLVM, and each signature is that of its headers.
    unsafe {
        let llvm = Library::open(std::env::var_os("LOWTIDE_LLVM"), libc::RTLD_LAZY | scope).unwrap();
        let install = llvm.get::<extern "C" fn(extern "C" fn(*const c_char))>("LLVMInstallFatalErrorHandler");
        install.unwrap()(hosts_handler);

        let options = Options::new("amdgcn-amd-amdhsa", "gfx942", "");
        let compile = |ir: &str| Backend::default().compile(ir, &options, Output::Object);
        assert!(matches!(compile(FATAL), Err(Error::Llvm(_))));
        assert!(compile(&FATAL.replace("fp128", "float")).unwrap().starts_with(b"\x7fELF"));
        assert!(llvm.get::<extern "C" fn() -> *mut c_void>("LLVMGetFirstTarget").unwrap()().is_null());
        eprintln!("lowtide is done");

        llvm.get::<extern "C" fn(*const c_char, bool) -> !>("_ZN4llvm18report_fatal_errorEPKcb").unwrap()(
            c"the host's own".as_ptr(),
            false,
        )
    }
}

/// The host is a child process, which runs this test again.
#[test]
fn a_host_keeps_its_handler_and_lowtide_its_errors() {
    if let Ok(scope) = std::env::var(ROLE) {
        play_the_host(scope.parse().unwrap());
    }
    for scope in [libc::RTLD_LOCAL, libc::RTLD_GLOBAL] {
        let mut host = Command::new(std::env::current_exe().unwrap());
        host.arg("--nocapture").env(ROLE, scope.to_string()).env("LOWTIDE_LLVM", Backend::llvm().unwrap().0);
        let output = host.output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("lowtide is done"), "{output:?}");
        assert_eq!(output.status.code(), Some(STATUS_OF_THE_HOSTS_HANDLER), "{output:?}");
    }
}
