//! Which of LLVM's debug nodes each attribute stands for. Export and import share this.

use lowtide_ir::{Attr, AttrData, AttrDef, Context};
use lowtide_targets::llvm::*;

pub struct DebugNodeKind {
    pub def: &'static AttrDef,
    pub name: &'static str,
    /// The fields that LLVM wants written even if they are not set, with the text for that.
    pub required: &'static [(&'static str, &'static str)],
}

const fn kind(def: &'static AttrDef, name: &'static str, required: &'static [(&str, &str)]) -> DebugNodeKind {
    DebugNodeKind { def, name, required }
}

const NO_SCOPE: (&str, &str) = ("scope", "null");
const NO_NAME: (&str, &str) = ("name", "\"\"");
const NO_TAG: (&str, &str) = ("tag", "DW_TAG_null");

pub static DEBUG_NODES: &[DebugNodeKind] = &[
    kind(DiFile::DEF, "DIFile", &[("filename", "\"\""), ("directory", "\"\"")]),
    kind(DiCompileUnit::DEF, "DICompileUnit", &[]),
    kind(DiBasicType::DEF, "DIBasicType", &[]),
    kind(DiDerivedType::DEF, "DIDerivedType", &[NO_TAG, ("baseType", "null")]),
    kind(DiCompositeType::DEF, "DICompositeType", &[NO_TAG]),
    kind(DiStringType::DEF, "DIStringType", &[]),
    kind(DiSubroutineType::DEF, "DISubroutineType", &[("types", "!{}")]),
    kind(DiSubrange::DEF, "DISubrange", &[]),
    kind(DiGenericSubrange::DEF, "DIGenericSubrange", &[]),
    kind(DiSubprogram::DEF, "DISubprogram", &[("spFlags", "0")]),
    kind(DiLexicalBlock::DEF, "DILexicalBlock", &[]),
    kind(DiLexicalBlockFile::DEF, "DILexicalBlockFile", &[]),
    kind(DiLocalVariable::DEF, "DILocalVariable", &[]),
    kind(DiGlobalVariable::DEF, "DIGlobalVariable", &[("isDefinition", "false")]),
    kind(DiGlobalExpression::DEF, "DIGlobalVariableExpression", &[("expr", "!DIExpression()")]),
    kind(DiLabel::DEF, "DILabel", &[NO_NAME, ("file", "null"), ("line", "0")]),
    kind(DiModule::DEF, "DIModule", &[NO_SCOPE, NO_NAME]),
    kind(DiNamespace::DEF, "DINamespace", &[NO_SCOPE]),
    kind(DiCommonBlock::DEF, "DICommonBlock", &[]),
    kind(DiImportedEntity::DEF, "DIImportedEntity", &[NO_TAG]),
];

const RENAMED_FIELDS: &[(&str, &str)] = &[
    ("isDebugInfoForProfiling", "debugInfoForProfiling"),
    ("importedEntities", "imports"),
    ("sizeInBits", "size"),
    ("alignInBits", "align"),
    ("offsetInBits", "offset"),
    ("sourceLanguage", "language"),
    ("compileUnit", "unit"),
    ("subprogramFlags", "spFlags"),
    ("callingConvention", "cc"),
    ("isLocalToUnit", "isLocal"),
    ("isDefined", "isDefinition"),
    ("stringLengthExp", "stringLengthExpression"),
    ("stringLocationExp", "stringLocationExpression"),
    ("decl", "declaration"),
];

impl DebugNodeKind {
    /// LLVM's name for a field. Those that only give the attribute an identity have none.
    pub fn field_name(&self, label: &'static str) -> Option<&'static str> {
        match label {
            "id" | "recId" | "isRecSelf" => None,
            // LLVM 22 has no such field.
            "charType" => None,
            "name" if self.def == DiFile::DEF => Some("filename"),
            _ => Some(RENAMED_FIELDS.iter().find(|field| field.0 == label).map_or(label, |field| field.1)),
        }
    }
}

/// What starts each flag in a field of flags.
pub fn flag_prefix(field: &str) -> Option<&'static str> {
    [("flags", "DIFlag"), ("spFlags", "DISPFlag")]
        .into_iter()
        .find(|known| known.0 == field)
        .map(|known| known.1)
}

/// The kinds of emission that MLIR and LLVM name differently.
pub const EMISSION_KINDS: [(&str, &str); 2] = [("None", "NoDebug"), ("Full", "FullDebug")];

/// The field of a record with this label.
pub fn field(cx: &Context, record: Attr, label: &str) -> Option<Attr> {
    let AttrData::Dialect(def, values) = &cx[record] else { return None };
    values[def.fields.iter().position(|field| field.label == label)?]
}
