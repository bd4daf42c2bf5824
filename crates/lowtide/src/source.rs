//! The input: from a string, bytes or a file to text or bytecode with a name.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use lowtide_ir::limits::SOURCE_BYTES;

use crate::{Diagnostic, Error, Location, Result, Severity};

const BITCODE_MAGIC: &[u8] = b"BC\xC0\xDE";

/// Text or MLIR bytecode to compile, with the name that diagnostics give it. A clone shares the contents.
///
/// ```
/// use lowtide::Source;
///
/// assert_eq!(Source::from_bytes("a.mlir", b"\xEF\xBB\xBFmodule {}")?.text(), "module {}");
/// let error = Source::from_bytes("b.mlir", b"// caf\xE9").unwrap_err();
/// assert!(error.to_string().starts_with("b.mlir:1:7: error: this is not UTF-8"));
/// # Ok::<(), lowtide::Error>(())
/// ```
#[derive(Clone)]
pub struct Source(pub(crate) Arc<lowtide_ir::Source>);

impl Source {
    /// A byte order mark is dropped.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let mut text = text.into();
        text.drain(..text.len() - text.trim_start_matches('\u{FEFF}').len());
        Self(Arc::new(lowtide_ir::Source::new(name, text)))
    }

    /// Takes MLIR bytecode or UTF-8 text. Fails for LLVM bitcode, and for anything else.
    pub fn from_bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let name = name.into();
        let bytes = bytes.into();
        if bytes.starts_with(lowtide_bytecode::MAGIC) {
            return Ok(Self(Arc::new(lowtide_ir::Source::of_bytecode(name, bytes))));
        }
        if bytes.starts_with(BITCODE_MAGIC) {
            return Err(Error::new(format_args!("{name} is LLVM bitcode; turn it into text with llvm-dis")));
        }
        let error = match String::from_utf8(bytes) {
            Ok(text) => return Ok(Self::new(name, text)),
            Err(error) => error,
        };
        let read = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = read.split(|&byte| byte == b'\n').count() as u32;
        let column = read.iter().rev().take_while(|&&byte| byte != b'\n').count() as u32 + 1;
        let location = Some(Location { file: name, line, column });
        let message = "this is not UTF-8 text; save the file as UTF-8";
        Err(Error::of(vec![Diagnostic::new(Severity::Error, location, message)]))
    }

    /// Reads a file, and takes its path as the name.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().to_string_lossy();
        let open = fs::File::open(&path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let bytes = open.and_then(|(length, file)| read_bytes(file, length));
        Self::from_read(name.into(), bytes)
    }

    /// Reads a stream, such as standard input, to its end.
    pub fn from_reader(name: impl Into<String>, reader: impl Read) -> Result<Self> {
        Self::from_read(name.into(), read_bytes(reader, 0))
    }

    /// What diagnostics call it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The text that lines and columns refer to. Bytecode has none, so this is empty.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    #[doc(hidden)]
    pub fn is_llvm_ir(&self) -> bool {
        crate::front_ends::is_llvm_ir(&self.0)
    }

    fn from_read(name: String, bytes: io::Result<Vec<u8>>) -> Result<Self> {
        let bytes = bytes.map_err(|error| Error::new(format_args!("cannot read {name}: {error}")))?;
        Self::from_bytes(name, bytes)
    }
}

fn read_bytes(reader: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let limit = SOURCE_BYTES as u64;
    if expected >= limit {
        return Err(io::Error::other(format!("it is longer than the limit of {limit} bytes")));
    }
    let mut bytes = Vec::with_capacity(expected as usize + 1);
    reader.take(limit).read_to_end(&mut bytes).map(|_| bytes)
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name()).finish_non_exhaustive()
    }
}
