//! Number literals, and their values once their type is known.

use lowtide_ir::number::Int;
use lowtide_ir::{AttrData, DYNAMIC, Loc, Result, Signedness, Type, TypeData, bail, ensure, limits};
use num_bigint::BigInt;

use super::Parser;

#[derive(Clone, Copy)]
pub(super) struct Literal<'c> {
    loc: Loc,
    negative: bool,
    digits: &'c str,
    pub form: LiteralForm,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LiteralForm {
    Decimal,
    Hex,
    Float,
    Bool,
}

impl Literal<'_> {
    fn integer(self) -> Result<Int> {
        let (digits, radix) = match self.form {
            LiteralForm::Decimal => (self.digits, 10),
            LiteralForm::Hex => (&self.digits[2..], 16),
            LiteralForm::Bool => return Ok(Int::Small((self.digits == "true").into())),
            LiteralForm::Float => bail!(self.loc, "expected an integer, found a floating point literal"),
        };
        if let Ok(value) = i64::from_str_radix(digits, radix) {
            return Ok(Int::Small(if self.negative { -value } else { value }));
        }
        let value = BigInt::parse_bytes(digits.as_bytes(), radix).unwrap_or_default();
        Ok(if self.negative { -value } else { value }.into())
    }
}

impl<'c> Parser<'c> {
    pub fn at_number(&self) -> bool {
        self.peek().is_ascii_digit() || self.peek() == b'-' && self.peek_at(1) != b'>'
    }

    pub(super) fn literal(&mut self) -> Result<Literal<'c>> {
        let loc = self.loc();
        if let word @ ("true" | "false") = self.peek_keyword() {
            return Ok(Literal {
                loc,
                negative: false,
                digits: self.take(word.len()),
                form: LiteralForm::Bool,
            });
        }
        let negative = self.eat(b'-');
        let digits_from = |start| self.run(start, |byte| byte.is_ascii_digit());
        let mut form = LiteralForm::Decimal;
        let mut length = digits_from(0);
        if length == 0 {
            return Err(self.expected("a number"));
        } else if self.rest().starts_with(b"0x") && self.peek_at(2).is_ascii_hexdigit() {
            (form, length) = (LiteralForm::Hex, 2 + self.run(2, |byte| byte.is_ascii_hexdigit()));
        } else if self.peek_at(length) == b'.' {
            (form, length) = (LiteralForm::Float, length + 1 + digits_from(length + 1));
            let exponent = length + 1 + usize::from(matches!(self.peek_at(length + 1), b'+' | b'-'));
            if matches!(self.peek_at(length), b'e' | b'E') && digits_from(exponent) > 0 {
                length = exponent + digits_from(exponent);
            }
        }
        let limit = limits::NUMBER_LENGTH;
        ensure!(length <= limit, loc, "this number is longer than the limit of {limit} characters");
        Ok(Literal { loc, negative, digits: self.take(length), form })
    }

    pub fn wide_integer(&mut self) -> Result<Int> {
        self.literal()?.integer()
    }

    /// An integer that fits in `T`.
    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let loc = self.loc();
        let value = match self.wide_integer()? {
            Int::Small(value) => Some(value.into()),
            Int::Big(value) => i128::try_from(*value).ok(),
        };
        value
            .and_then(|value| T::try_from(value).ok())
            .ok_or_else(|| loc.error("this integer is out of range"))
    }

    /// An integer, or `?` for [`DYNAMIC`].
    pub fn integer_or_dynamic(&mut self) -> Result<i64> {
        if self.eat(b'?') { Ok(DYNAMIC) } else { self.integer() }
    }

    pub(super) fn number_of_type(&self, literal: Literal<'_>, ty: Type) -> Result<AttrData> {
        let cx = self.cx;
        let loc = literal.loc;
        let (width, signedness) = match cx[ty] {
            TypeData::Index => (64, Signedness::Signed),
            TypeData::Int(width, signedness) => (width, signedness),
            TypeData::Float(format) if literal.form == LiteralForm::Float => {
                let value: f64 = literal.digits.parse().unwrap_or_default();
                return Ok(AttrData::Float(ty, format.encode(if literal.negative { -value } else { value })));
            }
            TypeData::Float(format) if literal.form == LiteralForm::Hex => {
                let value = literal.integer()?;
                let fits = !literal.negative && value.fits(format.width(), false);
                ensure!(fits, loc, "these are not the bits of an '{}'", format.name());
                return Ok(AttrData::Float(ty, value.to_bits(format.width()).unwrap_or_default()));
            }
            TypeData::Float(_) => bail!(loc, "a floating point literal needs a '.', as in 1.0"),
            _ => bail!(loc, "a number cannot have the type '{}'", ty.show(cx)),
        };
        let limit = limits::COMPILED_INTEGER_BITS;
        ensure!(width <= limit, loc, "this constant is wider than the limit of {limit} bits");
        ensure!(literal.form != LiteralForm::Bool || width == 1, loc, "true and false have the type 'i1'");
        let value = literal.integer()?;
        let fits = (signedness != Signedness::Unsigned && value.fits(width, true))
            || (signedness != Signedness::Signed && value.fits(width, false));
        ensure!(fits, loc, "integer constant out of range for '{}'", ty.show(cx));
        Ok(AttrData::Int(ty, value.wrap(width, signedness != Signedness::Unsigned)))
    }

    /// A number without a `: type`.
    pub fn number(&mut self, ty: Type) -> Result<lowtide_ir::Attr> {
        let literal = self.literal()?;
        Ok(self.cx.attr(self.number_of_type(literal, ty)?))
    }
}
