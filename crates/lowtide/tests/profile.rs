//! `run --profile`: cases whose answer is known, the command's formats, and the page in a browser.

mod common;

use std::fs;

use common::{LOWTIDE, succeed, visit};
use lowtide::{Argument, Buffer, Check, Compiler, Counts, Launch, Profile, RunOptions, Source, TensorMap};
use serde_json::{Value, json};

const TRANSPOSE: &str = include_str!("../../../examples/transpose.mlir");
const TURNING_LINE: u32 = 14;

fn options(chip: &str, profile: &Profile) -> RunOptions {
    RunOptions::new().target(chip.parse().unwrap()).profile(profile)
}

/// That of the line which has `words`.
#[track_caller]
fn line_with(profile: &Profile, text: &str, words: &str) -> Counts {
    let number = text.lines().position(|line| line.contains(words)).unwrap() as u32 + 1;
    let found = profile.lines().into_iter().find(|line| line.line == number);
    found.unwrap_or_else(|| panic!("{words}: {profile}")).counts
}

/// Four blocks, each of which turns a tile of 32 rows that are `row` floats apart.
fn transpose(compiler: &Compiler, row: u32, options: &RunOptions) {
    let text = TRANSPOSE.replace("<16x16x", &format!("<32x{row}x"));
    let mut matrices = [[0f32; 64 * 64]; 2];
    let mut arguments = matrices.each_mut().map(|matrix| Buffer::new(matrix).shape(&[64, 64]).into());
    let launch = Launch::new("transpose").grid([2, 2, 1]).block([32, 32, 1]);
    compiler.run(&Source::new("transpose.mlir", text), &launch, &mut arguments, options).unwrap();
}

#[test]
fn padding_takes_the_conflicts_out_of_a_transpose() {
    // The passes and the conflicts of one wave. gfx950 has 64 banks, and serves two columns at once.
    for (chip, waves, row, wanted) in [
        ("sm_90", 128, 32, [32, 31]),
        ("sm_90", 128, 33, [1, 0]),
        ("gfx1100", 128, 32, [32, 31]),
        ("gfx942", 64, 32, [64, 62]),
        ("gfx942", 64, 33, [2, 0]),
        ("gfx950", 64, 32, [16, 15]),
        ("gfx950", 64, 34, [1, 0]),
    ] {
        let profile = Profile::new();
        transpose(&Compiler::new(), row, &options(chip, &profile));
        let turned = line_with(&profile, TRANSPOSE, "%turned = ");
        assert_eq!([turned.bank_passes, turned.bank_conflicts], wanted.map(|count| count * waves), "{chip}");
        assert!(wanted[1] == 0 || profile.lines()[0].line == TURNING_LINE, "{profile}");
        let total = profile.total();
        assert_eq!([total.requested_bytes, total.moved_bytes], [2 * 64 * 64 * 4; 2]);
        assert_eq!([total.active_lanes, total.other_ops], [total.lanes, 0]);
    }
}

#[test]
fn the_counts_depend_on_neither_checks_nor_threads_and_add_up() {
    let [first, second] = [Profile::new(), Profile::new()];
    transpose(&Compiler::new().threads(1.try_into().unwrap()), 32, &options("gfx942", &first));
    transpose(&Compiler::new().threads(3.try_into().unwrap()), 32, &options("gfx942", &second).checks(false));
    assert_eq!(first.json(), second.json());

    transpose(&Compiler::new(), 32, &options("gfx942", &first));
    assert_eq!(first.total().bank_conflicts, 2 * second.total().bank_conflicts);
    let merged = Profile::new();
    for _ in 0..2 {
        merged.add_json(&second.json()).unwrap();
    }
    assert_eq!(merged.json(), first.json());
}

/// The counts of `line`, in one block. `%at` is `stride` times the thread's number. A result must have a use, which is `after`.
#[track_caller]
fn in_mlir(chip: &str, threads: u32, stride: u32, [before, line, after]: [&str; 3]) -> Counts {
    let text = format!(
        "!floats = memref<8192xf32>
         gpu.module @m {{ gpu.func @k(%all: !floats, %x: f32) kernel {{
           %thread = gpu.thread_id x
           %stride = arith.constant {stride} : index
           %at = arith.muli %thread, %stride : index
           {before}
           {line} // counted
           {after}
           gpu.return
         }} }}"
    );
    let profile = Profile::new();
    let mut all = vec![0f32; 8192];
    let launch = Launch::new("k").block([threads, 1, 1]);
    let arguments = &mut [Argument::from(&mut all[..]), 0.0.into()];
    let options = options(chip, &profile).skip_check(Check::Race);
    lowtide::run(&Source::new("k.mlir", text.clone()), &launch, arguments, &options)
        .unwrap_or_else(|error| panic!("{error}"));
    line_with(&profile, &text, "// counted")
}

