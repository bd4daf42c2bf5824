//! When each word is live. Position `n` is the gap after the `n`th instruction, counting from one.
//!
//! All jumps but those to a loop's start go forward, so a word is live from its definition to its last use in the
//! order of the code, or to the end of a loop that uses it. What a jump passes needs no span on the way: either the
//! wave goes straight there, or the lanes that hold it are not active.

use smallvec::SmallVec;

use crate::isa;
use crate::machine::{Bank, Code, Marks};

/// The value of a span that holds several.
pub const MIXED: u32 = 0;

#[derive(Clone, Copy)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    /// A copy has the value of its source, and so may share its register.
    pub value: u32,
}

/// In order, and apart.
pub type Spans = SmallVec<[Span; 1]>;

fn meeting(spans: &Spans, span: &Span) -> std::ops::Range<usize> {
    let first = spans.partition_point(|own| own.end <= span.start);
    first..first + spans[first..].iter().take_while(|own| own.start < span.end).count()
}

pub fn add(spans: &mut Spans, span: Span) {
    let met = meeting(spans, &span);
    let whole = spans.drain(met.clone()).fold(span, |all, own| Span {
        start: all.start.min(own.start),
        end: all.end.max(own.end),
        value: if all.value == own.value { own.value } else { MIXED },
    });
    spans.insert(met.start, whole);
}

pub fn conflict(first: &Spans, second: &Spans) -> bool {
    let (few, many) = if first.len() < second.len() { (first, second) } else { (second, first) };
    few.iter()
        .any(|span| many[meeting(many, span)].iter().any(|own| own.value != span.value || own.value == MIXED))
}

/// The spans of each word of a bank.
pub fn of(code: &Code, bank: Bank) -> Vec<Spans> {
    let mut all = vec![Spans::new(); code.unit_count()];
    let mut open: Vec<Option<Span>> = vec![None; all.len()];
    let mut starts = vec![0];
    code.blocks.iter().for_each(|block| starts.push(starts[starts.len() - 1] + block.insts.len() as u32 + 1));
    let mut loops: Vec<(u32, u32)> = Vec::new();
    let mut values = MIXED;
    let mut arriving = rustc_hash::FxHashMap::default();
    for (number, block) in code.blocks.iter().enumerate() {
        let block_start = starts[number];
        let block_end = starts[number + 1];
        while loops.pop_if(|own| own.1 <= block_start).is_some() {}
        loops.extend(block.loop_end.map(|last| (block_start, starts[last + 1])));
        for (inst, position) in block.insts.iter().zip(block_start + 1..) {
            let reach = |span: &mut Span, end: u32| {
                let around = loops.get(loops.partition_point(|own| own.0 <= span.start));
                span.end = span.end.max(around.map_or(end, |own| own.1));
            };
            let is_ours = |operand: &&_| code.virtual_of(**operand).is_some_and(|own| own.bank == bank);
            let mut copied = None;
            for unit in inst.inputs().iter().filter(is_ours).flat_map(|&input| code.units(input)) {
                open[unit].iter_mut().for_each(|span| reach(span, position));
                copied =
                    open[unit].map(|span| span.value).filter(|_| [isa::COPY, isa::PASS].contains(&inst.op));
            }
            // A load's unused words are taken until it has arrived, or their next user would wait for it.
            for &input in inst.inputs().iter().filter(is_ours) {
                if let Some(load) = arriving.remove(&code.virtual_of(input).map_or(0, |own| own.first_unit)) {
                    open[code.units(load)]
                        .iter_mut()
                        .flatten()
                        .for_each(|span| span.end = span.end.max(position));
                }
            }
            if inst.row().has(isa::Flags::LOADS) || inst.row().encoding == isa::Encoding::Smem {
                arriving.extend(
                    code.virtual_of(inst.operand(0))
                        .filter(|own| own.words > 1)
                        .map(|own| (own.first_unit, inst.operand(0))),
                );
            }
            for &result in inst.results().iter().filter(is_ours) {
                let is_variable = code.virtual_of(result).is_some_and(|own| own.is_variable);
                for unit in code.units(result) {
                    values += 1;
                    let value = if is_variable {
                        MIXED
                    } else {
                        copied.filter(|&value| value != MIXED).unwrap_or(values)
                    };
                    let start = if inst.op == isa::DEFINE {
                        block_start
                    } else {
                        position - u32::from(inst.marks.contains(Marks::EARLY))
                    };
                    let span = Span { start, end: position + 1, value };
                    match &mut open[unit] {
                        Some(span) if is_variable => reach(span, position + 1),
                        _ if inst.op == isa::PASS => add(&mut all[unit], Span { end: block_end, ..span }),
                        earlier => {
                            earlier.replace(span).into_iter().for_each(|earlier| add(&mut all[unit], earlier))
                        }
                    }
                }
            }
        }
    }
    for (spans, last) in all.iter_mut().zip(open) {
        last.into_iter().for_each(|last| add(spans, last));
    }
    all
}
