//! Everything that the crates register, gathered on first use.

use std::sync::LazyLock;

use lowtide_lower::Frontend;
use lowtide_passes::Passes;
use lowtide_syntax::Registry;

pub static DIALECTS: LazyLock<Registry> = LazyLock::new(dialects);

pub fn dialects() -> Registry {
    let mut registry = Registry::default();
    lowtide_dialects::register(&mut registry);
    lowtide_targets::register(&mut registry);
    lowtide_fortran::register(&mut registry);
    registry
}

pub static PASSES: LazyLock<Passes> = LazyLock::new(|| {
    let mut passes = Passes::default();
    lowtide_passes::register(&mut passes);
    lowtide_lower::register(&mut passes);
    lowtide_fortran::register_passes(&mut passes);
    passes.add(&crate::binary::PASSES);
    passes
});

pub static FRONTENDS: &[&Frontend] = &[&lowtide_fortran::FRONTEND];

#[test]
fn every_pass_has_its_own_name_and_valid_defaults() {
    for pass in PASSES.iter() {
        assert_eq!(PASSES.iter().filter(|other| other.name == pass.name).count(), 1, "{}", pass.name);
        for option in pass.options {
            assert!(option.kind.accepts(option.default), "{} of {}", option.name, pass.name);
        }
        assert_eq!(lowtide_passes::Pipeline::default().push(&PASSES, pass.name, ""), Ok(()));
    }
}

#[test]
fn every_definition_is_well_formed() {
    assert_eq!(DIALECTS.mistakes(), [""; 0]);
}
