//! The version of PTX that a text needs.

use crate::lex::words;

/// The version, times ten, that brought an instruction or a special register. A row is an opcode, or `*` for any, and
/// then modifiers that must all be there. It leaves out what is no newer than the first chip that runs it.
const INTRODUCED: &[(u32, &[&str])] = &[
    (62, &["activemask"]),
    (73, &["alloca", "stacksave", "stackrestore"]),
    (78, &["*.shared::cta"]),
    (80, &["%current_graph_exec"]),
    (
        81,
        &[
            "%aggr_smem_size",
            "cvt.satfinite.f16",
            "cvt.satfinite.bf16",
            "cvt.satfinite.f16x2.f32",
            "cvt.satfinite.bf16x2.f32",
            "cvt.satfinite.tf32",
            "multimem",
            "red.async",
            "st.async",
            "fma.oob",
            "atom.v2",
            "atom.v4",
            "atom.v8",
            "red.v2",
            "red.v4",
            "red.v8",
        ],
    ),
    (82, &["*.mmio", "multimem.acc::f32", "wgmma.sp", "lop3.and", "lop3.or"]),
    (83, &["tensormap", "fence.tensormap::generic", "*.b128", "*.param::entry", "*.param::func"]),
    (84, &["*.b128.sys", "mma.e4m3", "mma.e5m2", "wgmma.s8.u8"]),
    (85, &["mma.sp::ordered_metadata"]),
    (
        86,
        &[
            "fence.sync_restrict::shared::cluster",
            "fence.sync_restrict::shared::cta",
            "mbarrier.relaxed.try_wait",
            "mbarrier.relaxed.test_wait",
            "mbarrier.relaxed.arrive",
            "mbarrier.relaxed.arrive_drop",
            "cp.bulk.shared::cta.global.mbarrier::complete_tx::bytes",
        ],
    ),
    (
        87,
        &[
            "cvt.rs",
            "mma.m16n8k16.e4m3",
            "mma.m16n8k16.e5m2",
            "mma.f16.e4m3",
            "mma.f16.e5m2",
            "st.async.release",
            "red.async.release",
            "tcgen05.kind::mxf4nvf4",
        ],
    ),
    (
        88,
        &[
            "ld.v8.b32",
            "ld.v8.u32",
            "ld.v8.s32",
            "ld.v8.f32",
            "st.v8.b32",
            "st.v8.u32",
            "st.v8.s32",
            "st.v8.f32",
            "ld.v4.b64",
            "ld.v4.u64",
            "ld.v4.s64",
            "ld.v4.f64",
            "st.v4.b64",
            "st.v4.u64",
            "st.v4.s64",
            "st.v4.f64",
            "tcgen05.block16",
            "tcgen05.block32",
            "tcgen05.red",
        ],
    ),
    (91, &["cvt.s2f6x2", "mma.scale_vec::4X.ue8m0"]),
    (92, &["st.async.b128"]),
    (93, &["mbarrier.check_layout", "mbarrier.layout::v0", "mbarrier.layout::v1", "multimem.st.async"]),
    (94, &["prefetch.valid_addr", "tcgen05.exclusive"]),
];

/// Before sm_90, these came later than on it.
const BEFORE_HOPPER: &[(u32, &[&str])] = &[(81, &["cvt.e4m3x2", "cvt.e5m2x2"])];

fn matches(pattern: &str, word: &str) -> bool {
    let mut wanted = pattern.split('.');
    let mut parts = word.split('.');
    let opcode = wanted.next();
    let first = parts.next();
    (opcode == first || opcode == Some("*"))
        && wanted.all(|modifier| parts.clone().any(|part| part == modifier))
}

/// A conversion between pairs of small floats and of halves, whose last two parts say which way it goes.
fn of_conversion(word: &str) -> Option<u32> {
    let mut types = word.strip_prefix("cvt.")?.rsplit('.');
    match (types.next()?, types.next()?) {
        ("bf16x2", "e4m3x2" | "e5m2x2") | ("f16x2" | "bf16x2", "e2m1x2" | "e2m3x2" | "e3m2x2") => Some(91),
        ("e2m1x2" | "e2m3x2" | "e3m2x2" | "e4m3x2" | "e5m2x2", "bf16x2") => Some(92),
        _ => None,
    }
}

fn of_word(word: &str, sm: u32) -> u32 {
    let rows = INTRODUCED.iter().chain(BEFORE_HOPPER.iter().filter(|_| sm < 90));
    let listed = rows.filter(|row| row.1.iter().any(|pattern| matches(pattern, word))).map(|row| row.0);
    listed.chain(of_conversion(word)).max().unwrap_or(0)
}

/// The lowest version, times ten, that has all of a text's instructions on a chip. It is 0 if any will do.
pub fn of_text(text: &str, sm: u32) -> u32 {
    // Operands are most of a text, and none so short has a version.
    words(text).filter(|word| word.len() > 4).map(|word| of_word(word, sm)).max().unwrap_or(0)
}

#[test]
fn modifiers_count_in_any_order_and_comments_do_not() {
    assert_eq!(of_text("@$0 tensormap.replace.tile.rank.global.b1024.b32 [$1], 1;", 90), 83);
    assert_eq!(of_text("{ mov.u32 $0, 0;\n ld.sys.relaxed.b128 v, [$1]; }", 90), 84);
    assert_eq!(of_text("ld.global.v4.b32 {$0, $1, $2, $3}, [$4]; // multimem.st", 90), 0);
    assert_eq!([89, 90].map(|sm| of_text("cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;", sm)), [81, 0]);
}
