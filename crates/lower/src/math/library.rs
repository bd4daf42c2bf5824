//! Math as calls into the vendor's library, one lane at a time.
//!
//! A type that the library lacks is widened to `f32`. A function that it lacks falls back on LLVM's intrinsic.

use lowtide_dialects::arith::{self, FastMath};
use lowtide_dialects::math::{self, Function};
use lowtide_ir::number::{CastOp, FloatOp, IntPredicate};
use lowtide_ir::{Op, Result, Type, ValueId, View};

use lowtide_targets::llvm::intr;

use super::{fastmath, intrinsics};
use crate::standard::small_floats;
use crate::{Lowering, Outputs, Rule, rules};

pub static LIBRARY_MATH: &[Rule] = rules![
    math::Unary => float_function,
    math::Binary => float_function,
    math::Fma => |op, out| intrinsics::fma(op, out, float_function),
    math::FPowI => float_function,
    math::Classify => float_function,
    math::SinCos => sincos,
    intr::FloatUnary => unselectable_intrinsic,
    intr::FloatPair[&intr::POW, &intr::ATAN2] => unselectable_intrinsic,
    math::IntUnary[&math::ABSI] => int_abs,
    arith::FloatBinary[&arith::REMF, &arith::MAXNUMF, &arith::MINNUMF] => float_binary,
];

/// A question to a vendor: what is this function of the C library called for this type?
#[derive(Clone, Copy)]
pub struct LibraryCall {
    pub name: &'static str,
    pub ty: Type,
    /// An approximation will do.
    pub fast: bool,
}

/// The symbol of a function, and the type that it computes in.
fn find(out: &Lowering<'_>, name: &'static str, element: Type, flags: FastMath) -> Option<(String, Type)> {
    let library = out.options.target.map(|target| target.library).or(out.options.host_library)?;
    let widened = (element.is_float(out.cx) && element.bit_width(out.cx) < Some(32)).then_some(Type::F32);
    let ask = |ty| Some((library(LibraryCall { name, ty, fast: flags.contains(FastMath::AFN) })?, ty));
    ask(element).or_else(|| ask(widened?))
}

impl Lowering<'_> {
    /// A function from scalars to a float, for rules that build a formula.
    pub fn math(&mut self, function: Function, arguments: &[ValueId]) -> Result<ValueId> {
        if !self.emits_llvm() {
            let mut defs = math::Unary::DEFS.iter().chain(math::Binary::DEFS);
            let def = defs.find(|def| def.row() == Some(&function)).expect("a formula's function has an op");
            return Ok(self.with_fastmath(def, arguments, self.type_of(arguments[0]), FastMath::NONE));
        }
        let called = self.c_function(function.c_name(), arguments, FastMath::NONE)?;
        Ok(called.unwrap_or_else(|| intrinsics::apply(self, function, arguments, FastMath::NONE)))
    }

    /// Calls a function of the C library that gives a float like those it takes, if the vendor has it.
    pub fn c_function(
        &mut self,
        name: &'static str,
        arguments: &[ValueId],
        flags: FastMath,
    ) -> Result<Option<ValueId>> {
        let mut types = arguments.iter().map(|&argument| self.type_of(argument));
        let ty = types.find(|ty| ty.is_float(self.cx)).unwrap_or(Type::NONE);
        let Some((symbol, computed)) = find(self, name, ty, flags) else { return Ok(None) };
        let widen = |&argument: &ValueId| match self.type_of(argument) == ty {
            true => self.cast(CastOp::FloatResize, argument, computed),
            false => argument,
        };
        let arguments: Outputs = arguments.iter().map(widen).collect();
        let result = self.call_library(&symbol, &arguments, computed)?;
        Ok(Some(self.cast(CastOp::FloatResize, result, ty)))
    }
}

fn element_of(op: Op<'_>) -> Type {
    op.operands().at(0).ty().element(op.cx)
}

/// No library has functions for floats wider than `f64`, and no back end can select them.
fn leave_if_too_wide(op: Op<'_>, out: &mut Lowering<'_>) -> Option<Result<Outputs>> {
    let element = element_of(op);
    let cx = op.cx;
    (element.bit_width(cx) > Some(64))
        .then(|| out.leave(op, format_args!("no device library has it for '{}'", element.show(cx))))
}

/// Applies `each` to scalars of the type `computed`, and gives its float results the op's own types again.
fn lane_by_lane(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    computed: Type,
    mut each: impl FnMut(&mut Lowering<'_>, &[ValueId]) -> Result<Outputs>,
) -> Result<Outputs> {
    let cx = op.cx;
    let element = element_of(op);
    let row_types: Vec<_> =
        out.convert_types(op.results())?.iter().map(|&ty| crate::emit::rows_of(cx, ty).1).collect();
    let mut scalar = |out: &mut Lowering<'_>, scalars: &[ValueId]| {
        let widen = |(ty, &scalar): (Type, _)| match ty.element(cx) == element {
            true => {
                let scalar = small_floats::widen(out, element, scalar);
                out.cast(CastOp::FloatResize, scalar, computed)
            }
            false => scalar,
        };
        let scalars: Outputs = op.operands().types().zip(scalars).map(widen).collect();
        let results = each(out, &scalars)?;
        let narrow = |result| match element.float_format(cx).filter(|_| out.type_of(result) == computed) {
            Some(format) if small_floats::is_small(format) => small_floats::encode(out, format, result),
            Some(_) => out.cast(CastOp::FloatResize, result, element),
            None => result,
        };
        Ok(results.into_iter().map(narrow).collect())
    };
    out.elementwise_many(op, |out, rows| out.map_lanes(&row_types, rows, &mut scalar))
}

