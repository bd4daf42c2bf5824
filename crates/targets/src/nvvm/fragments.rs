//! Fragments: the registers in which each lane of a warp holds its part of a matrix.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Op, Result, Type};

use crate::llvm;

enums! {
    MatrixLayout = Spelling::Bracketed("nvvm.mma_layout") => { Rows "row", Columns "col" }
    Element = Spelling::Bracketed("nvvm.mma_type") => {
        F16 "f16", F32 "f32", Tf32 "tf32", U8 "u8", S8 "s8", S32 "s32", B1 "b1", U4 "u4", S4 "s4", Bf16 "bf16",
        F64 "f64", E4M3 "e4m3", E5M2 "e5m2", E3M2 "e3m2", E2M3 "e2m3", E2M1 "e2m1",
    }
    /// The place of a matrix in `A * B + C`.
    Role = Spelling::Bracketed("nvvm.mma_frag") => { A "a", B "b", C "c" }
    Overflow = Spelling::Bracketed("nvvm.mma_int_overflow") => { Wraps "wrapped", Saturates "satfinite" }
}

records! {
    ProductShape = "nvvm.shape" { m: One(Int32), n: One(Int32), k: One(Int32) }
}

/// An `m` by `k` matrix times a `k` by `n` one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Sizes {
    pub m: i64,
    pub n: i64,
    pub k: i64,
}

impl ProductShape<'_> {
    pub fn sizes(self) -> Sizes {
        Sizes { m: self.m(), n: self.n(), k: self.k() }
    }
}

impl Sizes {
    /// The rows and the columns of one of the matrices.
    pub fn of(self, role: Role) -> (i64, i64) {
        match role {
            Role::A => (self.m, self.k),
            Role::B => (self.k, self.n),
            Role::C => (self.m, self.n),
        }
    }
}

impl std::fmt::Display for Sizes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "m{}n{}k{}", self.m, self.n, self.k)
    }
}

impl Element {
    /// The bits that one takes in a register. Floats of 4 and 6 bits are padded.
    pub fn width(self) -> i64 {
        match self {
            Self::B1 => 1,
            Self::U4 | Self::S4 => 4,
            Self::F16 | Self::Bf16 => 16,
            Self::F32 | Self::Tf32 | Self::S32 => 32,
            Self::F64 => 64,
            _ => 8,
        }
    }

    pub fn is_small_float(self) -> bool {
        matches!(self, Self::E4M3 | Self::E5M2 | Self::E3M2 | Self::E2M3 | Self::E2M1)
    }

    pub fn is_small_integer(self) -> bool {
        matches!(self, Self::U8 | Self::S8 | Self::U4 | Self::S4)
    }

    pub fn register(self, cx: &Context) -> Type {
        match self {
            Self::F16 => cx.vector_type(&[2], Type::F16),
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            _ => Type::I32,
        }
    }

    /// What a sum in registers of this type is made of.
    pub fn of_sum(cx: &Context, register: Type) -> Option<Self> {
        [Self::F16, Self::F32, Self::F64, Self::S32].into_iter().find(|sum| sum.register(cx) == register)
    }

    /// Whether products of this type can be added up in `sum`.
    pub fn adds_into(self, sum: Self) -> bool {
        match self {
            Self::F32 | Self::S32 => false,
            Self::F64 => sum == Self::F64,
            Self::Bf16 | Self::Tf32 => sum == Self::F32,
            _ if self == Self::B1 || self.is_small_integer() => sum == Self::S32,
            _ => matches!(sum, Self::F16 | Self::F32),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Fragment {
    pub register: Type,
    pub count: usize,
}

impl Fragment {
    /// A matrix that is shared out evenly among the 32 lanes.
    pub fn even(cx: &Context, element: Element, (rows, columns): (i64, i64)) -> Self {
        let count = rows * columns * element.width() / (32 * element.width().max(32));
        Self { register: element.register(cx), count: count as usize }
    }

    pub fn types(self) -> impl Iterator<Item = Type> {
        std::iter::repeat_n(self.register, self.count)
    }

    pub fn structure(self, cx: &Context) -> Type {
        llvm::structure(cx, &self.types().collect::<lowtide_ir::Types>())
    }

    pub(super) fn check(self, op: Op<'_>, what: &str, found: impl IntoIterator<Item = Type>) -> Result<()> {
        let count = self.count;
        let register = self.register.show(op.cx);
        ensure!(self.types().eq(found), op, "needs {count} of '{register}' for {what}");
        Ok(())
    }
}

/// The registers of an op's result. There are none if it is no struct.
pub(super) fn result_registers<'a>(op: Op<'a>) -> &'a [Type] {
    llvm::as_struct(op.cx, op.results().at(0).ty()).map_or(&[], |found| found.fields)
}
