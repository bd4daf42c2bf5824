//! Keeps stack slots in registers, where each access to them has a constant offset.

use cranelift_entity::EntityRef;

use super::{Pass, Rewriter, remove_dead_code};
use crate::{Body, Function, Op, Piece, RegionId, Ty, Value};

/// A slot whose address was kept in another can be promoted once that one is.
const MOST_ROUNDS: usize = 4;
/// More than this would not stay in registers anyway.
const MOST_CELLS: usize = 1024;

/// The pieces that a slot's accesses cut it into. Each is a variable.
#[derive(Default, Clone)]
struct Cells {
    first: usize,
    /// Where each starts, and last where they end.
    bounds: Vec<u32>,
}

struct Promoter {
    slots: Vec<Option<Cells>>,
}

pub fn promote_slots(function: &mut Function<'_>) -> bool {
    for round in 0..MOST_ROUNDS {
        if round > 0 {
            remove_dead_code(function);
        }
        let Some(mut promoter) = plan(function) else { return round > 0 };
        let mut rewriter = Rewriter::new(function);
        for cells in promoter.slots.iter().flatten() {
            for pair in cells.bounds.windows(2) {
                let bits = 8 * (pair[1] - pair[0]).min(8);
                let start = rewriter.b.undefined(Ty::holding(bits));
                rewriter.variables.push(rewriter.b.zeros_above((start, bits)));
            }
        }
        promoter.find_assigned(&function.body, Body::ENTRY, &mut rewriter.assigned);
        function.body = rewriter.run(&mut promoter);
    }
    true
}

/// The slot and the bytes of it that an access touches.
fn place(body: &Body, value: Value) -> Option<(usize, std::ops::Range<u32>)> {
    let access = matches!(body.op(value), Op::Load | Op::Store).then(|| body.access(value))?;
    let address = body.operands(value)[0];
    let start =
        u32::try_from(access.offset).ok().filter(|_| body.op(address) == Op::Slot && !access.is_volatile)?;
    Some((body.number(address), start..start + access.bytes()))
}

fn plan(function: &Function<'_>) -> Option<Promoter> {
    let body = &function.body;
    let mut cuts = vec![Some(Vec::new()); Some(function.slots.len()).filter(|&count| count > 0)?];
    body.walk(Body::ENTRY, &mut |value| {
        let place = place(body, value).filter(|(slot, bytes)| bytes.end <= function.slots[*slot].bytes);
        for &operand in &body.operands(value)[usize::from(place.is_some())..] {
            if body.op(operand) == Op::Slot {
                cuts[body.number(operand)] = None;
            }
        }
        if let Some((cuts, bytes)) = place.and_then(|(slot, bytes)| Some((cuts[slot].as_mut()?, bytes))) {
            cuts.extend(bytes.clone().step_by(body.access(value).unit.into()).chain([bytes.end]));
        }
    });
    let mut count = 0;
    let cells = |cuts: Option<Vec<u32>>| {
        let mut cuts = cuts?;
        cuts.sort_unstable();
        cuts.dedup();
        let mut bounds = vec![*cuts.first()?];
        for &end in &cuts[1..] {
            // A gap that is never touched is one cell, whose size does not matter.
            while let Some(left) = Some(end - bounds[bounds.len() - 1]).filter(|&left| left > 0) {
                bounds.push(bounds[bounds.len() - 1] + if left > 8 { left } else { 1 << left.ilog2() });
            }
        }
        (bounds.len() <= MOST_CELLS).then(|| {
            count += bounds.len() - 1;
            Cells { first: count + 1 - bounds.len(), bounds }
        })
    };
    let slots: Vec<_> = cuts.into_iter().map(cells).collect();
    slots.iter().any(Option::is_some).then_some(Promoter { slots })
}

impl Promoter {
    /// The variable and the bits of each cell that an access covers.
    fn cells(&self, body: &Body, value: Value) -> Option<impl Iterator<Item = (usize, u32)> + Clone> {
        let (slot, bytes) = place(body, value)?;
        let Cells { first, bounds } = self.slots[slot].as_ref()?;
        let [start, end] = [bytes.start, bytes.end].map(|byte| bounds.partition_point(|&bound| bound < byte));
        Some((start..end).map(move |cell| (first + cell, 8 * (bounds[cell + 1] - bounds[cell]))))
    }

    /// Gives the variables that a region assigns, and notes those of each scope in it.
    fn find_assigned(&self, body: &Body, region: RegionId, assigned: &mut [Vec<u32>]) -> Vec<u32> {
        let mut found = Vec::new();
        for &value in body.region(region) {
            if body.op(value) == Op::Store {
                found.extend(self.cells(body, value).into_iter().flatten().map(|cell| cell.0 as u32));
            } else if body.op(value).opens_scope() {
                let scope = body.scope_of(value);
                let inner = body
                    .scope(scope)
                    .regions
                    .iter()
                    .flat_map(|&inner| self.find_assigned(body, inner, assigned));
                let mut own: Vec<_> = inner.collect();
                own.sort_unstable();
                own.dedup();
                found.extend(&own);
                assigned[scope.index()] = own;
            }
        }
        found
    }
}

impl Pass for Promoter {
    fn rewrite(&mut self, r: &mut Rewriter<'_>, value: Value) {
        let Some(cells) = self.cells(r.old, value).map(Iterator::collect::<Vec<_>>) else {
            return r.copy(self, value);
        };
        let access = r.old.access(value);
        let bits = 8 * u32::from(access.unit);
        if r.old.op(value) == Op::Load {
            let pieces: Vec<Piece> =
                cells.iter().map(|&(variable, bits)| (r.variables[variable], bits)).collect();
            let results = r.b.repack(&pieces, std::iter::repeat_n(bits, access.count.into()));
            return r.set_all(r.old.results(value), &results);
        }
        let stored = r.operands(value);
        let pieces: Vec<Piece> =
            stored[1..].iter().map(|&element| (r.b.narrow(element, bits), bits)).collect();
        let values = r.b.repack(&pieces, cells.iter().map(|cell| cell.1));
        cells
            .iter()
            .zip(values)
            .for_each(|(cell, value)| r.variables[cell.0] = r.b.zeros_above((value, cell.1)));
    }
}
