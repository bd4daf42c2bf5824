//! Where the elements of an array lie, in the caller's memory and in the kernel's.

use lowtide_exec::Label;
use lowtide_ir::{DYNAMIC, Dims};

use super::Buffer;

impl Buffer<'_> {
    pub(super) fn sizes(&self) -> Dims {
        self.shape.iter().map(|&size| size as i64).collect()
    }

    pub(super) fn strides(&self) -> Dims {
        filled_strides(&self.sizes(), Dims::from_elem(DYNAMIC, self.shape.len()), self.is_column_major)
    }
}

/// Gives each stride that is left open the least value that keeps the elements apart.
pub fn filled_strides(sizes: &[i64], mut strides: Dims, is_column_major: bool) -> Dims {
    let stated = sizes.iter().zip(&strides).filter(|pair| *pair.1 != DYNAMIC);
    let mut span = stated.fold(1i64, |span, (size, stride)| {
        span.saturating_add((size - 1).max(0).saturating_mul(stride.abs()))
    });
    for step in 0..sizes.len() {
        let dim = if is_column_major { step } else { sizes.len() - 1 - step };
        if strides[dim] == DYNAMIC {
            (strides[dim], span) = (span, span.saturating_mul(sizes[dim]));
        }
    }
    strides
}

type Range = std::ops::Range<usize>;

/// Gives `copy` the bytes of each part of an array, and where `layout` puts them.
pub fn for_each_run(array: &Buffer<'_>, layout: &Label, mut copy: impl FnMut(Range, Range)) {
    let size = array.element.bytes;
    let own = array.strides();
    let count: usize = array.shape.iter().product();
    let run = if own == layout.strides { count.max(1) } else { 1 };
    for first in (0..count).step_by(run) {
        let index = |dim: usize| first as i64 / own[dim] % layout.sizes[dim];
        let at = layout.start
            + (0..own.len()).map(|dim| index(dim) * layout.strides[dim]).sum::<i64>() * size as i64;
        copy(first * size..(first + run) * size, at as usize..at as usize + run * size);
    }
}

/// A row of a vector takes the room of a power of two.
pub fn padded(lanes: &[i64]) -> Dims {
    let mut sizes = Dims::from_slice(lanes);
    if let Some(row) = sizes.last_mut() {
        *row = (*row as u64).next_power_of_two() as i64;
    }
    sizes
}
