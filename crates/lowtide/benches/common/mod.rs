//! Timing lowtide against upstream.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

pub const LOWTIDE: &str = env!("CARGO_BIN_EXE_lowtide");

pub fn run(command: &[&str], input: &Path) {
    let status = Command::new(command[0]).args(&command[1..]).arg(input).stdout(Stdio::null()).status();
    assert!(status.is_ok_and(|status| status.success()), "{command:?} failed");
}

fn milliseconds(work: impl Fn()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

/// Prints the round with the median ratio. The two take turns, so that a busy machine slows both.
pub fn race(name: &str, rounds: usize, theirs: impl Fn(), ours: impl Fn()) {
    let mut times: Vec<_> = (0..rounds).map(|_| (milliseconds(&theirs), milliseconds(&ours))).collect();
    times.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    let (theirs, ours) = times[rounds / 2];
    println!("{name:<36} upstream {theirs:7.1} ms  lowtide {ours:7.1} ms  {:4.1}x", theirs / ours);
}
