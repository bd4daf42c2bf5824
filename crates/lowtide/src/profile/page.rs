//! A profile as one page of HTML.

use std::collections::BTreeSet;
use std::fmt::Write;

use lowtide_exec::Counts;

use super::table::{HEADINGS, cells, share, short};
use super::{File, Row, Sums, banks, waste};
use crate::html::{self, Text};

const LISTED_LINES: usize = 12;
/// Of a longer file, only the lines near those with counts are shown.
const WHOLE_FILE_LINES: usize = 400;
const CONTEXT_LINES: u32 = 4;

pub fn of(sums: &Sums) -> String {
    let rows = sums.rows();
    let most_waste = rows.first().map_or(0, |row| waste(&row.costs.counts));
    let files: String = sums.files.iter().enumerate().map(|file| source(file, most_waste)).collect();
    let body = format!(
        "<div class=\"figures\">{}</div>\n<div class=\"panels\">{}{}</div>\n{files}",
        figures(&sums.total()),
        worst_lines(&rows, most_waste),
        worst_access(&rows),
    );
    html::page(&format!("Profile of {}", sums.launches()), &sums.targets(), include_str!("page.css"), &body)
}

fn figures(total: &Counts) -> String {
    let ops = total.matrix_ops + total.other_ops;
    [
        (
            "global memory",
            share(total.requested_bytes, total.moved_bytes),
            format!("of the bytes of {} transactions are used", short(total.transactions)),
        ),
        ("bank conflicts", short(total.bank_conflicts), format!("among {} passes", short(total.bank_passes))),
        ("active lanes", share(total.active_lanes, total.lanes), "in accesses and arithmetic".into()),
        (
            "atomics that meet",
            short(total.atomic_conflicts),
            format!("among {} updates", short(total.atomics)),
        ),
        ("matrix arithmetic", share(total.matrix_ops, ops), format!("of {} operations", short(ops))),
    ]
    .map(|(label, value, detail)| html::tile(label, &value, &detail))
    .concat()
}

/// The attributes that colour a line by its share of the worst one's waste.
fn heat(counts: &Counts, most_waste: u64) -> String {
    match waste(counts) {
        0 => String::new(),
        own => {
            format!(r#" class="wasteful" style="--heat:{:.0}%""#, 8.0 + 32.0 * own as f64 / most_waste as f64)
        }
    }
}

fn link(row: &Row<'_>) -> String {
    format!(r##"<a href="#file{}-{}">{}</a>"##, row.file.0, row.line, Text(&row.place()))
}

fn worst_lines(rows: &[Row<'_>], most_waste: u64) -> String {
    let line = |row: &Row<'_>| {
        let counts = &row.costs.counts;
        let [extra, conflicts, meetings] =
            [counts.extra_transactions, counts.bank_conflicts, counts.atomic_conflicts].map(short);
        let active = share(counts.active_lanes, counts.lanes);
        format!(
            "<tr{}><td>{}<td>{extra}<td>{conflicts}<td>{meetings}<td>{active}\n",
            heat(counts, most_waste),
            link(row)
        )
    };
    format!(
        "<section class=\"card\"><h2>Worst lines <small>These are counts, and not times.</small></h2><table id=\"worst\">\
         <tr><th>line<th>extra transactions<th>bank conflicts<th>atomics that meet<th>active lanes\n{}</table></section>",
        rows.iter().take(LISTED_LINES).map(line).collect::<String>()
    )
}

/// That of the line with the most bank conflicts.
fn worst_access(rows: &[Row<'_>]) -> String {
    let row = rows.iter().rev().max_by_key(|row| row.costs.counts.bank_conflicts);
    let shown = match row.and_then(|row| Some((row, row.costs.worst_access.as_ref()?))) {
        None => "<p>No access has a bank conflict.</p>".into(),
        Some((row, access)) => format!(
            "<p>At {}, each lane {} {} bytes. Each box is a phase, and orange lanes want different words of one bank.</p>{}",
            link(row),
            if access.is_write { "writes" } else { "reads" },
            access.bytes,
            banks::picture(access),
        ),
    };
    format!("<section class=\"card\" id=\"banks\"><h2>Worst access to workgroup memory</h2>{shown}</section>")
}

fn source((number, file): (usize, &File), most_waste: u64) -> String {
    let texts: Vec<_> = file.text.lines().collect();
    let reach = if texts.len() <= WHOLE_FILE_LINES { WHOLE_FILE_LINES as u32 } else { CONTEXT_LINES };
    let near =
        |&line: &u32| line.saturating_sub(reach).max(1)..=line.saturating_add(reach).min(texts.len() as u32);
    let shown: BTreeSet<_> = file.lines.keys().flat_map(near).chain(file.lines.keys().copied()).collect();
    let mut rows = String::new();
    for &line in &shown {
        if line > 1 && !shown.contains(&(line - 1)) {
            rows += "<tr class=\"gap\"><td colspan=\"11\">\n";
        }
        let counts = file.lines.get(&line).map(|costs| &costs.counts);
        let cells = counts
            .map(cells)
            .unwrap_or_default()
            .map(|cell| format!("<td>{}", cell.replace('-', "")))
            .concat();
        let heat = counts.map(|counts| heat(counts, most_waste)).unwrap_or_default();
        let text = Text(texts.get((line as usize).wrapping_sub(1)).unwrap_or(&""));
        let _ = writeln!(
            rows,
            "<tr id=\"file{number}-{line}\"{heat}>{cells}<td class=\"number\">{line}<td class=\"text\">{text}</td>"
        );
    }
    let headings = HEADINGS.map(|heading| format!("<th>{heading}")).concat();
    format!(
        "<section class=\"card source\"><h3>{}</h3><table><thead>{headings}<th><th></thead>\n{rows}</table></section>\n",
        Text(&file.name)
    )
}
