//! The language of an op's `syntax`: its printed text, with holes. The parser ignores its spaces.
//!
//! | Hole | Stands for |
//! |---|---|
//! | `{name}` | an operand group, a property, a region, or a successor with its operands |
//! | `{full name}` | a property as a whole attribute, with its dialect's prefix or its type |
//! | `{type name}` | the types of an operand or result group |
//! | `{signature a b}` | `(types of a) -> types of b` |
//! | `{attrs}` | ` {...}`, with each attribute and property that no hole names; nothing if there is none |
//! | `{attributes}` | the same after the word `attributes` |
//! | `{props}` | ` <{...}>` with those properties, which `{attrs}` then leaves out |
//! | `{if name}...{else}...{end}` | text that depends on whether `name` is there; `{else}` is optional |
//! | `{any}{if a}...{end}{if b}...{end}{end}` | clauses that may be written in any order |
//! | `{@hook a b}` | a [`Hook`], which is given the slots of `a` and `b` |
//! | `{{`, `}}` | a brace |
//!
//! `operands` and `results` name all the groups together. The parser enters an `{if}` when it sees the text
//! or the hole that comes first in it, and that sets a unit property. Types that no hole gives are inferred
//! from the constraints. A space is printed after the op's name, unless the template starts with `(` or
//! with a hole that may print nothing. A space written before a leading hook is that space.

use std::borrow::Cow;

use lowtide_ir::def::{Later, PropKind};
use lowtide_ir::{OpDef, Slot};
use smallvec::SmallVec;

use crate::{Hook, Registry};

pub(crate) struct Template {
    pub pieces: Vec<Piece>,
    /// Bit `n` is set if a hole names property `n`.
    pub named_props: u64,
    pub is_generic: bool,
    /// The op's other templates, which are only read.
    pub later: Vec<Template>,
}

pub(crate) enum Piece {
    Text {
        printed: Cow<'static, str>,
        tokens: Box<[&'static str]>,
    },
    Values(Group),
    Types(Group),
    Signature(Group, Group),
    Prop {
        index: usize,
        full: bool,
    },
    /// A property of later releases that the op holds in another way.
    ForeignProp(&'static str, &'static PropKind),
    Region(usize),
    Successor(usize),
    Attrs {
        keyword: bool,
    },
    Props,
    If {
        anchor: Slot,
        then: Vec<Piece>,
        otherwise: Vec<Piece>,
    },
    AnyOrder(Vec<Piece>),
    Hook(&'static Hook, Vec<Slot>),
}

#[derive(Clone, Copy)]
pub(crate) enum Group {
    One(Slot),
    Operands,
    Results,
}

impl Template {
    pub fn compile(def: &'static OpDef, registry: &Registry) -> Result<Self, String> {
        let mut template = Self::of(def, def.syntax, false, registry)?;
        for later in def.later {
            if let Later::Syntax(syntax) = later {
                // A region defines names as it is read, which a failed attempt could not take back.
                if !def.regions.is_empty() {
                    return Err("has regions and several templates".into());
                }
                template.later.push(Self::of(def, syntax, true, registry)?);
            }
        }
        Ok(template)
    }

    fn of(
        def: &'static OpDef,
        syntax: &'static str,
        is_later: bool,
        registry: &Registry,
    ) -> Result<Self, String> {
        if syntax == lowtide_ir::def::GENERIC_ONLY {
            return Ok(Self { pieces: Vec::new(), named_props: 0, is_generic: true, later: Vec::new() });
        }
        if def.props.len() > 64 {
            return Err("has more than 64 properties".into());
        }
        let mut compiler = Compiler { def, registry, rest: syntax, is_later, named_props: 0 };
        let (mut pieces, closer) = compiler.sequence()?;
        if !closer.is_empty() {
            return Err(format!("has a stray {{{closer}}}"));
        }
        match pieces.first_mut() {
            _ if syntax.starts_with(" {@") => {}
            Some(Piece::Text { printed, .. }) if !printed.starts_with('(') => printed.to_mut().insert(0, ' '),
            Some(Piece::Values(_) | Piece::Types(_) | Piece::Signature(..))
            | Some(Piece::Prop { .. } | Piece::Region(_) | Piece::Successor(_)) => {
                pieces.insert(0, text(" "))
            }
            _ => {}
        }
        Ok(Self { pieces, named_props: compiler.named_props, is_generic: false, later: Vec::new() })
    }
}

struct Compiler<'r> {
    def: &'static OpDef,
    registry: &'r Registry,
    rest: &'static str,
    is_later: bool,
    named_props: u64,
}

impl Compiler<'_> {
    /// The pieces up to an `{else}`, an `{end}` or the end of the template, and which of those it was.
    fn sequence(&mut self) -> Result<(Vec<Piece>, &'static str), String> {
        let mut pieces = SmallVec::<[Piece; 16]>::new();
        loop {
            let literal = self.literal();
            if !literal.is_empty() {
                pieces.push(text(literal));
            }
            if self.rest.is_empty() {
                return Ok((pieces.into_vec(), ""));
            }
            let (hole, rest) = self.rest[1..].split_once('}').ok_or("has a hole that is not closed")?;
            self.rest = rest;
            if matches!(hole, "else" | "end") {
                return Ok((pieces.into_vec(), hole));
            }
            pieces.push(self.hole(&hole.split_ascii_whitespace().collect::<SmallVec<[_; 4]>>())?);
        }
    }

