//! Hopper's matrix multiplies, which four warps do together on factors in shared memory.

use lowtide_ir::def::*;
use lowtide_ir::number::FloatFormat;
use lowtide_ir::{Context, Op, Result, Type};

use super::tma::verify_map;
use super::types::{ACCUMULATOR, Accumulator, MATRIX, MatrixDescriptor, Swizzle, TENSOR_MAP, TensorMap};
use crate::nvvm::GroupElement;

/// The rows of the result of one `wgmma`.
pub const WGMMA_ROWS: i64 = 64;

ops! {
    DescribeMatrix = "nvgpu.warpgroup.generate.descriptor" {
        operands { memref: One(RANKED_MEMREF), map: One(TENSOR_MAP) }
        results { descriptor: One(MATRIX) }
        syntax: "{memref}, {map}{attrs} : {type memref}, {@tensor_map map} -> {@matrix_descriptor descriptor}",
        effects: &[Reads(memref)],
        verify: |op: DescribeMatrix<'_>| {
            verify_map(*op, op.map())?;
            ensure!(TensorMap::of_value(op.map()).swizzle() == Swizzle::Bytes128, op, "needs a tensor map with swizzle_128b");
            Ok(())
        },
    }

    /// Starts the multiply, and waits until at most `pending` are unfinished.
    GroupMma = "nvgpu.warpgroup.mma" {
        operands { a: One(MATRIX), b: One(MATRIX), c: One(ACCUMULATOR) }
        props { pending "waitGroup": Implied(Int64, 1), transpose_a "transposeA": Flag(Unit), transpose_b "transposeB": Flag(Unit) }
        results { result: One(ACCUMULATOR) }
        syntax: "{a}, {b}, {c}{attrs} : {@matrix_descriptor a}, {@matrix_descriptor b}, {@accumulator c} -> {@accumulator result}",
        verify: verify_mma,
    }

    StoreAccumulator = "nvgpu.warpgroup.mma.store" {
        operands { sum: One(ACCUMULATOR), memref: One(RANKED_MEMREF) }
        syntax: "{sum}, {memref}{attrs} : {@accumulator sum} to {type memref}",
        effects: &[Writes(memref)],
        verify: |op: StoreAccumulator<'_>| {
            let cx = op.cx;
            let matrix = Accumulator::of_value(op.sum()).matrix();
            ensure!(matrix.element(cx) == Type::F32, op, "only stores f32");
            let fits = matrix.rank(cx) == 2 && op.memref().ty().shape(cx) == matrix.shape(cx);
            ensure!(fits, op, "needs a 2-D memref with the shape of '{}'", matrix.show(cx));
            Ok(())
        },
    }

    ZeroAccumulator = "nvgpu.warpgroup.mma.init.accumulator" {
        results { result: One(ACCUMULATOR) }
        syntax: "{attrs} -> {@accumulator result}",
        verify: |op: ZeroAccumulator<'_>| {
            let cx = op.cx;
            let matrix = Accumulator::of_value(op.result()).matrix();
            let &[rows, columns] = matrix.shape(cx) else { bail!(op, "needs a 2-D accumulator") };
            ensure!(rows % WGMMA_ROWS == 0, op, "needs a multiple of {WGMMA_ROWS} rows");
            ensure!(group_element(cx, matrix.element(cx)).is_some(), op, "cannot hold '{}'", matrix.element(cx).show(cx));
            verify_columns(*op, columns)
        },
    }
}

/// What `wgmma` calls a type. It takes integers too, but no op of this dialect does.
pub fn group_element(cx: &Context, ty: Type) -> Option<GroupElement> {
    Some(match ty.float_format(cx)? {
        FloatFormat::F16 => GroupElement::F16,
        FloatFormat::BF16 => GroupElement::Bf16,
        FloatFormat::TF32 => GroupElement::Tf32,
        FloatFormat::F32 => GroupElement::F32,
        FloatFormat::F8E4M3FN => GroupElement::E4M3,
        FloatFormat::F8E5M2 => GroupElement::E5M2,
        _ => return None,
    })
}

fn verify_columns(op: Op<'_>, columns: i64) -> Result<()> {
    ensure!((8..=256).contains(&columns) && columns % 8 == 0, op, "needs 8 to 256 columns, in steps of 8");
    Ok(())
}

fn verify_mma(op: GroupMma<'_>) -> Result<()> {
    use GroupElement::*;
    let cx = op.cx;
    ensure!(!op.transpose_a() || op.transpose_b(), op, "can only transpose A together with B");
    ensure!(op.c().ty() == op.result().ty(), op, "needs the same type for C and its result");
    let [a, b] = [op.a(), op.b()].map(|factor| MatrixDescriptor::of_value(factor).matrix());
    let matrices = [a, b, Accumulator::of_value(op.c()).matrix()];
    let [&[m, k], &[depth, n], sum @ &[_, _]] = matrices.map(|matrix| matrix.shape(cx)) else {
        bail!(op, "needs 2-D matrices")
    };
    ensure!(k == depth && sum == [m, n], op, "needs matrices of the shapes MxK, KxN and MxN");
    let [a, b, c] = matrices.map(|matrix| matrix.element(cx));
    let exists = matches!(
        [a, b, c].map(|element| group_element(cx, element)),
        [Some(F16), Some(F16), Some(F16 | F32)]
            | [Some(Bf16), Some(Bf16), Some(F16 | F32)]
            | [Some(Tf32), Some(Tf32), Some(F32)]
            | [Some(E4M3 | E5M2), Some(E4M3 | E5M2), Some(F32)]
    );
    ensure!(exists, op, "cannot do {} += {} * {}", c.show(cx), a.show(cx), b.show(cx));
    verify_columns(*op, n)
}
