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
            Form::NamedNumber(_, names) => self.at_number() || self.names_at_hand(names).is_some(),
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
        let cx = self.cx;
        let loc = self.loc();
        let attr = match kind.form {
            Form::Several(item) if self.peek() != b'[' => self.several_attrs(item)?,
            _ if self.peek() == b'#' => self.attr()?,
            Form::Several(_) => self.attr()?,
            Form::List(_) if self.peek() != b'[' && self.at_attr() => self.attr()?,
            Form::Attribute | Form::Unit => self.attr()?,
            Form::Number(Type::I1) if !self.at_number() => self.attr()?,
            Form::NamedNumber(ty, names) if let Some(def) = self.names_at_hand(names) => {
                if def.value(self.peek_keyword()).is_none() {
                    self.keyword()?;
                }
                cx.int(ty, self.enum_value(def)? as i64)
            }
            Form::Number(ty) | Form::NamedNumber(ty, _) => self.number(ty)?,
            Form::String => cx.string(self.string()?),
            Form::Keyword => cx.string(self.keyword_or_string()?),
            Form::SymbolName => cx.attr(AttrData::String(self.symbol_name()?)),
            Form::Type => cx.type_attr(self.ty()?),
            Form::List(element) => {
                cx.dense_array(element, &self.collect::<_, Dims>(b'[', b']', |p| p.array_element(element))?)
            }
            Form::Enum(def) => def.attr(cx, self.enum_value(def)?),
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

    /// The enum whose keyword, or one of whose cases, comes next.
    fn names_at_hand(&self, names: &[&'static EnumDef]) -> Option<&'static EnumDef> {
        let word = self.peek_keyword();
        names.iter().copied().find(|def| match def.spelling {
            Spelling::Number { keyword, .. } if !keyword.is_empty() => keyword == word,
            _ => def.value(word).is_some(),
        })
    }

    /// Releases differ in whether they put brackets around the words.
    fn enum_value(&mut self, def: &EnumDef) -> Result<u64> {
        if self.peek() == b'<' {
            self.between(b'<', b'>', |p| p.enum_words(def))
        } else {
            self.enum_words(def)
        }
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
            let mark = self.mark();
            if !def.separator.is_some_and(|separator| self.eat_str(separator.trim())) || self.at_clause() {
                self.rewind(mark);
                return Ok(value);
            }
        }
    }

    /// Whether `name =` comes next.
    fn at_clause(&mut self) -> bool {
        let mark = self.mark();
        let found = self.keyword().is_ok() && self.peek() == b'=';
        self.rewind(mark);
        found
    }

    /// `<name = value, ...>`, in any order. The brackets may be left out with all the fields.
    pub fn record(&mut self, def: &'static AttrDef) -> Result<Attr> {
        let cx = self.cx;
        let start = self.loc();
        let mut fields: SmallVec<[Option<Attr>; 8]> = smallvec![None; def.fields.len()];
        if self.peek() == b'<' {
            self.list(b'<', b'>', |p| {
                let loc = p.loc();
                let label = p.keyword()?;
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
            *value = field.in_record(cx, *value);
        }
        Ok(cx.dialect_attr(def, &fields))
    }
}
