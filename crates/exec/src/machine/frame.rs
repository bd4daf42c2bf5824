//! One call of a wave: its registers, and the paths that its lanes have parted onto.

use super::Lanes;
use super::block::Block;
use crate::checks::undefined::Undefined;
use crate::program::{Function, Register};

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// It was spinning, and lets the others go first.
    Yielded,
    Meeting,
    AtBarrier,
}

/// Lanes that are at one place. One that waits is past the instructions of its segment.
#[derive(Clone, Copy)]
pub struct Path {
    pub segment: usize,
    pub lanes: Lanes,
    pub state: State,
}

/// The registers of one call. They are kept for later calls, with the constants in place.
pub struct Frame {
    pub function: usize,
    pub values: Vec<u64>,
    pub undefined: Undefined,
    pub paths: Vec<Path>,
    /// The lanes that have not returned.
    pub live: Lanes,
    /// The segment of the caller that made the call.
    pub called_from: usize,
    pub stack_depth: usize,
    /// Those of one thread, in this call and the ones that led to it.
    pub registers: usize,
}

impl Frame {
    pub fn new(
        block: &mut Block<'_>,
        function: usize,
        width: usize,
        lanes: Lanes,
        called_from: usize,
    ) -> Self {
        let Function { registers, constants, .. } = &block.grid.program.functions[function];
        let spare = block.spare_frames.get_mut(&(function, width)).and_then(Vec::pop);
        let mut frame = spare.unwrap_or_else(|| {
            let mut values = vec![0; registers * width];
            constants
                .iter()
                .for_each(|&(register, value)| values[register.0 as usize * width..][..width].fill(value));
            Self {
                function,
                values,
                undefined: Undefined::default(),
                paths: Vec::new(),
                live: lanes,
                called_from,
                stack_depth: 0,
                registers: *registers,
            }
        });
        frame.undefined.clear();
        frame.paths.push(Path { segment: 0, lanes, state: State::Ready });
        Self { live: lanes, called_from, stack_depth: 0, registers: *registers, ..frame }
    }

    /// Takes the lanes that go next: those at the earliest place, and on one that waits for others last of all.
    pub fn next_path(&mut self) -> Option<(usize, Lanes)> {
        if let [Path { segment, lanes, state: State::Ready }] = self.paths[..] {
            self.paths.clear();
            return Some((segment, lanes));
        }
        let rank = |path: &&Path| (path.state as u8, path.segment);
        let Path { segment, state, .. } =
            *self.paths.iter().filter(|path| path.state != State::AtBarrier).min_by_key(rank)?;
        Some((segment + usize::from(state == State::Meeting), self.take(segment, state)))
    }

    pub fn take(&mut self, segment: usize, state: State) -> Lanes {
        let runs = |state| matches!(state, State::Ready | State::Yielded);
        let joins = |path: &mut Path| {
            path.segment == segment && (path.state == state || (runs(path.state) && runs(state)))
        };
        self.paths.extract_if(.., joins).fold(Lanes(0), |lanes, path| lanes | path.lanes)
    }

    pub fn add(&mut self, segment: usize, lanes: Lanes, state: State) {
        if !lanes.is_empty() {
            self.paths.push(Path { segment, lanes, state });
        }
    }

    pub fn receive(
        &mut self,
        targets: &[Register],
        from: &Frame,
        sources: &[Register],
        width: usize,
        lanes: Lanes,
    ) {
        for (&target, &source) in targets.iter().zip(sources) {
            for lane in lanes {
                self.values[target.0 as usize * width + lane] = from.values[source.0 as usize * width + lane];
                self.undefined.set(target, lane, from.undefined.origin(source, lane));
            }
        }
    }
}
