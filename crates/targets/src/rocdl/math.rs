//! The hardware's own maths instructions, which are approximate.

use lowtide_ir::def::*;

use super::signatures::gfx1250;
use crate::intrinsic::{Intrinsic, call};
use crate::llvm::{FLOATS, ONE_FLOAT};

const UNARY: Intrinsic = call("T(T)");

ops! {
    /// The sine and the cosine take turns, not radians, and the logarithm is to base 2.
    Math: Intrinsic = [
        COS = "rocdl.cos", UNARY;
        /// `llvm.amdgcn.exp` is not an exponential: it exports a pixel.
        EXP = "rocdl.exp", UNARY.named("llvm.exp");
        EXP2 = "rocdl.exp2", UNARY;
        LOG = "rocdl.log", UNARY;
        RCP = "rocdl.rcp", UNARY;
        RSQ = "rocdl.rsq", UNARY, later: &[Later::New];
        SIN = "rocdl.sin", UNARY;
        SQRT = "rocdl.sqrt", UNARY;
        TANH = "rocdl.tanh", gfx1250("T(T)");
    ] {
        operands { input: One(ONE_FLOAT) }
        results { result: One(ONE_FLOAT) }
        syntax: "{input} {type input}{attrs} -> {type result}",
        effects: PURE,
    }

    Median = "rocdl.fmed3" {
        operands { first: One(SameAs(result)), second: One(SameAs(result)), third: One(SameAs(result)) }
        results { result: One(FLOATS) }
        syntax: "{operands}{attrs} : {type result}",
        effects: PURE,
        row: &call("T(T, T, T)"),
    }
}
