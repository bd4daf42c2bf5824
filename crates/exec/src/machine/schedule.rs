//! One launch. Blocks run on all cores, and what they print and find is taken in their order, so it never varies.
//!
//! A block that waits for another is suspended. It is tried again, in order, once later ones have changed memory.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use lowtide_ir::{Diagnostic, Loc};

use super::block::{Block, Progress, Resident, SpareFrames};
use super::grid::Grid;
use super::{Code, Settings, no_room};
use crate::checks::faults::{Check, Faults, Key};
use crate::checks::races::History;
use crate::checks::suspects::Suspects;
use crate::memory::{Allocation, GlobalMemory, Layout, Memories, Undo};
use crate::program::launch::{Kernel, Launch};

/// How many blocks a worker may get ahead by, which bounds the memory that finished ones hold.
const LEAD: u64 = 4;

/// Gives the launch's accesses to global memory, if it looked for races.
pub fn launch(
    settings: Settings<'_>,
    code: &Code,
    memory: &mut GlobalMemory,
    kernel: &Kernel,
    launch: &Launch,
    arguments: &[u64],
    at: Loc,
) -> Result<Option<Box<History>>, Vec<Diagnostic>> {
    let layout = Layout::new(&code.program, kernel.function, launch.shared_bytes, settings.chip);
    let cluster = kernel.cluster(launch);
    launch
        .check(settings.chip, cluster, layout.static_bytes, at)
        .map_err(|error| vec![error.for_refusal()])?;
    if settings.runs(Check::Promise) {
        kernel.check(launch, at).map_err(|error| vec![error])?;
    }
    let grid = || Grid::new(settings, code, *launch, cluster, Some(&layout));
    let mut history = None;
    let mut run = |grid: &Grid<'_>, memory: &GlobalMemory, workers: u64| {
        history = None;
        let found = Schedule::new(grid, &layout, memory, kernel.function, arguments, at).run(workers);
        history = grid.turn.take_history();
        found
    };

    memory.heap.begin_launch();
    let undo = settings.runs(Check::Race).then(|| Undo::new(memory));
    let workers =
        if launch.blocks() > 1 { launch.blocks().min(settings.cx.workers.count() as u64) } else { 1 };
    let (mut faults, suspects) = run(&Grid { undo: undo.as_ref(), ..grid() }, memory, workers);
    if let Some((replay, undo)) =
        suspects.into_replay(&faults).zip(undo).filter(|_| !settings.watcher.is_cancelled())
    {
        undo.restore(memory);
        faults = run(&Grid { replay: Some(&replay), ..grid() }, memory, 1).0;
    }
    report_cancellation(settings, &mut faults);
    faults.into_result().map(|()| history)
}

pub fn report_cancellation(settings: Settings<'_>, faults: &mut Faults) {
    if settings.watcher.is_cancelled() {
        faults.report(Key::fatal(Loc::UNKNOWN), || Loc::UNKNOWN.error("the run was interrupted"));
    }
}

struct Schedule<'g> {
    grid: &'g Grid<'g>,
    layout: &'g Layout,
    memory: &'g GlobalMemory,
    function: usize,
    arguments: &'g [u64],
    at: Loc,
    claimed: AtomicU64,
    ledger: Mutex<Ledger<'g>>,
}

enum Handed<'g> {
    Ended(Box<Block<'g>>),
    Suspended(Progress, Box<Resident<'g>>),
}

/// What the blocks before `next` have done, and the later ones that are waiting for their turn.
#[derive(Default)]
struct Ledger<'g> {
    next: u64,
    handed: BTreeMap<u64, Handed<'g>>,
    suspended: Vec<(Progress, Resident<'g>)>,
    /// An atomic has changed memory since those were last tried.
    has_news: bool,
    /// What blocks have printed that ended while an earlier one was suspended.
    held_back: BTreeMap<u64, [Vec<u8>; 2]>,
    faults: Faults,
    suspects: Suspects,
}

/// However a worker ends, the others must not go on waiting for its block.
struct Leaving<'g>(&'g Grid<'g>);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.has_failed.fetch_or(std::thread::panicking(), Relaxed);
        self.0.turn.wake_all();
    }
}

