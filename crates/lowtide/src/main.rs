//! The `lowtide` command.

use std::process::ExitCode;

use lowtide::REGISTRY;
use lowtide_ir::{Context, Source, Workers};
use lowtide_syntax::{ParseOptions, PrintOptions};

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(2).collect();
    let has = |flag: &str| words.iter().any(|word| word.trim_start_matches('-') == flag);
    let path = words.iter().find(|word| !word.starts_with('-')).map_or("/dev/stdin", String::as_str);
    let text = std::fs::read_to_string(path).unwrap();
    let cx = Context::new(Source::new(path, text), &*REGISTRY, Workers::default());
    let options =
        ParseOptions { allow_unregistered_dialects: has("allow-unregistered-dialect"), range: None };
    let result = lowtide_syntax::parse(&cx, &REGISTRY, &options).and_then(|module| {
        lowtide_ir::verify(module.op(&cx))?;
        let (generic, locations) = (has("mlir-print-op-generic"), has("mlir-print-debuginfo"));
        let options = PrintOptions { generic, locations, local_scope: has("mlir-print-local-scope") };
        Ok(lowtide_syntax::print(module.op(&cx), &REGISTRY, options))
    });
    match result {
        Ok(text) => println!("{text}"),
        Err(error) => {
            eprint!("{}", error.render(&cx));
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
