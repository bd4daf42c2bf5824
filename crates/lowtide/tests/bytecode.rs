//! MLIR bytecode: that it reads as its text does, in every command, and that damage is an error.
//!
//! `bytecode/update` writes the files that are read here.

mod common;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::LOWTIDE;
use lowtide::{OptOptions, Source};
use lowtide_bytecode::{MAGIC, Stored, layout};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bytecode").join(name)
}

fn bytes(name: &str) -> Vec<u8> {
    fs::read(sample(name)).unwrap()
}

fn print_with(bytes: impl Into<Vec<u8>>, options: OptOptions) -> Result<String, String> {
    let printed = Source::from_bytes("input", bytes).and_then(|source| lowtide::opt(&source, &options));
    printed.map_err(|error| error.to_string())
}

fn print(bytes: impl Into<Vec<u8>>) -> Result<String, String> {
    print_with(bytes, OptOptions::default())
}

/// What the command prints for a file on its standard input, or else its errors.
fn command(words: &str, input: &Path, folder: &Path) -> Result<String, String> {
    let mut command = Command::new(LOWTIDE);
    command.args(words.split(' ')).current_dir(folder).stdin(fs::File::open(input).unwrap());
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[test]
fn every_version_reads_as_the_text() {
    let wanted = print(bytes("kinds.mlir")).unwrap();
    for version in 0..=6 {
        common::assert_same_lines(&print(bytes(&format!("kinds.{version}.mlirbc"))).unwrap(), &wanted);
    }
}

#[test]
fn each_command_gives_what_it_does_for_the_text() {
    let folder = tempfile::tempdir().unwrap();
    for (name, words) in [
        ("kernel", "opt --mlir-print-op-generic"),
        ("kernel", "compile - --target gfx942 --emit llvm-ir -o -"),
        ("lowered", "translate --mlir-to-llvmir"),
    ] {
        let output =
            |extension| command(words, &sample(name).with_extension(extension), folder.path()).unwrap();
        assert_eq!(output("mlirbc"), output("mlir"), "{words}");
    }
    let error = command("translate --import-llvm", &sample("lowered.mlirbc"), folder.path()).unwrap_err();
    assert!(error.contains("not LLVM IR"), "{error}");
}

#[test]
fn a_fault_is_placed_by_the_location_of_its_op() {
    let folder = tempfile::tempdir().unwrap();
    let run = |threads| {
        let words = format!("run - --kernel squares --block {threads} --arg=zeros:4xi32");
        command(&words, &sample("kernel.mlirbc"), folder.path())
    };
    run(4).unwrap();
    let error = run(5).unwrap_err();
    assert!(error.starts_with("kernel.mlir:9:5: error: ") && !error.contains('^'), "{error}");
}

#[test]
fn joined_files_are_split() {
    let folder = tempfile::tempdir().unwrap();
    let output = |extension: &str, first: &str| {
        let parts = [bytes(first), bytes(&format!("kernel.{extension}"))];
        let joined = folder.path().join("joined");
        fs::write(&joined, parts.join(&b"// -----\n"[..])).unwrap();
        command("opt --split-input-file --verify-diagnostics", &joined, folder.path()).unwrap()
    };
    assert_eq!(output("mlirbc", "kinds.6.mlirbc"), output("mlir", "kinds.mlir"));
}

#[test]
fn the_cache_tells_files_apart_and_a_dump_is_text() {
    let folder = tempfile::tempdir().unwrap();
    let words = "compile - --target gfx942 --emit llvm-ir -o - --cache-dir cache --dump-dir dump";
    assert!(command(words, &sample("kernel.mlirbc"), folder.path()).unwrap().contains("@squares"));
    let dumped = fs::read(folder.path().join("dump/stdin.gfx942/0-input.mlir")).unwrap();
    assert_eq!(print(dumped), print(bytes("kernel.mlir")));

    let mut renamed = bytes("kernel.mlirbc");
    let name = renamed.windows(7).position(|word| word == b"squares").unwrap();
    renamed[name] = b'S';
    fs::write(folder.path().join("renamed"), renamed).unwrap();
    assert!(command(words, &folder.path().join("renamed"), folder.path()).unwrap().contains("@Squares"));
}

#[test]
fn a_later_producer_is_named() {
    let mut later = bytes("kernel.mlirbc");
    later[MAGIC.len() + 1..][..6].copy_from_slice(b"MLIR24");
    let error = print(later).unwrap_err();
    assert!(error.contains("from MLIR24.") && error.contains("as text"), "{error}");
}

#[test]
fn every_truncation_is_an_error() {
    let whole = bytes("kinds.6.mlirbc");
    for length in MAGIC.len()..whole.len() {
        let error = print(&whole[..length]).unwrap_err();
        assert!(!error.contains("a bug in lowtide"), "{length}: {error}");
    }
}

#[test]
fn damage_is_never_a_panic() {
    let seeds = std::env::var("LOWTIDE_MUTANTS").map_or(3000, |count| count.parse().unwrap());
    let samples =
        ["kinds.0.mlirbc", "kinds.5.mlirbc", "kinds.6.mlirbc", "kernel.mlirbc", "lowered.mlirbc"].map(bytes);
    let mut accepted = 0;
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut mutant = random.choice(&samples).unwrap().clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(MAGIC.len()..mutant.len());
            // An odd byte is a number on its own, so the first two keep most of the structure.
            mutant[at] = match random.u8(..4) {
                0 => mutant[at] ^ 2 << random.u8(..3),
                1 => random.u8(..) | 1,
                2 => 0,
                _ => random.u8(..),
            };
        }
        match print_with(
            mutant,
            OptOptions::default().allow_unregistered_dialects(true).print_locations(true),
        ) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(!error.contains("a bug in lowtide"), "seed {seed}: {error}"),
        }
    }
    assert!(accepted > 0 && accepted < seeds);
}

