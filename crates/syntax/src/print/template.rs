//! Writing an op's custom form by its template.

use lowtide_ir::def::Constraint;
use lowtide_ir::{Op, Slot, Values};

use super::{Printer, RegionStyle};
use crate::template::{Group, Piece};

impl<'a> Printer<'a> {
    pub(super) fn pieces(&mut self, op: Op<'a>, pieces: &[Piece]) {
        for piece in pieces {
            match piece {
                Piece::Text { printed, .. } => self.text(printed),
                Piece::Values(group) => self.values(values(op, *group)),
                Piece::Types(Group::One(slot @ Slot::Operand(index)))
                    if matches!(op.def().operands[usize::from(*index)].constraint, Constraint::Built(_)) =>
                {
                    self.list(op.group(*slot).types(), Self::type_without_name)
                }
                Piece::Types(group) => self.types(values(op, *group).types()),
                Piece::Signature(from, to) => {
                    self.signature(values(op, *from).types(), values(op, *to).types())
                }
                Piece::Prop { index, full } => {
                    let def = &op.def().props[*index];
                    if let Some(attr) = op.props()[*index].or_else(|| def.default(op.cx)) {
                        if *full { self.attr(attr) } else { self.prop(def, attr) }
                    }
                }
                Piece::ForeignProp(..) => unreachable!("only later templates have these"),
                Piece::Region(index) => self.regions_from(op, *index),
                Piece::Successor(index) => {
                    self.list(op.branches().nth(*index), |p, (block, operands)| p.successor(block, operands));
                }
                Piece::Attrs { .. } if op.attr_dict().is_none() && op.props().iter().all(Option::is_none) => {
                }
                Piece::Attrs { keyword: true } => self.keyword_attr_dict(op),
                Piece::Attrs { keyword: false } => self.attr_dict(op),
                Piece::Props => self.prop_dict(op),
                Piece::If { anchor, then, otherwise } => {
                    self.pieces(op, if is_present(op, *anchor) { then } else { otherwise });
                }
                Piece::AnyOrder(clauses) => self.pieces(op, clauses),
                Piece::Hook(hook, slots) => (hook.print)(self, op, slots),
            }
        }
    }

    fn regions_from(&mut self, op: Op<'a>, index: usize) {
        let defs = op.def().regions;
        let style = RegionStyle { arguments: true, terminators: defs[index].form.terminator.is_none() };
        let count = if index + 1 == defs.len() { usize::MAX } else { 1 };
        self.list(op.regions().skip(index).take(count), |p, region| p.region(region, style));
    }
}

#[inline(always)]
fn values(op: Op<'_>, group: Group) -> Values<'_> {
    match group {
        Group::One(slot) => op.group(slot),
        Group::Operands => op.operands(),
        Group::Results => op.results(),
    }
}

fn is_present(op: Op<'_>, anchor: Slot) -> bool {
    match anchor {
        Slot::Prop(_) => op.def().props[anchor.index()].is_worth_printing(op.cx, op.prop(anchor)),
        Slot::Region(_) => op.regions().nth(anchor.index()).is_some_and(|region| !region.is_empty()),
        Slot::Successor(_) => op.successors().len() > anchor.index(),
        Slot::Operand(_) | Slot::Result(_) => !op.group(anchor).is_empty(),
    }
}
