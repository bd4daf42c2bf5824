//! Input as people save it, and output that meets a closed pipe, a full disk or a kill.

mod common;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use common::{LOWTIDE, succeed};
use tempfile::TempDir;

const KERNEL: &str = r#"gpu.module @m {
  llvm.mlir.global constant @text("TEXT") {addr_space = 1 : i32}
  llvm.func @k(%out: !llvm.ptr<1>) attributes {gpu.kernel, rocdl.kernel} {
    %one = llvm.mlir.constant(1.0 : f32) : f32
    llvm.store %one, %out : f32, !llvm.ptr<1>
    llvm.return
  }
}
"#;
const PROGRAM: &str =
    "func.func @main() {\n  %n = arith.constant 42 : i32\n  vector.print %n : i32\n  return\n}\n";
const LLVM_IR: &str = "define i32 @twice(i32 %x) {\n  %y = add i32 %x, %x\n  ret i32 %y\n}\n";

/// Each way to write a file, and the first file that it writes.
const TO_FILES: [(&str, &str); 6] = [
    ("opt kernel.mlir -o out/it", "out/it"),
    ("translate --mlir-to-llvmir plain.mlir -o out/it", "out/it"),
    ("compile kernel.mlir --target gfx942 -o out/it", "out/it"),
    ("report kernel.mlir --target gfx942 -o out/it.html", "out/it.html"),
    ("run kernel.mlir --kernel k --arg=zeros:1000000xf32 --out out", "out/arg0.npy"),
    ("compile kernel.mlir --target gfx942 --dump-dir out -o /dev/null", "out/kernel.gfx942/0-input.mlir"),
];
const TO_STANDARD_OUTPUT: [&str; 8] = [
    "opt kernel.mlir",
    "translate --mlir-to-llvmir plain.mlir",
    "compile kernel.mlir --target gfx942 -o -",
    "report kernel.mlir --target gfx942",
    "run kernel.mlir --kernel k --arg=zeros:1xf32",
    "run program.mlir",
    "list ops",
    "completions bash",
];

