//! Where ops live. [`Body`] stores and edits them, [`Op`] and its kin read them, [`Builder`] makes them.

mod body;
mod builder;
mod clone;
mod draft;
mod edit;
mod op;
mod refs;

pub use body::{BlockId, Body, OpId, RegionId, ValueId};
pub use builder::{Builder, NewOp};
pub use clone::Mapping;
pub use op::Op;
pub use refs::{Block, Origin, Region, Value, Values};

use crate::Context;

/// A whole input: one top-level op, and the body that holds it.
#[derive(Clone)]
pub struct Module {
    pub body: Body,
    pub root: OpId,
}

impl Module {
    pub fn op<'a>(&'a self, cx: &'a Context) -> Op<'a> {
        self.body.op(cx, self.root)
    }
}
