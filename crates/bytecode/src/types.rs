//! The builtin dialect's encoding of types. It admits what the parser does, and gives each type the same form.

use lowtide_ir::number::FloatFormat;
use lowtide_ir::{
    Attr, AttrData, DYNAMIC, Dims, FunctionType, Loc, Result, Signedness, TensorType, Type, TypeData, Types,
    VectorType, bail, ensure, limits,
};

use crate::cursor::Cursor;
use crate::tables::Tables;

mod code {
    pub const INTEGER: u64 = 0;
    pub const INDEX: u64 = 1;
    pub const FUNCTION: u64 = 2;
    pub const FIRST_FLOAT: u64 = 3;
    pub const LAST_FLOAT: u64 = 8;
    pub const COMPLEX: u64 = 9;
    pub const MEMREF: u64 = 10;
    pub const MEMREF_IN_SPACE: u64 = 11;
    pub const NONE: u64 = 12;
    pub const TENSOR: u64 = 13;
    pub const ENCODED_TENSOR: u64 = 14;
    pub const TUPLE: u64 = 15;
    pub const UNRANKED_MEMREF: u64 = 16;
    pub const UNRANKED_MEMREF_IN_SPACE: u64 = 17;
    pub const UNRANKED_TENSOR: u64 = 18;
    pub const VECTOR: u64 = 19;
    pub const SCALABLE_VECTOR: u64 = 20;
}

const FLOATS: [FloatFormat; 6] = [
    FloatFormat::BF16,
    FloatFormat::F16,
    FloatFormat::F32,
    FloatFormat::F64,
    FloatFormat::F80,
    FloatFormat::F128,
];

impl Tables<'_> {
    pub fn builtin_type(&mut self, at: &mut Cursor<'_>) -> Result<Type> {
        let code = at.number()?;
        let data = match code {
            code::INTEGER => integer(at)?,
            code::INDEX => TypeData::Index,
            code::NONE => TypeData::None,
            code::FIRST_FLOAT..=code::LAST_FLOAT => {
                TypeData::Float(FLOATS[(code - code::FIRST_FLOAT) as usize])
            }
            code::FUNCTION => {
                TypeData::Function(FunctionType { inputs: self.types(at)?, results: self.types(at)? })
            }
            code::TUPLE => TypeData::Tuple(self.types(at)?),
            code::COMPLEX => TypeData::Complex(
                self.element(at, |data| matches!(data, TypeData::Int(..) | TypeData::Float(_)))?,
            ),
            code::VECTOR | code::SCALABLE_VECTOR => self.vector(at, code == code::SCALABLE_VECTOR)?,
            code::TENSOR | code::ENCODED_TENSOR | code::UNRANKED_TENSOR => {
                let encoding = (code == code::ENCODED_TENSOR).then(|| self.attr(at)).transpose()?;
                let shape = (code != code::UNRANKED_TENSOR).then(|| shape(at)).transpose()?;
                TypeData::Tensor(TensorType { shape, element: self.element(at, suits_tensor)?, encoding })
            }
            code::MEMREF | code::MEMREF_IN_SPACE => return self.memref(at, code == code::MEMREF_IN_SPACE),
            code::UNRANKED_MEMREF | code::UNRANKED_MEMREF_IN_SPACE => {
                let space = self.space(at, code == code::UNRANKED_MEMREF_IN_SPACE)?;
                TypeData::UnrankedMemRef { element: self.element(at, suits_memref)?, space }
            }
            _ => bail!(at, "no builtin type has the code {code}"),
        };
        Ok(self.cx.ty(data))
    }

    fn types(&mut self, at: &mut Cursor<'_>) -> Result<Types> {
        at.list(|at| self.ty(at))
    }

    fn element(&mut self, at: &mut Cursor<'_>, is_allowed: fn(&TypeData) -> bool) -> Result<Type> {
        let ty = self.ty(at)?;
        ensure!(is_allowed(&self.cx[ty]), at, "this type cannot hold '{}'", ty.show(self.cx));
        Ok(ty)
    }

    fn vector(&mut self, at: &mut Cursor<'_>, is_scalable: bool) -> Result<TypeData> {
        let flags: Vec<bool> = if is_scalable { at.list(Cursor::bool)? } else { Vec::new() };
        let shape = shape(at)?;
        ensure!(shape.len() <= 64, Loc::UNKNOWN, "a vector has more than the limit of 64 dimensions");
        ensure!(shape.iter().all(|&size| size > 0), at, "the sizes of a vector must be positive");
        ensure!(!is_scalable || flags.len() == shape.len(), at, "a vector has two ranks");
        let scalable = flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag));
        Ok(TypeData::Vector(VectorType { shape, element: self.element(at, suits_vector)?, scalable }))
    }

    fn memref(&mut self, at: &mut Cursor<'_>, has_space: bool) -> Result<Type> {
        let space = self.space(at, has_space)?;
        let shape = shape(at)?;
        let element = self.element(at, suits_memref)?;
        let layout = self.attr(at)?;
        let rank = match &self.cx[layout] {
            AttrData::Strided { strides, .. } => strides.len(),
            AttrData::AffineMap(map) => map.dims as usize,
            _ => bail!(
                Loc::UNKNOWN,
                "the layout {} is neither strided nor an affine map",
                layout.show(self.cx)
            ),
        };
        ensure!(rank == shape.len(), at, "a layout is for another rank");
        Ok(self.cx.memref_type(&shape, element, Some(layout), space))
    }

    fn space(&mut self, at: &mut Cursor<'_>, is_there: bool) -> Result<Option<Attr>> {
        use AttrData::{Dialect, Dict, Enum, Int, Opaque, String};
        let Some(space) = is_there.then(|| self.attr(at)).transpose()? else { return Ok(None) };
        let is_space =
            matches!(self.cx[space], Int(..) | String(_) | Dict(_) | Enum(..) | Dialect(..) | Opaque(..));
        ensure!(is_space, at, "expected a memory space");
        Ok(Some(space).filter(|space| space.as_int(self.cx) != Some(0)))
    }
}

fn integer(at: &mut Cursor<'_>) -> Result<TypeData> {
    let packed = at.number()?;
    let signedness =
        *at.entry(&[Signedness::Signless, Signedness::Signed, Signedness::Unsigned], packed & 3, "sign")?;
    let limit = limits::INTEGER_BITS;
    ensure!(
        packed >> 2 <= limit.into(),
        Loc::UNKNOWN,
        "an integer type is wider than the limit of {limit} bits"
    );
    Ok(TypeData::Int((packed >> 2) as u32, signedness))
}

fn shape(at: &mut Cursor<'_>) -> Result<Dims> {
    let shape: Dims = at.list(Cursor::signed)?;
    ensure!(shape.iter().all(|&size| size >= 0 || size == DYNAMIC), at, "a size is negative");
    Ok(shape)
}

fn suits_vector(data: &TypeData) -> bool {
    matches!(data, TypeData::Index | TypeData::Int(..) | TypeData::Float(_) | TypeData::Dialect(_))
}

fn suits_tensor(data: &TypeData) -> bool {
    suits_vector(data) || matches!(data, TypeData::Complex(_) | TypeData::Vector(_) | TypeData::Opaque(_))
}

fn suits_memref(data: &TypeData) -> bool {
    !matches!(data, TypeData::None | TypeData::Function(_) | TypeData::Tensor(_) | TypeData::Tuple(_))
}
