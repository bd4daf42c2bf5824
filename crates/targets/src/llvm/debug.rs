//! Debug info: the attributes that describe a source program, and the ops that tie values to its variables.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, AttrData, AttrDef, Context, Location, Result};
use lowtide_syntax::{Parser, Printer};

use super::dwarf::*;
use super::{Distinct, POINTER, VALUE};

fn node(cx: &Context, attr: Attr) -> Option<Attr> {
    matches!(&cx[attr], AttrData::Dialect(def, _) if def.name.starts_with("llvm.di_")).then_some(attr)
}

prop_types! {
    DebugNode: Attr = "a debug info attribute", Form::Attribute, node, |_, attr| attr;
    /// What a member adds to its type: a node, or a number such as the value that selects a variant.
    ExtraData: Attr = "a debug info attribute or an integer", Form::Attribute,
        |cx, attr| node(cx, attr).or(attr.as_wide_int(cx).and(Some(attr))), |_, attr| attr;
    DebugNodes: &'a [Attr] = "a list of debug info attributes", Form::Several(None),
        |cx, attr| array_of(cx, attr, |item| node(cx, item).is_some()), Array::write;
    GlobalVariables: &'a [Attr] = "an array of #llvm.di_global_variable_expression", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| DiGlobalExpression::of(cx, item).is_some()), Array::write;
}

pub static DI_NULL_TYPE: AttrDef =
    AttrDef { name: "llvm.di_null_type", fields: &[], alias: Some("di_null_type") };

type File = DiFile<'static>;
type Expression = DiExpression<'static>;

