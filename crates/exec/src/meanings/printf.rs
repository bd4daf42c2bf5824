//! `printf`, in the form that each vendor gives it.

use fish_printf::Arg;
use lowtide_ir::number::{sign_extend, truncate};
use lowtide_ir::{ByteSlice, Result, Type, Value};
use lowtide_targets::checks::DescribePrinted;
use lowtide_targets::llvm;

use super::calls::Call;
use super::{External, Rule};
use crate::checks::faults::Check;
use crate::checks::printf::{Conversion, Message, Passed, Protocol, disagreement, split};
use crate::decode::Decoder;
use crate::machine::{Step, Stream};
use crate::program::{Register, Site};

pub static RULES: &[Rule] = rules![DescribePrinted => describe];

pub static EXTERNALS: &[External] = externals![
    "printf" => variadic,
    "vprintf" => from_memory,
    "puts" => |d, call| print_string(d, call, "\n").map(|()| d.constant(0)),
    "printString" => |d, call| print_string(d, call, ""),
    // The descriptor that is passed along is the number of the stream.
    "__ockl_printf_begin" | "__ockl_fprintf_stdout_begin" => |d, _| Ok(d.constant(Stream::Output as u64)),
    "__ockl_fprintf_stderr_begin" => |d, _| Ok(d.constant(Stream::Errors as u64)),
    "__ockl_printf_append_string_n" | "__ockl_fprintf_append_string_n" => append_string,
    "__ockl_printf_append_args" | "__ockl_fprintf_append_args" => append_arguments,
];

/// What each printed byte counts as, so that an endless loop is stopped before its output fills the memory.
const STEPS_PER_BYTE: u64 = 10;
const WIDEST_FIELD: u64 = 1 << 16;
const USED: &str = "in a print";

pub fn print(step: &mut Step<'_, '_>, text: &[u8]) {
    step.block.steps += STEPS_PER_BYTE * text.len() as u64;
    step.block.printed[Stream::Output as usize].extend(text);
}

pub fn c_string(step: &mut Step<'_, '_>, lane: usize, address: u64, site: Site) -> Vec<u8> {
    let bytes = (address..u64::MAX).map_while(|address| step.peek(lane, address, 1, site, Some(USED)));
    bytes.map(|byte| byte as u8).take_while(|&byte| byte != 0).collect()
}

/// C's `%g`.
pub fn shortest_general(value: f64) -> String {
    converted("%g", Arg::Float(value))
}

fn converted(specifier: &str, argument: Arg<'_>) -> String {
    let mut text = String::new();
    match fish_printf::printf_c_locale(&mut text, specifier, &mut [argument]) {
        Ok(_) => text,
        Err(_) => specifier.into(),
    }
}

/// Gives the next argument, which takes so many bytes.
type Next<'n, 's, 'g> = dyn FnMut(&mut Step<'s, 'g>, usize) -> u64 + 'n;

/// A specifier that C does not have is printed as it is.
fn print_formatted<'s, 'g>(
    step: &mut Step<'s, 'g>,
    lane: usize,
    site: Site,
    mut format: &[u8],
    next: &mut Next<'_, 's, 'g>,
) {
    while let Some((before, Conversion { text, flags, letter: conversion, bits: width }, rest)) =
        split(format)
    {
        print(step, before);
        let mut specifier = String::from("%");
        for &flag in flags {
            match flag {
                b'*' => specifier += &(next(step, 4) as i32).to_string(),
                _ => specifier.push(flag.into()),
            }
        }
        let mut numbers = specifier.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let is_modest = numbers.all(|digits| digits.parse().is_ok_and(|number: u64| number <= WIDEST_FIELD));
        let size = if width > 32 { 8 } else { 4 };
        let argument = match conversion {
            b'd' | b'i' => Some(Arg::SInt(sign_extend(next(step, size), width), 64)),
            b'u' | b'o' | b'x' | b'X' => Some(Arg::UInt(truncate(next(step, size), width))),
            b'p' => Some(Arg::UInt(next(step, 8))),
            b'c' => Some(Arg::UInt(next(step, 4) & 0xFF)),
            b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A' => {
                Some(Arg::Float(f64::from_bits(next(step, 8))))
            }
            b's' => Some(next(step, 8))
                .map(|address| Arg::String(c_string(step, lane, address, site).to_str_lossy().into())),
            _ => None,
        };
        specifier.push(conversion.into());
        match argument.filter(|_| is_modest) {
            Some(argument) => print(step, converted(&specifier, argument).as_bytes()),
            None if conversion == b'%' => print(step, b"%"),
            None => print(step, text),
        }
        format = rest;
    }
    print(step, format);
}

