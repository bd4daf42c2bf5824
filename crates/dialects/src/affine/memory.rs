//! Accesses whose subscripts are the results of a map.

use lowtide_ir::def::*;
use lowtide_ir::{AffineMap, Op, Result, Type, Value, Values};

use super::inputs;
use crate::vector::ROWS;

ops! {
    Load = "affine.load" {
        operands { memref: One(RANKED_MEMREF), inputs: Many(INDEX) }
        props { map: One(Map), alignment: Maybe(Alignment) }
        results { result: One(ElementOf(memref)) }
        syntax: "{memref}{@subscripts map inputs}{attrs} : {type memref}",
        effects: &[Reads(memref)],
        later_props: &[alignment],
        verify: |op: Load<'_>| verify_subscripts(*op, op.memref(), op.map(), op.inputs()),
    }

    Store = "affine.store" {
        operands { value: One(ElementOf(memref)), memref: One(RANKED_MEMREF), inputs: Many(INDEX) }
        props { map: One(Map), alignment: Maybe(Alignment) }
        syntax: "{value}, {memref}{@subscripts map inputs}{attrs} : {type memref}",
        effects: &[Writes(memref)],
        later_props: &[alignment],
        verify: |op: Store<'_>| verify_subscripts(*op, op.memref(), op.map(), op.inputs()),
    }

    VectorLoad = "affine.vector_load" {
        operands { memref: One(RANKED_MEMREF), inputs: Many(INDEX) }
        props { map: One(Map), alignment: Maybe(Alignment) }
        results { result: One(ROWS) }
        syntax: "{memref}{@subscripts map inputs}{attrs} : {type memref}, {type result}",
        effects: &[Reads(memref)],
        later_props: &[alignment],
        verify: |op: VectorLoad<'_>| verify_vector(*op, op.result().ty(), op.memref(), op.map(), op.inputs()),
    }

    VectorStore = "affine.vector_store" {
        operands { value: One(ROWS), memref: One(RANKED_MEMREF), inputs: Many(INDEX) }
        props { map: One(Map), alignment: Maybe(Alignment) }
        syntax: "{value}, {memref}{@subscripts map inputs}{attrs} : {type memref}, {type value}",
        effects: &[Writes(memref)],
        later_props: &[alignment],
        verify: |op: VectorStore<'_>| verify_vector(*op, op.value().ty(), op.memref(), op.map(), op.inputs()),
    }

    Prefetch = "affine.prefetch" {
        operands { memref: One(RANKED_MEMREF), inputs: Many(INDEX) }
        props {
            is_write "isWrite": One(Bool), locality "localityHint": One(Int32), is_data "isDataCache": One(Bool),
            map: One(Map),
        }
        syntax: "{memref}{@subscripts map inputs}, {@read_or_write is_write}, locality<{locality}>, \
                 {@instr_or_data is_data}{attrs} : {type memref}",
        verify: verify_prefetch,
    }
}

fn verify_subscripts(op: Op<'_>, memref: Value<'_>, map: &AffineMap, operands: Values<'_>) -> Result<()> {
    let found = map.results.len();
    let rank = memref.ty().rank(op.cx);
    ensure!(found == rank, op, "has {found} subscripts for a memref of rank {rank}");
    inputs::verify(op, map, operands)
}

fn verify_vector(
    op: Op<'_>,
    vector: Type,
    memref: Value<'_>,
    map: &AffineMap,
    operands: Values<'_>,
) -> Result<()> {
    let is_same = vector.element(op.cx) == memref.ty().element(op.cx);
    ensure!(is_same, op, "needs the same element type in its memref and its vector");
    verify_subscripts(op, memref, map, operands)
}

fn verify_prefetch(op: Prefetch<'_>) -> Result<()> {
    ensure!((0..=3).contains(&op.locality()), op, "needs a locality from 0 to 3");
    verify_subscripts(*op, op.memref(), op.map(), op.inputs())
}
