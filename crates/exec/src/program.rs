//! Decoded functions. A register holds one scalar of up to 64 bits for each lane, and an instruction is a closure.

use lowtide_ir::{Diagnostic, Loc};
use smallvec::SmallVec;

use crate::machine::Step;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register(pub u32);

/// A value. A vector or an aggregate has the registers of its members in a row.
pub type Registers = SmallVec<[Register; 4]>;

pub type Instruction = Box<dyn Fn(&mut Step<'_, '_>) + Send + Sync>;

/// A source location that accesses memory, in few enough bits to be kept for each word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Site(pub u16);

#[derive(Default)]
pub struct Program {
    pub functions: Vec<Function>,
    /// The first is the memory whose size is given at launch.
    pub workgroup_variables: Vec<Variable>,
    pub sites: Vec<Loc>,
    pub kernels: Vec<crate::launch::Kernel>,
}

pub const DYNAMIC_VARIABLE: usize = 0;

pub struct Variable {
    pub size: u64,
    pub loc: Loc,
}

#[derive(Default)]
pub struct Function {
    pub registers: usize,
    pub constants: Vec<(Register, u64)>,
    pub parameters: Registers,
    /// Of the lanes that have parted, those at the earliest segment go first. That is what reunites them.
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
    },
    Barrier(Barrier),
    Request(Request),
    /// Ends the run, with the thread named.
    Trap(&'static str),
    /// The op could not be decoded.
    Unmodelled(Diagnostic),
}

pub struct Edge {
    pub target: usize,
    /// Each target and its source. No source is an earlier target.
    pub moves: Vec<(Register, Register)>,
}

#[derive(Clone, Copy, Default)]
pub struct Barrier {
    /// The barrier's number and how many threads it waits for, unless that is the whole block.
    pub counted: Option<[Register; 2]>,
    /// The threads are counted in, and go on.
    pub only_arrives: bool,
    /// Whole waves may meet at different instructions, as they can with AMD's bare `s_barrier`.
    pub counts_waves: bool,
    pub vote: Option<Vote>,
}

/// `result` gets how many threads of the block have a true `predicate`.
#[derive(Clone, Copy)]
pub struct Vote {
    pub predicate: Register,
    pub result: Register,
}

/// What changes the set of allocations, and so cannot happen while an instruction is looking at them.
pub enum Request {
    Allocate { bytes: Register, on_stack: bool, result: Register },
    Free { address: Register },
    MarkStack { result: Register },
    UnwindStack { mark: Register },
    Launch(Box<LaunchRequest>),
}

pub struct LaunchRequest {
    pub kernel: usize,
    pub grid: [Register; 3],
    pub block: [Register; 3],
    pub cluster: Option<[Register; 3]>,
    pub shared_bytes: Register,
    pub arguments: Registers,
}

impl End {
    pub fn edges_mut(&mut self) -> Vec<&mut Edge> {
        match self {
            Self::Jump(edge) => vec![edge],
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
        self.sites.get(usize::from(site.0)).copied().unwrap_or(Loc::UNKNOWN)
    }

    /// Whether each workgroup variable is one that `function` or its callees use.
    pub fn variables_used_by(&self, function: usize) -> Vec<bool> {
        let (mut used, mut seen) =
            (vec![false; self.workgroup_variables.len()], vec![false; self.functions.len()]);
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
