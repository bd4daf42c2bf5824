//! A GPU compiler for MLIR: kernels in, AMD code objects and NVIDIA PTX out.

use std::sync::LazyLock;

use lowtide_syntax::Registry;

#[doc(hidden)]
pub static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::default();
    lowtide_dialects::register(&mut registry);
    lowtide_targets::register(&mut registry);
    registry
});

#[test]
fn every_definition_is_well_formed() {
    assert_eq!(REGISTRY.mistakes(), [""; 0]);
}
