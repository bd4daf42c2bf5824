//! The blocks of a cluster: their barrier, each other's shared memory, and named barriers.

use lowtide::{Argument, Launch, Result, RunOptions, Source};

use super::assert_planted;

const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";

/// `%mine` is the thread's word of `words`, and `%theirs` the same in the next block. The body leaves its result in `%got`.
fn kernel(body: &str) -> String {
    format!(
        ".version 8.7\n.target sm_100a\n.address_size 64
         .visible .entry k(.param .u64 out) {{
           .shared .align 16 .b32 words[64];
           .shared .align 16 .b32 spare[64];
           .shared .align 8 .b64 full;
           .reg .pred %first, %p; .reg .b64 %out, %wide; .reg .b128 %response;
           .reg .b32 %thread, %id, %next, %mine, %theirs, %their_full, %got, %r;
           ld.param.u64 %out, [out]; mov.u32 %thread, %tid.x; setp.eq.u32 %first, %thread, 0;
           mov.u32 %id, %ctaid.x; mad.lo.u32 %id, %id, 64, %thread;
           mov.u32 %next, %cluster_ctarank; add.u32 %next, %next, 1; rem.u32 %next, %next, 4;
           mov.u32 %mine, words; mad.lo.u32 %mine, %thread, 4, %mine;
           mapa.shared::cluster.u32 %theirs, %mine, %next; mapa.shared::cluster.u32 %their_full, full, %next;
           {body}
           mad.wide.u32 %out, %id, 4, %out; st.global.b32 [%out], %got; ret;
         }}"
    )
}

/// Three clusters of four blocks.
fn run(text: &str) -> Result<Vec<u32>> {
    let mut out = vec![0u32; 12 * 64];
    let launch = Launch::new("k").grid([12, 1, 1]).block([64, 1, 1]).cluster([4, 1, 1]);
    lowtide::run(
        &Source::new("k.ptx", text),
        &launch,
        &mut [Argument::from(&mut out[..])],
        &RunOptions::new(),
    )?;
    Ok(out)
}

/// The same thread, so many blocks on in its cluster.
fn neighbour(id: u32, blocks: u32) -> u32 {
    id / 256 * 256 + (id + 64 * blocks) % 256
}

#[track_caller]
fn assert_gives(text: &str, wanted: impl Fn(u32) -> u32) {
    assert_eq!(
        run(text).unwrap_or_else(|error| panic!("{error}")),
        (0..12 * 64).map(wanted).collect::<Vec<_>>()
    );
}

const WAIT: &str =
    "waiting: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p, [full], 0; @!%p bra waiting;";

#[test]
fn a_block_reads_its_neighbour_between_two_barriers() {
    let last = "barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;";
    let text =
        kernel(&format!("st.shared.b32 [%mine], %id; {SYNC} ld.shared::cluster.b32 %got, [%theirs]; {last}"));
    assert_gives(&text, |id| neighbour(id, 1));
    let fenced = text
        .replace("cluster.arrive;", "cluster.arrive.relaxed;")
        .replace("%id; bar", "%id; fence.acq_rel.cluster; bar");
    assert_gives(&fenced, |id| neighbour(id, 1));
    for bug in [
        [SYNC, "bar.sync 0;", "no cluster barrier, mbarrier or atomic orders the two"],
        [SYNC, "barrier.cluster.arrive.relaxed; barrier.cluster.wait;", "data race"],
        [SYNC, "barrier.cluster.wait;", "has not arrived at it"],
        [SYNC, "barrier.cluster.arrive;", "again, with no wait between"],
        [last, "", "use after exit"],
        ["%next, %next, 4;", "%next, %next, 5;", "out of bounds"],
    ] {
        assert_planted(run, &text, bug);
    }
}

#[test]
fn generic_addresses_know_their_block() {
    let text = kernel(
        "cvt.u64.u32 %wide, %mine; cvta.shared.u64 %wide, %wide; mapa.u64 %wide, %wide, 2; getctarank.u64 %got, %wide;
         isspacep.shared %p, %wide; @%p add.u32 %got, %got, 10;
         isspacep.shared::cluster %p, %wide; @%p add.u32 %got, %got, 100;",
    );
    assert_gives(&text, |id| if id / 64 % 4 == 2 { 112 } else { 102 });
}

#[test]
fn atomics_meet_in_one_block_if_their_scope_reaches_it() {
    let text = kernel(&format!(
        "st.shared.b32 [%mine], 0; {SYNC} mapa.shared::cluster.u32 %r, %mine, 0; red.cluster.shared::cluster.add.u32 [%r], 3;
         {SYNC} ld.shared.b32 %got, [%mine];"
    ));
    assert_gives(&text, |id| if id % 256 < 64 { 12 } else { 0 });
    assert_planted(run, &text, ["red.cluster.", "red.cta.", "the scope of one of them ends at its block"]);
}

fn after_init(arrivals: u32, body: &str) -> String {
    kernel(&format!(
        "@%first mbarrier.init.shared.b64 [full], {arrivals}; fence.mbarrier_init.release.cluster;
         barrier.cluster.arrive.relaxed; barrier.cluster.wait; {body}"
    ))
}

