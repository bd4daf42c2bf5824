//! Runs the `console` blocks of the manual. A line of `...` there stands for any lines of output.

use std::path::Path;
use std::process::Command;

/// Each command, and the lines that follow it.
fn commands_in(page: &str) -> Vec<(String, Vec<String>)> {
    let mut commands: Vec<(_, Vec<_>)> = Vec::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.split("```").next().unwrap().replace("\\\n", "").lines() {
            match line.strip_prefix("$ ") {
                Some(command) => commands.push((command.into(), Vec::new())),
                None => commands.last_mut().unwrap().1.push(line.into()),
            }
        }
    }
    commands
}

fn follow(page: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(root.join("examples"), folder.path().join("examples")).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_lowtide")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    let commands = commands_in(&std::fs::read_to_string(root.join("docs").join(page)).unwrap());
    assert!(!commands.is_empty());
    for (command, lines) in commands {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("exec 2>&1; {command}")).current_dir(&folder).env("PATH", &path);
        // flang names its input by the whole path.
        let here = format!("{}/", folder.path().display());
        let printed = String::from_utf8(shell.output().unwrap().stdout).unwrap().replace(&here, "");
        let pattern = |line: &String| match line.as_str() {
            "..." => "(.*\n)*".into(),
            _ => regex_lite::escape(line) + "\n",
        };
        let wanted = regex_lite::Regex::new(&format!("^{}$", lines.iter().map(pattern).collect::<String>()));
        assert!(wanted.unwrap().is_match(&printed), "{command} printed\n{printed}");
    }
}

#[test]
fn a_first_kernel() {
    follow("first-kernel.md");
}

#[test]
fn moving_over_from_upstream() {
    follow("from-upstream.md");
}

#[test]
fn a_profile() {
    follow("profile.md");
}

#[test]
#[ignore = "needs flang"]
fn cuda_fortran() {
    follow("fortran.md");
}
