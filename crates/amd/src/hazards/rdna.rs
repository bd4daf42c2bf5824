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
/// Each field with the set of registers that it is for, and its part of that set.
const SCALAR_FIELDS: [(u32, usize, u128); 3] = [
    (SCALAR_WRITES, 1, u128::MAX),
    (VECTOR_WRITES_OF_VCC, 2, VCC_BITS),
    (VECTOR_WRITES_OF_SCALARS, 2, !VCC_BITS),
];

fn scalars(operands: &[Operand]) -> u128 {
    operands
        .iter()
        .flat_map(|operand| Some(operand.registers()).filter(|own| own.start < M0.into()))
        .flatten()
        .fold(0, |all, register| all | 1 << register)
}

impl State<'_> {
    /// The fields that it must wait on.
    fn needs(&self, issue: &[Inst]) -> u32 {
        let row = issue[0].row();
        let read = issue
            .iter()
            .filter(|_| row.is_vector_alu() || row.is_scalar_alu())
            .fold(0, |all, inst| all | scalars(inst.inputs()));
        let is_read = |first: &Inst| issue.iter().any(|inst| meets(first.results(), inst.inputs()));
        let is_early = row.is_vector_alu()
            && self.recent.0.iter().any(|&(first, _)| !first.row().is_matrix() && is_read(first));
        let late = SCALAR_FIELDS.into_iter().filter(|&(_, set, bits)| self.scalars[set] & bits & read != 0);
        late.fold(VECTOR_RESULTS * u32::from(is_early), |all, row| all | row.0)
    }

    fn wait(&mut self, fields: u32) {
        SCALAR_FIELDS
            .into_iter()
            .filter(|row| row.0 & !fields == 0)
            .for_each(|(_, set, bits)| self.scalars[set] &= !bits);
        self.recent.0.retain(|own| own.0.row().is_matrix() || VECTOR_RESULTS & !fields != 0);
    }

    fn note_scalars(&mut self, issue: &[Inst]) {
        let is_vector = issue[0].row().is_vector_alu();
        let read = issue.iter().filter(|_| is_vector).fold(0, |all, inst| all | scalars(inst.inputs()));
        let even = (read | read >> 1) & (u128::MAX / 3);
        self.scalars[0] |= even | even << 1;
        self.scalars[1 + usize::from(is_vector)] |= scalars(issue[0].results()) & self.scalars[0];
    }
}

impl<'c> Tracker<'c> for State<'c> {
    fn step(&mut self, code: &Code, issue: &'c [Inst], add: &mut impl FnMut(Inst)) {
        let row = issue[0].row();
        let fields = self.needs(issue);
        if fields != 0 {
            add(Inst::immediate(S_WAITCNT_DEPCTR, 0xFFFF & !fields));
            self.wait(fields);
        }
        if let (S_WAITCNT_DEPCTR, Operand::Literal(bits)) = (issue[0].op, issue[0].operand(0)) {
            self.wait(!bits);
        }
        if code.family == Family::Rdna4 && (row.is_vector_alu() || row.is_scalar_alu()) {
            self.note_scalars(issue);
        }
        if row.is_vector_alu() {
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
    }

    fn join(&mut self, other: &Self) -> bool {
        let old = self.scalars;
        self.scalars = std::array::from_fn(|set| old[set] | other.scalars[set]);
        self.recent.join(&other.recent) | (old != self.scalars)
    }
}
