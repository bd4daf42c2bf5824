//! LLVM's constants: making them from attributes, taking them apart, and writing them.

use lowtide_ir::number::{FloatFormat, Int, sign_extend, truncate};
use lowtide_ir::{Attr, AttrData, Context, Dense, Name, Result, Type, limits};
use lowtide_targets::llvm::{self, Blank, NoWrap};
use smallvec::SmallVec;

use super::writer::{Bare, Operand, Quoted, Symbol, Typed, Writer};
use super::{Rules, rules};

const LONG_ARRAY: u64 = 1 << 12;

pub enum Constant<'a> {
    /// An integer or a float of more than 64 bits.
    Number(AttrData),
    Bytes(&'a [u8]),
    /// The numbers from this position on.
    Elements(&'a Dense, usize),
    Members(Vec<Operand>),
    /// An aggregate or a vector with one member replaced. A chain of these is only spelt out once.
    Replaced {
        whole: Operand,
        index: u64,
        member: Operand,
        /// What the chain starts from, and an index above all that it replaces.
        origin: Operand,
        end: u64,
    },
    Address(Name),
    Offset {
        base: Operand,
        bytes: i64,
        flags: NoWrap,
    },
    Cast(&'static str, Typed),
    Binary(&'static str, Operand, Operand),
    Text(String),
    Metadata(Attr),
}

pub static RULES: Rules = rules![
    llvm::Constant => constant,
    llvm::BlankValue => blank,
    llvm::AddressOf => address_of,
    llvm::MetadataAsValue => metadata,
    llvm::DsoLocalEquivalent => dso_local_equivalent,
];

fn constant<'a>(w: &mut Writer<'a>, op: llvm::Constant<'a>) -> Result<()> {
    let value = w.attribute(op.result().ty(), op.value());
    w.set(op.result(), value);
    Ok(())
}

fn blank<'a>(w: &mut Writer<'a>, op: llvm::BlankValue<'a>) -> Result<()> {
    w.set(op.result(), w.blank(op.result().ty(), *op.row()));
    Ok(())
}

fn address_of<'a>(w: &mut Writer<'a>, op: llvm::AddressOf<'a>) -> Result<()> {
    let address = w.add(Constant::Address(op.symbol()), 1);
    let ty = op.result().ty();
    let space = w.module.symbols.get(op.symbol()).and_then(llvm::symbol_space).unwrap_or_default();
    let address = w.cast(*op, "addrspacecast", Typed(llvm::pointer(op.cx, space), address), ty);
    w.set(op.result(), address);
    Ok(())
}

fn metadata<'a>(w: &mut Writer<'a>, op: llvm::MetadataAsValue<'a>) -> Result<()> {
    let value = w.add(Constant::Metadata(op.metadata()), 1);
    w.set(op.result(), value);
    Ok(())
}

fn dso_local_equivalent<'a>(w: &mut Writer<'a>, op: llvm::DsoLocalEquivalent<'a>) -> Result<()> {
    let text = w.capture(|w| emit!(w, "dso_local_equivalent ", Symbol(op.function())));
    let address = w.add(Constant::Text(text), 1);
    w.set(op.result(), address);
    Ok(())
}

/// How many members an array, a struct or a vector has.
pub fn member_count(cx: &Context, ty: Type) -> Option<u64> {
    let lanes = || Some(*ty.as_vector(cx)?.shape.first()? as u64);
    let fields = || Some(llvm::as_struct(cx, ty)?.fields.len() as u64);
    lanes().or_else(|| Some(llvm::as_array(cx, ty)?.0)).or_else(fields)
}

pub fn member_type(cx: &Context, ty: Type, index: u64) -> Type {
    llvm::member(cx, ty, index as i64).unwrap_or_else(|| ty.element(cx))
}

pub fn is_scalable(cx: &Context, ty: Type) -> bool {
    ty.as_vector(cx).is_some_and(|vector| vector.scalable != 0)
}

fn byte(member: &Typed) -> Option<u8> {
    if let Typed(Type::I8, Operand::Bits(bits)) = *member { Some(bits as u8) } else { None }
}

/// How many numbers a value of this type holds.
fn number_count(cx: &Context, ty: Type) -> u64 {
    let (element, count) = llvm::flatten(cx, ty);
    let fields = llvm::as_struct(cx, element).map(|structure| structure.fields);
    let each = fields
        .map_or(1, |fields| fields.iter().fold(0, |sum, &field| number_count(cx, field).saturating_add(sum)));
    count.map_or(u64::MAX, |count| each.saturating_mul(count as u64))
}

