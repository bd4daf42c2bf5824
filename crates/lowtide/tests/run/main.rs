//! `lowtide run`: the values that it computes, the order that it finds, and its command line.

mod amd_assembly;
mod arguments;
mod blackwell;
mod clusters;
#[path = "../common/mod.rs"]
mod common;
mod complex;
mod exchanges;
mod floats;
mod heap;
mod hopper;
mod host;
mod integers;
mod later;
mod launchers;
mod layouts;
mod library;
mod matrices;
mod merged_loads;
mod nvgpu;
mod ordering;
mod packed;
mod printf;
mod ptx;
mod reports;
mod routes;
mod short_loops;
mod streams;
mod tensor_maps;
mod transposes;
mod waits;
mod waves;

use lowtide::{Argument, Launch, Result, RunOptions, Source};

/// Runs `@k`, whose parameters and body are given, as `blocks` blocks of `threads` threads.
///
/// The body may use `%thread`, `%block`, the same as `i32` in `%t` and `%b`, and the indices `%c0` and `%c1`.
fn launch(
    chip: &str,
    kernel: (&str, &str),
    [blocks, threads]: [u32; 2],
    arguments: &mut [Argument<'_>],
) -> Result<String> {
    let (signature, body) = kernel;
    let text = format!(
        "gpu.module @m {{ gpu.func @k{signature} kernel {{
           %c0 = arith.constant 0 : index
           %c1 = arith.constant 1 : index
           %thread = gpu.thread_id x
           %block = gpu.block_id x
           %t = arith.index_cast %thread : index to i32
           %b = arith.index_cast %block : index to i32
           {body}
           gpu.return
         }} }}"
    );
    let launch = Launch::new("k").grid([blocks, 1, 1]).block([threads, 1, 1]);
    lowtide::run(&Source::new("k.mlir", text), &launch, arguments, &RunOptions::new().target(chip.parse()?))
}

/// What each thread of one block computes as `%r`, which is an `i32`.
#[track_caller]
fn per_thread(chip: &str, threads: u32, body: &str) -> Vec<i32> {
    let body = format!("{body}\n memref.store %r, %out[%thread] : memref<?xi32>");
    let mut out = vec![0; threads as usize];
    let outcome =
        launch(chip, ("(%out: memref<?xi32>)", &body), [1, threads], &mut [Argument::from(&mut out[..])]);
    outcome.map(|_| out).unwrap_or_else(|error| panic!("{chip}: {error}"))
}

#[track_caller]
fn assert_per_thread(chip: &str, threads: i32, body: &str, wanted: impl Fn(i32) -> i32) {
    assert_eq!(
        per_thread(chip, threads as u32, body),
        (0..threads).map(wanted).collect::<Vec<_>>(),
        "{chip}: {body}"
    );
}

/// Runs `text` with `right` replaced by `wrong`, which must fail with `message`.
#[track_caller]
fn assert_planted<T: std::fmt::Debug>(
    run: impl Fn(&str) -> Result<T>,
    text: &str,
    [right, wrong, message]: [&str; 3],
) {
    assert!(text.contains(right), "{right}");
    let error = run(&text.replace(right, wrong)).expect_err(wrong).to_string();
    assert!(error.contains(message), "{right} -> {wrong}: {error}");
}
