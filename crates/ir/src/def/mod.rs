//! What an op is: a static [`OpDef`] that the parser, printer, verifier and passes interpret.
//!
//! A file of definitions starts with `use lowtide_ir::def::*`.

mod constraint;
mod enums;
mod later;
mod macros;
mod props;
mod record;

use std::any::{Any, TypeId};

pub use Constraint::{Built, Derived, Exactly, Is, SameAs};
pub use Effect::{Allocates, Frees, MayTrap, Nested, Reads, Unknown, Writes};
pub use constraint::*;
pub use enums::{EnumDef, Spelling};
pub use later::Later;
pub use props::*;
pub use record::{NewRecord, Record};

use crate::{Attr, Op, Result, Scope, Value, ValueId};
pub use crate::{bail, ensure, enums, flags, ops, prop_types, records, shared_props};

/// It derefs to its [`Schema`].
pub struct OpDef {
    pub name: &'static str,
    /// What sets a member of a family apart, such as the arithmetic it does or its intrinsic.
    pub row: &'static (dyn Any + Sync),
    pub schema: &'static Schema,
}
crate::compared_by_address!(OpDef);

/// What the members of a family mostly share. Each page of these tables is relocated whenever the command starts.
pub struct Schema {
    pub operands: &'static [ValueDef],
    pub props: &'static [PropDef],
    pub results: &'static [ValueDef],
    pub regions: &'static [RegionDef],
    pub successors: &'static [SuccessorDef],
    /// The printed form after the name, as a template. See the `template` module of the syntax crate.
    pub syntax: &'static str,
    pub traits: Traits,
    pub effects: &'static [Effect],
    /// Milder effects that hold for this one op, such as a load that is not volatile. See [`Op::effects`].
    pub milder_effects: fn(Op<'_>) -> Option<&'static [Effect]>,
    /// The ops that may directly hold this one. Empty allows any.
    pub parents: &'static [&'static str],
    /// The properties that the generic form shows among the discardable attributes, where MLIR keeps them.
    pub loose_props: &'static [Slot],
    /// The properties that came after MLIR 22.
    pub later_props: &'static [Slot],
    /// What else later releases spell differently.
    pub later: &'static [Later],
    /// The dialect whose prefix may be left out inside the op's regions.
    pub default_dialect: &'static str,
    /// Runs once counts, types and the form of the regions have been checked.
    pub verify: fn(Op<'_>) -> Result<()>,
    /// The checks that need the enclosing ops or their symbols.
    pub verify_in_scope: for<'a> fn(Op<'a>, &Scope<'a, '_>) -> Result<()>,
    /// What can stand for the op's only result.
    pub fold: fn(Op<'_>) -> Option<Folded>,
    /// Suggests a name for the first result, where its label will not do.
    pub name_result: fn(Op<'_>, &mut String),
    /// The typed view that reads the op.
    pub view: TypeId,
    pub operand_layout: Layout,
    pub result_layout: Layout,
}

/// The `syntax` of an op that has only the generic form.
pub const GENERIC_ONLY: &str = "{generic}";

impl Schema {
    #[doc(hidden)]
    pub const BLANK: Schema = Schema {
        operands: &[],
        props: &[],
        results: &[],
        regions: &[],
        successors: &[],
        syntax: GENERIC_ONLY,
        traits: Traits::empty(),
        effects: &[Unknown],
        milder_effects: |_| None,
        parents: &[],
        loose_props: &[],
        later_props: &[],
        later: &[],
        default_dialect: "",
        verify: |_| Ok(()),
        verify_in_scope: |_, _| Ok(()),
        fold: |_| None,
        name_result: |_, _| {},
        view: TypeId::of::<()>(),
        operand_layout: Layout::Fixed,
        result_layout: Layout::Fixed,
    };
}

impl std::ops::Deref for OpDef {
    type Target = Schema;

    #[inline(always)]
    fn deref(&self) -> &Schema {
        self.schema
    }
}

impl OpDef {
    pub fn dialect(&self) -> &'static str {
        self.name.split_once('.').map_or(self.name, |(dialect, _)| dialect)
    }

    pub fn row<T: Any>(&self) -> Option<&'static T> {
        (self.row as &dyn Any).downcast_ref()
    }

