//! RDNA's hazards, in waves of 32 lanes.

use super::{Recent, Tracker, meets};
use crate::isa::*;
use crate::machine::{Code, Inst, Operand};

/// A transcendental result is safe on RDNA 3 after so many other vector instructions.
const TRANS_DISTANCE: u32 = 6;

/// The fields of `s_waitcnt_depctr`, each of which waits where it is zero.
const VECTOR_RESULTS: u32 = 0xF000;
const VECTOR_WRITES_OF_SCALARS: u32 = 0x0E00;
const VECTOR_WRITES_OF_VCC: u32 = 2;
const SCALAR_WRITES: u32 = 1;

#[derive(Clone, Default)]
pub struct State<'c> {
    /// Here a distance counts only vector instructions.
    recent: Recent<'c>,
    /// On RDNA 4, the pairs of scalar registers that a vector instruction has read, and of those the registers that a
    /// scalar and that a vector instruction has written since the last wait.
    scalars: [u128; 3],
}

const VCC_BITS: u128 = 3 << VCC;

fn scalars(operands: &[Operand]) -> u128 {
    operands
        .iter()
        .flat_map(|operand| Some(operand.registers()).filter(|own| own.start < M0.into()))
        .flatten()
        .fold(0, |all, register| all | 1 << register)
}

impl State<'_> {
    /// The waits that RDNA 4 needs before an instruction reads a scalar register.
    fn rewritten_scalars(&mut self, issue: &[Inst]) -> u32 {
        let is_vector = issue[0].row().is_vector_alu();
        let read = issue.iter().fold(0, |all, inst| all | scalars(inst.inputs()));
        let [tracked, by_scalar, by_vector] = &mut self.scalars;
        let rows = [
            (SCALAR_WRITES, *by_scalar),
            (VECTOR_WRITES_OF_VCC, *by_vector & VCC_BITS),
            (VECTOR_WRITES_OF_SCALARS, *by_vector & !VCC_BITS),
        ];
        let waits = rows.into_iter().filter(|row| row.1 & read != 0).fold(0, |all, row| all | row.0);
        for (field, written) in rows.into_iter().filter(|row| row.0 & waits != 0) {
            *(if field == SCALAR_WRITES { &mut *by_scalar } else { &mut *by_vector }) &= !written;
        }
        if is_vector {
            let even = (read | read >> 1) & (u128::MAX / 3);
            *tracked |= even | even << 1;
        }
        *(if is_vector { by_vector } else { by_scalar }) |= scalars(issue[0].results()) & *tracked;
        waits
    }
}

impl<'c> Tracker<'c> for State<'c> {
    fn step(&mut self, code: &Code, issue: &'c [Inst], add: &mut impl FnMut(Inst)) {
        let row = issue[0].row();
        let mut waits = 0;
        if code.family == Family::Rdna4 && (row.is_vector_alu() || row.is_scalar_alu()) {
            waits = self.rewritten_scalars(issue);
        }
        if row.is_vector_alu() {
            let is_read = |first: &Inst| issue.iter().any(|inst| meets(first.results(), inst.inputs()));
            if self.recent.0.iter().any(|&(first, _)| !first.row().is_matrix() && is_read(first)) {
                waits |= VECTOR_RESULTS;
                self.recent.0.retain(|own| own.0.row().is_matrix());
            }
            if row.is_matrix()
                && self.recent.0.iter().any(|&(first, _)| {
                    first.row().is_matrix() && meets(first.results(), &issue[0].sources()[..2])
                })
            {
                add(Inst::new(V_NOP, &[]));
            }
            self.recent.advance(1, |inst| if inst.row().is_matrix() { 1 } else { TRANS_DISTANCE });
            self.recent.0.extend(
                (row.is_matrix() || row.has(Flags::TRANS) && code.family == Family::Rdna3)
                    .then_some((&issue[0], 0)),
            );
        }
        if waits != 0 {
            add(Inst::immediate(S_WAITCNT_DEPCTR, 0xFFFF & !waits));
        }
    }

    fn join(&mut self, other: &Self) -> bool {
        let old = self.scalars;
        self.scalars = std::array::from_fn(|set| old[set] | other.scalars[set]);
        self.recent.join(&other.recent) | (old != self.scalars)
    }
}
