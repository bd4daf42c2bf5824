//! The spellings of earlier MLIR releases, which are all read as today's. docs/translate.md lists them.

use lowtide_ir::def::*;
use lowtide_ir::number::FloatFormat;
use lowtide_ir::{Attr, Context, Op, OpDef, Result, Type, TypeData, TypeDef, VectorType};
use lowtide_syntax::{Parser, TypeSyntax};

use crate::intrinsic::{Argument, Call, Intrinsic, call, selected};
use crate::llvm::{self, ConstantRange, VALUE};
use crate::rocdl;

/// A name that stands for a builtin type, and so is never printed.
macro_rules! old_type {
    ($name:literal, $parse:expr) => {{
        static DEF: TypeDef = TypeDef { name: concat!("llvm.", $name) };
        TypeSyntax { def: &DEF, parse: $parse, print: |_, _| {} }
    }};
}

/// Until 2021 the llvm dialect had scalar and vector types of its own. After MLIR 22 it has bytes.
pub(crate) static TYPES: &[TypeSyntax] = &[
    old_type!("i1", |_| Ok(Type::I1)),
    old_type!("i8", |_| Ok(Type::I8)),
    old_type!("i16", |_| Ok(Type::I16)),
    old_type!("i32", |_| Ok(Type::I32)),
    old_type!("i64", |_| Ok(Type::I64)),
    old_type!("i128", |p| Ok(p.cx.int_type(128))),
    old_type!("half", |_| Ok(Type::F16)),
    old_type!("bfloat", |_| Ok(Type::BF16)),
    old_type!("float", |_| Ok(Type::F32)),
    old_type!("double", |_| Ok(Type::F64)),
    old_type!("x86_fp80", |p| Ok(p.cx.ty(TypeData::Float(FloatFormat::F80)))),
    old_type!("fp128", |p| Ok(p.cx.ty(TypeData::Float(FloatFormat::F128)))),
    // LLVM 22 has no byte type, and an integer holds the same bits.
    old_type!("byte", |p| p
        .between(b'<', b'>', Parser::integer::<u16>)
        .map(|width| p.cx.int_type(width.into()))),
    old_type!("vec", |p| p.between(b'<', b'>', parse_vector)),
];

/// `4 x float`, or `? x 4 x float` if it is scalable.
fn parse_vector(p: &mut Parser<'_>) -> Result<Type> {
    let loc = p.loc();
    let scalable = p.eat(b'?') && p.eat(b'x');
    let lanes = p.size()?;
    p.expect(b'x')?;
    let element = p.type_within(&llvm::DIALECT)?;
    let ty = p.cx.ty(TypeData::Vector(VectorType {
        shape: [lanes][..].into(),
        element,
        scalable: scalable.into(),
    }));
    ensure!(
        lanes > 0 && llvm::is_vector(p.cx, ty),
        loc,
        "a vector needs at least one lane, of a scalar type"
    );
    Ok(ty)
}

fn range_of(cx: &Context, attr: Attr) -> Option<ConstantRange<'_>> {
    match attr.as_dense_array(cx, Type::I32) {
        Some(&[lower, upper]) => Some(ConstantRange::new(cx, 32, lower, upper)),
        _ => ConstantRange::of(cx, attr),
    }
}

prop_types! {
    /// The `range` of a register, which until 2024 was an `array<i32: 0, 64>`.
    AnyRange: ConstantRange<'a> = "a #llvm.constant_range", Form::Dialect(ConstantRange::DEF),
        range_of, |_, range| range.attr();
}

/// `0 : i32, 64 : i32`, which was the form of a range while it was in review.
pub(crate) fn parse_typed_bounds(p: &mut Parser<'_>) -> Result<Attr> {
    let cx = p.cx;
    let loc = p.loc();
    let lower = p.prop(llvm::AnyInt::KIND)?;
    p.expect(b',')?;
    let upper = p.prop(llvm::AnyInt::KIND)?;
    let is_signless = lower.ty(cx).is_some_and(|ty| ty.is_signless(cx));
    ensure!(is_signless && lower.ty(cx) == upper.ty(cx), loc, "the bounds of a range need one integer type");
    Ok(cx.dialect_attr(ConstantRange::DEF, &[Some(lower), Some(upper)]))
}

const DESCRIPTOR: Constraint = Built(|cx| cx.vector_type(&[4], Type::I32));

ops! {
    BufferLoad = "rocdl.buffer.load" {
        operands { buffer: One(DESCRIPTOR), index: One(I32), offset: One(I32), glc: One(I1), slc: One(I1) }
        results { result: One(VALUE) }
        syntax: "{operands}{attrs} : {type result}",
        row: &selected(select_todays_access).named("llvm.amdgcn.struct.buffer.load"),
    }

    BufferStore = "rocdl.buffer.store" {
        operands {
            value: One(VALUE), buffer: One(DESCRIPTOR), index: One(I32), offset: One(I32), glc: One(I1), slc: One(I1),
        }
        syntax: "{operands}{attrs} : {type value}",
        row: &selected(select_todays_access).named("llvm.amdgcn.struct.buffer.store"),
    }
}

/// LLVM no longer has these intrinsics. Its raw and struct forms give the same instructions.
fn select_todays_access<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let cx = op.cx;
    let stored = op.to::<BufferStore>().map(BufferStore::value);
    let [buffer, index, offset, glc, slc] =
        [5, 4, 3, 2, 1].map(|back| op.operands().at(op.operands().len() - back));
    let Some((glc, slc)) = glc.constant_int().zip(slc.constant_int()) else {
        bail!(op, "needs constants for glc and slc, which are part of the instruction");
    };
    // The back end aborts on a vector of one lane.
    let ty = stored.or(op.results().get(0)).map_or(Type::NONE, |value| value.ty());
    let ty = if ty.shape(cx) == [1] { ty.element(cx) } else { ty };
    let index = Some(index).filter(|index| index.constant_int() != Some(0));
    let form = if index.is_some() { "struct" } else { "raw" };
    let access = if stored.is_some() { "store" } else { "load" };

    call.name = format!("llvm.amdgcn.{form}.buffer.{access}");
    (call.result, call.overloads) = (call.result.and(Some(ty)), [ty][..].into());
    call.arguments = stored.map(|value| Argument::Cast(value, ty)).into_iter().collect();
    call.arguments.extend([buffer].into_iter().chain(index).chain([offset]).map(Argument::Value));
    call.arguments
        .extend([0, (glc & 1) | (slc & 1) << 1].map(|number| Argument::Constant(cx.int(Type::I32, number))));
    Ok(())
}

/// The call that an op stood for under `--mlir-to-rocdlir`, if that was another.
pub fn old_row(def: &OpDef) -> Option<Intrinsic> {
    if def == BufferLoad::def() {
        return Some(call("T(...)"));
    }
    if def == BufferStore::def() {
        return Some(call("(T, ...)"));
    }
    let counts_groups = [&rocdl::GRID_DIM_X, &rocdl::GRID_DIM_Y, &rocdl::GRID_DIM_Z].contains(&def);
    def.row::<Intrinsic>().filter(|_| counts_groups).map(|row| row.named("__ockl_get_global_size"))
}

/// Under `--mlir-to-rocdlir`, this attribute marks a kernel too.
pub const OLD_KERNEL: &str = "gpu.kernel";
/// Under `--mlir-to-rocdlir`, the workgroup sizes that a kernel accepts unless it says otherwise.
pub const OLD_FLAT_SIZE: &str = "1, 1024";
