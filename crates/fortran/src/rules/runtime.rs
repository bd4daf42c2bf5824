//! The calls on arrays that flang leaves to its runtime, written out as loops.
//!
//! Without optimisation, even the assignment of a whole array is one.

use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{Diagnostic, Op, Result, Type, Value, ValueId};
use lowtide_lower::{Lowering, Outputs};
use lowtide_targets::llvm::{Access, NoWrap};

use super::array::Array;
use super::descriptors::pick_dimension;
use super::memory::GLOBAL_SPACE;
use super::{reductions, storage_type, wide};
use crate::fir::{self, types};
use crate::prepare::INITIAL_BYTES;
use crate::{cuf, layout};

/// How far ahead of an assignment flang stores the descriptor of its left side.
const OPS_SEARCHED: usize = 16;

/// A call to the runtime, whose arguments are read as they were before flang erased their types.
#[derive(Clone, Copy)]
pub struct Call<'a>(pub fir::Call<'a>);

impl<'a> Call<'a> {
    pub fn unsupported(self) -> Diagnostic {
        let name = self.0.callee_name().map(|name| &self.0.cx[name]).unwrap_or_default();
        self.0.loc().error(format_args!("device code cannot use this call to {name} of the Fortran runtime"))
    }

    pub fn argument(self, index: usize) -> Result<Value<'a>> {
        let mut value = self.0.arguments().get(index).ok_or_else(|| self.unsupported())?;
        while let Some(conversion) =
            value.defined_by::<fir::Convert>().filter(|_| types::referent(value.cx, value.ty()) == Type::NONE)
        {
            value = conversion.value();
        }
        Ok(value)
    }

    pub fn is_absent(self, index: usize) -> bool {
        self.0
            .arguments()
            .get(index)
            .is_none_or(|value| fir::origin(value).defined_by::<fir::Blank>().is_some())
    }

    pub fn array(self, out: &mut Lowering<'_>, index: usize) -> Result<Array> {
        Array::described_by(out, self.argument(index)?)
    }

    pub fn constant(self, index: usize) -> Result<i64> {
        fir::origin(self.argument(index)?).constant_int().ok_or_else(|| self.unsupported())
    }

    /// The box that the first argument is the address of.
    fn result_type(self) -> Result<Type> {
        types::pointee(self.0.cx, self.argument(0)?.ty()).ok_or_else(|| self.unsupported())
    }

    pub fn result_element(self) -> Result<Type> {
        Ok(types::sizes_and_element(self.0.cx, types::referent(self.0.cx, self.result_type()?)).1)
    }

    /// Has the first argument describe `result`.
    pub fn give(self, out: &mut Lowering<'_>, result: &Array) -> Result<()> {
        let address = out.value(self.argument(0)?);
        result.describe_at(out, address, self.result_type()?)
    }

    /// Gives a new array, with what `element` makes of the offsets of each element.
    pub fn give_new(
        self,
        out: &mut Lowering<'_>,
        extents: &[ValueId],
        element: impl Fn(&mut Lowering<'_>, &[ValueId]) -> Result<ValueId>,
    ) -> Result<()> {
        let result = Array::temporary(out, self.result_element()?, extents)?;
        result.fill(out, element).and_then(|()| self.give(out, &result))
    }
}

/// `name` is without its prefix.
pub fn call(op: fir::Call<'_>, out: &mut Lowering<'_>, name: &str) -> Result<Option<ValueId>> {
    let call = Call(op);
    match name {
        "Size" => return Ok(Some(call.array(out, 0)?.count(out))),
        "IsContiguous" => return call.array(out, 0)?.is_contiguous(out, usize::MAX).map(Some),
        "SizeDim" | "LboundDim" => {
            let array = call.array(out, 0)?;
            let dimension = wide(out, call.argument(1)?);
            let index = out.int_op_by(IntOp::Sub, dimension, 1);
            return Ok(Some(pick_dimension(out, &array, index)?[usize::from(name == "SizeDim")]));
        }
        "Assign" | "AssignTemporary" => assign(call, out)?,
        "CopyInAssign" => call.array(out, 1)?.copied(out).and_then(|copy| call.give(out, &copy))?,
        "CopyOutAssign" if call.is_absent(0) => {}
        "CopyOutAssign" => {
            let variable = call.array(out, 0)?;
            let copy = call.array(out, 1)?;
            variable.fill(out, |out, offsets| copy.get(out, offsets))?
        }
        "Lbound" | "Ubound" | "Shape" => bounds(call, out, name)?,
        "Initialize" => initialize(call, out)?,
        "Transfer" => transfer(call, out)?,
        "Transpose" => {
            let mut matrix = call.array(out, 1)?;
            matrix.dimensions.reverse();
            matrix.copied(out).and_then(|copy| call.give(out, &copy))?
        }
        "Reshape" if call.is_absent(3) && call.is_absent(4) => reshape(call, out)?,
        _ => return reductions::call(call, out, name),
    }
    Ok(None)
}

fn assign(call: Call<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let cx = out.cx;
    let target = call.array(out, 0)?;
    let mut source = call.array(out, 1)?;
    let held = call.result_type()?.as_dialect(cx, &types::BOX).map(|held| held.types[0]);
    let may_allocate = held.is_none_or(|held| held.as_dialect(cx, &types::HEAP).is_some());
    if may_allocate || storage_type(out, target.element)? != storage_type(out, source.element)? {
        return Err(call.unsupported());
    }
    target.check_conforms(out, &source, ["the left side", "the right"]);
    if source.dimensions.is_empty() || may_overlap(call)? {
        source = source.copied(out)?;
    }
    target.fill(out, |out, offsets| source.get(out, offsets))
}

