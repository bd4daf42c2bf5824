//! Builds the command outside the library, where it can reach only what the library exports.

#[path = "../src/cli/mod.rs"]
mod cli;

#[test]
fn the_command_needs_only_the_librarys_exports() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("gemm.ptx");
    let input = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/gemm.mlir");
    let words = ["lowtide", "compile", input, "--target=sm_90", "-o", output.to_str().unwrap()];
    assert_eq!(cli::main(words.map(Into::into).into()), 0);
    assert!(std::fs::read_to_string(output).unwrap().contains(".entry gemm"));
}

#[test]
fn the_command_names_no_internal_crate() {
    let folder = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
    let paths: Vec<_> = glob::glob(&format!("{folder}/src/cli/**/*.rs")).unwrap().flatten().collect();
    assert!(!paths.is_empty());
    for path in paths {
        assert!(!std::fs::read_to_string(&path).unwrap().contains("lowtide_"), "{}", path.display());
    }
}
