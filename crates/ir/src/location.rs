//! Where an op comes from: its place in the input text, and the `loc(...)` written on it.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{Attr, AttrData, Context, Name, OpDef};

/// Most ops have only an offset, so parsing them interns nothing.
#[derive(Clone, Copy, Debug)]
pub struct Loc {
    offset: u32,
    /// A location attribute that stands in for the offset wherever locations are printed.
    pub written: Option<Attr>,
    /// The op that was first made here. Those that it is lowered to inherit this with the rest.
    pub source_op: Option<&'static OpDef>,
}

/// Locations are equal if they are the same place.
impl PartialEq for Loc {
    fn eq(&self, other: &Self) -> bool {
        self.offset == other.offset && self.written == other.written
    }
}

impl Eq for Loc {}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Location {
    Unknown,
    /// `end` is the last line and column of a range.
    File {
        start: FilePosition,
        end: Option<(u32, u32)>,
    },
    Named {
        name: Name,
        child: Option<Attr>,
    },
    CallSite {
        callee: Attr,
        caller: Attr,
    },
    Fused {
        parts: SmallVec<[Attr; 4]>,
        metadata: Option<Attr>,
    },
    /// An alias that is defined further down. None outlives the parser.
    Forward(Name),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct FilePosition {
    pub file: Name,
    pub line: u32,
    pub column: u32,
}

impl Loc {
    pub const UNKNOWN: Loc = Loc { offset: u32::MAX, written: None, source_op: None };

    #[inline]
    pub fn at(offset: usize) -> Self {
        Self { offset: offset as u32, ..Self::UNKNOWN }
    }

    #[inline]
    pub fn offset(self) -> Option<u32> {
        (self.offset != u32::MAX).then_some(self.offset)
    }

    /// The offset, if it is one into text. One into bytecode has no line to name or to quote.
    pub fn text_offset(self, cx: &Context) -> Option<u32> {
        self.offset().filter(|_| !cx.source.is_bytecode())
    }

    /// Equal for equal places, also where they have only a written location. It varies from run to run.
    pub fn identity(self) -> u64 {
        let written = self.written.filter(|_| self.offset().is_none()).map_or(0, |written| written.0.get());
        u64::from(written) << 32 | u64::from(self.offset)
    }

    /// The file, line and column that its written location names. Of inlined calls it is the innermost in the file of
    /// the outermost, since the others are likely to be in the front end's own library.
    pub fn origin(self, cx: &Context) -> Option<(String, u32, u32)> {
        let mut frames = Vec::new();
        let mut pending = vec![self.written?];
        let mut seen = FxHashSet::default();
        while let Some(attr) = pending.pop() {
            match attr.as_location(cx).filter(|_| seen.insert(attr)) {
                Some(Location::CallSite { callee, caller }) => pending.extend([caller, callee]),
                Some(Location::Named { child, .. }) => pending.extend(child),
                Some(Location::Fused { parts, .. }) if parts.len() == 1 => pending.push(parts[0]),
                Some(_) => {
                    frames.extend(self.with_written(attr).file_position(cx).filter(|frame| frame.line > 0))
                }
                None => {}
            }
        }
        let file = frames.last()?.file;
        let origin = frames.iter().find(|frame| frame.file == file)?;
        Some((cx[file].to_string(), origin.line, origin.column))
    }

    pub fn with_written(self, written: Attr) -> Self {
        Self { written: Some(written), ..self }
    }

    pub fn to_attr(self, cx: &Context) -> Attr {
        self.written.unwrap_or_else(|| cx.file_location(self.file_position(cx)))
    }

    /// The first file, line and column inside the location.
    pub fn file_position(self, cx: &Context) -> Option<FilePosition> {
        let Some(written) = self.written else {
            let (line, column) = cx.source.position(self.text_offset(cx)?);
            return Some(FilePosition { file: cx.name(&cx.source.name), line, column });
        };
        // Aliases let locations share parts, so a plain walk could take exponential time.
        let mut pending = vec![written];
        let mut seen = FxHashSet::default();
        while let Some(attr) = pending.pop() {
            match attr.as_location(cx).filter(|_| seen.insert(attr)) {
                Some(Location::File { start, .. }) => return Some(*start),
                Some(Location::Named { child, .. }) => pending.extend(child),
                Some(Location::CallSite { callee, caller }) => pending.extend([caller, callee]),
                Some(Location::Fused { parts, .. }) => pending.extend(parts.iter().rev()),
                _ => {}
            }
        }
        None
    }

    /// What the input calls the value or symbol that it defines here: its name in the text, if the context
    /// [keeps names](Context::keep_names), or else the name in its written location.
    pub fn name(self, cx: &Context) -> Option<Name> {
        cx.kept_name(self).or_else(|| match self.written?.as_location(cx)? {
            Location::Named { name, .. } => Some(*name),
            _ => None,
        })
    }

    /// The location without names, call sites and debug scopes, which mean nothing outside their function.
    pub fn file_only(self, cx: &Context) -> Self {
        Self { written: self.written.map(|_| cx.file_location(self.file_position(cx))), ..self }
    }
}

impl Context {
    pub fn location(&self, location: Location) -> Attr {
        self.attr(AttrData::Location(location))
    }

    fn file_location(&self, position: Option<FilePosition>) -> Attr {
        position.map_or(Attr::UNKNOWN_LOCATION, |start| self.location(Location::File { start, end: None }))
    }
}
