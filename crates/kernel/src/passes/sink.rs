//! Moves instructions down past loops and into branches, to where they are first needed.
//!
//! Front ends compute an epilogue's indices at the top of a kernel, and each would hold a register all through its loop.

use cranelift_entity::EntityRef;

use crate::{Body, Effect, Function, Op, RegionId, Value};

#[derive(Clone, Copy, Default)]
struct Entry {
    /// Its position among all the instructions, and that of the last inside it.
    start: u32,
    end: u32,
    /// How many scopes its region has before it.
    scopes_before: u32,
    /// How many instructions before it may write memory or order it.
    writes_before: u32,
    first_use: Option<u32>,
    last_use: u32,
    /// It follows from the kernel's arguments and the thread's ids alone, which stay live or are cheap to read again.
    is_cheap: bool,
}

struct Sinker<'f> {
    function: &'f Function<'f>,
    entries: Vec<Entry>,
    order: Vec<Value>,
    writes: u32,
}

pub fn sink(function: &mut Function<'_>) -> bool {
    let body = &function.body;
    if body.scope_count() == 0 {
        return false;
    }
    let mut sinker = Sinker {
        function,
        entries: vec![Entry::default(); body.value_count()],
        order: Vec::new(),
        writes: 0,
    };
    sinker.number(Body::ENTRY);
    // Each instruction that moves, with the one that it goes before. Later ones come first.
    let mut moves = Vec::new();
    for value in std::mem::take(&mut sinker.order).into_iter().rev() {
        let anchor = sinker.anchor(value);
        moves.extend(anchor.map(|anchor| (anchor, value)));
        let position = sinker.entries[anchor.unwrap_or(value).index()].start;
        for operand in body.operands(value) {
            let entry = &mut sinker.entries[operand.index()];
            entry.first_use = Some(entry.first_use.map_or(position, |first| first.min(position)));
            entry.last_use = entry.last_use.max(position);
        }
    }
    let entries = sinker.entries;
    apply(&mut function.body, &moves, &entries);
    !moves.is_empty()
}

fn is_plain_load(body: &Body, value: Value) -> bool {
    body.op(value) == Op::Load && body.access(value).is_plain()
}

impl Sinker<'_> {
    fn number(&mut self, region: RegionId) {
        let body = &self.function.body;
        let mut scopes_before = 0;
        for &value in body.region(region) {
            let start = self.order.len() as u32;
            self.order.push(value);
            let op = body.op(value);
            let writes_before = self.writes;
            self.writes += u32::from(match op {
                Op::Call => self.function.callees[body.number(value)].effect > Effect::Reads,
                _ => op.has_access() && !is_plain_load(body, value),
            });
            if op.opens_scope() {
                body.scope(body.scope_of(value)).regions.iter().for_each(|&inner| self.number(inner));
            }
            let is_pure = op.arity().is_some()
                || op == Op::Call && self.function.callees[body.number(value)].effect == Effect::None;
            let is_cheap = is_pure && body.operands(value).iter().all(|&operand| self.is_cheap(operand));
            self.entries[value.index()] = Entry {
                start,
                end: self.order.len() as u32 - 1,
                scopes_before,
                writes_before,
                is_cheap,
                ..Entry::default()
            };
            scopes_before += u32::from(op.opens_scope());
        }
    }

    fn is_cheap(&self, value: Value) -> bool {
        matches!(self.function.body.op(value), Op::Constant(_) | Op::Undefined(_))
            || self.entries[value.index()].is_cheap
    }

    /// The instruction that one should go before, if it should move.
    fn anchor(&self, value: Value) -> Option<Value> {
        let body = &self.function.body;
        let own = self.entries[value.index()];
        let is_load = is_plain_load(body, value) && body.results(value).eq([value]);
        let first =
            own.first_use.filter(|_| is_load || body.op(value).arity().is_some_and(|count| count > 0))?;
        let holding = |region: RegionId| {
            let insts = body.region(region);
            insts[insts.partition_point(|inst| self.entries[inst.index()].end < first)]
        };
        let mut anchor = holding(body.home(value));
        let passes_scopes = self.entries[anchor.index()].scopes_before > own.scopes_before;
        // Two operands would stay live in place of one result.
        if passes_scopes
            && body.operands(value).iter().filter(|&&operand| !self.is_cheap(operand)).count() > 1
        {
            return None;
        }
        while body.op(anchor) == Op::If {
            let holds_all = |&&arm: &&RegionId| {
                let insts = body.region(arm);
                self.entries[insts[0].index()].start <= first
                    && own.last_use <= self.entries[insts[insts.len() - 1].index()].end
            };
            let Some(&arm) = body.scope(body.scope_of(anchor)).regions.iter().find(holds_all) else { break };
            // What a break passes may as well be ready, or the arm would be there only for that.
            if body.region(arm).len() == 1 {
                break;
            }
            anchor = holding(arm);
        }
        // A load moves only into the next branch, where fewer lanes may need it.
        let is_held =
            is_load && (passes_scopes || self.entries[anchor.index()].writes_before != own.writes_before);
        (!is_held && (passes_scopes || body.home(anchor) != body.home(value))).then_some(anchor)
    }
}

fn apply(body: &mut Body, moves: &[(Value, Value)], entries: &[Entry]) {
    let mut keys: Vec<_> = entries.iter().map(|entry| (entry.start, entry.start)).collect();
    let mut changed = Vec::new();
    for &(anchor, value) in moves {
        let from = body.home(value);
        let to = body.home(anchor);
        keys[value.index()].0 = entries[anchor.index()].start;
        body.info[value.index()].home = to;
        body.regions[to].insts.extend((from != to).then_some(value));
        changed.extend([from, to]);
    }
    changed.sort_unstable();
    changed.dedup();
    for region in changed {
        let mut insts = std::mem::take(&mut body.regions[region].insts);
        insts.retain(|&value| body.home(value) == region);
        insts.sort_by_key(|value| keys[value.index()]);
        body.regions[region].insts = insts;
    }
}
