//! A kernel in the kernel IR: its body, and the tables that instructions refer to by number.

use lowtide_ir::number::Interval;
use lowtide_ir::{Loc, Name, Op, Result, Type, Types};
use lowtide_targets::chips::Chip;

use crate::{Body, Ty};

pub struct Function<'a> {
    /// The `llvm.func` that it was made from.
    pub op: Op<'a>,
    pub chip: &'static Chip,
    pub is_kernel: bool,
    pub body: Body,
    pub parameters: Vec<Parameter>,
    pub arguments: Vec<Argument>,
    /// What a device function gives, and the parts of that which each return passes.
    pub result: Option<Parameter>,
    pub returned: Vec<Argument>,
    pub slots: Vec<Slot>,
    /// The globals that it takes the address of.
    pub symbols: Vec<lowtide_targets::llvm::Global<'a>>,
    pub callees: Vec<Callee>,
    pub places: Vec<Loc>,
}

/// A parameter as the caller lays it out.
#[derive(Clone, Copy)]
pub struct Parameter {
    /// For one that is passed in memory, the type that is there.
    pub ty: Type,
    pub bytes: u32,
    pub alignment: u32,
    pub is_in_memory: bool,
}

/// A part of a parameter that fits one register.
#[derive(Clone, Copy)]
pub struct Argument {
    pub parameter: u32,
    pub offset: u32,
    pub bytes: u8,
    /// It is a generic pointer that a kernel was launched with, and its value is the address in global memory.
    pub is_launch_pointer: bool,
    /// It points to memory that nothing writes while the kernel runs.
    pub is_read_only: bool,
}

/// A piece of the stack.
#[derive(Clone, Copy)]
pub struct Slot {
    pub bytes: u32,
    pub alignment: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum CalleeKind {
    Intrinsic,
    /// A function that the driver supplies.
    External,
    /// Its name is the text.
    Assembly {
        constraints: Name,
        is_volatile: bool,
    },
}

/// What the optimiser does not look into. Operands and results are the [words](crate::word_widths) of its types.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Callee {
    pub kind: CalleeKind,
    pub name: Name,
    pub parameters: Types,
    pub result: Option<Type>,
    pub result_words: smallvec::SmallVec<[Ty; 8]>,
    pub effect: Effect,
    /// Each operand that is constant, for an intrinsic that [has options](Machine::has_options).
    pub constants: Vec<Option<u64>>,
    /// A bit for each of the op's alias scopes, and for each that it does not alias, as in [`crate::Access::avoids`].
    pub scopes: u8,
    pub avoids: u8,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub enum Effect {
    /// Its results depend on its operands and its thread alone.
    None,
    /// It reads memory or other lanes. It stays in its place, and goes if nothing uses it.
    Reads,
    /// It stays, but writes no memory.
    Stays,
    /// It writes memory, or orders it.
    Writes,
}

#[derive(Clone, Copy)]
pub struct Behaviour {
    pub effect: Effect,
    /// The values that its one result can have.
    pub range: Option<Interval>,
    /// A bit for each word that must be a constant.
    pub immediates: u64,
    /// Its result is its operand in some lane.
    pub gives_a_lane: bool,
}

impl From<Effect> for Behaviour {
    fn from(effect: Effect) -> Self {
        Self { effect, range: None, immediates: 0, gives_a_lane: false }
    }
}

/// What the importer asks of a back end.
pub trait Machine: Sync {
    fn chip(&self) -> &'static Chip;

    /// Whether an intrinsic's constant operands choose its instruction. Each set of them is then a callee of its own.
    fn has_options(&self, _intrinsic: &[u8]) -> bool {
        false
    }

    /// How a callee behaves in `function`. If the back end does not cover it, the error says why.
    fn behaviour(&self, function: Op<'_>, callee: &Callee) -> Result<Behaviour, String>;
}
