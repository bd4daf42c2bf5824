//! Properties in their short forms, and the attributes that are made of them.

use lowtide_ir::def::{EnumDef, Form, Presence, PropKind, Spelling};
use lowtide_ir::{Attr, AttrData, AttrDef, ByteSlice, Dims, Result, Type, bail, ensure};
use smallvec::{SmallVec, smallvec};

use super::Parser;

impl Parser<'_> {
    /// Whether a property of this form comes next.
    pub fn at_prop(&self, form: Form) -> bool {
        match form {
            Form::Attribute => self.at_attr(),
            Form::Unit => false,
            Form::Number(_) => self.at_number(),
            Form::String => self.peek() == b'"',
            Form::Keyword => self.peek() == b'"' || !self.peek_keyword().is_empty(),
            Form::SymbolName => self.peek() == b'@',
            Form::Type => self.at_type(),
            Form::Several(_) => matches!(self.peek(), b'#' | b'<'),
            Form::List(_) => self.peek() == b'[',
            Form::Enum(EnumDef { spelling: Spelling::Bracketed(_), .. }) | Form::Dialect(_) => {
                matches!(self.peek(), b'<' | b'#')
            }
            Form::Enum(def) => def.value(self.peek_keyword()).is_some(),
        }
    }

    /// A property in the form that its kind has. An alias, or a dialect's attribute in full, may stand in.
    pub fn prop(&mut self, kind: &PropKind) -> Result<Attr> {
        let (cx, loc) = (self.cx, self.loc());
        let attr = match kind.form {
            Form::Several(item) => self.several_attrs(item)?,
            _ if self.peek() == b'#' => self.attr()?,
            Form::Attribute | Form::Unit => self.attr()?,
            Form::Number(Type::I1) if !self.at_number() => self.attr()?,
            Form::Number(ty) => self.number(ty)?,
            Form::String => cx.string(self.string()?),
            Form::Keyword => cx.string(self.keyword_or_string()?),
            Form::SymbolName => cx.attr(AttrData::String(self.symbol_name()?)),
            Form::Type => cx.type_attr(self.ty()?),
            Form::List(element) => {
                cx.dense_array(element, &self.collect::<_, Dims>(b'[', b']', |p| p.array_element(element))?)
            }
            Form::Enum(def) => self.enum_attr(def)?,
            Form::Dialect(def) => self.nested(|p| match p.registry.attr_syntax(def) {
                Some(syntax) => (syntax.parse)(p),
                None => p.record(def),
            })?,
        };
        ensure!((kind.accepts)(cx, attr), loc, "expected {}", kind.description);
        Ok(attr)
    }

    /// A comma that no attribute follows is left unread.
    fn several_attrs(&mut self, kind: Option<&'static PropKind>) -> Result<Attr> {
        let mut items = Vec::new();
        loop {
            items.push(match kind {
                Some(kind) => self.prop(kind)?,
                None => self.attr()?,
            });
            let mark = self.mark();
            if !self.eat(b',') || !self.at_prop(Form::Several(kind)) {
                self.rewind(mark);
                return Ok(self.cx.array(&items));
            }
        }
    }

    pub(super) fn enum_attr(&mut self, def: &'static EnumDef) -> Result<Attr> {
        let value = match def.spelling {
            Spelling::Bracketed(_) => self.between(b'<', b'>', |p| p.enum_words(def))?,
            _ => self.enum_words(def)?,
        };
        Ok(def.attr(self.cx, value))
    }

    /// One case, bare or quoted, or flags with their separator between.
    pub fn enum_words(&mut self, def: &EnumDef) -> Result<u64> {
        let mut value = 0;
        loop {
            let loc = self.loc();
            let word = self.keyword_or_string().ok();
            let Some(case) = word.and_then(|word| def.value(word.to_str().ok()?)) else {
                let words: Vec<_> = def.cases.iter().map(|case| case.0).collect();
                bail!(loc, "expected one of: {}", words.join(", "));
            };
            value |= case;
            if !def.separator.is_some_and(|separator| self.eat_str(separator.trim())) {
                return Ok(value);
            }
        }
    }

    /// `<name = value, ...>`, in any order. The brackets may be left out with all the fields.
    pub fn record(&mut self, def: &'static AttrDef) -> Result<Attr> {
        let (cx, start) = (self.cx, self.loc());
        let mut fields: SmallVec<[Option<Attr>; 8]> = smallvec![None; def.fields.len()];
        if self.peek() == b'<' {
            self.list(b'<', b'>', |p| {
                let (loc, label) = (p.loc(), p.keyword()?);
                let index = def.fields.iter().position(|field| field.label == label);
                let Some(index) = index.filter(|&index| fields[index].is_none()) else {
                    bail!(loc, "duplicate or unknown field '{label}' in #{}", def.name);
                };
                p.expect(b'=')?;
                fields[index] = Some(p.prop(def.fields[index].kind)?);
                Ok(())
            })?;
        }
        for (field, value) in def.fields.iter().zip(&mut fields) {
            let required = matches!(field.presence, Presence::One);
            ensure!(value.is_some() || !required, start, "#{} needs the field '{}'", def.name, field.label);
            *value = value.filter(|&value| field.is_worth_printing(cx, Some(value)));
        }
        Ok(cx.dialect_attr(def, &fields))
    }
}
