//! Timing whole processes, and measuring their memory.

#![allow(dead_code)] // Each benchmark uses only some of these.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Instant;

pub const LOWTIDE: &str = env!("CARGO_BIN_EXE_lowtide");

pub fn run(command: &[&str], input: &Path) {
    let status = Command::new(command[0]).args(&command[1..]).arg(input).stdout(Stdio::null()).status();
    assert!(status.is_ok_and(|status| status.success()), "{command:?} failed");
}

pub fn output(command: &[&str], input: &Path, stdout: Stdio) -> Output {
    let output = Command::new(command[0]).args(&command[1..]).arg(input).stdout(stdout).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output
}

/// It needs GNU `time`.
pub fn peak_megabytes(command: &[&str], input: &Path) -> f64 {
    let report = output(&[&["time", "-f", "%M"], command].concat(), input, Stdio::null()).stderr;
    String::from_utf8(report).unwrap().trim().parse::<f64>().unwrap() / 1024.0
}

pub fn milliseconds(work: impl Fn()) -> f64 {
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
