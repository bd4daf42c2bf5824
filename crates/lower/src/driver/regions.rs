//! Converting blocks and regions, in place of their op or as the regions of a new one.

use cranelift_entity::EntityRef;
use lowtide_dialects::scf;
use lowtide_ir::{
    Block, BlockId, Builder, Op, Region, RegionId, Result, Traits, Types, ValueId, reverse_postorder,
};

use super::{Lowering, Outputs};

impl Lowering<'_> {
    /// The new block that stands for the target of a branch.
    pub fn successor(&self, old: Block<'_>) -> BlockId {
        self.blocks[&old.id]
    }

    /// Puts a block from `new_block` after the current one and goes on in it. Returns its arguments.
    pub fn start(&mut self, block: BlockId) -> Outputs {
        if let Some(current) = self.block {
            self.body.insert_block_after(current, block);
        }
        self.enter(block);
        self.body.arguments(block).into()
    }

    /// Runs `emit` in a new region of one block, which takes `arguments`, and then comes back.
    pub fn in_new_region(
        &mut self,
        arguments: &[lowtide_ir::Type],
        emit: impl FnOnce(&mut Self, &[ValueId]) -> Result<()>,
    ) -> Result<RegionId> {
        let place = (self.block, self.before);
        let (region, entry) = self.new_region(arguments);
        self.enter(entry);
        let arguments: Outputs = self.body.arguments(entry).into();
        emit(self, &arguments)?;
        (self.block, self.before) = place;
        Ok(region)
    }

    /// Runs `emit` ahead of all else in the function.
    pub fn at_function_start<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let place = (self.block, self.before);
        let entry = self.body.block(self.cx, BlockId::new(0));
        (self.block, self.before) = (Some(entry.id), entry.first().map(|first| first.id));
        let result = emit(self);
        (self.block, self.before) = place;
        result
    }

    /// Runs `emit` in the first block of the function: here, if that is where we are.
    pub fn in_entry_block<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        if self.block == Some(BlockId::new(0)) { emit(self) } else { self.at_function_start(emit) }
    }

    /// Converts a region of one block at the current place, and returns the values that it yields.
    ///
    /// A region may be inlined more than once.
    pub fn inline(&mut self, region: Region<'_>, arguments: &[ValueId]) -> Result<Outputs> {
        let terminator = self.inline_up_to_terminator(region, arguments)?;
        Ok(terminator.map(|terminator| self.values(terminator.operands())).unwrap_or_default())
    }

    /// Like [`Self::inline`], but returns the old terminator, if the region is not empty.
    pub fn inline_up_to_terminator<'o>(
        &mut self,
        region: Region<'o>,
        arguments: &[ValueId],
    ) -> Result<Option<Op<'o>>> {
        let Some(block) = region.entry() else { return Ok(None) };
        self.bind(block.arguments(), arguments);
        block.ops().take_while(|op| op.next().is_some()).try_for_each(|op| self.lower(op))?;
        Ok(block.last())
    }

    /// Converts a region of any number of blocks. The first goes at the current place and the others after it.
    ///
    /// The arguments of the entry block must be bound. Return-like terminators go to `exit`, if it is given.
    /// Afterwards the current block is the last of them all, and is complete.
    pub fn splice(&mut self, region: Region<'_>, exit: Option<BlockId>) -> Result<()> {
        let (Some(entry), Some(first)) = (region.entry(), self.block) else { return Ok(()) };
        if !region.has_several_blocks() {
            return self.block_contents(entry, exit);
        }
        // Definitions are converted before their uses, whatever the order of the text.
        let reachable = reverse_postorder(region);
        let is_reachable: rustc_hash::FxHashSet<_> = reachable.iter().map(|block| block.id).collect();
        let kept = |block: &Block<'_>| !self.is_lean() || is_reachable.contains(&block.id);
        let kept: Vec<_> = region.blocks().skip(1).filter(kept).collect();
        self.blocks.insert(entry.id, first);
        for &block in &kept {
            let new = self.stand_in(block);
            self.start(new);
        }
        let last = self.block;
        let mut end = last;
        for block in
            reachable.into_iter().chain(kept.into_iter().filter(|block| !is_reachable.contains(&block.id)))
        {
            let new = self.successor(block);
            self.enter(new);
            self.block_contents(block, exit)?;
            if Some(new) == last {
                end = self.block;
            }
        }
        self.block = end;
        Ok(())
    }

    /// Splices a region whose exits go to `join`, and goes on there. Returns the arguments of `join`.
    pub fn splice_into(&mut self, region: Region<'_>, join: BlockId) -> Result<Outputs> {
        self.splice(region, Some(join))?;
        Ok(self.start(join))
    }

    fn stand_in(&mut self, old: Block<'_>) -> BlockId {
        let converts = self.conversion.converts_blocks() && !old.is_entry();
        let converted: Option<Types> =
            old.arguments().types().map(|ty| self.try_convert_type(ty).filter(|_| converts)).collect();
        let new = self.body.new_block();
        let types = converted.unwrap_or_else(|| old.arguments().types().collect());
        let arguments =
            types.iter().zip(old.argument_locs()).map(|(&ty, &loc)| self.body.add_argument(new, ty, loc));
        let arguments: Outputs = arguments.collect();
        self.bind(old.arguments(), &arguments);
        self.blocks.insert(old.id, new);
        new
    }

    fn block_contents(&mut self, block: Block<'_>, exit: Option<BlockId>) -> Result<()> {
        block.ops().try_for_each(|op| match exit {
            Some(exit) if op.has(Traits::RETURN_LIKE) => {
                let yielded = self.values(op.operands());
                self.branch(exit, &yielded);
                Ok(())
            }
            _ => self.lower(op),
        })
    }

    /// Copies a region of an op that stays. It may allow only one block, where a rule has made several.
    pub(super) fn copy_region_of(&mut self, op: Op<'_>, region: Region<'_>) -> Result<RegionId> {
        let new = self.copy_region(region)?;
        let needs_one_block = op.def().regions.iter().all(|region| region.form.single_block);
        if needs_one_block && self.emits_llvm() && !op.is_unregistered() {
            self.wrap_blocks(new);
        }
        Ok(new)
    }

    /// Leaves a region one block, by moving all but its terminator into an `scf.execute_region`.
    fn wrap_blocks(&mut self, region: RegionId) {
        let cx = self.cx;
        let region = self.body.region(self.cx, region);
        let Some(entry) = region.entry().filter(|_| region.has_several_blocks()) else { return };
        let Some(end) = region.blocks().last().and_then(|block| block.last()) else { return };
        let yielded: Outputs = end.operands().ids.into();
        let types: Types = end.operands().types().collect();
        let blocks: Vec<_> = region.blocks().skip(1).map(|block| block.id).collect();
        let end = end.id;
        let ops = entry.ops().map(|op| op.id).collect::<Vec<_>>();
        let entry = entry.id;

        let mut b = Builder { loc: self.loc, ..Builder::new(cx, self.body) };
        let (inner, first) = b.new_region(&[]);
        for op in ops {
            b.body.unlink_op(op);
            b.body.insert_op(op, first, None);
        }
        for block in blocks {
            b.body.unlink_block(block);
            b.body.append_block(inner, block);
        }
        b.move_before(end);
        b.op(scf::Yield::def()).operands(&yielded).emit();
        b.body.unlink_op(end);
        b.enter(entry);
        let wrapper = b.op(scf::ExecuteRegion::def()).regions(&[inner]).finish(&types);
        let results: Outputs = b.body.results(wrapper).into();
        b.body.operands_mut(end).copy_from_slice(&results);
        b.body.insert_op(end, entry, None);
    }

    /// A new region with the same arguments, which holds the converted contents.
    pub fn copy_region(&mut self, region: Region<'_>) -> Result<RegionId> {
        let Builder { block, before, .. } = **self;
        let new = self.body.new_region();
        if let Some(entry) = region.entry() {
            let entry = self.stand_in(entry);
            self.body.append_block(new, entry);
            self.enter(entry);
            self.splice(region, None)?;
        }
        (self.block, self.before) = (block, before);
        Ok(new)
    }
}
