//! The optimiser: a fixed list of passes, each linear in the kernel.

mod dead_code;
mod induction;
mod loops;
mod merge;
mod promote;
mod rewriter;
mod sink;
mod strength;

pub use dead_code::remove_dead_code;
pub(crate) use merge::widest_access;
pub use rewriter::{Pass, Rewriter};
pub use sink::sink;
pub use strength::reduce_strength;

use crate::Function;

/// A pass gives whether it changed anything.
type Step = (&'static str, fn(&mut Function<'_>) -> bool);

/// A loop's counter may be on the stack, and an array there is indexed by constants only once its loops are unrolled.
const STEPS: [Step; 6] = [
    ("promote", promote::promote_slots),
    ("unroll", loops::unroll),
    ("promote-unrolled", promote::promote_slots),
    ("loops", loops::simplify),
    ("merge", merge::merge_accesses),
    ("sink", sink),
];

/// `observe` sees the function after each pass that changed it. At level 0 only the stack's slots are promoted.
pub fn optimise(
    function: &mut Function<'_>,
    level: u8,
    observe: &mut dyn FnMut(&'static str, &Function<'_>),
) {
    let mut finish = |name, function: &mut Function<'_>| {
        remove_dead_code(function);
        if cfg!(debug_assertions)
            && let Err(fault) = crate::validate(function)
        {
            panic!("after '{name}', {fault}\n{}", crate::print(function));
        }
        observe(name, function);
    };
    finish("import", function);
    for &(name, pass) in &STEPS[..if level == 0 { 1 } else { STEPS.len() }] {
        if pass(function) {
            finish(name, function);
        }
    }
}
