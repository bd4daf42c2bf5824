//! Attributes, locations, and the short forms of properties.

use lowtide_ir::def::{EnumDef, Form, PropDef, Spelling};
use lowtide_ir::{Attr, AttrData, AttrDef, Loc, Location, Type};

use super::Printer;

impl Printer<'_> {
    pub fn attr(&mut self, attr: Attr) {
        if !self.alias(attr) {
            self.attr_in_full(attr, false);
        }
    }

    /// An attribute without its `: type`, which the reader knows from elsewhere.
    pub fn attr_without_type(&mut self, attr: Attr) {
        if !self.alias(attr) {
            self.attr_in_full(attr, true);
        }
    }

    /// In an array, `i64` and `f64` go without saying.
    pub fn attr_in_list(&mut self, attr: Attr) {
        match self.cx[attr] {
            AttrData::Int(Type::I64, _) => self.attr_without_type(attr),
            AttrData::Float(Type::F64, bits) => {
                if !lowtide_ir::number::FloatFormat::F64.write_literal(bits, &mut self.out) {
                    self.text(" : f64");
                }
            }
            _ => self.attr(attr),
        }
    }

    pub(super) fn attr_in_full(&mut self, attr: Attr, omit_type: bool) {
        let cx = self.cx;
        match &cx[attr] {
            AttrData::Unit => self.text("unit"),
            number @ (AttrData::Int(..) | AttrData::Float(..)) => self.number(number),
            AttrData::String(text) | AttrData::TypedString(_, text) => self.string(&cx[*text]),
            AttrData::Type(ty) => self.ty(*ty),
            AttrData::Array(items) => self.enclosed("[", "]", items.iter().copied(), Self::attr_in_list),
            AttrData::Dict(entries) => {
                self.enclosed("{", "}", entries, |p, entry| p.entry(&cx[entry.0], entry.1))
            }
            AttrData::Symbol(path) => self.joined("::", path.iter().copied(), Self::symbol_name),
            AttrData::DenseArray(element, values) => self.dense_array(*element, values),
            AttrData::Dense(_) | AttrData::DenseStrings(..) => {
                self.enclosed("dense<", ">", [attr], Self::elements)
            }
            AttrData::DenseResource(_, key) => {
                self.resources.push(*key);
                self.enclosed("dense_resource<", ">", [&cx[*key]], |p, key| p.keyword_or_string(key));
            }
            AttrData::Sparse { indices, values, .. } => {
                let any = indices.as_dense(cx).is_some_and(|indices| indices.count(cx) > 0);
                self.enclosed(
                    "sparse<",
                    ">",
                    [*indices, *values].into_iter().filter(|_| any),
                    Self::elements,
                );
            }
            AttrData::AffineMap(map) => self.enclosed("affine_map<", ">", [&**map], Self::affine_map),
            AttrData::IntegerSet(set) => self.enclosed("affine_set<", ">", [&**set], Self::integer_set),
            AttrData::Strided { strides, offset } => {
                self.enclosed("strided<[", "]", strides.iter().copied(), Self::int_or_dynamic);
                if *offset != 0 {
                    self.enclosed(", offset: ", "", [*offset], Self::int_or_dynamic);
                }
                self.text(">");
            }
            AttrData::Location(location) => self.enclosed("loc(", ")", [location], Self::location),
            AttrData::Distinct(_, inner) => {
                let next = self.distinct_numbers.len();
                let number = *self.distinct_numbers.entry(attr).or_insert(next);
                write!(self, "distinct[{number}]");
                self.enclosed("<", ">", Some(*inner).filter(|&inner| inner != Attr::UNIT), Self::attr);
            }
            AttrData::Enum(def, value) => self.enum_attr(def, *value),
            AttrData::Dialect(def, _) => {
                write!(self, "#{}", def.name);
                self.dialect_attr_body(def, attr);
            }
            AttrData::Opaque(text, _) => write!(self, "#{}", &cx[*text]),
        }
        if let Some(ty) = attr.ty(cx).filter(|_| !omit_type && attr.as_bool().is_none()) {
            self.text(" : ");
            self.ty(ty);
        }
    }

    /// `name = value`, or only the name of a unit attribute.
    pub(super) fn entry(&mut self, name: &[u8], value: Attr) {
        self.keyword_or_string(name);
        if value != Attr::UNIT {
            self.text(" = ");
            self.attr(value);
        }
    }

    fn enum_attr(&mut self, def: &EnumDef, value: u64) {
        match def.spelling {
            Spelling::Bare(name) => write!(self, "#{} ", name.replacen('.', "<", 1)),
            _ => write!(self, "#{}<", def.attr_name().unwrap_or_default()),
        }
        self.enum_words(def, value);
        self.text(">");
    }

    pub fn enum_words(&mut self, def: &EnumDef, value: u64) {
        if let Some(word) = def.word(value) {
            return self.keyword_or_string(word.as_bytes());
        }
        self.joined(def.separator.unwrap_or_default(), def.words(value), |p, word| {
            p.keyword_or_string(word.as_bytes())
        });
    }

    fn dialect_attr_body(&mut self, def: &AttrDef, attr: Attr) {
        match self.registry.attr_syntax(def) {
            Some(syntax) => (syntax.print)(self, attr),
            None if !def.fields.is_empty()
                && attr.as_dialect(self.cx, def).is_some_and(|values| values.iter().all(Option::is_none)) =>
            {
                self.text("<>")
            }
            None => self.record(attr),
        }
    }

    /// `<name = value, ...>` for the fields that are set, or nothing if none is.
    pub fn record(&mut self, attr: Attr) {
        let AttrData::Dialect(def, values) = &self.cx[attr] else { return };
        let set = def.fields.iter().zip(values).filter_map(|(field, value)| Some((field, (*value)?)));
        if values.iter().any(Option::is_some) {
            self.enclosed("<", ">", set, |p, (field, value)| {
                write!(p, "{} = ", field.label);
                p.prop(field, value);
            });
        }
    }

    /// A property in the form that its kind has.
    pub fn prop(&mut self, def: &PropDef, attr: Attr) {
        let cx = self.cx;
        match (def.kind.form, &cx[attr]) {
            (Form::Number(_) | Form::NamedNumber(..), _) => self.attr_without_type(attr),
            (Form::SymbolName, AttrData::String(name)) => self.symbol_name(*name),
            (Form::List(element), AttrData::DenseArray(_, values)) => {
                self.enclosed("[", "]", values, |p, &value| p.array_element(element, value));
            }
            (Form::Keyword, AttrData::String(word)) => self.keyword_or_string(&cx[*word]),
            (Form::Several(kind), AttrData::Array(items)) => self.list(items, |p, &item| match kind {
                Some(kind) => p.prop(&PropDef { kind, ..*def }, item),
                None => p.attr(item),
            }),
            (Form::Enum(def), _) => {
                let (open, close) =
                    if matches!(def.spelling, Spelling::Bracketed(_)) { ("<", ">") } else { ("", "") };
                self.enclosed(open, close, def.read(cx, attr), |p, value| p.enum_words(def, value));
            }
            (Form::Dialect(def), _) if def.alias.is_none() || self.options.local_scope => {
                let length = self.out.len();
                self.dialect_attr_body(def, attr);
                if self.out.len() == length {
                    self.attr(attr);
                }
            }
            _ => self.attr(attr),
        }
    }

    /// ` loc(...)` after a block argument, if locations are printed.
    pub(super) fn argument_location(&mut self, loc: Loc) {
        if self.options.locations {
            self.text(" ");
            self.attr_in_full(loc.to_attr(self.cx), false);
        }
    }

    /// ` loc(...)` after an op, if locations are printed.
    #[inline]
    pub(super) fn op_location(&mut self, loc: Loc) {
        if self.options.locations {
            self.aliases.deferring = true;
            self.enclosed(" loc(", ")", [loc.to_attr(self.cx)], Self::inner_location);
            self.aliases.deferring = false;
        }
    }

    fn inner_location(&mut self, attr: Attr) {
        if !self.alias(attr)
            && let Some(location) = attr.as_location(self.cx)
        {
            self.location(location);
        }
    }

    fn location(&mut self, location: &Location) {
        let cx = self.cx;
        match location {
            Location::Unknown | Location::Forward(_) => self.text("unknown"),
            Location::File { start, end } => {
                self.string(&cx[start.file]);
                write!(self, ":{}:{}", start.line, start.column);
                match *end {
                    Some((line, column)) if line != start.line => write!(self, " to {line}:{column}"),
                    Some((_, column)) if column != start.column => write!(self, " to :{column}"),
                    _ => {}
                }
            }
            Location::Named { name, child } => {
                self.string(&cx[*name]);
                child.iter().for_each(|&child| self.enclosed("(", ")", [child], Self::inner_location));
            }
            Location::CallSite { callee, caller } => {
                self.text("callsite(");
                self.joined(" at ", [*callee, *caller], Self::inner_location);
                self.text(")");
            }
            Location::Fused { parts, metadata } => {
                self.text("fused");
                metadata.iter().for_each(|&metadata| self.enclosed("<", ">", [metadata], Self::attr));
                self.enclosed("[", "]", parts.iter().copied(), Self::inner_location);
            }
        }
    }
}
