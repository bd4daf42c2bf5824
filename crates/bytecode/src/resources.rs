//! Resources: the blobs that `dense_resource<key>` names. As in text, external ones are read and dropped.

use lowtide_ir::{Context, Name, Result, ensure};

use crate::container::{Container, Section};
use crate::cursor::Cursor;

const BLOB: u8 = 0;

/// Gives the blobs to the context, and returns their keys in the order that attributes count them.
pub fn read(
    cx: &Context,
    file: &Container<'_>,
    name: &mut dyn FnMut(&mut Cursor<'_>) -> Result<Name>,
) -> Result<Vec<Name>> {
    let mut keys = Vec::new();
    let Some(mut at) = file.optional_section(Section::ResourceSizes) else { return Ok(keys) };
    let mut values = file.section(Section::Resources)?;
    let mut resource = |at: &mut Cursor<'_>| Ok((name(at)?, values.take(at.number()?)?, at.byte()?));
    for _ in 0..at.count()? {
        at.pick(&file.strings, "string")?;
        at.list::<_, ()>(|at| resource(at).map(drop))?;
    }
    while !at.is_empty() {
        let dialect = *at.pick(&file.dialects, "dialect")?;
        for _ in 0..at.count()? {
            let (key, mut value, kind) = resource(&mut at)?;
            ensure!(dialect == b"builtin" && kind == BLOB, at, "only the builtin dialect has resources");
            keys.push(key);
            // A key may be declared with no blob.
            if !value.is_empty() {
                let alignment = value.small()?;
                let length = value.number()?;
                value.align(alignment.into())?;
                cx.set_resource(key, [&alignment.to_le_bytes(), value.take(length)?.rest()].concat().into());
            }
        }
    }
    Ok(keys)
}
