//! One launch. Blocks run on all cores, and what they print and find is taken in their order, so it never varies.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use lowtide_ir::Loc;

use super::block::{Block, SpareFrames};
use super::{Outcome, Settings, Stream, no_room};
use crate::checks::faults::{Faults, Kind};
use crate::checks::races::{Accesses, History};
use crate::launch::{Kernel, Launch, position};
use crate::memory::{Allocation, GlobalMemory, Memories};
use crate::program::{DYNAMIC_VARIABLE, Program};

/// How many blocks a worker may get ahead by, which bounds the memory that finished ones hold.
const LEAD: u64 = 2;

pub struct Grid<'g> {
    pub settings: Settings<'g>,
    pub program: &'g Program,
    pub launch: Launch,
    pub cluster: [u64; 3],
    /// The position of each thread of a block.
    pub thread_ids: Vec<[u64; 3]>,
    /// The host runs as a grid of one thread.
    pub is_host: bool,
    claimed: AtomicU64,
    has_failed: AtomicBool,
    ledger: Mutex<Ledger>,
    progressed: Condvar,
}

/// What the blocks before `next` have done, and the later ones that are finished.
struct Ledger {
    next: u64,
    finished: BTreeMap<u64, Finished>,
    history: Option<Box<History>>,
    faults: Faults,
    waiting: usize,
}

struct Finished {
    printed: [Vec<u8>; 2],
    faults: Faults,
    has_failed: bool,
    accesses: Option<Box<Accesses>>,
}

pub fn run(
    settings: Settings<'_>,
    program: &Program,
    memory: &GlobalMemory,
    kernel: &Kernel,
    launch: &Launch,
    arguments: &[u64],
    at: Loc,
) -> Outcome {
    let variables = program.workgroup_variables.iter().zip(program.variables_used_by(kernel.function));
    let mut sizes: Vec<_> =
        variables.map(|(variable, is_used)| if is_used { variable.size } else { 0 }).collect();
    let (cluster, static_bytes) =
        (kernel.cluster(launch), sizes.iter().fold(0, |sum: u64, &size| sum.saturating_add(size)));
    launch.check(settings.chip, cluster, static_bytes, at).map_err(|error| vec![error])?;
    if settings.is_checked {
        kernel.check(launch, at).map_err(|error| vec![error])?;
    }
    sizes[DYNAMIC_VARIABLE] = launch.shared_bytes;

    let grid = Grid::new(settings, program, *launch, cluster, false);
    let workers =
        if launch.blocks() > 1 { launch.blocks().min(settings.cx.workers.count() as u64) } else { 1 };
    let workgroup_memory = |_| {
        let allocate = |(&size, variable): (&u64, &crate::program::Variable)| {
            Allocation::new(size, 1, settings.is_checked, variable.loc).ok_or_else(|| vec![no_room(size, at)])
        };
        sizes.iter().zip(&program.workgroup_variables).map(allocate).collect()
    };
    let memories = (0..workers).map(workgroup_memory).collect::<Result<Vec<Vec<_>>, _>>()?;
    settings
        .cx
        .workers
        .map_heavy(memories, |workgroup| grid.work(memory, workgroup, kernel.function, arguments, workers));
    let mut faults = std::mem::take(&mut grid.ledger().faults);
    report_cancellation(settings, &mut faults);
    faults.into_result()
}

pub fn report_cancellation(settings: Settings<'_>, faults: &mut Faults) {
    if settings.watcher.is_cancelled() {
        faults.report(Kind::Fatal.at(Loc::UNKNOWN), || Loc::UNKNOWN.error("the run was interrupted"));
    }
}

/// However a worker ends, the others must not go on waiting for its block.
struct Leaving<'g>(&'g Grid<'g>);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.has_failed.fetch_or(std::thread::panicking(), Relaxed);
        let _ledger = self.0.ledger();
        self.0.progressed.notify_all();
    }
}

impl<'g> Grid<'g> {
    pub fn new(
        settings: Settings<'g>,
        program: &'g Program,
        launch: Launch,
        cluster: [u64; 3],
        is_host: bool,
    ) -> Self {
        let thread_ids = (0..launch.threads() as u64).map(|thread| position(thread, launch.block)).collect();
        let history = Some(Box::new(History::new()));
        let ledger =
            Ledger { next: 0, finished: BTreeMap::new(), history, faults: Faults::default(), waiting: 0 };
        let (claimed, has_failed, progressed) = Default::default();
        Self {
            settings,
            program,
            launch,
            cluster,
            thread_ids,
            is_host,
            claimed,
            has_failed,
            ledger: Mutex::new(ledger),
            progressed,
        }
    }

    pub fn is_over(&self) -> bool {
        self.has_failed.load(Relaxed) || self.settings.watcher.is_cancelled()
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `count` blocks have been taken into the ledger, or the launch is over.
    fn wait_for<'l>(&self, mut ledger: MutexGuard<'l, Ledger>, count: u64) -> MutexGuard<'l, Ledger> {
        while ledger.next < count && !self.is_over() {
            ledger.waiting += 1;
            ledger = self.progressed.wait(ledger).unwrap_or_else(PoisonError::into_inner);
            ledger.waiting -= 1;
        }
        ledger
    }

    pub fn wait_for_turn(&self, block: u64) -> Option<Box<History>> {
        let mut ledger = self.wait_for(self.ledger(), block);
        (ledger.next == block && self.settings.is_checked).then(|| ledger.history.take())?
    }

    fn work(
        &self,
        memory: &GlobalMemory,
        mut workgroup: Vec<Allocation>,
        function: usize,
        arguments: &[u64],
        workers: u64,
    ) {
        let (_leaving, mut spare_frames) = (Leaving(self), SpareFrames::default());
        while !self.is_over() {
            let index = self.claimed.fetch_add(1, Relaxed);
            if index >= self.launch.blocks() {
                break;
            }
            let mut block = Block::new(self, index, spare_frames);
            workgroup.iter_mut().for_each(Allocation::clear);
            block.run((memory, &workgroup), function, arguments);
            let Block { printed, faults, has_failed, accesses, .. } = block;
            spare_frames = block.spare_frames;
            let mut ledger = self.ledger();
            ledger.finished.insert(index, Finished { printed, faults, has_failed, accesses });
            self.take_in_order(&mut ledger, memory);
            drop(self.wait_for(ledger, index.saturating_sub(LEAD * workers)));
        }
    }

    fn take_in_order(&self, ledger: &mut Ledger, memory: &GlobalMemory) {
        let (memories, blocks) = (Memories::new(memory, &[], &[]), self.launch.blocks());
        while let Some(block) = ledger.finished.remove(&ledger.next).filter(|_| !self.is_over()) {
            let Ledger { next, history, faults, .. } = ledger;
            self.print(&block.printed);
            faults.append(block.faults);
            if let Some(accesses) = block.accesses {
                accesses.finish(*next, *next + 1 == blocks, history, |race| {
                    self.report_race(faults, memories, *next, race)
                });
            }
            self.has_failed.fetch_or(block.has_failed, Relaxed);
            *next += 1;
            self.settings.watcher.progress(*next, blocks);
        }
        if ledger.waiting > 0 {
            self.progressed.notify_all();
        }
    }

    pub fn print(&self, printed: &[Vec<u8>; 2]) {
        for (stream, text) in [Stream::Output, Stream::Errors].into_iter().zip(printed) {
            if !text.is_empty() {
                self.settings.watcher.print(stream, text);
            }
        }
    }
}
