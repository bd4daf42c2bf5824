//! Reading types.

use lowtide_ir::{Result, Type, TypeData, VectorType, bail, ensure, limits};
use lowtide_targets::llvm::{self, FunctionType, Role, StructForm, StructType};

use super::Importer;
use super::tokens::{Kind, Token, unescape};
use crate::keywords::FLOAT_TYPES;

impl<'t> Importer<'t> {
    pub fn ty(&mut self) -> Result<Type> {
        self.types_read += 1;
        let loc = self.peek().loc;
        let ty = self.nested(Self::plain_type)?;
        ensure!(
            !self.at(b'*'),
            self,
            "typed pointers are not read; pass the file through llvm-as and llvm-dis"
        );
        if !self.eat(b'(') {
            return Ok(ty);
        }
        let mut is_variadic = false;
        let parameters = self.list(b')', |this| {
            is_variadic = this.eat_word("...");
            (!is_variadic).then(|| this.nested(|this| this.inner_type(Role::PARAMETER))).transpose()
        })?;
        let parameters: Vec<_> = parameters.into_iter().flatten().collect();
        let result = Some(Role::RESULT.check(self.cx, loc, ty)?);
        Ok(FunctionType { result, parameters: &parameters, is_variadic }.intern(self.cx))
    }

    pub fn inner_type(&mut self, role: Role) -> Result<Type> {
        role.check(self.cx, self.peek().loc, self.ty()?)
    }

    /// `addrspace(3)`, or nothing for 0.
    pub fn address_space(&mut self) -> Result<u32> {
        let space = |this: &mut Self| llvm::check_address_space(this.peek().loc, this.number()?);
        if self.eat_word("addrspace") { self.parenthesized(space) } else { Ok(0) }
    }

    fn plain_type(&mut self) -> Result<Type> {
        let cx = self.cx;
        let token = self.peek();
        if self.at(b'{') || (self.at(b'<') && self.peek_at(1).kind == Kind::Punctuation(b'{')) {
            return self.struct_type(None);
        }
        self.advance();
        Ok(match (token.kind, token.text) {
            (Kind::Name(b'%'), _) => self.named_type(token)?,
            (Kind::Punctuation(b'['), _) => {
                let (length, element) = self.sequence(b']')?;
                llvm::array(cx, length as u64, element)
            }
            (Kind::Punctuation(b'<'), _) => {
                let scalable = (self.eat_word("vscale") && self.eat_word("x")).into();
                let (lanes, element) = self.sequence(b'>')?;
                let ty = cx.ty(TypeData::Vector(VectorType { shape: [lanes][..].into(), element, scalable }));
                ensure!(
                    lanes > 0 && llvm::is_vector(cx, ty),
                    token.loc,
                    "a vector needs at least one lane, of a scalar type"
                );
                ty
            }
            (Kind::Word, "ptr") => llvm::pointer(cx, self.address_space()?),
            (Kind::Word, "void") => llvm::void(cx),
            (Kind::Word, "token") => cx.dialect_type(&llvm::TOKEN_TYPE, &[], &[], &[]),
            (Kind::Word, "metadata") => cx.dialect_type(&llvm::METADATA_TYPE, &[], &[], &[]),
            (Kind::Word, "target") => self.target_type()?,
            (_, word) => match (
                FLOAT_TYPES.iter().find(|float| float.1 == word),
                // The bytes of `b8` are only moved and cast, which an integer can be too.
                word.strip_prefix(['i', 'b']).map(str::parse),
            ) {
                (Some(float), _) => cx.ty(TypeData::Float(float.0)),
                (_, Some(Ok(width @ 1..=limits::COMPILED_INTEGER_BITS))) => cx.int_type(width),
                _ => bail!(token.loc, "expected a type"),
            },
        })
    }

    fn sequence(&mut self, close: u8) -> Result<(i64, Type)> {
        let loc = self.peek().loc;
        let length = self.number()?;
        ensure!(length >= 0, loc, "a length cannot be negative");
        self.expect_word("x")?;
        let element = self.inner_type(Role::ELEMENT)?;
        self.expect(close).map(|()| (length, element))
    }

    fn target_type(&mut self) -> Result<Type> {
        let name = self.expect(b'(').and_then(|()| self.string())?;
        let mut types = Vec::new();
        let mut numbers = Vec::new();
        while self.eat(b',') {
            if self.peek().kind == Kind::Number {
                numbers.push(self.number::<u32>()?.into())
            } else {
                types.push(self.ty()?)
            }
        }
        self.expect(b')').map(|()| self.cx.dialect_type(&llvm::TARGET_TYPE, &types, &numbers, &[name]))
    }

    fn struct_type(&mut self, name: Option<lowtide_ir::Name>) -> Result<Type> {
        if self.eat_word("opaque") {
            return Ok(StructType { name, form: StructForm::Opaque, fields: &[] }.intern(self.cx));
        }
        let form = if self.eat(b'<') { StructForm::Packed } else { StructForm::Plain };
        self.expect(b'{')?;
        let fields = self.list(b'}', |this| this.inner_type(Role::FIELD))?;
        if form == StructForm::Packed {
            self.expect(b'>')?;
        }
        Ok(StructType { name, form, fields: &fields }.intern(self.cx))
    }

    /// MLIR spells a struct out wherever it is used, so structs that repeat each other could take up all memory.
    fn named_type(&mut self, token: Token<'t>) -> Result<Type> {
        if let Some(&(ty, weight, levels)) = self.named_types.get(token.text) {
            self.types_read += weight;
            return self.reach(levels).map(|()| ty);
        }
        let before = self.types_read;
        let name = self.cx.name(unescape(token.text));
        let limit = limits::ALIAS_EXPANSION;
        let body = |this: &mut Self| this.expect_word("type").and_then(|()| this.struct_type(Some(name)));
        let (ty, levels) = self.measured(|this| this.elsewhere(this.definition(token)?, body))?;
        ensure!(
            self.types_read - before <= limit,
            token.loc,
            "this struct holds more than the limit of {limit} types"
        );
        self.named_types.insert(token.text, (ty, self.types_read - before, levels));
        Ok(ty)
    }
}