fn take_history(block: &mut Block<'_>) -> Option<Box<History>> {
    block.races.as_mut()?.history.take()
}

impl<'g> Schedule<'g> {
    fn new(
        grid: &'g Grid<'g>,
        layout: &'g Layout,
        memory: &'g GlobalMemory,
        function: usize,
        arguments: &'g [u64],
        at: Loc,
    ) -> Self {
        Self {
            grid,
            layout,
            memory,
            function,
            arguments,
            at,
            claimed: AtomicU64::new(0),
            ledger: Mutex::default(),
        }
    }

    fn run(self, workers: u64) -> (Faults, Suspects) {
        self.grid.settings.cx.workers.map_heavy(vec![(); workers as usize], |()| self.work(workers));
        let mut ledger = self.ledger.into_inner().unwrap_or_else(PoisonError::into_inner);
        // A launch that has failed leaves blocks suspended, and what they found may be the cause.
        for (_, resident) in std::mem::take(&mut ledger.suspended) {
            ledger.retire(resident.block);
        }
        ledger.held_back.values().for_each(|printed| self.grid.print(printed));
        (ledger.faults, ledger.suspects)
    }

    fn work(&self, workers: u64) {
        let grid = self.grid;
        let _leaving = Leaving(grid);
        let mut spare_frames = SpareFrames::default();
        let mut spare_memory = None;
        while !grid.is_over() {
            let index = self.claimed.fetch_add(1, Relaxed);
            if index >= grid.launch.blocks() {
                break;
            }
            let mut block = Block::new(grid, index, std::mem::take(&mut spare_frames));
            let handed = match spare_memory.take().or_else(|| self.workgroup_memory()) {
                None => {
                    block.stop(no_room(self.layout.extent().end, self.at));
                    Handed::Ended(Box::new(block))
                }
                Some(workgroup) => {
                    let mut resident = Resident::new(block, workgroup);
                    resident.workgroup.clear(self.layout.extent().start);
                    match resident.run(self.memory, self.function, self.arguments) {
                        Progress::Ended => {
                            spare_frames = std::mem::take(&mut resident.block.spare_frames);
                            spare_memory = Some(resident.workgroup);
                            Handed::Ended(Box::new(resident.block))
                        }
                        progress => Handed::Suspended(progress, Box::new(resident)),
                    }
                }
            };
            self.hand_in(index, handed);
            grid.turn.wait_until(index.saturating_sub(LEAD * workers), grid);
        }
    }

    fn workgroup_memory(&self) -> Option<Allocation> {
        Allocation::new(self.layout.extent().end, 1, self.grid.settings.is_checked, Loc::UNKNOWN)
    }

    fn hand_in(&self, index: u64, handed: Handed<'g>) {
        let grid = self.grid;
        let ledger = &mut *self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        ledger.handed.insert(index, handed);
        while let Some(handed) = ledger.handed.remove(&ledger.next).filter(|_| !grid.is_over()) {
            let has_ended = matches!(handed, Handed::Ended(_));
            let mut history = match handed {
                Handed::Ended(mut block) => {
                    if block.races.is_some() {
                        block.take_turn();
                    }
                    let history = take_history(&mut block);
                    ledger.has_news |= block.changes > 0;
                    ledger.retire(*block);
                    history
                }
                Handed::Suspended(progress, mut resident) => {
                    let history = take_history(&mut resident.block);
                    ledger.has_news |= resident.block.changes > 0;
                    ledger.suspended.push((progress, *resident));
                    history
                }
            };
            ledger.next += 1;
            if !ledger.suspended.is_empty() {
                self.resume(ledger, &mut history, has_ended);
            }
            let first_unended =
                ledger.suspended.first().map_or(u64::MAX, |(_, resident)| resident.block.index);
            while let Some(printed) =
                ledger.held_back.first_entry().filter(|printed| *printed.key() < first_unended)
            {
                grid.print(&printed.remove());
            }
            if !grid.is_over() {
                grid.turn.pass_to(ledger.next, history);
            }
            grid.settings.watcher.progress(ledger.next, grid.launch.blocks());
        }
    }

