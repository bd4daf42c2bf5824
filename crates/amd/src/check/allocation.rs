//! Follows each value through the registers and the spills that it was given, and finds it wherever it is used.
//!
//! It knows nothing of spans or groups. Scalars are followed where the wave goes, and the rest where a lane goes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::isa::*;
use crate::machine::{Bank, Code, Inst, Marks, Operand};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Location {
    Register(usize),
    Constant(u32),
    Lane(Operand, Operand),
    Scratch(u32),
}

/// The virtual words whose present value each location has.
type State = FxHashMap<Location, SmallVec<[usize; 2]>>;

/// The code before allocation.
pub struct Original(Vec<Vec<Inst>>);

fn define(state: &mut State, unit: usize) {
    state.retain(|_, units| {
        units.retain(|own| *own != unit);
        !units.is_empty()
    });
}

fn transfer(state: &mut State, to: Location, from: Location) {
    let units = state.get(&from).cloned().unwrap_or_default();
    state.insert(to, units);
}

fn location(operand: Operand) -> Location {
    if let Operand::Literal(bits) = operand {
        Location::Constant(bits)
    } else {
        Location::Register(operand.registers().start)
    }
}

struct Walk<'w> {
    code: &'w Code,
    is_scalar: bool,
    is_defined: Vec<bool>,
}

impl Walk<'_> {
    fn units(&self, operand: Operand) -> std::ops::Range<usize> {
        let is_ours =
            self.code.virtual_of(operand).is_some_and(|own| (own.bank == Bank::Scalar) == self.is_scalar);
        if is_ours { self.code.units(operand) } else { 0..0 }
    }

    /// Makes the result of a copy another name for its source. Gives false for any other instruction.
    fn alias(&self, state: &mut State, old: &Inst) -> bool {
        let (Some(unit), COPY | PASS) = (self.units(old.operand(0)).next(), old.op) else { return false };
        let source = self.units(old.operand(1)).next().filter(|&source| self.is_defined[source]);
        match (old.operand(1), source) {
            (Operand::Literal(bits), _) => {
                define(state, unit);
                state.entry(Location::Constant(bits)).or_default().push(unit);
            }
            (_, Some(source)) if source == unit => {}
            (_, Some(source)) => {
                define(state, unit);
                state.values_mut().filter(|units| units.contains(&source)).for_each(|units| units.push(unit));
            }
            _ => return false,
        }
        true
    }

    /// `report` is given each instruction that does not find its operand.
    fn block(&self, state: &mut State, old: &[Inst], new: &[Inst], report: &mut impl FnMut(&Inst)) {
        let mut done = 0;
        let mut base = 0;
        for inst in new {
            let [result, first, second] = [0, 1, 2].map(|position| inst.operand(position));
            // A spill leaves out the copies that it makes idle, and those come before what it adds for the next.
            while done < inst.place as usize {
                self.alias(state, &old[done]);
                done += 1;
            }
            if inst.marks.contains(Marks::SPILL) {
                let slot = Location::Scratch(
                    inst.modifiers.offset as u32 + if first == Operand::None { 0 } else { base },
                );
                match inst.op {
                    V_READLANE_B32 => transfer(state, location(result), Location::Lane(first, second)),
                    V_WRITELANE_B32 => transfer(state, Location::Lane(result, second), location(first)),
                    SCRATCH_LOAD_DWORD => transfer(state, location(result), slot),
                    SCRATCH_STORE_DWORD => transfer(state, slot, location(second)),
                    _ => transfer(state, location(result), location(first)),
                }
                base = if let Operand::Literal(bits) = first { bits } else { base };
                continue;
            }
            let own = &old[done];
            done += 1;
            for (&name, &registers) in own.inputs().iter().zip(inst.inputs()) {
                let is_there = |(unit, register)| {
                    state.get(&Location::Register(register)).is_some_and(|units| units.contains(&unit))
                };
                if !self
                    .units(name)
                    .zip(registers.registers())
                    .filter(|pair| self.is_defined[pair.0])
                    .all(is_there)
                {
                    report(own);
                }
            }
            if own.marks.contains(Marks::EARLY) && inst.sources().iter().any(|source| source.overlaps(result))
            {
                report(own);
            }
            if self.alias(state, own) {
                transfer(state, location(result), location(first));
            } else if own.op != DEFINE
                || self.code.virtual_of(own.operand(0)).is_some_and(|own| own.fixed.is_some())
            {
                for (&name, &registers) in own.results().iter().zip(inst.results()) {
                    for (unit, register) in self.units(name).zip(registers.registers()) {
                        define(state, unit);
                        state.insert(Location::Register(register), [unit][..].into());
                    }
                }
            }
        }
        old[done..].iter().for_each(|idle| _ = self.alias(state, idle));
    }
}

impl Original {
    /// Numbers the instructions, in their places, so that they can be told afterwards.
    pub fn keep(code: &mut Code) -> Self {
        let original = Self(code.blocks.iter().map(|block| block.insts.clone()).collect());
        code.blocks.iter_mut().for_each(|block| {
            block.insts.iter_mut().zip(0..).for_each(|(inst, position)| inst.place = position)
        });
        original
    }

    /// Gives the instructions their places again.
    pub fn check(self, code: &mut Code) -> Result<(), String> {
        let mut is_defined = vec![false; code.unit_count()];
        self.0
            .iter()
            .flatten()
            .flat_map(Inst::results)
            .for_each(|&result| is_defined[code.units(result)].fill(true));
        for is_scalar in [true, false] {
            let walk = Walk { code, is_scalar, is_defined: is_defined.clone() };
            let mut entries: Vec<Option<State>> = vec![None; code.blocks.len()];
            entries[0] = Some(State::default());
            let mut pending = std::collections::BTreeSet::from([0]);
            let mut fault = None;
            while let Some(block) = pending.pop_first().filter(|_| fault.is_none()) {
                let mut state = entries[block].clone().unwrap_or_default();
                walk.block(&mut state, &self.0[block], &code.blocks[block].insts, &mut |inst| {
                    _ = fault.get_or_insert((block, *inst))
                });
                let successors: Vec<_> = if is_scalar {
                    code.successors(block).collect()
                } else {
                    code.blocks[block].lane_successors.to_vec()
                };
                for next in successors {
                    let size = |state: &State| state.values().map(SmallVec::len).sum::<usize>();
                    let before = entries[next].as_ref().map(size);
                    let entry = entries[next].get_or_insert_with(|| state.clone());
                    entry.iter_mut().for_each(|(location, units)| {
                        units.retain(|unit| state.get(location).is_some_and(|own| own.contains(unit)))
                    });
                    pending.extend((before != Some(size(entry))).then_some(next));
                }
            }
            if let Some((block, inst)) = fault {
                return Err(format!(
                    "in block {block}, {:?} {:?} does not find its operands",
                    inst.op,
                    inst.operands()
                ));
            }
        }
        for (block, old) in code.blocks.iter_mut().zip(&self.0) {
            block.insts.iter_mut().for_each(|inst| inst.place = old[inst.place as usize].place);
        }
        Ok(())
    }
}
