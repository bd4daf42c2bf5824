//! Changes to the descriptor of a tensor, in memory.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Type};

use super::operands::*;
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, selected};

enums! {
    MapField = Spelling::Bare("nvvm.tensormap_field") => {
        Address "global_address", Rank "rank", BoxSize "box_dim", Size "global_dim", Stride "global_stride",
        ElementStride "element_stride", Element "elemtype", Interleave "interleave_layout", Swizzle "swizzle_mode",
        Atomicity "swizzle_atomicity", Fill "fill_mode",
    }
    MapElement = Spelling::Bracketed("nvvm.tensormap_elemtype") => {
        U8 "u8", U16 "u16", U32 "u32", S32 "s32", U64 "u64", S64 "s64", F16 "f16", F32 "f32", F32Flushed "f32.ftz",
        F64 "f64", Bf16 "bf16", Tf32 "tf32", Tf32Flushed "tf32.ftz", B4 "b4x16", PaddedB4 "b4x16_p64", PaddedB6 "b6x16_p32",
    }
    MapInterleave = Spelling::Bracketed("nvvm.tensormap_interleave_layout") => { None "no_interleave", B16 "b16", B32 "b32" }
    MapSwizzle = Spelling::Bracketed("nvvm.tensormap_swizzle_mode") => {
        None "no_swizzling", B32 "b32", B64 "b64", B128 "b128", B96 "b96",
    }
    MapAtomicity = Spelling::Bracketed("nvvm.tensormap_swizzle_atomicity") => {
        B16 "b16", B32 "b32", Flipped "b32_flip_b8", B64 "b64",
    }
    MapFill = Spelling::Bracketed("nvvm.tensormap_fill_mode") => { Zero "zero", Nan "oob_nan" }
}

ops! {
    /// A field takes either a `value` or the `case` of an enum.
    ReplaceInMap = "nvvm.tensormap.replace" {
        operands {
            map: One(Is("a global or shared pointer", |cx, ty| points_into(cx, ty, &[GLOBAL_SPACE, SHARED_SPACE]))),
            value: Maybe(I32_OR_I64),
        }
        props { field: One(MapField), dimension "ord": Maybe(Int32), case "new_value_attr": Maybe(AnyAttr) }
        syntax: "field = {field}{if dimension}[{dimension}]{end}, new_value = {if value}{value}{else}{full case}{end} in {map}\
                 {attrs} : {type operands}",
        verify: verify,
        row: &selected(select).needs(Features::ANY_90A.union(Features::PTX_83)).also_needs(needs),
        later: &[Later::New],
    }
}

impl MapField {
    fn cases(self) -> Option<&'static EnumDef> {
        Some(match self {
            Self::Element => MapElement::DEF,
            Self::Interleave => MapInterleave::DEF,
            Self::Swizzle => MapSwizzle::DEF,
            Self::Atomicity => MapAtomicity::DEF,
            Self::Fill => MapFill::DEF,
            _ => return None,
        })
    }
}

/// The case as PTX numbers it.
fn case_number(op: ReplaceInMap<'_>) -> Option<u64> {
    op.field().cases()?.read(op.cx, op.case()?)
}

fn verify(op: ReplaceInMap<'_>) -> Result<()> {
    use MapField::*;
    let name = op.field().word();
    if matches!(op.field(), BoxSize | Size | Stride | ElementStride) {
        ensure!(matches!(op.dimension(), Some(0..5)), op, "needs a dimension from 0 to 4 for {name}");
    } else {
        ensure!(op.dimension().is_none(), op, "takes no dimension for {name}");
    }
    if let Some(attribute) = op.field().cases().and_then(EnumDef::attr_name) {
        ensure!(case_number(op).is_some() && op.value().is_none(), op, "needs a #{attribute} for {name}");
    } else {
        let ty = if matches!(op.field(), Address | Stride) { Type::I64 } else { Type::I32 };
        let fits = op.value().is_some_and(|value| value.ty() == ty) && op.case().is_none();
        ensure!(fits, op, "needs a value of type '{}' for {name}", ty.show(op.cx));
    }
    Ok(())
}

fn needs(op: Op<'_>) -> Features {
    let op = ReplaceInMap(op);
    match (op.field(), case_number(op).unwrap_or(0)) {
        (MapField::Atomicity, _) => Features::ANY_100A | Features::PTX_87,
        (MapField::Element, case) if case >= MapElement::B4.bits() => Features::ANY_100A | Features::PTX_87,
        (MapField::Swizzle, case) if case == MapSwizzle::B96.bits() => Features::SM_103A,
        _ => Features::empty(),
    }
}

fn select<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let op = ReplaceInMap(op);
    let numbers = op.dimension().into_iter().chain(case_number(op).map(|case| case as i64));
    call.suffix(op.field().word().replace('_', "."));
    call.overloads.push(op.map().ty());
    call.arguments.truncate(1);
    call.arguments.extend(numbers.map(|value| number(op.cx, Type::I32, value)));
    call.arguments.extend(op.value().map(Argument::Value));
    Ok(())
}
