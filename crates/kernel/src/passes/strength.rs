//! Turns long products into sums, for a back end where they take four instructions.
//!
//! A product of a loop's counter is carried round the loop, and one that is a constant step from an earlier one is
//! made from that.

use cranelift_entity::EntityRef;
use lowtide_ir::number::IntOp::{Add, Mul};
use rustc_hash::FxHashMap;

use super::{Pass, Rewriter};
use crate::{Body, Function, Op, RegionId, ScopeId, Ty, Value};

/// Each takes two registers throughout its loop.
const MOST_CARRIED: usize = 6;

/// `(counter + offset) * factor`, where only the counter changes, and by `step`.
#[derive(Clone, Copy)]
struct Product {
    value: Value,
    counter: usize,
    step: Value,
    offset: Option<Value>,
    factor: Value,
}

#[derive(Default)]
struct Reducer {
    /// For each loop, its products, each with the variable that holds it.
    loops: FxHashMap<ScopeId, Vec<(Product, u32)>>,
    /// What each of those products is in the present turn.
    carried: FxHashMap<Value, Value>,
    /// The variables that have yet to step in the loop that has just begun, with their products and steps.
    starting: Vec<(Value, u32, Value)>,
    /// For a base and a factor, the last constant that was added to the base, that product, and its old region.
    latest: FxHashMap<(Value, Value), (i64, Value, RegionId)>,
}

/// Whether it is a product of 64 bits that no product of words gives.
fn is_long_product(body: &Body, value: Value) -> bool {
    let is_short = |&factor: &Value| body.facts(factor).ones >> 32 == 0;
    body.op(value) == Op::Int(Mul) && body.ty(value) == Ty::B64 && !body.operands(value).iter().all(is_short)
}

fn product_in(body: &Body, scope: ScopeId, value: Value) -> Option<Product> {
    let is_fixed = |value: Value| body.constant(value).is_some() || !body.is_inside(value, scope);
    let with_fixed = |value: Value, operation| {
        let [lhs, rhs, _] = body.made_by(value, Op::Int(operation))?;
        [(lhs, rhs), (rhs, lhs)].into_iter().find(|sides| is_fixed(sides.1))
    };
    let (index, factor) = with_fixed(value, Mul)?;
    let (carried, offset) = with_fixed(index, Add).map_or((index, None), |sides| (sides.0, Some(sides.1)));
    let counter = body.scope(scope).carried.iter().position(|&own| own == carried)?;
    let mut sources = body.sources(carried).filter(|&source| !is_fixed(source));
    let (previous, step) = with_fixed(sources.next()?, Add)?;
    // The first source is what the loop starts with, and the second must be its only `continue`.
    (previous == carried && body.sources(carried).count() == 2).then_some(Product {
        value,
        counter,
        step,
        offset,
        factor,
    })
}

impl Reducer {
    fn find(&mut self, body: &Body, region: RegionId, around: Option<ScopeId>, variables: &mut u32) -> bool {
        let mut has_products = false;
        for &value in body.region(region) {
            if body.op(value).opens_scope() {
                let scope = body.scope_of(value);
                let around = if body.op(value) == Op::Loop { Some(scope) } else { around };
                body.scope(scope)
                    .regions
                    .iter()
                    .for_each(|&inner| has_products |= self.find(body, inner, around, variables));
            } else if is_long_product(body, value) {
                has_products = true;
                let Some(scope) =
                    around.filter(|scope| self.loops.get(scope).is_none_or(|own| own.len() < MOST_CARRIED))
                else {
                    continue;
                };
                if let Some(product) = product_in(body, scope, value) {
                    self.loops.entry(scope).or_default().push((product, *variables));
                    *variables += 1;
                }
            }
        }
        has_products
    }

    fn start_loop(&mut self, r: &mut Rewriter<'_>, inst: Value) {
        let scope = r.old.scope_of(inst);
        for &(product, variable) in self.loops.get(&scope).into_iter().flatten() {
            let [mut first, step, factor] =
                [r.old.operands(inst)[product.counter], product.step, product.factor].map(|own| r.get(own));
            if let Some(offset) = product.offset.map(|own| r.get(own)) {
                first = r.b.int(Add, first, offset);
            }
            r.variables[variable as usize] = r.b.int(Mul, first, factor);
            r.assigned[scope.index()].push(variable);
            self.starting.push((product.value, variable, r.b.int(Mul, step, factor)));
        }
    }

    fn make_from_neighbour(&mut self, r: &mut Rewriter<'_>, value: Value) {
        let operands = r.operands(value);
        let home = r.old.home(value);
        let splits = [0, 1].map(|side| r.b.split(operands[side]));
        let side = usize::from(splits[0].1 == 0 || r.b.constant(operands[0]).is_some());
        let (base, constant) = splits[side];
        let factor = operands[1 - side];
        let earlier = [(base, factor), (factor, base)]
            .into_iter()
            .take(1 + usize::from(constant == 0))
            .find_map(|key| Some((key.1, *self.latest.get(&key)?)));
        match earlier.filter(|&(shared, earlier)| earlier.2 == home && r.b.constant(shared).is_none()) {
            Some((shared, (before, product, _))) => {
                let step = r.b.int_by(Mul, shared, constant.wrapping_sub(before) as u64);
                let sum = r.b.int(Add, product, step);
                r.set(value, sum);
            }
            None => r.copy(self, value),
        }
        let product = r.get(value);
        self.latest.insert((base, factor), (constant, product, home));
        self.latest.extend((constant == 0).then_some(((factor, base), (0, product, home))));
    }
}

impl Pass for Reducer {
    fn rewrite(&mut self, r: &mut Rewriter<'_>, value: Value) {
        for (product, variable, step) in self.starting.drain(..) {
            let own = r.variables[variable as usize];
            self.carried.insert(product, own);
            r.variables[variable as usize] = r.b.int(Add, own, step);
        }
        if r.old.op(value) == Op::Loop {
            self.start_loop(r, value);
        }
        match self.carried.get(&value) {
            Some(&own) => r.set(value, own),
            None if is_long_product(r.old, value) => self.make_from_neighbour(r, value),
            None => r.copy(self, value),
        }
    }
}

pub fn reduce_strength(function: &mut Function<'_>) {
    let mut reducer = Reducer::default();
    let mut variables = 0;
    if reducer.find(&function.body, Body::ENTRY, None, &mut variables) {
        let mut rewriter = Rewriter::new(function);
        rewriter.variables = vec![Value::default(); variables as usize];
        function.body = rewriter.run(&mut reducer);
        super::remove_dead_code(function);
    }
}
