//! Works out instructions on constants, as LLVM's own builder does. The initial values of globals need this.

use lowtide_ir::number::{CastOp, FloatOp, FloatPredicate, IntOp, IntPredicate, sign_extend, truncate};
use lowtide_ir::{AttrData, Type};
use lowtide_targets::llvm::{self, Blank, NoWrap};

use super::constants::{Constant, is_scalable, member_count, member_type};
use super::writer::{Operand, Typed, Writer};

const POISON: Operand = Operand::Blank(Blank::Poison);
const UNDEF: Operand = Operand::Blank(Blank::Undef);
/// A constant is written in full at each use, so in a function a long one stays an instruction.
const HEAVIEST_IN_FUNCTION: u64 = 1 << 10;
const HEAVIEST_INITIALIZER: u64 = 1 << 24;
/// Expressions are written recursively.
const HEAVIEST_EXPRESSION: u64 = 256;

impl<'a> Writer<'a> {
    fn bounded(&mut self, constant: Constant<'a>, weight: u64) -> Option<Operand> {
        let limit = match constant {
            Constant::Replaced { .. } if self.in_initializer => HEAVIEST_INITIALIZER,
            Constant::Replaced { .. } => HEAVIEST_IN_FUNCTION,
            _ => HEAVIEST_EXPRESSION,
        };
        (weight <= limit).then(|| self.add(constant, weight))
    }

    /// Folds scalars, or vectors lane by lane. `fold` is given the type of a lane of the result.
    #[inline]
    pub fn fold_lanes<const N: usize>(
        &mut self,
        ty: Type,
        inputs: [Typed; N],
        fold: impl Fn(&mut Self, Type, [Typed; N]) -> Option<Operand>,
    ) -> Option<Operand> {
        if !inputs.iter().all(|input| input.1.is_constant()) {
            return None;
        }
        let Some(vector) = ty.as_vector(self.cx) else { return fold(self, ty, inputs) };
        if inputs.iter().all(|input| input.1 == POISON) {
            return Some(POISON);
        }
        let lanes =
            inputs.map(|input| self.lanes(input).filter(|_| input.0.shape(self.cx) == &vector.shape[..]));
        let lanes = lanes.into_iter().collect::<Option<Vec<_>>>()?;
        let each = (0..lanes[0].len())
            .map(|lane| fold(self, vector.element, std::array::from_fn(|input| lanes[input][lane])));
        let members = each.collect::<Option<_>>()?;
        Some(self.aggregate(members))
    }

    fn lanes(&mut self, vector: Typed) -> Option<Vec<Typed>> {
        let is_small =
            member_count(self.cx, vector.0)? <= HEAVIEST_IN_FUNCTION && !is_scalable(self.cx, vector.0);
        (is_small && vector.1.is_constant()).then(|| self.members(vector))?
    }

    pub fn fold_int(&mut self, operation: IntOp, ty: Type, lhs: Operand, rhs: Operand) -> Option<Operand> {
        use IntOp::*;
        let width = ty.int_width(self.cx)?;
        match (operation, lhs, rhs) {
            (_, Operand::Bits(lhs), Operand::Bits(rhs)) => Some(match operation.apply(width, lhs, rhs) {
                Some(bits) => Operand::Bits(bits),
                None => POISON,
            }),
            (_, POISON, _) | (_, _, POISON) | (DivS | DivU | RemS | RemU | Shl | ShrS | ShrU, _, UNDEF) => {
                Some(POISON)
            }
            (_, _, Operand::Bits(bits)) if operation.right_identity(width) == Some(bits) => Some(lhs),
            (Add | Sub, UNDEF, _) | (Add | Sub, _, UNDEF) | (And | Or | Mul, UNDEF, UNDEF) => Some(UNDEF),
            (Xor, UNDEF, UNDEF) => Some(self.blank(ty, Blank::Zero)),
            (_, UNDEF, _) | (_, _, UNDEF) => None,
            (Add | Sub | Xor, ..) => {
                let opcode = if operation == Add {
                    "add"
                } else if operation == Sub {
                    "sub"
                } else {
                    "xor"
                };
                self.bounded(Constant::Binary(opcode, lhs, rhs), self.weight(lhs) + self.weight(rhs))
            }
            _ => None,
        }
    }

    fn float_value(&self, Typed(ty, operand): Typed) -> Option<f64> {
        let Operand::Bits(bits) = operand else { return None };
        Some(ty.float_format(self.cx)?.decode(bits.into()))
    }

    /// A NaN is left to LLVM, which knows what becomes of its payload.
    pub fn fold_float(&mut self, operation: FloatOp, lhs: Typed, rhs: Typed) -> Option<Operand> {
        match (lhs.1, rhs.1) {
            (POISON, _) | (_, POISON) => return Some(POISON),
            (UNDEF, UNDEF) => return Some(UNDEF),
            _ => {}
        }
        let value = Some(operation.apply(self.float_value(lhs)?, self.float_value(rhs)?))
            .filter(|value| !value.is_nan())?;
        Some(Operand::Bits(lhs.0.float_format(self.cx)?.encode(value) as u64))
    }

