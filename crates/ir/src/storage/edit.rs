//! Changing a body in place. Each change takes constant time unless it says otherwise.

use super::body::{BlockData, Owner, RegionData, Span, ValueData};
use crate::{Attr, BlockId, Body, Context, Loc, OpId, RegionId, Slot, Type, ValueId};

impl Body {
    pub fn new_region(&mut self) -> RegionId {
        self.regions.push(RegionData::default())
    }

    /// A block that is in no region yet.
    pub fn new_block(&mut self) -> BlockId {
        self.blocks.push(BlockData::default())
    }

    pub fn add_argument(&mut self, block: BlockId, ty: Type, loc: Loc) -> ValueId {
        let value = self.values.push(ValueData { ty, owner: Owner::Block(block) });
        self.blocks[block].arguments.push(value);
        self.blocks[block].argument_locs.push(loc);
        value
    }

    /// Keeps the arguments at the positions that pass the test. The others must have no uses left.
    pub fn retain_arguments(&mut self, block: BlockId, keep: impl Fn(usize) -> bool) {
        let BlockData { arguments, argument_locs, .. } = &mut self.blocks[block];
        let kept = arguments.iter().zip(&*argument_locs).enumerate().filter(|(index, _)| keep(*index));
        (*arguments, *argument_locs) = kept.map(|(_, (&argument, &loc))| (argument, loc)).unzip();
    }

    /// A value to use before its definition is made. [`Self::replace_uses`] must remove it again.
    pub fn new_placeholder(&mut self, ty: Type) -> ValueId {
        self.values.push(ValueData { ty, owner: Owner::Nobody })
    }

    pub fn append_block(&mut self, region: RegionId, block: BlockId) {
        self.link_block(block, region, self.regions[region].last.expand(), None);
    }

    /// `after` must be in a region.
    pub fn insert_block_after(&mut self, after: BlockId, block: BlockId) {
        let BlockData { region, next, .. } = self.blocks[after];
        self.link_block(block, region.unwrap(), Some(after), next.expand());
    }

    fn link_block(
        &mut self,
        block: BlockId,
        region: RegionId,
        previous: Option<BlockId>,
        next: Option<BlockId>,
    ) {
        let data = &mut self.blocks[block];
        (data.region, data.previous, data.next) = (region.into(), previous.into(), next.into());
        *previous.map_or(&mut self.regions[region].first, |before| &mut self.blocks[before].next) =
            block.into();
        *next.map_or(&mut self.regions[region].last, |after| &mut self.blocks[after].previous) = block.into();
    }

    pub fn unlink_block(&mut self, block: BlockId) {
        let Some(region) = self.blocks[block].region.take() else { return };
        let BlockData { previous, next, .. } = self.blocks[block];
        let region = &mut self.regions[region];
        *previous.expand().map_or(&mut region.first, |before| &mut self.blocks[before].next) = next;
        *next.expand().map_or(&mut region.last, |after| &mut self.blocks[after].previous) = previous;
    }

    /// Puts an unlinked op in `block`, ahead of `before` or else at the end.
    #[inline]
    pub fn insert_op(&mut self, op: OpId, block: BlockId, before: Option<OpId>) {
        let following = before.map_or(&mut self.blocks[block].last, |before| &mut self.ops[before].previous);
        let previous = std::mem::replace(following, op.into());
        *previous.expand().map_or(&mut self.blocks[block].first, |op| &mut self.ops[op].next) = op.into();
        let data = &mut self.ops[op];
        (data.block, data.previous, data.next) = (block.into(), previous, before.into());
    }

    /// Takes an op out of its block, which erases it unless it is inserted again.
    pub fn unlink_op(&mut self, op: OpId) {
        let Some(block) = self.ops[op].block.take() else { return };
        let previous = self.ops[op].previous;
        let next = self.ops[op].next;
        let block = &mut self.blocks[block];
        *previous.expand().map_or(&mut block.first, |op| &mut self.ops[op].next) = next;
        *next.expand().map_or(&mut block.last, |op| &mut self.ops[op].previous) = previous;
    }

    pub fn operands_mut(&mut self, op: OpId) -> &mut [ValueId] {
        &mut self.value_pool[self.ops[op].operands.range()]
    }

