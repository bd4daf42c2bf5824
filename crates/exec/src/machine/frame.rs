//! One call of a wave: its registers, and the paths that its lanes have diverged onto.

use super::polling::Watch;
use crate::checks::marks::Marks;
use crate::program::registers::{Active, RegisterFile};
use crate::program::{Function, Lanes, Register};

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// It waits in a loop for memory to change. With `is_stuck`, nothing else can end the loop.
    Polling {
        is_stuck: bool,
        watch: Watch,
    },
    Meeting,
    AtBarrier,
}

/// Lanes that are at one place. One that is meeting or at a barrier is past the instructions of its segment.
#[derive(Clone, Copy)]
pub struct Path {
    pub segment: usize,
    pub lanes: Lanes,
    pub state: State,
}

/// The registers of one call. They are kept for later calls, with the constants in place.
pub struct Frame {
    pub function: usize,
    pub file: RegisterFile,
    pub marks: Marks,
    pub paths: Vec<Path>,
    /// Calls from this one whose lanes are polling, while the others go on.
    pub parked: Vec<Frame>,
    /// The lanes that have not returned.
    pub live: Lanes,
    /// The segment of the caller that made the call.
    pub called_from: usize,
    pub stack_depth: usize,
    /// Those of one thread, in this call and the ones that led to it.
    pub registers: usize,
}

impl Frame {
    pub fn new(number: usize, function: &Function, wave_size: usize) -> Self {
        let mut file = RegisterFile::new(function.registers, wave_size);
        for &(register, value) in &function.constants {
            file.set_all(register, value, Active { lanes: Lanes::first(wave_size), is_whole: true });
        }
        Self {
            function: number,
            file,
            marks: Marks::default(),
            paths: Vec::new(),
            parked: Vec::new(),
            live: Lanes(0),
            called_from: 0,
            stack_depth: 0,
            registers: 0,
        }
    }

    /// Takes the lanes that go next, which are those at the earliest place.
    pub fn next_path(&mut self) -> Option<(usize, Lanes)> {
        if let [Path { segment, lanes, state: State::Ready }] = self.paths[..] {
            self.paths.clear();
            return Some((segment, lanes));
        }
        let segment =
            self.paths.iter().filter(|path| path.state == State::Ready).map(|path| path.segment).min()?;
        Some((segment, self.take(segment, State::Ready)))
    }

    pub fn take(&mut self, segment: usize, state: State) -> Lanes {
        let taken = self.paths.extract_if(.., |path| path.segment == segment && path.state == state);
        taken.fold(Lanes(0), |lanes, path| lanes | path.lanes)
    }

    pub fn add(&mut self, segment: usize, lanes: Lanes, state: State) {
        if !lanes.is_empty() {
            self.paths.push(Path { segment, lanes, state });
        }
    }

    pub fn is_ready(&self) -> bool {
        self.paths.iter().any(|path| path.state == State::Ready) || self.parked.iter().any(Self::is_ready)
    }

    /// Visits the lanes that are polling, with whether they are stuck.
    pub fn polls(&self, visit: &mut dyn FnMut(Lanes, bool, Watch)) {
        for path in &self.paths {
            if let State::Polling { is_stuck, watch } = path.state {
                visit(path.lanes, is_stuck, watch);
            }
        }
        self.parked.iter().for_each(|frame| frame.polls(visit));
    }

    pub fn is_polling(&self) -> bool {
        self.paths.iter().any(|path| matches!(path.state, State::Polling { .. })) || !self.parked.is_empty()
    }

    pub fn wake(&mut self) {
        for path in self.paths.iter_mut().filter(|path| matches!(path.state, State::Polling { .. })) {
            path.state = State::Ready;
        }
        self.parked.iter_mut().for_each(Self::wake);
    }

    pub fn receive(&mut self, targets: &[Register], from: &Frame, sources: &[Register], lanes: Lanes) {
        let active = Active { lanes, is_whole: lanes == self.live };
        for (&target, &source) in targets.iter().zip(sources) {
            match from.file.uniform(source) {
                Some(value) => self.file.set_all(target, value, active),
                None => self.file.write(target, &from.file.read(source), active),
            }
            self.marks.clear(target, lanes);
            for lane in from.marks.lanes(source) & lanes {
                self.marks.set(target, lane, from.marks.get(source, lane));
            }
        }
    }
}
