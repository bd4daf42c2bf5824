//! One engine for every instruction that multiplies matrices spread over a wave. Only the layouts differ.

use lowtide_ir::Result;
use lowtide_ir::number::{FloatFormat, sign_extend, truncate};

use super::calls::{Call, Operand};
use crate::checks::faults::Check;
use crate::checks::marks::Mark;
use crate::decode::Decoder;
use crate::machine::Step;
use crate::program::{Lanes, Register, Registers};

#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Float(FloatFormat),
    /// An `f32` whose last 13 bits are ignored.
    Tf32,
    Signed(u32),
    Unsigned(u32),
}

impl Number {
    pub fn bits(self) -> u32 {
        match self {
            Self::Float(format) => format.width(),
            Self::Tf32 => 32,
            Self::Signed(bits) | Self::Unsigned(bits) => bits,
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Float(format) => format.decode(bits.into()),
            Self::Tf32 => FloatFormat::TF32.decode((bits >> 13).into()),
            Self::Signed(width) => sign_extend(bits, width) as f64,
            Self::Unsigned(_) => bits as f64,
        }
    }

    pub fn encode(self, value: f64, saturates: bool) -> u64 {
        match self {
            Self::Float(format) => format.encode(value) as u64,
            _ if saturates => u64::from(value as i32 as u32),
            _ => truncate(value as i64 as u64, 32),
        }
    }
}

/// Which lane holds a number, and which of that lane's numbers it is.
pub type Slot = (usize, usize);

/// The numbers that each lane holds of one matrix.
pub struct Fragment {
    pub items: Registers,
    pub number: Number,
}

impl Fragment {
    pub fn new(d: &mut Decoder<'_, '_, '_>, operands: &[Operand], number: Number) -> Result<Self> {
        let items = operands.iter().map(|operand| d.split(&operand.registers, operand.ty, number.bits()));
        Ok(Self { items: items.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect(), number })
    }
}

/// A as its rows, or B as its columns.
pub struct Factor {
    fragment: Fragment,
    /// Each line in turn.
    slots: Vec<Slot>,
    /// An `f8E8M0FNU` for each 32 numbers of a line, and how many lanes lie between one and the next.
    pub scales: Option<(Register, usize)>,
}

impl Factor {
    /// `slot` is given a line and a place in it.
    pub fn new(fragment: Fragment, lines: usize, depth: usize, slot: impl Fn(usize, usize) -> Slot) -> Self {
        Self {
            fragment,
            slots: (0..lines * depth).map(|at| slot(at / depth, at % depth)).collect(),
            scales: None,
        }
    }

    fn values(&self, step: &Step<'_, '_>, depth: usize) -> Vec<f64> {
        let Fragment { items, number } = &self.fragment;
        let mut values: Vec<_> =
            self.slots.iter().map(|&(lane, item)| number.decode(step.get(items[item], lane))).collect();
        if let Some((scales, apart)) = self.scales {
            for (values, at) in values.chunks_mut(32).zip((0..).step_by(32)) {
                let scale = FloatFormat::F8E8M0FNU
                    .decode(step.get(scales, at / depth + at % depth / 32 * apart).into());
                values.iter_mut().for_each(|value| *value *= scale);
            }
        }
        values
    }

    fn mark(&self, step: &Step<'_, '_>, line: usize, depth: usize) -> Option<Mark> {
        self.slots[line * depth..][..depth]
            .iter()
            .find_map(|&(lane, item)| step.marks.get(self.fragment.items[item], lane))
    }
}

pub struct Product {
    pub a: Factor,
    pub b: Factor,
    pub depth: usize,
    pub sum: Fragment,
    /// The kind of number that the result has.
    pub result: Number,
    pub saturates: bool,
    /// Counts the bits that differ, in place of those that are both set.
    pub differences: bool,
}

impl Product {
    pub fn new(a: Factor, b: Factor, depth: usize, sum: Fragment) -> Self {
        Self { a, b, depth, result: sum.number, sum, saturates: false, differences: false }
    }

