//! Between MLIR text and LLVM IR text.

use lowtide_ir::{Context, Loc, Result, ensure};
use lowtide_llvm_ir::ExportOptions;
use lowtide_syntax::{ParseOptions, PrintOptions};

use crate::input;
use crate::registry::DIALECTS;

/// What to translate from, and to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Translation {
    /// From the llvm, rocdl and nvvm dialects to LLVM IR.
    #[default]
    MlirToLlvmIr,
    /// From the LLVM IR text of device code to those dialects.
    LlvmIrToMlir,
    /// To LLVM IR, with the meanings that the rocdl dialect had in 2020.
    #[doc(hidden)]
    OldRocdlToLlvmIr,
}

/// The translation to make, and how to read and print MLIR. The default is from MLIR to LLVM IR.
///
/// ```
/// use lowtide::{Source, TranslateOptions, Translation};
///
/// let mlir = Source::new("same.mlir", "llvm.func @same(%x: i32) -> i32 { llvm.return %x : i32 }");
/// let ir = lowtide::translate(&mlir, &TranslateOptions::default())?;
/// assert!(ir.contains("define i32 @same("));
///
/// let back = TranslateOptions::new(Translation::LlvmIrToMlir);
/// assert!(lowtide::translate(&Source::new("same.ll", ir), &back)?.contains("llvm.func @same("));
/// # Ok::<(), lowtide::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TranslateOptions {
    translation: Translation,
    allow_unregistered_dialects: bool,
    locations: bool,
}

impl TranslateOptions {
    /// Makes `translation`, with the rest at its defaults.
    pub fn new(translation: Translation) -> Self {
        Self { translation, ..Self::default() }
    }

    /// Accepts ops, types and attributes of unknown dialects in the MLIR that is read.
    #[must_use]
    pub fn allow_unregistered_dialects(self, allow: bool) -> Self {
        Self { allow_unregistered_dialects: allow, ..self }
    }

    /// Prints locations in the MLIR that is made.
    #[must_use]
    pub fn print_locations(self, locations: bool) -> Self {
        Self { locations, ..self }
    }

    pub(crate) fn run(&self, cx: &Context) -> Result<String> {
        let Self { translation, allow_unregistered_dialects, locations } = *self;
        let parsing = ParseOptions { allow_unregistered_dialects, range: None };
        run(cx, translation, &parsing, PrintOptions { locations, ..PrintOptions::default() })
            .map(|pieces| pieces.concat())
    }
}

pub fn run(
    cx: &Context,
    translation: Translation,
    parsing: &ParseOptions,
    printing: PrintOptions,
) -> Result<Vec<String>> {
    if translation == Translation::LlvmIrToMlir {
        ensure!(!cx.source.is_bytecode(), Loc::UNKNOWN, "this is MLIR bytecode, not LLVM IR");
        let module = lowtide_llvm_ir::import(cx, parsing.range.clone())?;
        lowtide_ir::verify(module.op(cx))?;
        return Ok(lowtide_syntax::print_in_pieces(module.op(cx), &DIALECTS, printing));
    }
    let mut module = input::parse_and_verify(cx, parsing)?;
    lowtide_lower::legalize(cx, &mut module)?;
    let old_rocdl = translation == Translation::OldRocdlToLlvmIr;
    lowtide_llvm_ir::export(module.op(cx), ExportOptions { old_rocdl, ..ExportOptions::default() })
        .map(|text| vec![text])
}
