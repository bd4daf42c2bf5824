//! Passes that lower affine and vector.

use lowtide_passes::{Pass, PassOption};

use super::common_options;
use super::standard::pass;
use crate::options::VectorPromises;
use crate::{Conversion, Options, affine, vector};

pub static PASSES: [Pass; 5] = [
    pass("lower-affine", "Turns affine into scf, memref, vector and arith", &[], |at, given| {
        // With the width of an index, it refuses a constant that would be cut.
        Conversion::expansion(&[affine::AFFINE, affine::INDEX_OPS])
            .with_options(common_options(&at, given)?)
            .run(at)
    }),
    pass(
        "affine-expand-index-ops",
        "Spells out affine's linearize_index and delinearize_index",
        &[],
        |at, _| Conversion::expansion(&[affine::INDEX_OPS]).run(at),
    ),
    pass("convert-vector-to-llvm", "Lowers all of vector to llvm", TO_LLVM_OPTIONS, |at, given| {
        let vectors = VectorPromises {
            reassociates: given.flag("reassociate-fp-reductions"),
            is_aligned: given.flag("use-vector-alignment"),
            has_short_indices: given.flag("force-32bit-vector-indices"),
        };
        Conversion::to_llvm(&[vector::VECTOR], Options { vectors, ..common_options(&at, given)? }).run(at)
    }),
    pass(
        "convert-vector-to-scf",
        "Splits transfers of several dimensions into rows",
        TO_SCF_OPTIONS,
        |at, given| {
            let options = Options { transfer_rank: given.number("target-rank") as usize, ..Options::DEFAULT };
            Conversion::expansion(&[vector::TRANSFER_ROWS]).with_options(options).run(at)
        },
    ),
    pass(
        "lower-vector-multi-reduction",
        "Splits each vector.multi_reduction into rows",
        &[STRATEGY],
        |at, given| {
            let reduces_by_element = given.text(STRATEGY.name) == "inner-reduction";
            let options = Options { reduces_by_element, ..Options::DEFAULT };
            Conversion::expansion(&[vector::MULTI_REDUCTIONS]).with_options(options).run(at)
        },
    ),
];

const TO_LLVM_OPTIONS: &[PassOption] = &[
    PassOption::flag("force-32bit-vector-indices", "Takes the bounds of masks to fit in 32 bits"),
    PassOption::flag("reassociate-fp-reductions", "Lets sums and products of floats take lanes in any order"),
    PassOption::flag("use-vector-alignment", "Takes loads and stores to be aligned to their whole vector"),
    // Upstream prints its default in a pipeline even if nobody chose it.
    PassOption::one_of(
        "vector-contract-lowering",
        &["outerproduct", "dot"],
        "Products are summed a row at a time. The word dot, being upstream's default, means that too",
    ),
    PassOption::one_of("vector-transpose-lowering", &["eltwise"], "Elements are moved one by one"),
];

const TO_SCF_OPTIONS: &[PassOption] = &[
    PassOption::flag("full-unroll", "Demands that rows are written out, as they always are"),
    PassOption::number("target-rank", 1, 64, "1", "Transfers of up to this many dimensions stay as they are"),
    PassOption::flag("lower-tensors", "Must be false").fixed(),
    PassOption::flag("lower-scalable", "Must be false").fixed(),
];

const STRATEGY: PassOption = PassOption::one_of(
    "lowering-strategy",
    &["inner-parallel", "inner-reduction"],
    "With inner-reduction, each element of the result comes from vector.reduction",
);
