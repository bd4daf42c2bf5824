//! The lowering passes of `opt`. Each selects some of the rule sets that `compile` uses all at once.

mod device;
mod standard;
mod targets;
mod vectors;

use lowtide_ir::Result;
use lowtide_passes::{Anchor, PassOption, Passes};

use crate::{Conversion, Options};

pub fn register(passes: &mut Passes) {
    passes.add(&standard::PASSES);
    passes.add(&device::PASSES);
    passes.add(&targets::PASSES);
    passes.add(&crate::host::PASSES);
    passes.add(&vectors::PASSES);
}

pub(crate) const INDEX_WIDTH: PassOption = PassOption::number(
    "index-bitwidth",
    0,
    64,
    "0",
    "The bits in an index; 0 takes the module's data layout, or 64",
);
pub(crate) const BARE_POINTERS: PassOption =
    PassOption::flag("use-bare-ptr-memref-call-conv", "Passes each memref as one pointer");
pub(crate) const ROLLBACK: PassOption =
    PassOption::flag("allow-pattern-rollback", "Allows rewrites to be undone, which none needs").or("true");

/// The options that many passes share, as far as this one was given them.
pub(crate) fn common_options(anchor: &Anchor<'_>, given: &lowtide_passes::Options) -> Result<Options> {
    let asked = given
        .is_given(INDEX_WIDTH.name)
        .then(|| given.number(INDEX_WIDTH.name) as u32)
        .filter(|&width| width > 0);
    Ok(Options {
        index_width: crate::device::index_width(anchor, asked)?,
        bare_pointers: given.is_given(BARE_POINTERS.name) && given.flag(BARE_POINTERS.name),
        ..Options::DEFAULT
    })
}

impl Conversion {
    pub(crate) fn run(&self, anchor: Anchor<'_>) -> Result<()> {
        self.apply(anchor.cx, anchor.body, anchor.id)
    }
}
