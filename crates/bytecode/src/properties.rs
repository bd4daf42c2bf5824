//! An op's properties, which are stored without their names in an order that follows from its definition.

use lowtide_ir::def::Presence;
use lowtide_ir::{Attr, OpDef, Result, Slot, Type, bail, ensure};

use crate::container::since;
use crate::cursor::Cursor;
use crate::tables::Tables;

/// One stored property.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub label: &'static str,
    pub stored: Stored,
    /// `None` if the definition keeps nothing of it.
    slot: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stored {
    /// An index into the attributes.
    Required,
    /// The same, with a flag for whether it is there.
    Optional,
    /// A plain number, which we keep as an `i32`.
    Flags,
    /// A byte, which we keep as a unit attribute.
    Bool,
    /// The sizes of this many operand groups.
    Segments(usize),
}

/// What a definition cannot tell: the start of an op's name, a label, and how that is stored.
const EXCEPTIONS: &[(&str, &str, Stored)] = &[
    // These are native properties in MLIR, not attributes.
    ("llvm.", "overflowFlags", Stored::Flags),
    ("llvm.getelementptr", "noWrapFlags", Stored::Flags),
    ("affine.linearize_index", "disjoint", Stored::Bool),
    // We give this a default, since text from before operand bundles lacks it.
    ("llvm.", "op_bundle_sizes", Stored::Required),
];

/// Required properties that we drop, since they repeat another.
const REPEATS: &[(&str, &str)] = &[("fir.global", "symref")];

/// The properties of an op in the order that a container of this version has them.
pub fn layout(def: &OpDef, version: u64) -> Vec<Field> {
    let is_stored = |slot: Slot| !def.loose_props.contains(&slot) && !def.later_props.contains(&slot);
    let props = def.props.iter().enumerate().filter(|(slot, _)| is_stored(Slot::Prop(*slot as u8)));
    let mut fields = Vec::new();
    for (slot, prop) in props {
        let exception =
            EXCEPTIONS.iter().find(|(start, label, _)| *label == prop.label && def.name.starts_with(start));
        let usual = if matches!(prop.presence, Presence::One) { Stored::Required } else { Stored::Optional };
        fields.push(Field {
            label: prop.label,
            stored: exception.map_or(usual, |row| row.2),
            slot: Some(slot),
        });
    }
    let repeats = REPEATS.iter().filter(|(name, _)| *name == def.name);
    fields.extend(repeats.map(|&(_, label)| Field { label, stored: Stored::Required, slot: None }));
    if def.was_segmented() {
        let groups = def.segments_in_22(&vec![0; def.operands.len()]).unwrap_or_default().len();
        fields.push(Field { label: "operandSegmentSizes", stored: Stored::Segments(groups), slot: None });
    }
    let rank = |field: &Field| match field.stored {
        Stored::Flags | Stored::Bool => 1,
        Stored::Segments(_) if version >= since::SPARSE_SEGMENTS => 2,
        _ => 0,
    };
    fields.sort_by_key(|field| (rank(field), field.label));
    fields
}

impl Tables<'_> {
    pub fn properties(
        &mut self,
        mut at: Cursor<'_>,
        (fields, version): (&[Field], u64),
        props: &mut [Option<Attr>],
        segments: &mut Vec<u32>,
    ) -> Result<()> {
        for field in fields {
            let value = match field.stored {
                Stored::Required => Some(self.attr(&mut at)?),
                Stored::Optional => self.optional_attr(&mut at)?,
                Stored::Flags => Some(self.cx.int(Type::I32, i64::from(at.small()?))),
                Stored::Bool => at.bool()?.then_some(Attr::UNIT),
                Stored::Segments(groups) => {
                    segments.resize(groups, 0);
                    match version >= since::SPARSE_SEGMENTS {
                        true => sparse_segments(&mut at, segments)?,
                        false => self.dense_segments(&mut at, segments)?,
                    }
                    None
                }
            };
            if let Some(slot) = field.slot {
                props[slot] = value;
            }
        }
        at.finish("an op's list of properties")
    }

    fn dense_segments(&mut self, at: &mut Cursor<'_>, segments: &mut [u32]) -> Result<()> {
        let sizes = self.attr(at)?.as_dense_array(self.cx, Type::I32);
        let Some(sizes) = sizes.filter(|sizes| sizes.len() <= segments.len()) else {
            bail!(at, "expected the sizes of operand groups")
        };
        segments.iter_mut().zip(sizes).for_each(|(segment, &size)| *segment = size as u32);
        Ok(())
    }
}

/// Either the first few sizes, or those that are not 0 with their positions in their low bits.
fn sparse_segments(at: &mut Cursor<'_>, segments: &mut [u32]) -> Result<()> {
    let (count, is_sparse) = at.flagged()?;
    let position_bits = if is_sparse && count > 0 { at.number()? } else { 0 };
    ensure!(count <= segments.len() as u64 && position_bits <= 8, at, "an op has too many operand groups");
    for next in 0..count {
        let packed = at.number()?;
        let position = if is_sparse { packed & ((1 << position_bits) - 1) } else { next };
        at.entry(segments, position, "operand group")?;
        segments[position as usize] = u32::try_from(packed >> position_bits).unwrap_or(u32::MAX);
    }
    Ok(())
}
