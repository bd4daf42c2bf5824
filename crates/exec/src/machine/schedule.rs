//! One launch. Clusters run on all cores, and what they print and find is taken in their order, so it never varies.
//!
//! A cluster that waits for another is suspended. It is tried again, in order, once later ones have changed memory.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use lowtide_ir::{Diagnostic, Loc};

use super::block::{Block, SpareFrames};
use super::cluster::{Cluster, Progress, also_waits};
use super::grid::Grid;
use super::{Code, Settings, no_room};
use crate::checks::faults::{Check, Faults, Key};
use crate::checks::races::History;
use crate::checks::suspects::Suspects;
use crate::memory::{Allocation, GlobalMemory, Layout, Undo};
use crate::profile::Tally;
use crate::program::launch::{Kernel, Launch};

/// How many clusters a worker may get ahead by, which bounds the memory that finished ones hold.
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
    let launch = &Launch { cluster: kernel.cluster(launch), ..*launch };
    launch.check(settings.chip, layout.static_bytes, at).map_err(|error| vec![error.for_refusal()])?;
    if settings.runs(Check::Promise) {
        kernel.check(launch, at).map_err(|error| vec![error])?;
    }
    let grid = || Grid::new(settings, code, *launch, Some(&layout));
    let mut history = None;
    let mut run = |grid: &Grid<'_>, memory: &GlobalMemory, workers: u64| {
        history = None;
        let found = Schedule::new(grid, &layout, memory, kernel.function, arguments, at).run(workers);
        history = grid.turn.take_history();
        found
    };

    memory.heap.begin_launch();
    let undo = settings.runs(Check::Race).then(|| Undo::new(memory));
    let first = Grid { undo: undo.as_ref(), ..grid() };
    let ranks = first.ranks;
    let workers =
        if first.clusters() > 1 { first.clusters().min(settings.cx.workers.count() as u64) } else { 1 };
    let (mut faults, suspects) = run(&first, memory, workers);
    if let Some((replay, undo)) =
        suspects.into_replay(&faults, ranks).zip(undo).filter(|_| !settings.watcher.is_cancelled())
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

