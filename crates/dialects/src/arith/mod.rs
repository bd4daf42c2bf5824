//! The arith dialect: integer and float arithmetic, on scalars and lane by lane.

mod casts;
mod ops;

pub use casts::*;
use lowtide_ir::def::*;
use lowtide_ir::{Attr, Builder, Type, ValueId};
use lowtide_syntax::Dialect;
pub use ops::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "arith",
    ops: &[ops::OPS, casts::OPS],
    enums: &[FastMath::DEF, Overflow::DEF],
    hooks: &[ops::HOOKS],
    ..Dialect::EMPTY
};

flags! {
    FastMath = Spelling::Bracketed("arith.fastmath"), "," => {
        NONE "none" = 0, REASSOC "reassoc" = 1, NNAN "nnan" = 2, NINF "ninf" = 4, NSZ "nsz" = 8,
        ARCP "arcp" = 16, CONTRACT "contract" = 32, AFN "afn" = 64, FAST "fast" = 127,
    }

    Overflow = Spelling::Bracketed("arith.overflow"), ", " => { NONE "none" = 0, NSW "nsw" = 1, NUW "nuw" = 2 }
}

enums! {
    Rounding = Spelling::Integer(Type::I32) => {
        ToNearestEven "to_nearest_even", Downward "downward", Upward "upward", TowardZero "toward_zero",
        ToNearestAway "to_nearest_away",
    }

    /// How an atomic update or a parallel loop combines two values.
    AtomicKind = Spelling::Integer(Type::I64) => {
        AddF "addf", AddI "addi", AndI "andi", Assign "assign", MaximumF "maximumf", MaxNumF "maxnumf",
        MaxS "maxs", MaxU "maxu", MinimumF "minimumf", MinNumF "minnumf", MinS "mins", MinU "minu",
        MulF "mulf", MulI "muli", OrI "ori", XorI "xori",
    }
}

/// Makes a constant that has the type of `value`.
pub fn constant(b: &mut Builder<'_>, value: Attr) -> ValueId {
    let ty = value.ty(b.cx).unwrap_or(Type::NONE);
    b.op(Constant::def()).set(Constant::SLOT.value, value).result(ty)
}
