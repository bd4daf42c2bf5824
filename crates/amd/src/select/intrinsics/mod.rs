//! AMD's intrinsics, as a table by name: what each does to memory, how its result spreads, and its instructions.

mod assembly;
mod control;
mod dots;
mod lanes;
mod launch;
mod matrices;
mod memory;
mod plain;
mod small_floats;

use lowtide_ir::number::Interval;
use lowtide_ir::{ByteSlice, Context, Op};
use lowtide_kernel::{Callee, CalleeKind, Effect, Function, Ty, Value, word_widths};

use super::Selector;
use super::operands::{Word, Words};
use crate::abi::Target;
use crate::isa::{Opcode, *};
use crate::machine::Inst;

#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    /// One result for the wave, in scalar registers.
    Same,
    AsOperands,
    EachLane,
}

/// What the hardware gives a wave.
#[derive(Clone, Copy)]
pub enum Input {
    ThreadId(u32),
    BlockId(usize),
    Dispatch,
    Hidden,
    Arguments,
}

/// What the hidden arguments say of a launch.
#[derive(Clone, Copy, PartialEq)]
pub enum Query {
    BlockSize,
    BlockCount,
    GridSize,
}

/// The positions among a call's words of a buffer's descriptor, its lane offset and its scalar offset.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub descriptor: usize,
    pub offset: usize,
    pub skip: Option<usize>,
}

pub type Select = fn(&mut Selector<'_>, &Site<'_>) -> Words;

#[derive(Clone)]
pub struct Intrinsic {
    pub effect: Effect,
    pub spread: Spread,
    /// A bit for each word that must be a constant.
    pub immediates: u64,
    pub range: Option<Interval>,
    pub writes_global: bool,
    /// It is a matrix multiply.
    pub gives_sums: bool,
    /// It gives the one word that its operand has in the first active lane.
    pub gives_first_lane: bool,
    pub input: Option<Input>,
    /// With its axis, unless that is its operand.
    pub query: Option<(Query, Option<u32>)>,
    pub buffer: Option<Buffer>,
    pub(super) op: Opcode,
    pub(super) select: Select,
}

/// A call that is being selected.
pub struct Site<'s> {
    pub value: Value,
    pub callee: &'s Callee,
    pub operands: &'s [Value],
    pub op: Opcode,
    pub buffer: Option<Buffer>,
}

/// A callee that is being looked up.
pub struct Request<'r> {
    pub cx: &'r Context,
    pub target: &'r Target,
    pub kernel: Op<'r>,
    pub callee: &'r Callee,
    /// The types of its words.
    pub operands: Vec<Ty>,
}

impl Intrinsic {
    pub(super) fn new(effect: Effect, spread: Spread, op: Opcode, select: Select) -> Self {
        Self {
            effect,
            spread,
            immediates: 0,
            range: None,
            writes_global: false,
            gives_sums: false,
            gives_first_lane: false,
            input: None,
            query: None,
            buffer: None,
            op,
            select,
        }
    }

    /// Its last so many words are constants.
    pub(super) fn ending_in(self, count: usize, request: &Request<'_>) -> Self {
        let first = request.operands.len().saturating_sub(count);
        Self { immediates: ((1 << count) - 1u64).checked_shl(first as u32).unwrap_or(0), ..self }
    }
}

impl Request<'_> {
    /// Whether it takes and gives so many words.
    pub fn has(&self, operands: usize, results: usize) -> bool {
        (self.operands.len(), self.callee.result_words.len()) == (operands, results)
    }

    pub fn words_in(&self, ty: lowtide_ir::Type) -> Vec<u32> {
        word_widths(self.cx, ty, &self.target.layout, self.target.chip.vendor).unwrap_or_default().to_vec()
    }
}

impl Site<'_> {
    pub fn immediate(&self, s: &Selector<'_>, position: usize) -> u64 {
        s.body.constant(self.operands[position]).unwrap_or(0)
    }

    pub fn word(&self, s: &Selector<'_>, position: usize) -> Word {
        s.word(self.operands[position])
    }

    pub fn words(&self, s: &Selector<'_>, positions: std::ops::Range<usize>) -> Words {
        self.operands[positions].iter().flat_map(|&operand| s.words(operand)).collect()
    }

    pub fn result_words(&self, s: &Selector<'_>) -> u8 {
        self.callee.result_words.iter().map(|&ty| s.word_count(ty)).sum()
    }
}

/// What follows `stem` in a name, if that is nothing or starts with a dot.
pub fn after<'n>(name: &'n str, stem: &str) -> Option<&'n str> {
    name.strip_prefix(stem).and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') })
}

pub fn intrinsics_of(function: &Function<'_>, target: &Target) -> Vec<Intrinsic> {
    function
        .callees
        .iter()
        .map(|callee| resolve(target, function.op, callee).expect("the importer has asked"))
        .collect()
}

/// `None` for a callee that is not covered.
pub fn resolve(target: &Target, kernel: Op<'_>, callee: &Callee) -> Option<Intrinsic> {
    let cx = kernel.cx;
    let mut request = Request { cx, target, kernel, callee, operands: Vec::new() };
    request.operands =
        callee.parameters.iter().flat_map(|&ty| request.words_in(ty)).map(Ty::holding).collect();
    let name = cx[callee.name].to_str().ok()?;
    let found = match callee.kind {
        CalleeKind::Assembly { .. } => assembly::resolve(&request),
        // Only ockl can send the host a message, so a failed assertion just traps.
        CalleeKind::External
            if ["__ockl_fprintf_stderr_begin", "__ockl_fprintf_append_string_n"].contains(&name) =>
        {
            let silent =
                Intrinsic::new(Effect::None, Spread::Same, COPY, |_, _| [Word::Constant(0); 2][..].into());
            (callee.result_words[..] == [Ty::B64]).then_some(silent)
        }
        CalleeKind::External => launch::resolve(name, &request),
        CalleeKind::Intrinsic if name == "llvm.debugtrap" => {
            Some(Intrinsic::new(Effect::Writes, Spread::Same, S_TRAP, |s, _| {
                s.emit(Inst::immediate(S_TRAP, 3));
                Words::new()
            }))
        }
        CalleeKind::Intrinsic if name == "llvm.trap" => {
            Some(Intrinsic::new(Effect::Writes, Spread::Same, S_TRAP, control::trap))
        }
        CalleeKind::Intrinsic => {
            let name = name.strip_prefix("llvm.amdgcn.")?;
            let tables = [
                launch::resolve,
                memory::resolve,
                control::resolve,
                lanes::resolve,
                matrices::resolve,
                small_floats::resolve,
                dots::resolve,
                plain::resolve,
            ];
            tables.into_iter().find_map(|table| table(name, &request))
        }
    };
    found.filter(|found| found.op.row().encoding == Encoding::Pseudo || found.op.row().is_on(target.chip))
}

impl Selector<'_> {
    pub(super) fn call(&mut self, value: Value) -> Words {
        let number = self.body.number(value);
        let intrinsic = &self.intrinsics[number];
        let site = Site {
            value,
            callee: &self.function.callees[number],
            operands: self.body.operands(value),
            op: intrinsic.op,
            buffer: intrinsic.buffer,
        };
        (intrinsic.select)(self, &site)
    }
}
