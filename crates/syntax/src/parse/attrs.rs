//! The builtin attributes, attribute aliases, and the way into a dialect's attributes.

use lowtide_ir::number::sign_extend;
use lowtide_ir::{Attr, AttrData, Dims, NamedAttr, Result, SymbolPath, Type, bail, ensure};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::Parser;
use super::numbers::LiteralForm;
use super::types::Prefixed;

const KEYWORDS: [&str; 12] = [
    "true",
    "false",
    "unit",
    "dense",
    "dense_resource",
    "sparse",
    "array",
    "affine_map",
    "affine_set",
    "strided",
    "loc",
    "distinct",
];

impl Parser<'_> {
    pub fn attr(&mut self) -> Result<Attr> {
        self.nested(|p| p.attr_with_type(None))
    }

    /// An attribute without its `: type`, which is known from elsewhere.
    pub fn attr_of_type(&mut self, ty: Type) -> Result<Attr> {
        self.nested(|p| p.attr_with_type(Some(ty)))
    }

    /// Whether an attribute other than a dictionary or a location comes next.
    pub fn at_attr(&self) -> bool {
        let word = self.peek_keyword();
        matches!(self.peek(), b'"' | b'[' | b'@' | b'#')
            || (word != "loc" && KEYWORDS.contains(&word))
            || self.at_number()
            || self.at_type()
    }

    fn attr_with_type(&mut self, ty: Option<Type>) -> Result<Attr> {
        let cx = self.cx;
        let data = match self.peek() {
            b'0'..=b'9' | b'-' => {
                let literal = self.literal()?;
                let unwritten = if literal.form == LiteralForm::Float { Type::F64 } else { Type::I64 };
                let ty = self.optional_type(ty)?.unwrap_or(unwritten);
                self.number_of_type(literal, ty)?
            }
            b'"' => {
                let text = self.string_name()?;
                match self.optional_type(ty)?.filter(|&written| ty.is_none() && written != Type::NONE) {
                    Some(ty) => AttrData::TypedString(ty, text),
                    None => AttrData::String(text),
                }
            }
            b'[' => AttrData::Array(self.collect(b'[', b']', Self::attr)?),
            b'{' => return self.dict(),
            b'@' => AttrData::Symbol(self.symbol_path()?),
            b'#' => return self.dialect_attr(ty),
            _ if KEYWORDS.contains(&self.peek_keyword()) => return self.keyword_attr(ty),
            _ if self.at_type() => AttrData::Type(self.ty()?),
            _ => return Err(self.expected("an attribute")),
        };
        Ok(cx.attr(data))
    }

    fn optional_type(&mut self, known: Option<Type>) -> Result<Option<Type>> {
        if known.is_none() && self.eat(b':') { self.ty().map(Some) } else { Ok(known) }
    }

    fn keyword_attr(&mut self, ty: Option<Type>) -> Result<Attr> {
        let data = match self.keyword()? {
            "true" => return Ok(Attr::TRUE),
            "false" => return Ok(Attr::FALSE),
            "unit" => return Ok(Attr::UNIT),
            "loc" => return self.between(b'(', b')', Self::location),
            "dense" => return self.dense(ty),
            "sparse" => self.sparse(ty)?,
            "dense_resource" => {
                let key = self.between(b'<', b'>', Self::keyword_or_string)?;
                AttrData::DenseResource(self.elements_type(ty)?, self.cx.name(key))
            }
            "array" => self.between(b'<', b'>', Self::dense_array)?,
            "affine_map" => AttrData::AffineMap(Box::new(self.between(b'<', b'>', Self::affine_map)?)),
            "affine_set" => AttrData::IntegerSet(Box::new(self.between(b'<', b'>', Self::integer_set)?)),
            "strided" => self.between(b'<', b'>', Self::strided)?,
            _ => {
                let number = self.between(b'[', b']', Self::integer)?;
                let inner =
                    self.between(b'<', b'>', |p| if p.peek() == b'>' { Ok(Attr::UNIT) } else { p.attr() })?;
                AttrData::Distinct(self.first_distinct.wrapping_add(number), inner)
            }
        };
        Ok(self.cx.attr(data))
    }

    pub fn symbol_path(&mut self) -> Result<SymbolPath> {
        let mut path = SymbolPath::new();
        loop {
            path.push(self.symbol_name()?);
            if !self.eat_str("::") {
                return Ok(path);
            }
        }
    }

    /// `{name = value, flag}`
    pub fn dict(&mut self) -> Result<Attr> {
        Ok(self.cx.dict(&self.dict_entries()?))
    }

    pub(super) fn dict_entries(&mut self) -> Result<SmallVec<[NamedAttr; 8]>> {
        let mut seen = FxHashSet::default();
        self.collect(b'{', b'}', |p| {
            let loc = p.loc();
            let name = p.cx.name(p.keyword_or_string()?);
            ensure!(!p.cx[name].is_empty(), loc, "an attribute's name cannot be empty");
            ensure!(seen.insert(name), loc, "duplicate key '{}' in dictionary attribute", &p.cx[name]);
            Ok((name, if p.eat(b'=') { p.attr()? } else { Attr::UNIT }))
        })
    }

    fn dense_array(&mut self) -> Result<AttrData> {
        let cx = self.cx;
        let loc = self.loc();
        let element = self.ty()?;
        let fits = element != Type::INDEX
            && matches!(element.bit_width(cx), Some(1 | 8 | 16 | 24 | 32 | 40 | 48 | 56 | 64));
        ensure!(fits, loc, "an array<> cannot hold '{}'", element.show(cx));
        let mut values = Dims::new();
        if self.eat(b':') {
            self.separated(|p| p.array_element(element).map(|value| values.push(value)))?;
        }
        Ok(AttrData::DenseArray(element, values))
    }

    pub(super) fn array_element(&mut self, element: Type) -> Result<i64> {
        let literal = self.literal()?;
        let width = element.bit_width(self.cx).unwrap_or(64);
        Ok(match self.number_of_type(literal, element)? {
            AttrData::Int(_, value) => sign_extend(value.to_bits(width).unwrap_or_default() as u64, width),
            AttrData::Float(_, bits) => bits as i64,
            _ => 0,
        })
    }

    fn strided(&mut self) -> Result<AttrData> {
        let strides = self.collect(b'[', b']', Self::integer_or_dynamic)?;
        let mut offset = 0;
        if self.eat(b',') {
            self.expect_keyword("offset")?;
            self.expect(b':')?;
            offset = self.integer_or_dynamic()?;
        }
        Ok(AttrData::Strided { strides, offset })
    }

    fn dialect_attr(&mut self, ty: Option<Type>) -> Result<Attr> {
        let loc = self.loc();
        let (dialect, mnemonic, wrapped) = match self.prefixed(b'#')? {
            Prefixed::Alias(name) => {
                let Some(&(attr, cost)) = self.attr_aliases.get(name) else {
                    bail!(loc, "undefined alias '#{name}'")
                };
                return self.charge(loc, cost).map(|()| attr);
            }
            Prefixed::Opaque(text) => {
                let ty = self.optional_type(ty)?.filter(|&ty| ty != Type::NONE);
                return Ok(self.cx.attr(AttrData::Opaque(self.cx.name(text), ty)));
            }
            Prefixed::Known { dialect, mnemonic, wrapped } => (dialect, mnemonic, wrapped),
        };
        let renamed = dialect.renamed_attrs.iter().find(|names| names.0 == mnemonic);
        let mnemonic = renamed.map_or(mnemonic, |names| names.1);
        let is_it = |name: &str| name.get(dialect.name.len() + 1..) == Some(mnemonic);
        let attr = if let Some(def) = dialect.enums.iter().find(|def| def.attr_name().is_some_and(is_it)) {
            let value = match self.peek() {
                b'<' => self.between(b'<', b'>', |p| p.enum_words(def))?,
                _ if wrapped => self.enum_words(def)?,
                _ => return Err(self.expected("'<'")),
            };
            def.attr(self.cx, value)
        } else if let Some(syntax) = dialect.attrs.iter().find(|syntax| is_it(syntax.def.name)) {
            (syntax.parse)(self)?
        } else if let Some(def) = dialect.records.iter().find(|def| is_it(def.name)) {
            self.record(def)?
        } else {
            bail!(loc, "the {} dialect has no attribute '{mnemonic}'", dialect.name);
        };
        if wrapped { self.expect(b'>').map(|()| attr) } else { Ok(attr) }
    }
}
