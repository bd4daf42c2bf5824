//! The limits past which input is refused. docs/limits.md states them for users.

/// Bytes of input text. Positions are stored in 32 bits.
pub const SOURCE_BYTES: usize = 1 << 31;
/// Levels of regions, types, attributes, locations and affine operators inside one another.
pub const NESTING: u32 = 1000;
/// Bytes of text that an alias may gain from the aliases inside it.
pub const ALIAS_EXPANSION: usize = 1 << 20;
/// Characters in one number.
pub const NUMBER_LENGTH: usize = 10_000;
/// Bits in an integer type, as in MLIR.
pub const INTEGER_BITS: u32 = (1 << 24) - 1;
/// Bits in an integer that is compiled, or that a constant has.
pub const COMPILED_INTEGER_BITS: u32 = 4096;
/// Elements in a vector that is compiled, or in any other value.
pub const VECTOR_ELEMENTS: i64 = 1 << 14;
/// Fields in a struct that is compiled as a value. LLVM's text repeats them all wherever one is used.
pub const STRUCT_FIELDS: usize = 1024;
/// Bytes that a global or a function may be aligned to.
pub const ALIGNMENT: i64 = 1 << 16;
/// Products in one `vector.contract` that is compiled, each of which is written out.
pub const CONTRACTION_PRODUCTS: i64 = 1 << 16;
/// Bytes in the initial value of one global that is compiled.
pub const INITIALIZER_BYTES: u64 = 1 << 28;
/// Stack space that is enough for input nested as deeply as allowed.
pub const STACK_BYTES: usize = 64 << 20;
