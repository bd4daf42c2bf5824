//! The executor's reports as callers see them, with the lines of the user's own files.

use std::fs;

use lowtide_ir::{ByteSlice, Context};
use rustc_hash::FxHashMap;

use crate::{Diagnostic, Error, ErrorKind};

const LARGEST_QUOTED_FILE: u64 = 16 << 20;

pub fn reported(cx: &Context, faults: &[lowtide_ir::Diagnostic]) -> Error {
    let mut files = FxHashMap::default();
    let mut quote = |file: &str, line: u32| {
        let text = files.entry(file.to_owned()).or_insert_with(|| read(file)).as_ref()?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        Some(text.lines().nth(line.checked_sub(1)? as usize)?.to_str_lossy().into_owned())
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
fn read(file: &str) -> Option<Vec<u8>> {
    let found = fs::metadata(file).ok()?;
    (found.is_file() && (1..=LARGEST_QUOTED_FILE).contains(&found.len())).then(|| fs::read(file).ok())?
}