    pub fn successors_mut(&mut self, op: OpId) -> &mut [BlockId] {
        self.ops[op].extra.expand().map_or(&mut [], |extra| &mut self.extras[extra].successors)
    }

    /// Maps every operand in the body, in one sweep.
    pub fn replace_uses(&mut self, mut replacement: impl FnMut(ValueId) -> ValueId) {
        for op in self.ops.values() {
            self.value_pool[op.operands.range()].iter_mut().for_each(|value| *value = replacement(*value));
        }
    }

    /// Gives an op other operands. `segments` replaces the sizes of its groups, if it stores them.
    pub fn set_operands(&mut self, op: OpId, operands: &[ValueId], segments: &[u32]) {
        let start = self.value_pool.len();
        self.value_pool.extend(operands);
        self.ops[op].operands = Span::between(start, self.value_pool.len());
        if let Some(extra) = self.ops[op].extra.expand() {
            self.extras[extra].segments = segments.into();
        }
    }

    /// Takes away an op's results, which must have no uses.
    pub fn drop_results(&mut self, op: OpId) {
        self.ops[op].results = Span::default();
    }

    pub fn set_type(&mut self, value: ValueId, ty: Type) {
        self.values[value].ty = ty;
    }

    pub fn set_prop(&mut self, op: OpId, prop: impl Into<Slot>, value: Option<Attr>) {
        let data = &self.ops[op];
        let index = prop.into().index();
        debug_assert!(index < data.def.props.len());
        self.prop_pool[data.first_prop as usize + index] = value;
    }

    /// Sets or removes one discardable attribute.
    pub fn set_attr(&mut self, cx: &Context, op: OpId, name: &str, value: Option<Attr>) {
        let name = cx.name(name);
        let kept = self.op(cx, op).attrs().iter().copied().filter(|entry| entry.0 != name);
        let entries: Vec<_> = kept.chain(value.map(|value| (name, value))).collect();
        self.ops[op].attrs = (!entries.is_empty()).then(|| cx.dict(&entries));
    }

    pub fn set_loc(&mut self, op: OpId, loc: Loc) {
        self.ops[op].loc = loc;
    }

    /// Visits the location of every op and block argument, in nested bodies too.
    pub fn for_each_loc(&mut self, visit: &mut dyn FnMut(&mut Loc)) {
        self.ops.values_mut().for_each(|op| visit(&mut op.loc));
        self.blocks.values_mut().flat_map(|block| &mut block.argument_locs).for_each(&mut *visit);
        self.nested_bodies_mut().for_each(|nested| nested.for_each_loc(visit));
    }

    /// The body that holds the regions of an isolated op.
    pub fn nested_mut(&mut self, op: OpId) -> Option<&mut Body> {
        self.extras[self.ops[op].extra.expand()?].nested.as_deref_mut()
    }

    /// Gives an isolated op other regions, which are in `nested`.
    pub fn set_nested(&mut self, op: OpId, regions: &[RegionId], nested: Body) {
        if let Some(extra) = self.ops[op].extra.expand().map(|extra| &mut self.extras[extra]) {
            (extra.regions, extra.nested) = (regions.into(), Some(Box::new(nested)));
        }
    }

    /// Maps the value of every property, in nested bodies too.
    pub fn replace_props(&mut self, replacement: &impl Fn(Attr) -> Attr) {
        self.prop_pool.iter_mut().flatten().for_each(|value| *value = replacement(*value));
        self.nested_bodies_mut().for_each(|nested| nested.replace_props(replacement));
    }

    /// The body and the regions of each isolated op in this one, erased or not.
    pub fn isolated_mut(&mut self) -> impl Iterator<Item = (&mut Body, &[RegionId])> {
        self.extras.values_mut().filter_map(|extra| Some((extra.nested.as_deref_mut()?, &extra.regions[..])))
    }

    /// The bodies of the isolated ops in this one, erased or not.
    pub fn nested_bodies_mut(&mut self) -> impl Iterator<Item = &mut Body> {
        self.extras.values_mut().filter_map(|extra| extra.nested.as_deref_mut())
    }
}
