//! What stands in for ockl's messages to standard error where it is missing. A failed assertion then only traps.

pub const FIRST_CALL: &str = "__ockl_fprintf_stderr_begin";

pub const SILENT: &str = "
    define i64 @__ockl_fprintf_stderr_begin() alwaysinline { ret i64 0 }
    define i64 @__ockl_fprintf_append_string_n(i64, ptr, i64, i32) alwaysinline { ret i64 0 }
";
