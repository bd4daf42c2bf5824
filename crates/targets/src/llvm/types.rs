//! The llvm dialect's types: making them, asking about them, and the constraints that ops put on them.

use lowtide_ir::def::{Constraint, Is};
use lowtide_ir::number::FloatFormat;
use lowtide_ir::{AttrData, Context, Loc, Name, Result, Signedness, Type, TypeData, TypeDef, ensure};

/// Its number is the address space.
pub static POINTER_TYPE: TypeDef = TypeDef { name: "llvm.ptr" };
pub static ARRAY_TYPE: TypeDef = TypeDef { name: "llvm.array" };
/// Its number is a [`StructForm`], and its attribute, if any, is its name.
pub static STRUCT_TYPE: TypeDef = TypeDef { name: "llvm.struct" };
/// Its types are the result and then the parameters. Its number says whether it is variadic.
pub static FUNCTION_TYPE: TypeDef = TypeDef { name: "llvm.func" };
/// A type that only a back end understands, with a name and parameters.
pub static TARGET_TYPE: TypeDef = TypeDef { name: "llvm.target" };
pub static VOID_TYPE: TypeDef = TypeDef { name: "llvm.void" };
pub static TOKEN_TYPE: TypeDef = TypeDef { name: "llvm.token" };
pub static LABEL_TYPE: TypeDef = TypeDef { name: "llvm.label" };
pub static METADATA_TYPE: TypeDef = TypeDef { name: "llvm.metadata" };
pub static PPC_FP128_TYPE: TypeDef = TypeDef { name: "llvm.ppc_fp128" };
pub static X86_AMX_TYPE: TypeDef = TypeDef { name: "llvm.x86_amx" };

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum StructForm {
    Plain,
    Packed,
    Opaque,
    /// Only the name, inside the body of the struct that has it.
    Recursive,
}

#[derive(Clone, Copy)]
pub struct StructType<'a> {
    pub name: Option<Name>,
    pub form: StructForm,
    pub fields: &'a [Type],
}

#[derive(Clone, Copy)]
pub struct FunctionType<'a> {
    /// `None` stands for `void`.
    pub result: Option<Type>,
    pub parameters: &'a [Type],
    pub is_variadic: bool,
}

/// Where a type stands inside another, and what cannot stand there.
#[derive(Clone, Copy)]
pub struct Role(&'static str, &'static [&'static TypeDef]);

const NEVER_STORED: &[&TypeDef] = &[&VOID_TYPE, &LABEL_TYPE, &METADATA_TYPE, &FUNCTION_TYPE, &TOKEN_TYPE];

impl Role {
    pub const ELEMENT: Self = Self("the element of an array", NEVER_STORED);
    pub const FIELD: Self = Self("a field of a struct", NEVER_STORED);
    pub const RESULT: Self = Self("the result of a function", &[&FUNCTION_TYPE, &METADATA_TYPE, &LABEL_TYPE]);
    pub const PARAMETER: Self = Self("a parameter", &[&VOID_TYPE, &FUNCTION_TYPE]);

    pub fn check(self, cx: &Context, loc: Loc, ty: Type) -> Result<Type> {
        ensure!(!is_one_of(cx, ty, self.1), loc, "'{}' cannot be {}", ty.show(cx), self.0);
        Ok(ty)
    }
}

pub fn check_address_space(loc: Loc, space: u32) -> Result<u32> {
    /// The most that LLVM's 24 bits for it can hold.
    const LAST: u32 = (1 << 24) - 1;
    ensure!(space <= LAST, loc, "an address space cannot be above {LAST}");
    Ok(space)
}

impl StructType<'_> {
    pub fn intern(self, cx: &Context) -> Type {
        let name = self.name.map(|name| cx.attr(AttrData::String(name)));
        cx.dialect_type(&STRUCT_TYPE, self.fields, &[self.form as i64], name.as_slice())
    }
}

impl FunctionType<'_> {
    pub fn intern(self, cx: &Context) -> Type {
        let mut types = lowtide_ir::Types::from_slice(&[self.result.unwrap_or_else(|| void(cx))]);
        types.extend_from_slice(self.parameters);
        cx.dialect_type(&FUNCTION_TYPE, &types, &[self.is_variadic.into()], &[])
    }
}

