//! Internal to lowtide: the reader of MLIR bytecode, as MLIR 22 writes it in container versions 0 to 6.
//!
//! A file has tables of strings, op names, attributes, types and properties, and ops that refer to those by index.
//! Nothing in it is trusted: each count is checked against the bytes that are left before anything is allocated.

mod attrs;
mod container;
mod cursor;
mod debug_info;
mod dwarf;
mod ops;
mod properties;
mod resources;
mod tables;
mod types;

use std::ops::Range;

use lowtide_ir::{Context, Loc, Module, Result, ensure, limits};
use lowtide_syntax::{ParseOptions, Registry};
pub use properties::{Field, Stored, layout};

use crate::container::Container;

/// The bytes that a file starts with.
pub const MAGIC: &[u8] = b"ML\xEFR";

/// Reads the context's source. An op that is not a module is put in one. Nothing is verified yet.
///
/// The offset of a location is that of the op in the file, which tells apart ops with one written location.
pub fn read(cx: &Context, registry: &Registry, options: &ParseOptions) -> Result<Module> {
    let bytes = cx.source.bytes();
    let limit = limits::SOURCE_BYTES;
    ensure!(bytes.len() < limit, Loc::UNKNOWN, "the input is longer than the limit of {limit} bytes");
    let file = Container::open(&bytes[options.range.clone().unwrap_or(0..bytes.len())])?;
    ops::read(cx, registry, &file, options.allow_unregistered_dialects)
}

/// The files that `mlir-opt --split-input-file` has joined with lines of `marker`.
pub fn split(bytes: &[u8], marker: &str) -> Vec<Range<usize>> {
    let joint = [marker.as_bytes(), b"\n", MAGIC].concat();
    let mut parts = Vec::new();
    let mut start = 0;
    for end in memchr::memmem::find_iter(bytes, &joint) {
        parts.push(start..end);
        start = end + joint.len() - MAGIC.len();
    }
    parts.push(start..bytes.len());
    parts
}

#[test]
fn joined_files_are_split_only_where_one_starts() {
    let joined = b"ML\xEFRa// -----\nb// -----\nML\xEFRc";
    assert_eq!(split(joined, "// -----"), [0..15, 24..29]);
}
