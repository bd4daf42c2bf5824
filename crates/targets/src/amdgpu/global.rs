//! The reads of global memory that came with gfx12: prefetches, transposing loads and asynchronous copies.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Value, Values};

use super::{GLOBAL_SPACES, WORKGROUP_SPACE, lanes, one_index_per_dimension, space_of, total_width, width};

enums! {
    /// How far out the cache is, numbered as in an instruction's `scope` field.
    CacheScope = Spelling::Bare("amdgpu.cache_scope") => {
        Workgroup "WGP", ShaderEngine "SE", Device "DEV", System "SYS",
    }

    /// How long the caches keep a line, numbered as in the `th` field. A pair is for the near and the far caches.
    TemporalHint = Spelling::Bare("amdgpu.load_temporal_hint") => {
        Regular "RT", NonTemporal "NT", HighPriority "HT", LastUse "LU",
        NonTemporalRegular "NT_RT", RegularNonTemporal "RT_NT", NonTemporalHighPriority "NT_HT",
    }
}

ops! {
    /// Only a speculative prefetch may be out of bounds.
    Prefetch = "amdgpu.global_prefetch" {
        operands { source: One(RANKED_MEMREF), indices: Many(I64) }
        props { hint "temporalHint": One(TemporalHint), scope "cacheScope": One(CacheScope), speculative: Flag(Unit) }
        syntax: "{source}[{indices}] {hint} {scope}{if speculative} speculative{end}{attrs} : {type source}",
        later: &[Later::New],
        verify: verify_prefetch,
    }

    /// Reads a tile across the wave, and gives each lane a row of its transpose.
    GlobalTransposeLoad = "amdgpu.global_transpose_load" {
        operands { source: One(RANKED_MEMREF), indices: Many(INDEX) }
        results { result: One(VECTOR) }
        syntax: "{source}[{indices}]{attrs} : {type source} -> {type result}",
        effects: &[Reads(source)],
        later: &[Later::New],
        verify: verify_transpose,
    }

    /// Each lane copies one `piece` to its own target. A lane whose mask is false reads, but does not write.
    AsyncLoadToLds = "amdgpu.global_load_async_to_lds" {
        operands {
            source: One(RANKED_MEMREF), source_indices: Many(INDEX),
            target: One(RANKED_MEMREF), target_indices: Many(INDEX), mask: Maybe(I1),
        }
        props { piece "transferType": One(AnyType) }
        syntax: "{source}[{source_indices}], {target}[{target_indices}]{if mask}, {mask}{end}{attrs} \
                 : {piece}, {type source}, {type target}",
        effects: &[Reads(source), Writes(target)],
        later: &[Later::New],
        verify: verify_async_load,
    }
}

impl AsyncLoadToLds<'_> {
    /// The bits that each lane moves.
    pub fn bits(self) -> i64 {
        total_width(self.cx, self.piece())
    }
}

fn verify_source(op: Op<'_>, source: Value<'_>, indices: Values<'_>) -> Result<()> {
    ensure!(GLOBAL_SPACES.contains(&space_of(source)), op, "needs a source in global memory");
    one_index_per_dimension(op, source, indices)
}

fn verify_prefetch(op: Prefetch<'_>) -> Result<()> {
    let hint = op.hint().word();
    match op.hint() {
        TemporalHint::Regular | TemporalHint::HighPriority => {}
        TemporalHint::NonTemporal | TemporalHint::LastUse => bail!(op, "cannot have the hint {hint}"),
        _ => ensure!(op.speculative(), op, "must be speculative to have the hint {hint}"),
    }
    ensure!(
        !op.speculative() || op.scope() != CacheScope::Workgroup,
        op,
        "cannot be speculative in the scope WGP"
    );
    verify_source(*op, op.source(), op.indices())
}

fn verify_transpose(op: GlobalTransposeLoad<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.result().ty();
    let is_known = matches!((width(cx, ty), lanes(cx, ty)), (4 | 6, Some(16)) | (8 | 16, Some(8)));
    ensure!(is_known, op, "gives 16 elements of 4 or 6 bits, or 8 of 8 or 16 bits, not '{}'", ty.show(cx));
    verify_source(*op, op.source(), op.indices())
}

fn verify_async_load(op: AsyncLoadToLds<'_>) -> Result<()> {
    ensure!(space_of(op.target()) == WORKGROUP_SPACE, op, "needs a target in workgroup memory");
    let is_same = op.source().ty().element(op.cx) == op.target().ty().element(op.cx);
    ensure!(is_same, op, "needs one element type in its source and its target");
    ensure!([8, 32, 64, 128].contains(&op.bits()), op, "can move 8, 32, 64 or 128 bits, not {}", op.bits());
    verify_source(*op, op.source(), op.source_indices())?;
    one_index_per_dimension(*op, op.target(), op.target_indices())
}
