//! What a segment does before its end.

use smallvec::SmallVec;

use super::opcodes::{Opcode, Test};
use super::{Register, Site};

/// The number of a closure that the machine holds, for an op that is rare or has effects of its own.
#[derive(Clone, Copy)]
pub struct Routine(pub u32);

// A tag of its own is quicker to test than one in a niche.
#[repr(u8)]
pub enum Instruction {
    Compute {
        opcode: Opcode,
        output: Register,
        inputs: [Register; 3],
    },
    /// Calls `routine` if the test holds for a running lane.
    Guard {
        test: Test,
        inputs: [Register; 3],
        routine: Routine,
    },
    /// With `terms`, [`Opcode::Advance`] of those gives the address. That step is skipped where the index is uniform.
    Load {
        terms: Option<[Register; 3]>,
        access: Box<Access>,
    },
    Store(Box<Access>),
    Call(Routine),
}

#[derive(Clone)]
pub struct Access {
    /// It is wide.
    pub address: Register,
    pub pieces: SmallVec<[Piece; 1]>,
    pub size: u64,
    pub alignment: u64,
    pub mode: Mode,
    pub site: Site,
    /// What it reads goes on to choose a branch or an address. Only then can an atomic order anything.
    pub decides: bool,
    /// Every piece is an aligned word in a narrow register.
    pub is_of_words: bool,
}

/// The bytes of an access that one register holds.
#[derive(Clone, Copy)]
pub struct Piece {
    pub register: Register,
    pub offset: u64,
    pub size: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Plain,
    Atomic(Ordering),
    /// A store that is part of the wave's latest asynchronous copy, and lasts until that is waited for.
    Async,
}

/// What an atomic or a fence orders, and for whom.
#[derive(Clone, Copy, PartialEq)]
pub struct Ordering {
    pub acquires: bool,
    pub releases: bool,
    pub scope: Scope,
}

impl Ordering {
    pub const RELAXED: Self = Self { acquires: false, releases: false, scope: Scope::Device };
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Scope {
    Wave,
    Block,
    Cluster,
    Device,
}

/// The memories that a fence or a barrier orders.
#[derive(Clone, Copy, PartialEq)]
pub struct Spaces {
    pub global: bool,
    pub workgroup: bool,
}

impl Spaces {
    pub const ALL: Self = Self { global: true, workgroup: true };
}
