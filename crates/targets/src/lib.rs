//! Internal to lowtide: the llvm, rocdl, nvvm and amdgpu dialects, and the chip tables.

pub mod chips;
pub mod llvm;

use lowtide_syntax::Registry;

pub fn register(registry: &mut Registry) {
    registry.add(&llvm::DIALECT);
}
