//! `lowtide list`.

use std::path::Path;

use lowtide::internal::{DIALECTS, OptionKind, PASSES};
use lowtide::{Error, Result, Target, Vendor};

use crate::cli::files;

#[derive(clap::Subcommand)]
pub enum Subject {
    /// The chips that lowtide compiles for
    Targets,
    /// The ops that lowtide reads, one on each line
    Ops {
        /// Only those of this dialect
        dialect: Option<String>,
    },
    /// The passes that `opt` runs, with their options
    Passes,
}

pub fn run(subject: Subject) -> Result<()> {
    let text = match subject {
        Subject::Targets => Target::all().map(target).collect(),
        Subject::Ops { dialect } => ops(dialect.as_deref())?,
        Subject::Passes => passes(),
    };
    files::write(Path::new("-"), text.as_bytes())
}

fn target(chip: Target) -> String {
    let vendor = if chip.vendor() == Vendor::Amd { "AMD" } else { "NVIDIA" };
    let kibibytes = chip.workgroup_memory() / 1024;
    format!(
        "{:<15} {vendor:<7} waves of {}, {kibibytes} KiB of static workgroup memory\n",
        chip.name(),
        chip.wave_size()
    )
}

fn ops(dialect: Option<&str>) -> Result<String> {
    if let Some(unknown) = dialect.filter(|name| DIALECTS.dialect(name).is_none()) {
        let known: Vec<_> = DIALECTS.dialects().iter().map(|dialect| dialect.name).collect();
        return Err(Error::usage(format_args!(
            "there is no dialect '{unknown}'; there are: {}",
            known.join(", ")
        )));
    }
    let wanted = DIALECTS.ops().filter(|def| dialect.is_none_or(|name| def.dialect() == name));
    let mut lines: Vec<_> = wanted.map(|def| format!("{}\n", def.name)).collect();
    lines.sort();
    Ok(lines.concat())
}

fn passes() -> String {
    let mut passes: Vec<_> = PASSES.iter().collect();
    passes.sort_by_key(|pass| pass.name);
    let mut text = String::new();
    for pass in passes {
        let place = if pass.anchor.is_empty() { String::new() } else { format!(" (on {})", pass.anchor) };
        text += &format!("{:<36} {}{place}\n", pass.name, pass.summary);
        for option in pass.options {
            let words = match option.kind {
                OptionKind::OneOf(words) => format!(" ({})", words.join("|")),
                _ => String::new(),
            };
            text += &format!(
                "    {:<40} {}{words}\n",
                format!("{}={}", option.name, option.default),
                option.help
            );
        }
    }
    text
}
