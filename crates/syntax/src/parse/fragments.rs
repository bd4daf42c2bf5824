//! What bytecode leaves to the parser: types and attributes that it holds as text, and what names mean.

use lowtide_ir::def::UNREGISTERED;
use lowtide_ir::{Attr, Context, Diagnostic, Loc, OpDef, Result, ensure};

use super::{Cost, OpState, Parser};
use crate::Registry;

/// Reads pieces of text that are not in the source.
pub struct Fragments<'c> {
    parser: Parser<'c>,
    state: OpState<'c>,
}

impl<'c> Fragments<'c> {
    pub fn new(cx: &'c Context, registry: &'c Registry, allow_unregistered: bool) -> Self {
        Self { parser: Parser::new(cx, registry, "", 0, allow_unregistered), state: OpState::new(cx) }
    }

    /// What `read` makes of the whole text, and how deeply that is nested. `distinct[0]` gets the number
    /// `first_distinct`. An error has no location.
    pub fn read<T>(
        &self,
        text: &'c str,
        first_distinct: u64,
        read: impl FnOnce(&mut Parser<'c>) -> Result<T>,
    ) -> Result<(T, u32)> {
        let Parser { cx, registry, allow_unregistered, .. } = self.parser;
        let mut parser = Parser::new(cx, registry, text, 0, allow_unregistered);
        parser.first_distinct = first_distinct;
        parser.defining = Some(Cost::default());
        let start = &text[..text.floor_char_boundary(120)];
        let value = read(&mut parser)
            .map_err(|error| Loc::UNKNOWN.error(format_args!("in '{start}': {}", error.message())))?;
        ensure!(parser.position == text.len(), Loc::UNKNOWN, "'{start}' is more than one type or attribute");
        Ok((value, parser.finish_alias(0).depth))
    }

    /// The definition of an op, which is [`UNREGISTERED`] for an unknown one if those are allowed.
    pub fn op(&self, name: &str, loc: Loc) -> Result<&'static OpDef> {
        let Parser { registry, allow_unregistered, .. } = self.parser;
        let dialect = name.split('.').next().unwrap_or_default();
        let is_allowed = allow_unregistered && registry.whole_dialect(dialect).is_none();
        let def = registry.op(name).or(is_allowed.then_some(&UNREGISTERED));
        def.ok_or_else(|| self.unknown_op(name, loc))
    }

    pub fn unknown_op(&self, name: &str, loc: Loc) -> Diagnostic {
        self.parser.unknown_op(loc, name)
    }

    /// Moves the entries of `dict` that name properties into `props` and `segments`, and returns the rest.
    pub fn take_props(
        &mut self,
        (def, loc): (&'static OpDef, Loc),
        dict: Attr,
        props: &mut [Option<Attr>],
        segments: &mut Vec<u32>,
    ) -> Result<Attr> {
        let cx = self.parser.cx;
        let state = &mut self.state;
        let entries = dict.as_dict(cx).unwrap_or_default();
        state.reset(def, loc);
        state.props.copy_from_slice(props);
        for &(name, value) in entries {
            if !self.parser.take_as_prop(state, &cx[name], value)? {
                state.attrs.push((name, value));
            }
        }
        ensure!(state.immediates.is_empty(), state, "has an attribute in place of an operand");
        props.copy_from_slice(&state.props);
        if !state.segments.is_empty() {
            segments.clone_from(&state.segments);
        }
        Ok(if state.attrs[..] == *entries { dict } else { cx.dict(&state.attrs) })
    }
}
