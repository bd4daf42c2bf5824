//! Naming a buffer and an element of it, as the source does.

use lowtide_ir::{Context, Diagnostic, Dims, Loc};

use crate::memory::{Allocation, Memories, Space, index_of, offset_of};
use crate::program::DYNAMIC_VARIABLE;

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
    /// The indices of the element that holds a byte, if one does.
    fn indices(&self, offset: i64) -> Option<Dims> {
        let mut left = (offset - self.start).checked_div_euclid(self.element_bytes)?;
        let (mut indices, mut dims): (Dims, Vec<_>) = (self.sizes.clone(), (0..self.sizes.len()).collect());
        dims.sort_by_key(|&dim| std::cmp::Reverse(self.strides[dim]));
        for dim in dims {
            indices[dim] = if self.sizes[dim] > 1 { left.checked_div(self.strides[dim])? } else { 0 };
            left -= indices[dim] * self.strides[dim];
        }
        let is_inside = indices.iter().zip(&self.sizes).all(|(index, &size)| (0..size).contains(index));
        (left == 0 && is_inside).then_some(indices)
    }
}

/// An address, with what is known of the allocation that it belongs to.
pub struct Target<'a> {
    cx: &'a Context,
    address: u64,
    pub allocation: Option<&'a Allocation>,
}

impl<'a> Target<'a> {
    pub fn new(cx: &'a Context, memories: Memories<'a>, address: u64) -> Self {
        let is_null = Space::of(address) == Space::Global && index_of(address) == 0;
        Self { cx, address, allocation: memories.allocation(address).filter(|_| !is_null) }
    }

    fn label(&self) -> Option<&'a Label> {
        self.allocation?.label.get()
    }

    fn loc(&self) -> Loc {
        let made_at = self.allocation.map_or(Loc::UNKNOWN, |allocation| allocation.made_at);
        self.label().map_or(made_at, |label| label.loc)
    }

    fn name(&self) -> Option<&'a str> {
        let name =
            self.loc().name(self.cx).filter(|_| self.label().is_none_or(|label| label.origins.is_none()));
        name.and_then(|name| str::from_utf8(&self.cx[name]).ok())
            .or_else(|| self.label()?.fallback.as_deref())
    }

    pub fn buffer(&self) -> &'a str {
        self.name().unwrap_or(match Space::of(self.address) {
            Space::Workgroup if index_of(self.address) == DYNAMIC_VARIABLE => "the dynamic workgroup memory",
            Space::Workgroup => "a workgroup buffer",
            Space::Stack => "a private buffer",
            _ => "a buffer",
        })
    }

    /// Such as `%tile[2, 3]`, or `byte 8 of %tile` where there is no such element.
    pub fn element(&self) -> String {
        let (buffer, offset) = (self.buffer(), offset_of(self.address));
        match self.label().and_then(|label| label.indices(offset)) {
            Some(indices) if let Some(origins) = self.label().and_then(|label| label.origins.as_ref()) => {
                let subscripts: Vec<_> = indices
                    .iter()
                    .zip(origins)
                    .map(|(index, origin)| index.wrapping_add(*origin).to_string())
                    .collect();
                if subscripts.is_empty() {
                    buffer.into()
                } else {
                    format!("{buffer}({})", subscripts.join(", "))
                }
            }
            Some(indices) if buffer.starts_with(['%', '@']) => format!("{buffer}{indices:?}"),
            Some(indices) => format!("element {indices:?} of {buffer}"),
            None => format!("byte {offset} of {buffer}"),
        }
    }

    /// Adds a note that shows the buffer.
    pub fn shown_in(&self, diagnostic: Diagnostic) -> Diagnostic {
        match self.loc() {
            loc if loc.text_offset(self.cx).is_none() && loc.origin(self.cx).is_none()
                || loc == diagnostic.loc() =>
            {
                diagnostic
            }
            loc => diagnostic.note_at(loc, format_args!("{} is declared here", self.buffer())),
        }
    }
}
