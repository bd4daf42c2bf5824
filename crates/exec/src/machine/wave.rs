//! One wave: running its lanes along their paths, and through calls and meetings.

use super::Step;
use super::block::Block;
use super::frame::{Frame, Path, State};
use super::interpreter::run_together;
use super::polling::{Poll, Watch};
use crate::checks::faults::Check;
use crate::memory::{Allocation, Memories, Space, index_of};
use crate::order::View;
use crate::program::registers::Active;
use crate::program::{Barrier, End, Lanes, Meeting, Register, Request, Segment};

const DEEPEST_CALLS: usize = 10_000;

pub struct Wave {
    pub first_thread: usize,
    pub width: usize,
    pub stack: Vec<Allocation>,
    pub stack_bytes: u64,
    frames: Vec<Frame>,
    poll: Poll,
}

/// Why a wave gives way.
pub enum Pause<'g> {
    /// All its lanes have ended, are at barriers, or are polling.
    Waiting,
    /// It has had its share of steps.
    Yielded,
    Request(&'g Request, &'g Segment, Lanes),
}

/// Lanes that are waiting at a barrier.
#[derive(Clone, Copy)]
pub struct Arrival<'g> {
    pub wave: usize,
    pub segment: &'g Segment,
    pub barrier: &'g Barrier,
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
        let lanes = Lanes::first(width);
        let mut frame = block.new_frame(function, lanes);
        for (&parameter, &value) in
            block.grid.code.program.functions[function].parameters.iter().zip(arguments)
        {
            frame.file.set_all(parameter, value, Active { lanes, is_whole: true });
        }
        Self {
            first_thread,
            width,
            stack: Vec::new(),
            stack_bytes: 0,
            frames: vec![frame],
            poll: Poll::default(),
        }
    }

    /// Gives `work` some lanes of the innermost call. The wave must not have ended.
    #[inline]
    pub fn step<'g, T>(
        &mut self,
        block: &mut Block<'g>,
        memory: Memories<'_>,
        active: Lanes,
        work: impl FnOnce(&mut Step<'_, 'g>) -> T,
    ) -> T {
        let Frame { file, marks, live, .. } =
            self.frames.last_mut().expect("a wave that has ended is not stepped");
        work(&mut Step {
            file,
            width: self.width,
            active,
            live: *live,
            first_thread: self.first_thread,
            marks,
            memories: Memories { stack: &self.stack, ..memory },
            poll: &mut self.poll,
            block,
        })
    }

    /// Runs until the block has taken `until` steps, if nothing stops the wave before.
    pub fn run<'g>(&mut self, block: &mut Block<'g>, memory: Memories<'_>, until: u64) -> Pause<'g> {
        let functions = &block.grid.code.program.functions;
        let lanes_run_apart = block.grid.settings.chip.schedules_lanes_apart();
        while let Some(frame) = self.frames.last_mut() {
            if block.steps >= until || block.is_stopped {
                return Pause::Yielded;
            }
            if !lanes_run_apart && frame.is_polling() {
                break;
            }
            let Some((at, lanes)) = frame.next_path() else {
                if self.unblock(block, memory) {
                    continue;
                }
                break;
            };
            let segments = &functions[frame.function].segments;
            let mut paths = std::mem::take(&mut frame.paths);
            let last =
                self.step(block, memory, lanes, |step| run_together(step, segments, at, &mut paths, until));
            self.frame().paths = paths;
            if let Some(pause) = last.and_then(|at| self.end(block, &segments[at], at, lanes)) {
                return pause;
            }
        }
        Pause::Waiting
    }

    /// For when no path of the innermost call is ready. Gives whether any lane can go on.
    fn unblock(&mut self, block: &mut Block<'_>, memory: Memories<'_>) -> bool {
        let [callers @ .., frame] = &mut self.frames[..] else { return false };
        if let Some(position) = frame.parked.iter().position(Frame::is_ready) {
            let callee = frame.parked.swap_remove(position);
            self.frames.push(callee);
        } else if frame.is_polling() {
            if !callers.iter().any(Frame::is_ready) {
                return false;
            }
            let callee = self.frames.pop();
            self.frame().parked.extend(callee);
        } else if frame.paths.is_empty() {
            // A parked call may have its variables further up the stack.
            let depth = callers.iter().all(|caller| caller.parked.is_empty()).then_some(frame.stack_depth);
            self.unwind_stack(depth.unwrap_or(usize::MAX));
            self.frames.pop().into_iter().for_each(|frame| block.spare_frames.keep(frame));
        } else {
            return self.end_meeting(block, memory);
        }
        true
    }

    pub fn unwind_stack(&mut self, depth: usize) {
        let dropped = self.stack.drain(depth.min(self.stack.len())..);
        self.stack_bytes -= dropped.map(|allocation| allocation.size.max(1)).sum::<u64>();
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a wave that has ended is not stepped")
    }

    pub fn has_ended(&self) -> bool {
        self.frames.is_empty()
    }

    pub fn unended(&self) -> Lanes {
        self.frames.first().map_or(Lanes(0), |frame| frame.live)
    }

    /// Whether any of its lanes polls or is at a barrier.
    pub fn is_waiting(&self, block: &Block<'_>) -> bool {
        let mut is_polling = false;
        self.polls(&mut |_, _, _| is_polling = true);
        is_polling || self.arrivals(block).next().is_some()
    }

    pub fn wake(&mut self) {
        self.frames.iter_mut().for_each(Frame::wake);
    }

    /// Visits the lanes that are polling, with whether they are stuck.
    pub fn polls(&self, visit: &mut dyn FnMut(Lanes, bool, Watch)) {
        self.frames.iter().for_each(|frame| frame.polls(visit));
    }

    /// Whether lanes could run if those that are polling let them.
    pub fn holds_lanes_back(&self) -> bool {
        self.frames.iter().any(Frame::is_ready)
    }

    /// Deals with the end of a segment that is no branch.
    fn end<'g>(
        &mut self,
        block: &mut Block<'g>,
        segment: &'g Segment,
        at: usize,
        lanes: Lanes,
    ) -> Option<Pause<'g>> {
        let functions = &block.grid.code.program.functions;
        match &segment.end {
            End::Jump(_) | End::Latch { .. } | End::Branch { .. } | End::Switch { .. } => {}
            End::Call { callee, arguments, .. } => {
                let file = &self.frame().file;
                let target = file.get(*callee, lanes.lowest());
                let callers = lanes.having(|lane| file.get(*callee, lane) == target);
                self.frame().add(at, lanes - callers, State::Ready);
                self.call(block, segment, at, target, arguments, callers);
            }
            End::Return(values) => {
                self.poll.note_effect();
                self.frame().live = self.frame().live - lanes;
                if let [.., caller, callee] = &mut self.frames[..]
                    && let End::Call { results, .. } =
                        &functions[caller.function].segments[callee.called_from].end
                {
                    caller.receive(results, callee, values, lanes);
                    caller.add(callee.called_from + 1, lanes, State::Ready);
                }
            }
            End::Exit => self.frames.iter_mut().for_each(|frame| frame.live = frame.live - lanes),
            End::Meet { members, kind } => {
                let frame = self.frame();
                let here = frame.take(at, State::Meeting) | lanes;
                if (named_lanes(frame, *members, here) - here).is_empty() {
                    self.pass_meeting(block, &[(at, here, *members)], *kind);
                } else {
                    frame.add(at, here, State::Meeting);
                }
            }
            End::Barrier(barrier) => {
                let frame = self.frame();
                match barrier.condition.map(|condition| frame.file.get(condition, lanes.lowest())) {
                    Some(0) => frame.add(at + 1, lanes, State::Ready),
                    _ => frame.add(at, lanes, State::AtBarrier),
                }
            }
            End::Request(request) => {
                self.frame().add(at + 1, lanes, State::Ready);
                return Some(Pause::Request(request, segment, lanes));
            }
            End::Trap(what) => block.trap(segment.loc, self.first_thread + lanes.lowest(), what),
            End::Unmodelled(error) => block.stop(error.clone().for_refusal()),
        }
        None
    }

    fn call(
        &mut self,
        block: &mut Block<'_>,
        segment: &Segment,
        at: usize,
        target: u64,
        arguments: &[Register],
        lanes: Lanes,
    ) {
        let thread = self.first_thread + lanes.lowest();
        let number = index_of(target);
        let function =
            block.grid.code.program.functions.get(number).filter(|_| target == Space::Code.start(number));
        let Some(function) = function else {
            return block.trap(segment.loc, thread, "calls an address that is no function");
        };
        if self.frames.len() >= DEEPEST_CALLS {
            let message = format!("overflows its stack, with calls past the limit of {DEEPEST_CALLS} deep");
            return block.trap(segment.loc, thread, &message);
        }
        let registers = self.frame().registers + function.registers.iter().sum::<usize>();
        if block.has_room_for(registers, segment.loc, thread) {
            let mut callee = block.new_frame(number, lanes);
            callee.receive(&function.parameters, self.frame(), arguments, lanes);
            self.frames.push(Frame { called_from: at, stack_depth: self.stack.len(), registers, ..callee });
        }
    }

    /// Lets lanes go on from where they meet. Each item has a segment, its lanes, and the register of their masks.
    fn pass_meeting(&mut self, block: &mut Block<'_>, parties: &[(usize, Lanes, Register)], kind: Meeting) {
        let wave = self.first_thread / block.grid.settings.chip.wave_size as usize;
        let unended = self.frames[0].live;
        let frame = self.frame();
        parties.iter().for_each(|&(at, lanes, _)| frame.add(at + 1, lanes, State::Ready));
        let Some(races) = block.races.as_mut().filter(|_| kind == Meeting::Sync) else { return };
        let present = parties.iter().fold(Lanes(0), |all, party| all | party.1);
        let mask = |lane: usize| {
            parties.iter().find(|party| party.1.has(lane)).map(|party| frame.file.get(party.2, lane))
        };
        let mut left = present;
        while !left.is_empty() {
            let together = left.having(|lane| mask(lane) == mask(left.lowest()));
            left = left - together;
            if together == unended {
                races.order.meet(wave);
            } else {
                let mut meeting = View::default();
                races.order.arrive(wave, Some(together), &mut meeting);
                races.order.leave(wave, Some(together), &meeting);
            }
        }
    }

    /// No more lanes can come to any meeting. Those with one mask meet, even at different instructions.
    fn end_meeting(&mut self, block: &mut Block<'_>, memory: Memories<'_>) -> bool {
        let frame = self.frame();
        let segments = &block.grid.code.program.functions[frame.function].segments;
        let meeting = |path: &Path| match segments[path.segment].end {
            End::Meet { members, kind } if path.state == State::Meeting => {
                Some((*path, members, kind, named_lanes(frame, members, path.lanes)))
            }
            _ => None,
        };
        let meetings: Vec<_> = frame.paths.iter().filter_map(meeting).collect();
        let missing = |&(_, _, kind, named): &(Path, Register, Meeting, Lanes)| {
            meetings
                .iter()
                .filter(|other| (other.2, other.3) == (kind, named))
                .fold(named, |left, other| left - other.0.lanes)
        };
        let Some(first) =
            meetings.iter().min_by_key(|meeting| (!missing(meeting).is_empty(), meeting.0.segment))
        else {
            return false;
        };
        let (Path { segment, lanes, .. }, _, kind, named) = *first;
        let joins = |other: &&(Path, Register, Meeting, Lanes)| {
            other.0.segment == segment || (kind != Meeting::Gather && (other.2, other.3) == (kind, named))
        };
        let parties: Vec<_> = meetings
            .iter()
            .filter(joins)
            .map(|&(path, members, ..)| (path.segment, path.lanes, members))
            .collect();
        parties.iter().for_each(|party| _ = frame.take(party.0, State::Meeting));
        let absent = missing(first);
        if block.is_checked && kind != Meeting::Gather && !absent.is_empty() {
            let elsewhere = frame
                .paths
                .iter()
                .find(|path| path.lanes.has(absent.lowest()))
                .map(|path| segments[path.segment].loc);
            let loc = segments[segment].loc;
            self.step(block, memory, lanes, |step| {
                step.report_at(Check::Divergence.at(loc), lanes.lowest(), 0, |who, _| {
                    let error = loc.error(format_args!(
                        "divergent wave: {who} waits for the lanes of its mask, and those of {:#010x} never come",
                        absent.0
                    ));
                    let note = format_args!("lane {} waits here instead", absent.lowest());
                    elsewhere.into_iter().fold(error, |error, place| error.note_at(place, note))
                });
            });
        }
        self.pass_meeting(block, &parties, kind);
        true
    }

    pub fn arrivals<'g>(&self, block: &Block<'g>) -> impl Iterator<Item = Arrival<'g>> {
        let functions = &block.grid.code.program.functions;
        let wave = self.first_thread / block.grid.settings.chip.wave_size as usize;
        self.frames.last().into_iter().flat_map(move |frame| {
            frame.paths.iter().filter(|path| path.state == State::AtBarrier).filter_map(move |path| {
                let segment = &functions[frame.function].segments[path.segment];
                let End::Barrier(barrier) = &segment.end else { return None };
                Some(Arrival { wave, segment, barrier, lanes: path.lanes })
            })
        })
    }

    pub fn pass_barrier(&mut self, lanes: Lanes) {
        self.poll.note_effect();
        for path in self.frame().paths.iter_mut().filter(|path| path.lanes == lanes) {
            path.segment += 1;
            path.state = State::Ready;
        }
    }
}

/// The lanes of this call that the masks of `lanes` name.
fn named_lanes(frame: &Frame, masks: Register, lanes: Lanes) -> Lanes {
    let named = frame
        .file
        .uniform(masks)
        .unwrap_or_else(|| lanes.map(|lane| frame.file.get(masks, lane)).fold(0, |all, mask| all | mask));
    Lanes(named) & frame.live
}
