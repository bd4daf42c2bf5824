//! Whole products through TMA, `wgmma` and `tcgen05`, and each wait that they can lack.

use lowtide::{Argument, Launch, Result, RunOptions, Source};

use super::assert_planted;

const TILES: &str = include_str!("tiles.ptx");
const SIZE: usize = 64;
/// The columns that the tensor map has. The rest of a row reads as zero.
const WIDTH: usize = 56;

/// A in the first 64 rows, and B in the rest.
fn factor(row: usize, column: usize) -> f32 {
    ((row * 7 + column * 13 + row * column / 5) % 4) as f32
}

fn run(text: &str) -> Result<Vec<f32>> {
    run_in_cluster(text, 1)
}

fn run_in_cluster(text: &str, blocks: u32) -> Result<Vec<f32>> {
    const HALVES: [u16; 4] = [0, 0x3C00, 0x4000, 0x4200];
    let mut factors: Vec<_> =
        (0..2 * SIZE * SIZE).map(|at| HALVES[factor(at / SIZE, at % SIZE) as usize]).collect();
    let mut product = vec![0f32; SIZE * SIZE * blocks as usize];
    let mut map = [0u32; 64];
    let mut arguments = [Argument::from(&mut factors[..]), (&mut product[..]).into(), (&mut map[..]).into()];
    let launch =
        Launch::new("k").block([128, 1, 1]).shared_bytes(16384).grid([blocks, 1, 1]).cluster([blocks, 1, 1]);
    lowtide::run(&Source::new("k.ptx", text), &launch, &mut arguments, &RunOptions::new())?;
    Ok(product)
}

/// With `is_transposed`, the rows of B in memory go along the product's rows.
fn wanted(is_transposed: bool) -> Vec<f32> {
    let padded = |row, column| if column < WIDTH { factor(row, column) } else { 0.0 };
    let b = |k, column| if is_transposed { padded(SIZE + k, column) } else { padded(SIZE + column, k) };
    (0..SIZE * SIZE).map(|at| (0..SIZE).map(|k| padded(at / SIZE, k) * b(k, at % SIZE)).sum()).collect()
}

/// Four products of depth 16. `step` is given whether it adds to the sum.
fn steps(is_transposed: bool, step: impl Fn(u8) -> String) -> String {
    let b_step = if is_transposed { 128 } else { 2 };
    (0..4).map(|k| format!("{} add.u64 %a, %a, 2; add.u64 %b, %b, {b_step};\n", step(k.min(1)))).collect()
}

/// Both instructions leave a warp's 16 rows in its registers like this.
fn stores() -> String {
    let store = |item: usize| {
        let offset = 4 * (8 * (item / 2 % 2) * SIZE + 8 * (item / 4) + item % 2);
        format!("st.global.b32 [%at + {offset}], %d{item};\n")
    };
    "shr.u32 %r0, %thread, 5; bfe.u32 %r1, %thread, 2, 3; and.b32 %r2, %thread, 3;
     mad.lo.u32 %r0, %r0, 16, %r1; mad.lo.u32 %r0, %r0, 32, %r2; mad.wide.u32 %at, %r0, 8, %product;\n"
        .to_string()
        + &(0..32).map(store).collect::<String>()
}

fn sum() -> String {
    format!("{{{}}}", (0..32).map(|item| format!("%d{item}")).collect::<Vec<_>>().join(", "))
}

fn with_wgmma(is_transposed: bool) -> String {
    let flag = u8::from(is_transposed);
    let name = "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16";
    let steps = steps(is_transposed, |adds| format!("{name} {}, %a, %b, {adds}, 1, 1, 0, {flag};", sum()));
    let wait = "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;";
    TILES.replace("// multiply", &format!("wgmma.fence.sync.aligned; {steps} {wait}\n {}", stores()))
}

