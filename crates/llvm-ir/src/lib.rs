//! Internal to lowtide: LLVM IR text.
