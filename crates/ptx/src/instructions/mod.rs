//! What each instruction becomes, as tables by opcode.

mod asynchronous;
mod casts;
mod clusters;
mod floats;
mod integers;
mod memory;
mod tensor_cores;
mod threads;

use std::sync::LazyLock;

use lowtide_ir::{Diagnostic, Result, Type, ValueId};
use lowtide_targets::llvm;
pub use memory::space_named;
use rustc_hash::FxHashMap;

use crate::emit::Emitter;
use crate::syntax::{Instruction, Kind, Operand};

/// Why an instruction gives no ops.
enum Failure {
    /// It, or this form of it, is in no table.
    Unmodelled,
    Malformed(Diagnostic),
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self::Malformed(error)
    }
}

type Outcome<T = ()> = std::result::Result<T, Failure>;
type Meaning = fn(&mut Emitter<'_, '_>, &Instruction<'_>) -> Outcome;
type Row = (&'static str, Meaning);

fn require(is_modelled: bool) -> Outcome {
    if is_modelled { Ok(()) } else { Err(Failure::Unmodelled) }
}

pub fn emit(out: &mut Emitter<'_, '_>, instruction: &Instruction<'_>) -> Result<()> {
    static TABLES: LazyLock<[FxHashMap<&str, Meaning>; 2]> = LazyLock::new(|| {
        let table = |rows: &[&[Row]]| {
            rows.iter()
                .copied()
                .flatten()
                .flat_map(|&(opcodes, meaning)| opcodes.split(' ').map(move |opcode| (opcode, meaning)))
                .collect()
        };
        [
            table(&[floats::ROWS]),
            table(&[
                asynchronous::ROWS,
                casts::ROWS,
                clusters::ROWS,
                integers::ROWS,
                memory::ROWS,
                tensor_cores::ROWS,
                threads::ROWS,
            ]),
        ]
    });
    let is_float = instruction.kinds(out).last().is_some_and(|kind| kind.ty.element(out.cx).is_float(out.cx));
    let meaning = TABLES[usize::from(!is_float)..].iter().find_map(|table| table.get(instruction.opcode()));
    match meaning.map_or(Err(Failure::Unmodelled), |meaning| meaning(out, instruction)) {
        Ok(()) => Ok(()),
        Err(Failure::Malformed(error)) => Err(error),
        Err(Failure::Unmodelled) => {
            let slot = llvm::InlineAsm::SLOT;
            let name = out.cx.name(instruction.name);
            let none = out.cx.name("");
            out.b.op(llvm::InlineAsm::def()).set(slot.text, name).set(slot.constraints, none).emit();
            instruction.effects(&mut |register, is_write| {
                out.values[register].take_if(|_| is_write).map_or((), drop)
            });
            Ok(())
        }
    }
}

impl<'t> Instruction<'t> {
    /// The types in its name, in order.
    fn kinds(&self, out: &Emitter<'_, '_>) -> Vec<Kind> {
        self.words().filter_map(|word| Kind::named(out.cx, word)).collect()
    }

    fn kind(&self, out: &Emitter<'_, '_>) -> Outcome<Kind> {
        self.kinds(out).pop().ok_or(Failure::Unmodelled)
    }

    fn operand(&self, index: usize) -> Result<&Operand<'t>> {
        self.operands
            .get(index)
            .ok_or_else(|| self.loc.error(format_args!("'{}' has too few operands", self.name)))
    }

    /// The members of an operand that may be in braces.
    fn group(&self, index: usize) -> Result<&[Operand<'t>]> {
        self.operand(index).map(|operand| match operand {
            Operand::Group(parts) => parts,
            _ => std::slice::from_ref(operand),
        })
    }

    fn input(&self, out: &mut Emitter<'_, '_>, index: usize, ty: Type) -> Result<ValueId> {
        out.read(self.operand(index)?, ty)
    }

    /// The operands after the result, each as `ty`.
    fn inputs<const N: usize>(&self, out: &mut Emitter<'_, '_>, ty: Type) -> Result<[ValueId; N]> {
        let values = (1..=N).map(|index| self.input(out, index, ty)).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| values[index]))
    }

    fn finish(&self, out: &mut Emitter<'_, '_>, result: ValueId) -> Outcome {
        Ok(out.write(self.operand(0)?, result)?)
    }

    /// For a result that may be `a|b`.
    fn finish_pair(&self, out: &mut Emitter<'_, '_>, results: [ValueId; 2]) -> Outcome {
        let Operand::Pair(targets) = self.operand(0)? else { return self.finish(out, results[0]) };
        Ok(targets.iter().zip(results).try_for_each(|(target, result)| out.write(target, result))?)
    }

    /// It is the intrinsic `name`, on `N` operands of its type.
    fn as_intrinsic<const N: usize>(&self, out: &mut Emitter<'_, '_>, name: &str) -> Outcome {
        let ty = self.kind(out)?.ty;
        let inputs = self.inputs::<N>(out, ty)?;
        let result = out.apply(name, &inputs, ty);
        self.finish(out, result)
    }
}
