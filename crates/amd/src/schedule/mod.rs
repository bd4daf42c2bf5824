//! Orders each block twice: first for few live registers, and then, with those to spare, for loads in flight.

mod graph;
mod hoist;
mod sink;

use graph::{Graph, is_boundary};

use crate::abi::Limits;
use crate::isa::*;
use crate::machine::{Bank, Code, Inst, Marks};

/// So many registers cost no occupancy on any chip.
const FREE_REGISTERS: u32 = 20;
/// What the allocator may lose to alignment.
const SLACK: u32 = 6;

/// Counts the live vector registers as the instructions go by.
struct Pressure {
    /// For each word, the last block that needs it, or the one after a loop that does.
    last_blocks: Vec<u32>,
    /// For each word, its uses that are yet to come in this block.
    uses: Vec<u32>,
    is_live: Vec<bool>,
    /// For each block, the words that are no longer live at its start.
    endings: Vec<Vec<u32>>,
    block: u32,
    live: u32,
}

fn vector_units<'c>(
    code: &'c Code,
    operands: &'c [crate::machine::Operand],
) -> impl Iterator<Item = usize> + 'c {
    operands
        .iter()
        .filter(|&&operand| code.virtual_of(operand).is_some_and(|own| own.bank == Bank::Vector))
        .flat_map(|&operand| code.units(operand))
}

impl Pressure {
    fn new(code: &Code) -> Self {
        let count = code.unit_count();
        let mut last_blocks = vec![0; count];
        let mut first_blocks = vec![0; count];
        let mut loops: Vec<(usize, usize)> = Vec::new();
        let mut endings = vec![Vec::new(); code.blocks.len() + 1];
        for (number, block) in code.blocks.iter().enumerate() {
            while loops.pop_if(|own| own.1 <= number).is_some() {}
            loops.extend(block.loop_end.map(|last| (number, last + 1)));
            for inst in &block.insts {
                for unit in vector_units(code, inst.inputs()) {
                    let around = loops.get(loops.partition_point(|own| own.0 <= first_blocks[unit]));
                    let last = around.map_or(number, |own| own.1) as u32;
                    if last > last_blocks[unit] {
                        last_blocks[unit] = last;
                        endings[last as usize].extend(around.map(|_| unit as u32));
                    }
                }
                vector_units(code, inst.results())
                    .filter(|_| inst.op != PASS)
                    .for_each(|unit| first_blocks[unit] = number);
            }
        }
        Self { last_blocks, uses: vec![0; count], is_live: vec![false; count], endings, block: 0, live: 0 }
    }

    fn enter(&mut self, code: &Code, block: usize, insts: &[Inst]) {
        self.block = block as u32;
        insts.iter().flat_map(|inst| vector_units(code, inst.inputs())).for_each(|unit| self.uses[unit] += 1);
        (0..self.endings[block].len())
            .for_each(|position| self.update(self.endings[block][position] as usize, false));
    }

    fn update(&mut self, unit: usize, is_written: bool) {
        let is_live = (is_written || self.is_live[unit])
            && (self.uses[unit] > 0 || self.last_blocks[unit] > self.block);
        self.live =
            self.live + u32::from(is_live) - u32::from(std::mem::replace(&mut self.is_live[unit], is_live));
    }

    fn step(&mut self, code: &Code, inst: &Inst) {
        for unit in vector_units(code, inst.inputs()) {
            self.uses[unit] -= 1;
            self.update(unit, false);
        }
        vector_units(code, inst.results())
            .filter(|_| inst.op != PASS)
            .for_each(|unit| self.update(unit, true));
    }
}

/// Cuts a block into runs that can be reordered, each with the instructions that end it.
fn runs<'i>(code: &Code, mut insts: &'i [Inst]) -> impl Iterator<Item = (&'i [Inst], &'i [Inst])> {
    std::iter::from_fn(move || {
        let boundary = insts.iter().position(|inst| is_boundary(code, inst));
        let end = boundary.map_or(insts.len(), |at| {
            insts[..at].iter().rposition(|inst| !inst.marks.contains(Marks::GLUED)).map_or(0, |free| free + 1)
        });
        let after = boundary.and_then(|at| {
            Some(at + 1 + insts[at..].iter().position(|inst| !inst.marks.contains(Marks::GLUED))?)
        });
        Some(insts.split_off(..after.unwrap_or(insts.len()))?.split_at(end))
            .filter(|parts| parts.0.len() + parts.1.len() > 0)
    })
}

pub fn schedule(code: &mut Code, limits: &Limits) {
    let counts_by_hand = code.insts().any(|inst| [S_WAITCNT, S_WAIT_LOADCNT].contains(&inst.op));
    let mut graph = Graph::default();
    let mut sinker = sink::Sinker::new(code);
    let mut pressure = Pressure::new(code);
    let mut peak = 0;
    for block in 0..code.blocks.len() {
        let insts = &code.blocks[block].insts;
        let mut out = Vec::with_capacity(insts.len());
        for (run, boundary) in runs(code, insts) {
            graph.build(code, run, counts_by_hand);
            sinker.order(code, &graph, run, boundary, &mut out);
        }
        pressure.enter(code, block, &out);
        for inst in &out {
            pressure.step(code, inst);
            peak = peak.max(pressure.live);
        }
        code.blocks[block].insts = out;
    }
    let most = (peak + peak / 8)
        .max(FREE_REGISTERS)
        .min(limits.registers.min(VECTORS).saturating_sub(SLACK + peak / 16));
    for block in 0..code.blocks.len() {
        let insts = &code.blocks[block].insts;
        let mut out = Vec::with_capacity(insts.len());
        pressure.enter(code, block, insts);
        for (run, boundary) in runs(code, insts) {
            graph.build(code, run, counts_by_hand);
            hoist::order(code, &graph, run, &mut pressure, most, &mut out);
            boundary.iter().for_each(|inst| pressure.step(code, inst));
            out.extend_from_slice(boundary);
        }
        code.blocks[block].insts = out;
    }
}
