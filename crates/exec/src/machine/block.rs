//! One block, whose waves take turns.

use lowtide_ir::{Diagnostic, Loc};
use rustc_hash::FxHashMap;

use super::Step;
use super::cluster::Member;
use super::cluster_barrier::ClusterBarrier;
use super::frame::{Frame, State};
use super::grid::Grid;
use super::mbarrier::MBarrier;
use super::polling::MOST_PATIENCE;
use super::tensor_memory::TensorMemory;
use super::wave::{Pause, Wave};
use crate::checks::faults::{Check, Faults, Key};
use crate::checks::marks::Mark;
use crate::checks::printf::Message;
use crate::checks::races::{History, Races};
use crate::checks::streams::Streams;
use crate::checks::suspects::Suspects;
use crate::memory::{Allocation, Memories, Space};
use crate::profile::Tally;
use crate::program::{Lanes, Request};

/// The steps that a wave takes before the next has a turn.
pub const SLICE: u64 = 1 << 21;
/// What NVIDIA allows a thread.
const MOST_STACK_BYTES: u64 = 512 << 10;
/// Those of all the threads of a block, which take 1 GiB.
const MOST_REGISTERS: usize = 1 << 27;

/// Frames that are not in use, by function.
#[derive(Default)]
pub struct SpareFrames(FxHashMap<usize, Vec<Frame>>);

impl SpareFrames {
    pub fn keep(&mut self, frame: Frame) {
        self.0.entry(frame.function).or_default().push(frame);
    }
}

/// What the waves of a block share, apart from its memory. Some of it [serves its whole cluster](super::cluster).
pub struct Block<'g> {
    pub grid: &'g Grid<'g>,
    pub index: u64,
    /// Its place in its cluster.
    pub rank: usize,
    pub position: [u64; 3],
    pub is_checked: bool,
    pub steps: u64,
    pub last_loc: Loc,
    /// What has been printed, for each [`super::Stream`].
    pub printed: [Vec<u8>; 2],
    /// For each thread that is sending a `printf` in parts, what it has sent so far.
    pub messages: FxHashMap<usize, Message>,
    /// A bit for each wave that has set AMD's `FP16_OVFL`.
    pub saturating_waves: u64,
    /// A bit for each wave that has passed a `wgmma.fence`.
    pub fenced_waves: u32,
    /// By their canonical addresses.
    pub mbarriers: FxHashMap<u64, MBarrier>,
    pub tensor_memory: TensorMemory,
    pub cluster_barrier: ClusterBarrier,
    pub faults: Faults,
    /// No later block counts.
    pub has_failed: bool,
    /// Nor does the rest of this one.
    pub is_stopped: bool,
    pub races: Option<Box<Races>>,
    /// Only the host has them, in a checked run.
    pub streams: Option<Box<Streams>>,
    pub suspects: Suspects,
    pub tally: Option<Box<Tally>>,
    /// For each byte that undefined bits were stored in, with its thread if it is private.
    pub stored_marks: FxHashMap<(u64, usize), Mark>,
    /// How often an atomic has changed memory.
    pub changes: u64,
    /// How often barriers have let threads through.
    pub openings: u64,
    /// How often a loop may read the same values before its lanes let others go first.
    pub patience: u32,
    pub spare_frames: SpareFrames,
    pub(super) has_turn: bool,
}

impl<'g> Block<'g> {
    pub fn new(grid: &'g Grid<'g>, index: u64, spare_frames: SpareFrames) -> Self {
        let layout = grid.layout.filter(|_| grid.settings.runs(Check::Race));
        Self {
            grid,
            index,
            rank: (index % grid.ranks) as usize,
            position: grid.position_of(index),
            is_checked: grid.settings.is_checked,
            steps: 0,
            last_loc: Loc::UNKNOWN,
            printed: Default::default(),
            messages: FxHashMap::default(),
            saturating_waves: 0,
            fenced_waves: 0,
            mbarriers: FxHashMap::default(),
            tensor_memory: TensorMemory::default(),
            cluster_barrier: ClusterBarrier::default(),
            faults: Faults::skipping(grid.settings.skipped),
            has_failed: false,
            is_stopped: false,
            races: layout.map(|layout| {
                Box::new(Races::new(index, grid.ranks, grid.settings.chip.wave_size, layout.extent().end))
            }),
            streams: (grid.is_host && grid.settings.is_checked).then(Box::default),
            suspects: Suspects::default(),
            // A second run would count everything again.
            tally: (grid.settings.profiler.is_some() && grid.replay.is_none()).then(Box::default),
            stored_marks: FxHashMap::default(),
            changes: 0,
            openings: 0,
            patience: MOST_PATIENCE,
            spare_frames,
            has_turn: grid.is_host,
        }
    }

    pub fn new_frame(&mut self, number: usize, lanes: Lanes) -> Frame {
        let function = &self.grid.code.program.functions[number];
        let spare = self.spare_frames.0.get_mut(&number).and_then(Vec::pop);
        let wave_size = self.grid.launch.threads().min(self.grid.settings.chip.wave_size as usize);
        let mut frame = spare.unwrap_or_else(|| Frame::new(number, function, wave_size));
        frame.marks.reset();
        frame.add(0, lanes, State::Ready);
        Frame { live: lanes, stack_depth: 0, registers: function.registers.iter().sum(), ..frame }
    }

    pub fn stop(&mut self, error: Diagnostic) {
        self.faults.report(Key::fatal(error.loc()), || error);
        self.has_failed = true;
        self.is_stopped = true;
    }

