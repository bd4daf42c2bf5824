//! Internal to lowtide: IR storage, op definitions and the verifier.
//!
//! A [`Context`] interns types, attributes and names. A [`Body`] stores the ops of one function or
//! module, and [`Op`] reads them. What an op *is* lives in its [`OpDef`], written with [`ops!`].

mod affine;
mod attrs;
mod cfg;
mod context;
pub mod def;
mod dense;
mod diagnostic;
mod intern;
pub mod limits;
mod location;
pub mod number;
mod source;
mod storage;
mod symbols;
mod types;
mod verify;
mod workers;

pub use affine::{AffineExpr, AffineMap, AffineOp, IntegerSet};
pub use attrs::{Attr, AttrData, AttrDef, NamedAttr, SymbolPath};
pub use bstr::{BStr, ByteSlice};
pub use cfg::{Cfg, reverse_postorder};
pub use context::{Catalog, Context, ExternalResource, Name};
pub use def::{Effect, Folded, OpDef, Slot, Traits, View};
pub use dense::Dense;
pub use diagnostic::{Diagnostic, Result, SOURCE_NOTE};
pub use location::{FilePosition, Loc, Location};
pub use source::Source;
pub use storage::{
    Block, BlockId, Body, Builder, Mapping, Module, NewOp, Op, OpId, Origin, Region, RegionId, Value,
    ValueId, Values,
};
pub use symbols::{Scope, SymbolTable};
pub use types::{
    DYNAMIC, DialectType, Dims, FunctionType, MemRefType, Signedness, TensorType, Type, TypeData, TypeDef,
    Types, VectorType, element_count,
};
pub use verify::{check_structure, verify};
pub use workers::Workers;

#[doc(hidden)]
pub use bitflags;