    /// The text up to the next hole, with its braces still doubled.
    fn literal(&mut self) -> &'static str {
        let bytes = self.rest.as_bytes();
        let mut length = 0;
        loop {
            length += match bytes[length..] {
                [b'{', b'{', ..] => 2,
                [] | [b'{', ..] => break,
                _ => 1,
            };
        }
        let literal;
        (literal, self.rest) = self.rest.split_at(length);
        literal
    }

    fn until_end(&mut self) -> Result<Vec<Piece>, String> {
        match self.sequence()? {
            (pieces, "end") => Ok(pieces),
            _ => Err("lacks an {end}".into()),
        }
    }

    fn hole(&mut self, words: &[&str]) -> Result<Piece, String> {
        Ok(match *words {
            ["attrs"] => Piece::Attrs { keyword: false },
            ["attributes"] => Piece::Attrs { keyword: true },
            ["props"] => Piece::Props,
            ["any"] => Piece::AnyOrder(self.until_end()?),
            ["type", name] => Piece::Types(self.group(name)?),
            ["signature", from, to] => Piece::Signature(self.group(from)?, self.group(to)?),
            ["full", name] => Piece::Prop { index: self.slot(name)?.index(), full: true },
            ["if", name] => {
                let anchor = self.slot(name)?;
                match self.sequence()? {
                    (then, "end") => Piece::If { anchor, then, otherwise: Vec::new() },
                    (then, "else") => Piece::If { anchor, then, otherwise: self.until_end()? },
                    _ => return Err("lacks an {end}".into()),
                }
            }
            [hook, ref names @ ..] if hook.starts_with('@') => {
                let found = self.registry.hooks().find(|known| known.name == &hook[1..]);
                let slots = names.iter().map(|name| self.slot(name)).collect::<Result<_, _>>()?;
                Piece::Hook(found.ok_or_else(|| format!("there is no hook {hook}"))?, slots)
            }
            [name] if let Some((label, kind)) = self.foreign_prop(name) => Piece::ForeignProp(label, kind),
            [name] => match self.slot(name) {
                Ok(Slot::Prop(index)) => Piece::Prop { index: index.into(), full: false },
                Ok(Slot::Region(index)) => Piece::Region(index.into()),
                Ok(Slot::Successor(index)) => Piece::Successor(index.into()),
                _ => Piece::Values(self.group(name)?),
            },
            _ => return Err(format!("has the unknown hole {{{}}}", words.join(" "))),
        })
    }

    fn foreign_prop(&self, name: &str) -> Option<(&'static str, &'static PropKind)> {
        self.def.later.iter().filter_map(Later::foreign_prop).find(|prop| self.is_later && prop.0 == name)
    }

    fn group(&mut self, name: &str) -> Result<Group, String> {
        match (self.slot(name), name) {
            (Ok(slot @ (Slot::Operand(_) | Slot::Result(_))), _) => Ok(Group::One(slot)),
            (_, "operands") => Ok(Group::Operands),
            (_, "results") => Ok(Group::Results),
            _ => Err(format!("has no operand or result called {name}")),
        }
    }

    fn slot(&mut self, name: &str) -> Result<Slot, String> {
        fn find<T>(parts: &[T], is_it: impl Fn(&T) -> bool, slot: fn(u8) -> Slot) -> Option<Slot> {
            parts.iter().position(is_it).map(|index| slot(index as u8))
        }
        let def = self.def;
        let slot = find(def.operands, |part| part.name == name, Slot::Operand)
            .or_else(|| find(def.props, |part| part.name == name, Slot::Prop))
            .or_else(|| find(def.results, |part| part.name == name, Slot::Result))
            .or_else(|| find(def.regions, |part| part.name == name, Slot::Region))
            .or_else(|| find(def.successors, |part| part.name == name, Slot::Successor))
            .ok_or_else(|| format!("has no part called {name}"))?;
        if let Slot::Prop(index) = slot {
            self.named_props |= 1 << index;
        }
        Ok(slot)
    }
}

fn text(written: &'static str) -> Piece {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
    let mut tokens = SmallVec::<[_; 8]>::new();
    let mut rest = written.trim_ascii_start();
    let mut has_braces = false;
    while !rest.is_empty() {
        let (length, skipped) = match rest.as_bytes() {
            [b'{', b'{', ..] | [b'}', b'}', ..] => (1, 1),
            [b'-', b'>', ..] => (2, 0),
            bytes => (bytes.iter().take_while(|byte| is_word(byte)).count().max(1), 0),
        };
        tokens.push(&rest[..length]);
        (rest, has_braces) = (rest[length + skipped..].trim_ascii_start(), has_braces || skipped > 0);
    }
    let printed =
        if has_braces { written.replace("{{", "{").replace("}}", "}").into() } else { written.into() };
    Piece::Text { printed, tokens: tokens[..].into() }
}
