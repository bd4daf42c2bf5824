//! [`ops!`] and [`records!`]. They write statics and accessors, and no parsing or printing code.

/// Defines ops, and lists them in a static called `OPS`. docs/adding-an-op.md explains each field.
///
/// ```text
/// ops! {
///     Load = "memref.load" {
///         operands { memref: One(RANKED_MEMREF), indices: Many(INDEX) }
///         props { nontemporal: Implied(Bool), alignment: Maybe(Alignment) }
///         results { result: One(ElementOf(memref)) }
///         syntax: "{memref}[{indices}]{attrs} : {type memref}",
///         effects: &[Reads(memref)],
///     }
///     // A family has one view, and a static for each member. A member may override fields.
///     Shift: IntOp = [
///         SHL = "index.shl", IntOp::Shl;
///         SHRU = "index.shru", IntOp::ShrU, effects: PURE;
///     ] { ... }
/// }
/// ```
#[macro_export]
macro_rules! ops {
    ($($(#[$doc:meta])* $view:ident $(: $row:ty)? = $names:tt { $($definition:tt)* })*) => {
        $($crate::one_op! { $(#[$doc])* $view [$($row)?] $names $($definition)* })*

        pub(crate) static OPS: &[&[&$crate::OpDef]] = &[$(<$view<'static> as $crate::View>::DEFS),*];
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! one_op {
    (
        $(#[$doc:meta])* $view:ident $row:tt $names:tt
        $(operands { $($operand:ident: $operand_arity:ident($operand_type:expr)),* $(,)? })?
        $(props { $($prop:ident $($label:literal)?: $presence:ident($kind:ty $(, $default:expr)?)),* $(,)? })?
        $(results { $($result:ident $($hint:literal)?: $result_arity:ident($result_type:expr)),* $(,)? })?
        $(regions { $($region:ident: $region_arity:ident($form:expr)),* $(,)? })?
        $(successors { $($successor:ident: $successor_arity:ident($passed:expr $(, $split:expr)?)),* $(,)? })?
        syntax: $syntax:expr,
        $($field:ident: $value:expr,)*
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $view<'a>($crate::Op<'a>);

        impl<'a> std::ops::Deref for $view<'a> {
            type Target = $crate::Op<'a>;
            fn deref(&self) -> &$crate::Op<'a> {
                &self.0
            }
        }

        impl<'a> From<$view<'a>> for $crate::Op<'a> {
            fn from(view: $view<'a>) -> Self {
                view.0
            }
        }

        // Every part gets an accessor and a constant under its own name, whether or not anything reads it.
        #[allow(dead_code, non_camel_case_types, non_upper_case_globals, unused_mut)]
        #[allow(clippy::wrong_self_convention, clippy::should_implement_trait, clippy::enum_variant_names)]
        const _: () = {
            enum OperandAt { $($($operand),*)? }
            enum PropAt { $($($prop),*)? }
            enum ResultAt { $($($result),*)? }
            enum RegionAt { $($($region),*)? }
            enum SuccessorAt { $($($successor),*)? }

            pub struct Slots {
                $($(pub $operand: $crate::Slot,)*)?
                $($(pub $prop: $crate::def::Prop<$kind>,)*)?
                $($(pub $result: $crate::Slot,)*)?
                $($(pub $region: $crate::Slot,)*)?
                $($(pub $successor: $crate::Slot,)*)?
            }

            impl<'a> $view<'a> {
                /// The parts of the op by name, for builders and for syntax hooks.
                pub const SLOT: Slots = Slots {
                    $($($operand: $crate::Slot::Operand(OperandAt::$operand as u8),)*)?
                    $($($prop: $crate::def::Prop(PropAt::$prop as u8, std::marker::PhantomData),)*)?
                    $($($result: $crate::Slot::Result(ResultAt::$result as u8),)*)?
                    $($($region: $crate::Slot::Region(RegionAt::$region as u8),)*)?
                    $($($successor: $crate::Slot::Successor(SuccessorAt::$successor as u8),)*)?
                };

                const SCHEMA: $crate::def::Schema = {
                    $($(const $operand: $crate::Slot = $crate::Slot::Operand(OperandAt::$operand as u8);)*)?
                    $($(const $prop: $crate::Slot = $crate::Slot::Prop(PropAt::$prop as u8);)*)?
                    $($(const $result: $crate::Slot = $crate::Slot::Result(ResultAt::$result as u8);)*)?
                    let mut draft = $crate::def::Schema {
                        operands: &[$($($crate::def::ValueDef {
                            name: stringify!($operand),
                            label: "",
                            arity: $crate::def::Arity::$operand_arity,
                            constraint: $operand_type,
                        }),*)?],
                        props: &[$($($crate::op_part!(prop_def $prop [$($label)?] $presence $kind, $($default)?)),*)?],
                        results: &[$($($crate::def::ValueDef {
                            name: stringify!($result),
                            label: concat!($($hint)?),
                            arity: $crate::def::Arity::$result_arity,
                            constraint: $result_type,
                        }),*)?],
                        regions: &[$($($crate::def::RegionDef {
                            name: stringify!($region),
                            arity: $crate::def::Arity::$region_arity,
                            form: $form,
                        }),*)?],
                        successors: &[$($($crate::def::SuccessorDef {
                            name: stringify!($successor),
                            arity: $crate::def::Arity::$successor_arity,
                            operands: $passed,
                            split_by: $crate::op_part!(option $($split)?),
                        }),*)?],
                        syntax: $syntax,
                        view: std::any::TypeId::of::<$view<'static>>(),
                        operand_layout: $crate::def::Layout::of(&[$($($crate::def::Arity::$operand_arity),*)?]),
                        result_layout: $crate::def::Layout::of_results(&[$($($crate::def::Arity::$result_arity),*)?]),
                        ..$crate::def::Schema::BLANK
                    };
                    $($crate::op_part!(set draft $view $field $value);)*
                    draft
                };

                $($($crate::op_part!(values $operand $operand_arity operand_group OperandAt::$operand);)*)?
                $($($crate::op_part!(prop $prop $presence $kind, PropAt::$prop, $($default)?);)*)?
                $($($crate::op_part!(values $result $result_arity result_group ResultAt::$result);)*)?
                $($($crate::op_part!(region $region $region_arity RegionAt::$region);)*)?
                $($($crate::op_part!(successor $successor $successor_arity SuccessorAt::$successor);)*)?
            }
        };

        $crate::op_part!(names $view $row $names $($field $value;)*);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! op_part {
    (names $view:ident [] $name:literal $($fields:tt)*) => {
        #[allow(dead_code)]
        impl $view<'_> {
            pub fn def() -> &'static $crate::OpDef {
                <Self as $crate::View>::DEFS[0]
            }
        }
        $crate::op_part!(view $view {
            static DEF: $crate::OpDef =
                $crate::OpDef { name: $name, row: $crate::op_part!(row $($fields)*), schema: &$view::SCHEMA };
            &[&DEF]
        });
    };
    (names $view:ident [$row:ty] [$(
        $(#[$doc:meta])* $member:ident = $name:literal, $data:expr $(, $field:ident: $value:expr)*;
    )*] $($fields:tt)*) => {
        $($(#[$doc])* pub static $member: $crate::OpDef = $crate::OpDef {
            name: $name,
            row: { const ROW: $row = $data; &ROW },
            // Equal constants are kept once, where a static would have a copy of its own.
            schema: const {
                &$crate::def::Schema { $($field: $crate::op_part!(field $view $field $value),)* ..$view::SCHEMA }
            },
        };)*
        #[allow(dead_code)]
        impl $view<'_> {
            pub fn row(self) -> &'static $row {
                self.0.def().row().expect("each member of a family has a row")
            }
        }
        $crate::op_part!(view $view &[$(&$member),*]);
    };
    (view $view:ident $defs:expr) => {
        impl<'a> $crate::View<'a> for $view<'a> {
            const DEFS: &'static [&'static $crate::OpDef] = $defs;
            #[inline]
            fn of(op: $crate::Op<'a>) -> Option<Self> {
                (op.def().view == std::any::TypeId::of::<$view<'static>>()).then_some($view(op))
            }
        }
    };

    (row) => { &() };
    (row row $value:expr; $($rest:tt)*) => { $value };
    (row $other:ident $value:expr; $($rest:tt)*) => { $crate::op_part!(row $($rest)*) };
    (set $draft:ident $view:ident row $value:expr) => {};
    (set $draft:ident $view:ident $field:ident $value:expr) => {
        $draft.$field = $crate::op_part!(field $view $field $value)
    };

    // These functions may take the op's own view or a plain `Op`.
    (field $view:ident verify $f:expr) => { |op| $f($view(op).into()) };
    (field $view:ident fold $f:expr) => { |op| $f($view(op).into()) };
    (field $view:ident verify_in_scope $f:expr) => { |op, scope| $f($view(op).into(), scope) };
    (field $view:ident name_result $f:expr) => { |op, name| $f($view(op).into(), name) };
    (field $view:ident $other:ident $value:expr) => { $value };

    (option) => { None };
    (option $value:expr) => { Some($value) };
    (default) => { Default::default() };
    (default $value:expr) => { $value };

    (prop_def $name:ident [] $($rest:tt)*) => { $crate::op_part!(prop_def $name [stringify!($name)] $($rest)*) };
    (prop_def $name:ident [$label:expr] $presence:ident $kind:ty, $($default:expr)?) => {
        $crate::def::PropDef {
            label: $label,
            ..$crate::def::PropDef::new::<$kind>(
                stringify!($name),
                $crate::op_part!(presence $presence $kind, $($default)?),
            )
        }
    };
    (presence One $kind:ty,) => { $crate::def::Presence::One };
    (presence Maybe $kind:ty,) => { $crate::def::Presence::Maybe };
    (presence Flag $kind:ty,) => { $crate::def::Presence::Maybe };
    (presence $defaulted:ident $kind:ty, $($default:expr)?) => {
        $crate::def::Presence::$defaulted(|context| {
            <$kind as $crate::def::PropType>::write(context, $crate::op_part!(default $($default)?))
                .expect("a default can be written")
        })
    };

    (prop $name:ident Maybe $kind:ty, $at:expr,) => {
        #[inline]
        pub fn $name(self) -> Option<<$kind as $crate::def::PropType>::Value<'a>> {
            self.0.read_prop::<$kind>($at as usize)
        }
    };
    (prop $name:ident One $kind:ty, $at:expr,) => {
        #[inline]
        pub fn $name(self) -> <$kind as $crate::def::PropType>::Value<'a> {
            self.0.read_prop::<$kind>($at as usize).expect("required properties are checked when parsed")
        }
    };
    (prop $name:ident $defaulted:ident $kind:ty, $at:expr, $($default:expr)?) => {
        #[inline]
        pub fn $name(self) -> <$kind as $crate::def::PropType>::Value<'a> {
            self.0.read_prop::<$kind>($at as usize).unwrap_or($crate::op_part!(default $($default)?))
        }
    };

    (values $name:ident One $group:ident $at:expr) => {
        #[inline]
        pub fn $name(self) -> $crate::Value<'a> { self.0.$group($at as usize).at(0) }
    };
    (values $name:ident Maybe $group:ident $at:expr) => {
        #[inline]
        pub fn $name(self) -> Option<$crate::Value<'a>> { self.0.$group($at as usize).get(0) }
    };
    (values $name:ident Many $group:ident $at:expr) => {
        #[inline]
        pub fn $name(self) -> $crate::Values<'a> { self.0.$group($at as usize) }
    };
    (region $name:ident One $at:expr) => {
        pub fn $name(self) -> $crate::Region<'a> { self.0.region($at as usize) }
    };
    (region $name:ident Many $at:expr) => {
        pub fn $name(self) -> impl ExactSizeIterator<Item = $crate::Region<'a>> {
            self.0.regions().skip($at as usize)
        }
    };
    (successor $name:ident One $at:expr) => {
        pub fn $name(self) -> $crate::Block<'a> { self.0.successor($at as usize) }
    };
    (successor $name:ident Many $at:expr) => {
        pub fn $name(self) -> impl ExactSizeIterator<Item = $crate::Block<'a>> {
            self.0.successors().skip($at as usize)
        }
    };
}

