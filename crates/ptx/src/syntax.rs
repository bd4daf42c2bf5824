//! The statements of a function, with their registers and labels resolved.

use lowtide_ir::{Context, Loc, Type};
use rustc_hash::FxHashSet;

pub type RegisterId = usize;
/// The flag that `add.cc` sets and `addc` reads is a register like any other.
pub const CARRY: RegisterId = 0;

#[derive(Clone, Debug)]
pub enum Operand<'t> {
    Register(RegisterId),
    /// A variable, a function, a label or a special register.
    Name(&'t str),
    Int(u64),
    /// With the bits that it was written as, if any.
    Float(f64, Option<u64>),
    Not(Box<Self>),
    /// `a|b`
    Pair(Box<[Self; 2]>),
    /// In braces or parentheses.
    Group(Vec<Self>),
    Sum(Box<Self>, u64),
    Address(Vec<Self>),
}

impl Operand<'_> {
    pub fn registers(&self, visit: &mut dyn FnMut(RegisterId)) {
        match self {
            Self::Register(register) => visit(*register),
            Self::Not(inner) | Self::Sum(inner, _) => inner.registers(visit),
            Self::Pair(parts) => parts.iter().for_each(|part| part.registers(visit)),
            Self::Group(parts) | Self::Address(parts) => parts.iter().for_each(|part| part.registers(visit)),
            Self::Name(_) | Self::Int(_) | Self::Float(..) => {}
        }
    }
}

pub struct Instruction<'t> {
    pub loc: Loc,
    pub guard: Option<Operand<'t>>,
    /// Such as `ld.global.f32`.
    pub name: &'t str,
    pub operands: Vec<Operand<'t>>,
    /// The statement that a branch goes to.
    pub target: Option<usize>,
}

/// One of PTX's types, such as `s32` or `f16x2`.
#[derive(Clone, Copy, PartialEq)]
pub struct Kind {
    pub ty: Type,
    pub bits: u32,
    pub is_signed: bool,
}

impl Kind {
    pub fn named(cx: &Context, name: &str) -> Option<Self> {
        let (ty, bits) = match name {
            "pred" => (Type::I1, 1),
            "f16" => (Type::F16, 16),
            "bf16" => (Type::BF16, 16),
            "f32" | "tf32" => (Type::F32, 32),
            "f64" => (Type::F64, 64),
            "f16x2" | "bf16x2" | "f32x2" | "s16x2" | "u16x2" => {
                let lane = Self::named(cx, name.strip_suffix("x2")?)?;
                (cx.vector_type(&[2], lane.ty), 2 * lane.bits)
            }
            _ => {
                let bits = name
                    .strip_prefix(['b', 'u', 's'])?
                    .parse()
                    .ok()
                    .filter(|bits| matches!(bits, 8 | 16 | 32 | 64 | 128))?;
                (cx.int_type(bits), bits)
            }
        };
        Some(Self { ty, bits, is_signed: name.starts_with('s') })
    }
}

impl<'t> Instruction<'t> {
    pub fn opcode(&self) -> &'t str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub fn words(&self) -> impl Iterator<Item = &'t str> + use<'t> {
        self.name.split('.').skip(1)
    }

    pub fn has(&self, word: &str) -> bool {
        self.words().any(|own| own == word)
    }

    /// The first of `words` that it has.
    pub fn which<'w>(&self, words: &[&'w str]) -> Option<&'w str> {
        words.iter().copied().find(|word| self.has(word))
    }

    pub fn ends_thread_or_call(&self) -> bool {
        matches!(self.opcode(), "ret" | "exit" | "trap")
    }

    /// Visits each register with whether it is written. One that may keep its value is read too.
    pub fn effects(&self, visit: &mut dyn FnMut(RegisterId, bool)) {
        let is_partial = self.opcode() == "st" && self.words().any(|word| word.starts_with("param"));
        let has_result = match (self.opcode(), self.operands.first()) {
            ("bar" | "barrier", _) => self.has("red"),
            ("call", first) => matches!(first, Some(Operand::Group(_))),
            ("nanosleep" | "pmevent" | "setmaxnreg" | "stackrestore", _) | (_, None) => false,
            ("tcgen05", _) => self.has("ld"),
            (_, Some(first)) => is_partial || !matches!(first, Operand::Address(_)),
        };
        let keeps = self.guard.is_some() || is_partial || self.opcode() == "wgmma";
        let read = self.guard.iter().chain(self.operands.iter().skip(usize::from(has_result && !keeps)));
        read.for_each(|operand| operand.registers(&mut |register| visit(register, false)));
        if matches!(self.opcode(), "addc" | "subc" | "madc") || (self.has("cc") && keeps) {
            visit(CARRY, false);
        }
        self.operands
            .iter()
            .take(has_result.into())
            .for_each(|result| result.registers(&mut |register| visit(register, true)));
        if self.has("cc") {
            visit(CARRY, true);
        }
    }
}

/// A variable in memory.
pub struct Variable<'t> {
    pub name: &'t str,
    pub loc: Loc,
    pub space: &'t str,
    pub kind: Kind,
    pub alignment: u64,
    /// `None` for a scalar, and 0 for an array of no stated size.
    pub count: Option<u64>,
    pub is_pointer: bool,
    pub bytes: Vec<u8>,
}

impl Variable<'_> {
    pub fn size(&self) -> u64 {
        self.count.unwrap_or(1).saturating_mul(self.kind.bits.div_ceil(8).into())
    }

    /// The type of the register that stands for a parameter.
    pub fn held_as(&self, cx: &Context) -> Type {
        self.count.map_or(cx.int_type(self.kind.bits), |_| cx.vector_type(&[self.size() as i64], Type::I8))
    }
}

#[derive(Default)]
pub struct Body<'t> {
    /// The type of each register: an integer, or a vector of bytes for a parameter that is an array.
    pub registers: Vec<Type>,
    /// The registers that stand for variables of the space `param`.
    pub parameters: FxHashSet<RegisterId>,
    pub instructions: Vec<Instruction<'t>>,
    /// Those in local and shared memory.
    pub variables: Vec<Variable<'t>>,
}
