//! Kernels and device functions, and the memory that is attributed to them.

use lowtide_dialects::{function, gpu};
use lowtide_ir::number::CastOp;
use lowtide_ir::{Result, Type, Value, ValueId};
use lowtide_targets::llvm::{self, Linkage};

use super::KnownSize;
use crate::emit::{Extent, WIDEST_ALIGNMENT};
use crate::memref::descriptor::Layout;
use crate::memref::static_length;
use crate::standard::func::{Definition, define};
use crate::target::Launch;
use crate::types::WORKGROUP_SPACE;
use crate::{Lowering, Outputs};

pub fn func(op: gpu::Func<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let cx = op.cx;
    let mut attrs: Vec<_> = op.attrs().to_vec();
    for size in [KnownSize::BLOCK, KnownSize::GRID, KnownSize::CLUSTER] {
        attrs.extend(op.prop(size.slot).map(|value| (cx.name(size.attribute), value)));
    }
    if gpu::is_kernel(*op) {
        let launch = Launch { block: op.known_block_size(), cluster: op.known_cluster_size() };
        (out.target().mark_kernel)(cx, &launch, &mut attrs);
    }
    let extra_arguments = &|out: &mut Lowering<'_>| {
        let workgroup = op.workgroup_buffers().iter().enumerate().map(|entry| (true, entry));
        let private = op.private_buffers().iter().enumerate().map(|entry| (false, entry));
        let attribute = |(is_shared, (index, memref))| {
            let dicts = if is_shared { op.workgroup_attrs() } else { op.private_attrs() };
            let alignment =
                function::nth_dict(cx, dicts, index).and_then(|dict| dict.get(cx, "llvm.align")?.as_int(cx));
            attribution(out, memref, is_shared, alignment)
        };
        workgroup.chain(private).map(attribute).collect()
    };
    define(*op, out, Definition { signature: op.signature(), attrs, extra_arguments })
}

fn attribution(
    out: &mut Lowering<'_>,
    memref: Value<'_>,
    is_shared: bool,
    alignment: Option<i64>,
) -> Result<ValueId> {
    let ty = memref.ty();
    let element = out.convert_type(ty.element(out.cx))?;
    let length = static_length(out, ty)?;
    let space = out.address_space(ty)?;
    let pointer = if is_shared {
        let start = out.workgroup_array(element, length as u64, alignment);
        out.to_address_space(start, space)
    } else {
        let count = out.int(Type::I64, length);
        out.alloca(element, count, space, alignment)
    };
    let block = memref.block().expect("an attribution is an argument of a block");
    let position = block.arguments().iter().position(|argument| argument == memref);
    out.new_static_buffer(ty, pointer, position.map_or(out.loc, |position| block.argument_locs()[position]))
}

pub fn dynamic_shared_memory(op: gpu::DynamicSharedMemory<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let start = out.dynamic_workgroup_memory();
    // A view has sizes of its own, so most kernels need not ask the launch.
    let size = if out.is_only_viewed(op.results().at(0)) {
        Extent::Static(0)
    } else {
        let bytes = (out.target().dynamic_bytes)(out, start);
        let index = out.index_type();
        Extent::Dynamic(out.cast(CastOp::UnsignedResize, bytes, index))
    };
    let [sizes, strides] = [size, Extent::Static(1)].map(|extent| [extent][..].into());
    out.descriptor(op.results().at(0).ty(), [start; 2], &Layout { offset: Extent::Static(0), sizes, strides })
}

impl Lowering<'_> {
    /// The start of the workgroup memory whose size is given at launch.
    pub fn dynamic_workgroup_memory(&mut self) -> ValueId {
        let ty = llvm::array(self.cx, 0, Type::I8);
        let name = self.define(b"__dynamic_shmem__", b"", |b, name| {
            let global = llvm::Global::build(b, name, ty, Linkage::External, WORKGROUP_SPACE);
            global.set(llvm::Global::SLOT.alignment, WIDEST_ALIGNMENT).emit()
        });
        self.start_of((name, ty), WORKGROUP_SPACE)
    }
}
