//! Each front end's habits: what it prints around its kernels, and what it leaves to its own last steps.
//!
//! They are all undone here, before lowering, so that no later step knows who wrote the input.

mod hip;
mod llvm_ir;
mod numba;
mod triton;
mod wave;

use std::sync::LazyLock;

pub use hip::fill_launch_records;
use lowtide_ir::{Body, Context, Loc, Module, Op, OpId, Result, bail, ensure};
use lowtide_syntax::{ParseOptions, Registry};
use lowtide_targets::chips::{Chip, Features, Vendor};
pub use numba::bufferize;
pub use wave::Executable;

use crate::{input, registry};

/// The ops that only this module knows are gone before anything is printed, so they have no printers, and `opt`
/// does not read them.
static DIALECTS: LazyLock<Registry> = LazyLock::new(|| {
    let mut dialects = registry::dialects();
    wave::DIALECTS.iter().chain(&numba::DIALECTS).for_each(|dialect| dialects.add(dialect));
    dialects
});

/// Whether the source is LLVM IR. Otherwise it is MLIR.
pub fn is_llvm_ir(source: &lowtide_ir::Source) -> bool {
    (source.name.ends_with(".ll") && !source.is_bytecode()) || lowtide_llvm_ir::is_llvm_ir(&source.text)
}

pub fn read_llvm_ir(cx: &Context) -> Result<(Module, MadeFor)> {
    let module = lowtide_llvm_ir::import(cx, None)?;
    lowtide_ir::verify(module.op(cx))?;
    let made_for = llvm_ir::made_for(module.op(cx))?;
    Ok((module, made_for))
}

pub fn read_mlir(cx: &Context) -> Result<Module> {
    // Host code may be left aside, so it may hold ops that we do not know, if they are in the generic form.
    let options = ParseOptions { allow_unregistered_dialects: true, range: None };
    if cx.source.is_bytecode() {
        return input::parse_and_verify(cx, &options);
    }
    let module = lowtide_syntax::parse(cx, &DIALECTS, &options)?;
    lowtide_ir::verify(module.op(cx)).map(|()| module)
}

/// Marks and sizes the kernels in a module or a wrapper, where its front end does that in a way of its own.
pub fn find_kernels(cx: &Context, body: &mut Body, id: OpId) -> Result<()> {
    triton::find_kernels(cx, body, id);
    wave::open(cx, body, id)
}

/// What a front end has built into a module of device code.
#[derive(Clone, Default)]
pub struct MadeFor {
    pub vendor: Option<Vendor>,
    pub chip: Option<&'static Chip>,
    pub wave_size: Option<u32>,
    /// The dynamic workgroup memory that each launch needs.
    pub shared_bytes: u32,
    /// The address spaces whose pointers it takes to have 32 bits.
    narrow_spaces: Vec<u32>,
    /// It was read from PTX, and so needs no lowering.
    pub is_ptx: bool,
}

impl MadeFor {
    pub fn of_mlir(module: Op<'_>) -> Self {
        triton::made_for(module)
            .unwrap_or_else(|| Self { wave_size: wave::wave_size(module), ..Self::default() })
    }

    pub fn of_ptx(chip: Option<&'static Chip>) -> Self {
        Self { vendor: Some(Vendor::Nvidia), chip, is_ptx: true, ..Self::default() }
    }

    /// RDNA chips have a mode with waves of 64, which clang can choose.
    pub fn widens_waves(&self, chip: &Chip) -> bool {
        let has_mode = |chip: &Chip| chip.has(Features::GFX10 | Features::BEFORE_GFX1250);
        self.wave_size == Some(64) && self.chip.is_some_and(has_mode) && has_mode(chip)
    }

    /// Refuses a chip on which the module would mean something else, and adapts the module to any other.
    pub fn fit(&self, cx: &Context, module: &mut Module, chip: &Chip) -> Result<()> {
        let at = module.op(cx).loc();
        if let Some(vendor) = self.vendor.filter(|&vendor| vendor != chip.vendor) {
            bail!(at, "this module was made for {vendor} chips, and {} is not one", chip.name);
        }
        if let Some(lanes) =
            self.wave_size.filter(|&lanes| lanes != chip.wave_size && !self.widens_waves(chip))
        {
            bail!(
                at,
                "this module was made for waves of {lanes}, but {} has waves of {}",
                chip.name,
                chip.wave_size
            );
        }
        let bytes = self.shared_bytes;
        let limit = chip.workgroup_memory_at_launch();
        ensure!(
            bytes <= limit,
            at,
            "this module needs {bytes} bytes of workgroup memory, past the limit of {limit} on {}",
            chip.name
        );
        if chip.has(Features::GFX1250) {
            llvm_ir::restore_wmma_flags(cx, module);
        }
        llvm_ir::keep_pointers_narrow(cx, module, &self.narrow_spaces, chip)
    }
}

/// A hook for an op that is never printed.
const fn only_read(
    name: &'static str,
    parse: for<'c> fn(
        &mut lowtide_syntax::Parser<'c>,
        &mut lowtide_syntax::OpState<'c>,
        &[lowtide_ir::Slot],
    ) -> Result<()>,
) -> lowtide_syntax::Hook {
    lowtide_syntax::Hook { name, parse, print: |_, _, _| {} }
}

/// The function's arguments, with their places.
fn arguments(function: Op<'_>) -> impl Iterator<Item = (lowtide_ir::Value<'_>, Loc)> {
    let locs = function.region(0).entry().map_or(&[][..], |entry| entry.argument_locs());
    function.region(0).arguments().iter().zip(locs.iter().copied())
}

#[test]
fn every_definition_is_well_formed() {
    assert_eq!(DIALECTS.mistakes(), [""; 0]);
}
