//! The passes of `opt`. `compile` runs them all.

pub mod device_functions;
pub mod predefined;
pub mod rewrite;
pub mod shared;

use lowtide_dialects::gpu;
use lowtide_ir::{Body, Context, OpId, RegionId, Result};
use lowtide_passes::{Action, Anchor, Pass};

pub static PASSES: [Pass; 4] = [
    Pass {
        name: "cuf-transform-device-func",
        summary: "Copies CUDA Fortran's device procedures into a gpu.module",
        anchor: "builtin.module",
        options: &[],
        action: Action::Run(|mut anchor, _| {
            device_functions::transform(&mut anchor);
            Ok(())
        }),
    },
    Pass {
        name: "cuf-predefined-var-to-gpu",
        summary: "Reads threadIdx, blockIdx, blockDim and gridDim from nvvm's registers",
        anchor: "",
        options: &[],
        action: Action::Run(|mut anchor, _| predefined::read_registers(&mut anchor)),
    },
    Pass {
        name: "cuf-function-rewrite",
        summary: "Replaces calls to on_device by whether they are in a gpu.module, and folds constants",
        anchor: "",
        options: &[],
        action: Action::Run(|mut anchor, _| {
            rewrite::replace_calls(&mut anchor).map(|()| lowtide_passes::fold_and_sweep(&mut anchor))
        }),
    },
    Pass {
        name: "cuf-compute-shared-memory",
        summary: "Gives each shared variable in a gpu.module a global, or an offset in the dynamic memory",
        anchor: "",
        options: &[],
        action: Action::Run(|mut anchor, _| shared::place_variables(&mut anchor)),
    },
];

/// An isolated op, which is usually a function or a module.
pub struct Holder<'a> {
    pub cx: &'a Context,
    /// Holds the op itself.
    pub outer: &'a mut Body,
    pub id: OpId,
    /// The op is a `gpu.module`, or is inside one.
    pub on_device: bool,
}

impl Holder<'_> {
    /// The body that the op's regions are in, and those regions.
    pub fn contents(&mut self) -> (&mut Body, Vec<RegionId>) {
        let regions = self.outer.op(self.cx, self.id).regions().map(|region| region.id).collect();
        (self.outer.nested_mut(self.id).expect("a holder is isolated"), regions)
    }
}

/// Visits the anchor and each isolated op inside it, the outer ones first.
pub fn for_each_holder(
    anchor: &mut Anchor<'_>,
    mut visit: impl FnMut(&mut Holder<'_>) -> Result<()>,
) -> Result<()> {
    fn enter(mut holder: Holder<'_>, visit: &mut dyn FnMut(&mut Holder<'_>) -> Result<()>) -> Result<()> {
        let cx = holder.cx;
        let op = holder.outer.op(holder.cx, holder.id);
        if op.nested().is_none() {
            return Ok(());
        }
        holder.on_device |= op.is::<gpu::Module>();
        visit(&mut holder)?;
        let on_device = holder.on_device;
        let (outer, regions) = holder.contents();
        let inner = lowtide_passes::ops_in(cx, outer, &regions);
        inner.into_iter().try_for_each(|id| enter(Holder { cx, outer, id, on_device }, visit))
    }
    enter(Holder { cx: anchor.cx, outer: anchor.body, id: anchor.id, on_device: false }, &mut visit)
}
