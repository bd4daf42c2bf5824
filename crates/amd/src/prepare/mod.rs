//! Rewrites the kernel IR into what selection has instructions for, so that the builder folds and hoists the pieces.

mod addresses;
mod arithmetic;

use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{ByteSlice, Type};
use lowtide_kernel::{
    Argument, Body, Callee, CalleeKind, Effect, Facts, Function, Importer, Math, Op, Pass, Rewriter, Space,
    Ty, Unroll, Value, Values, alignment_of, remove_dead_code, sink,
};

use crate::abi::Target;
use crate::divergence::Divergence;
use crate::select::{Intrinsic, Query, intrinsics_of};

/// Stands for the hidden arguments where a parameter's number would be.
pub const HIDDEN: u32 = u32::MAX;
/// Where the hidden arguments have the counts of blocks, their sizes, and the sizes of a last, partial one.
const LAUNCH_FIELDS: [(u32, u8); 3] = [(0, 4), (12, 2), (18, 2)];

/// Where a kernel's things are in LDS, on the stack and among its arguments.
#[derive(Default)]
pub struct Frame {
    pub lds_bytes: u32,
    pub has_dynamic_lds: bool,
    pub stack_bytes: u32,
    pub parameter_offsets: Vec<u32>,
    pub parameter_bytes: u32,
    symbol_offsets: Vec<u32>,
    slot_offsets: Vec<u32>,
}

impl Frame {
    fn new(function: &Function<'_>, importer: &Importer<'_>) -> Self {
        let body = &function.body;
        let mut frame = Self {
            symbol_offsets: vec![0; function.symbols.len()],
            slot_offsets: vec![0; function.slots.len()],
            ..Self::default()
        };
        let place = |end: &mut u32, bytes: u32, alignment: u32| {
            let start = end.next_multiple_of(alignment.max(1));
            *end = start.saturating_add(bytes);
            start
        };
        for parameter in &function.parameters {
            frame.parameter_offsets.push(place(
                &mut frame.parameter_bytes,
                parameter.bytes,
                parameter.alignment,
            ));
        }
        let mut shared = Vec::new();
        for &value in body.region(Body::ENTRY) {
            match body.op(value) {
                Op::Slot => {
                    let slot = function.slots[body.number(value)];
                    frame.slot_offsets[body.number(value)] =
                        place(&mut frame.stack_bytes, slot.bytes, slot.alignment);
                }
                Op::Symbol(Space::Shared) => {
                    let global = function.symbols[body.number(value)];
                    let bytes = importer.layout.size(global.cx, global.ty()).unwrap_or(0) as u32;
                    shared.push((body.number(value), bytes, alignment_of(global, &importer.layout) as u32));
                }
                _ => {}
            }
        }
        // All that have no size are the dynamic part, which follows the rest.
        shared.sort_by_key(|&(_, bytes, alignment)| (bytes == 0, std::cmp::Reverse(alignment)));
        for (symbol, bytes, alignment) in shared {
            frame.has_dynamic_lds |= bytes == 0;
            frame.symbol_offsets[symbol] = place(&mut frame.lds_bytes, bytes, alignment);
        }
        frame
    }

    pub fn hidden_offset(&self) -> u32 {
        self.parameter_bytes.next_multiple_of(8)
    }
}

struct Preparer<'p> {
    frame: &'p Frame,
    intrinsics: &'p [Intrinsic],
    divergence: Divergence,
    /// The loops around the current place.
    loops: Vec<lowtide_kernel::ScopeId>,
    first_hidden: usize,
    /// The callee that reads the first active lane.
    first_lane: usize,
    has_whole_blocks: bool,
    /// What it has given for each value, since the active lanes last changed.
    first_lanes: rustc_hash::FxHashMap<Value, Value>,
}

