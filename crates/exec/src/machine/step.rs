//! What an instruction works on: the registers of one wave, the lanes that are running, and their block.

use std::array::from_fn;
use std::cell::Cell;

use super::Lanes;
use super::block::Block;
use crate::checks::undefined::Undefined;
use crate::memory::Memories;
use crate::program::Register;

/// A difference has this bit if it is negative. That is quicker to test for in vectors than a comparison.
pub const SIGN: u64 = 1 << 63;
/// Lanes that are all read before any is written, so that the host can use its vectors.
pub const GROUP: usize = 8;

/// A register's value in each lane.
pub type Row<'s> = &'s [Cell<u64>];

pub struct Step<'s, 'g> {
    pub(super) values: Row<'s>,
    /// The lanes that the wave has, running or not.
    pub width: usize,
    pub active: Lanes,
    /// No other lane needs its registers kept, enough are running for a plain loop to be quickest, and the groups are whole.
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
        if !self.is_dense {
            let at = |lane: usize| from_fn(|input| inputs[input][lane].get());
            return self.active.into_iter().for_each(|lane| output[lane].set(compute(at(lane))));
        }
        let inputs = inputs.map(|input| input.as_chunks::<GROUP>().0);
        for (group, output) in output.as_chunks::<GROUP>().0.iter().enumerate() {
            let results: [_; GROUP] =
                from_fn(|lane| compute(from_fn(|input| inputs[input][group][lane].get())));
            output.iter().zip(results).for_each(|(output, result)| output.set(result));
        }
    }

    /// Each bit that `compute` sets for any lane. It may also be given lanes that are not running.
    #[inline]
    pub fn any_bits<const N: usize>(&self, inputs: [Register; N], compute: impl Fn([u64; N]) -> u64) -> u64 {
        let inputs = inputs.map(|input| self.row(input));
        let add = |bits, lane: usize| bits | compute(from_fn(|input| inputs[input][lane].get()));
        if self.is_dense { (0..self.width).fold(0, add) } else { self.active.into_iter().fold(0, add) }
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
        // Mostly all lanes agree, which is quicker to see than a mask is to make.
        match self.any_bits(inputs, |values| 1 + u64::from(test(values))) {
            1 => Lanes(0),
            2 => self.active,
            _ => self.active.having(|lane| test(inputs.map(|input| self.get(input, lane)))),
        }
    }

    #[inline]
    pub fn copy(&mut self, target: Register, source: Register) {
        self.map(target, [source], |[value]| value);
        self.undefined.derive(target, &[source], self.active);
    }
}
