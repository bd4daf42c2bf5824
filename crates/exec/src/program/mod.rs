//! Decoded functions: segments of instructions over typed registers.

mod instruction;
mod lanes;
pub mod launch;
pub mod opcodes;
pub mod registers;
pub mod survey;
pub mod tensor_map;

pub use instruction::{Access, Instruction, Mode, Ordering, Piece, Routine, Scope, Spaces};
pub use lanes::Lanes;
use lowtide_ir::{Diagnostic, Loc, Name};
pub use registers::{Class, Register, Registers};

/// A source location, in few enough bits to be kept for each access.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Debug)]
pub struct Site(pub u32);

#[derive(Default)]
pub struct Program {
    pub functions: Vec<Function>,
    pub workgroup_variables: Vec<Variable>,
    pub sites: Vec<Loc>,
    pub kernels: Vec<launch::Kernel>,
    /// Without an atomic that decides something, or a relaxed arrival, no release needs to be followed.
    pub has_deciding_atomics: bool,
    /// The address of each global in global memory.
    pub globals: Vec<(Name, u64)>,
    /// It makes pointers from integers, so it may reach buffers that are no arguments.
    pub follows_addresses: bool,
}

/// The workgroup memory whose size is given at launch.
pub const DYNAMIC_VARIABLE: usize = 0;
/// All of workgroup memory, for an address that was made from an integer.
pub const ANY_VARIABLE: usize = 1;

#[derive(Clone, Copy)]
pub struct Variable {
    pub size: u64,
    pub alignment: u64,
    pub loc: Loc,
}

#[derive(Default)]
pub struct Function {
    /// How many there are of each [`Class`].
    pub registers: [usize; 2],
    pub constants: Vec<(Register, u64)>,
    pub parameters: Registers,
    /// Of the lanes that have diverged, those at the earliest segment go first. That is what reunites them.
    pub segments: Vec<Segment>,
    pub callees: Vec<usize>,
    pub workgroup_variables: Vec<usize>,
}

pub struct Segment {
    pub instructions: Vec<Instruction>,
    pub end: End,
    pub loc: Loc,
}

/// An end that names no target goes on to the next segment.
pub enum End {
    Jump(Edge),
    /// Where the lanes of a loop gather before they go round.
    Latch {
        header: Edge,
        carried: Registers,
    },
    Branch {
        condition: Register,
        if_true: Edge,
        if_false: Edge,
    },
    Switch {
        value: Register,
        cases: Vec<(u64, Edge)>,
        default: Edge,
    },
    Call {
        callee: Register,
        arguments: Registers,
        results: Registers,
    },
    Return(Registers),
    /// The threads end, however deep they are in calls.
    Exit,
    /// Waits for the lanes of a mask.
    Meet {
        members: Register,
        kind: Meeting,
    },
    Barrier(Barrier),
    Request(Request),
    /// Ends the run, with the thread named.
    Trap(&'static str),
    /// The op could not be decoded.
    Unmodelled(Diagnostic),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meeting {
    /// The instruction that follows says if lanes are missing.
    Gather,
    /// The program gave the mask, and all of its lanes must come.
    Exchange,
    /// The same, and it orders their accesses.
    Sync,
}

pub struct Edge {
    pub target: usize,
    /// Each target and its source. No source is an earlier target.
    pub moves: Vec<(Register, Register)>,
}

#[derive(Clone, Copy, Default)]
pub struct Barrier {
    /// Which of the block's barriers it is, unless that is 0.
    pub number: Option<Register>,
    /// How many threads it waits for, unless that is the whole block.
    pub count: Option<Register>,
    /// It is the wait at the cluster's barrier.
    pub is_of_cluster: bool,
    /// The threads are counted in, and go on.
    pub only_arrives: bool,
    /// Whole waves may meet at different instructions, as they can with AMD's bare `s_barrier`.
    pub counts_waves: bool,
    /// Whole waves may have ended.
    pub forgets_ended_waves: bool,
    /// It orders global memory only as far as each wave has fenced or waited for it.
    pub skips_global: bool,
    pub vote: Option<Vote>,
    /// A wave for which this is false goes past.
    pub condition: Option<Register>,
}

/// `result` gets how many threads at the barrier have a true `predicate`.
#[derive(Clone, Copy)]
pub struct Vote {
    pub predicate: Register,
    pub result: Register,
}

/// What changes the set of allocations, and so cannot happen while an instruction is looking at them.
pub enum Request {
    Allocate {
        bytes: Register,
        pool: Pool,
        result: Register,
    },
    /// Only the runtime's function for device memory takes a stream.
    Free {
        address: Register,
        stream: Option<Register>,
    },
    /// Lets kernels reach some of the host's memory, or ends that.
    Register {
        address: Register,
        bytes: Register,
        is_wanted: bool,
    },
    MarkStack {
        result: Register,
    },
    UnwindStack {
        mark: Register,
    },
    Launch(Box<LaunchRequest>),
}

#[derive(Clone, Copy)]
pub enum Pool {
    Stack,
    Heap,
    Device { is_shared: Register },
}

pub struct LaunchRequest {
    pub kernel: usize,
    pub grid: [Register; 3],
    pub block: [Register; 3],
    pub cluster: Option<[Register; 3]>,
    pub shared_bytes: Register,
    /// Without one, the host waits for the launch.
    pub stream: Option<Register>,
    pub arguments: Registers,
}

impl End {
    pub fn edges_mut(&mut self) -> Vec<&mut Edge> {
        match self {
            Self::Jump(edge) | Self::Latch { header: edge, .. } => vec![edge],
            Self::Branch { if_true, if_false, .. } => vec![if_true, if_false],
            Self::Switch { cases, default, .. } => {
                cases.iter_mut().map(|case| &mut case.1).chain([default]).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Program {
    pub fn loc(&self, site: Site) -> Loc {
        self.sites[site.0 as usize]
    }

    /// Whether each workgroup variable is one that `function` or its callees use.
    pub fn variables_used_by(&self, function: usize) -> Vec<bool> {
        let mut used = vec![false; self.workgroup_variables.len()];
        let mut seen = vec![false; self.functions.len()];
        let mut pending = vec![function];
        while let Some(next) = pending.pop() {
            if !std::mem::replace(&mut seen[next], true) {
                self.functions[next].workgroup_variables.iter().for_each(|&variable| used[variable] = true);
                pending.extend(&self.functions[next].callees);
            }
        }
        used
    }
}
