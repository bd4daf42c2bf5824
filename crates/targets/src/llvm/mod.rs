//! The llvm dialect: LLVM IR as MLIR ops.

mod aggregates;
mod annotations;
mod arithmetic;
mod attrs;
mod build;
mod calls;
mod constants;
mod control;
mod enums;
mod func;
mod globals;
pub mod intr;
mod memory;
mod type_syntax;
mod types;

pub use aggregates::*;
pub use annotations::*;
pub use arithmetic::*;
pub use attrs::*;
pub use build::*;
pub use calls::*;
pub use constants::*;
pub use control::*;
pub use enums::*;
pub use func::*;
pub use globals::*;
use lowtide_syntax::{AttrSyntax, Dialect};
pub use memory::*;
pub use types::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "llvm",
    ops: &[
        constants::OPS,
        arithmetic::OPS,
        aggregates::OPS,
        memory::OPS,
        control::OPS,
        calls::OPS,
        func::OPS,
        globals::OPS,
        intr::math::OPS,
        intr::memory::OPS,
        intr::predicated::OPS,
        intr::runtime::OPS,
        intr::vectors::OPS,
    ],
    types: type_syntax::TYPES,
    enums: enums::ENUMS,
    records: &[
        &UNDEF_ATTR,
        &POISON_ATTR,
        &ZERO_ATTR,
        MemoryEffects::DEF,
        Dereferenceable::DEF,
        VScaleRange::DEF,
        VectorTypeHint::DEF,
        Target::DEF,
        BlockTagId::DEF,
        TaggedBlock::DEF,
        CallCount::DEF,
        AliasDomain::DEF,
        AliasScope::DEF,
        AccessGroup::DEF,
        TbaaRoot::DEF,
        TbaaTag::DEF,
        LoopVectorize::DEF,
        LoopInterleave::DEF,
        LoopUnroll::DEF,
        LoopUnrollAndJam::DEF,
        LoopLicm::DEF,
        LoopDistribute::DEF,
        LoopPipeline::DEF,
        LoopPeeled::DEF,
        LoopUnswitch::DEF,
        LoopAnnotation::DEF,
    ],
    attrs: &[
        AttrSyntax { def: ConstantRange::DEF, parse: parse_range, print: print_range },
        AttrSyntax { def: TargetFeatures::DEF, parse: parse_features, print: print_in_order },
        AttrSyntax { def: TbaaType::DEF, parse: parse_tbaa_type, print: print_tbaa_type },
        AttrSyntax { def: MmraTag::DEF, parse: parse_mmra_tag, print: print_mmra_tag },
        in_order!(WorkgroupAttribution),
        in_order!(AddressSpace),
        in_order!(ModuleFlag),
        in_order!(TbaaMember),
    ],
    hooks: &[
        arithmetic::HOOKS,
        aggregates::HOOKS,
        memory::HOOKS,
        control::HOOKS,
        calls::HOOKS,
        func::HOOKS,
        globals::HOOKS,
    ],
    ..Dialect::EMPTY
};
