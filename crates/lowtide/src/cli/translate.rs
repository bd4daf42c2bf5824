//! `lowtide translate`.

use std::ffi::OsString;

use lowtide::Result;
use lowtide::internal::Passes;

use crate::cli::{flags, parts};

/// Translates between MLIR and LLVM IR, as mlir-translate does. Each flag takes one dash or two.
#[derive(clap::Parser)]
#[command(name = "lowtide translate")]
pub struct Flags {
    #[command(flatten)]
    inputs: parts::Inputs,
    #[command(flatten)]
    translation: Translation,
    #[command(flatten)]
    printing: parts::Printing,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Translation {
    /// From the llvm, rocdl and nvvm dialects to LLVM IR
    #[arg(long)]
    mlir_to_llvmir: bool,
    /// The same, with the meanings that the rocdl dialect had in 2020
    #[arg(long)]
    mlir_to_rocdlir: bool,
    /// From the LLVM IR text of device code to those dialects
    #[arg(long)]
    import_llvm: bool,
}

pub fn run(words: Vec<OsString>) -> Result<()> {
    let (flags, _) = flags::parse::<Flags>(words, &Passes::default())?;
    let translation = match flags.translation {
        Translation { import_llvm: true, .. } => lowtide::Translation::LlvmIrToMlir,
        Translation { mlir_to_rocdlir: true, .. } => lowtide::Translation::OldRocdlToLlvmIr,
        _ => lowtide::Translation::MlirToLlvmIr,
    };
    flags.inputs.refuse_overwriting()?;
    flags.inputs.process(|parts| parts.translate(translation, flags.printing.options()))
}
