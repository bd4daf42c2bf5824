//! `canonicalize`: the greedy driver, with the simplifications that most code gains from.

mod arith;
mod blocks;
mod memref;
mod scf;

pub use blocks::decide_branch;
use lowtide_ir::{Body, Context, RegionId};

use crate::dead_code::{branching_regions, erase_unreachable_blocks};
use crate::{Action, Pass, PassOption, Pattern, casts, greedy, ops_in, sweep};

pub(crate) const PASS: Pass = Pass {
    name: "canonicalize",
    summary: "Folds constants, erases dead code and makes the common simplifications",
    anchor: "",
    options: &[
        PassOption::number(
            "max-iterations",
            -1,
            i64::MAX,
            "10",
            "The most rounds over a function; -1 for no limit",
        ),
        PassOption::one_of(
            "region-simplify",
            &["normal", "disabled"],
            "Whether blocks are joined and their needless arguments dropped",
        ),
        PassOption::flag("top-down", "Takes ops from the top down; must be true").or("true").fixed(),
        PassOption::number("max-num-rewrites", -1, i64::MAX, "-1", "Must be -1, for no limit").fixed(),
        PassOption::flag("test-convergence", "Must be false").fixed(),
    ],
    action: Action::Run(|mut anchor, options| {
        let cx = anchor.cx;
        let joins_blocks = options.text("region-simplify") != "disabled";
        let rounds = options.number("max-iterations").try_into().unwrap_or(UNLIMITED_ROUNDS);
        anchor.for_each_body(|body, regions| simplify(cx, body, regions, rounds, joins_blocks));
        Ok(())
    }),
};

/// Far more than any real function needs, and still an end.
const UNLIMITED_ROUNDS: usize = 1000;

static PATTERNS: &[Pattern] = &[
    arith::merge_constants,
    arith::cancel_difference,
    arith::merge_casts,
    arith::constant_to_the_right,
    arith::select_of_booleans,
    decide_branch,
    blocks::drop_true_assertion,
    casts::cancel,
    memref::look_through_casts,
    memref::make_sizes_static,
    memref::make_subview_static,
    scf::decide_if,
    scf::if_to_select,
    scf::drop_empty_else,
    scf::decide_switch,
    scf::inline_region,
    scf::unroll_trivial_loop,
    scf::drop_unchanging_carried_values,
];

pub(crate) fn simplify(
    cx: &Context,
    body: &mut Body,
    regions: &[RegionId],
    rounds: usize,
    joins_blocks: bool,
) {
    for _ in 0..rounds {
        let mut changed = greedy::round(cx, body, regions, PATTERNS);
        let branching = branching_regions(cx, body, regions, &ops_in(cx, body, regions));
        for &region in &branching {
            changed |= erase_unreachable_blocks(cx, body, region);
        }
        if joins_blocks && !branching.is_empty() && blocks::simplify(cx, body, regions, &branching) {
            sweep(cx, body, regions);
        } else if !changed {
            break;
        }
    }
}
