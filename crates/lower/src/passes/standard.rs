//! Passes that lower the standard dialects with no vendor in mind.

use lowtide_ir::Result;
use lowtide_ir::number::FloatFormat;
use lowtide_passes::{Action, Anchor, Options as Given, Pass, PassOption};

use super::{BARE_POINTERS, INDEX_WIDTH, ROLLBACK, common_options};
use crate::options::Allocator;
use crate::standard::{arith, cf, expand, func, scf};
use crate::{Conversion, Options, Rule, complex, math, memref};

pub(super) const fn pass(
    name: &'static str,
    summary: &'static str,
    options: &'static [PassOption],
    run: fn(Anchor<'_>, &Given) -> Result<()>,
) -> Pass {
    Pass { name, summary, anchor: "", options, action: Action::Run(run) }
}

pub static PASSES: [Pass; 13] = [
    pass("convert-arith-to-llvm", "Lowers arith to llvm", &[INDEX_WIDTH], |at, given| {
        to_llvm(at, given, &[arith::ARITH])
    }),
    pass("convert-index-to-llvm", "Lowers index to llvm", &[INDEX_WIDTH], |at, given| {
        to_llvm(at, given, &[arith::INDEX])
    }),
    pass("convert-ub-to-llvm", "Lowers ub to llvm", &[INDEX_WIDTH], |at, given| {
        to_llvm(at, given, &[arith::UB])
    }),
    pass("convert-cf-to-llvm", "Lowers cf to llvm", &[INDEX_WIDTH], |at, given| {
        to_llvm(at, given, &[cf::CF])
    }),
    pass("convert-func-to-llvm", "Lowers func to llvm", &[INDEX_WIDTH, BARE_POINTERS], |at, given| {
        to_llvm(at, given, &[func::FUNC])
    }),
    pass("convert-math-to-llvm", "Lowers math to LLVM's intrinsics", &[APPROXIMATE_LOG1P], math_to_llvm),
    pass(
        "convert-complex-to-standard",
        "Turns complex into arith and math",
        &[COMPLEX_RANGE],
        |at, given| {
            Conversion::expansion(&[complex::ARITHMETIC, complex::FUNCTIONS, division(given)]).run(at)
        },
    ),
    pass("convert-complex-to-llvm", "Lowers complex arithmetic to llvm", &[COMPLEX_RANGE], |at, given| {
        to_llvm(at, given, &[complex::PARTS, complex::ARITHMETIC, division(given)])
    }),
    pass("finalize-memref-to-llvm", "Lowers memref to llvm", MEMREF_OPTIONS, memref_to_llvm),
    pass(
        "convert-to-llvm",
        "Lowers every dialect that can be to llvm",
        ALL_OPTIONS,
        super::device::all_to_llvm,
    ),
    pass("convert-scf-to-cf", "Turns structured control flow into branches", &[ROLLBACK], |at, _| {
        Conversion::expansion(&[scf::SCF]).run(at)
    }),
    pass("expand-strided-metadata", "Spells out the layouts of memref views", &[], |at, _| {
        Conversion::expansion(&[memref::VIEWS]).run(at)
    }),
    pass("arith-expand", "Turns arith's rarer ops into its common ones", EXPAND_OPTIONS, expand_arith),
];

const APPROXIMATE_LOG1P: PassOption =
    PassOption::flag("approximate-log1p", "Computes log1p(x) as log(1 + x)").or("true");

const COMPLEX_RANGE: PassOption = PassOption::one_of(
    "complex-range",
    &["improved", "basic", "none"],
    "With basic or none, a division uses the textbook formula, which overflows early",
);

const MEMREF_OPTIONS: &[PassOption] = &[
    INDEX_WIDTH,
    PassOption::flag("use-aligned-alloc", "Calls aligned_alloc, not malloc"),
    PassOption::flag("use-generic-functions", "Calls _mlir_memref_to_llvm_alloc and its kin"),
];

const ALL_OPTIONS: &[PassOption] = &[
    PassOption::list("filter-dialects", "Lowers only these dialects"),
    PassOption::flag("dynamic", "On a gpu.module, also lowers for the target that is attached to it"),
    ROLLBACK,
];

const EXPAND_OPTIONS: &[PassOption] = &[
    PassOption::flag("include-bf16", "Also spells out casts from and to bf16"),
    PassOption::flag("include-f4e2m1", "Also spells out casts from and to f4E2M1FN"),
    PassOption::flag("include-f8e8m0", "Also spells out casts from and to f8E8M0FNU"),
];

fn to_llvm(anchor: Anchor<'_>, given: &Given, sets: &[&[Rule]]) -> Result<()> {
    Conversion::to_llvm(sets, common_options(&anchor, given)?).run(anchor)
}

fn division(given: &Given) -> &'static [Rule] {
    if given.text(COMPLEX_RANGE.name) == "improved" { &[] } else { complex::TEXTBOOK_DIVISION }
}

fn math_to_llvm(anchor: Anchor<'_>, given: &Given) -> Result<()> {
    let conversion = Conversion::to_llvm(&[math::MATH], common_options(&anchor, given)?);
    let keeps_log1p = !given.flag(APPROXIMATE_LOG1P.name);
    conversion.without(|def| keeps_log1p && *def == lowtide_dialects::math::LOG1P).run(anchor)
}

fn memref_to_llvm(anchor: Anchor<'_>, given: &Given) -> Result<()> {
    let allocator =
        Allocator { aligned: given.flag("use-aligned-alloc"), generic: given.flag("use-generic-functions") };
    Conversion::to_llvm(
        &[memref::MEMREF, memref::VIEWS],
        Options { allocator, ..common_options(&anchor, given)? },
    )
    .run(anchor)
}

fn expand_arith(anchor: Anchor<'_>, given: &Given) -> Result<()> {
    let formats =
        EXPAND_OPTIONS.iter().zip([FloatFormat::BF16, FloatFormat::F4E2M1FN, FloatFormat::F8E8M0FNU]);
    let expanded_floats =
        formats.filter(|(option, _)| given.flag(option.name)).map(|(_, format)| 1 << format as u32).sum();
    Conversion::expansion(&[expand::ARITH, expand::FLOAT_CASTS])
        .with_options(Options { expanded_floats, ..Options::DEFAULT })
        .run(anchor)
}
