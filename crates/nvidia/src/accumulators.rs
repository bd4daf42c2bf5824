//! Keeps each accumulator in one register, through loops and branches.
//!
//! An asynchronous multiply owns its registers until a wait. If one is copied before that, even by a branch that
//! passes it on, ptxas runs all the kernel's multiplies one at a time.

use cranelift_entity::EntityRef;
use lowtide_ir::number::IntOp;
use lowtide_kernel::{Body, Math, Op, RegionId, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The operands of a call that start in a result's register, each with that result.
pub type Ties = FxHashMap<Value, Vec<(Value, Value)>>;

pub struct Accumulators {
    /// Sets of values that can each share a register, since no two of a set are needed at once.
    pub webs: Vec<Vec<Value>>,
    /// The jumps that overwrite such a register while it may be in use, and so must copy only if they are taken.
    pub displacing: FxHashSet<Value>,
}

pub fn accumulators(body: &Body, ties: &Ties) -> Accumulators {
    let mut tied = Vec::new();
    body.walk(Body::ENTRY, &mut |inst| tied.extend(ties.get(&inst).into_iter().flatten().copied()));
    let results = tied.iter().map(|tie| tie.1);
    // It is best if the first value is computed in place too, since a copy would come after the multiply's fence.
    let is_computed = |&value: &Value| !matches!(body.op(value), Op::Constant(_) | Op::Undefined(_));
    let operands = tied.iter().map(|tie| tie.0).filter(is_computed);
    let (found, has_clash) = attempt(body, ties, results.clone().chain(operands.clone()).collect());
    if !has_clash {
        return found;
    }
    let placed: FxHashSet<_> = found.webs.into_iter().flatten().collect();
    attempt(body, ties, results.chain(operands.filter(|value| placed.contains(value))).collect()).0
}

/// The webs of some values that can share a register, and whether any cannot.
fn attempt(body: &Body, ties: &Ties, roots: Vec<Value>) -> (Accumulators, bool) {
    let webs = webs(body, ties, roots);
    let numbers = webs.iter().enumerate().flat_map(|(number, web)| web.iter().map(move |&it| (it, number)));
    let mut trial = Trial {
        body,
        ties,
        web_of: numbers.collect(),
        clashes: vec![false; webs.len()],
        displaced: Vec::new(),
        exits: vec![None; body.scope_count()],
    };
    trial.region(Body::ENTRY, vec![None; webs.len()]);
    let Trial { clashes, displaced, .. } = trial;
    let found = Accumulators {
        webs: webs.into_iter().zip(&clashes).filter_map(|(web, clashes)| (!clashes).then_some(web)).collect(),
        displacing: displaced.into_iter().filter(|&(_, web)| !clashes[web]).map(|(jump, _)| jump).collect(),
    };
    (found, clashes.contains(&true))
}

/// The values that a jump or the start of a loop gives its operands to.
pub fn receivers(body: &Body, inst: Value) -> &[Value] {
    match body.op(inst) {
        Op::Break => &body.scope(body.scope_of(inst)).results,
        Op::Loop | Op::Continue => &body.scope(body.scope_of(inst)).carried,
        _ => &[],
    }
}

/// Each root, with all that it is passed on to and all other roots that lead there.
fn webs(body: &Body, ties: &Ties, roots: Vec<Value>) -> Vec<Vec<Value>> {
    let mut passed_to = FxHashMap::<Value, Vec<Value>>::default();
    body.walk(Body::ENTRY, &mut |inst| {
        let tied = ties.get(&inst).into_iter().flatten().copied();
        let jumped = body.operands(inst).iter().copied().zip(receivers(body, inst).iter().copied());
        tied.chain(jumped).for_each(|(from, to)| passed_to.entry(from).or_default().push(to));
    });
    let mut pending = roots.clone();
    let mut neighbours = FxHashMap::<Value, Vec<Value>>::default();
    while let Some(from) = pending.pop() {
        for to in passed_to.remove(&from).unwrap_or_default() {
            neighbours.entry(from).or_default().push(to);
            neighbours.entry(to).or_default().push(from);
            pending.push(to);
        }
    }
    let web = |root| {
        let mut members = Vec::new();
        let mut pending = vec![root];
        while let Some(value) = pending.pop() {
            if let Some(others) = neighbours.remove(&value) {
                members.push(value);
                pending.extend(others);
            }
        }
        members
    };
    let is_uniform = |web: &Vec<Value>| web.iter().all(|&value| body.ty(value) == body.ty(web[0]));
    roots.into_iter().map(web).filter(|web| !web.is_empty() && is_uniform(web)).collect()
}

/// For each web, the value that its register is known to hold.
type Held = Vec<Option<Value>>;

/// Goes through the body as if each web had one register, to see whether every use finds its value there.
struct Trial<'t> {
    body: &'t Body,
    ties: &'t Ties,
    web_of: FxHashMap<Value, usize>,
    clashes: Vec<bool>,
    /// Each jump that replaces what a web holds, with that web.
    displaced: Vec<(Value, usize)>,
    /// For each scope, what all its breaks so far agree on.
    exits: Vec<Option<Held>>,
}

