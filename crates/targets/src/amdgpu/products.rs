//! The matrix products other than the plain MFMA: sparse, scaled, and those of gfx11 and gfx12.

use lowtide_ir::def::*;
use lowtide_ir::number::FloatFormat::{F4E2M1FN, F8E4M3FN, F8E8M0FNU};
use lowtide_ir::{Context, Op, Result, Type};

use super::{FP8, OCP_FP8, SCALED_FORMATS, WIDE_FLOATS, holds, lanes, one_of, width};

const SPARSE_FACTOR: Constraint = Is("a vector of f16, bf16, i8 or 8-bit floats", |cx, ty| {
    lanes(cx, ty).is_some()
        && (matches!(ty.element(cx), Type::F16 | Type::BF16 | Type::I8) || holds(cx, ty, FP8))
});
const SPARSE_WMMA_FACTOR: Constraint = Is("a vector of f16, bf16, i8, i4 or 8-bit floats", |cx, ty| {
    let element = ty.element(cx);
    let is_known = matches!(element, Type::F16 | Type::BF16 | Type::I8) || element == cx.int_type(4);
    lanes(cx, ty).is_some() && (is_known || holds(cx, ty, FP8))
});
const SPARSE_SUM: Constraint = Is("a vector of f32 or i32", |cx, ty| {
    lanes(cx, ty).is_some() && matches!(ty.element(cx), Type::F32 | Type::I32)
});
const SCALED_FACTOR: Constraint = Is("a vector of 8-bit, 6-bit or 4-bit floats", |cx, ty| {
    lanes(cx, ty).is_some() && holds(cx, ty, SCALED_FORMATS)
});
const FLOAT_SUM: Constraint =
    Is("a vector of f32", |cx, ty| lanes(cx, ty).is_some() && ty.element(cx) == Type::F32);
const MFMA_SCALES: Constraint = Is("f8E8M0FNU, or a vector of four", |cx, ty| {
    holds(cx, ty, &[F8E8M0FNU]) && (ty.is_float(cx) || lanes(cx, ty) == Some(4))
});
const WMMA_SCALES: Constraint = Is("4 or 8 scales of f8E8M0FNU or f8E4M3FN", |cx, ty| {
    holds(cx, ty, &[F8E8M0FNU, F8E4M3FN]) && matches!(lanes(cx, ty), Some(4 | 8))
});
const WMMA_FACTOR: Constraint = Is("numbers that a WMMA multiplies", |cx, ty| {
    match (ty.element(cx), width(cx, ty), lanes(cx, ty).unwrap_or(0)) {
        (Type::F32, _, 2) | (Type::F16 | Type::BF16, _, 4 | 8 | 16) => true,
        (element, 8, 4 | 8 | 16 | 32) | (element, 4, 4 | 8 | 16) if element.is_int(cx) => true,
        (_, _, 4 | 8 | 32 | 64) => holds(cx, ty, OCP_FP8),
        _ => false,
    }
});
const WMMA_SUM: Constraint = Is("numbers that a WMMA accumulates", |cx, ty| {
    let most = 256 / i64::from(width(cx, ty).max(1));
    (holds(cx, ty, WIDE_FLOATS) || ty.element(cx) == Type::I32)
        && lanes(cx, ty).is_some_and(|lanes| [4, 8, 16].contains(&lanes) && lanes <= most)
});

