//! What can be told of a loop from how its carried values change: its test, its turns and its counters' bounds.

use lowtide_ir::number::{IntOp, IntPredicate, Interval, truncate};

use crate::build::{inverse, swapped};
use crate::{Body, Facts, Op, ScopeId, Space, Value};

/// How many instructions deep a value is followed.
const DEPTH: u32 = 8;

/// An `if` in a loop's own region, whose first arm only leaves the loop and whose second is empty.
#[derive(Clone, Copy)]
pub struct Test {
    /// Its position in the region.
    pub position: usize,
    pub condition: Value,
    pub exit: Value,
}

pub fn tests(body: &Body, scope: ScopeId) -> impl Iterator<Item = Test> {
    body.region(body.scope(scope).regions[0]).iter().enumerate().filter_map(move |(position, &value)| {
        let test = (body.op(value) == Op::If).then(|| body.scope(body.scope_of(value)))?;
        let (&[exit], &[stay]) = (body.region(test.regions[0]), body.region(test.regions[1])) else {
            return None;
        };
        let leaves = body.op(exit) == Op::Break && body.scope_of(exit) == scope;
        (leaves && test.breaks[..] == [stay] && test.results.is_empty()).then(|| Test {
            position,
            condition: body.operands(value)[0],
            exit,
        })
    })
}

/// The loop's one `continue`, if it ends the loop's own region.
pub fn latch(body: &Body, scope: ScopeId) -> Option<Value> {
    let own = body.scope(scope);
    body.region(own.regions[0]).last().copied().filter(|&last| own.continues[..] == [last])
}

/// How often a loop's region starts, if a test shows that to be no more than `most`. `outer` gives constants.
pub fn turns(
    body: &Body,
    scope: ScopeId,
    most: usize,
    outer: &mut dyn FnMut(Value) -> Option<u64>,
) -> Option<usize> {
    let latch = latch(body, scope)?;
    let own = body.scope(scope);
    tests(body, scope).take(2).find_map(|test| {
        let mut needed = Vec::new();
        collect_carried(body, scope, test.condition, DEPTH, &mut needed);
        let mut done = 0;
        while let Some(&position) = needed.get(done).filter(|_| done < DEPTH as usize) {
            collect_carried(body, scope, body.operands(latch)[position], DEPTH, &mut needed);
            done += 1;
        }
        let mut state: Vec<_> = needed
            .iter()
            .map(|&position| Some((position, outer(body.operands(own.inst)[position])?)))
            .collect::<Option<_>>()?;
        for turn in 1..=most {
            let mut evaluate = |value| evaluate(body, scope, value, &state, DEPTH, outer);
            if evaluate(test.condition)? == 1 {
                return Some(turn);
            }
            state = needed
                .iter()
                .map(|&position| Some((position, evaluate(body.operands(latch)[position])?)))
                .collect::<Option<_>>()?;
        }
        None
    })
}

fn is_computed_in(body: &Body, scope: ScopeId, value: Value) -> bool {
    body.home(value) == body.scope(scope).regions[0]
}

fn collect_carried(body: &Body, scope: ScopeId, value: Value, depth: u32, found: &mut Vec<usize>) {
    match body.op(value) {
        _ if depth == 0 || !is_computed_in(body, scope, value) => {}
        Op::Carried if !found.contains(&body.number(value)) => found.push(body.number(value)),
        Op::Int(_) | Op::Compare(_) | Op::Low | Op::Extend { .. } | Op::Select => {
            body.operands(value)
                .iter()
                .for_each(|&operand| collect_carried(body, scope, operand, depth - 1, found));
        }
        _ => {}
    }
}

