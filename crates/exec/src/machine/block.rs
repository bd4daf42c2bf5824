//! One block: its waves take turns until all have ended.

use lowtide_ir::{Diagnostic, Loc};
use rustc_hash::FxHashMap;

use super::Step;
use super::barrier::Barriers;
use super::frame::Frame;
use super::grid::Grid;
use super::wave::{Pause, Wave};
use crate::checks::faults::{Faults, Kind};
use crate::checks::races::Accesses;
use crate::checks::undefined::Origin;
use crate::memory::{Allocation, GlobalMemory, Memories, Space};
use crate::program::Request;

/// The steps that a wave takes before the next has a turn.
pub const SLICE: u64 = 1 << 21;
/// What NVIDIA allows a thread.
const MOST_STACK_BYTES: u64 = 512 << 10;
/// Those of all the threads of a block, which take 1 GiB.
const MOST_REGISTERS: usize = 1 << 27;

/// Frames that are not in use, by function and wave width.
pub type SpareFrames = FxHashMap<(usize, usize), Vec<Frame>>;

pub struct Block<'g> {
    pub grid: &'g Grid<'g>,
    pub index: u64,
    pub position: [u64; 3],
    pub steps: u64,
    pub last_loc: Loc,
    /// What has been printed, for each [`super::Stream`].
    pub printed: [Vec<u8>; 2],
    /// For each thread that is sending a `printf` in parts, its format and its arguments so far.
    pub messages: FxHashMap<usize, (Vec<u8>, Vec<u64>)>,
    pub faults: Faults,
    /// No later block counts.
    pub has_failed: bool,
    /// Nor does the rest of this one.
    pub is_stopped: bool,
    pub accesses: Option<Box<Accesses>>,
    /// For each byte that an undefined value was stored in, with its thread if it is private.
    pub stored_origins: FxHashMap<(u64, usize), Origin>,
    pub spinning: Spinning,
    pub spare_frames: SpareFrames,
    has_turn: bool,
}

/// Notices a loop that reads one value from one address again and again, and so waits for another thread.
#[derive(Default)]
pub struct Spinning {
    last: [[u64; 2]; 2],
    repeats: u32,
    has_spun: bool,
}

impl Spinning {
    pub fn saw(&mut self, reading: [u64; 2]) {
        self.repeats = if self.last.contains(&reading) { self.repeats + 1 } else { 0 };
        self.last = [reading, self.last[0]];
    }

    /// Lanes that overtake others are not reunited with them, so the first time takes much convincing.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.repeats >= if self.has_spun { 2 } else { 1000 }
    }

    pub fn take(&mut self) -> bool {
        let is_due = self.is_due();
        if is_due {
            (self.repeats, self.has_spun) = (0, true);
        }
        is_due
    }
}

impl<'g> Block<'g> {
    pub fn new(grid: &'g Grid<'g>, index: u64, spare_frames: SpareFrames) -> Self {
        let has_races = grid.settings.is_checked && !grid.is_host;
        Self {
            grid,
            index,
            position: crate::launch::position(index, grid.launch.grid),
            steps: 0,
            last_loc: Loc::UNKNOWN,
            printed: Default::default(),
            messages: FxHashMap::default(),
            faults: Faults::default(),
            has_failed: false,
            is_stopped: false,
            accesses: has_races
                .then(|| Box::new(Accesses::new(grid.launch.threads(), grid.settings.chip.wave_size))),
            stored_origins: FxHashMap::default(),
            spinning: Spinning::default(),
            spare_frames,
            has_turn: grid.is_host,
        }
    }

    #[inline]
    pub fn is_checked(&self) -> bool {
        self.grid.settings.is_checked
    }

    pub fn tick(&mut self) {
        self.accesses.iter_mut().for_each(|accesses| accesses.order.tick());
    }

