//! How releases after MLIR 22 spell an op. The parser takes whichever spelling is there, and stores the same op.

use smallvec::SmallVec;

use super::{Arity, OpDef, PropKind, Slot, Traits};
use crate::{Attr, Context};

#[derive(Clone, Copy)]
pub enum Later {
    /// MLIR 22 has no such op.
    New,
    /// Another name of the op.
    Name(&'static str),
    /// Another template, which is read but never printed. The op must have no regions.
    Syntax(&'static str),
    /// The later label of a property, then its label here or the name of a discardable attribute.
    Label(&'static str, &'static str),
    /// A property that stands for any number of our properties or attributes, which the function gives by their
    /// labels. It gives `None` for a value that it cannot take. This comes before a property of the same label.
    Converted(&'static str, &'static PropKind, Conversion),
    /// A property that stands for a constant operand at this position. List them by rising position.
    Immediate(&'static str, u8, &'static PropKind),
    /// An optional operand group that MLIR 22 lacks, and so leaves out of `operandSegmentSizes`.
    Operands(Slot),
    /// An optional operand group that later releases lack, and so leave out of `operandSegmentSizes`.
    WithoutOperands(Slot),
    /// An optional result that MLIR 22 lacks. The custom form has it if it names one.
    NamedResult,
}

pub type Conversion = fn(&Context, Attr) -> Option<Vec<(&'static str, Attr)>>;

impl Later {
    /// The label and the kind of a property that the definition does not hold as it is written.
    pub fn foreign_prop(&self) -> Option<(&'static str, &'static PropKind)> {
        match *self {
            Self::Converted(label, kind, _) | Self::Immediate(label, _, kind) => Some((label, kind)),
            _ => None,
        }
    }
}

impl OpDef {
    /// Whether the op came after MLIR 22.
    pub fn is_new(&self) -> bool {
        self.later.iter().any(|later| matches!(later, Later::New))
    }

    fn is_later_group(&self, group: usize) -> bool {
        self.later.iter().any(|later| matches!(later, Later::Operands(slot) if slot.index() == group))
    }

    /// Whether MLIR 22 stores the sizes of the operand groups.
    pub fn was_segmented(&self) -> bool {
        let groups = self.operands.iter().enumerate();
        let variable =
            groups.filter(|&(index, group)| group.arity != Arity::One && !self.is_later_group(index));
        self.has(Traits::SEGMENTED) || variable.count() > 1
    }

    /// The sizes as MLIR 22 writes them, which may be none at all. `None` if the op uses a later group.
    pub fn segments_in_22(&self, sizes: &[u32]) -> Option<SmallVec<[u32; 8]>> {
        let mut kept = SmallVec::new();
        for (group, &size) in sizes.iter().enumerate() {
            match self.is_later_group(group) {
                true if size > 0 => return None,
                false if self.was_segmented() => kept.push(size),
                _ => {}
            }
        }
        Some(kept)
    }

    /// Adds the groups that a release lacks to its sizes for this many operands. Other sizes stay as they are.
    pub fn widen_segments(&self, sizes: &mut Vec<u32>, operands: usize) {
        let groups = self.operands.len();
        if sizes.len() == groups || !self.is_segmented() {
            return;
        }
        for later in self.later {
            if let Later::WithoutOperands(slot) = later
                && sizes.len() + 1 == groups
            {
                return sizes.insert(slot.index(), 0);
            }
        }
        let known = || (0..groups).filter(|&group| !self.is_later_group(group));
        if sizes.is_empty() && !self.was_segmented() {
            let is_single = |group: &usize| self.operands[*group].arity == Arity::One;
            let left = operands.saturating_sub(known().filter(is_single).count());
            sizes.extend(known().map(|group| if is_single(&group) { 1 } else { left as u32 }));
        }
        if sizes.len() == known().count() {
            (0..groups).filter(|&group| self.is_later_group(group)).for_each(|group| sizes.insert(group, 0));
        }
    }
}
