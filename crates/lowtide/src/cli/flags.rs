//! Reads flags as LLVM's tools do: one dash or two, `--flag=false`, and passes as flags.

use std::ffi::OsString;

use lowtide::internal::{Backend, OptionKind, Passes, nearest};
use lowtide::{Error, Result};

/// The name of a pass, and its options.
pub type PassFlag = (String, String);

/// The only pass that LLVM's own flags can have an effect on.
const LLVM_PASS: &str = "gpu-module-to-binary";

/// Returns the flags, and in their order those that name one of `passes`. Where LLVM is to run, it gets the rest.
pub fn parse<F: clap::Parser>(words: Vec<OsString>, passes: &Passes) -> Result<(F, Vec<PassFlag>)> {
    let runs_llvm = passes.get(LLVM_PASS).is_some()
        && words.iter().any(|word| word.to_string_lossy().contains(LLVM_PASS));
    let command = F::command().args_override_self(true).version(env!("CARGO_PKG_VERSION"));
    let mut plain = vec![command.get_name().into()];
    let mut chosen = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let flag = word.to_str().and_then(|word| word.strip_prefix("--").or(word.strip_prefix('-')));
        let Some(flag) = flag.filter(|flag| !flag.is_empty()) else {
            let ends_flags = word == "--";
            plain.push(word);
            plain.extend(words.by_ref().take(if ends_flags { usize::MAX } else { 0 }));
            continue;
        };
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        match command.get_arguments().find(|known| known.get_long() == Some(name)) {
            Some(known) if known.get_action().takes_values() => plain.push(format!("--{flag}").into()),
            Some(_) => match OptionKind::truth(value) {
                Some(true) => plain.push(format!("--{name}").into()),
                Some(false) => plain.retain(|earlier: &OsString| *earlier != *format!("--{name}")),
                None => return Err(Error::usage(format_args!("--{name} is true or false, not '{value}'"))),
            },
            None if passes.get(name).is_some() => chosen.push((name.to_owned(), value.to_owned())),
            None if matches!(name, "help" | "version") => plain.push(format!("--{name}").into()),
            None if matches!(name, "o" | "p" | "h") => plain.push(format!("-{flag}").into()),
            None if runs_llvm => {
                if !Backend::set_llvm_flag(&format!("--{flag}")).map_err(Error::new)? {
                    return Err(unknown(name, &command, passes, &format!(", and LLVM refuses '--{flag}'")));
                }
            }
            None => return Err(unknown(name, &command, passes, "")),
        }
    }
    let flags = F::from_arg_matches(&command.get_matches_from(plain)).map_err(Error::usage)?;
    Ok((flags, chosen))
}

fn unknown(name: &str, command: &clap::Command, passes: &Passes, more: &str) -> Error {
    let known =
        command.get_arguments().filter_map(clap::Arg::get_long).chain(passes.iter().map(|pass| pass.name));
    let what = if passes.iter().next().is_some() { "flag or pass" } else { "flag" };
    let hint = nearest(name, known).map_or("see --help".into(), |known| format!("did you mean '--{known}'?"));
    Error::usage(format_args!("there is no {what} '--{name}'{more}; {hint}"))
}
