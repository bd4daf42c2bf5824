//! What a caller gets from a run that does not end well, and how it turns a check off.

use lowtide::{Check, ErrorKind, Launch, RunOptions, Source};

use crate::common::{LOWTIDE, run};

/// Each thread writes one word, and prints that of a thread in the other wave.
fn racy(file: &str) -> String {
    format!(
        r#"llvm.mlir.global internal @tile() {{addr_space = 3 : i32}} : !llvm.array<64 x i32>
        llvm.func @k() attributes {{nvvm.kernel}} {{
          %thread = nvvm.read.ptx.sreg.tid.x : i32
          %half = llvm.mlir.constant(32 : i32) : i32
          %other = llvm.xor %thread, %half : i32
          %tile = llvm.mlir.addressof @tile : !llvm.ptr<3>
          %own = llvm.getelementptr %tile[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
          %far = llvm.getelementptr %tile[%other] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
          llvm.store %thread, %own : i32, !llvm.ptr<3> loc(callsite("standard.py":9:1 at {file:?}:2:5))
          llvm.store %thread, %far : i32, !llvm.ptr<3> loc("swapped"({file:?}:3:5))
          llvm.return
        }}"#
    )
}

fn report(file: &str, options: &RunOptions) -> lowtide::Result<String> {
    lowtide::run(&Source::new("k.mlir", racy(file)), &Launch::new("k").block([64, 1, 1]), &mut [], options)
}

#[test]
fn a_race_quotes_both_of_the_users_own_lines() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kernel.py");
    let file = path.to_str().unwrap();
    let text = |file| report(file, &RunOptions::new()).unwrap_err().to_string();
    let unquoted = text(file);
    assert!(unquoted.starts_with(file), "{unquoted}");
    assert_eq!(text(folder.path().to_str().unwrap()).lines().count(), unquoted.lines().count());

    std::fs::write(&path, b"def k(): # \xE9\r\n    tile[i] = i\r\n    tile[i ^ 32] = i\r\n").unwrap();
    let quoted = text(file);
    let lines: Vec<_> = quoted.lines().collect();
    for (number, line) in [(2, "    tile[i] = i"), (3, "    tile[i ^ 32] = i")] {
        let is_quote = |three: &[&str]| {
            three[0].starts_with(&format!("{file}:{number}:5: ")) && three[1..] == [line, "    ^"]
        };
        assert!(lines.windows(3).any(is_quote), "{quoted}");
    }
}

#[test]
fn one_check_can_be_skipped() {
    assert!(report("k.py", &RunOptions::new().skip_check(Check::Race)).is_ok());
    assert!(report("k.py", &RunOptions::new().skip_check(Check::Bounds)).is_err());
    let command =
        |name| run(LOWTIDE, &["run", "--kernel=k", "--block=64", "--skip-check", name], &racy("k.py"));
    assert!(command("race").is_ok());
    assert!(command("bounds").unwrap_err().contains("data race"));
    assert!(command("races").unwrap_err().contains("printf"));
}

#[test]
fn what_cannot_run_is_bad_input_and_no_fault() {
    let kind =
        |threads, body| crate::launch("sm_90", ("()", body), [1, threads], &mut []).unwrap_err().kind();
    assert_eq!(kind(2048, ""), ErrorKind::Input);
    assert_eq!(kind(1, r#"llvm.inline_asm has_side_effects "unheard.of;", "" : () -> ()"#), ErrorKind::Input);
    assert_eq!(kind(1, "llvm.intr.trap"), ErrorKind::Fault);
}
