//! Finds what LLVM gave up on. Its messages name no line, so parts of the module are compiled until one is left.

use lowtide_backend as backend;
use lowtide_ir::{Body, Builder, Mapping, Module, Op, OpId, Traits, Types, ValueId};
use lowtide_targets::llvm;
use rustc_hash::FxHashSet;

/// Compiles these members of a module, and gives the failure if it is of the kind that is sought.
pub type Attempt<'f> = &'f dyn Fn(Op<'_>, &[OpId]) -> Option<backend::Error>;

/// An op that fails in a function of its own, else a member of the module that fails alone.
pub fn find<'a>(module: Op<'a>, attempt: Attempt<'_>) -> Option<(Op<'a>, backend::Error)> {
    let cx = module.cx;
    // Then the fault is in the module's own attributes.
    if attempt(module, &[]).is_some() {
        return None;
    }
    let mut body = Body::default();
    let mut copy =
        Module { root: Builder::new(cx, &mut body).clone_op(module, &mut Mapping::default()), body };
    let block = copy.op(cx).region(0).entry().map(|block| block.id);
    let mut builder = Builder { block, ..Builder::new(cx, copy.body.nested_mut(copy.root)?) };
    let ops = distinct_ops(module);
    let probes: Vec<_> =
        ops.iter().enumerate().map(|(number, &op)| probe(&mut builder, op, number)).collect();
    let members: Vec<_> = module.children().collect();
    let ids: Vec<_> = members.iter().map(|member| member.id).collect();
    let among_ops = halve(copy.op(cx), &probes, attempt).map(|(position, error)| (ops[position], error));
    among_ops.or_else(|| halve(module, &ids, attempt).map(|(position, error)| (members[position], error)))
}

fn halve(module: Op<'_>, members: &[OpId], attempt: Attempt<'_>) -> Option<(usize, backend::Error)> {
    let mut start = 0;
    let mut end = members.len();
    while end - start > 1 {
        let middle = start.midpoint(end);
        *(if attempt(module, &members[start..middle]).is_some() { &mut end } else { &mut start }) = middle;
    }
    Some((start, attempt(module, members.get(start..=start)?)?))
}

/// The first of each set of ops that differ only in the values that they take.
fn distinct_ops(module: Op<'_>) -> Vec<Op<'_>> {
    let mut seen = FxHashSet::default();
    let ops = module.children().filter(|member| member.is::<llvm::Func>()).flat_map(Op::children);
    ops.filter(|op| !op.has(Traits::TERMINATOR) && !op.is::<llvm::Constant>())
        .filter(|op| {
            let operands = op.operands().iter().map(|operand| (operand.ty(), operand.constant().is_some()));
            seen.insert((
                op.def(),
                op.props(),
                operands.collect::<Vec<_>>(),
                op.results().types().collect::<Types>(),
            ))
        })
        .collect()
}

/// A function that returns the op's result. Its constants are copied, and its other operands are arguments.
fn probe(members: &mut Builder<'_>, op: Op<'_>, number: usize) -> OpId {
    let cx = op.cx;
    let mut body = Box::<Body>::default();
    let mut mapping = Mapping::default();
    let mut builder = Builder::new(cx, &mut body);
    let (region, block) = builder.new_region(&[]);
    let mut parameters = Types::new();
    builder.enter(block);
    for operand in op.operands().iter() {
        match operand.defining_op().filter(|source| source.has(Traits::CONSTANT)) {
            Some(constant) => _ = builder.clone_op(constant, &mut mapping),
            None => {
                mapping
                    .values
                    .insert(operand.id, builder.body.add_argument(block, operand.ty(), builder.loc));
                parameters.push(operand.ty());
            }
        }
    }
    let copy = builder.clone_op(op, &mut mapping);
    let result: Vec<ValueId> = builder.body.results(copy).into();
    builder.op(llvm::Return::def()).operands(&result).emit();
    // Debug scopes belong to the function that the op came from.
    body.for_each_loc(&mut |loc| loc.written = None);
    let slot = llvm::Func::SLOT;
    let ty = llvm::function(cx, &parameters, op.results().types().next());
    let function = members.op(llvm::Func::def()).regions(&[region]).nested(Some(body));
    function
        .set(slot.sym_name, cx.name(format!("__lowtide_probe_{number}")))
        .set(slot.function_type, ty)
        .emit()
}
