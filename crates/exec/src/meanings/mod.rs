//! What each op means, as tables.
//!
//! An llvm op has a [`Rule`]. An op that stands for an intrinsic is taken as the call that LLVM would be given, so
//! it shares an [`External`] with `llvm.call_intrinsic` and with calls of the device libraries.

/// Lists rules, as `View => f`. `f` takes the [`Decoder`] and the view.
macro_rules! rules {
    ($($($view:ident)::+ => $meaning:expr),* $(,)?) => {
        &[$($crate::meanings::Rule {
            defs: <$($view)::+<'static> as lowtide_ir::View>::DEFS,
            meaning: |d, op| {
                let meaning: for<'a> fn(&mut Decoder<'_, 'a, '_>, $($view)::+<'a>) -> Result<_> = $meaning;
                meaning(d, op.to().expect("a rule only gets the ops that it lists")).map($crate::meanings::IntoRegisters::into_registers)
            },
        }),*]
    };
}

/// Lists externals, as `"name" | "other" => f`. A name that ends in `*` stands for all that start with it.
macro_rules! externals {
    ($($($name:literal)|+ => $meaning:expr),* $(,)?) => {
        &[$($crate::meanings::External {
            names: &[$($name),+],
            meaning: |d, call| {
                let meaning: fn(&mut Decoder<'_, '_, '_>, &Call) -> Result<_> = $meaning;
                meaning(d, call).map($crate::meanings::IntoRegisters::into_registers)
            },
        }),*]
    };
}

mod aggregates;
mod amd;
mod arithmetic;
mod calls;
mod control;
mod host;
mod integers;
mod library;
mod loans;
mod matrix;
mod memory;
mod nvidia;
mod nvvm_maths;
mod ordering;
mod poison;
mod position;
mod printf;
mod promises;
mod rounding;
mod special;
mod vectors;
mod wide;

use std::sync::LazyLock;

use lowtide_ir::{Op, OpDef, Result};
use lowtide_targets::intrinsic::Intrinsic;
pub use printf::shortest_general;
use rustc_hash::FxHashMap;

use crate::decode::{Decoder, Meanings};
use crate::program::{Register, Registers};

type OpMeaning = for<'a> fn(&mut Decoder<'_, 'a, '_>, Op<'a>) -> Result<Registers>;
type CallMeaning = fn(&mut Decoder<'_, '_, '_>, &calls::Call) -> Result<Registers>;

struct Rule {
    defs: &'static [&'static OpDef],
    meaning: OpMeaning,
}

struct External {
    names: &'static [&'static str],
    meaning: CallMeaning,
}

static RULES: &[&[Rule]] = &[
    aggregates::RULES,
    amd::RULES,
    arithmetic::RULES,
    calls::RULES,
    control::RULES,
    memory::RULES,
    printf::RULES,
    promises::RULES,
];

static EXTERNALS: &[&[&[External]]] = &[
    &[
        arithmetic::EXTERNALS,
        control::EXTERNALS,
        integers::EXTERNALS,
        library::EXTERNALS,
        memory::EXTERNALS,
        nvvm_maths::EXTERNALS,
        printf::EXTERNALS,
        vectors::EXTERNALS,
    ],
    amd::EXTERNALS,
    nvidia::EXTERNALS,
    host::EXTERNALS,
];

pub const MEANINGS: Meanings = Meanings { of_op: decode, on_entry: control::enter };

fn decode<'a>(d: &mut Decoder<'_, 'a, '_>, op: Op<'a>) -> Result<Registers> {
    static BY_OP: LazyLock<FxHashMap<&OpDef, OpMeaning>> = LazyLock::new(|| {
        let rules = RULES.iter().copied().flatten();
        rules.flat_map(|rule| rule.defs.iter().map(|&def| (def, rule.meaning))).collect()
    });
    match (BY_OP.get(op.def()), op.def().row::<Intrinsic>()) {
        (Some(meaning), _) => meaning(d, op),
        (_, Some(row)) => calls::of_row(d, op, row),
        _ => Err(d.unmodelled("")),
    }
}

/// The meaning of a name, and the part of it that a `*` stood for.
fn external(name: &str) -> Option<(CallMeaning, &str)> {
    static BY_NAME: LazyLock<FxHashMap<&str, CallMeaning>> = LazyLock::new(|| {
        let externals = EXTERNALS.iter().copied().flatten().copied().flatten();
        externals.flat_map(|external| external.names.iter().map(|&name| (name, external.meaning))).collect()
    });
    let with_star = |(at, _)| Some((*BY_NAME.get(&*format!("{}*", &name[..at]))?, &name[at..]));
    let exact = BY_NAME.get(name).map(|&meaning| (meaning, ""));
    exact.or_else(|| name.char_indices().chain([(name.len(), '*')]).rev().find_map(with_star))
}

trait IntoRegisters {
    fn into_registers(self) -> Registers;
}

impl IntoRegisters for () {
    fn into_registers(self) -> Registers {
        Registers::new()
    }
}

impl IntoRegisters for Register {
    fn into_registers(self) -> Registers {
        [self][..].into()
    }
}

impl IntoRegisters for Registers {
    fn into_registers(self) -> Registers {
        self
    }
}

#[test]
fn no_name_has_two_meanings_and_each_check_has_one() {
    let mut names: Vec<_> =
        EXTERNALS.iter().copied().flatten().copied().flatten().flat_map(|row| row.names).collect();
    names.sort_unstable();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    let has_rule = |def| RULES.iter().copied().flatten().any(|rule| rule.defs.contains(def));
    assert!(lowtide_targets::checks::ALL.iter().copied().flatten().all(has_rule));
}
