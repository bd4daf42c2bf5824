//! The fir dialect. Ops are checked only as far as reading and lowering them needs, since flang has verified them.

mod arrays;
mod attrs;
mod branches;
mod loops;
mod memory;
mod symbols;
pub mod types;
mod values;

pub use arrays::*;
pub use attrs::Case;
pub use branches::*;
pub use loops::*;
use lowtide_ir::def::*;
use lowtide_ir::{Name, Result, Slot};
use lowtide_syntax::{Dialect, OpState, Parser};
pub use memory::*;
pub use symbols::*;
pub use values::*;

pub static DIALECT: Dialect = Dialect {
    name: "fir",
    ops: &[arrays::OPS, branches::OPS, loops::OPS, memory::OPS, symbols::OPS, values::OPS],
    types: types::SYNTAX,
    enums: attrs::ENUMS,
    attrs: attrs::SYNTAX,
    hooks: &[branches::HOOKS, loops::HOOKS, memory::HOOKS, symbols::HOOKS, values::HOOKS],
    ..Dialect::EMPTY
};

prop_types! {
    /// A string that is written without quotes.
    Word: Name = "a string", Form::Keyword, Str::read, Str::write;
}

const SIMPLE: &str = "{operands}{attrs} : {signature operands results}";

/// One operand, for a hook.
fn operand<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, group: Slot) -> Result<()> {
    p.operand().map(|operand| op.operands_mut(group).push(operand))
}
