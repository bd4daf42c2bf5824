//! The values that a map is applied to: how they are written, and which may be dimensions and symbols.

use lowtide_ir::def::*;
use lowtide_ir::{AffineMap, Attr, Op, Result, Slot, Traits, Value, Values};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::{Apply, Delinearize, For, Linearize, Parallel};

pub(super) static HOOKS: &[Hook] = &[
    // `{@applied_map map operands}` is `#map(%i)[%n]`. The map may be a set.
    Hook {
        name: "applied_map",
        parse: |p, op, slots| parse_applied(p, op, slots[0], slots[1]).map(drop),
        print: |p, op, slots| p.list(op.prop(slots[0]), |p, map| print_applied(p, map, op.group(slots[1]))),
    },
    // `{@subscripts map operands}` is `[%i + 1, symbol(%n)]`.
    Hook { name: "subscripts", parse: parse_subscripts, print: print_subscripts },
];

fn map_in(cx: &lowtide_ir::Context, attr: Attr) -> Option<&AffineMap> {
    attr.as_affine_map(cx).or(attr.as_integer_set(cx).map(|set| &set.map))
}

pub(super) fn parse_applied<'c>(
    p: &mut Parser<'c>,
    op: &mut OpState<'c>,
    prop: Slot,
    operands: Slot,
) -> Result<&'c AffineMap> {
    let loc = p.loc();
    let attr = p.prop(op.def.props[prop.index()].kind)?;
    let Some(map) = map_in(p.cx, attr) else { bail!(loc, "expected an affine map") };
    let dims = p.between(b'(', b')', Parser::operands)?;
    let symbols = if p.peek() == b'[' { p.between(b'[', b']', Parser::operands)? } else { Vec::new() };
    let found = (dims.len(), symbols.len());
    let wanted = (map.dims as usize, map.symbols as usize);
    ensure!(found == wanted, op, "needs {} dimension and {} symbol operands for its map", wanted.0, wanted.1);
    op.add_operands(operands, &[dims, symbols].concat());
    op.set_attr(prop, Some(attr));
    Ok(map)
}

pub(super) fn print_applied(p: &mut Printer<'_>, map: Attr, operands: Values<'_>) {
    let dims = map_in(p.cx, map).map_or(0, |map| map.dims as usize);
    p.attr(map);
    p.enclosed("(", ")", operands.iter().take(dims), Printer::value);
    if operands.len() > dims {
        p.enclosed("[", "]", operands.iter().skip(dims), Printer::value);
    }
}

fn parse_subscripts<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    let (map, operands) = p.affine_map_of_values(b'[', b']')?;
    op.set_attr(slots[0], Some(p.cx.affine_map(map)));
    op.add_operands(slots[1], &operands);
    Ok(())
}

fn print_subscripts<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    let map = op.prop(slots[0]).and_then(|map| map.as_affine_map(op.cx));
    p.enclosed("[", "]", map, |p, map| p.affine_map_of_values(map, op.group(slots[1])));
}

/// The value of each result of a map, where its operands are constants.
pub fn constant_results<'a>(map: &'a AffineMap, operands: Values<'a>) -> impl Iterator<Item = Option<i64>> {
    let leaf = move |leaf: &_| operands.get(map.input_position(leaf)?)?.constant_int();
    map.results.iter().map(move |result| result.evaluate(&leaf))
}

/// What a value may be used as. A symbol may also be used as a dimension.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Role {
    Neither,
    Dimension,
    Symbol,
}

/// How many definitions are followed from one operand. Past that it passes, which keeps verification linear.
const SEARCH_STEPS: u32 = 32;

pub(super) fn role(user: Op<'_>, value: Value<'_>) -> Role {
    search_role(user, value, &mut { SEARCH_STEPS })
}

fn search_role(user: Op<'_>, value: Value<'_>, steps: &mut u32) -> Role {
    let holder = value.block().and_then(|block| block.region()?.parent());
    let around_user = std::iter::successors(user.parent(), |op| op.parent());
    let mut inside_scope = around_user.take_while(|op| !op.has(Traits::AFFINE_SCOPE));
    let Some(holder) = holder.filter(|&holder| *steps > 0 && inside_scope.any(|op| op == holder)) else {
        return Role::Symbol;
    };
    *steps -= 1;
    let Some(op) = value.defining_op() else {
        return if holder.is::<For>() || holder.is::<Parallel>() { Role::Dimension } else { Role::Neither };
    };
    if !op.effects().iter().all(|effect| *effect == MayTrap) {
        return Role::Neither;
    }
    // A size of a buffer is fixed once the buffer is made.
    let numbers = op.operands().iter().filter(|operand| !operand.ty().is_memref(op.cx));
    let least = numbers.map(|operand| search_role(user, operand, steps)).min().unwrap_or(Role::Symbol);
    let is_affine = op.is::<Apply>() || op.is::<Linearize>() || op.is::<Delinearize>();
    if least == Role::Dimension && !is_affine { Role::Neither } else { least }
}

pub(super) fn verify_count(op: Op<'_>, map: &AffineMap, operands: Values<'_>) -> Result<()> {
    let found = operands.len();
    let wanted = map.inputs();
    ensure!(found == wanted, op, "has {found} operands for a map of {wanted} dimensions and symbols");
    Ok(())
}

/// Checks that there is an operand for each input of the map, which may play that input's role.
pub(super) fn verify(op: Op<'_>, map: &AffineMap, operands: Values<'_>) -> Result<()> {
    verify_count(op, map, operands)?;
    for (position, operand) in operands.iter().enumerate() {
        let (needed, name) = if position < map.dims as usize {
            (Role::Dimension, "dimension")
        } else {
            (Role::Symbol, "symbol")
        };
        ensure!(role(op, operand) >= needed, op, "operand cannot be used as an affine {name}");
    }
    Ok(())
}
