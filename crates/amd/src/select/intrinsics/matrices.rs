//! MFMA and WMMA.

use lowtide_kernel::Effect;

use super::{Intrinsic, Request, Site, Spread};
use crate::isa::*;
use crate::machine::{Bank, Inst, Marks, Modifiers, Operand};
use crate::select::Selector;
use crate::select::operands::{Words, constant_of, words_of};

/// The letters and digits of a name, which an intrinsic and its instruction share. Only the latter counts its blocks.
fn essence(name: &str) -> String {
    let is_blocks = |part: &&str| matches!(*part, "2b" | "4b" | "16b" | "1k");
    let is_vector =
        |part: &&str| part.starts_with('v') && part[1..].starts_with(|c: char| c.is_ascii_digit());
    name.split(['.', '_']).take_while(|part| !is_vector(part)).filter(|part| !is_blocks(part)).collect()
}

pub fn resolve(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let is_wmma = name.starts_with("wmma.");
    // Without "1k", the older shapes for bf16 are others than gfx942 has.
    let is_older = name.ends_with("bf16") && !name.ends_with(".bf16");
    let wanted = (is_wmma || name.starts_with("mfma.") && !is_older).then(|| essence(name))?;
    let op = Opcode::all()
        .filter(|op| op.row().is_matrix())
        .find(|op| essence(&op.row().name(Family::Cdna)[2..]) == wanted)?;
    let parameters = &request.callee.parameters;
    let is_flag = |position: usize| parameters[position] == lowtide_ir::Type::I1;
    let shape = (0..parameters.len()).filter(|&position| !is_flag(position)).count();
    let (count, select): (_, super::Select) =
        if is_wmma { (3, wmma) } else { (if op.row().sources().len() > 3 { 9 } else { 6 }, mfma) };
    let mut immediates = 0u64;
    let mut word = 0;
    for (position, &ty) in parameters.iter().enumerate() {
        let is_immediate = is_flag(position)
            || !is_wmma && position >= 3 && !(count == 9 && position % 2 == 0 && position > 5);
        immediates |= u64::from(is_immediate).checked_shl(word).unwrap_or(0);
        word += request.words_in(ty).len() as u32;
    }
    let sums = parameters.iter().filter(|&&ty| ty != lowtide_ir::Type::I1).nth(2).copied();
    let found = Intrinsic {
        immediates,
        gives_sums: true,
        ..Intrinsic::new(Effect::Reads, Spread::EachLane, op, select)
    };
    (shape == count && sums == request.callee.result).then_some(found)
}

/// The words of each parameter.
fn parameters(s: &Selector<'_>, site: &Site<'_>) -> Vec<Words> {
    let cx = s.function.op.cx;
    let mut start = 0;
    let mut words = |&ty| {
        let count = lowtide_kernel::word_widths(cx, ty, &s.target.layout, s.target.chip.vendor)
            .map_or(0, |widths| widths.len());
        start += count;
        site.words(s, start - count..start)
    };
    site.callee.parameters.iter().map(&mut words).collect()
}

/// The sums are updated in place, unless they start at zero.
fn multiply(
    s: &mut Selector<'_>,
    op: Opcode,
    [a, b, c]: [&Words; 3],
    scales: &[Operand],
    modifiers: Modifiers,
) -> Words {
    let bank = if s.uses_accumulators { Bank::Accumulator } else { Bank::Vector };
    let [a, b] = [a, b].map(|factor| s.tuple(factor, Bank::Vector));
    let is_zero = c.iter().all(|&word| constant_of(&[word]) == Some(0));
    let result = if is_zero { s.new_register(bank, c.len() as u8) } else { s.fresh(c, bank) };
    let operands = [&[result, a, b, if is_zero { Operand::ZERO } else { result }], scales].concat();
    s.emit(Inst::new(op, &operands).with(modifiers).marked(if is_zero {
        Marks::EARLY
    } else {
        Marks::empty()
    }));
    words_of(result)
}

fn mfma(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let mut x = parameters(s, site);
    let number = |words: &Words| constant_of(&words[..1]).unwrap_or(0) as u8;
    if x.len() == 6 {
        let modifiers = Modifiers {
            policy: number(&x[3]) & 7 | (number(&x[4]) & 15) << 3,
            offset: (number(&x[5]) & 7).into(),
            ..Modifiers::default()
        };
        return multiply(s, site.op, [&x[0], &x[1], &x[2]], &[], modifiers);
    }
    // The formats are fp8, bf8, fp6, bf6 and fp4, and the narrower ones fill fewer registers.
    let formats = [3, 4].map(|position| number(&x[position]).min(4));
    (0..2).for_each(|side| {
        x[side].resize([8, 8, 6, 6, 4][usize::from(formats[side])], crate::select::operands::Word::Undefined)
    });
    let mut modifiers = Modifiers { policy: formats[0], offset: formats[1].into(), ..Modifiers::default() };
    // Scales of zero ask for none.
    if [6, 8].iter().all(|&position| constant_of(&x[position]) == Some(0)) {
        let plain = if site.op == V_MFMA_SCALE_F32_16X16X128_F8F6F4 {
            V_MFMA_F32_16X16X128_F8F6F4
        } else {
            V_MFMA_F32_32X32X64_F8F6F4
        };
        return multiply(s, plain, [&x[0], &x[1], &x[2]], &[], modifiers);
    }
    let bytes = [5, 7].map(|position| number(&x[position]));
    modifiers.op_sel = bytes[0] & 1 | (bytes[1] & 1) << 1;
    modifiers.op_sel_hi = bytes[0] >> 1 & 1 | bytes[1] & 2;
    let scales = [6, 8].map(|position| s.tuple(&x[position], Bank::Vector));
    multiply(s, site.op, [&x[0], &x[1], &x[2]], &scales, modifiers)
}

/// A flag before a factor says that it is signed. One at the end clamps integers, or picks the half for 16-bit sums.
fn wmma(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let x = parameters(s, site);
    let is_set = |position: usize| x.get(position).is_some_and(|words| constant_of(words) != Some(0));
    if x.len() == 6 {
        let modifiers = Modifiers {
            neg: u8::from(is_set(0)) | u8::from(is_set(2)) << 1,
            clamp: is_set(5),
            ..Modifiers::default()
        };
        return multiply(s, site.op, [&x[1], &x[3], &x[4]], &[], modifiers);
    }
    multiply(
        s,
        site.op,
        [&x[0], &x[1], &x[2]],
        &[],
        Modifiers { op_sel: u8::from(is_set(3)) << 2, ..Modifiers::default() },
    )
}
