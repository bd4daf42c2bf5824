//! Makes one access of LDS with two offsets, from two that have the same address register.

use super::Uses;
use crate::isa::*;
use crate::machine::{Bank, Code, Inst, Marks, Modifiers, Operand};

/// How many instructions apart the two may be.
const WINDOW: usize = 48;

/// Each access with the one that does two of it. Two rows further on, the offsets count in 64s.
const ROWS: [(Opcode, Opcode); 4] = [
    (DS_READ_B32, DS_READ2_B32),
    (DS_READ_B64, DS_READ2_B64),
    (DS_WRITE_B32, DS_WRITE2_B32),
    (DS_WRITE_B64, DS_WRITE2_B64),
];

pub fn is_candidate(inst: &Inst) -> bool {
    ROWS.iter().any(|row| row.0 == inst.op) && !inst.marks.contains(Marks::ORDERED)
}

/// The instruction for both, and its field of offsets.
fn both(first: &Inst, second: &Inst) -> Option<(Opcode, Modifiers)> {
    let op = ROWS.iter().find(|row| row.0 == first.op && is_candidate(second))?.1;
    let bytes = 4 * i32::from(first.operand(0).count() | first.operand(2).count());
    let offsets = [first, second].map(|inst| inst.modifiers.offset);
    let is_alike = (first.op, first.operand(1), first.modifiers.scopes)
        == (second.op, second.operand(1), second.modifiers.scopes);
    let fits = |&(_, unit): &(usize, i32)| {
        is_alike
            && offsets[0] != offsets[1]
            && offsets.iter().all(|offset| offset % unit == 0 && offset / unit < 256)
    };
    let (rows, unit) = [(0, bytes), (2, 64 * bytes)].into_iter().find(fits)?;
    Some((
        op.plus(rows),
        Modifiers { offset: (offsets[0] / unit) | ((offsets[1] / unit) << 8), ..first.modifiers },
    ))
}

/// Whether two results can lie side by side, and still where they are wanted.
fn are_neighbours(code: &Code, uses: &Uses, first: Operand, second: Operand) -> bool {
    match [first, second].map(|result| uses.destination(code, result)) {
        [Operand::None, Operand::None] => true,
        [Operand::Virtual { number, offset, .. }, other] => {
            offset % 2 == 0 && other == Operand::Virtual { number, offset: offset + first.count(), count: 1 }
        }
        _ => false,
    }
}

pub fn pair_accesses(code: &mut Code, uses: &Uses, run: &[Inst], out: &mut Vec<Inst>) {
    // A read comes up to the first of the two, and a write goes down to the second.
    let mut replaced: Vec<Option<Option<Inst>>> = vec![None; run.len()];
    for (position, inst) in run.iter().enumerate() {
        if let Some(replacement) = replaced[position] {
            out.extend(replacement);
            continue;
        }
        let is_read = inst.operand(0) != Operand::None;
        let mut partner = None;
        for (other, later) in
            run.iter().enumerate().skip(position + 1).take(if is_candidate(inst) { WINDOW } else { 0 })
        {
            let is_free = || {
                replaced[other].is_none()
                    && (!is_read || are_neighbours(code, uses, inst.operand(0), later.operand(0)))
            };
            partner = both(inst, later).filter(|_| is_free()).map(|both| (other, both));
            let touches_lds =
                later.row().is_lds() || later.row().encoding == Encoding::Flat || later.copies_to_lds();
            if partner.is_some()
                || later.row().has(Flags::STAYS)
                || touches_lds && (later.has_effect() || !is_read)
            {
                break;
            }
        }
        let Some((other, (op, modifiers))) = partner else {
            out.push(*inst);
            continue;
        };
        let write = Inst::new(op, &[Operand::None, inst.operand(1), inst.operand(2), run[other].operand(2)]);
        replaced[other] = Some((!is_read).then(|| write.with(modifiers).at(inst.place)));
        if is_read {
            let count = inst.operand(0).count();
            let results = code.new_virtual(Bank::Vector, 2 * count);
            out.push(Inst::new(op, &[results, inst.operand(1)]).with(modifiers).at(inst.place));
            let words = [inst, &run[other]]
                .into_iter()
                .flat_map(|own| (0..count).map(|word| own.operand(0).word(word)));
            out.extend(
                words
                    .zip(0..)
                    .map(|(word, index)| Inst::new(COPY, &[word, results.word(index)]).at(inst.place)),
            );
        }
    }
}
