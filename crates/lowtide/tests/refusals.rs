//! What a chip cannot do is an error that names the cause and its line, whichever command meets it.

mod common;

use std::process::{Command, Stdio};

use common::{LOWTIDE, run, succeed};
use lowtide_targets::chips::Vendor;

const AMD: &[&str] = &["gfx942"];
const NVIDIA: &[&str] = &["sm_80"];
const BOTH: &[&str] = &["gfx942", "sm_80"];

/// The chips, a part of a kernel, and what the error says. See [`module`] for the parts.
type Case = (&'static [&'static str], &'static str, &'static str);

/// These are found without LLVM, so `run` finds them too.
const BEFORE_LLVM: &[Case] = &[
    (AMD, "nvvm.barrier0", "is not supported on gfx942"),
    (NVIDIA, "rocdl.s.barrier", "is not supported on sm_80"),
    (AMD, "rocdl.s.wait.dscnt 0", "is not supported on gfx942"),
    (NVIDIA, "nvvm.fence.sc.cluster", "is not supported on sm_80"),
    (BOTH, "{gpu.known_cluster_size = array<i32: 2, 1, 1>}", "has no clusters"),
    (NVIDIA, "{nvvm.cluster_dim = array<i32: 2, 1, 1>}", "has no clusters"),
    (
        &["gfx1100"],
        "%r = rocdl.update.dpp %n, %n with 322, 15, 15, false : i32",
        "is not supported on gfx1100",
    ),
    (&["gfx908"], "%r = rocdl.update.dpp %n, %n with 336, 15, 15, false : i32", "is not supported on gfx908"),
    (AMD, "%r = rocdl.update.dpp %n, %n with 353, 15, 15, false : i32", "is not supported on gfx942"),
    (AMD, "%r = rocdl.update.dpp %n, %n with 256, 15, 15, false : i32", "is not supported on gfx942"),
    (BOTH, "{gpu.known_block_size = array<i32: 64, 32, 1>}", "past the limit of 1024"),
    (BOTH, "{gpu.known_block_size = array<i32: 0, 1, 1>}", "must be positive"),
    (NVIDIA, "{gpu.known_block_size = array<i32: 1, 1, 128>}", "past the limit of 64 threads along z"),
    (AMD, r#"{rocdl.flat_work_group_size = "1,4096"}"#, "outside the limit of 1 to 1024"),
    (AMD, r#"{target_features = #llvm.target_features<["+xnak"]>}"#, "no target feature '+xnak'"),
    (AMD, r#"{passthrough = [["target-features", "+dpp,+sse"]]}"#, "no target feature '+sse'"),
    (BOTH, "{alignment = 2147483648}", "past the limit of 65536 bytes"),
    (BOTH, "%r = llvm.load volatile %p : !llvm.ptr -> vector<[4]xf32>", "is scalable"),
    (BOTH, r#"%r = llvm.load volatile %p : !llvm.ptr -> !llvm.target<"spirv.Image">"#, "no GPU has values"),
    (BOTH, "%r = llvm.load volatile %p : !llvm.ptr -> !llvm.array<100000 x i64>", "limit of 16384 elements"),
    (AMD, "%r = llvm.load volatile %p : !llvm.ptr -> !llvm.ptr<9>", "pointers to address space 9"),
    (BOTH, "%r = llvm.load volatile %p : !llvm.ptr -> i100000", "4096 bits"),
    (
        AMD,
        "%b = llvm.inttoptr %n : i32 to !llvm.ptr<8> llvm.store %x, %b : f32, !llvm.ptr<8>",
        "address space 8 can be reached only by the buffer ops",
    ),
];

/// `run` stops at these only if it gets to them.
const WHEN_COMPILED: &[Case] = &[
    (BOTH, "llvm.call @elsewhere() : () -> ()", "no definition of 'elsewhere'"),
    (AMD, r#"llvm.call_intrinsic "llvm.amdgcn.s.sleep"(%n) : (i32) -> ()"#, "non-immediate"),
    (
        AMD,
        "%r = rocdl.ds_swizzle %n, %n : (i32, i32) -> i32 llvm.store volatile %r, %p : i32, !llvm.ptr",
        "constant",
    ),
    (BOTH, r#"llvm.call_intrinsic "llvm.frob"() : () -> ()"#, "unknown intrinsic 'llvm.frob'"),
    (BOTH, r#"llvm.call_intrinsic "llvm.x86.sse2.pause"() : () -> ()"#, "has no instruction for it"),
    (BOTH, r#"llvm.inline_asm has_side_effects "", "n" %n : (i32) -> ()"#, "expects an integer constant"),
    (AMD, r#"llvm.inline_asm has_side_effects "frob v0", "" : () -> ()"#, "invalid instruction"),
    (BOTH, r#"llvm.fence syncscope("galaxy") seq_cst"#, r#"has the scope "galaxy""#),
];

/// The native generator compiles these.
const ONLY_BY_LLVM: &[Case] = &[
    (BOTH, r#"{passthrough = ["noinline", "alwaysinline"]}"#, "are incompatible"),
    (
        NVIDIA,
        "%r = llvm.intr.powi(%x, %n) : (f32, i32) -> f32 llvm.store volatile %r, %p : f32, !llvm.ptr",
        "'llvm.intr.powi' op cannot be compiled: sm_80 has no instruction for it",
    ),
];

/// A part is the kernel's attributes, which go on line 3, or ops, which go on line 5.
fn module(part: &str) -> (String, usize) {
    let (attributes, ops, line) =
        part.strip_prefix('{').map_or(("}".into(), part, 5), |rest| (format!(", {rest}"), "", 3));
    let text = format!(
        "gpu.module @m {{
           llvm.func @elsewhere()
           llvm.func @k(%p: !llvm.ptr, %x: f32, %n: i32) attributes {{gpu.kernel{attributes} {{
             llvm.store volatile %x, %p : f32, !llvm.ptr
             {ops}
             llvm.store volatile %n, %p : i32, !llvm.ptr
             llvm.return
           }}
         }}"
    );
    (text, line)
}

fn to_binary(chip: &str, more: &str) -> String {
    let (dialect, format) = if chip.starts_with("gfx") { ("rocdl", "bin") } else { ("nvvm", "isa") };
    format!("opt --{dialect}-attach-target=chip={chip}{more} --gpu-module-to-binary=format={format}")
}

fn compiling(chip: &str) -> [String; 3] {
    [format!("compile --target {chip} -o -"), format!("report --target {chip}"), to_binary(chip, "")]
}

fn running(chip: &str) -> String {
    format!("run --target {chip} --kernel k --arg=zeros:4xf32 --arg=1.5 --arg=2")
}

/// The first line of what a command prints must be our error, with nothing of LLVM's before it.
#[track_caller]
fn assert_refused(command: &str, text: &str, line: usize, wanted: &str) {
    let error =
        run(LOWTIDE, &shlex::split(command).unwrap().iter().map(|word| &**word).collect::<Vec<_>>(), text)
            .expect_err(&format!("{command}: {text}"));
    let first = error.lines().next().unwrap_or_default();
    let is_placed = first.split(':').nth(1) == Some(&line.to_string());
    assert!(is_placed && first.contains(": error: ") && first.contains(wanted), "{command}: {error}");
}

#[test]
fn each_command_refuses_what_the_chip_cannot_do() {
    for &(chips, part, wanted) in BEFORE_LLVM {
        let (text, line) = module(part);
        for command in chips.iter().flat_map(|chip| [&compiling(chip)[..], &[running(chip)]].concat()) {
            assert_refused(&command, &text, line, wanted);
        }
    }
}

#[test]
fn a_failure_of_llvm_is_put_at_its_op() {
    for &(chips, part, wanted) in WHEN_COMPILED {
        let (text, line) = module(part);
        for command in chips.iter().flat_map(|chip| compiling(chip)) {
            assert_refused(&command, &text, line, wanted);
        }
    }
    for &(chips, part, wanted) in ONLY_BY_LLVM {
        let (text, line) = module(part);
        for command in chips.iter().flat_map(|chip| compiling(chip)) {
            assert_refused(&command.replace("--target", "--backend llvm --target"), &text, line, wanted);
        }
    }
    let (sine, line) =
        module("%r = llvm.intr.sin(%x) : (f32) -> f32 llvm.store volatile %r, %p : f32, !llvm.ptr");
    assert_refused(&to_binary("sm_80", ""), &sine, line, "sm_80 has no instruction for it");
}

#[test]
fn what_a_kernel_needs_as_a_whole_is_checked() {
    let (plain, _) = module("");
    let large = "llvm.mlir.global internal @tile() {addr_space = 3 : i32} : !llvm.array<70000 x i8>";
    let (uses_it, _) =
        module("%t = llvm.mlir.addressof @tile : !llvm.ptr<3> llvm.store %x, %t : f32, !llvm.ptr<3>");
    for chip in BOTH {
        for command in [&compiling(chip)[..], &[running(chip)]].concat() {
            assert_refused(
                &command,
                &uses_it.replace("llvm.func @elsewhere()", large),
                3,
                "70000 bytes of workgroup",
            );
        }
        for command in compiling(chip) {
            assert_refused(&command, &plain.replace("@k", r#"@"k\0A""#), 3, "cannot spell");
            assert_refused(&command, &plain.replace("@k", "@k.kd"), 3, "cannot spell");
        }
    }
    let nothing = plain.replace("%n: i32", "%n: i32, %block: !llvm.label");
    assert_refused(&compiling("sm_80")[0], &nothing, 3, "no GPU has values of type '!llvm.label'");
    let many_bytes = plain.replace("%n: i32", "%n: i32, %table: !llvm.array<2000 x i64>");
    assert_refused(
        &compiling("sm_80")[0],
        &many_bytes,
        3,
        "16016 bytes of arguments, past the limit of 4352",
    );
}

#[test]
fn what_has_no_lowering_is_refused_by_each_command_that_lowers() {
    let cases = [
        ("%m = memref.alloc() : memref<f32> memref.store %x, %m[] : memref<f32>", "a kernel has no heap"),
        (
            "%w = llvm.load %p : !llvm.ptr -> f128 %r = math.tanh %w : f128 llvm.store volatile %r, %p : f128, !llvm.ptr",
            "f128",
        ),
    ];
    for (chip, (ops, wanted)) in BOTH.iter().flat_map(|chip| cases.map(|case| (chip, case))) {
        for command in [&compiling(chip)[..2], &[running(chip)]].concat() {
            assert_refused(&command, &module(ops).0, 5, wanted);
        }
    }
}

#[test]
fn an_unknown_chip_or_feature_and_an_empty_file_are_named() {
    let (plain, _) = module("");
    let error =
        |command: &str, text| run(LOWTIDE, &command.split(' ').collect::<Vec<_>>(), text).unwrap_err();
    for (wrong, meant) in [("GFX942", "gfx942"), ("sm80", "sm_80")] {
        for command in [&compiling(wrong)[..], &[running(wrong)]].concat() {
            assert!(error(&command, &plain).contains(&format!("did you mean '{meant}'")), "{command}");
        }
        for command in [&compiling(meant)[..2], &[running(meant)]].concat() {
            assert!(error(&command, "").contains("error: there is no"), "{command}");
        }
        assert_refused(&to_binary(meant, r"\ features=+ptx99"), &plain, 1, "no target feature '+ptx99'");
    }
}

#[test]
fn a_common_variable_has_space_in_a_code_object() {
    let common = "llvm.mlir.global common @count(0 : i32) {addr_space = 1 : i32} : i32";
    let (text, _) =
        module("%c = llvm.mlir.addressof @count : !llvm.ptr<1> llvm.store %n, %c : i32, !llvm.ptr<1>");
    let text = text.replace("llvm.func @elsewhere()", common);
    assert_eq!(succeed(LOWTIDE, &["compile", "--target", "gfx942", "-o", "/dev/null"], &text), "");
}

/// The command waits to read a pipe, which is its input or a library that LLVM links, and gets the signal there.
#[test]
fn a_crash_is_an_error_only_inside_llvm() {
    let folder = tempfile::tempdir().unwrap();
    let start = |program: &str, words: &str| {
        Command::new(program)
            .args(words.split(' '))
            .current_dir(&folder)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    std::fs::write(folder.path().join("k.mlir"), module("").0).unwrap();
    start("mkfifo", "pipe").wait().unwrap();
    let crash = |signal: &str, words: &str| {
        let child = start(LOWTIDE, words);
        let _held_open = std::fs::File::create(folder.path().join("pipe")).unwrap();
        start("sh", &format!("-c kill\t-{signal}\t{}", child.id())).wait().unwrap();
        child.wait_with_output().unwrap()
    };
    let inside = crash(
        "SEGV",
        "opt k.mlir --mlir-disable-threading --rocdl-attach-target --gpu-module-to-binary=l=pipe",
    );
    assert!(
        inside.status.code() == Some(1) && inside.stderr.starts_with(b"error: LLVM crashed"),
        "{inside:?}"
    );
    // Rust's own handler lets a SEGV pass that no instruction caused.
    assert_eq!(crash("ABRT", "opt pipe").status.code(), None);
}

#[test]
#[ignore = "needs llc"]
fn the_target_features_are_llvms() {
    for vendor in [Vendor::Amd, Vendor::Nvidia] {
        let mut llc = Command::new("llc");
        let help = llc.args(["-mtriple", vendor.triple(), "-mattr=help"]).output().unwrap().stderr;
        let help = String::from_utf8(help).unwrap();
        let rows =
            help.split_once("Available features").unwrap().1.lines().filter_map(|row| row.split_once(" - "));
        let unknown: Vec<_> =
            rows.map(|row| row.0.trim()).filter(|name| !vendor.has_llvm_feature(name)).collect();
        assert!(unknown.iter().all(|name| name.starts_with("sm_") && **name < *"sm_50"), "{unknown:?}");
    }
}
