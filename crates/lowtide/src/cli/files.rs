//! Reading the input and writing the output. The path `-` is standard input or output.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lowtide::{Error, Result, Source};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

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

/// The files that a command reads, by their real paths.
pub struct Sources(HashSet<PathBuf>);

impl Sources {
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        // Standard input may come from a file too.
        let real =
            |path| if is_standard_stream(path) { Path::new("/dev/stdin") } else { path }.canonicalize();
        Self(paths.into_iter().flat_map(real).filter(|path| path.is_file()).collect())
    }

    /// Refuses an output that would replace one of them.
    pub fn refuse(&self, output: &Path) -> Result<()> {
        if is_standard_stream(output) || !output.canonicalize().is_ok_and(|real| self.0.contains(&real)) {
            return Ok(());
        }
        Err(Error::usage(format_args!("{} is an input, so it cannot be an output too", output.display())))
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
    let written = if is_standard_stream(path) {
        write_all(io::stdout().lock(), pieces)
    } else {
        write_through_links(path, pieces)
    };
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

/// A link stays a link, even if its file is not there yet.
fn write_through_links(path: &Path, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MOST_LINKS {
        // The shell has opened such a file, and others write to it before and after us.
        match descriptor(&path) {
            Some(1) => return write_all(io::stdout().lock(), pieces),
            Some(2) => return write_all(io::stderr().lock(), pieces),
            Some(_) => return write_all(fs::File::options().append(true).open(&path)?, pieces),
            None => {}
        }
        let Ok(target) = fs::read_link(&path) else { return replace(&path, pieces) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("it is behind too many links"))
}

/// The number in a path such as `/dev/fd/1`, which is where `/dev/stdout` leads.
fn descriptor(path: &Path) -> Option<u32> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    (path.parent()?.canonicalize().ok()? == Path::new("/dev/fd").canonicalize().ok()?).then_some(number)
}

fn replace(path: &Path, pieces: &[impl AsRef<[u8]>]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    // A device or a pipe, such as /dev/null, must stay what it is.
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return write_all(fs::File::create(path)?, pieces);
    }
    let create = |path: &Path| fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), create)?;
    write_all(&mut file, pieces)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
