//! Rules for arith, index, ub, cf, scf and func.

pub mod arith;
mod c_interface;
pub mod cf;
pub mod directed;
pub mod expand;
pub mod func;
pub mod rounding;
pub mod scf;
pub mod small_floats;
