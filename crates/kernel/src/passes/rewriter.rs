//! Builds a body again, with a pass stepping in where it has something better.

use cranelift_entity::EntityRef;

use crate::{Body, Builder, Function, Label, Op, RegionId, ScopeId, Value, Values};

pub trait Pass: Sized {
    /// Builds what stands for an instruction. [`Rewriter::copy`] is for those that it leaves alone.
    fn rewrite(&mut self, r: &mut Rewriter<'_>, value: Value);
}

/// What the jumps to an old scope become.
#[derive(Clone, Copy, Default)]
pub struct Targets {
    pub breaks: Option<Label>,
    pub continues: Option<Label>,
    /// The loop is being unrolled, so a `continue` breaks from this turn.
    pub is_unrolled: bool,
}

pub struct Rewriter<'f> {
    pub function: &'f Function<'f>,
    pub old: &'f Body,
    pub b: Builder,
    values: Vec<Value>,
    pub(crate) targets: Vec<Targets>,
    /// Whether what was known of an old value holds of the new one. In one turn of a loop, it may rest on that turn
    /// being reached.
    pub(crate) keeps_facts: bool,
    /// Values that the pass keeps in SSA form, and for each old scope, those that are assigned inside it.
    pub(crate) variables: Vec<Value>,
    pub(crate) assigned: Vec<Vec<u32>>,
}

impl<'f> Rewriter<'f> {
    pub fn new(function: &'f Function<'f>) -> Self {
        let old = &function.body;
        Self {
            function,
            old,
            b: Builder::new(function.chip, old.value_count()),
            values: vec![Value::default(); old.value_count()],
            targets: vec![Targets::default(); old.scope_count()],
            keeps_facts: true,
            variables: Vec::new(),
            assigned: vec![Vec::new(); old.scope_count()],
        }
    }

    pub fn run(mut self, pass: &mut impl Pass) -> Body {
        self.region(pass, Body::ENTRY);
        self.b.finish()
    }

    /// What an old value has become.
    #[inline]
    pub fn get(&mut self, old: Value) -> Value {
        match self.old.op(old) {
            Op::Constant(ty) => self.b.bits(ty, self.old.constant(old).unwrap_or(0)),
            Op::Undefined(ty) => self.b.undefined(ty),
            _ => self.values[old.index()],
        }
    }

    pub fn operands(&mut self, old: Value) -> Values {
        self.old.operands(old).iter().map(|&operand| self.get(operand)).collect()
    }

    #[inline]
    pub fn set(&mut self, old: Value, new: Value) {
        self.values[old.index()] = new;
    }

    pub fn set_all(&mut self, old: impl IntoIterator<Item = Value>, new: &[Value]) {
        old.into_iter().zip(new).for_each(|(old, &new)| self.set(old, new));
    }

    pub fn region(&mut self, pass: &mut impl Pass, region: RegionId) {
        self.insts(pass, self.old.region(region));
    }

    pub fn insts(&mut self, pass: &mut impl Pass, insts: &[Value]) {
        for &value in insts {
            if !self.b.is_reachable() {
                break;
            }
            self.b.place = self.old.place(value);
            pass.rewrite(self, value);
        }
    }

    pub fn copy(&mut self, pass: &mut impl Pass, value: Value) {
        let old = self.old;
        let inst = old.inst(value);
        match inst.op.arity() {
            Some(0) => {
                let leaf = self.b.leaf(inst.op, old.number(value), old.ty(value), old.facts(value));
                self.set(value, leaf);
            }
            Some(count) => {
                let mut operands = inst.args;
                operands[..count].iter_mut().for_each(|operand| *operand = self.get(*operand));
                let new = self.b.apply(inst.op, operands, old.promises(value));
                // The facts of a remainder or a quotient do not follow from the instructions that compute it.
                let is_sharper = self.keeps_facts
                    && matches!(inst.op, Op::Int(_))
                    && self.b.facts(new) != old.facts(value);
                let new = if is_sharper { self.b.assume(new, old.facts(value)) } else { new };
                self.set(value, new);
            }
            None if inst.op.opens_scope() => self.scope(pass, old.scope_of(value)),
            None => {
                let operands = self.operands(value);
                self.copy_with(value, &operands);
            }
        }
    }

