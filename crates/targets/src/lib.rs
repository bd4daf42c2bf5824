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
pub mod spaces;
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

/// An op that declared one of these with a plain kind would lose it without a word.
#[test]
fn a_shared_property_has_its_kind_on_every_op() {
    use lowtide_ir::def::*;
    macro_rules! kinds {
        ($($label:literal: $kind:ty),*) => { [$(($label, PropDef::new::<$kind>("", Presence::One))),*] };
    }
    let kinds = kinds![
        "arg_attrs": ArgumentAttrs, "res_attrs": ResultAttrs, "sym_name": SymbolName, "sym_visibility": SymbolVisibility,
        "branch_weights": llvm::BranchWeights, "noalias_scopes": llvm::NoAliasScopes, "syncscope": llvm::SyncScope,
        "op_bundle_sizes": llvm::BundleSizes, "op_bundle_tags": llvm::BundleTags,
        "relu": nvvm::Relu, "ftz": nvvm::FlushToZero, "pzo": nvvm::PositiveZero, "collectorOpB": nvvm::CollectorForB,
        "srcType": nvvm::SourceFormat, "dstTy": nvvm::TargetFormat,
        "signA": rocdl::SignedA, "signB": rocdl::SignedB, "reuseA": rocdl::ReusesA, "reuseB": rocdl::ReusesB,
        "clamp": rocdl::Clamps
    ];
    let dialects = [&llvm::DIALECT, &rocdl::DIALECT, &nvvm::DIALECT];
    for def in dialects.iter().flat_map(|dialect| dialect.ops).copied().flatten().copied().flatten() {
        for (label, kind) in &kinds {
            let declared = def.prop_index(label).map(|index| def.props[index].reader);
            assert!(declared.is_none_or(|reader| reader == kind.reader), "'{label}' of {}", def.name);
        }
    }
}
