//! A long input is read and printed by several threads, which must not show.

mod common;

const FUNCTIONS: usize = 600;

/// Has aliases, forward references, and ops that run over several lines.
fn function(n: usize) -> String {
    let (first, second) = if n.is_multiple_of(3) { ("%i", "%i") } else { ("%i", "%j") };
    let location = if n.is_multiple_of(5) { format!("\n    loc(#place{})", n % 2) } else { String::new() };
    let extra = if n.is_multiple_of(7) { "\n    {late}" } else { "" };
    format!(
        r#"func.func @f{n}(%m: !matrix, %v: memref<8xf32, affine_map<(d0) -> (d0 + {layout})>>, %i: index, %j: index) -> f32 {{
  %a = affine.load %m[{first}, {second}] : !matrix{location}
  %b = memref.load %m[{second}, {first}] : !matrix loc("f.py":{n}:1)
  %pair:2 = arith.mulsi_extended %i, %j : index
  %k = affine.apply affine_map<(d0) -> (d0 * {factor})>(%pair#{half})
  %c = arith.addf %a, %b {{note = "%a{half}"}} : f32 // not %b
  %d = "arith.mulf"(%c, %a) : (f32, f32) -> f32
  gpu.barrier{extra}
  cf.br ^later
^end:
  return %e : f32
^later:
  %e = arith.subf %d, %c : f32
  cf.br ^end
}}
"#,
        layout = n / 100,
        factor = 2 + (FUNCTIONS - n) / 40,
        half = n % 2,
    )
}

fn program() -> String {
    let functions = |range: std::ops::Range<usize>| range.map(function).collect::<String>();
    let half = FUNCTIONS / 2;
    let small = FUNCTIONS - 20;
    format!(
        "!matrix = memref<?x?xf32>\n#place0 = loc(\"early.py\":1:1)\n{}module @large {{\n{}}}\nmodule @small {{\n{}}}\n\
         func.func private @marked() attributes {{id = distinct[0]<>}}\n#place1 = loc(\"late.py\":2:2)\n",
        functions(0..half),
        functions(half..small),
        functions(small..FUNCTIONS),
    )
}

/// The output or the first error, with threads and without.
fn both_ways(flags: &[&str], text: &str) -> [Result<String, String>; 2] {
    ["--verify-each", "--mlir-disable-threading"].map(|flag| {
        let output = common::run(common::LOWTIDE, &[&["opt", flag], flags].concat(), text);
        // Each run has a file of its own.
        let without_path = |text: &str| {
            let parts = text.split("/.tmp").enumerate();
            parts.map(|(n, part)| if n == 0 { part } else { &part[6..] }).collect::<String>()
        };
        output.map(|text| without_path(&text)).map_err(|error| without_path(error.lines().next().unwrap()))
    })
}

#[test]
fn threads_change_no_output() {
    let text = program();
    assert!(text.len() > 1 << 18, "too short for threads");
    for flags in [&[][..], &["--mlir-print-debuginfo"], &["--mlir-print-op-generic"]] {
        let [quick, plain] = both_ways(flags, &text).map(Result::unwrap);
        common::assert_same_lines(&quick, &plain);
        assert_eq!(quick.matches("arith.subf").count(), FUNCTIONS);
    }
}

#[test]
fn threads_change_no_error() {
    let text = program();
    for (from, to, expected) in [
        ("%d, %c : f32", "%d, %i : f32", "is used as 'f32'"),
        ("%d, %c : f32", "%d, %missing : f32", "undeclared SSA value"),
        ("%e = arith.subf", "%c = arith.subf", "redefinition of SSA value"),
        ("cf.br ^end\n}", "cf.br ^end\n", "the op 'module' is unknown"),
        ("gpu.barrier", "gpu.barier", "is unknown"),
        ("#place1)", "#place2)", "no location alias"),
    ] {
        // The fault is in every function of the last two thirds, and the first is to be reported.
        let (head, tail) = text.split_at(text.len() / 3);
        let [quick, plain] =
            both_ways(&[], &(head.to_owned() + &tail.replace(from, to))).map(Result::unwrap_err);
        assert_eq!(quick, plain);
        assert!(quick.contains(expected), "{quick}");
    }
}

#[test]
fn an_alias_is_known_from_its_definition_on() {
    let text = program();
    let user = "func.func private @user(!late)\n";
    let [quick, plain] = both_ways(&[], &format!("{text}!late = i8\n{user}")).map(Result::unwrap);
    assert!(quick == plain && quick.contains("@user(i8)"));
    let [quick, plain] = both_ways(&[], &format!("{text}{user}!late = i8\n")).map(Result::unwrap_err);
    assert!(quick == plain && quick.contains("undefined alias"), "{quick}");
}

#[test]
#[ignore = "needs mlir-opt"]
fn a_long_module_is_printed_as_upstream_prints_it() {
    common::assert_printed_as_upstream(&program());
}
