//! What happens to LLVM's PTX: its chunks are joined, and its version is raised.

use rustc_hash::FxHashMap;

use crate::{Error, Result};

/// Joins the PTX of chunks that were compiled with the same options and their own
/// [`chunk`](crate::Options::chunk) numbers. A module with debug information must be one chunk.
pub fn merge_ptx(chunks: &[impl AsRef<[u8]>]) -> Result<Vec<u8>> {
    if let [only] = chunks {
        return Ok(only.as_ref().to_vec());
    }
    let mut pieces: Vec<&str> = Vec::new();
    let mut declared = FxHashMap::default();
    for (position, chunk) in chunks.iter().enumerate() {
        let text = str::from_utf8(chunk.as_ref()).map_err(|error| Error::Link(error.to_string()))?;
        let (header, mut rest) = split_header(text).ok_or(Error::Link("a chunk is not PTX".into()))?;
        if rest.contains("\n\t.file\t") {
            return Err(Error::Link("PTX with debug information cannot be merged".into()));
        }
        if position == 0 {
            pieces.push(header);
        }
        while !rest.is_empty() {
            let is_shared = is_shared_declaration(rest);
            let end = if is_shared { ";\n" } else { "\n" };
            let piece;
            (piece, rest) = rest.split_at(rest.find(end).map_or(rest.len(), |at| at + end.len()));
            let index =
                if is_shared { *declared.entry(name(piece)).or_insert(pieces.len()) } else { pieces.len() };
            match pieces.get_mut(index) {
                // The optimiser may have raised the alignment in one chunk, and relied on it there.
                Some(first) if alignment(piece) > alignment(first) => *first = piece,
                Some(_) => {}
                None => pieces.push(piece),
            }
        }
    }
    Ok(pieces.concat().into_bytes())
}

/// The last version that LLVM 22 writes, times ten. Only inline assembly can need a later one.
const LAST_OF_LLVM: u32 = 90;

/// If the features ask for a later version: those to give LLVM in their place, and that version.
pub(crate) fn beyond_llvm(features: &str) -> Option<(String, u32)> {
    let versions =
        features.split(',').filter_map(|feature| feature.strip_prefix("+ptx")?.parse::<u32>().ok());
    let version = versions.max().filter(|&version| version > LAST_OF_LLVM)?;
    Some((features.replace(&format!("+ptx{version}"), &format!("+ptx{LAST_OF_LLVM}")), version))
}

/// Raises the version of what LLVM wrote for [`beyond_llvm`]'s features.
pub(crate) fn with_version(ptx: &[u8], version: u32) -> Vec<u8> {
    let line = |version: u32| format!("\n.version {}.{}\n", version / 10, version % 10);
    String::from_utf8_lossy(ptx).replacen(&line(LAST_OF_LLVM), &line(version), 1).into_bytes()
}

fn split_header(text: &str) -> Option<(&str, &str)> {
    let last_line = text.find("\n.address_size")? + 1;
    Some(text.split_at(last_line + text[last_line..].find('\n')? + 1))
}

/// Whether `text` starts with an external declaration or a public variable. Those start in the first
/// column, unlike anything in a function.
fn is_shared_declaration(text: &str) -> bool {
    let public = [".visible ", ".weak ", ".common "].iter().find_map(|linkage| text.strip_prefix(linkage));
    let is_variable =
        |rest: &str| [".global ", ".const ", ".shared "].iter().any(|space| rest.starts_with(space));
    text.starts_with(".extern ") || public.is_some_and(is_variable)
}

/// The last word of the first line, before any size, initialiser or parameters.
fn name(declaration: &str) -> &str {
    let line = declaration.lines().next().unwrap_or_default();
    let head =
        if line.contains(".func ") { line } else { line.split(['[', '=', ';']).next().unwrap_or(line) };
    head.split_whitespace().next_back().unwrap_or_default()
}

fn alignment(declaration: &str) -> Option<u64> {
    declaration.split_once(".align ")?.1.split(' ').next()?.parse().ok()
}
