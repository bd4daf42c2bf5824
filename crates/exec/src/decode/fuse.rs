//! Pairs of instructions that run as one.

use super::Decoder;
use crate::program::Instruction;
use crate::program::opcodes::Opcode;

impl Decoder<'_, '_, '_> {
    /// Joins the addition that was just added with the multiplication before it, if only it uses that. Both still round.
    pub fn fuse_multiply(&mut self) {
        if let [
            ..,
            Instruction::Compute { opcode: Opcode::MulF32, output: term, inputs: [a, b, _] },
            Instruction::Compute { opcode: Opcode::AddF32, output, inputs: [lhs, rhs, _] },
        ] = self.instructions[..]
            && self
                .op
                .operands()
                .iter()
                .any(|value| self.registers(value) == [term] && self.owns(value, term))
            && self.is_new(output)
        {
            let inputs = [a, b, if lhs == term { rhs } else { lhs }];
            self.instructions.truncate(self.instructions.len() - 2);
            self.instructions.push(Instruction::Compute { opcode: Opcode::MulAddF32, output, inputs });
        }
    }

    /// Joins the load that was just added with the instruction before it, if that only computes its address.
    pub fn fuse_load(&mut self) {
        if let [
            ..,
            Instruction::Compute { opcode: Opcode::Advance, output, inputs },
            Instruction::Load { terms, access },
        ] = &mut self.instructions[..]
            && access.address == *output
            && access.is_of_words
            && !self.is_checked
        {
            *terms = Some(*inputs);
            self.instructions.swap_remove(self.instructions.len() - 2);
        }
    }
}
