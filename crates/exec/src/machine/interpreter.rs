//! The inner loop: segment after segment, for lanes that stay together.

use multiversion::multiversion;

use super::Step;
use super::frame::{Path, State};
use crate::program::opcodes::Engine;
use crate::program::registers::{Active, Operand, RegisterFile, Word};
use crate::program::{Edge, End, Instruction, Lanes, Register, Segment};

struct Compute<'f>(&'f mut RegisterFile, Register, &'f [Register; 3], Active);

impl Engine for Compute<'_> {
    type Outcome = ();

    #[inline(always)]
    fn run<A: Operand, B: Operand, C: Operand, R: Word>(self, row: impl Fn(A, B, C) -> R) {
        self.0.map(self.1, *self.2, self.3, row);
    }
}

struct Search<'f>(&'f mut RegisterFile, &'f [Register; 3], Lanes);

impl Engine for Search<'_> {
    type Outcome = Lanes;

    #[inline(always)]
    fn run<A: Operand, B: Operand, C: Operand, R: Word>(self, row: impl Fn(A, B, C) -> R) -> Lanes {
        self.0.lanes_where(
            *self.1,
            self.2,
            #[inline(always)]
            |a, b, c| row(a, b, c).bits() != 0,
        )
    }
}

/// Runs segments from `at` for as long as the lanes stay together and are the next to go. Gives the segment whose end
/// is still to be dealt with, unless they stopped at a branch, which adds them to `paths`.
#[multiversion(targets(
    "x86_64+avx2+fma+bmi2+popcnt+avx512f+avx512bw+avx512dq+avx512vl",
    "x86_64+avx2+fma+bmi2+popcnt"
))]
pub fn run_together(
    step: &mut Step,
    segments: &[Segment],
    mut at: usize,
    paths: &mut Vec<Path>,
    until: u64,
) -> Option<usize> {
    let routines = &step.block.grid.code.routines[..];
    let is_checked = step.block.is_checked;
    let lanes = step.active;
    let active = step.only(lanes);
    let count = lanes.size() as u64;
    let others = paths.iter().filter(|path| path.state == State::Ready);
    let next_other = others.map(|path| path.segment).min().unwrap_or(usize::MAX);
    loop {
        let segment = &segments[at];
        for instruction in &segment.instructions {
            // Each `match` here has three cases at most, so that it is no indirect jump.
            match *instruction {
                Instruction::Compute { opcode, output, ref inputs } => {
                    opcode.dispatch(Compute(step.file, output, inputs, active));
                    if is_checked && !step.marks.is_empty() {
                        step.marks.follow(step.file, opcode, output, *inputs, lanes);
                    }
                }
                Instruction::Guard { test, ref inputs, routine } => {
                    if !test.dispatch(Search(step.file, inputs, lanes)).is_empty() {
                        routines[routine.0 as usize](step);
                    }
                }
                Instruction::Load { ref terms, ref access } => step.load(terms, access),
                _ => run_rare(step, instruction),
            }
        }
        step.block.steps += (segment.instructions.len() as u64 + 1) * count;
        let edge = match &segment.end {
            End::Jump(edge) => edge,
            End::Latch { header, carried } => {
                if step.poll.is_armed()
                    && let Some(state) = step.end_iteration(segment, carried)
                {
                    paths.push(Path { segment: header.target, lanes, state });
                    return None;
                }
                header
            }
            End::Branch { condition, if_true, if_false } => {
                step.require_defined(*condition, segment.loc, "to choose a branch");
                match step.file.lanes_where([*condition; 3], lanes, |condition: u32, (), ()| condition != 0) {
                    Lanes(0) => if_false,
                    taken if taken == lanes => if_true,
                    taken => return diverge(step, &[(if_true, taken), (if_false, lanes - taken)], paths),
                }
            }
            _ => return leave(step, segment, at, paths),
        };
        for &(target, source) in &edge.moves {
            step.copy(target, source);
        }
        if edge.target >= next_other || step.block.steps >= until {
            step.block.last_loc = segment.loc;
            paths.push(Path { segment: edge.target, lanes, state: State::Ready });
            return None;
        }
        at = edge.target;
    }
}

#[inline(never)]
fn diverge(step: &mut Step<'_, '_>, ways: &[(&Edge, Lanes)], paths: &mut Vec<Path>) -> Option<usize> {
    for &(edge, lanes) in ways {
        step.active = lanes;
        edge.moves.iter().for_each(|&(target, source)| step.copy(target, source));
        paths.push(Path { segment: edge.target, lanes, state: State::Ready });
    }
    None
}

#[inline(never)]
fn run_rare(step: &mut Step<'_, '_>, instruction: &Instruction) {
    match instruction {
        Instruction::Store(access) => step.store(access),
        Instruction::Call(routine) => step.block.grid.code.routines[routine.0 as usize](step),
        _ => unreachable!("the inner loop runs the others"),
    }
}

#[inline(never)]
fn leave(step: &mut Step<'_, '_>, segment: &Segment, at: usize, paths: &mut Vec<Path>) -> Option<usize> {
    step.block.last_loc = segment.loc;
    let End::Switch { value, cases, default } = &segment.end else { return Some(at) };
    step.require_defined(*value, segment.loc, "to choose a branch");
    let mut left = step.active;
    let mut ways = Vec::new();
    while !left.is_empty() {
        let chosen = step.get(*value, left.lowest());
        let case = cases.binary_search_by_key(&chosen, |case| case.0);
        let taken = step.lanes_where([*value], |[value]| value == chosen);
        ways.push((case.map_or(default, |case| &cases[case].1), taken));
        left = left - taken;
    }
    diverge(step, &ways, paths)
}
