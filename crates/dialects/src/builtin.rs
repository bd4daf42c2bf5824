//! The builtin dialect's two ops.

use lowtide_ir::def::*;
use lowtide_ir::{ByteSlice, Result, Traits};
use lowtide_syntax::Dialect;

pub(crate) static DIALECT: Dialect =
    Dialect { name: "builtin", ops: &[OPS], hooks: &[crate::mixed::HOOKS], ..Dialect::EMPTY };

ops! {
    /// Holds functions, globals and other modules.
    Module = "builtin.module" {
        props { sym_name: Maybe(SymbolName), sym_visibility: Maybe(SymbolVisibility) }
        regions { body: One(MODULE_BODY) }
        syntax: "{if sym_name} {sym_name}{end}{attributes} {body}",
        traits: Traits::ISOLATED.union(Traits::SYMBOL).union(Traits::SYMBOL_TABLE).union(Traits::AFFINE_SCOPE),
        default_dialect: "builtin",
        later: &[crate::dlti::AS_PROPERTY],
        verify: attributes_name_their_dialect,
    }

    /// Stands where a converted value meets an op that is not converted yet.
    Cast = "builtin.unrealized_conversion_cast" {
        operands { inputs: Many(ANY) }
        results { outputs: Many(ANY) }
        syntax: "{if inputs} {inputs} : {type inputs}{end} to {type outputs}{attrs}",
        effects: PURE,
        verify: has_a_result,
    }
}

fn attributes_name_their_dialect(op: Module<'_>) -> Result<()> {
    match op.attrs().iter().map(|entry| &op.cx[entry.0]).find(|name| !name.contains_str(".")) {
        Some(name) => {
            bail!(op, "can only have attributes whose names start with a dialect's, unlike '{name}'")
        }
        None => Ok(()),
    }
}

fn has_a_result(op: Cast<'_>) -> Result<()> {
    ensure!(!op.outputs().is_empty(), op, "needs at least one result");
    Ok(())
}
