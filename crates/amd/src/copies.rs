//! Turns the copies that allocation left into moves, and takes the shorter forms that the registers allow.

use crate::isa::*;
use crate::machine::{Code, Inst, Marks, Modifiers, Operand};

fn is_accumulator(operand: Operand) -> bool {
    operand.registers().start >= ACCUMULATOR.into()
}

fn moved(to: Operand, from: Operand) -> Inst {
    let from = if let Operand::Literal(bits) = from { Operand::constant(bits) } else { from };
    let op = match (is_accumulator(to), is_accumulator(from)) {
        (true, true) => V_ACCVGPR_MOV_B32,
        (true, false) => V_ACCVGPR_WRITE_B32,
        (false, true) => V_ACCVGPR_READ_B32,
        _ if to.is_vector() => V_MOV_B32,
        _ if from.is_vector() => V_READFIRSTLANE_B32,
        _ => S_MOV_B32,
    };
    Inst::new(op, &[to, from])
}

/// One move for two that follow each other.
fn doubled(low: &Inst, high: &Inst, family: Family) -> Option<Inst> {
    let pair = |position: usize| match (low.operand(position), high.operand(position)) {
        (Operand::ZERO, Operand::ZERO) => Some(Operand::ZERO),
        (Operand::Register { first, .. }, second)
            if first % 2 == 0 && second == Operand::register(first + 1, 1) =>
        {
            Some(Operand::register(first, 2))
        }
        (ones @ Operand::Inline(193), Operand::Inline(193)) => Some(ones),
        (small @ Operand::Inline(..=192), Operand::ZERO) => Some(small),
        _ => None,
    };
    let op = [(S_MOV_B32, S_MOV_B64), (V_MOV_B32, V_MOV_B64)]
        .into_iter()
        .find(|row| row.0 == low.op && row.0 == high.op)?
        .1;
    let is_plain =
        !low.modifiers.is_dpp && !high.modifiers.is_dpp && low.operand(0) != Operand::register(M0, 1);
    Some(Inst::new(op, &[pair(0)?, pair(1)?]).at(low.place)).filter(|_| op.row().is_in(family) && is_plain)
}

fn shortened(inst: Inst) -> Inst {
    let [result, first, second, third] = [0, 1, 2, 3].map(|position| inst.operand(position));
    let with = |op, operands: &[Operand]| {
        Inst::new(op, operands).with(inst.modifiers).marked(inst.marks).at(inst.place)
    };
    match inst.op {
        V_FMA_F32
            if result == third
                && inst.modifiers == Modifiers::default()
                && (first.is_vector() || second.is_vector()) =>
        {
            with(
                V_FMAC_F32,
                &if second.is_vector() { [result, first, second] } else { [result, second, first] },
            )
            .marked(Marks::UPDATES)
        }
        _ => inst,
    }
}

pub fn lower(code: &mut Code) {
    for block in &mut code.blocks {
        let mut kept = 0;
        for position in 0..block.insts.len() {
            let inst = block.insts[position];
            let new = match inst.op {
                DEFINE | SCHEDULE_BARRIER | SCHEDULE_GROUP => continue,
                COPY | PASS if [inst.operand(0), Operand::None].contains(&inst.operand(1)) => continue,
                COPY | PASS => moved(inst.operand(0), inst.operand(1)).at(inst.place),
                _ => shortened(inst),
            };
            let both = block.insts[..kept].last().and_then(|last| doubled(last, &new, code.family));
            kept += usize::from(both.is_none());
            block.insts[kept - 1] = both.unwrap_or(new);
        }
        block.insts.truncate(kept);
    }
}
