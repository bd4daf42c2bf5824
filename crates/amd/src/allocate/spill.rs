//! Keeps a group elsewhere, and gives each instruction that names it a brief register of its own.

use smallvec::SmallVec;

use super::groups::Groups;
use crate::isa::{self, Family};
use crate::machine::{Bank, Code, Inst, Marks, Modifiers, Operand};

/// Where a group's first word is kept.
#[derive(Clone, Copy)]
enum Slot {
    /// It is made again at each use.
    Constant(u64),
    /// Among the lanes of the vector registers from the second on.
    Lane(u32),
    Accumulator(u32),
    Scratch(u32),
}

pub struct Spiller {
    lanes: u32,
    wave_size: u32,
    pub next_accumulator: u32,
    accumulators: u32,
}

fn brief(code: &mut Code, bank: Bank, words: u8) -> Operand {
    let operand = code.new_virtual(bank, words);
    code.virtual_mut(operand).into_iter().for_each(|new| new.is_brief = true);
    operand
}

impl Spiller {
    pub fn new(accumulators: u32) -> Self {
        Self { lanes: 0, wave_size: 64, next_accumulator: 0, accumulators }
    }

    pub fn lane_registers(&self) -> u32 {
        self.lanes.div_ceil(self.wave_size)
    }

    /// Spills the groups that have no register. Gives whether there was one that could be.
    pub fn spill(&mut self, code: &mut Code, groups: &Groups, bank: Bank) -> bool {
        self.wave_size = code.chip.wave_size;
        let take = |next: &mut u32, count: u32| std::mem::replace(next, *next + count);
        let mut slots = vec![None; groups.all.len()];
        let losers =
            groups.all.iter().zip(&mut slots).filter(|(group, _)| {
                group.register.is_none() && group.start() != u32::MAX && !group.is_brief
            });
        for (group, slot) in losers {
            let words = group.words.len() as u32;
            *slot = Some(match (group.constant, bank) {
                (Some(bits), _) => Slot::Constant(bits),
                (_, Bank::Scalar) => Slot::Lane(take(&mut self.lanes, words)),
                (_, Bank::Vector) if self.next_accumulator + words <= self.accumulators => {
                    Slot::Accumulator(take(&mut self.next_accumulator, words))
                }
                _ => {
                    code.spills[1] += words;
                    code.scratch_bytes = code.scratch_bytes.next_multiple_of(4);
                    Slot::Scratch(take(&mut code.scratch_bytes, 4 * words))
                }
            });
        }
        code.spills[0] = self.lanes;
        for block in 0..code.blocks.len() {
            let old = std::mem::take(&mut code.blocks[block].insts);
            let mut new = Vec::with_capacity(old.len());
            old.into_iter().for_each(|inst| self.rewrite(code, inst, groups, &slots, bank, &mut new));
            code.blocks[block].insts = new;
        }
        slots.iter().any(Option::is_some) && self.lane_registers() < isa::VECTORS / 4
    }

    fn rewrite(
        &self,
        code: &mut Code,
        mut inst: Inst,
        groups: &Groups,
        slots: &[Option<Slot>],
        bank: Bank,
        out: &mut Vec<Inst>,
    ) {
        let slot_of = |operand| groups.find(operand).and_then(|(group, word)| Some((slots[group]?, word)));
        let is_copy = [isa::COPY, isa::PASS].contains(&inst.op);
        match slot_of(inst.operand(0)) {
            Some(_)
                if inst.op == isa::DEFINE
                    || is_copy && groups.find(inst.operand(0)) == groups.find(inst.operand(1)) =>
            {
                return;
            }
            Some((Slot::Constant(_), _)) if is_copy => return,
            _ => {}
        }
        let old = inst;
        let results = inst.row().results;
        let mut stores = SmallVec::<[_; 2]>::new();
        // An instruction that updates a register names it twice, and the wider name comes last.
        let mut loaded = SmallVec::<[(Operand, Operand); 4]>::new();
        for (position, &operand) in old.operands().iter().enumerate().rev() {
            let Some((slot, word)) = slot_of(operand) else { continue };
            let same = loaded
                .iter()
                .find(|pair| pair.0.word(0) == operand.word(0) && pair.0.count() >= operand.count());
            let temporary = match same {
                Some(&(_, Operand::Virtual { number, .. })) => {
                    Operand::Virtual { number, offset: 0, count: operand.count() }
                }
                _ => {
                    let temporary = brief(code, bank, operand.count());
                    if position >= results || old.marks.contains(Marks::UPDATES) {
                        self.transfer(code, temporary, slot, word, true, old.place, out);
                        loaded.push((operand, temporary));
                    }
                    temporary
                }
            };
            inst.operands_mut()[position] = temporary;
            if position < results {
                stores.push((temporary, slot, word));
            }
        }
        if inst.op == isa::PASS && !stores.is_empty() {
            inst.op = isa::COPY;
        }
        out.push(inst);
        stores.into_iter().for_each(|(temporary, slot, word)| {
            self.transfer(code, temporary, slot, word, false, old.place, out)
        });
    }

    #[allow(clippy::too_many_arguments)]
    fn transfer(
        &self,
        code: &mut Code,
        register: Operand,
        slot: Slot,
        first: u8,
        is_load: bool,
        place: u32,
        out: &mut Vec<Inst>,
    ) {
        for index in 0..register.count() {
            let own = register.word(index);
            let word = u32::from(first + index);
            let inst = match slot {
                Slot::Constant(bits) => {
                    Inst::new(isa::COPY, &[own, Operand::Literal((bits >> (32 * word)) as u32)])
                }
                Slot::Lane(start) => {
                    let holder =
                        Operand::register(isa::VECTOR + 1 + ((start + word) / self.wave_size) as u16, 1);
                    let lane = Operand::constant((start + word) % self.wave_size);
                    match is_load {
                        true => Inst::new(isa::V_READLANE_B32, &[own, holder, lane]),
                        false => Inst::new(isa::V_WRITELANE_B32, &[holder, own, lane]).marked(Marks::UPDATES),
                    }
                }
                Slot::Accumulator(start) => {
                    let holder = Operand::register(isa::ACCUMULATOR + (start + word) as u16, 1);
                    Inst::new(isa::COPY, &if is_load { [own, holder] } else { [holder, own] })
                }
                Slot::Scratch(start) => {
                    let offset = start + 4 * word;
                    let limit = if code.family == Family::Rdna4 { 1 << 23 } else { 1 << 12 };
                    // The accumulators have their places before the vector registers do, so either can use one.
                    let address = if offset < limit { Operand::None } else { brief(code, Bank::Vector, 1) };
                    if offset >= limit {
                        out.push(
                            Inst::new(isa::COPY, &[address, Operand::Literal(offset - offset % limit)])
                                .at(place)
                                .marked(Marks::SPILL),
                        );
                    }
                    let access = match is_load {
                        true => Inst::new(isa::SCRATCH_LOAD_DWORD, &[own, address]),
                        false => Inst::new(isa::SCRATCH_STORE_DWORD, &[Operand::None, address, own]),
                    };
                    access.with(Modifiers { offset: (offset % limit) as i32, ..Modifiers::default() })
                }
            };
            out.push(inst.at(place).marked(Marks::SPILL));
        }
    }
}
