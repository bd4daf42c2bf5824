//! Simplifications of structured control flow.

use lowtide_dialects::arith::Select;
use lowtide_dialects::scf::{ExecuteRegion, For, If, IndexSwitch, Yield};
use lowtide_ir::{Op, OpId, Region, Types};

use crate::Rewriter;
use crate::rewriter::Ids;

fn only_op(region: Region<'_>) -> Option<Op<'_>> {
    region.terminator().filter(|last| last.previous().is_none())
}

pub fn decide_if(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let branch = rewriter.get(op).to::<If>()?;
    let taken =
        if branch.condition().constant()?.as_bool()? { branch.then_region() } else { branch.else_region() };
    match taken.entry() {
        Some(block) => rewriter.replace_with_block(op, block.id, &[]),
        None => rewriter.replace(op, &[]),
    }
    Some(())
}

/// An `if` that only yields is a select for each result.
pub fn if_to_select(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let branch = rewriter.get(op).to::<If>().filter(|branch| !branch.values().is_empty())?;
    let [if_true, if_false] =
        [only_op(branch.then_region())?, only_op(branch.else_region())?].map(Op::operands);
    let choices: Vec<_> =
        if_true.iter().zip(if_false.ids).map(|(a, &b)| ([branch.condition().id, a.id, b], a.ty())).collect();
    let results: Ids = choices
        .iter()
        .map(|(operands, ty)| rewriter.op(Select::def()).operands(operands).result(*ty))
        .collect();
    rewriter.replace(op, &results);
    Some(())
}

pub fn drop_empty_else(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let branch = rewriter.get(op).to::<If>().filter(|branch| branch.values().is_empty())?;
    let block = only_op(branch.else_region())?.block()?.id;
    rewriter.body.unlink_block(block);
    Some(())
}

pub fn decide_switch(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let switch = rewriter.get(op).to::<IndexSwitch>()?;
    let selector = switch.selector().constant_int()?;
    let case = switch.case_regions().zip(switch.cases()).find(|(_, case)| **case == selector);
    let block = case.map_or(switch.default_region(), |(region, _)| region).entry()?.id;
    rewriter.replace_with_block(op, block, &[]);
    Some(())
}

pub fn inline_region(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let body = rewriter.get(op).to::<ExecuteRegion>().filter(|op| !op.no_inline())?.body();
    let block =
        body.terminator().filter(|last| last.is::<Yield>() && !body.has_several_blocks())?.block()?.id;
    rewriter.replace_with_block(op, block, &[]);
    Some(())
}

/// A loop that turns once is its body, and one that never turns is its initial values.
pub fn unroll_trivial_loop(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let for_op = rewriter.get(op).to::<For>()?;
    let mut values = Ids::from(for_op.inits().ids);
    let number =
        |value: lowtide_ir::Value<'_>| value.constant_int().filter(|&n| n >= 0 || !for_op.unsigned());
    let span = match for_op.lower() == for_op.upper() {
        true => 0,
        false => number(for_op.upper())?.checked_sub(number(for_op.lower())?)?,
    };
    if span <= 0 {
        rewriter.replace(op, &values);
        return Some(());
    }
    let block = for_op.body().entry().filter(|_| number(for_op.step()) >= Some(span))?.id;
    values.insert(0, for_op.lower().id);
    rewriter.replace_with_block(op, block, &values);
    Some(())
}

/// A carried value that each turn hands on as it got it, or sets to what it started as, is not carried.
pub fn drop_unchanging_carried_values(rewriter: &mut Rewriter<'_>, op: OpId) -> Option<()> {
    let for_op = rewriter.get(op).to::<For>()?;
    let end = for_op.body().terminator()?;
    let block = for_op.body().entry()?.id;
    let [inits, carried, yielded] =
        [for_op.inits(), for_op.carried(), end.operands()].map(|values| Ids::from(values.ids));
    let changes = |&index: &usize| yielded[index] != carried[index] && yielded[index] != inits[index];
    let (kept, dropped): (Vec<_>, Vec<_>) = (0..inits.len()).partition(changes);
    if dropped.is_empty() {
        return None;
    }
    let pick = |values: &Ids| kept.iter().map(|&index| values[index]).collect::<Ids>();
    let bounds = Ids::from(&for_op.operands().ids[..3]);
    let region = for_op.body().id;
    let end = end.id;
    let props = for_op.props().to_vec();
    let attrs = for_op.attr_dict();
    let types: Types = pick(&inits).iter().map(|&init| rewriter.type_of(init)).collect();
    for index in dropped {
        rewriter.replace_value(carried[index], inits[index]);
    }
    rewriter.body.retain_arguments(block, |index| index == 0 || changes(&(index - 1)));
    rewriter.body.set_operands(end, &pick(&yielded), &[]);
    let shorter =
        rewriter.op(For::def()).operands(&bounds).operands(&pick(&inits)).props(&props).attrs(attrs);
    let shorter = shorter.regions(&[region]).finish(&types);
    let mut values = inits.clone();
    kept.iter().zip(rewriter.body.results(shorter)).for_each(|(&index, &result)| values[index] = result);
    rewriter.replace(op, &values);
    Some(())
}
