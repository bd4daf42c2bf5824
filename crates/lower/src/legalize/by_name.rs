//! Front ends call an intrinsic by name where their MLIR has no op for it. These become the ops that we rewrite.

use lowtide_ir::{Attr, Builder, ByteSlice, Context, Module, Op, OpDef, Types, ValueId};
use lowtide_passes::Anchor;
use lowtide_targets::intrinsic::Intrinsic;
use lowtide_targets::{llvm, ops_calling};
use rustc_hash::FxHashMap;

/// The op that an `llvm.call_intrinsic` stands for, if LLVM 22 lacks it or it has to be told what it does not alias.
pub fn op_called(op: Op<'_>) -> Option<&'static OpDef> {
    let call = op.to::<llvm::CallIntrinsic>().filter(|call| call.bundled().is_empty())?;
    let &[def] = ops_calling(op.cx[call.intrinsic()].to_str().ok()?) else { return None };
    let is_plain = def.row::<Intrinsic>()?.select.is_none() && !def.is_segmented();
    let is_wanted =
        super::is_lacking(def) || def.dialect() == "rocdl" && def.slot_of::<llvm::NoAliasScopes>().is_some();
    (is_plain && is_wanted).then_some(def)
}

/// The operands and the properties of `def` that give this call.
fn parts(call: Op<'_>, def: &OpDef) -> Option<(Vec<ValueId>, Vec<Option<Attr>>)> {
    let row = def.row::<Intrinsic>()?;
    if row.parameters().count() != call.operands().len() || def.results.len() != call.results().len() {
        return None;
    }
    let mut operands = Vec::new();
    let mut props = vec![None; def.props.len()];
    for (parameter, argument) in row.parameters().zip(call.operands().iter()) {
        let Some(label) = parameter.source else {
            operands.push(argument.id);
            continue;
        };
        let index = def.prop_index(label)?;
        let value = call.cx.int(argument.ty(), argument.constant_int()?);
        props[index] = Some((def.props[index].kind.accepts)(call.cx, value).then_some(value)?);
    }
    Some((operands, props))
}

pub fn replace_calls(cx: &Context, module: &mut Module) {
    Anchor::new(cx, &mut module.body, module.root).for_each_body(|body, _| {
        let mut replacements = FxHashMap::default();
        for id in body.linked_ops().collect::<Vec<_>>() {
            let call = body.op(cx, id);
            let Some((def, (operands, props))) =
                op_called(call).and_then(|def| Some((def, parts(call, def)?)))
            else {
                continue;
            };
            let types: Types = call.results().types().collect();
            let mut builder = Builder { loc: call.loc(), ..Builder::new(cx, body) };
            builder.move_before(id);
            let op = builder.op(def).operands(&operands).props(&props).finish(&types);
            replacements.extend(body.results(id).iter().copied().zip(body.results(op).iter().copied()));
            body.unlink_op(id);
        }
        body.replace_uses(|value| *replacements.get(&value).unwrap_or(&value));
    });
}
