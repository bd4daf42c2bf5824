//! Exchanges between the lanes of a warp. Each first waits for the lanes that its mask names.

use lowtide_ir::Result;
use lowtide_ir::number::{FloatFormat, FloatOp, IntOp};

use crate::checks::faults::Check;
use crate::decode::{Decoder, IfAbsent};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::program::{Lanes, Meeting, Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.activemask" => |d, _| Ok(d.per_lane(|step, _| step.active.0)),
    "llvm.nvvm.bar.warp.sync" => |d, call| {
        let [members] = call.scalars(d)?;
        meet(d, members, Meeting::Sync);
        Ok(())
    },
    "llvm.nvvm.shfl.sync.*" => shuffle,
    "llvm.nvvm.vote.ballot.sync" => |d, call| vote(d, call, |ayes, _| ayes),
    "llvm.nvvm.vote.any.sync" => |d, call| vote(d, call, |ayes, _| (ayes != 0).into()),
    "llvm.nvvm.vote.all.sync" => |d, call| vote(d, call, |ayes, all| (ayes == all).into()),
    "llvm.nvvm.vote.uni.sync" => |d, call| vote(d, call, |ayes, all| (ayes == 0 || ayes == all).into()),
    "llvm.nvvm.match.any.sync" => |d, call| matching_lanes(d, call).map(|[same, _]| same),
    "llvm.nvvm.match.all.sync.*" => |d, call| {
        let lanes = matching_lanes(d, call)?;
        let all_match = d.map(lanes, |[same, all]| (same == all).into());
        let none = d.constant(0);
        Ok(Registers::from_slice(&[d.select(all_match, lanes[0], none), all_match]))
    },
    "llvm.nvvm.elect.sync" => |d, call| {
        let present = call.scalars(d).map(|[members]| present(d, members))?;
        let leader = d.map([present], |[present]| present.trailing_zeros().into());
        let lane = d.lane_id();
        Ok(Registers::from_slice(&[leader, d.map([leader, lane], |[leader, lane]| (leader == lane).into())]))
    },
    "llvm.nvvm.redux.sync.*" => reduce,
];

/// A lane must be in its own mask, and the others that it names must give the same one.
fn meet(d: &mut Decoder<'_, '_, '_>, members: Register, kind: Meeting) {
    let loc = d.loc();
    if d.is_checked && d.known(members) != Some(u32::MAX.into()) {
        d.emit(move |step| {
            step.require_defined(members, loc, "as a mask");
            let masks = step.read(members).map(Lanes);
            for lane in step.active - step.marks.lanes(members) {
                let mask = masks[lane].0;
                if !masks[lane].has(lane) {
                    step.report(Check::Divergence, loc, lane, |who| {
                        format!("wrong mask: {who} is lane {lane}, which its mask {mask:#010x} leaves out")
                    });
                } else if let Some(other) =
                    (masks[lane] & step.active).into_iter().find(|&other| masks[other].0 != mask)
                {
                    step.report(Check::Divergence, loc, lane, |who| {
                        format!(
                            "wrong mask: {who} gives {mask:#010x}, and lane {other} of that gives {:#010x}",
                            masks[other].0
                        )
                    });
                }
            }
        });
    }
    d.meet(members, kind);
}

/// Those of a lane's `members` that have not ended.
fn present(d: &mut Decoder<'_, '_, '_>, members: Register) -> Register {
    meet(d, members, Meeting::Exchange);
    d.per_lane(move |step, lane| step.get(members, lane) & step.active.0)
}

/// The last argument holds the furthest lane of a segment, and from bit 8 the bits that say which segment it is.
fn shuffle(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let [members, value, offset, bounds] = call.scalars(d)?;
    let mode = call.variant.split('.').next().unwrap_or_default();
    let wanted: fn(i64, i64, i64) -> i64 = match mode {
        "up" => |lane, offset, _| lane - offset,
        "down" => |lane, offset, _| lane + offset,
        "bfly" => |lane, offset, _| lane ^ offset,
        "idx" => |lane, offset, segment| lane & segment | offset & !segment,
        _ => return Err(call.unmodelled(d)),
    };
    let goes_up = mode == "up";
    let source = move |operands: [u64; 3]| {
        let [lane, offset, clamp] = operands.map(|operand| operand as i64 & 31);
        let segment = (operands[2] >> 8) as i64 & 31;
        let source = wanted(lane, offset, segment);
        let limit = lane & segment | clamp & !segment;
        if goes_up { source >= limit } else { source <= limit }.then_some(source as u64)
    };
    meet(d, members, Meeting::Exchange);
    let operands = [d.lane_id(), offset, bounds];
    let from = d.map(operands, move |operands| source(operands).unwrap_or(operands[0]));
    let mut results: Registers = [d.gather(value, from, IfAbsent::Undefined)][..].into();
    results.extend(
        call.variant
            .ends_with("32p")
            .then(|| d.map(operands, move |operands| source(operands).is_some().into())),
    );
    Ok(results)
}

/// `outcome` is given the lanes that vote yes, and all that vote.
fn vote(d: &mut Decoder<'_, '_, '_>, call: &Call, outcome: fn(u64, u64) -> u64) -> Result<Register> {
    let [members, predicate] = call.scalars(d)?;
    let present = present(d, members);
    let ayes = d.ballot(predicate);
    Ok(d.map([ayes, present], move |[ayes, present]| outcome(ayes & present, present)))
}

/// The lanes that have the same value, and all that take part.
fn matching_lanes(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<[Register; 2]> {
    let [members, value] = call.scalars(d)?;
    let loc = d.loc();
    let present = present(d, members);
    d.emit(move |step| step.require_defined(value, loc, "in a vote"));
    let same = d.per_lane(move |step, lane| {
        Lanes(step.get(present, lane)).having(|other| step.get(value, other) == step.get(value, lane)).0
    });
    Ok([same, present])
}

fn reduce(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    use IntOp::*;
    let [mut value, members] = call.scalars(d)?;
    let has = |part| call.variant.split('.').any(|known| known == part);
    let integers = [
        ("add", Add),
        ("and", And),
        ("or", Or),
        ("xor", Xor),
        ("min", MinS),
        ("max", MaxS),
        ("umin", MinU),
        ("umax", MaxU),
    ];
    let integer = integers.into_iter().find(|known| has(known.0)).map(|known| known.1);
    let float = match (has("fmin"), has("NaN")) {
        (true, passes_nan) => {
            if passes_nan {
                FloatOp::Minimum
            } else {
                FloatOp::MinNum
            }
        }
        (false, passes_nan) => {
            if passes_nan {
                FloatOp::Maximum
            } else {
                FloatOp::MaxNum
            }
        }
    };
    let combine = move |a: u64, b: u64| match integer {
        Some(operation) => operation.apply(32, a, b).unwrap_or(0),
        None => FloatFormat::F32
            .encode(float.apply(FloatFormat::F32.decode(a.into()), FloatFormat::F32.decode(b.into())))
            as u64,
    };
    if has("abs") {
        value = d.map([value], |[bits]| bits & 0x7FFF_FFFF);
    }
    let present = present(d, members);
    let output = d.register();
    d.emit(move |step| {
        step.fill(output, |step, lane| {
            Lanes(step.get(present, lane)).map(|lane| step.get(value, lane)).reduce(combine).unwrap_or(0)
        });
        for lane in step.active {
            let undefined = Lanes(step.get(present, lane)) & step.marks.lanes(value);
            step.marks.set(
                output,
                lane,
                step.marks.get(value, undefined.lowest()).and_then(|mark| mark.with_bits(!0)),
            );
        }
    });
    Ok(output)
}
