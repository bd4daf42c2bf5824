//! One wave: running its lanes along their paths, and through calls.

use std::cell::Cell;

use super::block::Block;
use super::frame::{Frame, Path, State};
use super::step::GROUP;
use super::{Lanes, Step};
use crate::memory::{Allocation, GlobalMemory, Memories, Space, index_of};
use crate::program::{Barrier, Edge, End, Request, Segment};

const DEEPEST_CALLS: usize = 10_000;

pub struct Wave {
    pub first_thread: usize,
    pub width: usize,
    pub stack: Vec<Allocation>,
    pub stack_bytes: u64,
    frames: Vec<Frame>,
}

/// Why a wave gives way.
pub enum Pause<'g> {
    /// All its lanes have ended or are at barriers.
    Waiting,
    /// It has had its share of steps, or is spinning.
    Yielded,
    Request(&'g Request, &'g Segment, Lanes),
}

/// Lanes that are waiting at a barrier.
pub struct Arrival<'g> {
    pub segment: &'g Segment,
    pub barrier: Barrier,
    pub lanes: Lanes,
}

impl Wave {
    pub fn new(
        block: &mut Block<'_>,
        function: usize,
        first_thread: usize,
        width: usize,
        arguments: &[u64],
    ) -> Self {
        let mut frame = Frame::new(block, function, width, Lanes::first(width), 0);
        for (parameter, &value) in block.grid.program.functions[function].parameters.iter().zip(arguments) {
            frame.values[parameter.0 as usize * width..][..width].fill(value);
        }
        Self { first_thread, width, stack: Vec::new(), stack_bytes: 0, frames: vec![frame] }
    }

    /// Gives `work` some lanes of the innermost call. The wave must not have ended.
    pub fn step<'g, T>(
        &mut self,
        block: &mut Block<'g>,
        (global, workgroup): (&GlobalMemory, &[Allocation]),
        active: Lanes,
        work: impl FnOnce(&mut Step<'_, 'g>) -> T,
    ) -> T {
        let Frame { values, undefined, live, .. } =
            self.frames.last_mut().expect("a wave that has ended is not stepped");
        work(&mut Step {
            values: Cell::from_mut(&mut values[..]).as_slice_of_cells(),
            width: self.width,
            active,
            is_dense: active == *live && active.size() * 4 > self.width && self.width.is_multiple_of(GROUP),
            first_thread: self.first_thread,
            undefined,
            memories: Memories::new(global, workgroup, &self.stack),
            block,
        })
    }

    /// Runs until the block has taken `until` steps, if nothing stops the wave before.
    pub fn run<'g>(
        &mut self,
        block: &mut Block<'g>,
        memory: (&GlobalMemory, &[Allocation]),
        until: u64,
    ) -> Pause<'g> {
        let program = block.grid.program;
        while let Some(frame) = self.frames.last_mut() {
            if block.steps >= until || block.is_stopped {
                return Pause::Yielded;
            }
            let Some((mut at, lanes)) = frame.next_path() else {
                if !frame.paths.is_empty() {
                    break;
                }
                let depth = frame.stack_depth;
                self.unwind_stack(depth);
                let spare = self.frames.pop().into_iter();
                spare.for_each(|frame| {
                    block.spare_frames.entry((frame.function, self.width)).or_default().push(frame)
                });
                continue;
            };
            let (segments, mut paths) =
                (&program.functions[frame.function].segments, std::mem::take(&mut frame.paths));
            let has_branched = self
                .step(block, memory, lanes, |step| run_together(step, segments, &mut at, &mut paths, until));
            self.frame().paths = paths;
            if let Some(pause) =
                (!has_branched).then(|| self.end(block, memory, &segments[at], at, lanes)).flatten()
            {
                return pause;
            }
            if block.spinning.take() {
                self.let_others_go_first(block, lanes);
                return Pause::Yielded;
            }
        }
        Pause::Waiting
    }

    pub fn unwind_stack(&mut self, depth: usize) {
        let dropped = self.stack.drain(depth.min(self.stack.len())..);
        self.stack_bytes -= dropped.map(|allocation| allocation.size.max(1)).sum::<u64>();
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a wave that has ended is not stepped")
    }

    /// Only NVIDIA's lanes make progress while others of their wave spin.
    fn let_others_go_first(&mut self, block: &Block<'_>, lanes: Lanes) {
        if !block.grid.settings.chip.schedules_lanes_apart() {
            return;
        }
        let paths = &mut self.frame().paths;
        let earliest =
            paths.iter().filter(|path| path.state == State::Ready && !(path.lanes & lanes).is_empty());
        let spinning = earliest.map(|path| path.segment).min();
        for path in paths {
            path.state = match path.state {
                State::Ready if Some(path.segment) == spinning => State::Yielded,
                State::Yielded => State::Ready,
                state => state,
            };
        }
    }

    /// Deals with the end of a segment that is no branch.
    fn end<'g>(
        &mut self,
        block: &mut Block<'g>,
        memory: (&GlobalMemory, &[Allocation]),
        segment: &'g Segment,
        at: usize,
        lanes: Lanes,
    ) -> Option<Pause<'g>> {
        let (functions, width, first) = (&block.grid.program.functions, self.width, lanes.lowest());
        match &segment.end {
            End::Jump(_) | End::Branch { .. } | End::Switch { .. } => {}
            End::Call { callee, arguments, .. } => {
                let (target, callers) = self.step(block, memory, lanes, |step| {
                    let target = step.get(*callee, first);
                    (target, step.lanes_where([*callee], |[callee]| callee == target))
                });
                let function = index_of(target);
                if target != Space::Code.start(function) || function >= functions.len() {
                    block.trap(
                        segment.loc,
                        self.first_thread + first,
                        "calls an address that is no function",
                    );
                } else if self.frames.len() >= DEEPEST_CALLS {
                    let message =
                        format!("overflows its stack, with calls past the limit of {DEEPEST_CALLS} deep");
                    block.trap(segment.loc, self.first_thread + first, &message);
                } else if let registers = self.frame().registers + functions[function].registers
                    && block.has_room_for(registers, segment.loc, self.first_thread + first)
                {
                    let (mut new, caller) = (Frame::new(block, function, width, callers, at), self.frame());
                    new.receive(&functions[function].parameters, caller, arguments, width, callers);
                    caller.add(at, lanes - callers, State::Ready);
                    self.frames.push(Frame { stack_depth: self.stack.len(), registers, ..new });
                }
            }
            End::Return(values) => {
                self.frame().live = self.frame().live - lanes;
                if let [.., caller, callee] = &mut self.frames[..]
                    && let End::Call { results, .. } =
                        &functions[caller.function].segments[callee.called_from].end
                {
                    caller.receive(results, callee, values, width, lanes);
                    caller.add(callee.called_from + 1, lanes, State::Ready);
                }
            }
            End::Exit => self.frames.iter_mut().for_each(|frame| frame.live = frame.live - lanes),
            End::Meet { members } => {
                let wanted = self.step(block, memory, lanes, |step| {
                    lanes.map(|lane| step.get(*members, lane)).fold(0, |all, mask| all | mask)
                });
                let frame = self.frame();
                match frame.take(at, State::Meeting) | lanes {
                    here if ((Lanes(wanted) & frame.live) - here).is_empty() => {
                        frame.add(at + 1, here, State::Ready)
                    }
                    here => frame.add(at, here, State::Meeting),
                }
            }
            End::Barrier(_) => self.frame().add(at, lanes, State::AtBarrier),
            End::Request(request) => {
                self.frame().add(at + 1, lanes, State::Ready);
                return Some(Pause::Request(request, segment, lanes));
            }
            End::Trap(what) => block.trap(segment.loc, self.first_thread + first, what),
            End::Unmodelled(error) => block.stop(error.clone()),
        }
        None
    }

    pub fn arrivals<'g>(&self, block: &Block<'g>) -> impl Iterator<Item = Arrival<'g>> {
        let functions = &block.grid.program.functions;
        self.frames.last().into_iter().flat_map(move |frame| {
            frame.paths.iter().filter(|path| path.state == State::AtBarrier).filter_map(|path| {
                let segment = &functions[frame.function].segments[path.segment];
                let End::Barrier(barrier) = segment.end else { return None };
                Some(Arrival { segment, barrier, lanes: path.lanes })
            })
        })
    }

    pub fn pass_barrier(&mut self, lanes: Lanes) {
        for path in self.frame().paths.iter_mut().filter(|path| path.lanes == lanes) {
            (path.segment, path.state) = (path.segment + 1, State::Ready);
        }
    }
}