    pub fn fold_negation(&mut self, Typed(ty, input): Typed) -> Option<Operand> {
        match input {
            Operand::Bits(bits) => Some(Operand::Bits(bits ^ 1 << (ty.bit_width(self.cx)? - 1))),
            POISON | UNDEF => Some(input),
            _ => None,
        }
    }

    pub fn fold_int_comparison(
        &mut self,
        predicate: IntPredicate,
        lhs: Typed,
        rhs: Typed,
    ) -> Option<Operand> {
        let holds = match (lhs.1, rhs.1) {
            (Operand::Bits(a), Operand::Bits(b)) => predicate.holds(lhs.0.int_width(self.cx)?, a, b),
            (POISON, _) | (_, POISON) => return Some(POISON),
            (Operand::Blank(Blank::Zero), Operand::Blank(Blank::Zero)) => predicate.holds(1, 0, 0),
            _ => return None,
        };
        Some(Operand::Bits(holds.into()))
    }

    pub fn fold_float_comparison(
        &mut self,
        predicate: FloatPredicate,
        lhs: Typed,
        rhs: Typed,
    ) -> Option<Operand> {
        Some(Operand::Bits(predicate.holds(self.float_value(lhs)?, self.float_value(rhs)?).into()))
    }

    pub fn fold_cast(&mut self, opcode: &'static str, input: Typed, to: Type) -> Option<Operand> {
        if input.0 == to {
            return Some(input.1);
        }
        let is_lane_by_lane = input.0.shape(self.cx) == to.shape(self.cx);
        match input.1 {
            Operand::Local(_) | Operand::Wide(_) => None,
            POISON => Some(POISON),
            UNDEF if matches!(opcode, "zext" | "sext" | "uitofp" | "sitofp") => {
                Some(self.blank(to, Blank::Zero))
            }
            UNDEF => Some(UNDEF),
            Operand::Bits(0) | Operand::Blank(_) if opcode != "addrspacecast" => {
                Some(self.blank(to, Blank::Zero))
            }
            _ if is_lane_by_lane => {
                self.fold_lanes(to, [input], |w, to, [input]| w.fold_scalar_cast(opcode, input, to))
            }
            _ => self.fold_regrouping(input, to),
        }
    }

    fn fold_scalar_cast(&mut self, opcode: &'static str, input: Typed, to: Type) -> Option<Operand> {
        let cx = self.cx;
        let from = input.0;
        let operation = match opcode {
            "sext" => CastOp::SignedResize,
            "sitofp" => CastOp::SignedToFloat,
            "uitofp" => CastOp::UnsignedToFloat,
            "fptosi" => CastOp::FloatToSigned,
            "fptoui" => CastOp::FloatToUnsigned,
            "fpext" | "fptrunc" => CastOp::FloatResize,
            _ => CastOp::UnsignedResize,
        };
        let is_resize = matches!(opcode, "sext" | "zext" | "trunc");
        let resize = |w: &mut Self, value: lowtide_ir::number::Int| {
            w.integer(to, value.wrap(from.int_width(cx)?, opcode == "sext"))
        };
        match (input.1, self.inspect(input.1)) {
            (Operand::Bits(bits), _) if is_resize => resize(self, (bits as i64).into()),
            (_, Some(Constant::Number(AttrData::Int(_, value)))) if is_resize => resize(self, value.clone()),
            (Operand::Bits(bits), _) if opcode != "inttoptr" => {
                operation.apply(cx, from, to, bits).map(Operand::Bits)
            }
            (POISON | UNDEF, _) => self.fold_cast(opcode, input, to),
            (_, Some(&Constant::Cast("inttoptr", Typed(_, Operand::Bits(bits))))) if opcode == "ptrtoint" => {
                let pointer_bits = self.module.layout.bits(cx, from)?.min(64) as u32;
                self.integer(to, lowtide_ir::number::Int::from_bits(truncate(bits, pointer_bits).into()))
            }
            (_, Some(&Constant::Cast("addrspacecast", original))) if opcode == "addrspacecast" => {
                self.fold_cast(opcode, original, to)
            }
            _ if matches!(opcode, "trunc" | "ptrtoint" | "inttoptr" | "bitcast" | "addrspacecast") => {
                self.bounded(Constant::Cast(opcode, input), self.weight(input.1) + 1)
            }
            _ => None,
        }
    }

