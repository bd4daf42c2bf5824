//! LLVM's numbers for address spaces. The first five are the same for both vendors.

pub const GENERIC_SPACE: u32 = 0;
pub const GLOBAL_SPACE: u32 = 1;
/// LDS on AMD, and shared memory on NVIDIA.
pub const WORKGROUP_SPACE: u32 = 3;
pub const CONSTANT_SPACE: u32 = 4;
/// Scratch on AMD, and local memory on NVIDIA.
pub const PRIVATE_SPACE: u32 = 5;

/// AMD's pointers that are a buffer descriptor and an offset. An access through one may be out of range.
pub const FAT_BUFFER_SPACE: u32 = 7;
/// AMD's buffer descriptors.
pub const BUFFER_RESOURCE_SPACE: u32 = 8;
/// AMD's pointers that are a buffer descriptor, an index and an offset.
pub const STRIDED_BUFFER_SPACE: u32 = 9;

/// NVIDIA's tensor memory.
pub const TENSOR_SPACE: u32 = 6;
/// The shared memory of any block of an NVIDIA cluster.
pub const CLUSTER_SPACE: u32 = 7;
/// The parameters of an NVIDIA kernel.
pub const PARAMETER_SPACE: u32 = 101;
