//! Inline assembly that is empty, or one instruction that the table has, on the operands in their order.

use lowtide_ir::{ByteSlice, Context};
use lowtide_kernel::{Callee, CalleeKind, Effect};

use super::{Intrinsic, Request, Select, Site, Spread};
use crate::isa::*;
use crate::machine::{Bank, Inst, Marks};
use crate::select::Selector;
use crate::select::operands::{Source, Words, words_of};
use crate::waits;

struct Statement<'t> {
    op: Option<Opcode>,
    operands: Vec<&'t str>,
    constraints: Vec<&'t str>,
    has_effects: bool,
}

fn parse<'t>(cx: &'t Context, callee: &Callee) -> Option<Statement<'t>> {
    let CalleeKind::Assembly { constraints, is_volatile } = callee.kind else { return None };
    let lines = cx[callee.name].to_str().ok()?.lines().filter_map(|line| line.split(';').next());
    let mut words = lines.flat_map(|line| line.split([' ', '\t', ','])).filter(|word| !word.is_empty());
    let op = match words.next() {
        Some(name) => Some(Opcode::named(name.trim_end_matches("_e32").trim_end_matches("_e64"))?),
        None => None,
    };
    let constraints = cx[constraints].to_str().ok()?;
    let has_effects = is_volatile || constraints.contains("~{memory}");
    let constraints =
        constraints.split(',').filter(|text| !text.is_empty() && *text != "~{memory}").collect();
    Some(Statement { op, operands: words.collect(), constraints, has_effects })
}

fn number(text: &str) -> Option<u32> {
    text.strip_prefix("0x")
        .map_or(text.parse().ok(), |digits| u32::from_str_radix(digits, 16).ok())
        .filter(|&number| number <= 0xFFFF)
}

impl Statement<'_> {
    /// The immediate of a scalar instruction, or the offset of a read of LDS.
    fn immediate(&self, family: Family) -> Option<u32> {
        let count = |name: &str| {
            self.operands
                .iter()
                .find_map(|text| number(text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?))
        };
        let counts = ["vmcnt", "lgkmcnt"].map(count);
        match self.operands[..] {
            _ if self.op == Some(S_WAITCNT) && counts.iter().flatten().count() == self.operands.len() => {
                Some(waits::combined(family, counts.map(|count| count.unwrap_or(u32::MAX))))
            }
            ["$0", "$1"] => Some(0),
            ["$0", "$1", offset] => number(offset.strip_prefix("offset:")?),
            [text] => number(text),
            _ => None,
        }
    }
}

pub fn resolve(request: &Request<'_>) -> Option<Intrinsic> {
    let cx = request.cx;
    let callee = request.callee;
    let statement = parse(cx, callee)?;
    let effect = if statement.has_effects { Effect::Writes } else { Effect::Reads };
    let found = |op, select: Select| Some(Intrinsic::new(effect, Spread::EachLane, op, select));
    let outputs = statement.constraints.iter().take_while(|&&text| text == "=v" || text == "=&v").count();
    let inputs = &statement.constraints[outputs..];
    let Some(op) = statement.op else {
        // It only hides values from the optimiser, so each output is tied to the input in its place.
        let is_tied = inputs.iter().zip(0..outputs).all(|(text, output)| text.parse() == Ok(output));
        let keeps_types =
            request.operands.starts_with(&callee.result_words) && inputs.len() == callee.parameters.len();
        let reads_only = inputs.iter().skip(outputs).all(|&text| text == "v" || text == "s");
        return found(COPY, hide).filter(|_| is_tied && keeps_types && reads_only && inputs.len() >= outputs);
    };
    let row = op.row();
    let has_immediate = statement.immediate(request.target.family).is_some();
    let is_in_order =
        statement.operands.iter().zip(0..).all(|(text, position)| *text == format!("${position}"));
    let takes_vectors =
        outputs == 1 && inputs.iter().all(|&text| text == "v") && inputs.len() == request.operands.len();
    match row.encoding {
        Encoding::Sopp
            if statement.constraints.is_empty() && op == S_BARRIER && statement.operands.is_empty() =>
        {
            found(op, control)
        }
        Encoding::Sopp if statement.constraints.is_empty() && row.sources() == b"i" && has_immediate => {
            found(op, control)
        }
        Encoding::Ds
            if row.signature == b"x=v" && row.has(Flags::LOADS) && takes_vectors && has_immediate =>
        {
            let bits =
                row.name(Family::Cdna).split('_').nth(2).and_then(|size| size[1..].parse::<u32>().ok())?;
            let words = callee.result_words.iter().map(|ty| ty.bits().div_ceil(32)).sum::<u32>();
            found(op, read).filter(|_| inputs.len() == 1 && words == bits.div_ceil(32))
        }
        Encoding::Valu
            if takes_vectors
                && is_in_order
                && statement.operands.len() == 1 + inputs.len()
                && row.sources().len() == inputs.len() =>
        {
            let is_plain = row.signature.iter().all(|letter| b"=vafh".contains(letter))
                && !row.has(Flags::LANES | Flags::PARTIAL)
                && op != V_FMAC_F32;
            found(op, arithmetic).filter(|_| is_plain && request.has(inputs.len(), 1))
        }
        _ => None,
    }
}

fn hide(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    s.emit(Inst::new(SCHEDULE_BARRIER, &[]));
    let words = site.words(s, 0..site.callee.result_words.len());
    words.into_iter().map(|word| words_of(s.tuple(&[word], Bank::Vector))[0]).collect()
}

fn immediate(s: &Selector<'_>, site: &Site<'_>) -> Option<u32> {
    parse(s.function.op.cx, site.callee)?.immediate(s.family)
}

fn control(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    s.emit(immediate(s, site).map_or(Inst::new(site.op, &[]), |number| Inst::immediate(site.op, number)));
    Words::new()
}

/// As with LLVM, the program itself waits for any copy to LDS that this reads.
fn read(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let words = s.read_lds(site, immediate(s, site).unwrap_or(0) as i32);
    s.last().modifiers.scopes = u8::MAX;
    s.last().marks |= Marks::ORDERED;
    words
}

fn arithmetic(s: &mut Selector<'_>, site: &Site<'_>) -> Words {
    let sources: Vec<Source> =
        (0..site.operands.len()).map(|position| site.word(s, position).into()).collect();
    s.valu(site.op, &sources)
}
