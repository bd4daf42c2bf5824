//! How a language with dialects of its own plugs into `compile` and `run`.

use lowtide_ir::{BStr, Context, Dims, Op, Result, Type};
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
    /// Whether the source calls the kernel with this symbol by that name.
    pub is_called: fn(&BStr, &str) -> bool,
    /// The parameter of a kernel that has this number, if a launch can give it.
    pub dummy: fn(Op<'_>, usize) -> Option<Dummy>,
}

/// A parameter that is a scalar or a column-major array.
#[derive(Clone)]
pub struct Dummy {
    /// As the source would declare it.
    pub text: String,
    /// Each element, as a builtin type if it is a number.
    pub number: Type,
    pub element_bytes: u64,
    pub shape: Dims,
    pub passing: Passing,
}

#[derive(Clone, Copy)]
pub enum Passing {
    Value,
    Address,
    /// The address of the bytes made from the size of an element and the extents. They start with the array's address.
    Descriptor(fn(i64, &[i64]) -> Vec<u8>),
}
