//! AMD's intrinsics, as a table by name: what each does to memory, how its result spreads, and its instructions.

use lowtide_ir::number::Interval;
use lowtide_ir::{ByteSlice, Context, Op};
use lowtide_kernel::{Callee, CalleeKind, Effect, Format, Function, Ty, Value, word_widths};
use lowtide_targets::llvm::{self, AtomicOp};
use lowtide_targets::spaces::FAT_BUFFER_SPACE;

use super::memory::{atomic_row, size_row};
use super::operands::{Source, Word, Words, sources};
use super::{Selector, assembly, dots, lanes, matrices, small_floats};
use crate::abi::Target;
use crate::isa::{Family, Opcode, *};
use crate::machine::{Bank, Inst, Modifiers, Operand};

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

/// Those that are one instruction of the same operands. `*` stands for the type at the end of the name.
const PLAIN: [(&str, &str); 18] = [
    ("rcp", "v_rcp_*"),
    ("rsq", "v_rsq_*"),
    ("sqrt", "v_sqrt_*"),
    ("exp2", "v_exp_*"),
    ("log", "v_log_*"),
    ("sin", "v_sin_*"),
    ("cos", "v_cos_*"),
    ("fract", "v_fract_*"),
    ("frexp.mant", "v_frexp_mant_*"),
    ("frexp.exp.i32", "v_frexp_exp_i32_*"),
    ("fmed3", "v_med3_*"),
    ("cvt.pkrtz", "v_cvt_pkrtz_f16_f32"),
    ("perm", "v_perm_b32"),
    ("ubfe.i32", "v_bfe_u32"),
    ("sbfe.i32", "v_bfe_i32"),
    ("alignbit", "v_alignbit_b32"),
    ("mul.u24", "v_mul_u32_u24"),
    ("mul.i24", "v_mul_i32_i24"),
];

/// Those whose one operand is their instruction's immediate.
const IMMEDIATES: [(&str, Opcode); 9] = [
    ("s.waitcnt", S_WAITCNT),
    ("s.wait.dscnt", S_WAIT_DSCNT),
    ("s.wait.loadcnt", S_WAIT_LOADCNT),
    ("s.wait.storecnt", S_WAIT_STORECNT),
    ("s.wait.kmcnt", S_WAIT_KMCNT),
    ("s.setprio", S_SETPRIO),
    ("s.sleep", S_SLEEP),
    ("s.nop", S_NOP),
    ("s.sethalt", S_SETHALT),
];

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
        CalleeKind::External => launch(name, &request),
        CalleeKind::Intrinsic if name == "llvm.debugtrap" => {
            Some(Intrinsic::new(Effect::Writes, Spread::Same, S_TRAP, |s, _| {
                s.emit(Inst::immediate(S_TRAP, 3));
                Words::new()
            }))
        }
        CalleeKind::Intrinsic if name == "llvm.trap" => {
            Some(Intrinsic::new(Effect::Writes, Spread::Same, S_TRAP, trap))
        }
        CalleeKind::Intrinsic => {
            let name = name.strip_prefix("llvm.amdgcn.")?;
            let tables = [
                launch,
                memory,
                control,
                lanes::resolve,
                matrices::resolve,
                small_floats::resolve,
                dots::resolve,
                plain,
            ];
            tables.into_iter().find_map(|table| table(name, &request))
        }
    };
    found.filter(|found| found.op.row().encoding == Encoding::Pseudo || found.op.row().is_on(target.chip))
}

fn launch(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let (target, kernel) = (request.target, request.kernel);
    let given = |spread, input, range| Intrinsic {
        input: Some(input),
        range,
        ..Intrinsic::new(Effect::None, spread, COPY, |s, site| {
            s.input(s.intrinsics[s.body.number(site.value)].input.unwrap_or(Input::Arguments))
        })
    };
    let threads = |axis: usize| {
        i64::from(target.block_size(kernel).map_or(target.most_threads(kernel), |sizes| sizes[axis]))
    };
    let asked = |query, axis, most| Intrinsic {
        query: Some((query, axis)),
        range: Some(Interval::new(1, most)),
        ..Intrinsic::new(Effect::None, Spread::Same, COPY, |_, _| unreachable!("it has been expanded"))
    };
    let words = u32::MAX.into();
    let (stem, axis) = name
        .rsplit_once('.')
        .map_or((name, None), |(stem, axis)| (stem, ["x", "y", "z"].iter().position(|&own| own == axis)));
    let found = match (name, stem, axis) {
        (_, "workitem.id", Some(axis)) => {
            given(Spread::EachLane, Input::ThreadId(axis as u32), Some(Interval::new(0, threads(axis) - 1)))
        }
        (_, "workgroup.id", Some(axis)) => given(Spread::Same, Input::BlockId(axis), None),
        ("dispatch.ptr", ..) => given(Spread::Same, Input::Dispatch, None),
        ("implicitarg.ptr", ..) => given(Spread::Same, Input::Hidden, None),
        ("kernarg.segment.ptr", ..) => given(Spread::Same, Input::Arguments, None),
        ("__ockl_get_local_size", ..) => asked(Query::BlockSize, None, target.most_threads(kernel).into()),
        ("__ockl_get_num_groups", ..) => asked(Query::BlockCount, None, words),
        ("__ockl_get_global_size", ..) => asked(Query::GridSize, None, words),
        ("wavefrontsize", ..) => {
            let size = target.chip.wave_size.into();
            let select: Select = |s, _| [Word::Constant(s.target.chip.wave_size)][..].into();
            Intrinsic {
                range: Some(Interval::new(size, size)),
                ..Intrinsic::new(Effect::None, Spread::Same, COPY, select)
            }
        }
        ("wave.id", ..) if target.family == Family::Rdna4 => {
            Intrinsic::new(Effect::None, Spread::Same, S_BFE_U32, |s, _| {
                let word = s.special(TTMP + 8, 1);
                s.salu(S_BFE_U32, sources![&word, 5 << 16 | 25])
            })
        }
        _ => return None,
    };
    let operands = usize::from(found.query.is_some());
    let is_address = matches!(found.input, Some(Input::Dispatch | Input::Hidden | Input::Arguments));
    let fits = found.query.is_some()
        || request.callee.result_words[..] == [if is_address { Ty::B64 } else { Ty::B32 }];
    Some(found)
        .filter(|_| request.has(operands, 1) && fits && request.operands.iter().all(|&ty| ty == Ty::B32))
}

