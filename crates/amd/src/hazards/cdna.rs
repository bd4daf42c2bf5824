//! CDNA's wait states: how many instructions must lie between two. See sections 4.5 and 7.5 of its ISA guides.

use super::{Recent, Tracker, meets};
use crate::isa::*;
use crate::machine::{Code, Inst, Marks, Operand, RegisterSet};

/// The most that one `s_nop` gives.
const LONGEST_NOP: u32 = 8;

#[derive(Clone, Default)]
pub struct State<'c> {
    recent: Recent<'c>,
    /// What the unbroken run of scalar accesses, and that of vector ones, has written and read. A page fault may
    /// replay the run, so it must not overwrite its own addresses.
    clauses: [[RegisterSet; 2]; 2],
}

fn is_double(inst: &Inst) -> bool {
    [V_MFMA_F64_16X16X4_F64, V_MFMA_F64_4X4X4_4B_F64].contains(&inst.op)
}

fn is_dot(inst: &Inst) -> bool {
    inst.row().encoding == Encoding::Packed && inst.row().name(Family::Cdna).starts_with("v_dot")
}

/// How many passes, of four cycles each, a matrix multiply takes.
fn passes(inst: &Inst, is_gfx950: bool) -> u32 {
    let name = inst.row().name(Family::Cdna);
    let size = if name.contains("32x32") { 8 } else { 4 };
    let has_bytes = inst.modifiers.policy < 2 || inst.modifiers.offset < 2;
    match inst.op {
        V_MFMA_F64_16X16X4_F64 => 8 << u32::from(is_gfx950),
        V_MFMA_F64_4X4X4_4B_F64 => 4,
        _ if name.contains("_4x4") => 2,
        _ if name.ends_with("f8f6f4") => size << u32::from(has_bytes),
        _ if name.contains("b_") || name.ends_with("_f32") => 2 * size,
        _ => size,
    }
}

fn after_matrix(first: &Inst, second: &Inst, is_gfx950: bool) -> u32 {
    let row = second.row();
    let result = first.operand(0);
    let is_written = meets(&[result], second.operands());
    let overwrites_sums =
        row.is_vector_alu() && !row.is_matrix() && meets(&[first.operand(3)], second.results());
    if !is_written && !overwrites_sums {
        return 0;
    }
    let passes = passes(first, is_gfx950);
    let is_chain = row.is_matrix()
        && second.operand(3) == result
        && first.op == second.op
        && !meets(&[result], &second.operands()[1..3]);
    match (is_written, is_chain) {
        (false, _) => passes - 1,
        (_, true) if first.op == V_MFMA_F64_4X4X4_4B_F64 => 4,
        (_, true) => 2 * u32::from(passes == 2),
        _ if is_double(first) => 19,
        _ => passes + 3 + u32::from(is_gfx950),
    }
}

/// Whether it writes part of a register, or is treated as if it did.
fn forwards_late(inst: &Inst) -> bool {
    let row = inst.row();
    row.has(Flags::PARTIAL)
        || row.encoding == Encoding::Packed
        || row.encoding == Encoding::Mixed
        || inst.modifiers.op_sel != 0
        || row.name(Family::Cdna).starts_with("v_cvt_scale")
}

fn after_vector(first: &Inst, second: &Inst) -> u32 {
    let row = second.row();
    let each = |&result: &Operand| {
        let is_read = meets(&[result], second.inputs());
        let is_lane_choice =
            [V_READLANE_B32, V_WRITELANE_B32].contains(&second.op) && result.overlaps(second.operand(2));
        let is_swap = [V_PERMLANE16_SWAP_B32, V_PERMLANE32_SWAP_B32].contains(&second.op);
        let is_touched = is_read || meets(&[result], second.results());
        match result.is_vector() {
            false if !is_read => 0,
            false if row.is_vector_memory() => 5,
            false if is_lane_choice || [V_DIV_FMAS_F32, V_DIV_FMAS_F64].contains(&second.op) => 4,
            false => 2 * u32::from(row.is_vector_alu()),
            true if !row.is_vector_alu() || !is_touched => 0,
            true if second.modifiers.is_dpp || is_read && (is_swap || row.is_matrix()) => 2,
            true => u32::from(
                forwards_late(first)
                    || is_read
                        && (row.has(Flags::LANES) || first.row().has(Flags::TRANS) && !row.has(Flags::TRANS)),
            ),
        }
    };
    first.results().iter().map(each).max().unwrap_or(0)
}

