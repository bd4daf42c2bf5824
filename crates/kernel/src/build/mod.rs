//! Makes instructions, and optimises each as it comes.
//!
//! An instruction is folded, or takes the value of an equal one that is in sight. Otherwise it goes outside every loop
//! that defines none of its operands.

mod addresses;
mod bits;
mod compare;
mod control;
mod convert;
mod divide;
mod floats;
mod integers;
mod memory;

use std::hash::BuildHasher;
use std::ops::Deref;

pub use bits::Piece;
pub(crate) use compare::{inverse, swapped};
pub use control::Label;
use cranelift_entity::EntityRef;
pub(crate) use floats::has_float;
use hashbrown::HashTable;
use lowtide_ir::number::{IntOp, Interval};
use lowtide_targets::chips::Chip;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::body::{Info, Region};
use crate::{Body, Facts, Inst, Op, Promises, RegionId, Ty, Value};

pub struct Builder {
    body: Body,
    pub chip: &'static Chip,
    /// The place that new instructions get.
    pub place: u32,
    /// Whether the kernel lets `f32` denormals be zeros, which spares its maths some steps.
    pub flushes: bool,
    numbered: HashTable<Value>,
    /// The open regions, from the entry inwards.
    frames: Vec<control::Frame>,
    /// The positions of the loops among them.
    loops: Vec<usize>,
    /// Each region's position among the frames, while it is open.
    depths: Vec<Option<u32>>,
    /// The conditions that the way here has decided.
    decided: FxHashMap<Value, bool>,
    /// What they say of the values that they compare.
    bounds: FxHashMap<Value, Interval>,
    /// Carried values that turned out never to change, with what they start as.
    unchanged: FxHashMap<Value, Value>,
    splits: FxHashMap<Value, (Value, i64)>,
    memory: memory::Memory,
    is_reachable: bool,
}

impl Deref for Builder {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

impl Builder {
    /// `size` is about how many instructions there will be.
    pub fn new(chip: &'static Chip, size: usize) -> Self {
        let mut body = Body::default();
        body.insts.reserve(size);
        body.info.reserve(size);
        body.facts.reserve(size);
        body.regions.push(Region::default());
        let mut builder = Self {
            body,
            chip,
            place: 0,
            flushes: false,
            numbered: HashTable::with_capacity(size),
            frames: vec![control::Frame::entry()],
            loops: Vec::new(),
            depths: vec![Some(0)],
            decided: FxHashMap::default(),
            bounds: FxHashMap::default(),
            unchanged: FxHashMap::default(),
            splits: FxHashMap::default(),
            memory: memory::Memory::default(),
            is_reachable: true,
        };
        // The default value must be one that exists.
        builder.undefined(Ty::B32);
        builder
    }

    pub fn finish(self) -> Body {
        self.body
    }

    pub fn bits(&mut self, ty: Ty, bits: u64) -> Value {
        let bits = bits & ty.mask();
        self.unplaced(Inst::constant(ty, bits), ty, Facts::exactly(ty, bits))
    }

    pub fn word(&mut self, bits: u32) -> Value {
        self.bits(Ty::B32, bits.into())
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.bits(Ty::B1, value.into())
    }

    pub fn undefined(&mut self, ty: Ty) -> Value {
        self.unplaced(Inst { op: Op::Undefined(ty), args: Default::default() }, ty, Facts::any(ty))
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        matches!(self.op(value), Op::Undefined(_))
    }

    /// The value, or zero in place of an undefined one, which facts could not be true of.
    #[inline]
    pub fn defined(&mut self, value: Value) -> Value {
        if self.is_undefined(value) { self.bits(self.ty(value), 0) } else { value }
    }

    /// An argument, or the address of a parameter, a symbol or a slot.
    pub fn leaf(&mut self, op: Op, number: usize, ty: Ty, facts: Facts) -> Value {
        let inst = Inst { op, args: [0, 0, number].map(Value::new) };
        self.find(inst).unwrap_or_else(|| self.enter(inst, ty, facts, Some(0)))
    }

    /// States more of a value than its operands show.
    pub fn assume(&mut self, value: Value, facts: Facts) -> Value {
        let ty = self.ty(value);
        if ty <= Ty::B1 || matches!(self.op(value), Op::Constant(_) | Op::Undefined(_)) {
            return value;
        }
        let both = self.facts(value).intersection(facts, ty);
        self.body.facts[value.index()] = both;
        if both.range.low == both.range.high { self.bits(ty, both.range.low as u64) } else { value }
    }

