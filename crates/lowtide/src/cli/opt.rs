//! `lowtide opt`.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use lowtide::internal::{PASSES, Pipeline, Steps, Times};
use lowtide::{Error, Result};

use crate::cli::messages::report;
use crate::cli::{flags, parts};

/// Runs passes on MLIR, as mlir-opt does. Each flag takes one dash or two.
///
/// A pass may be given as a flag, such as --cse or --convert-gpu-to-rocdl='chipset=gfx942 runtime=HIP'.
/// `lowtide list passes` shows them all.
#[derive(clap::Parser)]
#[command(name = "lowtide opt")]
pub struct Flags {
    #[command(flatten)]
    inputs: parts::Inputs,
    /// The passes to run, as in 'builtin.module(cse,gpu.module(convert-gpu-to-nvvm{index-bitwidth=32}))'
    #[arg(long, short, value_name = "PIPELINE")]
    pass_pipeline: Option<String>,
    #[command(flatten)]
    printing: parts::Printing,
    /// Print the IR to standard error before these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    mlir_print_ir_before: Vec<String>,
    /// Print the IR to standard error after these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    mlir_print_ir_after: Vec<String>,
    /// Print the IR to standard error before each pass
    #[arg(long)]
    mlir_print_ir_before_all: bool,
    /// Print the IR to standard error after each pass
    #[arg(long)]
    mlir_print_ir_after_all: bool,
    /// Print the time that each step takes to standard error
    #[arg(long)]
    mlir_timing: bool,
    /// Verify what the passes give, once they have all run
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true", value_parser = clap::builder::BoolishValueParser::new())]
    verify_each: Option<bool>,
}

pub fn run(words: Vec<OsString>) -> Result<()> {
    let start = Instant::now();
    let (flags, pass_flags) = flags::parse::<Flags>(words, &PASSES)?;
    let pipeline = flags.pipeline(&pass_flags).map_err(Error::usage)?;
    let mut times = Times::default();
    let among = |names: &[String], pass: &str| names.iter().any(|name| name == pass);
    let steps = Steps {
        pipeline: &pipeline,
        verifies_result: flags.verify_each == Some(true),
        printing: flags.printing.options(),
        dumps_before: &|pass| flags.mlir_print_ir_before_all || among(&flags.mlir_print_ir_before, pass),
        dumps_after: &|pass| flags.mlir_print_ir_after_all || among(&flags.mlir_print_ir_after, pass),
        report: &report,
    };
    let result = flags.inputs.process(|parts| parts.opt(&steps, &mut times));
    if flags.mlir_timing {
        report(&timing_report(&times, &pipeline, start.elapsed()));
    }
    result
}

impl Flags {
    fn pipeline(&self, pass_flags: &[flags::PassFlag]) -> std::result::Result<Pipeline, String> {
        for name in self.mlir_print_ir_before.iter().chain(&self.mlir_print_ir_after) {
            Pipeline::default().push(&PASSES, name, "")?;
        }
        let mut pipeline = Pipeline::default();
        match &self.pass_pipeline {
            Some(_) if !pass_flags.is_empty() => {
                Err("passes go either in --pass-pipeline or in flags, not in both".into())
            }
            Some(text) => Pipeline::parse(&PASSES, text),
            None => pass_flags
                .iter()
                .try_for_each(|(name, options)| pipeline.push(&PASSES, name, options))
                .map(|()| pipeline),
        }
    }
}

fn timing_report(times: &Times, pipeline: &Pipeline, total: Duration) -> String {
    let rule = format!("==={}===", "-".repeat(73));
    let mut text = format!("{rule}\n{:25}... Execution time report ...\n{rule}\n", "");
    text += &format!(
        "  Total Execution Time: {:.4} seconds\n\n  ----Wall Time----  ----Name----\n",
        total.as_secs_f64()
    );
    let mut rows = vec![("Parser".to_owned(), times.parser), ("Verifier".to_owned(), times.verifier)];
    rows.extend(pipeline.timings());
    rows.extend([("Output".to_owned(), times.output), ("Total".to_owned(), total)]);
    for (name, time) in rows {
        text += &format!(
            "  {:8.4} ({:5.1}%)  {name}\n",
            time.as_secs_f64(),
            100.0 * time.div_duration_f64(total)
        );
    }
    text
}
