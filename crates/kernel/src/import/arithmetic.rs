//! Arithmetic, comparisons and casts, element by element.

use lowtide_ir::number::{CastOp, FloatOp, IntOp};
use lowtide_ir::{Op as InputOp, Result, Type};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{self, FastMath, Overflow};
use lowtide_targets::spaces::{BUFFER_RESOURCE_SPACE, FAT_BUFFER_SPACE};

use super::State;
use super::integers::Int;
use super::types::{Kind, Layout};
use crate::build::has_float;
use crate::{Builder, Format, Math, Number, Promises, Rounding, Space, Ty, Value, Values, maths};

impl Layout {
    /// Each element as an integer. A pointer is its address.
    pub fn ints<'v>(&self, b: &mut Builder, lanes: &'v [Value]) -> smallvec::SmallVec<[Int; 2]> {
        let widths = &self.lanes[..self.stride()];
        let int = |lanes: &'v [Value]| match self.kind {
            Kind::Pointer(_) if widths.len() > 1 => {
                Int::from_pieces(b, &self.pieces(lanes), widths.iter().sum())
            }
            _ => Int { bits: widths.iter().sum(), limbs: lanes.into() },
        };
        lanes.chunks(widths.len()).map(int).collect()
    }
}

fn promises_of(flags: FastMath) -> Promises {
    if flags.contains(FastMath::CONTRACT) { Promises::CONTRACTS } else { Promises::empty() }
}

impl State<'_, '_> {
    pub fn int_binary(&mut self, op: InputOp<'_>, operation: IntOp) -> Result<Values> {
        let [lhs, rhs] = [0, 1].map(|side| op.operands().at(side));
        let wraps = op.to::<llvm::Wrapping>().map_or(Overflow::NONE, |op| op.overflow());
        let is_disjoint = op.to::<llvm::Or>().is_some_and(|op| op.disjoint());
        let mut promises = Promises::empty();
        promises.set(Promises::NO_SIGNED_WRAP, wraps.contains(Overflow::NSW));
        promises.set(Promises::NO_UNSIGNED_WRAP, wraps.contains(Overflow::NUW));
        if matches!(lhs.ty(), Type::I32 | Type::I64)
            && !matches!(operation, IntOp::Shl | IntOp::ShrS | IntOp::ShrU)
        {
            let [lhs, rhs] = [lhs, rhs].map(|side| self.one(side));
            // Only the promise shows that such an `or` is a sum, which an address can take a constant from.
            let result = match is_disjoint && self.b.facts(lhs).ones & self.b.facts(rhs).ones != 0 {
                true => self.b.int_with(
                    IntOp::Add,
                    lhs,
                    rhs,
                    Promises::NO_SIGNED_WRAP | Promises::NO_UNSIGNED_WRAP,
                ),
                false => self.b.int_with(operation, lhs, rhs, promises),
            };
            return Ok([result][..].into());
        }
        let layout = self.layout(lhs.ty())?;
        let [lhs, rhs] = [lhs, rhs].map(|side| self.get(side));
        let b = &mut self.b;
        // Logic on a vector of narrow lanes is logic on its words.
        if matches!(operation, IntOp::And | IntOp::Or | IntOp::Xor)
            && matches!(layout.kind, Kind::Int(8 | 16))
            && layout.count % 4 == 0
        {
            let words = std::iter::repeat_n(32, layout.count * layout.lanes[0] as usize / 32);
            let [lhs, rhs] = [lhs, rhs].map(|lanes| b.repack(&layout.pieces(&lanes), words.clone()));
            let results: Vec<_> =
                lhs.into_iter().zip(rhs).map(|(lhs, rhs)| (b.int(operation, lhs, rhs), 32)).collect();
            return Ok(b.repack(&results, layout.lanes.iter().copied()));
        }
        let [lhs, rhs] = [lhs, rhs].map(|lanes| layout.ints(b, &lanes));
        Ok(lhs
            .iter()
            .zip(&rhs)
            .flat_map(|(lhs, rhs)| lhs.apply_with(b, operation, rhs, promises).limbs)
            .collect())
    }

    pub fn int_compare(&mut self, op: llvm::ICmp<'_>) -> Result<Values> {
        let layout = self.layout(op.lhs().ty())?;
        let [lhs, rhs] = [op.lhs(), op.rhs()].map(|side| {
            let lanes = self.get(side);
            layout.ints(&mut self.b, &lanes)
        });
        Ok(lhs.iter().zip(&rhs).map(|(lhs, rhs)| lhs.compare(&mut self.b, op.predicate(), rhs)).collect())
    }

    pub fn format(&mut self, ty: Type) -> Result<Format> {
        match self.layout(ty)?.kind {
            Kind::Float(format) => Ok(format),
            _ => Err(self.refuse(format_args!("it has '{}' in place of a float", ty.show(self.cx)))),
        }
    }

    /// Neighbouring lanes of 16 bits go in pairs, where the chip has that.
    pub fn float_lanes(
        &mut self,
        math: Math,
        format: Format,
        operands: &[Values],
        flags: FastMath,
    ) -> Values {
        let b = &mut self.b;
        let count = operands[0].len();
        let pair = format.paired().filter(|&pair| has_float(b.chip, math, pair));
        let mut results = Values::with_capacity(count);
        while results.len() < count {
            let at = results.len();
            match pair.filter(|_| at + 1 < count) {
                Some(pair) => {
                    let packed: Values =
                        operands.iter().map(|lanes| b.pack(lanes[at], lanes[at + 1])).collect();
                    let both = b.float_with(math, pair, Rounding::Nearest, &packed, promises_of(flags));
                    results.extend([b.low(both), b.high(both)]);
                }
                None => {
                    let lanes: Values = operands.iter().map(|lanes| lanes[at]).collect();
                    results.push(b.float_with(math, format, Rounding::Nearest, &lanes, promises_of(flags)));
                }
            }
        }
        results
    }

