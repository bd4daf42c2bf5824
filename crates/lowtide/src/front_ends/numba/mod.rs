//! Before its own passes, numba reduces an array as a tensor: `bufferization.to_tensor`, then `linalg.reduce` into
//! a `tensor.splat`, then `tensor.extract`. Those become loops over the memref, which allocate nothing.

mod dialects;

pub use dialects::DIALECTS;
use dialects::bufferization::{ToBuffer, ToTensor};
use dialects::tensor::{Dim, Extract, Splat};
use dialects::{Reduce, Yield};
use lowtide_dialects::{arith, memref, scf};
use lowtide_ir::{
    Body, Builder, Context, Mapping, Module, Op, OpId, Result, Slot, Traits, Type, ValueId, bail,
    check_structure, ensure,
};
use rustc_hash::FxHashMap;

/// What stands for a tensor.
#[derive(Clone, Copy)]
enum Held {
    Buffer(ValueId),
    /// Every element is this value.
    Scalar(ValueId),
}

fn is_tensor_op(op: Op<'_>) -> bool {
    op.is::<ToTensor>()
        || op.is::<ToBuffer>()
        || op.is::<Splat>()
        || op.is::<Extract>()
        || op.is::<Dim>()
        || op.is::<Reduce>()
}

pub fn bufferize(cx: &Context, module: &mut Module) -> Result<()> {
    let mut functions = Vec::new();
    for function in module.op(cx).children() {
        let mut ops = Vec::new();
        function.walk(&mut |op| ops.extend(is_tensor_op(op).then_some(op.id)));
        functions.extend((!ops.is_empty() && function.has(Traits::FUNCTION)).then_some((function.id, ops)));
    }
    let Some(members) = module.body.nested_mut(module.root) else { return Ok(()) };
    for (function, ops) in functions {
        members.nested_mut(function).map_or(Ok(()), |body| rewrite(cx, body, &ops))?;
    }
    Ok(())
}

fn rewrite(cx: &Context, body: &mut Body, ops: &[OpId]) -> Result<()> {
    let mut held = FxHashMap::default();
    let mut replaced = FxHashMap::default();
    for &id in ops {
        let op = body.op(cx, id);
        let loc = op.loc();
        let def = op.def();
        let operands: Vec<_> = op.operands().iter().map(|operand| operand.id).collect();
        let tensors: Vec<_> = operands.iter().map(|operand| held.get(operand).copied()).collect();
        let Some((result, ty)) = op.results().get(0).map(|result| (result.id, result.ty())) else {
            return Err(unsupported(op));
        };
        let refusal = unsupported(op);
        let mut b = Builder { loc, ..Builder::new(cx, body) };
        b.move_before(id);
        match tensors[..] {
            _ if def == ToTensor::def() => _ = held.insert(result, Held::Buffer(operands[0])),
            _ if def == Splat::def() => _ = held.insert(result, Held::Scalar(operands[0])),
            [Some(Held::Buffer(buffer)), Some(Held::Scalar(start))]
                if def == Reduce::def() && ty.ranked_shape(cx) == Some(&[]) =>
            {
                held.insert(result, Held::Scalar(reduce(&mut b, id, buffer, start, &mut Vec::new())?));
            }
            [Some(Held::Scalar(value)), ..] if def == Extract::def() => _ = replaced.insert(result, value),
            [Some(Held::Buffer(buffer)), ..] if def != Reduce::def() => {
                let new = match def {
                    _ if def == Extract::def() => {
                        b.op(memref::Load::def()).operand(buffer).operands(&operands[1..]).result(ty)
                    }
                    _ if def == Dim::def() => {
                        b.op(memref::Dim::def()).operand(buffer).operand(operands[1]).result(ty)
                    }
                    _ => b.op(memref::Cast::def()).operand(buffer).result(ty),
                };
                b.value(new)
                    .defining_op()
                    .map_or(Ok(()), |op| check_structure(op).and_then(|()| lowtide_ir::verify(op)))?;
                replaced.insert(result, new);
            }
            _ => return Err(refusal),
        }
        body.unlink_op(id);
    }
    let mut is_left = None;
    body.replace_uses(|mut value| {
        // An element of a splat may itself have been extracted.
        while let Some(&new) = replaced.get(&value).filter(|&&new| new != value) {
            value = new;
        }
        value
    });
    for op in body.linked_ops().map(|op| body.op(cx, op)) {
        is_left =
            is_left.or(op.operands().iter().any(|operand| held.contains_key(&operand.id)).then_some(op));
    }
    is_left.map_or(Ok(()), |op| Err(unsupported(op)))
}

