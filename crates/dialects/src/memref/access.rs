//! Reading and writing the elements of a buffer.

use lowtide_ir::def::*;
use lowtide_ir::{Op, Result, Slot, Traits};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::{one_index_per_dimension, shapes_may_agree};
use crate::arith::AtomicKind;
use crate::function::types_match;

const OF_NUMBERS: Constraint = Is("a ranked memref of signless integers or floats", |cx, ty| {
    ty.as_memref(cx).is_some_and(|memref| memref.element.is_signless(cx) || memref.element.is_float(cx))
});

prop_types! {
    Locality: i64 = "an i32 from 0 to 3", Form::Number(lowtide_ir::Type::I32),
        |cx, attr| Int32::read(cx, attr).filter(|hint| (0..=3).contains(hint)), Int32::write;
}

ops! {
    Load = "memref.load" {
        operands { memref: One(RANKED_MEMREF), indices: Many(INDEX) }
        props { nontemporal: Implied(Bool), alignment: Maybe(Alignment), invariant: Implied(Bool) }
        results { result: One(ElementOf(memref)) }
        syntax: "{memref}[{indices}]{attrs} : {type memref}",
        later_props: &[invariant],
        effects: &[Reads(memref)],
        verify: |op: Load<'_>| one_index_per_dimension(*op, op.memref(), op.indices()),
    }

    Store = "memref.store" {
        operands { value: One(ElementOf(memref)), memref: One(RANKED_MEMREF), indices: Many(INDEX) }
        props { nontemporal: Implied(Bool), alignment: Maybe(Alignment) }
        syntax: "{value}, {memref}[{indices}]{attrs} : {type memref}",
        effects: &[Writes(memref)],
        verify: |op: Store<'_>| one_index_per_dimension(*op, op.memref(), op.indices()),
    }

    /// Combines `value` with an element, and gives what the element was.
    AtomicRmw = "memref.atomic_rmw" {
        operands { value: One(ElementOf(memref)), memref: One(OF_NUMBERS), indices: Many(INDEX) }
        props { kind: One(AtomicKind) }
        results { result: One(SameAs(value)) }
        syntax: "{kind} {value}, {memref}[{indices}]{attrs} : ({type value}, {type memref}) -> {type result}",
        effects: &[Reads(memref), Writes(memref)],
        verify: verify_atomic,
    }

    /// Its region makes the new element from the old.
    GenericAtomicRmw = "memref.generic_atomic_rmw" {
        operands { memref: One(OF_NUMBERS), indices: Many(INDEX) }
        results { result: One(ElementOf(memref)) }
        regions { body: One(ONE_BLOCK.ending_in(AtomicYield::def)) }
        syntax: "{memref}[{indices}] : {type memref} {body}{attrs}",
        effects: &[Reads(memref), Writes(memref)],
        verify: verify_generic_atomic,
    }

    AtomicYield = "memref.atomic_yield" {
        operands { value: One(ANY) }
        syntax: "{value}{attrs} : {type value}",
        traits: Traits::TERMINATOR.union(Traits::RETURN_LIKE),
        effects: PURE,
        parents: &["memref.generic_atomic_rmw"],
    }

    CopyAll = "memref.copy" {
        operands { source: One(MEMREF), target: One(MEMREF) }
        syntax: "{source}, {target}{attrs} : {type source} to {type target}",
        effects: &[Reads(source), Writes(target)],
        verify: |op: CopyAll<'_>| verify_copy(*op, op.source(), op.target()),
    }

    Prefetch = "memref.prefetch" {
        operands { memref: One(RANKED_MEMREF), indices: Many(INDEX) }
        props { is_write "isWrite": One(Bool), locality "localityHint": One(Locality), is_data "isDataCache": One(Bool) }
        syntax: "{memref}[{indices}], {@read_or_write is_write}, locality<{locality}>, {@instr_or_data is_data}\
                 {attrs} : {type memref}",
        verify: |op: Prefetch<'_>| one_index_per_dimension(*op, op.memref(), op.indices()),
    }
}

/// The words for a boolean property that is false, and for one that is true.
const WORDS: [[&str; 2]; 2] = [["read", "write"], ["instr", "data"]];

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "read_or_write", parse: parse_word::<0>, print: print_word::<0> },
    Hook { name: "instr_or_data", parse: parse_word::<1>, print: print_word::<1> },
];

fn parse_word<'c, const PAIR: usize>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    op.set_attr(slots[0], Bool::write(p.cx, p.one_of(&WORDS[PAIR])? == 1));
    Ok(())
}

fn print_word<'a, const PAIR: usize>(p: &mut Printer<'a>, op: Op<'a>, slots: &[Slot]) {
    p.text(WORDS[PAIR][usize::from(op.prop(slots[0]) == Some(lowtide_ir::Attr::TRUE))]);
}

fn verify_atomic(op: AtomicRmw<'_>) -> Result<()> {
    use AtomicKind::*;
    let kind = op.kind();
    let ty = op.value().ty();
    let needs_float = matches!(kind, AddF | MulF | MaximumF | MinimumF | MaxNumF | MinNumF);
    let suits = kind == Assign || needs_float == ty.is_float(op.cx);
    ensure!(suits, op, "with kind '{}' cannot update '{}'", kind.word(), ty.show(op.cx));
    one_index_per_dimension(*op, op.memref(), op.indices())
}

fn verify_generic_atomic(op: GenericAtomicRmw<'_>) -> Result<()> {
    one_index_per_dimension(*op, op.memref(), op.indices())?;
    types_match(*op, "region argument", op.body().arguments(), &[op.result().ty()])?;
    if let Some(culprit) = op.children().find(|child| child.touches_memory()) {
        bail!(culprit, "has side effects, so it cannot stand in a 'memref.generic_atomic_rmw'");
    }
    op.body()
        .terminator()
        .map_or(Ok(()), |end| types_match(end, "operand", end.operands(), &[op.result().ty()]))
}

/// Checks that the elements of one buffer can be copied to another.
pub fn verify_copy(op: Op<'_>, source: lowtide_ir::Value<'_>, target: lowtide_ir::Value<'_>) -> Result<()> {
    let cx = op.cx;
    let from = source.ty();
    let to = target.ty();
    let fits = from.element(cx) == to.element(cx) && shapes_may_agree(cx, from, to);
    ensure!(fits, op, "needs one shape and element type, but has '{}' and '{}'", from.show(cx), to.show(cx));
    Ok(())
}