/// What the clusters before `next` have done, and the later ones that are waiting for their turn.
#[derive(Default)]
struct Ledger<'g> {
    next: u64,
    handed: BTreeMap<u64, (Progress, Cluster<'g>)>,
    suspended: Vec<(Progress, Cluster<'g>)>,
    /// An atomic has changed memory since those were last tried.
    has_news: bool,
    /// What blocks have printed that ended while an earlier one was suspended.
    held_back: BTreeMap<u64, [Vec<u8>; 2]>,
    faults: Faults,
    suspects: Suspects,
    tally: Tally,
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
        for (_, cluster) in std::mem::take(&mut ledger.suspended) {
            ledger.retire(cluster);
        }
        ledger.held_back.values().for_each(|printed| self.grid.print(printed));
        let Grid { settings, code, replay, .. } = self.grid;
        if let Some(profiler) = settings.profiler.filter(|_| replay.is_none()) {
            let sites =
                ledger.tally.into_sites().into_iter().map(|(site, costs)| (code.program.loc(site), costs));
            profiler.add_launch(settings.cx, settings.chip, sites.collect());
        }
        (ledger.faults, ledger.suspects)
    }

    fn work(&self, workers: u64) {
        let grid = self.grid;
        let _leaving = Leaving(grid);
        let mut spare_frames = SpareFrames::default();
        let mut spare_memory = Vec::new();
        while !grid.is_over() {
            let index = self.claimed.fetch_add(1, Relaxed);
            if index >= grid.clusters() {
                break;
            }
            let block = |rank| Block::new(grid, index * grid.ranks + rank, std::mem::take(&mut spare_frames));
            let mut cluster = Cluster::new((0..grid.ranks).map(block), std::mem::take(&mut spare_memory));
            let progress = self.start(&mut cluster);
            if progress == Progress::Ended {
                spare_frames = std::mem::take(&mut cluster.first().spare_frames);
                spare_memory = std::mem::take(&mut cluster.workgroup);
                cluster.members.iter_mut().for_each(|member| member.waves.clear());
            }
            self.hand_in(index, progress, cluster);
            grid.turn.wait_until(index.saturating_sub(LEAD * workers), grid);
        }
    }

    fn start(&self, cluster: &mut Cluster<'g>) -> Progress {
        let extent = self.layout.extent();
        while cluster.workgroup.len() < cluster.members.len() {
            let Some(memory) = Allocation::new(extent.end, 1, self.grid.settings.is_checked, Loc::UNKNOWN)
            else {
                cluster.first().stop(no_room(extent.end, self.at));
                return Progress::Ended;
            };
            cluster.workgroup.push(memory);
        }
        cluster.workgroup.iter_mut().for_each(|memory| memory.clear(extent.start));
        cluster.run(self.memory, self.function, self.arguments)
    }

    fn hand_in(&self, index: u64, progress: Progress, cluster: Cluster<'g>) {
        let grid = self.grid;
        let ledger = &mut *self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        ledger.handed.insert(index, (progress, cluster));
        while let Some((progress, mut cluster)) =
            ledger.handed.remove(&ledger.next).filter(|_| !grid.is_over())
        {
            let has_ended = progress == Progress::Ended;
            if has_ended && cluster.first().races.is_some() {
                cluster.first().take_turn();
            }
            let mut history = take_history(cluster.first());
            ledger.has_news |= cluster.total(|block| block.changes) > 0;
            ledger.take(progress, cluster);
            ledger.next += 1;
            if !ledger.suspended.is_empty() {
                self.resume(ledger, &mut history, has_ended);
            }
            let first_unended =
                ledger.suspended.first().map_or(u64::MAX, |(_, cluster)| cluster.members[0].block.index);
            while let Some(printed) =
                ledger.held_back.first_entry().filter(|printed| *printed.key() < first_unended)
            {
                grid.print(&printed.remove());
            }
            if !grid.is_over() {
                grid.turn.pass_to(ledger.next, history);
            }
            grid.settings.watcher.progress(ledger.next * grid.ranks, grid.launch.blocks());
        }
    }

    /// Tries the suspended blocks, for as long as that gets anywhere or no new block can start.
    fn resume(&self, ledger: &mut Ledger<'g>, history: &mut Option<Box<History>>, has_ended: bool) {
        let grid = self.grid;
        let capacity = grid.launch.most_resident(grid.settings.chip, self.layout.extent().count() as u64);
        let is_full = |ledger: &Ledger<'_>| {
            ledger.next == grid.clusters() || ledger.suspended.len() >= capacity / grid.ranks as usize
        };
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
                ledger.suspended[0].1.first().stop_at_step_limit();
                return grid.has_failed.store(true, Relaxed);
            }
            ledger.has_news = false;
            for (_, mut cluster) in std::mem::take(&mut ledger.suspended) {
                let changes = cluster.total(|block| block.changes);
                let steps = cluster.total(|block| block.steps);
                cluster.first().races.iter_mut().for_each(|races| races.history = history.take());
                let progress = cluster.run(self.memory, self.function, self.arguments);
                *history = take_history(cluster.first());
                ledger.has_news |= cluster.total(|block| block.changes) != changes;
                idle_steps += cluster.total(|block| block.steps) - steps;
                ledger.take(progress, cluster);
            }
        }
    }

    fn report_deadlock(&self, ledger: &mut Ledger<'g>) {
        let ranks = self.grid.ranks as usize;
        let waits =
            ledger.suspended.iter_mut().take(2).filter_map(|(_, cluster)| cluster.deadlock(self.memory));
        let mut error = waits.reduce(also_waits).expect("a cluster that is stuck has a wave that polls");
        if let rest @ 1.. = ledger.suspended.len().saturating_sub(2) * ranks {
            error = error.note(format_args!("{rest} more blocks wait too"));
        }
        let unstarted = self.grid.launch.blocks() - ledger.next * self.grid.ranks;
        if unstarted > 0 {
            let chip = self.grid.settings.chip.name;
            let resident = ledger.suspended.len() * ranks;
            error = error.note(format_args!(
                "{unstarted} blocks cannot start, since {chip} holds at most {resident} of them at once"
            ));
        }
        ledger.suspended[0].1.first().stop(error);
        self.grid.has_failed.store(true, Relaxed);
    }
}

impl<'g> Ledger<'g> {
    fn take(&mut self, progress: Progress, cluster: Cluster<'g>) {
        match progress {
            Progress::Ended => self.retire(cluster),
            _ => self.suspended.push((progress, cluster)),
        }
    }

    fn retire(&mut self, cluster: Cluster<'_>) {
        for block in cluster.members.into_iter().map(|member| member.block) {
            block.grid.has_failed.fetch_or(block.has_failed, Relaxed);
            self.faults.append(block.faults);
            self.suspects.append(block.suspects);
            block.tally.into_iter().for_each(|tally| self.tally.append(*tally));
            if block.printed.iter().any(|text| !text.is_empty()) {
                self.held_back.insert(block.index, block.printed);
            }
        }
    }
}