impl<'a> Writer<'a> {
    /// `weight` is about how many numbers it takes to write the constant.
    pub fn add(&mut self, constant: Constant<'a>, weight: u64) -> Operand {
        self.constants.push((constant, weight));
        Operand::Constant(self.constants.len() as u32 - 1)
    }

    pub fn weight(&self, operand: Operand) -> u64 {
        if let Operand::Constant(index) = operand { self.constants[index as usize].1 } else { 1 }
    }

    pub fn inspect(&self, operand: Operand) -> Option<&Constant<'a>> {
        if let Operand::Constant(index) = operand { Some(&self.constants[index as usize].0) } else { None }
    }

    pub fn blank(&self, ty: Type, blank: Blank) -> Operand {
        let is_narrow_zero = blank == Blank::Zero && ty.bit_width(self.cx).is_some_and(|width| width <= 64);
        if is_narrow_zero { Operand::Bits(0) } else { Operand::Blank(blank) }
    }

    /// The constant of type `ty` that an attribute stands for.
    pub fn attribute(&mut self, ty: Type, value: Attr) -> Operand {
        let cx = self.cx;
        let operand = match &cx[value] {
            number @ (AttrData::Int(..) | AttrData::Float(..)) => self.number(ty, number),
            AttrData::String(text) => Some(self.add(Constant::Bytes(&cx[*text]), cx[*text].len() as u64)),
            AttrData::Dense(dense) => self.elements(ty, dense),
            AttrData::DenseResource(..) | AttrData::Sparse { .. } => {
                value.spelt_out(cx).and_then(|dense| self.elements(ty, dense.as_dense(cx)?))
            }
            AttrData::Symbol(path)
                if llvm::is_pointer(cx, ty) && self.module.symbols.get(path[0]).is_some() =>
            {
                Some(self.add(Constant::Address(path[0]), 1))
            }
            AttrData::Array(items) if member_count(cx, ty) == Some(items.len() as u64) => {
                let members =
                    items.iter().zip(0..).map(|(&item, at)| self.attribute(member_type(cx, ty, at), item));
                let members = members.collect();
                Some(self.aggregate(members))
            }
            _ => Blank::of(cx, value).map(|blank| self.blank(ty, blank)),
        };
        operand.unwrap_or_else(|| {
            self.fail(format_args!("has {}, which is no constant of type '{}'", value.show(cx), ty.show(cx)));
            Operand::Blank(Blank::Poison)
        })
    }

    pub fn aggregate(&mut self, members: Vec<Operand>) -> Operand {
        let weight = members.iter().fold(0, |sum, &member| self.weight(member).saturating_add(sum));
        self.add(Constant::Members(members), weight)
    }

    fn number(&mut self, ty: Type, number: &AttrData) -> Option<Operand> {
        let cx = self.cx;
        let width = ty.bit_width(self.cx)?;
        let number = match *number {
            AttrData::Int(Type::I1, ref value) if ty.is_int(cx) => {
                return self.integer(ty, value.clone().wrap(1, false));
            }
            AttrData::Int(_, ref value) if ty.is_int(cx) => return self.integer(ty, value.clone()),
            AttrData::Float(from, bits) if ty.is_int(cx) && from.bit_width(cx) == Some(width) => {
                return self.integer(ty, Int::from_bits(bits));
            }
            AttrData::Float(from, bits) if from == ty => bits,
            AttrData::Float(from, bits) => ty.float_format(cx)?.encode(from.float_format(cx)?.decode(bits)),
            _ => return None,
        };
        Some(if width <= 64 {
            Operand::Bits(number as u64)
        } else {
            self.add(Constant::Number(AttrData::Float(ty, number)), 1)
        })
    }

    pub fn integer(&mut self, ty: Type, value: Int) -> Option<Operand> {
        let width =
            ty.int_width(self.cx).filter(|width| (1..=limits::COMPILED_INTEGER_BITS).contains(width))?;
        Some(match value.wrap(width, true) {
            Int::Small(value) if width <= 64 => Operand::Bits(truncate(value as u64, width)),
            value => self.add(Constant::Number(AttrData::Int(ty, value)), 1),
        })
    }

    fn elements(&mut self, ty: Type, dense: &'a Dense) -> Option<Operand> {
        let cx = self.cx;
        let count = number_count(self.cx, ty);
        let written =
            (dense.count(cx) as u64).saturating_mul(Dense::parts(cx, dense.ty.element(cx)).1 as u64);
        if count != written && !dense.is_splat(cx) {
            return None;
        }
        if dense.bytes().iter().all(|&byte| byte == 0) {
            return Some(self.blank(ty, Blank::Zero));
        }
        let bytes = self.module.layout.size(cx, ty).unwrap_or(u64::MAX);
        let limit = limits::INITIALIZER_BYTES;
        if bytes > limit {
            self.fail(format_args!("has a constant that is larger than the limit of {limit} bytes"));
            return None;
        }
        self.elements_from(ty, dense, 0)
    }

    fn elements_from(&mut self, ty: Type, dense: &'a Dense, start: usize) -> Option<Operand> {
        match ty.bit_width(self.cx) {
            Some(_) => self.number(ty, &dense.number(self.cx, start)),
            None => member_count(self.cx, ty)
                .map(|_| self.add(Constant::Elements(dense, start), number_count(self.cx, ty))),
        }
    }

    /// One member of a constant aggregate or vector, unless the constant is an expression.
    pub fn member(&mut self, Typed(ty, mut whole): Typed, wanted: u64) -> Option<Typed> {
        let cx = self.cx;
        let member_ty = member_type(self.cx, ty, wanted);
        while let Some(&Constant::Replaced { whole: earlier, index, member, origin, end }) =
            self.inspect(whole)
        {
            if index == wanted {
                return Some(Typed(member_ty, member));
            }
            whole = if wanted < end { earlier } else { origin };
        }
        let member = match (whole, self.inspect(whole)) {
            (Operand::Blank(blank), _) => self.blank(member_ty, blank),
            (_, Some(Constant::Members(members))) => *members.get(wanted as usize)?,
            (_, Some(Constant::Bytes(bytes))) => Operand::Bits((*bytes.get(wanted as usize)?).into()),
            (_, Some(&Constant::Elements(dense, start))) => {
                let skipped = match llvm::as_struct(cx, ty) {
                    Some(structure) => {
                        structure.fields[..wanted as usize].iter().map(|&field| number_count(cx, field)).sum()
                    }
                    None if member_ty.bit_width(cx).is_some() => wanted,
                    None => wanted * number_count(cx, member_ty),
                };
                self.elements_from(member_ty, dense, start + skipped as usize)?
            }
            _ => return None,
        };
        Some(Typed(member_ty, member))
    }

    pub fn members(&mut self, Typed(ty, mut whole): Typed) -> Option<Vec<Typed>> {
        let mut replaced = SmallVec::<[_; 8]>::new();
        while let Some(&Constant::Replaced { whole: earlier, index, member, .. }) = self.inspect(whole) {
            replaced.push((index as usize, member));
            whole = earlier;
        }
        let each = (0..member_count(self.cx, ty)?).map(|index| self.member(Typed(ty, whole), index));
        let mut members: Vec<_> = each.collect::<Option<_>>()?;
        replaced.into_iter().rev().for_each(|(index, member)| members[index].1 = member);
        Some(members)
    }

    pub fn constant(&mut self, typed @ Typed(ty, operand): Typed) {
        let cx = self.cx;
        match (operand, self.inspect(operand)) {
            (Operand::Bits(bits), _) => match ty.float_format(cx) {
                Some(format) => self.float(format, bits.into()),
                None if ty == Type::I1 => emit!(self, if bits == 0 { "false" } else { "true" }),
                None => emit!(self, sign_extend(bits, ty.int_width(cx).unwrap_or(64))),
            },
            (Operand::Blank(Blank::Zero), _) if llvm::is_pointer(cx, ty) => emit!(self, "null"),
            (Operand::Blank(blank), _) => emit!(self, blank.word()),
            (_, Some(Constant::Number(AttrData::Int(_, value)))) => emit!(self, &value.to_string()),
            (_, Some(&Constant::Number(AttrData::Float(ty, bits)))) => {
                self.float(ty.float_format(cx).unwrap_or(FloatFormat::F128), bits);
            }
            (_, Some(&Constant::Bytes(bytes))) => emit!(self, "c", Quoted(bytes)),
            (_, Some(&Constant::Address(name))) => emit!(self, Symbol(name)),
            (_, Some(&Constant::Metadata(node))) => emit!(self, super::metadata::Hole::Node(node)),
            (_, Some(Constant::Text(text))) => emit!(self, &text.clone()),
            (_, Some(&Constant::Cast(opcode, input))) => emit!(self, opcode, " (", input, " to ", ty, ")"),
            (_, Some(&Constant::Binary(opcode, lhs, rhs))) => {
                emit!(self, opcode, " (", Typed(ty, lhs), ", ", Typed(ty, rhs), ")");
            }
            (_, Some(&Constant::Offset { base, bytes, flags })) => {
                let width = self.module.layout.index_bits(llvm::address_space(cx, ty).unwrap_or_default());
                emit!(self, "getelementptr ", flags, "(i8, ", Typed(ty, base), ", i", width, " ", bytes, ")");
            }
            (_, Some(Constant::Elements(dense, _))) if ty.is_vector(cx) && dense.is_splat(cx) => {
                self.splat(typed)
            }
            (_, Some(Constant::Elements(..)))
                if let Some((length @ LONG_ARRAY.., element)) = llvm::as_array(cx, ty) =>
            {
                self.long_array(typed, length, element)
            }
            _ => match self.members(typed) {
                Some(members) => self.spell_members(ty, &members),
                None => self.fail(format_args!("has elements that do not suit the type '{}'", ty.show(cx))),
            },
        }
    }

    fn splat(&mut self, vector: Typed) {
        match self.member(vector, 0) {
            Some(lane) => emit!(self, "splat (", lane, ")"),
            None => self.fail("has elements that do not suit its type"),
        }
    }

    /// Writes the members one by one, because a list of them all could take far more memory than their text.
    fn long_array(&mut self, array: Typed, length: u64, element: Type) {
        let kept = self.constants.len();
        let member = |w: &mut Self, index| {
            w.constants.truncate(kept);
            w.member(array, index).or_else(|| {
                w.fail("has elements that do not suit its type");
                None
            })
        };
        if element == Type::I8 {
            let bytes: Vec<_> = (0..length).map_while(|index| byte(&member(self, index)?)).collect();
            return emit!(self, "c", Quoted(&bytes));
        }
        emit!(self, "[");
        self.list(0..length, |w, index| emit!(w, member(w, index)));
        emit!(self, "]");
    }

    fn spell_members(&mut self, ty: Type, members: &[Typed]) {
        let cx = self.cx;
        let write = |w: &mut Self, &member: &Typed| emit!(w, member);
        let all = |wanted: Operand| members.iter().all(|member| member.1 == wanted);
        if members.iter().all(|member| matches!(member.1, Operand::Bits(0) | Operand::Blank(Blank::Zero))) {
            emit!(self, "zeroinitializer");
        } else if let Some(structure) = llvm::as_struct(cx, ty) {
            self.braced(structure.form, members, write);
        } else if ty.is_vector(cx) && matches!(members[0].1, Operand::Bits(_)) && all(members[0].1) {
            emit!(self, "splat (", members[0], ")");
        } else if let Some(bytes) =
            members.iter().map(byte).collect::<Option<Vec<_>>>().filter(|_| !ty.is_vector(cx))
        {
            emit!(self, "c", Quoted(&bytes));
        } else {
            emit!(self, if ty.is_vector(cx) { "<" } else { "[" });
            self.list(members, |w, &member| emit!(w, member.0, " ", Bare(member)));
            emit!(self, if ty.is_vector(cx) { ">" } else { "]" });
        }
    }

    /// A `float` is written as the `double` that equals it, in decimal only if six places give it exactly.
    fn float(&mut self, format: FloatFormat, bits: u128) {
        let double = match format {
            FloatFormat::F16 => return emit!(self, format_args!("0xH{bits:04X}")),
            FloatFormat::BF16 => return emit!(self, format_args!("0xR{bits:04X}")),
            FloatFormat::F80 => return emit!(self, format_args!("0xK{bits:020X}")),
            FloatFormat::F128 => return emit!(self, format_args!("0xL{:032X}", bits.rotate_left(64))),
            // A cast could change the payload of a NaN.
            FloatFormat::F32 if f32::from_bits(bits as u32).is_nan() => {
                f64::from_bits((bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7F_FFFF) << 29) as u64)
            }
            FloatFormat::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits as u64),
        };
        let decimal = format!("{double:.6e}");
        let exact = decimal.split_once('e').filter(|_| decimal.parse() == Ok(double));
        match exact.and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
            Some((digits, exponent)) => emit!(self, digits, format_args!("e{exponent:+03}")),
            None => emit!(self, format_args!("0x{:X}", double.to_bits())),
        }
    }
}