fn with_tcgen05(is_transposed: bool) -> String {
    let shape = 1 << 4 | u32::from(is_transposed) << 16 | 8 << 17 | 4 << 24;
    let name = "tcgen05.mma.cta_group::1.kind::f16";
    let steps = steps(is_transposed, |adds| format!("@%first {name} [%r3], %a, %b, {shape}, {adds};"));
    let body = format!(
        "@%warp tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [columns], 64;
         bar.sync 0; ld.shared.b32 %r3, [columns]; {steps}
         @%first tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [multiplied];
         multiplying: mbarrier.try_wait.parity.shared::cta.b64 %done, [multiplied], 0; @!%done bra multiplying;
         and.b32 %r0, %thread, 96; mad.lo.u32 %r3, %r0, 65536, %r3;
         tcgen05.ld.sync.aligned.16x256b.x8.b32 {}, [%r3]; tcgen05.wait::ld.sync.aligned; {}",
        sum(),
        stores()
    );
    TILES.replace("sm_90a", "sm_100a").replace("// multiply", &body)
}

#[test]
fn swizzled_and_padded_tiles_give_the_whole_product() {
    for is_transposed in [false, true] {
        for text in [with_wgmma(is_transposed), with_tcgen05(is_transposed)] {
            assert_eq!(run(&text).unwrap_or_else(|error| panic!("{error}")), wanted(is_transposed));
        }
    }
}

const WRITE: &str = "bar.sync 0; @%first st.shared.b32 [%tile], 0;";
/// Scales a sum between two products, as attention does.
const AGAIN: &str = "mul.f32 %d5, %d5, 0f40000000;
    wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 sum, %b, %b, 1, 1, 1, 0, 0;";

#[test]
fn each_planted_bug_is_found_on_hopper() {
    let text = with_wgmma(false);
    let wait = "wgmma.wait_group.sync.aligned 0;";
    for bug in [
        ["bar.sync 0; // after init", "", "data race"],
        [
            "@!%done bra loading;",
            "@!%done bra loading; mbarrier.inval.shared.b64 [loaded];",
            "not initialised",
        ],
        [
            "mbarrier.try_wait.parity.shared::cta.b64 %done, [loaded], 0;",
            "setp.eq.u32 %done, 0, 0;",
            "mbarrier orders",
        ],
        ["[loaded], 0;", "[multiplied], 1;", "mbarrier orders"],
        ["16384;", "8192;", "data race"],
        ["16384;", "16400;", "lacks 0 of 1 arrivals and 16 bytes"],
        [wait, "", "missing wait"],
        [wait, "wgmma.wait_group.sync.aligned 1;", "missing wait"],
        [wait, &format!("{WRITE} {wait}"), "no wgmma.wait_group orders"],
        ["wgmma.fence", &format!("{WRITE} bar.sync 0; wgmma.fence"), "missing proxy fence"],
        ["wgmma.fence.sync.aligned;", "", "its warp has passed no wgmma.fence"],
        [
            "wgmma.fence.sync.aligned;",
            "wgmma.fence.sync.aligned; ld.global.b32 %d0, [%product];",
            "no wgmma.fence follows",
        ],
        [wait, &format!("{wait} {AGAIN}").replace("sum", &sum()), "no wgmma.fence follows"],
        ["[draft], 0, 128;", "[draft], 0, 120;", "multiples of 16"],
    ] {
        assert_planted(run, &text, bug);
    }
    let fenced = text.replace("wgmma.fence", &format!("{WRITE} fence.proxy.async; bar.sync 0; wgmma.fence"));
    assert!(run(&fenced).is_ok());
    // A sum that nothing has touched needs no second fence.
    let untouched =
        AGAIN.replace("mul.f32 %d5, %d5, 0f40000000;", "add.u64 %b, %a, -6;").replace("sum", &sum());
    run(&text.replace(wait, &format!("{wait} {untouched} wgmma.commit_group.sync.aligned; {wait}"))).unwrap();
    assert!(run(&text.replace(wait, &format!("{wait} {WRITE}"))).is_ok());
}

