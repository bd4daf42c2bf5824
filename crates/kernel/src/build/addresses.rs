//! Addresses: their spaces, and the constants that can be taken out of them.

use lowtide_ir::number::IntOp::{self, *};

use super::Builder;
use crate::{Facts, Op, Promises, Space, Ty, Value};

/// How many instructions deep a constant is looked for. What is found is remembered, so longer chains work too.
const SPLIT_DEPTH: u32 = 12;

impl Builder {
    /// `bytes` has the address's type.
    pub fn offset(&mut self, address: Value, bytes: Value) -> Value {
        let [address, bytes] = [address, bytes].map(|operand| self.defined(operand));
        let ty = self.ty(address);
        let [inner, first, _] = self.inst(address).args;
        match (self.op(address), self.constant(bytes)) {
            (_, Some(0)) => address,
            (Op::Constant(_), _) => self.int(Add, address, bytes),
            (Op::ToGeneric(space), _) => {
                let bytes = self.resize(bytes, self.ty(inner), true);
                let moved = self.offset(inner, bytes);
                self.to_generic(space, moved)
            }
            (Op::Offset, Some(second)) if self.constant(first).is_some() => {
                let sum = self.int_by(Add, first, second);
                self.offset(inner, sum)
            }
            _ => {
                let facts = self.facts(address).apply(Add, self.facts(bytes), ty);
                self.pure_with(Op::Offset, &[address, bytes], ty, facts, Promises::empty())
            }
        }
    }

    pub fn offset_by(&mut self, address: Value, bytes: i64) -> Value {
        let bytes = self.bits(self.ty(address), bytes as u64);
        self.offset(address, bytes)
    }

    pub fn to_generic(&mut self, space: Space, address: Value) -> Value {
        match self.op(address) {
            _ if space == Space::Generic => address,
            Op::Undefined(_) => self.undefined(Ty::B64),
            _ => self.cast_space(Op::ToGeneric(space), address, Ty::B64),
        }
    }

    /// A generic address as one in `space`.
    pub fn in_space(&mut self, space: Space, address: Value) -> Value {
        let ty = space.ty(self.chip.vendor);
        match self.op(address) {
            _ if space == Space::Generic => address,
            Op::Undefined(_) => self.undefined(ty),
            // A block's own shared memory is a window in its cluster's, with the same addresses.
            Op::ToGeneric(own) if own == space || (own, space) == (Space::Shared, Space::Cluster) => {
                self.operands(address)[0]
            }
            _ => self.cast_space(Op::FromGeneric(space), address, ty),
        }
    }

    /// Each space's window is aligned far beyond any access.
    fn cast_space(&mut self, op: Op, address: Value, ty: Ty) -> Value {
        let facts = Facts::aligned(ty, 1 << self.facts(address).trailing_zeros().min(8));
        self.pure_with(op, &[address], ty, facts, Promises::empty())
    }

    /// A value and a constant whose sum, wrapping round, is the given one.
    pub fn split(&mut self, value: Value) -> (Value, i64) {
        self.split_within(value, SPLIT_DEPTH)
    }

    /// An address as a base plus a constant, which the instruction that takes it may have room for.
    pub(super) fn with_constant_last(&mut self, address: Value) -> Value {
        if self.op(address) != Op::Offset {
            return address;
        }
        let (base, constant) = self.split(address);
        self.offset_by(base, constant)
    }

    fn split_within(&mut self, value: Value, depth: u32) -> (Value, i64) {
        if let Some(constant) = self.signed_constant(value) {
            return (self.bits(self.ty(value), 0), constant);
        }
        if depth == 0 || !matches!(self.op(value), Op::Offset | Op::Int(_) | Op::Extend { .. }) {
            return (value, 0);
        }
        if let Some(&known) = self.splits.get(&value).filter(|known| self.is_visible(known.0)) {
            return known;
        }
        let (rest, constant) = self.find_constant(value, depth - 1).unwrap_or((value, 0));
        let split = (rest, lowtide_ir::number::sign_extend(constant as u64, self.ty(value).bits()));
        self.splits.insert(value, split);
        split
    }