fn evaluate(
    body: &Body,
    scope: ScopeId,
    value: Value,
    state: &[(usize, u64)],
    depth: u32,
    outer: &mut dyn FnMut(Value) -> Option<u64>,
) -> Option<u64> {
    if !is_computed_in(body, scope, value) {
        return outer(value);
    }
    let operands = body.operands(value);
    let mut operand =
        |position: usize| evaluate(body, scope, operands[position], state, depth.checked_sub(1)?, outer);
    let width = |value: Value| body.ty(value).bits();
    match body.op(value) {
        Op::Carried => state.iter().find(|entry| entry.0 == body.number(value)).map(|entry| entry.1),
        Op::Int(operation) => operation.apply(width(value), operand(0)?, operand(1)?),
        Op::Compare(predicate) => Some(predicate.holds(width(operands[0]), operand(0)?, operand(1)?).into()),
        Op::Low | Op::Extend { is_signed: false } => Some(truncate(operand(0)?, width(value))),
        Op::Extend { .. } => Some(truncate(
            lowtide_ir::number::sign_extend(operand(0)?, width(operands[0])) as u64,
            width(value),
        )),
        Op::Select => operand(0).and_then(|condition| operand(2 - condition as usize)),
        _ => None,
    }
}

/// What each turn adds to a carried value, if that is the same for all.
pub fn step(body: &Body, scope: ScopeId, carried: Value) -> Option<Value> {
    let next = body.operands(latch(body, scope)?)[body.number(carried)];
    let step = match (body.op(next), body.inst(next).args) {
        (Op::Offset | Op::Int(IntOp::Add), [own, step, _]) if own == carried => step,
        (Op::Int(IntOp::Add), [step, own, _]) if own == carried => step,
        _ => return None,
    };
    (!body.is_inside(step, scope)).then_some(step)
}

/// What holds of a carried value in each turn, and at the test that ends the loop. `outer` is for values outside it.
pub fn facts_of(
    body: &Body,
    scope: ScopeId,
    carried: Value,
    outer: &mut dyn FnMut(Value) -> Facts,
) -> Option<Facts> {
    let ty = body.ty(carried);
    let step = outer(step(body, scope, carried)?);
    let start = outer(body.operands(body.scope(scope).inst)[body.number(carried)]);
    let next = body.operands(latch(body, scope)?)[body.number(carried)];
    let mut bound = |test: Test| {
        let Op::Compare(predicate) = body.op(test.condition) else { return None };
        let (counter, predicate, limit) = match *body.operands(test.condition) {
            [counter, limit] if counter == carried || counter == next => (counter, inverse(predicate), limit),
            [limit, counter] if counter == carried || counter == next => {
                (counter, swapped(inverse(predicate)), limit)
            }
            _ => return None,
        };
        let limit = (!body.is_inside(limit, scope)).then(|| outer(limit).range)?;
        let is_unsigned = matches!(predicate, IntPredicate::Ult | IntPredicate::Ule);
        // The values that pass the test, on the side that the counter moves towards.
        let passing = Interval::any(ty.bits()).given(predicate, limit);
        let reached = match predicate {
            IntPredicate::Slt | IntPredicate::Sle | IntPredicate::Ult | IntPredicate::Ule
                if step.range.is_natural()
                    && (!is_unsigned || start.range.is_natural() && limit.is_natural()) =>
            {
                Interval::new(start.range.low, passing.high.max(start.range.high))
            }
            IntPredicate::Sgt | IntPredicate::Sge if step.range.high <= 0 => {
                Interval::new(passing.low.min(start.range.low), start.range.high)
            }
            _ => return None,
        };
        // One more step must not wrap round.
        let stepped = reached.apply(IntOp::Add, step.range, ty.bits())?;
        Some(if counter == next { reached } else { reached.union(stepped) })
    };
    let range = tests(body, scope).take(2).find_map(&mut bound);
    Some(Facts::new(ty, range, u64::MAX << start.trailing_zeros().min(step.trailing_zeros()).min(63)))
}

/// Whether a generic address is in `space`, given that those in `assumed` are.
pub fn is_in_space(body: &Body, address: Value, space: Space, assumed: &mut Vec<Value>) -> bool {
    match body.op(address) {
        Op::ToGeneric(own) => own == space,
        Op::Undefined(_) => true,
        _ if assumed.contains(&address) => true,
        _ if assumed.len() > 4 * DEPTH as usize => false,
        op => {
            assumed.push(address);
            let mut holds = |source: Value| is_in_space(body, source, space, assumed);
            match op {
                Op::Offset => holds(body.operands(address)[0]),
                Op::Select => body.operands(address)[1..].iter().all(|&arm| holds(arm)),
                Op::Carried | Op::Result => body.sources(address).all(holds),
                _ => false,
            }
        }
    }
}
