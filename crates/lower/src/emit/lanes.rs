//! Doing something to each row of an n-D vector, or to each lane of a row.
//!
//! A *row* is a 1-D vector. A scalar counts as a row too, so one closure serves all three.

use lowtide_ir::{Context, Dims, Op, Result, Type, Types, ValueId};
use lowtide_targets::llvm;

use crate::standard::small_floats;
use crate::{Lowering, Outputs};

/// The sizes of the arrays around the rows of a converted vector type, and the type of a row.
pub fn rows_of(cx: &Context, mut ty: Type) -> (Dims, Type) {
    let mut sizes = Dims::new();
    while let Some((size, inner)) = llvm::as_array(cx, ty) {
        sizes.push(size as i64);
        ty = inner;
    }
    (sizes, ty)
}

/// Every position in a shape, in row-major order. An empty shape has one, which is empty.
pub fn positions(shape: &[i64]) -> impl Iterator<Item = Dims> + use<> {
    let shape = Dims::from(shape);
    let first = shape.iter().all(|&size| size > 0).then(|| Dims::from_elem(0, shape.len()));
    std::iter::successors(first, move |position| {
        let mut next = position.clone();
        let carried = (0..shape.len()).rfind(|&dim| position[dim] + 1 < shape[dim])?;
        next[carried] += 1;
        next[carried + 1..].fill(0);
        Some(next)
    })
}

impl Lowering<'_> {
    /// Builds values of the converted `types` from the matching rows of `operands`, which have that shape too.
    pub fn map_rows(
        &mut self,
        types: &[Type],
        operands: &[ValueId],
        mut each: impl FnMut(&mut Self, &[ValueId]) -> Result<Outputs>,
    ) -> Result<Outputs> {
        let (shape, _) = rows_of(self.cx, types[0]);
        if shape.is_empty() {
            return each(self, operands);
        }
        let mut results: Outputs = types.iter().map(|&ty| self.poison(ty)).collect();
        for position in positions(&shape) {
            let rows: Outputs = operands.iter().map(|&operand| self.extract(operand, &position)).collect();
            for (result, row) in results.iter_mut().zip(each(self, &rows)?) {
                *result = self.insert(*result, row, &position);
            }
        }
        Ok(results)
    }

    /// Builds rows of `types` from the matching lanes of the rows `operands`.
    pub fn map_lanes(
        &mut self,
        types: &[Type],
        operands: &[ValueId],
        mut each: impl FnMut(&mut Self, &[ValueId]) -> Result<Outputs>,
    ) -> Result<Outputs> {
        let &[count] = types[0].shape(self.cx) else { return each(self, operands) };
        let mut results: Outputs = types.iter().map(|&ty| self.poison(ty)).collect();
        for lane in 0..count {
            let index = self.int(Type::I64, lane);
            let scalars: Outputs = operands.iter().map(|&operand| self.lane_at(operand, index)).collect();
            for (result, scalar) in results.iter_mut().zip(each(self, &scalars)?) {
                *result = self.with_lane_at(*result, scalar, index);
            }
        }
        Ok(results)
    }

    /// The results of an op that works lane by lane, given what it does to one row of each operand.
    pub fn elementwise_many(
        &mut self,
        op: Op<'_>,
        each: impl FnMut(&mut Self, &[ValueId]) -> Result<Outputs>,
    ) -> Result<Outputs> {
        let types: Types = self.convert_types(op.results())?;
        let operands = self.values(op.operands());
        self.map_rows(&types, &operands, each)
    }

    /// The same for an op of one result. `each` is also given the type of a row of that.
    pub fn elementwise(
        &mut self,
        op: Op<'_>,
        mut each: impl FnMut(&mut Self, Type, &[ValueId]) -> Result<ValueId>,
    ) -> Result<ValueId> {
        let ty = self.convert_type(op.results().at(0).ty())?;
        let operands = self.values(op.operands());
        if llvm::as_array(self.cx, ty).is_none() {
            return each(self, ty, &operands);
        }
        let (_, row) = rows_of(self.cx, ty);
        Ok(self.map_rows(&[ty], &operands, |out, rows| Ok([each(out, row, rows)?][..].into()))?[0])
    }

    /// The same for float arithmetic. Floats that LLVM has no type for are computed with as `f32`.
    pub fn float_elementwise(
        &mut self,
        op: Op<'_>,
        mut each: impl FnMut(&mut Self, &[ValueId]) -> Result<ValueId>,
    ) -> Result<ValueId> {
        let is_native = |ty| matches!(ty, Type::F32 | Type::F16 | Type::F64);
        if op.operands().types().all(is_native) && is_native(op.results().at(0).ty()) {
            return self.elementwise(op, |out, _, rows| each(out, rows));
        }
        self.elementwise(op, |out, _, rows| {
            let widen = |(ty, &row): (Type, _)| small_floats::widen(out, ty.element(op.cx), row);
            let rows: Outputs = op.operands().types().zip(rows).map(widen).collect();
            let result = each(out, &rows)?;
            Ok(small_floats::narrow(out, op.results().at(0).ty().element(op.cx), result))
        })
    }
}
