//! The last resort for input that no check foresaw: a crash inside LLVM says what it was.
//!
//! The signal then goes to whoever had it before us, as does every signal that is not LLVM's.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

static EXITS: AtomicBool = AtomicBool::new(false);
static THREADS_AT_WORK: AtomicUsize = AtomicUsize::new(0);
thread_local!(static IS_AT_WORK: Cell<bool> = const { Cell::new(false) });

/// For the command: a crash inside LLVM ends the process with status 1, as other errors do.
pub fn exit_if_llvm_crashes() {
    EXITS.store(true, Relaxed);
}

/// Whether this thread is inside LLVM. A signal handler may ask.
pub fn is_at_work() -> bool {
    // In a library that was loaded late, a thread's first look at its own variables allocates.
    THREADS_AT_WORK.load(Relaxed) > 0 && IS_AT_WORK.get()
}

/// Marks its thread as inside LLVM while it lives.
pub struct AtWork {
    #[cfg(unix)]
    _stack: Option<signals::SpareStack>,
}

impl AtWork {
    pub fn start() -> Self {
        IS_AT_WORK.set(true);
        THREADS_AT_WORK.fetch_add(1, Relaxed);
        Self {
            #[cfg(unix)]
            _stack: signals::SpareStack::unless_present(),
        }
    }
}

impl Drop for AtWork {
    fn drop(&mut self) {
        THREADS_AT_WORK.fetch_sub(1, Relaxed);
        IS_AT_WORK.set(false);
    }
}

/// Installs the handlers, once.
pub fn watch() {
    #[cfg(unix)]
    signals::watch();
}

#[cfg(unix)]
mod signals {
    use std::ffi::{c_int, c_void};
    use std::mem::{transmute, zeroed};
    use std::ptr::{null, null_mut};
    use std::sync::OnceLock;
    use std::sync::atomic::Ordering::Relaxed;

    const SIGNALS: [c_int; 6] =
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGTRAP, libc::SIGFPE, libc::SIGABRT];
    const FROM_THE_COMMAND: &str = "error: LLVM crashed on this input; --dump-dir saves what it was given\n";
    const FROM_THE_LIBRARY: &str = "lowtide: LLVM crashed while it compiled a kernel; `lowtide compile --dump-dir` saves what it is given\n";
    const STACK_BYTES: usize = 256 << 10;

    type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

    static EARLIER: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

    pub fn watch() {
        // SAFETY: an action may be all zeros, and asking for one changes nothing.
        let current = |signal| unsafe {
            let mut action = zeroed();
            libc::sigaction(signal, null(), &mut action);
            action
        };
        let earlier = SIGNALS.map(current);
        if EARLIER.set(earlier).is_err() {
            return;
        }
        for (signal, mut action) in SIGNALS.into_iter().zip(earlier) {
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = handle as Handler as libc::sighandler_t;
                action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
                // SAFETY: the handler has the type that the flags call for.
                unsafe { libc::sigaction(signal, &action, null_mut()) };
            }
        }
    }

    extern "C" fn handle(signal: c_int, details: *mut libc::siginfo_t, context: *mut c_void) {
        let mut actions = SIGNALS.iter().zip(EARLIER.get().into_iter().flatten());
        let Some((_, earlier)) = actions.find(|(known, _)| **known == signal) else { return };
        // SAFETY: a signal handler may make each of these calls, and an action's flags give its handler's type.
        unsafe {
            if super::is_at_work() {
                let exits = super::EXITS.load(Relaxed);
                let message = if exits { FROM_THE_COMMAND } else { FROM_THE_LIBRARY };
                libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
                if exits {
                    libc::_exit(1);
                }
                // The earlier handler may raise another signal.
                super::IS_AT_WORK.set(false);
            }
            match earlier.sa_sigaction {
                libc::SIG_DFL => {
                    libc::signal(signal, libc::SIG_DFL);
                    libc::raise(signal);
                }
                address if earlier.sa_flags & libc::SA_SIGINFO != 0 => {
                    transmute::<libc::sighandler_t, Handler>(address)(signal, details, context);
                }
                address => transmute::<libc::sighandler_t, extern "C" fn(c_int)>(address)(signal),
            }
        }
    }

    /// Where the handler runs once LLVM has used up the thread's own stack.
    pub struct SpareStack {
        _bytes: Vec<u8>,
    }

    impl SpareStack {
        pub fn unless_present() -> Option<Self> {
            // SAFETY: the record may be all zeros, and the bytes live until `drop` has withdrawn them.
            unsafe {
                let mut stack: libc::stack_t = zeroed();
                if libc::sigaltstack(null(), &mut stack) != 0 || stack.ss_flags & libc::SS_DISABLE == 0 {
                    return None;
                }
                let mut bytes = Vec::<u8>::with_capacity(STACK_BYTES);
                let stack =
                    libc::stack_t { ss_sp: bytes.as_mut_ptr().cast(), ss_flags: 0, ss_size: STACK_BYTES };
                (libc::sigaltstack(&stack, null_mut()) == 0).then(|| Self { _bytes: bytes })
            }
        }
    }

    impl Drop for SpareStack {
        fn drop(&mut self) {
            let none = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: STACK_BYTES };
            // SAFETY: no handler is running on the stack, since this is not one.
            unsafe { libc::sigaltstack(&none, null_mut()) };
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    const ROLE: &str = "LOWTIDE_TEST_CRASH";

    /// Each crash is in a child process, which runs this test again.
    #[test]
    fn only_a_crash_inside_llvm_is_named() {
        if let Ok(role) = std::env::var(ROLE) {
            watch();
            if role == "command" {
                exit_if_llvm_crashes();
            }
            let _at_work = (role != "elsewhere").then(AtWork::start);
            std::process::abort();
        }
        let outcome = |role: &str| {
            let mut child = Command::new(std::env::current_exe().unwrap());
            let output = child.arg("only_a_crash_inside_llvm_is_named").env(ROLE, role).output().unwrap();
            let is_named = String::from_utf8_lossy(&output.stderr).contains("LLVM crashed");
            (is_named, output.status.code(), output.status.signal())
        };
        assert_eq!(outcome("library"), (true, None, Some(libc::SIGABRT)));
        assert_eq!(outcome("command"), (true, Some(1), None));
        assert_eq!(outcome("elsewhere"), (false, None, Some(libc::SIGABRT)));
    }
}
