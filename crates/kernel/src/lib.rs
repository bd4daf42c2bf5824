//! Internal to lowtide: the kernel IR, which both native generators start from.
//!
//! [`import`] turns a kernel of the llvm dialect into a [`Function`], with everything inlined and every vector split.
//! [`optimise`] runs a fixed list of passes on it. Most of the work is done by the [`Builder`], which folds, numbers
//! and hoists each instruction as it is made, so a pass is little more than building the body again.

mod body;
mod build;
mod data;
mod export;
mod facts;
mod function;
mod import;
mod maths;
mod ops;
mod passes;
mod print;
mod validate;

pub use body::{Body, Inst, Promises, RegionId, Scope, ScopeId, Unroll, Value, Values};
pub use build::{Builder, Label, Piece};
pub use data::{Data, Pointer, alignment_of, initial_data, public_globals, space_of};
pub use export::export;
pub use facts::Facts;
pub use function::{Argument, Behaviour, Callee, CalleeKind, Effect, Function, Machine, Parameter, Slot};
pub use import::{Importer, refusal, word_widths};
pub use maths::{TABLES, Table};
pub use ops::{Access, Bits, Format, Math, Number, Op, Reach, Rounding, Space, Ty};
pub use passes::{Pass, Rewriter, optimise, reduce_strength, remove_dead_code, sink};
pub use print::print;
pub use validate::validate;
