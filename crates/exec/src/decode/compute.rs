//! Arithmetic as rows of the opcode table, wherever one fits.

use lowtide_ir::number::{IntOp, IntPredicate, sign_extend, truncate};

use super::Decoder;
use crate::machine::Step;
use crate::program::opcodes::{Opcode, Scalars, Signature, Test};
use crate::program::{Class, Instruction, Register};

/// Evaluates `$body` with `$name` as a constant, so that each case gets a loop of its own.
macro_rules! specialised {
    ($name:ident: $ty:ident = $value:expr, [$($case:ident)*], $body:expr) => {
        match $value {
            $($ty::$case => {
                const $name: $ty = $ty::$case;
                $body
            })*
        }
    };
}
pub(crate) use specialised;

impl Decoder<'_, '_, '_> {
    /// The same value in a register of this class. A narrow one gets its low half.
    pub fn in_class(&mut self, register: Register, class: Class) -> Register {
        if register.class() == class {
            return register;
        }
        if let Some(value) = self.known(register) {
            return self.constant_in(class, value);
        }
        if let Some(&converted) = self.converted.get(&register) {
            return converted;
        }
        let converted =
            self.compute(if class == Class::Wide { Opcode::Widen } else { Opcode::Narrow }, &[register]);
        self.converted.insert(register, converted);
        converted
    }

    /// An input that a row does not have repeats the first.
    fn inputs(&mut self, classes: [Option<Class>; 3], given: &[Register]) -> [Register; 3] {
        [0, 1, 2].map(|at| classes[at].map_or(given[0], |class| self.in_class(given[at], class)))
    }

    pub fn compute(&mut self, opcode: Opcode, inputs: &[Register]) -> Register {
        let (classes, class) = opcode.dispatch(Signature);
        let inputs = self.inputs(classes, inputs);
        if let [Some(a), Some(b), Some(c)] = inputs.map(|input| self.known(input)) {
            return self.constant_in(class, opcode.dispatch(Scalars([a, b, c])));
        }
        let output = self.register_in(class);
        self.note_sum(opcode, inputs, output);
        self.place(Instruction::Compute { opcode, output, inputs }, &inputs, Some(output));
        output
    }

    /// A wide register of its own, which a later instruction may change or mark.
    pub fn copy(&mut self, source: Register) -> Register {
        let output = self.register();
        let inputs = [self.in_class(source, Class::Wide); 3];
        self.instructions.push(Instruction::Compute { opcode: Opcode::Copy64, output, inputs });
        output
    }

    /// Whether a test can hold for any lane.
    pub fn may_hold(&self, test: Test, inputs: &[Register]) -> bool {
        let known = [0, 1, 2].map(|at| inputs.get(at).map_or(Some(0), |&input| self.known(input)));
        !matches!(known, [Some(a), Some(b), Some(c)] if test.dispatch(Scalars([a, b, c])) == 0)
    }

    /// Runs `look` only when the test holds for some lane.
    pub fn guard(
        &mut self,
        test: Test,
        inputs: &[Register],
        look: impl Fn(&mut Step<'_, '_>) + Send + Sync + 'static,
    ) {
        if !self.may_hold(test, inputs) {
            return;
        }
        let inputs = self.inputs(test.dispatch(Signature).0, inputs);
        let (test, inputs) = self.hoist_test(test, inputs);
        let routine = self.loader.routine(Box::new(look));
        self.instructions.push(Instruction::Guard { test, inputs, routine });
    }

    /// The same for a routine that only marks `results`, which goes wherever they are computed.
    pub fn guard_results(
        &mut self,
        test: Test,
        inputs: &[Register],
        results: &[Register],
        mark: impl Fn(&mut Step<'_, '_>) + Send + Sync + 'static,
    ) {
        let inputs = self.inputs(test.dispatch(Signature).0, inputs);
        let routine = self.loader.routine(Box::new(mark));
        self.place(Instruction::Guard { test, inputs, routine }, &[&inputs, results].concat(), None);
    }

    /// Of the two rows, the one for integers of `width` bits.
    fn compute_in(&mut self, width: u32, rows: [Opcode; 2], inputs: [Register; 2]) -> Register {
        self.compute(rows[Class::of(width) as usize], &inputs)
    }

    /// The low `width` bits of a value of `from` bits.
    pub fn low_bits(&mut self, value: Register, from: u32, width: u32) -> Register {
        if width >= from {
            return value;
        }
        let value = self.in_class(value, Class::of(width));
        match width {
            32 => value,
            _ => self.int_op_by(IntOp::And, width, value, truncate(!0, width)),
        }
    }

    /// A value of `from` bits, as one of `to` bits with the same sign.
    pub fn sign_extend(&mut self, value: Register, from: u32, to: u32) -> Register {
        let full = if to <= 32 { 32 } else { 64 };
        let extended = match (from, full) {
            _ if to <= from => return self.low_bits(value, from, to),
            (32, 64) => self.compute(Opcode::WidenSigned, &[value]),
            _ => {
                let high = self.int_op_by(IntOp::Shl, full, value, (full - from).into());
                self.int_op_by(IntOp::ShrS, full, high, (full - from).into())
            }
        };
        self.low_bits(extended, full, to)
    }

    pub fn int_op_by(&mut self, operation: IntOp, width: u32, lhs: Register, rhs: u64) -> Register {
        let rhs = self.constant(rhs);
        self.int_op(operation, width, lhs, rhs)
    }

    /// Where LLVM's result is poison, this one is 0.
    pub fn int_op(&mut self, operation: IntOp, width: u32, lhs: Register, rhs: Register) -> Register {
        use Opcode::*;
        let full = if width <= 32 { 32 } else { 64 };
        let power =
            self.known(rhs).filter(|factor| factor.is_power_of_two()).map(|factor| u64::from(factor.ilog2()));
        let (rows, may_carry) = match (operation, power) {
            (IntOp::Shl | IntOp::ShrU, _) if self.known(rhs) == Some(0) => return lhs,
            (IntOp::Mul, Some(power)) => return self.int_op_by(IntOp::Shl, width, lhs, power),
            (IntOp::DivU, Some(power)) => return self.int_op_by(IntOp::ShrU, width, lhs, power),
            (IntOp::RemU, Some(power)) => return self.int_op_by(IntOp::And, width, lhs, (1 << power) - 1),
            (IntOp::Add, _) => ([Add32, Add64], true),
            (IntOp::Sub, _) => ([Sub32, Sub64], true),
            (IntOp::Mul, _) => ([Mul32, Mul64], true),
            (IntOp::Shl, _) => ([Shl32, Shl64], true),
            (IntOp::And, _) => ([And32, And64], false),
            (IntOp::Or, _) => ([Or32, Or64], false),
            (IntOp::Xor, _) => ([Xor32, Xor64], false),
            (IntOp::ShrU, _) => ([ShrU32, ShrU64], false),
            (IntOp::ShrS, _) if width == full => ([ShrS32, ShrS64], false),
            (IntOp::MinS | IntOp::MaxS | IntOp::MinU | IntOp::MaxU, _) => {
                let is_signed = matches!(operation, IntOp::MinS | IntOp::MaxS);
                let is_less = self.compare(
                    if is_signed { IntPredicate::Slt } else { IntPredicate::Ult },
                    width,
                    lhs,
                    rhs,
                );
                let [less, more] =
                    if matches!(operation, IntOp::MinS | IntOp::MinU) { [lhs, rhs] } else { [rhs, lhs] };
                return self.select(is_less, less, more);
            }
            _ => {
                return specialised!(
                    OPERATION: IntOp = operation,
                    [Add Sub Mul DivS DivU CeilDivS CeilDivU FloorDivS RemS RemU And Or Xor Shl ShrS ShrU MaxS MaxU MinS MinU],
                    self.map([lhs, rhs], move |[a, b]| OPERATION.apply(width, a, b).unwrap_or(0))
                );
            }
        };
        let result = self.compute_in(width, rows, [lhs, rhs]);
        if may_carry { self.low_bits(result, full, width) } else { result }
    }

    pub fn compare(&mut self, predicate: IntPredicate, width: u32, lhs: Register, rhs: Register) -> Register {
        use IntPredicate::*;
        use Opcode::*;
        let rows = match predicate {
            Eq => [Equal32, Equal64],
            Ne => [Unequal32, Unequal64],
            Ult | Ugt => [Below32, Below64],
            Uge | Ule => [NotBelow32, NotBelow64],
            _ if !matches!(width, 32 | 64) => {
                let order = move |[a, b]: [u64; 2]| {
                    predicate.holds(64, sign_extend(a, width) as u64, sign_extend(b, width) as u64)
                };
                return self.map([lhs, rhs], move |sides| order(sides).into());
            }
            Slt | Sgt => [Less32, Less64],
            Sge | Sle => [NotLess32, NotLess64],
        };
        self.compute_in(
            width,
            rows,
            if matches!(predicate, Ugt | Ule | Sgt | Sle) { [rhs, lhs] } else { [lhs, rhs] },
        )
    }

    /// Only the side that is chosen has to be defined.
    pub fn select(&mut self, condition: Register, if_true: Register, if_false: Register) -> Register {
        match self.known(condition) {
            _ if if_true == if_false => return if_true,
            Some(known) => return if known != 0 { if_true } else { if_false },
            None => {}
        }
        let is_narrow = |side: Register| {
            side.class() == Class::Narrow || self.known(side).is_some_and(|value| value >> 32 == 0)
        };
        let opcode =
            if is_narrow(if_true) && is_narrow(if_false) { Opcode::Select32 } else { Opcode::Select64 };
        self.compute(opcode, &[condition, if_true, if_false])
    }

    pub fn offset(&mut self, address: Register, bytes: u64) -> Register {
        if bytes == 0 { address } else { self.int_op_by(IntOp::Add, 64, address, bytes) }
    }

    /// `address + index * stride`, where the index has 64 bits.
    pub fn advance(&mut self, address: Register, index: Register, stride: u64) -> Register {
        let shift = stride.trailing_zeros() % 64;
        let index = self.int_op_by(IntOp::Mul, 64, index, stride >> shift);
        let shift = self.constant(shift.into());
        self.compute(Opcode::Advance, &[address, index, shift])
    }
}