    /// Makes any instruction that has its operands in itself.
    pub fn apply(&mut self, op: Op, [a, b, c]: [Value; 3], promises: Promises) -> Value {
        match op {
            Op::Int(operation) => self.int_with(operation, a, b, promises),
            Op::MulHigh { is_signed } => self.mul_high(a, b, is_signed),
            Op::Offset => self.offset(a, b),
            Op::Compare(predicate) => self.compare(predicate, a, b),
            Op::Select => self.select(a, b, c),
            Op::Bits(operation) => self.count_bits(operation, a),
            Op::Permute => self.permute(a, b, self.constant(c).unwrap_or(0) as u16),
            Op::Low => self.low(a),
            Op::High => self.high(a),
            Op::Pack => self.pack(a, b),
            Op::Extend { is_signed } => self.extend(a, is_signed),
            Op::Float(math, format, rounding) => {
                self.float_with(math, format, rounding, &[a, b, c][..math.arity()], promises)
            }
            Op::FloatCompare(predicate, format) => self.float_compare(predicate, format, a, b),
            Op::Convert { from, to, rounding } => self.convert_with(a, from, to, rounding),
            Op::ToGeneric(space) => self.to_generic(space, a),
            Op::FromGeneric(space) => self.in_space(space, a),
            _ => unreachable!("{op:?} is no arithmetic"),
        }
    }

    /// Whether a value may be used at the current place.
    #[inline]
    pub fn is_visible(&self, value: Value) -> bool {
        self.depths[self.home(value).index()].is_some()
    }

    /// How many scopes are open around a visible value.
    #[inline]
    fn depth(&self, value: Value) -> usize {
        self.depths[self.home(value).index()].unwrap_or(0) as usize
    }

    #[inline]
    fn find(&self, inst: Inst) -> Option<Value> {
        let is_equal = |&value: &Value| self.body.insts[value] == inst && self.is_visible(value);
        self.numbered.find(FxBuildHasher.hash_one(inst), is_equal).copied()
    }

    /// Makes an instruction that no visible one equals, in the frame at `depth`.
    fn enter(&mut self, inst: Inst, ty: Ty, facts: Facts, depth: Option<usize>) -> Value {
        let value =
            self.create(inst, ty, facts, depth.map_or(Body::ENTRY, |depth| self.frames[depth].region));
        if depth.is_some() {
            let home = self.home(value);
            self.body.regions[home].insts.push(value);
        }
        let insts = &self.body.insts;
        let is_equal = |&other: &Value| insts[other] == inst;
        let hash = |&value: &Value| FxBuildHasher.hash_one(insts[value]);
        self.numbered.entry(FxBuildHasher.hash_one(inst), is_equal, hash).insert(value);
        value
    }

    fn unplaced(&mut self, inst: Inst, ty: Ty, facts: Facts) -> Value {
        self.find(inst).unwrap_or_else(|| self.enter(inst, ty, facts, None))
    }

    fn create(&mut self, inst: Inst, ty: Ty, facts: Facts, home: RegionId) -> Value {
        self.body.add(
            inst,
            Info { ty, promises: Promises::empty(), parts: 0, place: self.place, home },
            facts,
        )
    }

    /// The frame for an instruction with these operands. One that `is_certain` leaves a loop only if each turn runs it.
    #[inline]
    fn frame_for(&self, operands: &[Value], is_certain: bool) -> usize {
        let current = self.frames.len() - 1;
        if self.loops.is_empty() {
            return current;
        }
        let deepest = operands.iter().map(|&operand| self.depth(operand)).max().unwrap_or(0);
        if is_certain {
            return (deepest..=current).rfind(|&depth| !self.frames[depth].is_loop_start).unwrap_or(deepest);
        }
        self.loops
            .get(self.loops.partition_point(|&depth| depth <= deepest))
            .map_or(current, |depth| depth - 1)
    }

    /// The last step of each instruction that has no effect.
    fn pure_with(&mut self, op: Op, operands: &[Value], ty: Ty, facts: Facts, promises: Promises) -> Value {
        if ty > Ty::B1 && facts.range.low == facts.range.high {
            return self.bits(ty, facts.range.low as u64);
        }
        let mut inst = Inst { op, args: Default::default() };
        inst.args[..operands.len()].copy_from_slice(operands);
        if let Some(value) = self.find(inst) {
            self.body.info[value.index()].promises &= promises;
            return value;
        }
        let depth = self.frame_for(operands, may_fault(op));
        let value = self.enter(inst, ty, facts, Some(depth));
        self.body.info[value.index()].promises = promises;
        value
    }

    fn pure(&mut self, op: Op, operands: &[Value], ty: Ty) -> Value {
        self.pure_with(op, operands, ty, Facts::any(ty), Promises::empty())
    }

    /// Makes an instruction with its operands in the pool, in the frame at `depth`.
    fn ordered(&mut self, op: Op, operands: &[Value], number: usize, results: &[Ty], depth: usize) -> Value {
        let home = self.frames[depth].region;
        let inst = self.body.pooled(op, operands, number);
        let ty = if let [ty] = *results { ty } else { Ty::None };
        let value = self.create(inst, ty, Facts::any(ty), home);
        self.body.regions[home].insts.push(value);
        if results.len() > 1 {
            self.body.info[value.index()].parts = results.len() as u16;
            for (position, &ty) in results.iter().enumerate() {
                let part = Inst { op: Op::Part, args: [value, Value::default(), Value::new(position)] };
                self.create(part, ty, Facts::any(ty), home);
            }
        }
        value
    }
}

/// A division by zero stops no GPU, but it stops the executor, which runs our PTX too.
fn may_fault(op: Op) -> bool {
    matches!(op, Op::Int(IntOp::DivS | IntOp::DivU))
}
