//! Has LLVM, ptxas and upstream check a sample of every nvvm op.

mod common;
mod traced;

use common::*;

const ALIASES: &str = "
!h = vector<2xf16>
!i4 = !llvm.struct<(i32, i32, i32, i32)>
!f4 = !llvm.struct<(f32, f32, f32, f32)>
!f8 = !llvm.struct<(f32, f32, f32, f32, f32, f32, f32, f32)>
#rows = #nvvm.mma_layout<row>
#columns = #nvvm.mma_layout<col>
#f16 = #nvvm.mma_type<f16>
#tf32 = #nvvm.mma_type<tf32>
#s8 = #nvvm.mma_type<s8>
#e4m3 = #nvvm.mma_type<e4m3>
#e2m1 = #nvvm.mma_type<e2m1>
#saturates = #nvvm.mma_int_overflow<satfinite>
#m8n8 = #nvvm.ld_st_matrix_shape<m = 8, n = 8>
#single = #nvvm.cta_group<cta_1>
";

const PARAMETERS: &str =
    "%global: !llvm.ptr<1>, %generic: !llvm.ptr, %shared: !llvm.ptr<3>, %tensor: !llvm.ptr<6>,
    %cluster: !llvm.ptr<7>, %b: i1, %c: i8, %s: i16, %i: i32, %l: i64, %q: i128, %f: f32, %d: f64, %h: !h,
    %bf: vector<2xbf16>, %c2: vector<2xi8>, %c4: vector<4xi8>, %s2: vector<2xi16>, %i4: vector<4xi32>,
    %f4: vector<4xf32>, %f2: vector<2xf32>, %f1: vector<1xf32>, %i1: vector<1xi32>, %c8: vector<8xi8>,
    %words: !i4, %floats: !f4";

const CONSTANTS: [(&str, &str, &str); 6] = [
    ("zero", "0", "i32"),
    ("one", "1", "i32"),
    ("bytes", "128", "i32"),
    ("two", "2", "i64"),
    ("no", "0", "i1"),
    ("yes", "1", "i1"),
];

fn type_of_parameter(name: &str) -> Option<&'static str> {
    PARAMETERS.split(',').find_map(|parameter| parameter.trim().strip_prefix(&format!("%{name}: ")))
}

/// A function that holds a sample. Each use of a parameter gets one of its own, so that their order shows.
fn function(number: usize, sample: &str, store: &str) -> String {
    let mut parameters = String::from("%out: !llvm.ptr<1>");
    let mut pieces = sample.split('%');
    let mut op = pieces.next().unwrap().to_owned();
    for (position, piece) in pieces.enumerate() {
        let (name, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_alphanumeric).count());
        match type_of_parameter(name) {
            Some(ty) => {
                parameters += &format!(", %use{position}: {ty}");
                op += &format!("%use{position}{rest}");
            }
            None => op += &format!("%{piece}"),
        }
    }
    let constants =
        CONSTANTS.map(|(name, value, ty)| format!("  %{name} = llvm.mlir.constant({value} : {ty}) : {ty}\n"));
    let named = if sample.starts_with('=') { "%result " } else { "" };
    format!(
        "llvm.func @f{number}({parameters}) {{\n{}  {named}{op}\n  {store}\n  llvm.return\n}}\n",
        constants.concat()
    )
}

/// Each line of a file of samples, with its chip.
fn listed(file: &'static str) -> Vec<(&'static str, String)> {
    let mut chip = "";
    let mut samples = Vec::new();
    for line in file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if line.starts_with("sm_") { chip = line } else { samples.push((chip, line.to_owned())) }
    }
    samples
}

/// The samples of later releases: the chip, the op, and what its PTX or its error must hold.
fn later_samples() -> Vec<(&'static str, String, String)> {
    let split = |(chip, line): (_, String)| {
        let (sample, expected) = line.split_once(" => ").unwrap();
        (chip, sample.to_owned(), expected.to_owned())
    };
    listed(include_str!("samples/nvvm_later.txt")).into_iter().map(split).collect()
}

fn samples() -> Vec<(&'static str, String)> {
    let mut samples = listed(include_str!("samples/nvvm.txt"));
    for name in op_names("nvvm").iter().filter(|name| name.contains(".sreg.")) {
        let ty = if name.ends_with("clock64") || name.ends_with("globaltimer") { "i64" } else { "i32" };
        samples.push(("sm_90a", format!("= {name} : {ty}")));
    }
    samples
}

