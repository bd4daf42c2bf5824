//! The report for a terminal.

use lowtide::{KernelArgument, KernelReport, Target};

use super::{Figure, figures};

pub fn of(reports: &[&KernelReport], target: Target) -> String {
    reports.iter().map(|report| kernel(report, target)).collect::<Vec<_>>().join("\n")
}

fn kernel(report: &KernelReport, target: Target) -> String {
    let mut text = format!("{} on {target}\n", report.name.escape_debug());
    for Figure { label, value, detail } in figures(report, target) {
        text += &format!("  {label:<17} {value} {detail}\n");
    }
    if !report.arguments.is_empty() {
        text += &format!("\n  {:<17} offset  size\n", "argument");
    }
    for KernelArgument { name, offset, size, is_pointer, .. } in &report.arguments {
        text +=
            &format!("  {name:<17} {offset:>6} {size:>5}{}\n", if *is_pointer { "  pointer" } else { "" });
    }
    text
}
