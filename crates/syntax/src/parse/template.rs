//! Reading an op's custom form by its template.

use lowtide_ir::def::{Arity, Constraint, Form};
use lowtide_ir::{Attr, Result, Slot, Type, ensure};

use super::{OpState, Parser};
use crate::template::{Group, Piece};

impl<'c> Parser<'c> {
    pub(super) fn pieces(&mut self, op: &mut OpState<'c>, pieces: &[Piece]) -> Result<()> {
        for piece in pieces {
            match piece {
                Piece::Text { tokens, .. } => {
                    if let Some(missing) = tokens.iter().find(|token| !self.eat_token(token)) {
                        return Err(self.expected(format_args!("'{missing}'")));
                    }
                }
                Piece::Values(Group::One(slot)) => match op.group_def(*slot).arity {
                    Arity::Many => self.operands_into(op.operands_mut(*slot))?,
                    Arity::Maybe if self.peek() != b'%' => {}
                    _ => op.operands_mut(*slot).push(self.operand()?),
                },
                Piece::Values(_) => self.operands_into(&mut op.operands)?,
                Piece::Types(group) => self.group_types(op, *group)?,
                Piece::Signature(inputs, results) => {
                    let signature = self.signature()?;
                    add_types(op, *inputs, &signature.inputs);
                    add_types(op, *results, &signature.results);
                }
                Piece::Prop { index, full: true } => op.props[*index] = Some(self.attr()?),
                Piece::Prop { index, .. } => {
                    let kind = op.def.props[*index].kind;
                    if matches!(kind.form, Form::SymbolName) && self.peek() != b'@' {
                        self.later_visibility(op)?;
                    }
                    op.props[*index] = Some(self.prop(kind)?);
                }
                Piece::ForeignProp(label, kind) => {
                    let value = self.prop(kind)?;
                    self.take_as_prop(op, label.as_bytes(), value)?;
                }
                Piece::Region(index) => self.regions_from(op, *index)?,
                Piece::Successor(index) => drop(self.successor(op, op.def.successors[*index].operands)?),
                Piece::Attrs { keyword: true } => self.keyword_attr_dict(op)?,
                Piece::Attrs { keyword: false } => self.attr_dict(op)?,
                Piece::Props => self.prop_dict(op)?,
                Piece::If { anchor, then, .. } if self.at_pieces(op, then) => {
                    self.clause(op, *anchor, then)?
                }
                Piece::If { otherwise, .. } => self.pieces(op, otherwise)?,
                Piece::AnyOrder(clauses) => self.clauses_in_any_order(op, clauses)?,
                Piece::Hook(hook, slots) => (hook.parse)(self, op, slots)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn eat_token(&mut self, token: &str) -> bool {
        match *token.as_bytes() {
            // The `x` between sizes runs into what follows it.
            [single] if !single.is_ascii_alphabetic() || single == b'x' => self.eat(single),
            [b'-', b'>'] => self.eat_str("->"),
            _ => self.eat_keyword(token),
        }
    }

    fn group_types(&mut self, op: &mut OpState<'c>, group: Group) -> Result<()> {
        let arity = if let Group::One(slot) = group { op.group_def(slot).arity } else { Arity::Many };
        if let (Group::One(slot), b'<') = (group, self.peek())
            && let Constraint::Built(build) = op.group_def(slot).constraint
        {
            // MLIR leaves out the name of a type that can only be of one kind, as in `<3>`.
            let ty = build(self.cx);
            add_types(op, group, &[self.type_like(ty)?]);
        } else if arity == Arity::One || (arity == Arity::Maybe && self.at_type()) {
            add_types(op, group, &[self.ty()?]);
        } else if self.at_type() {
            add_types(op, group, &self.types()?);
        }
        Ok(())
    }

    fn regions_from(&mut self, op: &mut OpState<'c>, index: usize) -> Result<()> {
        while op.regions.len() < index {
            self.empty_region(op)?;
        }
        match op.def.regions[index].arity {
            Arity::Many if self.peek() != b'{' => Ok(()),
            Arity::Many => self.separated(|p| p.region(op, &[])),
            _ => self.region(op, &[]),
        }
    }

    /// Whether the text goes on as `pieces` begin.
    fn at_pieces(&mut self, op: &OpState<'c>, pieces: &[Piece]) -> bool {
        let is_space = |piece: &&Piece| matches!(piece, Piece::Text { tokens, .. } if tokens.is_empty());
        match pieces.iter().find(|piece| !is_space(piece)) {
            Some(Piece::Text { tokens, .. }) => {
                let mark = self.mark();
                let found = tokens.iter().all(|token| self.eat_token(token));
                self.rewind(mark);
                found
            }
            Some(Piece::Values(_)) => self.peek() == b'%',
            Some(Piece::Types(_) | Piece::Signature(..)) => self.at_type(),
            Some(Piece::Prop { full: true, .. }) => self.at_attr(),
            Some(Piece::Prop { index, .. }) => self.at_prop(op.def.props[*index].kind.form),
            Some(Piece::ForeignProp(_, kind)) => self.at_prop(kind.form),
            Some(Piece::Region(_)) => self.peek() == b'{',
            Some(Piece::Successor(_)) => self.peek() == b'^',
            _ => false,
        }
    }

    fn clause(&mut self, op: &mut OpState<'c>, anchor: Slot, pieces: &[Piece]) -> Result<()> {
        if matches!(anchor, Slot::Prop(_)) && matches!(op.def.props[anchor.index()].kind.form, Form::Unit) {
            op.set_attr(anchor, Some(Attr::UNIT));
        }
        self.pieces(op, pieces)
    }

    fn clauses_in_any_order(&mut self, op: &mut OpState<'c>, clauses: &[Piece]) -> Result<()> {
        let mut seen = 0u64;
        'next: loop {
            for (index, clause) in clauses.iter().enumerate() {
                if let Piece::If { anchor, then, .. } = clause
                    && self.at_pieces(op, then)
                {
                    ensure!(seen >> index & 1 == 0, self, "this clause may appear only once");
                    seen |= 1 << index;
                    self.clause(op, *anchor, then)?;
                    continue 'next;
                }
            }
            return Ok(());
        }
    }
}

#[inline]
fn add_types(op: &mut OpState<'_>, group: Group, types: &[Type]) {
    match group {
        Group::One(slot) => op.add_types(slot, types),
        Group::Operands => op.set_operand_types(types),
        Group::Results => op.set_result_types(types),
    }
}
