//! Metadata that is spelt out, as releases after MLIR 22 have it: its attributes, and the ops that hold them.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, AttrData, Context, Result};
use lowtide_syntax::{Parser, Printer};

use super::{AnyInt, METADATA_TYPE};

fn operand(cx: &Context, attr: Attr) -> Option<Attr> {
    matches!(&cx[attr], AttrData::Dialect(def, _) if def.name.starts_with("llvm.md_")).then_some(attr)
}

prop_types! {
    MdOperand: Attr = "a metadata attribute", Form::Attribute, operand, |_, attr| attr;
    MdOperands: &'a [Attr] = "a list of metadata attributes", Form::Several(None),
        |cx, attr| array_of(cx, attr, |item| operand(cx, item).is_some()), Array::write;
    MdNodes: &'a [Attr] = "an array of #llvm.md_node", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| MdNode::of(cx, item).is_some()), Array::write;
}

records! {
    MdString = "llvm.md_string" { text: One(Str) }
    MdConstant = "llvm.md_const" { value: One(AnyInt) }
    MdGlobal = "llvm.md_global_value" { symbol: One(FlatSymbol) }
    MdNull = "llvm.md_null" { space: One(Int32) }
    MdCast = "llvm.md_addrspacecast" { address: One(MdOperand), space: One(Int32) }
    MdNode = "llvm.md_node" { operands: One(MdOperands) }
    FunctionMetadata = "llvm.func_metadata" { kind: One(Str), node: One(MdNode<'static>) }
}

ops! {
    NamedMetadata = "llvm.named_metadata" {
        props { list "metadata_name": One(Str), nodes: One(MdNodes) }
        syntax: "{list} {nodes}{attrs}",
        later: &[Later::New],
    }

    /// For an intrinsic that takes metadata.
    MetadataAsValue = "llvm.mlir.metadata_as_value" {
        props { metadata: One(MdOperand) }
        results { result: One(Built(|cx| cx.dialect_type(&METADATA_TYPE, &[], &[], &[]))) }
        syntax: "{metadata}{attrs}",
        effects: PURE,
        later: &[Later::New],
    }
}

pub(super) fn parse_node(p: &mut Parser<'_>) -> Result<Attr> {
    let operands: Vec<_> = p.collect(b'<', b'>', |p| p.prop(MdOperand::KIND))?;
    Ok(MdNode::build(p.cx).set(MdNode::SLOT.operands, &operands).finish())
}

pub(super) fn print_node(p: &mut Printer<'_>, attr: Attr) {
    let operands = MdNode::of(p.cx, attr).map(MdNode::operands).unwrap_or_default();
    p.enclosed("<", ">", operands.iter().copied(), Printer::attr);
}
