//! Making ops. Their parts go straight into the body's pools, so no op is assembled and then copied.

use super::body::{Extra, ExtraId, OpData, Owner, Span, ValueData};
use crate::def::{Prop, PropType};
use crate::{Attr, BlockId, Body, Context, Loc, OpDef, OpId, RegionId, Slot, Type, Value, ValueId};

/// A place in a body where ops are added, and the location that they get.
pub struct Builder<'a> {
    pub cx: &'a Context,
    pub body: &'a mut Body,
    /// With no block, ops are made but not linked.
    pub block: Option<BlockId>,
    /// New ops go ahead of this one, or else at the end of the block.
    pub before: Option<OpId>,
    pub loc: Loc,
}

impl<'a> Builder<'a> {
    pub fn new(cx: &'a Context, body: &'a mut Body) -> Self {
        Self { cx, body, block: None, before: None, loc: Loc::UNKNOWN }
    }

    /// Adds ops at the end of `block` from now on.
    pub fn enter(&mut self, block: BlockId) {
        (self.block, self.before) = (Some(block), None);
    }

    /// Adds ops ahead of `op` from now on.
    pub fn move_before(&mut self, op: OpId) {
        (self.block, self.before) = (self.body.ops[op].block.expand(), Some(op));
    }

    /// Adds ops right after `op` from now on.
    pub fn move_after(&mut self, op: OpId) {
        (self.block, self.before) = (self.body.ops[op].block.expand(), self.body.ops[op].next.expand());
    }

    #[inline]
    pub fn value(&self, id: ValueId) -> Value<'_> {
        self.body.value(self.cx, id)
    }

    #[inline]
    pub fn type_of(&self, value: ValueId) -> Type {
        self.body.type_of(value)
    }

    /// A block that is in no region yet.
    pub fn new_block(&mut self, arguments: &[Type]) -> BlockId {
        let block = self.body.new_block();
        for &ty in arguments {
            self.body.add_argument(block, ty, self.loc);
        }
        block
    }

    /// A region of one empty block.
    pub fn new_region(&mut self, arguments: &[Type]) -> (RegionId, BlockId) {
        let region = self.body.new_region();
        let block = self.new_block(arguments);
        self.body.append_block(region, block);
        (region, block)
    }

    #[inline]
    pub fn op(&mut self, def: &'static OpDef) -> NewOp<'_> {
        let first_operand = self.body.value_pool.len();
        let first_prop = self.body.prop_pool.len();
        self.body.prop_pool.extend(def.props.iter().map(|_| None));
        let place = self.block.map(|block| (block, self.before));
        let cx = self.cx;
        let loc = self.loc;
        let attrs = None;
        let extra = None;
        NewOp { cx, body: self.body, def, loc, place, first_operand, first_prop, attrs, extra }
    }
}

/// An op in the making. Add one operand group for each that the definition has, in order; groups left
/// off the end are empty.
#[must_use]
pub struct NewOp<'a> {
    cx: &'a Context,
    body: &'a mut Body,
    def: &'static OpDef,
    loc: Loc,
    place: Option<(BlockId, Option<OpId>)>,
    first_operand: usize,
    first_prop: usize,
    attrs: Option<Attr>,
    extra: Option<ExtraId>,
}

