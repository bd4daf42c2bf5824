//! Reading the input and writing the output. The path `-` is standard input or output.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use lowtide::{Error, Result, Source};

pub fn is_standard_stream(path: &Path) -> bool {
    path == "-"
}

pub fn read(path: &Path) -> Result<Source> {
    if is_standard_stream(path) {
        Source::from_reader("<stdin>", io::stdin())
    } else {
        Source::from_file(path)
    }
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| Error::new(format_args!("cannot read {}: {error}", path.display())))
}

pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path)
        .map_err(|error| Error::new(format_args!("cannot make {}: {error}", path.display())))
}

/// A file is replaced whole or not at all. A reader that closes its pipe early is no error.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_pieces(path, &[bytes])
}

/// The same for text that is not in one piece.
pub fn write_pieces(path: &Path, pieces: &[impl AsRef<[u8]>]) -> Result<()> {
    let written =
        if is_standard_stream(path) { write_all(io::stdout().lock(), pieces) } else { replace(path, pieces) };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format_args!("cannot write {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

fn write_all(file: impl Write, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
    let mut file = io::BufWriter::new(file);
    pieces.iter().try_for_each(|piece| file.write_all(piece.as_ref()))?;
    file.flush()
}

fn replace(path: &Path, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe, such as /dev/null, must stay what it is.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return write_all(fs::File::create(path)?, pieces);
    }
    let path = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let create = |path: &Path| fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    write_all(&mut file, pieces)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
