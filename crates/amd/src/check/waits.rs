//! Follows each load along every path, until a wait covers it. Nothing on the way may touch its registers.

use rustc_hash::FxHashMap;

use crate::isa::*;
use crate::machine::{Code, Inst, Operand};
use crate::waits::{LDS, LOAD, SCALAR, counts_of};

/// The counters that it raises, and whether it lowers them in order.
fn counters(inst: &Inst, family: Family) -> (&'static [usize], bool) {
    let is_load = family == Family::Cdna || inst.operand(0) != Operand::None;
    match inst.row().encoding {
        Encoding::Smem => (if family == Family::Rdna4 { &[SCALAR] } else { &[LDS] }, false),
        Encoding::Ds | Encoding::Ds2 => (&[LDS], true),
        Encoding::Flat => (&[LOAD, LDS], false),
        Encoding::Global | Encoding::Scratch | Encoding::Buffer if is_load => (&[LOAD], true),
        _ => (&[], false),
    }
}

fn follow(
    code: &Code,
    start: (usize, usize),
    load: &Inst,
    counter: usize,
    is_ordered: bool,
) -> Result<(), String> {
    let mut least = FxHashMap::default();
    let mut pending = vec![(start, 0)];
    'paths: while let Some(((block, position), mut later)) = pending.pop() {
        for inst in &code.blocks[block].insts[position..] {
            if counts_of(inst, code.family)[counter] <= later {
                continue 'paths;
            }
            if inst.operands().iter().any(|operand| operand.overlaps(load.operand(0))) {
                return Err(format!("in block {block}, {:?} does not wait for {:?}", inst.op, load.op));
            }
            later += u32::from(is_ordered && counters(inst, code.family) == (&[counter][..], true));
        }
        for next in code.successors(block) {
            if least.get(&next).is_none_or(|&known| later < known) {
                least.insert(next, later);
                pending.push(((next, 0), later));
            }
        }
    }
    Ok(())
}

pub fn check_waits(code: &Code) -> Result<(), String> {
    for (block, own) in code.blocks.iter().enumerate() {
        for (position, inst) in
            own.insts.iter().enumerate().filter(|(_, inst)| inst.operand(0) != Operand::None)
        {
            let (raised, is_ordered) = counters(inst, code.family);
            raised
                .iter()
                .try_for_each(|&counter| follow(code, (block, position + 1), inst, counter, is_ordered))?;
        }
    }
    Ok(())
}
