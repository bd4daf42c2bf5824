//! Reading values: names of locals, and constants, which become attributes or ops.

use lowtide_ir::number::Int;
use lowtide_ir::{Attr, AttrData, Context, Dense, Result, Type, ValueId, bail, ensure, limits};
use lowtide_targets::llvm::{self, Blank};

use super::body::Instruction;
use super::tokens::{Kind, unescape};
use super::{Importer, floats};

/// The sizes of nested arrays and a vector, and the numbers at the bottom of them.
fn dense_shape(cx: &Context, mut ty: Type) -> Option<(Vec<i64>, Type)> {
    let mut shape = Vec::new();
    while let Some((length, element)) = llvm::as_array(cx, ty) {
        shape.push(length as i64);
        ty = element;
    }
    shape.extend(ty.shape(cx));
    ty.element(cx).bit_width(cx).map(|_| (shape, ty.element(cx)))
}

impl<'t> Importer<'t> {
    pub fn typed_value(&mut self) -> Result<ValueId> {
        let ty = self.ty()?;
        self.value(ty)
    }

    pub fn value(&mut self, ty: Type) -> Result<ValueId> {
        let token = self.peek();
        if self.eat_kind(Kind::Name(b'%')).is_some() {
            return self.local(token, ty);
        }
        if let Some(value) = self.literal(ty) {
            return Ok(self
                .constant(token.loc, Instruction::new(llvm::Constant::def(), [], ty).with("value", value)));
        }
        let instruction = self.nested(|this| this.constant_op(ty))?;
        ensure!(
            instruction.result == Some(ty),
            token.loc,
            "this constant does not have the type '{}'",
            ty.show(self.cx)
        );
        Ok(self.constant(token.loc, instruction))
    }