    /// A bitcast that changes the number of lanes.
    fn fold_regrouping(&mut self, input: Typed, to: Type) -> Option<Operand> {
        let cx = self.cx;
        let [from_width, to_width] =
            [input.0, to].map(|ty| ty.element(cx).bit_width(cx).filter(|&width| width <= 64));
        let from_width = from_width? as usize;
        let to_width = to_width? as usize;
        let lanes = if input.0.is_vector(cx) { self.lanes(input)? } else { vec![input] };
        let words = lanes.iter().map(|lane| if let Operand::Bits(bits) = lane.1 { Some(bits) } else { None });
        let words = words.collect::<Option<Vec<_>>>()?;
        let bit = |at: usize| words[at / from_width] >> (at % from_width) & 1;
        let lane =
            |index| Operand::Bits((0..to_width).fold(0, |bits, at| bits | bit(index * to_width + at) << at));
        let members: Vec<_> = (0..words.len() * from_width / to_width).map(lane).collect();
        if to.is_vector(cx) { Some(self.aggregate(members)) } else { members.first().copied() }
    }

    pub fn fold_extraction(&mut self, whole: Typed, position: &[i64]) -> Option<Operand> {
        let whole = Some(whole).filter(|whole| whole.1.is_constant())?;
        Some(position.iter().try_fold(whole, |whole, &index| self.member(whole, index as u64))?.1)
    }

    pub fn fold_insertion(&mut self, whole: Typed, position: &[i64], value: Operand) -> Option<Operand> {
        let Some((&index, inside)) = position.split_first() else { return Some(value) };
        let cx = self.cx;
        let index = index as u64;
        if !whole.1.is_constant() || !value.is_constant() || is_scalable(cx, whole.0) {
            return None;
        }
        let earlier = if inside.is_empty() {
            Typed(member_type(cx, whole.0, index), POISON)
        } else {
            self.member(whole, index)?
        };
        let member = self.fold_insertion(earlier, inside, value)?;
        let (origin, end) = match self.inspect(whole.1) {
            Some(&Constant::Replaced { origin, end, .. }) => (origin, end.max(index + 1)),
            _ => (whole.1, index + 1),
        };
        let weight = self.weight(whole.1).max(member_count(cx, whole.0)?).saturating_add(self.weight(member));
        self.bounded(
            Constant::Replaced { whole: whole.1, index, member, origin, end },
            weight.saturating_sub(self.weight(earlier.1)),
        )
    }

    pub fn fold_shuffle(&mut self, first: Typed, second: Typed, mask: &[i64]) -> Option<Operand> {
        let lanes = [self.lanes(first)?, self.lanes(second)?].concat();
        let members =
            mask.iter().map(|&lane| lanes.get(lane as usize).map_or(POISON, |lane| lane.1)).collect();
        Some(self.aggregate(members))
    }

    /// A constant address becomes a base and a number of bytes.
    pub fn fold_address(
        &mut self,
        element: Type,
        base: Typed,
        indices: &[Typed],
        mut flags: NoWrap,
    ) -> Option<Operand> {
        let cx = self.cx;
        let layout = &self.module.layout;
        let width =
            layout.index_bits(llvm::address_space(cx, base.0).filter(|_| base.1.is_constant())?).clamp(1, 64);
        let mut ty = llvm::array(cx, u64::MAX >> 1, element);
        let mut bytes = 0i64;
        for index in indices {
            let Typed(index_type, Operand::Bits(bits)) = *index else { return None };
            let index = sign_extend(bits, index_type.int_width(cx)?);
            bytes = bytes.wrapping_add(layout.offset(cx, ty, index).filter(|_| !is_scalable(cx, ty))?);
            ty = llvm::as_array(cx, ty).map_or_else(|| member_type(cx, ty, index as u64), |array| array.1);
        }
        let mut origin = base.1;
        if let Some(&Constant::Offset { base, bytes: earlier, flags: earlier_flags }) = self.inspect(origin) {
            (origin, bytes, flags) = (base, bytes.wrapping_add(earlier), flags & earlier_flags);
        }
        let bytes = sign_extend(bytes as u64, width);
        match (origin, self.inspect(origin)) {
            _ if is_scalable(cx, llvm::as_array(cx, element).map_or(element, |array| array.1)) => {
                return None;
            }
            (POISON | UNDEF, _) => return Some(origin),
            _ if bytes == 0 => return Some(origin),
            (Operand::Blank(_), _) if layout.bits(cx, base.0) == Some(width.into()) => {
                let address = Typed(cx.int_type(width), Operand::Bits(truncate(bytes as u64, width)));
                return self.fold_cast("inttoptr", address, base.0);
            }
            (_, Some(&Constant::Address(name))) if bytes > 0 => {
                let global = self.module.symbols.get(name).and_then(|symbol| symbol.to::<llvm::Global>());
                let defined = global.filter(|global| global.linkage() != llvm::Linkage::ExternWeak);
                if defined.and_then(|global| layout.size(cx, global.ty())) >= Some(bytes as u64) {
                    flags |= NoWrap::INBOUNDS;
                }
            }
            _ => {}
        }
        if flags.contains(NoWrap::NUSW) && bytes > 0 {
            flags |= NoWrap::NUW;
        }
        self.bounded(Constant::Offset { base: origin, bytes, flags }, self.weight(origin) + 1)
    }
}
