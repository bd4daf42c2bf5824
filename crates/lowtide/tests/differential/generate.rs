//! Random, well-typed bodies that write each value they compute to `%out`.

use std::fmt::Write;

use fastrand::Rng;
use lowtide_ir::number::FloatFormat;

use crate::templates::{TEMPLATES, Template};

pub const THREADS: usize = 6;
const INTEGERS: [&str; 8] = ["i1", "i7", "i8", "i16", "i24", "i32", "i33", "i64"];
const FLOATS: [&str; 4] = ["f16", "bf16", "f32", "f64"];
const SHAPES: [&str; 6] = ["", "", "1", "3", "4", "2x4"];
const STEPS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
struct Ty {
    shape: &'static str,
    element: &'static str,
}

const INDEX: Ty = Ty { shape: "", element: "index" };

impl Ty {
    /// Those of a row.
    fn lanes(self) -> usize {
        self.shape.rsplit('x').next().and_then(|lanes| lanes.parse().ok()).unwrap_or(1)
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.shape.is_empty() {
            f.write_str(self.element)
        } else {
            write!(f, "vector<{}x{}>", self.shape, self.element)
        }
    }
}

fn width(element: &str) -> u32 {
    element.trim_start_matches(char::is_alphabetic).parse().unwrap_or(64)
}

pub struct Body {
    pub text: String,
    /// The line that makes each number that a thread writes.
    pub sources: Vec<String>,
    pub table: [i64; 16],
}

struct Generator {
    random: Rng,
    text: String,
    values: Vec<(String, Ty)>,
    names: usize,
    depth: usize,
    repacks_lanes: bool,
}

/// It uses `%thread`, `%table: memref<?xi64>` and `%out: memref<?x?xi64>`.
pub fn body(seed: u64) -> Body {
    generate(seed, true)
}

/// The same without the bitcasts that crash LLVM when upstream hands them over.
pub fn body_for_upstream(seed: u64) -> Body {
    generate(seed, false)
}

fn generate(seed: u64, repacks_lanes: bool) -> Body {
    let constants = [0, 1, 4, 20].map(|number| format!("%c{number} = arith.constant {number} : index\n"));
    let text = constants.concat() + "%true = arith.constant true\n";
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        text,
        values: vec![("%thread".into(), INDEX)],
        names: 0,
        depth: 0,
        repacks_lanes,
    };
    let table = [(); 16].map(|()| generator.integer(64));
    let mut sources = Vec::new();
    for _ in 0..STEPS {
        let (name, ty) = generator.step();
        let line = generator
            .text
            .lines()
            .rfind(|line| line.contains(&format!("{name} = ")))
            .unwrap_or_default()
            .trim()
            .to_owned();
        generator.write_out(&name, ty, &mut sources, &line);
    }
    Body { text: generator.text, sources, table }
}

