//! The cf dialect: branches between blocks, and assertions.

use lowtide_ir::def::*;
use lowtide_ir::{
    Attr, Block, BlockId, Builder, Dims, Op, OpId, Result, Slot, Traits, Type, ValueId, Values,
};
use lowtide_syntax::{Dialect, Hook, OpState, Parser, Printer};

pub(crate) static DIALECT: Dialect = Dialect { name: "cf", ops: &[OPS], hooks: &[HOOKS], ..Dialect::EMPTY };

prop_types! {
    CaseValues: Attr = "dense integers", Form::Attribute,
        |cx, attr| attr.as_dense(cx).is_some_and(|dense| dense.ty.element(cx).is_int(cx)).then_some(attr),
        |_, attr| attr;
}

ops! {
    Assert = "cf.assert" {
        operands { condition: One(I1) }
        props { message "msg": One(Str) }
        syntax: "{condition}, {message}{attrs}",
    }

    Branch = "cf.br" {
        operands { passed: Many(ANY) }
        successors { target: One(passed) }
        syntax: "{target}{attrs}",
        traits: Traits::TERMINATOR,
        effects: PURE,
    }

    CondBranch = "cf.cond_br" {
        operands { condition: One(I1), true_operands: Many(ANY), false_operands: Many(ANY) }
        props { weights "branch_weights": Maybe(I32Array) }
        successors { if_true: One(true_operands), if_false: One(false_operands) }
        syntax: "{condition}{if weights} weights({weights}){end}, {if_true}, {if_false}{attrs}",
        traits: Traits::TERMINATOR,
        effects: PURE,
        verify: |op: CondBranch<'_>| verify_weights(*op, op.weights()),
    }

    Switch = "cf.switch" {
        operands { flag: One(INT), default_operands: Many(ANY), case_operands: Many(ANY) }
        props { case_values: Maybe(CaseValues), case_operand_segments: One(I32Array) }
        successors {
            default: One(default_operands),
            case_targets: Many(case_operands, case_operand_segments),
        }
        syntax: "{flag} : {type flag}, [{@cf_cases flag case_values case_operand_segments}]{attrs}",
        traits: Traits::TERMINATOR,
        effects: PURE,
        verify: |op: Switch<'_>| verify_cases(*op, op.flag().ty(), op.case_values()),
    }
}

static HOOKS: &[Hook] = &[Hook { name: "cf_cases", parse: parse_cases, print: print_cases }];

impl<'a> Switch<'a> {
    /// Each case but the default: its value as an integer attribute, its block and what that is passed.
    pub fn cases(self) -> impl Iterator<Item = (Attr, Block<'a>, Values<'a>)> {
        let values = self.case_values().and_then(|values| values.as_dense(self.cx));
        let cases = self.branches().skip(1).enumerate();
        cases.filter_map(move |(index, (block, passed))| Some((values?.get(self.cx, index), block, passed)))
    }
}

pub fn branch(b: &mut Builder<'_>, target: BlockId, passed: &[ValueId]) -> OpId {
    b.op(Branch::def()).operands(passed).successors(&[target]).emit()
}

pub fn cond_branch(
    b: &mut Builder<'_>,
    condition: ValueId,
    if_true: (BlockId, &[ValueId]),
    if_false: (BlockId, &[ValueId]),
) -> OpId {
    let op = b.op(CondBranch::def()).operand(condition).operands(if_true.1).operands(if_false.1);
    op.successors(&[if_true.0, if_false.0]).emit()
}

fn parse_cases<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let cx = p.cx;
    let slot = Switch::SLOT;
    let ty = op.types(slot.flag)[0];
    let width = ty.int_width(cx).filter(|&width| width <= lowtide_ir::limits::COMPILED_INTEGER_BITS);
    ensure!(width.is_some(), op, "cannot switch on '{}'", ty.show(cx));
    p.expect_keyword("default")?;
    p.expect(b':')?;
    p.successor(op, slot.default_operands)?;
    let mut values = Vec::new();
    let mut sizes = Dims::new();
    while p.eat(b',') {
        values.push(cx.int(ty, p.wide_integer()?));
        p.expect(b':')?;
        sizes.push(p.successor(op, slot.case_operands)? as i64);
    }
    op.set(slot.case_operand_segments, &sizes);
    if !values.is_empty() {
        op.set(slot.case_values, cx.dense(cx.vector_type(&[values.len() as i64], ty), values));
    }
    Ok(())
}

fn print_cases<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = Switch(op);
    let width = op.flag().ty().int_width(op.cx).unwrap_or(64);
    p.indented(|p| {
        p.newline();
        p.text("default: ");
        p.successor(op.default(), op.default_operands());
        for (value, block, passed) in op.cases() {
            p.text(",");
            p.newline();
            if let Some(value) = value.as_wide_int(op.cx) {
                write!(p, "{}: ", value.clone().wrap(width, false));
            }
            p.successor(block, passed);
        }
    });
    if op.case_values().is_some() {
        p.newline();
    }
}

/// Checks that a branch has a weight for each successor, if it has any.
pub fn verify_weights(op: Op<'_>, weights: Option<&[i64]>) -> Result<()> {
    let Some(weights) = weights.filter(|weights| !weights.is_empty()) else { return Ok(()) };
    let found = weights.len();
    let wanted = op.successors().len();
    ensure!(found == wanted, op, "has {found} branch weights for {wanted} successors");
    ensure!(weights.iter().any(|&weight| weight != 0), op, "needs a branch weight that is not zero");
    Ok(())
}

/// Checks that a switch has a value of its flag's type for each successor after the default.
pub fn verify_cases(op: Op<'_>, flag: Type, values: Option<Attr>) -> Result<()> {
    let cx = op.cx;
    let wanted = op.successors().len() - 1;
    let values = values.and_then(|values| values.as_dense(cx));
    let found = values.map_or(0, |values| values.count(cx));
    ensure!(found == wanted, op, "has {found} case values for {wanted} case destinations");
    let element = values.map_or(flag, |values| values.ty.element(cx));
    ensure!(element == flag, op, "switches on '{}', but has cases of '{}'", flag.show(cx), element.show(cx));
    Ok(())
}