impl NewOp<'_> {
    fn extra(&mut self) -> &mut Extra {
        let id = *self.extra.get_or_insert_with(|| self.body.extras.push(Extra::default()));
        &mut self.body.extras[id]
    }

    #[inline]
    pub fn operand(self, value: ValueId) -> Self {
        self.operands(&[value])
    }

    /// Adds one group. If the op does not store the sizes of its groups, this may add several at once.
    #[inline]
    pub fn operands(mut self, values: &[ValueId]) -> Self {
        self.body.value_pool.extend_from_slice(values);
        if self.def.is_segmented() {
            self.extra().segments.push(values.len() as u32);
        }
        self
    }

    /// Adds all the operands at once. `segments` is ignored unless the op stores the sizes of its groups.
    #[inline]
    pub fn all_operands(mut self, values: &[ValueId], segments: &[u32]) -> Self {
        self.body.value_pool.extend_from_slice(values);
        if self.def.is_segmented() {
            self.extra().segments = segments.into();
        }
        self
    }

    #[inline]
    pub fn set<K: PropType>(self, prop: Prop<K>, value: K::Value<'_>) -> Self {
        let attr = K::write(self.cx, value);
        self.set_attr(prop, attr)
    }

    #[inline]
    pub fn set_maybe<K: PropType>(self, prop: Prop<K>, value: Option<K::Value<'_>>) -> Self {
        let attr = value.and_then(|value| K::write(self.cx, value));
        self.set_attr(prop, attr)
    }

    #[inline]
    pub fn set_attr(self, prop: impl Into<Slot>, attr: Option<Attr>) -> Self {
        self.body.prop_pool[self.first_prop + prop.into().index()] = attr;
        self
    }

    /// Sets the property of this kind, if the definition has one.
    #[inline]
    pub fn set_of<K: PropType>(self, value: K::Value<'_>) -> Self {
        let attr = K::write(self.cx, value);
        self.set_attr_of::<K>(attr)
    }

    #[inline]
    pub fn set_attr_of<K: PropType>(self, attr: Option<Attr>) -> Self {
        match attr.and_then(|_| self.def.slot_of::<K>()) {
            Some(slot) => self.set_attr(slot, attr),
            None => self,
        }
    }

    /// Fills every slot.
    #[inline]
    pub fn props(self, props: &[Option<Attr>]) -> Self {
        if props.iter().any(Option::is_some) {
            self.body.prop_pool[self.first_prop..].copy_from_slice(props);
        }
        self
    }

    /// Sets the dictionary of discardable attributes.
    #[inline]
    pub fn attrs(mut self, dict: Option<Attr>) -> Self {
        self.attrs = dict.filter(|dict| dict.as_dict(self.cx).is_some_and(|entries| !entries.is_empty()));
        self
    }

    #[inline]
    pub fn successors(mut self, blocks: &[BlockId]) -> Self {
        if !blocks.is_empty() {
            self.extra().successors.extend_from_slice(blocks);
        }
        self
    }

    #[inline]
    pub fn regions(mut self, regions: &[RegionId]) -> Self {
        if !regions.is_empty() {
            self.extra().regions.extend_from_slice(regions);
        }
        self
    }

    /// Gives an isolated op the body that its regions are in.
    #[inline]
    pub fn nested(mut self, body: Option<Box<Body>>) -> Self {
        if body.is_some() {
            self.extra().nested = body;
        }
        self
    }

    #[inline]
    pub fn finish(self, result_types: &[Type]) -> OpId {
        self.link(result_types).0
    }

    /// Finishes an op that has no result.
    #[inline]
    pub fn emit(self) -> OpId {
        self.finish(&[])
    }

    /// Finishes an op that has one result, and returns that.
    #[inline]
    pub fn result(self, ty: Type) -> ValueId {
        self.link(&[ty]).1
    }

    fn link(mut self, result_types: &[Type]) -> (OpId, ValueId) {
        let groups = self.def.operands.len();
        if self.def.is_segmented() && self.extra().segments.len() < groups {
            self.extra().segments.resize(groups, 0);
        }
        let op = self.body.ops.next_key();
        let body = self.body;
        let first_result = body.value_pool.len();
        let first_value = body.values.next_key();
        for &ty in result_types {
            let value = body.values.push(ValueData { ty, owner: Owner::Op(op) });
            body.value_pool.push(value);
        }
        if let Some(extra) =
            self.extra.map(|extra| &body.extras[extra]).filter(|extra| extra.nested.is_none())
        {
            extra.regions.iter().for_each(|&region| body.regions[region].parent = op.into());
        }
        let mut loc = self.loc;
        loc.source_op.get_or_insert(self.def);
        body.ops.push(OpData {
            def: self.def,
            loc,
            operands: Span::between(self.first_operand, first_result),
            results: Span::between(first_result, body.value_pool.len()),
            first_prop: self.first_prop as u32,
            attrs: self.attrs,
            extra: self.extra.into(),
            block: None.into(),
            previous: None.into(),
            next: None.into(),
        });
        if let Some((block, before)) = self.place {
            body.insert_op(op, block, before);
        }
        (op, first_value)
    }
}
