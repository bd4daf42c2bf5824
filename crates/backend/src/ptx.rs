//! What happens to PTX after LLVM: joining chunks, and assembling a cubin.

use crate::{Error, Result, search};
use rustc_hash::FxHashMap;
use std::path::PathBuf;
use std::process::Command;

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

pub struct Cubin {
    pub bytes: Vec<u8>,
    pub kernels: Vec<(String, Usage)>,
}

/// What ptxas says that each thread of a kernel uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub registers: u32,
    pub spill_bytes: u32,
    pub stack_bytes: u32,
}

/// Reads what `ptxas -v` prints. A kernel's own figures come before those of the functions that it calls.
fn usage(log: &str) -> Vec<(String, Usage)> {
    let kernel = |text: &str| {
        let before = |words| text.split_once(words)?.0.split_whitespace().next_back()?.parse().ok();
        let usage = Usage {
            registers: before(" registers")?,
            spill_bytes: before(" bytes spill stores")?,
            stack_bytes: before(" bytes cumulative stack size").or(before(" bytes stack frame"))?,
        };
        Some((text.split_once('\'')?.0.into(), usage))
    };
    log.split("Compiling entry function '").skip(1).filter_map(kernel).collect()
}

/// Assembles PTX with NVIDIA's ptxas. `folders` are searched for it first; `arguments` are passed on.
pub fn cubin(ptx: &[u8], cpu: &str, level: u8, arguments: &[String], folders: &[PathBuf]) -> Result<Cubin> {
    let ptxas = search::ptxas(folders).ok_or(Error::MissingPtxas)?;
    let failed = |error: std::io::Error| Error::Ptxas(format!("{}: {error}", ptxas.display()));
    let scratch = tempfile::tempdir().map_err(failed)?;
    std::fs::write(scratch.path().join("module.ptx"), ptx).map_err(failed)?;
    // ptxas refuses to optimise code that has full debug info.
    let is_debug = |line: &[u8]| line.starts_with(b".target") && line.ends_with(b"debug");
    let level = if ptx.split(|&byte| byte == b'\n').any(is_debug) { 0 } else { level };
    // The names are relative because ptxas may record them in the cubin.
    let run = Command::new(std::path::absolute(&ptxas).map_err(failed)?)
        .current_dir(scratch.path())
        .args([&format!("-arch={cpu}"), &format!("-O{level}"), "-v", "module.ptx", "-o", "module.cubin"])
        .args(arguments)
        .output()
        .map_err(failed)?;
    let log = String::from_utf8_lossy(&run.stderr);
    if !run.status.success() {
        let faults: Vec<_> = log.lines().filter(|line| !line.starts_with("ptxas info")).collect();
        return Err(Error::Ptxas(faults.join("\n")));
    }
    Ok(Cubin {
        bytes: std::fs::read(scratch.path().join("module.cubin")).map_err(failed)?,
        kernels: usage(&log),
    })
}
