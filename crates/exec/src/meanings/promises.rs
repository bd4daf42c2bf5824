//! What the source promises of its values, checked: indices, ranges, bounds and assumptions.

use lowtide_ir::def::PropType;
use lowtide_ir::number::{sign_extend, truncate};
use lowtide_ir::{Attr, Dims, Result, Type, Values};
use lowtide_targets::checks::{CheckBound, CheckedAddress, DescribeBuffer};
use lowtide_targets::legacy::AnyRange;

use super::Rule;
use crate::Label;
use crate::checks::faults::Kind;
use crate::decode::Decoder;
use crate::machine::{Lanes, SIGN, Step};
use crate::memory::{DISCARDED, offset_of};
use crate::program::Register;

pub static RULES: &[Rule] =
    rules![CheckedAddress => check_address, DescribeBuffer => describe, CheckBound => check_bound];

/// Reports each thread whose value fails `holds`. `describe` is given the thread's name and the value.
fn require(
    d: &mut Decoder<'_, '_, '_>,
    value: Register,
    holds: impl Fn(u64) -> bool + Send + Sync + 'static,
    describe: impl Fn(&str, u64) -> String + Send + Sync + 'static,
) {
    let loc = d.loc();
    if d.is_checked {
        d.emit(move |step| {
            for lane in step.lanes_where([value], |[value]| !holds(value)) - step.undefined.lanes(value) {
                let value = step.get(value, lane);
                step.report(Kind::Promise, loc, lane, |who| describe(who, value));
            }
        });
    }
}

pub fn check_assumption(d: &mut Decoder<'_, '_, '_>, condition: Register) {
    let what = if d.loc().source_op == Some(lowtide_dialects::memref::AssumeAlignment::def()) {
        "alignment"
    } else {
        "condition"
    };
    require(
        d,
        condition,
        |holds| holds != 0,
        move |who, _| format!("broken assumption: this {what} does not hold for {who}"),
    );
}

fn check_bound(d: &mut Decoder<'_, '_, '_>, op: CheckBound<'_>) -> Result<()> {
    let (most, bound) = (op.most() as u64, op.bound());
    let describe = move |who: &str, value| {
        format!("broken promise: {who} gets {value}, which an upper_bound of {bound} rules out")
    };
    require(d, d.scalar(op.value()), move |value| value <= most, describe);
    Ok(())
}

fn check_range(d: &mut Decoder<'_, '_, '_>, registers: &[Register], ty: Type, range: Option<Attr>) {
    let Some(range) = range.and_then(|range| AnyRange::read(d.cx, range)) else { return };
    let Some(width) = d.narrow_bits(ty).ok().map(|bits| bits.min(range.width())) else { return };
    let [lower, upper] = range.bounds().map(|bound| bound.to_bits(width).unwrap_or(0) as u64);
    let holds = move |value: u64| {
        truncate(value.wrapping_sub(lower), width) < truncate(upper.wrapping_sub(lower), width)
            || (lower == upper && lower != 0)
    };
    for &register in registers {
        require(d, register, holds, move |who, value| {
            let [value, lower, upper] = [value, lower, upper].map(|bits| sign_extend(bits, width));
            format!("broken promise: {who} gets {value}, outside the range [{lower}, {upper})")
        });
    }
}

fn listed_range(d: &Decoder<'_, '_, '_>, list: &str, index: usize) -> Option<Attr> {
    lowtide_dialects::function::dict_at(d.op, list, index)?.get(d.cx, "llvm.range")
}

pub fn check_result_range(d: &mut Decoder<'_, '_, '_>, registers: &[Register], ty: Type) {
    check_range(d, registers, ty, d.op.prop_labelled("range").or_else(|| listed_range(d, "res_attrs", 0)));
}

pub fn check_parameter_ranges(d: &mut Decoder<'_, '_, '_>) {
    for (index, parameter) in d.op.region(0).arguments().iter().enumerate() {
        let registers = d.registers(parameter).to_vec();
        check_range(d, &registers, parameter.ty(), listed_range(d, "arg_attrs", index));
    }
}

