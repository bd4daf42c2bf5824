//! Missing waits in host code.

use lowtide::Check;

use crate::host::{assert_fault, assert_sound, launch, load, store, update};

const STREAMS: &str = "gpu.memset %device, %seven : memref<8xi32>, i32
    gpu.memset %shared, %seven : memref<8xi32>, i32
    %a = gpu.wait async
    %b = gpu.wait async\n";

fn copy(token: &str, after: &str, buffers: &str) -> String {
    format!("{token} = gpu.memcpy async [{after}] {buffers} : memref<8xi32>, memref<8xi32>\n")
}

fn kernel(token: &str, after: &str, body: &str) -> String {
    launch(&format!("{token} = gpu.launch async [{after}]"), body)
}

#[test]
fn the_host_must_wait_for_what_a_stream_uses() {
    for (work, access) in [
        (copy("%done", "%a", "%host, %device"), load("%host[%c1]")),
        (copy("%done", "%a", "%device, %host"), store("%host[%c1]")),
        (copy("%done", "%a", "%device, %host"), "memref.dealloc %host : memref<8xi32>".into()),
        (kernel("%done", "%a", &store("%shared[%x]")), load("%shared[%c1]")),
        (kernel("%done", "%a", &load("%shared[%x]")), store("%shared[%c1]")),
        (kernel("%done", "%a", &update("%device[%x]")), "gpu.dealloc %device : memref<8xi32>".into()),
        ("%done = gpu.memset async [%a] %shared, %seven : memref<8xi32>, i32\n".into(), load("%shared[%c1]")),
        (
            format!(
                "gpu.host_register %unranked : memref<*xi32>\n{}",
                kernel("%done", "%a", &store("%host[%x]"))
            ),
            "gpu.host_unregister %unranked : memref<*xi32>".into(),
        ),
    ] {
        assert_fault(Check::Race, "no gpu.wait for its stream", &format!("{STREAMS}{work}{access}"));
        assert_fault(Check::Race, "data race: the host", &format!("{STREAMS}{work}gpu.wait [%b]\n{access}"));
        assert_sound(&format!("{STREAMS}{work}gpu.wait [%done]\n{access}"));
        assert_sound(&format!(
            "{STREAMS}{work}%both = gpu.wait async [%b, %done]\n gpu.wait [%both]\n{access}"
        ));
    }
}

#[test]
fn a_stream_must_follow_the_other_that_uses_its_bytes() {
    let writes = kernel("%first", "%a", &store("%device[%x]"));
    let reads = kernel("%first", "%a", &load("%device[%x]"));
    for (first, second) in [
        (&writes, copy("%second", "AFTER", "%host, %device")),
        (&writes, kernel("%second", "AFTER", &load("%device[%x]"))),
        (&reads, kernel("%second", "AFTER", &store("%device[%x]"))),
        (&reads, "%second = gpu.dealloc async [AFTER] %device : memref<8xi32>\n".into()),
        (&copy("%first", "%a", "%device, %host"), kernel("%second", "AFTER", &load("%device[%x]"))),
    ] {
        let body =
            |after| format!("{STREAMS}{first}{}gpu.wait [%first, %second]", second.replace("AFTER", after));
        assert_fault(Check::Race, "on another stream", &body("%b"));
        assert_sound(&body("%first"));
        assert_sound(&body("%b, %first"));
    }
}

#[test]
fn the_accesses_of_every_block_count() {
    let work = kernel("%done", "%a", &store("%shared[%bx]")).replace("%gx = %c1", "%gx = %c4");
    for index in ["%c0", "%c1"] {
        assert_fault(
            Check::Race,
            "gpu.wait",
            &format!("{STREAMS}{work}{}", load(&format!("%shared[{index}]"))),
        );
    }
    assert_sound(&format!("{STREAMS}{work}{}", load("%shared[%c4]")));
}

#[test]
fn disjoint_bytes_reads_and_atomics_need_no_wait() {
    for (first, second, on_host) in [
        (store("%shared[%x]"), store("%shared[%y]"), String::new()),
        (store("%shared[%y]"), load("%shared[%x]"), load("%shared[%c1]")),
        (update("%shared[%x]"), update("%shared[%x]"), store("%shared[%c4]")),
    ] {
        assert_sound(&format!(
            "{STREAMS}{}{}{on_host}",
            kernel("%first", "%a", &first),
            kernel("%second", "%b", &second)
        ));
    }
}

#[test]
fn a_launch_without_tokens_follows_only_copies_from_pageable_memory() {
    let then = launch("gpu.launch", &load("%device[%x]"));
    assert_sound(&format!("{STREAMS}{}{then}", copy("%copied", "%a", "%device, %host")));
    for first in [copy("%copied", "%a", "%device, %shared"), kernel("%first", "%a", &store("%device[%x]"))] {
        assert_fault(Check::Race, "on another stream", &format!("{STREAMS}{first}{then}"));
    }
}

#[test]
fn the_host_may_follow_a_kernel_through_an_atomic_that_it_acts_on() {
    let signals = kernel("%first", "%a", &(store("%shared[%y]") + &update("%shared[%c0]")));
    assert_sound(&format!(
        "{STREAMS}{signals}{}
         %is_done = arith.cmpi ne, %old, %seven : i32
         scf.if %is_done {{ {} }}",
        update("%shared[%c0]"),
        load("%shared[%c4]")
    ));
}
