//! Internal to lowtide: the back end for AMD's CDNA 3 and 4 and RDNA 3 and 4.
//!
//! [`compile`] takes a kernel from the kernel IR to machine code, by a fixed list of steps. [`object`] and [`listing`]
//! write a module's kernels out.

mod abi;
mod allocate;
mod check;
mod combine;
mod copies;
mod descriptor;
mod divergence;
mod dual;
mod hazards;
pub mod isa;
mod kernel;
mod lines;
mod listing;
mod machine;
mod metadata;
mod object;
mod prepare;
mod relays;
mod schedule;
mod select;
mod tidy;
mod variables;
mod waits;

pub use abi::Target;
pub use kernel::Kernel;
pub use listing::listing;
use lowtide_ir::Result;
use lowtide_kernel::{Function, Importer, refusal};
pub use object::object;
pub use variables::{Variable, variables};

/// `function` must have been imported for `target`, and optimised.
pub fn compile<'a>(
    mut function: Function<'a>,
    target: &Target,
    importer: &Importer<'a>,
    has_lines: bool,
) -> Result<Kernel<'a>> {
    let frame = prepare::prepare(&mut function, target, importer);
    let limits = abi::Limits::of(function.op, target);
    let attempt = |uses_accumulators, may_spill| {
        let mut code = select::select(&function, target, &frame, uses_accumulators);
        tidy::remove_dead_code(&mut code);
        combine::combine(&mut code);
        schedule::schedule(&mut code, &limits);
        let original = cfg!(debug_assertions).then(|| check::Original::keep(&mut code));
        if !allocate::allocate(&mut code, &limits, may_spill) {
            return None;
        }
        assert_eq!(original.map_or(Ok(()), |original| original.check(&mut code)), Ok(()));
        Some(code)
    };
    // Only a kernel that overflows the vector registers puts its matrices' sums in the accumulators.
    let has_accumulators = limits.registers > isa::VECTORS;
    let code = attempt(false, !has_accumulators).or_else(|| attempt(has_accumulators, true));
    let mut code = code.ok_or_else(|| {
        refusal(function.op, "one of its instructions needs more registers than a thread has")
    })?;
    copies::lower(&mut code);
    tidy::simplify(&mut code);
    dual::pair(&mut code);
    waits::insert(&mut code);
    hazards::pad(&mut code);
    debug_assert_eq!(check::check_waits(&code), Ok(()));
    debug_assert!(hazards::are_padded(&code));
    Kernel::new(function, code, frame, has_lines)
}