    /// Whether the op has any of these traits.
    #[inline]
    pub fn has(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// Whether each op stores the sizes of its operand groups, which MLIR calls `operandSegmentSizes`.
    #[inline]
    pub fn is_segmented(&self) -> bool {
        self.operand_layout == Layout::Segmented || self.has(Traits::SEGMENTED)
    }

    /// The slot of the first property of this kind.
    #[inline]
    pub fn slot_of<K: PropType>(&self) -> Option<Prop<K>> {
        let index = self.props.iter().position(|prop| prop.reader == TypeId::of::<K>())?;
        Some(Prop(index as u8, std::marker::PhantomData))
    }

    /// The slot of the property that is spelt `label`. This is for a label that an input or a signature gives.
    pub fn prop_index(&self, label: impl AsRef<[u8]>) -> Option<usize> {
        self.props.iter().position(|prop| prop.label.as_bytes() == label.as_ref())
    }
}

impl std::fmt::Debug for OpDef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Traits: u32 {
        const TERMINATOR = 1;
        /// Its regions use no value from outside, and live in a `Body` of their own.
        const ISOLATED = 1 << 1;
        /// Its `sym_name` property, if set, names it in the enclosing symbol table.
        const SYMBOL = 1 << 2;
        const SYMBOL_TABLE = 1 << 3;
        /// A symbol with a `function_type`, whose first region is its body or else empty.
        const FUNCTION = 1 << 4;
        /// A terminator that hands its operands to the op that holds it.
        const RETURN_LIKE = 1 << 5;
        /// It always folds to an attribute.
        const CONSTANT = 1 << 6;
        const COMMUTATIVE = 1 << 7;
        /// It works lane by lane, so its vector operands and results have one shape.
        const ELEMENTWISE = 1 << 8;
        /// Values at the top of its regions may be affine symbols.
        const AFFINE_SCOPE = 1 << 9;
        /// Stack allocations inside it end with it.
        const ALLOCATION_SCOPE = 1 << 10;
        /// It stores `operandSegmentSizes` although only one operand group varies.
        const SEGMENTED = 1 << 11;
        /// Its first region is the body of a loop.
        const LOOP = 1 << 12;
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Effect {
    Reads(Slot),
    Writes(Slot),
    Allocates(Slot),
    Frees(Slot),
    /// It may be deleted or merged, but not moved to where it would run more often.
    MayTrap,
    /// It has the effects of the ops in its regions.
    Nested,
    Unknown,
}

/// The `effects` of an op that only computes its results.
pub const PURE: &[Effect] = &[];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Folded {
    Value(ValueId),
    Constant(Attr),
}

impl From<Value<'_>> for Folded {
    fn from(value: Value<'_>) -> Self {
        Self::Value(value.id)
    }
}

impl From<Attr> for Folded {
    fn from(constant: Attr) -> Self {
        Self::Constant(constant)
    }
}

/// One named part of an op, by its position in the definition.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Slot {
    Operand(u8),
    Prop(u8),
    Result(u8),
    Region(u8),
    Successor(u8),
}

