//! clang reads `blockDim` and `gridDim` from two records that AMD's runtime fills in. For a run on the CPU, each
//! function makes its own, in which the other fields are uninitialised.

use lowtide_ir::{Builder, Context, Module, Op, OpDef, Type, ValueId};
use lowtide_targets::llvm::{self, Access, GepIndex, NoWrap};
use lowtide_targets::spaces::PRIVATE_SPACE;
use lowtide_targets::{nvvm, rocdl};
use rustc_hash::FxHashMap;

const RECORD_BYTES: i64 = 256;
const DISPATCH_PACKET: &str = "llvm.amdgcn.dispatch.ptr";
const WORKGROUP_BYTES_OFFSET: i32 = 28;

#[derive(Clone, Copy)]
enum Field {
    Blocks,
    BlockSize,
    Threads,
    /// The size of a last, partial block. A launch here has none.
    Remainder,
}

/// Fields for the three axes: where they start, and the bytes of each.
type Fields = &'static [(Field, i32, u32)];

/// Each record, by the intrinsic that points to it.
const RECORDS: [(&str, Fields); 2] = [
    (
        "llvm.amdgcn.implicitarg.ptr",
        &[(Field::Blocks, 0, 4), (Field::BlockSize, 12, 2), (Field::Remainder, 18, 2)],
    ),
    (DISPATCH_PACKET, &[(Field::BlockSize, 4, 2), (Field::Threads, 12, 4)]),
];

const AXES: [(&OpDef, &OpDef); 3] = [
    (&rocdl::GRID_DIM_X, &rocdl::WORKGROUP_DIM_X),
    (&rocdl::GRID_DIM_Y, &rocdl::WORKGROUP_DIM_Y),
    (&rocdl::GRID_DIM_Z, &rocdl::WORKGROUP_DIM_Z),
];

pub fn fill_launch_records(cx: &Context, module: &mut Module) {
    let record = |op: Op<'_>| {
        let name = &cx[op.to::<llvm::CallIntrinsic>()?.intrinsic()];
        let result = op.results().get(0).filter(|result| llvm::is_pointer(cx, result.ty()))?;
        Some((op.id, result.id, RECORDS.iter().find(|record| name == record.0)?))
    };
    let functions = module.op(cx).children().filter(|op| op.is::<llvm::Func>());
    let functions: Vec<(_, Vec<_>)> =
        functions.map(|op| (op.id, op.children().filter_map(record).collect())).collect();
    let Some(members) = module.body.nested_mut(module.root) else { return };
    for (function, calls) in functions.into_iter().filter(|function| !function.1.is_empty()) {
        let Some(body) = members.nested_mut(function) else { continue };
        let mut replaced = FxHashMap::default();
        for (call, result, &(intrinsic, fields)) in calls {
            let loc = body.op(cx, call).loc();
            let ty = body.type_of(result);
            let mut b = Builder { loc, ..Builder::new(cx, body) };
            b.move_before(call);
            let record = fill(&mut b, fields);
            if intrinsic == DISPATCH_PACKET {
                fill_workgroup_bytes(&mut b, record);
            }
            replaced.insert(result, b.op(llvm::AddrSpaceCast::def()).operand(record).result(ty));
            body.unlink_op(call);
        }
        body.replace_uses(|value| replaced.get(&value).copied().unwrap_or(value));
    }
}

/// Kernels subtract the address of the dynamic workgroup memory from this field. Here its low 32 bits are zero.
fn fill_workgroup_bytes(b: &mut Builder<'_>, packet: ValueId) {
    let bytes = b.op(&nvvm::DYNAMIC_SMEM_SIZE).result(Type::I32);
    let offset = [GepIndex::Constant(WORKGROUP_BYTES_OFFSET)];
    let address = llvm::GetElementPtr::build(b, Type::I8, packet, &offset, NoWrap::NONE);
    llvm::Store::build(b, bytes, address, Access::default());
}

fn fill(b: &mut Builder<'_>, fields: Fields) -> ValueId {
    let size = llvm::Constant::int(b, Type::I32, RECORD_BYTES);
    let record = llvm::Alloca::build(b, Type::I8, size, PRIVATE_SPACE, Some(8));
    for ((blocks, block_size), axis) in AXES.into_iter().zip(0..) {
        let blocks = b.op(blocks).result(Type::I64);
        let block_size = b.op(block_size).result(Type::I64);
        for &(field, start, bytes) in fields {
            let value = match field {
                Field::Blocks => blocks,
                Field::BlockSize => block_size,
                Field::Threads => b.op(&llvm::MUL).operand(blocks).operand(block_size).result(Type::I64),
                Field::Remainder => llvm::Constant::int(b, Type::I64, 0),
            };
            let ty = b.cx.int_type(8 * bytes);
            let value = b.op(&llvm::TRUNC).operand(value).result(ty);
            let offset = [GepIndex::Constant(start + axis * bytes as i32)];
            let address = llvm::GetElementPtr::build(b, Type::I8, record, &offset, NoWrap::NONE);
            llvm::Store::build(b, value, address, Access::default());
        }
    }
    record
}