    /// Tries the suspended blocks, for as long as that gets anywhere or no new block can start.
    fn resume(&self, ledger: &mut Ledger<'g>, history: &mut Option<Box<History>>, has_ended: bool) {
        let grid = self.grid;
        let capacity = grid.launch.most_resident(grid.settings.chip, self.layout.extent().count() as u64);
        let is_full =
            |ledger: &Ledger<'_>| ledger.next == grid.launch.blocks() || ledger.suspended.len() >= capacity;
        // Trying them after each block that joins them would be quadratic.
        if !(has_ended || ledger.suspended.len().is_power_of_two() || is_full(ledger)) {
            return;
        }
        let mut idle_steps = 0;
        while !ledger.suspended.is_empty() && !grid.is_over() {
            if ledger.has_news {
                idle_steps = 0;
            } else if !is_full(ledger) {
                return;
            } else if ledger.suspended.iter().all(|(progress, _)| *progress == Progress::Stuck) {
                return self.report_deadlock(ledger);
            } else if idle_steps >= grid.settings.step_limit {
                ledger.suspended[0].1.block.stop_at_step_limit();
                return grid.has_failed.store(true, Relaxed);
            }
            ledger.has_news = false;
            for (_, mut resident) in std::mem::take(&mut ledger.suspended) {
                let block = &mut resident.block;
                let (changes, steps) = (block.changes, block.steps);
                block.races.iter_mut().for_each(|races| races.history = history.take());
                let progress = resident.run(self.memory, self.function, self.arguments);
                *history = take_history(&mut resident.block);
                ledger.has_news |= resident.block.changes != changes;
                idle_steps += resident.block.steps - steps;
                match progress {
                    Progress::Ended => ledger.retire(resident.block),
                    _ => ledger.suspended.push((progress, resident)),
                }
            }
        }
    }

    fn report_deadlock(&self, ledger: &mut Ledger<'g>) {
        let describe = |Resident { block, waves, workgroup, .. }: &Resident<'_>| {
            block.deadlock(
                waves,
                Memories { global: self.memory, workgroup: Some((workgroup, self.layout)), stack: &[] },
            )
        };
        let mut error = describe(&ledger.suspended[0].1);
        if let [_, (_, second), rest @ ..] = &ledger.suspended[..] {
            let other = describe(second);
            error = error.note_at(other.loc(), other.message().trim_start_matches("deadlock: "));
            if !rest.is_empty() {
                error = error.note(format_args!("{} more blocks wait too", rest.len()));
            }
        }
        let unstarted = self.grid.launch.blocks() - ledger.next;
        if unstarted > 0 {
            let chip = self.grid.settings.chip.name;
            let resident = ledger.suspended.len();
            error = error.note(format_args!(
                "{unstarted} blocks cannot start, since {chip} holds at most {resident} of them at once"
            ));
        }
        ledger.suspended[0].1.block.stop(error);
        self.grid.has_failed.store(true, Relaxed);
    }
}

impl Ledger<'_> {
    fn retire(&mut self, block: Block<'_>) {
        block.grid.has_failed.fetch_or(block.has_failed, Relaxed);
        self.faults.append(block.faults);
        self.suspects.append(block.suspects);
        if block.printed.iter().any(|text| !text.is_empty()) {
            self.held_back.insert(block.index, block.printed);
        }
    }
}
