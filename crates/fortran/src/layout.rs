//! What FIR's types are in LLVM. The layout in memory is flang's, so that a host can pass its own data.

use lowtide_ir::{Attr, Context, Type, TypeData, Types, element_count};
use lowtide_lower::size_and_alignment;
use lowtide_targets::llvm::{self, StructForm, StructType};

use crate::fir::types::{self, Record};

/// The fields of a descriptor that device code uses.
pub const BASE: i32 = 0;
pub const ELEMENT_SIZE: i32 = 1;
/// For each dimension: the lower bound, the extent, and the stride in bytes.
pub const DIMENSIONS: i32 = 7;

/// A box is the address of a descriptor, and a shape is its numbers.
pub fn value_type(cx: &Context, ty: Type) -> Option<Type> {
    let numbers = |count: i64| Some(llvm::array(cx, count as u64, Type::I64));
    match &cx[ty] {
        _ if types::is_box(cx, ty) => Some(llvm::pointer(cx, 0)),
        TypeData::Dialect(data) if [&types::SHAPE, &types::SHIFT].contains(&data.def) => {
            numbers(data.numbers[0])
        }
        TypeData::Dialect(data) if *data.def == types::SHAPE_SHIFT => numbers(2 * data.numbers[0]),
        // Rules read these from the ops that make them.
        TypeData::Dialect(data) if [&types::SLICE, &types::FIELD, &types::SCOPE].contains(&data.def) => {
            numbers(0)
        }
        _ => storage_type(cx, ty),
    }
}

/// The type that a variable has in memory, if its size is known. An array of any rank is one row.
pub fn storage_type(cx: &Context, ty: Type) -> Option<Type> {
    let structure = |fields: &[Type], is_packed| {
        let fields: Types = fields.iter().map(|&field| storage_type(cx, field)).collect::<Option<_>>()?;
        let form = if is_packed { StructForm::Packed } else { StructForm::Plain };
        Some(StructType { name: None, form, fields: &fields }.intern(cx))
    };
    let of_kind = |kind: i64| matches!(kind, 1 | 2 | 4 | 8 | 16).then(|| cx.int_type(8 * kind as u32));
    match &cx[ty] {
        TypeData::Index => Some(Type::I64),
        TypeData::Int(width @ 1..=128, _) => Some(cx.int_type(*width)),
        TypeData::Complex(part) => structure(&[*part; 2], false),
        TypeData::Tuple(fields) => structure(fields, false),
        TypeData::Function(_) => Some(llvm::pointer(cx, 0)),
        _ if types::pointee(cx, ty).is_some() => Some(llvm::pointer(cx, 0)),
        _ if types::is_box(cx, ty) => descriptor_type(cx, ty),
        TypeData::Dialect(data) if *data.def == types::ARRAY => {
            Some(llvm::array(cx, element_count(&data.numbers)? as u64, storage_type(cx, data.types[0])?))
        }
        TypeData::Dialect(data) if *data.def == types::CHAR => {
            Some(llvm::array(cx, data.numbers[1].try_into().ok()?, of_kind(data.numbers[0])?))
        }
        TypeData::Dialect(data) if [&types::LOGICAL, &types::INT, &types::UNSIGNED].contains(&data.def) => {
            of_kind(data.numbers[0])
        }
        _ => match Record::of(cx, ty) {
            Some(record) => structure(record.components, record.is_packed),
            None => (llvm::is_float(cx, ty) || llvm::is_pointer(cx, ty)).then_some(ty),
        },
    }
}

/// `CFI_cdesc_t`. That of a derived type ends with the address of its type table and a length parameter.
fn descriptor_type(cx: &Context, ty: Type) -> Option<Type> {
    let described = types::boxed(cx, ty).filter(|&described| !types::has_assumed_rank(cx, described))?;
    let (sizes, element) = types::sizes_and_element(cx, described);
    let pointer = llvm::pointer(cx, 0);
    let mut fields = vec![pointer, Type::I64, Type::I32, Type::I8, Type::I8, Type::I8, Type::I8];
    fields.push(llvm::array(cx, 3 * sizes.len() as u64, Type::I64));
    if Record::of(cx, element).is_some() || element == Type::NONE {
        fields.extend([pointer, Type::I64]);
    }
    Some(llvm::structure(cx, &fields))
}

/// The bytes that a variable takes, and their alignment.
pub fn measure(cx: &Context, ty: Type) -> Option<(u64, u64)> {
    Some(size_and_alignment(cx, storage_type(cx, ty)?))
}

/// The types of the members of a record, a tuple or a complex number.
pub fn members(cx: &Context, ty: Type) -> Option<Types> {
    match &cx[ty] {
        TypeData::Complex(part) => Some([*part; 2][..].into()),
        TypeData::Tuple(fields) => Some(fields.clone()),
        _ => Record::of(cx, ty).map(|record| record.components.into()),
    }
}

/// The position in storage order of the element with these subscripts, which start at 0.
pub fn linear_index(sizes: &[i64], subscripts: &[i64]) -> Option<i64> {
    let add = |outer: i64, (&size, &at): (&i64, &i64)| {
        outer.checked_mul(size).filter(|_| (0..size).contains(&at))?.checked_add(at)
    };
    sizes.iter().zip(subscripts).rev().try_fold(0, add).filter(|_| sizes.len() == subscripts.len())
}

/// Follows the position of `fir.insert_value`. Gives the same position in the storage type, and the type there.
pub fn locate(cx: &Context, mut ty: Type, mut position: &[Attr]) -> Option<(Vec<i64>, Type)> {
    let mut indices = Vec::new();
    while let Some(&step) = position.first() {
        let (sizes, element) = types::sizes_and_element(cx, ty);
        let (index, member, steps) = if let Some(name) = step.as_name(cx) {
            let record = Record::of(cx, ty)?;
            record.position(cx, name).map(|index| (index as i64, record.components[index], 2))?
        } else if !sizes.is_empty() {
            let subscripts: Vec<_> =
                position.get(..sizes.len())?.iter().filter_map(|at| at.as_int(cx)).collect();
            (linear_index(sizes, &subscripts)?, element, sizes.len())
        } else {
            let index = step.as_int(cx)?;
            let character = || llvm::member(cx, storage_type(cx, ty)?, index);
            (
                index,
                members(cx, ty).map_or_else(character, |members| members.get(index as usize).copied())?,
                1,
            )
        };
        indices.push(index);
        (ty, position) = (member, position.get(steps..)?);
    }
    Some((indices, ty))
}