ops! {
    /// `a` holds two of every four values of its matrix, and `positions` says which.
    SparseMfma = "amdgpu.sparse_mfma" {
        operands { a: One(SPARSE_FACTOR), b: One(SPARSE_FACTOR), c: One(SPARSE_SUM), positions: One(ANY) }
        props { m: One(Int32), n: One(Int32), k: One(Int32), cbsz: Defaulted(Int32), abid: Defaulted(Int32) }
        results { result: One(SameAs(c)) }
        syntax: "{@matrix_shape m n k} {a} * {b} + {c} sparse({positions} : {type positions}){attrs} \
                 : {type a}, {type b}, {type c}",
        effects: PURE,
        verify: verify_sparse,
    }

    /// Each lane's part of a factor is multiplied by the scale with the given index.
    ScaledMfma = "amdgpu.scaled_mfma" {
        operands {
            a: One(SCALED_FACTOR), b: One(SCALED_FACTOR), c: One(FLOAT_SUM),
            scales_a: One(MFMA_SCALES), scales_b: One(MFMA_SCALES),
        }
        props { m: One(Int32), n: One(Int32), k: One(Int32), index_a "scalesIdxA": One(Int32), index_b "scalesIdxB": One(Int32) }
        results { result: One(SameAs(c)) }
        syntax: "{@matrix_shape m n k} ({scales_a}[{index_a}] * {a}) * ({scales_b}[{index_b}] * {b}) + {c}{attrs} \
                 : {type scales_a}, {type a}, {type scales_b}, {type b}, {type c}",
        effects: PURE,
        verify: verify_scaled_mfma,
    }

    /// Integers are signed unless their type or a flag says otherwise.
    Wmma = "amdgpu.wmma" {
        operands { a: One(WMMA_FACTOR), b: One(WMMA_FACTOR), c: One(WMMA_SUM) }
        props {
            m: One(Int32), n: One(Int32), k: One(Int32), half "subwordOffset": Defaulted(Int32),
            unsigned_a "unsignedA": Flag(Unit), unsigned_b "unsignedB": Flag(Unit), clamp: Flag(Unit),
        }
        results { result: One(SameAs(c)) }
        syntax: "{@matrix_shape m n k} {a} * {b} + {c}{attrs} : {type a}, {type b}, {type c}",
        effects: PURE,
        verify: verify_wmma,
    }

    /// Its first factor is as in `amdgpu.sparse_mfma`. The reuse flags are hints that the next op has the same factor.
    SparseWmma = "amdgpu.sparse_wmma" {
        operands {
            a: One(SPARSE_WMMA_FACTOR), b: One(SPARSE_WMMA_FACTOR), c: One(WMMA_SUM),
            positions: One(Built(|cx| cx.vector_type(&[4], Type::I8))),
        }
        props {
            m: One(Int32), n: One(Int32), k: One(Int32),
            unsigned_a "unsignedA": Flag(Unit), unsigned_b "unsignedB": Flag(Unit), clamp: Flag(Unit),
            reuse_a "reuseA": Flag(Unit), reuse_b "reuseB": Flag(Unit), wave64: Flag(Unit),
        }
        results { result: One(SameAs(c)) }
        syntax: "{@matrix_shape m n k} {a} * {b} + {c} sparse({positions} : {type positions}){attrs} \
                 : {type a}, {type b}, {type c}",
        effects: PURE,
        later: &[Later::New],
        verify: verify_sparse_wmma,
    }

    /// Four scales in a lane serve blocks of 32 values, and eight serve blocks of 16.
    ScaledWmma = "amdgpu.scaled_wmma" {
        operands {
            a: One(SCALED_FACTOR), b: One(SCALED_FACTOR), c: One(FLOAT_SUM),
            scales_a: One(WMMA_SCALES), scales_b: One(WMMA_SCALES),
        }
        props {
            m: One(Int32), n: One(Int32), k: One(Int32),
            lane_a "a_first_scale_lane": One(Int32), lane_b "b_first_scale_lane": One(Int32),
        }
        results { result: One(SameAs(c)) }
        syntax: "{@matrix_shape m n k} ({scales_a} * {a}) * ({scales_b} * {b}) + {c}{attrs} \
                 : {type scales_a}, {type a}, {type scales_b}, {type b}, {type c}",
        effects: PURE,
        verify: verify_scaled_wmma,
    }
}

/// Checks the sizes m, n and k.
fn verify_shape(op: Op<'_>, sizes: [Prop<Int32>; 3], allowed: [&[i64]; 3]) -> Result<()> {
    sizes.into_iter().zip(allowed).try_for_each(|(size, allowed)| one_of(op, size, allowed))
}

/// Checks how many numbers a lane holds of the two factors and of the sum.
fn verify_lengths(op: Op<'_>, wanted: [i64; 3]) -> Result<()> {
    for ((name, ty), wanted) in
        ["first factor", "second factor", "sum"].into_iter().zip(op.operands().types()).zip(wanted)
    {
        let found = lanes(op.cx, ty).unwrap_or(0);
        ensure!(found == wanted, op, "needs {wanted} numbers of its {name} in a lane, but has {found}");
    }
    Ok(())
}

/// The factors have one element type, or are both 8-bit floats. Integers sum to integers.
fn verify_elements(op: Op<'_>) -> Result<()> {
    let cx = op.cx;
    let [a, b, c] = [0, 1, 2].map(|operand| op.operands().at(operand).ty().element(op.cx));
    let kind = |cx: &Context, ty: Type| if ty.is_int(cx) { cx.int_type(width(cx, ty)) } else { ty };
    let agree = kind(cx, a) == kind(cx, b) || (holds(cx, a, FP8) && holds(cx, b, FP8));
    ensure!(agree, op, "cannot multiply '{}' by '{}'", a.show(cx), b.show(cx));
    ensure!(a.is_int(cx) == c.is_int(cx), op, "cannot sum products of '{}' in '{}'", a.show(cx), c.show(cx));
    Ok(())
}

