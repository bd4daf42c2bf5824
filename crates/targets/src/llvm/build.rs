//! Making the ops whose operands and properties depend on each other.

use lowtide_ir::{Attr, BlockId, Builder, Dims, Name, NewOp, OpId, Type, ValueId};
use smallvec::SmallVec;

use super::aggregates::shuffled_type;
use super::*;

/// How a load or a store touches memory.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub alignment: Option<i64>,
    pub nontemporal: bool,
}

impl Constant<'_> {
    pub fn build(b: &mut Builder<'_>, ty: Type, value: Attr) -> ValueId {
        b.op(Self::def()).set(Self::SLOT.value, value).result(ty)
    }

    /// An integer, or a vector that has it in every lane.
    pub fn int(b: &mut Builder<'_>, ty: Type, value: i64) -> ValueId {
        Self::build(b, ty, b.cx.splat(ty, b.cx.int(ty.element(b.cx), value)))
    }
}

impl Alloca<'_> {
    pub fn build(
        b: &mut Builder<'_>,
        element: Type,
        count: ValueId,
        space: u32,
        alignment: Option<i64>,
    ) -> ValueId {
        let ty = pointer(b.cx, space);
        let op = b.op(Self::def()).operand(count).set(Self::SLOT.element, element);
        op.set_maybe(Self::SLOT.alignment, alignment).result(ty)
    }
}

impl Load<'_> {
    pub fn build(b: &mut Builder<'_>, ty: Type, address: ValueId, access: Access) -> ValueId {
        let op = b.op(Self::def()).operand(address).set_maybe(Self::SLOT.alignment, access.alignment);
        op.set(Self::SLOT.nontemporal, access.nontemporal).result(ty)
    }
}

impl Store<'_> {
    pub fn build(b: &mut Builder<'_>, value: ValueId, address: ValueId, access: Access) -> OpId {
        let op =
            b.op(Self::def()).operands(&[value, address]).set_maybe(Self::SLOT.alignment, access.alignment);
        op.set(Self::SLOT.nontemporal, access.nontemporal).emit()
    }
}

impl GetElementPtr<'_> {
    /// The result is a vector of pointers if the base or an index is a vector.
    pub fn build(
        b: &mut Builder<'_>,
        element: Type,
        base: ValueId,
        indices: &[GepIndex<ValueId>],
        no_wrap: NoWrap,
    ) -> ValueId {
        let mut operands = SmallVec::<[ValueId; 4]>::from_slice(&[base]);
        let mut constants = Dims::new();
        let cx = b.cx;
        let mut ty = b.type_of(base);
        for &index in indices {
            constants.push(match index {
                GepIndex::Constant(index) => index.into(),
                GepIndex::Dynamic(value) => {
                    if b.type_of(value).is_vector(cx) {
                        ty = b.type_of(value).with_element(cx, ty.element(cx));
                    }
                    operands.push(value);
                    DYNAMIC_INDEX
                }
            });
        }
        let op = b.op(Self::def()).operands(&operands).set(Self::SLOT.constant, &constants);
        let no_wrap = Some(no_wrap).filter(|flags| !flags.is_empty());
        op.set(Self::SLOT.element, element).set_maybe(Self::SLOT.no_wrap, no_wrap).result(ty)
    }
}

impl ExtractValue<'_> {
    /// A position that is not in the container gives an op that fails verification.
    pub fn build(b: &mut Builder<'_>, container: ValueId, position: &[i64]) -> ValueId {
        let ty = member_at(b.cx, b.type_of(container), position).unwrap_or(Type::NONE);
        b.op(Self::def()).operand(container).set(Self::SLOT.position, position).result(ty)
    }
}

impl InsertValue<'_> {
    pub fn build(b: &mut Builder<'_>, container: ValueId, value: ValueId, position: &[i64]) -> ValueId {
        let ty = b.type_of(container);
        b.op(Self::def()).operands(&[container, value]).set(Self::SLOT.position, position).result(ty)
    }
}

impl ShuffleVector<'_> {
    pub fn build(b: &mut Builder<'_>, first: ValueId, second: ValueId, mask: &[i64]) -> ValueId {
        let ty = shuffled_type(b.cx, b.type_of(first), mask.len()).unwrap_or(Type::NONE);
        b.op(Self::def()).operands(&[first, second]).set(Self::SLOT.mask, mask).result(ty)
    }
}

impl Call<'_> {
    /// Leaves the op open for more properties. End it with `result` or `emit`.
    pub fn build<'b>(b: &'b mut Builder<'_>, callee: Name, arguments: &[ValueId]) -> NewOp<'b> {
        b.op(Self::def()).operands(arguments).set(Self::SLOT.callee, callee)
    }
}

impl Global<'_> {
    /// Leaves the op open for more properties, such as its value. End it with `emit`.
    pub fn build<'b>(
        b: &'b mut Builder<'_>,
        name: Name,
        ty: Type,
        linkage: Linkage,
        space: u32,
    ) -> NewOp<'b> {
        let mut body = Box::<lowtide_ir::Body>::default();
        let initializer = body.new_region();
        let op = b.op(Self::def()).regions(&[initializer]).nested(Some(body));
        let op = op.set(Self::SLOT.sym_name, name).set(Self::SLOT.ty, ty).set(Self::SLOT.linkage, linkage);
        op.set(Self::SLOT.addr_space, space.into())
    }
}

/// A block, and the values that a branch passes to it.
pub type Edge<'a> = (BlockId, &'a [ValueId]);

impl Br<'_> {
    pub fn build(b: &mut Builder<'_>, target: Edge<'_>) -> OpId {
        b.op(Self::def()).operands(target.1).successors(&[target.0]).emit()
    }
}

impl CondBr<'_> {
    pub fn build(b: &mut Builder<'_>, condition: ValueId, if_true: Edge<'_>, if_false: Edge<'_>) -> OpId {
        let op = b.op(Self::def()).operand(condition).operands(if_true.1).operands(if_false.1);
        op.successors(&[if_true.0, if_false.0]).emit()
    }
}

impl Switch<'_> {
    /// Each case is an integer attribute with the type of `value`, and where to go on it.
    pub fn build(b: &mut Builder<'_>, value: ValueId, default: Edge<'_>, cases: &[(Attr, Edge<'_>)]) -> OpId {
        let cx = b.cx;
        let edges = || cases.iter().map(|case| case.1);
        let values = (!cases.is_empty()).then(|| {
            cx.dense(cx.vector_type(&[cases.len() as i64], b.type_of(value)), cases.iter().map(|case| case.0))
        });
        let arguments: Vec<_> = edges().flat_map(|edge| edge.1).copied().collect();
        let sizes: Dims = edges().map(|edge| edge.1.len() as i64).collect();
        let blocks: Vec<_> = [default].into_iter().chain(edges()).map(|edge| edge.0).collect();
        let op =
            b.op(Self::def()).operand(value).operands(default.1).operands(&arguments).successors(&blocks);
        op.set_attr(Self::SLOT.case_values, values).set(Self::SLOT.case_sizes, &sizes).emit()
    }
}
