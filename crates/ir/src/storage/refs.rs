//! Reading values, blocks and regions.

use std::iter::successors;
use std::slice::SliceIndex;

use super::body::Owner;
use crate::{Attr, BlockId, Body, Context, Folded, Loc, Op, RegionId, Traits, Type, ValueId, View};

macro_rules! refs {
    ($($name:ident $getter:ident $id:ty;)*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name<'a> {
            pub cx: &'a Context,
            pub body: &'a Body,
            pub id: $id,
        }

        impl Body {
            #[inline]
            pub fn $getter<'a>(&'a self, cx: &'a Context, id: $id) -> $name<'a> {
                $name { cx, body: self, id }
            }
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.id == other.id && std::ptr::eq(self.body, other.body)
            }
        }
    )*};
}

refs! {
    Value value ValueId;
    Block block BlockId;
    Region region RegionId;
}

pub enum Origin<'a> {
    Result(Op<'a>),
    Argument(Block<'a>),
    Placeholder,
}

impl<'a> Value<'a> {
    #[inline]
    pub fn ty(self) -> Type {
        self.body.type_of(self.id)
    }

    #[inline]
    pub fn origin(self) -> Origin<'a> {
        match self.body.values[self.id].owner {
            Owner::Op(op) => Origin::Result(self.body.op(self.cx, op)),
            Owner::Block(block) => Origin::Argument(self.body.block(self.cx, block)),
            Owner::Nobody => Origin::Placeholder,
        }
    }

    #[inline]
    pub fn defining_op(self) -> Option<Op<'a>> {
        match self.origin() {
            Origin::Result(op) => Some(op),
            _ => None,
        }
    }

    #[inline]
    pub fn defined_by<V: View<'a>>(self) -> Option<V> {
        self.defining_op()?.to()
    }

    /// The block whose argument this is, or that holds the op whose result it is.
    pub fn block(self) -> Option<Block<'a>> {
        match self.origin() {
            Origin::Argument(block) => Some(block),
            _ => self.defining_op()?.block(),
        }
    }

    #[inline]
    pub fn constant(self) -> Option<Attr> {
        let op = self.defining_op().filter(|op| op.has(Traits::CONSTANT))?;
        match (op.def().fold)(op)? {
            Folded::Constant(value) => Some(value),
            Folded::Value(_) => None,
        }
    }

    /// The signed value of a scalar integer constant.
    #[inline]
    pub fn constant_int(self) -> Option<i64> {
        self.constant()?.as_int(self.cx)
    }
}

#[derive(Clone, Copy)]
pub struct Values<'a> {
    cx: &'a Context,
    body: &'a Body,
    pub ids: &'a [ValueId],
}

impl Body {
    #[inline]
    pub fn values<'a>(&'a self, cx: &'a Context, ids: &'a [ValueId]) -> Values<'a> {
        Values { cx, body: self, ids }
    }
}

impl<'a> Values<'a> {
    #[inline]
    pub fn len(self) -> usize {
        self.ids.len()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.ids.is_empty()
    }

    #[inline]
    pub fn at(self, index: usize) -> Value<'a> {
        self.body.value(self.cx, self.ids[index])
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<Value<'a>> {
        Some(self.body.value(self.cx, *self.ids.get(index)?))
    }

    #[inline]
    pub fn slice(self, range: impl SliceIndex<[ValueId], Output = [ValueId]>) -> Self {
        Self { ids: &self.ids[range], ..self }
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> + DoubleEndedIterator + Clone {
        self.ids.iter().map(move |&id| self.body.value(self.cx, id))
    }

    #[inline]
    pub fn types(self) -> impl ExactSizeIterator<Item = Type> + DoubleEndedIterator + Clone {
        self.iter().map(Value::ty)
    }
}

impl<'a> Block<'a> {
    #[inline]
    pub fn arguments(self) -> Values<'a> {
        self.body.values(self.cx, self.body.arguments(self.id))
    }

    pub fn argument_locs(self) -> &'a [Loc] {
        &self.body.blocks[self.id].argument_locs
    }

    #[inline]
    pub fn first(self) -> Option<Op<'a>> {
        Some(self.body.op(self.cx, self.body.blocks[self.id].first.expand()?))
    }

    /// In verified IR this is the terminator.
    #[inline]
    pub fn last(self) -> Option<Op<'a>> {
        Some(self.body.op(self.cx, self.body.blocks[self.id].last.expand()?))
    }

    #[inline]
    pub fn ops(self) -> impl Iterator<Item = Op<'a>> + Clone {
        successors(self.first(), |op| op.next())
    }

    pub fn successors(self) -> impl DoubleEndedIterator<Item = Block<'a>> {
        self.last().into_iter().flat_map(Op::successors)
    }

    pub fn region(self) -> Option<Region<'a>> {
        Some(self.body.region(self.cx, self.body.blocks[self.id].region.expand()?))
    }

    #[inline]
    pub fn next(self) -> Option<Block<'a>> {
        Some(Block { id: self.body.blocks[self.id].next.expand()?, ..self })
    }

    #[inline]
    pub fn is_entry(self) -> bool {
        self.body.blocks[self.id].previous.is_none()
    }
}

impl<'a> Region<'a> {
    #[inline]
    pub fn entry(self) -> Option<Block<'a>> {
        Some(self.body.block(self.cx, self.body.regions[self.id].first.expand()?))
    }

    #[inline]
    pub fn last(self) -> Option<Block<'a>> {
        Some(self.body.block(self.cx, self.body.regions[self.id].last.expand()?))
    }

    pub fn blocks(self) -> impl Iterator<Item = Block<'a>> + Clone {
        successors(self.entry(), |block| block.next())
    }

    pub fn is_empty(self) -> bool {
        self.entry().is_none()
    }

    pub fn has_several_blocks(self) -> bool {
        self.entry() != self.last()
    }

    /// The arguments of the entry block, or none if the region is empty.
    #[inline]
    pub fn arguments(self) -> Values<'a> {
        self.entry().map_or(self.body.values(self.cx, &[]), Block::arguments)
    }

    /// The last op of the last block.
    pub fn terminator(self) -> Option<Op<'a>> {
        self.last()?.last()
    }

    /// `None` for the regions of the op that owns the body.
    pub fn parent(self) -> Option<Op<'a>> {
        Some(self.body.op(self.cx, self.body.regions[self.id].parent.expand()?))
    }
}
