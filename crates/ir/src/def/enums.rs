//! Properties that are one of a list of words, or a set of flags.

use crate::{Attr, AttrData, Context, Type};

#[derive(Debug)]
pub struct EnumDef {
    pub spelling: Spelling,
    pub cases: &'static [(&'static str, u64)],
    /// What stands between flags. `None` if the cases exclude each other.
    pub separator: Option<&'static str>,
}
crate::compared_by_address!(EnumDef);

/// How a case is written as an attribute, and in a template.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Spelling {
    /// `2 : i64`, and `slt`.
    Integer(Type),
    /// `#gpu.address_space<global>`, and `<global>`.
    Bracketed(&'static str),
    /// `#gpu<dim x>`, and `x`.
    Bare(&'static str),
    /// Later releases' names for numbers, which are only read: `#rocdl.name<a|b>`, and `keyword<a|b>` or, if that
    /// is empty, `a|b`.
    Number { name: &'static str, keyword: &'static str, ty: Type },
}

impl EnumDef {
    /// The name of the dialect's attribute, if the enum has one.
    pub fn attr_name(&self) -> Option<&'static str> {
        match self.spelling {
            Spelling::Integer(_) => None,
            Spelling::Bracketed(name) | Spelling::Bare(name) | Spelling::Number { name, .. } => Some(name),
        }
    }

    pub fn value(&self, word: &str) -> Option<u64> {
        self.cases.iter().find(|case| case.0 == word).map(|case| case.1)
    }

    pub fn word(&self, value: u64) -> Option<&'static str> {
        self.cases.iter().find(|case| case.1 == value).map(|case| case.0)
    }

    /// The words that spell a value. A case that groups several flags is preferred to its members.
    pub fn words(&self, value: u64) -> impl Iterator<Item = &'static str> {
        let whole = self.word(value);
        let mut left = value;
        let groups = self.cases.iter().filter(|case| case.1.count_ones() > 1);
        let singles = self.cases.iter().filter(|case| case.1.count_ones() == 1);
        let parts = groups.chain(singles).filter_map(move |&(word, bits)| {
            let is_part = whole.is_none() && left & bits == bits;
            if is_part {
                left &= !bits;
            }
            is_part.then_some(word)
        });
        whole.into_iter().chain(parts)
    }

    #[inline]
    pub fn read(&'static self, cx: &Context, attr: Attr) -> Option<u64> {
        match (self.spelling, &cx[attr]) {
            (Spelling::Integer(ty) | Spelling::Number { ty, .. }, _) => {
                super::int_of_type(cx, attr, ty).map(|value| value as u64)
            }
            (_, AttrData::Enum(def, value)) if *def == self => Some(*value),
            _ => None,
        }
    }

    pub fn attr(&'static self, cx: &Context, value: u64) -> Attr {
        match self.spelling {
            Spelling::Integer(ty) | Spelling::Number { ty, .. } => cx.int(ty, value as i64),
            _ => cx.attr(AttrData::Enum(self, value)),
        }
    }
}

/// Defines Rust enums that are also kinds of property. The first case is the default.
///
/// `Dimension = Spelling::Bare("gpu.dim") => { X "x", Y "y", Z "z" = 2 }`
#[macro_export]
macro_rules! enums {
    ($(
        $(#[$doc:meta])*
        $name:ident = $spelling:expr => { $($case:ident $word:literal $(= $value:literal)?),* $(,)? }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum $name { $($case $(= $value)?),* }

        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$case),*];
            pub const DEF: &'static $crate::def::EnumDef = {
                static DEF: $crate::def::EnumDef = $crate::def::EnumDef {
                    spelling: $spelling,
                    cases: &[$(($word, $name::$case as u64)),*],
                    separator: None,
                };
                &DEF
            };

            pub fn word(self) -> &'static str {
                match self { $(Self::$case => $word),* }
            }

            pub fn from_word(word: &str) -> Option<Self> {
                Self::from_bits(Self::DEF.value(word)?)
            }

            pub fn from_bits(bits: u64) -> Option<Self> {
                Self::ALL.iter().copied().find(|&case| case as u64 == bits)
            }

            pub fn bits(self) -> u64 {
                self as u64
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        $crate::enum_prop_type!($name, concat!("one of:", $(" ", $word),*));
    )*};
}

/// Defines sets of flags that are also kinds of property. The string stands between flags in the text.
///
/// `Overflow = Spelling::Bracketed("arith.overflow"), ", " => { NONE "none" = 0, NSW "nsw" = 1 }`
#[macro_export]
macro_rules! flags {
    ($(
        $(#[$doc:meta])*
        $name:ident = $spelling:expr, $separator:literal => { $($case:ident $word:literal = $value:expr),* $(,)? }
    )*) => {$(
        $crate::bitflags::bitflags! {
            $(#[$doc])*
            #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
            pub struct $name: u64 { $(const $case = $value;)* }
        }

        impl $name {
            pub const DEF: &'static $crate::def::EnumDef = {
                static DEF: $crate::def::EnumDef = $crate::def::EnumDef {
                    spelling: $spelling,
                    cases: &[$(($word, $value)),*],
                    separator: Some($separator),
                };
                &DEF
            };
        }

        $crate::enum_prop_type!($name, concat!("a set of:", $(" ", $word),*));
    )*};
}

#[doc(hidden)]
#[macro_export]
macro_rules! enum_prop_type {
    ($name:ident, $description:expr) => {
        impl $name {
            pub fn attr(self, cx: &$crate::Context) -> $crate::Attr {
                Self::DEF.attr(cx, self.bits())
            }
        }

        impl $crate::def::PropType for $name {
            type Value<'a> = $name;
            const KIND: &'static $crate::def::PropKind = &$crate::def::PropKind {
                description: $description,
                form: $crate::def::Form::Enum($name::DEF),
                accepts: |cx, attr| Self::read(cx, attr).is_some(),
            };

            #[inline]
            fn read(cx: &$crate::Context, attr: $crate::Attr) -> Option<Self> {
                Self::from_bits(Self::DEF.read(cx, attr)?)
            }

            fn write(cx: &$crate::Context, value: Self) -> Option<$crate::Attr> {
                Some(value.attr(cx))
            }
        }
    };
}
