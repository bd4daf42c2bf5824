//! Makes one instruction of two, before they are scheduled.

mod floats;
mod lanes;
mod lds;

use crate::isa::*;
use crate::machine::{Code, Inst, Operand};

/// For each word, what is known of its uses.
struct Uses {
    counts: Vec<u32>,
    /// A word of a wider register that it is copied to.
    destinations: Vec<Operand>,
}

impl Uses {
    fn new(code: &Code) -> Self {
        let mut uses =
            Self { counts: vec![0; code.unit_count()], destinations: vec![Operand::None; code.unit_count()] };
        for inst in code.insts() {
            inst.inputs().iter().flat_map(|&input| code.units(input)).for_each(|unit| uses.counts[unit] += 1);
            if inst.op == COPY && code.virtual_of(inst.operand(0)).is_some_and(|own| own.words > 1) {
                uses.destinations[code.units(inst.operand(1))].fill(inst.operand(0));
            }
        }
        uses
    }

    fn destination(&self, code: &Code, word: Operand) -> Operand {
        self.destinations[code.units(word).start]
    }
}

/// Rewrites each run of instructions in which the mask of lanes and the mode stay the same.
fn rewrite_runs(code: &mut Code, mut rewrite: impl FnMut(&mut Code, &[Inst], &mut Vec<Inst>)) {
    for block in 0..code.blocks.len() {
        let old = std::mem::take(&mut code.blocks[block].insts);
        let mut new = Vec::with_capacity(old.len());
        old.split_inclusive(|inst| inst.writes_exec() || inst.op == S_SETREG_B32)
            .for_each(|run| rewrite(code, run, &mut new));
        code.blocks[block].insts = new;
    }
}

pub fn combine(code: &mut Code) {
    if code.insts().any(|inst| inst.modifiers.is_dpp) {
        let uses = Uses::new(code);
        rewrite_runs(code, |code, run, out| lanes::fold_moves(code, &uses, run, out));
        crate::tidy::remove_dead_code(code);
    }
    if code.insts().any(lds::is_candidate) {
        let uses = Uses::new(code);
        rewrite_runs(code, |code, run, out| lds::pair_accesses(code, &uses, run, out));
    }
    floats::pair_floats(code);
}