fn unsupported(op: Op<'_>) -> lowtide_ir::Diagnostic {
    op.error("works on a tensor, which belongs to an earlier stage than lowtide; first run upstream's mlir-opt --one-shot-bufferize --convert-linalg-to-parallel-loops")
}

/// Emits the loops over the dimensions that `indices` has not reached, and gives the combined value.
fn reduce(
    b: &mut Builder<'_>,
    id: OpId,
    buffer: ValueId,
    sum: ValueId,
    indices: &mut Vec<ValueId>,
) -> Result<ValueId> {
    let cx = b.cx;
    let ty = b.type_of(buffer);
    let Some(memref) = ty.as_memref(cx) else { return Err(unsupported(b.body.op(cx, id))) };
    if indices.len() == memref.shape.len() {
        let element = b.op(memref::Load::def()).operand(buffer).operands(indices).result(memref.element);
        return combine(b, id, element, sum);
    }
    let [zero, one, axis] =
        [0, 1, indices.len() as i64].map(|number| arith::constant(b, cx.int(Type::INDEX, number)));
    let size = b.op(memref::Dim::def()).operand(buffer).operand(axis).result(Type::INDEX);
    let sum_type = b.type_of(sum);
    let outside = (b.block, b.before);
    let (region, block) = b.new_region(&[Type::INDEX, sum_type]);
    let [counter, partial] = [0, 1].map(|position| b.body.arguments(block)[position]);
    b.enter(block);
    indices.push(counter);
    let next = reduce(b, id, buffer, partial, indices)?;
    b.op(scf::Yield::def()).operands(&[next]).emit();
    (b.block, b.before) = outside;
    Ok(b.op(scf::For::def())
        .operand(zero)
        .operand(size)
        .operand(one)
        .operands(&[sum])
        .regions(&[region])
        .result(sum_type))
}

fn combine(b: &mut Builder<'_>, id: OpId, element: ValueId, sum: ValueId) -> Result<ValueId> {
    let cx = b.cx;
    let types = [element, sum].map(|value| b.type_of(value));
    let Some(op) = b.body.op(cx, id).to::<Reduce>() else { unreachable!("the caller has matched on it") };
    if let Some(name) = op.short() {
        let is_binary = |def: &&lowtide_ir::OpDef| {
            def.operands.len() == 2 && !def.is_segmented() && def.regions.is_empty()
        };
        let Some(def) = super::DIALECTS.op(&cx[name].to_string()).filter(is_binary) else {
            bail!(op, "cannot combine with '{}'", &cx[name])
        };
        let attrs = op.short_attrs().unwrap_or_default().to_vec();
        let new = b.op(def).all_operands(&[sum, element], &[]);
        let new = attrs
            .iter()
            .filter_map(|&(label, value)| Some((def.prop_index(&cx[label])?, value)))
            .fold(new, |new, (index, value)| new.set_attr(Slot::Prop(index as u8), Some(value)))
            .finish(&types[1..]);
        check_structure(b.body.op(cx, new)).and_then(|()| lowtide_ir::verify(b.body.op(cx, new)))?;
        return Ok(b.body.results(new)[0]);
    }
    let yielded =
        op.combiner().terminator().filter(|last| last.is::<Yield>()).and_then(|last| last.operands().get(0));
    let fits =
        op.combiner().arguments().types().eq(types) && yielded.is_some_and(|value| value.ty() == types[1]);
    ensure!(fits, op, "needs a region that takes an element and a partial result, and yields the next");
    // The reduction is about to go, so its ops are moved and not copied.
    let arguments: Vec<_> = op.combiner().arguments().iter().map(|argument| argument.id).collect();
    let mapping =
        Mapping { values: arguments.into_iter().zip([element, sum]).collect(), ..Mapping::default() };
    let renamed = |value: ValueId| mapping.values.get(&value).copied().unwrap_or(value);
    let next = yielded.map_or(sum, |value| renamed(value.id));
    let ops: Vec<_> = op.children().map(|op| op.id).collect();
    let mut users = Vec::new();
    op.children().for_each(|op| op.walk(&mut |op| users.push(op.id)));
    for user in users {
        b.body.operands_mut(user).iter_mut().for_each(|operand| *operand = renamed(*operand));
    }
    let Some(block) = b.block else { return Ok(next) };
    for &op in &ops[..ops.len() - 1] {
        b.body.unlink_op(op);
        b.body.insert_op(op, block, b.before);
    }
    Ok(next)
}
