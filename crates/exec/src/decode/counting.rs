//! The instructions that count for a profile. A run without one gets none of them.

use std::cell::OnceCell;

use lowtide_ir::{Op, Value};
use lowtide_targets::spaces::BUFFER_RESOURCE_SPACE;
use lowtide_targets::{checks, llvm};

use super::decisions::reached_from;
use super::{Decoder, index};
use crate::profile::Touch;
use crate::program::Register;

#[derive(Default)]
pub struct Counting {
    /// Within one instruction that is modelled as several accesses: its bytes, and the kinds of access already counted.
    whole: Option<(u64, [bool; 3])>,
    /// What each lane does in the op that is being decoded: matrix operations, and others.
    work: [u64; 2],
    /// By value. It is found when integer arithmetic first asks.
    is_data: OnceCell<Vec<bool>>,
}

impl Decoder<'_, '_, '_> {
    pub fn is_profiled(&self) -> bool {
        self.loader.settings.profiler.is_some() && !self.is_host
    }

    pub fn count_access(&mut self, touch: Touch, address: Register, size: u64) {
        if !self.is_profiled() {
            return;
        }
        let size = match &mut self.counting.whole {
            Some((whole, seen)) => *whole * u64::from(!std::mem::replace(&mut seen[touch as usize], true)),
            None => size,
        };
        if size > 0 {
            let site = self.site();
            self.emit(move |step| step.count_access(site, touch, address, size));
        }
    }

    /// The first access of each kind in `parts` counts for `size` bytes, and the others for none.
    pub fn as_one_access<T>(&mut self, size: u64, parts: impl FnOnce(&mut Self) -> T) -> T {
        self.counting.whole = Some((size, [false; 3]));
        let outcome = parts(self);
        self.counting.whole = None;
        outcome
    }

    pub fn count_matrix_ops(&mut self, count: usize) {
        self.counting.work[0] += count as u64;
    }

    /// An op that is made of several steps counts as the largest. Integers that only serve as addresses, loop counters
    /// or conditions do not count, since the compiler removes most of those and a checked run adds more.
    pub fn count_arithmetic(&mut self, count: usize, is_float: bool) {
        if self.is_profiled() && (is_float || self.gives_data()) {
            self.counting.work[1] = self.counting.work[1].max(count as u64);
        }
    }

    /// Follows the meaning of each op.
    pub(super) fn count_work(&mut self) {
        if let [matrix, other] = std::mem::take(&mut self.counting.work)
            && matrix + other > 0
            && self.is_profiled()
        {
            let site = self.site();
            self.emit(move |step| step.count_work(site, matrix, other));
        }
    }

    fn gives_data(&self) -> bool {
        let is_data = self.counting.is_data.get_or_init(|| data_values(self.owner));
        self.op.results().iter().any(|result| is_data[index(result)])
    }
}

/// The values that go on to be stored, returned or passed, other than as an address.
fn data_values(function: Op<'_>) -> Vec<bool> {
    let cx = function.cx;
    let space = |value: Value<'_>| llvm::address_space(cx, value.ty().element(cx));
    // What follows a buffer among the operands is the offset in it.
    let is_buffer = |value: Value<'_>| space(value) == Some(BUFFER_RESOURCE_SPACE);
    let has_buffer = |op: &Op<'_>| op.operands().iter().any(is_buffer);
    let takes_data = |op: &Op<'_>| {
        let is_atomic = op.is::<llvm::AtomicRmw>() || op.is::<llvm::CmpXchg>();
        let is_check = checks::ALL.iter().any(|defs| defs.contains(&op.def()));
        (op.results().is_empty() || is_atomic || has_buffer(op)) && op.successors().len() == 0 && !is_check
    };
    let takers = function.children().filter(takes_data);
    let roots = takers.flat_map(|op| op.operands().iter().take_while(|&value| !is_buffer(value))).collect();
    reached_from(function, roots, |op| {
        !has_buffer(op) && op.results().iter().all(|result| space(result).is_none())
    })
}