    pub fn stop(&mut self, error: Diagnostic) {
        self.faults.report(Kind::Fatal.at(error.loc()), || error);
        (self.has_failed, self.is_stopped) = (true, true);
    }

    /// `what` follows the name of the thread.
    pub fn trap(&mut self, loc: Loc, thread: usize, what: &str) {
        self.stop(loc.error(format_args!("{} {what}", self.grid.thread_name(self.index, thread))));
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

    /// Waits until all earlier blocks have ended, so that global atomics happen in one order on every run.
    pub fn take_turn(&mut self, memories: Memories<'_>) {
        if std::mem::replace(&mut self.has_turn, true) {
            return;
        }
        let (grid, history) = (self.grid, self.grid.wait_for_turn(self.index));
        if let Some((accesses, history)) = self.accesses.as_mut().zip(history) {
            accesses
                .take_turn(history, |race| grid.report_race(&mut self.faults, memories, self.index, race));
        }
    }

    pub fn run(&mut self, memory: (&GlobalMemory, &[Allocation]), function: usize, arguments: &[u64]) {
        let (threads, wave_size) = (self.grid.launch.threads(), self.grid.settings.chip.wave_size as usize);
        let kernel = &self.grid.program.functions[function];
        if !self.has_room_for(kernel.registers, kernel.segments[0].loc, 0) {
            return;
        }
        let (mut waves, mut barriers) = (Vec::new(), Barriers::default());
        loop {
            let mut is_busy = false;
            for (number, first) in (0..threads).step_by(wave_size).enumerate() {
                // A wave that starts after another has ended can have its registers.
                if number == waves.len() {
                    waves.push(Wave::new(self, function, first, wave_size.min(threads - first), arguments));
                }
                is_busy |= self.run_slice(&mut waves[number], memory);
                if self.is_stopped {
                    return;
                }
            }
            if !barriers.open(self, &mut waves, memory, is_busy) && !is_busy {
                return;
            }
        }
    }

    /// Gives whether the wave could go on.
    fn run_slice(&mut self, wave: &mut Wave, memory: (&GlobalMemory, &[Allocation])) -> bool {
        let limit = self.grid.settings.step_limit;
        let until = (self.steps + SLICE).min(limit);
        loop {
            match wave.run(self, memory, until) {
                Pause::Request(request, segment, lanes) => {
                    let depth = wave.stack.len();
                    let change = wave.step(self, memory, lanes, |step| stack_change(step, request, depth));
                    self.change_stack(wave, change, segment.loc, lanes.lowest());
                }
                Pause::Waiting => return false,
                Pause::Yielded if self.steps >= limit && !self.is_stopped => {
                    let who = self.grid.block_name(self.index);
                    let error = self
                        .last_loc
                        .error(format_args!("{who} has not ended within the step limit of {limit}"));
                    self.stop(
                        error.note("if it is not in an endless loop, raise the limit with --max-steps"),
                    );
                    return false;
                }
                Pause::Yielded => {
                    self.is_stopped |= self.grid.is_over();
                    return true;
                }
            }
        }
    }

    fn change_stack(&mut self, wave: &mut Wave, change: StackChange, loc: Loc, lane: usize) {
        match change {
            StackChange::Keep(depth) => wave.unwind_stack(depth),
            StackChange::Push(bytes) => {
                wave.stack_bytes = wave.stack_bytes.saturating_add(bytes.max(1));
                let fits = wave.stack_bytes <= MOST_STACK_BYTES;
                match fits.then(|| Allocation::new(bytes, wave.width, self.is_checked(), loc)).flatten() {
                    Some(allocation) => wave.stack.push(allocation),
                    None => {
                        let message =
                            format!("overflows its stack, past the limit of {MOST_STACK_BYTES} bytes");
                        self.trap(loc, wave.first_thread + lane, &message);
                    }
                }
            }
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
        Request::Free { .. } | Request::Launch(_) => StackChange::Keep(depth),
    }
}