    fn constant_op(&mut self, ty: Type) -> Result<Instruction<'t>> {
        let cx = self.cx;
        let token = self.advance();
        let blank = |def| Ok(Instruction::new(def, [], ty));
        match (token.kind, token.text) {
            (Kind::Name(b'@'), name) => {
                let name = cx.name(unescape(name));
                self.used_symbols.insert(name);
                Ok(Instruction::new(llvm::AddressOf::def(), [], ty).with("global_name", cx.symbol(&[name])))
            }
            (Kind::Word, "undef") => blank(&llvm::UNDEF),
            (Kind::Word, "poison") => blank(&llvm::POISON),
            (Kind::Word, "null" | "zeroinitializer") => blank(&llvm::ZERO),
            (Kind::Word, "none") => blank(&llvm::NONE),
            (Kind::Word, "splat") => self.splat(ty),
            (Kind::Word, opcode) if !opcode.starts_with("f0x") => self.expression(token.loc, opcode),
            (Kind::Punctuation(b'<'), _) if self.eat(b'{') => {
                self.aggregate(ty, b'}').and_then(|built| self.expect(b'>').map(|()| built))
            }
            (Kind::Punctuation(open @ (b'{' | b'[' | b'<')), _) => self.aggregate(ty, open + 2),
            _ => bail!(token.loc, "expected a value of type '{}'", ty.show(cx)),
        }
    }

    /// A vector of one value that is no number, such as an address.
    fn splat(&mut self, ty: Type) -> Result<Instruction<'t>> {
        let cx = self.cx;
        let loc = self.peek().loc;
        let member = self.parenthesized(Self::typed_value)?;
        let &[lanes @ ..=limits::VECTOR_ELEMENTS] = ty.shape(cx) else {
            bail!(loc, "a splat is a vector of at most {} lanes", limits::VECTOR_ELEMENTS)
        };
        let poison = self.constant(loc, Instruction::new(&llvm::POISON, [], ty));
        let lane = self.integer(loc, 0);
        let first =
            self.constant(loc, Instruction::new(llvm::InsertElement::def(), [poison, member, lane], ty));
        let mask = cx.dense_array(Type::I32, &vec![0; lanes as usize]);
        Ok(Instruction::new(llvm::ShuffleVector::def(), [first, poison], ty).with("mask", mask))
    }

    /// A constant of type `i32`.
    pub fn integer(&mut self, loc: lowtide_ir::Loc, number: i64) -> ValueId {
        let value = self.cx.int(Type::I32, number);
        self.constant(loc, Instruction::new(llvm::Constant::def(), [], Type::I32).with("value", value))
    }

    /// Starts from poison, and inserts each member.
    fn aggregate(&mut self, ty: Type, close: u8) -> Result<Instruction<'t>> {
        let cx = self.cx;
        let loc = self.peek().loc;
        let members = self.list(close, Self::typed_value)?;
        let mut built =
            Instruction::new(if members.is_empty() { &llvm::ZERO } else { &llvm::POISON }, [], ty);
        for (member, index) in members.into_iter().zip(0..) {
            let whole = self.constant(loc, built);
            built = if ty.is_vector(cx) {
                Instruction::new(llvm::InsertElement::def(), [whole, member, self.integer(loc, index)], ty)
            } else {
                Instruction::new(llvm::InsertValue::def(), [whole, member], ty)
                    .with("position", cx.dense_array(Type::I64, &[index]))
            };
        }
        Ok(built)
    }

    fn scalar(&mut self, ty: Type) -> Option<AttrData> {
        let cx = self.cx;
        let token = self.advance();
        match (token.kind, token.text, ty.float_format(cx)) {
            (Kind::Word, word @ ("true" | "false"), _) if ty == Type::I1 => {
                Some(cx[Attr::from_bool(word == "true")].clone())
            }
            (Kind::Number | Kind::Word, text, Some(format)) => {
                let has_payload = matches!(text.trim_start_matches(['+', '-']), "nan" | "snan");
                let payload =
                    has_payload.then(|| self.parenthesized(|this| this.take(Kind::Number, "a payload")));
                Some(AttrData::Float(ty, floats::bits(format, text, payload.transpose().ok()?)?))
            }
            (Kind::Number, text, None) if text.len() <= limits::NUMBER_LENGTH => {
                let value = text
                    .parse()
                    .map(Int::Small)
                    .or_else(|_| text.parse().map(|big| Int::Big(Box::new(big))))
                    .ok()?;
                Some(AttrData::Int(ty, value.wrap(ty.int_width(cx)?, true)))
            }
            _ => None,
        }
    }

    /// Takes a constant if an attribute can hold it: a number, a string, or arrays and vectors of numbers.
    pub fn literal(&mut self, ty: Type) -> Option<Attr> {
        let start = self.position;
        let found = self.try_literal(ty);
        if found.is_none() {
            self.position = start;
        }
        found
    }

    fn try_literal(&mut self, ty: Type) -> Option<Attr> {
        let cx = self.cx;
        if ty.bit_width(cx).is_some() {
            return Some(cx.attr(self.scalar(ty)?));
        }
        if self.eat_word("c") {
            return self.string().ok();
        }
        let (shape, element) = dense_shape(cx, ty).filter(|_| self.peek_word() != Blank::Zero.word())?;
        let size = lowtide_ir::element_count(&shape)?.checked_mul(Dense::element_size(cx, element)? as i64)?;
        let mut bytes = Vec::new();
        (1..=limits::INITIALIZER_BYTES)
            .contains(&(size as u64))
            .then(|| self.numbers(ty, &shape, element, &mut bytes))??;
        let tensor = lowtide_ir::TensorType { shape: Some(shape[..].into()), element, encoding: None };
        Some(cx.dense_from_bytes(
            if ty.is_vector(cx) { ty } else { cx.ty(lowtide_ir::TypeData::Tensor(tensor)) },
            bytes,
        ))
    }

    fn numbers(&mut self, ty: Type, shape: &[i64], element: Type, bytes: &mut Vec<u8>) -> Option<()> {
        let cx = self.cx;
        let Some((&length, inner)) = shape.split_first() else {
            return self.scalar(ty).map(|number| Dense::push_number(cx, bytes, &number));
        };
        let start = bytes.len();
        let member = llvm::as_array(cx, ty).map_or(element, |array| array.1);
        let end = start + lowtide_ir::element_count(shape)? as usize * Dense::element_size(cx, element)?;
        let mut read_member = |this: &mut Self| {
            this.ty()
                .ok()
                .filter(|&found| found == member)
                .and_then(|_| this.numbers(member, inner, element, bytes))
        };
        match self.advance().text {
            "zeroinitializer" => bytes.resize(end, 0),
            "c" if member == Type::I8 => bytes.extend(&*unescape(self.eat_kind(Kind::String)?)),
            "splat" if self.eat(b'(') => {
                read_member(self).filter(|()| self.eat(b')'))?;
                let one = bytes.split_off(start);
                bytes.extend(one.repeat(length as usize));
            }
            "[" | "<" => {
                (0..length)
                    .try_for_each(|index| (index == 0 || self.eat(b',')).then(|| read_member(self))?)?;
                (self.eat(b']') || self.eat(b'>')).then_some(())?;
            }
            _ => return None,
        }
        (bytes.len() == end).then_some(())
    }
}