    pub fn float_binary(&mut self, op: llvm::FloatBinary<'_>) -> Result<Values> {
        let format = self.format(op.lhs().ty())?;
        let operands = [op.lhs(), op.rhs()].map(|side| self.get(side));
        let flags = op.fastmath();
        let math = match op.row() {
            FloatOp::Add => Math::Add,
            FloatOp::Sub => Math::Sub,
            FloatOp::Mul => Math::Mul,
            FloatOp::Div => {
                let pairs = operands[0].iter().zip(&operands[1]);
                return Ok(pairs
                    .map(|(&lhs, &rhs)| maths::divide(&mut self.b, format, lhs, rhs, flags))
                    .collect());
            }
            _ => return self.library_lanes("fmod", format, &operands, flags),
        };
        Ok(self.float_lanes(math, format, &operands, flags))
    }

    pub fn float_compare(&mut self, op: llvm::FCmp<'_>) -> Result<Values> {
        let format = self.format(op.lhs().ty())?;
        let [lhs, rhs] = [op.lhs(), op.rhs()].map(|side| self.get(side));
        Ok(lhs
            .into_iter()
            .zip(rhs)
            .map(|(lhs, rhs)| self.b.float_compare(op.predicate(), format, lhs, rhs))
            .collect())
    }

    pub fn select(&mut self, op: llvm::Select<'_>) -> Result<Values> {
        let [conditions, if_true, if_false] =
            [op.condition(), op.if_true(), op.if_false()].map(|value| self.get(value));
        let ty = op.result().ty();
        let b = &mut self.b;
        if let [condition] = conditions[..]
            && ty.is_vector(self.cx)
        {
            // Narrow lanes are chosen a word at a time.
            let [if_true, if_false] = [self.pack_words(ty, &if_true)?, self.pack_words(ty, &if_false)?];
            let words: Values = if_true
                .into_iter()
                .zip(if_false)
                .map(|arms| self.b.select(condition, arms.0, arms.1))
                .collect();
            return self.unpack_words(ty, &words);
        }
        let stride = (if_true.len() / conditions.len()).max(1);
        Ok((0..if_true.len())
            .map(|lane| b.select(conditions[lane / stride], if_true[lane], if_false[lane]))
            .collect())
    }

    pub fn cast(&mut self, op: InputOp<'_>, cast: CastOp) -> Result<Values> {
        let input = op.operands().at(0);
        let lanes = self.get(input);
        self.cast_lanes(cast, input.ty(), op.results().at(0).ty(), &lanes, None)
    }

    pub fn cast_lanes(
        &mut self,
        cast: CastOp,
        from: Type,
        to: Type,
        lanes: &[Value],
        rounding: Option<Rounding>,
    ) -> Result<Values> {
        let from = self.layout(from)?;
        let to = self.layout(to)?;
        let b = &mut self.b;
        if cast == CastOp::Bitcast {
            return Ok(b.repack(&from.pieces(lanes), to.lanes.iter().copied()));
        }
        let is_signed = matches!(cast, CastOp::SignedResize | CastOp::SignedToFloat | CastOp::FloatToSigned);
        let number = |kind| match kind {
            Kind::Float(format) => Some(Number::from(format)),
            Kind::Int(bits @ ..=64) => Some(Number::int(Ty::holding(bits), is_signed)),
            _ => None,
        };
        if matches!(cast, CastOp::SignedResize | CastOp::UnsignedResize) {
            let widths = &to.lanes[..to.stride()];
            let ints = from.ints(b, lanes);
            let resize = |int: Int| {
                let resized = int.resized(b, widths.iter().sum(), is_signed);
                b.repack(&resized.pieces(), widths.iter().copied())
            };
            return Ok(ints.into_iter().flat_map(resize).collect());
        }
        let usual = if matches!(to.kind, Kind::Float(_)) { Rounding::Nearest } else { Rounding::Zero };
        let rounding = rounding.unwrap_or(usual);
        let Some((source, target)) = number(from.kind).zip(number(to.kind)) else {
            return Err(self.refuse("it converts between a float and an integer of more than 64 bits"));
        };
        if !b.can_convert(source, target, rounding) {
            return Err(self.refuse("it converts with a rounding that the chip has no instruction for"));
        }
        let convert = |&lane: &Value| {
            let lane = if let Kind::Int(bits) = from.kind {
                b.widen((lane, bits), source.ty(), is_signed)
            } else {
                lane
            };
            let result = b.convert_with(lane, source, target, rounding);
            b.narrow(result, to.lanes[0])
        };
        Ok(lanes.iter().map(convert).collect())
    }

    /// The space of a pointer, or of each in a vector.
    pub fn space(&self, ty: Type) -> Result<Space> {
        let number = llvm::address_space(self.cx, ty.element(self.cx)).unwrap_or(0);
        let space = Space::numbered(number, self.b.chip.vendor);
        space.ok_or_else(|| self.refuse(format_args!("it uses address space {number}")))
    }

    pub fn space_cast(&mut self, from: Type, to: Type, lanes: &[Value]) -> Result<Values> {
        let numbers = [from, to].map(|ty| llvm::address_space(self.cx, ty));
        if self.b.chip.vendor == Vendor::Amd
            && numbers == [Some(BUFFER_RESOURCE_SPACE), Some(FAT_BUFFER_SPACE)]
        {
            return Ok([self.b.word(0)].into_iter().chain(lanes.iter().copied()).collect());
        }
        let from = self.space(from)?;
        let to = self.space(to)?;
        Ok(lanes.iter().map(|&address| self.cast_space(address, from, to)).collect())
    }
}