pub fn prepare(function: &mut Function<'_>, target: &Target, importer: &Importer<'_>) -> Frame {
    let cx = function.op.cx;
    lowtide_kernel::reduce_strength(function);
    let frame = Frame::new(function, importer);
    let first_hidden = function.arguments.len();
    for (start, bytes) in LAUNCH_FIELDS {
        let field = |axis| Argument {
            parameter: HIDDEN,
            offset: start + axis * u32::from(bytes),
            bytes,
            is_launch_pointer: false,
            is_read_only: false,
        };
        function.arguments.extend((0..3).map(field));
    }
    let mut helper = |name: &str, parameters: &[Type], effect| {
        let kind = CalleeKind::Intrinsic;
        let result_words = [Ty::B32][..].into();
        function.callees.push(Callee {
            kind,
            name: cx.name(name),
            parameters: parameters.into(),
            result: Some(Type::I32),
            result_words,
            effect,
            constants: Vec::new(),
            scopes: 0,
            avoids: 0,
        });
    };
    helper("llvm.amdgcn.readfirstlane", &[Type::I32], Effect::Reads);
    for axis in ["x", "y", "z"] {
        helper(&format!("llvm.amdgcn.workgroup.id.{axis}"), &[], Effect::None);
    }
    let intrinsics = intrinsics_of(function, target);
    let mut preparer = Preparer {
        frame: &frame,
        intrinsics: &intrinsics,
        divergence: Divergence::new(function, &intrinsics),
        loops: Vec::new(),
        first_hidden,
        first_lane: function.callees.len() - 4,
        first_lanes: Default::default(),
        has_whole_blocks: crate::abi::has_whole_blocks(function.op),
    };
    function.body = Rewriter::new(function).run(&mut preparer);
    remove_dead_code(function);
    sink(function);
    debug_assert_eq!(
        lowtide_kernel::validate(function),
        Ok(()),
        "{}",
        cx[function.op.symbol_name().unwrap_or(cx.name(""))].to_str_lossy()
    );
    frame
}

impl Pass for Preparer<'_> {
    fn rewrite(&mut self, r: &mut Rewriter<'_>, value: Value) {
        let old = r.old;
        if old.op(value).opens_scope() || old.op(value).ends_region() {
            self.first_lanes = Default::default();
        }
        let new = match old.op(value) {
            Op::Symbol(Space::Shared) => r.b.word(self.frame.symbol_offsets[old.number(value)]),
            Op::Slot => r.b.word(self.frame.slot_offsets[old.number(value)]),
            Op::Int(IntOp::DivS | IntOp::DivU) | Op::Float(Math::Sqrt, ..) => arithmetic::expand(r, value),
            Op::Int(IntOp::Sub) if let Some(rest) = arithmetic::remainder(r, value) => rest,
            Op::Compare(predicate) if let Some(outcome) = arithmetic::comparison(r, value, predicate) => {
                outcome
            }
            Op::MulHigh { .. } if old.ty(value) == Ty::B64 => arithmetic::expand(r, value),
            Op::Load | Op::Store | Op::Atomic(..) | Op::CompareExchange => {
                let mut operands = r.operands(value);
                operands[0] = self.address(r, old.operands(value)[0], old.access(value).space);
                return r.copy_with(value, &operands);
            }
            Op::Call => return self.call(r, value),
            Op::Loop => {
                self.loops.push(old.scope_of(value));
                r.copy(self, value);
                self.loops.pop();
                return;
            }
            _ => return r.copy(self, value),
        };
        r.set(value, new);
    }
}