#[test]
fn each_planted_bug_is_found_on_blackwell() {
    let text = with_tcgen05(false);
    for bug in [
        [
            "multiplying: mbarrier.try_wait.parity.shared::cta.b64 %done, [multiplied], 0;",
            "multiplying:",
            "no wait for its commit",
        ],
        ["[columns], 64;", "[columns], 32;", "not allocated"],
        ["%thread, 96;", "%thread, 32;", "its warp has the 32"],
        ["multiplying:", &format!("{WRITE} multiplying:"), "asynchronous read"],
    ] {
        assert_planted(run, &text, bug);
    }
}

#[test]
fn a_bulk_store_reads_its_source_until_the_wait() {
    let wait = "cp.async.bulk.wait_group.read 0;";
    let body = format!(
        "@%first cp.async.bulk.global.shared::cta.bulk_group [%product], [%tile], 16; cp.async.bulk.commit_group; {wait} {WRITE}"
    );
    let text = TILES.replace("// multiply", &body);
    assert_eq!(run(&text).unwrap()[0].to_bits(), 0x3C00_0000);
    assert_planted(run, &text, [wait, "", "no cp.async.bulk.wait_group orders"]);
}

#[test]
fn an_mbarrier_can_signal_the_end_of_cp_async() {
    let arrive = "@%first cp.async.mbarrier.arrive.noinc.shared.b64 [multiplied];";
    let body = format!(
        "@%first cp.async.cg.shared.global [%tile], [%factors + 16], 16; {arrive}
         copying: mbarrier.try_wait.parity.shared.b64 %done, [multiplied], 0; @!%done bra copying;
         ld.shared.b32 %r0, [%tile + 4]; mad.wide.u32 %at, %thread, 4, %product; st.global.b32 [%at], %r0;"
    );
    let text = TILES.replace("// multiply", &body);
    assert_eq!(run(&text).unwrap()[127].to_bits(), 0x4200_4000);
    assert_planted(
        run,
        &text,
        [arrive, "@%first mbarrier.arrive.shared.b64 _, [multiplied];", "no cp.async.wait_group orders"],
    );
}

/// Two blocks, each of which loads one factor for both.
fn with_multicast() -> String {
    let start = TILES.find("    @%first cp.async.bulk.tensor").unwrap();
    let end = TILES.find("loading:").unwrap();
    let load = "mov.u32 %r0, %cluster_ctarank; mad.lo.u32 %r1, %r0, 8192, %tile; mul.lo.u32 %r2, %r0, 64;
        @%first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
            [%r1], [%map, {0, %r2}], [loaded], 3;\n";
    let own_buffers = "mov.u32 %r0, %ctaid.x; mad.wide.u32 %map, %r0, 128, %map;
        mad.wide.u32 %product, %r0, 16384, %product; mov.u32 %thread, %tid.x;";
    with_wgmma(false)
        .replace(&TILES[start..end], load)
        .replace("mov.u32 %thread, %tid.x;", own_buffers)
        .replace("bar.sync 0; // after init", "barrier.cluster.arrive; barrier.cluster.wait;")
}

#[test]
fn a_multicast_feeds_the_products_of_two_blocks() {
    let text = with_multicast();
    let run = |text: &str| run_in_cluster(text, 2);
    assert_eq!(run(&text).unwrap_or_else(|error| panic!("{error}")), wanted(false).repeat(2));
    for bug in [
        ["barrier.cluster.arrive; barrier.cluster.wait;", "bar.sync 0;", "data race"],
        ["[loaded], 3;", "[loaded], 1;", "lacks 0 of 1 arrivals and 16384 bytes"],
        ["[loaded], 3;", "[loaded], 7;", "mask 0x7, and its cluster has 2"],
        ["[loaded], 16384;", "[loaded], 8192;", "mbarrier"],
    ] {
        assert_planted(run, &text, bug);
    }
}
