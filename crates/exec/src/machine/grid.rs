//! What all the blocks of a launch share, and the turn that passes from each cluster to the next.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use lowtide_targets::chips::Vendor;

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
    /// The blocks that run together, and are numbered in a row. Nothing that joins AMD's is modelled.
    pub ranks: u64,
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
    pub fn new(settings: Settings<'g>, code: &'g Code, launch: Launch, layout: Option<&'g Layout>) -> Self {
        let cluster = launch.cluster.unwrap_or([1; 3]);
        Self {
            settings,
            code,
            launch,
            cluster,
            ranks: if settings.chip.vendor == Vendor::Nvidia { cluster.iter().product() } else { 1 },
            thread_ids: (0..launch.threads() as u64).map(|thread| position(thread, launch.block)).collect(),
            is_host: layout.is_none(),
            layout,
            undo: None,
            replay: None,
            turn: Turn::default(),
            has_failed: AtomicBool::new(false),
        }
    }

    pub fn clusters(&self) -> u64 {
        self.launch.blocks() / self.ranks
    }

    pub fn position_of(&self, block: u64) -> [u64; 3] {
        let sizes = if self.ranks > 1 { self.cluster } else { [1; 3] };
        let outer = position(block / self.ranks, [0, 1, 2].map(|axis| self.launch.grid[axis] / sizes[axis]));
        let inner = position(block % self.ranks, sizes);
        [0, 1, 2].map(|axis| outer[axis] * sizes[axis] + inner[axis])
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
    cluster: u64,
    history: Option<Box<History>>,
    waiting: usize,
}

impl Turn {
    fn lock(&self) -> MutexGuard<'_, TurnState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(&self, cluster: u64, grid: &Grid<'_>) -> MutexGuard<'_, TurnState> {
        let mut state = self.lock();
        while state.cluster < cluster && !grid.is_over() {
            state.waiting += 1;
            state = self.passed.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        }
        state
    }

    /// Waits until the turn has come to `cluster`, or the launch is over.
    pub fn wait_until(&self, cluster: u64, grid: &Grid<'_>) {
        drop(self.wait(cluster, grid));
    }

    /// The same, and takes the history.
    pub fn wait_for(&self, cluster: u64, grid: &Grid<'_>) -> Option<Box<History>> {
        let mut state = self.wait(cluster, grid);
        (state.cluster == cluster).then(|| state.history.take().unwrap_or_default())
    }

    pub fn pass_to(&self, cluster: u64, history: Option<Box<History>>) {
        let mut state = self.lock();
        state.cluster = cluster;
        state.history = history;
        if state.waiting > 0 {
            self.passed.notify_all();
        }
    }

    /// For when every cluster has ended.
    pub fn take_history(&self) -> Option<Box<History>> {
        self.lock().history.take()
    }

    /// For when the launch is over.
    pub fn wake_all(&self) {
        let _state = self.lock();
        self.passed.notify_all();
    }
}