impl Trial<'_> {
    fn read(&mut self, held: &Held, values: impl IntoIterator<Item = Value>) {
        for value in values {
            if let Some(&web) = self.web_of.get(&value) {
                self.clashes[web] |= held[web] != Some(value);
            }
        }
    }

    /// The values are written at once, so two of them cannot share.
    fn write(&mut self, held: &mut Held, values: impl Iterator<Item = Value> + Clone) {
        for value in values.clone() {
            self.web_of.get(&value).into_iter().for_each(|&web| held[web] = Some(value));
        }
        self.read(held, values);
    }

    fn region(&mut self, region: RegionId, mut held: Held) {
        let body = self.body;
        for &inst in body.region(region) {
            let operands = body.operands(inst);
            self.read(&held, operands.iter().copied());
            for (&operand, receiver) in operands.iter().zip(receivers(body, inst)) {
                let web = self.web_of.get(receiver).filter(|&&web| held[web].is_some_and(|it| it != operand));
                self.displaced.extend(web.map(|&web| (inst, web)));
            }
            self.write(&mut held, receivers(body, inst).iter().copied());
            match body.op(inst) {
                Op::Break => {
                    let agreed = self.exits[body.scope_of(inst).index()].get_or_insert_with(|| held.clone());
                    agreed
                        .iter_mut()
                        .zip(&held)
                        .for_each(|(agreed, own)| _ = agreed.take_if(|it| *own != Some(*it)));
                }
                op if op.opens_scope() => held = self.scope(inst, held),
                Op::Continue => {}
                // Each of these is one instruction.
                Op::Select | Op::Float(Math::Add | Math::Sub | Math::Mul | Math::Fma, ..) => {
                    self.write(&mut held, body.results(inst))
                }
                _ => self.compute(&mut held, inst),
            }
        }
    }

    /// Its text may write a result before it has read all the operands.
    fn compute(&mut self, held: &mut Held, inst: Value) {
        let body = self.body;
        if body.results(inst).any(|result| self.web_of.contains_key(&result)) {
            let mut late = FxHashMap::<Value, isize>::default();
            body.operands(inst).iter().for_each(|&operand| *late.entry(operand).or_default() += 1);
            self.ties.get(&inst).into_iter().flatten().for_each(|tie| *late.entry(tie.0).or_default() -= 1);
            self.write(held, body.results(inst));
            self.read(held, late.into_iter().filter(|&(_, uses)| uses > 0).map(|(operand, _)| operand));
        }
        // One instruction may stand for these and for an operand's, and reads that one's operand here.
        if matches!(body.op(inst), Op::Pack | Op::Extend { .. } | Op::Int(IntOp::Mul | IntOp::Shl)) {
            let is_fused = |&&inner: &&Value| {
                matches!(body.op(inner), Op::Convert { .. } | Op::Extend { .. } | Op::Int(IntOp::Shl))
            };
            self.read(
                held,
                body.operands(inst).iter().filter(is_fused).map(|&inner| body.operands(inner)[0]),
            );
        }
    }

    fn scope(&mut self, inst: Value, mut held: Held) -> Held {
        let body = self.body;
        let id = body.scope_of(inst);
        let scope = body.scope(id);
        if body.op(inst) == Op::Loop {
            // An earlier turn may have overwritten these.
            body.walk(scope.regions[0], &mut |inner| {
                // A jump out of the loop has no turn after it.
                let leaves = matches!(body.op(inner), Op::Break | Op::Continue) && {
                    let target = body.scope_of(inner);
                    if target == id {
                        body.op(inner) == Op::Break
                    } else {
                        !body.is_inside(body.scope(target).inst, id)
                    }
                };
                let passed = receivers(body, inner).iter().copied().filter(|_| !leaves);
                for value in body.results(inner).chain(passed) {
                    self.web_of.get(&value).into_iter().for_each(|&web| held[web] = None);
                }
            });
            self.write(&mut held, scope.carried.iter().copied());
        }
        scope.regions.iter().for_each(|&region| self.region(region, held.clone()));
        self.exits[id.index()].take().unwrap_or(held)
    }
}
