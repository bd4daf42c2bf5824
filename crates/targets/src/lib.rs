//! Internal to lowtide: the llvm, rocdl, nvvm, amdgpu and nvgpu dialects, and the chip tables.

pub mod amdgpu;
pub mod checks;
pub mod chips;
pub mod intrinsic;
mod layout;
pub mod legacy;
pub mod llvm;
pub mod nvgpu;
pub mod nvvm;
pub mod rocdl;
mod support;
mod target;

pub use layout::DataLayout;
use lowtide_syntax::{Dialect, Registry};
pub use support::{check_for_chip, features_needed, ops_calling};

static DIALECTS: &[&Dialect] =
    &[&llvm::DIALECT, &rocdl::DIALECT, &nvvm::DIALECT, &amdgpu::DIALECT, &nvgpu::DIALECT];

pub fn register(registry: &mut Registry) {
    DIALECTS.iter().for_each(|dialect| registry.add(dialect));
}
