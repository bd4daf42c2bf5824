//! Properties: the attributes that belong to an op's definition, each read as a Rust value.

use std::any::TypeId;
use std::marker::PhantomData;

use super::{EnumDef, Slot};
use crate::{AffineMap, Attr, AttrData, AttrDef, Context, IntegerSet, Name, NamedAttr, Type};

#[derive(Clone, Copy, Debug)]
pub struct PropDef {
    /// The name in the definition and in its template.
    pub name: &'static str,
    /// The name in MLIR text.
    pub label: &'static str,
    pub presence: Presence,
    pub kind: &'static PropKind,
    /// The [`PropType`] that reads it.
    pub reader: TypeId,
}

#[derive(Clone, Copy, Debug)]
pub enum Presence {
    One,
    Maybe,
    /// An empty slot means the default, which the generic form prints.
    Defaulted(fn(&Context) -> Attr),
    /// An empty slot means the default, which both forms print.
    Shown(fn(&Context) -> Attr),
    /// An empty slot means the default, which no form prints.
    Implied(fn(&Context) -> Attr),
}

impl PropDef {
    pub const fn new<K: PropType>(name: &'static str, presence: Presence) -> Self {
        Self { name, label: name, presence, kind: K::KIND, reader: TypeId::of::<K>() }
    }

    pub fn default(&self, cx: &Context) -> Option<Attr> {
        match self.presence {
            Presence::Defaulted(default) | Presence::Shown(default) | Presence::Implied(default) => {
                Some(default(cx))
            }
            _ => None,
        }
    }

    /// What a record stores for a field, so that equal records are one attribute: a default only if it is shown.
    pub fn in_record(&self, cx: &Context, value: Option<Attr>) -> Option<Attr> {
        match self.presence {
            Presence::Shown(default) => value.or_else(|| Some(default(cx))),
            _ => value.filter(|_| self.is_worth_printing(cx, value)),
        }
    }

    /// Whether the slot holds something other than the default.
    pub fn is_worth_printing(&self, cx: &Context, value: Option<Attr>) -> bool {
        value.is_some() && value != self.default(cx)
    }
}

#[derive(Debug)]
pub struct PropKind {
    /// Follows "must be" in a message.
    pub description: &'static str,
    pub form: Form,
    pub accepts: fn(&Context, Attr) -> bool,
}

/// How a property is spelt where a template or a record names it.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// As any attribute is.
    Attribute,
    /// Not at all: it is set by the words around it.
    Unit,
    /// A number without its type.
    Number(Type),
    /// The same, which may also be written with the names that these enums give it.
    NamedNumber(Type, &'static [&'static EnumDef]),
    /// A string, which no `: type` follows.
    String,
    /// A string, without its quotes if it is one word.
    Keyword,
    /// A string as `@name`.
    SymbolName,
    Type,
    /// A dense array as `[1, 2]`.
    List(Type),
    /// An array of a dialect's attributes as `#a, #b`, with no brackets. Given their kind, they may be short.
    Several(Option<&'static PropKind>),
    /// A case, without the name of the attribute.
    Enum(&'static EnumDef),
    /// A dialect's attribute, without its name.
    Dialect(&'static AttrDef),
}

/// A kind of property, and the Rust value that stands for it. [`crate::prop_types!`] writes these.
pub trait PropType: 'static {
    type Value<'a>: Copy;
    const KIND: &'static PropKind;
    fn read(cx: &Context, attr: Attr) -> Option<Self::Value<'_>>;
    /// `None` leaves the slot empty, as a unit property that is false does.
    fn write(cx: &Context, value: Self::Value<'_>) -> Option<Attr>;
}

/// The slot of a property whose kind is `K`.
pub struct Prop<K>(pub u8, pub PhantomData<K>);

impl<K> Clone for Prop<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Prop<K> {}

impl<K> From<Prop<K>> for Slot {
    fn from(prop: Prop<K>) -> Slot {
        Slot::Prop(prop.0)
    }
}

/// Defines kinds of property: `Name: Value = description, form, read, write;`.
#[macro_export]
macro_rules! prop_types {
    ($($(#[$doc:meta])* $name:ident: $value:ty = $description:expr, $form:expr, $read:expr, $write:expr;)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl $crate::def::PropType for $name {
            type Value<'a> = $value;
            const KIND: &'static $crate::def::PropKind = &$crate::def::PropKind {
                description: $description,
                form: $form,
                accepts: |cx, attr| Self::read(cx, attr).is_some(),
            };

            #[inline]
            fn read<'a>(cx: &'a $crate::Context, attr: $crate::Attr) -> Option<Self::Value<'a>> {
                let read: fn(&'a $crate::Context, $crate::Attr) -> Option<Self::Value<'a>> = $read;
                read(cx, attr)
            }

            fn write<'a>(cx: &$crate::Context, value: Self::Value<'a>) -> Option<$crate::Attr> {
                let write: fn(&$crate::Context, Self::Value<'a>) -> _ = $write;
                Into::into(write(cx, value))
            }
        }
    )*};
}

/// Defines kinds that are spelt and read as another is: `Name = Other;`.
///
/// A property that means the same on ops of several definitions gets one, and [`crate::Op::prop_of`] finds it by that.
#[macro_export]
macro_rules! shared_props {
    ($($(#[$doc:meta])* $name:ident = $like:ty;)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl $crate::def::PropType for $name {
            type Value<'a> = <$like as $crate::def::PropType>::Value<'a>;
            const KIND: &'static $crate::def::PropKind = <$like as $crate::def::PropType>::KIND;

            #[inline]
            fn read(cx: &$crate::Context, attr: $crate::Attr) -> Option<Self::Value<'_>> {
                <$like as $crate::def::PropType>::read(cx, attr)
            }

            fn write(cx: &$crate::Context, value: Self::Value<'_>) -> Option<$crate::Attr> {
                <$like as $crate::def::PropType>::write(cx, value)
            }
        }
    )*};
}

