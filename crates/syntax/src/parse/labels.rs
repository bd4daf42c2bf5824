//! Properties that are given by their labels: in dictionaries, in `<a = 1>`, and as clauses such as `a(1)`.

use lowtide_ir::def::{Bool, Form, Later, PropKind, PropType, UNREGISTERED};
use lowtide_ir::{Attr, OpDef, Result, Traits, Type, bail, ensure};

use super::{OpState, Parser};
use crate::{SEGMENT_SIZES, nearest};

const VISIBILITY: &str = "sym_visibility";

impl<'c> Parser<'c> {
    /// `<{...}>` or `<a = 1, b>`, if it comes next.
    pub(super) fn prop_dict(&mut self, state: &mut OpState<'c>) -> Result<()> {
        if self.peek() != b'<' {
            return Ok(());
        }
        if *state.def == UNREGISTERED {
            state.props[1] = Some(self.between(b'<', b'>', Self::attr)?);
            return Ok(());
        }
        self.list(b'<', b'>', |p| {
            if p.peek() != b'{' {
                return if p.labelled_prop(state, 0)? {
                    Ok(())
                } else {
                    Err(unknown(state, p.peek_keyword()))
                };
            }
            for (name, value) in p.dict_entries()? {
                if !p.take_as_prop(state, &p.cx[name], value)? {
                    return Err(unknown(state, &p.cx[name].to_string()));
                }
            }
            Ok(())
        })
    }

    /// `{...}`, if it comes next, after any properties that later releases write ahead of it.
    #[inline]
    pub fn attr_dict(&mut self, state: &mut OpState<'c>) -> Result<()> {
        if matches!(self.peek(), b'<' | b',' | b'a'..=b'z' | b'A'..=b'Z') {
            self.later_props(state)?;
        }
        self.plain_attr_dict(state)
    }

    /// `{...}`, if it comes next. Entries that name properties set those.
    #[inline]
    pub(super) fn plain_attr_dict(&mut self, state: &mut OpState<'c>) -> Result<()> {
        if self.peek() == b'{' && self.peek_at(1) != b'-' {
            for (name, value) in self.dict_entries()? {
                if *state.def == UNREGISTERED || !self.take_as_prop(state, &self.cx[name], value)? {
                    state.attrs.push((name, value));
                }
            }
        }
        Ok(())
    }

    /// `attributes {...}`, if it comes next, after any properties that later releases write ahead of it.
    pub fn keyword_attr_dict(&mut self, state: &mut OpState<'c>) -> Result<()> {
        self.later_props(state)?;
        match self.eat_keyword("attributes") {
            true if self.peek() != b'{' => Err(self.expected("'{'")),
            true => self.plain_attr_dict(state),
            false => Ok(()),
        }
    }

    /// Any number of clauses, with or without commas, and lists in angle brackets. A property that the template
    /// names is left to that.
    fn later_props(&mut self, state: &mut OpState<'c>) -> Result<()> {
        loop {
            let mark = self.mark();
            if self.eat(b'<') {
                let is_list = self.peek() == b'{' || find(state.def, self.peek_keyword(), 0).is_some();
                self.rewind(mark);
                if !is_list {
                    return Ok(());
                }
                self.prop_dict(state)?;
                continue;
            }
            self.eat(b',');
            if !self.labelled_prop(state, state.named_props)? {
                self.rewind(mark);
                return Ok(());
            }
        }
    }

    /// `a = 1`, `a(1)`, `a 1`, `a<b>` or `a`, if `a` stands for a property whose bit is not set in `skipped`.
    fn labelled_prop(&mut self, state: &mut OpState<'c>, skipped: u64) -> Result<bool> {
        let word = self.peek_keyword();
        let Some((label, kind)) = find(state.def, word, skipped) else { return Ok(false) };
        self.advance(word.len());
        let is_flag = matches!(kind.form, Form::Unit) || kind.description == Bool::KIND.description;
        let value_of = |p: &mut Self| if is_flag { p.attr() } else { p.prop(kind) };
        let value = match self.peek() {
            b'=' => self.expect(b'=').and_then(|()| value_of(self))?,
            b'(' => self.between(b'(', b')', value_of)?,
            _ if is_flag => Attr::UNIT,
            _ => self.prop(kind)?,
        };
        self.take_as_prop(state, label.as_bytes(), value)
    }

