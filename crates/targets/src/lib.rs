//! Internal to lowtide: the llvm, rocdl, nvvm and amdgpu dialects, and the chip tables.

pub mod chips;

use lowtide_syntax::Registry;

pub fn register(_registry: &mut Registry) {}
