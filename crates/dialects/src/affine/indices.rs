//! The ops that compute indices.

use lowtide_ir::def::*;
use lowtide_ir::number::IntOp;
use lowtide_ir::{AffineMap, Attr, DYNAMIC, Op, Result, Type, Values};
use lowtide_syntax::Hook;

use super::inputs::{self, Role, constant_results};
use crate::mixed::{self, MixedList};

prop_types! {
    /// A unit attribute that the generic form spells `false` when it is not set.
    SpeltFlag: bool = "a unit attribute or a boolean", Form::Unit,
        |cx, attr| attr.as_bool().or(Unit::read(cx, attr)), |_, set| if set { Attr::UNIT } else { Attr::FALSE };
}

const INDICES: Constraint = Is("an index, or a vector of them", |cx, ty| {
    ty == Type::INDEX || ty.is_vector(cx) && ty.element(cx) == Type::INDEX
});

ops! {
    Apply = "affine.apply" {
        operands { inputs: Many(INDEX) }
        props { map: One(Map) }
        results { result: One(INDEX) }
        syntax: " {@applied_map map inputs}{attrs}",
        effects: PURE,
        verify: verify_apply,
        fold: |op: Apply<'_>| fold_single(*op, op.map()),
    }

    /// The least or the greatest result of a map.
    Extreme: IntOp = [
        MIN = "affine.min", IntOp::MinS;
        MAX = "affine.max", IntOp::MaxS;
    ] {
        operands { inputs: Many(INDEX) }
        props { map: One(Map) }
        results { result: One(INDEX) }
        syntax: " {@applied_map map inputs}{attrs}",
        effects: PURE,
        verify: verify_extreme,
        fold: fold_extreme,
    }

    /// Splits a number into digits. The size of the first digit may be left out, and is never used.
    Delinearize = "affine.delinearize_index" {
        operands { linear: One(SameAs(digits)), dynamic_basis: Many(INDEX) }
        props { static_basis: One(I64Array) }
        results { digits: Many(INDICES) }
        syntax: "{linear} into {@basis dynamic_basis static_basis}{attrs} : {type digits}",
        effects: PURE,
        verify: |op: Delinearize<'_>| verify_basis(*op, op.digits(), op.static_basis(), op.dynamic_basis()),
        fold: |op: Delinearize<'_>| (op.digits().len() == 1).then(|| op.linear().into()),
    }

    /// Joins digits into a number. `disjoint` promises that each is less than its size.
    Linearize = "affine.linearize_index" {
        operands { digits: Many(SameAs(linear)), dynamic_basis: Many(INDEX) }
        props { static_basis: One(I64Array), disjoint: Defaulted(SpeltFlag) }
        results { linear: One(INDICES) }
        syntax: "{if disjoint} disjoint{end} [{digits}] by {@basis dynamic_basis static_basis}{attrs} : {type linear}",
        effects: PURE,
        verify: |op: Linearize<'_>| verify_basis(*op, op.digits(), op.static_basis(), op.dynamic_basis()),
        fold: fold_linearize,
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook {
    name: "basis",
    parse: |p, op, slots| mixed::parse_list(p, op, *b"()", slots[0], slots[1]).map(drop),
    print: |p, op, slots| mixed::print_list(p, "(", ")", mixed::of(op, slots[0], slots[1])),
}];

/// The sizes of all the digits but the first.
fn inner_sizes<'a>(digits: Values<'a>, numbers: &[i64], values: Values<'a>) -> MixedList<'a> {
    let sizes = mixed::zip(numbers, values);
    sizes[usize::from(!sizes.is_empty() && sizes.len() == digits.len())..].into()
}

impl<'a> Delinearize<'a> {
    /// The sizes of all the digits but the first.
    pub fn inner_sizes(self) -> MixedList<'a> {
        inner_sizes(self.digits(), self.static_basis(), self.dynamic_basis())
    }
}

impl<'a> Linearize<'a> {
    /// The sizes of all the digits but the first.
    pub fn inner_sizes(self) -> MixedList<'a> {
        inner_sizes(self.digits(), self.static_basis(), self.dynamic_basis())
    }
}

fn verify_apply(op: Apply<'_>) -> Result<()> {
    inputs::verify_count(*op, op.map(), op.inputs())?;
    ensure!(op.map().results.len() == 1, op, "needs a map with one result");
    let mut symbols = op.inputs().iter().skip(op.map().dims as usize);
    let has_dimension = symbols.any(|symbol| inputs::role(*op, symbol) == Role::Dimension);
    ensure!(!has_dimension, op, "cannot use a dimension as a symbol");
    Ok(())
}

fn verify_extreme(op: Extreme<'_>) -> Result<()> {
    ensure!(!op.map().results.is_empty(), op, "needs at least one result in its map");
    inputs::verify_count(*op, op.map(), op.inputs())
}

fn verify_basis(op: Op<'_>, digits: Values<'_>, numbers: &[i64], values: Values<'_>) -> Result<()> {
    ensure!(digits.types().all(|ty| ty == digits.at(0).ty()), op, "needs indices of one type");
    let digits = digits.len();
    let sizes = numbers.len();
    ensure!(digits == sizes || digits == sizes + 1, op, "has {digits} indices for a basis of {sizes} sizes");
    ensure!(numbers.iter().all(|&size| size > 0 || size == DYNAMIC), op, "needs positive sizes in its basis");
    mixed::verify(op, "basis", sizes, numbers, values)
}

fn fold_single(op: Op<'_>, map: &AffineMap) -> Option<Folded> {
    let [only] = &map.results[..] else { return None };
    match map.input_position(only) {
        Some(position) => op.operands().get(position).map(Folded::from),
        None => Some(op.cx.int(Type::INDEX, constant_results(map, op.operands()).next()??).into()),
    }
}

fn fold_extreme(op: Extreme<'_>) -> Option<Folded> {
    let pick = if *op.row() == IntOp::MinS { i64::min } else { i64::max };
    let extreme = || constant_results(op.map(), op.inputs()).reduce(|a, b| Some(pick(a?, b?)))?;
    fold_single(*op, op.map()).or_else(|| Some(op.cx.int(Type::INDEX, extreme()?).into()))
}

fn fold_linearize(op: Linearize<'_>) -> Option<Folded> {
    if op.digits().len() == 1 {
        return Some(op.digits().at(0).into());
    }
    if op.linear().ty() != Type::INDEX {
        return None;
    }
    let mut digits = op.digits().iter().map(|digit| digit.constant_int());
    let first = digits.next().unwrap_or(Some(0))?;
    let append = |sum: i64, (digit, size): (Option<i64>, mixed::Mixed<'_>)| {
        sum.checked_mul(size.constant()?)?.checked_add(digit?)
    };
    Some(op.cx.int(Type::INDEX, digits.zip(op.inner_sizes()).try_fold(first, append)?).into())
}