    /// Copies an access, a call or a jump, with these operands.
    pub fn copy_with(&mut self, value: Value, operands: &[Value]) {
        let old = self.old;
        let b = &mut self.b;
        match old.op(value) {
            Op::Load => {
                let results = b.load(operands[0], *old.access(value));
                self.set_all(old.results(value), &results);
            }
            Op::Store => b.store(operands[0], &operands[1..], *old.access(value)),
            Op::Fence => b.fence(*old.access(value)),
            Op::Call => {
                let results = b.call(old.number(value), &self.function.callees[old.number(value)], operands);
                for (from, to) in old.results(value).zip(results) {
                    let to = self.b.assume(to, old.facts(from));
                    self.set(from, to);
                }
            }
            Op::Return => b.return_with(operands),
            Op::Unreachable => b.unreachable(),
            op @ (Op::Break | Op::Continue) => {
                let scope = old.scope_of(value);
                let passed = self.with_variables(scope, operands);
                match self.targets[scope.index()] {
                    Targets { breaks: Some(label), .. } if op == Op::Break => self.b.break_to(label, &passed),
                    Targets { continues: Some(label), is_unrolled: true, .. } => {
                        self.b.break_to(label, &passed)
                    }
                    Targets { continues: Some(label), .. } => self.b.continue_to(label, &passed),
                    _ => unreachable!("a jump's scope is open"),
                }
            }
            op => {
                let result = b.update(op, operands[0], &operands[1..], *old.access(value));
                self.set(value, result);
            }
        }
    }

    fn with_variables(&self, scope: ScopeId, values: &[Value]) -> Values {
        let variables =
            self.assigned[scope.index()].iter().map(|&variable| self.variables[variable as usize]);
        values.iter().copied().chain(variables).collect()
    }

    /// Gives these old values the first of the new, and the scope's variables the rest.
    pub(crate) fn receive(&mut self, scope: ScopeId, old: &[Value], new: &[Value]) {
        self.set_all(old.iter().copied(), new);
        for (&variable, &value) in self.assigned[scope.index()].iter().zip(&new[old.len()..]) {
            self.variables[variable as usize] = value;
        }
    }

    /// Ends the new scope that stands for an old one.
    pub(crate) fn end(&mut self, scope: ScopeId) {
        self.b.place = self.old.place(self.old.scope(scope).inst);
        if let Some(results) = self.b.end() {
            self.receive(scope, &self.old.scope(scope).results, &results);
        }
    }

    fn scope(&mut self, pass: &mut impl Pass, id: ScopeId) {
        let scope = self.old.scope(id);
        let operands = self.operands(scope.inst);
        let op = self.old.op(scope.inst);
        let decided =
            operands.first().filter(|_| op == Op::If).and_then(|&condition| self.b.decide(condition));
        if op == Op::Loop {
            let first = self.with_variables(id, &operands);
            let (label, carried) = self.b.begin_loop(&first, scope.writes, scope.unroll);
            self.targets[id.index()] =
                Targets { breaks: Some(label), continues: Some(label), is_unrolled: false };
            for (&old, &new) in scope.carried.iter().zip(&carried).filter(|_| self.keeps_facts) {
                self.b.assume(new, self.old.facts(old));
            }
            self.receive(id, &scope.carried, &carried);
            self.region(pass, scope.regions[0]);
        } else if op == Op::Block || decided.is_some() {
            self.targets[id.index()].breaks = Some(self.b.begin_block());
            self.region(pass, scope.regions[usize::from(decided == Some(false))]);
        } else {
            let before = self.with_variables(id, &[]);
            self.targets[id.index()].breaks = Some(self.b.begin_if(operands[0]));
            self.region(pass, scope.regions[0]);
            self.b.otherwise();
            self.receive(id, &[], &before);
            self.region(pass, scope.regions[1]);
        }
        self.end(id);
    }
}
