//! Loads into and out of workgroup memory, and waiting for them.

use lowtide_ir::Result;
use lowtide_ir::def::*;

use super::{
    AddressSpace, GLOBAL_SPACES, WORKGROUP_SPACE, from_rocdl, lanes, one_index_per_dimension, space_of,
    total_width, width,
};

flags! {
    /// The instructions that may be moved across a scheduling barrier.
    Reorderable = Spelling::Bracketed("amdgpu.sched_barrier_opt"), "|" => {
        NONE "none" = 0, PURE "non_mem_non_sideffect" = 1, VECTOR "valu" = 2, SCALAR "salu" = 4, MATRIX "mfma_wmma" = 8,
        MEMORY "all_vmem" = 16, MEMORY_READ "vmem_read" = 32, MEMORY_WRITE "vmem_write" = 64,
        LDS "all_ds" = 128, LDS_READ "ds_read" = 256, LDS_WRITE "ds_write" = 512, TRANSCENDENTAL "transcendental" = 1024,
        // From later releases.
        PURE_RESPELT "non_mem_non_sideeffect" = 1, LDS_DMA "ldsdma" = 2048, ALL "all" = 4095,
    }
}

ops! {
    /// A barrier that orders only the accesses to workgroup memory.
    LdsBarrier = "amdgpu.lds_barrier" {
        syntax: "{attrs}",
    }

    SchedBarrier = "amdgpu.sched_barrier" {
        props { allowed "opts": One(Reorderable) }
        syntax: "allow = {allowed}{attrs}",
        later: &[Later::Converted("opts", Reorderable::KIND, |cx, value| from_rocdl(cx, "opts", Reorderable::DEF, value))],
    }

    /// Waits until no more than the given number of each kind of operation is outstanding.
    CounterWait = "amdgpu.memory_counter_wait" {
        props { load: Maybe(Int32), store: Maybe(Int32), ds: Maybe(Int32), exp: Maybe(Int32), tensor: Maybe(Int32) }
        syntax: "{any}{if load} load({load}){end}{if store} store({store}){end}{if ds} ds({ds}){end}\
                 {if exp} exp({exp}){end}{if tensor} tensor({tensor}){end}{end}{attrs}",
    }

    /// Each lane reads one `piece` from its own source. They land one after another from the wave's target.
    /// Only `rocdl.wait.asyncmark` waits for an asynchronous copy.
    GatherToLds = "amdgpu.gather_to_lds" {
        operands {
            source: One(RANKED_MEMREF), source_indices: Many(INDEX),
            target: One(RANKED_MEMREF), target_indices: Many(INDEX),
        }
        props { piece "transferType": One(AnyType), is_async "async": Flag(Unit) }
        syntax: "{if is_async} async{end} {source}[{source_indices}], {target}[{target_indices}]{attrs} \
                 : {piece}, {type source}, {type target}",
        effects: &[Reads(source), Writes(target)],
        later_props: &[is_async],
        verify: verify_gather,
    }

    /// Reads a tile across the wave, and gives each lane a column of it.
    TransposeLoad = "amdgpu.transpose_load" {
        operands { source: One(RANKED_MEMREF), indices: Many(INDEX) }
        results { result: One(VECTOR) }
        syntax: "{source}[{indices}]{attrs} : {type source} -> {type result}",
        effects: &[Reads(source)],
        verify: verify_transpose,
    }
}

impl GatherToLds<'_> {
    /// The bits that each lane moves.
    pub fn bits(self) -> i64 {
        total_width(self.cx, self.piece())
    }
}

fn verify_gather(op: GatherToLds<'_>) -> Result<()> {
    let cx = op.cx;
    let from = space_of(op.source());
    let target = op.target().ty();
    let is_far = GLOBAL_SPACES.contains(&from) || from == Some(AddressSpace::FatRawBuffer.number());
    ensure!(is_far, op, "needs a source in global memory or in a fat raw buffer");
    ensure!(space_of(op.target()) == WORKGROUP_SPACE, op, "needs a target in workgroup memory");
    ensure!(
        op.source().ty().element(cx) == target.element(cx),
        op,
        "needs one element type in its source and its target"
    );
    let strides = target.as_memref(cx).and_then(|memref| memref.strides_and_offset(cx));
    let is_dense = strides.is_some_and(|(strides, _)| strides.last().is_none_or(|&stride| stride == 1));
    ensure!(is_dense, op, "needs a stride of 1 in the last dimension of its target");
    ensure!(
        [8, 16, 32, 96, 128].contains(&op.bits()),
        op,
        "can move 8, 16, 32, 96 or 128 bits, not {}",
        op.bits()
    );
    one_index_per_dimension(*op, op.source(), op.source_indices())?;
    one_index_per_dimension(*op, op.target(), op.target_indices())
}

fn verify_transpose(op: TransposeLoad<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.result().ty();
    ensure!(space_of(op.source()) == WORKGROUP_SPACE, op, "needs a source in workgroup memory");
    let is_known =
        matches!((width(cx, ty), lanes(cx, ty)), (4 | 6, Some(16)) | (8, Some(8)) | (16, Some(4 | 8)));
    ensure!(
        is_known,
        op,
        "gives 16 elements of 4 or 6 bits, 8 of 8 bits or 4 or 8 of 16 bits, not '{}'",
        ty.show(cx)
    );
    one_index_per_dimension(*op, op.source(), op.indices())
}
