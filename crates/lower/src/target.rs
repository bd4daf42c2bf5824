//! What the shared rules need to know of a vendor. They ask this table, and never which vendor it is.

use lowtide_dialects::gpu;
use lowtide_ir::{Attr, Context, NamedAttr, Op, OpDef, Result, Type, ValueId, bail};
use lowtide_targets::chips::{Features, Vendor};

use crate::gpu::printf::Message;
use crate::math::LibraryCall;
use crate::{Lowering, Options, Outputs, Rule};

pub struct Target {
    pub vendor: Vendor,
    /// The address space of `alloca` and of private memory.
    pub stack_space: u32,
    /// The number of a memory space that only this vendor has.
    pub address_space: fn(&Context, Attr) -> Option<u32>,
    /// The llvm type for a type that only this vendor lowers.
    pub convert_type: fn(&Context, &Options, Type) -> Option<Type>,
    /// The symbol of a library function, if the vendor has it for that type.
    pub library: fn(LibraryCall) -> Option<String>,
    /// The ops that read x, y and z of a position or a size.
    pub registers: fn(gpu::Query) -> Option<[&'static OpDef; 3]>,
    /// LLVM makes the machine code. If not, a later compiler unrolls loops and narrows integers, and is best left to.
    pub llvm_is_last: bool,
    /// Adds the attributes that mark a kernel, given what is known of its launches.
    pub mark_kernel: fn(&Context, &Launch, &mut Vec<NamedAttr>),
    /// The size of the dynamic workgroup memory as an `i32`, given the address of its start.
    pub dynamic_bytes: fn(&mut Lowering<'_>, ValueId) -> ValueId,
    pub barrier: fn(&mut Lowering<'_>),
    pub printf: fn(Message<'_>, &mut Lowering<'_>) -> Result<()>,

    /// An `i32`. The number, if given, is an upper bound that the source promises.
    pub lane_id: fn(&mut Lowering<'_>, Option<i64>) -> ValueId,
    /// An `i32`.
    pub wave_size: fn(&mut Lowering<'_>) -> ValueId,
    /// An integer with a bit set for each lane that is running this code.
    pub active_lanes: fn(&mut Lowering<'_>) -> ValueId,
    /// The same for those lanes whose `i1` is true.
    pub ballot: fn(&mut Lowering<'_>, ValueId) -> ValueId,
    /// Exchanges 32-bit words between lanes.
    pub shuffle: fn(&mut Lowering<'_>, &[ValueId], Shuffle) -> Shuffled,
    /// Gives each lane the word of the lane that it names. The last value is the mask of those taking part.
    pub read_lane: fn(&mut Lowering<'_>, ValueId, ValueId, ValueId) -> ValueId,

    /// The vendor's own rules, which take precedence over the shared ones.
    pub rules: &'static [&'static [Rule]],
}

/// The sizes that every launch of a kernel has, as far as they are known.
#[derive(Default)]
pub struct Launch {
    pub block: Option<[i64; 3]>,
    pub cluster: Option<[i64; 3]>,
}

#[derive(Clone, Copy)]
pub struct Shuffle {
    pub mode: gpu::ShuffleMode,
    pub offset: ValueId,
    /// How many lanes take part.
    pub width: ValueId,
    /// A width that is a power of two splits the wave into segments that each shuffle on their own.
    pub segmented: bool,
    pub wants_validity: bool,
}

/// The words from the source lane, and whether that lane was valid if this is wanted.
pub type Shuffled = (Outputs, Option<ValueId>);

impl Lowering<'_> {
    /// For the rules that are only used on device code.
    pub fn target(&self) -> &'static Target {
        self.options.target.expect("device rules are only selected with a target")
    }

    /// Whether this is lean code for a target whose machine code LLVM makes.
    pub fn tunes_machine_code(&self) -> bool {
        self.is_lean() && self.options.target.is_some_and(|target| target.llvm_is_last)
    }

    /// Refuses an op that needs more than the chip has, where the chip is known.
    pub fn require(&self, op: Op<'_>, features: Features) -> Result<()> {
        match self.options.chip {
            Some(chip) if !chip.has(features) => bail!(op, "is not supported on {}", chip.name),
            _ => Ok(()),
        }
    }
}