fn memory(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let (cx, callee) = (request.cx, request.callee);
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

fn control(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let with = |count, op, select| {
        request
            .has(count, 0)
            .then(|| Intrinsic::new(Effect::Writes, Spread::Same, op, select).ending_in(count, request))
    };
    let staying = |found: Option<Intrinsic>| found.map(|found| Intrinsic { effect: Effect::Stays, ..found });
    if let Some(&(_, op)) = IMMEDIATES.iter().find(|row| row.0 == name) {
        return with(1, op, |s, site| {
            s.emit(Inst::immediate(site.op, site.immediate(s, 0) as u32 & 0xFFFF));
            Words::new()
        });
    }
    match name {
        "s.barrier" => with(0, COPY, |s, _| {
            s.whole_barrier();
            Words::new()
        }),
        "s.barrier.signal" => with(1, S_BARRIER_SIGNAL, |s, site| {
            s.barrier(site.op, Some(Operand::constant(site.immediate(s, 0) as u32)));
            Words::new()
        }),
        "s.barrier.wait" => with(1, S_BARRIER_WAIT, |s, site| {
            s.barrier(site.op, Some(Operand::Literal(site.immediate(s, 0) as u32 & 0xFFFF)));
            Words::new()
        }),
        "wave.barrier" => with(0, WAIT, |s, _| {
            s.wait(crate::waits::Kinds::empty());
            Words::new()
        }),
        // A barrier that lets some kinds of instruction cross is as well served if none does.
        "sched.barrier" => staying(with(1, COPY, |s, _| {
            s.emit(Inst::new(SCHEDULE_BARRIER, &[]));
            Words::new()
        })),
        "sched.group.barrier" => staying(with(3, COPY, |s, site| {
            s.emit(Inst::new(
                SCHEDULE_GROUP,
                &[0, 1].map(|position| Operand::Literal(site.immediate(s, position) as u32)),
            ));
            Words::new()
        })),
        "iglp.opt" => staying(with(1, COPY, |_, _| Words::new())),
        "s.setreg" => {
            let select: Select = |s, site| {
                let value = s.tuple(&[site.word(s, 1)], Bank::Scalar);
                s.emit(Inst::new(
                    S_SETREG_B32,
                    &[Operand::Literal(site.immediate(s, 0) as u32 & 0xFFFF), value],
                ));
                Words::new()
            };
            with(2, S_SETREG_B32, select).map(|found| Intrinsic { immediates: 1, ..found })
        }
        _ => None,
    }
}

fn plain(name: &str, request: &Request<'_>) -> Option<Intrinsic> {
    let (mnemonic, ty) = PLAIN.iter().find_map(|&(stem, mnemonic)| Some((mnemonic, after(name, stem)?)))?;
    let op = Opcode::named(&mnemonic.replace('*', ty))?;
    let fits = |types: &[Ty], letters: &[u8]| {
        types.iter().map(|&ty| ty == Ty::B64).eq(letters.iter().map(u8::is_ascii_uppercase))
    };
    let select: Select = |s, site| {
        let sources: Vec<Source> = site.operands.iter().map(|&operand| (&s.words(operand)).into()).collect();
        s.valu(site.op, &sources)
    };
    let row = op.row();
    (fits(&request.operands, row.sources()) && fits(&request.callee.result_words, &row.signature[..1]))
        .then(|| Intrinsic::new(Effect::None, Spread::AsOperands, op, select))
}

/// RDNA 3 ignores a trap while the wave is privileged, so the wave then raises the queue's abort itself.
fn trap(s: &mut Selector<'_>, _: &Site<'_>) -> Words {
    const ABORT: u32 = 2;
    const GET_DOORBELL: u32 = 128;
    const INTERRUPT: u32 = 1;
    const WAVE_ABORT: u32 = 1 << 10;
    s.emit(Inst::immediate(S_TRAP, ABORT));
    if s.family == Family::Rdna3 {
        let answer = s.new_register(Bank::Scalar, 1);
        s.emit(Inst::new(S_SENDMSG_RTN_B32, &[answer, Operand::Literal(GET_DOORBELL)]));
        let doorbell = s.salu(S_AND_B32, sources![&super::operands::words_of(answer), WAVE_ABORT - 1]);
        s.salu(S_OR_B32, sources![&doorbell, WAVE_ABORT]);
        s.last().operands_mut()[0] = Operand::register(M0, 1);
        s.glue();
        s.emit(Inst::immediate(S_SENDMSG, INTERRUPT));
        s.emit(Inst::immediate(S_SETHALT, 5));
    }
    Words::new()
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

    /// A read of LDS from the address that is the call's first operand.
    pub(super) fn read_lds(&mut self, site: &Site<'_>, offset: i32) -> Words {
        let (address, offset) = self.lds_address(site.operands[0], offset);
        let result = self.new_register(Bank::Vector, site.result_words(self));
        self.emit(Inst::new(site.op, &[result, address]).with(Modifiers {
            offset,
            scopes: site.callee.avoids,
            ..Modifiers::default()
        }));
        super::operands::words_of(result)
    }
}
