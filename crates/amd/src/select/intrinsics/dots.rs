//! Dot products of the numbers that two words pack, added to a third.

use lowtide_kernel::{Effect, Ty};

use super::{Intrinsic, Request, Site, Spread};
use crate::isa::*;
use crate::machine::Modifiers;
use crate::select::Selector;
use crate::select::operands::{Source, Words, words_of};

/// Each with its instructions, of which a chip has one at most.
const DOTS: [(&str, &[Opcode]); 14] = [
    ("fdot2", &[V_DOT2_F32_F16]),
    ("fdot2.f32.bf16", &[V_DOT2_F32_BF16]),
    ("sdot2", &[V_DOT2_I32_I16]),
    ("udot2", &[V_DOT2_U32_U16]),
    ("sdot4", &[V_DOT4_I32_I8, V_DOT4_I32_IU8]),
    ("udot4", &[V_DOT4_U32_U8]),
    ("sudot4", &[V_DOT4_I32_IU8]),
    ("sdot8", &[V_DOT8_I32_I4, V_DOT8_I32_IU4]),
    ("udot8", &[V_DOT8_U32_U4]),
    ("sudot8", &[V_DOT8_I32_IU4]),
    ("dot4.f32.fp8.fp8", &[V_DOT4_F32_FP8_FP8]),
    ("dot4.f32.fp8.bf8", &[V_DOT4_F32_FP8_BF8]),
    ("dot4.f32.bf8.fp8", &[V_DOT4_F32_BF8_FP8]),
    ("dot4.f32.bf8.bf8", &[V_DOT4_F32_BF8_BF8]),
];

pub fn resolve(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    use Ty::{B1, B32};
    let ops = DOTS.iter().find(|row| row.0 == name)?.1;
    let op = ops.iter().copied().find(|op| op.row().is_on(request.target.chip))?;
    // A flag before a factor says that it is signed, and one at the end clamps the sum.
    let immediates = match request.operands[..] {
        [B32, B32, B32] => 0,
        [B32, B32, B32, B1] => 0b1000,
        [B1, B32, B1, B32, B32, B1] => 0b10_0101,
        _ => return None,
    };
    let found = Intrinsic { immediates, ..Intrinsic::new(Effect::None, Spread::AsOperands, op, dot) };
    (request.callee.result_words[..] == [B32]).then_some(found)
}

fn dot(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let count = site.operands.len();
    let flag = |position| u8::from(site.immediate(s, position) != 0);
    let (positions, signs) = match count {
        6 => ([1, 3, 4], flag(0) | flag(2) << 1),
        _ if [V_DOT4_I32_IU8, V_DOT8_I32_IU4].contains(&site.op) => ([0, 1, 2], 0b11),
        _ => ([0, 1, 2], 0),
    };
    let modifiers =
        Modifiers { neg: signs, clamp: count > 3 && flag(count - 1) != 0, ..Modifiers::default() };
    let sources = positions.map(|position| Source::from(site.word(s, position)));
    s.valu_with(site.op, &sources, modifiers);
    words_of(s.last().operand(0))
}