const KEEP_ONE: &str = "memref.store %r, %all[%at] : !floats";
const KEEP_FOUR: &str = "vector.store %r, %all[%at] : !floats, vector<4xf32>";

fn global(counts: Counts) -> [u64; 4] {
    [counts.transactions, counts.extra_transactions, counts.requested_bytes, counts.moved_bytes]
}

#[test]
fn strides_take_more_transactions() {
    let one = ["", "%r = memref.load %all[%at] : !floats", KEEP_ONE];
    let four = ["", "%r = vector.load %all[%at] : !floats, vector<4xf32>", KEEP_FOUR];
    let shifted =
        ["%next = arith.addi %at, %stride : index", "%r = memref.load %all[%next] : !floats", KEEP_ONE];
    for (chip, threads, stride, code, wanted) in [
        ("sm_90", 32, 0, one, [1, 0, 4, 32]),
        ("sm_90", 32, 1, one, [4, 0, 128, 128]),
        ("sm_90", 32, 1, shifted, [5, 1, 128, 160]),
        ("sm_90", 32, 2, one, [8, 4, 128, 256]),
        ("sm_90", 32, 100, one, [32, 28, 128, 1024]),
        ("sm_90", 32, 4, four, [16, 0, 512, 512]),
        // These are not aligned, so each is four loads.
        ("sm_90", 32, 9, four, [128, 112, 512, 4096]),
        ("gfx90a", 64, 1, one, [4, 0, 256, 256]),
        ("gfx942", 64, 1, one, [2, 0, 256, 256]),
        ("gfx942", 64, 32, one, [64, 62, 256, 8192]),
    ] {
        assert_eq!(global(in_mlir(chip, threads, stride, code)), wanted, "{chip} {stride} {code:?}");
    }
}

#[test]
fn lanes_outside_an_amd_buffer_move_nothing() {
    let index = "%i = arith.index_cast %at : index to i32";
    let load = "%r = amdgpu.raw_buffer_load %all[%i] : !floats, i32 -> f32";
    let counts = in_mlir(
        "gfx942",
        64,
        256,
        [index, load, "amdgpu.raw_buffer_store %r -> %all[%i] : f32 -> !floats, i32"],
    );
    assert_eq!((global(counts), counts.other_ops), ([32, 31, 128, 4096], 0));
}

#[test]
fn atomics_meet_on_one_address() {
    let add = ["", "%old = memref.atomic_rmw addf %x, %all[%at] : (f32, !floats) -> f32", ""];
    for (chip, stride, wanted) in [("sm_90", 0, [64, 62]), ("gfx942", 0, [64, 63]), ("gfx942", 1, [64, 0])] {
        let counts = in_mlir(chip, 64, stride, add);
        assert_eq!([counts.atomics, counts.atomic_conflicts], wanted, "{chip}");
    }
}

#[test]
fn lanes_idle_in_a_branch_and_in_a_short_wave() {
    let test = "%few = arith.cmpi ult, %thread, %stride : index";
    let counts = in_mlir("sm_90", 64, 8, [test, "scf.if %few { memref.store %x, %all[%at] : !floats }", ""]);
    assert_eq!([counts.active_lanes, counts.lanes], [8, 32]);
    let counts = in_mlir("gfx942", 80, 1, ["", "memref.store %x, %all[%at] : !floats", ""]);
    assert_eq!([counts.active_lanes, counts.lanes], [80, 128]);
}

#[test]
fn arithmetic_counts_for_each_element() {
    let splats = "%v = vector.broadcast %x : f32 to vector<4xf32> %h = arith.truncf %v : vector<4xf32> to vector<4xf16>";
    for (line, wanted) in [
        ("%r = arith.addf %v, %v : vector<4xf32>", [0, 64 * 4]),
        ("%r = vector.fma %v, %v, %v : vector<4xf32>", [0, 64 * 4 * 2]),
        (
            "%r = amdgpu.mfma 16x16x16 %h * %h + %v blgp = none : vector<4xf16>, vector<4xf16>, vector<4xf32>",
            [2 * 16 * 16 * 16, 0],
        ),
    ] {
        let counts = in_mlir("gfx942", 64, 4, [splats, line, KEEP_FOUR]);
        assert_eq!([counts.matrix_ops, counts.other_ops], wanted, "{line}");
    }
}

