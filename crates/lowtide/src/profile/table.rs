//! A profile for a terminal, and the columns that the page has too.

use std::path::Path;

use lowtide_exec::Counts;

use super::{Row, Sums};

/// The most characters of a line's text that the table shows.
const EXCERPT: usize = 48;

pub const HEADINGS: [&str; 9] =
    ["transactions", "used", "passes", "conflicts", "active", "atomics", "meet", "matrix ops", "other ops"];

/// Such as `1,234`, or `12.3M` for what is longer.
pub fn short(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..1_000_000 => format!("{},{:03}", count / 1000, count % 1000),
        1_000_000..1_000_000_000 => format!("{:.1}M", count as f64 / 1e6),
        _ => format!("{:.1}G", count as f64 / 1e9),
    }
}

/// It is rounded down, so that 100% means all.
pub fn share(part: u64, whole: u64) -> String {
    (100 * u128::from(part)).checked_div(whole.into()).map_or("-".into(), |percent| format!("{percent}%"))
}

/// A line that does not do a thing has a dash there.
pub fn cells(counts: &Counts) -> [String; 9] {
    let among = |count, whole| if whole > 0 { short(count) } else { "-".into() };
    [
        among(counts.transactions, counts.transactions),
        share(counts.requested_bytes, counts.moved_bytes),
        among(counts.bank_passes, counts.bank_passes),
        among(counts.bank_conflicts, counts.bank_passes),
        share(counts.active_lanes, counts.lanes),
        among(counts.atomics, counts.atomics),
        among(counts.atomic_conflicts, counts.atomics),
        among(counts.matrix_ops, counts.matrix_ops),
        among(counts.other_ops, counts.other_ops),
    ]
}

impl Row<'_> {
    /// Such as `gemm.py:12`.
    pub fn place(&self) -> String {
        let name = &self.file.1.name;
        format!(
            "{}:{}",
            Path::new(name).file_name().and_then(|name| name.to_str()).unwrap_or(name),
            self.line
        )
    }
}

/// Control characters from the input must not reach a terminal.
fn printable(text: &str) -> impl Iterator<Item = char> {
    text.trim().chars().map(|c| if c.is_control() { ' ' } else { c })
}

pub fn of(sums: &Sums, most_lines: usize) -> String {
    let rows = sums.rows();
    let mut table = vec![("line".to_owned(), HEADINGS.map(String::from), String::new())];
    for row in rows.iter().take(most_lines) {
        let excerpt = printable(row.text).take(EXCERPT).collect();
        table.push((printable(&row.place()).collect(), cells(&row.costs.counts), excerpt));
    }
    let hidden = rows.len().saturating_sub(most_lines);
    let note = if hidden > 0 { format!("with {hidden} more lines") } else { String::new() };
    table.push(("total".into(), cells(&sums.total()), note));

    let first = table.iter().map(|row| row.0.chars().count()).max().unwrap_or(0);
    let widths: [_; 9] = std::array::from_fn(|at| table.iter().map(|row| row.1[at].len()).max().unwrap_or(0));
    let mut text = format!("profile of {} on {}, worst line first\n", sums.launches(), sums.targets());
    for (place, cells, excerpt) in table {
        let cells: String =
            cells.iter().zip(widths).map(|(cell, width)| format!("  {cell:>width$}")).collect();
        text += format!("{place:<first$}{cells}  {excerpt}").trim_end();
        text.push('\n');
    }
    text
}
