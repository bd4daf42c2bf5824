//! Naming a buffer and an element of it, as the source does.

use lowtide_ir::{Context, Diagnostic, Loc};

use crate::memory::{Buffer, Label, Memories, Space, offset_of};

/// An address, with what is known of the allocation that it belongs to.
pub struct Target<'a> {
    cx: &'a Context,
    address: u64,
    pub found: Option<Buffer<'a>>,
}

impl<'a> Target<'a> {
    pub fn new(cx: &'a Context, memories: Memories<'a>, address: u64) -> Self {
        Self { cx, address, found: memories.buffer(address) }
    }

    pub fn offset(&self) -> i64 {
        self.found.map_or(offset_of(self.address), |buffer| buffer.offset)
    }

    fn label(&self) -> Option<&'a Label> {
        self.found?.identity.label.get()
    }

    fn loc(&self) -> Loc {
        let made_at = self.found.map_or(Loc::UNKNOWN, |buffer| buffer.identity.made_at);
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
            Space::Workgroup if self.found.is_some_and(|buffer| buffer.is_dynamic) => {
                "the dynamic workgroup memory"
            }
            Space::Workgroup => "a workgroup buffer",
            Space::Stack => "a private buffer",
            _ => "a buffer",
        })
    }

    /// Such as `%tile[2, 3]`, or `byte 8 of %tile` where there is no such element.
    pub fn element(&self) -> String {
        match self.found.and_then(|buffer| buffer.rank) {
            Some(rank) => format!("{} in the block of rank {rank}", self.element_in_block()),
            None => self.element_in_block(),
        }
    }

    fn element_in_block(&self) -> String {
        let buffer = self.buffer();
        let offset = self.offset();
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
