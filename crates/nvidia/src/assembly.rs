//! Instructions that are text with holes: inline PTX, and the spellings of intrinsics.

use std::ops::Range;

use lowtide_ir::{ByteSlice, Context, Type};
use lowtide_kernel::{Callee, Ty, Value, word_widths};
use lowtide_targets::chips::Vendor;
use lowtide_targets::{DataLayout, llvm};
use smallvec::SmallVec;

use crate::writer::{Operand, Register, Writer};

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Register(Ty),
    Immediate,
    /// An input that starts in this output's register.
    Tied(usize),
}

/// An output or an input, and the results or the operands that it is made of.
struct Hole {
    class: Class,
    words: Range<usize>,
}

enum Segment {
    Text(Range<usize>),
    Hole(usize),
    /// A number that differs in each copy.
    Unique,
}

pub struct Form {
    text: String,
    segments: Vec<Segment>,
    /// The outputs come first.
    holes: Vec<Hole>,
    outputs: usize,
}

/// How many words a type has, and the bits of all.
fn measure(cx: &Context, ty: Type, layout: &DataLayout) -> (usize, u32) {
    word_widths(cx, ty, layout, Vendor::Nvidia).map_or((0, 0), |widths| (widths.len(), widths.iter().sum()))
}

impl Form {
    /// A spelling has a hole for each result and then each operand: `$0` for a register, and `#0` for a constant.
    pub fn of_spelling(text: String, results: &[Ty], operands: &[Ty]) -> Result<Self, String> {
        let own = |types: &[Ty]| {
            types
                .iter()
                .zip(0..)
                .map(|(&ty, at)| Hole { class: Class::Register(ty), words: at..at + 1 })
                .collect::<Vec<_>>()
        };
        let mut holes = own(results);
        holes.extend(own(operands));
        for (at, _) in text.match_indices('#') {
            let digits = text[at + 1..]
                .split(|c: char| !c.is_ascii_digit())
                .next()
                .and_then(|digits| digits.parse().ok());
            if let Some(hole) = digits.and_then(|number: usize| holes.get_mut(number)) {
                hole.class = Class::Immediate;
            }
        }
        Self::new(text.replace('#', "$") + ";", holes, results.len())
    }

    pub fn of_assembly(
        cx: &Context,
        callee: &Callee,
        constraints: &str,
        layout: &DataLayout,
    ) -> Result<Self, String> {
        let constraints =
            constraints.split(',').map(str::trim).filter(|text| !text.is_empty() && !text.starts_with('~'));
        let outputs = constraints.clone().take_while(|text| text.starts_with('=')).count();
        let results = match callee.result.map(|ty| (ty, llvm::as_struct(cx, ty))) {
            Some((_, Some(structure))) => structure.fields.to_vec(),
            other => other.map(|result| result.0).into_iter().collect(),
        };
        if results.len() != outputs || constraints.clone().count() != outputs + callee.parameters.len() {
            return Err("its constraints do not match its operands and results".into());
        }
        let mut holes = Vec::<Hole>::new();
        for (constraint, &ty) in constraints.zip(results.iter().chain(&callee.parameters)) {
            let (count, bits) = measure(cx, ty, layout);
            let is_input = holes.len() >= outputs;
            let class = match constraint.trim_start_matches(['=', '&']) {
                "b" => Class::Register(Ty::B1),
                "c" | "h" => Class::Register(Ty::B16),
                "r" | "f" => Class::Register(Ty::B32),
                "l" | "d" | "N" => Class::Register(Ty::B64),
                "n" | "i" if is_input => Class::Immediate,
                other => match other.parse() {
                    Ok(output) if is_input && output < outputs => Class::Tied(output),
                    _ => return Err(format!("it has the constraint '{}'", constraint.escape_debug())),
                },
            };
            let own = if let Class::Tied(output) = class { holes[output].class } else { class };
            if count != 1 && (count, bits, own) != (2, 64, Class::Register(Ty::B64)) {
                return Err(format!(
                    "'{}' does not suit the constraint '{}'",
                    ty.show(cx),
                    constraint.escape_debug()
                ));
            }
            let start = holes.last().filter(|_| holes.len() != outputs).map_or(0, |hole| hole.words.end);
            holes.push(Hole { class, words: start..start + count });
        }
        Self::new(cx[callee.name].to_str().map_err(|_| "its text is not UTF-8")?.into(), holes, outputs)
    }

