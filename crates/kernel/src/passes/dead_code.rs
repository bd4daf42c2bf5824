//! Removes what no effect depends on: instructions, scopes, and the values that jumps pass.

use cranelift_entity::EntityRef;

use crate::{Body, Effect, Function, Op, RegionId, ScopeId, Value};

struct Marker<'b> {
    body: &'b Body,
    is_live: Vec<bool>,
    pending: Vec<Value>,
}

impl Marker<'_> {
    fn mark(&mut self, value: Value) {
        if !std::mem::replace(&mut self.is_live[value.index()], true) {
            self.pending.push(value);
        }
    }

    fn spread(&mut self) {
        let body = self.body;
        while let Some(value) = self.pending.pop() {
            match body.op(value) {
                Op::Carried | Op::Result => {
                    body.sources(value).for_each(|source| self.mark(source));
                    self.mark(body.scope(body.scope_of(value)).inst);
                }
                // What these pass is live only with the value that receives it.
                Op::Loop | Op::Break | Op::Continue => {}
                _ => body.operands(value).iter().for_each(|&operand| self.mark(operand)),
            }
            if let Some(scope) = body.owner(body.home(value)) {
                self.mark(body.scope(scope).inst);
            }
        }
    }
}

pub fn remove_dead_code(function: &mut Function<'_>) {
    let body = &function.body;
    let mut marker = Marker { body, is_live: vec![false; body.value_count()], pending: Vec::new() };
    body.walk(Body::ENTRY, &mut |value| {
        let is_needed = match body.op(value) {
            Op::Load => !body.access(value).is_plain(),
            Op::Call => function.callees[body.number(value)].effect >= Effect::Stays,
            // Falling out of a scope matters only if something in it does.
            Op::Break => body.owner(body.home(value)) != Some(body.scope_of(value)),
            op => op.has_access() || op.ends_region(),
        };
        if is_needed {
            marker.mark(value);
        }
    });
    marker.spread();
    let is_live = marker.is_live;
    sweep(&mut function.body, Body::ENTRY, &is_live);
}

fn sweep(body: &mut Body, region: RegionId, is_live: &[bool]) {
    let mut insts = std::mem::take(&mut body.regions[region].insts);
    insts.retain(|&value| is_live[value.index()] || body.op(value).ends_region());
    for &value in &insts {
        if body.op(value).opens_scope() {
            let scope = body.scope_of(value);
            prune(body, scope, is_live);
            body.scope(scope).regions.clone().into_iter().for_each(|inner| sweep(body, inner, is_live));
        }
    }
    body.regions[region].insts = insts;
}

fn prune(body: &mut Body, scope: ScopeId, is_live: &[bool]) {
    let own = &mut body.scopes[scope];
    let mut ways_in = own.continues.clone();
    ways_in.extend((!own.carried.is_empty()).then_some(own.inst));
    let lists =
        [(std::mem::take(&mut own.carried), ways_in), (std::mem::take(&mut own.results), own.breaks.clone())];
    [body.scopes[scope].carried, body.scopes[scope].results] = lists.map(|(mut receivers, jumps)| {
        let kept: Vec<_> =
            (0..receivers.len()).filter(|&position| is_live[receivers[position].index()]).collect();
        for jump in jumps {
            let operands = body.pooled_operands_mut(jump);
            kept.iter().enumerate().for_each(|(to, &from)| operands[to] = operands[from]);
            body.insts[jump].args[1] = Value::new(kept.len());
        }
        receivers.retain(|receiver| is_live[receiver.index()]);
        receivers
            .iter()
            .enumerate()
            .for_each(|(position, &receiver)| body.insts[receiver].args[2] = Value::new(position));
        receivers
    });
}
