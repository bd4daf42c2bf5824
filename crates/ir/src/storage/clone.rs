//! Copying ops from one body into another.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{BlockId, Body, Builder, Context, Module, Op, OpId, Region, RegionId, Types, ValueId};

/// What the values and blocks of the source became in the copy.
#[derive(Default)]
pub struct Mapping {
    pub values: FxHashMap<ValueId, ValueId>,
    pub blocks: FxHashMap<BlockId, BlockId>,
}

impl Body {
    /// Moves an isolated op without operands to a body of its own, and leaves a shell for [`Self::take_back`].
    pub fn lend(&mut self, cx: &Context, op: OpId) -> Module {
        let mut body = Body::default();
        let nested = self.ops[op].extra.expand().and_then(|extra| self.extras[extra].nested.take());
        let regions = self.ops[op].extra.expand().map_or(&[][..], |extra| &self.extras[extra].regions);
        let root = Builder::new(cx, &mut body).copy_shell(self.op(cx, op), &[], regions, nested);
        Module { body, root }
    }

    /// Gives a shell the regions, properties and attributes that the op has by now.
    pub fn take_back(&mut self, shell: OpId, Module { mut body, root }: Module) {
        let from = &body.ops[root];
        let to = &mut self.ops[shell];
        (to.attrs, to.loc) = (from.attrs, from.loc);
        let props = &body.prop_pool[from.first_prop as usize..][..to.def.props.len()];
        self.prop_pool[to.first_prop as usize..][..props.len()].copy_from_slice(props);
        if let Some((from, to)) = from.extra.expand().zip(to.extra.expand()) {
            self.extras[to] = std::mem::take(&mut body.extras[from]);
        }
    }
}

impl Builder<'_> {
    /// Copies an op with all that it holds. `mapping` must know each value that it uses from outside.
    pub fn clone_op(&mut self, op: Op<'_>, mapping: &mut Mapping) -> OpId {
        self.with_operands_mapped(mapping, |builder, mapping| builder.copy_op(op, mapping))
    }

    /// Copies the blocks of a region into a new one. An argument that `mapping` already knows is left out.
    pub fn clone_region(&mut self, region: Region<'_>, mapping: &mut Mapping) -> RegionId {
        self.with_operands_mapped(mapping, |builder, mapping| builder.copy_region(region, mapping))
    }

    /// Moves an op without operands out of `source`. What an isolated op holds is moved and not copied.
    pub fn take_op(&mut self, source: &mut Body, op: OpId) -> OpId {
        let extra = source.ops[op].extra.expand();
        let Some(nested) = extra.and_then(|extra| source.extras[extra].nested.take()) else {
            return self.clone_op(source.op(self.cx, op), &mut Mapping::default());
        };
        let regions =
            extra.map(|extra| std::mem::take(&mut source.extras[extra].regions)).unwrap_or_default();
        source.unlink_op(op);
        self.copy_shell(source.op(self.cx, op), &[], &regions, Some(nested))
    }

    /// A use may come before its definition in the text, so operands are mapped once all is copied.
    fn with_operands_mapped<T>(
        &mut self,
        mapping: &mut Mapping,
        copy: impl FnOnce(&mut Self, &mut Mapping) -> T,
    ) -> T {
        let first = self.body.ops.len();
        let copied = copy(self, mapping);
        for op in self.body.ops.values().skip(first) {
            for operand in &mut self.body.value_pool[op.operands.range()] {
                *operand = mapping.values[operand];
            }
        }
        copied
    }

    fn copy_op(&mut self, op: Op<'_>, mapping: &mut Mapping) -> OpId {
        let nested = op.nested().map(|body| Box::new(body.clone()));
        let regions: SmallVec<[_; 4]> = match nested {
            Some(_) => op.regions().map(|region| region.id).collect(),
            None => op.regions().map(|region| self.copy_region(region, mapping)).collect(),
        };
        let successors: SmallVec<[_; 4]> = op.successors().map(|block| mapping.blocks[&block.id]).collect();
        let copy = self.copy_shell(op, &successors, &regions, nested);
        mapping.values.extend(op.results().ids.iter().copied().zip(self.body.results(copy).iter().copied()));
        copy
    }

    fn copy_shell(
        &mut self,
        op: Op<'_>,
        successors: &[BlockId],
        regions: &[RegionId],
        nested: Option<Box<Body>>,
    ) -> OpId {
        let types: Types = op.results().types().collect();
        let new = self.op(op.def()).all_operands(op.operands().ids, op.segments()).props(op.props());
        let copy =
            new.attrs(op.attr_dict()).successors(successors).regions(regions).nested(nested).finish(&types);
        self.body.set_loc(copy, op.loc());
        copy
    }

    fn copy_region(&mut self, region: Region<'_>, mapping: &mut Mapping) -> RegionId {
        let place = (self.block, self.before);
        let copy = self.body.new_region();
        for block in region.blocks() {
            let new = self.body.new_block();
            self.body.append_block(copy, new);
            mapping.blocks.insert(block.id, new);
            for (argument, &loc) in block.arguments().iter().zip(block.argument_locs()) {
                mapping
                    .values
                    .entry(argument.id)
                    .or_insert_with(|| self.body.add_argument(new, argument.ty(), loc));
            }
        }
        for block in region.blocks() {
            self.enter(mapping.blocks[&block.id]);
            for op in block.ops() {
                self.copy_op(op, mapping);
            }
        }
        (self.block, self.before) = place;
        copy
    }
}
