//! `--verify-diagnostics`. Our wording is not upstream's and we stop at one error, so only lines are compared.

use std::ops::Range;

use lowtide_ir::{Context, Diagnostic, Loc, Result, bail};

const WORD: &str = "expected-error";

/// Checks the outcome of one part of the input. `strict` also refuses an error where none is expected.
pub fn check(cx: &Context, part: Range<usize>, error: Option<Diagnostic>, strict: bool) -> Result<()> {
    let expected = expected_lines(cx, part);
    let line =
        error.as_ref().and_then(|error| Some(i64::from(cx.source.position(error.loc().text_offset(cx)?).0)));
    let is_met = |wanted: &Option<i64>| error.is_some() && (wanted.is_none() || *wanted == line);
    let is_expected = expected.iter().any(|(_, wanted)| is_met(wanted));
    if let Some(error) = error.as_ref().filter(|_| !is_expected && (strict || !expected.is_empty())) {
        bail!(error.loc(), "unexpected error: {}", error.message());
    }
    let Some((comment, _)) = expected.iter().find(|(_, wanted)| !is_met(wanted)) else { return Ok(()) };
    let missing = comment.error("this expected error was not produced");
    Err(match error {
        Some(error) => missing.note_at(error.loc(), "lowtide stops at the first error, which is here"),
        None => missing,
    })
}

/// Each comment, and the line that it means. `@unknown` means any.
fn expected_lines(cx: &Context, part: Range<usize>) -> Vec<(Loc, Option<i64>)> {
    let holds_comment =
        |line: i64| u32::try_from(line).is_ok_and(|line| cx.source.line(line).contains("expected-"));
    let found = cx
        .source
        .text
        .get(part.clone())
        .unwrap_or_default()
        .match_indices(WORD)
        .map(|(at, _)| part.start + at);
    let comment = |at: usize| {
        let own = i64::from(cx.source.position(at as u32).0);
        let rest = cx.source.text[at + WORD.len()..].lines().next()?;
        let place = rest[..rest.find("{{")?].trim_start_matches("-re").trim();
        let line = match place.strip_prefix('@') {
            None if place.is_empty() => Some(own),
            Some("above") => (1..own).rev().find(|&line| !holds_comment(line)),
            Some("below") => (own..).find(|&line| !holds_comment(line)),
            Some("unknown") => None,
            offset => Some(own.checked_add(offset?.parse().ok()?)?),
        };
        Some((Loc::at(at), line))
    };
    found.filter_map(comment).collect()
}
