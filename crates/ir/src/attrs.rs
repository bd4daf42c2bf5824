//! Interned attributes: the constant data that ops carry.

use std::fmt::{self, Display};
use std::num::NonZeroU32;

use bstr::BStr;
use smallvec::SmallVec;

use crate::def::{EnumDef, PropDef};
use crate::number::{Bits, Int};
use crate::{AffineMap, Context, Dense, Dims, IntegerSet, Location, Name, Type};

/// Ids vary from run to run, so attributes have no order.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Attr(pub(crate) NonZeroU32);

pub type NamedAttr = (Name, Attr);

/// `@outer::@inner`, outermost first. Never empty.
pub type SymbolPath = SmallVec<[Name; 4]>;

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum AttrData {
    Unit,
    /// The value is signed unless the type is unsigned, so `true` is -1.
    Int(Type, Int),
    Float(Type, Bits),
    String(Name),
    TypedString(Type, Name),
    Type(Type),
    Array(SmallVec<[Attr; 4]>),
    /// Sorted by name.
    Dict(SmallVec<[NamedAttr; 4]>),
    Symbol(SymbolPath),
    /// `array<i32: 1, 2>`. Floats are held as their bits.
    DenseArray(Type, Dims),
    Dense(Dense),
    DenseStrings(Type, Box<[Name]>),
    DenseResource(Type, Name),
    Sparse {
        ty: Type,
        indices: Attr,
        values: Attr,
    },
    AffineMap(Box<AffineMap>),
    IntegerSet(Box<IntegerSet>),
    Strided {
        strides: Dims,
        offset: i64,
    },
    Location(Location),
    /// Equal only to itself. The number is the one in the input.
    Distinct(u64, Attr),
    Enum(&'static EnumDef, u64),
    Dialect(&'static AttrDef, SmallVec<[Option<Attr>; 4]>),
    /// An attribute of a dialect that is not registered: its text after the `#`.
    Opaque(Name, Option<Type>),
}

/// A kind of attribute that a dialect defines, compared by address. See [`crate::records!`].
#[derive(Debug)]
pub struct AttrDef {
    /// The name after the `#`, such as `rocdl.target`.
    pub name: &'static str,
    pub fields: &'static [PropDef],
    /// If set, the printer gives each instance an alias that starts with this.
    pub alias: Option<&'static str>,
}
crate::compared_by_address!(AttrDef);

impl Context {
    pub(crate) fn intern_well_known_attrs(&self) {
        assert_eq!(self.attr(AttrData::Unit), Attr::UNIT);
        assert_eq!(self.int(Type::I1, 0), Attr::FALSE);
        assert_eq!(self.int(Type::I1, 1), Attr::TRUE);
        assert_eq!(self.location(Location::Unknown), Attr::UNKNOWN_LOCATION);
    }

    /// An integer or index attribute. The value wraps round to fit the type.
    pub fn int(&self, ty: Type, value: impl Into<Int>) -> Attr {
        let width = ty.bit_width(self).unwrap_or(64);
        self.attr(AttrData::Int(ty, value.into().wrap(width, !ty.is_unsigned(self))))
    }

    /// The value of the float type `ty` that is nearest to `value`.
    pub fn float(&self, ty: Type, value: f64) -> Attr {
        self.attr(AttrData::Float(ty, ty.float_format(self).map_or(0, |format| format.encode(value))))
    }

    /// An integer, index or float attribute with the given bits.
    pub fn scalar_from_bits(&self, ty: Type, bits: Bits) -> Attr {
        if ty.is_float(self) {
            self.attr(AttrData::Float(ty, bits))
        } else {
            self.int(ty, Int::from_bits(bits))
        }
    }

    pub fn string(&self, text: impl AsRef<[u8]>) -> Attr {
        self.attr(AttrData::String(self.name(text)))
    }

    pub fn type_attr(&self, ty: Type) -> Attr {
        self.attr(AttrData::Type(ty))
    }

    pub fn array(&self, items: &[Attr]) -> Attr {
        self.attr(AttrData::Array(items.into()))
    }

    /// Of several entries with one name, the last is kept.
    pub fn dict(&self, entries: &[NamedAttr]) -> Attr {
        let mut entries: SmallVec<[NamedAttr; 4]> = entries.iter().rev().copied().collect();
        entries.sort_by_key(|entry| &self[entry.0]);
        entries.dedup_by_key(|entry| entry.0);
        self.attr(AttrData::Dict(entries))
    }

    pub fn symbol(&self, path: &[Name]) -> Attr {
        self.attr(AttrData::Symbol(path.into()))
    }

    pub fn dense_array(&self, element: Type, values: &[i64]) -> Attr {
        self.attr(AttrData::DenseArray(element, values.into()))
    }

    pub fn affine_map(&self, map: AffineMap) -> Attr {
        self.attr(AttrData::AffineMap(Box::new(map)))
    }

    pub fn strided(&self, strides: &[i64], offset: i64) -> Attr {
        self.attr(AttrData::Strided { strides: strides.into(), offset })
    }

    pub fn dialect_attr(&self, def: &'static AttrDef, fields: &[Option<Attr>]) -> Attr {
        self.attr(AttrData::Dialect(def, fields.into()))
    }
}

/// Defines `Attr::as_x` methods, each of which answers for one variant.
macro_rules! variant_getters {
    ($($name:ident -> $result:ty { $pattern:pat => $value:expr })*) => {
        $(
            #[inline]
            pub fn $name(self, cx: &Context) -> Option<$result> {
                match &cx[self] {
                    $pattern => Some($value),
                    _ => None,
                }
            }
        )*
    };
}

impl Attr {
    pub const UNIT: Attr = Attr(NonZeroU32::new(1).unwrap());
    pub const FALSE: Attr = Attr(NonZeroU32::new(2).unwrap());
    pub const TRUE: Attr = Attr(NonZeroU32::new(3).unwrap());
    pub const UNKNOWN_LOCATION: Attr = Attr(NonZeroU32::new(4).unwrap());

    pub fn from_bool(value: bool) -> Attr {
        if value { Attr::TRUE } else { Attr::FALSE }
    }

    /// The attribute as MLIR spells it, for a message.
    pub fn show(self, cx: &Context) -> impl Display {
        fmt::from_fn(move |f| f.write_str(&cx.catalog.attr_text(cx, self)))
    }

    variant_getters! {
        as_int -> i64 { AttrData::Int(_, Int::Small(value)) => *value }
        as_wide_int -> &Int { AttrData::Int(_, value) => value }
        as_name -> Name { AttrData::String(name) => *name }
        as_type -> Type { AttrData::Type(ty) => *ty }
        as_array -> &[Attr] { AttrData::Array(items) => items }
        as_dict -> &[NamedAttr] { AttrData::Dict(entries) => entries }
        as_symbol -> &[Name] { AttrData::Symbol(path) => path }
        as_dense -> &Dense { AttrData::Dense(dense) => dense }
        as_affine_map -> &AffineMap { AttrData::AffineMap(map) => map }
        as_integer_set -> &IntegerSet { AttrData::IntegerSet(set) => set }
        as_location -> &Location { AttrData::Location(location) => location }
    }

    pub fn as_bool(self) -> Option<bool> {
        (self == Attr::TRUE || self == Attr::FALSE).then_some(self == Attr::TRUE)
    }

    pub fn as_str(self, cx: &Context) -> Option<&BStr> {
        Some(&cx[self.as_name(cx)?])
    }

    /// The value of a float, rounded if it is wider than `f64`.
    pub fn as_float(self, cx: &Context) -> Option<f64> {
        match cx[self] {
            AttrData::Float(ty, bits) => Some(ty.float_format(cx)?.decode(bits)),
            _ => None,
        }
    }

    /// The bits of a float, or of an integer of at most 128 bits, zero-extended.
    pub fn as_bits(self, cx: &Context) -> Option<Bits> {
        match &cx[self] {
            AttrData::Float(_, bits) => Some(*bits),
            AttrData::Int(ty, value) => value.to_bits(ty.bit_width(cx)?),
            _ => None,
        }
    }

    pub fn as_dense_array(self, cx: &Context, element: Type) -> Option<&[i64]> {
        match &cx[self] {
            AttrData::DenseArray(ty, values) if *ty == element => Some(values),
            _ => None,
        }
    }

    pub fn as_dialect<'a>(self, cx: &'a Context, def: &AttrDef) -> Option<&'a [Option<Attr>]> {
        match &cx[self] {
            AttrData::Dialect(known, fields) if *known == def => Some(fields),
            _ => None,
        }
    }

    /// The entry of a dictionary with this name.
    pub fn get(self, cx: &Context, name: &str) -> Option<Attr> {
        self.as_dict(cx)?.iter().find(|entry| cx[entry.0] == name).map(|entry| entry.1)
    }

    /// The type of a number, a typed string or a set of elements.
    pub fn ty(self, cx: &Context) -> Option<Type> {
        match cx[self] {
            AttrData::Int(ty, _)
            | AttrData::Float(ty, _)
            | AttrData::TypedString(ty, _)
            | AttrData::Dense(Dense { ty, .. })
            | AttrData::DenseStrings(ty, _)
            | AttrData::DenseResource(ty, _)
            | AttrData::Sparse { ty, .. }
            | AttrData::Opaque(_, Some(ty)) => Some(ty),
            _ => None,
        }
    }

    /// A number itself, or the one number that all the elements of a dense attribute hold.
    pub fn splat_value(self, cx: &Context) -> Option<Attr> {
        match &cx[self] {
            AttrData::Int(..) | AttrData::Float(..) => Some(self),
            AttrData::Dense(dense) if dense.is_splat(cx) => Some(dense.get(cx, 0)),
            _ => None,
        }
    }
}
