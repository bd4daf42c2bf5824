//! Doing less in loops: pure instructions move out as far as their inputs allow, and addresses are split to that end.

use lowtide_ir::{Op, Value};
use lowtide_targets::llvm;

use super::{Decoder, index};
use crate::program::opcodes::{Opcode, Test};
use crate::program::{Instruction, Register};

fn cannot_wrap(op: &Op<'_>) -> bool {
    op.to::<llvm::Wrapping>().is_some_and(|sum| sum.overflow().contains(llvm::Overflow::NUW))
}

impl Decoder<'_, '_, '_> {
    fn depth(&self, register: Register) -> u32 {
        self.depths[register.class() as usize][register.row()]
    }

    pub(super) fn set_depth(&mut self, register: Register, depth: u32) {
        self.depths[register.class() as usize][register.row()] = depth;
    }

    fn is_invariant(&self, register: Register) -> bool {
        self.depth(register) < self.loops.depth(self.block)
    }

    /// Adds an instruction that does nothing but give `output` its value or its marks, and that accepts any inputs.
    pub(super) fn place(&mut self, instruction: Instruction, inputs: &[Register], output: Option<Register>) {
        let depth = inputs.iter().map(|&input| self.depth(input)).max().unwrap_or(0);
        if depth >= self.loops.depth(self.block) {
            return self.instructions.push(instruction);
        }
        self.loops.preheader(self.block, depth).push(instruction);
        output.into_iter().for_each(|output| self.set_depth(output, depth));
    }

    /// Makes an invariant test before its loop. Gives a test of the outcome, which is one for all the lanes.
    pub(super) fn hoist_test(&mut self, test: Test, inputs: [Register; 3]) -> (Test, [Register; 3]) {
        if !inputs.iter().all(|&input| self.is_invariant(input)) {
            return (test, inputs);
        }
        let has_held = self.register();
        let clear =
            Instruction::Compute { opcode: Opcode::Copy64, output: has_held, inputs: [self.constant(0); 3] };
        self.place(clear, &inputs, Some(has_held));
        let routine = self.loader.routine(Box::new(move |step| step.map(has_held, [], |[]| 1)));
        self.place(Instruction::Guard { test, inputs, routine }, &inputs, None);
        (Test::NotBelow64, [has_held, self.constant(1), has_held])
    }

    fn is_made_since(&self, register: Register, counts: [usize; 2]) -> bool {
        register.row() >= counts[register.class() as usize] && self.known(register).is_none()
    }

    /// Whether a register was made for the op that is being decoded, and is no constant.
    pub fn is_new(&self, register: Register) -> bool {
        self.is_made_since(register, self.earlier_registers[0])
    }

    /// Whether the op just before this one has computed a value for it alone.
    pub fn owns(&self, value: Value<'_>, register: Register) -> bool {
        let follows = value.defining_op().and_then(|op| op.next()).is_some_and(|next| next.id == self.op.id);
        follows
            && self.uses[index(value)] == 1
            && self.is_made_since(register, self.earlier_registers[1])
            && !self.is_invariant(register)
    }

    /// The two terms of an index that is used only here, if just the first is invariant. Their sum is then not computed.
    /// A checked run needs it, for its marks.
    pub fn split_sum<'v>(&mut self, value: Value<'v>) -> Option<[Register; 2]> {
        let only_use = |value: Value<'v>| value.defining_op().filter(|_| self.uses[index(value)] == 1);
        let op = only_use(value).filter(|_| !self.is_checked)?;
        // A narrow sum that cannot wrap is also the sum of its widened terms.
        let (op, wanted) = match op.def() == &llvm::ZEXT {
            true => (only_use(op.operands().at(0)).filter(cannot_wrap)?, Opcode::Add32),
            false => (op, Opcode::Add64),
        };
        let (&[sum], &Instruction::Compute { opcode, output, inputs: [a, b, _] }) =
            (self.registers(value), self.instructions.last()?)
        else {
            return None;
        };
        if op.def() != &llvm::ADD || opcode != wanted {
            return None;
        }
        let terms =
            [[a, b], [b, a]].into_iter().find(|terms| output == sum && self.is_invariant(terms[0]))?;
        self.instructions.pop();
        Some(terms)
    }
}
