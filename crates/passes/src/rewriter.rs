//! Replacing values without use-lists: a replacement is noted, and each op learns of it when it is next seen.

use std::ops::{Deref, DerefMut};

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use lowtide_ir::{BlockId, Body, Builder, Context, Op, OpId, Region, RegionId, ValueId};
use smallvec::SmallVec;

pub(crate) type Ids = SmallVec<[ValueId; 8]>;

/// The ops in `regions` and inside those, in the order of the text. What isolated ops hold is left out.
pub fn ops_in(cx: &Context, body: &Body, regions: &[RegionId]) -> Vec<OpId> {
    fn add(region: Region<'_>, ops: &mut Vec<OpId>) {
        for block in region.blocks() {
            for op in block.ops() {
                ops.push(op.id);
                if op.has_regions() {
                    own_regions(op).for_each(|inner| add(inner, ops));
                }
            }
        }
    }
    let mut ops = Vec::with_capacity(body.op_count());
    regions.iter().for_each(|&region| add(body.region(cx, region), &mut ops));
    ops
}

/// The regions of an op that are in the same body as it is.
#[inline]
pub(crate) fn own_regions(op: Op<'_>) -> impl Iterator<Item = Region<'_>> {
    op.regions().filter(move |region| std::ptr::eq(region.body, op.body))
}

/// How many times each value is an operand.
pub struct Uses(pub(crate) SecondaryMap<ValueId, u32>);

impl Uses {
    pub fn count(cx: &Context, body: &Body, ops: &[OpId]) -> Self {
        let mut counts = SecondaryMap::new();
        counts.resize(body.value_count());
        ops.iter().flat_map(|&op| body.op(cx, op).operands().ids).for_each(|&value| counts[value] += 1);
        Self(counts)
    }

    pub fn of(&self, value: ValueId) -> u32 {
        self.0[value]
    }

    pub fn is_unused(&self, op: Op<'_>) -> bool {
        op.results().ids.iter().all(|&result| self.0[result] == 0)
    }
}

/// A builder that can also replace values. Call [`Self::finish`] to bring every operand up to date.
pub struct Rewriter<'a> {
    builder: Builder<'a>,
    replacements: SecondaryMap<ValueId, PackedOption<ValueId>>,
    has_replacements: bool,
}

impl<'a> Deref for Rewriter<'a> {
    type Target = Builder<'a>;
    fn deref(&self) -> &Builder<'a> {
        &self.builder
    }
}

impl DerefMut for Rewriter<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl<'a> Rewriter<'a> {
    pub fn new(cx: &'a Context, body: &'a mut Body) -> Self {
        Self { builder: Builder::new(cx, body), replacements: SecondaryMap::new(), has_replacements: false }
    }

    #[inline]
    pub fn get(&self, op: OpId) -> Op<'_> {
        self.body.op(self.cx, op)
    }

    /// Adds ops ahead of `op`, with its location, from now on.
    #[inline]
    pub fn stand_before(&mut self, op: OpId) {
        self.loc = self.get(op).loc();
        self.move_before(op);
    }

    /// What stands for a value by now.
    pub fn current(&mut self, mut value: ValueId) -> ValueId {
        while let Some(next) = self.replacements[value].expand() {
            let skipped = self.replacements[next].expand().unwrap_or(next);
            self.replacements[value] = skipped.into();
            value = skipped;
        }
        value
    }

    /// Brings the operands of one op up to date.
    #[inline]
    pub fn refresh(&mut self, op: OpId) {
        if self.has_replacements {
            for index in 0..self.body.operands_mut(op).len() {
                let old = self.body.operands_mut(op)[index];
                self.body.operands_mut(op)[index] = self.current(old);
            }
        }
    }

    /// Returns false if `new` is `old` itself, as it can be in a block that never runs.
    pub fn replace_value(&mut self, old: ValueId, new: ValueId) -> bool {
        let new = self.current(new);
        if new != old {
            self.replacements[old] = new.into();
            self.has_replacements = true;
        }
        new != old
    }

    /// Erases an op, and has `values` stand for its results.
    pub fn replace(&mut self, op: OpId, values: &[ValueId]) {
        let mut is_unused = true;
        for (index, &new) in values.iter().enumerate() {
            is_unused &= self.replace_value(self.body.results(op)[index], new);
        }
        if is_unused {
            self.body.unlink_op(op);
        }
    }

    /// Erases `op` for `new`, which has the same results.
    pub fn replace_with(&mut self, op: OpId, new: OpId) {
        self.replace(op, &Ids::from(self.body.results(new)));
    }

    /// Moves the ops of `block` to where the builder stands, with `arguments` for its own. Returns the last.
    pub fn splice(&mut self, block: BlockId, arguments: &[ValueId]) -> Option<OpId> {
        for (index, &new) in arguments.iter().enumerate() {
            self.replace_value(self.body.arguments(block)[index], new);
        }
        let target = self.block?;
        let before = self.before;
        let mut last = None;
        while let Some(op) = self.body.block(self.cx, block).first().map(|op| op.id) {
            self.body.unlink_op(op);
            self.body.insert_op(op, target, before);
            last = Some(op);
        }
        last
    }

    /// Puts the one block of a region in the place of `op`, whose results become what that block yields.
    pub fn replace_with_block(&mut self, op: OpId, block: BlockId, arguments: &[ValueId]) {
        self.move_before(op);
        let Some(terminator) = self.splice(block, arguments) else { return };
        self.body.unlink_op(terminator);
        self.replace(op, &Ids::from(self.get(terminator).operands().ids));
    }

    pub fn finish(mut self) {
        if self.has_replacements {
            for op in (0..self.body.op_count() as u32).map(OpId::from_u32) {
                self.refresh(op);
            }
        }
    }
}
