//! Repeats cheap computations inside a launch, so that its kernel takes fewer arguments.

use lowtide_dialects::{arith, gpu, memref};
use lowtide_ir::{Body, Context, Op, OpId, Result, Traits, Value, ValueId, limits};
use lowtide_passes::gpu::captured_values;
use rustc_hash::FxHashSet;

use crate::{Conversion, Lowering, Outputs, Rule, rules};

static SINK: &[Rule] = rules![gpu::Launch => launch];

pub fn sink_index_computations(cx: &Context, body: &mut Body, root: OpId) -> Result<()> {
    Conversion::expansion(&[SINK]).apply(cx, body, root)
}

fn launch(op: gpu::Launch<'_>, out: &mut Lowering<'_>) -> Result<Outputs> {
    let captured = captured_values(*op);
    let mut plan = Plan { passed: captured.iter().map(|value| value.id).collect(), ..Plan::default() };
    captured.iter().for_each(|&value| _ = plan.can_compute(value, 0));

    let operands = out.values(op.operands());
    let outside: Vec<_> = plan.ops.iter().map(|op| out.values(op.results())).collect();
    let body = out.in_new_region(&op.body().arguments().types().collect::<Vec<_>>(), |out, arguments| {
        plan.ops.iter().try_for_each(|&op| out.lower(op))?;
        out.bind(op.body().arguments(), arguments);
        out.splice(op.body(), None)
    })?;
    plan.ops.iter().zip(outside).for_each(|(op, values)| out.bind(op.results(), &values));

    let new = out.op(op.def()).all_operands(&operands, op.segments()).props(op.props()).attrs(op.attr_dict());
    let new = new.regions(&[body]).finish(&op.results().types().collect::<Vec<_>>());
    Ok(out.body.results(new).into())
}

#[derive(Default)]
struct Plan<'a> {
    /// What the kernel would be passed anyway.
    passed: FxHashSet<ValueId>,
    /// The ops to repeat, each after those that it uses.
    ops: Vec<Op<'a>>,
    computed: FxHashSet<ValueId>,
    refused: FxHashSet<ValueId>,
}

impl<'a> Plan<'a> {
    /// Whether the kernel can work the value out with no further argument. If so, plans that.
    fn can_compute(&mut self, value: Value<'a>, depth: u32) -> bool {
        let is_cheap = |op: &Op<'_>| {
            op.has(Traits::CONSTANT)
                || op.is::<memref::Dim>()
                || op.is::<arith::Select>()
                || op.is::<arith::CmpI>()
        };
        if self.computed.contains(&value.id) {
            return true;
        }
        let Some(op) = value
            .defining_op()
            .filter(|op| is_cheap(op) && depth < limits::NESTING && !self.refused.contains(&value.id))
        else {
            return false;
        };
        if !op
            .operands()
            .iter()
            .all(|operand| self.can_compute(operand, depth + 1) || self.passed.contains(&operand.id))
        {
            self.refused.insert(value.id);
            return false;
        }
        self.ops.push(op);
        self.computed.insert(value.id)
    }
}
