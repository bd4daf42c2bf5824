//! AMD's inline assembly: its operands, and its forward branches, which become conditions on what they skip.

mod instructions;
mod statement;

use lowtide_ir::number::{IntOp, truncate};
use lowtide_ir::{ByteSlice, Diagnostic, Result, Type};
use lowtide_targets::llvm;
use rustc_hash::FxHashMap;
use statement::{Line, Statement, integer};

use crate::decode::Decoder;
use crate::meanings::memory::from_integers;
use crate::program::{Register, Registers};

/// One piece of assembly as it is decoded. Every value is held as words of 32 bits.
struct Assembly<'t> {
    /// For each `$N`, the first operand that is in the same registers.
    tied_to: Vec<usize>,
    /// Empty for an output that nothing has written.
    operands: Vec<Registers>,
    /// `m0`, `scc` and the registers that the text names, once it has written them.
    named: FxHashMap<&'t str, Registers>,
    /// Whether the wave gets to the current instruction.
    is_reached: Register,
    /// Whether it has branched to each label that is still to come.
    branches: FxHashMap<&'t str, Register>,
    statement: Statement<'t>,
}

pub fn decode<'a>(d: &mut Decoder<'_, 'a, '_>, op: llvm::InlineAsm<'a>) -> Result<Registers> {
    let text = op.cx[op.text()].to_str_lossy();
    let constraints = op.cx[op.constraints()].to_str_lossy();
    let outputs = constraints.split(',').filter(|constraint| constraint.starts_with('=')).count();
    let result_types = match op.results().get(0).map(|result| result.ty()) {
        Some(ty) => llvm::as_struct(op.cx, ty).map_or(vec![ty], |structure| structure.fields.into()),
        None => Vec::new(),
    };
    if result_types.len() != outputs {
        return Err(d.unmodelled(" with these constraints"));
    }
    let mut assembly = Assembly {
        tied_to: (0..outputs).collect(),
        operands: vec![Registers::new(); outputs + op.arguments().len()],
        named: FxHashMap::default(),
        is_reached: d.constant(1),
        branches: FxHashMap::default(),
        statement: Statement { name: "", rest: "" },
    };
    for (value, constraint) in op.arguments().iter().zip(constraints.split(',').skip(outputs)) {
        let words = d.split(&Registers::from(d.registers(value)), value.ty(), 32)?;
        let slot =
            constraint.parse().ok().filter(|&output| output < outputs).unwrap_or(assembly.tied_to.len());
        if constraint == "{m0}" {
            assembly.named.insert("m0", words.clone());
        }
        assembly.tied_to.push(slot);
        assembly.operands[slot] = words;
    }

    for line in statement::lines(&text) {
        match line {
            Line::Label(label) => assembly.arrive(d, label),
            Line::Instruction(statement) => {
                assembly.statement = statement;
                assembly.execute(d)?;
            }
        }
    }
    if let Some(label) = assembly.branches.keys().min() {
        return Err(d.unmodelled(format_args!(" that branches back or out, to '{label}',")));
    }
    let mut results = Registers::new();
    for (words, ty) in assembly.operands.iter().zip(result_types) {
        if words.is_empty() {
            return Err(d.unmodelled(" with a result that no instruction writes"));
        }
        let value = d.assemble(words, 32, ty)?;
        results.extend(from_integers(d, value, ty));
    }
    Ok(results)
}

impl<'t> Assembly<'t> {
    fn unknown(&self, d: &Decoder<'_, '_, '_>) -> Diagnostic {
        let Statement { name, rest } = self.statement;
        d.unmodelled(format_args!(" of '{}'", format!("{name} {rest}").trim_end()))
    }

