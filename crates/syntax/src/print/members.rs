//! The members of a module. Each names its own values, so a large module is printed on several threads.
//!
//! How it is cut into batches depends on its size alone, so the text is the same for any number of threads.

use std::mem::{replace, take};

use lowtide_ir::{Block, Name, Op, Traits};

use super::Printer;
use super::aliases::{Aliases, Request};
use super::names::Names;

/// A batch is closed once it has this many ops.
const OPS_PER_BATCH: usize = 2000;

struct Batch {
    text: String,
    aliases: Vec<Request>,
    resources: Vec<Name>,
}

impl<'a> Printer<'a> {
    /// Prints the ops of a block whose members [`Names`] has left to be named apart.
    pub(super) fn members(&mut self, block: Block<'a>) {
        if !self.aliases.are_own() || block.body.weight() < 2 * OPS_PER_BATCH {
            return block.ops().for_each(|op| self.member(op));
        }
        let mut batches = Vec::new();
        let mut last = Vec::new();
        let mut weight = 0;
        for op in block.ops() {
            let is_large_module = op.has(Traits::SYMBOL_TABLE) && op.weight() > 2 * OPS_PER_BATCH;
            if is_large_module || weight >= OPS_PER_BATCH {
                batches.push(take(&mut last));
                weight = 0;
            }
            if is_large_module {
                self.batches(&take(&mut batches));
                self.member(op);
            } else {
                last.push(op);
                weight += op.weight();
            }
        }
        batches.push(last);
        self.batches(&batches);
    }

    fn member(&mut self, op: Op<'a>) {
        let outer = replace(&mut self.names, Names::assign(op, false));
        self.newline();
        self.op(op);
        self.names = outer;
    }

    fn batches(&mut self, batches: &[Vec<Op<'a>>]) {
        let Self { cx, registry, options, indent, default_dialect, ref aliases, .. } = *self;
        let printed = cx.workers.map_heavy(batches.iter().collect(), |ops| {
            let aliases = Aliases::following(aliases);
            let out = String::with_capacity(128 * OPS_PER_BATCH);
            let mut worker =
                Printer { indent, default_dialect, aliases, out, ..Printer::new(cx, registry, options) };
            ops.iter().for_each(|&op| worker.member(op));
            // Only the main printer can number these.
            worker.distinct_numbers.is_empty().then(|| Batch {
                // Unlike the buffer, a copy has no room to spare.
                text: worker.out.clone(),
                aliases: worker.aliases.requests,
                resources: worker.resources,
            })
        });
        for (ops, batch) in batches.iter().zip(printed) {
            let Some(Batch { text, aliases, resources }) = batch else {
                ops.iter().for_each(|&op| self.member(op));
                continue;
            };
            self.grant_aliases(&aliases);
            self.resources.extend(resources);
            self.inserts.push((self.out.len(), text));
        }
    }
}