/// Each value as 64 bits with a sign.
fn signed(d: &mut Decoder<'_, '_, '_>, values: Values<'_>) -> Result<Vec<Register>> {
    values.iter().map(|value| super::arithmetic::sign_extended(d, d.scalar(value), value.ty())).collect()
}

fn numbers(step: &Step<'_, '_>, registers: &[Register], lane: usize) -> Dims {
    registers.iter().map(|&register| step.get(register, lane) as i64).collect()
}

/// A lane whose indices are wrong is reported here, and its access then does nothing.
fn check_address(d: &mut Decoder<'_, '_, '_>, op: CheckedAddress<'_>) -> Result<Register> {
    let (indices, sizes, mut origins) =
        (signed(d, op.indices())?, signed(d, op.sizes())?, signed(d, op.origins())?);
    origins.resize(indices.len(), d.constant(0));
    let (address, output, reach, loc) = (d.scalar(op.address()), d.register(), op.reach().to_vec(), d.loc());
    // A language whose indices can start anywhere counts its dimensions from 1.
    let first_dimension = usize::from(!op.origins().is_empty());
    d.emit(move |step| {
        step.copy(output, address);
        let mut reported = Lanes(0);
        for dim in (0..indices.len()).filter(|&dim| reach[dim] > 0) {
            let last = reach[dim] as u64 - 1;
            let sides = [indices[dim], sizes[dim], origins[dim]];
            let room = |[index, size, origin]: [u64; 3]| {
                index.wrapping_sub(origin) | size.wrapping_sub(last + 1).wrapping_sub(index.wrapping_sub(origin))
            };
            if step.any_bits(sides, room) & SIGN == 0 {
                continue;
            }
            let is_outside = |[index, size, origin]: [u64; 3]| index.wrapping_sub(origin) >= size.saturating_sub(last);
            for lane in step.lanes_where(sides, is_outside) - reported {
                let [address, size, origin] = [address, sizes[dim], origins[dim]].map(|register| step.get(register, lane));
                if step.undefined.lanes(output).has(lane) {
                    continue;
                }
                let (at, size, origin) = (numbers(step, &indices, lane), size as i64, origin as i64);
                step.report_at(Kind::Bounds, loc, lane, address, |who, target| {
                    let count = if last > 0 { format!("{} elements from ", last + 1) } else { String::new() };
                    let bounds = match origin {
                        _ if size < 0 => format!("starts at {origin}"),
                        0 if first_dimension == 0 => format!("has size {size}"),
                        _ => format!("runs from {origin} to {}", origin.wrapping_add(size).wrapping_sub(1)),
                    };
                    let (buffer, dim) = (target.buffer(), dim + first_dimension);
                    loc.error(format_args!("out of bounds: {who} accesses {count}{at:?} in {buffer}, where dimension {dim} {bounds}"))
                });
                step.row(output)[lane].set(DISCARDED);
                reported = reported | Lanes(1 << lane);
            }
        }
    });
    Ok(output)
}

fn describe(d: &mut Decoder<'_, '_, '_>, op: DescribeBuffer<'_>) -> Result<()> {
    let (sizes, strides) = (signed(d, op.sizes())?, signed(d, op.strides())?);
    let (origins, name) = (signed(d, op.origins())?, op.variable().map(|name| d.cx[name].to_string()));
    let (start, element_bytes, loc) = (d.scalar(op.start()), op.element_bytes(), d.loc());
    d.emit(move |step| {
        let (lane, address) = (step.active.lowest(), step.get(start, step.active.lowest()));
        if let Some(allocation) = step.memories.allocation(address) {
            allocation.label.get_or_init(|| {
                let (sizes, strides) = (numbers(step, &sizes, lane), numbers(step, &strides, lane));
                let origins = name.as_ref().map(|_| numbers(step, &origins, lane));
                Label {
                    loc,
                    fallback: name.clone(),
                    origins,
                    start: offset_of(address),
                    element_bytes,
                    sizes,
                    strides,
                }
            });
        }
    });
    Ok(())
}