/// Each output of these inputs has `bytes` or more.
fn folder(bytes: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let kernel = KERNEL.replace("TEXT", &"a".repeat(bytes));
    let plain = kernel.replace("gpu.module", "module");
    for (name, text) in [("kernel.mlir", &*kernel), ("plain.mlir", &plain), ("program.mlir", PROGRAM)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn lowtide(folder: &TempDir, words: &str) -> Command {
    let mut command = Command::new(LOWTIDE);
    command.args(words.split(' ')).current_dir(folder);
    command
}

/// No file can grow past one block.
fn on_a_full_disk(folder: &TempDir, words: &str) -> Output {
    let script = format!("ulimit -f 1; exec \"$0\" {words}");
    Command::new("sh").args(["-c", &script, LOWTIDE]).current_dir(folder).output().unwrap()
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

fn with_earlier_output(folder: &TempDir, name: &str) -> PathBuf {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, "before").unwrap();
    path
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let readers: [(&str, &str, &str); 5] = [
        ("opt --split-input-file", &format!("{KERNEL}// -----\n{PROGRAM}"), "//"),
        ("compile --target sm_90 -o -", KERNEL, "//"),
        ("run", PROGRAM, "//"),
        ("translate --mlir-to-llvmir", &KERNEL.replace("gpu.module", "module"), "//"),
        ("translate --import-llvm", LLVM_IR, ";"),
    ];
    for (command, clean, comment) in readers {
        let words: Vec<_> = command.split(' ').collect();
        let expected = succeed(LOWTIDE, &words, clean);
        let saved = [
            format!("\u{feff}{clean}"),
            clean.replace('\n', "\r\n"),
            format!("{comment} as on an old Mac\r{clean}"),
            clean.replace("  ", "\t").replace(" = ", "\t=\t"),
            clean.trim_end().to_owned(),
            format!(
                "{}{comment} the end",
                clean.replace("{\n", &format!("{{ {comment} ядро 内核 نواة 🌊\n"))
            ),
        ];
        for text in saved {
            assert_eq!(succeed(LOWTIDE, &words, &text), expected, "{command}: {text}");
        }
    }
}

#[test]
fn what_is_not_text_is_named_by_every_command() {
    let utf16: Vec<_> = "\u{feff}module {}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let inputs: [(&[u8], &str); 4] = [
        (b"\n// caf\xE9", "it:2:7: error: this is not UTF-8"),
        (&utf16, "it:1:1: error: this is not UTF-8"),
        (b"ML\xEFR\x0dMLIR24.0.0git\0", "bytecode"),
        (b"BC\xC0\xDE", "is LLVM bitcode; turn it into text"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (bytes, wanted) in inputs {
        fs::write(folder.path().join("it"), bytes).unwrap();
        for command in
            ["opt", "translate --import-llvm", "run", "compile --target sm_90", "report --target sm_90"]
        {
            let output = lowtide(&folder, command).arg("it").output().unwrap();
            let error = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.code() == Some(1) && error.contains(wanted), "{command}: {error}");
        }
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = folder(1);
    for command in TO_STANDARD_OUTPUT {
        let (_, writer) = std::io::pipe().unwrap();
        let output = lowtide(&folder, command).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{command}: {output:?}");
    }
}

#[test]
fn standard_output_on_a_full_disk_is_an_error() {
    let folder = folder(1);
    for command in TO_STANDARD_OUTPUT {
        let output = lowtide(&folder, command).stdout(File::create("/dev/full").unwrap()).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && error.contains("No space left"), "{command}: {error}");
    }
}

#[test]
fn a_full_disk_leaves_the_earlier_output_and_nothing_else() {
    for (command, name) in TO_FILES {
        let folder = folder(5000);
        let path = with_earlier_output(&folder, name);
        let output = on_a_full_disk(&folder, command);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && error.contains("cannot write out/"), "{command}: {error}");
        assert_eq!(fs::read(&path).unwrap(), b"before", "{command}");
        assert_eq!(files_under(&folder.path().join("out")), [path]);
    }
}

#[test]
fn a_full_disk_leaves_no_entry_in_the_cache() {
    let folder = folder(5000);
    let output = on_a_full_disk(&folder, "compile kernel.mlir --target gfx942 --cache-dir cache -o -");
    assert!(output.status.success() && output.stdout.starts_with(b"\x7fELF"), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("warning: "));
    assert!(files_under(&folder.path().join("cache")).is_empty());
}

/// Kills the command as soon as a file under `out` appears or changes.
fn kill_as_it_writes(folder: &TempDir, command: &str) {
    let state = || {
        let sized = |path: PathBuf| (path.metadata().map(|file| file.len()).ok(), path);
        files_under(&folder.path().join("out")).into_iter().map(sized).collect::<Vec<_>>()
    };
    let before = state();
    let mut child = lowtide(folder, command).stdout(Stdio::null()).spawn().unwrap();
    while state() == before && child.try_wait().unwrap().is_none() {}
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_kill_leaves_the_earlier_output_or_all_of_the_new() {
    for (command, name) in TO_FILES {
        let folder = folder(1 << 20);
        let path = with_earlier_output(&folder, name);
        kill_as_it_writes(&folder, command);
        let left = fs::read(&path).unwrap();
        assert!(lowtide(&folder, command).output().unwrap().status.success(), "{command}");
        assert!(left == b"before" || left == fs::read(&path).unwrap(), "{command}");
    }
}

#[test]
fn a_kill_leaves_the_cache_usable() {
    let folder = folder(1 << 20);
    let plain = "compile kernel.mlir --target gfx942 -o -";
    let cached = format!("{plain} --cache-dir out");
    kill_as_it_writes(&folder, &cached);
    let [plain, cached] = [plain, &cached].map(|command| lowtide(&folder, command).output().unwrap());
    assert!(plain.status.success() && plain == cached);
}

#[test]
fn an_input_is_never_the_output() {
    let folder = folder(1);
    std::os::unix::fs::symlink("plain.mlir", folder.path().join("link")).unwrap();
    let before = fs::read(folder.path().join("plain.mlir")).unwrap();
    for command in ["compile --target gfx942", "report --target gfx942", "translate --mlir-to-llvmir"] {
        for files in
            ["plain.mlir -o ./plain.mlir", "plain.mlir -o link", "link -o plain.mlir", "- -o plain.mlir"]
        {
            let input = File::open(folder.path().join("plain.mlir")).unwrap();
            let output = lowtide(&folder, &format!("{command} {files}")).stdin(input).output().unwrap();
            assert_eq!(output.status.code(), Some(2), "{command} {files}: {output:?}");
            assert_eq!(fs::read(folder.path().join("plain.mlir")).unwrap(), before);
        }
    }
    let stage = with_earlier_output(&folder, "out/2-lowered.gfx942/2-lowered.mlir");
    let output = lowtide(&folder, "compile --target gfx942 --dump-dir out").arg(&stage).output().unwrap();
    assert_eq!((output.status.code(), fs::read(stage).unwrap()), (Some(2), b"before".into()));
}

#[test]
fn an_output_goes_through_links() {
    let folder = folder(1);
    let path = |name| folder.path().join(name);
    fs::create_dir(path("out")).unwrap();
    for (link, target) in [("first", "out/second"), ("out/second", "new.mlir"), ("circle", "circle")] {
        std::os::unix::fs::symlink(target, path(link)).unwrap();
    }
    let expected = lowtide(&folder, "opt kernel.mlir").output().unwrap().stdout;
    assert!(lowtide(&folder, "opt kernel.mlir -o first").status().unwrap().success());
    assert!(path("first").is_symlink() && path("out/second").is_symlink());
    assert_eq!(fs::read(path("out/new.mlir")).unwrap(), expected);
    assert_eq!(lowtide(&folder, "opt kernel.mlir -o circle").output().unwrap().status.code(), Some(1));

    for (name, redirection) in
        [("/dev/stdout", ">log"), ("/dev/stderr", ">log 2>&1"), ("/dev/fd/3", ">>log 3>&1")]
    {
        let script = format!(
            "rm -f log; {{ echo before; \"$0\" opt kernel.mlir -o {name}; echo after; }} {redirection}"
        );
        assert!(
            Command::new("sh")
                .args(["-c", &script, LOWTIDE])
                .current_dir(&folder)
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(fs::read(path("log")).unwrap(), [b"before\n", &*expected, b"after\n"].concat(), "{name}");
    }
}
