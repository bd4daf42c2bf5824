//! `cvt`.

use lowtide_ir::{Type, ValueId};
use lowtide_targets::llvm::{self, Rounding, intr};

use super::floats::clamped;
use super::{Failure, Outcome, Row};
use crate::emit::Emitter;
use crate::syntax::{Instruction, Kind};

pub static ROWS: &[Row] = &[("cvt", convert)];

const SMALL_PAIRS: [&str; 6] = ["e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "e2m1x2", "ue8m0x2"];

fn convert(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let cx = out.cx;
    let is_type = |word: &&str| SMALL_PAIRS.contains(word) || Kind::named(cx, word).is_some();
    let [to_name, from_name] = op.words().filter(is_type).collect::<Vec<_>>()[..] else {
        return Err(Failure::Unmodelled);
    };
    if op.which(&["pack", "rs"]).is_some() {
        return Err(Failure::Unmodelled);
    }
    let flags = op.words().filter(|word| !is_type(word)).collect::<Vec<_>>().join(".");
    let (to, from) = match (Kind::named(cx, to_name), Kind::named(cx, from_name)) {
        (Some(to), Some(from)) if !to.ty.is_vector(cx) && to_name != "tf32" && !op.has("satfinite") => {
            (to, from)
        }
        (to, from) => return by_intrinsic(out, op, (to_name, to), (from_name, from), &flags),
    };
    let [value] = op.inputs(out, from.ty)?;
    let result = match (from.ty.is_float(cx), to.ty.is_float(cx)) {
        (false, false) => {
            let value = if op.has("sat") { saturated(out, value, from, to) } else { value };
            out.convert(value, to.ty, from.is_signed)
        }
        (true, false) => {
            let whole = to_whole(out, op, value);
            out.apply(if to.is_signed { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" }, &[whole], to.ty)
        }
        (is_float, true) => {
            let cast = if from.is_signed { &llvm::SITOFP } else { &llvm::UITOFP };
            let result = match direction(op) {
                _ if is_float => {
                    let whole = to_whole(out, op, value);
                    resized(out, op, whole, to.ty)
                }
                None => out.unary(cast, value, to.ty),
                Some(_) if from.bits <= 32 => {
                    let exact = out.unary(cast, value, Type::F64);
                    resized(out, op, exact, to.ty)
                }
                Some(_) => return Err(Failure::Unmodelled),
            };
            clamped(out, op, result)
        }
    };
    Ok(out.write_as(op.operand(0)?, result, to)?)
}

fn direction(op: &Instruction<'_>) -> Option<Rounding> {
    let ways = [("rz", Rounding::TowardZero), ("rm", Rounding::Downward), ("rp", Rounding::Upward)];
    ways.into_iter().find(|row| op.has(row.0)).map(|row| row.1)
}

fn to_whole(out: &mut Emitter<'_, '_>, op: &Instruction<'_>, value: ValueId) -> ValueId {
    let ways =
        [("rni", "llvm.roundeven"), ("rzi", "llvm.trunc"), ("rmi", "llvm.floor"), ("rpi", "llvm.ceil")];
    ways.into_iter()
        .find(|row| op.has(row.0))
        .map_or(value, |(_, name)| out.apply(name, &[value], out.ty(value)))
}

fn resized(out: &mut Emitter<'_, '_>, op: &Instruction<'_>, mut value: ValueId, to: Type) -> ValueId {
    let from = out.ty(value);
    if from == to {
        return value;
    }
    if out.bits(from) < out.bits(to) {
        return out.unary(&llvm::FPEXT, value, to);
    }
    if out.bits(from) == 16 {
        value = out.unary(&llvm::FPEXT, value, Type::F32);
    }
    let Some(way) = direction(op) else { return out.unary(&llvm::FPTRUNC, value, to) };
    let slot = intr::Rounded::SLOT;
    let cast = out.b.op(&intr::CONSTRAINED_FPTRUNC).operand(value);
    cast.set(slot.rounding, way).set(slot.exceptions, llvm::FloatExceptions::Ignore).result(to)
}

/// The nearest value that `to` holds, still as `from`.
fn saturated(out: &mut Emitter<'_, '_>, mut value: ValueId, from: Kind, to: Kind) -> ValueId {
    let size = |kind: Kind| kind.bits - u32::from(kind.is_signed);
    let mut limit = |name: &str, bound: i64| {
        let bound = out.int(from.ty, bound);
        value = out.apply(name, &[value, bound], from.ty);
    };
    if from.is_signed && (!to.is_signed || size(to) < size(from)) {
        limit("llvm.smax", if to.is_signed { -1 << size(to).min(63) } else { 0 });
    }
    if size(to) < size(from) {
        limit(
            if from.is_signed { "llvm.smin" } else { "llvm.umin" },
            (u64::MAX >> 64u32.saturating_sub(size(to))) as i64,
        );
    }
    value
}

/// Pairs and the floats of fewer than 16 bits have intrinsics, whose names follow from the instruction's.
fn by_intrinsic(
    out: &mut Emitter<'_, '_>,
    op: &Instruction<'_>,
    (to_name, to): (&str, Option<Kind>),
    (from_name, from): (&str, Option<Kind>),
    flags: &str,
) -> Outcome {
    let packed = |name: &str| out.cx.int_type(if name == "e2m1x2" { 8 } else { 16 });
    let input = from.map_or(packed(from_name), |from| from.ty);
    let result = to.map_or(packed(to_name), |to| to.ty);
    let (name, count) = match (from_name, to_name) {
        ("f32", "tf32") => ("f2tf32".into(), 1),
        ("f32", "f16x2" | "bf16x2") => (format!("ff2{to_name}"), 2),
        ("f32", _) if to.is_none() => (format!("ff.to.{to_name}"), 2),
        _ if to.is_none() != from.is_none() => (format!("{from_name}.to.{to_name}"), 1),
        _ => return Err(Failure::Unmodelled),
    };
    let inputs = (1..=count).map(|index| op.input(out, index, input)).collect::<Result<Vec<_>, _>>()?;
    let result = out.apply(&format!("llvm.nvvm.{name}.{flags}"), &inputs, result);
    op.finish(out, result)
}
