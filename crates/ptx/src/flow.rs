//! Cuts a function's statements into blocks, and puts its registers into SSA form.
//!
//! A register that one instruction writes, before every read, simply is that value. Any other is an argument of each
//! block that it is live into.

use lowtide_ir::{BlockId, Result, Types, ValueId, ensure};
use lowtide_targets::llvm;

use crate::emit::Emitter;
use crate::instructions;
use crate::syntax::{Instruction, RegisterId};

/// The registers that are live into each block, summed over a function. That can grow as the square of the text.
const MOST_LIVE: usize = 1 << 26;
/// Those of them that become the blocks' arguments.
const MOST_LIVE_CHANGING: usize = 1 << 22;

struct Graph {
    /// The first statement of each block. The last block is empty, and is where a fragment ends.
    starts: Vec<usize>,
    successors: Vec<Vec<usize>>,
}

impl Graph {
    fn new(instructions: &[Instruction<'_>]) -> Self {
        let mut starts = vec![0, instructions.len()];
        for (at, instruction) in instructions.iter().enumerate() {
            if instruction.target.is_some() || instruction.ends_thread_or_call() {
                starts.extend(instruction.target.into_iter().chain([at + 1]));
            }
        }
        starts.sort_unstable();
        starts.dedup();
        let mut graph = Self { starts, successors: Vec::new() };
        for (block, &end) in graph.starts.iter().skip(1).enumerate() {
            let last = &instructions[end - 1];
            let goes_on = last.guard.is_some() || !(last.target.is_some() || last.ends_thread_or_call());
            let successors = last
                .target
                .map(|target| graph.block_at(target))
                .into_iter()
                .chain(goes_on.then_some(block + 1));
            graph.successors.push(successors.collect());
        }
        graph.successors.push(Vec::new());
        graph
    }

    fn block_at(&self, statement: usize) -> usize {
        self.starts.partition_point(|&start| start < statement)
    }

    fn statements(&self, block: usize) -> std::ops::Range<usize> {
        self.starts[block]..*self.starts.get(block + 1).unwrap_or(&self.starts[block])
    }

    /// The blocks that can be reached, each after those that dominate it.
    fn order(&self) -> Vec<usize> {
        let mut is_seen = vec![false; self.starts.len()];
        let mut order = Vec::new();
        let mut pending = vec![0];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_seen[block], true) {
                order.push(block);
                pending.extend(&self.successors[block]);
            }
        }
        order
    }

    /// For each block, the registers that it takes as arguments. `given` have values at the start, and `kept` are
    /// read at the end and at each `ret`.
    fn arguments(
        &self,
        instructions: &[Instruction<'_>],
        given: &[bool],
        kept: &[RegisterId],
    ) -> Result<Vec<Vec<RegisterId>>> {
        let mut predecessors = vec![Vec::new(); self.starts.len()];
        let mut reads = vec![Vec::new(); given.len()];
        let mut writes = vec![Vec::new(); given.len()];
        for block in self.order() {
            self.successors[block].iter().for_each(|&next| predecessors[next].push(block));
            let mut note = |register: RegisterId, is_write: bool| match is_write {
                true => writes[register].push(block),
                false if writes[register].last() != Some(&block) => reads[register].push(block),
                false => {}
            };
            let own = &instructions[self.statements(block)];
            own.iter().for_each(|instruction| instruction.effects(&mut note));
            if own.last().is_none_or(Instruction::ends_thread_or_call) {
                kept.iter().for_each(|&register| note(register, false));
            }
        }
        let mut arguments = vec![Vec::new(); self.starts.len()];
        let mut written_by = vec![usize::MAX; self.starts.len()];
        let mut live_for = written_by.clone();
        let mut live_count = 0;
        let mut argument_count = 0;
        for (register, mut pending) in
            reads.into_iter().enumerate().filter(|(register, _)| !writes[*register].is_empty())
        {
            writes[register].iter().for_each(|&block| written_by[block] = register);
            let mut live = Vec::new();
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut live_for[block], register) != register {
                    live.push(block);
                    pending.extend(predecessors[block].iter().filter(|&&from| written_by[from] != register));
                }
            }
            live_count += live.len();
            if writes[register].len() > 1 || given[register] || live_for[0] == register {
                argument_count += live.len();
                live.into_iter().for_each(|block| arguments[block].push(register));
            }
            for (count, limit) in [(live_count, MOST_LIVE), (argument_count, MOST_LIVE_CHANGING)] {
                ensure!(
                    count <= limit,
                    instructions[0].loc,
                    "the registers that are live into this function's blocks add up to more than the limit of {limit}"
                );
            }
        }
        Ok(arguments)
    }
}

