//! Passes that lower affine and vector.

use lowtide_passes::{Pass, PassOption};

use super::standard::{pass, to_llvm};
use crate::{Conversion, affine, vector};

pub static PASSES: [Pass; 5] = [
    pass("lower-affine", "Turns affine into scf, memref, vector and arith", &[], |at, _| {
        Conversion::expansion(&[affine::AFFINE, affine::INDEX_OPS]).run(at)
    }),
    pass(
        "affine-expand-index-ops",
        "Spells out affine's linearize_index and delinearize_index",
        &[],
        |at, _| Conversion::expansion(&[affine::INDEX_OPS]).run(at),
    ),
    pass("convert-vector-to-llvm", "Lowers all of vector to llvm", TO_LLVM_OPTIONS, |at, given| {
        to_llvm(at, given, &[vector::VECTOR])
    }),
    pass(
        "convert-vector-to-scf",
        "Splits transfers of several dimensions into rows",
        TO_SCF_OPTIONS,
        |at, _| Conversion::expansion(&[vector::TRANSFER_ROWS]).run(at),
    ),
    pass(
        "lower-vector-multi-reduction",
        "Splits each vector.multi_reduction into rows",
        &[STRATEGY],
        |at, _| Conversion::expansion(&[vector::MULTI_REDUCTIONS]).run(at),
    ),
];

/// These options allow or choose among lowerings that give the same values, and there is only one here.
const NO_EFFECT: &str = "Has no effect";

const TO_LLVM_OPTIONS: &[PassOption] = &[
    PassOption::flag("force-32bit-vector-indices", NO_EFFECT).or("true"),
    PassOption::flag("reassociate-fp-reductions", NO_EFFECT),
    PassOption::flag("use-vector-alignment", NO_EFFECT),
    PassOption::one_of(
        "vector-contract-lowering",
        &["dot", "llvmintr", "outerproduct", "parallelarith"],
        NO_EFFECT,
    ),
    PassOption::one_of(
        "vector-transpose-lowering",
        &["eltwise", "llvmintr", "shuffle1d", "shuffle16x16"],
        NO_EFFECT,
    ),
];

const TO_SCF_OPTIONS: &[PassOption] = &[
    PassOption::flag("full-unroll", "Has no effect, since rows are always written out"),
    PassOption::number("target-rank", 0, 64, "1", "Has no effect, since the result always has rank 1"),
];

const STRATEGY: PassOption =
    PassOption::one_of("lowering-strategy", &["inner-parallel", "inner-reduction"], NO_EFFECT);
