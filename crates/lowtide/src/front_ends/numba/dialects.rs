//! As much of the bufferization, tensor and linalg dialects as numba's reductions use.

use lowtide_ir::def::*;
use lowtide_ir::{Result, Slot, Traits, Type};
use lowtide_syntax::{Dialect, OpState, Parser};

use crate::front_ends::only_read;

pub static DIALECTS: [Dialect; 3] = [
    Dialect { name: "bufferization", is_partial: true, ops: &[bufferization::OPS], ..Dialect::EMPTY },
    Dialect { name: "tensor", is_partial: true, ops: &[tensor::OPS], ..Dialect::EMPTY },
    Dialect {
        name: "linalg",
        is_partial: true,
        ops: &[OPS],
        hooks: &[&[only_read("linalg_reduce", parse_reduce)]],
        ..Dialect::EMPTY
    },
];

pub mod bufferization {
    use lowtide_ir::def::*;

    ops! {
        ToTensor = "bufferization.to_tensor" {
            operands { buffer: One(MEMREF) }
            props { restrict: Flag(Unit), writable: Flag(Unit) }
            results { result: One(ANY) }
            syntax: "{buffer}{if restrict} restrict{end}{if writable} writable{end}{attrs} : {type buffer} to {type result}",
        }

        ToBuffer = "bufferization.to_buffer" {
            operands { tensor: One(ANY) }
            props { read_only: Flag(Unit) }
            results { result: One(MEMREF) }
            syntax: "{tensor}{if read_only} read_only{end}{attrs} : {type tensor} to {type result}",
        }
    }
}

pub mod tensor {
    use lowtide_ir::def::*;

    ops! {
        Splat = "tensor.splat" {
            operands { value: One(ElementOf(result)), sizes: Many(INDEX) }
            results { result: One(ANY) }
            syntax: "{value}{if sizes}[{sizes}]{end}{attrs} : {type result}",
        }

        Extract = "tensor.extract" {
            operands { tensor: One(ANY), indices: Many(INDEX) }
            results { result: One(ElementOf(tensor)) }
            syntax: "{tensor}[{indices}]{attrs} : {type tensor}",
        }

        Dim = "tensor.dim" {
            operands { tensor: One(ANY), index: One(INDEX) }
            results { result: One(INDEX) }
            syntax: "{attrs} {tensor}, {index} : {type tensor}",
        }
    }
}

ops! {
    /// It combines with its region, or else with the op that `short` names.
    Reduce = "linalg.reduce" {
        operands { tensors: Many(ANY) }
        props { dimensions: One(I64Array), short: Maybe(Str), short_attrs: Maybe(Dict) }
        results { values: Many(ANY) }
        regions { combiner: One(AT_MOST_ONE_BLOCK) }
        syntax: "{@linalg_reduce tensors values}",
    }

    Yield = "linalg.yield" {
        operands { values: Many(ANY) }
        syntax: "{attrs}{if values} {values} : {type values}{end}",
        traits: Traits::TERMINATOR,
    }
}

/// `{ arith.addf } ins(%a : T) outs(%b : U) dimensions = [0]`, or the same with a region last in place of the braces.
fn parse_reduce<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    let cx = p.cx;
    let is_short = p.eat(b'{');
    if is_short {
        op.set_attr(Reduce::SLOT.short, Some(cx.string(p.keyword()?)));
        op.set_attr(Reduce::SLOT.short_attrs, (p.peek() == b'{').then(|| p.dict()).transpose()?);
        p.expect(b'}')?;
    }
    for keyword in ["ins", "outs"] {
        p.expect_keyword(keyword)?;
        let (operands, types) =
            p.between(b'(', b')', |p| Ok((p.operands()?, p.expect(b':').and_then(|()| p.types())?)))?;
        op.add_operands(slots[0], &operands);
        op.add_types(slots[0], &types);
        if keyword == "outs" {
            op.add_types(slots[1], &types.into_iter().filter(|ty| !ty.is_memref(cx)).collect::<Vec<_>>());
        }
    }
    p.expect_keyword("dimensions").and_then(|()| p.expect(b'='))?;
    let dimensions: Vec<i64> = p.collect(b'[', b']', Parser::integer::<i64>)?;
    op.set_attr(Reduce::SLOT.dimensions, Some(cx.dense_array(Type::I64, &dimensions)));
    p.attr_dict(op)?;
    if !is_short {
        let arguments: Vec<_> = p.collect(b'(', b')', |p| p.argument(false))?;
        p.region(op, &arguments)?;
    }
    Ok(())
}
