//! Runs each file under `tests/files` and compares what it prints with the `.out` file beside it.
//!
//! A file starts with one or more lines such as `// lowtide opt %s`, where `%s` is the file's name. With
//! `LOWTIDE_BLESS=1` the `.out` files are rewritten instead.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let paths = glob::glob(&format!("{}/**/*", glob::Pattern::escape(&root.to_string_lossy()))).unwrap();
    let inputs = paths.map(Result::unwrap).filter(|path| path.extension().is_some_and(|kind| kind != "out"));
    let trials = inputs.map(|path| {
        Trial::test(path.strip_prefix(&root).unwrap().display().to_string(), move || check(&path))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn check(input: &Path) -> Result<(), Failed> {
    let text = fs::read_to_string(input)?;
    let commands: Vec<_> =
        text.lines().map_while(|line| line.get(2..)?.trim().strip_prefix("lowtide ")).collect();
    if commands.is_empty() {
        return Err("the first line must be a command, such as `// lowtide opt %s`".into());
    }
    let found = commands.iter().map(|command| run(input, command)).collect::<Result<String, _>>()?;
    let expected = input.with_extension("out");
    if std::env::var_os("LOWTIDE_BLESS").is_some() {
        return Ok(fs::write(expected, found)?);
    }
    let expected = fs::read_to_string(expected)?;
    if found == expected {
        return Ok(());
    }
    let same = found.lines().zip(expected.lines()).take_while(|(found, expected)| found == expected).count();
    let line = |text: &str| text.lines().nth(same).unwrap_or("(the end)").to_owned();
    Err(format!("line {} differs\nexpected: {}\n   found: {}", same + 1, line(&expected), line(&found))
        .into())
}

fn run(input: &Path, command: &str) -> Result<String, Failed> {
    let name = input.file_name().unwrap().to_string_lossy();
    let words = shlex::split(&command.replace("%s", &name)).ok_or("the command has an open quote")?;
    let output = Command::new(env!("CARGO_BIN_EXE_lowtide"))
        .args(words)
        .current_dir(input.parent().unwrap())
        .output()?;
    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    match output.status.code() {
        Some(0) => Ok(text),
        Some(status @ (1 | 2)) => Ok(format!("{text}exit status {status}\n")),
        _ => Err(format!("lowtide crashed:\n{text}").into()),
    }
}