/// Two variables are apart unless one is a pointer or a target, or both are in the dynamic shared memory.
fn may_overlap(call: Call<'_>) -> Result<bool> {
    let left = call.argument(0)?;
    let earlier = std::iter::successors(call.0.previous(), |op| op.previous());
    let stored =
        earlier.take(OPS_SEARCHED).filter_map(Op::to::<fir::Store>).find(|store| store.address() == left);
    let Some((left, right)) =
        stored.and_then(|store| variable_of(store.value())).zip(variable_of(call.argument(1)?))
    else {
        return Ok(true);
    };
    let symbol = |value: Value<'_>| value.defined_by::<fir::AddressOf>().map(|address| address.symbol()[0]);
    let is_dynamic =
        |value: Value<'_>| value.defined_by::<cuf::SharedMemory>().is_some_and(|shared| !shared.is_static());
    Ok(left == right
        || symbol(left).is_some_and(|name| Some(name) == symbol(right))
        || (is_dynamic(left) && is_dynamic(right)))
}

/// The argument, allocation or global that this is a part of, if no other name can reach that.
fn variable_of(mut value: Value<'_>) -> Option<Value<'_>> {
    while let Some(op) = value.defining_op() {
        if op.is::<fir::Allocation>() || op.is::<fir::AddressOf>() || op.is::<cuf::SharedMemory>() {
            return Some(value);
        }
        let is_part = op.is::<fir::Element>()
            || op.is::<fir::Coordinate>()
            || op.is::<fir::Embox>()
            || op.is::<fir::Rebox>();
        let is_plain = op.to::<fir::Declare>().is_some_and(|declared| !declared.may_alias());
        value = (is_part || is_plain || op.is::<fir::Convert>()).then(|| op.operands().at(0))?;
    }
    value.block().is_some_and(|block| block.is_entry()).then_some(value)
}

/// Stores one number for each dimension, as integers of the kind that is asked for.
fn bounds(call: Call<'_>, out: &mut Lowering<'_>, name: &str) -> Result<()> {
    let array = call.array(out, 1)?;
    let kind = call.constant(2)?;
    let ty = out.cx.int_type(8 * kind.clamp(1, 16) as u32);
    let start = out.value(call.argument(0)?);
    for (index, dimension) in (0..).zip(array.dimensions) {
        let end = out.add(dimension.lower, dimension.extent);
        let number = match name {
            "Lbound" => dimension.lower,
            "Ubound" => out.int_op_by(IntOp::Sub, end, 1),
            _ => dimension.extent,
        };
        let number = out.cast(CastOp::SignedResize, number, ty);
        let index = out.i32(index);
        let place = out.advance(start, ty, index, NoWrap::NONE);
        out.store(number, place, Access::default());
    }
    Ok(())
}

fn initialize(call: Call<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let bytes = call
        .0
        .attr(INITIAL_BYTES)
        .and_then(|bytes| bytes.as_str(call.0.cx))
        .ok_or_else(|| call.unsupported())?;
    let variable = call.array(out, 0)?;
    let image = out.c_string(b"default_value_", bytes, GLOBAL_SPACE);
    let value = out.load(
        storage_type(out, variable.element)?,
        image,
        Access { alignment: Some(1), nontemporal: false },
    );
    variable.fill(out, |_, _| Ok(value))
}

/// Only to a scalar that is no longer than an element of the source.
fn transfer(call: Call<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let cx = out.cx;
    let source = call.array(out, 1)?;
    let element = call.result_element()?;
    let count = source.count(out);
    let [from, to] = [source.element, element].map(|ty| layout::measure(cx, ty));
    let bytes = from.map(|from| from.0.saturating_mul(out.constant_int(count).unwrap_or(1) as u64));
    if types::is_array(cx, types::referent(cx, call.result_type()?)) || to.map(|to| to.0) > bytes {
        return Err(call.unsupported());
    }
    let copy = source.copied(out)?;
    let access = Access { alignment: from.map(|from| from.1 as i64), nontemporal: false };
    call.give_new(out, &[], |out, _| Ok(out.load(storage_type(out, element)?, copy.base, access)))
}

fn reshape(call: Call<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let copy = call.array(out, 1)?.copied(out)?;
    let shape = call.array(out, 2)?;
    let rank = types::sizes_and_element(out.cx, types::referent(out.cx, call.result_type()?)).0.len();
    let extent = |dimension| {
        let offset = out.int(Type::I64, dimension as i64);
        let extent = shape.get(out, &[offset])?;
        super::values::convert(out, extent, shape.element, Type::I64)
    };
    let extents: Outputs = (0..rank).map(extent).collect::<Result<_>>()?;
    let result = Array::contiguous(out, copy.base, copy.element, &extents)?;
    if out.is_checked() {
        // The source may have elements to spare.
        let [given, needed] = [&copy, &result].map(|array| array.count(out));
        let taken = out.int_op(IntOp::MinS, given, needed);
        out.check_equal([taken, needed], "an array of {} elements is reshaped to {}");
    }
    call.give(out, &result)
}
