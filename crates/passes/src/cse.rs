//! `cse`: an op that repeats one that dominates it gives way to that one.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use lowtide_ir::{BlockId, Body, Cfg, Context, Effect, Op, OpId, RegionId, Traits, ValueId};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::rewriter::own_regions;
use crate::{Action, Pass, Rewriter, Uses, ops_in};

pub(crate) const PASS: Pass = Pass {
    name: "cse",
    summary: "Computes each repeated value once",
    anchor: "",
    options: &[],
    action: Action::Run(|mut anchor, _| {
        let cx = anchor.cx;
        anchor.for_each_body(|body, regions| eliminate(cx, body, regions));
        Ok(())
    }),
};

fn eliminate(cx: &Context, body: &mut Body, regions: &[RegionId]) {
    let uses = Uses::count(cx, body, &ops_in(cx, body, regions));
    let mut cse = Cse {
        rewriter: Rewriter::new(cx, body),
        uses,
        known: HashTable::new(),
        history: Vec::new(),
        epochs: 0,
    };
    for &region in regions {
        cse.region(region);
    }
    cse.rewriter.finish();
}

struct Cse<'a> {
    rewriter: Rewriter<'a>,
    uses: Uses,
    known: HashTable<Known>,
    /// What is in `known`, in the order it was added, so that leaving a block can take its own out.
    history: Vec<Known>,
    epochs: u32,
}

#[derive(Clone, Copy)]
struct Known {
    hash: u64,
    op: OpId,
    /// For an op that reads, the stretch of one block without a write that it is in. Otherwise 0.
    epoch: u32,
}

/// All that decides what an op without regions computes, but for the types of its results.
fn identity(op: Op<'_>) -> impl Hash + Eq {
    let operands = op.operands().ids;
    let (pair, others): (Option<(ValueId, ValueId)>, &[ValueId]) = match *operands {
        [a, b] if op.has(Traits::COMMUTATIVE) => (Some((a.min(b), a.max(b))), &[]),
        _ => (None, operands),
    };
    (op.def(), pair, others, op.segments(), op.props(), op.attr_dict())
}

impl Cse<'_> {
    /// Returns whether anything in the region may write.
    fn region(&mut self, region: RegionId) -> bool {
        let region = self.rewriter.body.region(self.rewriter.cx, region);
        let visits: SmallVec<[_; 2]> = match region.entry() {
            Some(only) if !region.has_several_blocks() => [(only.id, true), (only.id, false)].into(),
            _ => {
                Cfg::new(region).walk_dominator_tree().map(|(block, entering)| (block.id, entering)).collect()
            }
        };
        let mut marks = SmallVec::<[usize; 4]>::new();
        let mut writes = false;
        for (block, entering) in visits {
            if entering {
                marks.push(self.history.len());
                writes |= self.block(block);
                continue;
            }
            for gone in self.history.drain(marks.pop().unwrap_or(0)..) {
                if let Ok(entry) = self.known.find_entry(gone.hash, |known| known.op == gone.op) {
                    entry.remove();
                }
            }
        }
        writes
    }

    fn new_epoch(&mut self) -> u32 {
        self.epochs += 1;
        self.epochs
    }

    fn block(&mut self, block: BlockId) -> bool {
        let mut next = self.rewriter.body.block(self.rewriter.cx, block).first().map(|op| op.id);
        let mut epoch = self.new_epoch();
        let mut block_writes = false;
        while let Some(id) = next {
            self.rewriter.refresh(id);
            let op = self.rewriter.get(id);
            next = op.next().map(|op| op.id);
            if self.uses.is_unused(op) && op.is_removable() {
                self.rewriter.body.unlink_op(id);
                continue;
            }
            let effects = op.effects();
            let mut writes = effects
                .iter()
                .any(|effect| matches!(effect, Effect::Writes(_) | Effect::Frees(_) | Effect::Unknown));
            if op.regions().len() > 0 {
                for region in own_regions(op).map(|region| region.id).collect::<SmallVec<[_; 2]>>() {
                    writes |= self.region(region);
                }
            } else if !op.results().is_empty() && !op.has(Traits::TERMINATOR) {
                match effects {
                    [] | [Effect::MayTrap] => self.merge(id, 0),
                    _ if effects.iter().all(|effect| matches!(effect, Effect::Reads(_))) => {
                        self.merge(id, epoch)
                    }
                    _ => {}
                }
            }
            if writes {
                (epoch, block_writes) = (self.new_epoch(), true);
            }
        }
        block_writes
    }

    fn merge(&mut self, id: OpId, epoch: u32) {
        let op = self.rewriter.get(id);
        let hash = FxBuildHasher.hash_one((identity(op), op.results().at(0).ty(), epoch));
        let is_same = |known: &Known| {
            let other = self.rewriter.get(known.op);
            known.epoch == epoch
                && identity(other) == identity(op)
                && other.results().types().eq(op.results().types())
        };
        match self.known.find(hash, is_same).copied() {
            Some(known) => self.rewriter.replace_with(id, known.op),
            None => {
                let known = Known { hash, op: id, epoch };
                self.known.insert_unique(hash, known, |known| known.hash);
                self.history.push(known);
            }
        }
    }
}
