//! Everything that the crates register, gathered on first use.

use std::sync::LazyLock;

use lowtide_syntax::Registry;

pub static DIALECTS: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::default();
    lowtide_dialects::register(&mut registry);
    lowtide_targets::register(&mut registry);
    registry
});

#[test]
fn every_definition_is_well_formed() {
    assert_eq!(DIALECTS.mistakes(), [""; 0]);
}
