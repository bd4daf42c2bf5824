//! Taking values apart and putting them together: halves, bytes and any other fields.

use lowtide_ir::number::{IntOp::*, IntPredicate, sign_extend};
use smallvec::SmallVec;

use super::Builder;
use crate::{Facts, Op, Promises, Ty, Value, Values};

/// How many instructions a fold looks through.
const FOLD_DEPTH: u32 = 5;

/// A value and how many bits it stands for. Its type is the one [holding](Ty::holding) so many.
pub type Piece = (Value, u32);

/// A byte of a word, or `None` for one that is zero.
type Byte = Option<(Value, u8)>;

fn half_of(ty: Ty) -> Ty {
    if ty == Ty::B64 { Ty::B32 } else { Ty::B16 }
}

fn double_of(ty: Ty) -> Ty {
    if ty == Ty::B16 { Ty::B32 } else { Ty::B64 }
}

impl Builder {
    pub fn low(&mut self, value: Value) -> Value {
        self.low_within(value, FOLD_DEPTH)
    }

    fn low_within(&mut self, value: Value, depth: u32) -> Value {
        let ty = half_of(self.ty(value));
        let [first, second, _] = self.inst(value).args;
        let facts = self.facts(value);
        match self.op(value) {
            Op::Undefined(_) => return self.undefined(ty),
            Op::Pack | Op::Extend { .. } => return first,
            Op::Int(ShrU | ShrS) if self.constant(second) == Some(ty.bits().into()) => {
                return self.high(first);
            }
            // The low word of these needs only the low words of their operands.
            Op::Int(operation @ (Add | Sub | Mul | And | Or | Xor | Shl))
                if ty == Ty::B32 && depth > 0 && (operation != Shl || self.facts(second).ones < 32) =>
            {
                let lhs = self.low_within(first, depth - 1);
                let rhs = if operation == Shl { second } else { self.low_within(second, depth - 1) };
                let narrow = self.int(operation, lhs, rhs);
                return self.assume(narrow, Facts::new(ty, Some(facts.range), facts.ones));
            }
            _ => {}
        }
        if let Some(bits) = self.constant(value) {
            return self.bits(ty, bits);
        }
        match self.only_needed(value, ty.mask()) {
            simpler if simpler != value && depth > 0 => self.low_within(simpler, depth - 1),
            _ => self.pure_with(
                Op::Low,
                &[value],
                ty,
                Facts::new(ty, Some(facts.range), facts.ones),
                Promises::empty(),
            ),
        }
    }

    pub fn high(&mut self, value: Value) -> Value {
        let ty = half_of(self.ty(value));
        let [first, second, _] = self.inst(value).args;
        let facts = Facts::new(ty, None, self.facts(value).ones >> ty.bits());
        match self.op(value) {
            Op::Constant(_) => self.bits(ty, facts.ones),
            Op::Undefined(_) => self.undefined(ty),
            Op::Pack => second,
            Op::Extend { is_signed: true } if ty == Ty::B32 => self.int_by(ShrS, first, 31),
            Op::Int(Shl) if self.constant(second) == Some(ty.bits().into()) => self.low(first),
            Op::Int(Mul)
                if ty == Ty::B32 && (self.facts(first).ones | self.facts(second).ones) >> 32 == 0 =>
            {
                let [lhs, rhs] = [first, second].map(|factor| self.low(factor));
                self.mul_high(lhs, rhs, false)
            }
            _ => self.pure_with(Op::High, &[value], ty, facts, Promises::empty()),
        }
    }

    pub fn pack(&mut self, low: Value, high: Value) -> Value {
        let half = self.ty(low);
        let ty = double_of(half);
        let whole_of = |value, op| self.made_by(value, op).map(|args| args[0]);
        match (whole_of(low, Op::Low), whole_of(high, Op::High)) {
            (Some(first), Some(second)) if first == second => return first,
            (Some(whole), _) if self.is_undefined(high) => return whole,
            (_, Some(whole)) if self.is_undefined(low) => return whole,
            _ if self.is_undefined(low) && self.is_undefined(high) => return self.undefined(ty),
            _ => {}
        }
        let [low, high] = [low, high].map(|part| self.defined(part));
        match (self.constant(low), self.constant(high)) {
            (Some(low), Some(high)) => self.bits(ty, high << half.bits() | low),
            (_, Some(0)) => self.extend(low, false),
            _ => {
                let facts = Facts::new(ty, None, self.facts(high).ones << half.bits() | self.facts(low).ones);
                self.pure_with(Op::Pack, &[low, high], ty, facts, Promises::empty())
            }
        }
    }

