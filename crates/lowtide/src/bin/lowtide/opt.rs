//! `lowtide opt`.

use std::ffi::OsString;
use std::path::Path;

use lowtide::error::{Error, Result};
use lowtide::input;
use lowtide::registry::DIALECTS;
use lowtide_ir::Workers;
use lowtide_syntax::{ParseOptions, PrintOptions};

use crate::files;

pub fn run(words: Vec<OsString>) -> Result<()> {
    let has = |flag: &str| words.iter().any(|word| word.to_string_lossy().trim_start_matches('-') == flag);
    let path =
        words.iter().find(|word| !word.to_string_lossy().starts_with('-')).map_or(Path::new("-"), Path::new);
    let cx = input::context(files::read(path)?, Workers::default());
    let options =
        ParseOptions { allow_unregistered_dialects: has("allow-unregistered-dialect"), range: None };
    let module = input::parse_and_verify(&cx, &options).map_err(|error| Error::located(&cx, &error))?;
    let (generic, locations) = (has("mlir-print-op-generic"), has("mlir-print-debuginfo"));
    let options = PrintOptions { generic, locations, local_scope: has("mlir-print-local-scope") };
    files::write(
        Path::new("-"),
        (lowtide_syntax::print(module.op(&cx), &DIALECTS, options) + "\n").as_bytes(),
    )
}
