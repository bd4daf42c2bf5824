//! Internal to lowtide: lowering from the standard dialects to llvm, rocdl and nvvm.
