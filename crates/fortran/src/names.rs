//! The names in the source, from those that flang gives its symbols.

use lowtide_ir::{BStr, ByteSlice};

/// `saxpy` for `_QMkernelsPsaxpy`. Capitals mark the parts, for flang writes all names in lower case.
pub fn plain(symbol: &BStr) -> &BStr {
    let start = symbol.iter().rposition(u8::is_ascii_uppercase).filter(|_| symbol.starts_with(b"_Q"));
    symbol[start.map_or(0, |mark| mark + 1)..].as_bstr()
}

/// The name of a function of flang's runtime, without its prefix.
pub fn in_runtime(symbol: &str) -> Option<&str> {
    symbol.strip_prefix("_FortranA")
}
