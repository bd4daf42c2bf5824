//! Types.

use lowtide_ir::{Attr, DYNAMIC, DialectType, Signedness, Type, TypeData};

use super::Printer;

impl Printer<'_> {
    #[inline]
    pub fn ty(&mut self, ty: Type) {
        match self.type_texts.get(ty.index()) {
            Some(Some(text)) => self.out.push_str(text),
            _ => self.new_type(ty),
        }
    }

    fn new_type(&mut self, ty: Type) {
        let start = self.out.len();
        self.type_in_full(ty);
        self.type_texts.resize(self.type_texts.len().max(ty.index() + 1), None);
        self.type_texts[ty.index()] = Some(self.out[start..].into());
    }

    pub fn types(&mut self, types: impl IntoIterator<Item = Type>) {
        self.list(types, Self::ty);
    }

    /// `(a, b) -> c`
    pub fn signature(
        &mut self,
        inputs: impl IntoIterator<Item = Type>,
        results: impl IntoIterator<Item = Type>,
    ) {
        self.enclosed("(", ") -> ", inputs, Self::ty);
        self.result_types(results);
    }

    /// One type, or a list in parentheses.
    pub fn result_types(&mut self, types: impl IntoIterator<Item = Type>) {
        let mut types = types.into_iter();
        match [types.next(), types.next()] {
            [Some(only), None] if only.as_function(self.cx).is_none() => self.ty(only),
            first => self.enclosed("(", ")", first.into_iter().flatten().chain(types), Self::ty),
        }
    }

    /// An integer, or `?` for [`DYNAMIC`].
    pub fn int_or_dynamic(&mut self, value: i64) {
        if value == DYNAMIC { self.text("?") } else { self.int(value) }
    }

    /// `4x?x`, with the last `x`.
    pub fn dimensions(&mut self, shape: &[i64]) {
        for &size in shape {
            self.int_or_dynamic(size);
            self.text("x");
        }
    }

    /// Any type, but one of `dialect` without its `!dialect.`.
    pub fn type_within(&mut self, dialect: &str, ty: Type) {
        match &self.cx[ty] {
            TypeData::Dialect(inner) => match inner.def.name.split_once('.') {
                Some((prefix, mnemonic)) if prefix == dialect => self.dialect_type(mnemonic, inner),
                _ => self.ty(ty),
            },
            _ => self.ty(ty),
        }
    }

    /// Leaves out the name of a dialect's type, unless nothing would be left.
    pub(super) fn type_without_name(&mut self, ty: Type) {
        let start = self.out.len();
        if let TypeData::Dialect(inner) = &self.cx[ty] {
            self.dialect_type("", inner);
        }
        if self.out.len() == start {
            self.ty(ty);
        }
    }

    fn dialect_type(&mut self, name: &str, ty: &DialectType) {
        self.text(name);
        if let Some(syntax) = self.registry.type_syntax(ty.def) {
            (syntax.print)(self, ty);
        }
    }

    fn type_in_full(&mut self, ty: Type) {
        let cx = self.cx;
        match &cx[ty] {
            TypeData::Index => self.text("index"),
            TypeData::None => self.text("none"),
            TypeData::Int(width, Signedness::Signless) => write!(self, "i{width}"),
            TypeData::Int(width, Signedness::Signed) => write!(self, "si{width}"),
            TypeData::Int(width, Signedness::Unsigned) => write!(self, "ui{width}"),
            TypeData::Float(format) => self.text(format.name()),
            TypeData::Complex(part) => self.enclosed("complex<", ">", [*part], Self::ty),
            TypeData::Tuple(types) => self.enclosed("tuple<", ">", types.iter().copied(), Self::ty),
            TypeData::Function(f) => self.signature(f.inputs.iter().copied(), f.results.iter().copied()),
            TypeData::Vector(vector) => {
                self.text("vector<");
                for (dim, size) in vector.shape.iter().enumerate() {
                    if vector.scalable >> dim & 1 == 1 {
                        write!(self, "[{size}]x")
                    } else {
                        write!(self, "{size}x")
                    }
                }
                self.enclosed("", ">", [vector.element], Self::ty);
            }
            TypeData::Tensor(t) => self.shaped("tensor<", t.shape.as_deref(), t.element, [t.encoding, None]),
            TypeData::MemRef(m) => self.shaped("memref<", Some(&m.shape), m.element, [m.layout, m.space]),
            TypeData::UnrankedMemRef { element, space } => {
                self.shaped("memref<", None, *element, [None, *space])
            }
            TypeData::Dialect(inner) => {
                self.text("!");
                self.dialect_type(inner.def.name, inner);
            }
            TypeData::Opaque(text) => write!(self, "!{}", &cx[*text]),
        }
    }

    fn shaped(
        &mut self,
        opening: &str,
        shape: Option<&[i64]>,
        element: Type,
        [first, space]: [Option<Attr>; 2],
    ) {
        self.text(opening);
        match shape {
            Some(shape) => self.dimensions(shape),
            None => self.text("*x"),
        }
        self.ty(element);
        first.into_iter().for_each(|attr| self.enclosed(", ", "", [attr], Self::attr));
        space.into_iter().for_each(|attr| self.enclosed(", ", "", [attr], Self::attr_in_list));
        self.text(">");
    }
}
