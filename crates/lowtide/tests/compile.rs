//! `lowtide compile` as a user runs it: its files, its flags and its failures.

mod common;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use common::*;
use lowtide_targets::chips::{CHIPS, Vendor};

const GEMM: &str = include_str!("../../../examples/gemm.mlir");

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples").join(name)
}

fn compile_in(folder: &Path, arguments: &[&str], input: &[u8]) -> Output {
    let mut command = Command::new(LOWTIDE);
    command.arg("compile").args(arguments).current_dir(folder);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A wrong call ends before it reads anything.
    let _ = child.stdin.take().unwrap().write_all(input);
    child.wait_with_output().unwrap()
}

fn compile(arguments: &[&str], input: impl AsRef<[u8]>) -> Vec<u8> {
    let output = compile_in(&std::env::temp_dir(), arguments, input.as_ref());
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn text(arguments: &[&str], input: &str) -> String {
    String::from_utf8(compile(arguments, input)).unwrap()
}

fn kernel(name: &str) -> String {
    format!(
        "gpu.func @{name}(%out: memref<64xindex>) kernel {{
           %thread = gpu.thread_id x
           memref.store %thread, %out[%thread] : memref<64xindex>
           gpu.return
         }}\n"
    )
}

fn module(name: &str, kernels: &str) -> String {
    format!("gpu.module @{name} {{\n{kernels}}}\n")
}

#[test]
fn every_chip_compiles_a_kernel() {
    for chip in CHIPS {
        let output = compile(&["--target", chip.name], module("m", &kernel("fill")));
        let has = |part: &str| output.windows(part.len()).any(|window| window == part.as_bytes());
        match chip.vendor {
            Vendor::Amd => {
                assert!(output.starts_with(b"\x7fELF") && has("fill.kd") && has(chip.name), "{}", chip.name)
            }
            Vendor::Nvidia => {
                assert!(has(".entry fill(") && has(&format!(".target {}\n", chip.name)), "{}", chip.name)
            }
        }
    }
}

#[test]
fn the_output_is_named_after_the_input() {
    let folder = tempfile::tempdir().unwrap();
    let gemm = example("gemm.mlir");
    let outputs: [(&[&str], &str, &[u8]); 7] = [
        (&["gfx942"], "gemm.hsaco", b"\x7fELF"),
        (&["sm_90"], "gemm.ptx", b"//"),
        (&["gfx1100", "--emit=asm"], "gemm.s", b"\t.amdgcn_target"),
        (&["sm_80", "--emit=mlir"], "gemm.lowered.mlir", b"#loop_"),
        (&["sm_80", "--emit=llvm-ir"], "gemm.ll", b"; ModuleID"),
        (&["gfx90a", "--emit=llvm-opt", "-O1"], "gemm.opt.ll", b"; ModuleID"),
        (&["gfx90a", "--emit=bitcode", "-O0"], "gemm.bc", b"BC\xc0\xde"),
    ];
    for (flags, name, start) in outputs {
        let output = compile_in(folder.path(), &[&[gemm.to_str().unwrap(), "--target"], flags].concat(), b"");
        assert!(output.status.success() && output.stdout.is_empty(), "{output:?}");
        assert!(fs::read(folder.path().join(name)).unwrap().starts_with(start), "{name}");
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), outputs.len());
}

#[test]
fn the_matrix_core_example_uses_them() {
    let source = fs::read_to_string(example("matrix_cores.mlir")).unwrap();
    assert!(text(&["--target", "gfx942", "--emit", "asm"], &source).contains("v_mfma_f32_16x16x16"));
}

#[test]
#[ignore = "needs ocml, libdevice and ptxas"]
fn the_examples_with_library_maths_compile() {
    for name in ["norm.mlir", "launch.mlir"] {
        let source = fs::read(example(name)).unwrap();
        assert!(compile(&["--target", "gfx942"], &source).starts_with(b"\x7fELF"));
        assert!(compile(&["--target", "sm_80", "--emit", "cubin"], &source).starts_with(b"\x7fELF"));
    }
}

#[test]
fn a_failure_leaves_the_output_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kept"), "before").unwrap();
    let output = compile_in(
        folder.path(),
        &["--target", "gfx942", "-o", "kept"],
        GEMM.replace("gpu.barrier", "gpu.barier").as_bytes(),
    );
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(error.starts_with("<stdin>:") && error.contains("gpu.barier") && error.contains('^'), "{error}");
    assert_eq!(fs::read_to_string(folder.path().join("kept")).unwrap(), "before");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_wrong_call_exits_with_two() {
    for flags in [&["--block", "64,64"][..], &["-O4"], &["--emit", "cubin"], &["--threads", "0"]] {
        let output =
            compile_in(&std::env::temp_dir(), &[&["--target", "gfx942"], flags].concat(), GEMM.as_bytes());
        assert_eq!(output.status.code(), Some(2), "{flags:?}");
    }
}

