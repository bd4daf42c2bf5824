//! The loop over several counters whose turns are independent.

use lowtide_ir::def::*;
use lowtide_ir::{AffineExpr, AffineMap, Attr, Op, Result, Slot, Traits, Type, Values};
use lowtide_syntax::{Argument, Hook, OpState, Parser, Printer, RegionStyle};

use super::control::YIELDING;
use super::inputs;
use crate::arith::AtomicKind;
use crate::carried;
use crate::numbers::{Numbers, numbers, numbers_attr};

prop_types! {
    /// How many results of a map belong to each counter.
    GroupSizes: Attr = "dense i32 elements", Form::Attribute,
        |cx, attr| attr.as_dense(cx).filter(|dense| dense.ty.element(cx) == Type::I32).and(Some(attr)),
        |_, attr| attr;
}

ops! {
    Parallel = "affine.parallel" {
        operands { inputs: Many(INDEX) }
        props {
            reductions: One(Numbers),
            lower "lowerBoundsMap": One(Map), lower_groups "lowerBoundsGroups": One(GroupSizes),
            upper "upperBoundsMap": One(Map), upper_groups "upperBoundsGroups": One(GroupSizes),
            steps: One(Numbers),
        }
        results { values: Many(ANY) }
        regions { body: One(YIELDING) }
        syntax: " {@affine_parallel reductions lower lower_groups upper upper_groups steps}{attrs}",
        traits: Traits::LOOP.union(Traits::ALLOCATION_SCOPE),
        effects: &[Nested],
        verify: verify_parallel,
    }
}

pub(super) static HOOKS: &[Hook] =
    &[Hook { name: "affine_parallel", parse: parse_parallel, print: print_parallel }];

/// The lower or the upper bounds of all the counters.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub map: &'a AffineMap,
    pub operands: Values<'a>,
    sizes: Attr,
    op: Op<'a>,
}

impl<'a> Bounds<'a> {
    fn sizes(self) -> impl Iterator<Item = i64> + 'a {
        self.sizes.as_dense(self.op.cx).into_iter().flat_map(move |dense| dense.ints(self.op.cx))
    }

    /// For each counter, the expressions whose extreme is its bound.
    pub fn groups(self) -> impl Iterator<Item = &'a [AffineExpr]> {
        let mut rest = &self.map.results[..];
        self.sizes().map_while(move |size| rest.split_off(..usize::try_from(size).ok()?))
    }
}

impl<'a> Parallel<'a> {
    /// The lower bounds, then the upper.
    pub fn bounds(self) -> [Bounds<'a>; 2] {
        let inputs = self.inputs();
        let op = *self;
        let split = self.lower().inputs().min(inputs.len());
        [
            Bounds { map: self.lower(), operands: inputs.slice(..split), sizes: self.lower_groups(), op },
            Bounds { map: self.upper(), operands: inputs.slice(split..), sizes: self.upper_groups(), op },
        ]
    }

    pub fn kinds(self) -> impl Iterator<Item = AtomicKind> {
        numbers(self.cx, self.reductions()).into_iter().map_while(|kind| AtomicKind::from_bits(kind as u64))
    }
}

/// `(0, max(%a, %b))`
fn parse_bounds<'c>(
    p: &mut Parser<'c>,
    op: &mut OpState<'c>,
    keyword: &str,
    map: Prop<Map>,
    groups: Prop<GroupSizes>,
) -> Result<()> {
    let cx = p.cx;
    let mut sizes = Vec::new();
    let (bounds, operands) = p.with_affine_values(|p, expr| {
        let mut results = Vec::new();
        p.list(b'(', b')', |p| {
            let group: Vec<_> =
                if p.eat_keyword(keyword) { p.collect(b'(', b')', &mut *expr)? } else { vec![expr(p)?] };
            sizes.push(cx.int(Type::I32, group.len() as i64));
            results.extend(group);
            Ok(())
        })?;
        Ok(results)
    })?;
    let shape = Some([sizes.len() as i64][..].into());
    let ty = cx.ty(lowtide_ir::TypeData::Tensor(lowtide_ir::TensorType {
        shape,
        element: Type::I32,
        encoding: None,
    }));
    op.set(groups, cx.dense(ty, sizes));
    op.set(map, &bounds);
    op.add_operands(Parallel::SLOT.inputs, &operands);
    Ok(())
}