impl Preparer<'_> {
    fn call(&mut self, r: &mut Rewriter<'_>, value: Value) {
        let intrinsic = &self.intrinsics[r.old.number(value)];
        let mut operands = r.operands(value);
        if let Some((query, axis)) = intrinsic.query {
            let asked = axis.map_or_else(|| operands[0], |axis| r.b.word(axis));
            let answer = (0..3).fold(r.b.word(1), |otherwise, axis| {
                let is_asked = r.b.compare_with(IntPredicate::Eq, asked, axis as u64);
                let answer = self.launch_size(r, query, axis);
                r.b.select(is_asked, answer, otherwise)
            });
            let answer = r.b.resize(answer, r.old.ty(value), false);
            let answer = r.b.assume(answer, r.old.facts(value));
            return r.set(value, answer);
        }
        if let ([operand], true) = (&operands[..], self.intrinsics[r.old.number(value)].gives_first_lane) {
            let known = self.first_lanes.get(operand).copied();
            known.into_iter().for_each(|known| r.set(value, known));
            if known.is_none() {
                r.copy_with(value, &operands);
                self.first_lanes.insert(*operand, r.get(value));
            }
            return;
        }
        let Some(buffer) = intrinsic.buffer else { return r.copy_with(value, &operands) };
        let old = r.old.operands(value);
        operands[buffer.offset] = self.address(r, old[buffer.offset], Space::Global);
        if let Some(skip) = buffer.skip.filter(|&skip| self.divergence.diverges(old[skip])) {
            operands[buffer.offset] = r.b.int(IntOp::Add, operands[buffer.offset], operands[skip]);
            operands[skip] = r.b.word(0);
        }
        // These chips add the instruction's constant in 32 bits too, so it may go there whatever wraps.
        let (rest, constant) = r.b.split(operands[buffer.offset]);
        operands[buffer.offset] = r.b.int_by(IntOp::Add, rest, constant as u64);
        let descriptor = buffer.descriptor..buffer.descriptor + 4;
        if !old[descriptor.clone()].iter().any(|&word| self.divergence.diverges(word)) {
            return r.copy_with(value, &operands);
        }
        // Each turn serves the lanes whose descriptor is the first one's.
        let (label, _) = r.b.begin_loop(&[], u8::MAX, Unroll::Never);
        let mut is_served = r.b.bool(true);
        for word in &mut operands[descriptor] {
            let first = r.b.call(self.first_lane, &r.function.callees[self.first_lane], &[*word])[0];
            let is_same = r.b.compare(IntPredicate::Eq, std::mem::replace(word, first), first);
            is_served = r.b.int(IntOp::And, is_served, is_same);
        }
        r.b.begin_if(is_served);
        r.copy_with(value, &operands);
        let results: Values = r.old.results(value).map(|result| r.get(result)).collect();
        r.b.break_to(label, &results);
        r.b.end();
        r.b.continue_to(label, &[]);
        let results = r.b.end().unwrap_or_default();
        r.set_all(r.old.results(value), &results);
    }

    fn launch_size(&self, r: &mut Rewriter<'_>, query: Query, axis: usize) -> Value {
        let b = &mut r.b;
        let [count, size, rest] = [0, 1, 2].map(|field| {
            let ty = Ty::holding(8 * u32::from(LAUNCH_FIELDS[field].1));
            let value = b.leaf(Op::Argument(ty), self.first_hidden + 3 * field + axis, ty, Facts::any(ty));
            if field == 2 && self.has_whole_blocks { b.word(0) } else { b.resize(value, Ty::B32, false) }
        });
        match query {
            Query::BlockSize if self.has_whole_blocks => size,
            Query::BlockSize => {
                let callee = self.first_lane + 1 + axis;
                let id = b.call(callee, &r.function.callees[callee], &[])[0];
                let is_whole = b.compare(IntPredicate::Ult, id, count);
                b.select(is_whole, size, rest)
            }
            Query::BlockCount => {
                let has_rest = b.compare_with(IntPredicate::Ne, rest, 0);
                let partial = b.bool_to_int(has_rest, Ty::B32, false);
                b.int(IntOp::Add, count, partial)
            }
            Query::GridSize => {
                let whole = b.int(IntOp::Mul, count, size);
                b.int(IntOp::Add, whole, rest)
            }
        }
    }
}