impl Slot {
    pub const fn index(self) -> usize {
        let (Self::Operand(n) | Self::Prop(n) | Self::Result(n) | Self::Region(n) | Self::Successor(n)) =
            self;
        n as usize
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Arity {
    One,
    Maybe,
    Many,
}

/// A group of operands or of results.
#[derive(Clone, Copy)]
pub struct ValueDef {
    pub name: &'static str,
    /// What the printer calls a result, or empty to number it.
    pub label: &'static str,
    pub arity: Arity,
    pub constraint: Constraint,
}

impl ValueDef {
    /// For a member of a family whose types differ from the others'.
    pub const fn one(name: &'static str, constraint: Constraint) -> Self {
        Self { name, label: "", arity: Arity::One, constraint }
    }
}

/// How a flat list of values divides into groups.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Layout {
    Fixed,
    /// This group takes whatever the others leave.
    Variable(u8),
    Segmented,
    /// The last two groups share equally whatever the others leave.
    Paired,
}

impl Layout {
    /// Results have no stored sizes.
    pub const fn of_results(groups: &[Arity]) -> Self {
        match Self::of(groups) {
            Self::Segmented => Self::Paired,
            layout => layout,
        }
    }

    pub const fn of(groups: &[Arity]) -> Self {
        let mut layout = Self::Fixed;
        let mut group = 0;
        while group < groups.len() {
            if !matches!(groups[group], Arity::One) {
                layout =
                    if matches!(layout, Self::Fixed) { Self::Variable(group as u8) } else { Self::Segmented };
            }
            group += 1;
        }
        layout
    }
}

#[derive(Clone, Copy)]
pub struct RegionDef {
    pub name: &'static str,
    /// `Many` is allowed for the last region only.
    pub arity: Arity,
    pub form: RegionForm,
}

#[derive(Clone, Copy)]
pub struct RegionForm {
    pub may_be_empty: bool,
    pub single_block: bool,
    /// The block is a plain list of ops, with no terminator and no dominance, as in a module.
    pub unordered: bool,
    /// The op that ends the block. The custom form leaves it out when it has no operands.
    pub terminator: Option<fn() -> &'static OpDef>,
}

pub const ANY_BLOCKS: RegionForm =
    RegionForm { may_be_empty: true, single_block: false, unordered: false, terminator: None };
pub const SOME_BLOCKS: RegionForm = RegionForm { may_be_empty: false, ..ANY_BLOCKS };
pub const ONE_BLOCK: RegionForm = RegionForm { single_block: true, ..SOME_BLOCKS };
pub const AT_MOST_ONE_BLOCK: RegionForm = RegionForm { may_be_empty: true, ..ONE_BLOCK };
pub const MODULE_BODY: RegionForm = RegionForm { unordered: true, ..ONE_BLOCK };

impl RegionForm {
    pub const fn ending_in(self, terminator: fn() -> &'static OpDef) -> Self {
        Self { terminator: Some(terminator), ..self }
    }
}

#[derive(Clone, Copy)]
pub struct SuccessorDef {
    pub name: &'static str,
    /// `Many` is allowed for the last successor only.
    pub arity: Arity,
    /// The operand group that is passed to the block.
    pub operands: Slot,
    /// For `Many`, the `I32Array` property that says how many of those operands each block gets.
    pub split_by: Option<Slot>,
}

/// A typed way to read one op, or any member of one family. [`ops!`] writes these.
pub trait View<'a>: Sized {
    const DEFS: &'static [&'static OpDef];
    fn of(op: Op<'a>) -> Option<Self>;
}

/// Holds an op of a dialect that is not registered. Its properties are its name and its `<{...}>`.
pub static UNREGISTERED: OpDef = {
    const fn any(name: &'static str) -> ValueDef {
        ValueDef { arity: Arity::Many, ..ValueDef::one(name, ANY) }
    }
    const SCHEMA: Schema = Schema {
        operands: &[any("operands")],
        props: &[
            PropDef::new::<Str>("name", Presence::One),
            PropDef::new::<AnyAttr>("props", Presence::Maybe),
        ],
        results: &[any("results")],
        regions: &[RegionDef { name: "regions", arity: Arity::Many, form: ANY_BLOCKS }],
        operand_layout: Layout::Variable(0),
        result_layout: Layout::Variable(0),
        ..Schema::BLANK
    };
    OpDef { name: "unregistered", row: &(), schema: &SCHEMA }
};
