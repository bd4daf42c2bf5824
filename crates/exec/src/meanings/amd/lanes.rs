//! Exchanges between the lanes of a wave.

use lowtide_ir::Result;
use lowtide_ir::number::truncate;

use crate::decode::{Decoder, IfAbsent};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::program::{Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.amdgcn.mbcnt.lo" => |d, call| count_below(d, call, 0),
    "llvm.amdgcn.mbcnt.hi" => |d, call| count_below(d, call, 32),
    "llvm.amdgcn.ballot" => |d, call| {
        let lanes = call.scalars(d).map(|[predicate]| d.ballot(predicate))?;
        d.assemble(&[lanes], 64, call.result)
    },
    "llvm.amdgcn.ds.bpermute" => |d, call| {
        let [address] = call.scalars(d)?;
        let size = u64::from(d.loader.settings.chip.wave_size);
        let source = d.map([address], move |[address]| address / 4 % size);
        read(d, call, 1, source, IfAbsent::Zero)
    },
    "llvm.amdgcn.ds.permute" => |d, call| {
        let [address] = call.scalars(d)?;
        let size = u64::from(d.loader.settings.chip.wave_size);
        // Of several lanes that send to one, the highest wins.
        let source = d.per_lane(move |step, lane| {
            let senders = step.active.into_iter().filter(|&from| step.get(address, from) / 4 % size == lane as u64);
            senders.last().map_or(u64::MAX, |from| from as u64)
        });
        read(d, call, 1, source, IfAbsent::Zero)
    },
    "llvm.amdgcn.readlane" => |d, call| {
        let [lane] = call.scalars_from(d, 1)?;
        let size = u64::from(d.loader.settings.chip.wave_size);
        let source = d.per_lane(move |step, _| step.get(lane, step.active.lowest()) % size);
        read(d, call, 0, source, IfAbsent::Stale)
    },
    "llvm.amdgcn.readfirstlane" => |d, call| {
        let source = d.per_lane(|step, _| step.active.lowest() as u64);
        read(d, call, 0, source, IfAbsent::Stale)
    },
    "llvm.amdgcn.ds.swizzle" => swizzle,
    "llvm.amdgcn.update.dpp" => dpp,
    "llvm.amdgcn.permlane16" => |d, call| permute_rows(d, call, 0),
    "llvm.amdgcn.permlanex16" => |d, call| permute_rows(d, call, 16),
    "llvm.amdgcn.permlane16.swap" => |d, call| swap(d, call, 16),
    "llvm.amdgcn.permlane32.swap" => |d, call| swap(d, call, 32),
];

fn count_below(d: &mut Decoder<'_, '_, '_>, call: &Call, first: u32) -> Result<Register> {
    let [mask, base] = call.scalars(d)?;
    let lane = d.lane_id();
    let count = move |[mask, base, lane]: [u64; 3]| {
        truncate(base + u64::from(truncate(mask << first, lane as u32 % 64).count_ones()), 32)
    };
    Ok(d.map([mask, base, lane], count))
}

fn read(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    value: usize,
    source: Register,
    if_absent: IfAbsent,
) -> Result<Registers> {
    Ok(call.argument(d, value)?.registers.iter().map(|&part| d.gather(part, source, if_absent)).collect())
}

/// The rotating and the FFT modes, from 0xC000 on, are left out.
fn swizzle(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let pattern = call.immediates(d, 1).map(|[pattern]| pattern as usize & 0xFFFF)?;
    let source = match pattern {
        0xC000.. => return Err(call.unmodelled(d)),
        0x8000.. => d.per_lane(move |_, lane| in_quad(pattern, lane) as u64),
        _ => d.per_lane(move |_, lane| {
            (lane & 32 | ((lane & pattern | pattern >> 5) ^ pattern >> 10) & 31) as u64
        }),
    };
    read(d, call, 0, source, IfAbsent::Zero)
}

fn in_quad(pattern: usize, lane: usize) -> usize {
    lane & !3 | pattern >> (lane % 4 * 2) & 3
}

/// The lane that a DPP control reads from: `Some(None)` if there is none, and `None` for no such control.
fn dpp_source(control: usize, lane: usize) -> Option<Option<usize>> {
    let row = lane & !15;
    let place = lane % 16;
    let by = control % 16;
    Some(match control {
        0..=0xFF => Some(in_quad(control, lane)),
        0x101..=0x10F => (place + by < 16).then_some(lane + by),
        0x111..=0x11F => (place >= by).then(|| lane - by),
        0x121..=0x12F => Some(row + (place + 16 - by) % 16),
        0x130 => Some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13C => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        // The rows that receive no broadcast read their own lanes, whatever `bound_ctrl` says.
        0x142 => Some(row.checked_sub(1).unwrap_or(lane)),
        0x143 => Some(lane.min(31)),
        0x150..=0x15F => Some(row + by),
        0x160..=0x16F => Some(lane ^ by),
        _ => return None,
    })
}

/// Each lane that `takes` reads the second argument from its source, and the rest keep the first.
fn read_or_keep(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    source: Register,
    takes: Register,
    if_absent: IfAbsent,
) -> Result<Registers> {
    let old = &call.argument(d, 0)?.registers;
    let new = read(d, call, 1, source, if_absent)?;
    Ok(new.into_iter().zip(old).map(|(new, &old)| d.select(takes, new, old)).collect())
}

fn dpp(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let [control, rows, banks, zero_if_missing] = call.immediates(d, 2)?;
    dpp_source(control as usize, 0).ok_or_else(|| call.unmodelled(d))?;
    let source = d.per_lane(move |_, lane| {
        dpp_source(control as usize, lane).flatten().map_or(u64::MAX, |lane| lane as u64)
    });
    let takes = d.per_lane(move |step, lane| {
        let has_value = zero_if_missing != 0 || step.active.has(step.get(source, lane) as usize);
        rows >> (lane / 16) & banks >> (lane % 16 / 4) & u64::from(has_value)
    });
    read_or_keep(d, call, source, takes, IfAbsent::Zero)
}

fn permute_rows(d: &mut Decoder<'_, '_, '_>, call: &Call, across: u64) -> Result<Registers> {
    let [low, high] = call.scalars_from(d, 2)?;
    let [fetches_inactive, zero_if_missing] = call.immediates(d, 4)?;
    let lane = d.lane_id();
    let source = d.map([low, high, lane], move |[low, high, lane]| {
        (lane & !15 ^ across) | (high << 32 | low) >> (lane % 16 * 4) & 15
    });
    let takes = d.per_lane(move |step, lane| {
        fetches_inactive | zero_if_missing | u64::from(step.active.has(step.get(source, lane) as usize))
    });
    read_or_keep(d, call, source, takes, if fetches_inactive != 0 { IfAbsent::Stale } else { IfAbsent::Zero })
}

/// The odd rows of the first argument change places with the even rows of the second.
fn swap(d: &mut Decoder<'_, '_, '_>, call: &Call, row: usize) -> Result<Registers> {
    let [first, second] = call.scalars(d)?;
    let source = d.per_lane(move |_, lane| (lane ^ row) as u64);
    let is_odd = d.per_lane(move |_, lane| (lane & row != 0).into());
    let [from_first, from_second] = [first, second].map(|value| d.gather(value, source, IfAbsent::Zero));
    Ok([d.select(is_odd, from_second, first), d.select(is_odd, second, from_first)][..].into())
}