/// Runs segments for as long as the lanes stay together and are the next to go. Unless they end at a branch, which
/// adds them to `paths`, `at` is left at the segment whose end is still to be dealt with.
fn run_together(
    step: &mut Step<'_, '_>,
    segments: &[Segment],
    at: &mut usize,
    paths: &mut Vec<Path>,
    until: u64,
) -> bool {
    let (lanes, count) = (step.active, step.active.size() as u64);
    let others = paths.iter().filter(|path| matches!(path.state, State::Ready | State::Yielded));
    let next_other = others.map(|path| path.segment).min().unwrap_or(usize::MAX);
    loop {
        let segment = &segments[*at];
        segment.instructions.iter().for_each(|instruction| instruction(step));
        step.block.steps += (segment.instructions.len() as u64 + 1) * count;
        step.block.last_loc = segment.loc;
        let edge = match &segment.end {
            End::Jump(edge) => edge,
            End::Branch { condition, if_true, if_false } => {
                step.require_defined(*condition, segment.loc, "to choose a branch");
                match step.lanes_where([*condition], |[condition]| condition & 1 != 0) {
                    Lanes(0) => if_false,
                    taken if taken == lanes => if_true,
                    taken => return part(step, [(if_true, taken), (if_false, lanes - taken)], paths),
                }
            }
            End::Switch { value, cases, default } => {
                step.require_defined(*value, segment.loc, "to choose a branch");
                let (mut left, mut ways) = (lanes, Vec::new());
                while !left.is_empty() {
                    let chosen = step.get(*value, left.lowest());
                    let case = cases.binary_search_by_key(&chosen, |case| case.0);
                    let taken = step.lanes_where([*value], |[value]| value == chosen);
                    ways.push((case.map_or(default, |case| &cases[case].1), taken));
                    left = left - taken;
                }
                return part(step, ways, paths);
            }
            _ => return false,
        };
        edge.moves.iter().for_each(|&(target, source)| step.copy(target, source));
        if edge.target >= next_other || step.block.steps >= until || step.block.spinning.is_due() {
            paths.push(Path { segment: edge.target, lanes, state: State::Ready });
            return true;
        }
        *at = edge.target;
    }
}

fn part<'e>(
    step: &mut Step<'_, '_>,
    ways: impl IntoIterator<Item = (&'e Edge, Lanes)>,
    paths: &mut Vec<Path>,
) -> bool {
    for (edge, lanes) in ways {
        (step.active, step.is_dense) = (lanes, false);
        edge.moves.iter().for_each(|&(target, source)| step.copy(target, source));
        paths.push(Path { segment: edge.target, lanes, state: State::Ready });
    }
    true
}
