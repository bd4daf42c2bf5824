//! Reading the functions of a long input on several threads, ahead of the parser.
//!
//! Workers read whatever looks like a function at the start of a line. The parser then goes through the text as
//! it always does, and takes a function ready-made only if it arrives at the very place where that starts. A
//! worker that fails says nothing, so errors are those that one thread would report.

use std::ops::Range;

use lowtide_ir::{BlockId, Body, Builder, OpId, Traits};

use super::{Mark, Parser};

/// A worker reads the functions that start in at most this many bytes. A shorter input starts no threads.
const SHARE_BYTES: usize = 1 << 18;
/// Workers take functions to be nested this deeply. What is within the limit there is within it further out.
const ASSUMED_DEPTH: u32 = 8;

#[derive(Default)]
pub(super) struct Functions {
    were_read: bool,
    /// What each worker made.
    bodies: Vec<Body>,
    /// The last in the text comes first.
    pending: Vec<Function>,
}

struct Function {
    start: usize,
    end: Mark,
    share: usize,
    op: OpId,
    has_forward_locations: bool,
}

impl Functions {
    /// For when the aliases that the workers knew are no longer all.
    pub fn discard(&mut self) {
        self.pending.clear();
    }
}

impl Parser<'_> {
    /// Does nothing after the first time, which must be at the top level.
    pub(super) fn read_functions_early(&mut self) {
        let start = self.position;
        let end = self.text.len();
        let was_done = std::mem::replace(&mut self.early.were_read, true);
        if was_done || end - start < SHARE_BYTES || self.cx.workers.count() == 1 {
            return;
        }
        let Self { cx, registry, text, allow_unregistered, ref type_aliases, ref attr_aliases, .. } = *self;
        let length = (end - start).div_ceil(4 * cx.workers.count()).clamp(SHARE_BYTES / 4, SHARE_BYTES);
        let shares = (start..end).step_by(length).enumerate().collect();
        let read = cx.workers.map_heavy(shares, |(share, from)| {
            let mut worker = Parser::new(cx, registry, text, end, allow_unregistered);
            (worker.type_aliases, worker.attr_aliases) = (type_aliases.clone(), attr_aliases.clone());
            let functions = worker.functions_starting_in(from..end.min(from + length), share);
            (worker.frame.body, functions)
        });
        for (body, functions) in read {
            self.early.bodies.push(body);
            self.early.pending.extend(functions);
        }
        self.early.pending.reverse();
    }

    fn functions_starting_in(&mut self, range: Range<usize>, share: usize) -> Vec<Function> {
        let mut functions = Vec::new();
        let mut from = range.start;
        let bytes = self.text.as_bytes();
        let (_, block) = self.builder().new_region(&[]);
        self.depth = ASSUMED_DEPTH;
        while let Some(length) = bytes.get(from..range.end).and_then(|rest| memchr::memchr(b'\n', rest)) {
            from += length + 1;
            self.position = from + bytes[from..].iter().take_while(|byte| b" \t".contains(byte)).count();
            if !self.at_function() {
                continue;
            }
            let start = self.position;
            let Some(op) = self.lone_operation(block) else {
                // The frame is that of whichever region the error was in.
                return Vec::new();
            };
            let has_forward_locations = self.has_forward_locations;
            functions.push(Function { start, end: self.mark(), share, op, has_forward_locations });
            from = self.last_end;
        }
        functions
    }

    fn at_function(&mut self) -> bool {
        let quote = usize::from(self.peek() == b'"');
        self.position += quote;
        let name = self.peek_keyword();
        self.position -= quote;
        self.entry(name).is_some_and(|entry| entry.def.has(Traits::FUNCTION))
    }

    /// Reads an op that has no tie to those around it.
    fn lone_operation(&mut self, block: BlockId) -> Option<OpId> {
        self.operation(block).ok()?;
        let op = self.frame.body.block(self.cx, block).last()?;
        let is_alone = op.nested().is_some() && op.operands().is_empty() && op.successors().len() == 0;
        is_alone.then_some(op.id)
    }

    /// If a worker has read the op that comes next, adds that to `block` and goes on after it.
    #[inline]
    pub(super) fn take_early_function(&mut self, block: BlockId) -> bool {
        while let Some(function) = self.early.pending.pop_if(|function| function.start <= self.position) {
            if function.start == self.position && self.depth <= ASSUMED_DEPTH {
                let builder = Builder::new(self.cx, &mut self.frame.body);
                Builder { block: Some(block), ..builder }
                    .take_op(&mut self.early.bodies[function.share], function.op);
                self.has_forward_locations |= function.has_forward_locations;
                self.rewind(function.end);
                return true;
            }
        }
        false
    }
}
