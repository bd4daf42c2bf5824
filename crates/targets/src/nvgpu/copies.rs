//! Ampere's asynchronous copies from global to shared memory.

use lowtide_ir::Result;
use lowtide_ir::def::*;

use super::types::COPY_TOKEN;
use super::{require_indices, require_shared};

ops! {
    /// Writes `count` elements. If `read` is given, only so many come from the source, and the rest are zeros.
    AsyncCopy = "nvgpu.device_async_copy" {
        operands {
            target: One(RANKED_MEMREF), target_indices: Many(INDEX), source: One(RANKED_MEMREF),
            source_indices: Many(INDEX), read: Maybe(INDEX),
        }
        props { count "dstElements": One(Index), bypass_l1 "bypassL1": Flag(Unit) }
        results { token: One(COPY_TOKEN) }
        syntax: "{source}[{source_indices}], {target}[{target_indices}], {count}{if read}, {read}{end}{attrs} \
                 : {type source} to {type target}",
        effects: &[Reads(source), Writes(target)],
        verify: verify_copy,
    }

    CommitCopies = "nvgpu.device_async_create_group" {
        operands { copies: Many(COPY_TOKEN) }
        results { token: One(COPY_TOKEN) }
        syntax: "{copies}{attrs}",
    }

    /// Waits until at most `pending` groups are unfinished.
    WaitForCopies = "nvgpu.device_async_wait" {
        operands { token: One(COPY_TOKEN) }
        props { pending "numGroups": Maybe(Int32) }
        syntax: "{token}{attrs}",
    }
}

impl AsyncCopy<'_> {
    pub fn element_bits(self) -> i64 {
        self.target().ty().element(self.cx).bit_width(self.cx).map_or(0, i64::from)
    }

    pub fn bytes(self) -> i64 {
        self.count().saturating_mul(self.element_bits()) / 8
    }
}

fn verify_copy(op: AsyncCopy<'_>) -> Result<()> {
    let cx = op.cx;
    let source = op.source().ty();
    let target = op.target().ty();
    for ty in [source, target] {
        let layout = ty.as_memref(cx).and_then(|memref| memref.strides_and_offset(cx));
        let is_dense = layout.is_some_and(|(strides, _)| strides.last().is_none_or(|&stride| stride == 1));
        ensure!(is_dense, op, "needs a stride of 1 in the last dimension of '{}'", ty.show(cx));
    }
    require_shared(*op, target)?;
    ensure!(source.element(cx) == target.element(cx), op, "needs one element type in both memrefs");
    require_indices(*op, op.source(), op.source_indices())?;
    require_indices(*op, op.target(), op.target_indices())?;
    ensure!(matches!(op.bytes(), 4 | 8 | 16), op, "copies 4, 8 or 16 bytes of numbers, not {}", op.bytes());
    ensure!(!op.bypass_l1() || op.bytes() == 16, op, "can only have 'bypassL1' on a copy of 16 bytes");
    Ok(())
}