    fn new(text: String, holes: Vec<Hole>, outputs: usize) -> Result<Self, String> {
        let mut segments = Vec::new();
        let mut done = 0;
        while let Some(at) = text[done..].find('$').map(|found| done + found) {
            segments.push(Segment::Text(done..at));
            let rest = &text[at + 1..];
            let (name, length) = match rest.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
                Some((inner, _)) => (inner, inner.len() + 2),
                None if rest.starts_with('$') => ("$", 1),
                None => rest
                    .split(|c: char| !c.is_ascii_digit())
                    .next()
                    .map_or(("", 0), |digits| (digits, digits.len())),
            };
            segments.push(match (name, name.trim_end_matches(":r").parse()) {
                ("$", _) => Segment::Text(at..at + 1),
                (":uid", _) => Segment::Unique,
                (_, Ok(hole)) if hole < holes.len() => Segment::Hole(hole),
                _ => return Err(format!("its text has '${}', which names no operand", name.escape_debug())),
            });
            done = at + 1 + length;
        }
        segments.push(Segment::Text(done..text.len()));
        Ok(Self { text, segments, holes, outputs })
    }

    /// A bit for each operand that must be a constant.
    pub fn immediates(&self) -> u64 {
        let holes = self.holes.iter().filter(|hole| hole.class == Class::Immediate);
        holes.fold(0, |bits, hole| bits | 1u64.checked_shl(hole.words.start as u32).unwrap_or(0))
    }

    /// Whether each result and each operand is in the text.
    pub fn uses_all(&self) -> bool {
        (0..self.holes.len()).all(|hole| {
            self.segments.iter().any(|segment| matches!(segment, Segment::Hole(own) if *own == hole))
        })
    }
}

impl Writer<'_> {
    fn gather(&mut self, to: Register, words: &[Value]) {
        let registers: SmallVec<[Register; 2]> = words.iter().map(|&word| self.register(word)).collect();
        match registers[..] {
            [low, high] => self.copy(to, Operand::Group(&[low.into(), high.into()])),
            _ => self.resize(to, registers[0]),
        }
    }

    pub fn fill(&mut self, form: &Form, call: Value) {
        let body = self.body;
        let results: SmallVec<[Value; 8]> = body.results(call).collect();
        let operands = body.operands(call);
        let mut filled = SmallVec::<[Operand<'static>; 16]>::new();
        for (position, hole) in form.holes.iter().enumerate() {
            let is_output = position < form.outputs;
            let words = &(if is_output { &results[..] } else { operands })[hole.words.clone()];
            let operand = match hole.class {
                Class::Immediate if body.ty(words[0]) == Ty::B1 => {
                    Operand::Int(body.constant(words[0]).unwrap_or(0) as i64)
                }
                Class::Immediate => self.int(words[0]),
                Class::Register(ty) if words.len() == 1 && body.ty(words[0]) == ty => {
                    self.register(words[0]).into()
                }
                Class::Register(ty) => self.temporary(ty).into(),
                Class::Tied(output) => filled[output],
            };
            let is_in_place = words.len() == 1 && hole.class == Class::Register(body.ty(words[0]));
            if let (Operand::Register(register), false) =
                (operand, is_output || is_in_place || hole.class == Class::Immediate)
            {
                self.gather(register, words);
            }
            filled.push(operand);
        }
        self.text.push('\t');
        for segment in &form.segments {
            match segment {
                Segment::Text(range) => self.text.push_str(&form.text[range.clone()]),
                Segment::Hole(hole) => self.operand(filled[*hole]),
                Segment::Unique => self.number(call.as_u32()),
            }
        }
        self.text.push('\n');
        for (hole, &operand) in form.holes[..form.outputs].iter().zip(&filled) {
            let own: SmallVec<[Register; 2]> =
                results[hole.words.clone()].iter().map(|&word| self.own(word)).collect();
            match (&own[..], operand) {
                (&[low, high], _) => {
                    self.line(&["mov.b64"], &[Operand::Group(&[low.into(), high.into()]), operand])
                }
                (&[own], Operand::Register(register)) if own != register => self.resize(own, register),
                _ => {}
            }
        }
    }
}
