//! Which values differ between the lanes of a wave, and which scopes lanes go through apart.

use cranelift_entity::EntityRef;
use lowtide_kernel::{Body, Effect, Function, Op, RegionId, ScopeId, Space, Ty, Value};

use crate::select::{Intrinsic, Spread};

/// After so many walks, every carried value is taken to diverge. A chain of them would otherwise need one walk each.
const MOST_WALKS: usize = 12;

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord, Debug)]
pub enum Level {
    /// The same in all lanes, and in scalar registers.
    Scalar,
    /// The same in all lanes, but only vector instructions can make it.
    Uniform,
    Divergent,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Flow {
    /// Lanes may wait at its end for others, so its breaks change the mask and do not branch.
    pub is_masked: bool,
    /// The same for a loop's `continue`s.
    pub continues_masked: bool,
    /// A jump leaves it for somewhere further out.
    pub has_escapes: bool,
}

pub struct Divergence {
    levels: Vec<Level>,
    flows: Vec<Flow>,
}

struct Walker<'w> {
    function: &'w Function<'w>,
    intrinsics: &'w [Intrinsic],
    result: Divergence,
    open: Vec<ScopeId>,
    /// Whether global memory may have changed since the kernel started, which the scalar cache would not see.
    is_written: bool,
    has_changed: bool,
    gives_up: bool,
}

impl Divergence {
    pub fn new(function: &Function<'_>, intrinsics: &[Intrinsic]) -> Self {
        let body = &function.body;
        let result = Self {
            levels: vec![Level::Scalar; body.value_count()],
            flows: vec![Flow::default(); body.scope_count()],
        };
        let mut walker = Walker {
            function,
            intrinsics,
            result,
            open: Vec::new(),
            is_written: false,
            has_changed: true,
            gives_up: false,
        };
        for walk in 0.. {
            (walker.has_changed, walker.is_written, walker.gives_up) = (false, false, walk >= MOST_WALKS);
            walker.region(Body::ENTRY);
            if !walker.has_changed {
                break;
            }
        }
        walker.result
    }

    #[inline]
    pub fn level(&self, value: Value) -> Level {
        self.levels[value.index()]
    }

    pub fn diverges(&self, value: Value) -> bool {
        self.level(value) == Level::Divergent
    }

    pub fn flow(&self, scope: ScopeId) -> Flow {
        self.flows[scope.index()]
    }
}

impl Walker<'_> {
    /// A condition is a mask, and so in scalar registers, whatever made it.
    fn set(&mut self, value: Value, level: Level) -> bool {
        let level = if level == Level::Uniform && self.function.body.ty(value) == Ty::B1 {
            Level::Scalar
        } else {
            level
        };
        let own = &mut self.result.levels[value.index()];
        let is_raised = level > *own;
        *own = level.max(*own);
        is_raised
    }

    fn mark(&mut self, scope: ScopeId, change: impl FnOnce(&mut Flow)) {
        let flow = &mut self.result.flows[scope.index()];
        let before = *flow;
        change(flow);
        self.has_changed |= before != *flow;
    }

    fn writes_global(&self, value: Value) -> bool {
        let body = &self.function.body;
        match body.op(value) {
            Op::Call => {
                self.intrinsics[body.number(value)].writes_global
                    && self.function.callees[body.number(value)].effect == Effect::Writes
            }
            op if op.has_access() => {
                let access = body.access(value);
                let writes = !matches!(op, Op::Load | Op::Fence)
                    && access.space.memories() & Space::Global.memories() != 0;
                // An acquire lets this thread see what other blocks have written.
                writes || access.is_ordered() && access.reach > lowtide_kernel::Reach::Block
            }
            _ => false,
        }
    }

    fn level_of(&self, value: Value) -> Level {
        let body = &self.function.body;
        let operands = body
            .operands(value)
            .iter()
            .map(|&operand| self.result.level(operand))
            .max()
            .unwrap_or(Level::Scalar);
        let in_vectors = operands.max(Level::Uniform);
        match body.op(value) {
            // Integers that come from floats go on to be indices, as in a division.
            Op::Convert { to, .. } if to.format().is_none() && operands < Level::Divergent => Level::Scalar,
            Op::Float(..) | Op::Convert { .. } | Op::Permute => in_vectors,
            Op::Load => {
                let access = body.access(value);
                let is_fixed = access.space.memories() == 0
                    || access.space == Space::Global && (access.is_invariant || !self.is_written);
                let is_whole =
                    access.alignment >= 4 && (access.bytes() >= 4 || access.space == Space::Parameter);
                match access.space {
                    Space::Private | Space::Generic => Level::Divergent,
                    _ if operands < Level::Divergent && is_fixed && is_whole && access.is_plain() => {
                        Level::Scalar
                    }
                    _ => in_vectors,
                }
            }
            Op::Atomic(..) | Op::CompareExchange => Level::Divergent,
            Op::Call => match self.intrinsics[body.number(value)].spread {
                Spread::Same => Level::Scalar,
                Spread::AsOperands => in_vectors,
                Spread::EachLane => Level::Divergent,
            },
            _ => operands,
        }
    }

    fn region(&mut self, region: RegionId) {
        let body = &self.function.body;
        for &value in body.region(region) {
            let op = body.op(value);
            if op.opens_scope() {
                self.scope(value);
            } else if op.ends_region() {
                self.jump(value);
            } else {
                let level = self.level_of(value);
                body.results(value).for_each(|result| _ = self.set(result, level));
                self.is_written = self.is_written || self.writes_global(value);
            }
        }
    }

    fn receive(&mut self, values: &[Value], is_masked: bool) -> bool {
        let body = &self.function.body;
        values.iter().fold(false, |is_raised, &value| {
            let sources =
                body.sources(value).map(|source| self.result.level(source)).max().unwrap_or(Level::Scalar);
            self.set(value, if is_masked { Level::Divergent } else { sources }) || is_raised
        })
    }

    fn scope(&mut self, inst: Value) {
        let body = &self.function.body;
        let id = body.scope_of(inst);
        let scope = body.scope(id);
        if body.op(inst) == Op::If && self.result.diverges(body.operands(inst)[0]) {
            self.result.flows[id.index()].is_masked = true;
        }
        if body.op(inst) == Op::Loop && !self.is_written {
            let mut is_written = false;
            body.walk(scope.regions[0], &mut |value| is_written = is_written || self.writes_global(value));
            self.is_written = is_written;
        }
        self.receive(&scope.carried, self.gives_up || self.result.flow(id).continues_masked);
        self.open.push(id);
        scope.regions.iter().for_each(|&region| self.region(region));
        self.open.pop();
        let flow = self.result.flow(id);
        self.has_changed |= self.receive(&scope.carried, flow.continues_masked);
        self.receive(&scope.results, flow.is_masked);
    }

    fn jump(&mut self, jump: Value) {
        let body = &self.function.body;
        let op = body.op(jump);
        let target = matches!(op, Op::Break | Op::Continue).then(|| body.scope_of(jump));
        let mut passes_waiting_lanes = false;
        for &scope in self.open.iter().rev().take_while(|&&scope| Some(scope) != target) {
            let flow = &mut self.result.flows[scope.index()];
            flow.has_escapes = true;
            passes_waiting_lanes |= flow.is_masked;
        }
        if let Some(target) = target.filter(|_| passes_waiting_lanes) {
            self.mark(target, |flow| {
                flow.continues_masked |= op == Op::Continue;
                flow.is_masked = true;
            });
        }
    }
}
