//! `brx.idx`, which is read as a comparison and a branch for each label of its table.

use lowtide_ir::{Loc, Result, Type, bail, ensure};

use super::Parser;
use crate::MOST_TABLE_BRANCHES;
use crate::syntax::{Instruction, Operand};

impl<'t> Parser<'_, 't> {
    /// What follows `name: .branchtargets`.
    pub(super) fn jump_table(&mut self, name: &'t str) -> Result<()> {
        let mut labels = vec![self.word()?];
        while self.lexer.eat(',') {
            labels.push(self.word()?);
        }
        self.jump_tables.insert(name, labels);
        self.expect(';')
    }

    /// An index past the end of the table traps.
    pub(super) fn indexed_branch(
        &mut self,
        Instruction { loc, guard, operands, .. }: Instruction<'t>,
    ) -> Result<()> {
        let [index, Operand::Name(table)] = &operands[..] else {
            bail!(loc, "'brx.idx' takes an index and a table")
        };
        let Some(labels) = self.jump_tables.get(table).cloned() else {
            bail!(loc, "no .branchtargets before this is called '{table}'")
        };
        self.table_branches += labels.len();
        ensure!(
            self.table_branches <= MOST_TABLE_BRANCHES,
            loc,
            "this PTX branches through tables to more labels than the limit of {MOST_TABLE_BRANCHES}"
        );
        if let Some(guard) = guard {
            let skip = self.push(loc, Some(Operand::Not(Box::new(guard))), "bra", Vec::new());
            self.body.instructions[skip].target = Some(skip + 2 * labels.len() + 2);
        }
        let is_chosen = Operand::Register(self.body.registers.len());
        self.body.registers.push(Type::I1);
        for (label, number) in labels.into_iter().zip(0..) {
            self.push(loc, None, "setp.eq.u32", vec![is_chosen.clone(), index.clone(), Operand::Int(number)]);
            let branch = self.push(loc, Some(is_chosen.clone()), "bra", Vec::new());
            self.scopes.last_mut().into_iter().for_each(|scope| scope.branches.push((branch, label)));
        }
        self.push(loc, None, "trap", Vec::new());
        Ok(())
    }

    /// Gives the position of the new statement.
    fn push(
        &mut self,
        loc: Loc,
        guard: Option<Operand<'t>>,
        name: &'t str,
        operands: Vec<Operand<'t>>,
    ) -> usize {
        self.body.instructions.push(Instruction { loc, guard, name, operands, target: None });
        self.body.instructions.len() - 1
    }
}
