//! Joins two of RDNA's simple vector instructions into one that issues both.

use crate::isa::{self, Family, dual_code, is_short};
use crate::machine::{Code, Inst, Marks, Operand};

/// How far ahead a partner is looked for.
const WINDOW: usize = 8;
/// The codes from this on are only for the second half.
const SECOND_ONLY: u32 = 16;

fn is_half(inst: &Inst, family: Family) -> bool {
    dual_code(inst.op).is_some() && is_short(inst, family) && !inst.modifiers.is_dpp
}

/// Whether `later` must stay after `earlier`.
fn depends(earlier: &Inst, later: &Inst) -> bool {
    let meets = |results: &[Operand], others: &[Operand]| {
        results.iter().any(|&result| others.iter().any(|&other| result.overlaps(other)))
    };
    meets(earlier.results(), later.operands()) || meets(later.results(), earlier.operands())
}

/// The registers that it reads through each of the three ports.
fn ports(inst: &Inst) -> [Operand; 3] {
    match inst.op {
        isa::V_FMAC_F32 => [1, 2, 0].map(|position| inst.operand(position)),
        _ => [1, 2, 3].map(|position| inst.operand(position)),
    }
}

fn fits(first: &Inst, second: &Inst) -> bool {
    let differ = |one: Operand, other: Operand, banks: usize| {
        !one.is_vector()
            || !other.is_vector()
            || one.registers().start % banks != other.registers().start % banks
    };
    let own = ports(first);
    let other = ports(second);
    let mut scalars = smallvec::SmallVec::<[Operand; 6]>::new();
    for &source in first.sources().iter().chain(second.sources()) {
        scalars.extend(
            (!source.is_vector() && !matches!(source, Operand::Inline(_)) && !scalars.contains(&source))
                .then_some(source),
        );
    }
    let literals = scalars.iter().filter(|scalar| matches!(scalar, Operand::Literal(_))).count();
    // One instruction has its second factor where the others have their addend, so it is kept apart from both.
    let is_odd = [first.op, second.op].contains(&isa::V_FMAMK_F32);
    let are_apart = (0..3).all(|port| differ(own[port], other[port], [4, 4, 2][port]))
        && (!is_odd || differ(own[1], other[2], 4) && differ(own[2], other[1], 4));
    let has_first = [first, second].iter().any(|half| dual_code(half.op) < Some(SECOND_ONLY));
    differ(first.operand(0), second.operand(0), 2)
        && are_apart
        && literals <= 1
        && scalars.len() <= 2
        && has_first
}

fn swapped(inst: &Inst) -> Option<Inst> {
    let mut other = *inst;
    (inst.row().has(isa::Flags::COMMUTES) && inst.operand(1).is_vector()).then(|| {
        other.operands_mut().swap(1, 2);
        other
    })
}

pub fn pair(code: &mut Code) {
    let family = code.family;
    for insts in code.blocks.iter_mut().map(|block| &mut block.insts).filter(|_| family != Family::Cdna) {
        let mut position = 0;
        while position < insts.len() {
            let first = insts[position];
            let is_crossed = |&other: &usize| {
                is_half(&first, family)
                    && !insts[other].writes_exec()
                    && !insts[other].row().has(isa::Flags::STAYS)
            };
            let partner =
                (position + 1..insts.len().min(position + WINDOW)).take_while(is_crossed).find_map(|other| {
                    let second = Some(insts[other]).filter(|second| is_half(second, family))?;
                    let second = [Some(second), swapped(&second)]
                        .into_iter()
                        .flatten()
                        .find(|second| fits(&first, second))?;
                    // Both halves read before either writes, so the second may overwrite what the first reads.
                    let is_free = !second.operands().iter().any(|&own| own.overlaps(first.operand(0)))
                        && !insts[position + 1..other].iter().any(|between| depends(between, &second));
                    is_free.then_some((other, second))
                });
            if let Some((other, second)) = partner {
                insts[position + 1..=other].rotate_right(1);
                let halves =
                    if dual_code(first.op) < Some(SECOND_ONLY) { [first, second] } else { [second, first] };
                insts[position..position + 2].copy_from_slice(&[halves[0].marked(Marks::DUAL), halves[1]]);
                position += 1;
            }
            position += 1;
        }
    }
}
