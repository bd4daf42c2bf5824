//! From the llvm, rocdl and nvvm dialects to LLVM IR text.
//!
//! A [`Writer`] takes a batch of top-level ops. What only the whole module can number, such as metadata, it
//! leaves as holes, which are filled in order when the batches are joined.

/// Writes each part in turn.
macro_rules! emit {
    ($writer:expr, $($part:expr),+ $(,)?) => {{ $($crate::export::writer::Emit::emit($part, $writer);)+ }};
}

mod attributes;
mod blocks;
mod calls;
mod constants;
mod debug;
mod dlti;
mod fold;
mod function;
mod globals;
mod gpu;
mod hints;
mod instructions;
mod memory;
mod metadata;
mod module;
mod nvvm;
mod rocdl;
mod types;
mod writer;

use std::sync::LazyLock;

use lowtide_ir::{Attr, Op, OpDef, OpId, Result};
pub use module::export;
use rustc_hash::FxHashMap;

use self::attributes::FunctionAttrs;
use self::writer::Writer;

#[derive(Clone, Copy, Default)]
pub struct ExportOptions<'a> {
    /// Stands in for the module's `llvm.target_triple`.
    pub triple: Option<&'a str>,
    /// Stands in for the module's `llvm.data_layout`.
    pub data_layout: Option<&'a str>,
    /// The top-level ops to include, if not all. Any other function or global that they use is declared.
    pub only: Option<&'a [OpId]>,
    /// Gives ops and attributes the meanings that they had under `--mlir-to-rocdlir`.
    pub old_rocdl: bool,
    /// Leaves out the records of debug variables that have no type, on which LLVM's code generator crashes.
    pub drops_untyped_variables: bool,
    /// Asks for line tables as bare directives. In the other form they mark PTX as code to debug, which is not optimised.
    pub lines_as_directives: bool,
}

type Rule = for<'a> fn(&mut Writer<'a>, Op<'a>) -> Result<()>;
type Rules = &'static [(&'static [&'static OpDef], Rule)];

/// `View => function`, where the function takes the writer and either the view or a plain `Op`.
macro_rules! rules {
    ($($view:ty => $rule:expr),* $(,)?) => {
        &[$((<$view as lowtide_ir::View>::DEFS, |w, op| match op.to::<$view>() {
            Some(view) => $rule(w, view.into()),
            None => Ok(()),
        })),*]
    };
}
use rules;

/// How one dialect is exported. An op with an `Intrinsic` row needs no rule.
struct Translation {
    /// For ops inside a function.
    instructions: &'static [Rules],
    /// For ops directly in a module.
    top_level: Rules,
    /// Adds what the dialect's attributes on a function mean.
    function: for<'a> fn(&mut Writer<'a>, Op<'a>, &mut FunctionAttrs) -> Result<()>,
    /// Writes what one discardable attribute of a parameter means.
    parameter: fn(&mut Writer<'_>, &[u8]),
    /// Writes what one discardable attribute of an instruction means.
    attachment: fn(&mut Writer<'_>, &[u8], Attr),
}

impl Translation {
    const EMPTY: Self = Self {
        instructions: &[],
        top_level: &[],
        function: |_, _, _| Ok(()),
        parameter: |_, _| {},
        attachment: |_, _, _| {},
    };
}

static LLVM: Translation = Translation {
    instructions: &[
        constants::RULES,
        instructions::RULES,
        memory::RULES,
        blocks::RULES,
        calls::RULES,
        debug::RULES,
    ],
    top_level: globals::RULES,
    attachment: metadata::attach_mmra,
    ..Translation::EMPTY
};

/// Of two that give a function its calling convention, the later wins.
static TRANSLATIONS: &[&Translation] = &[&LLVM, &nvvm::TRANSLATION, &rocdl::TRANSLATION, &gpu::TRANSLATION];

fn by_def(rules: impl Iterator<Item = Rules>) -> FxHashMap<&'static OpDef, Rule> {
    rules.flatten().flat_map(|&(defs, rule)| defs.iter().map(move |&def| (def, rule))).collect()
}

static INSTRUCTIONS: LazyLock<FxHashMap<&'static OpDef, Rule>> =
    LazyLock::new(|| by_def(TRANSLATIONS.iter().flat_map(|dialect| dialect.instructions).copied()));
static TOP_LEVEL: LazyLock<FxHashMap<&'static OpDef, Rule>> =
    LazyLock::new(|| by_def(TRANSLATIONS.iter().map(|dialect| dialect.top_level)));
