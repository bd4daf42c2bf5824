//! A run on a thread of its own, so that the calling thread can watch for Ctrl-C.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lowtide::RunOptions;
use lowtide::internal::{Stream, Watcher};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use crate::profile::Profile;

const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
/// Enough that the library need not switch to a stack of its own.
const STACK_BYTES: usize = 64 << 20;

/// Whether to check at all, the names of the checks to skip, the step limit and the profile.
#[derive(FromPyObject)]
pub struct Checks(bool, Vec<String>, Option<u64>, Option<Py<Profile>>);

impl Checks {
    pub fn options(&self, caller: &Arc<Caller>) -> PyResult<RunOptions> {
        let Self(is_checked, skipped, max_steps, profile) = self;
        let mut options = RunOptions::new().checks(*is_checked).watcher(caller.clone());
        for name in skipped {
            options = options.skip_check(name.parse().map_err(PyValueError::new_err)?);
        }
        let options = profile.iter().fold(options, |options, profile| options.profile(&profile.get().0));
        Ok(max_steps.iter().copied().fold(options, RunOptions::max_steps))
    }
}

#[derive(Default)]
pub struct Caller {
    printed: Mutex<Vec<(Stream, Vec<u8>)>>,
    is_interrupted: AtomicBool,
}

impl Watcher for Caller {
    fn print(&self, stream: Stream, text: &[u8]) {
        self.printed.lock().unwrap_or_else(PoisonError::into_inner).push((stream, text.into()));
    }

    fn progress(&self, _: u64, _: u64) {}

    fn is_cancelled(&self) -> bool {
        self.is_interrupted.load(Relaxed)
    }
}

impl Caller {
    pub fn printed(&self, is_wanted: impl Fn(Stream) -> bool) -> String {
        let printed = self.printed.lock().unwrap_or_else(PoisonError::into_inner);
        let wanted = printed.iter().filter(|piece| is_wanted(piece.0));
        String::from_utf8_lossy(&wanted.flat_map(|piece| &piece.1).copied().collect::<Vec<_>>()).into()
    }

    /// Python runs signal handlers only on its main thread, and only when asked. `work` has ended when this returns.
    pub fn interruptibly<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
        let helper = helper().map_err(std::io::Error::other)?;
        py.detach(|| {
            let (sender, receiver) = mpsc::channel();
            helper.in_place_scope(|scope| {
                scope.spawn(move |_| _ = sender.send(work()));
                loop {
                    match receiver.recv_timeout(BETWEEN_LOOKS) {
                        Ok(outcome) => return Ok(outcome),
                        Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())
                            .inspect_err(|_| self.is_interrupted.store(true, Relaxed))?,
                        Err(error) => return Err(std::io::Error::other(error).into()),
                    }
                }
            })
        })
    }
}

/// The thread that works for this one. Starting it, with its deep stack, takes longer than a small launch does.
fn helper() -> Result<Arc<ThreadPool>, ThreadPoolBuildError> {
    thread_local! {
        static HELPER: RefCell<Option<(u32, Arc<ThreadPool>)>> = const { RefCell::new(None) };
    }
    HELPER.with_borrow_mut(|known| match known {
        Some((process, helper)) if *process == std::process::id() => Ok(helper.clone()),
        _ => {
            let helper = Arc::new(ThreadPoolBuilder::new().num_threads(1).stack_size(STACK_BYTES).build()?);
            // A forked child does not have its parent's, so it cannot stop that either.
            std::mem::forget(known.replace((std::process::id(), helper.clone())));
            Ok(helper)
        }
    })
}
