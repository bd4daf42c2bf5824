//! A warp's matrix multiplies. Each lane holds its part of a matrix as a 2-D vector, with a row for each 8x8 tile.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Context, Op, Result, Type};

use super::{require_indices, require_shared};
use crate::nvvm::{Element, Role, Sizes};

const FRAGMENT: Constraint = Is("a 2-D vector", |cx, ty| ty.is_vector(cx) && ty.rank(cx) == 2);

prop_types! {
    MmaShape: Sizes = "an array of three i64", Form::Attribute, read_shape,
        |cx, Sizes { m, n, k }| cx.array(&[m, n, k].map(|size| cx.int(Type::I64, size)));
}

ops! {
    LoadMatrix = "nvgpu.ldmatrix" {
        operands { memref: One(RANKED_MEMREF), indices: Many(INDEX) }
        props { transpose: One(Bool), tiles "numTiles": One(Int32) }
        results { result: One(FRAGMENT) }
        syntax: "{memref}[{indices}]{attrs} : {type memref} -> {type result}",
        effects: &[Reads(memref)],
        verify: verify_load,
    }

    Mma = "nvgpu.mma.sync" {
        operands { a: One(FRAGMENT), b: One(FRAGMENT), c: One(FRAGMENT) }
        props { shape "mmaShape": One(MmaShape), tf32 "tf32Enabled": Flag(Unit) }
        results { result: One(VECTOR) }
        syntax: "({a}, {b}, {c}){attrs} : ({type a}, {type b}, {type c}) -> {type result}",
        effects: PURE,
        verify: |op: Mma<'_>| verify_mma(*op, op.shape(), op.tf32()),
    }

    /// `a` has two zeros in every four elements, and `positions` says where.
    SparseMma = "nvgpu.mma.sp.sync" {
        operands {
            a: One(FRAGMENT), b: One(FRAGMENT), c: One(FRAGMENT), positions: One(Built(|cx| cx.vector_type(&[2], Type::I16))),
        }
        props { shape "mmaShape": One(MmaShape), selector "sparsitySelector": Defaulted(Int32), tf32 "tf32Enabled": Flag(Unit) }
        results { result: One(VECTOR) }
        syntax: "({a}, {b}, {c}) metadata({positions}){attrs} : ({type a}, {type b}, {type c}) -> {type result}",
        effects: PURE,
        verify: |op: SparseMma<'_>| {
            ensure!(matches!(op.selector(), 0 | 1), op, "needs a 'sparsitySelector' of 0 or 1");
            verify_mma(*op, op.shape(), op.tf32())
        },
    }
}

fn read_shape(cx: &Context, attr: Attr) -> Option<Sizes> {
    let &[m, n, k] = attr.as_array(cx)? else { return None };
    Some(Sizes { m: Int64::read(cx, m)?, n: Int64::read(cx, n)?, k: Int64::read(cx, k)? })
}

/// What the tensor cores take a factor of this type for.
pub fn factor_element(cx: &Context, ty: Type) -> Option<Element> {
    Some(match (ty, ty.int_width(cx)) {
        (Type::F16, _) => Element::F16,
        (Type::BF16, _) => Element::Bf16,
        (Type::F32, _) => Element::Tf32,
        (Type::F64, _) => Element::F64,
        (_, Some(8)) if ty.is_unsigned(cx) => Element::U8,
        (_, Some(4)) if ty.is_unsigned(cx) => Element::U4,
        (_, Some(8)) => Element::S8,
        (_, Some(4)) => Element::S4,
        _ => return None,
    })
}

fn verify_load(op: LoadMatrix<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.result().ty();
    require_shared(*op, op.memref().ty())?;
    require_indices(*op, op.memref(), op.indices())?;
    ensure!(
        ty.element(cx) == op.memref().ty().element(cx),
        op,
        "needs a result with the memref's element type"
    );
    let Some(width @ 1..=32) = ty.element(cx).bit_width(cx) else {
        bail!(op, "loads elements of at most 32 bits")
    };
    ensure!(!op.transpose() || width == 16, op, "can only transpose elements of 16 bits");
    let tiles = op.tiles();
    let lanes = i64::from(32 / width);
    ensure!(ty.shape(cx) == [tiles, lanes], op, "needs a result of the shape {tiles}x{lanes}");
    Ok(())
}

fn verify_mma(op: Op<'_>, sizes: Sizes, tf32: bool) -> Result<()> {
    let cx = op.cx;
    let is_sparse = op.is::<SparseMma>();
    let [a, b, c] = [0, 1, 2].map(|index| op.operands().at(index).ty());
    ensure!(a.element(cx) == b.element(cx), op, "needs one element type in A and B");
    let Some(element) = factor_element(cx, a.element(cx)) else {
        bail!(op, "multiplies i4, i8, f16, bf16, f32 or f64")
    };
    ensure!(!is_sparse || element != Element::F64, op, "cannot multiply f64");
    ensure!(!tf32 || element == Element::Tf32, op, "can only have 'tf32Enabled' on f32");
    let per_register = (32 / element.width()).max(1);
    let fragments = [(Role::A, a, per_register), (Role::B, b, per_register), (Role::C, c, 2)];
    for (role, ty, lanes) in fragments {
        let (rows, columns) = sizes.of(role);
        let stored = rows.saturating_mul(columns) >> u8::from(is_sparse && role == Role::A);
        let tiles = stored / (32 * lanes);
        let fits = stored % (32 * lanes) == 0 && ty.shape(cx) == [tiles, lanes];
        ensure!(fits, op, "needs the shape {tiles}x{lanes} for {} in {sizes}", role.word().to_uppercase());
    }
    let is_tiled = [(sizes.m, 8), (sizes.n, 8), (sizes.k, 4 * per_register)]
        .iter()
        .all(|&(size, tile)| size > 0 && size % tile == 0);
    ensure!(is_tiled, op, "has the shape {sizes}, which is no whole number of tiles");
    Ok(())
}
