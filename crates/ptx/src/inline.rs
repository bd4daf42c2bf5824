//! A fragment of PTX in `llvm.inline_asm`. Its operands are registers called `$0`, `$1` and so on.

use lowtide_ir::{Builder, ByteSlice, Result, Type, ValueId, ensure};
use lowtide_targets::llvm;
use rustc_hash::FxHashMap;

use crate::emit::Emitter;
use crate::flow;
use crate::lex::Token;
use crate::parse::{Home, Parser};

/// Emits what `op` does at the builder's place, and gives its result. `operands` stand for the op's.
pub fn expand(b: &mut Builder<'_>, op: llvm::InlineAsm<'_>, operands: &[ValueId]) -> Result<Option<ValueId>> {
    let cx = b.cx;
    let result = op.results().get(0).map(|result| result.ty());
    let structure = result.and_then(|ty| llvm::as_struct(cx, ty));
    let outputs: Vec<Type> =
        structure.map_or(result.into_iter().collect(), |structure| structure.fields.into());
    let constraints = cx[op.constraints()].to_str_lossy();
    let constraints: Vec<_> = constraints
        .split(',')
        .filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'))
        .collect();
    let count = outputs.len() + operands.len();
    ensure!(
        constraints.len() == count,
        op,
        "has {} constraints for {count} results and operands",
        constraints.len()
    );

    // Braces make labels local, so they need no number of their own.
    let text = cx[op.text()].to_str_lossy().replace("${:uid}", "0").replace("$$", "$");
    let names: Vec<_> = (0..count).map(|number| format!("${number}")).collect();
    let mut parser = Parser::new(cx, &text, Home::Inline(op.loc()));
    parser.begin();
    let types = outputs.iter().copied().chain(operands.iter().map(|&operand| b.type_of(operand)));
    let mut registers = Vec::new();
    for ((name, constraint), ty) in names.iter().zip(&constraints).zip(types) {
        let is_scalar = llvm::as_struct(cx, ty).is_none() && llvm::as_array(cx, ty).is_none();
        ensure!(is_scalar, op, "has '{}', which no PTX register holds", ty.show(cx));
        registers.push(match constraint.parse::<usize>().ok().and_then(|tied| registers.get(tied)) {
            Some(&tied) => parser.alias(name, tied),
            None => parser.declare(name, cx.int_type(width(constraint))),
        });
    }
    let body = parser.body(Token::End)?;
    ensure!(
        body.variables.is_empty(),
        op,
        "declares a variable in memory, which is not supported in inline PTX"
    );

    let symbols = FxHashMap::default();
    let mut values = vec![None; body.registers.len()];
    let (written, read) = registers.split_at(outputs.len());
    read.iter().zip(operands).for_each(|(&register, &operand)| values[register] = Some(operand));
    let mut out = Emitter {
        cx,
        b,
        registers: &body.registers,
        parameters: &body.parameters,
        values,
        symbols: [&symbols; 2],
        may_return: false,
    };
    flow::emit(&mut out, &body.instructions, written)?;
    let values: Vec<_> =
        written.iter().zip(outputs).map(|(&register, ty)| out.value_as(register, ty)).collect();
    let Some(ty) = result.filter(|_| structure.is_some()) else { return Ok(values.first().copied()) };
    let empty = out.zero(ty);
    Ok(Some(
        values
            .into_iter()
            .zip(0..)
            .fold(empty, |whole, (value, index)| llvm::InsertValue::build(out.b, whole, value, &[index])),
    ))
}

fn width(constraint: &str) -> u32 {
    match constraint.trim_start_matches(['=', '&', '+']) {
        "b" => 1,
        "c" | "h" => 16,
        "r" | "f" => 32,
        "q" => 128,
        _ => 64,
    }
}
