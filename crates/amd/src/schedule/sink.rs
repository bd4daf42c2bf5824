//! From the end backwards, puts each instruction just before its first use, unless that keeps more registers live.

use super::graph::{Graph, Kind};
use crate::isa;
use crate::machine::{Bank, Code, Inst, Operand};

pub struct Sinker {
    /// For each word, the position of its last use in the code as it was.
    last_uses: Vec<u32>,
    /// For each word, the last run in which a use has been placed.
    seen: Vec<u32>,
    run: u32,
    /// Where the run ends.
    position: u32,
}

impl Sinker {
    pub fn new(code: &Code) -> Self {
        let mut last_uses = vec![0; code.unit_count()];
        for (inst, position) in code.insts().zip(0..) {
            inst.inputs().iter().for_each(|&input| last_uses[code.units(input)].fill(position));
        }
        Self { seen: vec![0; last_uses.len()], last_uses, run: 0, position: 0 }
    }

    /// How much more is live before the instructions than after them. A scalar counts half.
    fn growth(&self, code: &Code, insts: &[Inst]) -> i32 {
        let weight = |operand: Operand| {
            code.virtual_of(operand).map_or(0, |own| if own.bank == Bank::Scalar { 1 } else { 2 })
        };
        let each = |inst: &Inst| {
            let written = code.units(inst.operand(0));
            let is_new = |unit: &usize| {
                self.seen[*unit] != self.run && self.last_uses[*unit] < self.position
                    || written.contains(unit) && !inst.results().is_empty()
            };
            let born: i32 = inst
                .inputs()
                .iter()
                .map(|&input| weight(input) * code.units(input).filter(is_new).count() as i32)
                .sum();
            born - inst
                .results()
                .iter()
                .map(|&result| weight(result) * i32::from(result.count()))
                .sum::<i32>()
        };
        insts.iter().map(each).sum()
    }

    pub fn order(
        &mut self,
        code: &Code,
        graph: &Graph,
        insts: &[Inst],
        boundary: &[Inst],
        out: &mut Vec<Inst>,
    ) {
        self.run += 1;
        self.position += insts.len() as u32;
        let nodes = &graph.nodes;
        let mut users = vec![0u32; nodes.len()];
        (0..nodes.len()).flat_map(|node| graph.before(node)).for_each(|before| users[before] += 1);
        let mut is_placed = vec![false; nodes.len()];
        let start = out.len();
        let mut ready = Vec::new();
        for next in (0..nodes.len()).rev() {
            ready.push(next);
            while let Some(node) = ready.pop() {
                let own = &insts[nodes[node].insts.clone()];
                let may_sink = || {
                    matches!(nodes[node].kind, Kind::Arithmetic | Kind::Load(1))
                        && (own[0].op == isa::COPY || self.growth(code, own) <= 0)
                };
                if is_placed[node] || node != next && !may_sink() {
                    continue;
                }
                is_placed[node] = true;
                out.extend(own.iter().rev());
                own.iter()
                    .flat_map(Inst::inputs)
                    .for_each(|&input| self.seen[code.units(input)].fill(self.run));
                for before in graph.before(node) {
                    users[before] -= 1;
                    ready.extend((users[before] == 0).then_some(before));
                }
            }
        }
        out[start..].reverse();
        out.extend_from_slice(boundary);
        self.position += boundary.len() as u32;
    }
}
