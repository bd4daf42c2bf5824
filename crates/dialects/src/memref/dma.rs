//! Copies that run in the background and signal through a tag.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Slot, Type, Values};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::one_index_per_dimension;

ops! {
    /// Its operands are source, target, count and tag, each buffer with its indices, then maybe two strides.
    DmaStart = "memref.dma_start" {
        operands { all: Many(ANY) }
        syntax: " {@dma_start all}",
        verify: verify_start,
    }

    DmaWait = "memref.dma_wait" {
        operands { tag: One(RANKED_MEMREF), indices: Many(INDEX), count: One(INDEX) }
        syntax: "{tag}[{indices}], {count}{attrs} : {type tag}",
        verify: |op: DmaWait<'_>| one_index_per_dimension(*op, op.tag(), op.indices()),
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook { name: "dma_start", parse: parse_start, print: print_start }];

/// The operands as they are written between commas: a buffer with its indices, or one number.
fn parts(op: Op<'_>) -> impl Iterator<Item = Values<'_>> {
    let mut rest = op.operands();
    std::iter::from_fn(move || {
        let length = rest.len().min(1 + rest.get(0)?.ty().rank(op.cx));
        let part = rest.slice(..length);
        rest = rest.slice(length..);
        Some(part)
    })
}

fn parse_start<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    let mut operands = Vec::new();
    let mut buffers = Vec::new();
    p.separated(|p| {
        operands.push(p.operand()?);
        if p.peek() == b'[' {
            buffers.push(operands.len() - 1);
            operands.extend(p.between(b'[', b']', Parser::operands)?);
        }
        Ok(())
    })?;
    p.attr_dict(op)?;
    p.expect(b':')?;
    let written = p.types()?;
    let mut types = vec![Type::INDEX; operands.len()];
    ensure!(written.len() == 3 && buffers.len() == 3, op, "needs three buffers and their types");
    buffers.into_iter().zip(written).for_each(|(position, ty)| types[position] = ty);
    op.add_operands(slots[0], &operands);
    op.add_types(slots[0], &types);
    Ok(())
}

fn print_start<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    p.list(parts(op), |p, part| {
        p.value(part.at(0));
        if part.at(0).ty() != Type::INDEX {
            p.enclosed("[", "]", part.slice(1..).iter(), Printer::value);
        }
    });
    p.attr_dict(op);
    p.text(" : ");
    p.types(op.operands().types().filter(|&ty| ty != Type::INDEX));
}

fn verify_start(op: Op<'_>) -> Result<()> {
    for (position, part) in parts(op).enumerate() {
        let is_buffer = matches!(position, 0 | 1 | 3);
        ensure!(
            !is_buffer || part.at(0).ty().as_memref(op.cx).is_some(),
            op,
            "needs a source, a target and a tag"
        );
        one_index_per_dimension(op, part.at(0), part.slice(1..))?;
        let mut numbers = part.types().skip(is_buffer.into());
        ensure!(numbers.all(|ty| ty == Type::INDEX), op, "needs indices, counts and strides of type 'index'");
    }
    ensure!(matches!(parts(op).count(), 4 | 6), op, "needs three buffers, a count, and two strides or none");
    Ok(())
}