pub fn pointer(cx: &Context, space: u32) -> Type {
    cx.dialect_type(&POINTER_TYPE, &[], &[space.into()], &[])
}

pub fn array(cx: &Context, length: u64, element: Type) -> Type {
    cx.dialect_type(&ARRAY_TYPE, &[element], &[length as i64], &[])
}

/// A struct with no name that is not packed.
pub fn structure(cx: &Context, fields: &[Type]) -> Type {
    StructType { name: None, form: StructForm::Plain, fields }.intern(cx)
}

/// A function that is not variadic.
pub fn function(cx: &Context, parameters: &[Type], result: Option<Type>) -> Type {
    FunctionType { result, parameters, is_variadic: false }.intern(cx)
}

pub fn void(cx: &Context) -> Type {
    cx.dialect_type(&VOID_TYPE, &[], &[], &[])
}

/// The address space, if the type is a pointer.
pub fn address_space(cx: &Context, ty: Type) -> Option<u32> {
    Some(ty.as_dialect(cx, &POINTER_TYPE)?.numbers[0] as u32)
}

pub fn is_pointer(cx: &Context, ty: Type) -> bool {
    address_space(cx, ty).is_some()
}

/// The length and the element type.
pub fn as_array(cx: &Context, ty: Type) -> Option<(u64, Type)> {
    ty.as_dialect(cx, &ARRAY_TYPE).map(|array| (array.numbers[0] as u64, array.types[0]))
}

pub fn as_struct(cx: &Context, ty: Type) -> Option<StructType<'_>> {
    use StructForm::*;
    let data = ty.as_dialect(cx, &STRUCT_TYPE)?;
    let name = data.attrs.first().and_then(|name| name.as_name(cx));
    let form = [Plain, Packed, Opaque, Recursive][data.numbers[0] as usize];
    Some(StructType { name, form, fields: &data.types })
}

pub fn as_function(cx: &Context, ty: Type) -> Option<FunctionType<'_>> {
    let data = ty.as_dialect(cx, &FUNCTION_TYPE)?;
    let result = Some(data.types[0]).filter(|result| result.as_dialect(cx, &VOID_TYPE).is_none());
    Some(FunctionType { result, parameters: &data.types[1..], is_variadic: data.numbers[0] != 0 })
}

/// The type of one member of an array or a struct.
pub fn member(cx: &Context, aggregate: Type, index: i64) -> Option<Type> {
    let index = u64::try_from(index).ok()?;
    match as_array(cx, aggregate) {
        Some((length, element)) => (index < length).then_some(element),
        None => as_struct(cx, aggregate)?.fields.get(index as usize).copied(),
    }
}

/// The type that a path of indices leads to.
pub fn member_at(cx: &Context, aggregate: Type, position: &[i64]) -> Option<Type> {
    position.iter().try_fold(aggregate, |ty, &index| member(cx, ty, index))
}

pub(super) fn is_one_of(cx: &Context, ty: Type, defs: &[&TypeDef]) -> bool {
    matches!(&cx[ty], TypeData::Dialect(data) if defs.contains(&data.def))
}

pub fn is_aggregate(cx: &Context, ty: Type) -> bool {
    is_one_of(cx, ty, &[&ARRAY_TYPE, &STRUCT_TYPE])
}

/// Whether LLVM has this float type.
pub fn is_float(cx: &Context, ty: Type) -> bool {
    use FloatFormat::*;
    matches!(ty.float_format(cx), Some(F16 | BF16 | F32 | F64 | F80 | F128))
        || is_one_of(cx, ty, &[&PPC_FP128_TYPE])
}

