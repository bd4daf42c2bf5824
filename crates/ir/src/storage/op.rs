//! Reading one op.

use std::fmt::Display;
use std::ops::Range;

use bstr::{BStr, ByteSlice};

use super::body::{Extra, OpData};
use crate::def::SymbolName;
use crate::def::{Arity, Layout, PropType, UNREGISTERED};
use crate::{
    Attr, Block, Body, Context, Diagnostic, Effect, Loc, Name, NamedAttr, OpDef, OpId, Region, Slot, Traits,
    Type, Values, View,
};

#[derive(Clone, Copy)]
pub struct Op<'a> {
    pub cx: &'a Context,
    pub body: &'a Body,
    pub id: OpId,
}

impl Body {
    #[inline]
    pub fn op<'a>(&'a self, cx: &'a Context, id: OpId) -> Op<'a> {
        Op { cx, body: self, id }
    }
}

impl PartialEq for Op<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && std::ptr::eq(self.body, other.body)
    }
}

impl<'a> Op<'a> {
    #[inline]
    fn data(self) -> &'a OpData {
        &self.body.ops[self.id]
    }

    #[inline]
    fn extra(self) -> Option<&'a Extra> {
        Some(&self.body.extras[self.data().extra.expand()?])
    }

    #[inline]
    pub fn def(self) -> &'static OpDef {
        self.data().def
    }

    /// For messages and printing. Code that decides something asks the definition instead.
    pub fn name(self) -> &'a BStr {
        let written = self.is_unregistered().then(|| self.props()[0]?.as_str(self.cx)).flatten();
        written.unwrap_or(self.def().name.as_bytes().as_bstr())
    }

    #[inline]
    pub fn is_unregistered(self) -> bool {
        *self.def() == UNREGISTERED
    }

    /// Whether the op has any of these traits.
    #[inline]
    pub fn has(self, traits: Traits) -> bool {
        self.def().has(traits)
    }

    #[inline]
    pub fn to<V: View<'a>>(self) -> Option<V> {
        V::of(self)
    }

    #[inline]
    pub fn is<V: View<'a>>(self) -> bool {
        V::of(self).is_some()
    }

    #[inline]
    pub fn loc(self) -> Loc {
        self.data().loc
    }

    /// An error that starts with the op's name.
    #[cold]
    pub fn error(self, message: impl Display) -> Diagnostic {
        self.loc().error(format_args!("'{}' op {message}", self.name()))
    }

    #[inline]
    pub fn operands(self) -> Values<'a> {
        self.body.values(self.cx, &self.body.value_pool[self.data().operands.range()])
    }

    #[inline]
    pub fn results(self) -> Values<'a> {
        self.body.values(self.cx, self.body.results(self.id))
    }

    /// The types of the first operand and the first result.
    pub fn cast_types(self) -> (Type, Type) {
        (self.operands().at(0).ty(), self.results().at(0).ty())
    }

    /// The sizes of the operand groups, if the op stores them.
    #[inline]
    pub fn segments(self) -> &'a [u32] {
        self.extra().map_or(&[], |extra| &extra.segments)
    }

    #[inline(always)]
    pub fn operand_group(self, group: usize) -> Values<'a> {
        let def = self.def();
        if def.operand_layout == Layout::Fixed && !def.is_segmented() {
            return self.operands().slice(group..group + 1);
        }
        let range = self.operand_range(group);
        self.operands().slice(range)
    }

    #[inline(never)]
    fn operand_range(self, group: usize) -> Range<usize> {
        let def = self.def();
        if !def.is_segmented() {
            return split(self.operands().len(), def.operand_layout, def.operands.len(), group);
        }
        let sizes = self.segments();
        let start = sizes[..group].iter().sum::<u32>() as usize;
        start..start + sizes[group] as usize
    }

    #[inline]
    pub fn result_group(self, group: usize) -> Values<'a> {
        let def = self.def();
        let results = self.results();
        results.slice(match def.result_layout {
            Layout::Fixed => group..group + 1,
            layout => split(results.len(), layout, def.results.len(), group),
        })
    }

    /// The values of an operand or result slot.
    #[inline]
    pub fn group(self, slot: Slot) -> Values<'a> {
        match slot {
            Slot::Operand(group) => self.operand_group(group.into()),
            Slot::Result(group) => self.result_group(group.into()),
            _ => self.body.values(self.cx, &[]),
        }
    }

    /// One slot for each property of the definition.
    #[inline]
    pub fn props(self) -> &'a [Option<Attr>] {
        &self.body.prop_pool[self.data().first_prop as usize..][..self.def().props.len()]
    }

    #[inline]
    pub fn prop(self, prop: impl Into<Slot>) -> Option<Attr> {
        self.props()[prop.into().index()]
    }

    /// The property of this kind, if the op has one and it is set. This serves ops of several definitions.
    #[inline]
    pub fn prop_of<K: PropType>(self) -> Option<K::Value<'a>> {
        K::read(self.cx, self.attr_of::<K>()?)
    }

    #[inline]
    pub fn attr_of<K: PropType>(self) -> Option<Attr> {
        self.prop(self.def().slot_of::<K>()?)
    }

    #[inline]
    pub fn read_prop<K: PropType>(self, index: usize) -> Option<K::Value<'a>> {
        K::read(self.cx, self.props()[index]?)
    }

    /// The dictionary of discardable attributes, unless it is empty.
    #[inline]
    pub fn attr_dict(self) -> Option<Attr> {
        self.data().attrs
    }

    #[inline]
    pub fn attrs(self) -> &'a [NamedAttr] {
        self.attr_dict().and_then(|dict| dict.as_dict(self.cx)).unwrap_or_default()
    }

    /// A discardable attribute.
    pub fn attr(self, name: &str) -> Option<Attr> {
        self.attr_dict()?.get(self.cx, name)
    }

    pub fn symbol_name(self) -> Option<Name> {
        self.has(Traits::SYMBOL).then(|| self.prop_of::<SymbolName>())?
    }

    /// The body that holds the regions of an isolated op.
    #[inline]
    pub fn nested(self) -> Option<&'a Body> {
        self.extra()?.nested.as_deref()
    }

    #[inline]
    pub fn regions(self) -> impl ExactSizeIterator<Item = Region<'a>> + DoubleEndedIterator {
        let body = self.nested().unwrap_or(self.body);
        self.extra().map_or(&[][..], |extra| &extra.regions).iter().map(move |&id| body.region(self.cx, id))
    }

    #[inline]
    pub fn has_regions(self) -> bool {
        self.extra().is_some_and(|extra| !extra.regions.is_empty())
    }

    /// The number of ops in this one, roughly: a measure of the work that it is.
    pub fn weight(self) -> usize {
        1 + self.nested().map_or(0, Body::weight)
    }

    pub fn region(self, index: usize) -> Region<'a> {
        self.regions().nth(index).expect("regions are counted when parsed")
    }

    #[inline]
    pub fn successors(self) -> impl ExactSizeIterator<Item = Block<'a>> + DoubleEndedIterator {
        let ids = self.extra().map_or(&[][..], |extra| &extra.successors);
        ids.iter().map(move |&id| self.body.block(self.cx, id))
    }

    pub fn successor(self, index: usize) -> Block<'a> {
        self.successors().nth(index).expect("successors are counted when parsed")
    }

    /// Each successor with the operands that it is passed. An unregistered op passes none that we know of.
    pub fn branches(self) -> impl Iterator<Item = (Block<'a>, Values<'a>)> {
        let defs = self.def().successors;
        let mut taken = 0;
        self.successors().enumerate().map(move |(index, block)| {
            let Some(def) = defs.get(index).or(defs.last()) else {
                return (block, self.operands().slice(..0));
            };
            let passed = self.group(def.operands);
            let sizes =
                def.split_by.and_then(|sizes| self.prop(sizes)?.as_dense_array(self.cx, crate::Type::I32));
            match sizes.filter(|_| def.arity == Arity::Many) {
                Some(sizes) => {
                    let start = taken;
                    taken += sizes[index + 1 - defs.len()] as usize;
                    (block, passed.slice(start..taken))
                }
                None => (block, passed),
            }
        })
    }

    /// `None` once the op is erased, and for the top-level op.
    #[inline]
    pub fn block(self) -> Option<Block<'a>> {
        Some(self.body.block(self.cx, self.data().block.expand()?))
    }

    /// The op that holds this one, if it is in the same body. A [`crate::Scope`] sees further.
    pub fn parent(self) -> Option<Op<'a>> {
        self.block()?.region()?.parent()
    }

    #[inline]
    pub fn next(self) -> Option<Op<'a>> {
        Some(Op { id: self.data().next.expand()?, ..self })
    }

    #[inline]
    pub fn previous(self) -> Option<Op<'a>> {
        Some(Op { id: self.data().previous.expand()?, ..self })
    }

    /// The ops directly in this op's regions.
    pub fn children(self) -> impl Iterator<Item = Op<'a>> {
        self.regions().flat_map(Region::blocks).flat_map(Block::ops)
    }

    /// Visits this op and then every op inside it, in the order of the text.
    pub fn walk(self, visit: &mut impl FnMut(Op<'a>)) {
        visit(self);
        if self.data().extra.is_some() {
            self.children().for_each(|child| child.walk(visit));
        }
    }

    #[inline]
    pub fn effects(self) -> &'static [Effect] {
        (self.def().milder_effects)(self).unwrap_or(self.def().effects)
    }

    /// Whether the op may be erased once its results are unused.
    pub fn is_removable(self) -> bool {
        !self.has(Traits::TERMINATOR | Traits::SYMBOL) && self.leaves_no_trace()
    }

    /// Whether the op, or one inside it, may read or change anything but its own operands and results.
    pub fn touches_memory(self) -> bool {
        self.effects().iter().any(|effect| match effect {
            Effect::MayTrap => false,
            Effect::Nested => self.children().any(Op::touches_memory),
            _ => true,
        })
    }

    fn leaves_no_trace(self) -> bool {
        self.effects().iter().all(|effect| match effect {
            Effect::Reads(_) | Effect::Allocates(_) | Effect::MayTrap => true,
            Effect::Nested => self.children().all(Op::leaves_no_trace),
            Effect::Writes(_) | Effect::Frees(_) | Effect::Unknown => false,
        })
    }
}

fn split(count: usize, layout: Layout, groups: usize, group: usize) -> Range<usize> {
    let from_end = |group| count + group - groups;
    match layout {
        Layout::Variable(variable) if group == usize::from(variable) => group..from_end(group + 1),
        Layout::Variable(variable) if group > usize::from(variable) => from_end(group)..from_end(group + 1),
        Layout::Paired if group + 2 >= groups => {
            let size = (count + 2 - groups) / 2;
            count - (groups - group) * size..count - (groups - group - 1) * size
        }
        _ => group..group + 1,
    }
}
