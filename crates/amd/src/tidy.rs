//! Removes the instructions that nothing needs, and the branches.

use crate::isa::*;
use crate::machine::{Code, Inst, Marks, Operand};

/// Running this many instructions with no lane active is as quick as a branch around them.
const SHORT_ARM: usize = 6;

/// Before allocation. What a jump passes is always kept.
pub fn remove_dead_code(code: &mut Code) {
    let mut is_used = vec![false; code.unit_count()];
    for block in (0..code.blocks.len()).rev() {
        let mut insts = std::mem::take(&mut code.blocks[block].insts);
        let mut first = insts.len();
        let mut is_next_kept = true;
        for position in (0..insts.len()).rev() {
            let inst = insts[position];
            let is_needed = |&result: &Operand| match code.virtual_of(result) {
                Some(own) => own.is_variable || is_used[code.units(result)].contains(&true),
                None => result != Operand::None,
            };
            is_next_kept = inst.has_effect()
                || inst.marks.contains(Marks::GLUED) && is_next_kept
                || inst.results().iter().any(is_needed);
            if is_next_kept {
                inst.inputs().iter().for_each(|&input| is_used[code.units(input)].fill(true));
                first -= 1;
                insts[first] = inst;
            } else if let Some(before) = position.checked_sub(1) {
                insts[before].marks.remove(Marks::GLUED);
            }
        }
        insts.drain(..first);
        code.blocks[block].insts = insts;
    }
}

fn inverse(branch: Opcode) -> Option<Opcode> {
    let pairs = [[S_CBRANCH_SCC0, S_CBRANCH_SCC1], [S_CBRANCH_EXECZ, S_CBRANCH_EXECNZ]];
    pairs.into_iter().find_map(|pair| Some(pair[1 - pair.iter().position(|&own| own == branch)?]))
}

fn is_harmless_without_lanes(inst: &Inst) -> bool {
    let row = inst.row();
    let is_store = row.has(Flags::STORES) && !row.has(Flags::LOADS);
    (row.is_vector_alu() && !row.is_matrix() || is_store) && !row.has(Flags::LANES)
}

fn sets_exec(inst: &Inst) -> bool {
    [S_MOV_B32, S_MOV_B64].contains(&inst.op)
        && inst.writes_exec()
        && !inst.operand(1).overlaps(inst.operand(0))
}

/// After allocation. Going backwards, what follows a block is already as short as it will be.
pub fn simplify(code: &mut Code) {
    remove_unreachable(code);
    let count = code.blocks.len();
    let mut is_target = vec![false; count];
    code.insts().filter_map(Inst::target).for_each(|target| is_target[target] = true);
    // The first block from each on that has an instruction.
    let mut filled = vec![count - 1; count + 1];
    for block in (0..count).rev() {
        while let Some(&last) = code.blocks[block].insts.last().filter(|_| block + 1 < count) {
            let next = filled[block + 1];
            let following = code.blocks[next].insts[0];
            let Some(target) = last.target() else {
                if !(sets_exec(&last) && (sets_exec(&following) || following.op == S_ENDPGM)) {
                    break;
                }
                code.blocks[block].insts.pop();
                continue;
            };
            let landing = if target > block { filled[target] } else { target };
            let first = code.blocks[landing].insts.first().filter(|_| target > block);
            let skipped = || code.blocks[next..landing].iter().take(SHORT_ARM).flat_map(|own| &own.insts);
            let is_short_arm = || {
                landing - next <= SHORT_ARM
                    && skipped().nth(SHORT_ARM).is_none()
                    && skipped().all(is_harmless_without_lanes)
            };
            let is_lone_branch = following.op == S_BRANCH && !is_target[block + 1..=next].contains(&true);
            let (new, empties_next) = match (first, inverse(last.op)) {
                _ if target > block && (landing == next || last.op == S_CBRANCH_EXECZ && is_short_arm()) => {
                    (None, false)
                }
                (Some(first), None) if first.op == S_ENDPGM => (Some(*first), false),
                (Some(_), Some(inverse)) if is_lone_branch && landing == filled[next + 1] => {
                    (Some(Inst::new(inverse, following.operands())), true)
                }
                (Some(first), _) if first.op == S_BRANCH => {
                    (Some(Inst::new(last.op, first.operands())), false)
                }
                _ => break,
            };
            if empties_next {
                code.blocks[next].insts.clear();
                filled[block + 1..=next].fill(landing);
            }
            code.blocks[block].insts.pop();
            code.blocks[block].insts.extend(new.map(|new| new.at(last.place)));
        }
        filled[block] = if code.blocks[block].insts.is_empty() { filled[block + 1] } else { block };
    }
    remove_unreachable(code);
}

/// The last block stays, so that the code ends as it should.
fn remove_unreachable(code: &mut Code) {
    let mut is_reached = vec![false; code.blocks.len()];
    is_reached[0] = true;
    for block in 0..code.blocks.len() - 1 {
        match is_reached[block] {
            true => code.successors(block).for_each(|next| is_reached[next] = true),
            false => code.blocks[block].insts.clear(),
        }
    }
}
