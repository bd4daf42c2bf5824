//! Where a function's instructions are stored: one vector of them, and a tree of regions that puts them in order.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use lowtide_ir::number::sign_extend;
use smallvec::SmallVec;

use crate::{Access, Facts, Op, Ty};

/// An instruction, and the value that it gives.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Value(u32);
entity_impl!(Value, "%");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct RegionId(u32);
entity_impl!(RegionId, "region");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct ScopeId(u32);
entity_impl!(ScopeId, "^");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    /// The operands, or where they start in the pool and their count. The last is otherwise the op's own number.
    pub args: [Value; 3],
}

impl Inst {
    pub(crate) fn constant(ty: Ty, bits: u64) -> Self {
        Self { op: Op::Constant(ty), args: [bits as u32, (bits >> 32) as u32, 0].map(Value) }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
    pub struct Promises: u8 {
        const NO_SIGNED_WRAP = 1;
        const NO_UNSIGNED_WRAP = 2;
        /// It may be fused with another that says so too.
        const CONTRACTS = 4;
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Info {
    pub ty: Ty,
    pub promises: Promises,
    /// How many [`Op::Part`]s follow.
    pub parts: u16,
    pub place: u32,
    pub home: RegionId,
}

#[derive(Default)]
pub(crate) struct Region {
    pub insts: Vec<Value>,
    pub owner: Option<ScopeId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Unroll {
    #[default]
    IfWorthwhile,
    Never,
    Always,
}

/// An `if`, a loop or a block. What is defined inside it leaves only through its breaks.
pub struct Scope {
    /// The instruction that opens it.
    pub inst: Value,
    pub regions: SmallVec<[RegionId; 2]>,
    pub carried: Vec<Value>,
    pub results: Vec<Value>,
    pub breaks: Values,
    pub continues: Values,
    /// The kinds of memory that it may write, as in [`crate::Space::memories`].
    pub writes: u8,
    pub unroll: Unroll,
}

#[derive(Default)]
pub struct Body {
    pub(crate) insts: PrimaryMap<Value, Inst>,
    pub(crate) info: Vec<Info>,
    pub(crate) facts: Vec<Facts>,
    pub(crate) pool: Vec<Value>,
    pub(crate) accesses: Vec<Access>,
    pub(crate) regions: PrimaryMap<RegionId, Region>,
    pub(crate) scopes: PrimaryMap<ScopeId, Scope>,
}

impl Body {
    pub const ENTRY: RegionId = RegionId(0);

    /// One more than the highest value. Many are dead.
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    pub fn scope_count(&self) -> usize {
        self.scopes.len()
    }

    #[inline]
    pub fn inst(&self, value: Value) -> Inst {
        self.insts[value]
    }

    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.insts[value].op
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Ty {
        self.info[value.index()].ty
    }

    #[inline]
    pub fn facts(&self, value: Value) -> Facts {
        self.facts[value.index()]
    }

    pub fn promises(&self, value: Value) -> Promises {
        self.info[value.index()].promises
    }

    /// An index into [`crate::Function::places`].
    pub fn place(&self, value: Value) -> u32 {
        self.info[value.index()].place
    }

    /// The region that a value is defined in.
    pub fn home(&self, value: Value) -> RegionId {
        self.info[value.index()].home
    }

    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        let inst = &self.insts[value];
        match inst.op.arity() {
            Some(count) => &inst.args[..count],
            None => &self.pool[inst.args[0].index()..][..inst.args[1].index()],
        }
    }

    /// Which argument, slot, symbol or callee it is of, or its position among its like.
    pub fn number(&self, value: Value) -> usize {
        self.insts[value].args[2].index()
    }

    pub fn access(&self, value: Value) -> &Access {
        &self.accesses[self.number(value)]
    }

    /// The scope that an instruction opens or jumps to, or that a carried value or a result belongs to.
    pub fn scope_of(&self, value: Value) -> ScopeId {
        let inst = self.insts[value];
        ScopeId(inst.args[if matches!(inst.op, Op::Carried | Op::Result) { 0 } else { 2 }].0)
    }

    pub fn scope(&self, scope: ScopeId) -> &Scope {
        &self.scopes[scope]
    }

    pub fn region(&self, region: RegionId) -> &[Value] {
        &self.regions[region].insts
    }

    pub fn owner(&self, region: RegionId) -> Option<ScopeId> {
        self.regions[region].owner
    }

    /// The values that an instruction gives, unless it opens a scope.
    pub fn results(&self, value: Value) -> impl ExactSizeIterator<Item = Value> + Clone + use<> {
        let Info { ty, parts, .. } = self.info[value.index()];
        let range =
            if ty == Ty::None { value.0 + 1..value.0 + 1 + u32::from(parts) } else { value.0..value.0 + 1 };
        range.map(Value)
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<u64> {
        let Inst { op, args } = self.insts[value];
        matches!(op, Op::Constant(_)).then(|| u64::from(args[1].0) << 32 | u64::from(args[0].0))
    }

    pub fn signed_constant(&self, value: Value) -> Option<i64> {
        Some(sign_extend(self.constant(value)?, self.ty(value).bits()))
    }

    /// The operands, if the value is of this op. Those past its arity mean nothing.
    #[inline]
    pub fn made_by(&self, value: Value, op: Op) -> Option<[Value; 3]> {
        let inst = self.insts[value];
        (inst.op == op).then_some(inst.args)
    }

    /// The operands, if the value is of this op and the second is a constant.
    #[inline]
    pub fn with_constant(&self, value: Value, op: Op) -> Option<(Value, u64)> {
        let [lhs, rhs, _] = self.made_by(value, op)?;
        Some((lhs, self.constant(rhs)?))
    }

    /// Visits each instruction in a region, and then what is inside it.
    pub fn walk(&self, region: RegionId, visit: &mut impl FnMut(Value)) {
        for &value in self.region(region) {
            visit(value);
            if self.op(value).opens_scope() {
                self.scope(self.scope_of(value)).regions.iter().for_each(|&inner| self.walk(inner, visit));
            }
        }
    }

    /// How often each value is an operand.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.value_count()];
        self.walk(Self::ENTRY, &mut |value| {
            self.operands(value).iter().for_each(|operand| counts[operand.index()] += 1)
        });
        counts
    }

    /// Whether a value is defined inside a scope.
    pub fn is_inside(&self, value: Value, scope: ScopeId) -> bool {
        let outer = |&inner: &ScopeId| self.owner(self.home(self.scope(inner).inst));
        std::iter::successors(self.owner(self.home(value)), outer).any(|around| around == scope)
    }

    /// What each break, or each way into a loop, passes for a result or a carried value.
    pub fn sources(&self, value: Value) -> impl Iterator<Item = Value> {
        let scope = self.scope(self.scope_of(value));
        let (first, jumps) = match self.op(value) {
            Op::Carried => (Some(scope.inst), &scope.continues),
            _ => (None, &scope.breaks),
        };
        first
            .into_iter()
            .chain(jumps.iter().copied())
            .map(move |jump| self.operands(jump)[self.number(value)])
    }

    pub(crate) fn add(&mut self, inst: Inst, info: Info, facts: Facts) -> Value {
        self.info.push(info);
        self.facts.push(facts);
        self.insts.push(inst)
    }

    pub(crate) fn pooled(&mut self, op: Op, operands: &[Value], number: usize) -> Inst {
        let args = [self.pool.len(), operands.len(), number].map(Value::new);
        self.pool.extend_from_slice(operands);
        Inst { op, args }
    }

    pub(crate) fn pooled_operands_mut(&mut self, value: Value) -> &mut [Value] {
        let [start, count, _] = self.insts[value].args;
        &mut self.pool[start.index()..][..count.index()]
    }
}

#[test]
fn an_instruction_is_16_bytes() {
    assert_eq!(size_of::<Inst>(), 16);
}
