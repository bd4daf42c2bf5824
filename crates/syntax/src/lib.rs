//! Internal to lowtide: MLIR text, in and out.
//!
//! This crate knows the generic form and the builtin types and attributes. All else comes from a
//! [`Registry`] of [`Dialect`]s, whose ops state their custom form as a [`template`].

mod parse;
mod print;
mod registry;
pub mod template;

pub use parse::{Argument, Fragments, Mark, OpState, ParseOptions, Parser, Use, parse};
pub use print::{PrintOptions, Printer, RegionStyle, alias_stem, print, print_in_pieces};
pub use registry::{AttrSyntax, Dialect, Hook, Registry, TypeSyntax, nearest};

/// The name under which the generic form shows the sizes of an op's operand groups.
const SEGMENT_SIZES: &str = "operandSegmentSizes";
