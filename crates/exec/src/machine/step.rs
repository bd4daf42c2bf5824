//! What an instruction works on: the registers of one wave, the lanes that are running, and their block.

use std::cell::Cell;

use super::Lanes;
use super::block::Block;
use crate::checks::undefined::Undefined;
use crate::memory::Memories;
use crate::program::Register;

/// A register's value in each lane.
pub type Row<'s> = &'s [Cell<u64>];

pub struct Step<'s, 'g> {
    pub(super) values: Row<'s>,
    /// The lanes that the wave has, running or not.
    pub width: usize,
    pub active: Lanes,
    /// No other lane needs its registers kept, and enough are running for a plain loop to be quickest.
    pub is_dense: bool,
    /// The place in the block of the thread in lane 0.
    pub first_thread: usize,
    pub undefined: &'s mut Undefined,
    pub memories: Memories<'s>,
    pub block: &'s mut Block<'g>,
}

impl<'s> Step<'s, '_> {
    #[inline]
    pub fn row(&self, register: Register) -> Row<'s> {
        &self.values[register.0 as usize * self.width..][..self.width]
    }

    #[inline]
    pub fn get(&self, register: Register, lane: usize) -> u64 {
        self.row(register)[lane].get()
    }

    /// `compute` must accept anything, since it may also be given lanes that are not running.
    #[inline]
    pub fn map<const N: usize>(
        &self,
        output: Register,
        inputs: [Register; N],
        compute: impl Fn([u64; N]) -> u64,
    ) {
        let (output, inputs) = (self.row(output), inputs.map(|input| self.row(input)));
        let apply =
            |lane: usize| output[lane].set(compute(std::array::from_fn(|input| inputs[input][lane].get())));
        if self.is_dense { (0..self.width).for_each(apply) } else { self.active.into_iter().for_each(apply) }
    }

    /// Gives each running lane a value that is defined.
    pub fn fill(&mut self, output: Register, value: impl Fn(&Self, usize) -> u64) {
        let row = self.row(output);
        self.active.into_iter().for_each(|lane| row[lane].set(value(self, lane)));
        self.undefined.define(output, self.active);
    }

    /// The running lanes whose inputs pass a test, which must accept anything.
    #[inline]
    pub fn lanes_where<const N: usize>(
        &self,
        inputs: [Register; N],
        test: impl Fn([u64; N]) -> bool,
    ) -> Lanes {
        let inputs = inputs.map(|input| self.row(input));
        let holds = |lane: usize| test(std::array::from_fn(|input| inputs[input][lane].get()));
        if !self.is_dense {
            return self.active.having(holds);
        }
        // Mostly all lanes agree, and counting them is quicker than making a mask.
        match (0..self.width).map(|lane| u64::from(holds(lane))).sum::<u64>() as usize {
            0 => Lanes(0),
            count if count == self.width => self.active,
            _ => self.active.having(holds),
        }
    }

    #[inline]
    pub fn copy(&mut self, target: Register, source: Register) {
        self.map(target, [source], |[value]| value);
        self.undefined.derive(target, &[source], self.active);
    }
}
