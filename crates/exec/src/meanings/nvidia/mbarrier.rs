//! The intrinsics of mbarriers. The state that an arrival gives is the number of its phase.

use lowtide_ir::Result;

use super::in_each_lane;
use crate::decode::Decoder;
use crate::machine::mbarrier::Change;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::program::Register;

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.mbarrier.init*" => |d, call| {
        let operands = call.scalars(d)?;
        in_each_lane(d, operands, |step, lane, [address, count], site| step.init_mbarrier(lane, address, count, site));
        Ok(())
    },
    "llvm.nvvm.mbarrier.inval*" => |d, call| {
        let operands = call.scalars(d)?;
        in_each_lane(d, operands, |step, _, [address], _| step.invalidate_mbarrier(address));
        Ok(())
    },
    "llvm.nvvm.mbarrier.arrive*" => arrive,
    "llvm.nvvm.cp.async.mbarrier.arrive*" => |d, call| {
        // Without `noinc` it adds an arrival to those expected, and makes that one.
        let arrivals = call.variant.contains(".noinc").into();
        let operands = call.scalars(d)?;
        in_each_lane(d, operands, move |step, lane, [address], site| {
            let wave = step.wave();
            let ends = step.block.races.as_mut().map(|races| races.order.tie_copies(wave));
            step.change_mbarrier(lane, address, Change { arrivals, signals: ends.as_ref(), ..Change::default() }, site);
        });
        Ok(())
    },
    "llvm.nvvm.mbarrier.expect.tx*" => |d, call| count_bytes(d, call, 1),
    "llvm.nvvm.mbarrier.complete.tx*" => |d, call| count_bytes(d, call, -1),
    "llvm.nvvm.mbarrier.test.wait*" | "llvm.nvvm.mbarrier.try.wait*" => test,
];

fn arrive(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    let [address] = call.scalars(d)?;
    let [count] = call.scalars_from(d, 1).unwrap_or_else(|_| [d.constant(1)]);
    let [counts_bytes, drops, is_relaxed] =
        [".expect.tx", ".drop", ".relaxed"].map(|word| call.variant.contains(word));
    if is_relaxed {
        d.follow_fences();
    }
    let state = d.register();
    in_each_lane(d, [address, count], move |step, lane, [address, count], site| {
        let count = i64::from(count as u32);
        let [arrivals, bytes] = if counts_bytes { [1, count] } else { [count, 0] };
        let change = Change { arrivals, bytes, drops, releases: !is_relaxed, signals: None };
        let phase = step.change_mbarrier(lane, address, change, site);
        step.set(state, lane, phase);
    });
    Ok(state)
}

fn count_bytes(d: &mut Decoder<'_, '_, '_>, call: &Call, sign: i64) -> Result<()> {
    let operands = call.scalars(d)?;
    in_each_lane(d, operands, move |step, lane, [address, count], site| {
        let change = Change { bytes: sign * i64::from(count as u32), ..Change::default() };
        step.change_mbarrier(lane, address, change, site);
    });
    Ok(())
}

/// A state and a parity agree in their lowest bit. A relaxed test acquires too, since no fence is matched with it.
fn test(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    let operands: [Register; 2] = call.scalars(d)?;
    let result = d.register();
    let site = d.site();
    d.emit(move |step| {
        operands.iter().for_each(|&operand| step.require_defined(operand, step.loc(site), "in a wait"));
        let mut left = step.active;
        let mut passed = 0;
        while !left.is_empty() {
            let values = operands.map(|operand| step.get(operand, left.lowest()));
            let lanes = step.lanes_where(operands, |own| own == values);
            left = left - lanes;
            passed |= if step.test_mbarrier(lanes, values, site) { lanes.0 } else { 0 };
        }
        step.fill(result, |_, lane| passed >> lane & 1);
    });
    Ok(result)
}
