//! What a compiled kernel takes and uses.

mod gather;
pub mod listing;
pub mod occupancy;

pub use gather::{Origin, spill_warning};
pub use occupancy::{Limit, Occupancy};
use serde_json::{Value, json};

use crate::Diagnostic;

/// The figures of one [`Kernel`](crate::Kernel), read from its loadable code.
///
/// ```
/// use lowtide::{CompileOptions, Limit, Source};
///
/// let text = "gpu.module @m { gpu.func @idle(%x: memref<?xf32>, %n: i32) kernel { gpu.return } }";
/// let code = lowtide::compile(&Source::new("idle.mlir", text), &CompileOptions::new("gfx942".parse()?))?;
/// let report = code.kernels()[0].report()?;
/// let last = report.arguments.last().unwrap();
/// assert_eq!((&*last.name, last.offset, last.size), ("arg1", 40, 4));
/// assert_eq!(report.registers.unwrap().spill_bytes, 0);
/// assert_eq!(report.occupancy.unwrap().limit, Limit::Waves);
/// assert!(report.to_json().contains(r#""max_threads":1024"#));
/// # Ok::<(), lowtide::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelReport {
    /// The kernel's name.
    pub name: String,
    /// The generator that made its code.
    pub backend: crate::Backend,
    /// What a launch passes, in order. A memref is several of these.
    pub arguments: Vec<KernelArgument>,
    /// The most threads in a block.
    pub max_threads: u32,
    /// The only block size that the driver accepts, if the code states one.
    pub required_block: Option<[u32; 3]>,
    /// The workgroup memory of a block, without the dynamic part.
    pub workgroup_bytes: u32,
    /// On NVIDIA it is `None` unless ptxas is installed and knows the chip.
    pub registers: Option<Registers>,
    /// `None` when `registers` is.
    pub occupancy: Option<Occupancy>,
    /// That the kernel spills, or why its registers are unknown.
    pub warnings: Vec<Diagnostic>,
}

/// One value in a kernel's block of arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelArgument {
    /// `arg2` for the source's third argument. The parts of a memref add `.allocated`, `.aligned`, `.offset`,
    /// `.size0` and so on, and `.stride0` and so on.
    pub name: String,
    /// In bytes, from the start of the block.
    pub offset: usize,
    /// In bytes.
    pub size: usize,
    /// Whether it is an address on the device.
    pub is_pointer: bool,
}

/// The 32-bit registers of a kernel, and what did not fit in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Registers {
    /// For each thread. From gfx90a on, this includes the accumulators.
    pub vector: u32,
    /// AMD's AGPRs, for each thread.
    pub accumulator: u32,
    /// AMD's SGPRs, for each wave.
    pub scalar: u32,
    /// The bytes of vector registers that a thread's code stores to memory for lack of room.
    pub spill_bytes: u32,
    /// The scalar registers that are kept in lanes of vector ones, which costs little.
    pub scalar_spills: u32,
    /// A thread's private memory, with the spills.
    pub stack_bytes: u32,
}

impl KernelReport {
    /// One JSON object with the names of these fields. A warning is its message.
    pub fn to_json(&self) -> String {
        self.json().to_string()
    }

    #[doc(hidden)]
    pub fn json(&self) -> Value {
        let argument = |KernelArgument { name, offset, size, is_pointer }: &_| json!({"name": name, "offset": offset, "size": size, "is_pointer": is_pointer});
        let registers =
            |Registers { vector, accumulator, scalar, spill_bytes, scalar_spills, stack_bytes }| {
                json!({
                    "vector": vector, "accumulator": accumulator, "scalar": scalar,
                    "spill_bytes": spill_bytes, "scalar_spills": scalar_spills, "stack_bytes": stack_bytes,
                })
            };
        let occupancy = |Occupancy { threads, blocks, waves, max_waves, limit }| {
            json!({
                "threads": threads, "blocks": blocks, "waves": waves, "max_waves": max_waves,
                "limit": limit.to_string(),
            })
        };
        json!({
            "name": self.name,
            "arguments": self.arguments.iter().map(argument).collect::<Value>(),
            "max_threads": self.max_threads,
            "backend": self.backend.to_string(),
            "required_block": self.required_block,
            "workgroup_bytes": self.workgroup_bytes,
            "registers": self.registers.map(registers),
            "occupancy": self.occupancy.map(occupancy),
            "warnings": self.warnings.iter().map(Diagnostic::message).collect::<Value>(),
        })
    }
}