    /// To twice the bits.
    pub fn extend(&mut self, value: Value, is_signed: bool) -> Value {
        let value = self.defined(value);
        let from = self.ty(value);
        let ty = double_of(from);
        let facts = self.facts(value);
        let is_signed = is_signed && !facts.range.is_natural();
        if let Some(bits) = self.constant(value) {
            return self.bits(ty, if is_signed { sign_extend(bits, from.bits()) as u64 } else { bits });
        }
        let facts = facts.extended(from, ty, is_signed);
        if let Some([whole, ..]) = self.made_by(value, Op::Low) {
            let any = Facts::any(from).extended(from, ty, is_signed);
            if self.facts(whole).range.is_within(any.range) {
                return whole;
            }
            if ty == Ty::B32 && !is_signed {
                return self.int_by(And, whole, 0xFFFF);
            }
        }
        match self.made_by(value, Op::High) {
            Some([whole, ..]) if ty == Ty::B32 => self.int_by(if is_signed { ShrS } else { ShrU }, whole, 16),
            _ => self.pure_with(Op::Extend { is_signed }, &[value], ty, facts, Promises::empty()),
        }
    }

    /// Extends or cuts a value to another type.
    pub fn resize(&mut self, mut value: Value, to: Ty, is_signed: bool) -> Value {
        match (self.ty(value), to) {
            (from, to) if from == to => return value,
            (Ty::B1, _) => return self.bool_to_int(value, to, is_signed),
            (_, Ty::B1) => {
                let word = self.resize(value, Ty::B32, false);
                let bit = self.int_by(And, word, 1);
                return self.compare_with(IntPredicate::Ne, bit, 0);
            }
            _ => {}
        }
        while self.ty(value) != to {
            value = if self.ty(value) < to { self.extend(value, is_signed) } else { self.low(value) };
        }
        value
    }

    /// A number of `bits` bits as a whole `to`, which is 32 or 64 bits and no smaller.
    pub fn widen(&mut self, (value, bits): Piece, to: Ty, is_signed: bool) -> Value {
        let spare = u64::from(self.ty(value).bits() - bits);
        let is_natural = self.facts(value).ones >> (bits - 1) == 0;
        let mut value = value;
        if is_signed && spare > 0 && !is_natural {
            let at_top = self.int_by(Shl, value, spare);
            value = self.int_by(ShrS, at_top, spare);
        }
        self.resize(value, to, is_signed)
    }

    /// The low `bits` bits of a value, in the type that holds so many.
    pub fn narrow(&mut self, value: Value, bits: u32) -> Value {
        let ty = Ty::holding(bits);
        let value = self.resize(value, ty, false);
        if bits == ty.bits() { value } else { self.int_by(And, value, (1 << bits) - 1) }
    }

    /// A piece as a jump may pass it. An undefined one would arrive as a whole register of anything.
    pub(crate) fn zeros_above(&mut self, (value, bits): Piece) -> Value {
        if bits < self.ty(value).bits() { self.defined(value) } else { value }
    }

    /// `bits` bits of a piece, from bit `start` on.
    pub fn field(&mut self, (value, width): Piece, start: u32, bits: u32) -> Value {
        let ty = self.ty(value);
        let half = ty.bits() / 2;
        if bits == width {
            return value;
        }
        if self.is_undefined(value) {
            return self.undefined(Ty::holding(bits));
        }
        if (ty == Ty::B64 || ty == Ty::B32 && bits == 16) && start / half == (start + bits - 1) / half {
            let part = if start < half { self.low(value) } else { self.high(value) };
            return self.field((part, half), start % half, bits);
        }
        if bits == 8 && start.is_multiple_of(8) && ty != Ty::B64 {
            let Some((word, index)) = self.byte(value, (start / 8) as u8, FOLD_DEPTH) else {
                return self.word(0);
            };
            let shifted = self.int_by(ShrU, word, 8 * u64::from(index));
            return self.narrow(shifted, 8);
        }
        let wide = self.resize(value, ty.max(Ty::B32), false);
        let shifted = self.int_by(ShrU, wide, start.into());
        self.narrow(shifted, bits)
    }

