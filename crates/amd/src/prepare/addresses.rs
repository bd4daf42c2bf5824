//! Regroups the terms of an address: a uniform base with a lane's offset, or else what a loop keeps and what it changes.

use lowtide_ir::number::IntOp;
use lowtide_kernel::{Op, Rewriter, Space, Ty, Value};
use smallvec::SmallVec;

use super::Preparer;

const DEPTH: u32 = 6;
const MOST_TERMS: usize = 8;

#[derive(Clone, Copy)]
struct Term {
    value: Value,
    scale: u64,
    diverges: bool,
    /// How many of the open loops it is defined in.
    depth: usize,
}

type Terms = SmallVec<[Term; MOST_TERMS]>;

impl Preparer<'_> {
    fn term(&self, r: &Rewriter<'_>, value: Value, scale: u64) -> Term {
        let depth = self
            .loops
            .iter()
            .rposition(|&scope| r.old.is_inside(value, scope))
            .map_or(0, |position| position + 1);
        Term { value, scale, diverges: self.divergence.diverges(value), depth }
    }

    /// Takes a sum apart only where its terms are of different kinds.
    fn collect(&self, r: &Rewriter<'_>, value: Value, scale: u64, depth: u32, terms: &mut Terms) {
        let old = r.old;
        let [lhs, rhs, _] = old.inst(value).args;
        let start = terms.len();
        let whole = self.term(r, value, scale);
        match old.op(value) {
            _ if depth == 0 || start + 2 > MOST_TERMS => {}
            Op::Offset | Op::Int(IntOp::Add) => {
                [lhs, rhs].into_iter().for_each(|side| self.collect(r, side, scale, depth - 1, terms))
            }
            Op::Int(operation @ (IntOp::Shl | IntOp::Mul)) => {
                if let Some(scale) = old.constant(rhs).and_then(|by| operation.apply(64, scale, by)) {
                    self.collect(r, lhs, scale, depth - 1, terms);
                }
            }
            _ => {}
        }
        if terms[start..].iter().all(|term| (term.diverges, term.depth) == (whole.diverges, whole.depth)) {
            terms.truncate(start);
            terms.push(whole);
        }
    }

    /// The new address for an old one.
    pub(super) fn address(&self, r: &mut Rewriter<'_>, address: Value, space: Space) -> Value {
        let mut terms = Terms::new();
        if space != Space::Generic {
            self.collect(r, address, 1, DEPTH, &mut terms);
        }
        let ty = r.old.ty(address);
        let most = |term: &Term| {
            let range = Some(r.old.facts(term.value).range).filter(|range| range.is_natural())?;
            (range.high as u64).checked_mul(term.scale)
        };
        let lane_offset = terms
            .iter()
            .filter(|term| term.diverges)
            .try_fold(0u64, |sum, term| sum.checked_add(most(term)?));
        let has_scalar_base = ty == Ty::B64 && lane_offset.is_some_and(|most| most >> 32 == 0);
        let innermost = self.loops.len();
        let is_first = |term: &Term| if has_scalar_base { !term.diverges } else { term.depth < innermost };
        let (mut first, mut second): (Terms, Terms) = terms.iter().copied().partition(|term| is_first(term));
        if terms.len() < 3 && terms.iter().all(|term| term.scale == 1)
            || first.is_empty()
            || second.is_empty()
        {
            return r.get(address);
        }
        let [base, offset] = [&mut first, &mut second].map(|terms| {
            terms.sort_by_key(|term| (term.depth, term.diverges, term.scale));
            sum(r, terms)
        });
        r.b.offset(base, offset)
    }
}

/// Neighbours with one scale are added before they are scaled.
fn sum(r: &mut Rewriter<'_>, terms: &[Term]) -> Value {
    let mut total = r.b.bits(r.old.ty(terms[0].value), 0);
    for run in terms.chunk_by(|first, second| (first.scale, first.depth) == (second.scale, second.depth)) {
        let mut part = r.b.bits(r.b.ty(total), 0);
        for term in run {
            let value = r.get(term.value);
            part = r.b.int(IntOp::Add, part, value);
        }
        let scaled = r.b.int_by(IntOp::Mul, part, run[0].scale);
        total = r.b.int(IntOp::Add, total, scaled);
    }
    total
}
