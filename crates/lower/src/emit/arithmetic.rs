//! Constants and arithmetic on scalars and 1-D vectors.
//!
//! These emit arith ops in an expansion and llvm ops otherwise, so a formula is written once for both.

use lowtide_dialects::arith::{self, FastMath, Overflow};
use lowtide_dialects::fold;
use lowtide_ir::def::IsExact;
use lowtide_ir::number::{CastOp, FloatOp, FloatPredicate, IntOp, IntPredicate};
use lowtide_ir::{Attr, AttrData, Context, Folded, NewOp, OpDef, Result, Type, ValueId, View, bail};
use lowtide_targets::llvm::{self, intr};

use crate::Lowering;

/// What the source promises of an integer op.
#[derive(Clone, Copy, Default)]
pub struct Promises {
    pub overflow: Overflow,
    pub exact: bool,
}

impl Lowering<'_> {
    /// The type that an index has in the new body.
    pub fn index_type(&self) -> Type {
        if self.emits_llvm() { self.cx.int_type(self.options.index_width) } else { Type::INDEX }
    }

    /// A constant of the converted type of `value`.
    pub fn constant(&mut self, value: Attr) -> Result<ValueId> {
        if !self.emits_llvm() {
            return Ok(arith::constant(self, value));
        }
        let cx = self.cx;
        let written = value.ty(self.cx).unwrap_or(Type::NONE);
        let ty = self.convert_type(written)?;
        let element = self.convert_type(written.element(cx))?;
        let value = match &cx[value] {
            AttrData::Int(Type::INDEX, _) if !self.is_lean() && self.options.index_width == 64 => value,
            AttrData::Int(..) | AttrData::Float(..) | AttrData::Dense(_) | AttrData::DenseResource(..) => {
                super::with_element_type(cx, value, element)
            }
            _ => bail!(self.loc, "the constant {} cannot be lowered", value.show(cx)),
        };
        Ok(self.typed_constant(value, ty))
    }

    pub(super) fn typed_constant(&mut self, value: Attr, ty: Type) -> ValueId {
        if !self.emits_llvm() {
            return arith::constant(self, value);
        }
        self.op(llvm::Constant::def()).set(llvm::Constant::SLOT.value, value).result(ty)
    }

    /// `value` in each lane of `ty`, which is a converted type.
    pub fn int(&mut self, ty: Type, value: i64) -> ValueId {
        self.typed_constant(self.cx.splat(ty, self.cx.int(ty.element(self.cx), value)), ty)
    }

    pub fn float(&mut self, ty: Type, value: f64) -> ValueId {
        self.typed_constant(self.cx.splat(ty, self.cx.float(ty.element(self.cx), value)), ty)
    }

    pub fn i32(&mut self, value: i64) -> ValueId {
        self.int(Type::I32, value)
    }

    pub fn index(&mut self, value: i64) -> ValueId {
        let ty = self.index_type();
        if self.is_lean() {
            self.int(ty, value)
        } else {
            self.typed_constant(self.cx.int(Type::INDEX, value), ty)
        }
    }

    /// An integer constant of the same type as `like`.
    pub fn int_like(&mut self, like: ValueId, value: i64) -> ValueId {
        self.int(self.type_of(like), value)
    }

    pub fn constant_int(&self, value: ValueId) -> Option<i64> {
        self.new_value(value).constant_int()
    }

    /// In lean mode, what `fold` finds in place of a new op of type `ty`.
    fn folded(&mut self, ty: Type, fold: impl FnOnce(&Self) -> Option<Folded>) -> Option<ValueId> {
        Some(match self.is_lean().then(|| fold(self))?? {
            Folded::Value(value) => value,
            Folded::Constant(value) => self.typed_constant(value, ty),
        })
    }

    pub fn int_op(&mut self, operation: IntOp, lhs: ValueId, rhs: ValueId) -> ValueId {
        self.int_op_with(operation, lhs, rhs, Promises::default())
    }

    /// `lhs operation rhs`, where `rhs` is a number.
    pub fn int_op_by(&mut self, operation: IntOp, lhs: ValueId, rhs: i64) -> ValueId {
        let rhs = self.int_like(lhs, rhs);
        self.int_op(operation, lhs, rhs)
    }

    pub fn add(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        self.int_op(IntOp::Add, lhs, rhs)
    }

    pub fn sub(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        self.int_op(IntOp::Sub, lhs, rhs)
    }

    pub fn mul(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        self.int_op(IntOp::Mul, lhs, rhs)
    }

    pub fn and(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        self.int_op(IntOp::And, lhs, rhs)
    }

    pub fn or(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        self.int_op(IntOp::Or, lhs, rhs)
    }

    pub fn int_op_with(
        &mut self,
        operation: IntOp,
        lhs: ValueId,
        rhs: ValueId,
        promises: Promises,
    ) -> ValueId {
        let ty = self.type_of(lhs);
        let fold = |out: &Self| fold::int_operation(operation, out.new_value(lhs), out.new_value(rhs));
        if let Some(value) = self.folded(ty, fold) {
            return value;
        }
        let known = self.int_op_in_range(operation, [lhs, rhs], promises);
        known.unwrap_or_else(|| self.plain_int_op(operation, [lhs, rhs], promises))
    }

    /// Flags that the op does not have are dropped.
    pub(super) fn plain_int_op(
        &mut self,
        operation: IntOp,
        [lhs, rhs]: [ValueId; 2],
        promises: Promises,
    ) -> ValueId {
        let cx = self.cx;
        let ty = self.type_of(lhs);
        let emits_llvm = self.emits_llvm();
        let Some(def) = (if emits_llvm { llvm_int_op(operation) } else { arith_int_op(operation) }) else {
            return self.rounded_division(operation, lhs, rhs);
        };
        let overflow = Some(promises.overflow).filter(|flags| !flags.is_empty());
        let op = self.op(def).operands(&[lhs, rhs]).set_of::<IsExact>(promises.exact);
        match emits_llvm {
            true => op.set_attr_of::<llvm::Overflow>(overflow.map(|flags| llvm_overflow(cx, flags))),
            false => op.set_attr_of::<Overflow>(overflow.map(|flags| flags.attr(cx))),
        }
        .result(ty)
    }

    /// A division that rounds up or down, from one that truncates. No step overflows if the result fits.
    pub fn rounded_division(&mut self, operation: IntOp, lhs: ValueId, rhs: ValueId) -> ValueId {
        let is_signed = operation != IntOp::CeilDivU;
        let quotient = self.int_op(if is_signed { IntOp::DivS } else { IntOp::DivU }, lhs, rhs);
        let product = self.mul(quotient, rhs);
        let mut adjusts = self.compare(IntPredicate::Ne, lhs, product);
        if is_signed {
            let signs = self.int_op(IntOp::Xor, lhs, rhs);
            let side = if operation == IntOp::CeilDivS { IntPredicate::Sge } else { IntPredicate::Slt };
            let truncated_the_wrong_way = self.compare_with(side, signs, 0);
            adjusts = self.and(adjusts, truncated_the_wrong_way);
        }
        let adjusted =
            self.int_op_by(IntOp::Add, quotient, if operation == IntOp::FloorDivS { -1 } else { 1 });
        self.select(adjusts, adjusted, quotient)
    }

    pub fn float_op(
        &mut self,
        operation: FloatOp,
        lhs: ValueId,
        rhs: ValueId,
        fastmath: FastMath,
    ) -> ValueId {
        let def = match self.emits_llvm() {
            true => llvm_float_op(operation),
            false => with_row(arith::FloatBinary::DEFS, operation).unwrap_or(&arith::ADDF),
        };
        self.with_fastmath(def, &[lhs, rhs], self.type_of(lhs), fastmath)
    }

    /// Any op of one result that takes fast-math flags.
    pub fn with_fastmath(
        &mut self,
        def: &'static OpDef,
        operands: &[ValueId],
        ty: Type,
        flags: FastMath,
    ) -> ValueId {
        self.float_op_with(def, flags).operands(operands).result(ty)
    }

    fn float_op_with(&mut self, def: &'static OpDef, flags: FastMath) -> NewOp<'_> {
        let cx = self.cx;
        let flags = Some(flags).filter(|flags| !flags.is_empty());
        match self.emits_llvm() {
            true => self.op(def).set_attr_of::<llvm::FastMath>(flags.map(|flags| llvm_fastmath(cx, flags))),
            false => self.op(def).set_attr_of::<FastMath>(flags.map(|flags| flags.attr(cx))),
        }
    }

    pub fn compare(&mut self, predicate: IntPredicate, lhs: ValueId, rhs: ValueId) -> ValueId {
        let ty = self.type_of(lhs).with_element(self.cx, Type::I1);
        let fold = |out: &Self| fold::int_comparison(predicate, out.new_value(lhs), out.new_value(rhs));
        let known = self.folded(ty, fold).or_else(|| self.compare_in_range(predicate, [lhs, rhs]));
        known.unwrap_or_else(|| self.plain_compare(predicate, [lhs, rhs]))
    }

    pub(super) fn plain_compare(&mut self, predicate: IntPredicate, operands: [ValueId; 2]) -> ValueId {
        let ty = self.type_of(operands[0]).with_element(self.cx, Type::I1);
        let def = if self.emits_llvm() { llvm::ICmp::def() } else { arith::CmpI::def() };
        self.op(def).operands(&operands).set_of::<IntPredicate>(predicate).result(ty)
    }

    /// Compares with a number.
    pub fn compare_with(&mut self, predicate: IntPredicate, lhs: ValueId, rhs: i64) -> ValueId {
        let rhs = self.int_like(lhs, rhs);
        self.compare(predicate, lhs, rhs)
    }

    pub fn compare_floats(
        &mut self,
        predicate: FloatPredicate,
        lhs: ValueId,
        rhs: ValueId,
        flags: FastMath,
    ) -> ValueId {
        let ty = self.type_of(lhs).with_element(self.cx, Type::I1);
        let def = if self.emits_llvm() { llvm::FCmp::def() } else { arith::CmpF::def() };
        self.float_op_with(def, flags).operands(&[lhs, rhs]).set_of::<FloatPredicate>(predicate).result(ty)
    }

    pub fn select(&mut self, condition: ValueId, if_true: ValueId, if_false: ValueId) -> ValueId {
        let ty = self.type_of(if_true);
        let fold = |out: &Self| {
            Some(Folded::Value(if fold::splat_bits(out.new_value(condition))? == 1 {
                if_true
            } else {
                if_false
            }))
        };
        self.folded(ty, fold).unwrap_or_else(|| {
            let def = if self.emits_llvm() { llvm::Select::def() } else { arith::Select::def() };
            let either = self.interval(if_true).zip(self.interval(if_false)).map(|(a, b)| a.union(b));
            let chosen = self.op(def).operands(&[condition, if_true, if_false]).result(ty);
            self.bounded(chosen, either)
        })
    }

    /// Casts to `ty`. A cast to the value's own type is no op.
    pub fn cast(&mut self, operation: CastOp, value: ValueId, ty: Type) -> ValueId {
        let cx = self.cx;
        let from = self.type_of(value);
        if from == ty {
            return value;
        }
        self.folded(ty, |out| fold::cast_operation(operation, out.new_value(value), ty)).unwrap_or_else(
            || {
                let from = from.element(cx);
                let to = ty.element(cx);
                let widens = to.bit_width(cx) > from.bit_width(cx);
                let has_index = from == Type::INDEX || to == Type::INDEX;
                let (standard, llvm) = match (operation, widens) {
                    (CastOp::SignedResize, _) if has_index => (&arith::INDEX_CAST, &llvm::SEXT),
                    (CastOp::UnsignedResize, _) if has_index => (&arith::INDEX_CASTUI, &llvm::ZEXT),
                    (CastOp::SignedResize, true) => (&arith::EXTSI, &llvm::SEXT),
                    (CastOp::UnsignedResize, true) => (&arith::EXTUI, &llvm::ZEXT),
                    (CastOp::SignedResize | CastOp::UnsignedResize, false) => {
                        (arith::TruncI::def(), &llvm::TRUNC)
                    }
                    (CastOp::FloatResize, true) => (arith::ExtF::def(), &llvm::FPEXT),
                    (CastOp::FloatResize, false) => (arith::TruncF::def(), &llvm::FPTRUNC),
                    (CastOp::SignedToFloat, _) => (&arith::SITOFP, &llvm::SITOFP),
                    (CastOp::UnsignedToFloat, _) => (&arith::UITOFP, &llvm::UITOFP),
                    (CastOp::FloatToSigned, _) => (&arith::FPTOSI, &llvm::FPTOSI),
                    (CastOp::FloatToUnsigned, _) => (&arith::FPTOUI, &llvm::FPTOUI),
                    (CastOp::Bitcast, _) => (&arith::BITCAST, &llvm::BITCAST),
                };
                let mut def = if self.emits_llvm() { llvm } else { standard };
                let interval = self.interval_after(operation, value);
                if *def == llvm::SEXT && interval.is_some_and(|interval| interval.is_natural()) {
                    def = &llvm::ZEXT;
                }
                let cast = self.op(def).operand(value).result(ty);
                self.bounded(cast, interval)
            },
        )
    }

    /// Casts each lane to `element`.
    pub fn cast_lanes(&mut self, operation: CastOp, value: ValueId, element: Type) -> ValueId {
        self.cast(operation, value, self.type_of(value).with_element(self.cx, element))
    }

    pub fn bitcast(&mut self, value: ValueId, ty: Type) -> ValueId {
        self.cast(CastOp::Bitcast, value, ty)
    }
}

