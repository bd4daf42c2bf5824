//! The vector dialect: values with one or more dimensions of lanes.

mod arithmetic;
mod contract;
mod fold;
mod masks;
mod memory;
mod pieces;
mod shapes;
mod transfers;

pub use arithmetic::*;
pub use contract::*;
use lowtide_ir::def::*;
use lowtide_ir::number::{FloatOp, IntOp};
use lowtide_ir::{Context, Op, Result, Type, TypeData, Value, VectorType};
use lowtide_syntax::Dialect;
pub use masks::*;
pub use memory::*;
pub use pieces::*;
pub use shapes::*;
pub use transfers::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "vector",
    ops: &[arithmetic::OPS, contract::OPS, masks::OPS, memory::OPS, pieces::OPS, shapes::OPS, transfers::OPS],
    enums: &[Kind::DEF, IteratorKind::DEF, Punctuation::DEF],
    hooks: &[contract::HOOKS, masks::HOOKS, pieces::HOOKS, shapes::HOOKS, transfers::HOOKS],
    ..Dialect::EMPTY
};

enums! {
    /// How a reduction combines two values.
    Kind = Spelling::Bracketed("vector.kind") => {
        Add "add", Mul "mul", MinUI "minui", MinSI "minsi", MinNumF "minnumf", MaxUI "maxui", MaxSI "maxsi",
        MaxNumF "maxnumf", And "and", Or "or", Xor "xor", MinimumF "minimumf", MaximumF "maximumf",
        MinimumNumF "minimumnumf", MaximumNumF "maximumnumf",
    }

    IteratorKind = Spelling::Bracketed("vector.iterator_type") => { Parallel "parallel", Reduction "reduction" }

    Punctuation = Spelling::Bracketed("vector.punctuation") => {
        None "no_punctuation", Newline "newline", Comma "comma", Open "open", Close "close",
    }
}

impl Kind {
    pub fn on_ints(self) -> Option<IntOp> {
        Some(match self {
            Self::Add => IntOp::Add,
            Self::Mul => IntOp::Mul,
            Self::MinUI => IntOp::MinU,
            Self::MinSI => IntOp::MinS,
            Self::MaxUI => IntOp::MaxU,
            Self::MaxSI => IntOp::MaxS,
            Self::And => IntOp::And,
            Self::Or => IntOp::Or,
            Self::Xor => IntOp::Xor,
            _ => return None,
        })
    }

    pub fn on_floats(self) -> Option<FloatOp> {
        Some(match self {
            Self::Add => FloatOp::Add,
            Self::Mul => FloatOp::Mul,
            Self::MinNumF => FloatOp::MinNum,
            Self::MaxNumF => FloatOp::MaxNum,
            Self::MinimumF => FloatOp::Minimum,
            Self::MaximumF => FloatOp::Maximum,
            Self::MinimumNumF => FloatOp::MinimumNum,
            Self::MaximumNumF => FloatOp::MaximumNum,
            _ => return None,
        })
    }

    fn verify(self, op: Op<'_>, ty: Type) -> Result<()> {
        let element = ty.element(op.cx);
        let suits = (element.is_float(op.cx) && self.on_floats().is_some())
            || (element.is_int_or_index(op.cx) && self.on_ints().is_some());
        ensure!(suits, op, "cannot combine '{}' with <{}>", element.show(op.cx), self.word());
        Ok(())
    }
}

pub(crate) const ROWS: Constraint =
    Is("a vector of rank 1 or more", |cx, ty| ty.is_vector(cx) && ty.rank(cx) > 0);
const ROW: Constraint = Is("a vector of rank 1", |cx, ty| ty.is_vector(cx) && ty.rank(cx) == 1);
const FIXED: Constraint =
    Is("a vector that is not scalable", |cx, ty| ty.is_vector(cx) && scalable(cx, ty) == 0);
const MASK: Constraint = Is("a vector of i1", |cx, ty| ty.is_vector(cx) && ty.element(cx) == Type::I1);

/// Bit `n` is set if dimension `n` is scalable.
fn scalable(cx: &Context, ty: Type) -> u64 {
    ty.as_vector(cx).map_or(0, |vector| vector.scalable)
}

/// A size, and whether it is scalable.
type Extent = (i64, bool);

fn extents(cx: &Context, ty: Type) -> impl DoubleEndedIterator<Item = Extent> + ExactSizeIterator + Clone {
    let bits = scalable(cx, ty);
    ty.shape(cx).iter().enumerate().map(move |(dim, &size)| (size, bits.unbounded_shr(dim as u32) & 1 == 1))
}

fn vector_of(cx: &Context, extents: impl IntoIterator<Item = Extent>, element: Type) -> Type {
    let mut vector = VectorType { shape: Default::default(), element, scalable: 0 };
    for (size, is_scalable) in extents {
        vector.scalable |= u64::from(is_scalable).unbounded_shl(vector.shape.len() as u32);
        vector.shape.push(size);
    }
    cx.ty(TypeData::Vector(vector))
}

/// Like [`vector_of`], but a scalar if there are no extents.
fn vector_or_scalar(cx: &Context, extents: impl IntoIterator<Item = Extent>, element: Type) -> Type {
    let ty = vector_of(cx, extents, element);
    if ty.rank(cx) == 0 { element } else { ty }
}

fn must_be(op: Op<'_>, what: &str, value: Value<'_>, wanted: Type) -> Result<()> {
    let cx = op.cx;
    let found = value.ty();
    ensure!(found == wanted, op, "has '{}' for its {what}, but needs '{}'", found.show(cx), wanted.show(cx));
    Ok(())
}

fn same_elements(op: Op<'_>, first: Value<'_>, second: Value<'_>) -> Result<()> {
    let [first, second] = [first, second].map(|value| value.ty().element(op.cx));
    ensure!(
        first == second,
        op,
        "mixes the element types '{}' and '{}'",
        first.show(op.cx),
        second.show(op.cx)
    );
    Ok(())
}
