//! What an instruction works on: the registers of one wave, the lanes that are running, and their block.

use super::block::Block;
use super::polling::Poll;
use crate::checks::marks::Marks;
use crate::memory::Memories;
use crate::program::registers::{Active, MOST_LANES, RegisterFile};
use crate::program::{Lanes, Register};

pub struct Step<'s, 'g> {
    pub(super) file: &'s mut RegisterFile,
    /// The lanes that the wave has, running or not.
    pub width: usize,
    pub active: Lanes,
    /// The lanes that have not returned from this call.
    pub(super) live: Lanes,
    /// The place in the block of the thread in lane 0.
    pub first_thread: usize,
    pub marks: &'s mut Marks,
    pub memories: Memories<'s>,
    pub poll: &'s mut Poll,
    pub block: &'s mut Block<'g>,
}

impl Step<'_, '_> {
    #[inline(always)]
    pub(super) fn only(&self, lanes: Lanes) -> Active {
        Active { lanes, is_whole: lanes == self.live }
    }

    #[inline]
    pub fn get(&self, register: Register, lane: usize) -> u64 {
        self.file.get(register, lane)
    }

    /// Leaves the lane's mark as it is.
    pub fn set(&mut self, register: Register, lane: usize, value: u64) {
        match self.only(Lanes(1 << lane)) {
            active if active.is_whole => self.file.set_all(register, value, active),
            _ => self.file.set(register, lane, value),
        }
    }

    /// The value in each lane, running or not.
    pub fn read(&self, register: Register) -> [u64; MOST_LANES] {
        self.file.read(register)
    }

    /// Gives the running lanes their values, and leaves their marks as they are.
    pub fn write(&mut self, register: Register, values: &[u64; MOST_LANES]) {
        self.file.write(register, values, self.only(self.active));
    }

    #[inline]
    pub fn map<const N: usize>(
        &mut self,
        output: Register,
        inputs: [Register; N],
        compute: impl Fn([u64; N]) -> u64,
    ) {
        let uniform = inputs.map(|input| self.file.uniform(input));
        if uniform.iter().all(Option::is_some) {
            return self.file.set_all(
                output,
                compute(uniform.map(Option::unwrap_or_default)),
                self.only(self.active),
            );
        }
        let inputs = inputs.map(|input| self.read(input));
        let mut results = [0; MOST_LANES];
        for lane in self.active {
            results[lane] = compute(std::array::from_fn(|input| inputs[input][lane]));
        }
        self.write(output, &results);
    }

    /// Gives each running lane a value that is defined.
    pub fn fill(&mut self, output: Register, value: impl Fn(&Self, usize) -> u64) {
        let mut values = [0; MOST_LANES];
        self.active.into_iter().for_each(|lane| values[lane] = value(self, lane));
        let first = values[self.active.lowest()];
        if self.active.into_iter().all(|lane| values[lane] == first) {
            self.file.set_all(output, first, self.only(self.active));
        } else {
            self.write(output, &values);
        }
        self.marks.clear(output, self.active);
    }

    /// The running lanes whose inputs pass a test.
    #[inline]
    pub fn lanes_where<const N: usize>(
        &self,
        inputs: [Register; N],
        test: impl Fn([u64; N]) -> bool,
    ) -> Lanes {
        if inputs.iter().all(|&input| self.file.uniform(input).is_some()) {
            return if test(inputs.map(|input| self.get(input, 0))) { self.active } else { Lanes(0) };
        }
        self.active.having(|lane| test(inputs.map(|input| self.get(input, lane))))
    }

    /// The two are of one class.
    #[inline(always)]
    pub fn copy(&mut self, target: Register, source: Register) {
        self.file.copy(target, source, self.only(self.active));
        if !self.marks.is_empty() {
            self.marks.copy(target, source, self.active);
        }
    }

    pub fn thread_in_cluster(&self, lane: usize) -> usize {
        self.block.rank * self.block.grid.launch.threads() + self.first_thread + lane
    }

    pub fn wave(&self) -> usize {
        self.first_thread / self.block.grid.settings.chip.wave_size as usize
    }
}
