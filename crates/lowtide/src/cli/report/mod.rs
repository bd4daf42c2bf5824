//! `lowtide report`.

mod charts;
mod page;
mod table;

use std::path::PathBuf;

use lowtide::internal::{as_text, listing};
use lowtide::{Kernel, KernelReport, Result, Target, Vendor};
use serde_json::{Value, json};

use super::compile::Settings;
use super::{files, messages};

#[derive(clap::Args)]
pub struct Flags {
    /// The MLIR or LLVM IR to compile, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// The chip, such as gfx942 or sm_90
    #[arg(long, value_name = "CHIP")]
    target: String,
    /// Where to write, or - for standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// What to write [default: by the output's extension, else a table]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    /// One self-contained page, with charts and the source beside the assembly
    Html,
}

pub fn run(flags: Flags) -> Result<()> {
    let target: Target = flags.target.parse()?;
    let compiler = flags.settings.compiler();
    let options = flags.settings.options(target)?;
    files::Sources::new([&*flags.file]).refuse(&flags.output)?;
    let source = files::read(&flags.file)?;
    let code = compiler.compile(&source, &options)?;
    let reports = code.kernels().iter().map(Kernel::report).collect::<Result<Vec<_>>>()?;
    let mut warnings: Vec<_> = code.warnings().iter().collect();
    for warning in reports.iter().flat_map(|report| &report.warnings) {
        warnings.extend(Some(warning).filter(|warning| !warnings.contains(warning)));
    }
    warnings.into_iter().for_each(messages::show);

    let extension = flags.output.extension().map(|extension| extension.to_ascii_lowercase());
    let implied = match extension.as_ref().and_then(|extension| extension.to_str()) {
        Some("html" | "htm") => Format::Html,
        Some("json") => Format::Json,
        _ => Format::Table,
    };
    let text = match flags.format.unwrap_or(implied) {
        Format::Table => table::of(&reports, target),
        Format::Json => {
            let kernels: Value = reports.iter().map(|report| report.json()).collect();
            format!("{:#}\n", json!({"target": target.name(), "kernels": kernels}))
        }
        Format::Html => {
            let source = as_text(&compiler, &source)?;
            page::of(&source, target, &reports, &listing::of(&compiler, &source, &options)?)
        }
    };
    files::write(&flags.output, text.as_bytes())
}

/// One figure of a kernel, in the words that the table and the page share.
struct Figure {
    label: &'static str,
    value: String,
    detail: String,
}

fn figures(report: &KernelReport, target: Target) -> [Figure; 6] {
    let figure = |label, known: Option<(String, String)>| {
        let (value, detail) = known.unwrap_or(("unknown".into(), "without ptxas".into()));
        Figure { label, value, detail }
    };
    let block = match report.required_block {
        Some([x, y, z]) => (format!("{x} x {y} x {z}"), "threads, and no other size".into()),
        None => (report.max_threads.to_string(), "threads at most".into()),
    };
    let registers = report.registers.map(|registers| {
        let detail = match (target.vendor(), registers.accumulator) {
            (Vendor::Nvidia, _) => "for each thread".into(),
            (_, 0) => format!("vector, and {} scalar", registers.scalar),
            (_, accumulators) => {
                format!("vector, with {accumulators} accumulators, and {} scalar", registers.scalar)
            }
        };
        (registers.vector.to_string(), detail)
    });
    let spills = report.registers.map(|registers| {
        let scalar = Some(registers.scalar_spills).filter(|&count| count > 0);
        let scalar = scalar.map(|count| format!(", and {count} scalar registers")).unwrap_or_default();
        (
            format!("{} bytes", registers.spill_bytes),
            format!("with {} bytes of stack{scalar}", registers.stack_bytes),
        )
    });
    let occupancy = report.occupancy.map(|occupancy| {
        let lowtide::Occupancy { threads, waves, max_waves, limit, .. } = occupancy;
        let limit = match limit {
            _ if waves == max_waves => String::new(),
            lowtide::Limit::Waves | lowtide::Limit::Blocks => ", limited by the block size".into(),
            limit => format!(", limited by {limit}"),
        };
        (
            format!("{}%", 100 * waves / max_waves),
            format!("with {waves} of {max_waves} waves in blocks of {threads}{limit}"),
        )
    });
    [
        figure("block", Some(block)),
        figure("registers", registers),
        figure("spills", spills),
        figure(
            "workgroup memory",
            Some((format!("{} bytes", report.workgroup_bytes), "for each block".into())),
        ),
        figure("occupancy", occupancy),
        figure("generator", Some((report.backend.to_string(), "backend".into()))),
    ]
}