    /// Lays the pieces end to end, lowest first, and cuts them to these widths. What they do not reach is undefined.
    pub fn repack(&mut self, pieces: &[Piece], widths: impl IntoIterator<Item = u32>) -> Values {
        let mut rest = pieces.iter().copied().peekable();
        let mut used = 0;
        let mut results = Values::new();
        for width in widths {
            let mut parts = SmallVec::<[Piece; 8]>::new();
            let mut filled = 0;
            while let Some(&piece) = rest.peek().filter(|_| filled < width) {
                let bits = (piece.1 - used).min(width - filled);
                parts.push((self.field(piece, used, bits), bits));
                filled += bits;
                used += bits;
                if used == piece.1 {
                    rest.next();
                    used = 0;
                }
            }
            results.push(self.join(&parts, width));
        }
        results
    }

    fn join(&mut self, parts: &[Piece], width: u32) -> Value {
        let ty = Ty::holding(width);
        match *parts {
            [(value, bits)] if bits == width => value,
            _ if parts.iter().all(|part| self.is_undefined(part.0)) => self.undefined(ty),
            [(low, 16), (high, 16)] if width == 32 => self.pack(low, high),
            _ if ty == Ty::B64 => {
                let halves = self.repack(parts, [32, width - 32]);
                let high = self.resize(halves[1], Ty::B32, false);
                self.pack(halves[0], high)
            }
            _ if parts.len() > 1 && parts.iter().all(|part| part.1 % 8 == 0) => {
                let mut bytes = [None; 4];
                let places =
                    parts.iter().flat_map(|&(value, bits)| (0..bits / 8).map(move |index| (value, index)));
                for (byte, (value, index)) in bytes.iter_mut().zip(places) {
                    *byte = self.byte(value, index as u8, FOLD_DEPTH);
                }
                self.gather(bytes, ty)
            }
            _ if let Some(whole) = self.source_of(parts) => self.narrow(whole, width),
            _ => {
                let mut whole = self.word(0);
                let mut start = 0;
                for &(value, bits) in parts {
                    let word = self.resize(value, Ty::B32, false);
                    let placed = self.int_by(Shl, word, start);
                    whole = self.int(Or, whole, placed);
                    start += u64::from(bits);
                }
                self.resize(whole, ty, false)
            }
        }
    }

    /// The word that pieces were cut from, if each is back in its place.
    fn source_of(&self, parts: &[Piece]) -> Option<Value> {
        let mut start = 0;
        let mut words = parts.iter().map(|&(value, bits)| {
            let unmasked = self
                .with_constant(value, Op::Int(And))
                .filter(|own| own.1 == (1 << bits) - 1)
                .map_or(value, |own| own.0);
            let (word, shift) = self.with_constant(unmasked, Op::Int(ShrU)).unwrap_or((unmasked, 0));
            start += u64::from(bits);
            (shift + u64::from(bits) == start && self.ty(word) == Ty::B32).then_some(word)
        });
        let first = words.next()??;
        words.all(|word| word == Some(first)).then_some(first)
    }

    /// The word that a byte of a value of 16 or 32 bits was first in.
    fn byte(&mut self, value: Value, index: u8, depth: u32) -> Byte {
        if self.is_undefined(value) || self.facts(value).ones >> (8 * index) & 0xFF == 0 {
            return None;
        }
        let [first, second, third] = self.inst(value).args;
        let is_word = self.ty(value) == Ty::B32;
        let constant = self.op(value).arity().filter(|&count| count == 2).and_then(|_| self.constant(second));
        let whole_bytes = constant.filter(|bits| bits % 8 == 0).map(|bits| (bits / 8) as u8);
        let source = match (self.op(value), whole_bytes) {
            _ if depth == 0 => None,
            (Op::Low, _) if !is_word => Some((first, index)),
            (Op::High, _) if !is_word => Some((first, index + 2)),
            (Op::Extend { .. }, _) if index < 2 => Some((first, index)),
            (Op::Pack, _) => Some((if index < 2 { first } else { second }, index % 2)),
            (Op::Int(And), _) if constant.is_some_and(|mask| mask >> (8 * index) & 0xFF == 0xFF) => {
                Some((first, index))
            }
            (Op::Int(ShrU | ShrS), Some(bytes)) if index + bytes < 4 => Some((first, index + bytes)),
            (Op::Int(Shl), Some(bytes)) if index >= bytes => Some((first, index - bytes)),
            (Op::Permute, _) => {
                let digit = (self.constant(third).unwrap_or(0) >> (4 * index) & 7) as u8;
                Some((if digit < 4 { first } else { second }, digit % 4))
            }
            _ => None,
        };
        match source {
            Some((source, index)) => self.byte(source, index, depth - 1),
            None => Some((self.resize(value, Ty::B32, false), index)),
        }
    }