    fn word(&self, d: &Decoder<'_, '_, '_>, index: usize) -> Result<&'t str> {
        self.statement.words().nth(index).ok_or_else(|| self.unknown(d))
    }

    fn slot(&self, word: &str) -> Option<usize> {
        let number: usize = word.strip_prefix('$')?.trim_matches(['{', '}']).parse().ok()?;
        self.tied_to.get(number).copied()
    }

    fn value_of(&self, d: &mut Decoder<'_, '_, '_>, word: &str) -> Result<Registers> {
        let float = || word.parse::<f32>().ok().map(|value| value.to_bits().into());
        if let Some(literal) = integer(word).or_else(float) {
            return Ok([d.constant(truncate(literal, 32))][..].into());
        }
        let words = self.slot(word).map(|slot| &self.operands[slot]).or_else(|| self.named.get(word));
        words.filter(|words| !words.is_empty()).cloned().ok_or_else(|| {
            self.unknown(d).note(format_args!("nothing in this piece of assembly gives '{word}' a value"))
        })
    }

    fn read(&self, d: &mut Decoder<'_, '_, '_>, index: usize) -> Result<Registers> {
        self.value_of(d, self.word(d, index)?)
    }

    /// The first word of each operand from `first` on.
    fn read_words<const N: usize>(&self, d: &mut Decoder<'_, '_, '_>, first: usize) -> Result<[Register; N]> {
        let words =
            (first..first + N).map(|index| Ok(self.read(d, index)?[0])).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| words[index]))
    }

    /// Writes the first operand.
    fn write(&mut self, d: &mut Decoder<'_, '_, '_>, words: &[Register]) -> Result<()> {
        let target = self.word(d, 0)?;
        let is_numbered = target.strip_prefix(['s', 'v']).is_some_and(|number| number.parse::<u8>().is_ok());
        if self.slot(target).is_none() && target != "m0" && !is_numbered {
            return Err(self.unknown(d));
        }
        self.assign(d, target, words);
        Ok(())
    }

    fn assign(&mut self, d: &mut Decoder<'_, '_, '_>, target: &'t str, words: &[Register]) {
        let held = match self.slot(target) {
            Some(slot) => &mut self.operands[slot],
            None => self.named.entry(target).or_default(),
        };
        let chosen = |(at, &new): (usize, &Register)| {
            held.get(at).map_or(new, |&old| d.select(self.is_reached, new, old))
        };
        *held = words.iter().enumerate().map(chosen).collect();
    }

    /// `1f` is the next label `1`.
    fn branch(&mut self, d: &mut Decoder<'_, '_, '_>, condition: Register) -> Result<()> {
        let target = self.word(d, 0)?;
        let label = target.strip_suffix('f').filter(|number| integer(number).is_some()).unwrap_or(target);
        let is_taken = d.int_op(IntOp::And, 1, self.is_reached, condition);
        self.is_reached = d.int_op(IntOp::Xor, 1, self.is_reached, is_taken);
        let earlier = self.branches.get(label).copied().unwrap_or_else(|| d.constant(0));
        self.branches.insert(label, d.int_op(IntOp::Or, 1, earlier, is_taken));
        Ok(())
    }

    fn arrive(&mut self, d: &mut Decoder<'_, '_, '_>, label: &str) {
        if let Some(has_branched) = self.branches.remove(label) {
            self.is_reached = if self.branches.is_empty() {
                d.constant(1)
            } else {
                d.int_op(IntOp::Or, 1, self.is_reached, has_branched)
            };
        }
    }

    /// `None` where every wave gets here.
    fn condition(&self, d: &Decoder<'_, '_, '_>) -> Option<Register> {
        (d.known(self.is_reached) != Some(1)).then_some(self.is_reached)
    }

    fn offset(&self, d: &Decoder<'_, '_, '_>) -> Result<u64> {
        self.statement.modifier("offset").map_or(Some(0), integer).ok_or_else(|| self.unknown(d))
    }

    /// Refuses operands past the first `count`, and modifiers that are not listed.
    fn expect(&self, d: &Decoder<'_, '_, '_>, count: usize, modifiers: &[&str]) -> Result<()> {
        let is_listed = |word: &str| modifiers.contains(&word.split(':').next().unwrap_or(word));
        if self.statement.words().skip(count).all(is_listed) { Ok(()) } else { Err(self.unknown(d)) }
    }
}

fn words_type(d: &Decoder<'_, '_, '_>, bytes: u64) -> Type {
    d.cx.vector_type(&[bytes as i64 / 4], Type::I32)
}