/// Reports a format that does not suit its arguments, which is then not to be printed.
fn agrees(step: &mut Step<'_, '_>, lane: usize, site: Site, find: impl FnOnce() -> Option<String>) -> bool {
    let Some(problem) = step.block.grid.settings.runs(Check::Printf).then(find).flatten() else {
        return true;
    };
    step.report(Check::Printf, step.loc(site), lane, |who| format!("wrong printf: for {who}, {problem}"));
    false
}

fn print_listed(step: &mut Step<'_, '_>, lane: usize, site: Site, message: Message, protocol: Protocol<'_>) {
    let format = message.format.unwrap_or_default();
    if agrees(step, lane, site, || disagreement(&format, &message.values, &message.types, protocol)) {
        let mut values = message.values.into_iter();
        print_formatted(step, lane, site, &format, &mut |_, _| values.next().unwrap_or(0));
    }
}

fn passed(d: &Decoder<'_, '_, '_>, ty: Type) -> Passed {
    match ty.bit_width(d.cx) {
        _ if ty.is_vector(d.cx) => Passed::Unknown,
        Some(bits) if ty.is_float(d.cx) => Passed::Float(bits),
        Some(bits @ ..=64) => Passed::Integer(bits),
        None if llvm::address_space(d.cx, ty).is_some() => Passed::Integer(64),
        _ => Passed::Unknown,
    }
}

/// Runs `each` for every lane in turn, with the values of `operands`, which must be defined.
pub fn for_each_thread(
    d: &mut Decoder<'_, '_, '_>,
    operands: Vec<Register>,
    each: impl Fn(&mut Step<'_, '_>, usize, Site, Vec<u64>) + Send + Sync + 'static,
) -> Register {
    let loc = d.loc();
    let site = d.site();
    d.emit(move |step| {
        operands.iter().for_each(|&operand| step.require_defined(operand, loc, USED));
        for lane in step.active {
            each(step, lane, site, operands.iter().map(|&operand| step.get(operand, lane)).collect());
        }
    });
    d.constant(0)
}

fn variadic(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    let operands = (0..call.arguments.len().max(1))
        .map(|index| Ok(call.argument(d, index)?.registers[0]))
        .collect::<Result<_>>()?;
    let types: Vec<_> = call.arguments[1..].iter().map(|argument| passed(d, argument.ty)).collect();
    Ok(for_each_thread(d, operands, move |step, lane, site, mut values| {
        let format = Some(c_string(step, lane, values.remove(0), site));
        print_listed(step, lane, site, Message { format, values, types: types.clone() }, Protocol::Variadic);
    }))
}

/// The types of the arguments at `pointer`, and their offsets, if it is plainly null or a struct on the stack.
fn packed_arguments(d: &Decoder<'_, '_, '_>, mut pointer: Value<'_>) -> Option<(Vec<Passed>, Vec<u64>)> {
    if d.known(d.scalar(pointer)) == Some(0) {
        return Some(Default::default());
    }
    while let Some(cast) = pointer.defining_op().filter(|op| op.is::<llvm::AddrSpaceCast>()) {
        pointer = cast.operands().at(0);
    }
    let ty = pointer.defined_by::<llvm::Alloca>()?.element();
    let field = |(&field, number)| {
        let passed = Some(passed(d, field)).filter(|&passed| passed != Passed::Unknown)?;
        Some((passed, d.offset_of(ty, number).ok()?))
    };
    llvm::as_struct(d.cx, ty)?.fields.iter().zip(0..).map(field).collect()
}

