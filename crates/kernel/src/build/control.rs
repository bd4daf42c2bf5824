//! Opening and closing scopes, and the jumps out of them.

use cranelift_entity::EntityRef;
use lowtide_ir::number::{IntOp, Interval};

use super::{Builder, may_fault};
use crate::body::Region;
use crate::{Body, Facts, Inst, Math, Op, Promises, RegionId, Scope, ScopeId, Ty, Unroll, Value, Values};

/// The most that the arms of an `if` may cost, with its results, for both to be run and the results selected.
const SELECT_BUDGET: usize = 8;

/// An open scope, which a jump may name.
pub type Label = ScopeId;

pub(super) struct Frame {
    pub region: RegionId,
    /// It is a loop's body, and nothing so far could have left that.
    pub is_loop_start: bool,
    /// The kinds of memory that it may write, if it is a loop's body.
    pub may_write: u8,
    /// The conditions that hold only inside it.
    decided: Values,
    /// The values that have tighter bounds inside it, with those that they had before.
    bounded: Vec<(Value, Option<Interval>)>,
    /// The outermost frame that a jump from inside its scope leaves.
    furthest: usize,
}

impl Frame {
    pub fn entry() -> Self {
        Self {
            region: Body::ENTRY,
            is_loop_start: false,
            may_write: 0,
            decided: Values::new(),
            bounded: Vec::new(),
            furthest: usize::MAX,
        }
    }
}

impl Builder {
    /// False after a jump, until a scope that something breaks from ends. Nothing may be built meanwhile.
    pub fn is_reachable(&self) -> bool {
        self.is_reachable
    }

    /// How many scopes are open.
    pub fn nesting(&self) -> usize {
        self.frames.len() - 1
    }

    /// What a condition is at the current place, if that is known.
    #[inline]
    pub fn decide(&self, condition: Value) -> Option<bool> {
        match self.op(condition) {
            Op::Constant(_) | Op::Undefined(_) => Some(self.constant(condition) == Some(1)),
            _ if self.decided.is_empty() => None,
            _ => self.decided.get(&condition).copied(),
        }
    }

    fn learn(&mut self, condition: Value, holds: bool) {
        if self.decide(condition).is_some() {
            return;
        }
        let depth = self.nesting();
        self.decided.insert(condition, holds);
        self.frames[depth].decided.push(condition);
        let [lhs, rhs, _] = self.inst(condition).args;
        if let Op::Compare(predicate) = self.op(condition) {
            let predicate = if holds { predicate } else { super::inverse(predicate) };
            let range = self.range_here(lhs).given(predicate, self.facts(rhs).range);
            self.frames[depth].bounded.push((lhs, self.bounds.insert(lhs, range)));
        }
    }

    /// A value's interval at the current place. Nothing may be built from it, since what is built may be hoisted.
    pub(super) fn range_here(&self, value: Value) -> Interval {
        let own = self.facts(value).range;
        if self.bounds.is_empty() {
            return own;
        }
        let moved = || {
            let [start, distance, _] = self.made_by(value, Op::Int(IntOp::Add))?;
            self.bounds.get(&start)?.apply(IntOp::Add, self.facts(distance).range, self.ty(value).bits())
        };
        self.bounds.get(&value).copied().or_else(moved).unwrap_or(own)
    }

    fn current_scope(&self) -> ScopeId {
        self.owner(self.frames[self.nesting()].region).expect("a scope is open")
    }

    fn open_region(&mut self, scope: ScopeId) {
        let region = self.body.regions.push(Region { insts: Vec::new(), owner: Some(scope) });
        self.body.scopes[scope].regions.push(region);
        self.depths.push(Some(self.frames.len() as u32));
        self.frames.push(Frame { region, ..Frame::entry() });
        self.is_reachable = true;
    }

