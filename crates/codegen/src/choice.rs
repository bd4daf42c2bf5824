//! Which generator makes a module's code.

use lowtide_backend::Backend;
use lowtide_ir::{Context, Module, Result};
use lowtide_targets::chips::Vendor;

use crate::native::{Native, amd_target};
use crate::{Code, Generator, Llvm, Product, Settings, llvm};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Auto,
    Native,
    Llvm,
}

/// LLVM's own products are LLVM's whatever the choice, and likewise the kernel IR's.
pub fn generate(
    cx: &Context,
    module: &mut Module,
    settings: &Settings,
    product: Product,
    choice: Choice,
    backend: &Backend,
) -> Result<Code> {
    let is_native = match (product, choice) {
        (Product::LlvmIr | Product::OptimisedIr | Product::Bitcode, _) => false,
        (Product::KernelIr | Product::Exported { .. }, _) => {
            return Native.generate(cx, module, settings, product);
        }
        // Native code for AMD has not run on a GPU, and nothing assembles it after us.
        (_, Choice::Auto) => settings.chip.vendor == Vendor::Nvidia || Backend::llvm().is_err(),
        _ => choice == Choice::Native,
    };
    if !is_native {
        return Llvm(backend).generate(cx, module, settings, product).map_err(|error| {
            let is_default =
                choice == Choice::Auto && matches!(product, Product::Loadable | Product::Assembly);
            match error.is_missing_tool() && is_default && amd_target(module.op(cx), settings).is_ok() {
                true => error.note("--backend native has its own maths, and needs no device library"),
                false => error,
            }
        });
    }
    match Native.generate(cx, module, settings, product) {
        Ok(code) if product == Product::Cubin => llvm::assemble(module.op(cx), code, settings, backend),
        Err(refusal) if choice == Choice::Auto => Llvm(backend)
            .generate(cx, module, settings, product)
            .map_err(|error| match error.is_missing_tool() {
                true => {
                    error.note_at(refusal.loc(), format_args!("it is needed because {}", refusal.message()))
                }
                false => error,
            }),
        outcome => outcome,
    }
}