fn distance(first: &Inst, second: &Inst, is_gfx950: bool) -> u32 {
    let row = first.row();
    match first.op {
        _ if second.op == S_NOP => 0,
        _ if row.is_matrix() => after_matrix(first, second, is_gfx950),
        _ if is_dot(first) && first.op == second.op && !meets(first.results(), &second.sources()[..2]) => {
            after_vector(first, second)
        }
        _ if is_dot(first) && meets(first.results(), second.operands()) => 3,
        _ if row.is_vector_alu() => after_vector(first, second),
        // LLVM counts a load as it does any other write of what DPP reads.
        _ if second.modifiers.is_dpp && meets(first.results(), second.operands()) => 2,
        _ if row.is_vector_memory() && first.operand(2).count() > 2 => {
            2 * u32::from(second.row().is_vector_alu() && meets(&[first.operand(2)], second.results()))
        }
        S_SETREG_B32 => 2,
        _ if row.is_vector_memory() || row.is_lds() => 0,
        _ => u32::from(second.copies_to_lds() || second.op == S_SENDMSG),
    }
}

/// The greatest distance that it can ask for.
fn reach(inst: &Inst) -> u32 {
    let row = inst.row();
    match inst.op {
        _ if row.is_matrix() => 20,
        _ if is_dot(inst) => 3,
        _ if row.is_vector_alu() => {
            if inst.results().iter().all(|result| result.is_vector()) {
                2
            } else {
                5
            }
        }
        _ if inst.results().iter().any(|result| result.is_vector()) => 2,
        // A store reads its data late if that is wider than two words.
        _ if row.is_vector_memory() => 2 * u32::from(inst.operand(2).count() > 2),
        S_SETREG_B32 => 2,
        _ => u32::from(inst.results() == [Operand::register(M0, 1)]),
    }
}

impl<'c> Tracker<'c> for State<'c> {
    fn step(&mut self, code: &Code, issue: &'c [Inst], add: &mut impl FnMut(Inst)) {
        let inst = &issue[0];
        let row = issue[0].row();
        debug_assert!(!inst.marks.contains(Marks::DUAL));
        let is_gfx950 = code.chip.version != 9402;
        let mut needed = self
            .recent
            .0
            .iter()
            .map(|&(first, age)| distance(first, inst, is_gfx950).saturating_sub(age))
            .max()
            .unwrap_or(0);
        let mut clauses = std::mem::take(&mut self.clauses);
        if let Some(kind) =
            [row.encoding == Encoding::Smem, row.is_vector_memory() || row.encoding == Encoding::Cache]
                .iter()
                .position(|&is_it| is_it)
        {
            let note = |[written, read]: &mut [RegisterSet; 2]| {
                written.add(inst.operand(0));
                inst.sources().iter().for_each(|&source| read.add(source));
            };
            let has_written = !clauses[kind][0].is_empty();
            note(&mut clauses[kind]);
            needed = needed.max(u32::from(
                has_written && (inst.has_effect() || clauses[kind][0].intersects(&clauses[kind][1])),
            ));
            match needed {
                0 => self.clauses[kind] = clauses[kind],
                _ => note(&mut self.clauses[kind]),
            }
        }
        (0..needed)
            .step_by(LONGEST_NOP as usize)
            .for_each(|done| add(Inst::immediate(S_NOP, (needed - done).min(LONGEST_NOP) - 1)));
        let pause = if let (S_NOP, Operand::Literal(count)) = (inst.op, inst.operand(0)) {
            count % LONGEST_NOP
        } else {
            0
        };
        self.recent.advance(needed + 1 + pause, reach);
        self.recent.0.extend((reach(inst) > 0).then_some((inst, 0)));
    }

    fn join(&mut self, other: &Self) -> bool {
        let sets = self.clauses.as_flattened_mut().iter_mut().zip(other.clauses.as_flattened());
        sets.fold(false, |is_news, (own, other)| own.join(other) | is_news) | self.recent.join(&other.recent)
    }
}
