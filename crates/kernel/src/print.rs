//! The kernel IR as text, for people to read. Nothing parses it.

use std::fmt::Write;

use lowtide_ir::ByteSlice;
use lowtide_targets::llvm::Ordering;

use crate::{Access, Body, Function, Op, RegionId, Rounding, Ty, Value};

struct Printer<'f> {
    function: &'f Function<'f>,
    body: &'f Body,
    text: String,
}

pub fn print(function: &Function<'_>) -> String {
    let cx = function.op.cx;
    let name = function.op.symbol_name().map(|name| &cx[name]).unwrap_or_default();
    let kind = if function.is_kernel { "kernel" } else { "function" };
    let mut printer = Printer { function, body: &function.body, text: format!("{kind} {name:?} {{\n") };
    printer.region(Body::ENTRY, 1);
    printer.text + "}\n"
}

fn lower(word: impl std::fmt::Debug) -> String {
    format!("{word:?}").to_lowercase()
}

fn access(access: &Access) -> String {
    let mut text = format!(".{}", lower(access.space));
    let flags = [
        (access.is_volatile, ".volatile"),
        (access.is_nontemporal, ".nontemporal"),
        (access.is_invariant, ".invariant"),
    ];
    text.extend(flags.iter().filter(|flag| flag.0).map(|flag| flag.1));
    if access.ordering != Ordering::NotAtomic {
        let _ = write!(text, ".{}.{}", access.ordering.word(), lower(access.reach));
    }
    format!("{text} {}x{} align {} offset {}", access.count, access.unit, access.alignment, access.offset)
}

impl Printer<'_> {
    fn value(&self, value: Value) -> String {
        match (self.body.signed_constant(value), self.body.op(value)) {
            (Some(number), Op::Constant(Ty::B1)) => (number != 0).to_string(),
            (Some(number @ -4096..=4096), _) => number.to_string(),
            (Some(_), _) => format!("{:#x}", self.body.constant(value).unwrap_or(0)),
            (_, Op::Undefined(_)) => "undefined".into(),
            _ => value.to_string(),
        }
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn definitions(&self, values: impl Iterator<Item = Value>) -> String {
        values.map(|value| format!("{value}: {}", lower(self.body.ty(value)))).collect::<Vec<_>>().join(", ")
    }

    fn opcode(&self, value: Value) -> String {
        let cx = self.function.op.cx;
        let body = self.body;
        let way = |rounding| {
            if rounding == Rounding::Nearest { String::new() } else { format!(".{}", lower(rounding)) }
        };
        let signed = |is_signed| if is_signed { "s" } else { "u" };
        match body.op(value) {
            Op::Argument(_) => {
                let argument = self.function.arguments[body.number(value)];
                format!("argument {} at {}", argument.parameter, argument.offset)
            }
            Op::Symbol(_) => {
                format!("symbol {:?}", cx[self.function.symbols[body.number(value)].sym_name()].as_bstr())
            }
            op @ (Op::Parameter | Op::Slot | Op::Table) => format!("{} {}", lower(op), body.number(value)),
            Op::Int(operation) => lower(operation),
            Op::MulHigh { is_signed } => format!("mulhigh{}", signed(is_signed)),
            Op::Extend { is_signed } => format!("extend{}", signed(is_signed)),
            Op::Compare(predicate) => predicate.word().into(),
            Op::Bits(operation) => lower(operation),
            Op::Float(math, format, rounding) => {
                format!("{}.{}{}", lower(math), lower(format), way(rounding))
            }
            Op::FloatCompare(predicate, format) => format!("{}.{}", predicate.word(), lower(format)),
            Op::Convert { from, to, rounding } => {
                format!("{}.to.{}{}", lower(from), lower(to), way(rounding))
            }
            Op::Atomic(operation, _) => format!("atomic.{}{}", lower(operation), access(body.access(value))),
            op if op.has_access() => lower(op) + &access(body.access(value)),
            Op::Call => format!("call {:?}", cx[self.function.callees[body.number(value)].name].as_bstr()),
            op @ (Op::If | Op::Loop | Op::Block | Op::Break | Op::Continue) => {
                format!("{} {}", lower(op), body.scope_of(value))
            }
            op => lower(op),
        }
    }

    fn region(&mut self, region: RegionId, depth: usize) {
        let body = self.body;
        let indent = "  ".repeat(depth);
        for &value in body.region(region) {
            let scope = body.op(value).opens_scope().then(|| body.scope(body.scope_of(value)));
            let defined = match scope {
                Some(scope) => self.definitions(scope.results.iter().copied()),
                None => self.definitions(body.results(value)),
            };
            let equals = if defined.is_empty() { "" } else { " = " };
            let line = format!(
                "{indent}{defined}{equals}{} {}",
                self.opcode(value),
                self.list(body.operands(value))
            );
            self.text += line.trim_end();
            if let Some(scope) = scope {
                if !scope.carried.is_empty() {
                    self.text += &format!(" as {}", self.definitions(scope.carried.iter().copied()));
                }
                for (&inner, opening) in scope.regions.iter().zip([" {\n", " else {\n"]) {
                    self.text += opening;
                    self.region(inner, depth + 1);
                    let _ = write!(self.text, "{indent}}}");
                }
            }
            self.text.push('\n');
        }
    }
}