/// The value of an integer attribute of exactly this type.
pub fn int_of_type(cx: &Context, attr: Attr, ty: Type) -> Option<i64> {
    attr.as_int(cx).filter(|_| attr.ty(cx) == Some(ty))
}

/// The items of an array attribute, if each of them passes the test.
pub fn array_of(cx: &Context, attr: Attr, test: impl Fn(Attr) -> bool) -> Option<&[Attr]> {
    attr.as_array(cx).filter(|items| items.iter().all(|&item| test(item)))
}

prop_types! {
    AnyAttr: Attr = "an attribute", Form::Attribute, |_, attr| Some(attr), |_, attr| attr;
    TypedAttr: Attr = "an attribute with a type", Form::Attribute,
        |cx, attr| attr.ty(cx).and(Some(attr)), |_, attr| attr;
    /// Declared as `Flag(Unit)`, and read as a `bool`.
    Unit: bool = "a unit attribute", Form::Unit,
        |_, attr| (attr == Attr::UNIT).then_some(true), |_, set| set.then_some(Attr::UNIT);
    Bool: bool = "true or false", Form::Attribute, |_, attr| attr.as_bool(), |_, value| Attr::from_bool(value);
    /// A boolean that may also be written as a number.
    Bit: bool = "an i1", Form::Number(Type::I1), Bool::read, Bool::write;
    Int8: i64 = "an i8", Form::Number(Type::I8),
        |cx, attr| int_of_type(cx, attr, Type::I8), |cx, value| cx.int(Type::I8, value);
    Int16: i64 = "an i16", Form::Number(Type::I16),
        |cx, attr| int_of_type(cx, attr, Type::I16), |cx, value| cx.int(Type::I16, value);
    Int32: i64 = "an i32", Form::Number(Type::I32),
        |cx, attr| int_of_type(cx, attr, Type::I32), |cx, value| cx.int(Type::I32, value);
    Int64: i64 = "an i64", Form::Number(Type::I64),
        |cx, attr| int_of_type(cx, attr, Type::I64), |cx, value| cx.int(Type::I64, value);
    Index: i64 = "an index", Form::Number(Type::INDEX),
        |cx, attr| int_of_type(cx, attr, Type::INDEX), |cx, value| cx.int(Type::INDEX, value);
    Alignment: i64 = "an i64 that is a power of two", Form::Number(Type::I64),
        |cx, attr| Int64::read(cx, attr).filter(|&bytes| bytes > 0 && bytes.count_ones() == 1), Int64::write;
    Str: Name = "a string", Form::String,
        |cx, attr| attr.as_name(cx), |cx, name| cx.attr(AttrData::String(name));
    /// The name that an op defines.
    SymbolName: Name = "a string", Form::SymbolName, Str::read, Str::write;
    /// A reference to a symbol in the nearest symbol table.
    FlatSymbol: Name = "a symbol such as @name", Form::Attribute,
        |cx, attr| attr.as_symbol(cx).filter(|path| path.len() == 1).map(|path| path[0]),
        |cx, name| cx.symbol(&[name]);
    Symbol: &'a [Name] = "a symbol", Form::Attribute, |cx, attr| attr.as_symbol(cx), |cx, path| cx.symbol(path);
    AnyType: Type = "a type", Form::Type, |cx, attr| attr.as_type(cx), |cx, ty| cx.type_attr(ty);
    Signature: Type = "a function type", Form::Type,
        |cx, attr| attr.as_type(cx).filter(|ty| ty.as_function(cx).is_some()), AnyType::write;
    I32Array: &'a [i64] = "an array<i32>", Form::List(Type::I32),
        |cx, attr| attr.as_dense_array(cx, Type::I32), |cx, values| cx.dense_array(Type::I32, values);
    I64Array: &'a [i64] = "an array<i64>", Form::List(Type::I64),
        |cx, attr| attr.as_dense_array(cx, Type::I64), |cx, values| cx.dense_array(Type::I64, values);
    Array: &'a [Attr] = "an array", Form::Attribute, |cx, attr| attr.as_array(cx), |cx, items| cx.array(items);
    Dict: &'a [NamedAttr] = "a dictionary", Form::Attribute,
        |cx, attr| attr.as_dict(cx), |cx, entries| cx.dict(entries);
    /// One dictionary for each argument or result of a function.
    Dicts: &'a [Attr] = "an array of dictionaries", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| item.as_dict(cx).is_some()), Array::write;
    Map: &'a AffineMap = "an affine map", Form::Attribute,
        |cx, attr| attr.as_affine_map(cx), |cx, map| cx.affine_map(map.clone());
    Set: &'a IntegerSet = "an affine set", Form::Attribute,
        |cx, attr| attr.as_integer_set(cx), |cx, set| cx.attr(AttrData::IntegerSet(Box::new(set.clone())));
}

shared_props! {
    /// The `sym_visibility` of a symbol.
    SymbolVisibility = Str;
    /// The `arg_attrs` of a function or a call.
    ArgumentAttrs = Dicts;
    /// Likewise its `res_attrs`.
    ResultAttrs = Dicts;
    /// The promise that a division or a shift loses no bits.
    IsExact = Unit;
}
