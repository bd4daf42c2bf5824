//! The `mgpu*` functions of upstream's runtime wrappers: device memory, streams and events.

use lowtide_ir::Result;

use super::memrefs::MOST_DIMENSIONS;
use super::{allocate, on_host};
use crate::checks::faults::Check;
use crate::checks::streams::{Streams, Task};
use crate::decode::Decoder;
use crate::machine::Step;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::memory::{Home, Registration};
use crate::program::{Pool, Register, Registers, Request, Site};

pub static EXTERNALS: &[External] = externals![
    "mgpuMemAlloc" => |d, call| {
        let [is_shared] = call.scalars_from(d, 2)?;
        allocate(d, call, 0, Pool::Device { is_shared })
    },
    "mgpuMemFree" => |d, call| {
        let [address, stream] = on_host(d, call).and(call.scalars(d))?;
        d.request(Request::Free { address, stream: Some(stream) });
        Ok(())
    },
    "mgpuMemHostRegisterMemRef" => |d, call| register(d, call, true),
    "mgpuMemHostUnregisterMemRef" => |d, call| register(d, call, false),
    "mgpuMemGetDeviceMemRef*" => device_view,
    "mgpuMemcpy" => |d, call| issue(d, call, Task::Copy, copy),
    "mgpuMemset16" => |d, call| issue(d, call, Task::Fill, fill::<2>),
    "mgpuMemset32" => |d, call| issue(d, call, Task::Fill, fill::<4>),
    "lowtide.fill" => fill_from_memory,
    "mgpuStreamCreate" | "mgpuEventCreate" => create,
    "mgpuStreamDestroy" | "mgpuEventDestroy" => |d, call| order(d, call, |streams, [handle]| streams.destroy(handle)),
    "mgpuStreamSynchronize" | "mgpuEventSynchronize" => |d, call| order(d, call, |streams, [handle]| streams.wait_for(handle)),
    "mgpuEventRecord" => |d, call| order(d, call, |streams, [event, stream]| streams.record(event, stream)),
    "mgpuStreamWaitEvent" => |d, call| order(d, call, |streams, [stream, event]| streams.follow(stream, event)),
    "mgpuSetDefaultDevice" => |_, _| Ok(()),
];

/// Gives `work` the values of the call's first arguments.
fn emit<const N: usize>(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    work: impl Fn(&mut Step<'_, '_>, [u64; N], Site) + Send + Sync + 'static,
) -> Result<()> {
    let operands = on_host(d, call).and(call.scalars(d))?;
    let site = d.site();
    d.emit(move |step| work(step, operands.map(|operand| step.get(operand, 0)), site));
    Ok(())
}

/// Work is done as soon as it is issued, so its order matters only to the checks.
fn order<const N: usize>(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    change: fn(&mut Streams, [u64; N]),
) -> Result<()> {
    emit(d, call, move |step, handles, _| {
        step.block.streams.iter_mut().for_each(|streams| change(streams, handles))
    })
}

fn create(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    let result = d.register();
    emit(d, call, move |step, [], _| {
        let handle = step.block.streams.as_mut().map_or(0, |streams| streams.new_handle());
        step.fill(result, |_, _| handle);
    })?;
    Ok(result)
}

fn on_stream(
    step: &mut Step<'_, '_>,
    task: Task,
    stream: u64,
    site: Site,
    work: impl FnOnce(&mut Step<'_, '_>),
) {
    let loc = step.loc(site);
    step.block.streams.iter_mut().for_each(|streams| streams.begin(task, stream, loc));
    work(step);
    step.block.streams.iter_mut().for_each(|streams| streams.end());
}

/// For a function of three arguments and a stream.
fn issue(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    task: Task,
    work: fn(&mut Step<'_, '_>, [u64; 3], Site),
) -> Result<()> {
    emit::<4>(d, call, move |step, [arguments @ .., stream], site| {
        on_stream(step, task, stream, site, |step| work(step, arguments, site));
    })
}

fn copy(step: &mut Step<'_, '_>, [target, source, size]: [u64; 3], site: Site) {
    step.copy_bytes(0, [target, source, size], site);
    let is_pageable = step.memories.region(source).is_some_and(|region| {
        let offset = source.wrapping_sub(region.base);
        region.allocation.first_unregistered(offset..offset.saturating_add(size)).is_some()
    });
    step.block.streams.iter_mut().filter(|_| is_pageable).for_each(|streams| streams.stage());
}

fn fill<const BYTES: usize>(step: &mut Step<'_, '_>, [target, value, count]: [u64; 3], site: Site) {
    step.fill_bytes(0, target, &value.to_le_bytes()[..BYTES], count, site);
}

fn fill_from_memory(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    emit(d, call, |step, [target, element, size, count, stream], site| {
        let byte = |at: u64| Some(step.peek(0, element.wrapping_add(at), 1, site, None)? as u8);
        if let Some(element) = (0..size).map(byte).collect::<Option<Vec<_>>>() {
            on_stream(step, Task::Fill, stream, site, |step| {
                step.fill_bytes(0, target, &element, count, site)
            });
        }
    })
}

fn register(d: &mut Decoder<'_, '_, '_>, call: &Call, is_wanted: bool) -> Result<()> {
    let address = d.register();
    let bytes = d.register();
    emit(d, call, move |step, memref, site| {
        let (start, size) = extent(step, memref, site).unwrap_or_default();
        step.fill(address, |_, _| start);
        step.fill(bytes, |_, _| size);
    })?;
    d.request(Request::Register { address, bytes, is_wanted });
    Ok(())
}

/// The address of an unranked memref's lowest element, and the bytes up to the end of its highest. `None` if it has none.
fn extent(
    step: &mut Step<'_, '_>,
    [rank, descriptor, element_bytes]: [u64; 3],
    site: Site,
) -> Option<(u64, u64)> {
    let mut field =
        |number: u64| Some(step.peek(0, descriptor.wrapping_add(8 * number), 8, site, None)? as i64);
    let rank = rank.min(MOST_DIMENSIONS);
    let mut lowest = field(2)?;
    let mut count = 1u64;
    for dim in 0..rank {
        let size = field(3 + dim).filter(|&size| size > 0)?;
        let reach = (size - 1).saturating_mul(field(3 + rank + dim)?);
        lowest = lowest.saturating_add(reach.min(0));
        count = count.saturating_add(reach.unsigned_abs());
    }
    let start = (field(1)? as u64).wrapping_add((lowest as u64).wrapping_mul(element_bytes));
    Some((start, count.saturating_mul(element_bytes)))
}

/// Registered memory has the same address on the device.
fn device_view(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    emit(d, call, |step, [_, address], site| {
        let Some(region) = step.memories.region(address).filter(|_| step.block.is_checked) else { return };
        let is_registered =
            region.allocation.registrations.iter().any(|part| *part.1 == Registration::Current);
        if region.allocation.home == Home::Host && region.allocation.size > 0 && !is_registered {
            let loc = step.loc(site);
            step.report_at(Check::Host.at(loc), 0, address, |_, target| {
                loc.error(format_args!(
                    "host memory: {} is not registered, so it has no device address",
                    target.buffer()
                ))
            });
        }
    })?;
    Ok(call.arguments.iter().flat_map(|field| field.registers.clone()).collect())
}
