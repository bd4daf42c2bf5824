//! The llvm dialect: LLVM IR as MLIR ops.

mod aggregates;
mod annotations;
mod arithmetic;
mod attrs;
mod build;
mod calls;
mod constants;
mod control;
mod debug;
mod dwarf;
mod enums;
mod func;
mod globals;
pub mod intr;
mod later;
mod memory;
mod metadata;
mod passed;
mod shared;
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
pub use debug::*;
pub use dwarf::*;
pub use enums::*;
pub use func::*;
pub use globals::*;
pub use later::*;
use lowtide_syntax::{AttrSyntax, Dialect};
pub use memory::*;
pub use metadata::*;
pub use passed::*;
pub use shared::*;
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
        debug::OPS,
        metadata::OPS,
        intr::constrained::OPS,
        intr::math::OPS,
        intr::memory::OPS,
        intr::predicated::OPS,
        intr::runtime::OPS,
        intr::vectors::OPS,
    ],
    types: type_syntax::TYPES,
    old_types: crate::legacy::TYPES,
    enums: enums::ENUMS,
    records: &[
        &UNDEF_ATTR,
        &POISON_ATTR,
        &ZERO_ATTR,
        MemoryEffects::DEF,
        DenormalModes::DEF,
        EntryCount::DEF,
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
        ProfileCutoff::DEF,
        ProfileSummary::DEF,
        &DI_NULL_TYPE,
        DiCompileUnit::DEF,
        DiBasicType::DEF,
        DiDerivedType::DEF,
        DiCompositeType::DEF,
        DiStringType::DEF,
        DiSubroutineType::DEF,
        DiSubrange::DEF,
        DiGenericSubrange::DEF,
        DiSubprogram::DEF,
        DiLexicalBlock::DEF,
        DiLexicalBlockFile::DEF,
        DiLocalVariable::DEF,
        DiGlobalVariable::DEF,
        DiGlobalExpression::DEF,
        DiLabel::DEF,
        DiModule::DEF,
        DiNamespace::DEF,
        DiCommonBlock::DEF,
        DiImportedEntity::DEF,
        DiAnnotation::DEF,
    ],
    attrs: &[
        AttrSyntax { def: ConstantRange::DEF, parse: parse_range, print: print_range },
        AttrSyntax { def: TargetFeatures::DEF, parse: parse_features, print: print_in_order },
        AttrSyntax { def: TbaaType::DEF, parse: parse_tbaa_type, print: print_tbaa_type },
        AttrSyntax { def: MmraTag::DEF, parse: parse_mmra_tag, print: print_mmra_tag },
        AttrSyntax { def: DiFile::DEF, parse: parse_file, print: print_file },
        AttrSyntax { def: DiExpression::DEF, parse: parse_expression, print: print_expression },
        AttrSyntax {
            def: TbaaRoot::DEF,
            parse: |p| p.record(TbaaRoot::DEF),
            print: |p, attr| p.record(attr),
        },
        AttrSyntax {
            def: &annotations::FOLLOWUP,
            parse: |p| p.record(LoopAnnotation::DEF),
            print: |p, attr| p.record(attr),
        },
        in_order!(WorkgroupAttribution),
        in_order!(AddressSpace),
        in_order!(ModuleFlag),
        in_order!(TbaaMember),
        in_order!(MdString),
        in_order!(MdConstant),
        in_order!(MdGlobal),
        in_order!(MdNull),
        in_order!(MdCast),
        in_order!(FunctionMetadata),
        AttrSyntax { def: MdNode::DEF, parse: parse_node, print: print_node },
    ],
    renamed_attrs: &[("md_func", "md_global_value")],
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