    /// Later releases let any symbol have its visibility ahead of its name.
    pub(super) fn later_visibility(&mut self, state: &mut OpState<'c>) -> Result<()> {
        if self.peek() == b'"' || ["public", "private", "nested"].contains(&self.peek_keyword()) {
            state.set_labelled(VISIBILITY, self.cx.string(self.keyword_or_string()?));
        }
        Ok(())
    }

    /// Returns false if the op has no such property in any release.
    pub(super) fn take_as_prop(&self, state: &mut OpState<'c>, label: &[u8], value: Attr) -> Result<bool> {
        let cx = self.cx;
        let def = state.def;
        for later in def.later {
            match *later {
                Later::Label(written, ours) if written.as_bytes() == label => state.set_labelled(ours, value),
                Later::Converted(written, _, convert) if written.as_bytes() == label => {
                    let Some(entries) = convert(cx, value) else {
                        bail!(state, "cannot have {} for '{written}'", value.show(cx));
                    };
                    entries.into_iter().for_each(|(label, value)| state.set_labelled(label, value));
                }
                Later::Immediate(written, position, kind) if written.as_bytes() == label => {
                    ensure!((kind.accepts)(cx, value), state, "needs {} for '{written}'", kind.description);
                    state.immediates.push((position, value));
                }
                _ => continue,
            }
            return Ok(true);
        }
        if let Some(index) = def.prop_index(label) {
            state.set_prop(index, value);
        } else if def.is_segmented()
            && (label == SEGMENT_SIZES.as_bytes() || label == b"operand_segment_sizes")
        {
            let sizes =
                value.as_dense_array(cx, Type::I32).filter(|sizes| sizes.iter().all(|&size| size >= 0));
            let Some(sizes) = sizes else {
                bail!(state, "needs an array<i32> of sizes in '{SEGMENT_SIZES}'")
            };
            state.segments = sizes.iter().map(|&size| size as u32).collect();
        } else if def.has(Traits::SYMBOL) && label == VISIBILITY.as_bytes() {
            state.set_labelled(VISIBILITY, value);
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

/// The label and kind of the property that a word starts: by its label, by that in snake case, or by the name of
/// its enum.
fn find(def: &OpDef, word: &str, skipped: u64) -> Option<(&'static str, &'static PropKind)> {
    if word.is_empty() {
        return None;
    }
    let is_label = |label: &str| letters(label).eq(letters(word));
    let mut foreign = def.later.iter().filter_map(Later::foreign_prop);
    if let Some(found) = foreign.find(|(label, _)| is_label(label)) {
        return Some(found);
    }
    let renamed = def.later.iter().find_map(|later| match *later {
        Later::Label(written, ours) if is_label(written) => Some(ours),
        _ => None,
    });
    let mut props = def.props.iter().enumerate().filter(|(index, _)| skipped >> (index % 64) & 1 == 0);
    let found = props.find(|(_, prop)| {
        let mnemonic = match prop.kind.form {
            Form::Enum(def) if def.separator.is_some() => {
                def.attr_name().and_then(|name| name.split_once('.'))
            }
            _ => None,
        };
        is_label(prop.label) || renamed == Some(prop.label) || mnemonic.is_some_and(|(_, name)| name == word)
    });
    found.map(|(_, prop)| (prop.label, prop.kind))
}

/// What `isVolatile` and `is_volatile` have in common.
fn letters(label: &str) -> impl Iterator<Item = u8> {
    label.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_lowercase())
}

#[cold]
fn unknown(state: &OpState<'_>, label: &str) -> lowtide_ir::Diagnostic {
    let error = state.error(format_args!("has no property '{label}'"));
    match nearest(label, state.def.props.iter().map(|prop| prop.label)) {
        Some(known) => error.note(format_args!("did you mean '{known}'?")),
        None => error,
    }
}
