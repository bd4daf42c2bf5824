//! What `#rocdl.target` and `#nvvm.target` share.

use lowtide_ir::{Attr, AttrDef, Result, ensure};
use lowtide_syntax::Parser;

/// Reads a target, and leaves out each string that has its default.
pub(crate) fn parse(p: &mut Parser<'_>, def: &'static AttrDef, defaults: &[(&str, &str)]) -> Result<Attr> {
    let cx = p.cx;
    let loc = p.loc();
    let mut values = p.record(def)?.as_dialect(cx, def).unwrap_or_default().to_vec();
    for (field, value) in def.fields.iter().zip(&mut values) {
        let label = field.label;
        let text = value.and_then(|value| value.as_str(cx));
        let is_valid = match (label, text) {
            ("O", _) => value.and_then(|level| level.as_int(cx)).is_none_or(|level| (0..=3).contains(&level)),
            ("triple" | "chip", Some(text)) => !text.is_empty(),
            ("abi", Some(text)) => ["400", "500", "600"].iter().any(|known| text == known),
            _ => true,
        };
        ensure!(is_valid, loc, "#{} cannot have this value for '{label}'", def.name);
        if defaults.iter().any(|default| default.0 == label && text.is_some_and(|text| text == default.1)) {
            *value = None;
        }
    }
    Ok(cx.dialect_attr(def, &values))
}
