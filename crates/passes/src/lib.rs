//! Internal to lowtide: the pass manager, and the passes that need no conversion of types.
//!
//! A [`Pass`] is a static row. A [`Pipeline`] is read from text against a table of [`Passes`], and then run.

mod canonicalize;
mod casts;
mod cse;
mod dead_code;
pub mod gpu;
mod greedy;
mod inline;
mod licm;
mod manager;
mod options;
mod pass;
mod pipeline;
mod rewriter;
mod symbol_dce;
mod uplift_to_fma;

pub use canonicalize::decide_branch;
pub use dead_code::sweep;
pub use greedy::{Pattern, fold_and_sweep, fold_body, rewrite_greedily};
pub use manager::{Dumps, Run};
pub use options::{OptionKind, Options, PassOption};
pub use pass::{Action, Anchor, Pass, Passes};
pub use pipeline::Pipeline;
pub use rewriter::{Rewriter, Uses, ops_in};

use lowtide_ir::Attr;

pub fn register(passes: &mut Passes) {
    passes.add(&PASSES);
    passes.add(&gpu::PASSES);
}

static PASSES: [Pass; 8] = [
    canonicalize::PASS,
    casts::PASS,
    cse::PASS,
    inline::PASS,
    licm::PASS,
    symbol_dce::PASS,
    uplift_to_fma::PASS,
    Pass {
        name: "strip-debuginfo",
        summary: "Makes every location unknown",
        anchor: "",
        options: &[],
        action: Action::Run(|anchor, _| {
            anchor.body.for_each_loc(&mut |loc| *loc = loc.with_written(Attr::UNKNOWN_LOCATION));
            Ok(())
        }),
    },
];
