//! What must come before what, in a run of instructions that has one mask of lanes.

use std::ops::Range;

use crate::isa::*;
use crate::machine::{Code, Inst, Marks};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Arithmetic,
    /// From memory, from LDS, or to scalars.
    Load(usize),
    Other,
}

/// An instruction, with those that are glued to it.
pub struct Node {
    pub insts: Range<usize>,
    pub kind: Kind,
    before: Range<usize>,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    edges: Vec<u32>,
    /// For each word, one more than the number of the node that last wrote it, counted through all runs.
    writers: Vec<u32>,
    earlier_nodes: u32,
}

/// Whether nothing may move across it.
pub fn is_boundary(code: &Code, inst: &Inst) -> bool {
    let is_fence = [WAIT, S_BARRIER, S_BARRIER_SIGNAL, S_BARRIER_WAIT, SCHEDULE_GROUP].contains(&inst.op)
        || inst.row().encoding == Encoding::Cache;
    inst.row().has(Flags::STAYS) && !is_fence
        || inst.writes_exec()
        || inst.results().iter().any(|&result| code.virtual_of(result).is_some_and(|own| own.is_variable))
}

/// A bit for each of global memory, LDS and the stack that it touches, and whether it counts as writing them.
fn memories(inst: &Inst, counts_by_hand: bool) -> (u8, bool) {
    let row = inst.row();
    let touched = match row.encoding {
        _ if inst.op == SCHEDULE_GROUP => 0,
        _ if row.has(Flags::STAYS) || inst.marks.contains(Marks::ORDERED) => 7,
        _ if inst.copies_to_lds() => 3,
        _ if inst.marks.contains(Marks::INVARIANT) && !counts_by_hand || row.has(Flags::LANES) => 0,
        Encoding::Global | Encoding::Buffer => 1,
        Encoding::Ds | Encoding::Ds2 => 2,
        Encoding::Scratch => 4,
        Encoding::Flat => 7,
        _ => 0,
    };
    (touched, inst.has_effect())
}

fn kind(inst: &Inst) -> Kind {
    let row = inst.row();
    match row.encoding {
        _ if inst.has_effect() => Kind::Other,
        _ if row.is_vector_memory() => Kind::Load(0),
        _ if row.is_lds() => Kind::Load(1),
        Encoding::Smem => Kind::Load(2),
        _ => Kind::Arithmetic,
    }
}

impl Graph {
    pub fn before(&self, node: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.edges[self.nodes[node].before.clone()].iter().map(|&node| node as usize)
    }

    /// `counts_by_hand` says that the kernel has waits of its own, whose counts rest on the order of its accesses.
    pub fn build(&mut self, code: &Code, insts: &[Inst], counts_by_hand: bool) {
        self.earlier_nodes += self.nodes.len() as u32;
        self.nodes.clear();
        self.edges.clear();
        self.writers.resize(code.unit_count(), 0);
        let mut last_writes = [None; 3];
        let mut reads: [Vec<u32>; 3] = Default::default();
        let mut start = 0;
        for run in insts.split_inclusive(|inst| !inst.marks.contains(Marks::GLUED)) {
            let node = self.nodes.len() as u32;
            let first_edge = self.edges.len();
            for inst in run {
                for unit in inst.inputs().iter().flat_map(|&input| code.units(input)) {
                    let writer = self.writers[unit].checked_sub(self.earlier_nodes + 1);
                    self.edges.extend(writer.filter(|&writer| {
                        writer != node && self.edges[first_edge..].last() != Some(&writer)
                    }));
                }
                inst.results()
                    .iter()
                    .for_each(|&result| self.writers[code.units(result)].fill(self.earlier_nodes + node + 1));
                let (touched, writes) = memories(inst, counts_by_hand);
                for memory in (0..3).filter(|memory| touched >> memory & 1 != 0) {
                    self.edges.extend(last_writes[memory]);
                    if writes {
                        self.edges.append(&mut reads[memory]);
                        last_writes[memory] = Some(node);
                    } else {
                        reads[memory].push(node);
                    }
                }
            }
            self.nodes.push(Node {
                insts: start..start + run.len(),
                kind: kind(&run[run.len() - 1]),
                before: first_edge..self.edges.len(),
            });
            start += run.len();
        }
    }
}
