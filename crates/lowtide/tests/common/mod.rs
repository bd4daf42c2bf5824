//! Running lowtide, upstream's tools and a browser on a text.

#![allow(dead_code)] // Each test program uses only some of these.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

pub const LOWTIDE: &str = env!("CARGO_BIN_EXE_lowtide");

/// What the program prints, or else its errors.
pub fn run(program: &str, arguments: &[&str], input: &str) -> Result<String, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    let output = Command::new(program).args(arguments).arg(file.path()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
pub fn succeed(program: &str, arguments: &[&str], input: &str) -> String {
    run(program, arguments, input).unwrap_or_else(|error| panic!("{program} {arguments:?}: {error}"))
}

pub fn assert_same_lines(ours: &str, theirs: &str) {
    let differing: Vec<_> =
        ours.lines().zip(theirs.lines()).filter(|(ours, theirs)| ours != theirs).collect();
    assert!(differing.is_empty(), "{differing:#?}");
    assert_eq!(ours.lines().count(), theirs.lines().count());
}

/// Both tools print a module alike, and lowtide reads what upstream prints.
pub fn assert_printed_as_upstream(module: &str) {
    let theirs = run("mlir-opt", &[], module).unwrap();
    assert_same_lines(&run(LOWTIDE, &["opt"], module).unwrap(), &theirs);
    let reread = run(LOWTIDE, &["opt", "--mlir-print-op-generic"], &theirs).unwrap();
    assert_same_lines(&reread, &run("mlir-opt", &["--mlir-print-op-generic"], module).unwrap());
}

/// Both tools give the same instructions, once LLVM has run `passes` on them.
pub fn assert_translated_as_upstream(module: &str, passes: &str) {
    let instructions = |ir: Result<String, String>| {
        let canonical = run("opt", &[&format!("-passes={passes}"), "-S"], &ir.unwrap()).unwrap();
        canonical.lines().filter(|line| line.starts_with("  ")).collect::<Vec<_>>().join("\n")
    };
    let ours = instructions(run(LOWTIDE, &["translate", "--mlir-to-llvmir"], module));
    assert_same_lines(&ours, &instructions(run("mlir-translate", &["--mlir-to-llvmir"], module)));
}

pub fn op_names(dialect: &str) -> Vec<String> {
    let listed = Command::new(LOWTIDE).args(["list", "ops", dialect]).output().unwrap().stdout;
    String::from_utf8(listed)
        .unwrap()
        .lines()
        .filter_map(|line| line.split(' ').next())
        .map(str::to_owned)
        .collect()
}

/// What `script` leaves in `seen`, when a browser runs it at the end of `page`.
pub fn visit(page: &str, script: &str) -> serde_json::Value {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("page.html");
    let tell =
        r#"document.body.textContent = "[[" + [...new TextEncoder().encode(JSON.stringify(seen))] + "]]";"#;
    std::fs::write(&file, format!("{page}<script>{script}\n{tell}</script>")).unwrap();
    let flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update \
                 --disable-sync --disable-quic --window-size=1200,500 --dump-dom";
    let output = Command::new("chromium")
        .args(flags.split(' '))
        .args((file.metadata().unwrap().uid() == 0).then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}/profile", folder.path().display()))
        .arg(file)
        .output()
        .unwrap();
    let dom = String::from_utf8(output.stdout).unwrap();
    let (_, bytes) = dom.split_once("<body>[").expect("the script ran to its end");
    serde_json::from_slice(&serde_json::from_str::<Vec<u8>>(bytes.split_once("]</body>").unwrap().0).unwrap())
        .unwrap()
}

/// What one of LLVM's tools prints for a binary file.
#[track_caller]
pub fn inspect(program: &str, arguments: &[&str], file: &[u8]) -> Vec<u8> {
    let mut saved = tempfile::NamedTempFile::new().unwrap();
    saved.write_all(file).unwrap();
    let output = Command::new(program).arg(saved.path()).args(arguments).output().unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The fields of an AMD object's descriptors, and then the lines of its metadata.
pub fn amd_interface(object: &[u8]) -> Vec<String> {
    let text = |program, arguments| String::from_utf8(inspect(program, arguments, object)).unwrap();
    let descriptors = text("llvm-objdump", &["-D", "-j", ".rodata"]);
    let notes = text("llvm-readelf", &["--notes"]);
    let fields = descriptors.lines().filter(|line| line.contains(".amdhsa_"));
    fields
        .chain(notes.lines().skip_while(|line| !line.contains("---")))
        .map(|line| line.trim().into())
        .collect()
}

/// LLVM's assembler makes the same of the native assembly for an AMD chip as lowtide does itself.
pub fn assert_assembled_alike(module: &str, chip: &str) {
    use lowtide::{Backend, CompileOptions, Emit, Source};
    let [object, assembly] = [Emit::Loadable, Emit::Assembly].map(|emit| {
        let options = CompileOptions::new(chip.parse().unwrap()).backend(Backend::Native).emit(emit);
        lowtide::compile(&Source::new("k.mlir", module), &options).unwrap().into_bytes()
    });
    let flags = ["-triple=amdgcn-amd-amdhsa", "-mcpu", chip, "-filetype=obj", "-o", "-"];
    let assembled = inspect("llvm-mc", &flags, &assembly);
    let [ours, theirs] = [&object, &assembled]
        .map(|file| inspect("llvm-objcopy", &["-O", "binary", "-j", ".text", "-"], file));
    assert_eq!(ours.len(), theirs.len(), "{chip}");
    // The assembler leaves the distances to symbols for a linker.
    let differing: Vec<_> =
        ours.chunks(4).zip(theirs.chunks(4)).filter(|(ours, theirs)| ours != theirs).collect();
    let references = String::from_utf8(assembly).unwrap().matches("@rel32").count();
    assert!(
        differing.len() <= references && differing.iter().all(|pair| pair.1 == [0; 4]),
        "{chip}: {differing:02x?}"
    );
    assert_same_lines(&amd_interface(&object).join("\n"), &amd_interface(&assembled).join("\n"));
}
