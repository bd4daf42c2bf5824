//! `lowtide translate`.

use std::ffi::OsString;

use lowtide::error::Result;
use lowtide::input;
use lowtide::registry::DIALECTS;
use lowtide_llvm_ir::ExportOptions;
use lowtide_passes::Passes;

use crate::{chunks, flags};

/// Translates between MLIR and LLVM IR, as mlir-translate does. Each flag takes one dash or two.
#[derive(clap::Parser)]
#[command(name = "lowtide translate")]
struct Flags {
    #[command(flatten)]
    inputs: chunks::Inputs,
    #[command(flatten)]
    translation: Translation,
    #[command(flatten)]
    printing: chunks::Printing,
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
    flags.inputs.process(|cx, options| {
        if flags.translation.import_llvm {
            let module = lowtide_llvm_ir::import(cx, options.range.clone())?;
            lowtide_ir::verify(module.op(cx))?;
            let options = flags.printing.options();
            return Ok(lowtide_syntax::print(module.op(cx), &DIALECTS, options));
        }
        let module = input::parse_and_verify(cx, options)?;
        let options =
            ExportOptions { old_rocdl: flags.translation.mlir_to_rocdlir, ..ExportOptions::default() };
        lowtide_llvm_ir::export(module.op(cx), options)
    })
}
