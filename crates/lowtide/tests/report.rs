//! The figures of kernels: in the API, as JSON, and as a page in a browser.

mod common;

use common::{LOWTIDE, succeed, visit};
use lowtide::{Code, CompileOptions, Compiler, Emit, Limit, Source, Target, Vendor};
use serde_json::{Value, json};

const GEMM: &str = include_str!("../../../examples/gemm.mlir");

const SPILLING: &str = "gpu.module @m { gpu.func @wide(%p: !llvm.ptr<1>) kernel {
  %all = llvm.load volatile %p : !llvm.ptr<1> -> vector<320xi32>
  %squares = llvm.mul %all, %all : vector<320xi32>
  llvm.store volatile %squares, %p : vector<320xi32>, !llvm.ptr<1>
  gpu.return
} }";

fn options(chip: &str) -> CompileOptions {
    CompileOptions::new(chip.parse().unwrap())
}

fn compile(text: &str, options: &CompileOptions) -> Code {
    lowtide::compile(&Source::new("test.mlir", text), options).unwrap()
}

#[test]
fn the_figures_are_the_same_from_the_cache_and_for_any_output() {
    let folder = tempfile::tempdir().unwrap();
    let compiler = Compiler::new().cache_dir(folder.path());
    let source = Source::new("gemm.mlir", GEMM);
    for chip in ["gfx942", "sm_90"] {
        let [made, reused, from_ir] = [Emit::Loadable, Emit::Loadable, Emit::LlvmIr].map(|emit| {
            compiler.compile(&source, &options(chip).emit(emit)).unwrap().kernels()[0]
                .report()
                .unwrap()
                .clone()
        });
        assert_eq!((made.max_threads, made.workgroup_bytes, made.arguments.len()), (256, 8192, 21));
        assert_eq!((&*made.arguments[11].name, made.arguments[11].offset), ("arg1.size1", 88));
        assert_eq!([&reused, &from_ir], [&made; 2]);
    }
}

/// LLVM counts waves on one SIMD, which is the same as blocks of four waves on the four of a unit.
#[test]
fn occupancy_on_amd_is_what_llvm_says() {
    let demands = [
        ("v0", 0),
        ("v40", 0),
        ("v64", 0),
        ("v96", 0),
        ("v130", 0),
        ("v255", 0),
        ("s90", 0),
        ("v0", 20480),
        ("v0", 61440),
    ];
    let kernel = |(number, (register, bytes)): (usize, &(&str, u32))| {
        let ty = format!("memref<{}xi8, #gpu.address_space<workgroup>>", bytes.max(&1));
        format!(
            r#"gpu.func @k{number}(%i: index, %x: i8) workgroup(%tile: {ty}) kernel {{
                 llvm.inline_asm has_side_effects "", "~{{{register}}}" : () -> ()
                 %old = memref.atomic_rmw addi %x, %tile[%i] : (i8, {ty}) -> i8
                 gpu.return
               }}"#
        )
    };
    let text = format!("gpu.module @m {{ {} }}", demands.iter().enumerate().map(kernel).collect::<String>());
    for target in Target::all().filter(|target| target.vendor() == Vendor::Amd) {
        let options =
            CompileOptions::new(target).block_size([4 * target.wave_size(), 1, 1]).emit(Emit::Assembly);
        let code = compile(&text, &options);
        let stated = str::from_utf8(code.bytes())
            .unwrap()
            .lines()
            .filter_map(|line| line.strip_prefix("; Occupancy: "));
        let ours = code
            .kernels()
            .iter()
            .map(|kernel| kernel.report().unwrap().occupancy.unwrap().blocks.to_string());
        assert_eq!(ours.collect::<Vec<_>>(), stated.collect::<Vec<_>>(), "{target}");
    }
}

