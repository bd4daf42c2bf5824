//! The intrinsics that every target has, as a table by name, and the few of a vendor's that are plain instructions.

use std::sync::LazyLock;

use lowtide_ir::number::{CastOp, FloatPredicate, IntOp, IntOp::*, IntPredicate::*};
use lowtide_ir::{Result, Type};
use lowtide_targets::llvm::{Blank, FastMath, Ordering};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::State;
use super::calls::{Operand, Site};
use super::integers::Int;
use super::memory::{Endpoint, Source};
use super::types::Kind;
use crate::{
    Access, Bits, Builder, CalleeKind, Format, Math, Promises, Rounding, Space, Ty, Value, Values, maths,
};

#[derive(Clone, Copy)]
enum Meaning {
    /// It only says something of the code.
    Nothing,
    /// It gives its first operand.
    Same,
    Float(Math),
    Round(Rounding),
    /// Of so many integers of one type, element by element. A second result is another vector.
    Int(usize, fn(&mut Builder, &[Int]) -> Results),
    IntReduction(IntOp),
    FloatReduction(Math),
    Cast(CastOp),
    /// Of at least so many operands.
    Other(usize, fn(&mut State<'_, '_>, &Site<'_>) -> Result<Values>),
}

type Results = (Int, Option<Value>);

static ROWS: &[(&str, Meaning)] = {
    use Meaning::*;
    &[
        ("assume lifetime.start lifetime.end invariant.end prefetch var.annotation fake.use", Nothing),
        ("donothing sideeffect stackrestore experimental.noalias.scope.decl", Nothing),
        ("expect expect.with.probability ssa.copy arithmetic.fence annotation ptr.annotation", Same),
        ("launder.invariant.group strip.invariant.group", Same),
        (
            "stacksave invariant.start is.constant",
            Other(0, |s, site| s.blank(site.result.unwrap_or(Type::I1), Blank::Zero)),
        ),
        (
            "trap ubsantrap",
            Other(0, |s, _| s.opaque(CalleeKind::Intrinsic, s.cx.name("llvm.trap"), &[], None)),
        ),
        (
            "debugtrap",
            Other(0, |s, _| s.opaque(CalleeKind::Intrinsic, s.cx.name("llvm.debugtrap"), &[], None)),
        ),
        ("fadd", Float(Math::Add)),
        ("fsub", Float(Math::Sub)),
        ("fmul", Float(Math::Mul)),
        ("fdiv", Float(Math::Div)),
        ("fma fmuladd", Float(Math::Fma)),
        ("fabs", Float(Math::Abs)),
        ("copysign", Float(Math::CopySign)),
        ("minnum minimumnum", Float(Math::Min)),
        ("maxnum maximumnum", Float(Math::Max)),
        ("minimum", Float(Math::Minimum)),
        ("maximum", Float(Math::Maximum)),
        ("sqrt", Float(Math::Sqrt)),
        ("floor", Round(Rounding::Down)),
        ("ceil", Round(Rounding::Up)),
        ("trunc", Round(Rounding::Zero)),
        ("rint nearbyint roundeven", Round(Rounding::Nearest)),
        ("fptrunc fpext", Cast(CastOp::FloatResize)),
        ("sitofp", Cast(CastOp::SignedToFloat)),
        ("uitofp", Cast(CastOp::UnsignedToFloat)),
        ("fptosi", Cast(CastOp::FloatToSigned)),
        ("fptoui", Cast(CastOp::FloatToUnsigned)),
        ("fptosi.sat", Other(1, |s, site| saturating_cast(s, site, true))),
        ("fptoui.sat", Other(1, |s, site| saturating_cast(s, site, false))),
        ("lrint llrint", Other(1, |s, site| to_integer(s, site, "rint"))),
        ("lround llround", Other(1, |s, site| to_integer(s, site, "round"))),
        ("is.fpclass", Other(2, classify)),
        ("smin", Int(2, |b, x| (x[0].apply(b, MinS, &x[1]), None))),
        ("smax", Int(2, |b, x| (x[0].apply(b, MaxS, &x[1]), None))),
        ("umin", Int(2, |b, x| (x[0].apply(b, MinU, &x[1]), None))),
        ("umax", Int(2, |b, x| (x[0].apply(b, MaxU, &x[1]), None))),
        ("abs", Int(1, |b, x| (x[0].negated(b).apply(b, MaxS, &x[0]), None))),
        ("ctpop", Int(1, |b, x| (population(b, &x[0]), None))),
        ("ctlz", Int(1, |b, x| (leading_zeros(b, &x[0]), None))),
        ("cttz", Int(1, |b, x| (trailing_zeros(b, &x[0]), None))),
        ("bitreverse", Int(1, |b, x| (reversed(b, &x[0]), None))),
        ("bswap", Int(1, |b, x| (swapped_bytes(b, &x[0]), None))),
        ("fshl", Int(3, |b, x| (funnel_shift(b, x, Shl), None))),
        ("fshr", Int(3, |b, x| (funnel_shift(b, x, ShrU), None))),
        ("scmp", Int(2, |b, x| (three_way(b, x, [Sgt, Slt]), None))),
        ("ucmp", Int(2, |b, x| (three_way(b, x, [Ugt, Ult]), None))),
        ("sadd.with.overflow", Int(2, |b, x| checked(b, x, Add, true))),
        ("uadd.with.overflow", Int(2, |b, x| checked(b, x, Add, false))),
        ("ssub.with.overflow", Int(2, |b, x| checked(b, x, Sub, true))),
        ("usub.with.overflow", Int(2, |b, x| checked(b, x, Sub, false))),
        ("smul.with.overflow", Int(2, |b, x| checked(b, x, Mul, true))),
        ("umul.with.overflow", Int(2, |b, x| checked(b, x, Mul, false))),
        ("sadd.sat", Int(2, |b, x| saturated(b, x, Add, true))),
        ("uadd.sat", Int(2, |b, x| saturated(b, x, Add, false))),
        ("ssub.sat", Int(2, |b, x| saturated(b, x, Sub, true))),
        ("usub.sat", Int(2, |b, x| saturated(b, x, Sub, false))),
        ("sshl.sat", Int(2, |b, x| saturated(b, x, Shl, true))),
        ("ushl.sat", Int(2, |b, x| saturated(b, x, Shl, false))),
        ("ptrmask", Other(2, mask_pointer)),
        ("vector.reduce.add", IntReduction(Add)),
        ("vector.reduce.mul", IntReduction(Mul)),
        ("vector.reduce.and", IntReduction(And)),
        ("vector.reduce.or", IntReduction(Or)),
        ("vector.reduce.xor", IntReduction(Xor)),
        ("vector.reduce.smax", IntReduction(MaxS)),
        ("vector.reduce.smin", IntReduction(MinS)),
        ("vector.reduce.umax", IntReduction(MaxU)),
        ("vector.reduce.umin", IntReduction(MinU)),
        ("vector.reduce.fadd", FloatReduction(Math::Add)),
        ("vector.reduce.fmul", FloatReduction(Math::Mul)),
        ("vector.reduce.fmax", FloatReduction(Math::Max)),
        ("vector.reduce.fmin", FloatReduction(Math::Min)),
        ("vector.reduce.fmaximum", FloatReduction(Math::Maximum)),
        ("vector.reduce.fminimum", FloatReduction(Math::Minimum)),
        ("stepvector", Other(0, steps)),
        ("memcpy memcpy.inline", Other(4, |s, site| transfer(s, site, false))),
        ("memmove", Other(4, |s, site| transfer(s, site, true))),
        ("memset memset.inline", Other(4, |s, site| transfer(s, site, false))),
        ("masked.load masked.gather", Other(3, |s, site| masked(s, site, [0, 1, 2], false))),
        ("masked.expandload", Other(3, |s, site| masked(s, site, [0, 1, 2], true))),
        ("masked.store masked.scatter", Other(3, |s, site| masked(s, site, [1, 2, 0], false))),
        ("masked.compressstore", Other(3, |s, site| masked(s, site, [1, 2, 0], true))),
    ]
};

/// The name without `llvm.` and without the types at its end.
fn stem(name: &str) -> &str {
    let name = name.trim_start_matches("llvm.").trim_start_matches("experimental.constrained.");
    let is_type = |part: &str| {
        part.trim_start_matches(['i', 'f', 'b', 'p', 'v']).starts_with(|c: char| c.is_ascii_digit())
    };
    let mut dots = name.match_indices('.').map(|(at, _)| at);
    dots.find(|&at| is_type(&name[at + 1..])).map_or(name, |at| &name[..at])
}

impl State<'_, '_> {
    pub fn intrinsic(&mut self, site: &Site<'_>) -> Result<Values> {
        static TABLE: LazyLock<FxHashMap<&str, Meaning>> = LazyLock::new(|| {
            ROWS.iter()
                .flat_map(|&(names, meaning)| names.split(' ').map(move |name| (name, meaning)))
                .collect()
        });
        let name = stem(site.name);
        let unknown = |state: &Self| state.refuse(format_args!("there is no code for '{}'", site.name));
        let meaning = TABLE.get(name).copied();
        let needed = match meaning {
            Some(Meaning::Nothing) => return Ok(Values::new()),
            Some(Meaning::Float(math)) => math.arity(),
            Some(Meaning::Int(count, _) | Meaning::Other(count, _)) => count,
            _ => 1,
        };
        let operands = site.operands.get(..needed).ok_or_else(|| unknown(self))?;
        if matches!(meaning, Some(Meaning::Float(_) | Meaning::Int(..)))
            && operands.iter().any(|operand| operand.ty != operands[0].ty)
        {
            return Err(unknown(self));
        }
        let rounding = match site.rounding {
            None | Some("tonearest" | "dynamic") => Rounding::Nearest,
            Some("towardzero") => Rounding::Zero,
            Some("downward") => Rounding::Down,
            Some("upward") => Rounding::Up,
            Some(_) => return Err(unknown(self)),
        };
        let lanes =
            || site.operands.iter().map(|operand| operand.lanes.clone()).collect::<SmallVec<[Values; 3]>>();
        match meaning {
            Some(Meaning::Cast(cast)) => {
                let rounding = site.rounding.map(|_| rounding);
                self.cast_lanes(
                    cast,
                    operands[0].ty,
                    site.result.unwrap_or(Type::NONE),
                    &operands[0].lanes,
                    rounding,
                )
            }
            _ if rounding != Rounding::Nearest => self.directed(site, meaning, rounding),
            Some(Meaning::Nothing | Meaning::Same) => Ok(operands[0].lanes.clone()),
            Some(Meaning::Float(Math::Sqrt)) | None => {
                let format = self.layout(operands[0].ty)?.kind;
                let Kind::Float(format) = format else { return Err(unknown(self)) };
                let results = self.library_lanes(name, format, &lanes(), site.flags)?;
                // The library knows no integer that fills only a part of its register, and gives only words.
                let fills =
                    |ty: Type| matches!(ty.element(self.cx).int_width(self.cx), None | Some(16 | 32 | 64));
                let has_whole_operands = site.operands.iter().all(|operand| fills(operand.ty));
                let wanted = self.layout(site.result.ok_or_else(|| unknown(self))?)?;
                let fits =
                    results.iter().map(|&lane| self.b.ty(lane).bits()).eq(wanted.lanes.iter().copied());
                if has_whole_operands && fits { Ok(results) } else { Err(unknown(self)) }
            }
            Some(Meaning::Float(math)) => {
                let format = self.format(operands[0].ty)?;
                Ok(self.float_lanes(math, format, &lanes()[..needed], site.flags))
            }
            Some(Meaning::Round(way)) => {
                let format = self.format(operands[0].ty)?;
                Ok(operands[0].lanes.iter().map(|&lane| self.b.round(format, way, lane)).collect())
            }
            Some(Meaning::Int(_, compute)) => self.int_lanes(site, operands, compute),
            Some(Meaning::IntReduction(operation)) => {
                let ints = self.layout(operands[0].ty)?.ints(&mut self.b, &operands[0].lanes);
                let total = ints.into_iter().reduce(|total, int| total.apply(&mut self.b, operation, &int));
                Ok(total.map(|total| total.limbs).unwrap_or_default())
            }
            Some(Meaning::FloatReduction(math)) => {
                let format = self.format(operands[0].ty)?;
                let step = |total, lane| {
                    self.float_lanes(math, format, &[[total][..].into(), [lane][..].into()], site.flags)[0]
                };
                Ok(lanes().into_iter().flatten().reduce(step).into_iter().collect())
            }
            Some(Meaning::Other(_, build)) => build(self, site),
        }
    }

    /// Only NVIDIA has a rounding in each instruction.
    fn directed(&mut self, site: &Site<'_>, meaning: Option<Meaning>, rounding: Rounding) -> Result<Values> {
        let format = self.format(site.operands[0].ty)?;
        let is_able = self.b.chip.vendor == lowtide_targets::chips::Vendor::Nvidia && format.ty() > Ty::B16;
        let (Some(Meaning::Float(math)), true) = (meaning, is_able) else {
            return Err(self.refuse("the chip has no instruction for its rounding"));
        };
        let lane = |at: usize| {
            let operands: Values =
                site.operands[..math.arity()].iter().map(|operand| operand.lanes[at]).collect();
            self.b.float_with(math, format, rounding, &operands, Promises::empty())
        };
        Ok((0..site.operands[0].lanes.len()).map(lane).collect())
    }

    fn int_lanes(
        &mut self,
        site: &Site<'_>,
        operands: &[Operand],
        compute: fn(&mut Builder, &[Int]) -> Results,
    ) -> Result<Values> {
        let layout = self.layout(operands[0].ty)?;
        let bits = site.result.and_then(|ty| ty.element(self.cx).int_width(self.cx));
        let b = &mut self.b;
        let columns: SmallVec<[_; 3]> =
            operands.iter().map(|operand| layout.ints(b, &operand.lanes)).collect();
        let mut results = Values::new();
        let mut flags = Values::new();
        for element in 0..layout.count {
            let row: SmallVec<[Int; 3]> = columns.iter().map(|column| column[element].clone()).collect();
            let (result, flag) = compute(b, &row);
            results.extend(result.resized(b, bits.unwrap_or(result.bits), true).limbs);
            flags.extend(flag);
        }
        Ok(results.into_iter().chain(flags).collect())
    }

    /// A function of the maths library, by its name in C. An operand of one lane serves all.
    pub fn library_lanes(
        &mut self,
        name: &str,
        format: Format,
        operands: &[Values],
        flags: FastMath,
    ) -> Result<Values> {
        let mut columns = SmallVec::<[Values; 2]>::new();
        for lane in 0..operands[0].len() {
            let arguments: Values =
                operands.iter().filter_map(|lanes| lanes.get(lane).or(lanes.first())).copied().collect();
            let results = maths::function(&mut self.b, name, format, &arguments, flags);
            let results =
                results.ok_or_else(|| self.refuse(format_args!("there is no code for '{name}'")))?;
            columns.resize(results.len(), Values::new());
            columns.iter_mut().zip(results).for_each(|(column, result)| column.push(result));
        }
        Ok(columns.into_iter().flatten().collect())
    }

    /// `None` for one that is left to the back end.
    pub fn vendor_intrinsic(&mut self, site: &Site<'_>) -> Result<Option<Values>> {
        let words: Values =
            site.operands.iter().take(4).flat_map(|operand| operand.lanes.iter().copied()).collect();
        let types: SmallVec<[Ty; 4]> = words.iter().map(|&word| self.b.ty(word)).collect();
        let b = &mut self.b;
        let name = site.name.trim_start_matches("llvm.");
        let selector = words.get(2).and_then(|&word| b.constant(word));
        let result = match (name, &types[..], selector) {
            ("nvvm.prmt", [Ty::B32, Ty::B32, Ty::B32], Some(digits)) if digits & 0x8888 == 0 => {
                b.permute(words[0], words[1], digits as u16)
            }
            // AMD's selector has a byte for each, and its first operand is the high word.
            ("amdgcn.perm", [Ty::B32, Ty::B32, Ty::B32], Some(bytes)) if bytes & 0xF8F8_F8F8 == 0 => b
                .permute(
                    words[1],
                    words[0],
                    (0..4).fold(0, |digits, at| digits | (bytes >> (8 * at) & 7) << (4 * at)) as u16,
                ),
            ("nvvm.mulhi.i" | "nvvm.mulhi.ui", [Ty::B32, Ty::B32], _)
            | ("nvvm.mulhi.ll" | "nvvm.mulhi.ull", [Ty::B64, Ty::B64], _) => {
                b.mul_high(words[0], words[1], !name.contains(".u"))
            }
            (_, [Ty::B64, Ty::B16, length, Ty::B32], _)
                if name.starts_with("amdgcn.make.buffer.rsrc") && *length >= Ty::B32 =>
            {
                return self.buffer_resource(site, &words).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some([result][..].into()))
    }

    /// The address and the stride share the first two words.
    fn buffer_resource(&mut self, site: &Site<'_>, words: &[Value]) -> Result<Values> {
        let space = self.space(site.operands[0].ty)?;
        let is_fat = self.layout(site.result.unwrap_or(Type::NONE))?.lanes.len() == 5;
        let address = self.cast_space(words[0], space, Space::Global);
        let b = &mut self.b;
        let [low, high] = [b.low(address), b.high(address)];
        let high = b.int_by(And, high, 0xFFFF);
        let stride = b.extend(words[1], false);
        let stride = b.int_by(Shl, stride, 16);
        let descriptor = [low, b.int(Or, high, stride), b.resize(words[2], Ty::B32, false), words[3]];
        Ok(is_fat.then(|| b.word(0)).into_iter().chain(descriptor).collect())
    }
}

fn population(b: &mut Builder, value: &Int) -> Int {
    let mut total = b.word(0);
    for limb in value.pieces() {
        let word = Int::of(limb).widened(b, false);
        let count = b.count_bits(Bits::Count, word);
        total = b.int(Add, total, count);
    }
    Int::of((total, 32)).resized(b, value.bits, false)
}

fn leading_zeros(b: &mut Builder, value: &Int) -> Int {
    let mut total = None;
    for limb in value.pieces() {
        let word = Int::of(limb).widened(b, false);
        let count = b.count_bits(Bits::LeadingZeros, word);
        let own = b.int_by(Sub, count, (b.ty(word).bits() - limb.1).into());
        total = Some(total.map_or(own, |below| {
            let is_zero = b.compare_with(Eq, word, 0);
            let both = b.int(Add, own, below);
            b.select(is_zero, both, own)
        }));
    }
    Int::of((total.unwrap_or_default(), 32)).resized(b, value.bits, false)
}

fn trailing_zeros(b: &mut Builder, value: &Int) -> Int {
    let reversed = reversed(b, value);
    leading_zeros(b, &reversed)
}

fn reversed(b: &mut Builder, value: &Int) -> Int {
    let reverse = |limb: crate::Piece| {
        let word = Int::of(limb).widened(b, false);
        let whole = b.count_bits(Bits::Reverse, word);
        let kept = b.int_by(ShrU, whole, (b.ty(word).bits() - limb.1).into());
        (b.narrow(kept, limb.1), limb.1)
    };
    let pieces: Vec<_> = value.pieces().into_iter().rev().map(reverse).collect();
    Int::from_pieces(b, &pieces, value.bits)
}

fn swapped_bytes(b: &mut Builder, value: &Int) -> Int {
    let bytes = b.repack(&value.pieces(), std::iter::repeat_n(8, value.bits as usize / 8));
    Int::from_pieces(b, &bytes.into_iter().rev().map(|byte| (byte, 8)).collect::<Vec<_>>(), value.bits)
}

fn funnel_shift(b: &mut Builder, x: &[Int], operation: IntOp) -> Int {
    let (moved, filler, opposite) = if operation == Shl { (&x[0], &x[1], ShrU) } else { (&x[1], &x[0], Shl) };
    let bits = i64::from(moved.bits);
    if bits == 1 {
        return moved.clone();
    }
    let distance = x[2].by(b, RemU, bits);
    // Two steps, so that neither is by the whole width.
    let rest = distance.like(b, bits - 1).apply(b, Sub, &distance);
    let filled = filler.by(b, opposite, 1).apply(b, opposite, &rest);
    moved.apply(b, operation, &distance).apply(b, Or, &filled)
}

fn three_way(b: &mut Builder, x: &[Int], predicates: [lowtide_ir::number::IntPredicate; 2]) -> Int {
    let [above, below] =
        predicates.map(|predicate| Int::of((x[0].compare(b, predicate, &x[1]), 1)).resized(b, 32, false));
    above.apply(b, Sub, &below)
}

/// The result in enough bits that it cannot wrap.
fn exact(b: &mut Builder, x: &[Int], operation: IntOp, is_signed: bool) -> Int {
    let bits = if matches!(operation, Add | Sub) {
        x[0].bits + 2
    } else {
        2 * x[0].bits + u32::from(operation == Shl)
    };
    let bits = if bits <= 32 { 32 } else { bits.next_multiple_of(64) };
    let lhs = x[0].resized(b, bits, is_signed);
    let rhs = x[1].resized(b, bits, is_signed && operation != Shl);
    lhs.apply(b, operation, &rhs)
}

fn checked(b: &mut Builder, x: &[Int], operation: IntOp, is_signed: bool) -> Results {
    let result = x[0].apply(b, operation, &x[1]);
    let overflows = match (operation, is_signed) {
        (Add, false) => result.compare(b, Ult, &x[0]),
        (Sub, false) => x[0].compare(b, Ult, &x[1]),
        _ => {
            let exact = exact(b, x, operation, is_signed);
            result.resized(b, exact.bits, is_signed).compare(b, Ne, &exact)
        }
    };
    (result, Some(overflows))
}

fn saturated(b: &mut Builder, x: &[Int], operation: IntOp, is_signed: bool) -> Results {
    let exact = exact(b, x, operation, is_signed);
    let size = i64::from(x[0].bits - u32::from(is_signed));
    let end = exact.like(b, 1).by(b, Shl, size);
    let most = end.by(b, Sub, 1);
    let least = if is_signed { end.negated(b) } else { end.like(b, 0) };
    (exact.apply(b, MinS, &most).apply(b, MaxS, &least).resized(b, x[0].bits, false), None)
}

fn saturating_cast(s: &mut State<'_, '_>, site: &Site<'_>, is_signed: bool) -> Result<Values> {
    let Operand { ty, lanes, .. } = &site.operands[0];
    let format = s.format(*ty)?;
    let result = site.result.unwrap_or(Type::NONE);
    let cast = if is_signed { CastOp::FloatToSigned } else { CastOp::FloatToUnsigned };
    let cut = s.cast_lanes(cast, *ty, result, lanes, None)?;
    let bits = s.layout(result)?.lanes[0];
    let size = bits - u32::from(is_signed);
    let b = &mut s.b;
    let wide = if format == Format::F64 { format } else { Format::F32 };
    let end = 2f64.powi(size as i32);
    let limits = [
        (FloatPredicate::Oge, end, u64::MAX.checked_shr(64 - size).unwrap_or(0)),
        (FloatPredicate::Ole, if is_signed { -end } else { 0.0 }, if is_signed { 1 << size } else { 0 }),
        (FloatPredicate::Uno, 0.0, 0),
    ];
    let clamp = |(&lane, cut): (&Value, Value)| {
        let lane = b.convert(lane, format, wide);
        limits.iter().fold(cut, |result, &(predicate, bound, limit)| {
            let bound = b.real(wide, bound);
            let is_past = b.float_compare(predicate, wide, lane, bound);
            let limit = b.bits(Ty::holding(bits), limit);
            b.select(is_past, limit, result)
        })
    };
    Ok(lanes.iter().zip(cut).map(clamp).collect())
}

fn to_integer(s: &mut State<'_, '_>, site: &Site<'_>, function: &str) -> Result<Values> {
    let Operand { ty, lanes, .. } = &site.operands[0];
    let format = s.format(*ty)?;
    let whole = s.library_lanes(function, format, std::slice::from_ref(lanes), FastMath::NONE)?;
    s.cast_lanes(CastOp::FloatToSigned, *ty, site.result.unwrap_or(Type::NONE), &whole, None)
}

fn classify(s: &mut State<'_, '_>, site: &Site<'_>) -> Result<Values> {
    let format = s.format(site.operands[0].ty)?;
    let classes =
        s.b.constant(site.operands[1].lanes[0]).ok_or_else(|| s.refuse("its classes are not a constant"))?;
    Ok(site.operands[0]
        .lanes
        .iter()
        .map(|&lane| maths::is_of_class(&mut s.b, format, lane, classes as u32))
        .collect())
}

/// The address keeps its space, since only its distance from the masked one is added.
fn mask_pointer(s: &mut State<'_, '_>, site: &Site<'_>) -> Result<Values> {
    s.space(site.operands[0].ty)?;
    let b = &mut s.b;
    let apply = |(&address, &mask): (&Value, &Value)| {
        let mask = b.resize(mask, b.ty(address), true);
        let masked = b.int(And, address, mask);
        let distance = b.int(Sub, masked, address);
        let moved = b.offset(address, distance);
        b.assume(moved, b.facts(masked))
    };
    Ok(site.operands[0].lanes.iter().zip(&site.operands[1].lanes).map(apply).collect())
}

fn steps(s: &mut State<'_, '_>, site: &Site<'_>) -> Result<Values> {
    let layout = s.layout(site.result.unwrap_or(Type::NONE))?;
    let bits = layout.lanes[..layout.stride()].iter().sum();
    Ok((0..layout.count as i64).flat_map(|step| Int::constant(&mut s.b, bits, step).limbs).collect())
}

fn transfer(s: &mut State<'_, '_>, site: &Site<'_>, may_overlap: bool) -> Result<Values> {
    let is_volatile = s.b.decide(site.operands[3].lanes[0]) != Some(false);
    let end = |s: &State<'_, '_>, operand: &Operand| {
        let access = Access { is_volatile, ..Access::new(s.space(operand.ty)?, 1) };
        Ok(Endpoint { address: operand.lanes[0], alignment: operand.alignment.unwrap_or(1), access })
    };
    let source = match site.operands[1].ty {
        Type::I8 => Source::Byte(site.operands[1].lanes[0]),
        _ => Source::Memory(end(s, &site.operands[1])?),
    };
    let target = end(s, &site.operands[0])?;
    s.transfer(target, source, site.operands[2].lanes[0], may_overlap).map(|()| Values::new())
}

/// `positions` are those of the address, the mask and the data. With `is_dense` the chosen elements lie side by side.
fn masked(s: &mut State<'_, '_>, site: &Site<'_>, positions: [usize; 3], is_dense: bool) -> Result<Values> {
    let cx = s.cx;
    // Before LLVM 22 the alignment was an operand.
    let stated = (site.operands.len() == 4)
        .then(|| site.operands[positions[0] + 1].lanes[0])
        .and_then(|bytes| s.b.constant(bytes));
    let skipped = |position: usize| usize::from(site.operands.len() == 4 && position > positions[0]);
    let [pointers, mask, data] = positions.map(|position| &site.operands[position + skipped(position)]);
    let element = data.ty.element(cx);
    let size = s.size_of(element)?;
    let alignment = stated.or(pointers.alignment).unwrap_or(1).max(1);
    let access = s.access(pointers.ty.element(cx), Ordering::NotAtomic, None)?;
    let is_scattered = pointers.ty.is_vector(cx);
    let is_load = site.result.is_some();
    let layout = s.layout(data.ty)?;
    if mask.lanes.len() != layout.count || s.importer.layout.bits(cx, element) != Some(8 * size) {
        return Err(s.refuse("its elements are not whole bytes"));
    }
    // Lanes that share a condition are moved together.
    let runs = mask.lanes.chunk_by(|first, second| first == second && !is_scattered && !is_dense);
    let pointer_lanes = s.layout(pointers.ty)?.stride();
    let mut address = Values::from_slice(&pointers.lanes[..pointer_lanes]);
    let mut results = Values::new();
    for run in runs {
        let (first, condition) = (results.len() / layout.stride(), run[0]);
        let ty = cx.vector_type(&[run.len() as i64], element);
        let own = &data.lanes[results.len()..][..run.len() * layout.stride()];
        if is_scattered {
            address = pointers.lanes[first * pointer_lanes..][..pointer_lanes].into();
        }
        let offset = if is_scattered { 0 } else { size * if is_dense { 1 } else { first as u64 } };
        let alignment = 1 << (alignment | offset).trailing_zeros();
        let decided = s.b.decide(condition);
        let label = decided.is_none().then(|| s.b.begin_if(condition));
        let mut lanes = match decided {
            Some(false) => own.into(),
            _ if is_load => s.load_from(ty, &address, alignment, access)?,
            _ => s.store_to((ty, own), &address, alignment, access).map(|()| own.into())?,
        };
        if let Some(label) = label {
            let [taken, kept] = [s.pack_words(ty, &lanes)?, Values::new()];
            s.b.break_to(label, if is_load { &taken } else { &kept });
            s.b.otherwise();
            let passed = if is_load { s.pack_words(ty, own)? } else { kept };
            s.b.break_to(label, &passed);
            let words = s.b.end().unwrap_or_default();
            lanes = if is_load { s.unpack_words(ty, &words)? } else { lanes };
        }
        results.extend(lanes);
        let address_ty = s.b.ty(address[0]);
        let count = if is_dense {
            s.b.bool_to_int(condition, address_ty, false)
        } else {
            s.b.bits(address_ty, run.len() as u64)
        };
        let step = s.b.int_by(Mul, count, size);
        address[0] = s.b.offset(address[0], step);
    }
    Ok(results)
}

#[test]
fn a_stem_has_no_types() {
    let names = [
        "llvm.exp10.v2bf16",
        "llvm.memcpy.inline.p0.p1.i64",
        "llvm.fptosi.sat.i8.f32",
        "llvm.vector.reduce.fadd",
    ];
    assert_eq!(names.map(stem), ["exp10", "memcpy.inline", "fptosi.sat", "vector.reduce.fadd"]);
}
