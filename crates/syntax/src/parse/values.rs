//! The names of values, which may be used before they are defined.

use std::collections::hash_map::Entry;
use std::fmt;

use cranelift_entity::EntityRef;
use lowtide_ir::{BlockId, Body, Context, Loc, Result, Type, ValueId, bail, ensure};
use rustc_hash::FxHashMap;

use super::Parser;

/// `%name` or `%name#1`, before its type is known.
#[derive(Clone, Copy)]
pub struct Use<'c> {
    pub(super) name: &'c str,
    number: u32,
    offset: u32,
}

impl Use<'_> {
    pub fn loc(self) -> Loc {
        Loc::at(self.offset as usize)
    }

    pub fn is_same(self, other: Use<'_>) -> bool {
        (self.name, self.number) == (other.name, other.number)
    }
}

impl fmt::Display for Use<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.name)?;
        if self.number > 0 { write!(f, "#{}", self.number) } else { Ok(()) }
    }
}

/// Values with consecutive ids that share a name.
struct Definition {
    first: ValueId,
    count: u32,
    offset: u32,
}

/// The body of the innermost isolated op, and the names in it.
#[derive(Default)]
pub(super) struct Frame<'c> {
    pub body: Body,
    visible: FxHashMap<&'c str, Definition>,
    /// The visible names in the order of their definitions, so that a region can drop its own.
    pub defined: Vec<&'c str>,
    undefined: FxHashMap<(&'c str, u32), (Use<'c>, ValueId)>,
    placeholders: FxHashMap<ValueId, ValueId>,
    /// The blocks of the current region, with where each was first named.
    pub blocks: FxHashMap<&'c str, (BlockId, Loc)>,
}

impl<'c> Frame<'c> {
    #[inline]
    pub fn resolve(&mut self, cx: &Context, used: Use<'c>, ty: Type) -> Result<ValueId> {
        let value = match self.visible.get(used.name) {
            Some(known) if used.number < known.count => {
                ValueId::new(known.first.index() + used.number as usize)
            }
            Some(known) => bail!(used.loc(), "there is no '{used}': the name has {} values", known.count),
            None => {
                let entry = self.undefined.entry((used.name, used.number));
                entry.or_insert_with(|| (used, self.body.new_placeholder(ty))).1
            }
        };
        let known = self.body.type_of(value);
        ensure!(
            known == ty,
            used.loc(),
            "'{used}' is used as '{}', but has type '{}'",
            ty.show(cx),
            known.show(cx)
        );
        Ok(value)
    }

    #[inline]
    pub fn define(&mut self, cx: &Context, name: Use<'c>, first: ValueId, count: u32) -> Result<()> {
        match self.visible.entry(name.name) {
            Entry::Vacant(entry) => entry.insert(Definition { first, count, offset: name.offset }),
            Entry::Occupied(entry) => {
                let error = name.loc().error(format_args!("redefinition of SSA value '{name}'"));
                return Err(error.note_at(Loc::at(entry.get().offset as usize), "previously defined here"));
            }
        };
        self.defined.push(name.name);
        for number in 0..count {
            if self.undefined.is_empty() {
                break;
            }
            let Some((used, placeholder)) = self.undefined.remove(&(name.name, number)) else { continue };
            let value = ValueId::new(first.index() + number as usize);
            let (ty, wanted) = (self.body.type_of(value), self.body.type_of(placeholder));
            if ty != wanted {
                let error = name.loc().error(format_args!("'{used}' is defined with type '{}'", ty.show(cx)));
                return Err(
                    error.note_at(used.loc(), format_args!("but it is used as '{}'", wanted.show(cx)))
                );
            }
            self.placeholders.insert(placeholder, value);
        }
        Ok(())
    }

    /// Hides the names that were defined after the first `kept`.
    pub fn hide_names(&mut self, kept: usize) {
        for name in self.defined.drain(kept..) {
            self.visible.remove(name);
        }
    }

    pub fn finish(mut self) -> Result<Body> {
        if let Some((used, _)) = self.undefined.values().min_by_key(|(used, _)| used.offset) {
            bail!(used.loc(), "use of undeclared SSA value '{used}'");
        }
        if !self.placeholders.is_empty() {
            self.body.replace_uses(|value| *self.placeholders.get(&value).unwrap_or(&value));
        }
        Ok(self.body)
    }
}

impl<'c> Parser<'c> {
    /// The name of a value that is being defined, which has no `#1`.
    #[inline]
    pub fn value_name(&mut self) -> Result<Use<'c>> {
        if self.peek() != b'%' {
            return Err(self.expected("a value such as %x"));
        }
        Ok(Use { offset: self.position as u32, name: self.prefixed_name(b'%')?, number: 0 })
    }

    #[inline]
    pub fn operand(&mut self) -> Result<Use<'c>> {
        let mut used = self.value_name()?;
        if self.peek() == b'#' && self.peek_at(1).is_ascii_digit() {
            self.position += 1;
            used.number = self.integer()?;
        }
        Ok(used)
    }

    /// Any number of operands. A comma that no operand follows is left unread.
    pub fn operands_into(&mut self, operands: &mut Vec<Use<'c>>) -> Result<()> {
        while self.peek() == b'%' {
            operands.push(self.operand()?);
            let mark = self.mark();
            if !(self.eat(b',') && self.peek() == b'%') {
                self.rewind(mark);
                break;
            }
        }
        Ok(())
    }

    pub fn operands(&mut self) -> Result<Vec<Use<'c>>> {
        let mut operands = Vec::new();
        self.operands_into(&mut operands).map(|()| operands)
    }
}