#[test]
fn debug_information_of_the_sources_own_is_no_obstacle() {
    let text = r#"#file = #llvm.di_file<"model.py" in "/">
        #unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = true, emissionKind = Full>
        #scope = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, name = "k", file = #file, subprogramFlags = Definition, type = #llvm.di_subroutine_type<>>
        gpu.module @m { llvm.func @k(%p: !llvm.ptr, %x: i32) attributes {gpu.kernel} {
          llvm.intr.dbg.value #llvm.di_local_variable<scope = #scope, name = "untyped"> = %x : i32 loc("model.py":30:1)
          llvm.store %x, %p : i32, !llvm.ptr loc("model.py":40:1)
          llvm.return
        } loc(fused<#scope>["model.py":10:1]) }"#;
    let page = succeed(LOWTIDE, &["report", "--target=gfx942", "--format=html"], text);
    assert!(page.contains(r#"<p data-line="6" tabindex="0">global_store_dword "#), "{page}");
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_gives_registers_and_spills() {
    let code = compile(SPILLING, &options("sm_90"));
    let report = code.kernels()[0].report().unwrap();
    let registers = report.registers.unwrap();
    let occupancy = report.occupancy.unwrap();
    assert!(registers.vector > 248 && registers.spill_bytes > 0, "{registers:?}");
    assert_eq!((report.max_threads, occupancy.blocks, occupancy.limit), (256, 1, Limit::VectorRegisters));
    assert!(report.warnings[0].message().starts_with("'wide' spills"));
    assert_eq!(compile(SPILLING, &options("sm_90").emit(Emit::Cubin)).warnings(), report.warnings);
}

#[test]
fn the_command_gives_a_table_and_json() {
    let report = |format| {
        succeed(LOWTIDE, &["report", "--target=gfx942", "--block=64,2", "--format", format], SPILLING)
    };
    let table = report("table");
    assert!(table.starts_with("wide on gfx942\n  block             64 x 2 x 1 "), "{table}");
    assert!(table.contains("in blocks of 128, limited by vector registers\n"), "{table}");
    let kernel = &serde_json::from_str::<Value>(&report("json")).unwrap()["kernels"][0];
    assert_eq!(kernel["arguments"], json!([{"name": "arg0", "offset": 0, "size": 8, "is_pointer": true}]));
    assert_eq!((&kernel["required_block"], &kernel["occupancy"]["waves"]), (&json!([64, 2, 1]), &json!(4)));
}

/// Clicks a line on each side, and leaves what it saw as the page's text.
const LOOK: &str = r##"
const rows = (side, rest = "") => [...document.querySelectorAll(`#${side} p${rest}`)];
const isMarked = (row) => getComputedStyle(row).backgroundColor !== "rgba(0, 0, 0, 0)";
const isInView = (row) => Math.abs(row.offsetTop - row.parentNode.scrollTop - row.parentNode.clientHeight / 2) <= row.parentNode.clientHeight / 2;
function click(side, pattern, other) {
  rows(side).findLast((row) => pattern.test(row.textContent)).click();
  const marked = rows(other).filter(isMarked);
  return {texts: marked.map((row) => row.textContent), in_view: isInView(marked[0])};
}
const seen = {
  forward: click("source", /gpu.barrier/, "assembly"),
  back: click("assembly", /global_store|st.global/, "source"),
  source: rows("source").map((row) => row.textContent),
  assembly: rows("assembly").map((row) => row.textContent),
  kernel: document.querySelector("summary").textContent,
  charts: [...document.querySelectorAll(".stairs")].filter((path) => path.getBBox().width > 0).length,
  counted: [...document.querySelectorAll(".mix td:last-child")].reduce((sum, cell) => sum + Number(cell.textContent), 0),
  strays: document.querySelectorAll("img, [src], [href]").length,
};"##;

#[test]
#[ignore = "needs chromium and ptxas"]
fn the_page_links_lines_both_ways_in_a_browser() {
    let text = format!("// </p></div><img src=x> &amp; <script>alert(1)</script> <!-- 潮\n{GEMM}");
    let text = text.replace("gpu.barrier", r#"gpu.barrier loc("model.py":1:1)"#);
    for (chip, name, barrier) in [("gfx942", "<img>&lt", "s_barrier"), ("sm_90", "gemm", "bar.sync 0;")] {
        let text = text.replace("@gemm", &format!("@\"{name}\""));
        let seen = visit(&succeed(LOWTIDE, &["report", "--target", chip, "--format=html"], &text), LOOK);
        assert_eq!(seen["source"], json!(text.lines().collect::<Vec<_>>()));
        assert_eq!([&seen["kernel"], &seen["charts"], &seen["strays"]], [&json!(name), &json!(3), &json!(0)]);
        assert!(
            seen["forward"]["texts"].as_array().unwrap().contains(&json!(barrier)),
            "{}",
            seen["forward"]
        );
        assert!(seen["back"]["texts"][0].as_str().unwrap().contains("vector.transfer_write %patch"));
        assert_eq!([&seen["forward"]["in_view"], &seen["back"]["in_view"]], [true; 2]);

        // The page shows the instructions of a plain compile, all of them and in their order.
        let plain = succeed(LOWTIDE, &["compile", "--target", chip, "--emit=asm", "-o", "-"], &text);
        let is_instruction = |line: &&str| {
            line.strip_prefix('\t')
                .is_some_and(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == '@'))
        };
        let first_word = |line: &str| line.split_whitespace().next().unwrap().to_owned();
        let expected: Vec<_> = plain.lines().filter(is_instruction).map(first_word).collect();
        let shown = seen["assembly"].as_array().unwrap().iter().map(|row| first_word(row.as_str().unwrap()));
        assert_eq!(shown.collect::<Vec<_>>(), expected);
        assert_eq!(seen["counted"], expected.len());
    }
}