    fn close_region(&mut self) -> Frame {
        if self.is_reachable {
            self.break_to(self.current_scope(), &[]);
        }
        let frame = self.frames.pop().expect("a scope is open");
        self.depths[frame.region.index()] = None;
        frame.decided.iter().for_each(|condition| _ = self.decided.remove(condition));
        for &(value, before) in frame.bounded.iter().rev() {
            _ = match before {
                Some(range) => self.bounds.insert(value, range),
                None => self.bounds.remove(&value),
            };
        }
        frame
    }

    /// The instruction joins its region when the scope ends, after what has been hoisted out of it.
    fn open(&mut self, op: Op, operands: &[Value]) -> Label {
        let inst = self.body.pooled(op, operands, self.scope_count());
        let inst = self.create(inst, Ty::None, Facts::any(Ty::None), self.frames[self.nesting()].region);
        let scope = self.body.scopes.push(Scope {
            inst,
            regions: Default::default(),
            carried: Vec::new(),
            results: Vec::new(),
            breaks: Values::new(),
            continues: Values::new(),
            writes: 0,
            unroll: Unroll::default(),
        });
        self.open_region(scope);
        scope
    }

    pub fn begin_block(&mut self) -> Label {
        self.open(Op::Block, &[])
    }

    pub fn begin_if(&mut self, condition: Value) -> Label {
        let label = self.open(Op::If, &[condition]);
        self.learn(condition, true);
        label
    }

    /// Goes on to the second arm of an `if`. An arm that has not jumped breaks with no values.
    pub fn otherwise(&mut self) {
        let scope = self.current_scope();
        let first = self.close_region();
        self.open_region(scope);
        let depth = self.nesting();
        self.frames[depth].furthest = first.furthest;
        self.learn(self.operands(self.scope(scope).inst)[0], false);
    }

    /// Gives the values that it carries. `may_write` is as in [`crate::Space::memories`].
    pub fn begin_loop(&mut self, first: &[Value], may_write: u8, unroll: Unroll) -> (Label, Values) {
        self.memory.forget(may_write);
        let label = self.open(Op::Loop, first);
        let depth = self.nesting();
        self.loops.push(depth);
        self.frames[depth].is_loop_start = true;
        self.frames[depth].may_write = may_write;
        let home = self.frames[depth].region;
        let carry = |(position, &start): (usize, &Value)| {
            let inst = Inst { op: Op::Carried, args: [label.index(), 0, position].map(Value::new) };
            self.create(inst, self.ty(start), Facts::any(self.ty(start)), home)
        };
        let carried: Values = first.iter().enumerate().map(carry).collect();
        self.body.scopes[label].carried = carried.to_vec();
        self.body.scopes[label].unroll = unroll;
        (label, carried)
    }

    fn jump(&mut self, op: Op, operands: &[Value], label: Option<Label>) -> Value {
        let depth = self.nesting();
        let open_region =
            |label| self.scope(label).regions.last().and_then(|region| self.depths[region.index()]);
        let target = label.and_then(open_region).unwrap_or(0) as usize;
        self.frames[depth].furthest = self.frames[depth].furthest.min(target);
        self.is_reachable = false;
        self.ordered(op, operands, label.map_or(0, Label::index), &[], depth)
    }

    pub fn break_to(&mut self, label: Label, values: &[Value]) {
        let jump = self.jump(Op::Break, values, Some(label));
        self.body.scopes[label].breaks.push(jump);
    }

    pub fn continue_to(&mut self, label: Label, values: &[Value]) {
        let jump = self.jump(Op::Continue, values, Some(label));
        self.body.scopes[label].continues.push(jump);
    }

    pub fn return_with(&mut self, values: &[Value]) {
        self.jump(Op::Return, values, None);
    }

    pub fn unreachable(&mut self) {
        self.jump(Op::Unreachable, &[], None);
    }

