//! Short loops with a constant number of trips become straight code. Their counters then fold, and what is computed
//! from those can leave an outer loop.

use lowtide_ir::number::truncate;
use lowtide_ir::{Block, Context, Op, Result, Type, Value, Values, element_count};
use lowtide_targets::llvm;

use super::{Decoder, index};
use crate::program::End;

/// The numbers that the trips of one loop may compute between them.
const MOST_PER_LOOP: usize = 512;
/// The same for all the loops of a function, which bounds its registers and the time to decode it.
pub const MOST_PER_FUNCTION: usize = 4096;

/// A header that tests a counter, and one block that steps it and goes back.
#[derive(Clone, Copy)]
pub struct ShortLoop<'a> {
    entry: llvm::Br<'a>,
    test: llvm::CondBr<'a>,
    back: llvm::Br<'a>,
    trips: usize,
}

fn without_end(block: Block<'_>) -> impl Iterator<Item = Op<'_>> + Clone {
    block.ops().filter(|op| op.next().is_some())
}

/// `None` for an aggregate.
fn numbers_in(cx: &Context, ty: Type) -> Option<usize> {
    match ty.as_vector(cx) {
        Some(vector) => usize::try_from(element_count(&vector.shape)?).ok(),
        None => (llvm::as_struct(cx, ty).is_none() && llvm::as_array(cx, ty).is_none()).then_some(1),
    }
}

/// `None` for an op at which threads may meet or wait, since those tell one instruction from its copies.
fn weight(op: Op<'_>) -> Option<usize> {
    let is_plain = |ordering, is_volatile: bool| ordering == llvm::Ordering::NotAtomic && !is_volatile;
    let is_quiet = !op.touches_memory()
        || op.to::<llvm::Load>().is_some_and(|load| is_plain(load.ordering(), load.volatile()))
        || op.to::<llvm::Store>().is_some_and(|store| is_plain(store.ordering(), store.volatile()));
    let mut types = op.results().types().chain(op.operands().types());
    types.try_fold(1, |most: usize, ty| Some(most.max(numbers_in(op.cx, ty)?))).filter(|_| is_quiet)
}

impl<'a> ShortLoop<'a> {
    /// `before` and `body` are the two blocks that lead to `header`. Takes the loop's size from `budget`.
    pub fn of(before: Block<'a>, header: Block<'a>, body: Block<'a>, budget: &mut usize) -> Option<Self> {
        let entry = before.last()?.to::<llvm::Br>()?;
        let test = header.last()?.to::<llvm::CondBr>()?;
        let back = body.last()?.to::<llvm::Br>()?;
        if test.if_true().id != body.id || test.if_false().id == body.id || !body.arguments().is_empty() {
            return None;
        }
        let compare = test.condition().defined_by::<llvm::ICmp>()?;
        let position = header.arguments().iter().position(|argument| argument.id == compare.lhs().id)?;
        let sum = back.arguments().at(position).defining_op().filter(|op| op.def() == &llvm::ADD)?;
        let width = compare.lhs().ty().int_width(sum.cx).filter(|&width| width <= 64)?;
        let bits = |value: Value<'_>| Some(truncate(value.constant_int()? as u64, width));
        let start = bits(entry.arguments().at(position))?;
        let limit = bits(compare.rhs())?;
        let step = bits(sum.operands().at(1)).filter(|_| sum.operands().at(0).id == compare.lhs().id)?;

        let mut ops = without_end(header).chain(without_end(body));
        let size = ops.try_fold(1, |size: usize, op| size.checked_add(weight(op)?))?;
        let size =
            back.arguments().types().try_fold(size, |size, ty| size.checked_add(numbers_in(sum.cx, ty)?))?;
        let counter = |trip: usize| truncate(start.wrapping_add(step.wrapping_mul(trip as u64)), width);
        let trips = (0..=MOST_PER_LOOP.min(*budget) / size)
            .find(|&trip| !compare.predicate().holds(width, counter(trip), limit))?;
        *budget -= trips * size;
        Some(Self { entry, test, back, trips })
    }
}

impl<'a> Decoder<'_, 'a, '_> {
    /// In place of the loop's header.
    pub(super) fn unroll(&mut self, short: ShortLoop<'a>) -> Result<()> {
        let header = short.back.target();
        let body = short.test.if_true();
        // Each trip reads the same registers of a value from outside.
        let is_outside = |value: &Value<'_>| value.block().is_none_or(|block| block.id != body.id);
        for operand in header.ops().chain(body.ops()).flat_map(|op| op.operands().iter()).filter(is_outside) {
            self.uses[index(operand)] += 1;
        }
        self.pass(short.entry.arguments(), header)?;
        for _ in 0..short.trips {
            self.decode_header(header, short.test)?;
            self.decode_ops(without_end(body))?;
            self.pass(short.back.arguments(), header)?;
        }
        self.decode_header(header, short.test)?;
        let edge = self.edge((short.test.if_false(), short.test.false_arguments()));
        self.end(End::Jump(edge));
        Ok(())
    }

    /// Which way the branch goes is known, but a counter that has overflowed is still a fault there.
    fn decode_header(&mut self, header: Block<'a>, test: llvm::CondBr<'a>) -> Result<()> {
        self.decode_ops(without_end(header))?;
        self.op = *test;
        self.require_decoded(test.operands())?;
        let condition = self.scalar(test.condition());
        let loc = self.loc();
        if self.is_checked && self.known(condition).is_none() {
            self.emit(move |step| step.require_defined(condition, loc, "to choose a branch"));
        }
        Ok(())
    }

    fn pass(&mut self, passed: Values<'_>, header: Block<'_>) -> Result<()> {
        self.require_decoded(passed)?;
        self.bind(header.arguments(), self.all(passed))
    }
}