/// Emits the statements at the current place, and goes on after their end. `ret` returns the registers `kept`.
pub fn emit(out: &mut Emitter<'_, '_>, instructions: &[Instruction<'_>], kept: &[RegisterId]) -> Result<()> {
    let graph = Graph::new(instructions);
    if graph.starts.len() <= 2
        && !instructions.last().is_some_and(|last| last.target.is_some() || last.ends_thread_or_call())
    {
        return instructions.iter().try_for_each(|instruction| emit_guarded(out, instruction));
    }
    let given: Vec<_> = out.values.iter().map(Option::is_some).collect();
    let arguments = graph.arguments(instructions, &given, kept)?;
    let block_for = |registers: &Vec<RegisterId>| {
        let types: Types = registers.iter().map(|&register| out.registers[register]).collect();
        out.b.new_block(&types)
    };
    let blocks: Vec<BlockId> = arguments.iter().map(block_for).collect();
    let passed = |out: &mut Emitter<'_, '_>, block: usize| current_values(out, &arguments[block]);

    let first = passed(out, 0);
    llvm::Br::build(out.b, (blocks[0], &first));
    let last = blocks.len() - 1;
    for block in graph.order().into_iter().filter(|&block| block != last).chain([last]) {
        out.start(blocks[block], &arguments[block]);
        let [most @ .., end] = &instructions[graph.statements(block)] else { break };
        most.iter().try_for_each(|instruction| emit_guarded(out, instruction))?;
        if end.target.is_none() && !end.ends_thread_or_call() {
            emit_guarded(out, end)?;
            let values = passed(out, block + 1);
            llvm::Br::build(out.b, (blocks[block + 1], &values));
            continue;
        }
        out.b.loc = end.loc;
        let taken = match end.target.map(|target| graph.block_at(target)) {
            Some(target) => (blocks[target], passed(out, target)),
            None => (out.b.new_block(&[]), Vec::new()),
        };
        match &end.guard {
            Some(guard) => {
                let condition = out.read(guard, lowtide_ir::Type::I1)?;
                let values = passed(out, block + 1);
                llvm::CondBr::build(out.b, condition, (taken.0, &taken.1), (blocks[block + 1], &values));
            }
            None => _ = llvm::Br::build(out.b, (taken.0, &taken.1)),
        }
        if end.target.is_none() {
            out.start(taken.0, &[]);
            leave(out, end.opcode(), kept);
        }
    }
    Ok(())
}

fn current_values(out: &mut Emitter<'_, '_>, registers: &[RegisterId]) -> Vec<ValueId> {
    registers.iter().map(|&register| out.value_as(register, out.registers[register])).collect()
}

pub fn leave(out: &mut Emitter<'_, '_>, opcode: &str, kept: &[RegisterId]) {
    if opcode == "ret" && out.may_return {
        let values = current_values(out, kept);
        out.b.op(llvm::Return::def()).operands(&values).emit();
    } else {
        out.call(if opcode == "trap" { "llvm.trap" } else { "llvm.nvvm.exit" }, &[]);
        out.b.op(llvm::Unreachable::def()).emit();
    }
}

/// An instruction with a predicate is branched round.
fn emit_guarded(out: &mut Emitter<'_, '_>, instruction: &Instruction<'_>) -> Result<()> {
    out.b.loc = instruction.loc;
    let Some(guard) = &instruction.guard else { return instructions::emit(out, instruction) };
    let condition = out.read(guard, lowtide_ir::Type::I1)?;
    if out.b.value(condition).constant_int().is_some_and(|value| value != 0) {
        return instructions::emit(out, instruction);
    }
    let mut written = Vec::new();
    instruction.effects(&mut |register, is_write| written.extend(is_write.then_some(register)));
    let before = current_values(out, &written);
    let types: Types = written.iter().map(|&register| out.registers[register]).collect();
    let inside = out.b.new_block(&[]);
    let after = out.b.new_block(&types);
    llvm::CondBr::build(out.b, condition, (inside, &[]), (after, &before));
    out.start(inside, &[]);
    instructions::emit(out, instruction)?;
    let values = current_values(out, &written);
    llvm::Br::build(out.b, (after, &values));
    out.start(after, &written);
    Ok(())
}