fn float_function(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let function = intrinsics::function_of(op);
    let flags = fastmath(op);
    if let Some(left) = leave_if_too_wide(op, out) {
        return left;
    }
    // Going through a wider type would round twice.
    let is_exact = |&(_, computed): &(String, Type)| function != Function::Fma || computed == element_of(op);
    let Some((symbol, computed)) = find(out, function.c_name(), element_of(op), flags).filter(is_exact)
    else {
        // An intrinsic such as `exp` is only selected for the types that the chip has it for.
        let needs_f32 = matches!(function, Function::Exp | Function::Log) && element_of(op) != Type::F32;
        return match needs_f32 {
            true => lane_by_lane(op, out, Type::F32, |out, scalars| {
                Ok([intrinsics::apply(out, function, scalars, flags)][..].into())
            }),
            false => intrinsics::float_function(op, out),
        };
    };
    lane_by_lane(op, out, computed, |out, scalars| {
        let result = match function {
            Function::FPowI => int_power(out, &symbol, scalars[0], scalars[1])?,
            Function::IsFinite | Function::IsInf | Function::IsNan => {
                let answer = out.call_library(&symbol, scalars, Type::I32)?;
                out.compare_with(IntPredicate::Ne, answer, 0)
            }
            _ => out.call_library(&symbol, scalars, computed)?,
        };
        Ok([result][..].into())
    })
}

/// The back ends have no code for most transcendental intrinsics, and abort on them.
fn unselectable_intrinsic(op: Op<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let name = op.def().name.trim_start_matches("llvm.intr.");
    let is_instruction = matches!(
        name,
        "fabs" | "sqrt" | "ceil" | "floor" | "trunc" | "round" | "roundeven" | "rint" | "nearbyint"
    );
    match find(out, name, element_of(op), FastMath::NONE).filter(|_| !is_instruction) {
        Some((symbol, ty)) => {
            lane_by_lane(op, out, ty, |out, scalars| Ok([out.call_library(&symbol, scalars, ty)?][..].into()))
        }
        None => out.copy(op),
    }
}

/// Both libraries take an `i32` power. A wider one goes through `pow`, which cannot tell if it is odd.
fn int_power(out: &mut Lowering<'_>, symbol: &str, base: ValueId, power: ValueId) -> Result<ValueId> {
    let ty = out.type_of(base);
    let wide_pow = find(out, "pow", Type::F64, FastMath::NONE)
        .filter(|_| out.type_of(power).bit_width(out.cx) > Some(32));
    let Some((pow, _)) = wide_pow else {
        let power = out.cast(CastOp::SignedResize, power, Type::I32);
        return out.call_library(symbol, &[base, power], ty);
    };
    let base = out.cast(CastOp::FloatResize, base, Type::F64);
    let size = intrinsics::apply(out, Function::AbsF, &[base], FastMath::NONE);
    let exponent = out.cast(CastOp::SignedToFloat, power, Type::F64);
    let magnitude = out.call_library(&pow, &[size, exponent], Type::F64)?;
    let signed = intrinsics::apply(out, Function::CopySign, &[magnitude, base], FastMath::NONE);
    let is_odd = out.cast(CastOp::UnsignedResize, power, Type::I1);
    let result = out.select(is_odd, signed, magnitude);
    Ok(out.cast(CastOp::FloatResize, result, ty))
}

fn float_binary(op: arith::FloatBinary<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let name = match op.row() {
        FloatOp::MaxNum => "fmax",
        FloatOp::MinNum => "fmin",
        _ => "fmod",
    };
    if let Some(left) = leave_if_too_wide(*op, out) {
        return left;
    }
    match find(out, name, element_of(*op), op.fastmath()) {
        Some((symbol, ty)) => {
            lane_by_lane(
                *op,
                out,
                ty,
                |out, scalars| Ok([out.call_library(&symbol, scalars, ty)?][..].into()),
            )
        }
        None => Ok([crate::standard::arith::float_binary(op, out)?][..].into()),
    }
}

fn int_abs(op: math::IntUnary<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let Some((symbol, ty)) = find(out, "abs", element_of(*op), FastMath::NONE) else {
        return intrinsics::int_function(op, out);
    };
    let scalar = |out: &mut Lowering<'_>, scalars: &[ValueId]| {
        Ok([out.call_library(&symbol, scalars, ty)?][..].into())
    };
    out.elementwise(*op, |out, row, rows| Ok(out.map_lanes(&[row], rows, scalar)?[0]))
}

fn sincos(op: math::SinCos<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let ask = |name| find(out, name, element_of(*op), op.fastmath());
    match (ask("sincos"), ask("sin").zip(ask("cos"))) {
        (Some((symbol, ty)), _) => {
            let slots = [(); 2].map(|()| out.at_function_start(|out| out.stack_slot(ty)));
            lane_by_lane(*op, out, ty, |out, scalars| {
                out.call_external(&symbol, &[scalars[0], slots[0], slots[1]], None)?;
                Ok(slots.map(|slot| out.load(ty, slot, Default::default()))[..].into())
            })
        }
        (_, Some(((sin, ty), (cos, _)))) => lane_by_lane(*op, out, ty, |out, scalars| {
            [&sin, &cos].iter().map(|symbol| out.call_library(symbol, scalars, ty)).collect()
        }),
        _ => out.leave(*op, format_args!("no device library has it for '{}'", element_of(*op).show(op.cx))),
    }
}
