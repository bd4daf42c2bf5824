//! The input, and the way from a byte offset to a line and column.

use std::sync::OnceLock;

pub struct Source {
    pub name: String,
    /// Empty if the input is bytecode.
    pub text: String,
    bytecode: Option<Vec<u8>>,
    line_starts: OnceLock<Vec<u32>>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), bytecode: None, line_starts: OnceLock::new() }
    }

    pub fn of_bytecode(name: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self { bytecode: Some(bytes), ..Self::new(name, "") }
    }

    pub fn is_bytecode(&self) -> bool {
        self.bytecode.is_some()
    }

    /// The whole input, in either form.
    pub fn bytes(&self) -> &[u8] {
        self.bytecode.as_deref().unwrap_or(self.text.as_bytes())
    }

    /// The line and the column of an offset. Both count from 1, and the column counts bytes.
    pub fn position(&self, offset: u32) -> (u32, u32) {
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start <= offset);
        (line as u32, offset - starts[line - 1] + 1)
    }

    /// The text of a line, without its ending.
    pub fn line(&self, line: u32) -> &str {
        let start = self.line_starts().get((line as usize).wrapping_sub(1));
        start.and_then(|&start| self.text[start as usize..].lines().next()).unwrap_or("")
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let after_newlines = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|at| at as u32 + 1);
            std::iter::once(0).chain(after_newlines).collect()
        })
    }
}
