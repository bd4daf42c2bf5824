//! The intrinsics that every target has, as a table by name.

mod floats;
mod integers;
mod memory;
mod vendors;

use std::sync::LazyLock;

use lowtide_ir::number::{CastOp, IntOp, IntOp::*, IntPredicate::*};
use lowtide_ir::{Result, Type};
use lowtide_targets::llvm::{Blank, FastMath};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::floats::{classify, saturating_cast, to_integer};
use self::integers::*;
use self::memory::{mask_pointer, masked, transfer};
use super::State;
use super::calls::{Operand, Site};
use super::integers::Int;
use super::types::Kind;
use crate::{Builder, CalleeKind, Format, Math, Promises, Rounding, Ty, Values, maths};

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