/// The element of a vector of one dimension. Any other type is its own lane.
pub fn lane_type(cx: &Context, ty: Type) -> Type {
    ty.as_vector(cx).filter(|vector| vector.shape.len() == 1).map_or(ty, |vector| vector.element)
}

pub fn is_vector(cx: &Context, ty: Type) -> bool {
    let element = lane_type(cx, ty);
    element != ty && (element.is_signless(cx) || is_float(cx, element) || is_pointer(cx, element))
}

/// Whether LLVM has this kind of type, whatever the types inside it.
fn is_llvm_kind(cx: &Context, ty: Type) -> bool {
    match &cx[ty] {
        TypeData::Int(_, signedness) => *signedness == Signedness::Signless,
        TypeData::Vector(vector) => vector.shape.len() == 1,
        TypeData::Dialect(data) => data.def.name.starts_with("llvm."),
        _ => is_float(cx, ty),
    }
}

/// Whether LLVM has this type, and all the types inside it.
pub fn is_compatible(cx: &Context, ty: Type) -> bool {
    is_llvm_kind(cx, ty)
        && match &cx[ty] {
            TypeData::Vector(vector) => is_compatible(cx, vector.element),
            TypeData::Dialect(data) => data.types.iter().all(|&inner| is_compatible(cx, inner)),
            _ => true,
        }
}

fn is_loadable(cx: &Context, ty: Type) -> bool {
    is_llvm_kind(cx, ty)
        && !is_one_of(cx, ty, &[&VOID_TYPE, &FUNCTION_TYPE])
        && as_struct(cx, ty).is_none_or(|structure| structure.form != StructForm::Opaque)
}

pub const VALUE: Constraint = Is("a type that LLVM has", is_llvm_kind);
pub const LOADABLE: Constraint = Is("an LLVM type with a size", is_loadable);
pub const POINTER: Constraint = Is("an LLVM pointer", is_pointer);
pub const AGGREGATE: Constraint = Is("an LLVM array or struct", is_aggregate);
pub const NON_AGGREGATE: Constraint =
    Is("an LLVM type that is no array or struct", |cx, ty| is_llvm_kind(cx, ty) && !is_aggregate(cx, ty));
pub const TOKEN: Constraint = Constraint::Built(|cx| cx.dialect_type(&TOKEN_TYPE, &[], &[], &[]));
pub const ONE_FLOAT: Constraint = Is("a float that LLVM has", is_float);
pub const BOOLS: Constraint = Is("i1, or a 1-D vector of i1", |cx, ty| lane_type(cx, ty) == Type::I1);
pub const INTS: Constraint =
    Is("a signless integer, or a 1-D vector of them", |cx, ty| lane_type(cx, ty).is_signless(cx));
pub const FLOATS: Constraint =
    Is("a float that LLVM has, or a 1-D vector of them", |cx, ty| is_float(cx, lane_type(cx, ty)));
pub const POINTERS: Constraint =
    Is("an LLVM pointer, or a 1-D vector of them", |cx, ty| is_pointer(cx, lane_type(cx, ty)));
pub const ANY_VECTOR: Constraint = Is("a 1-D vector of a type that LLVM has", is_vector);
pub const MASK: Constraint =
    Is("a 1-D vector of i1", |cx, ty| is_vector(cx, ty) && lane_type(cx, ty) == Type::I1);
pub const INT_VECTOR: Constraint =
    Is("a 1-D vector of signless integers", |cx, ty| is_vector(cx, ty) && lane_type(cx, ty).is_signless(cx));
pub const FLOAT_VECTOR: Constraint =
    Is("a 1-D vector of floats", |cx, ty| is_vector(cx, ty) && is_float(cx, lane_type(cx, ty)));
pub const POINTER_VECTOR: Constraint =
    Is("a 1-D vector of LLVM pointers", |cx, ty| is_vector(cx, ty) && is_pointer(cx, lane_type(cx, ty)));
