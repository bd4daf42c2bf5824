//! Bits that have no meaning. They may be computed with and moved about; only a use of one is a fault.

use rustc_hash::FxHashMap;

use super::shadow::Party;
use crate::program::opcodes::{Flow, Opcode, Scalars, Signature};
use crate::program::registers::{MOST_LANES, RegisterFile};
use crate::program::{Lanes, Register, Site};

#[derive(Clone, Copy)]
pub struct Mark {
    pub bits: u64,
    /// Where the value was made.
    pub site: Site,
    pub cause: Cause,
}

#[derive(Clone, Copy)]
pub enum Cause {
    /// Nothing had written this address. If other bytes of the number were written, these may only be padding.
    Unwritten { address: u64, is_padding: bool },
    /// `reader` read this address, and nothing orders that with the access of `writer`.
    Race { address: u64, reader: u16, writer: Party },
    /// It was taken from this lane, which was not running.
    AbsentLane(u8),
    /// The op's result is poison, for this reason.
    Poison(&'static str),
    /// It is the result of the asynchronous product with this number, which has not been waited for.
    Pending(usize),
}

impl Mark {
    pub fn whole(site: Site, cause: Cause) -> Self {
        Self { bits: !0, site, cause }
    }

    pub fn with_bits(self, bits: u64) -> Option<Self> {
        (bits != 0).then_some(Self { bits, ..self })
    }

    /// The bits of both, and the cause that says more.
    pub fn merged(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        let (Some(first), Some(second)) = (first, second) else { return first.or(second) };
        let is_race = |mark: Self| matches!(mark.cause, Cause::Race { .. });
        let kept = if is_race(second) && !is_race(first) { second } else { first };
        kept.with_bits(first.bits | second.bits)
    }
}

/// For the registers of one frame. While all is well, it is empty and costs nothing.
#[derive(Default)]
pub struct Marks {
    lanes: Vec<Lanes>,
    /// How many of those are not empty.
    count: usize,
    marks: FxHashMap<Register, Box<[Mark; MOST_LANES]>>,
}

impl Marks {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn reset(&mut self) {
        self.lanes.clear();
        self.count = 0;
    }

    #[inline]
    pub fn lanes(&self, register: Register) -> Lanes {
        self.lanes.get(register.number()).copied().unwrap_or_default()
    }

    #[inline]
    pub fn get(&self, register: Register, lane: usize) -> Option<Mark> {
        self.lanes(register).has(lane).then(|| self.marks[&register][lane])
    }

    #[inline]
    pub fn clear(&mut self, register: Register, lanes: Lanes) {
        if let Some(marked) = self.lanes.get_mut(register.number()).filter(|marked| !marked.is_empty()) {
            *marked = *marked - lanes;
            self.count -= usize::from(marked.is_empty());
        }
    }

    pub fn set(&mut self, register: Register, lane: usize, mark: Option<Mark>) {
        let Some(mark) = mark else { return self.clear(register, Lanes(1 << lane)) };
        self.lanes.resize(self.lanes.len().max(register.number() + 1), Lanes(0));
        let marked = &mut self.lanes[register.number()];
        self.count += usize::from(marked.is_empty());
        *marked = *marked | Lanes(1 << lane);
        self.marks.entry(register).or_insert_with(|| Box::new([mark; MOST_LANES]))[lane] = mark;
    }

    pub fn add(&mut self, register: Register, lane: usize, mark: Option<Mark>) {
        self.set(register, lane, Mark::merged(self.get(register, lane), mark));
    }

    pub fn clear_if(&mut self, is_over: impl Fn(Cause) -> bool) {
        for (register, marks) in &self.marks {
            if let Some(marked) = self.lanes.get_mut(register.number()).filter(|marked| !marked.is_empty()) {
                *marked = marked.having(|lane| !is_over(marks[lane].cause));
                self.count -= usize::from(marked.is_empty());
            }
        }
    }

    /// All of `output` is undefined wherever any of an input is.
    #[inline]
    pub fn derive(&mut self, output: Register, inputs: &[Register], lanes: Lanes) {
        if self.is_empty() {
            return;
        }
        self.clear(output, lanes);
        for &input in inputs {
            for lane in self.lanes(input) & lanes {
                self.add(output, lane, self.get(input, lane).and_then(|mark| mark.with_bits(!0)));
            }
        }
    }

    #[inline(never)]
    pub fn copy(&mut self, target: Register, source: Register, lanes: Lanes) {
        self.clear(target, lanes);
        for lane in self.lanes(source) & lanes {
            self.set(target, lane, self.get(source, lane));
        }
    }

    /// Follows the marks of an instruction's inputs, bit by bit where its opcode allows.
    #[inline(never)]
    pub fn follow(
        &mut self,
        file: &RegisterFile,
        opcode: Opcode,
        output: Register,
        inputs: [Register; 3],
        lanes: Lanes,
    ) {
        self.clear(output, lanes);
        let marked = inputs.iter().fold(Lanes(0), |all, &input| all | self.lanes(input)) & lanes;
        if marked.is_empty() {
            return;
        }
        let classes = opcode.dispatch(Signature).0;
        for lane in marked {
            let marks = [0, 1, 2].map(|at| classes[at].and_then(|_| self.get(inputs[at], lane)));
            let values = inputs.map(|input| file.get(input, lane));
            self.set(output, lane, result_of(opcode, values, marks));
        }
    }
}

fn result_of(opcode: Opcode, values: [u64; 3], marks: [Option<Mark>; 3]) -> Option<Mark> {
    let any = marks.into_iter().reduce(Mark::merged)??;
    let [a, b, _] = marks.map(|mark| mark.map_or(0, |mark| mark.bits));
    any.with_bits(match opcode.flow() {
        Flow::Upward => any.bits | any.bits.wrapping_neg(),
        Flow::InPlace => any.bits,
        Flow::And => any.bits & (values[0] | a) & (values[1] | b),
        Flow::Or => any.bits & (!values[0] | a) & (!values[1] | b),
        Flow::Moved if b == 0 => opcode.dispatch(Scalars([a, values[1], 0])),
        Flow::Chosen if a == 0 => return marks[if values[0] != 0 { 1 } else { 2 }],
        _ => !0,
    })
}

#[test]
fn masks_and_shifts_define_bits() {
    let low_byte = Mark::whole(Site(0), Cause::AbsentLane(0)).with_bits(0xFF);
    let bits = |opcode, other| result_of(opcode, [0, other, 0], [low_byte, None, None]).map(|mark| mark.bits);
    assert_eq!(bits(Opcode::And32, 0xF0), Some(0xF0));
    assert_eq!(bits(Opcode::Or32, 0xF0), Some(0x0F));
    assert_eq!(bits(Opcode::ShrU32, 8), None);
    assert_eq!(bits(Opcode::Shl32, 4), Some(0xFF0));
    assert_eq!(bits(Opcode::Add32, 1), Some(!0));
}
