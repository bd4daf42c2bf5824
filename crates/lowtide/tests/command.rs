//! What the command offers around its main work: stages, doctor, completions and colour.

mod common;

use std::fs;
use std::process::{Command, Output};

use common::LOWTIDE;

const IDLE: &str = "gpu.module @m { gpu.func @idle() kernel { gpu.return } }";

fn lowtide(words: &[&str], variables: &[(&str, &str)]) -> (Option<i32>, String) {
    let mut command = Command::new(LOWTIDE);
    let Output { status, stdout, stderr } =
        command.args(words).env_remove("NO_COLOR").envs(variables.iter().copied()).output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn the_stages_are_saved_up_to_the_one_that_fails() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("idle.mlir");
    let root = folder.path().to_str().unwrap();
    let stages = |text: &str| {
        fs::write(&input, text).unwrap();
        let words =
            ["compile", input.to_str().unwrap(), "--target=gfx942", "--out-dir", root, "--dump-dir", root];
        let status = lowtide(&words, &[]).0;
        (status, fs::read_dir(folder.path().join("idle.gfx942")).unwrap().count())
    };
    assert_eq!(stages(IDLE), (Some(0), 7));
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    assert_eq!(read("idle.gfx942/6-binary.hsaco"), read("idle.hsaco"));
    assert_eq!(stages(&IDLE.replace("gpu.return", "nvvm.barrier0\ngpu.return")), (Some(1), 2));
}

#[test]
fn doctor_says_where_things_are_or_how_to_get_them() {
    let folder = tempfile::tempdir().unwrap();
    let ocml = folder.path().join("ocml.bc");
    fs::write(&ocml, "").unwrap();
    let (status, text) = lowtide(&["doctor", "--device-libs", folder.path().to_str().unwrap()], &[]);
    assert!(status == Some(0) && text.contains("found    LLVM 22+     /"), "{text}");
    assert!(text.contains(&format!("found    ocml         {}\n", ocml.display())), "{text}");

    let (status, text) = lowtide(&["doctor"], &[("LOWTIDE_LLVM", ocml.to_str().unwrap())]);
    assert!(status == Some(0) && text.contains("fix: conda install -c conda-forge libllvm22\n"), "{text}");
}

#[test]
fn bash_completes_verbs_chips_and_passes() {
    for (line, expected) in
        [("rep", "report"), ("compile --target gfx95", "gfx950"), ("opt --canon", "--canonicalize")]
    {
        let script = format!(
            r#"source <("$0" completions bash); COMP_WORDS=(lowtide {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
               _lowtide lowtide "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        let output = Command::new("bash").args(["-c", &script, LOWTIDE]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap().trim(), expected);
    }
}

#[test]
fn a_verb_has_the_same_summary_in_its_own_help() {
    let overview = lowtide(&["--help"], &[]).1;
    for verb in ["compile", "run", "report", "opt", "translate", "list", "doctor"] {
        let help = lowtide(&["help", verb], &[]).1;
        assert!(overview.contains(help.lines().next().unwrap()), "{verb}: {help}");
    }
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let error = |variables| lowtide(&["compile", "--target=sm90"], variables).1;
    assert!(error(&[("CLICOLOR_FORCE", "1")]).contains("\x1b[1;31merror: \x1b[0mthere is no chip"));
    assert!(error(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).starts_with("error: "));
    assert!(error(&[("CLICOLOR_FORCE", "")]).starts_with("error: "));
}