    /// A value with these bytes, from as few permutes as their words allow.
    fn gather(&mut self, bytes: [Byte; 4], ty: Ty) -> Value {
        let zero = self.word(0);
        let count = ty.bits() as usize / 8;
        let bytes = bytes.map(|byte| byte.unwrap_or((zero, 0)));
        if let [(first, start @ (0 | 2)), (second, next), ..] = bytes
            && (ty, first, start + 1) == (Ty::B16, second, next)
        {
            return if start == 0 { self.low(first) } else { self.high(first) };
        }
        let word = self.pick_bytes(&bytes[..count]).unwrap_or_else(|| {
            let halves = [&bytes[..2], &bytes[2..]].map(|half| self.pick_bytes(half).unwrap_or(zero));
            self.permute(halves[0], halves[1], 0x5410)
        });
        self.resize(word, ty, false)
    }

    /// The `or` of two words that only hold whole bytes of others, as one instruction or none.
    pub(super) fn join_bytes(&mut self, lhs: Value, rhs: Value) -> Option<Value> {
        let masks = [lhs, rhs].map(|side| self.facts(side).ones);
        let is_whole = |mask: &u64| (mask & 0x0101_0101) * 0xFF == *mask;
        if self.ty(lhs) != Ty::B32 || masks[0] & masks[1] != 0 || !masks.iter().all(is_whole) {
            return None;
        }
        let bytes = [0, 1, 2, 3].map(|index| {
            self.byte(if masks[0] >> (8 * index) & 1 != 0 { lhs } else { rhs }, index, FOLD_DEPTH)
        });
        let (first, _) = bytes.into_iter().flatten().next()?;
        if bytes.iter().zip(0..).all(|(byte, index)| byte.is_none_or(|byte| byte == (first, index))) {
            return Some(self.int_by(And, first, masks[0] | masks[1]));
        }
        let zero = self.word(0);
        let bytes = bytes.map(|byte| byte.unwrap_or((zero, 0)));
        // With a side among its sources, a permute would save nothing.
        bytes.iter().all(|byte| byte.0 != lhs && byte.0 != rhs).then(|| self.pick_bytes(&bytes))?
    }

    /// A word that starts with these bytes, if they come from no more than two.
    fn pick_bytes(&mut self, bytes: &[(Value, u8)]) -> Option<Value> {
        let first = bytes[0].0;
        let second = bytes.iter().map(|byte| byte.0).find(|&word| word != first).unwrap_or(first);
        let mut selector = 0x3210 & (0xFFFF_u32 << (4 * bytes.len())) as u16;
        for (position, &(word, index)) in bytes.iter().enumerate() {
            let side = [first, second].iter().position(|&source| source == word)?;
            selector |= (4 * side as u16 + u16::from(index)) << (4 * position);
        }
        Some(self.permute(first, second, selector))
    }

    /// Each digit of `selector`, from the lowest, is a number from 0 to 7.
    pub fn permute(&mut self, first: Value, second: Value, selector: u16) -> Value {
        let [first, second] = [first, second].map(|word| self.defined(word));
        let pick = |both: u64| {
            (0..4).fold(0, |bits, at| bits | (both >> (8 * (selector >> (4 * at) & 7)) & 0xFF) << (8 * at))
        };
        let ones = pick(self.facts(second).ones << 32 | self.facts(first).ones);
        match selector {
            0x3210 => first,
            0x7654 => second,
            _ if self.constant(first).and(self.constant(second)).is_some() => self.bits(Ty::B32, ones),
            _ => {
                let operands = [first, second, self.word(selector.into())];
                self.pure_with(
                    Op::Permute,
                    &operands,
                    Ty::B32,
                    Facts::new(Ty::B32, None, ones),
                    Promises::empty(),
                )
            }
        }
    }
}
