//! Keeps apart the instructions that the hardware does not interlock.

mod cdna;
mod rdna;

use crate::isa::Family;
use crate::machine::{Code, Inst, Operand, issues};

/// What recent instructions have left that a later one could trip on.
trait Tracker<'c>: Clone + Default {
    /// Notes an instruction, or both halves of a dual one, and gives `add` what must come before it.
    fn step(&mut self, code: &Code, issue: &'c [Inst], add: &mut impl FnMut(Inst));

    /// Takes in another path's state, and gives whether that added anything.
    fn join(&mut self, other: &Self) -> bool;
}

/// Instructions, each with the least distance that it can be behind.
#[derive(Clone, Default)]
struct Recent<'c>(Vec<(&'c Inst, u32)>);

impl Recent<'_> {
    fn join(&mut self, other: &Self) -> bool {
        let mut is_news = false;
        for &(inst, age) in &other.0 {
            match self.0.iter_mut().find(|own| std::ptr::eq(own.0, inst)) {
                Some(own) if own.1 <= age => continue,
                Some(own) => own.1 = age,
                None => self.0.push((inst, age)),
            }
            is_news = true;
        }
        is_news
    }

    /// Moves on by `distance`, and forgets what is out of `reach`.
    fn advance(&mut self, distance: u32, reach: impl Fn(&Inst) -> u32) {
        self.0.retain_mut(|(inst, age)| {
            *age += distance;
            *age < reach(inst)
        });
    }
}

fn meets(first: &[Operand], second: &[Operand]) -> bool {
    first.iter().any(|&own| second.iter().any(|&other| own.overlaps(other)))
}

fn find<'c, T: Tracker<'c>>(code: &'c Code) -> Vec<Vec<(usize, Inst)>> {
    let mut added = vec![Vec::new(); code.blocks.len()];
    let step = |block: usize, entry: &T| {
        let mut state = entry.clone();
        added[block].clear();
        for (position, issue) in issues(&code.blocks[block].insts) {
            state.step(code, issue, &mut |inst| added[block].push((position, inst.at(issue[0].place))));
        }
        state
    };
    code.flow(step, T::join);
    added
}

fn missing(code: &Code) -> Vec<Vec<(usize, Inst)>> {
    if code.family == Family::Cdna { find::<cdna::State<'_>>(code) } else { find::<rdna::State<'_>>(code) }
}

pub fn pad(code: &mut Code) {
    code.insert(missing(code));
}

pub fn are_padded(code: &Code) -> bool {
    missing(code).iter().all(Vec::is_empty)
}
