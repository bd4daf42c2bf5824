//! What the pages of a report and of a profile have in common. Each is one file that loads nothing else.

use std::fmt::{self, Display};

/// Everything that comes from the input goes through this, and only between tags.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
    }
}

/// `style` follows the common one.
pub fn page(name: &str, target: &str, style: &str, body: &str) -> String {
    format!(
        r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{name} on {target}</title>
<style>{common}{style}</style>
<header><h1>{name} <span>on {target}</span></h1><p>lowtide {version}</p></header>
{body}</html>
"#,
        name = Text(name),
        target = Text(target),
        common = include_str!("common.css"),
        version = env!("CARGO_PKG_VERSION"),
    )
}

/// One figure, with a line that explains it.
pub fn tile(label: &str, value: &str, detail: &str) -> String {
    format!("<div class=\"card\"><h2>{label}</h2><b>{value}</b><p>{detail}</p></div>\n")
}
