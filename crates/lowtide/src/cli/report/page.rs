//! The report as one page of HTML that needs no other file.

use lowtide::internal::listing::{Function, Row};
use lowtide::internal::{Text, Unit, page, tile};
use lowtide::{KernelArgument, KernelReport, Source, Target, Vendor};
use rustc_hash::FxHashMap;

use super::{Figure, charts, figures};

pub fn of(source: &Source, target: Target, reports: &[&KernelReport], functions: &[Function]) -> String {
    let by_name: FxHashMap<_, _> = functions.iter().map(|function| (&function.name, function)).collect();
    let section = |(number, report): (usize, &&KernelReport)| {
        kernel(report, target, by_name.get(&report.name).copied(), number == 0)
    };
    let kernels: String = reports.iter().enumerate().map(section).collect();
    let body = format!(
        r#"{kernels}
<section class="card code"><h2>Source <small>Click a line on either side. A number counts a line's instructions.</small></h2><h2>{language}</h2>
<div id="source">{source}</div><div id="assembly">{assembly}</div></section>
<script>{script}</script>"#,
        script = include_str!("page.js"),
        language = if target.vendor() == Vendor::Nvidia { "PTX" } else { "Assembly" },
        source = source_lines(source, functions),
        assembly = functions.iter().map(assembly_lines).collect::<String>(),
    );
    page(source.name(), &target.to_string(), include_str!("page.css"), &body)
}

fn kernel(report: &KernelReport, target: Target, code: Option<&Function>, is_open: bool) -> String {
    let tile = |Figure { label, value, detail }| tile(label, &value, &detail);
    let argument = |KernelArgument { name, offset, size, is_pointer, .. }: &_| {
        format!(
            "<tr><td>{name}{}<td>{offset}<td>{size}\n",
            if *is_pointer { " <small>pointer</small>" } else { "" }
        )
    };
    let warning =
        |warning: &lowtide::Diagnostic| format!("<p class=\"warning\">{}</p>\n", Text(warning.message()));
    let mix = code.map(Function::mix).unwrap_or_default();
    let bar = |&(kind, count): &(&str, usize)| {
        format!("<tr><td>{kind}<td><i style=\"width:{}%\"></i><td>{count}\n", 100 * count / mix[0].1)
    };
    format!(
        r#"<details{open}><summary>{name}</summary>
{warnings}<div class="figures">{tiles}</div>
<div class="panels"><section class="card"><h2>Occupancy of one {unit} <small>The dot is this kernel.</small></h2><div class="charts">{charts}</div></section>
<section class="card"><h2>Instruction mix <small>{total} in all</small></h2><table class="mix">{bars}</table></section>
<section class="card"><h2>Arguments</h2><div class="arguments"><table><tr><th>name<th>offset<th>size{arguments}</table></div></section></div></details>
"#,
        open = if is_open { " open" } else { "" },
        name = Text(&report.name),
        warnings = report.warnings.iter().map(warning).collect::<String>(),
        tiles = figures(report, target).map(tile).concat(),
        unit = Unit::of_target(target).name,
        charts = charts::occupancy(report, target),
        total = mix.iter().map(|kind| kind.1).sum::<usize>(),
        bars = mix.iter().map(bar).collect::<String>(),
        arguments = report.arguments.iter().map(argument).collect::<String>(),
    )
}

/// The numbers are attributes that the style shows, so that a copy of the text leaves them out.
fn source_lines(source: &Source, functions: &[Function]) -> String {
    let mut counts = FxHashMap::<u32, usize>::default();
    for line in functions.iter().flat_map(|function| &function.rows).filter_map(|row| row.line) {
        *counts.entry(line).or_default() += 1;
    }
    let row = |(line, text)| match counts.get(&line) {
        Some(count) => {
            format!("<p data-line=\"{line}\" data-count=\"{count}\" tabindex=\"0\">{}</p>", Text(text))
        }
        None => format!("<p data-line=\"{line}\">{}</p>", Text(text)),
    };
    (1..).zip(source.text().lines()).map(row).collect()
}

fn assembly_lines(function: &Function) -> String {
    let row = |Row { text, kind, line }: &Row| match (kind, line) {
        (None, _) => format!("<h4>{}</h4>", Text(text)),
        (_, Some(line)) => format!("<p data-line=\"{line}\" tabindex=\"0\">{}</p>", Text(text)),
        (_, None) => format!("<p>{}</p>", Text(text)),
    };
    format!("<h3>{}</h3>{}", Text(&function.name), function.rows.iter().map(row).collect::<String>())
}