fn verify_sparse(op: SparseMfma<'_>) -> Result<()> {
    let cx = op.cx;
    let is_bytes = width(op.cx, op.a().ty()) == 8;
    let slot = SparseMfma::SLOT;
    verify_shape(*op, [slot.m, slot.n, slot.k], [&[16, 32], &[16, 32], &[16, 32, 64, 128]])?;
    verify_elements(*op)?;
    verify_lengths(*op, [op.m() * op.k() / 128, op.n() * op.k() / 64, op.m() * op.n() / 64])?;
    let sets = |count: i64| {
        if count == 1 { Type::I32 } else { cx.vector_type(&[count], cx.int_type(32 / count as u32)) }
    };
    // A value's position takes two bits. MLIR 22 divides the word as gfx942 does, whatever the shape.
    let fitting = 16 / lanes(cx, op.a().ty()).unwrap_or(4).clamp(4, 16);
    let counts = [fitting, if is_bytes { 2 } else { 4 }];
    let Some(count) = counts.into_iter().find(|&count| op.positions().ty() == sets(count)) else {
        bail!(op, "needs positions of type '{}'", sets(fitting).show(cx));
    };
    if op.cbsz() == 0 { one_of(*op, SparseMfma::SLOT.abid, &[0, 1, 2, 3][..count as usize]) } else { Ok(()) }
}

fn verify_sparse_wmma(op: SparseWmma<'_>) -> Result<()> {
    let cx = op.cx;
    let a = op.a().ty();
    let slot = SparseWmma::SLOT;
    verify_shape(*op, [slot.m, slot.n, slot.k], [&[16], &[16], &[32, 64, 128]])?;
    verify_elements(*op)?;
    let is_for_ints = op.clamp() || op.unsigned_a() || op.unsigned_b();
    ensure!(
        !is_for_ints || a.element(cx).is_int(cx),
        op,
        "can only clamp integers, or take them as unsigned"
    );
    let wave = if op.wave64() { 64 } else { 32 };
    // A factor fills at least a register.
    let least = 32 / i64::from(width(cx, a));
    verify_lengths(*op, [(8 * op.k() / wave).max(least), (16 * op.k() / wave).max(least), 256 / wave])
}

fn verify_scaled_mfma(op: ScaledMfma<'_>) -> Result<()> {
    let slot = ScaledMfma::SLOT;
    verify_shape(*op, [slot.m, slot.n, slot.k], [&[16, 32], &[16, 32], &[64, 128]])?;
    one_of(*op, ScaledMfma::SLOT.index_a, &[0, 1, 2, 3])?;
    one_of(*op, ScaledMfma::SLOT.index_b, &[0, 1, 2, 3])?;
    verify_lengths(*op, [32, 32, if lanes(op.cx, op.c().ty()) == Some(4) { 4 } else { 16 }])
}

fn verify_wmma(op: Wmma<'_>) -> Result<()> {
    let cx = op.cx;
    let a = op.a().ty();
    let slot = Wmma::SLOT;
    verify_shape(*op, [slot.m, slot.n, slot.k], [&[16], &[16], &[4, 16, 32, 64, 128]])?;
    one_of(*op, Wmma::SLOT.half, &[0, 1])?;
    ensure!(lanes(cx, a) == lanes(cx, op.b().ty()), op, "needs factors of one length");
    let is_for_ints = op.clamp() || op.unsigned_a() || op.unsigned_b();
    ensure!(
        !is_for_ints || a.element(cx).is_int(cx),
        op,
        "can only clamp integers, or take them as unsigned"
    );
    verify_elements(*op)
}

fn verify_scaled_wmma(op: ScaledWmma<'_>) -> Result<()> {
    let cx = op.cx;
    let slot = ScaledWmma::SLOT;
    verify_shape(*op, [slot.m, slot.n, slot.k], [&[16, 32], &[16], &[128]])?;
    one_of(*op, ScaledWmma::SLOT.lane_a, &[0, 16])?;
    one_of(*op, ScaledWmma::SLOT.lane_b, &[0, 16])?;
    verify_lengths(*op, [op.m() * 4, 64, op.m() / 2])?;
    ensure!(
        lanes(cx, op.scales_a().ty()) == lanes(cx, op.scales_b().ty()),
        op,
        "needs as many scales for each factor"
    );
    for (factor, scales) in [(op.a(), op.scales_a()), (op.b(), op.scales_b())] {
        let needs_fp4 = op.m() == 32 || holds(cx, scales.ty(), &[F8E4M3FN]);
        ensure!(
            !needs_fp4 || holds(cx, factor.ty(), &[F4E2M1FN]),
            op,
            "needs f4E2M1FN factors for 32 rows, or for f8E4M3FN scales"
        );
    }
    Ok(())
}
