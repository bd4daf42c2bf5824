//! The arenas that hold the regions of one isolated op.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use crate::{Attr, Loc, OpDef, Type};

macro_rules! ids {
    ($($name:ident)*) => {$(
        /// An index into one [`Body`].
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
        pub struct $name(u32);
        entity_impl!($name);
    )*};
}
ids!(OpId ValueId BlockId RegionId ExtraId);

/// Nothing is freed before the whole body is: an erased op is only unlinked. There are no use-lists.
#[derive(Clone, Default)]
pub struct Body {
    pub(super) ops: PrimaryMap<OpId, OpData>,
    pub(super) values: PrimaryMap<ValueId, ValueData>,
    pub(super) blocks: PrimaryMap<BlockId, BlockData>,
    pub(super) regions: PrimaryMap<RegionId, RegionData>,
    pub(super) extras: PrimaryMap<ExtraId, Extra>,
    /// The operands and results of every op.
    pub(super) value_pool: Vec<ValueId>,
    /// The property slots of every op.
    pub(super) prop_pool: Vec<Option<Attr>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    pub fn between(start: usize, end: usize) -> Self {
        Self { start: start as u32, len: (end - start) as u32 }
    }

    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

#[derive(Clone)]
pub(super) struct OpData {
    pub def: &'static OpDef,
    pub loc: Loc,
    pub operands: Span,
    pub results: Span,
    pub first_prop: u32,
    /// The dictionary of discardable attributes.
    pub attrs: Option<Attr>,
    pub extra: PackedOption<ExtraId>,
    pub block: PackedOption<BlockId>,
    pub previous: PackedOption<OpId>,
    pub next: PackedOption<OpId>,
}

/// The parts that most ops lack.
#[derive(Clone, Default)]
pub(super) struct Extra {
    pub segments: SmallVec<[u32; 4]>,
    pub successors: SmallVec<[BlockId; 4]>,
    /// In `nested`, if there is one.
    pub regions: SmallVec<[RegionId; 4]>,
    pub nested: Option<Box<Body>>,
}

#[derive(Clone, Copy)]
pub(super) struct ValueData {
    pub ty: Type,
    pub owner: Owner,
}

#[derive(Clone, Copy)]
pub(super) enum Owner {
    Op(OpId),
    Block(BlockId),
    /// It stands for a value that is not made yet.
    Nobody,
}

#[derive(Clone, Default)]
pub(super) struct BlockData {
    pub arguments: SmallVec<[ValueId; 4]>,
    pub argument_locs: SmallVec<[Loc; 2]>,
    pub first: PackedOption<OpId>,
    pub last: PackedOption<OpId>,
    pub region: PackedOption<RegionId>,
    pub previous: PackedOption<BlockId>,
    pub next: PackedOption<BlockId>,
}

#[derive(Clone, Default)]
pub(super) struct RegionData {
    pub first: PackedOption<BlockId>,
    pub last: PackedOption<BlockId>,
    /// None for the regions of the op that owns the body.
    pub parent: PackedOption<OpId>,
}

impl Body {
    /// How many op ids have been given out, which sizes a side table.
    pub fn op_count(&self) -> usize {
        self.ops.len()
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The op count with that of every nested body: a measure of the work that the body is.
    pub fn weight(&self) -> usize {
        let nested = self.extras.values().filter_map(|extra| extra.nested.as_deref());
        self.ops.len() + nested.map(Body::weight).sum::<usize>()
    }

    #[inline]
    pub fn type_of(&self, value: ValueId) -> Type {
        self.values[value].ty
    }

    #[inline]
    pub fn results(&self, op: OpId) -> &[ValueId] {
        &self.value_pool[self.ops[op].results.range()]
    }

    pub fn arguments(&self, block: BlockId) -> &[ValueId] {
        &self.blocks[block].arguments
    }

    /// Every op that is in a block, in the order they were made. Ops inside an erased op count.
    pub fn linked_ops(&self) -> impl DoubleEndedIterator<Item = OpId> {
        self.ops.iter().filter(|(_, data)| data.block.is_some()).map(|(op, _)| op)
    }
}
