//! The intrinsics that move values between the lanes of a wave.

use lowtide_ir::number::Interval;
use lowtide_kernel::{Effect, Ty};

use super::{Intrinsic, Request, Select, Site, Spread, after};
use crate::isa::*;
use crate::machine::{Bank, Inst, Marks, Modifiers};
use crate::select::Selector;
use crate::select::operands::{Word, Words, ZERO, sources, words_of};

pub fn resolve(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let results = request.callee.result_words.len();
    let is = |stem| after(name, stem).is_some();
    // Most take so many values of their result's type, and then other words, of which the last are constants.
    let row = |values: usize, others: usize, constants: usize, spread, op, select: Select| {
        let is_mask = request.callee.result_words.contains(&Ty::B1);
        (request.has(values * results + others, results) && !is_mask)
            .then(|| Intrinsic::new(Effect::Reads, spread, op, select).ending_in(constants, request))
    };
    let pure = |found: Option<Intrinsic>| found.map(|found| Intrinsic { effect: Effect::None, ..found });
    match name {
        "mbcnt.lo" => pure(row(0, 2, 0, Spread::EachLane, V_MBCNT_LO_U32_B32, count_below)),
        "mbcnt.hi" => pure(row(0, 2, 0, Spread::EachLane, V_MBCNT_HI_U32_B32, count_below)),
        "ds.bpermute" => row(0, 2, 0, Spread::EachLane, DS_BPERMUTE_B32, through_lds),
        "ds.permute" => row(0, 2, 0, Spread::EachLane, DS_PERMUTE_B32, through_lds),
        "ds.swizzle" => row(0, 2, 1, Spread::EachLane, DS_SWIZZLE_B32, through_lds),
        "permlane16.swap" => {
            row(0, 4, 2, Spread::EachLane, V_PERMLANE16_SWAP_B32, swap).filter(|_| results == 2)
        }
        "permlane32.swap" => {
            row(0, 4, 2, Spread::EachLane, V_PERMLANE32_SWAP_B32, swap).filter(|_| results == 2)
        }
        _ if is("readfirstlane") => row(1, 0, 0, Spread::Same, V_READFIRSTLANE_B32, read_lane)
            .map(|found| Intrinsic { gives_first_lane: results == 1, ..found }),
        _ if is("readlane") => row(1, 1, 0, Spread::Same, V_READLANE_B32, read_lane),
        _ if is("update.dpp") => row(2, 4, 4, Spread::EachLane, V_MOV_B32, dpp),
        _ if is("mov.dpp") => row(1, 4, 4, Spread::EachLane, V_MOV_B32, dpp),
        _ if is("permlane16") => row(2, 4, 2, Spread::EachLane, V_PERMLANE16_B32, permute),
        _ if is("permlanex16") => row(2, 4, 2, Spread::EachLane, V_PERMLANEX16_B32, permute),
        _ if is("ballot") && request.operands == [Ty::B1] => {
            let is_half = request.callee.result_words[..] == [Ty::B64] && request.target.chip.wave_size == 32;
            let range = is_half.then_some(Interval::new(0, u32::MAX.into()));
            let select: Select = |s, site| {
                let mask = s.ballot(&site.words(s, 0..1));
                mask.into_iter().chain([ZERO]).take(site.result_words(s).into()).collect()
            };
            row(0, 1, 0, Spread::Same, COPY, select).map(|found| Intrinsic { range, ..found })
        }
        _ => None,
    }
}

fn count_below(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    s.valu(site.op, sources![site.word(s, 0), site.word(s, 1)])
}

fn through_lds(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let first = s.tuple(&[site.word(s, 0)], Bank::Vector);
    let result = s.new_register(Bank::Vector, 1);
    let inst = match site.op {
        DS_SWIZZLE_B32 => Inst::new(site.op, &[result, first])
            .with(Modifiers { offset: site.immediate(s, 1) as i32 & 0xFFFF, ..Modifiers::default() }),
        _ => Inst::new(site.op, &[result, first, s.tuple(&[site.word(s, 1)], Bank::Vector)]),
    };
    s.emit(inst);
    words_of(result)
}

fn read_lane(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let count = site.callee.result_words.len();
    let words = site.words(s, 0..count);
    let read = |word: Word| match site.op {
        _ if !s.is_vector(word) => word,
        V_READLANE_B32 => s.valu(site.op, sources![word, site.word(s, count)])[0],
        _ => s.valu(site.op, sources![word])[0],
    };
    words.into_iter().map(read).collect()
}

fn dpp(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let count = site.callee.result_words.len();
    let end = site.operands.len() - 4;
    let [control, rows, banks, gives_zero] =
        [0, 1, 2, 3].map(|position| site.immediate(s, end + position) as u32);
    let word = (rows & 15) << 28 | (banks & 15) << 24 | gives_zero << 19 | (control & 0x1FF) << 8;
    let writes_all = rows & banks & 15 == 15 && gives_zero == 1;
    let [old, new] = [0..count, end - count..end].map(|positions| site.words(s, positions));
    let mut each = |(old, new): (Word, Word)| {
        let source = words_of(s.tuple(&[new], Bank::Vector));
        let moved = s.valu(V_MOV_B32, sources![&source]);
        s.last().modifiers = Modifiers { is_dpp: true, offset: word as i32, ..Modifiers::default() };
        if writes_all { moved[0] } else { s.update_last(&[old])[0] }
    };
    old.into_iter().zip(new).map(&mut each).collect()
}

fn permute(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let count = site.callee.result_words.len();
    let [old, new] = [0..count, count..2 * count].map(|positions| site.words(s, positions));
    let [low, high] = [0, 1].map(|half| site.word(s, 2 * count + half));
    let op_sel = (site.immediate(s, 2 * count + 2) | site.immediate(s, 2 * count + 3) << 1) as u8;
    let mut each = |(old, new): (Word, Word)| {
        s.valu_with(site.op, sources![new, low, high], Modifiers { op_sel, ..Modifiers::default() });
        // With either flag, every lane is written.
        if op_sel != 0 { words_of(s.last().operand(0))[0] } else { s.update_last(&[old])[0] }
    };
    old.into_iter().zip(new).map(&mut each).collect()
}

/// Its two flags say what an inactive lane gives, and a swap needs them all active.
fn swap(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let registers = [0, 1].map(|position| s.fresh(&[site.word(s, position)], Bank::Vector));
    s.emit(Inst::new(site.op, &registers).marked(Marks::UPDATES));
    registers.into_iter().flat_map(words_of).collect()
}
