//! Conversions to and from floats of 8 and 4 bits. Each ends in a constant that picks a part of a word.

use lowtide_ir::number::IntOp;
use lowtide_kernel::Effect;

use super::{Intrinsic, Request, Site, Spread};
use crate::isa::*;
use crate::machine::Modifiers;
use crate::select::Selector;
use crate::select::operands::{Source, Word, Words, sources, words_of};

pub fn resolve(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let is_small =
        name.starts_with("cvt.") && ["fp8", "bf8", "fp4"].iter().any(|format| name.contains(format));
    let op = is_small.then(|| Opcode::named(&format!("v_{}", name.replace('.', "_"))))??;
    let row = op.row();
    let count = row.sources().len() + 1 + usize::from(row.has(Flags::PARTIAL));
    let results = 1 + usize::from(row.signature[0] == b'V');
    let found = Intrinsic::new(
        Effect::Reads,
        Spread::AsOperands,
        op,
        if row.has(Flags::PARTIAL) { narrow } else { widen },
    );
    request.has(count, results).then(|| found.ending_in(1, request))
}

fn is_scaled(site: &Site<'_>) -> bool {
    site.op.row().has(Flags::GFX950)
}

/// The word to update comes first for a scaled conversion, and otherwise last but one.
fn narrow(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let last = site.operands.len() - 1;
    let (old, inputs) = if is_scaled(site) { (0, 1..last) } else { (last - 1, 0..last - 1) };
    let part = site.immediate(s, last) as u8;
    let is_byte = site.op.row().writes_byte();
    let sources: Vec<Source> = inputs.map(|position| site.word(s, position).into()).collect();
    s.valu_with(
        site.op,
        &sources,
        Modifiers { op_sel: if is_byte { (part & 3) << 2 } else { (part & 1) << 3 }, ..Modifiers::default() },
    );
    s.update_last(&[site.word(s, old)])
}

fn widen(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let part = site.immediate(s, site.operands.len() - 1) as u32 & 3;
    let word = site.word(s, 0);
    if is_scaled(site) {
        s.valu_with(
            site.op,
            sources![word, site.word(s, 1)],
            Modifiers { op_sel: part as u8, ..Modifiers::default() },
        );
        return words_of(s.last().operand(0));
    }
    let shifted =
        s.word_op(IntOp::ShrU, word, Word::Constant(8 * part * u32::from(site.result_words(s))), false);
    s.valu(site.op, sources![shifted])
}