#[test]
fn an_arrival_at_another_block_hands_on_a_store() {
    let arrive = "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%their_full];";
    let text = after_init(
        64,
        &format!("st.shared::cluster.b32 [%theirs], %id; {arrive} {WAIT} ld.shared.b32 %got, [%mine];"),
    );
    assert_gives(&text, |id| neighbour(id, 3));
    for bug in [
        ["fence.mbarrier_init.release.cluster;", "", "data race"],
        ["arrive.release", "arrive.relaxed", "data race"],
        ["%p, [full], 0;", "%p, [%their_full], 0;", "where it can only arrive"],
        ["[full], 64;", "[full], 65;", "lacks 1 of 65 arrivals"],
    ] {
        assert_planted(run, &text, bug);
    }
}

#[test]
fn asynchronous_stores_and_copies_reach_another_block() {
    let signal = "mbarrier::complete_tx::bytes";
    let source = "mov.u32 %r, spare; mad.lo.u32 %r, %thread, 4, %r; st.shared.b32 [%r], %id; fence.proxy.async; bar.sync 0;";
    let bulk = format!("async.bulk.shared::cluster.shared::cta.{signal}");
    for (send, kept) in [
        (format!("st.async.weak.shared::cluster.{signal}.b32 [%theirs], %id, [%their_full];"), 0),
        (
            format!(
                "red.async.relaxed.cluster.shared::cluster.{signal}.add.u32 [%theirs], %id, [%their_full];"
            ),
            7,
        ),
        (format!("{source} @%first cp.{bulk} [%theirs], [spare], 256, [%their_full];"), 0),
        (format!("{source} @%first cp.reduce.{bulk}.add.u32 [%theirs], [spare], 256, [%their_full];"), 7),
    ] {
        let text = after_init(
            1,
            &format!(
                "st.shared.b32 [%mine], 7; @%first mbarrier.arrive.expect_tx.shared.b64 _, [full], 256; {SYNC}
                 {send} {WAIT} ld.shared.b32 %got, [%mine]; {SYNC}"
            ),
        );
        assert_gives(&text, |id| neighbour(id, 3) + kept);
        assert_planted(run, &text, [WAIT, "", "data race"]);
        assert_planted(run, &text, [", [%their_full];", ", [full];", "at an mbarrier of another"]);
    }
}

#[test]
fn a_request_to_cancel_a_cluster_is_answered_and_fails() {
    let text = after_init(
        1,
        &format!(
            "@%first mbarrier.arrive.expect_tx.shared.b64 _, [full], 16; rem.u32 %r, %id, 256; setp.eq.u32 %p, %r, 0;
             @%p clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.multicast::cluster::all.b128 [spare], [full];
             {WAIT} ld.shared.b128 %response, [spare];
             clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p, %response; selp.b32 %got, 1, 2, %p;"
        ),
    );
    assert_gives(&text, |_| 2);
}

#[test]
fn barriers_with_no_count_must_agree_on_their_number() {
    let text = kernel(
        "shr.u32 %r, %thread, 6; barrier.sync %r; setp.lt.u32 %p, %thread, 5; bar.red.popc.u32 %got, 1, 64, %p;",
    );
    assert_gives(&text, |_| 5);
    assert_planted(
        run,
        &text,
        ["%thread, 6;", "%thread, 5;", "some wait at barrier 0, and others at barrier 1"],
    );
}

#[test]
fn the_nvvm_ops_work_in_a_cluster_of_two_dimensions() {
    let text = "gpu.module @m {
      llvm.mlir.global internal @word() {addr_space = 3 : i32} : i32
      gpu.func @k(%out: memref<2x4xi32>) kernel {
        %x = gpu.block_id x
        %y = gpu.block_id y
        %own = memref.load %out[%y, %x] : memref<2x4xi32>
        %word = llvm.mlir.addressof @word : !llvm.ptr<3>
        llvm.store %own, %word : i32, !llvm.ptr<3>
        nvvm.cluster.arrive
        nvvm.cluster.wait
        %rank = arith.constant 2 : i32
        %theirs = nvvm.mapa %word, %rank : !llvm.ptr<3> -> !llvm.ptr<7>
        %got = llvm.load %theirs : !llvm.ptr<7> -> i32
        memref.store %got, %out[%y, %x] : memref<2x4xi32>
        nvvm.cluster.arrive
        nvvm.cluster.wait
        gpu.return
      }
    }";
    let mut out = [0, 1, 2, 3, 4, 5, 6, 7];
    let launch = Launch::new("k").grid([4, 2, 1]).cluster([2, 2, 1]);
    let mut arguments = [lowtide::Buffer::new(&mut out).shape(&[2, 4]).into()];
    lowtide::run(&Source::new("k.mlir", text), &launch, &mut arguments, &RunOptions::new()).unwrap();
    assert_eq!(out, [4, 4, 6, 6, 4, 4, 6, 6]);
}