    /// `what` follows the name of the thread.
    pub fn trap(&mut self, loc: Loc, thread: usize, what: &str) {
        self.stop(loc.error(format_args!("{} {what}", self.grid.thread_name(self.index, thread))));
    }

    pub fn stop_at_step_limit(&mut self) {
        let who = self.grid.block_name(self.index);
        let limit = self.grid.settings.step_limit;
        let error = self.last_loc.error(format_args!("{who} has not ended within the step limit of {limit}"));
        self.stop(error.note("if it is not in an endless loop, raise the limit with --max-steps"));
    }

    /// Stops the block unless each of its threads can have this many registers.
    pub fn has_room_for(&mut self, registers: usize, loc: Loc, thread: usize) -> bool {
        let most = MOST_REGISTERS / self.grid.launch.threads().max(64);
        if registers > most {
            self.trap(
                loc,
                thread,
                &format!("holds more numbers than the limit of {most} for a block of this size"),
            );
        }
        registers <= most
    }

    /// Waits until all earlier blocks have had their turn, so that global atomics happen in one order on every run.
    pub fn take_turn(&mut self) {
        if !std::mem::replace(&mut self.has_turn, true)
            && let Some(history) = self.grid.turn.wait_for(self.index / self.grid.ranks, self.grid)
        {
            self.join_history(history);
        }
    }

    /// Checks what the block has done so far against the earlier ones. It then holds their history.
    fn join_history(&mut self, history: Box<History>) {
        let Some(races) = &mut self.races else { return };
        races.take_history(history);
        for conflict in std::mem::take(&mut races.conflicts) {
            self.suspect(&conflict, false);
        }
    }
}

/// What came of a turn for each wave of a cluster.
#[derive(Default)]
pub struct Round {
    pub is_busy: bool,
    pub has_opened: bool,
    pub is_polling: bool,
    /// A loop that polls is not proven to be stuck.
    pub may_end: bool,
    pub watches_global: bool,
}

impl Member<'_> {
    /// Gives each wave a turn, and then opens the barriers that it can.
    pub fn run(&mut self, memory: Memories<'_>, function: usize, arguments: &[u64], round: &mut Round) {
        let Self { block, waves, barriers } = self;
        let threads = block.grid.launch.threads();
        let wave_size = block.grid.settings.chip.wave_size as usize;
        let mut is_busy = false;
        for (number, first) in (0..threads).step_by(wave_size).enumerate() {
            // A wave that starts after another has ended can have its registers.
            if number == waves.len() {
                waves.push(Wave::new(block, function, first, wave_size.min(threads - first), arguments));
            }
            is_busy |= run_slice(block, &mut waves[number], memory);
            if block.is_stopped {
                return;
            }
        }
        let mut is_polling = false;
        for wave in waves.iter() {
            wave.polls(&mut |_, is_stuck, watch| {
                is_polling = true;
                round.may_end |= !is_stuck;
                round.watches_global |= watch.is_global;
            });
        }
        let has_opened = barriers.open(block, waves, memory, is_busy || is_polling);
        block.openings += u64::from(has_opened);
        round.is_busy |= is_busy;
        round.is_polling |= is_polling;
        round.has_opened |= has_opened;
    }
}

/// Gives whether the wave could go on.
fn run_slice(block: &mut Block<'_>, wave: &mut Wave, memory: Memories<'_>) -> bool {
    let limit = block.grid.settings.step_limit;
    let until = (block.steps + SLICE).min(limit);
    wave.wake();
    loop {
        match wave.run(block, memory, until) {
            Pause::Request(request, segment, lanes) => {
                let depth = wave.stack.len();
                match wave.step(block, memory, lanes, |step| stack_change(step, request, depth)) {
                    StackChange::Keep(depth) => wave.unwind_stack(depth),
                    StackChange::Push(bytes) => push(block, wave, bytes, segment.loc, lanes.lowest()),
                }
            }
            Pause::Waiting => return false,
            Pause::Yielded if block.steps >= limit && !block.is_stopped => {
                block.stop_at_step_limit();
                return false;
            }
            Pause::Yielded => {
                block.is_stopped |= block.grid.is_over();
                return true;
            }
        }
    }
}

fn push(block: &mut Block<'_>, wave: &mut Wave, bytes: u64, loc: Loc, lane: usize) {
    wave.stack_bytes = wave.stack_bytes.saturating_add(bytes.max(1));
    let fits = wave.stack_bytes <= MOST_STACK_BYTES;
    match fits.then(|| Allocation::new(bytes, wave.width, block.is_checked, loc)).flatten() {
        Some(allocation) => wave.stack.push(allocation),
        None => {
            let message = format!("overflows its stack, past the limit of {MOST_STACK_BYTES} bytes");
            block.trap(loc, wave.first_thread + lane, &message);
        }
    }
}

enum StackChange {
    Push(u64),
    Keep(usize),
}

/// Device code makes no request but those about its stack.
fn stack_change(step: &mut Step<'_, '_>, request: &Request, depth: usize) -> StackChange {
    match *request {
        Request::Allocate { bytes, result, .. } => {
            step.fill(result, |_, _| Space::Stack.start(depth));
            StackChange::Push(step.active.map(|lane| step.get(bytes, lane)).max().unwrap_or(0))
        }
        Request::MarkStack { result } => {
            step.fill(result, |_, _| depth as u64);
            StackChange::Keep(depth)
        }
        Request::UnwindStack { mark } => StackChange::Keep(step.get(mark, step.active.lowest()) as usize),
        Request::Free { .. } | Request::Register { .. } | Request::Launch(_) => StackChange::Keep(depth),
    }
}
