//! Runs what the library builds, 64 inputs at a time, with the hardware's estimates as far off as they may be.

use cranelift_entity::EntityRef;
use lowtide_ir::number::{FloatOp, IntOp, sign_extend};
use lowtide_targets::chips::{Chip, Vendor};

use crate::maths::coefficients::TWO_OVER_PI;
use crate::{
    Bits, Body, Builder, Facts, Format, Math, Number, Op, RegionId, Rounding, TABLES, Ty, Value, Values,
};

pub const LANES: usize = 64;
pub type Lanes = [u64; LANES];

/// Which way the estimates err: 0 for not at all, or the sign of the error in their magnitude.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Skew {
    pub reciprocals: f64,
    pub others: f64,
}

pub const SKEWS: [Skew; 5] = [
    Skew { reciprocals: 0.0, others: 0.0 },
    Skew { reciprocals: 1.0, others: 1.0 },
    Skew { reciprocals: -1.0, others: -1.0 },
    Skew { reciprocals: 1.0, others: -1.0 },
    Skew { reciprocals: -1.0, others: 1.0 },
];

pub struct Program {
    body: Body,
    vendor: Vendor,
    results: Values,
    /// Those under which it can give different results.
    pub skews: &'static [Skew],
}

impl Program {
    /// `None` if `build` gives none.
    pub fn new(
        chip: &str,
        arguments: &[Ty],
        build: impl FnOnce(&mut Builder, &[Value]) -> Option<Values>,
    ) -> Option<Self> {
        let chip = Chip::named(chip).unwrap();
        let mut b = Builder::new(chip, 0);
        let argument = |(number, &ty)| b.leaf(Op::Argument(ty), number, ty, Facts::any(ty));
        let arguments: Values = arguments.iter().enumerate().map(argument).collect();
        let results = build(&mut b, &arguments)?;
        let body = b.finish();
        let uses = body.use_counts();
        let has = |kinds: &[Math]| {
            let mut live = (0..uses.len())
                .map(Value::new)
                .filter(|value| uses[value.index()] > 0 || results.contains(value));
            live.any(|value| matches!(body.op(value), Op::Float(math, ..) if kinds.contains(&math)))
        };
        let kinds = [has(&[Math::Rcp, Math::Rsqrt]), has(&[Math::Exp2, Math::Log2, Math::RoughSqrt])];
        let skews = &SKEWS[..1 + 2 * kinds.into_iter().filter(|&has| has).count()];
        Some(Self { body, vendor: chip.vendor, results, skews })
    }

    pub fn machine(&self) -> Machine<'_> {
        let constant = |index| [self.body.constant(Value::new(index)).unwrap_or(0); LANES];
        let values = (0..self.body.value_count()).map(constant).collect();
        Machine {
            program: self,
            values,
            skew: SKEWS[0],
            jumps: vec![[0; 2]; self.body.scope_count()],
            stored: Vec::new(),
        }
    }

    /// The results for one input, and then the address and the value of each store.
    pub fn once(&self, arguments: &[u64]) -> Vec<u64> {
        let mut machine = self.machine();
        machine.run(&arguments.iter().map(|&bits| [bits; LANES]).collect::<Vec<_>>(), SKEWS[0]);
        (0..self.results.len())
            .map(|position| machine.result(position)[0])
            .chain(machine.stored.clone())
            .collect()
    }
}

pub struct Machine<'p> {
    program: &'p Program,
    values: Vec<Lanes>,
    skew: Skew,
    /// The lanes that have broken from each scope, and those that go round it again.
    jumps: Vec<[u64; 2]>,
    /// By the first lane.
    stored: Vec<u64>,
}

pub fn decode(format: Format, bits: u64) -> f64 {
    match format {
        Format::F32 => f32::from_bits(bits as u32).into(),
        Format::F64 => f64::from_bits(bits),
        _ => format.lane().decode(bits.into()),
    }
}

