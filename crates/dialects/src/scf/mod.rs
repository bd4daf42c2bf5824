//! The scf dialect: loops and conditions that hold their bodies as regions.

mod branches;
mod loops;
mod parallel;

pub use branches::*;
pub use loops::*;
use lowtide_ir::def::*;
use lowtide_ir::{Op, Region};
use lowtide_syntax::{Dialect, Printer, RegionStyle};
pub use parallel::*;

pub(crate) static DIALECT: Dialect = Dialect {
    name: "scf",
    ops: &[branches::OPS, loops::OPS, parallel::OPS],
    hooks: &[branches::HOOKS, loops::HOOKS, parallel::HOOKS],
    ..Dialect::EMPTY
};

const YIELDING: RegionForm = ONE_BLOCK.ending_in(Yield::def);

/// ` {...}`, for a region whose arguments have been named, and whose terminator shows if there are results.
fn print_body<'a>(p: &mut Printer<'a>, op: Op<'a>, body: Region<'a>) {
    p.text(" ");
    p.region(body, RegionStyle { arguments: false, terminators: !op.results().is_empty() });
}
