//! Reductions, scans, fused multiplication and printing.

use lowtide_ir::def::*;
use lowtide_ir::{Result, Traits};

use super::shapes::verify_dimensions;
use super::{Kind, Punctuation, ROWS, extents, must_be, vector_of, vector_or_scalar};
use crate::arith::FastMath;

ops! {
    Fma = "vector.fma" {
        operands {
            lhs: One(Is("a vector of floats", |cx, ty| ty.is_vector(cx) && ty.element(cx).is_float(cx))),
            rhs: One(SameAs(lhs)), acc: One(SameAs(lhs)),
        }
        results { result: One(SameAs(lhs)) }
        syntax: "{lhs}, {rhs}, {acc}{attrs} : {type lhs}",
        traits: Traits::ELEMENTWISE,
        effects: PURE,
    }

    /// Combines `acc`, if given, and then each lane in turn.
    Reduction = "vector.reduction" {
        operands { source: One(VECTOR), acc: Maybe(SameAs(result)) }
        props { kind: One(Kind), fastmath: Defaulted(FastMath) }
        results { result: One(ElementOf(source)) }
        syntax: "{kind}, {source}{if acc}, {acc}{end}{if fastmath} fastmath{fastmath}{end}{attrs} \
                 : {type source} into {type result}",
        effects: PURE,
        verify: verify_reduction,
    }

    MultiReduction = "vector.multi_reduction" {
        operands { source: One(ROWS), acc: One(SameAs(result)) }
        props { kind: One(Kind), dims "reduction_dims": One(I64Array), fastmath: Implied(FastMath) }
        results { result: One(ANY) }
        syntax: "{kind}, {source}, {acc}{if fastmath} fastmath{fastmath}{end}{attrs} {dims} : {type source} to {type result}",
        later_props: &[fastmath],
        effects: PURE,
        verify: verify_multi_reduction,
    }

    /// Running results along one dimension, and the last of them.
    Scan = "vector.scan" {
        operands { source: One(ROWS), initial: One(VECTOR) }
        props { kind: One(Kind), dim "reduction_dim": One(Int64), inclusive: One(Bool) }
        results { running "dest": One(SameAs(source)), last "accumulated_value": One(SameAs(initial)) }
        syntax: "{kind}, {source}, {initial}{attrs} : {type source}, {type initial}",
        effects: PURE,
        verify: verify_scan,
    }

    Print = "vector.print" {
        operands { source: Maybe(ANY) }
        props { punctuation: Defaulted(Punctuation, Punctuation::Newline), text "stringLiteral": Maybe(Str) }
        syntax: "{if source} {source} : {type source}{end}\
                 {any}{if text} str {text}{end}{if punctuation} punctuation {punctuation}{end}{end}{attrs}",
        verify: verify_print,
    }
}

fn verify_reduction(op: Reduction<'_>) -> Result<()> {
    let rank = op.source().ty().rank(op.cx);
    ensure!(rank <= 1, op, "cannot reduce a vector of rank {rank}; use 'vector.multi_reduction'");
    op.kind().verify(*op, op.source().ty())
}

fn verify_multi_reduction(op: MultiReduction<'_>) -> Result<()> {
    let cx = op.cx;
    let source = op.source().ty();
    verify_dimensions(*op, op.dims(), source.rank(cx))?;
    let kept =
        extents(cx, source).zip(0..).filter(|(_, dim)| !op.dims().contains(dim)).map(|(extent, _)| extent);
    must_be(*op, "result", op.result(), vector_or_scalar(cx, kept, source.element(cx)))?;
    op.kind().verify(*op, source)
}

fn verify_scan(op: Scan<'_>) -> Result<()> {
    let cx = op.cx;
    let source = op.source().ty();
    verify_dimensions(*op, &[op.dim()], source.rank(cx))?;
    let kept = extents(cx, source).zip(0..).filter(|&(_, dim)| dim != op.dim()).map(|(extent, _)| extent);
    must_be(*op, "initial value", op.initial(), vector_of(cx, kept, source.element(cx)))?;
    op.kind().verify(*op, source)
}

fn verify_print(op: Print<'_>) -> Result<()> {
    let is_bare = op.source().is_none() && op.punctuation() == Punctuation::Newline;
    ensure!(op.text().is_none() || is_bare, op, "cannot print a value or punctuation along with a string");
    Ok(())
}