/// A call by name, from `name(%a, %b) -> type`.
fn call(line: &str) -> String {
    let (name, rest) = line.split_once('(').unwrap();
    let (operands, result) = rest.split_once(')').unwrap();
    let type_of =
        |name| type_of_parameter(name).or_else(|| Some(CONSTANTS.iter().find(|row| row.0 == name)?.2));
    let types: Vec<_> = operands.split(['%', ',', ' ']).filter_map(type_of).collect();
    let (start, result) = if result.is_empty() { ("", " -> ()") } else { ("= ", result) };
    format!("{start}llvm.call_intrinsic \"llvm.nvvm.{name}\"({operands}) : ({}){result}", types.join(", "))
}

fn calls() -> Vec<(&'static str, String)> {
    listed(include_str!("samples/nvvm_calls.txt"))
        .into_iter()
        .map(|(chip, line)| (chip, call(&line)))
        .collect()
}

/// A function for each sample. It stores the result, whose type is taken from the generic form.
fn functions(samples: &[&str]) -> String {
    let write = |stores: &[String]| {
        (0..samples.len())
            .map(|number| function(number, samples[number], &stores[number]))
            .collect::<String>()
    };
    let plain = format!("{ALIASES}{}", write(&vec![String::new(); samples.len()]));
    let generic = run(LOWTIDE, &["opt", "--mlir-print-op-generic"], &plain).unwrap();
    let store = |line: &str| match line.rsplit_once(") -> ").unwrap().1 {
        ty if ty.starts_with('(') => String::new(),
        ty => format!("llvm.store %result, %out : {ty}, !llvm.ptr<1>"),
    };
    let is_sample = |line: &&str| line.contains("\"nvvm.") || line.contains("\"llvm.nvvm.");
    write(&generic.lines().filter(is_sample).map(store).collect::<Vec<_>>())
}

fn module_with(samples: &[String]) -> String {
    let samples: Vec<_> = samples.iter().map(String::as_str).collect();
    format!("{ALIASES}gpu.module @samples {{\n{}}}", functions(&samples))
}

fn chosen(samples: &[(&str, String)], is_wanted: impl Fn(&str, &str) -> bool) -> Vec<String> {
    samples.iter().filter(|(chip, sample)| is_wanted(chip, sample)).map(|sample| sample.1.clone()).collect()
}

fn module_of(is_wanted: impl Fn(&str, &str) -> bool) -> String {
    module_with(&chosen(&samples(), is_wanted))
}

fn alone(sample: &str) -> String {
    format!("{ALIASES}gpu.module @one {{\n{}}}", functions(&[sample]))
}

/// For a sparse product of small floats, upstream asks for half the registers that LLVM takes.
fn upstream_accepts(_: &str, sample: &str) -> bool {
    !(sample.contains("mma.sp.sync") && sample.contains("PtxType = #e"))
}

const CHIPS: [&str; 6] = ["sm_70", "sm_75", "sm_80", "sm_90a", "sm_100a", "sm_120a"];