/// The counts of `line` in one warp. `%at` is `stride` bytes further into `tile` for each lane, and `%far` into a buffer.
#[track_caller]
fn in_ptx(stride: u32, line: &str) -> Counts {
    let text = format!(
        ".version 8.7\n.target sm_90a\n.address_size 64
         .visible .entry k(.param .u64 buffer, .param .u64 map) {{
           .shared .align 1024 .b8 tile[8192];
           .shared .align 8 .b64 full;
           .reg .pred %first; .reg .b32 %lane, %at, %r<4>; .reg .f32 %f<4>; .reg .b64 %far, %map;
           mov.u32 %lane, %tid.x; setp.eq.u32 %first, %lane, 0; @%first mbarrier.init.shared.b64 [full], 1;
           mov.u32 %at, tile; mad.lo.u32 %at, %lane, {stride}, %at;
           ld.param.u64 %far, [buffer]; mad.wide.u32 %far, %lane, {stride}, %far; ld.param.u64 %map, [map];
           {line} // counted
           ret;
         }}"
    );
    let profile = Profile::new();
    let mut buffers = [[0f32; 64 * 64]; 2];
    let [buffer, tensor] = &mut buffers;
    let map = TensorMap::new(Buffer::new(&mut tensor[..]).shape(&[64, 64]), &[8, 4]);
    let arguments = &mut [Argument::from(&mut buffer[..]), map.into()];
    let launch = Launch::new("k").block([32, 1, 1]);
    let options = options("sm_90a", &profile).checks(false);
    lowtide::run(&Source::new("k.ptx", text.clone()), &launch, arguments, &options)
        .unwrap_or_else(|error| panic!("{error}"));
    line_with(&profile, &text, "// counted")
}

#[test]
fn wider_accesses_split_a_warp() {
    let rows = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r0, %r1, %r2, %r3}, [%at];";
    for (stride, line, wanted) in [
        (0, "ld.shared.b32 %r0, [%at];", [1, 0]),
        (1, "ld.shared.u8 %r0, [%at];", [1, 0]),
        (8, "ld.shared.b32 %r0, [%at];", [2, 1]),
        (12, "ld.shared.b32 %r0, [%at];", [1, 0]),
        (8, "ld.shared.v2.b32 {%r0, %r1}, [%at];", [2, 0]),
        (16, "st.shared.v4.b32 [%at], {%lane, %lane, %lane, %lane};", [4, 0]),
        (32, "st.shared.v4.b32 [%at], {%lane, %lane, %lane, %lane};", [8, 4]),
        (128, rows, [32, 28]),
        (144, rows, [4, 0]),
        (128, "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%at];", [8, 7]),
    ] {
        let counts = in_ptx(stride, line);
        assert_eq!([counts.bank_passes, counts.bank_conflicts], wanted, "{stride} {line}");
    }
}

#[test]
fn asynchronous_copies_and_products_count() {
    let counts = in_ptx(32, "cp.async.cg.shared.global [%at], [%far], 16;");
    assert_eq!((global(counts), counts.bank_conflicts), ([32, 16, 512, 1024], 4));
    let bulk =
        "@%first cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%at], [%far], 256, [full];";
    assert_eq!(global(in_ptx(0, bulk)), [8, 0, 256, 256]);
    // Each of the box's eight rows is half of a sector.
    let tile = "@%first cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [%at], [%map, {0, 0}], [full];";
    assert_eq!(global(in_ptx(0, tile)), [8, 4, 128, 256]);
    let product = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%f0, %f1, %f2, %f3}, \
                   {%lane, %lane, %lane, %lane}, {%lane, %lane}, {0.0, 0.0, 0.0, 0.0};";
    assert_eq!(in_ptx(0, product).matrix_ops, 2 * 16 * 8 * 16);
}

/// What the command prints for one block of the transpose.
fn command(flag: &str, text: &str) -> Result<String, String> {
    let words = "run --target=sm_90 --kernel=transpose --block=16,16 --arg=random:16x16 --arg=zeros:16x16";
    common::run(LOWTIDE, &words.split(' ').chain([flag]).collect::<Vec<_>>(), text)
}