/// Numbers in their longest form.
fn numbers(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| [0].into_iter().chain(value.to_le_bytes())).collect()
}

/// A file of version 0 whose only op name is `builtin.module`, whose first attribute is the unknown location, and
/// whose second is the string `k.k`.
fn forged(more_attrs: &[Vec<u64>], ops: &[u8]) -> Vec<u8> {
    let attrs: Vec<_> = [vec![15], vec![2, 2]].iter().chain(more_attrs).map(|attr| numbers(attr)).collect();
    let count = attrs.len() as u64;
    let sizes = [count, 0, 0, count].into_iter().chain(attrs.iter().map(|attr| (attr.len() as u64) << 1 | 1));
    let sections = [
        [&numbers(&[3, 4, 7, 8])[..], b"builtin\0module\0k.k\0"].concat(),
        numbers(&[1, 0, 0, 1, 1]),
        attrs.concat(),
        numbers(&sizes.collect::<Vec<_>>()),
        [&numbers(&[1 << 1]), ops].concat(),
    ];
    let mut file = [MAGIC, b"\x01MLIR22.1.0\0"].concat();
    for (id, section) in (0..).zip(sections) {
        file.extend([vec![id], numbers(&[section.len() as u64]), section].concat());
    }
    file
}

/// A module whose attribute is the last of `count` arrays, each of which holds the attributes that `items` gives.
fn forged_arrays(count: u64, items: impl Fn(u64) -> Vec<u64>) -> Vec<u8> {
    let array = |index| [vec![0, items(index).len() as u64], items(index)].concat();
    let mut attrs: Vec<_> = (2..2 + count).map(array).collect();
    attrs.push(vec![1, 1, 1, 1 + count]);
    forged(&attrs, &[&[1, 0x11, 1], &numbers(&[2 + count, 1 << 1, 1, 0, 0])[..]].concat())
}

/// Modules inside one another, each of which declares `values`.
fn forged_modules(depth: usize, values: u64) -> Vec<u8> {
    let module = |ops: u64| [&[1, 0x10, 1], &numbers(&[1 << 1, 1, values, ops << 1])[..]].concat();
    forged(&[], &[module(1).repeat(depth - 1), module(0)].concat())
}

