//! What the source promises of its values, checked: indices, shapes, ranges, bounds and assumptions.

use lowtide_dialects::function::{argument_attrs, result_attrs};
use lowtide_ir::def::PropType;
use lowtide_ir::number::{IntOp, sign_extend, truncate};
use lowtide_ir::{Attr, Dims, Result, Type, Values};
use lowtide_targets::checks::{CheckBound, CheckEqual, CheckedAddress, DescribeBuffer};
use lowtide_targets::legacy::AnyRange;
use lowtide_targets::{llvm, rocdl};

use super::Rule;
use crate::Label;
use crate::checks::faults::Check;
use crate::decode::Decoder;
use crate::machine::Step;
use crate::memory::{DISCARDED, same_allocation};
use crate::program::Register;
use crate::program::opcodes::Test;

pub static RULES: &[Rule] = rules![CheckedAddress => check_address, DescribeBuffer => describe, CheckBound => check_bound, CheckEqual => check_equal];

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
            for lane in step.lanes_where([value], |[value]| !holds(value)) - step.marks.lanes(value) {
                let value = step.get(value, lane);
                step.report(Check::Promise, loc, lane, |who| describe(who, value));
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
    let most = op.most() as u64;
    let bound = op.bound();
    let describe = move |who: &str, value| {
        format!("broken promise: {who} gets {value}, which an upper_bound of {bound} rules out")
    };
    require(d, d.scalar(op.value()), move |value| value <= most, describe);
    Ok(())
}

fn check_equal(d: &mut Decoder<'_, '_, '_>, op: CheckEqual<'_>) -> Result<()> {
    let sides = signed(d, op.operands())?;
    let mismatch = d.cx[op.mismatch()].to_string();
    let loc = d.loc();
    d.emit(move |step| {
        let unknown = step.marks.lanes(sides[0]) | step.marks.lanes(sides[1]);
        for lane in step.lanes_where([sides[0], sides[1]], |[lhs, rhs]| lhs != rhs) - unknown {
            let numbers = numbers(step, &sides, lane);
            step.report(Check::Promise, loc, lane, |who| {
                let fill = |text: String, number: &i64| text.replacen("{}", &number.to_string(), 1);
                format!("shape mismatch: for {who}, {}", numbers.iter().fold(mismatch.clone(), fill))
            });
        }
    });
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

fn listed_range(d: &Decoder<'_, '_, '_>, attrs: Option<Attr>) -> Option<Attr> {
    attrs?.get(d.cx, "llvm.range")
}

pub fn check_result_range(d: &mut Decoder<'_, '_, '_>, registers: &[Register], ty: Type) {
    // Upstream gives this one a range that ends at 32, which is what the upper half of a wave of 64 gets.
    if d.op.def() == &rocdl::MBCNT_LO {
        return;
    }
    let stated =
        d.op.attr_of::<AnyRange>()
            .or(d.op.attr_of::<llvm::ConstantRange>().filter(|_| d.op.is::<llvm::Load>()));
    check_range(d, registers, ty, stated.or_else(|| listed_range(d, result_attrs(d.op, 0))));
}

pub fn check_parameter_ranges(d: &mut Decoder<'_, '_, '_>) {
    for (index, parameter) in d.op.region(0).arguments().iter().enumerate() {
        let registers = d.registers(parameter).to_vec();
        check_range(d, &registers, parameter.ty(), listed_range(d, argument_attrs(d.op, index)));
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
    let indices = signed(d, op.indices())?;
    let sizes = signed(d, op.sizes())?;
    let origins = signed(d, op.origins())?;
    let given = d.scalar(op.address());
    let address = if d.owns(op.address(), given) { given } else { d.copy(given) };
    let loc = d.loc();
    for (dim, &reach) in op.reach().iter().enumerate().filter(|(_, reach)| **reach > 0) {
        let last = reach as u64 - 1;
        let origin = origins.get(dim).copied();
        let size = sizes[dim];
        let place = origin.map_or(indices[dim], |origin| d.int_op(IntOp::Sub, 64, indices[dim], origin));
        let screened = [place, size, d.constant(last)];
        let indices = indices.clone();
        d.guard(Test::Outside, &screened, move |step| {
            let is_outside = |[place, size, address]: [u64; 3]| place >= size.saturating_sub(last) && !same_allocation(address, DISCARDED);
            for lane in step.lanes_where([place, size, address], is_outside) - step.marks.lanes(address) {
                let at = numbers(step, &indices, lane);
                let size = step.get(size, lane) as i64;
                let origin = origin.map(|origin| step.get(origin, lane) as i64);
                step.report_at(Check::Bounds.at(loc), lane, step.get(address, lane), |who, target| {
                    let count = if last > 0 { format!("{} elements from ", last + 1) } else { String::new() };
                    let bounds = match origin {
                        _ if size < 0 => format!("starts at {}", origin.unwrap_or(0)),
                        None => format!("has size {size}"),
                        Some(origin) => format!("runs from {origin} to {}", origin.wrapping_add(size).wrapping_sub(1)),
                    };
                    // A language whose indices can start anywhere counts its dimensions from 1.
                    let dim = dim + usize::from(origin.is_some());
                    let buffer = target.buffer();
                    loc.error(format_args!("out of bounds: {who} accesses {count}{at:?} in {buffer}, where dimension {dim} {bounds}"))
                });
                if step.block.grid.settings.runs(Check::Bounds) {
                    step.set(address, lane, DISCARDED);
                }
            }
        });
    }
    Ok(address)
}

fn describe(d: &mut Decoder<'_, '_, '_>, op: DescribeBuffer<'_>) -> Result<()> {
    let sizes = signed(d, op.sizes())?;
    let strides = signed(d, op.strides())?;
    let origins = signed(d, op.origins())?;
    let name = op.variable().map(|name| d.cx[name].to_string());
    let start = d.scalar(op.start());
    let element_bytes = op.element_bytes();
    let loc = d.loc();
    d.emit(move |step| {
        let lane = step.active.lowest();
        let address = step.get(start, step.active.lowest());
        if let Some(buffer) = step.memories.buffer(address) {
            buffer.identity.label.get_or_init(|| {
                let sizes = numbers(step, &sizes, lane);
                let strides = numbers(step, &strides, lane);
                let origins = name.as_ref().map(|_| numbers(step, &origins, lane));
                Label {
                    loc,
                    fallback: name.clone(),
                    origins,
                    start: buffer.offset,
                    element_bytes,
                    sizes,
                    strides,
                }
            });
        }
    });
    Ok(())
}
