//! Running a program: the host, the grid of a launch, its blocks and their waves.

mod access;
mod atomics;
mod barrier;
mod block;
mod bulk;
mod cluster;
mod cluster_barrier;
mod counting;
mod frame;
mod grid;
mod heap;
pub mod host;
mod interpreter;
pub mod mbarrier;
mod polling;
pub mod proxy;
mod reach;
mod report;
pub mod schedule;
mod step;
pub mod tensor_memory;
mod tracking;
mod wave;

use lowtide_ir::{Context, Diagnostic, Loc};
use lowtide_targets::chips::Chip;
pub use step::Step;

use crate::checks::faults::Check;
use crate::profile::Profiler;
use crate::program::Program;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Output,
    Errors,
}

/// Whoever asked for the run. It is called from any thread.
pub trait Watcher: Sync {
    /// What blocks print comes in the order of the blocks.
    fn print(&self, stream: Stream, text: &[u8]);
    fn progress(&self, blocks_done: u64, blocks: u64);
    fn is_cancelled(&self) -> bool;
}

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub cx: &'a Context,
    pub chip: &'static Chip,
    /// The code must have been lowered for a checked run.
    pub is_checked: bool,
    pub skipped: &'a [Check],
    /// The most instructions that the threads of one block may execute between them.
    pub step_limit: u64,
    pub watcher: &'a dyn Watcher,
    /// Only code that was decoded with one counts anything.
    pub profiler: Option<&'a dyn Profiler>,
}

impl Settings<'_> {
    pub(crate) fn runs(&self, check: Check) -> bool {
        self.is_checked && !self.skipped.contains(&check)
    }
}

pub type Closure = Box<dyn Fn(&mut Step<'_, '_>) + Send + Sync>;

#[derive(Default)]
pub struct Code {
    pub program: Program,
    /// What each [`Routine`](crate::program::Routine) does.
    pub routines: Vec<Closure>,
}

pub type Outcome = Result<(), Vec<Diagnostic>>;

pub fn no_room(bytes: u64, at: Loc) -> Diagnostic {
    at.error(format_args!("there is no room for {} bytes", bytes as i64)).for_refusal()
}