    /// `lines` gives the row of A and the column of B for a slot of the sum. The products are added up in `f64`.
    pub fn emit(
        self,
        d: &mut Decoder<'_, '_, '_>,
        call: &Call,
        lines: impl Fn(Slot) -> [usize; 2],
    ) -> Result<Registers> {
        let width = d.loader.settings.chip.wave_size as usize;
        let depth = self.depth;
        let lines: Vec<_> =
            (0..self.sum.items.len() * width).map(|at| lines((at % width, at / width))).collect();
        let fits = |(side, factor): (usize, &Factor)| {
            factor.slots.iter().all(|&(lane, item)| lane < width && item < factor.fragment.items.len())
                && lines.iter().all(|lines| (lines[side] + 1) * depth <= factor.slots.len())
        };
        if ![&self.a, &self.b].into_iter().enumerate().all(fits) {
            return Err(call.unmodelled(d));
        }
        require_whole_wave(d);
        d.count_matrix_ops(2 * depth * self.sum.items.len());
        let outputs = d.fresh(self.sum.items.len());
        let results = outputs.clone();
        d.emit(move |step| {
            if step.width == width {
                self.compute(step, &lines, &outputs);
            }
        });
        Ok(results)
    }

    fn compute(&self, step: &mut Step<'_, '_>, lines: &[[usize; 2]], outputs: &[Register]) {
        let depth = self.depth;
        let a = self.a.values(step, self.depth);
        let b = self.b.values(step, self.depth);
        for ((&output, &start), lines) in outputs.iter().zip(&self.sum.items).zip(lines.chunks(step.width)) {
            for lane in step.active {
                let [row, column] = lines[lane];
                let terms = a[row * depth..][..depth].iter().zip(&b[column * depth..][..depth]);
                let first = self.sum.number.decode(step.get(start, lane));
                let total = match self.result {
                    _ if self.differences => terms.fold(first, |sum, (a, b)| sum + (a - b).abs()),
                    Number::Float(FloatFormat::F64) => terms.fold(first, |sum, (a, b)| a.mul_add(*b, sum)),
                    _ => terms.fold(first, |sum, (a, b)| sum + a * b),
                };
                step.set(output, lane, self.result.encode(total, self.saturates));
                if !step.marks.is_empty() {
                    let mark = step.marks.get(start, lane).or_else(|| self.a.mark(step, row, depth));
                    let mark = mark.or_else(|| self.b.mark(step, column, depth));
                    step.marks.set(output, lane, mark.and_then(|mark| mark.with_bits(!0)));
                }
            }
        }
    }
}

/// For an instruction that takes its data from every lane.
pub fn require_whole_wave(d: &mut Decoder<'_, '_, '_>) {
    let all = Lanes::first(d.loader.settings.chip.wave_size as usize);
    let loc = d.loc();
    d.meet_whole_wave();
    d.cross_lanes();
    if d.is_checked {
        d.emit(move |step| {
            let count = step.active.size();
            let size = all.size();
            if step.active != all {
                step.report(Check::Divergence, loc, step.active.lowest(), |who| {
                    format!("divergent wave: this needs all {size} lanes, and only {count} reach it, starting with {who}")
                });
            }
        });
    }
}

/// The sizes at the start of a text such as `16x16x4f16` or `m16n8k16.row`, and what follows them.
pub fn shape(text: &str) -> Option<([usize; 3], &str)> {
    let mut rest = text;
    let sizes = [(); 3].map(|()| {
        let digits = rest.trim_start_matches(['x', 'm', 'n', 'k']);
        let size;
        (size, rest) = digits.split_at(digits.find(|c: char| !c.is_ascii_digit()).unwrap_or(digits.len()));
        size.parse::<u16>().ok().filter(|size| size.is_power_of_two() && *size <= 256).map(usize::from)
    });
    Some(([sizes[0]?, sizes[1]?, sizes[2]?], rest.trim_start_matches('.')))
}
