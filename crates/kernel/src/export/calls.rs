//! Calls, and the words that their operands and results are made of.

use lowtide_ir::{Type, ValueId};
use lowtide_targets::llvm::{self};

use super::Exporter;
use crate::import::{members, word_widths};
use crate::{CalleeKind, Value};

impl Exporter<'_> {
    pub(super) fn call(&mut self, value: Value) {
        let body = &self.function.body;
        let callee = &self.function.callees[body.number(value)];
        let mut words = body.operands(value).iter().copied();
        let mut argument = |&ty: &Type| match words.clone().next().and_then(|word| body.signed_constant(word))
        {
            // The executor wants an immediate as one constant.
            Some(number) if ty.int_width(self.b.cx).is_some_and(|bits| bits <= 64) => {
                (words.next(), self.int(ty, number)).1
            }
            _ => self.argument(ty, &mut words),
        };
        let arguments: Vec<_> = callee.parameters.iter().map(&mut argument).collect();
        let call = match callee.kind {
            CalleeKind::External => llvm::Call::build(&mut self.b, callee.name, &arguments),
            CalleeKind::Intrinsic => self
                .b
                .op(llvm::CallIntrinsic::def())
                .operands(&arguments)
                .set(llvm::CallIntrinsic::SLOT.intrinsic, callee.name),
            CalleeKind::Assembly { constraints, is_volatile } => {
                let slot = llvm::InlineAsm::SLOT;
                let assembly =
                    self.b.op(llvm::InlineAsm::def()).operands(&arguments).set(slot.text, callee.name);
                assembly.set(slot.constraints, constraints).set(slot.has_side_effects, is_volatile)
            }
        };
        let call = call.finish(callee.result.as_slice());
        if let Some(&result) = self.b.body.results(call).first() {
            self.result(result, &mut body.results(value));
        }
    }

    pub(super) fn join(
        &mut self,
        ty: Type,
        words: &mut dyn Iterator<Item = Value>,
        widths: &[u32],
    ) -> ValueId {
        let all = self.b.cx.int_type(widths.iter().sum());
        let mut whole = self.int(all, 0);
        let mut start = 0;
        for (&width, word) in widths.iter().zip(words) {
            let word = self.get_as(word, self.b.cx.int_type(width));
            let word = self.cast(word, all);
            let placed = self.by(&llvm::SHL, word, start);
            whole = self.op(&llvm::OR, &[whole, placed], all);
            start += i64::from(width);
        }
        self.cast(whole, ty)
    }

    pub(super) fn split(&mut self, value: ValueId, words: &mut dyn Iterator<Item = Value>, widths: &[u32]) {
        let whole = self.cast(value, self.b.cx.int_type(widths.iter().sum()));
        let mut start = 0;
        for (&width, word) in widths.iter().zip(words) {
            let shifted = self.by(&llvm::LSHR, whole, start);
            let part = self.cast(shifted, self.b.cx.int_type(width));
            self.set(word, part);
            start += i64::from(width);
        }
    }

    fn widths(&self, ty: Type) -> Vec<u32> {
        word_widths(self.b.cx, ty, &self.layout, self.function.chip.vendor).unwrap_or_default().to_vec()
    }

    fn argument(&mut self, ty: Type, words: &mut dyn Iterator<Item = Value>) -> ValueId {
        let Some(members) = members(self.b.cx, ty) else { return self.join(ty, words, &self.widths(ty)) };
        let empty = self.op(&llvm::POISON, &[], ty);
        members.zip(0..).fold(empty, |whole, (member, index)| {
            let member = self.argument(member, words);
            llvm::InsertValue::build(&mut self.b, whole, member, &[index])
        })
    }

    fn result(&mut self, value: ValueId, words: &mut dyn Iterator<Item = Value>) {
        let ty = self.b.type_of(value);
        let Some(members) = members(self.b.cx, ty) else { return self.split(value, words, &self.widths(ty)) };
        for index in 0..members.count() as i64 {
            let member = llvm::ExtractValue::build(&mut self.b, value, &[index]);
            self.result(member, words);
        }
    }
}