fn written(name: &str, text: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(name);
    command(&format!("--profile={}", file.display()), text).unwrap();
    fs::read_to_string(file).unwrap()
}

#[test]
fn the_name_of_the_file_chooses_the_format() {
    let text = TRANSPOSE.replace("%tile[%x, %y] : !tile", "%tile[%x, %y] : !tile//\x1b[2J");
    let table = written("counts.txt", &text);
    // The rest has the name of a temporary file.
    assert_eq!(command("--profile", &text).unwrap().lines().last(), table.lines().last());
    assert!(table.lines().nth(2).unwrap().contains("%turned = ") && !table.contains('\x1b'), "{table}");
    assert!(written("counts.HTML", &text).starts_with("<!doctype html>"));

    let json: Value = serde_json::from_str(&written("counts.json", &text)).unwrap();
    assert_eq!([&json["targets"], &json["launches"]], [&json!(["sm_90"]), &json!(1)]);
    let worst = &json["lines"][0];
    assert_eq!([&worst["line"], &worst["counts"]["bank_conflicts"]], [TURNING_LINE, 8 * 7]);
    let lanes = &worst["worst_access"]["lanes"];
    let tile = lanes[0]["offset"].as_u64().unwrap();
    assert_eq!(lanes[17], json!({"lane": 17, "phase": 0, "offset": tile + 64 + 4}));
}

#[test]
fn no_file_is_lost_to_a_profile() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernel.mlir");
    fs::write(&file, TRANSPOSE).unwrap();
    let flag = format!("--profile={}", file.display());
    let error = command(&flag, &TRANSPOSE.replace("gpu.barrier", "")).unwrap_err();
    assert!(error.contains("data race"), "{error}");
    let own = std::process::Command::new(LOWTIDE).args(["run", &flag]).arg(&file).output().unwrap();
    assert!(String::from_utf8(own.stderr).unwrap().contains("input"));
    assert_eq!(fs::read_to_string(file).unwrap(), TRANSPOSE);
}

#[test]
fn a_line_is_the_one_that_its_location_names() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("model.py");
    fs::write(&file, "\u{feff}import it\r\nturned = tile.T\r\n").unwrap();
    let located = format!("%tile[%x, %y] : !tile loc(\"{}\":2:1)", file.display());
    let table = command("--profile", &TRANSPOSE.replace("%tile[%x, %y] : !tile", &located)).unwrap();
    let is_shown = |line: &str| line.starts_with("model.py:2 ") && line.ends_with("  turned = tile.T");
    assert!(table.lines().any(is_shown), "{table}");
}

#[test]
fn a_program_has_a_profile_of_its_launches_alone() {
    let printed = succeed(LOWTIDE, &["run", "--profile"], include_str!("../../../examples/reverse.mlir"));
    assert!(printed.contains("profile of 1 launch on sm_90"), "{printed}");
}

const LOOK: &str = r##"
const all = (selector) => [...document.querySelectorAll(selector)];
const colour = (row) => getComputedStyle(row.lastElementChild).backgroundColor + getComputedStyle(row).backgroundColor;
document.querySelector("#worst a").click();
const target = document.querySelector(":target");
const seen = {
  source: all(".source .text").map((cell) => cell.textContent),
  target: target.querySelector(".number").textContent,
  in_view: target.getBoundingClientRect().top < innerHeight,
  is_coloured: colour(target) != colour(target.previousElementSibling),
  conflicts: all("#banks .conflict").filter((box) => box.getBBox().width > 0).length,
  banks: new Set(all("#banks .conflict").map((box) => box.getBBox().y)).size,
  strays: all("img, [src], [href]:not([href^='#'])").length,
};"##;

#[test]
#[ignore = "needs chromium"]
fn the_page_colours_the_source_and_draws_the_banks_in_a_browser() {
    let text = format!("{TRANSPOSE}// </td></table><img src=x> &amp; <script>alert(1)</script> <!-- 潮\n");
    let wanted = json!({
        "source": text.lines().collect::<Vec<_>>(),
        "target": TURNING_LINE.to_string(),
        "in_view": true,
        "is_coloured": true,
        "conflicts": 32,
        "banks": 4,
        "strays": 0,
    });
    assert_eq!(visit(&written("page.html", &text), LOOK), wanted);
}
