//! Conversions, complex arithmetic, and values that are put together from parts.

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::complex::{COMPLEX, Function};
use lowtide_ir::def::*;
use lowtide_ir::number::FloatPredicate;
use lowtide_ir::{Attr, Dims, Op, Result, Slot, TensorType, Type, TypeData, Value};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::{SIMPLE, types};

ops! {
    Convert: () = [
        CONVERT = "fir.convert", (), fold: fold_conversion;
        VOLATILE_CAST = "fir.volatile_cast", ();
    ] {
        operands { value: One(ANY) }
        results { result: One(ANY) }
        syntax: SIMPLE,
        effects: PURE,
    }

    /// Parentheses in the source.
    NoReassoc = "fir.no_reassoc" {
        operands { value: One(ANY) }
        results { result: One(SameAs(value)) }
        syntax: "{value}{attrs} : {type value}",
        effects: PURE,
    }

    /// The row says whether all its bits are zero.
    Blank: bool = [
        UNDEFINED = "fir.undefined", false;
        ZERO_BITS = "fir.zero_bits", true;
        ABSENT = "fir.absent", true;
    ] {
        results { result: One(ANY) }
        syntax: "{type result}{attrs}",
        effects: PURE,
    }

    StringLiteral = "fir.string_lit" {
        props { value: One(AnyAttr), size: One(Int64) }
        results { result: One(ANY) }
        syntax: "{value}({size}){attrs} : {type result}",
        loose_props: &[value, size],
        // flang's generic form has wide characters under this name.
        later: &[Later::Label("xlist", "value")],
        effects: PURE,
    }

    /// A step of the position is a subscript from 0, or the name of a component and then its record.
    Extract = "fir.extract_value" {
        operands { whole: One(ANY) }
        props { position "coor": One(Array) }
        results { result: One(ANY) }
        syntax: "{whole}, {position}{attrs} : {signature operands results}",
        effects: PURE,
    }

    Insert = "fir.insert_value" {
        operands { whole: One(ANY), part: One(ANY) }
        props { position "coor": One(Array) }
        results { result: One(SameAs(whole)) }
        syntax: "{whole}, {part}, {position}{attrs} : {signature operands results}",
        effects: PURE,
    }

    /// Sets the elements from one to another, in storage order. `range` has a first and a last for each dimension.
    Fill = "fir.insert_on_range" {
        operands { whole: One(ANY), part: One(ANY) }
        props { range "coor": One(TypedAttr) }
        results { result: One(SameAs(whole)) }
        syntax: "{whole}, {part} {@fir_range range}{attrs} : {signature operands results}",
        effects: PURE,
    }

    /// The row names the operation.
    ComplexArithmetic: Function = [
        ADDC = "fir.addc", Function::Add;
        SUBC = "fir.subc", Function::Sub;
        MULC = "fir.mulc", Function::Mul;
        DIVC = "fir.divc", Function::Div;
        NEGC = "fir.negc", Function::Neg, operands: &[ValueDef::one("lhs", COMPLEX)], loose_props: &[Slot::Prop(0)];
    ] {
        operands { lhs: One(COMPLEX), rhs: One(SameAs(lhs)) }
        props { fastmath: Defaulted(FastMath) }
        results { result: One(SameAs(lhs)) }
        syntax: "{operands}{attrs} : {type lhs}",
        effects: PURE,
    }

    CompareComplex = "fir.cmpc" {
        operands { lhs: One(COMPLEX), rhs: One(SameAs(lhs)) }
        props { predicate: One(FloatPredicate), fastmath: Defaulted(FastMath) }
        results { result: One(I1) }
        syntax: " {@fir_predicate predicate}, {lhs}, {rhs}{attrs} : {type lhs}",
        loose_props: &[predicate],
        effects: PURE,
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "fir_range", parse: parse_range, print: print_range },
    Hook {
        name: "fir_predicate",
        parse: |p, op, slots| p.prop(FloatPredicate::KIND).map(|word| op.set_attr(slots[0], Some(word))),
        print: |p, op, _| p.string(CompareComplex(op).predicate().word().as_bytes()),
    },
];

/// A conversion to the same type, or back from a logical to the `i1` that it was made of.
fn fold_conversion(op: Convert<'_>) -> Option<Folded> {
    let value = op.value();
    let ty = op.result().ty();
    if value.ty() == ty {
        return Some(value.into());
    }
    let first = value.defined_by::<Convert>()?.value();
    let is_truth = |ty| ty == Type::I1 || types::is_logical(op.cx, ty);
    (first.ty() == ty && is_truth(ty) && is_truth(value.ty())).then(|| first.into())
}

/// What a value was before any conversions and declarations.
pub fn origin(mut value: Value<'_>) -> Value<'_> {
    // In a block that never runs, a value may be made of itself.
    for _ in 0..64 {
        match value.defining_op().filter(|op| op.is::<Convert>() || op.is::<super::Declare>()) {
            Some(op) => value = op.operands().at(0),
            None => break,
        }
    }
    value
}

impl Fill<'_> {
    /// The subscripts of the first element, and of the last.
    pub fn ends(self) -> [Dims; 2] {
        let numbers = self.range().as_dense(self.cx).filter(|dense| dense.ty.element(self.cx) == Type::INDEX);
        let numbers: Dims = numbers.into_iter().flat_map(|dense| dense.ints(self.cx).take(64)).collect();
        [0, 1].map(|end| numbers.iter().copied().skip(end).step_by(2).collect())
    }
}

fn parse_range<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    let cx = p.cx;
    let mut end = |word| -> Result<Vec<Attr>> {
        p.expect_keyword(word).and_then(|()| p.collect(b'(', b')', |p| p.number(Type::INDEX)))
    };
    let first = end("from")?;
    let last = end("to")?;
    ensure!(
        first.len() == last.len() && !first.is_empty(),
        op,
        "needs as many subscripts after 'from' as after 'to'"
    );
    let shape = Some([2 * first.len() as i64][..].into());
    let ty = cx.ty(TypeData::Tensor(TensorType { shape, element: Type::INDEX, encoding: None }));
    op.set_attr(slots[0], Some(cx.dense(ty, first.into_iter().zip(last).flat_map(<[_; 2]>::from))));
    Ok(())
}

fn print_range<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let [first, last] = Fill(op).ends();
    p.enclosed("from (", ")", first, Printer::int);
    p.enclosed(" to (", ")", last, Printer::int);
}