/// Defines dialect attributes that have named fields. Each is also a kind of property.
///
/// Fields are written as the `props` of an op are. Unless the dialect registers a syntax of its own, the
/// text is `#rocdl.target<O = 3, chip = "gfx942">`.
///
/// ```text
/// records! {
///     Target = "rocdl.target" { level "O": Implied(Int32, 2), chip: Maybe(Str) }
///     File = "llvm.di_file" as "di_file" { name: One(Str), directory: One(Str) }
/// }
/// ```
#[macro_export]
macro_rules! records {
    ($(
        $(#[$doc:meta])* $view:ident = $name:literal $(as $alias:literal)? {
            $($field:ident $($label:literal)?: $presence:ident($kind:ty $(, $default:expr)?)),* $(,)?
        }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $view<'a>($crate::def::Record<'a>);

        #[allow(dead_code, non_camel_case_types, clippy::wrong_self_convention, clippy::enum_variant_names)]
        const _: () = {
            enum At { $($field),* }

            static DEF: $crate::AttrDef = $crate::AttrDef {
                name: $name,
                fields: &[$($crate::op_part!(prop_def $field [$($label)?] $presence $kind, $($default)?)),*],
                alias: $crate::op_part!(option $($alias)?),
            };

            pub struct Slots { $(pub $field: $crate::def::Prop<$kind>,)* }

            impl<'a> $view<'a> {
                pub const DEF: &'static $crate::AttrDef = &DEF;
                pub const SLOT: Slots =
                    Slots { $($field: $crate::def::Prop(At::$field as u8, std::marker::PhantomData),)* };

                pub fn of(cx: &'a $crate::Context, attr: $crate::Attr) -> Option<Self> {
                    Some(Self($crate::def::Record { cx, attr, fields: attr.as_dialect(cx, &DEF)? }))
                }

                pub fn build(cx: &'a $crate::Context) -> $crate::def::NewRecord<'a> {
                    $crate::def::NewRecord::new(cx, &DEF)
                }

                pub fn attr(self) -> $crate::Attr {
                    self.0.attr
                }

                $($crate::op_part!(prop $field $presence $kind, At::$field, $($default)?);)*
            }

            impl $crate::def::PropType for $view<'static> {
                type Value<'a> = $view<'a>;
                const KIND: &'static $crate::def::PropKind = {
                    static KIND: $crate::def::PropKind = $crate::def::PropKind {
                        description: concat!("a #", $name),
                        form: $crate::def::Form::Dialect(&DEF),
                        accepts: |cx, attr| $view::of(cx, attr).is_some(),
                    };
                    &KIND
                };

                fn read(cx: &$crate::Context, attr: $crate::Attr) -> Option<$view<'_>> {
                    $view::of(cx, attr)
                }

                fn write(_: &$crate::Context, value: $view<'_>) -> Option<$crate::Attr> {
                    Some(value.attr())
                }
            }
        };
    )*};
}

/// Makes a definition equal only to itself, so that comparing and hashing it is cheap.
#[doc(hidden)]
#[macro_export]
macro_rules! compared_by_address {
    ($def:ty) => {
        impl PartialEq for $def {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $def {}

        impl std::hash::Hash for $def {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self, state);
            }
        }
    };
}
