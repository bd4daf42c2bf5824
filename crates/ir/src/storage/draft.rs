//! Writing a body in buffers that the thread reuses, and then copying it to ones of the exact size.
//!
//! Growing every function's arenas from nothing would copy them several times, and leave a third unused.

use std::cell::RefCell;
use std::mem::take;

use super::Body;

/// The buffers of a body with more ops or operands than this are not kept.
const LARGEST_KEPT: usize = 1 << 15;

thread_local! {
    static SPARE: RefCell<Vec<Body>> = const { RefCell::new(Vec::new()) };
}

impl Body {
    /// An empty body. Call [`Self::compacted`] once it is written.
    pub fn draft() -> Self {
        SPARE.with_borrow_mut(Vec::pop).unwrap_or_default()
    }

    pub fn compacted(mut self) -> Self {
        if self.ops.len().max(self.value_pool.len()) > LARGEST_KEPT {
            return self;
        }
        let exact = Self {
            ops: self.ops.clone(),
            values: self.values.clone(),
            blocks: self.blocks.values_mut().map(take).collect(),
            regions: self.regions.clone(),
            extras: self.extras.values_mut().map(take).collect(),
            value_pool: self.value_pool.clone(),
            prop_pool: self.prop_pool.clone(),
        };
        self.ops.clear();
        self.values.clear();
        self.blocks.clear();
        self.regions.clear();
        self.extras.clear();
        self.value_pool.clear();
        self.prop_pool.clear();
        SPARE.with_borrow_mut(|spare| spare.push(self));
        exact
    }
}