records! {
    DiFile = "llvm.di_file" as "di_file" { name: One(Str), directory: One(Str) }
    /// Each operation is a string that starts with `DW_OP_`, and its arguments follow it.
    DiExpression = "llvm.di_expression" { items: One(Array) }
    DiCompileUnit = "llvm.di_compile_unit" as "di_compile_unit" {
        id: Maybe(Distinct), language "sourceLanguage": Maybe(Language), file: Maybe(File), producer: Maybe(Str),
        is_optimized "isOptimized": Shown(Bool), emission "emissionKind": Maybe(EmissionKind),
        name_table "nameTableKind": Maybe(NameTableKind), split_file "splitDebugFilename": Maybe(Str),
        recursion "recId": Maybe(Distinct), is_reference "isRecSelf": Implied(Bool),
        is_for_profiling "isDebugInfoForProfiling": Implied(Bool), imports "importedEntities": Maybe(DebugNodes),
    }
    DiBasicType = "llvm.di_basic_type" as "di_basic_type" {
        tag: Maybe(DwarfTag), name: One(Str), size "sizeInBits": Implied(Int64), encoding: Maybe(Encoding),
    }
    DiDerivedType = "llvm.di_derived_type" as "di_derived_type" {
        tag: Maybe(DwarfTag), name: Maybe(Str), base "baseType": Maybe(DebugNode), size "sizeInBits": Implied(Int64),
        alignment "alignInBits": Implied(Int64), offset "offsetInBits": Implied(Int64),
        space "dwarfAddressSpace": Maybe(Int64), extra "extraData": Maybe(ExtraData),
        file: Maybe(File), line: Implied(Int32), scope: Maybe(DebugNode), flags: Maybe(DebugFlags),
    }
    /// Inside itself, a type is referred to by one that has only its `recId` and `isRecSelf`.
    DiCompositeType = "llvm.di_composite_type" as "di_composite_type" {
        recursion "recId": Maybe(Distinct), is_reference "isRecSelf": Implied(Bool), tag: Maybe(DwarfTag),
        name: Maybe(Str), file: Maybe(File), line: Implied(Int32), scope: Maybe(DebugNode),
        base "baseType": Maybe(DebugNode), flags: Maybe(DebugFlags), size "sizeInBits": Implied(Int64),
        alignment "alignInBits": Implied(Int64), data "dataLocation": Maybe(Expression), rank: Maybe(Expression),
        allocated: Maybe(Expression), associated: Maybe(Expression), identifier: Maybe(Str),
        discriminator: Maybe(DebugNode), elements: Maybe(DebugNodes),
    }
    DiStringType = "llvm.di_string_type" as "di_string_type" {
        tag: Maybe(DwarfTag), name: One(Str), size "sizeInBits": Implied(Int64), alignment "alignInBits": Implied(Int64),
        length "stringLength": Maybe(DebugNode), length_expression "stringLengthExp": Maybe(Expression),
        location "stringLocationExp": Maybe(Expression), encoding: Maybe(Encoding), character "charType": Maybe(DebugNode),
    }
    DiSubroutineType = "llvm.di_subroutine_type" as "di_subroutine_type" {
        convention "callingConvention": Maybe(DwarfConvention), types: Maybe(DebugNodes),
    }
    DiSubrange = "llvm.di_subrange" {
        count: Maybe(AnyAttr), lower "lowerBound": Maybe(AnyAttr), upper "upperBound": Maybe(AnyAttr), stride: Maybe(AnyAttr),
    }
    DiGenericSubrange = "llvm.di_generic_subrange" {
        count: Maybe(AnyAttr), lower "lowerBound": One(AnyAttr), upper "upperBound": Maybe(AnyAttr), stride: One(AnyAttr),
    }
    DiSubprogram = "llvm.di_subprogram" as "di_subprogram" {
        recursion "recId": Maybe(Distinct), is_reference "isRecSelf": Implied(Bool), id: Maybe(Distinct),
        unit "compileUnit": Maybe(DiCompileUnit<'static>), scope: Maybe(DebugNode), name: Maybe(Str),
        linkage_name "linkageName": Maybe(Str), file: Maybe(File), line: Implied(Int32),
        scope_line "scopeLine": Implied(Int64), flags "subprogramFlags": Maybe(SubprogramFlags),
        ty "type": Maybe(DiSubroutineType<'static>), retained "retainedNodes": Maybe(DebugNodes),
        annotations: Maybe(DebugNodes),
    }
    DiLexicalBlock = "llvm.di_lexical_block" as "di_lexical_block" {
        scope: One(DebugNode), file: Maybe(File), line: Implied(Int32), column: Implied(Int32),
    }
    DiLexicalBlockFile = "llvm.di_lexical_block_file" as "di_lexical_block_file" {
        scope: One(DebugNode), file: Maybe(File), discriminator: One(Int32),
    }
    DiLocalVariable = "llvm.di_local_variable" as "di_local_variable" {
        scope: One(DebugNode), name: Maybe(Str), file: Maybe(File), line: Implied(Int32), arg: Implied(Int32),
        alignment "alignInBits": Implied(Int64), ty "type": Maybe(DebugNode), flags: Maybe(DebugFlags),
    }
    DiGlobalVariable = "llvm.di_global_variable" as "di_global_variable" {
        scope: Maybe(DebugNode), name: Maybe(Str), linkage_name "linkageName": Maybe(Str), file: One(File),
        line: One(Int32), ty "type": One(DebugNode), is_local "isLocalToUnit": Implied(Bool),
        is_defined "isDefined": Implied(Bool), alignment "alignInBits": Implied(Int64),
    }
    DiGlobalExpression = "llvm.di_global_variable_expression" as "di_global_variable_expression" {
        var: One(DiGlobalVariable<'static>), expr: Maybe(Expression),
    }
    DiLabel = "llvm.di_label" as "di_label" { scope: One(DebugNode), name: Maybe(Str), file: Maybe(File), line: Implied(Int32) }
    DiModule = "llvm.di_module" as "di_module" {
        file: Maybe(File), scope: Maybe(DebugNode), name: Maybe(Str), macros "configMacros": Maybe(Str),
        include_path "includePath": Maybe(Str), apinotes: Maybe(Str), line: Implied(Int32),
        is_declaration "isDecl": Implied(Bool),
    }
    DiNamespace = "llvm.di_namespace" as "di_namespace" {
        name: Maybe(Str), scope: Maybe(DebugNode), exports "exportSymbols": One(Bool),
    }
    DiCommonBlock = "llvm.di_common_block" as "di_common_block" {
        scope: One(DebugNode), decl: Maybe(DiGlobalVariable<'static>), name: One(Str), file: Maybe(File), line: Implied(Int32),
    }
    DiImportedEntity = "llvm.di_imported_entity" as "di_imported_entity" {
        tag: Maybe(DwarfTag), scope: One(DebugNode), entity: One(DebugNode), file: Maybe(File), line: Implied(Int32),
        name: Maybe(Str), elements: Maybe(DebugNodes),
    }
    DiAnnotation = "llvm.di_annotation" { name: One(Str), value: One(Str) }
}

prop_types! {
    /// An expression whose default is the empty one.
    Steps: &'a [Attr] = "a #llvm.di_expression", Form::Dialect(DiExpression::DEF),
        |cx, attr| DiExpression::of(cx, attr).map(DiExpression::items),
        |cx, items| DiExpression::build(cx).set(DiExpression::SLOT.items, items).finish();
}

ops! {
    /// Says where a variable is. The row is the name of LLVM's debug record.
    DebugVariable: &'static str = [
        DBG_VALUE = "llvm.intr.dbg.value", "dbg_value";
        DBG_DECLARE = "llvm.intr.dbg.declare", "dbg_declare", operands: &[ValueDef::one("value", POINTER)];
    ] {
        operands { value: One(VALUE) }
        props { variable "varInfo": One(DiLocalVariable<'static>), steps "locationExpr": Defaulted(Steps) }
        syntax: "{full variable}{if steps} {full steps}{end} = {value} : {type value}{attrs}",
    }

    DebugLabel = "llvm.intr.dbg.label" {
        props { label: One(DiLabel<'static>) }
        syntax: "{label}{attrs}",
    }
}

/// The debug scope that a function's location gives it.
pub fn subprogram_of(function: lowtide_ir::Op<'_>) -> Option<DiSubprogram<'_>> {
    let cx = function.cx;
    let inside = |&loc: &Attr| match loc.as_location(cx)? {
        Location::Named { child, .. } => *child,
        Location::CallSite { callee, .. } => Some(*callee),
        Location::Fused { parts, .. } => parts.first().copied(),
        _ => None,
    };
    std::iter::successors(function.loc().written, inside).find_map(|loc| match loc.as_location(cx)? {
        Location::Fused { metadata, .. } => DiSubprogram::of(cx, (*metadata)?),
        _ => None,
    })
}

/// `<"name" in "directory">`
pub(super) fn parse_file(p: &mut Parser<'_>) -> Result<Attr> {
    p.between(b'<', b'>', |p| {
        let file = DiFile::build(p.cx).set(DiFile::SLOT.name, p.string_name()?);
        p.expect_keyword("in")?;
        Ok(file.set(DiFile::SLOT.directory, p.string_name()?).finish())
    })
}

pub(super) fn print_file(p: &mut Printer<'_>, attr: Attr) {
    p.text("<");
    p.joined(" in ", attr.as_dialect(p.cx, DiFile::DEF).unwrap_or_default().iter().flatten(), |p, &part| {
        p.attr(part)
    });
    p.text(">");
}

/// `<[DW_OP_deref, DW_OP_LLVM_fragment(0, 32)]>`
pub(super) fn parse_expression(p: &mut Parser<'_>) -> Result<Attr> {
    let cx = p.cx;
    let mut items = Vec::new();
    p.expect(b'<')?;
    if p.peek() == b'[' {
        p.list(b'[', b']', |p| {
            ensure!(p.peek_keyword().starts_with("DW_OP_"), p, "expected a DW_OP");
            items.push(cx.string(p.keyword()?));
            if p.peek() != b'(' {
                return Ok(());
            }
            let argument =
                |p: &mut Parser<'_>| p.prop(if p.at_number() { Int64::KIND } else { Encoding::KIND });
            p.list(b'(', b')', |p| argument(p).map(|argument| items.push(argument)))
        })?;
    }
    p.expect(b'>').map(|()| DiExpression::build(cx).set(DiExpression::SLOT.items, &items).finish())
}

/// Each operation of an expression, with its arguments after it.
pub fn operations<'a>(cx: &'a Context, items: &'a [Attr]) -> impl Iterator<Item = &'a [Attr]> {
    items.chunk_by(|_, next| !next.as_str(cx).is_some_and(|word| word.starts_with(b"DW_OP_")))
}

pub(super) fn print_expression(p: &mut Printer<'_>, attr: Attr) {
    let cx = p.cx;
    let items = Steps::read(p.cx, attr).unwrap_or_default();
    let item = |p: &mut Printer<'_>, &item: &Attr| match item.as_str(cx) {
        Some(word) => p.keyword_or_string(word),
        None => p.int(item.as_int(cx).unwrap_or_default() as u64),
    };
    let (open, close) = if items.is_empty() { ("<", ">") } else { ("<[", "]>") };
    p.enclosed(open, close, operations(cx, items), |p, operation| {
        item(p, &operation[0]);
        if operation.len() > 1 {
            p.enclosed("(", ")", &operation[1..], item);
        }
    });
}
