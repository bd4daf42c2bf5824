//! How a language with dialects of its own plugs into `compile`.

use lowtide_ir::{Context, Op, Result, Type};
use lowtide_passes::Anchor;
use lowtide_targets::chips::Vendor;

use crate::Rule;

pub struct Frontend {
    /// Whether the top-level module of an input is in this language.
    pub claims: fn(Op<'_>) -> bool,
    /// Gathers the device code of that module in a `gpu.module`.
    pub prepare: fn(Anchor<'_>) -> Result<()>,
    /// These take precedence over all other rules.
    pub rules: fn(Vendor) -> Vec<&'static [Rule]>,
    /// The llvm type for one of the language's own.
    pub convert_type: fn(&Context, Type) -> Option<Type>,
}
