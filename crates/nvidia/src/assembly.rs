//! Instructions that are text with holes: inline PTX, and the spellings of intrinsics.

use std::fmt::Write;
use std::ops::Range;

use lowtide_ir::{ByteSlice, Context, Type};
use lowtide_kernel::{Body, Callee, Ty, Value, word_widths};
use lowtide_targets::chips::Vendor;
use lowtide_targets::{DataLayout, llvm};
use smallvec::SmallVec;

use crate::writer::{Operand, Register, Writer};

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Register(Ty),
    /// Of 128 bits. It is declared where it is used, since no value has that many.
    Wide,
    Immediate,
    /// A register, or a number if it is constant.
    Either,
    Unused,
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

/// The registers for a type in an instruction's name, counted from its end.
fn named_type(instruction: &str, position: usize) -> Option<Ty> {
    Some(match instruction.split(' ').next()?.rsplit('.').nth(position)? {
        "pred" => Ty::B1,
        name if name.ends_with("16") => Ty::B16,
        name if name.ends_with("64") => Ty::B64,
        _ => Ty::B32,
    })
}

impl Form {
    /// `None` unless the spelling has a hole of the right type for each result and each operand.
    pub fn of_spelling(spelling: &str, results: &[Ty], operands: &[Ty]) -> Option<Self> {
        let mut classes = vec![None; results.len() + operands.len()];
        let mut text = String::with_capacity(spelling.len());
        let mut rest = spelling;
        while let Some(at) = rest.find(['$', '#', '~']) {
            let (kind, after) = rest[at..].split_at(if rest[at..].starts_with('$') { 2 } else { 1 });
            let (digits, after) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
            let number: usize = digits.parse().ok()?;
            let is_result = number < results.len();
            let ty = *results.get(number).or_else(|| operands.get(number - results.len()))?;
            let fits = |wanted| (ty == wanted).then_some(Class::Register(ty));
            classes[number] = Some(match kind {
                "$b" => fits(Ty::B1)?,
                "$h" => fits(Ty::B16)?,
                "$r" => fits(Ty::B32)?,
                "$l" => fits(Ty::B64)?,
                "$a" => fits(ty.max(Ty::B32))?,
                "$t" => fits(named_type(spelling, 0)?)?,
                "$d" => fits(named_type(spelling, 1)?)?,
                _ if is_result => return None,
                "$R" => fits(Ty::B32).and(Some(Class::Either))?,
                "#" => Class::Immediate,
                _ => Class::Unused,
            });
            text += &rest[..at];
            text.extend(["$", digits].into_iter().filter(|_| kind != "~"));
            rest = after;
        }
        text += rest;
        text += if text.starts_with('{') { "" } else { ";" };
        let hole = |(number, class): (usize, Option<Class>)| {
            let at = number.checked_sub(results.len()).unwrap_or(number);
            Some(Hole { class: class?, words: at..at + 1 })
        };
        Self::new(text, classes.into_iter().enumerate().map(hole).collect::<Option<_>>()?, results.len()).ok()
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
                "q" => Class::Wide,
                "n" | "i" if is_input => Class::Immediate,
                other => match other.parse() {
                    Ok(output) if is_input && output < outputs => Class::Tied(output),
                    _ => return Err(format!("it has the constraint '{}'", constraint.escape_debug())),
                },
            };
            let own = if let Class::Tied(output) = class { holes[output].class } else { class };
            let suits = match own {
                Class::Wide => (count, bits) == (2, 128),
                _ => count == 1 || (count, bits, own) == (2, 64, Class::Register(Ty::B64)),
            };
            if !suits {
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

    /// The operands of a call that start in a result's register, each with that result.
    pub fn ties(&self, body: &Body, call: Value) -> impl Iterator<Item = (Value, Value)> {
        self.holes.iter().filter_map(move |hole| {
            let Class::Tied(output) = hole.class else { return None };
            Some((
                body.operands(call)[hole.words.start],
                body.results(call).nth(self.holes[output].words.start)?,
            ))
        })
    }

    /// A bit for each operand that must be a constant.
    pub fn immediates(&self) -> u64 {
        let holes = self.holes.iter().filter(|hole| hole.class == Class::Immediate);
        holes.fold(0, |bits, hole| bits | 1u64.checked_shl(hole.words.start as u32).unwrap_or(0))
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
        let has_wide = form.holes.iter().any(|hole| hole.class == Class::Wide);
        if has_wide {
            let _ = writeln!(self.text, "\t{{\n\t.reg .b128 %wide<{}>;", form.holes.len());
        }
        for (position, hole) in form.holes.iter().enumerate() {
            let is_output = position < form.outputs;
            let words = &(if is_output { &results[..] } else { operands })[hole.words.clone()];
            let operand = match hole.class {
                Class::Immediate if body.ty(words[0]) == Ty::B1 => {
                    Operand::Int(body.constant(words[0]).unwrap_or(0) as i64)
                }
                Class::Immediate | Class::Either => self.int(words[0]),
                Class::Unused => Operand::Int(0),
                Class::Register(ty) if words.len() == 1 && body.ty(words[0]) == ty => {
                    self.register(words[0]).into()
                }
                Class::Register(ty) => self.temporary(ty).into(),
                Class::Wide => Operand::Wide(position),
                Class::Tied(output) => filled[output],
            };
            if let (Operand::Wide(_), false) = (operand, is_output) {
                let halves = [words[0], words[1]].map(|word| self.register(word).into());
                self.line(&["mov.b128"], &[operand, Operand::Group(&halves)]);
            }
            let is_in_place = words.len() == 1 && hole.class == Class::Register(body.ty(words[0]));
            if let (Operand::Register(register), false) =
                (operand, is_output || is_in_place || matches!(hole.class, Class::Immediate | Class::Either))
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
                    let name = if low.0 == Ty::B64 { "mov.b128" } else { "mov.b64" };
                    self.line(&[name], &[Operand::Group(&[low.into(), high.into()]), operand])
                }
                (&[own], Operand::Register(register)) if own != register => self.resize(own, register),
                _ => {}
            }
        }
        self.text.push_str(if has_wide { "\t}\n" } else { "" });
    }
}