    /// `or` and `xor` are sums where their operands share no bit.
    fn as_sum(&self, value: Value) -> Option<IntOp> {
        let [lhs, rhs, _] = self.inst(value).args;
        match self.op(value) {
            Op::Offset => Some(Add),
            Op::Int(Or) if self.facts(lhs).ones & self.facts(rhs).ones == 0 => Some(Add),
            Op::Int(operation) => Some(operation),
            _ => None,
        }
    }

    fn find_constant(&mut self, value: Value, depth: u32) -> Option<(Value, i64)> {
        let [lhs, rhs, _] = self.inst(value).args;
        let op = self.op(value);
        if let Op::Extend { is_signed } = op {
            return self.split_extended(lhs, is_signed, depth).filter(|_| self.ty(value) == Ty::B64);
        }
        match (self.as_sum(value)?, self.constant(rhs)) {
            (operation @ (Add | Sub), _) => {
                let [(lhs, first), (rhs, second)] = [lhs, rhs].map(|side| self.split_within(side, depth));
                let constant = operation.apply(64, first as u64, second as u64).filter(|&sum| sum != 0)?;
                let rest = if op == Op::Offset {
                    self.offset(lhs, rhs)
                } else {
                    self.add_or_join(operation, lhs, rhs)
                };
                Some((rest, constant as i64))
            }
            (operation @ (Mul | Shl), Some(by)) => {
                let (rest, constant) = Some(self.split_within(lhs, depth)).filter(|split| split.1 != 0)?;
                Some((self.int(operation, rest, rhs), operation.apply(64, constant as u64, by)? as i64))
            }
            (Xor, Some(bits)) => {
                let added = Some(bits & !self.facts(lhs).ones).filter(|&added| added != 0)?;
                Some((self.int_by(Xor, lhs, bits & !added), added as i64))
            }
            _ => None,
        }
    }

    /// Uses an `or` of the same operands if there is one.
    fn add_or_join(&mut self, operation: IntOp, lhs: Value, rhs: Value) -> Value {
        let joined = crate::Inst { op: Op::Int(Or), args: [lhs.min(rhs), lhs.max(rhs), Value::default()] };
        let is_disjoint = operation == Add && self.facts(lhs).ones & self.facts(rhs).ones == 0;
        self.find(joined).filter(|_| is_disjoint).unwrap_or_else(|| self.int(operation, lhs, rhs))
    }

    /// Splits the extension of a word. A constant may leave the word only if nothing wraps round without it.
    fn split_extended(&mut self, word: Value, is_signed: bool, depth: u32) -> Option<(Value, i64)> {
        let is_natural = self.facts(word).range.is_natural();
        let (rest, constant) = Some(self.split_within(word, depth)).filter(|split| split.1 != 0)?;
        let rest_facts = self.facts(rest);
        let added = lowtide_ir::number::Interval::new(constant, constant);
        let promises = self.promises(word);
        let is_direct = self.made_by(word, Op::Int(Add)).is_some_and(|args| args[0] == rest);
        let never_carries = constant > 0 && rest_facts.ones & constant as u64 == 0;
        let stays_signed = rest_facts.range.apply(Add, added, 32).is_some()
            || is_direct && promises.contains(Promises::NO_SIGNED_WRAP);
        let stays_unsigned = constant > 0 && is_direct && promises.contains(Promises::NO_UNSIGNED_WRAP);
        let is_signed = match is_signed {
            _ if never_carries => is_signed,
            _ if stays_signed && (is_signed || is_natural) => true,
            false if stays_unsigned => false,
            _ => return None,
        };
        Some((self.extend(rest, is_signed), constant))
    }
}