fn parse_parallel<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = Parallel::SLOT;
    let counters: Vec<_> = p.collect(b'(', b')', |p| Ok(Argument::new(p.value_name()?, Type::INDEX)))?;
    p.expect(b'=')?;
    parse_bounds(p, op, "max", slot.lower, slot.lower_groups)?;
    p.expect_keyword("to")?;
    parse_bounds(p, op, "min", slot.upper, slot.upper_groups)?;
    let steps = if p.eat_keyword("step") {
        p.collect(b'(', b')', Parser::integer::<i64>)?
    } else {
        vec![1; counters.len()]
    };
    op.set_attr(slot.steps, Some(numbers_attr(p.cx, &steps)));
    let kind = |p: &mut Parser<'c>| Ok(p.enum_words(AtomicKind::DEF)? as i64);
    let kinds = if p.eat_keyword("reduce") { p.collect(b'(', b')', kind)? } else { Vec::new() };
    op.set_attr(slot.reductions, Some(numbers_attr(p.cx, &kinds)));
    op.add_types(slot.values, &p.arrow_types()?);
    p.region(op, &counters)
}

fn print_parallel<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = Parallel(op);
    p.enclosed("(", ")", op.body().arguments().iter(), Printer::value);
    for (bounds, (opening, keyword)) in op.bounds().into_iter().zip([(" = (", "max("), (" to (", "min(")]) {
        p.enclosed(opening, ")", bounds.groups(), |p, group| {
            let (open, close) = if group.len() == 1 { ("", "") } else { (keyword, ")") };
            p.enclosed(open, close, group, |p, expr| {
                p.affine_expr_of_values(expr, bounds.map, bounds.operands)
            });
        });
    }
    let steps = numbers(op.cx, op.steps());
    if steps.iter().any(|&step| step != 1) {
        p.enclosed(" step (", ")", steps, Printer::int);
    }
    if !op.values().is_empty() {
        p.enclosed(" reduce (", ")", op.kinds(), |p, kind| p.string(kind.word().as_bytes()));
        carried::print_result_types(p, op.values());
    }
    p.text(" ");
    p.region(op.body(), RegionStyle { arguments: false, terminators: false });
}

fn verify_parallel(op: Parallel<'_>) -> Result<()> {
    let cx = op.cx;
    let counters = op.body().arguments();
    let steps = numbers(op.cx, op.steps());
    ensure!(counters.types().all(|ty| ty == Type::INDEX), op, "needs counters of index type");
    ensure!(steps.len() == counters.len(), op, "has {} counters, but {} steps", counters.len(), steps.len());
    ensure!(steps.iter().all(|&step| step > 0), op, "needs positive steps");
    for bounds in op.bounds() {
        let count = bounds.sizes.as_dense(cx).map_or(0, |dense| dense.count(cx));
        ensure!(count == counters.len(), op, "has {} counters, but {count} bounds", counters.len());
        let is_split = bounds.sizes().all(|size| size > 0)
            && bounds.sizes().sum::<i64>() == bounds.map.results.len() as i64;
        ensure!(is_split, op, "has groups that do not divide up the results of their map");
        inputs::verify(*op, bounds.map, bounds.operands)?;
    }
    let is_paired = op.reductions().len() == op.values().len() && op.kinds().count() == op.values().len();
    ensure!(is_paired, op, "needs one known reduction for each result");
    for (kind, ty) in op.kinds().zip(op.values().types()) {
        let suits = match kind {
            AtomicKind::Assign => true,
            _ if kind.word().ends_with('f') => ty.is_float(cx),
            _ => ty.is_int(cx),
        };
        ensure!(suits, op, "cannot reduce '{}' with \"{}\"", ty.show(cx), kind.word());
    }
    carried::yields_results(*op, op.body())
}
