//! Internal to lowtide: libLLVM, the device libraries and the code object linker.
