//! The intrinsics for buffers, and for copies to LDS and transposing reads of it.

use lowtide_ir::number::Interval;
use lowtide_kernel::{Effect, Format};
use lowtide_targets::llvm::{self, AtomicOp};
use lowtide_targets::spaces::FAT_BUFFER_SPACE;

use super::{Buffer, Intrinsic, Request, Select, Site, Spread, after};
use crate::isa::*;
use crate::machine::{Bank, Inst, Modifiers};
use crate::select::Selector;
use crate::select::memory::{atomic_row, size_row};
use crate::select::operands::Words;

const BUFFER_ATOMICS: [(&str, Option<AtomicOp>); 14] = {
    use AtomicOp::*;
    [
        ("swap", Some(Xchg)),
        ("add", Some(Add)),
        ("sub", Some(Sub)),
        ("and", Some(And)),
        ("or", Some(Or)),
        ("xor", Some(Xor)),
        ("smax", Some(Max)),
        ("smin", Some(Min)),
        ("umax", Some(UMax)),
        ("umin", Some(UMin)),
        ("inc", Some(UIncWrap)),
        ("dec", Some(UDecWrap)),
        ("fadd", Some(FAdd)),
        ("cmpswap", None),
    ]
};

pub fn resolve(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let cx = request.cx;
    let callee = request.callee;
    let count = request.operands.len();
    let copy = |buffer, select| {
        Intrinsic { buffer, ..Intrinsic::new(Effect::Writes, Spread::Same, GLOBAL_LOAD_LDS_DWORD, select) }
            .ending_in(2, request)
    };
    let is_fat =
        callee.parameters.first().and_then(|&ty| llvm::address_space(cx, ty)) == Some(FAT_BUFFER_SPACE);
    if after(name, "load.to.lds").or(after(name, "global.load.lds")).is_some() {
        let found = match is_fat {
            true => copy(Some(Buffer { descriptor: 1, offset: 0, skip: None }), |s, site| {
                s.load_to_lds(site, site.buffer, 5)
            }),
            false => copy(None, |s, site| s.load_to_lds(site, None, 1)),
        };
        return request.has(if is_fat { 9 } else { 5 }, 0).then(|| found.ending_in(3, request));
    }
    if let Some((stem, _)) = name.strip_prefix("ds.read.tr").and_then(|rest| rest.split_once('.')) {
        let op = [
            ("4", DS_READ_B64_TR_B4),
            ("6", DS_READ_B96_TR_B6),
            ("8", DS_READ_B64_TR_B8),
            ("16", DS_READ_B64_TR_B16),
        ]
        .into_iter()
        .find(|row| row.0 == stem)?
        .1;
        return request
            .has(1, 2 + usize::from(stem == "6"))
            .then(|| Intrinsic::new(Effect::Reads, Spread::EachLane, op, |s, site| s.read_lds(site, 0)));
    }
    let action = name.strip_prefix("raw.ptr.buffer.").or(name.strip_prefix("raw.buffer."))?;
    if action == "load.lds" {
        let found = copy(Some(Buffer { descriptor: 0, offset: 6, skip: Some(7) }), |s, site| {
            s.load_to_lds(site, site.buffer, 4)
        });
        return request.has(10, 0).then_some(Intrinsic { immediates: found.immediates | 1 << 5, ..found });
    }
    let ty = callee.result.or(callee.parameters.first().copied())?;
    let bytes = request.words_in(ty).iter().sum::<u32>() / 8;
    let (op, effect, inputs) = match action.split('.').take(2).collect::<Vec<_>>()[..] {
        [_, "format" | "async"] => return None,
        ["load", ..] => (BUFFER_LOAD_UBYTE.plus(size_row(bytes)?), Effect::Reads, 0),
        ["store", ..] => (BUFFER_STORE_BYTE.plus(size_row(bytes)?), Effect::Writes, 1),
        ["atomic", operation] if matches!(bytes, 4 | 8) => {
            let operation = BUFFER_ATOMICS.iter().find(|row| row.0 == operation)?.1;
            let format = ty
                .element(cx)
                .float_format(cx)
                .and_then(Format::of)
                .map(|format| format.paired().unwrap_or(format));
            (
                BUFFER_ATOMIC_SWAP.plus(atomic_row(operation, format, bytes)?),
                Effect::Writes,
                1 + usize::from(operation.is_none()),
            )
        }
        _ => return None,
    };
    let descriptor = inputs * request.words_in(ty).len();
    let buffer = Some(Buffer { descriptor, offset: descriptor + 4, skip: Some(descriptor + 5) });
    let spread = if inputs == 0 { Spread::AsOperands } else { Spread::EachLane };
    let select: Select =
        |s, site| site.buffer.map(|buffer| s.access_buffer(site, buffer)).unwrap_or_default();
    let found = Intrinsic {
        buffer,
        writes_global: inputs > 0,
        range: (bytes == 1).then(|| Interval::new(0, 255)),
        ..Intrinsic::new(effect, spread, op, select)
    };
    (count == descriptor + 7).then(|| found.ending_in(1, request))
}

impl Selector<'_> {
    /// A read of LDS from the address that is the call's first operand.
    pub(super) fn read_lds(&mut self, site: &Site<'_>, offset: i32) -> Words {
        let (address, offset) = self.lds_address(site.operands[0], offset);
        let result = self.new_register(Bank::Vector, site.result_words(self));
        self.emit(Inst::new(site.op, &[result, address]).with(Modifiers {
            offset,
            scopes: site.callee.avoids,
            ..Modifiers::default()
        }));
        crate::select::operands::words_of(result)
    }
}
