//! Reading the input and writing the output. The path `-` is standard input or output.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use lowtide::error::{Error, Result};
use lowtide_ir::{Source, limits};

pub fn is_standard_stream(path: &Path) -> bool {
    path == "-"
}

pub fn read(path: &Path) -> Result<Source> {
    let name = if is_standard_stream(path) { "<stdin>".into() } else { path.to_string_lossy() };
    let bytes = read_bytes(path).map_err(|error| Error::new(format_args!("cannot read {name}: {error}")))?;
    lowtide::input::decode(&name, bytes)
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let (mut bytes, limit) = (Vec::new(), limits::SOURCE_BYTES as u64);
    if is_standard_stream(path) {
        io::stdin().take(limit).read_to_end(&mut bytes)?;
    } else {
        let file = fs::File::open(path)?;
        let length = file.metadata()?.len();
        if length >= limit {
            return Err(io::Error::other(format!("it is longer than the limit of {limit} bytes")));
        }
        bytes.reserve(length as usize + 1);
        file.take(limit).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// A file is replaced whole or not at all. A reader that closes its pipe early is no error.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = if is_standard_stream(path) {
        let mut stdout = io::stdout().lock();
        stdout.write_all(bytes).and_then(|()| stdout.flush())
    } else {
        replace(path, bytes)
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format_args!("cannot write {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe, such as /dev/null, must stay what it is.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes);
    }
    let path = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let create = |path: &Path| fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    file.write_all(bytes)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
