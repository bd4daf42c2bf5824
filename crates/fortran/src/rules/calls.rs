//! The rule for calls: to device procedures, and to the functions that flang expects a library to have.

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::function::signature_of;
use lowtide_ir::{ByteSlice, Result, Type, Types, bail, ensure};
use lowtide_lower::formula::evaluate;
use lowtide_lower::{Lowering, Outputs, Rule, rules};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::intr;

use super::values::convert;
use super::{intrinsics, runtime};
use crate::{fir, names};

pub static RULES: &[Rule] = rules![fir::Call => call];

fn call(op: fir::Call<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    ensure!(op.values().len() < 2, op, "can have only one result");
    let arguments = out.values(op.arguments());
    let result = out.convert_types(op.values())?.first().copied();
    let Some(callee) = op.callee_name() else {
        return Ok(out.call(None, &arguments, result).into_iter().collect());
    };
    if let Some(signature) = out.symbols.and_then(|symbols| signature_of(symbols.get(callee)?)) {
        let wanted: Types = signature
            .inputs
            .iter()
            .chain(&signature.results)
            .map(|&ty| out.convert_type(ty))
            .collect::<Result<_>>()?;
        let given = arguments.iter().map(|&argument| out.type_of(argument)).chain(result);
        ensure!(
            arguments.len() == signature.inputs.len() && given.eq(wanted),
            op,
            "does not match the function that it calls"
        );
        return Ok(out.call(Some(callee), &arguments, result).into_iter().collect());
    }

    let symbol = &*op.cx[callee].to_str_lossy();
    // `__fmul_rn` and its kin are there to keep a product from being fused with a sum.
    let flags = if symbol.starts_with("__nv_") { FastMath::NONE } else { op.fastmath() };
    let mut value = evaluate(out, flags, &arguments, |arguments| {
        intrinsics::apply(symbol, arguments, result.unwrap_or(Type::NONE))
    })?;
    if value.is_none() {
        value = match names::in_runtime(symbol) {
            Some("ReportFatalUserError") => {
                out.op(&intr::TRAP).emit();
                None
            }
            Some(name) => runtime::call(op, out, name)?,
            None if !symbol.starts_with("__nv_") => {
                bail!(
                    op.loc(),
                    "'{}' has no definition for the device in this file",
                    names::plain(&op.cx[callee])
                )
            }
            None if out.options.chip.is_some_and(|chip| chip.vendor == Vendor::Nvidia) => {
                out.call_external(symbol, &arguments, result)?
            }
            None => bail!(op.loc(), "only NVIDIA's library has '{symbol}'"),
        };
    }
    let converted = |wanted| match value {
        Some(value) => convert(out, value, out.type_of(value), wanted),
        None => bail!(op, "has a result, which '{symbol}' does not give"),
    };
    op.values().types().map(converted).collect()
}