/// As on the device, the format alone says where each argument is.
fn from_memory(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    let operands = call.scalars::<2>(d)?.into();
    let packed =
        d.op.operands().get(1).filter(|_| d.is_checked).and_then(|pointer| packed_arguments(d, pointer));
    Ok(for_each_thread(d, operands, move |step, lane, site, values| {
        let format = c_string(step, lane, values[0], site);
        let mut address = values[1];
        if let Some((types, offsets)) = &packed {
            // Only the values of 64 bits can make a difference.
            let value = |(&ty, &offset)| match ty {
                Passed::Integer(64) => {
                    step.peek(lane, address.wrapping_add(offset), 8, site, None).unwrap_or(0)
                }
                _ => 0,
            };
            let values: Vec<_> = types.iter().zip(offsets).map(value).collect();
            if !agrees(step, lane, site, || disagreement(&format, &values, types, Protocol::Packed(offsets)))
            {
                return;
            }
        }
        print_formatted(step, lane, site, &format, &mut |step, size| {
            address = address.wrapping_add(address.wrapping_neg() % size as u64 + size as u64);
            step.peek(lane, address.wrapping_sub(size as u64), size, site, Some(USED)).unwrap_or(0)
        });
    }))
}

fn print_string(d: &mut Decoder<'_, '_, '_>, call: &Call, ending: &'static str) -> Result<()> {
    for_each_thread(d, call.scalars::<1>(d)?.into(), move |step, lane, site, values| {
        let text = c_string(step, lane, values[0], site);
        print(step, &[&text, ending.as_bytes()].concat());
    });
    Ok(())
}

fn message<'s>(step: &'s mut Step<'_, '_>, lane: usize) -> &'s mut Message {
    step.block.messages.entry(step.first_thread + lane).or_default()
}

fn describe(d: &mut Decoder<'_, '_, '_>, op: DescribePrinted<'_>) -> Result<()> {
    let types: Vec<_> = op.arguments().types().map(|ty| passed(d, ty)).collect();
    for_each_thread(d, Vec::new(), move |step, lane, _, _| message(step, lane).types.clone_from(&types));
    Ok(())
}

/// HIP sends the format first. A later string is an argument.
fn append_string(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    let operands = call.scalars::<4>(d)?;
    for_each_thread(d, operands.into(), |step, lane, site, values| {
        let text = c_string(step, lane, values[1], site);
        let message = message(step, lane);
        match message.format {
            Some(_) => message.values.push(values[1]),
            None => message.format = Some(text),
        }
        finish_message(step, lane, site, values[0], values[3]);
    });
    Ok(operands[0])
}

fn append_arguments(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    let operands = call.scalars::<10>(d)?;
    for_each_thread(d, operands.into(), |step, lane, site, values| {
        message(step, lane).values.extend(values[2..9].iter().take(values[1] as usize));
        finish_message(step, lane, site, values[0], values[9]);
    });
    Ok(operands[0])
}

fn finish_message(step: &mut Step<'_, '_>, lane: usize, site: Site, stream: u64, is_last: u64) {
    if is_last != 0
        && let Some(message) = step.block.messages.remove(&(step.first_thread + lane))
    {
        let start = step.block.printed[Stream::Output as usize].len();
        print_listed(step, lane, site, message, Protocol::Padded);
        if stream == Stream::Errors as u64 {
            let text = step.block.printed[Stream::Output as usize].split_off(start);
            step.block.printed[Stream::Errors as usize].extend(text);
        }
    }
}