impl Generator {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}_", self.names)
    }

    fn emit(&mut self, op: impl std::fmt::Display) -> String {
        let name = self.name();
        writeln!(self.text, "{name} = {op}").unwrap();
        name
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Mostly at or next to a power of two.
    fn integer(&mut self, width: u32) -> i64 {
        let power = 1i64 << self.pick(&[0, 1, 3, 31, 32, width - 1, width - 1]).min(width - 1);
        let near = power.wrapping_mul(self.pick(&[1, -1])).wrapping_add(self.random.i64(-1..=1));
        lowtide_ir::number::sign_extend(
            if self.random.u8(..4) == 0 { self.random.u64(..) } else { near as u64 },
            width,
        )
    }

    fn literal(&mut self, element: &str, value: Option<f64>) -> String {
        let special =
            [0.0, -0.0, 0.5, -1.5, 2.5, 1e-7, 65504.0, 1e38, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        match FloatFormat::from_name(element) {
            Some(format) => {
                let random =
                    if self.random.bool() { self.pick(&special) } else { (self.random.f64() - 0.5) * 200.0 };
                format!("{:#X}", format.encode(value.unwrap_or(random)))
            }
            None if element == "i1" => self.random.bool().to_string(),
            None => value.map_or_else(|| self.integer(width(element)), |value| value as i64).to_string(),
        }
    }

    fn constant(&mut self, ty: Ty, value: Option<f64>) -> String {
        let row = |this: &mut Self| {
            let lanes: Vec<_> = (0..ty.lanes()).map(|_| this.literal(ty.element, value)).collect();
            format!("[{}]", lanes.join(", "))
        };
        let op = match ty.shape {
            "" if ty.element == "i1" => self.literal(ty.element, value),
            "" => format!("{} : {ty}", self.literal(ty.element, value)),
            "2x4" => format!("dense<[{}, {}]> : {ty}", row(self), row(self)),
            _ => format!("dense<{}> : {ty}", row(self)),
        };
        self.emit(format_args!("arith.constant {op}"))
    }

    /// One that is there, or a constant, or a choice of two that no folder can make.
    fn value(&mut self, ty: Ty) -> String {
        let known: Vec<_> = self.values.iter().filter(|value| value.1 == ty).collect();
        match self.random.u8(..8) {
            0..5 if !known.is_empty() => known[self.random.usize(..known.len())].0.clone(),
            5 => self.constant(ty, None),
            _ => {
                let limit = self.random.usize(1..THREADS);
                let sides = [(); 2].map(|()| self.constant(ty, None));
                let limit = self.constant(INDEX, Some(limit as f64));
                let is_low = self.emit(format_args!("arith.cmpi ult, %thread, {limit} : index"));
                self.emit(format_args!("arith.select {is_low}, {}, {} : {ty}", sides[0], sides[1]))
            }
        }
    }

    fn draw_type(&mut self, template: Option<&Template>) -> Ty {
        let kinds = template.map_or("ibxf", |template| template.elements).as_bytes();
        let element = match self.pick(kinds) {
            b'i' => self.pick(&INTEGERS[1..]),
            b'f' => self.pick(&FLOATS),
            b'b' => "i1",
            _ => "index",
        };
        Ty {
            shape: template.and_then(|template| template.shape).unwrap_or_else(|| self.pick(&SHAPES)),
            element,
        }
    }

    fn step(&mut self) -> (String, Ty) {
        let made = loop {
            let template = &TEMPLATES[self.random.usize(..TEMPLATES.len())];
            match self.random.u8(..12) {
                0 if self.depth < 2 => break self.region(),
                // An affine op takes only values from the top of its function.
                _ if self.depth > 0 && template.text.contains("affine") => {}
                _ if !self.repacks_lanes && template.text.contains("vector.bitcast") => {}
                _ => {
                    if let Some(made) = self.expand(template) {
                        break made;
                    }
                }
            }
        };
        self.values.push(made.clone());
        made
    }

    fn region(&mut self) -> (String, Ty) {
        let ty = self.draw_type(None);
        let name = self.name();
        if self.random.bool() {
            let condition = self.value(Ty { shape: "", element: "i1" });
            writeln!(self.text, "{name} = scf.if {condition} -> {ty} {{").unwrap();
            self.yielding(ty, Vec::new());
            self.text += "else {\n";
            self.yielding(ty, Vec::new());
        } else {
            let start = self.value(ty);
            let first = self.value(INDEX);
            let count = self.value(INDEX);
            let first = self.emit(format_args!("arith.divsi {first}, %c4 : index"));
            let count = self.emit(format_args!("arith.remsi {count}, %c20 : index"));
            let end = self.emit(format_args!("arith.addi {first}, {count} : index"));
            let step = self.pick(&["%c1", "%c4"]);
            let counter = self.name();
            let carried = self.name();
            writeln!(self.text, "{name} = scf.for {counter} = {first} to {end} step {step} iter_args({carried} = {start}) -> {ty} {{").unwrap();
            self.yielding(ty, vec![(counter, INDEX), (carried, ty)]);
        }
        (name, ty)
    }

    fn yielding(&mut self, ty: Ty, arguments: Vec<(String, Ty)>) {
        let outer = self.values.len();
        self.values.extend(arguments);
        self.depth += 1;
        (0..6).for_each(|_| drop(self.step()));
        let last = self.values[outer..].iter().rfind(|value| value.1 == ty).map(|value| value.0.clone());
        let result = last.unwrap_or_else(|| self.value(ty));
        writeln!(self.text, "scf.yield {result} : {ty}\n}}").unwrap();
        self.values.truncate(outer);
        self.depth -= 1;
    }

    /// `None` if the type that was drawn has no wider or narrower one that the template needs.
    fn expand(&mut self, template: &Template) -> Option<(String, Ty)> {
        let ty = self.draw_type(Some(template));
        let kin = if FLOATS.contains(&ty.element) { &FLOATS[..] } else { &INTEGERS };
        let mut related = |order| {
            self.random.choice(
                kin.iter().filter(|other| width(other).cmp(&width(ty.element)) == order).collect::<Vec<_>>(),
            )
        };
        let wider = related(std::cmp::Ordering::Greater);
        let narrower = related(std::cmp::Ordering::Less);
        let integer = self.pick(&INTEGERS[1..]);
        let float = self.pick(&FLOATS[2..]);
        let type_of = |letter: &'static str| {
            let element = match letter {
                "T" | "a" => ty.element,
                "E" | "e" => return Some(Ty { shape: "", ..ty }),
                "x" => return Some(INDEX),
                "m" => return Some(Ty { shape: "4", element: "i1" }),
                "B" | "b" => "i1",
                "I" | "i" => integer,
                "F" => float,
                "X" => "index",
                "W" => wider?,
                "N" => narrower?,
                shape => return Some(Ty { shape, ..ty }),
            };
            Some(Ty { element, ..ty })
        };
        let result = type_of(template.result)?;
        let name = self.name();
        let mut text = String::new();
        let mut rest = template.text;
        while let Some((before, after)) = rest.split_once('{') {
            text += before;
            let Some((hole, after)) = after.split_once('}').filter(|(hole, _)| !hole.contains(' ')) else {
                (text, rest) = (text + "{", after);
                continue;
            };
            let word = self.pick(&hole.split('|').collect::<Vec<_>>());
            text += &match word.strip_prefix('=') {
                Some(number) => self.constant(ty, Some(number.parse().unwrap_or(width(ty.element).into()))),
                None if hole.len() > 1 => word.into(),
                None if word.starts_with(char::is_uppercase) => type_of(word)?.to_string(),
                None => self.value(type_of(word)?),
            };
            rest = after;
        }
        let own = (1..6).fold(text + rest, |text, number| {
            text.replace(&format!("%t{number}"), &format!("{name}{number}"))
        });
        writeln!(self.text, "{}", own.replace("%r", &name)).unwrap();
        Some((name, result))
    }

    /// Every NaN is written as one and the same.
    fn write_out(&mut self, value: &str, ty: Ty, sources: &mut Vec<String>, source: &str) {
        let positions = match ty.shape {
            "" => vec![String::new()],
            "2x4" => (0..8).map(|lane| format!("{}, {}", lane / 4, lane % 4)).collect(),
            _ => (0..ty.lanes()).map(|lane| lane.to_string()).collect(),
        };
        for (position, element) in positions.into_iter().map(|position| (position, ty.element)) {
            let mut number = value.to_owned();
            if !position.is_empty() {
                number = self.emit(format_args!("vector.extract {value}[{position}] : {element} from {ty}"));
            }
            if FLOATS.contains(&element) {
                let is_nan = self.emit(format_args!("arith.cmpf uno, {number}, {number} : {element}"));
                let marker = self.constant(Ty { shape: "", element }, Some(123.0));
                number = self.emit(format_args!("arith.select {is_nan}, {marker}, {number} : {element}"));
                number = self.emit(format_args!("arith.bitcast {number} : {element} to i{}", width(element)));
            }
            number = match (element, width(element)) {
                ("index", _) => self.emit(format_args!("arith.index_cast {number} : index to i64")),
                (_, 64) => number,
                (_, width) => self.emit(format_args!("arith.extui {number} : i{width} to i64")),
            };
            let slot = self.constant(INDEX, Some(sources.len() as f64));
            writeln!(self.text, "memref.store {number}, %out[%thread, {slot}] : memref<?x?xi64>").unwrap();
            sources.push(source.into());
        }
    }
}
