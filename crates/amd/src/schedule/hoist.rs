//! Keeps the order, but before each use of a load starts as many later loads as there are registers for.

use rustc_hash::FxHashMap;

use super::Pressure;
use super::graph::{Graph, Kind};
use crate::isa::*;
use crate::machine::{Code, Inst, Operand};

/// How many instructions of a load's address may come up with it.
const ADDRESS_STEPS: usize = 24;
/// How many loads of each kind are looked at, and kept in flight.
const WINDOWS: [usize; 3] = [24, 8, 4];

struct Hoister<'h> {
    code: &'h Code,
    graph: &'h Graph,
    insts: &'h [Inst],
    pressure: &'h mut Pressure,
    out: &'h mut Vec<Inst>,
    /// For each node that is placed, one more than the number of loads of its kind before it.
    placed: Vec<u32>,
    /// For each kind of load, how many are placed, and how many of those have been waited for.
    started: [u32; 3],
    arrived: [u32; 3],
}

/// Whether an instruction is of a class that `sched.group.barrier` has a bit for.
fn is_in_group(inst: &Inst, mask: u32) -> bool {
    let row = inst.row();
    let access = 1 | u32::from(row.has(Flags::LOADS)) << 1 | u32::from(row.has(Flags::STORES)) << 2;
    let bits = match () {
        _ if row.is_matrix() => 0x9,
        _ if row.has(Flags::TRANS) => 0x403,
        _ if row.is_vector_alu() => 0x3,
        _ if row.is_scalar_alu() => 0x5,
        _ if row.is_vector_memory() => access << 4,
        _ if row.is_lds() => access << 7,
        _ => 0,
    };
    bits & mask != 0
}

impl Hoister<'_> {
    fn is_in_flight(&self, node: usize) -> bool {
        matches!(self.graph.nodes[node].kind, Kind::Load(kind) if self.placed[node] > self.arrived[kind])
    }

    /// A copy is likely to vanish, so it stands for its source.
    fn awaited(&self, node: usize) -> impl Iterator<Item = usize> {
        let is_copy = |node: usize| self.insts[self.graph.nodes[node].insts.start].op == COPY;
        let sources = self.graph.before(node).filter(move |_| !is_copy(node));
        sources
            .map(move |source| self.graph.before(source).next().filter(|_| is_copy(source)).unwrap_or(source))
            .filter(|&source| self.is_in_flight(source))
    }

    fn place(&mut self, node: usize) {
        let mut arrived = self.arrived;
        for load in self.awaited(node) {
            if let Kind::Load(kind) = self.graph.nodes[load].kind {
                arrived[kind] = arrived[kind].max(self.placed[load]);
            }
        }
        self.arrived = arrived;
        self.placed[node] = 1;
        if let Kind::Load(kind) = self.graph.nodes[node].kind {
            self.started[kind] += 1;
            self.placed[node] = self.started[kind];
        }
        for inst in &self.insts[self.graph.nodes[node].insts.clone()] {
            self.pressure.step(self.code, inst);
            self.out.push(*inst);
        }
    }

    /// A load and the arithmetic that it still needs, in order, if that is little and waits for nothing.
    fn chain(&self, load: usize) -> Option<smallvec::SmallVec<[usize; 8]>> {
        let mut chain = smallvec::smallvec![load];
        let mut next = 0;
        while let Some(&node) = smallvec::SmallVec::as_slice(&chain).get(next) {
            let is_slow = |own: usize| {
                self.graph.nodes[own].kind != Kind::Arithmetic
                    || self.insts[self.graph.nodes[own].insts.start].row().is_matrix()
            };
            let is_blocked = self.awaited(node).any(|other| {
                self.graph.nodes[other].kind == Kind::Load(0)
                    || self.graph.nodes[other].kind == self.graph.nodes[load].kind
            });
            if chain.len() > ADDRESS_STEPS || node != load && is_slow(node) || is_blocked {
                return None;
            }
            for before in
                self.graph.before(node).filter(|&before| self.placed[before] == 0).take(ADDRESS_STEPS + 1)
            {
                chain.extend((!chain.contains(&before)).then_some(before));
            }
            next += 1;
        }
        chain.sort_unstable();
        Some(chain)
    }

    /// Starts the next loads of a kind. `loads` are those that may not be placed yet.
    fn start_loads(&mut self, kind: usize, loads: &mut &[usize], most: u32) {
        *loads = &loads[loads.iter().take_while(|&&load| self.placed[load] != 0).count()..];
        let mut misses = 0;
        for &load in loads.iter().take(WINDOWS[kind]) {
            let words = u32::from(self.insts[self.graph.nodes[load].insts.end - 1].operand(0).count());
            let is_full = kind != 2 && self.pressure.live + words > most
                || (self.started[kind] - self.arrived[kind]) as usize >= WINDOWS[kind];
            if is_full || misses == 2 {
                break;
            }
            if self.placed[load] == 0 {
                match self.chain(load) {
                    Some(chain) => chain.into_iter().for_each(|node| self.place(node)),
                    None => misses += 1,
                }
            }
        }
    }

    /// Places what the kernel's `sched.group.barrier`s ask for, each after whatever it needs.
    fn follow_groups(&mut self) {
        let mut cursors = FxHashMap::default();
        for group in self.insts.iter().filter(|inst| inst.op == SCHEDULE_GROUP) {
            let (Operand::Literal(mask), Operand::Literal(size)) = (group.operand(0), group.operand(1))
            else {
                continue;
            };
            let cursor = cursors.entry(mask).or_insert(0..self.placed.len());
            for _ in 0..size {
                let is_wanted = |&node: &usize| {
                    self.placed[node] == 0
                        && is_in_group(&self.insts[self.graph.nodes[node].insts.end - 1], mask)
                };
                let Some(wanted) = cursor.find(is_wanted) else { break };
                let mut pending = vec![(wanted, false)];
                while let Some((node, is_ready)) = pending.pop() {
                    match (self.placed[node], is_ready) {
                        (0, true) => self.place(node),
                        (0, false) => pending.extend(
                            [(node, true)]
                                .into_iter()
                                .chain(self.graph.before(node).rev().map(|before| (before, false))),
                        ),
                        _ => {}
                    }
                }
            }
        }
    }
}

/// `most` is how many vector registers may be live.
pub fn order(
    code: &Code,
    graph: &Graph,
    insts: &[Inst],
    pressure: &mut Pressure,
    most: u32,
    out: &mut Vec<Inst>,
) {
    let count = graph.nodes.len();
    let mut hoister = Hoister {
        code,
        graph,
        insts,
        pressure,
        out,
        placed: vec![0; count],
        started: [0; 3],
        arrived: [0; 3],
    };
    hoister.follow_groups();
    let loads = [0, 1, 2].map(|kind| {
        (0..count).filter(|&node| graph.nodes[node].kind == Kind::Load(kind)).collect::<Vec<_>>()
    });
    let mut loads = loads.each_ref().map(|loads| &loads[..]);
    for node in 0..count {
        if hoister.placed[node] == 0 && hoister.awaited(node).next().is_some() {
            [2, 0, 1].into_iter().for_each(|kind| hoister.start_loads(kind, &mut loads[kind], most));
        }
        if hoister.placed[node] == 0 {
            hoister.place(node);
        }
    }
}
