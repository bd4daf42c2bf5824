//! Which values go on to choose a branch or an address.
//!
//! An atomic orders only what depends on the value that it read. One whose result is dropped, printed or stored as a
//! result orders nothing, however the threads happened to run.

use lowtide_ir::{Op, Origin, Value};
use lowtide_targets::llvm;

use super::index;

/// Indexed by value.
pub fn deciding_values(function: Op<'_>) -> Vec<bool> {
    let mut roots = Vec::new();
    function.children().for_each(|op| add_deciding_operands(op, &mut roots));
    reached_from(function, roots, |op| !op.is::<llvm::AtomicRmw>() && !op.is::<llvm::CmpXchg>())
}

/// For each value, whether it is one of `pending`, or leads to one through branches and the ops that `passes_on` picks.
pub fn reached_from<'a>(
    function: Op<'a>,
    mut pending: Vec<Value<'a>>,
    passes_on: impl Fn(&Op<'a>) -> bool,
) -> Vec<bool> {
    let mut passed = vec![Vec::new(); function.region(0).body.value_count()];
    for (target, values) in function.children().flat_map(|op| op.branches()) {
        for (argument, value) in target.arguments().iter().zip(values.iter()) {
            passed[index(argument)].push(value);
        }
    }
    let mut is_reached = vec![false; passed.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut is_reached[index(value)], true) {
            pending.append(&mut passed[index(value)]);
            pending.extend(
                value.defining_op().filter(&passes_on).into_iter().flat_map(|op| op.operands().iter()),
            );
        }
    }
    is_reached
}

fn add_deciding_operands<'a>(op: Op<'a>, deciding: &mut Vec<Value<'a>>) {
    if let Some(branch) = op.to::<llvm::CondBr>() {
        deciding.extend(Some(branch.condition()).filter(|&condition| !only_retries(condition)));
    } else if let Some(switch) = op.to::<llvm::Switch>() {
        deciding.push(switch.value());
    } else if let Some(store) = op.to::<llvm::Store>() {
        // Another thread of the block, or this one, may load it and decide.
        deciding.push(store.address());
        deciding.extend((!is_global(store.address())).then_some(store.value()));
    } else if op.is::<llvm::Load>() || op.is::<llvm::AtomicRmw>() || op.is::<llvm::CmpXchg>() {
        deciding.push(op.operands().at(0));
    } else if let Some(call) = op.to::<llvm::Call>() {
        let prints = call.callee().is_some_and(|name| op.cx[name].starts_with(b"__ockl_printf"));
        deciding.extend(op.operands().iter().filter(|_| !prints));
    } else if op.successors().len() == 0
        && (op.results().is_empty() || op.is::<llvm::InlineAsm>() || op.is::<llvm::CallIntrinsic>())
    {
        deciding.extend(op.operands().iter());
    }
}

/// The branch of a loop that tries a `cmpxchg` again with the value that it found. That loop is one atomic update.
fn only_retries(condition: Value<'_>) -> bool {
    let outcome = condition.defined_by::<llvm::ExtractValue>().map(|field| field.container());
    let exchange = outcome.and_then(|outcome| outcome.defined_by::<llvm::CmpXchg>());
    exchange.is_some_and(|exchange| {
        let mut expected = exchange.expected();
        if let Some(cast) = expected.defining_op().filter(|op| op.def() == &llvm::BITCAST) {
            expected = cast.operands().at(0);
        }
        matches!(expected.origin(), Origin::Argument(block) if !block.is_entry())
    })
}

/// A generic pointer counts if it comes from an argument of the function.
fn is_global(mut pointer: Value<'_>) -> bool {
    // Real chains are short, and a bound keeps this linear.
    for _ in 0..8 {
        match (llvm::address_space(pointer.cx, pointer.ty()), pointer.origin()) {
            (Some(1), _) => return true,
            (Some(0), Origin::Argument(block)) => return block.is_entry(),
            (Some(0), Origin::Result(op))
                if op.is::<llvm::GetElementPtr>() || op.is::<lowtide_targets::checks::CheckedAddress>() =>
            {
                pointer = op.operands().at(0);
            }
            _ => break,
        }
    }
    false
}