#[test]
fn forged_files_are_held_to_the_limits() {
    assert!(print(forged_arrays(3, |index| vec![index - 1])).unwrap().contains(r#"k.k = [[["k.k"]]]"#));
    assert_eq!(print(forged_modules(900, 0)).unwrap().matches("module").count(), 900);
    for (file, wanted) in [
        (forged_arrays(100_000, |index| vec![index - 1]), "limit of 1000 levels"),
        (forged_arrays(60, |index| vec![index - 1; 2]), "limit of 1048576 bytes"),
        (forged_arrays(1, |index| vec![index]), "holds itself"),
        (forged_arrays(1, |_| vec![u64::MAX]), "there is no attribute"),
        (forged_modules(100_000, 0), "limit of 1000 levels"),
        (forged_modules(1, 1 << 40), "ends too soon"),
        (forged_modules(900, 10_000), "declares more than the file holds"),
    ] {
        let error = print(file).unwrap_err();
        assert!(error.contains(wanted), "{wanted}: {error}");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn a_report_shows_bytecode_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let page =
        command("report - --target gfx942 --format html", &sample("kernel.mlirbc"), folder.path()).unwrap();
    let store = page.split("<p ").find(|line| line.contains("memref.store")).unwrap();
    assert!(store.contains("data-count"), "{store}");
}

#[test]
#[ignore = "needs mlir-opt"]
fn upstreams_bytecode_of_each_test_file_reads_as_its_text() {
    let upstream = |flags: &[&str], path: &Path| {
        let output =
            Command::new("mlir-opt").arg("--allow-unregistered-dialect").args(flags).arg(path).output();
        output.ok().filter(|output| output.status.success()).map(|output| output.stdout)
    };
    let options =
        OptOptions::default().allow_unregistered_dialects(true).print_generic(true).print_locations(true);
    let mut compared = 0;
    for path in
        glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/**/*.mlir")).unwrap().map(Result::unwrap)
    {
        // `opt` has no definitions of numba's linalg and tensor ops, and bytecode does not name their properties.
        if path.ends_with("front_ends/reductions.mlir") {
            continue;
        }
        let Some(text) = upstream(&["--mlir-print-op-generic", "--mlir-print-debuginfo"], &path) else {
            continue;
        };
        let Ok(wanted) = print_with(text, options.clone()) else { continue };
        for version in ["--emit-bytecode-version=5", "--emit-bytecode-version=6"] {
            let read = print_with(upstream(&["--emit-bytecode", version], &path).unwrap(), options.clone());
            common::assert_same_lines(&read.unwrap_or_else(|error| panic!("{path:?}: {error}")), &wanted);
        }
        compared += 1;
    }
    assert!(compared > 20, "{compared}");
}

#[test]
#[ignore = "needs mlir-opt"]
fn properties_that_only_the_writer_can_decode_are_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("input");
    let read = |text: &str| {
        fs::write(&input, text).unwrap();
        let written = Command::new("mlir-opt")
            .args(["--emit-bytecode", "--allow-unregistered-dialect"])
            .arg(&input)
            .output();
        print_with(written.unwrap().stdout, OptOptions::default().allow_unregistered_dialects(true))
    };
    assert!(read(r#""own.op"() <{a = 1}> : () -> ()"#).unwrap().contains("<{a = 1 : i64}>"));
    assert!(read("%size = shape.const_size 1").unwrap_err().contains("'shape.const_size'"));
}

#[test]
#[ignore = "needs flang's bbc and fir-opt"]
fn the_bytecode_of_each_fortran_test_compiles_as_its_text() {
    let folder = tempfile::tempdir().unwrap();
    let succeed = |command: &mut Command| assert!(command.current_dir(&folder).status().unwrap().success());
    let paths: Vec<_> =
        glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fortran/*.cuf")).unwrap().collect();
    assert!(!paths.is_empty());
    for path in paths.into_iter().map(Result::unwrap) {
        succeed(Command::new("bbc").args(["-fcuda", "-emit-fir", "-o", "text"]).arg(&path));
        succeed(Command::new("fir-opt").args(["text", "--emit-bytecode", "-o", "bytecode"]));
        let compile = |name| {
            let words = "compile - --target sm_80 --emit llvm-ir -o -";
            command(words, &folder.path().join(name), folder.path())
                .unwrap_or_else(|error| panic!("{path:?}: {error}"))
        };
        common::assert_same_lines(&compile("bytecode"), &compile("text"));
    }
}

/// What TableGen made of the ops that we have, under LLVM's headers.
const HEADERS: [&str; 5] = [
    "mlir/IR/BuiltinOps",
    "mlir/Dialect/LLVMIR/*",
    "mlir/Dialect/*/IR/*",
    "flang/Optimizer/Dialect/FIROps",
    "flang/Optimizer/Dialect/CUF/CUFOps",
];

/// Each op's properties in the order that its generated reader takes them: `a`, `b?` or, if native, `c!`.
fn upstream_layouts() -> BTreeMap<String, Vec<String>> {
    let root = Command::new("llvm-config").arg("--includedir").output().unwrap().stdout;
    let root = String::from_utf8(root).unwrap();
    let word = |text: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().to_owned();
    let mut layouts = BTreeMap::new();
    for header in
        HEADERS.iter().flat_map(|stem| glob::glob(&format!("{}/{stem}.h.inc", root.trim())).unwrap())
    {
        let header = header.unwrap().to_string_lossy().into_owned();
        let code = fs::read_to_string(header.replace(".h.inc", ".cpp.inc")).unwrap_or_default();
        let readers: BTreeMap<_, _> = (code.split("\n::llvm::LogicalResult "))
            .filter_map(|function| function.split("\n}\n").next()?.split_once("::readProperties("))
            .collect();
        for class in fs::read_to_string(&header).unwrap().split("\nclass ") {
            let Some((_, named)) = class.split_once("getOperationName() {") else { continue };
            let reader = readers.get(&*word(class)).copied().unwrap_or_default();
            let fields = reader.lines().filter_map(|line| {
                let (how, label) = line.split_once(" prop.").or(line.split_once("(prop."))?;
                let mark = if how.ends_with("readOptionalAttribute") { "?" } else { "" };
                Some(word(label) + if how.ends_with("Attribute") { mark } else { "!" })
            });
            layouts.insert(named.split('"').nth(1).unwrap().to_owned(), fields.collect());
        }
    }
    layouts
}

#[test]
#[ignore = "needs the headers of MLIR and flang"]
fn each_definition_gives_upstreams_layout() {
    let theirs = upstream_layouts();
    let mut compared = BTreeMap::new();
    let mut differing = Vec::new();
    let mut registry = lowtide_syntax::Registry::default();
    lowtide_dialects::register(&mut registry);
    lowtide_targets::register(&mut registry);
    lowtide_fortran::register(&mut registry);
    for def in registry.ops() {
        let count = compared.entry(def.dialect()).or_insert(0);
        // An op of another release is never in the bytecode of this one.
        let Some(theirs) = theirs.get(def.name) else { continue };
        *count += 1;
        for version in [5, 6] {
            // The reader names the sizes twice: where version 5 has them, and last.
            let mut wanted = theirs.clone();
            if let Some(first) = wanted.iter().position(|field| field == "operandSegmentSizes!") {
                wanted.remove(if version == 5 { wanted.len() - 1 } else { first });
            }
            let spell = |field: &lowtide_bytecode::Field| match field.stored {
                Stored::Required => field.label.to_owned(),
                Stored::Optional => format!("{}?", field.label),
                _ => format!("{}!", field.label),
            };
            let ours: Vec<_> = layout(def, version).iter().map(spell).collect();
            if ours != wanted {
                differing.push(format!("{} in version {version}: {ours:?}, not {wanted:?}", def.name));
            }
        }
    }
    assert!(differing.is_empty(), "{}", differing.join("\n"));
    assert!(compared.values().all(|&count| count > 0), "{compared:?}");
}