    /// Closes the innermost scope, and gives its results. `None` if nothing breaks from it.
    pub fn end(&mut self) -> Option<Values> {
        let scope = self.current_scope();
        let inst = self.scope(scope).inst;
        let op = self.op(inst);
        if op == Op::If && self.scope(scope).regions.len() == 1 {
            self.otherwise();
        }
        let frame = self.close_region();
        let depth = self.nesting();
        if op == Op::Loop {
            self.loops.pop();
            self.find_unchanged(scope);
        }
        let outer = &mut self.frames[depth];
        outer.furthest = outer.furthest.min(frame.furthest);
        outer.is_loop_start &= frame.furthest > depth;
        let home = outer.region;
        if let Some(around) = self.owner(home) {
            self.body.scopes[around].writes |= self.scope(scope).writes;
        }
        self.is_reachable = !self.scope(scope).breaks.is_empty();

        let Scope { regions, breaks, .. } = self.scope(scope);
        let ends_in_break =
            |region: &RegionId| self.region(*region).last().is_some_and(|last| breaks.contains(last));
        let falls_out = breaks.len() == regions.iter().filter(|region| ends_in_break(region)).count();
        match op {
            Op::Block if falls_out => return self.dissolve(scope, 0),
            Op::If if falls_out && breaks.len() == 2 && self.is_cheap(scope) => {
                return Some(self.replace_by_selects(scope));
            }
            Op::If if falls_out && breaks.len() == 1 => {
                self.learn(self.operands(inst)[0], self.home(breaks[0]) == regions[0]);
            }
            _ => {}
        }
        self.body.regions[home].insts.push(inst);
        let count = self.operands(*self.scope(scope).breaks.first()?).len();
        Some((0..count).map(|position| self.result(scope, position)).collect())
    }

    /// Builds an `if` whose arms both fall out of it, or only the arm that would run.
    pub fn branch(
        &mut self,
        condition: Value,
        if_true: impl FnOnce(&mut Self) -> Values,
        if_false: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        match self.decide(condition) {
            Some(true) => return if_true(self),
            Some(false) => return if_false(self),
            None => {}
        }
        let label = self.begin_if(condition);
        let values = if_true(self);
        self.break_to(label, &values);
        self.otherwise();
        let values = if_false(self);
        self.break_to(label, &values);
        self.end().unwrap_or_default()
    }

    /// Builds a loop that tests at its end. `body` gives whether to go round again, and the values to carry or give.
    pub fn repeat(
        &mut self,
        first: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> (Value, Values),
    ) -> Values {
        let (label, carried) = self.begin_loop(first, u8::MAX, Unroll::Never);
        let (again, values) = body(self, &carried);
        let stops = self.not(again);
        self.begin_if(stops);
        self.break_to(label, &values);
        self.end();
        self.continue_to(label, &values);
        self.end().unwrap_or_default()
    }

    /// Moves a region's instructions to the current place, and gives what its last break passes.
    fn dissolve(&mut self, scope: ScopeId, region: usize) -> Option<Values> {
        let region = self.scope(scope).regions[region];
        let mut insts = std::mem::take(&mut self.body.regions[region].insts);
        let last = insts.pop_if(|last| self.body.scopes[scope].breaks.contains(last));
        let home = self.frames[self.nesting()].region;
        for &value in &insts {
            let parts = usize::from(self.body.info[value.index()].parts);
            self.body.info[value.index()..=value.index() + parts]
                .iter_mut()
                .for_each(|info| info.home = home);
            if self.op(value).opens_scope() {
                for result in &self.body.scopes[self.body.scope_of(value)].results {
                    self.body.info[result.index()].home = home;
                }
            }
        }
        self.body.regions[home].insts.extend(insts);
        last.map(|last| self.operands(last).into())
    }

    fn is_cheap(&self, scope: ScopeId) -> bool {
        let Scope { regions, breaks, .. } = self.scope(scope);
        let cost = |&value: &Value| match self.op(value) {
            Op::Low | Op::High | Op::Pack | Op::ToGeneric(_) | Op::FromGeneric(_) | Op::Break => 0,
            Op::Float(Math::Div | Math::Sqrt, ..) => SELECT_BUDGET + 1,
            op if may_fault(op) || op.arity().is_none() => SELECT_BUDGET + 1,
            _ => 1,
        };
        let [first, second] = [0, 1].map(|arm| self.operands(breaks[arm]));
        let selects = first.iter().zip(second).filter(|(first, second)| first != second).count();
        let insts = regions.iter().flat_map(|&region| self.region(region));
        insts
            .map(cost)
            .try_fold(selects, |sum, cost| Some(sum + cost).filter(|&sum| sum <= SELECT_BUDGET))
            .is_some()
    }

