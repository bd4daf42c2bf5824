//! As much of IREE's stream, hal and flow dialects as Wave prints.

use lowtide_ir::def::*;
use lowtide_ir::{Result, Slot, Traits, Type, Types, bail};
use lowtide_syntax::{Dialect, OpState, Parser};

use crate::front_ends::only_read;

pub static DIALECTS: [Dialect; 3] = [
    Dialect { name: "stream", is_partial: true, ops: &[OPS], hooks: &[HOOKS], ..Dialect::EMPTY },
    Dialect { name: "hal", is_partial: true, ops: &[hal::OPS], ..Dialect::EMPTY },
    Dialect { name: "flow", is_partial: true, ops: &[flow::OPS], ..Dialect::EMPTY },
];

static HOOKS: &[lowtide_syntax::Hook] = &[
    only_read("iree_workgroups", parse_workgroups),
    only_read("iree_sizes", |p, _, _| skip_sizes(p)),
    only_read("iree_conversion", parse_conversion),
    only_read("iree_dimension", parse_dimension),
    only_read("iree_barrier", parse_barrier),
    only_read("iree_dispatch", parse_dispatch),
];

ops! {
    Executable = "stream.executable" {
        props { sym_name: One(SymbolName), sym_visibility: Maybe(SymbolVisibility) }
        regions { body: One(MODULE_BODY) }
        syntax: "{@visibility sym_visibility} {sym_name}{attributes} {body}",
        traits: Traits::ISOLATED.union(Traits::SYMBOL).union(Traits::SYMBOL_TABLE),
    }

    End = "stream.executable.end" {
        syntax: "{attrs}",
    }

    /// Its region works out the grid, which is the host's business.
    Export = "stream.executable.export" {
        props { function "function_ref": One(FlatSymbol), sym_name: Maybe(Str), sym_visibility: Maybe(SymbolVisibility) }
        regions { grid: One(ANY_BLOCKS) }
        syntax: "{@visibility sym_visibility} {function}{@iree_workgroups}",
        traits: Traits::ISOLATED,
    }

    Return = "stream.return" {
        operands { values: Many(ANY) }
        syntax: "{attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR,
    }

    Subspan = "stream.binding.subspan" {
        operands { binding: One(ANY), offset: One(INDEX), sizes: Many(INDEX) }
        results { result: One(ANY) }
        syntax: "{binding}[{offset}]{attrs} : {type binding} -> {type result}{@iree_sizes}",
    }

    WorkgroupId = "stream.dispatch.workgroup.id" {
        props { dimension: One(Int64) }
        results { result: One(INDEX) }
        syntax: "[{dimension}]{attrs} : {type result}",
    }
}

// Host code is left aside, so of these ops only the types of the results are kept.
mod hal {
    use lowtide_ir::def::*;

    ops! {
        Import = "hal.tensor.import" {
            operands { inputs: Many(ANY) }
            results { values: Many(ANY) }
            syntax: "{@iree_conversion values}",
        }

        Export = "hal.tensor.export" {
            operands { inputs: Many(ANY) }
            results { values: Many(ANY) }
            syntax: "{@iree_conversion values}",
        }

        Barrier = "hal.tensor.barrier" {
            operands { inputs: Many(ANY) }
            results { values: Many(ANY) }
            syntax: "{@iree_barrier values}",
        }

        Dimension = "hal.buffer_view.dim" {
            operands { inputs: Many(ANY) }
            results { values: Many(ANY) }
            syntax: "{@iree_dimension values}",
        }
    }
}

mod flow {
    use lowtide_ir::def::*;

    ops! {
        Dispatch = "flow.dispatch" {
            operands { inputs: Many(ANY) }
            results { values: Many(ANY) }
            syntax: "{@iree_dispatch values}",
        }
    }
}

/// `as("name") workgroups(%n: index) -> (index, index, index) {...}`, of which each part may be missing.
fn parse_workgroups<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    if p.eat_keyword("as") {
        p.between(b'(', b')', Parser::string)?;
    }
    if p.eat_keyword("workgroups") {
        let arguments: Vec<_> = p.collect(b'(', b')', |p| p.argument(false))?;
        p.arrow_types()?;
        p.region(op, &arguments)?;
    }
    p.keyword_attr_dict(op)
}

/// The `{%m, %n}` after a type with dynamic sizes.
fn skip_sizes(p: &mut Parser<'_>) -> Result<()> {
    if p.peek() == b'{' && p.peek_at(1) == b'%' {
        p.list(b'{', b'}', |p| p.operand().map(drop))?;
    }
    Ok(())
}

fn sized_type(p: &mut Parser<'_>) -> Result<Type> {
    let ty = p.ty()?;
    skip_sizes(p).map(|()| ty)
}

/// `wait(%fence) => %view "name" : !hal.buffer_view -> tensor<?xf32>{%n}`, or the other way round.
fn parse_conversion<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    if p.eat_keyword("wait") {
        p.between(b'(', b')', Parser::operand)?;
        p.expect_str("=>")?;
    }
    p.operand()?;
    if p.peek() == b'"' {
        p.string()?;
    }
    p.expect(b':')?;
    sized_type(p)?;
    p.expect_str("->")?;
    op.add_types(slots[0], &[sized_type(p)?]);
    Ok(())
}

/// `<%view : !hal.buffer_view>[0] : index`
fn parse_dimension<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    p.between(b'<', b'>', |p| p.operand().and_then(|_| p.colon_type()))?;
    p.between(b'[', b']', Parser::integer::<u32>)?;
    op.add_types(slots[0], &[p.colon_type()?]);
    Ok(())
}

/// `join(%a, %b : tensor<4xf32>, tensor<4xf32>) => %fence : !hal.fence`
fn parse_barrier<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    p.expect_keyword("join")?;
    let types = p.between(b'(', b')', |p| {
        p.operands()?;
        if p.eat(b':') { p.types() } else { Ok(Types::new()) }
    })?;
    op.add_types(slots[0], &types);
    p.expect_str("=>")?;
    p.operand().and_then(|_| p.colon_type()).map(drop)
}

/// `@module::@kernel[%n](%a, %b) : (tensor<?xf32>{%n}, f32) -> %a{%n}`. A result is a type, or an argument.
fn parse_dispatch<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    p.symbol_path()?;
    if p.peek() == b'[' {
        p.list(b'[', b']', |p| p.operand().map(drop))?;
    }
    let given: Vec<_> = p.collect(b'(', b')', Parser::operand)?;
    p.attr_dict(op)?;
    p.expect(b':')?;
    let types: Vec<_> = p.collect(b'(', b')', sized_type)?;
    p.expect_str("->")?;
    let result = |p: &mut Parser<'c>| {
        if p.peek() != b'%' {
            return sized_type(p);
        }
        let tied = p.operand()?;
        if p.eat_keyword("as") {
            return sized_type(p);
        }
        let found = given.iter().zip(&types).find(|(argument, _)| argument.is_same(tied));
        let Some((_, &ty)) = found else { bail!(tied.loc(), "this is no argument of the dispatch") };
        skip_sizes(p).map(|()| ty)
    };
    let results: Vec<_> = if p.peek() == b'(' { p.collect(b'(', b')', result)? } else { vec![result(p)?] };
    op.add_types(slots[0], &results);
    Ok(())
}