pub fn encode(format: Format, number: f64) -> u64 {
    match format {
        Format::F32 => (number as f32).to_bits().into(),
        Format::F64 => number.to_bits(),
        _ => format.lane().encode(number) as u64,
    }
}

#[inline(always)]
fn each(compute: impl Fn(usize) -> u64) -> Lanes {
    let mut lanes = [0; LANES];
    let mut lane = 0;
    // Not an iterator, which is many times slower in a debug build.
    while lane < LANES {
        lanes[lane] = compute(lane);
        lane += 1;
    }
    lanes
}

impl Machine<'_> {
    pub fn run(&mut self, arguments: &[Lanes], skew: Skew) {
        self.skew = skew;
        self.region(Body::ENTRY, u64::MAX, arguments);
    }

    pub fn result(&self, position: usize) -> &Lanes {
        &self.values[self.program.results[position].index()]
    }

    fn pass(&mut self, from: &[Value], to: &[Value], active: u64) {
        let passed: Vec<_> = from.iter().map(|value| self.values[value.index()]).collect();
        for (new, value) in passed.iter().zip(to) {
            let old = &mut self.values[value.index()];
            *old = each(|lane| if active >> lane & 1 != 0 { new[lane] } else { old[lane] });
        }
    }

    fn region(&mut self, region: RegionId, mut active: u64, arguments: &[Lanes]) {
        let body = &self.program.body;
        for &value in body.region(region) {
            if active == 0 {
                return;
            }
            let operands = body.operands(value);
            match body.op(value) {
                Op::Argument(_) => self.values[value.index()] = arguments[body.number(value)],
                Op::Store => {
                    self.stored.extend(operands.iter().map(|operand| self.values[operand.index()][0]))
                }
                op @ (Op::If | Op::Loop) => {
                    let scope = body.scope(body.scope_of(value));
                    let number = body.scope_of(value).index();
                    if op == Op::If {
                        let condition = &self.values[operands[0].index()];
                        let holds = (0..LANES).fold(0, |mask, lane| mask | condition[lane] << lane);
                        self.region(scope.regions[0], active & holds, arguments);
                        self.region(scope.regions[1], active & !holds, arguments);
                    } else {
                        self.pass(operands, &scope.carried, active);
                        while active != 0 {
                            self.region(scope.regions[0], active, arguments);
                            active = std::mem::take(&mut self.jumps[number][1]);
                        }
                    }
                    active = std::mem::take(&mut self.jumps[number][0]);
                }
                op @ (Op::Break | Op::Continue) => {
                    let scope = body.scope(body.scope_of(value));
                    self.pass(
                        operands,
                        if op == Op::Break { &scope.results } else { &scope.carried },
                        active,
                    );
                    self.jumps[body.scope_of(value).index()][usize::from(op == Op::Continue)] |= active;
                }
                _ => self.values[value.index()] = self.compute(value, active),
            }
        }
    }

    fn compute(&self, value: Value, active: u64) -> Lanes {
        let body = &self.program.body;
        let operands = body.operands(value);
        let operand = |position: usize| operands.get(position).copied().unwrap_or_default();
        let [a, b, c] = [0, 1, 2].map(|position| &self.values[operand(position).index()]);
        let ty = body.ty(value);
        let width = body.ty(operand(0)).bits();
        match body.op(value) {
            Op::Table => [(body.number(value) as u64) << 32; LANES],
            Op::Load => each(|i| {
                let address = a[i].wrapping_add(body.access(value).offset as u64);
                let word = |at: usize| {
                    u64::from(TABLES[address as usize >> 32].words[address as u32 as usize / 4 + at])
                };
                if active >> i & 1 == 0 { 0 } else { word(0) | if ty == Ty::B64 { word(1) << 32 } else { 0 } }
            }),
            Op::Offset => each(|i| a[i].wrapping_add(b[i])),
            Op::Int(IntOp::Add) => each(|i| a[i].wrapping_add(b[i]) & ty.mask()),
            Op::Int(IntOp::And) => each(|i| a[i] & b[i]),
            Op::Int(operation) => each(|i| operation.apply(width, a[i], b[i]).unwrap_or(0xBAD)),
            Op::MulHigh { is_signed } => {
                let wide =
                    |bits: u64| if is_signed { sign_extend(bits, width).into() } else { i128::from(bits) };
                each(|i| (wide(a[i]).wrapping_mul(wide(b[i])) >> width) as u64 & ty.mask())
            }
            Op::Compare(predicate) => each(|i| predicate.holds(width, a[i], b[i]).into()),
            Op::Select => each(|i| if a[i] != 0 { b[i] } else { c[i] }),
            Op::Bits(Bits::Count) => each(|i| a[i].count_ones().into()),
            Op::Bits(Bits::LeadingZeros) => each(|i| (a[i].leading_zeros() + width - 64).into()),
            Op::Bits(Bits::Reverse) => each(|i| a[i].reverse_bits() >> (64 - width)),
            Op::Low => each(|i| a[i] & ty.mask()),
            Op::High => each(|i| a[i] >> ty.bits()),
            Op::Pack => each(|i| b[i] << width | a[i]),
            Op::Extend { is_signed: true } => each(|i| sign_extend(a[i], width) as u64 & ty.mask()),
            Op::Extend { is_signed: false } => *a,
            Op::FloatCompare(predicate, format) => {
                each(|i| predicate.holds(decode(format, a[i]), decode(format, b[i])).into())
            }
            Op::Convert { from, to, rounding } => each(|i| convert(a[i], from, to, rounding)),
            Op::Float(math, format, rounding) => self.float(math, format, rounding, [a, b, c]),
            op => panic!("the library does not use {op:?}"),
        }
    }

    fn float(&self, math: Math, format: Format, rounding: Rounding, [a, b, c]: [&Lanes; 3]) -> Lanes {
        let single = |bits: u64| f32::from_bits(bits as u32);
        let x = |bits: u64| decode(format, bits);
        let binary = |operation: FloatOp| each(|i| encode(format, operation.apply(x(a[i]), x(b[i]))));
        match math {
            Math::Round => each(|i| encode(format, whole(x(a[i]), rounding))),
            _ if rounding != Rounding::Nearest => panic!("only whole numbers are rounded another way"),
            Math::Fma if format == Format::F32 => {
                each(|i| single(a[i]).mul_add(single(b[i]), single(c[i])).to_bits().into())
            }
            Math::Mul if format == Format::F32 => each(|i| (single(a[i]) * single(b[i])).to_bits().into()),
            Math::Fma => each(|i| encode(format, x(a[i]).mul_add(x(b[i]), x(c[i])))),
            Math::Add => binary(FloatOp::Add),
            Math::Sub => binary(FloatOp::Sub),
            Math::Mul => binary(FloatOp::Mul),
            Math::Div => binary(FloatOp::Div),
            Math::Min => binary(FloatOp::MinimumNum),
            Math::Max => binary(FloatOp::MaximumNum),
            Math::Sqrt => each(|i| encode(format, x(a[i]).sqrt())),
            Math::Neg => each(|i| a[i] ^ format.sign()),
            Math::Abs => each(|i| a[i] & !format.sign()),
            Math::CopySign => each(|i| a[i] & !format.sign() | b[i] & format.sign()),
            Math::Ldexp => {
                assert_eq!(self.program.vendor, Vendor::Amd);
                each(|i| encode(format, libm::ldexp(x(a[i]), b[i] as i32)))
            }
            Math::TwoOverPi => each(|i| {
                let exponent = (a[i] >> 52 & 0x7FF) as usize;
                let start = 53 * b[i] as usize + exponent.saturating_sub(1077);
                let bit = |at: usize| u64::from(TWO_OVER_PI[at / 32] >> (31 - at % 32) & 1);
                let bits = (start..start + 53).fold(0, |bits, at| bits << 1 | bit(at));
                libm::ldexp(bits as f64, if exponent >= 1968 { 128 } else { 0 } - 53 - start as i32).to_bits()
            }),
            _ => each(|i| encode(format, self.estimate(math, format, x(a[i])))),
        }
    }

    /// The bounds are those of the PTX manual and of AMD's ISA guides.
    fn estimate(&self, math: Math, format: Format, x: f64) -> f64 {
        let is_amd = self.program.vendor == Vendor::Amd;
        let least = if format == Format::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let flushed = |x: f64| if x.abs() < least { x * 0.0 } else { x };
        let x = flushed(x);
        let radians = if is_amd { x * std::f64::consts::TAU } else { x };
        let exact = flushed(match math {
            Math::Rcp => x.recip(),
            Math::Rsqrt => x.sqrt().recip(),
            Math::RoughSqrt => x.sqrt(),
            Math::Exp2 => x.exp2(),
            Math::Log2 => x.log2(),
            Math::Sin => return radians.sin(),
            Math::Cos => return radians.cos(),
            _ => panic!("the library does not use {math:?}"),
        });
        let way =
            if matches!(math, Math::Rcp | Math::Rsqrt) { self.skew.reciprocals } else { self.skew.others };
        let size = exact.abs();
        if way == 0.0 || size == 0.0 || x == 0.0 || !encode_is_finite(format, size) {
            return exact;
        }
        if format == Format::F64 {
            return exact * (1.0 + way * 2f64.powi(-20));
        }
        let step = |number: f32| if way > 0.0 { number.next_up() } else { number.next_down() };
        let error = match math {
            // Two units from the nearest number.
            Math::Exp2 if !is_amd => binade(size) * 2f64.powi(-22) + way * (f64::from(size as f32) - size),
            Math::Rsqrt if !is_amd => size * 2f64.powf(-22.9),
            Math::RoughSqrt if !is_amd => size * 2f64.powi(-23),
            Math::Log2 if !is_amd => size.max(1.0) * 2f64.powi(-22),
            // One unit is the next number that way.
            _ => {
                let nearest = size as f32;
                let next = if (f64::from(nearest) - size) * way > 0.0 { nearest } else { step(nearest) };
                return f64::from(next).copysign(exact);
            }
        };
        let end = size + way * error;
        let inward = if way > 0.0 { (end as f32).next_down() } else { (end as f32).next_up() };
        f64::from(if (f64::from(end as f32) - end) * way > 0.0 { inward } else { end as f32 })
            * exact.signum()
    }
}

/// The power of two that a size is not below.
pub fn binade(size: f64) -> f64 {
    f64::from_bits(size.to_bits() >> 52 << 52)
}

fn encode_is_finite(format: Format, number: f64) -> bool {
    decode(format, encode(format, number)).is_finite()
}

fn whole(x: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Nearest => x.round_ties_even(),
        Rounding::Zero => x.trunc(),
        Rounding::Down => x.floor(),
        Rounding::Up => x.ceil(),
    }
}

fn convert(bits: u64, from: Number, to: Number, rounding: Rounding) -> u64 {
    let int = if from.is_signed() { sign_extend(bits, from.ty().bits()).into() } else { i128::from(bits) };
    match (from.format(), to.format()) {
        (Some(from), None) => whole(decode(from, bits), rounding) as i128 as u64 & to.ty().mask(),
        _ if rounding != Rounding::Nearest => panic!("only whole numbers are rounded another way"),
        (Some(from), Some(to)) => encode(to, decode(from, bits)),
        (_, Some(Format::F32)) => (int as f32).to_bits().into(),
        (_, to) => encode(to.unwrap(), int as f64),
    }
}