#[test]
fn every_op_has_a_sample() {
    let older = samples().into_iter().map(|sample| sample.1);
    let samples: Vec<_> = older.chain(later_samples().into_iter().map(|sample| sample.1)).collect();
    let named: Vec<_> = samples
        .iter()
        .filter_map(|sample| sample.trim_start_matches("= ").split([' ', '(']).next())
        .collect();
    let missing: Vec<_> =
        op_names("nvvm").into_iter().filter(|name| !named.contains(&name.as_str())).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn each_chip_compiles_its_samples() {
    for chip in CHIPS {
        let module = module_of(|own, _| own == chip);
        let ptx = run(LOWTIDE, &["compile", "--target", chip, "-o", "-"], &module);
        let ptx = ptx.unwrap_or_else(|error| panic!("{chip}: {error}"));
        assert_eq!(ptx.matches(".visible .func").count(), module.matches("llvm.func").count(), "{chip}");
    }
}

#[test]
fn both_generators_give_the_same_instructions() {
    let later = later_samples().into_iter().map(|(chip, sample, _)| (chip, sample));
    let all: Vec<_> = samples().into_iter().chain(calls()).chain(later).collect();
    let mut faults = Vec::new();
    for chip in CHIPS.into_iter().chain(["sm_103a"]) {
        // Of a negation and a sum with a rounding, LLVM makes a difference. For us, ptxas does.
        let samples = chosen(&all, |own, sample| own == chip && !sample.starts_with("= nvvm.subf %d"));
        let module = module_with(&samples);
        let [native, llvm] = ["native", "llvm"].map(|backend| {
            traced::functions(&succeed(
                LOWTIDE,
                &["compile", "--backend", backend, "--target", chip, "-o", "-"],
                &module,
            ))
        });
        for (number, sample) in samples.iter().enumerate() {
            let [native, llvm] = [&native, &llvm].map(|functions| &functions[&format!("f{number}")]);
            faults.extend(
                (native != llvm).then(|| format!("{sample}\n  native: {native:?}\n  LLVM:   {llvm:?}")),
            );
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_call_that_has_no_instruction_is_refused() {
    for (chip, line, reason) in [
        ("sm_80", "fmin.xorsign.abs.f(%f, %f) -> f32", "sm_80 has no"),
        ("sm_90", "mma.m16n8k16.row.col.f32.f32(%h, %h) -> !f4", "of these types"),
        ("sm_90", "ex2.approx.f32(%d) -> f32", "of these types"),
        ("sm_90", "nanosleep(%i, %i)", "of these types"),
        ("sm_90", "barrier.cluster.leave()", "no code for"),
        ("sm_90", "cp.async.wait.group(%i)", "not a constant"),
        ("sm_90", "cp.async.bulk.prefetch.L2(%global, %i, %l, %b)", "no code for"),
        ("sm_100a", "tcgen05.mma.shared(%tensor, %l, %l, %i, %b, %zero, %zero, %zero)", "no code for"),
        ("sm_100a", "tensormap.replace.fill.mode.p1(%global, %bytes)", "no code for"),
    ] {
        let error = run(
            LOWTIDE,
            &["compile", "--backend", "native", "--target", chip, "-o", "-"],
            &alone(&call(line)),
        );
        assert!(error.as_ref().is_err_and(|error| error.contains(reason)), "{line}: {error:?}");
    }
}

#[test]
fn an_older_chip_refuses_each_sample_by_name() {
    let is_everywhere =
        |sample: &str| [".sreg.", "prefetch level", "smem_desc"].iter().any(|part| sample.contains(part));
    for (_, sample) in samples().iter().filter(|(chip, sample)| *chip != "sm_70" && !is_everywhere(sample)) {
        let module = alone(sample);
        let error = run(LOWTIDE, &["compile", "--target", "sm_70", "--emit", "llvm-ir", "-o", "-"], &module);
        assert!(
            error.is_err_and(|error| error.contains("error: 'nvvm.") && error.contains("sm_70")),
            "{sample}"
        );
    }
}

#[test]
fn later_samples_give_their_instructions_or_are_refused_by_name() {
    for (chip, sample, expected) in later_samples() {
        let module = alone(&sample);
        let compile = |chip| run(LOWTIDE, &["compile", "--target", chip, "-o", "-"], &module);
        let translated =
            run(LOWTIDE, &["translate", "--mlir-to-llvmir"], &module.replace("gpu.module @one", "module"));
        if chip == "sm_107a" {
            for error in [compile("sm_100a").unwrap_err(), translated.unwrap_err()] {
                assert!(
                    error.contains("'nvvm.") && error.contains(&format!("{expected} needs sm_107")),
                    "{error}"
                );
            }
            continue;
        }
        let ptx = compile(chip).unwrap_or_else(|error| panic!("{error}"));
        assert!(ptx.contains(&expected), "{sample}\n{ptx}");
        assert!(translated.is_ok() || sample.contains("nvvm.inline_ptx"), "{translated:?}");
        if chip != "sm_70" {
            assert!(
                compile("sm_70").is_err_and(|error| error.contains("is not supported on sm_70")),
                "{sample}"
            );
        }
    }
}

#[test]
fn later_samples_are_printed_whole() {
    let samples = later_samples();
    let module =
        format!("{ALIASES}{}", functions(&samples.iter().map(|sample| &*sample.1).collect::<Vec<_>>()));
    let generic = |text: &str| succeed(LOWTIDE, &["opt", "--mlir-print-op-generic"], text);
    assert_same_lines(&generic(&succeed(LOWTIDE, &["opt"], &module)), &generic(&module));
    assert_same_lines(&generic(&generic(&module)), &generic(&module));
}

#[test]
fn a_later_spelling_gives_the_same_op() {
    for pair in include_str!("samples/nvvm_spellings.txt").split("\n\n").skip(1) {
        let [ours, later] =
            [0, 1].map(|line| succeed(LOWTIDE, &["opt"], &alone(pair.lines().nth(line).unwrap())));
        assert_same_lines(&later, &ours);
    }
}

#[test]
fn modifiers_that_ptx_lacks_are_refused() {
    for (op, reason) in [
        ("nvvm.addf %h, %h rnd = <rz> : !h", "rounding modes"),
        ("nvvm.mulf %d, %d ftz = true : f64", "'ftz' or 'sat'"),
        ("nvvm.fma %f, %f, %f, rnd = <rn> relu = true : f32", "only have 'relu'"),
        ("nvvm.divf %f, %f : f32", "just one of"),
        ("nvvm.ex2 %bf : vector<2xbf16>", "needs 'ftz'"),
        ("nvvm.convert.float.to.tf32 %f rnd = <rn> sat = <sat>", "satfinite"),
        ("nvvm.store.async.global %global, %i scope = gpu mmio = true : <1>, i32", "'mmio'"),
        (
            "nvvm.tensormap.replace field = box_dim, new_value = %i in %global : !llvm.ptr<1>, i32",
            "a dimension",
        ),
        ("nvvm.sparse.compress %i, %c8 idx_size = 2 : i32, vector<8xi8> -> i32, vector<2xi8>", "half"),
    ] {
        let error = run(LOWTIDE, &["opt"], &format!("{ALIASES}{}", function(0, op, "")));
        assert!(error.is_err_and(|error| error.contains(reason)), "{op}");
    }
}

/// A ptxas from before a sample's version of PTX must be named as the cause.
#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_the_later_samples_whose_version_it_knows() {
    let folder = tempfile::tempdir().unwrap();
    let cubin = folder.path().join("cubin");
    for (chip, sample, _) in later_samples().into_iter().filter(|sample| sample.0 != "sm_107a") {
        let chip = if chip == "sm_70" { "sm_75" } else { chip };
        let arguments = ["compile", "--target", chip, "--emit", "cubin", "-o", cubin.to_str().unwrap()];
        if let Err(error) = run(LOWTIDE, &arguments, &alone(&sample)) {
            assert!(error.contains("needs a ptxas from CUDA 13."), "{sample}\n{error}");
        }
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_every_sample() {
    let folder = tempfile::tempdir().unwrap();
    let all = [samples(), calls()].concat();
    for (chip, backend) in CHIPS.into_iter().flat_map(|chip| [(chip, "native"), (chip, "llvm")]) {
        let cubin = folder.path().join(format!("{chip}-{backend}"));
        let arguments = [
            "compile",
            "--backend",
            backend,
            "--target",
            chip,
            "--emit",
            "cubin",
            "-o",
            cubin.to_str().unwrap(),
        ];
        run(LOWTIDE, &arguments, &module_with(&chosen(&all, |own, _| own == chip)))
            .unwrap_or_else(|error| panic!("{chip}, {backend}: {error}"));
        assert!(std::fs::read(cubin).unwrap().starts_with(b"\x7fELF"));
    }
}

#[test]
#[ignore = "needs mlir-opt"]
fn every_op_is_printed_and_read_as_upstream_does() {
    assert_printed_as_upstream(&module_of(upstream_accepts));
}

#[test]
#[ignore = "needs mlir-opt, mlir-translate and opt"]
fn every_op_is_translated_as_upstream_does() {
    let module = module_of(upstream_accepts).replace("gpu.module @samples", "module");
    let lowered = [LOWTIDE, "mlir-opt"].map(|tool| {
        let arguments = &["opt", "--convert-nvvm-to-llvm"][usize::from(tool != LOWTIDE)..];
        let words = |text: &str| text.replace("\\09", " ").split_whitespace().collect::<Vec<_>>().join(" ");
        let text = run(tool, arguments, &module).unwrap();
        let assembly =
            text.lines().filter_map(|line| Some(words(line.split_once("att \"")?.1.rsplit_once('"')?.0)));
        (assembly.collect::<Vec<_>>().join("\n"), text)
    });
    assert_same_lines(&lowered[0].0, &lowered[1].0);
    assert_translated_as_upstream(&lowered[0].1, "strip,instcombine");
}
