//! The names of values, which may be used before they are defined.

use std::fmt;

use cranelift_entity::EntityRef;
use lowtide_ir::{BlockId, Body, Loc, Result, Type, ValueId, bail, ensure};
use rustc_hash::FxHashMap;

use super::Parser;

/// `%name` or `%name#1`, before its type is known.
#[derive(Clone, Copy)]
pub struct Use<'c> {
    pub(super) name: &'c str,
    /// The place of the name in [`Names::definitions`].
    slot: u32,
    number: u32,
    pub(super) offset: u32,
}

impl Use<'_> {
    pub fn loc(self) -> Loc {
        Loc::at(self.offset as usize)
    }

    pub fn is_same(self, other: Use<'_>) -> bool {
        (self.slot, self.number) == (other.slot, other.number)
    }
}

impl fmt::Display for Use<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.name)?;
        if self.number > 0 { write!(f, "#{}", self.number) } else { Ok(()) }
    }
}

/// Values with consecutive ids that share a name.
#[derive(Clone, Copy)]
struct Definition {
    first: ValueId,
    count: u32,
    offset: u32,
    /// The [`Frame::depth`] at which it can be seen.
    depth: u32,
}

/// Every name that has been read. Functions tend to use the same ones, so none is ever removed.
#[derive(Default)]
pub(super) struct Names<'c> {
    /// By their bytes, for names of up to eight.
    short: FxHashMap<u64, u32>,
    long: FxHashMap<&'c str, u32>,
    definitions: Vec<Option<Definition>>,
    /// What each definition has replaced, in order, so that a region can undo its own.
    replaced: Vec<(u32, Option<Definition>)>,
}

impl<'c> Names<'c> {
    #[inline]
    fn slot(&mut self, name: &'c str) -> u32 {
        let key = (name.len() <= 8).then(|| name.bytes().fold(0, |key, byte| key << 8 | u64::from(byte)));
        match key.and_then(|key| self.short.get(&key)) {
            Some(&slot) => slot,
            None => self.uncommon_slot(name, key),
        }
    }

    fn uncommon_slot(&mut self, name: &'c str, key: Option<u64>) -> u32 {
        let add = || {
            self.definitions.push(None);
            self.definitions.len() as u32 - 1
        };
        *match key {
            Some(key) => self.short.entry(key).or_insert_with(add),
            None => self.long.entry(name).or_insert_with(add),
        }
    }

    pub fn defined(&self) -> usize {
        self.replaced.len()
    }

    /// Undoes the definitions after the first `kept`.
    pub fn undo(&mut self, kept: usize) {
        for (slot, earlier) in self.replaced.drain(kept..).rev() {
            self.definitions[slot as usize] = earlier;
        }
    }
}

/// The body of the innermost isolated op, and what is not yet defined in it.
#[derive(Default)]
pub(super) struct Frame<'c> {
    pub body: Body,
    /// How many isolated ops are around it.
    depth: u32,
    undefined: FxHashMap<(u32, u32), (Use<'c>, ValueId)>,
    placeholders: FxHashMap<ValueId, ValueId>,
    /// The blocks of the current region, with where each was first named.
    pub blocks: FxHashMap<&'c str, (BlockId, Loc)>,
}

impl Frame<'_> {
    pub fn inner(&self, body: Body) -> Self {
        Self { body, depth: self.depth + 1, ..Self::default() }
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
    #[inline]
    fn definition(&self, name: Use<'c>) -> Option<Definition> {
        self.names.definitions[name.slot as usize].filter(|known| known.depth == self.frame.depth)
    }

    #[inline]
    pub(super) fn resolve(&mut self, used: Use<'c>, ty: Type) -> Result<ValueId> {
        let value = match self.definition(used) {
            Some(known) if used.number < known.count => {
                ValueId::new(known.first.index() + used.number as usize)
            }
            Some(known) => bail!(used.loc(), "there is no '{used}': the name has {} values", known.count),
            None => self.placeholder(used, ty),
        };
        let cx = self.cx;
        let known = self.frame.body.type_of(value);
        ensure!(
            known == ty,
            used.loc(),
            "'{used}' is used as '{}', but has type '{}'",
            ty.show(cx),
            known.show(cx)
        );
        Ok(value)
    }

    #[cold]
    fn placeholder(&mut self, used: Use<'c>, ty: Type) -> ValueId {
        let Frame { undefined, body, .. } = &mut self.frame;
        undefined.entry((used.slot, used.number)).or_insert_with(|| (used, body.new_placeholder(ty))).1
    }

    #[inline]
    pub(super) fn define(&mut self, name: Use<'c>, first: ValueId, count: u32) -> Result<()> {
        if let Some(known) = self.definition(name) {
            let error = name.loc().error(format_args!("redefinition of SSA value '{name}'"));
            return Err(error.note_at(Loc::at(known.offset as usize), "previously defined here"));
        }
        let definition = Definition { first, count, offset: name.offset, depth: self.frame.depth };
        let earlier = self.names.definitions[name.slot as usize].replace(definition);
        self.names.replaced.push((name.slot, earlier));
        if self.frame.undefined.is_empty() { Ok(()) } else { self.fill_placeholders(name, first, count) }
    }

    fn fill_placeholders(&mut self, name: Use<'c>, first: ValueId, count: u32) -> Result<()> {
        let cx = self.cx;
        let frame = &mut self.frame;
        for number in 0..count {
            let Some((used, placeholder)) = frame.undefined.remove(&(name.slot, number)) else { continue };
            let value = ValueId::new(first.index() + number as usize);
            let ty = frame.body.type_of(value);
            let wanted = frame.body.type_of(placeholder);
            if ty != wanted {
                let error = name.loc().error(format_args!("'{used}' is defined with type '{}'", ty.show(cx)));
                return Err(
                    error.note_at(used.loc(), format_args!("but it is used as '{}'", wanted.show(cx)))
                );
            }
            frame.placeholders.insert(placeholder, value);
        }
        Ok(())
    }

    /// The name of a value that is being defined, which has no `#1`.
    #[inline]
    pub fn value_name(&mut self) -> Result<Use<'c>> {
        if self.peek() != b'%' {
            return Err(self.expected("a value such as %x"));
        }
        let offset = self.position as u32;
        let name = self.prefixed_name(b'%')?;
        Ok(Use { name, slot: self.names.slot(name), number: 0, offset })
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
