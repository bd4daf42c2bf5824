//! Values that have no meaning. They may be computed with and moved about; only a use of one is a fault.

use lowtide_ir::Loc;
use rustc_hash::FxHashMap;

use crate::machine::Lanes;
use crate::program::Register;

#[derive(Clone, Copy)]
pub struct Origin {
    pub loc: Loc,
    pub cause: Cause,
}

#[derive(Clone, Copy)]
pub enum Cause {
    /// Nothing had written this address.
    Read(u64),
    /// It was taken from this lane, which was not running.
    AbsentLane(u8),
    Overflow,
}

/// For the registers of one frame. While all is well, it is empty and costs nothing.
#[derive(Default)]
pub struct Undefined {
    masks: Vec<u64>,
    origins: FxHashMap<Register, Box<[Origin; 64]>>,
}

impl Undefined {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.masks.is_empty()
    }

    pub fn clear(&mut self) {
        self.masks.clear();
    }

    #[inline]
    pub fn lanes(&self, register: Register) -> Lanes {
        Lanes(self.masks.get(register.0 as usize).copied().unwrap_or(0))
    }

    #[inline]
    pub fn origin(&self, register: Register, lane: usize) -> Option<Origin> {
        self.lanes(register).has(lane).then(|| self.origins[&register][lane])
    }

    #[inline]
    pub fn define(&mut self, register: Register, lanes: Lanes) {
        if let Some(mask) = self.masks.get_mut(register.0 as usize) {
            *mask &= !lanes.0;
        }
    }

    pub fn set(&mut self, register: Register, lane: usize, origin: Option<Origin>) {
        let Some(origin) = origin else { return self.define(register, Lanes(1 << lane)) };
        self.masks.resize(self.masks.len().max(register.0 as usize + 1), 0);
        self.masks[register.0 as usize] |= 1 << lane;
        self.origins.entry(register).or_insert_with(|| Box::new([origin; 64]))[lane] = origin;
    }

    /// `output` is undefined wherever an input is.
    #[inline]
    pub fn derive(&mut self, output: Register, inputs: &[Register], lanes: Lanes) {
        if !self.is_empty() {
            self.spread(output, inputs, lanes);
        }
    }

    fn spread(&mut self, output: Register, inputs: &[Register], lanes: Lanes) {
        self.define(output, lanes);
        for &input in inputs.iter().rev() {
            for lane in self.lanes(input) & lanes {
                self.set(output, lane, self.origin(input, lane));
            }
        }
    }
}
