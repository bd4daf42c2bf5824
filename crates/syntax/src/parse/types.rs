//! The builtin types, type aliases, and the way into a dialect's types.

use lowtide_ir::number::FloatFormat;
use lowtide_ir::{
    Attr, AttrData, DYNAMIC, Dims, FunctionType, Loc, Result, Signedness, TensorType, Type, TypeData, Types,
    VectorType, bail, ensure, limits,
};

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::Parser;
use crate::Dialect;

/// How far ahead to look for the end of a type that may have been read before.
const LONGEST_KNOWN_TYPE: usize = 200;

/// A type that holds itself is spelt in several ways, depending on which types are around it.
const SPELLINGS_OF_A_NAME: usize = 8;

/// How many of the types that were last read are tried before any other.
const RECENT_TYPES: usize = 6;

/// Most types are written many times over, and recognising the text is quicker than reading it again.
#[derive(Default)]
pub(super) struct KnownTypes<'c> {
    all: FxHashMap<&'c str, Type>,
    /// The latest comes first.
    recent: Vec<(&'c str, Type)>,
}

/// What follows a `!` or a `#`.
pub(super) enum Prefixed<'c> {
    Alias(&'c str),
    /// `wrapped` is true for `dialect<mnemonic ...>`, whose closing bracket is still to be read.
    Known {
        dialect: &'static Dialect,
        mnemonic: &'c str,
        wrapped: bool,
    },
    Opaque(&'c str),
}

impl<'c> Parser<'c> {
    #[inline]
    pub fn ty(&mut self) -> Result<Type> {
        let (common, word) = match self.rest() {
            [b'i', b'n', b'd', b'e', b'x', ..] => (Type::INDEX, 5),
            [b'f', b'3', b'2', ..] => (Type::F32, 3),
            [b'i', b'3', b'2', ..] => (Type::I32, 3),
            [b'i', b'6', b'4', ..] => (Type::I64, 3),
            [b'i', b'1', ..] => (Type::I1, 2),
            _ => return self.remembered_type(),
        };
        if !self.word_ends_after(word) {
            return self.remembered_type();
        }
        self.advance(word);
        Ok(common)
    }

    fn remembered_type(&mut self) -> Result<Type> {
        // Whether a type is too deep, or an alias too long, must not depend on what was read before it.
        if self.defining.is_some() || self.depth > limits::NESTING / 2 {
            return self.nested(Self::uncommon_type);
        }
        if let Some(ty) = self.recent_type() {
            return Ok(ty);
        }
        let start = self.position;
        let guess = self.length_to_closing_angle().map(|length| &self.text[start..start + length]);
        let ty = match guess.and_then(|text| Some((text, *self.known_types.all.get(text)?))) {
            Some((text, ty)) => {
                self.advance(text.len());
                ty
            }
            None => self.nested(Self::uncommon_type)?,
        };
        let text = &self.text[start..self.last_end];
        let is_bracketed = guess == Some(text);
        if is_bracketed {
            self.known_types.all.insert(text, ty);
        }
        let is_alias = text.starts_with('!') && !text.contains('.');
        if is_bracketed || !(is_alias || text.contains(['<', '('])) {
            self.known_types.recent.truncate(RECENT_TYPES - 1);
            self.known_types.recent.insert(0, (text, ty));
        }
        Ok(ty)
    }

    /// Runs `parse` on a `name ...>` that may be long, unless the very same text has been read before.
    pub fn named_type(&mut self, parse: impl FnOnce(&mut Self) -> Result<Type>) -> Result<Type> {
        let name = self.peek_keyword();
        let start = self.position;
        let depth = self.depth;
        let known = self.named_types.get(name).filter(|_| self.defining.is_none());
        let is_next =
            |known: &&(&str, u32, Type)| known.1 >= depth && self.text[start..].starts_with(known.0);
        if let Some(&(text, _, ty)) = known.and_then(|known| known.iter().find(is_next)) {
            self.advance(text.len());
            return Ok(ty);
        }
        let ty = parse(self)?;
        let text = &self.text[start..self.last_end];
        let known = self.named_types.entry(name).or_default();
        known.retain(|known| known.0 != text);
        if known.len() < SPELLINGS_OF_A_NAME {
            known.push((text, depth, ty));
        }
        Ok(ty)
    }

    fn recent_type(&mut self) -> Option<Type> {
        let mark = self.mark();
        let recent = &self.known_types.recent;
        let index = recent.iter().position(|known| {
            self.at_whole(known.0) && {
                // `!llvm.ptr` is not to be mistaken for the start of `!llvm.ptr<3>`.
                known.0.ends_with('>') || self.peek_at(known.0.len()) != b'<'
            }
        })?;
        let (text, ty) = recent[index];
        self.advance(text.len());
        if self.peek() == b'<' {
            self.rewind(mark);
            return None;
        }
        self.known_types.recent.swap(index, index / 2);
        Some(ty)
    }

    /// The likely length of a `name<...>`. A wrong guess only means that the type is not remembered.
    fn length_to_closing_angle(&self) -> Option<usize> {
        let name = self.run(0, |byte| byte.is_ascii_lowercase() || matches!(byte, b'!' | b'.'));
        let mut depth = 0;
        let inside = self.rest()[name..].iter().take(LONGEST_KNOWN_TYPE).position(|&byte| {
            depth += i32::from(byte == b'<') - i32::from(byte == b'>');
            depth <= 0
        })?;
        (inside > 0).then_some(name + inside + 1)
    }

    pub fn at_type(&self) -> bool {
        if matches!(self.peek(), b'(' | b'!') {
            return true;
        }
        let word = self.peek_keyword();
        matches!(word, "index" | "none" | "memref" | "vector" | "tensor" | "complex" | "tuple" | "token")
            || integer_type_name(word).is_some()
            || FloatFormat::from_name(word).is_some()
    }

    fn uncommon_type(&mut self) -> Result<Type> {
        let cx = self.cx;
        let loc = self.loc();
        match self.peek() {
            b'(' => return Ok(cx.ty(TypeData::Function(self.signature()?))),
            b'!' => return self.dialect_type(),
            _ if !self.at_type() => return Err(self.expected("a type")),
            _ => {}
        }
        let word = self.keyword()?;
        let data = match word {
            "none" => TypeData::None,
            // Later releases have as a builtin type what MLIR 22 calls `!llvm.token`.
            "token" if let Some(syntax) = self.registry.type_named("llvm.token") => {
                return (syntax.parse)(self);
            }
            "memref" => return self.between(b'<', b'>', Self::memref_type),
            "vector" => self.between(b'<', b'>', Self::vector_type)?,
            "tensor" => self.between(b'<', b'>', Self::tensor_type)?,
            "tuple" => TypeData::Tuple(self.collect(b'<', b'>', Self::ty)?),
            "complex" => TypeData::Complex(self.between(b'<', b'>', |p| {
                p.element_type("complex", |data| matches!(data, TypeData::Int(..) | TypeData::Float(_)))
            })?),
            _ => match (FloatFormat::from_name(word), integer_type_name(word)) {
                (Some(format), _) => TypeData::Float(format),
                (_, Some((Some(width @ ..=limits::INTEGER_BITS), signedness))) => {
                    TypeData::Int(width, signedness)
                }
                _ => bail!(loc, "this integer type is wider than the limit of {} bits", limits::INTEGER_BITS),
            },
        };
        Ok(cx.ty(data))
    }

    /// `(a, b) -> c`
    pub fn signature(&mut self) -> Result<FunctionType> {
        let mut inputs = Types::new();
        self.list(b'(', b')', |p| p.ty().map(|ty| inputs.push(ty)))?;
        self.expect_str("->")?;
        Ok(FunctionType { inputs, results: self.result_types()? })
    }

    /// One type, or a list in parentheses.
    pub fn result_types(&mut self) -> Result<Types> {
        if self.peek() == b'(' { self.collect(b'(', b')', Self::ty) } else { Ok(smallvec![self.ty()?]) }
    }

    /// `-> a`, `-> (a, b)` or nothing.
    pub fn arrow_types(&mut self) -> Result<Types> {
        if self.eat_str("->") { self.result_types() } else { Ok(Types::new()) }
    }

    /// One type or more, with commas between.
    pub fn types(&mut self) -> Result<Types> {
        let mut types = Types::new();
        self.separated(|p| p.ty().map(|ty| types.push(ty)))?;
        Ok(types)
    }

    pub fn colon_type(&mut self) -> Result<Type> {
        self.expect(b':')?;
        self.ty()
    }

    /// A decimal size. In `0x4`, the `x` is not part of the number.
    pub fn size(&mut self) -> Result<i64> {
        let loc = self.loc();
        let length = self.run(0, |byte| byte.is_ascii_digit());
        if length == 0 {
            return Err(self.expected("a size"));
        }
        self.take(length).parse().map_err(|_| loc.error("this size does not fit in 64 bits"))
    }

    /// `4x?x`, with the last `x`.
    pub fn dimensions(&mut self) -> Result<Dims> {
        let mut shape = Dims::new();
        while matches!(self.peek(), b'0'..=b'9' | b'?') {
            shape.push(if self.eat(b'?') { DYNAMIC } else { self.size()? });
            self.expect(b'x')?;
        }
        Ok(shape)
    }

    /// Dimensions, or `None` for `*x`.
    fn optional_rank(&mut self) -> Result<Option<Dims>> {
        if self.eat(b'*') { self.expect(b'x').map(|()| None) } else { self.dimensions().map(Some) }
    }

    fn element_type(&mut self, container: &str, allowed: fn(&TypeData) -> bool) -> Result<Type> {
        let loc = self.loc();
        let ty = self.ty()?;
        ensure!(allowed(&self.cx[ty]), loc, "a {container} cannot hold '{}'", ty.show(self.cx));
        Ok(ty)
    }

    fn vector_type(&mut self) -> Result<TypeData> {
        let mut shape = Dims::new();
        let mut scalable = 0;
        while matches!(self.peek(), b'0'..=b'9' | b'[') {
            let loc = self.loc();
            let is_scalable = self.peek() == b'[';
            ensure!(shape.len() < 64, loc, "this vector has more than the limit of 64 dimensions");
            let size = if is_scalable { self.between(b'[', b']', Self::size)? } else { self.size()? };
            ensure!(size > 0, loc, "the sizes of a vector must be positive");
            scalable |= u64::from(is_scalable) << shape.len();
            shape.push(size);
            self.expect(b'x')?;
        }
        let element = self.element_type("vector", |data| {
            matches!(data, TypeData::Index | TypeData::Int(..) | TypeData::Float(_) | TypeData::Dialect(_))
        })?;
        Ok(TypeData::Vector(VectorType { shape, element, scalable }))
    }

    fn tensor_type(&mut self) -> Result<TypeData> {
        use TypeData::*;
        let shape = self.optional_rank()?;
        let element = self.element_type("tensor", |data| {
            matches!(data, Index | Int(..) | Float(_) | Complex(_) | Vector(_) | Dialect(_) | Opaque(_))
        })?;
        let encoding = (shape.is_some() && self.eat(b',')).then(|| self.attr()).transpose()?;
        Ok(Tensor(TensorType { shape, element, encoding }))
    }

    fn memref_type(&mut self) -> Result<Type> {
        let cx = self.cx;
        let shape = self.optional_rank()?;
        let element = self.element_type("memref", |data| {
            !matches!(data, TypeData::None | TypeData::Function(_) | TypeData::Tensor(_) | TypeData::Tuple(_))
        })?;
        let mut layout: Option<Attr> = None;
        let mut space: Option<Attr> = None;
        while self.eat(b',') {
            let loc = self.loc();
            let attr = self.attr()?;
            ensure!(space.is_none(), loc, "the memory space must come last in a memref type");
            let rank = match &cx[attr] {
                AttrData::Strided { strides, .. } => strides.len(),
                AttrData::AffineMap(map) => map.dims as usize,
                AttrData::Int(..) | AttrData::String(_) | AttrData::Dict(_) | AttrData::Enum(..) => {
                    usize::MAX
                }
                AttrData::Dialect(..) | AttrData::Opaque(..) => usize::MAX,
                _ => bail!(loc, "this is neither a layout nor a memory space"),
            };
            if rank == usize::MAX {
                space = Some(attr);
            } else {
                ensure!(layout.is_none(), loc, "a memref has only one layout");
                ensure!(
                    shape.as_ref().map(Dims::len) == Some(rank),
                    loc,
                    "this layout is for a rank of {rank}"
                );
                layout = Some(attr);
            }
        }
        Ok(match shape {
            Some(shape) => cx.memref_type(&shape, element, layout, space),
            None => {
                cx.ty(TypeData::UnrankedMemRef { element, space: space.filter(|s| s.as_int(cx) != Some(0)) })
            }
        })
    }

    fn dialect_type(&mut self) -> Result<Type> {
        let loc = self.loc();
        match self.prefixed(b'!')? {
            Prefixed::Alias(name) => {
                let Some(&(ty, cost)) = self.type_aliases.get(name) else {
                    bail!(loc, "undefined alias '!{name}'")
                };
                self.charge(loc, cost).map(|()| ty)
            }
            Prefixed::Opaque(text) => Ok(self.cx.ty(TypeData::Opaque(self.cx.name(text)))),
            Prefixed::Known { dialect, mnemonic, wrapped } => {
                let ty = self.type_called(loc, dialect, mnemonic)?;
                if wrapped { self.expect(b'>').map(|()| ty) } else { Ok(ty) }
            }
        }
    }

    fn type_called(&mut self, loc: Loc, dialect: &Dialect, mnemonic: &str) -> Result<Type> {
        match dialect
            .types
            .iter()
            .chain(dialect.old_types)
            .find(|syntax| &syntax.def.name[dialect.name.len() + 1..] == mnemonic)
        {
            Some(syntax) => (syntax.parse)(self),
            None => bail!(loc, "the {} dialect has no type '{mnemonic}'", dialect.name),
        }
    }

    /// Any type. One of `dialect` may be written without its `!dialect.`, as inside `!llvm.array<2 x ptr>`.
    pub fn type_within(&mut self, dialect: &Dialect) -> Result<Type> {
        if self.at_type() || self.peek_keyword().is_empty() {
            return self.ty();
        }
        let loc = self.loc();
        let mnemonic = self.keyword()?;
        self.nested(|p| p.type_called(loc, dialect, mnemonic))
    }

    /// A type of the same kind as `example`, written without its name.
    pub(super) fn type_like(&mut self, example: Type) -> Result<Type> {
        let TypeData::Dialect(kind) = &self.cx[example] else { return self.ty() };
        let (prefix, mnemonic) = kind.def.name.split_once('.').unwrap_or_default();
        let Some(dialect) = self.registry.dialect(prefix) else { return self.ty() };
        self.nested(|p| p.type_called(p.loc(), dialect, mnemonic))
    }

    pub(super) fn prefixed(&mut self, sigil: u8) -> Result<Prefixed<'c>> {
        let loc = self.loc();
        let start = self.position + 1;
        let name = self.prefixed_name(sigil)?;
        let has_brackets = self.peek() == b'<' && self.is_adjacent();
        let (prefix, mnemonic) = match name.split_once('.') {
            Some((prefix, mnemonic)) => (prefix, Some(mnemonic)),
            None if has_brackets => (name, None),
            None => return Ok(Prefixed::Alias(name)),
        };
        match (self.registry.whole_dialect(prefix), mnemonic) {
            (Some(dialect), Some(mnemonic)) => Ok(Prefixed::Known { dialect, mnemonic, wrapped: false }),
            (Some(dialect), None) => {
                self.expect(b'<')?;
                Ok(Prefixed::Known { dialect, mnemonic: self.keyword()?, wrapped: true })
            }
            (None, _) => {
                ensure!(self.allow_unregistered, loc, "the dialect '{prefix}' is not registered");
                if has_brackets {
                    self.skip_angle_brackets()?;
                }
                Ok(Prefixed::Opaque(&self.text[start..self.last_end]))
            }
        }
    }
}

/// Reads `i32`, `si8` or `ui64`. The width is `None` if it does not fit.
fn integer_type_name(word: &str) -> Option<(Option<u32>, Signedness)> {
    let prefixes = [("i", Signedness::Signless), ("si", Signedness::Signed), ("ui", Signedness::Unsigned)];
    prefixes.into_iter().find_map(|(prefix, signedness)| {
        let digits = word.strip_prefix(prefix)?;
        (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
            .then(|| (digits.parse().ok(), signedness))
    })
}
