//! Matrix products across a wave.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Op, Result, Slot, Type};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::from_rocdl;

enums! {
    /// How the lanes that hold the second factor are permuted.
    LanePattern = Spelling::Bare("amdgpu.mfma_perm_b") => {
        None "none", First32 "bcast_first_32", Second32 "bcast_second_32", Rotate16 "rotate_16_right",
        First16 "bcast_first_16", Second16 "bcast_second_16", Third16 "bcast_third_16", Fourth16 "bcast_fourth_16",
    }
}

const FACTOR: Constraint = Is("numbers that an MFMA multiplies", |cx, ty| {
    let element = ty.element(cx);
    let lanes = ty.shape(cx);
    match (element, element.float_format(cx).map(|format| format.width())) {
        (Type::F64 | Type::I32 | Type::I64, _) => ty == element,
        _ if !ty.is_vector(cx) => ty == Type::F32,
        (Type::F32, _) => lanes == [2],
        (Type::F16, _) => matches!(lanes, [4 | 8]),
        (Type::BF16, _) => matches!(lanes, [2 | 4 | 8]),
        (Type::I8, _) => matches!(lanes, [4 | 8 | 16]),
        (_, Some(8)) => matches!(lanes, [8 | 32]),
        (_, Some(4 | 6)) => lanes == [32],
        _ => false,
    }
});

const SUM: Constraint =
    Is("numbers that an MFMA accumulates", |cx, ty| match (ty.element(cx), ty.as_vector(cx)) {
        (Type::F32 | Type::I32, Some(vector)) => matches!(vector.shape[..], [4 | 16 | 32]),
        (Type::F64, Some(vector)) => vector.shape[..] == [4],
        _ => ty == Type::F64,
    });

ops! {
    /// `c + a * b` for `blocks` products of an m by k and a k by n matrix, spread over 64 lanes.
    Mfma = "amdgpu.mfma" {
        operands { a: One(FACTOR), b: One(FACTOR), c: One(SUM) }
        props {
            m: One(Int32), n: One(Int32), k: One(Int32), blocks: Defaulted(Int32, 1),
            cbsz: Defaulted(Int32), abid: Defaulted(Int32), blgp: Defaulted(LanePattern),
            reduce_precision "reducePrecision": Flag(Unit),
            negate_a "negateA": Flag(Unit), negate_b "negateB": Flag(Unit), negate_c "negateC": Flag(Unit),
        }
        results { result: One(SameAs(c)) }
        syntax: "{@matrix_shape m n k} {a} * {b} + {c}{attrs} blgp =  {blgp} : {type a}, {type b}, {type c}",
        effects: PURE,
        later: &[
            Later::Converted("blgp", LanePattern::KIND, |cx, value| from_rocdl(cx, "blgp", LanePattern::DEF, value)),
            Later::Syntax("{if blocks}blocks({blocks}){end}{@matrix_shape m n k} {a} * {b} + {c}{attrs} : {type a}, {type b}, {type c}"),
        ],
        verify: verify_mfma,
    }
}

pub(super) static HOOKS: &[Hook] = &[Hook { name: "matrix_shape", parse: parse_shape, print: print_shape }];

/// `16x16x4`
fn parse_shape<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    for (index, &slot) in slots.iter().enumerate() {
        if index > 0 {
            p.expect(b'x')?;
        }
        op.set_attr(slot, Some(p.cx.int(Type::I32, p.size()?)));
    }
    Ok(())
}

fn print_shape<'a>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    p.text(" ");
    p.joined("x", slots.iter().filter_map(|&slot| op.prop(slot)), Printer::attr_without_type);
}

/// How many numbers a lane holds. An integer scalar is that many packed bytes.
fn numbers_in(cx: &Context, ty: Type) -> i64 {
    let packed = ty.int_width(cx).map_or(1, |width| i64::from(width / 8));
    ty.shape(cx).first().copied().unwrap_or(packed)
}

fn verify_mfma(op: Mfma<'_>) -> Result<()> {
    let cx = op.cx;
    let a = op.a().ty();
    let b = op.b().ty();
    let c = op.c().ty();
    let m = op.m();
    let n = op.n();
    let k = op.k();
    let blocks = op.blocks();
    let is_shape =
        [m, n].iter().all(|side| [4, 16, 32].contains(side)) && k.count_ones() == 1 && (1..=128).contains(&k);
    ensure!(
        is_shape && [1, 2, 4, 16].contains(&blocks),
        op,
        "has no form for {blocks} blocks of {m}x{n}x{k}"
    );

    let is_small_float = |ty: Type| ty.element(cx).float_format(cx).is_some_and(|format| format.width() <= 8);
    let factors_agree = a == b || (is_small_float(a) && is_small_float(b) && a.shape(cx) == b.shape(cx));
    ensure!(factors_agree, op, "cannot multiply '{}' by '{}'", a.show(cx), b.show(cx));
    for (what, found, wanted) in
        [("factor", numbers_in(cx, a), m * k * blocks / 64), ("sum", numbers_in(cx, c), m * n * blocks / 64)]
    {
        ensure!(found == wanted, op, "needs {wanted} numbers of each {what} in a lane, but has {found}");
    }

    let is_double = c.element(cx) == Type::F64;
    ensure!(
        !is_double || (op.blgp() == LanePattern::None && op.cbsz() == 0),
        op,
        "cannot permute lanes of f64"
    );
    ensure!(is_double || !(op.negate_a() || op.negate_b() || op.negate_c()), op, "can only negate f64");
    ensure!(
        (0..32).contains(&op.cbsz()) && (0..1 << op.cbsz()).contains(&op.abid()),
        op,
        "needs 'abid' below 2^cbsz"
    );
    Ok(())
}
