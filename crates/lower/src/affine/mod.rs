//! Rules for affine. They emit scf, memref, vector and arith in an expansion, and llvm otherwise.

mod control;
mod expressions;

pub use expressions::INDEX_OPS;
use lowtide_dialects::{affine, memref, vector};
use lowtide_ir::def::Alignment;
use lowtide_ir::{AffineMap, Op, OpDef, Result, Types, ValueId, Values};
use lowtide_targets::llvm::Access;

use crate::{Lowering, Outputs, Rule, rules};

/// All but the [`INDEX_OPS`].
pub static AFFINE: &[Rule] = rules![
    affine::Apply => |op: affine::Apply<'_>, out| expressions::results(out, op.map(), op.inputs()),
    affine::Extreme => expressions::extreme_op,
    affine::For => control::for_loop,
    affine::If => control::if_else,
    affine::Parallel => control::parallel,
    affine::Load => load,
    affine::Store => store,
    affine::VectorLoad => vector_load,
    affine::VectorStore => vector_store,
    affine::Prefetch => prefetch,
];

/// The same access as the op `plain`, which takes its subscripts as values.
fn with_plain_subscripts(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    plain: &'static OpDef,
    indices: &[ValueId],
    inputs: Values<'_>,
) -> Outputs {
    let leading = out.values(op.operands().slice(..op.operands().len() - inputs.len()));
    let new = out.op(plain).operands(&leading).operands(indices);
    let new = match op.to::<affine::Prefetch>() {
        Some(hint) => {
            let slot = memref::Prefetch::SLOT;
            new.set(slot.is_write, hint.is_write())
                .set(slot.locality, hint.locality())
                .set(slot.is_data, hint.is_data())
        }
        None => new.set_attr_of::<Alignment>(op.attr_of::<Alignment>()),
    };
    let new = new.finish(&op.results().types().collect::<Types>());
    out.body.results(new).into()
}

/// Expands an access to `plain`, or lowers it with `direct`, which is given the subscripts.
fn access(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    (map, inputs): (&AffineMap, Values<'_>),
    plain: &'static OpDef,
    direct: impl FnOnce(&mut Lowering<'_>, &[ValueId]) -> Result<Outputs>,
) -> Result<Outputs> {
    let indices = expressions::results(out, map, inputs)?;
    if out.emits_llvm() {
        direct(out, &indices)
    } else {
        Ok(with_plain_subscripts(op, out, plain, &indices, inputs))
    }
}

fn load(op: affine::Load<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    access(*op, out, (op.map(), op.inputs()), memref::Load::def(), |out, indices| {
        let ty = out.convert_type(op.result().ty())?;
        let address = out.element_address(op.memref(), indices, true)?;
        Ok([out.load(ty, address, Access { alignment: op.alignment(), nontemporal: false })][..].into())
    })
}

fn store(op: affine::Store<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    access(*op, out, (op.map(), op.inputs()), memref::Store::def(), |out, indices| {
        let value = out.value(op.value());
        let address = out.element_address(op.memref(), indices, true)?;
        out.store(value, address, Access { alignment: op.alignment(), nontemporal: false });
        Ok(Outputs::new())
    })
}

fn vector_load(op: affine::VectorLoad<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    access(*op, out, (op.map(), op.inputs()), vector::Load::def(), |out, indices| {
        Ok([crate::vector::read(
            out,
            op.memref(),
            indices,
            op.result().ty(),
            Access { alignment: op.alignment(), nontemporal: false },
        )?][..]
            .into())
    })
}

fn vector_store(op: affine::VectorStore<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    access(*op, out, (op.map(), op.inputs()), vector::Store::def(), |out, indices| {
        crate::vector::write(
            out,
            op.memref(),
            indices,
            op.value(),
            Access { alignment: op.alignment(), nontemporal: false },
        )
        .map(|()| Outputs::new())
    })
}

/// A prefetch is only a hint, so it may be dropped.
fn prefetch(op: affine::Prefetch<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    access(*op, out, (op.map(), op.inputs()), memref::Prefetch::def(), |_, _| Ok(Outputs::new()))
}