#[test]
fn the_bytes_do_not_depend_on_the_number_of_threads() {
    let inside = &GEMM[GEMM.find("gpu.func").unwrap()..GEMM.rfind('}').unwrap()];
    let kernels: String = (0..12).map(|number| inside.replace("@gemm", &format!("@gemm{number}"))).collect();
    let source = format!("{}{kernels}}}", &GEMM[..GEMM.find("gpu.func").unwrap()]);
    for chip in ["gfx942", "sm_90"] {
        let [one, many] =
            ["1", "5"].map(|threads| compile(&["--target", chip, "--threads", threads], &source));
        assert!(one == many, "{chip}");
    }
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let flags = ["--target", "sm_90", "--emit", "llvm-ir"];
    assert_eq!(text(&flags, &format!("\u{feff}{}", GEMM.replace('\n', "\r\n"))), text(&flags, GEMM));
}

#[test]
fn a_block_size_narrows_the_bounds() {
    let source = module("m", &kernel("fill"));
    let flags = ["--target", "gfx942", "--emit", "llvm-ir"];
    assert!(text(&flags, &source).contains(r#""amdgpu-flat-work-group-size"="1,1024""#));
    let narrowed = text(&[&flags[..], &["--block", "32,2"]].concat(), &source);
    assert!(narrowed.contains(r#""amdgpu-flat-work-group-size"="64,64""#), "{narrowed}");
    assert!(narrowed.contains("range(i32 0, 32)"), "{narrowed}");
}

#[test]
fn a_memref_is_a_descriptor_or_a_bare_pointer() {
    let parameters = |flags: &[&str]| {
        let ptx = text(&[&["--target", "sm_90"], flags].concat(), &module("m", &kernel("fill")));
        ptx.matches("\t.param ").count()
    };
    assert_eq!((parameters(&[]), parameters(&["--bare-pointers"])), (5, 1));
}

#[test]
fn a_module_takes_its_index_width_from_the_one_around_it() {
    let source = format!(
        "module attributes {{dlti.dl_spec = #dlti.dl_spec<index = 32>}} {{ {} }}",
        module("m", &kernel("fill"))
    );
    assert!(text(&["--target", "sm_90", "--emit", "llvm-ir"], &source).contains("store i32"));
}

#[test]
fn modules_are_joined_unless_their_names_clash() {
    let entries = |flags: &[&str], source: &str| {
        text(&[&["--target", "sm_90"], flags].concat(), source).matches(".entry").count()
    };
    let distinct = module("a", &kernel("one")) + &module("b", &kernel("two"));
    assert_eq!((entries(&[], &distinct), entries(&["--module", "b"], &distinct)), (2, 1));
    let clashing = distinct.replace("@two", "@one");
    let error = run(LOWTIDE, &["compile", "--target", "gfx942", "-o", "-"], &clashing).unwrap_err();
    assert!(error.contains("two modules define 'one'") && error.contains("--module"), "{error}");
}

#[test]
fn a_function_that_names_another_chip_is_compiled_for_the_target() {
    let code = |attributes: &str| {
        let kernel = format!("llvm.func @k() attributes {{gpu.kernel{attributes}}} {{ llvm.return }}");
        compile(&["--target", "gfx942"], module("m", &kernel))
    };
    assert!(code(r#", target_cpu = "gfx1100""#) == code(""));
}

#[test]
fn a_loop_round_a_tile_of_products_is_kept_where_llvm_would_unroll_it() {
    let is_kept = |chip, size: u32, setup: &str| {
        let tile = format!("vector<{size}x{size}xf32>");
        let kernel = format!(
            "gpu.func @k(%tiles: memref<8x{tile}>) kernel {{
               {setup}
               affine.for %k = 0 to 8 {{
                 %a = memref.load %tiles[%k] : memref<8x{tile}>
                 %b = vector.contract {{iterator_types = [\"parallel\", \"parallel\", \"reduction\"], indexing_maps = [
                   affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]
                 }} %a, %a, %a : {tile}, {tile} into {tile}
                 memref.store %b, %tiles[%k] : memref<8x{tile}>
               }}
               gpu.return
             }}"
        );
        text(&["--target", chip, "--emit", "llvm-ir"], &module("m", &kernel))
            .contains("llvm.loop.unroll.disable")
    };
    assert!(is_kept("gfx942", 4, ""));
    assert!(!is_kept("gfx942", 2, "") && !is_kept("sm_90", 4, ""));
    let on_stack = "%slot = memref.alloca() : memref<i1>\n%set = arith.constant true\nmemref.store %set, %slot[] : memref<i1>";
    assert!(!is_kept("gfx942", 4, on_stack));
}

/// The command has an unwinder and an entry point of its own, which the library's tests do not use.
#[test]
fn the_command_outlives_a_fatal_error_in_llvm_and_a_closed_pipe() {
    let fatal = "llvm.func @k(%p: !llvm.ptr<1>, %x: f128) attributes {gpu.kernel} {
        %y = llvm.fdiv %x, %x : f128
        llvm.store %y, %p : f128, !llvm.ptr<1>
        llvm.return
    }";
    let output = compile_in(&std::env::temp_dir(), &["--target", "gfx942"], module("m", fatal).as_bytes());
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("has no arithmetic in f80 or f128"));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(
        Command::new(LOWTIDE).arg("opt").arg(example("gemm.mlir")).stdout(writer).status().unwrap().success()
    );
}
