//! The opcodes and types of the kernel IR.

use lowtide_ir::number::{FloatFormat, FloatPredicate, IntOp, IntPredicate};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{AtomicOp, Ordering};
use lowtide_targets::spaces;

/// A value is only bits, and each op says how it reads them. So a bitcast is no instruction at all.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub enum Ty {
    /// Of an instruction with no result, or with several.
    None,
    B1,
    B16,
    B32,
    B64,
}

impl Ty {
    pub const fn bits(self) -> u32 {
        [0, 1, 16, 32, 64][self as usize]
    }

    pub const fn mask(self) -> u64 {
        [0, 1, 0xFFFF, 0xFFFF_FFFF, u64::MAX][self as usize]
    }

    /// What a number of up to 64 bits is kept in, with zeros above it.
    pub const fn holding(bits: u32) -> Self {
        match bits {
            1 => Self::B1,
            16 => Self::B16,
            ..=32 => Self::B32,
            _ => Self::B64,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Format {
    F16,
    BF16,
    F32,
    F64,
    /// Two halves of a word, each on its own.
    F16x2,
    BF16x2,
}

impl Format {
    pub fn of(format: FloatFormat) -> Option<Self> {
        [Self::F16, Self::BF16, Self::F32, Self::F64].into_iter().find(|own| own.lane() == format)
    }

    pub fn lane(self) -> FloatFormat {
        match self {
            Self::F16 | Self::F16x2 => FloatFormat::F16,
            Self::BF16 | Self::BF16x2 => FloatFormat::BF16,
            Self::F32 => FloatFormat::F32,
            Self::F64 => FloatFormat::F64,
        }
    }

    pub fn ty(self) -> Ty {
        match self {
            Self::F16 | Self::BF16 => Ty::B16,
            Self::F32 | Self::F16x2 | Self::BF16x2 => Ty::B32,
            Self::F64 => Ty::B64,
        }
    }

    pub fn is_pair(self) -> bool {
        matches!(self, Self::F16x2 | Self::BF16x2)
    }

    pub fn paired(self) -> Option<Self> {
        match self {
            Self::F16 => Some(Self::F16x2),
            Self::BF16 => Some(Self::BF16x2),
            _ => None,
        }
    }

    /// The sign bit of each lane.
    pub fn sign(self) -> u64 {
        if self.is_pair() { 0x8000_8000 } else { 1 << (self.ty().bits() - 1) }
    }
}

/// An end of a conversion.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Number {
    F16,
    BF16,
    F32,
    F64,
    S32,
    U32,
    S64,
    U64,
}

impl Number {
    pub fn int(ty: Ty, is_signed: bool) -> Self {
        [[Self::U32, Self::S32], [Self::U64, Self::S64]][usize::from(ty == Ty::B64)][usize::from(is_signed)]
    }

    pub fn format(self) -> Option<Format> {
        [Format::F16, Format::BF16, Format::F32, Format::F64].get(self as usize).copied()
    }

    pub fn ty(self) -> Ty {
        match self {
            Self::F16 | Self::BF16 => Ty::B16,
            Self::F32 | Self::S32 | Self::U32 => Ty::B32,
            Self::F64 | Self::S64 | Self::U64 => Ty::B64,
        }
    }

    pub fn is_signed(self) -> bool {
        !matches!(self, Self::U32 | Self::U64)
    }
}

impl From<Format> for Number {
    fn from(format: Format) -> Self {
        [Self::F16, Self::BF16, Self::F32, Self::F64, Self::F16, Self::BF16][format as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Rounding {
    /// Ties go to even.
    Nearest,
    Zero,
    Down,
    Up,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Math {
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    Sqrt,
    Neg,
    Abs,
    /// The first operand's magnitude with the second's sign.
    CopySign,
    /// These two ignore a NaN, and the next two pass it on. All put -0 below +0.
    Min,
    Max,
    Minimum,
    Maximum,
    /// To a whole number, in the instruction's direction.
    Round,
    /// Times two to the power of a 32-bit integer. Only AMD has it.
    Ldexp,
    /// The 53 bits of 2 / π that a 32-bit integer numbers, among those that do not make whole turns of an `f64`. From
    /// 2^945 on they are 2^128 times too large, to keep them from underflow. Only AMD has it.
    TwoOverPi,
    /// From here on they are the hardware's estimates, which read and give a denormal `f32` as zero. Only the first two
    /// take `f64`, and are then good to 20 bits.
    Rcp,
    Rsqrt,
    RoughSqrt,
    Exp2,
    Log2,
    /// Of radians on NVIDIA, and of whole turns on AMD.
    Sin,
    Cos,
}

impl Math {
    /// How many of its operands are floats. An integer follows them.
    pub fn floats(self) -> usize {
        if matches!(self, Self::Ldexp | Self::TwoOverPi) { 1 } else { self.arity() }
    }

    pub fn arity(self) -> usize {
        use Math::*;
        match self {
            Fma => 3,
            Add | Sub | Mul | Div | CopySign | Min | Max | Minimum | Maximum | Ldexp | TwoOverPi => 2,
            Sqrt | Neg | Abs | Round | Rcp | Rsqrt | RoughSqrt | Exp2 | Log2 | Sin | Cos => 1,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Bits {
    /// These two give a 32-bit number. Zero has as many leading zeros as it has bits.
    Count,
    LeadingZeros,
    Reverse,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub enum Space {
    Generic,
    Global,
    /// LDS on AMD.
    Shared,
    Constant,
    /// A thread's stack.
    Private,
    /// The shared memory of any block of an NVIDIA cluster.
    Cluster,
    /// A kernel's arguments.
    Parameter,
}

impl Space {
    pub fn numbered(number: u32, vendor: Vendor) -> Option<Self> {
        Some(match (number, vendor) {
            (spaces::GENERIC_SPACE, _) => Self::Generic,
            (spaces::GLOBAL_SPACE, _) => Self::Global,
            (spaces::WORKGROUP_SPACE, _) => Self::Shared,
            (spaces::CONSTANT_SPACE, _) => Self::Constant,
            (spaces::PRIVATE_SPACE, _) => Self::Private,
            (spaces::CLUSTER_SPACE, Vendor::Nvidia) => Self::Cluster,
            (spaces::PARAMETER_SPACE, Vendor::Nvidia) => Self::Parameter,
            _ => return None,
        })
    }

    pub fn number(self, vendor: Vendor) -> u32 {
        match self {
            Self::Generic => spaces::GENERIC_SPACE,
            Self::Global => spaces::GLOBAL_SPACE,
            Self::Shared => spaces::WORKGROUP_SPACE,
            Self::Private => spaces::PRIVATE_SPACE,
            Self::Cluster => spaces::CLUSTER_SPACE,
            Self::Parameter if vendor == Vendor::Nvidia => spaces::PARAMETER_SPACE,
            Self::Constant | Self::Parameter => spaces::CONSTANT_SPACE,
        }
    }

    /// The type of an address in a register.
    pub fn ty(self, vendor: Vendor) -> Ty {
        match (self, vendor) {
            (Self::Shared | Self::Cluster, _) | (Self::Private, Vendor::Amd) => Ty::B32,
            _ => Ty::B64,
        }
    }

    /// A bit for each kind of writable memory that an address in this space may be in.
    pub fn memories(self) -> u8 {
        match self {
            Self::Generic => 0b111,
            Self::Global => 0b001,
            Self::Shared | Self::Cluster => 0b010,
            Self::Private => 0b100,
            Self::Constant | Self::Parameter => 0,
        }
    }
}

/// The threads that an atomic access or a fence is ordered with.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Debug)]
pub enum Reach {
    Thread,
    Wave,
    Block,
    Cluster,
    Device,
    System,
}

/// How a load, a store, an atomic update or a fence touches memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    pub space: Space,
    /// Added to the address operand.
    pub offset: i32,
    /// The bytes in each element: 1, 2, 4 or 8.
    pub unit: u8,
    pub count: u8,
    /// The bytes that the whole address is a multiple of, up to 16.
    pub alignment: u8,
    pub is_volatile: bool,
    pub is_nontemporal: bool,
    /// Nothing writes this memory while the kernel runs.
    pub is_invariant: bool,
    pub ordering: Ordering,
    pub reach: Reach,
    /// The kinds of memory that it orders, as in [`Space::memories`].
    pub orders: u8,
    /// A bit for each of the kernel's first eight alias scopes that it does not alias. On AMD, an access of LDS need not
    /// wait for a copy in those.
    pub avoids: u8,
}

impl Access {
    pub fn new(space: Space, unit: u8) -> Self {
        Self {
            space,
            offset: 0,
            unit,
            count: 1,
            alignment: unit,
            is_volatile: false,
            is_nontemporal: false,
            is_invariant: false,
            ordering: Ordering::NotAtomic,
            reach: Reach::System,
            orders: Space::Generic.memories(),
            avoids: 0,
        }
    }

    /// Whether it orders other accesses.
    pub fn is_ordered(&self) -> bool {
        self.ordering.bits() >= Ordering::Acquire.bits()
    }

    /// Whether it may be moved, merged or dropped.
    pub fn is_plain(&self) -> bool {
        !self.is_volatile && self.ordering == Ordering::NotAtomic
    }

    pub fn bytes(&self) -> u32 {
        u32::from(self.unit) * u32::from(self.count)
    }

    /// The type of each element. A byte is loaded with zeros above it.
    pub fn ty(&self) -> Ty {
        Ty::holding(8 * u32::from(self.unit))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    // These are in no region's list.
    Constant(Ty),
    Undefined(Ty),
    /// A value that a loop carries round.
    Carried,
    /// A value that the breaks of a scope pass.
    Result,
    /// One of an instruction's several results. They follow it in number.
    Part,

    /// An entry of [`crate::Function::arguments`].
    Argument(Ty),
    /// The address of a parameter that is passed in memory.
    Parameter,
    /// The address of a global.
    Symbol(Space),
    /// The address of an entry of [`crate::Function::slots`].
    Slot,
    /// The address, in global memory, of an entry of [`crate::TABLES`]. Only NVIDIA's maths reads them.
    Table,

    /// Of 32 or 64 bits, or logic on one. A shift's distance has 32 bits, and one of the width or more gives anything.
    /// There is no remainder: it is written with a division, so that both share one.
    Int(IntOp),
    MulHigh {
        is_signed: bool,
    },
    /// An address plus bytes. Unlike a sum, it keeps the address's space.
    Offset,
    Compare(IntPredicate),
    Select,
    Bits(Bits),
    /// Each digit of a constant third operand picks a byte of the result from the eight of the first two.
    Permute,
    /// The halves of 32 or 64 bits, and their inverse.
    Low,
    High,
    Pack,
    /// From 16 bits to 32, or from 32 to 64.
    Extend {
        is_signed: bool,
    },
    Float(Math, Format, Rounding),
    FloatCompare(FloatPredicate, Format),
    /// A float that its integer cannot hold gives anything.
    Convert {
        from: Number,
        to: Number,
        rounding: Rounding,
    },
    ToGeneric(Space),
    FromGeneric(Space),

    /// These take an address and then values, and have an [`Access`].
    Load,
    Store,
    /// It gives the old value. The format is that of an operation on floats.
    Atomic(AtomicOp, Option<Format>),
    /// Takes the expected value and the new one, and gives the old one.
    CompareExchange,
    Fence,
    /// Of an entry of [`crate::Function::callees`].
    Call,

    /// These three open a [`crate::Scope`]. A loop's operands are the first values that it carries.
    If,
    Loop,
    Block,
    /// Each region ends in one of these four. The first two name any scope around them.
    Break,
    Continue,
    Return,
    Unreachable,
}

impl Op {
    /// How many operands the instruction itself holds. `None` if they are in the body's pool.
    #[inline]
    pub fn arity(self) -> Option<usize> {
        use Op::*;
        Some(match self {
            Constant(_) | Undefined(_) | Carried | Result | Argument(_) | Parameter | Symbol(_) | Slot
            | Table => 0,
            Part | Bits(_) | Low | High | Extend { .. } | Convert { .. } | ToGeneric(_) | FromGeneric(_) => 1,
            Int(_) | MulHigh { .. } | Offset | Compare(_) | Pack | FloatCompare(..) => 2,
            Select | Permute => 3,
            Float(math, ..) => math.arity(),
            Load | Store | Atomic(..) | CompareExchange | Fence | Call => return None,
            If | Loop | Block | Break | Continue | Return | Unreachable => return None,
        })
    }

    pub fn opens_scope(self) -> bool {
        matches!(self, Self::If | Self::Loop | Self::Block)
    }

    pub fn ends_region(self) -> bool {
        matches!(self, Self::Break | Self::Continue | Self::Return | Self::Unreachable)
    }

    pub fn has_access(self) -> bool {
        matches!(self, Self::Load | Self::Store | Self::Atomic(..) | Self::CompareExchange | Self::Fence)
    }
}