    fn replace_by_selects(&mut self, scope: ScopeId) -> Values {
        let condition = self.operands(self.scope(scope).inst)[0];
        // An arm's promises need not hold where it would not have run.
        for arm in 0..2 {
            for value in &self.body.regions[self.body.scopes[scope].regions[arm]].insts {
                self.body.info[value.index()].promises &= Promises::CONTRACTS;
            }
        }
        let [first, second] = [0, 1].map(|arm| self.dissolve(scope, arm).unwrap_or_default());
        first.into_iter().zip(second).map(|(first, second)| self.select(condition, first, second)).collect()
    }

    fn settled(&self, mut value: Value) -> Value {
        while let Some(&start) = self.unchanged.get(&value) {
            value = start;
        }
        value
    }

    fn find_unchanged(&mut self, scope: ScopeId) {
        for jump in self.scope(scope).continues.clone() {
            for position in 0..self.operands(jump).len() {
                self.body.pooled_operands_mut(jump)[position] = self.settled(self.operands(jump)[position]);
            }
        }
        for position in 0..self.scope(scope).carried.len() {
            let carried = self.scope(scope).carried[position];
            let start = self.operands(self.scope(scope).inst)[position];
            if self.sources(carried).all(|source| source == carried || source == start) {
                self.unchanged.insert(carried, start);
            }
        }
    }

    /// It is made even if it is not needed, so that each position has one.
    fn result(&mut self, scope: ScopeId, position: usize) -> Value {
        let passed = |&jump: &Value| self.settled(self.operands(jump)[position]);
        let sources: Values = self.scope(scope).breaks.iter().map(passed).collect();
        let ty = self.ty(sources[0]);
        let facts =
            sources.iter().map(|&source| self.facts(source)).reduce(Facts::union).unwrap_or(Facts::any(ty));
        let inst = Inst { op: Op::Result, args: [scope.index(), 0, position].map(Value::new) };
        let result = self.create(inst, ty, facts, self.frames[self.nesting()].region);
        self.body.scopes[scope].results.push(result);

        let mut defined = sources.iter().filter(|&&source| !self.is_undefined(source));
        let Some(&first) = defined.next() else { return sources[0] };
        if self.is_visible(first) && defined.clone().all(|&source| source == first) {
            return first;
        }
        // Addresses of one space stay in it, so that what is accessed through the result is too. Words stay words.
        let op = self.op(first);
        let is_widened = |&source: &Value| matches!(self.op(source), Op::Extend { .. } | Op::Constant(_));
        let inner: Values = match op {
            Op::ToGeneric(_) if sources.iter().all(|&source| self.op(source) == op) => {
                sources.iter().map(|&source| self.operands(source)[0]).collect()
            }
            _ if ty == Ty::B64 && facts.fits_i32() && sources.iter().all(is_widened) => {
                sources.iter().map(|&source| self.low(source)).collect()
            }
            _ => return result,
        };
        for (jump, &value) in self.scope(scope).breaks.clone().into_iter().zip(&inner) {
            self.body.pooled_operands_mut(jump)[position] = value;
        }
        let ty = self.ty(inner[0]);
        self.body.info[result.index()].ty = ty;
        self.body.facts[result.index()] =
            inner.iter().fold(self.facts(inner[0]), |facts, &value| facts.union(self.facts(value)));
        if let Op::ToGeneric(space) = op { self.to_generic(space, result) } else { self.extend(result, true) }
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.int_by(IntOp::Xor, value, u64::MAX)
    }
}