fn with_row<T: PartialEq + 'static>(defs: &[&'static OpDef], row: T) -> Option<&'static OpDef> {
    defs.iter().copied().find(|def| def.row() == Some(&row))
}

fn arith_int_op(operation: IntOp) -> Option<&'static OpDef> {
    let families = [arith::Wrapping::DEFS, arith::Dividing::DEFS, arith::IntBinary::DEFS];
    families.into_iter().find_map(|defs| with_row(defs, operation))
}

fn llvm_int_op(operation: IntOp) -> Option<&'static OpDef> {
    Some(match operation {
        IntOp::Add => &llvm::ADD,
        IntOp::Sub => &llvm::SUB,
        IntOp::Mul => &llvm::MUL,
        IntOp::DivS => &llvm::SDIV,
        IntOp::DivU => &llvm::UDIV,
        IntOp::RemS => &llvm::SREM,
        IntOp::RemU => &llvm::UREM,
        IntOp::And => &llvm::AND,
        IntOp::Or => &llvm::OR,
        IntOp::Xor => &llvm::XOR,
        IntOp::Shl => &llvm::SHL,
        IntOp::ShrS => &llvm::ASHR,
        IntOp::ShrU => &llvm::LSHR,
        IntOp::MaxS => &intr::SMAX,
        IntOp::MaxU => &intr::UMAX,
        IntOp::MinS => &intr::SMIN,
        IntOp::MinU => &intr::UMIN,
        IntOp::CeilDivS | IntOp::CeilDivU | IntOp::FloorDivS => return None,
    })
}

fn llvm_float_op(operation: FloatOp) -> &'static OpDef {
    match operation {
        FloatOp::Add => &llvm::FADD,
        FloatOp::Sub => &llvm::FSUB,
        FloatOp::Mul => &llvm::FMUL,
        FloatOp::Div => &llvm::FDIV,
        FloatOp::Rem => &llvm::FREM,
        FloatOp::Maximum => &intr::MAXIMUM,
        FloatOp::Minimum => &intr::MINIMUM,
        FloatOp::MaxNum => &intr::MAXNUM,
        FloatOp::MinNum => &intr::MINNUM,
        FloatOp::MaximumNum => &intr::MAXIMUMNUM,
        FloatOp::MinimumNum => &intr::MINIMUMNUM,
    }
}

pub fn llvm_overflow(cx: &Context, flags: Overflow) -> Attr {
    llvm::Overflow::from_bits_truncate(flags.bits()).attr(cx)
}

/// The two dialects have the same flags in a different order.
fn llvm_fastmath(cx: &Context, flags: FastMath) -> Attr {
    let same = flags.iter_names().filter_map(|(name, _)| llvm::FastMath::from_name(name));
    same.collect::<llvm::FastMath>().attr(cx)
}
