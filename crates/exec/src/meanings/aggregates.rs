//! Constants, and the ops that only choose among registers.

use lowtide_ir::{Result, Value};
use lowtide_targets::llvm::{self, intr};

use super::{Rule, poison};
use crate::decode::Decoder;
use crate::program::{Lanes, Register, Registers};

pub static RULES: &[Rule] = rules![
    llvm::Constant => |d, op| d.constant_registers(op.result().ty(), op.value()),
    llvm::BlankValue => |d, op| {
        let zeros = Registers::from_elem(d.constant(0), d.count(op.result().ty())?);
        Ok(super::memory::from_integers(d, zeros, op.result().ty()))
    },
    llvm::AddressOf => |d, op| d.pointer_to(op.symbol()),
    llvm::Freeze => |d, op| Ok(d.take(op.input()).into_iter().map(|part| d.per_lane(move |step, lane| step.get(part, lane))).collect::<Registers>()),
    llvm::Select => select,
    llvm::ExtractValue => |d, op| {
        Ok(Registers::from(&d.registers(op.container())[d.member_range(op.container().ty(), op.position())?]))
    },
    llvm::InsertValue => |d, op| {
        let range = d.member_range(op.container().ty(), op.position())?;
        let mut whole = d.take(op.container());
        whole[range].copy_from_slice(d.registers(op.value()));
        Ok(whole)
    },
    llvm::ExtractElement => extract_element,
    llvm::InsertElement => insert_element,
    llvm::ShuffleVector => shuffle,
    llvm::DebugVariable => |_, _| Ok(()),
    llvm::DebugLabel => |_, _| Ok(()),
    intr::ScopeDeclaration => |_, _| Ok(()),
];

fn select(d: &mut Decoder<'_, '_, '_>, op: llvm::Select<'_>) -> Result<Registers> {
    let [conditions, if_true, if_false] =
        [op.condition(), op.if_true(), op.if_false()].map(|value| d.take(value));
    let per_condition = if_true.len() / conditions.len();
    Ok((0..if_true.len())
        .map(|at| d.select(conditions[at / per_condition], if_true[at], if_false[at]))
        .collect())
}

/// How many registers a lane of the vector takes.
fn lane_count(d: &Decoder<'_, '_, '_>, vector: Value<'_>) -> Result<usize> {
    d.count(vector.ty().element(d.cx))
}

fn extract_element(d: &mut Decoder<'_, '_, '_>, op: llvm::ExtractElement<'_>) -> Result<Registers> {
    let count = lane_count(d, op.vector())?;
    let position = d.scalar(op.position());
    let zero = d.constant(0);
    if let Some(position) = d.known(position) {
        let lane = d.registers(op.vector()).chunks(count).nth(position as usize);
        if let Some(lane) = lane {
            return Ok(lane.into());
        }
    }
    let lanes = d.take(op.vector());
    let outputs = d.fresh(count);
    let results = outputs.clone();
    let length = lanes.len() / count;
    d.emit(move |step| {
        for lane in step.active {
            let chosen = lanes.chunks(count).nth(step.get(position, lane) as usize);
            for (part, &output) in outputs.iter().enumerate() {
                let source = chosen.map_or(zero, |chosen| chosen[part]);
                step.set(output, lane, step.get(source, lane));
                step.marks.derive(output, &[position], Lanes(1 << lane));
                step.marks.add(output, lane, step.marks.get(source, lane));
            }
        }
    });
    Ok(poison::past_the_end(d, results, position, length))
}

fn insert_element(d: &mut Decoder<'_, '_, '_>, op: llvm::InsertElement<'_>) -> Result<Registers> {
    let position = d.scalar(op.position());
    let value = d.take(op.value());
    let mut lanes = d.take(op.vector());
    let length = lanes.len() / value.len();
    if let Some(position) = d.known(position) {
        lanes
            .chunks_mut(value.len())
            .nth(position as usize)
            .into_iter()
            .for_each(|lane| lane.copy_from_slice(&value));
        let position = d.constant(position);
        return Ok(poison::past_the_end(d, lanes, position, length));
    }
    for (lane, number) in lanes.chunks_mut(value.len()).zip(0..) {
        let is_it = d.map([position], move |[position]| (position == number).into());
        lane.iter_mut().zip(&value).for_each(|(old, &new)| *old = d.select(is_it, new, *old));
    }
    Ok(poison::past_the_end(d, lanes, position, length))
}

fn shuffle(d: &mut Decoder<'_, '_, '_>, op: llvm::ShuffleVector<'_>) -> Result<Registers> {
    let count = lane_count(d, op.first())?;
    let zero = d.constant(0);
    let first = d.registers(op.first());
    let second = d.registers(op.second());
    let part =
        |at: usize| -> Option<Register> { first.get(at).or_else(|| second.get(at - first.len())).copied() };
    let lane = |&lane: &i64| {
        (0..count).map(move |n| usize::try_from(lane).ok().and_then(|lane| part(lane * count + n)))
    };
    Ok(op.mask().iter().flat_map(lane).map(|part| part.unwrap_or(zero)).collect())
}
