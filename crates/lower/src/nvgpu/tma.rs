//! Tensor maps, and the copies that use them. A map is a pointer to a `CUtensorMap` in device memory.

use lowtide_ir::number::CastOp;
use lowtide_ir::{Context, Result, Type, ValueId, Values, bail};
use lowtide_targets::llvm::{self, Access};
use lowtide_targets::{nvgpu, nvvm};

use super::{instruction, mbarrier, optional, word};
use crate::{Lowering, Outputs};

const TENSOR_MAP_BYTES: i64 = 128;

/// The driver's `CUtensorMapDataType`. What it has no name for is copied as unsigned integers.
fn data_type(cx: &Context, element: Type) -> Option<i64> {
    let is_signed = element.is_int(cx) && !element.is_unsigned(cx);
    Some(match (element, element.bit_width(cx)?) {
        (Type::F16, _) => 6,
        (Type::F32, _) => 7,
        (Type::F64, _) => 8,
        (Type::BF16, _) => 9,
        (_, 8) => 0,
        (_, 16) => 1,
        (_, 32) => 2 + i64::from(is_signed),
        (_, 64) => 4 + i64::from(is_signed),
        _ => return None,
    })
}

pub fn create_map(op: nvgpu::CreateTensorMap<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let tensor = op.tensor().ty();
    let Some(data_type) = data_type(cx, tensor.element(cx)) else {
        bail!(op, "cannot describe a tensor of '{}'", tensor.element(cx).show(cx))
    };
    let descriptor = out.value(op.tensor());
    let mut arguments = out.unpack_fields(tensor, descriptor);
    arguments[0] = out.cast(CastOp::SignedResize, arguments[0], Type::I64);
    // The cases of each enum have the driver's numbers.
    let map = nvgpu::TensorMap::of_value(op.map());
    let modes = [map.interleave().bits(), map.swizzle().bits(), map.promotion().bits(), map.fill().bits()];
    arguments.push(out.int(Type::I64, data_type));
    arguments.extend(modes.map(|mode| out.int(Type::I64, mode as i64)));

    let array = llvm::array(cx, nvgpu::MOST_DIMENSIONS as u64, Type::I64);
    let box_sizes = out.stack_slot(array);
    for (size, dimension) in out.values(op.box_sizes()).into_iter().zip(0..) {
        let size = out.cast(CastOp::SignedResize, size, Type::I64);
        let address = out.member_address(box_sizes, array, &[dimension]);
        out.store(size, address, Access::default());
    }
    arguments.push(box_sizes);
    out.call_library("mgpuTensorMapEncodeTiledMemref", &arguments, llvm::pointer(cx, 0))
}

pub fn fence(op: nvgpu::FenceTensorMap<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let operands = [out.value(op.map()), out.i32(TENSOR_MAP_BYTES)];
    instruction(*op, out, nvvm::FenceProxyAcquire::def(), &[], |new| {
        new.operands(&operands).set(nvvm::FenceProxyAcquire::SLOT.scope, nvvm::MemoryScope::System)
    })
}

pub fn prefetch(op: nvgpu::PrefetchTensorMap<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let operands = out.values(op.operands());
    instruction(*op, out, nvvm::Prefetch::def(), &[], |new| {
        new.operands(&operands).set(nvvm::Prefetch::SLOT.tensormap, true)
    })
}

fn words(out: &mut Lowering<'_>, indices: Values<'_>) -> Outputs {
    indices.iter().map(|index| word(out, index)).collect()
}

pub fn load(op: nvgpu::TensorLoad<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let target = out.first_element(op.target())?;
    let target = out.to_address_space(target, nvvm::CLUSTER_SPACE);
    let map = out.value(op.map());
    let barrier = mbarrier::address(out, op.barriers(), op.index());
    let coordinates = words(out, op.coordinates());
    let [multicast, predicate] = [op.multicast(), op.predicate()].map(|operand| optional(out, operand));
    let groups: [&[ValueId]; 8] =
        [&[target], &[map], &coordinates, &[barrier], &[], &multicast, &[], &predicate];
    instruction(*op, out, nvvm::TensorLoad::def(), &[], |new| {
        groups.into_iter().fold(new, |new, group| new.operands(group))
    })
}

pub fn store(op: nvgpu::TensorStore<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let source = out.first_element(op.source())?;
    let map = out.value(op.map());
    let coordinates = words(out, op.coordinates());
    let predicate = optional(out, op.predicate());
    instruction(*op, out, nvvm::TensorStore::def(), &[], |new| {
        new.operand(map).operand(source).operands(&coordinates).operands(&[]).operands(&predicate)
    })
}
