//! What all the blocks of a launch share, and the turn that passes from each to the next.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::{Code, Settings, Stream};
use crate::checks::races::History;
use crate::checks::suspects::Replay;
use crate::memory::{Layout, Undo};
use crate::program::Scope;
use crate::program::launch::{Launch, position};

pub struct Grid<'g> {
    pub settings: Settings<'g>,
    pub code: &'g Code,
    pub launch: Launch,
    pub cluster: [u64; 3],
    /// The position of each thread of a block.
    pub thread_ids: Vec<[u64; 3]>,
    /// The host runs as a grid of one thread, with no workgroup memory.
    pub is_host: bool,
    pub layout: Option<&'g Layout>,
    /// In a first run that looks for races.
    pub undo: Option<&'g Undo>,
    /// In a second run.
    pub replay: Option<&'g Replay>,
    pub turn: Turn,
    pub has_failed: AtomicBool,
}

impl<'g> Grid<'g> {
    pub fn new(
        settings: Settings<'g>,
        code: &'g Code,
        launch: Launch,
        cluster: [u64; 3],
        layout: Option<&'g Layout>,
    ) -> Self {
        Self {
            settings,
            code,
            launch,
            cluster,
            thread_ids: (0..launch.threads() as u64).map(|thread| position(thread, launch.block)).collect(),
            is_host: layout.is_none(),
            layout,
            undo: None,
            replay: None,
            turn: Turn::default(),
            has_failed: AtomicBool::new(false),
        }
    }

    pub fn is_over(&self) -> bool {
        self.has_failed.load(Relaxed) || self.settings.watcher.is_cancelled()
    }

    /// A cluster of several blocks is taken for the whole device.
    pub fn reach(&self, scope: Scope) -> Scope {
        match scope {
            Scope::Cluster if self.cluster == [1; 3] => Scope::Block,
            Scope::Cluster => Scope::Device,
            scope => scope,
        }
    }

    pub fn print(&self, printed: &[Vec<u8>; 2]) {
        for (stream, text) in [Stream::Output, Stream::Errors].into_iter().zip(printed) {
            if !text.is_empty() && self.replay.is_none() {
                self.settings.watcher.print(stream, text);
            }
        }
    }
}

#[derive(Default)]
pub struct Turn {
    state: Mutex<TurnState>,
    passed: Condvar,
}

#[derive(Default)]
struct TurnState {
    block: u64,
    history: Option<Box<History>>,
    waiting: usize,
}

impl Turn {
    fn lock(&self) -> MutexGuard<'_, TurnState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(&self, block: u64, grid: &Grid<'_>) -> MutexGuard<'_, TurnState> {
        let mut state = self.lock();
        while state.block < block && !grid.is_over() {
            state.waiting += 1;
            state = self.passed.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        }
        state
    }

    /// Waits until the turn has come to `block`, or the launch is over.
    pub fn wait_until(&self, block: u64, grid: &Grid<'_>) {
        drop(self.wait(block, grid));
    }

    /// The same, and takes the history.
    pub fn wait_for(&self, block: u64, grid: &Grid<'_>) -> Option<Box<History>> {
        let mut state = self.wait(block, grid);
        (state.block == block).then(|| state.history.take().unwrap_or_default())
    }

    pub fn pass_to(&self, block: u64, history: Option<Box<History>>) {
        let mut state = self.lock();
        state.block = block;
        state.history = history;
        if state.waiting > 0 {
            self.passed.notify_all();
        }
    }

    /// For when every block has ended.
    pub fn take_history(&self) -> Option<Box<History>> {
        self.lock().history.take()
    }

    /// For when the launch is over.
    pub fn wake_all(&self) {
        let _state = self.lock();
        self.passed.notify_all();
    }
}
