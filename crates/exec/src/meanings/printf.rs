//! `printf`, in the form that each vendor gives it.

use fish_printf::Arg;
use lowtide_ir::number::{sign_extend, truncate};
use lowtide_ir::{ByteSlice, Result};

use super::External;
use super::calls::Call;
use crate::decode::Decoder;
use crate::machine::{Step, Stream};
use crate::program::{Register, Site};

pub static EXTERNALS: &[External] = externals![
    "printf" => variadic,
    "vprintf" => from_memory,
    "puts" => |d, call| print_string(d, call, "\n").map(|()| d.constant(0)),
    "printString" => |d, call| print_string(d, call, ""),
    "__ockl_printf_begin" | "__ockl_fprintf_stderr_begin" => |d, _| Ok(d.constant(0)),
    "__ockl_printf_append_string_n" | "__ockl_fprintf_append_string_n" => append_string,
    "__ockl_printf_append_args" => append_arguments,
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
    while let Some((text, rest)) = format.split_once_str("%") {
        print(step, text);
        let (flags, rest) = rest.split_at(rest.find_not_byteset(b"-+ #0123456789.*").unwrap_or(rest.len()));
        let (length, rest) = rest.split_at(rest.find_not_byteset(b"hlLjzt").unwrap_or(rest.len()));
        let (conversion, mut specifier) = (rest.first().copied().unwrap_or(b'%'), String::from("%"));
        for &flag in flags {
            match flag {
                b'*' => specifier += &(next(step, 4) as i32).to_string(),
                _ => specifier.push(flag.into()),
            }
        }
        let mut numbers = specifier.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let is_modest = numbers.all(|digits| digits.parse().is_ok_and(|number: u64| number <= WIDEST_FIELD));
        let (size, width) = match length {
            b"hh" => (4, 8),
            b"h" => (4, 16),
            b"" => (4, 32),
            _ => (8, 64),
        };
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
        let end = format.len() - rest.len().saturating_sub(1);
        match argument.filter(|_| is_modest) {
            Some(argument) => print(step, converted(&specifier, argument).as_bytes()),
            None if conversion == b'%' => print(step, b"%"),
            None => print(step, &format[text.len()..end]),
        }
        format = &format[end..];
    }
    print(step, format);
}

fn print_listed(step: &mut Step<'_, '_>, lane: usize, site: Site, format: &[u8], arguments: Vec<u64>) {
    let mut arguments = arguments.into_iter();
    print_formatted(step, lane, site, format, &mut |_, _| arguments.next().unwrap_or(0));
}

/// Runs `each` for every lane in turn, with the values of `operands`, which must be defined.
pub fn for_each_thread(
    d: &mut Decoder<'_, '_, '_>,
    operands: Vec<Register>,
    each: impl Fn(&mut Step<'_, '_>, usize, Site, Vec<u64>) + Send + Sync + 'static,
) -> Register {
    let (loc, site) = (d.loc(), d.site());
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
    Ok(for_each_thread(d, operands, |step, lane, site, mut values| {
        let format = c_string(step, lane, values.remove(0), site);
        print_listed(step, lane, site, &format, values);
    }))
}

/// As on the device, the format alone says where each argument is.
fn from_memory(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    Ok(for_each_thread(d, call.scalars::<2>(d)?.into(), |step, lane, site, values| {
        let (format, mut address) = (c_string(step, lane, values[0], site), values[1]);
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

/// HIP sends the format first. A later string is an argument.
fn append_string(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    Ok(for_each_thread(d, call.scalars::<4>(d)?.into(), |step, lane, site, values| {
        let text = c_string(step, lane, values[1], site);
        let message = step.block.messages.entry(step.first_thread + lane);
        message.and_modify(|message| message.1.push(values[1])).or_insert((text, Vec::new()));
        finish_message(step, lane, site, values[3]);
    }))
}

fn append_arguments(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    Ok(for_each_thread(d, call.scalars::<10>(d)?.into(), |step, lane, site, values| {
        let message = step.block.messages.entry(step.first_thread + lane).or_default();
        message.1.extend(values[2..9].iter().take(values[1] as usize));
        finish_message(step, lane, site, values[9]);
    }))
}

fn finish_message(step: &mut Step<'_, '_>, lane: usize, site: Site, is_last: u64) {
    if let Some((format, arguments)) =
        (is_last != 0).then(|| step.block.messages.remove(&(step.first_thread + lane))).flatten()
    {
        print_listed(step, lane, site, &format, arguments);
    }
}
