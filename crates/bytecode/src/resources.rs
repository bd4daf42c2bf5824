//! Resources: the blobs that `dense_resource<key>` names, and what other tools have stored in the file.

use lowtide_ir::{Attr, Context, ExternalResource, Name, Result, bail, ensure};

use crate::container::{Container, Section};
use crate::cursor::Cursor;

const BLOB: u8 = 0;
const BOOL: u8 = 1;
const STRING: u8 = 2;

/// Gives the blobs to the context, and returns their keys in the order that attributes count them.
pub fn read(
    cx: &Context,
    file: &Container<'_>,
    name: &mut dyn FnMut(&mut Cursor<'_>) -> Result<Name>,
) -> Result<Vec<Name>> {
    let mut keys = Vec::new();
    cx.set_external_resources(Vec::new());
    let Some(mut at) = file.optional_section(Section::ResourceSizes) else { return Ok(keys) };
    let mut values = file.section(Section::Resources)?;
    let mut value_and_kind = |at: &mut Cursor<'_>| Ok((values.take(at.number()?)?, at.byte()?));
    let mut external = Vec::new();
    for _ in 0..at.count()? {
        let owner = name(&mut at)?;
        for _ in 0..at.count()? {
            let key = name(&mut at)?;
            let (mut value, kind) = value_and_kind(&mut at)?;
            let value = match kind {
                BLOB => cx.string(format!("0x{}", hex::encode_upper(blob(&mut value)?))),
                BOOL if value.byte()? == 0 => Attr::FALSE,
                BOOL => Attr::TRUE,
                STRING => cx.string(&cx[name(&mut value)?]),
                _ => bail!(at, "there is no kind of resource with the number {kind}"),
            };
            external.push(ExternalResource { owner, key, value });
        }
    }
    cx.set_external_resources(external);
    while !at.is_empty() {
        let dialect = *at.pick(&file.dialects, "dialect")?;
        for _ in 0..at.count()? {
            let key = name(&mut at)?;
            let (mut value, kind) = value_and_kind(&mut at)?;
            ensure!(dialect == b"builtin" && kind == BLOB, at, "only the builtin dialect has resources");
            keys.push(key);
            // A key may be declared with no blob.
            if !value.is_empty() {
                cx.set_resource(key, blob(&mut value)?.into());
            }
        }
    }
    Ok(keys)
}

/// As text has it: four bytes of alignment, then the data.
fn blob(value: &mut Cursor<'_>) -> Result<Vec<u8>> {
    let alignment = value.small()?;
    let length = value.number()?;
    value.align(alignment.into())?;
    Ok([&alignment.to_le_bytes(), value.take(length)?.rest()].concat())
}
