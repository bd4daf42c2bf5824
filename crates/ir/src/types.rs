//! Interned types, and the questions that verifiers and rules ask of them.

use std::fmt::{self, Display};
use std::num::NonZeroU32;

use smallvec::{SmallVec, smallvec};

use crate::number::FloatFormat;
use crate::{Attr, AttrData, Context, Name};

/// Stands for a size, stride or offset that is only known at run time.
pub const DYNAMIC: i64 = i64::MIN;

pub type Dims = SmallVec<[i64; 4]>;
pub type Types = SmallVec<[Type; 4]>;

/// Ids vary from run to run, so types have no order.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Type(pub(crate) NonZeroU32);

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum TypeData {
    Index,
    None,
    Int(u32, Signedness),
    Float(FloatFormat),
    Complex(Type),
    Tuple(Types),
    Function(FunctionType),
    Vector(VectorType),
    Tensor(TensorType),
    MemRef(MemRefType),
    UnrankedMemRef {
        element: Type,
        space: Option<Attr>,
    },
    Dialect(DialectType),
    /// A type of a dialect that is not registered: its text after the `!`.
    Opaque(Name),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct FunctionType {
    pub inputs: Types,
    pub results: Types,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct VectorType {
    pub shape: Dims,
    pub element: Type,
    /// Bit `n` is set if dimension `n` is scalable.
    pub scalable: u64,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct TensorType {
    /// `None` if the tensor is unranked.
    pub shape: Option<Dims>,
    pub element: Type,
    pub encoding: Option<Attr>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct MemRefType {
    pub shape: Dims,
    pub element: Type,
    /// A strided layout or an affine map. `None` is the identity.
    pub layout: Option<Attr>,
    pub space: Option<Attr>,
}

/// A kind of type that a dialect defines, compared by address.
#[derive(Debug)]
pub struct TypeDef {
    /// The name after the `!`, such as `llvm.ptr`.
    pub name: &'static str,
}
crate::compared_by_address!(TypeDef);

/// The dialect decides what the parameters mean.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct DialectType {
    pub def: &'static TypeDef,
    pub types: Types,
    pub numbers: SmallVec<[i64; 2]>,
    pub attrs: SmallVec<[Attr; 2]>,
}

macro_rules! well_known_types {
    ($($id:literal $name:ident = $data:expr;)*) => {
        impl Type {
            $(pub const $name: Type = Type(NonZeroU32::new($id).unwrap());)*
        }

        impl Context {
            pub(crate) fn intern_well_known_types(&self) {
                $(assert_eq!(self.ty($data), Type::$name);)*
            }
        }
    };
}

well_known_types! {
    1 INDEX = TypeData::Index;
    2 NONE = TypeData::None;
    3 I1 = TypeData::Int(1, Signedness::Signless);
    4 I8 = TypeData::Int(8, Signedness::Signless);
    5 I16 = TypeData::Int(16, Signedness::Signless);
    6 I32 = TypeData::Int(32, Signedness::Signless);
    7 I64 = TypeData::Int(64, Signedness::Signless);
    8 F16 = TypeData::Float(FloatFormat::F16);
    9 BF16 = TypeData::Float(FloatFormat::BF16);
    10 F32 = TypeData::Float(FloatFormat::F32);
    11 F64 = TypeData::Float(FloatFormat::F64);
}

impl Context {
    #[inline]
    pub fn int_type(&self, width: u32) -> Type {
        match width {
            1 => Type::I1,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            _ => self.ty(TypeData::Int(width, Signedness::Signless)),
        }
    }

    pub fn vector_type(&self, shape: &[i64], element: Type) -> Type {
        self.ty(TypeData::Vector(VectorType { shape: shape.into(), element, scalable: 0 }))
    }

    pub fn function_type(&self, inputs: &[Type], results: &[Type]) -> Type {
        self.ty(TypeData::Function(FunctionType { inputs: inputs.into(), results: results.into() }))
    }

    /// An identity layout and memory space 0 are dropped, so that each type has one spelling.
    pub fn memref_type(
        &self,
        shape: &[i64],
        element: Type,
        layout: Option<Attr>,
        space: Option<Attr>,
    ) -> Type {
        let layout = layout.filter(|layout| !layout.as_affine_map(self).is_some_and(|map| map.is_identity()));
        let space = space.filter(|space| space.as_int(self) != Some(0));
        self.ty(TypeData::MemRef(MemRefType { shape: shape.into(), element, layout, space }))
    }

    pub fn dialect_type(
        &self,
        def: &'static TypeDef,
        types: &[Type],
        numbers: &[i64],
        attrs: &[Attr],
    ) -> Type {
        let types = types.into();
        let numbers = numbers.into();
        let attrs = attrs.into();
        self.ty(TypeData::Dialect(DialectType { def, types, numbers, attrs }))
    }
}

impl Type {
    /// A small number that suits a dense side table.
    #[inline]
    pub fn index(self) -> usize {
        self.0.get() as usize
    }

    /// The type as MLIR spells it, for a message.
    pub fn show(self, cx: &Context) -> impl Display {
        fmt::from_fn(move |f| f.write_str(&cx.catalog.type_text(cx, self)))
    }

    #[inline]
    pub fn int_width(self, cx: &Context) -> Option<u32> {
        match cx[self] {
            TypeData::Int(width, _) => Some(width),
            _ => None,
        }
    }

    #[inline]
    pub fn float_format(self, cx: &Context) -> Option<FloatFormat> {
        match cx[self] {
            TypeData::Float(format) => Some(format),
            _ => None,
        }
    }

    /// The width of an integer or a float. An index counts as 64 bits, which is how its constants are held.
    #[inline]
    pub fn bit_width(self, cx: &Context) -> Option<u32> {
        match cx[self] {
            TypeData::Index => Some(64),
            TypeData::Int(width, _) => Some(width),
            TypeData::Float(format) => Some(format.width()),
            _ => None,
        }
    }

    #[inline]
    pub fn is_int(self, cx: &Context) -> bool {
        matches!(cx[self], TypeData::Int(..))
    }

    #[inline]
    pub fn is_signless(self, cx: &Context) -> bool {
        matches!(cx[self], TypeData::Int(_, Signedness::Signless))
    }

    #[inline]
    pub fn is_unsigned(self, cx: &Context) -> bool {
        matches!(cx[self], TypeData::Int(_, Signedness::Unsigned))
    }

    pub fn is_int_or_index(self, cx: &Context) -> bool {
        matches!(cx[self], TypeData::Int(..) | TypeData::Index)
    }

    #[inline]
    pub fn is_float(self, cx: &Context) -> bool {
        matches!(cx[self], TypeData::Float(_))
    }

    #[inline]
    pub fn is_vector(self, cx: &Context) -> bool {
        matches!(cx[self], TypeData::Vector(_))
    }

    #[inline]
    pub fn is_tensor(self, cx: &Context) -> bool {
        matches!(cx[self], TypeData::Tensor(_))
    }

    /// Whether this is a memref, ranked or not.
    #[inline]
    pub fn is_memref(self, cx: &Context) -> bool {
        matches!(cx[self], TypeData::MemRef(_) | TypeData::UnrankedMemRef { .. })
    }

    #[inline]
    pub fn as_vector(self, cx: &Context) -> Option<&VectorType> {
        match &cx[self] {
            TypeData::Vector(vector) => Some(vector),
            _ => None,
        }
    }

    #[inline]
    pub fn as_memref(self, cx: &Context) -> Option<&MemRefType> {
        match &cx[self] {
            TypeData::MemRef(memref) => Some(memref),
            _ => None,
        }
    }

    pub fn as_function(self, cx: &Context) -> Option<&FunctionType> {
        match &cx[self] {
            TypeData::Function(function) => Some(function),
            _ => None,
        }
    }

    #[inline]
    pub fn as_dialect<'a>(self, cx: &'a Context, def: &TypeDef) -> Option<&'a DialectType> {
        match &cx[self] {
            TypeData::Dialect(ty) if ty.def == def => Some(ty),
            _ => None,
        }
    }

    /// The element type of a vector, tensor or memref. Any other type is its own element.
    #[inline]
    pub fn element(self, cx: &Context) -> Type {
        match cx[self] {
            TypeData::Vector(VectorType { element, .. })
            | TypeData::Tensor(TensorType { element, .. })
            | TypeData::MemRef(MemRefType { element, .. })
            | TypeData::UnrankedMemRef { element, .. } => element,
            _ => self,
        }
    }

    /// The sizes of a vector, a ranked tensor or a ranked memref.
    pub fn ranked_shape(self, cx: &Context) -> Option<&[i64]> {
        match &cx[self] {
            TypeData::Vector(VectorType { shape, .. })
            | TypeData::Tensor(TensorType { shape: Some(shape), .. })
            | TypeData::MemRef(MemRefType { shape, .. }) => Some(shape),
            _ => None,
        }
    }

    /// Like [`Self::ranked_shape`], but empty for any other type.
    pub fn shape(self, cx: &Context) -> &[i64] {
        self.ranked_shape(cx).unwrap_or_default()
    }

    pub fn rank(self, cx: &Context) -> usize {
        self.shape(cx).len()
    }

    pub fn memory_space(self, cx: &Context) -> Option<Attr> {
        match cx[self] {
            TypeData::MemRef(MemRefType { space, .. }) | TypeData::UnrankedMemRef { space, .. } => space,
            _ => None,
        }
    }

    /// The same container with another element type, or that type itself if this is no container.
    pub fn with_element(self, cx: &Context, element: Type) -> Type {
        cx.ty(match &cx[self] {
            TypeData::Vector(vector) => TypeData::Vector(VectorType { element, ..vector.clone() }),
            TypeData::Tensor(tensor) => TypeData::Tensor(TensorType { element, ..tensor.clone() }),
            TypeData::MemRef(memref) => TypeData::MemRef(MemRefType { element, ..memref.clone() }),
            &TypeData::UnrankedMemRef { space, .. } => TypeData::UnrankedMemRef { element, space },
            _ => return element,
        })
    }
}

/// The product of the sizes, if they are all static and it fits.
pub fn element_count(shape: &[i64]) -> Option<i64> {
    shape.iter().try_fold(1i64, |count, &size| if size < 0 { None } else { count.checked_mul(size) })
}

impl MemRefType {
    /// The strides and the offset, in elements, or `None` if the layout is not strided.
    pub fn strides_and_offset(&self, cx: &Context) -> Option<(Dims, i64)> {
        match self.layout.map(|layout| &cx[layout]) {
            None => Some((self.row_major_strides(), 0)),
            Some(AttrData::Strided { strides, offset }) => Some((strides.clone(), *offset)),
            Some(AttrData::AffineMap(map)) => map.as_strides(),
            Some(_) => None,
        }
    }

    /// Whether the layout is the identity, even if it is spelt `strided<[1]>`.
    pub fn has_identity_layout(&self, cx: &Context) -> bool {
        self.layout.is_none_or(
            |layout| matches!(&cx[layout], AttrData::Strided { strides, offset: 0 } if strides[..] == [1]),
        )
    }

    /// The strides that the identity layout gives this shape.
    pub fn row_major_strides(&self) -> Dims {
        let mut strides: Dims = smallvec![1; self.shape.len()];
        for inner in (1..strides.len()).rev() {
            strides[inner - 1] = element_count(&[strides[inner], self.shape[inner]]).unwrap_or(DYNAMIC);
        }
        strides
    }
}
