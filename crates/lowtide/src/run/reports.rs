//! The executor's reports as callers see them, with the lines of the user's own files.

use std::fs;

use lowtide_ir::Context;
use rustc_hash::FxHashMap;

use crate::{Diagnostic, Error, ErrorKind};

const LARGEST_QUOTED_FILE: u64 = 16 << 20;

pub fn reported(cx: &Context, faults: &[lowtide_ir::Diagnostic]) -> Error {
    let mut files = FxHashMap::default();
    let mut quote = |file: &str, line: u32| {
        let text = files.entry(file.to_owned()).or_insert_with(|| quoted_file(file)).as_ref()?;
        text.lines().nth(line.checked_sub(1)? as usize).map(String::from)
    };
    let resolve = |fault| Diagnostic::rendered_as(cx, fault, fault.render_quoting(cx, &mut quote));
    let is_refused = faults.iter().all(lowtide_ir::Diagnostic::is_refusal);
    Error::of(faults.iter().map(resolve).collect()).with_kind(if is_refused {
        ErrorKind::Input
    } else {
        ErrorKind::Fault
    })
}

/// A location can name anything, and reading a pipe or a device might never end.
pub fn quoted_file(file: &str) -> Option<String> {
    let found = fs::metadata(file).ok()?;
    let bytes = (found.is_file() && (1..=LARGEST_QUOTED_FILE).contains(&found.len()))
        .then(|| fs::read(file).ok())??;
    Some(String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).into())
}
