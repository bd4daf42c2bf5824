//! `wmma`, whose fragments are opaque, and the moves of matrices between shared memory and a warp.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Op, Result, Type, bail};

use super::fragments::*;
use super::operands::{GENERIC_SPACE, GLOBAL_SPACE, SHARED, SHARED_SPACE, points_into};
use super::warp::has_result;
use crate::chips::Features;
use crate::intrinsic::{Call, IN_PTX, selected};
use crate::llvm::VALUE;

enums! {
    TileElement = Spelling::Bracketed("nvvm.ld_st_matrix_elt_type") => {
        B16 "b16", B8 "b8", PaddedB6 "b8x16.b6x16_p32", PaddedB4 "b8x16.b4x16_p64",
    }
}

records! {
    TileShape = "nvvm.ld_st_matrix_shape" { m: One(Int32), n: One(Int32) }
}

const MATRIX_ADDRESS: Constraint = Is("a generic, global or shared pointer", |cx, ty| {
    points_into(cx, ty, &[GENERIC_SPACE, GLOBAL_SPACE, SHARED_SPACE])
});

ops! {
    WmmaLoad = "nvvm.wmma.load" {
        operands { address: One(MATRIX_ADDRESS), stride: One(I32) }
        props { m: One(Int32), n: One(Int32), k: One(Int32), element "eltype": One(Element), layout: One(MatrixLayout), role "frag": One(Role) }
        results { result: One(VALUE) }
        syntax: "{address}, {stride}{attrs} : {signature address result}",
        verify: |op: WmmaLoad<'_>| has_result(*op, wmma_type(op.cx, fragment(*op, op.role(), op.element())?)),
        row: &selected(select_load).named("llvm.nvvm.wmma").also_needs(needs),
        later: &[Later::Label("element_type", "eltype"), Later::Label("fragment", "frag")],
    }

    WmmaStore = "nvvm.wmma.store" {
        operands { address: One(MATRIX_ADDRESS), registers: Many(VALUE), stride: One(I32) }
        props { m: One(Int32), n: One(Int32), k: One(Int32), element "eltype": One(Element), layout: One(MatrixLayout) }
        syntax: "{address}, {stride}, {registers}{attrs} : {type address}, {type registers}",
        verify: |op: WmmaStore<'_>| fragment(*op, Role::C, op.element())?.check(*op, "the matrix", op.registers().types()),
        row: &selected(|op, call| access(op, call, "store.d", WmmaStore(op).layout())).named("llvm.nvvm.wmma").also_needs(needs),
        later: &[Later::Label("element_type", "eltype")],
    }

    /// Takes the registers of A, B and C in a row.
    Wmma = "nvvm.wmma.mma" {
        operands { registers: Many(VALUE) }
        props {
            m: One(Int32), n: One(Int32), k: One(Int32), factor "eltypeA": One(Element), sum "eltypeB": One(Element),
            a_layout "layoutA": One(MatrixLayout), b_layout "layoutB": One(MatrixLayout),
        }
        results { result: One(VALUE) }
        syntax: "{registers}{attrs} : {signature registers result}",
        verify: verify_product,
        row: &selected(select_product).also_needs(needs).named("llvm.nvvm.wmma"),
        later: &[Later::Label("element_type_a", "eltypeA"), Later::Label("element_type_b", "eltypeB")],
    }

    LoadTiles = "nvvm.ldmatrix" {
        operands { address: One(SHARED) }
        props { layout: One(MatrixLayout), shape: One(TileShape<'static>), element "eltType": One(TileElement), count "num": One(Int32) }
        results { result: One(VALUE) }
        syntax: "{address}{attrs} : {signature address result}",
        verify: verify_load_tiles,
        row: &selected(|op, call| move_tiles(op, call, LoadTiles(op).count())).needs(Features::SM_75).also_needs(tiles_need),
        later: &[TILE_ELEMENT],
    }

    StoreTiles = "nvvm.stmatrix" {
        operands { address: One(SHARED), tiles: Many(I32) }
        props { layout: One(MatrixLayout), shape: One(TileShape<'static>), element "eltType": One(TileElement) }
        syntax: "{address}, {tiles}{attrs} : {type operands}",
        verify: verify_store_tiles,
        row: &selected(|op, call| move_tiles(op, call, StoreTiles(op).tiles().len() as i64))
            .needs(Features::SM_90).also_needs(tiles_need),
        later: &[TILE_ELEMENT],
    }

    TransposeTile = "nvvm.movmatrix" {
        operands { tile: One(I32) }
        props { layout: Defaulted(MatrixLayout, MatrixLayout::Columns), shape: One(TileShape<'static>), element "eltType": One(TileElement) }
        results { result: One(I32) }
        syntax: "{tile}{attrs} : {type tile}",
        verify: |op: TransposeTile<'_>| match (op.shape().m(), op.shape().n(), op.element(), op.layout()) {
            (8, 8, TileElement::B16, MatrixLayout::Columns) => Ok(()),
            _ => Err(op.error("can only move an 8x8 tile of b16, in the layout col")),
        },
        row: &IN_PTX.needs(Features::SM_75),
        later: &[Later::New, TILE_ELEMENT],
    }
}

const TILE_ELEMENT: Later = Later::Label("element_type", "eltType");

const fn sizes(m: i64, n: i64, k: i64) -> Sizes {
    Sizes { m, n, k }
}

/// The shapes that `wmma` has for one type of factor or of sum.
pub fn wmma_shapes(role: Role, element: Element) -> &'static [Sizes] {
    const SHAPES: [Sizes; 5] =
        [sizes(16, 16, 16), sizes(32, 8, 16), sizes(8, 32, 16), sizes(16, 16, 8), sizes(8, 8, 4)];
    match (role == Role::C, element) {
        (_, Element::F16) | (true, Element::S32) | (false, Element::Bf16 | Element::S8 | Element::U8) => {
            &SHAPES[..3]
        }
        (true, Element::F32) => &SHAPES[..4],
        (false, Element::Tf32) => &SHAPES[3..4],
        (_, Element::F64) => &SHAPES[4..],
        _ => &[],
    }
}

pub fn wmma_fragment(cx: &Context, sizes: Sizes, role: Role, element: Element) -> Fragment {
    let even = Fragment::even(cx, element, sizes.of(role));
    // Volta holds copies of a factor in several lanes, and later chips keep its count.
    if role != Role::C && element == Element::F16 { Fragment { count: 8, ..even } } else { even }
}

/// A struct, but for the lone `f64` of a factor.
pub fn wmma_type(cx: &Context, fragment: Fragment) -> Type {
    if fragment.register == Type::F64 && fragment.count == 1 { Type::F64 } else { fragment.structure(cx) }
}

// The three ops of `wmma` start with the same four properties.
fn shape_and_element(op: Op<'_>) -> (Sizes, Element) {
    let op = WmmaLoad(op);
    (sizes(op.m(), op.n(), op.k()), op.element())
}

fn fragment(op: Op<'_>, role: Role, element: Element) -> Result<Fragment> {
    let sizes = shape_and_element(op).0;
    let name = role.word().to_uppercase();
    ensure!(
        wmma_shapes(role, element).contains(&sizes),
        op,
        "has no shape {sizes} for {name} in {}",
        element.word()
    );
    Ok(wmma_fragment(op.cx, sizes, role, element))
}

fn needs(op: Op<'_>) -> Features {
    match shape_and_element(op) {
        (Sizes { k: 4 | 8, .. }, _) | (_, Element::Bf16) => Features::SM_80,
        (_, Element::F16 | Element::F32) => Features::empty(),
        _ => Features::SM_72,
    }
}

fn access<'a>(op: Op<'a>, call: &mut Call<'a>, action: &str, layout: MatrixLayout) -> Result<()> {
    let (sizes, element) = shape_and_element(op);
    call.suffix(format_args!("{sizes}.{action}.{}.stride.{}", layout.word(), element.word()));
    call.overloads.push(op.operands().at(0).ty());
    Ok(())
}

fn select_load<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    if let [register] = *result_registers(op) {
        call.result = Some(register);
    }
    access(op, call, &format!("load.{}", WmmaLoad(op).role().word()), WmmaLoad(op).layout())
}

fn verify_product(op: Wmma<'_>) -> Result<()> {
    let factor = op.factor();
    let sum = op.sum();
    ensure!(factor.adds_into(sum), op, "cannot add products of {} in {}", factor.word(), sum.word());
    let mut found = op.registers().types();
    for (role, element, name) in [(Role::A, factor, "A"), (Role::B, factor, "B"), (Role::C, sum, "C")] {
        let wanted = fragment(*op, role, element)?;
        wanted.check(
            *op,
            name,
            found.by_ref().take(if role == Role::C { usize::MAX } else { wanted.count }),
        )?;
    }
    has_result(*op, fragment(*op, Role::C, sum)?.structure(op.cx))
}

fn select_product<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let sizes = shape_and_element(op).0;
    let op = Wmma(op);
    call.suffix(format_args!("{sizes}.mma.{}.{}", op.a_layout().word(), op.b_layout().word()));
    let named: &[Element] = if op.factor() == Element::F16 { &[op.sum(); 2] } else { &[op.factor()] };
    named.iter().for_each(|element| call.suffix(element.word()));
    Ok(())
}

// Both moves start with the same three properties.
fn tile_form(op: Op<'_>) -> (i64, i64, TileElement, bool) {
    let op = LoadTiles(op);
    (op.shape().m(), op.shape().n(), op.element(), op.layout() == MatrixLayout::Columns)
}

fn verify_load_tiles(op: LoadTiles<'_>) -> Result<()> {
    let (per_tile, counts): (i64, &[i64]) = match tile_form(*op) {
        (8, 8, TileElement::B16, _) | (8, 16, TileElement::PaddedB6 | TileElement::PaddedB4, false) => {
            (1, &[1, 2, 4])
        }
        (16, 16, element, true) if element != TileElement::B16 => (2, &[1, 2]),
        (m, n, element, _) => bail!(op, "cannot load {m}x{n} tiles of {} in that layout", element.word()),
    };
    ensure!(counts.contains(&op.count()), op, "needs one of {counts:?} for 'num'");
    let fragment = Fragment { register: Type::I32, count: (per_tile * op.count()) as usize };
    has_result(*op, if fragment.count == 1 { Type::I32 } else { fragment.structure(op.cx) })
}

fn verify_store_tiles(op: StoreTiles<'_>) -> Result<()> {
    ensure!(matches!(op.tiles().len(), 1 | 2 | 4), op, "needs 1, 2 or 4 tiles");
    match tile_form(*op) {
        (8, 8, TileElement::B16, _) | (16, 8, TileElement::B8, true) => Ok(()),
        (m, n, element, _) => bail!(op, "cannot store {m}x{n} tiles of {} in that layout", element.word()),
    }
}

fn move_tiles<'a>(op: Op<'a>, call: &mut Call<'a>, count: i64) -> Result<()> {
    let (m, n, element, transposes) = tile_form(op);
    call.suffix(format_args!("sync.aligned.m{m}n{n}.x{count}"));
    call.suffixes(&[(transposes, "trans"), (true, element.word())]);
    call.overloads.push(op.operands().at(0).ty());
    Ok(())
}

fn tiles_need(op: Op<'_>) -> Features {
    if tile_form(op).2 == TileElement::B16 { Features::empty() } else { Features::ANY_100A }
}
