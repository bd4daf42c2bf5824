//! The one engine behind every lowering pass. It reads an old body and writes a new one.
//!
//! A failure therefore leaves the input intact, and nothing needs undoing. For each op the driver tries the
//! op's folder, then its [`Rule`]. An op with no rule is copied. A rule emits only final ops.

mod lowering;
mod module;
mod regions;
mod uses;

pub use lowering::Lowering;
use lowtide_dialects::cf;
use lowtide_ir::{Body, Context, Op, OpDef, OpId, Result, ValueId, bail};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::Options;

/// The new values that stand for an op's results.
pub type Outputs = SmallVec<[ValueId; 4]>;

type Apply = fn(Op<'_>, &mut Lowering<'_>) -> Result<Outputs>;

pub struct Rule {
    pub defs: &'static [&'static OpDef],
    pub apply: Apply,
}

/// Lists rules. `View => f` covers each op of that view, and `View[&A, &B] => f` only those members of it.
///
/// `f` takes the view or a plain `Op`, and the [`Lowering`]. It returns anything that is [`IntoOutputs`].
#[macro_export]
macro_rules! rules {
    ($($($view:ident)::+ $([$($member:expr),+])? => $apply:expr),* $(,)?) => {
        &[$($crate::Rule {
            defs: $crate::rules!(@defs $($view)::+ $(, $($member),+)?),
            apply: |op, out| {
                let view: $($view)::+<'_> = op.to().expect("a rule only gets the ops that it lists");
                $apply(view.into(), out).map($crate::IntoOutputs::into_outputs)
            },
        }),*]
    };
    (@defs $($view:ident)::+) => { <$($view)::+<'static> as lowtide_ir::View>::DEFS };
    (@defs $($view:ident)::+, $($member:expr),+) => { &[$($member),+] };
}

pub trait IntoOutputs {
    fn into_outputs(self) -> Outputs;
}

impl IntoOutputs for () {
    fn into_outputs(self) -> Outputs {
        Outputs::new()
    }
}

impl IntoOutputs for ValueId {
    fn into_outputs(self) -> Outputs {
        smallvec![self]
    }
}

impl<const N: usize> IntoOutputs for [ValueId; N] {
    fn into_outputs(self) -> Outputs {
        Outputs::from_slice(&self)
    }
}

impl IntoOutputs for Outputs {
    fn into_outputs(self) -> Outputs {
        self
    }
}

/// The dialects that the rules emit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    /// The standard ones, with types left as they are. This is an expansion.
    Standard,
    Llvm,
}

/// A conversion pass is a list of rule sets.
pub struct Conversion {
    rules: FxHashMap<&'static OpDef, Apply>,
    options: Options,
    level: Level,
    must_go: fn(Op<'_>) -> bool,
}

impl Conversion {
    /// Rewrites ops as simpler ones of the standard dialects.
    pub fn expansion(sets: &[&[Rule]]) -> Self {
        Self { level: Level::Standard, ..Self::to_llvm(sets, Options::DEFAULT) }
    }

    /// Converts ops and their types to the llvm dialect. Of two rules for one op, the later is used.
    pub fn to_llvm(sets: &[&[Rule]], options: Options) -> Self {
        Self { rules: FxHashMap::default(), options, level: Level::Llvm, must_go: |_| false }.and(sets)
    }

    /// Adds rules, which replace any that are there for the same ops.
    pub fn and(mut self, sets: &[&[Rule]]) -> Self {
        self.rules.reserve(sets.iter().copied().flatten().map(|rule| rule.defs.len()).sum());
        for rule in sets.iter().copied().flatten() {
            self.rules.extend(rule.defs.iter().map(|&def| (def, rule.apply)));
        }
        self
    }

    pub fn without(mut self, is_left_out: impl Fn(&OpDef) -> bool) -> Self {
        self.rules.retain(|def, _| !is_left_out(def));
        self
    }

    pub fn with_options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// Makes it an error for an op that passes this test to be left as it is.
    pub fn refusing(self, must_go: fn(Op<'_>) -> bool) -> Self {
        Self { must_go, ..self }
    }

    /// Converts what the isolated op `root` holds. The op itself stays.
    pub fn apply(&self, cx: &Context, body: &mut Body, root: OpId) -> Result<()> {
        let op = body.op(cx, root);
        if !self.has_work_inside(op) {
            return Ok(());
        }
        let mut requests = module::Requests::default();
        let (regions, nested) = Lowering::copy_contents(self, op, None, &mut requests)?;
        if !requests.is_empty() {
            bail!(op, "needs declarations added beside it; run the pass on its module");
        }
        body.set_nested(root, &regions, nested);
        Ok(())
    }

    /// The arguments of blocks are converted along with the branches to them.
    fn converts_blocks(&self) -> bool {
        self.rules.contains_key(cf::Branch::def())
    }

    fn has_work_inside(&self, op: Op<'_>) -> bool {
        let concerns =
            |op: Op<'_>| self.rules.contains_key(op.def()) || (self.must_go)(op) || self.has_work_inside(op);
        op.nested().is_some_and(|body| body.linked_ops().any(|inner| concerns(body.op(op.cx, inner))))
    }
}
