//! The shape of a buffer, for naming its elements.

use lowtide_ir::{Dims, Loc};

/// What an allocation holds.
#[derive(Clone)]
pub struct Label {
    /// Where the source names the buffer.
    pub loc: Loc,
    /// What to call it if the source has no name there.
    pub fallback: Option<String>,
    /// The byte at which the element with the first indices starts.
    pub start: i64,
    pub element_bytes: i64,
    pub sizes: Dims,
    pub strides: Dims,
    /// The first subscripts, in a language that writes `tile(1, 0)`. `fallback` is then the name in its source.
    pub origins: Option<Dims>,
}

impl Label {
    /// For a buffer of no shape, which the source does not name.
    pub fn named(name: String) -> Self {
        Self {
            loc: Loc::UNKNOWN,
            fallback: Some(name),
            start: 0,
            element_bytes: 0,
            sizes: Dims::new(),
            strides: Dims::new(),
            origins: None,
        }
    }

    /// The indices of the element that holds a byte, if one does.
    pub(crate) fn indices(&self, offset: i64) -> Option<Dims> {
        let mut left = (offset - self.start).checked_div_euclid(self.element_bytes)?;
        let mut indices = self.sizes.clone();
        let mut dims: Vec<_> = (0..self.sizes.len()).collect();
        dims.sort_by_key(|&dim| std::cmp::Reverse(self.strides[dim]));
        for dim in dims {
            indices[dim] = if self.sizes[dim] > 1 { left.checked_div(self.strides[dim])? } else { 0 };
            left -= indices[dim] * self.strides[dim];
        }
        let is_inside = indices.iter().zip(&self.sizes).all(|(index, &size)| (0..size).contains(index));
        (left == 0 && is_inside).then_some(indices)
    }
}
