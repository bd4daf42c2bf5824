//! Checks that a body is well formed. It runs after each pass in tests.

use cranelift_entity::EntityRef;
use lowtide_ir::number::IntOp;

use crate::build::has_float;
use crate::{Bits, Body, Function, Math, Op, RegionId, ScopeId, Ty, Value};

struct Validator<'f> {
    function: &'f Function<'f>,
    is_defined: Vec<bool>,
    open: Vec<ScopeId>,
}

/// The error names the first instruction that is wrong.
pub fn validate(function: &Function<'_>) -> Result<(), String> {
    let is_defined = vec![false; function.body.value_count()];
    Validator { function, is_defined, open: Vec::new() }.region(Body::ENTRY, &[])
}

impl Validator<'_> {
    fn region(&mut self, region: RegionId, given: &[Value]) -> Result<(), String> {
        let body = &self.function.body;
        let insts = body.region(region);
        let mut defined = given.to_vec();
        given.iter().for_each(|value| self.is_defined[value.index()] = true);
        for (position, &value) in insts.iter().enumerate() {
            let op = body.op(value);
            let check =
                |holds: bool, fault: &str| if holds { Ok(()) } else { Err(format!("{value} {fault}")) };
            let is_in_sight = |operand: &Value| {
                self.is_defined[operand.index()]
                    || matches!(body.op(*operand), Op::Constant(_) | Op::Undefined(_))
            };
            check(body.operands(value).iter().all(is_in_sight), "uses a value that is out of sight")?;
            check(body.home(value) == region, "is not in its own region")?;
            check(self.has_right_types(value), "has a wrong type")?;
            let scope = op.opens_scope().then(|| body.scope(body.scope_of(value)));
            let never_ends = op.ends_region() || scope.is_some_and(|scope| scope.breaks.is_empty());
            check(never_ends == (position + 1 == insts.len()), "ends its region, or is last and does not")?;
            if matches!(op, Op::Break | Op::Continue) {
                let target = body.scope(body.scope_of(value));
                let jumps = if op == Op::Break { &target.breaks } else { &target.continues };
                check(
                    self.open.contains(&body.scope_of(value)) && jumps.contains(&value),
                    "jumps to no scope around it",
                )?;
            }
            let start = defined.len();
            match scope {
                Some(scope) => {
                    self.open.push(body.scope_of(value));
                    scope.regions.iter().try_for_each(|&inner| self.region(inner, &scope.carried))?;
                    self.open.pop();
                    defined.extend(&scope.results);
                }
                None => defined.extend(body.results(value)),
            }
            defined[start..].iter().for_each(|value| self.is_defined[value.index()] = true);
        }
        defined.iter().for_each(|value| self.is_defined[value.index()] = false);
        if insts.is_empty() { Err(format!("{region} is empty")) } else { Ok(()) }
    }

    fn has_right_types(&self, value: Value) -> bool {
        use Ty::*;
        let body = &self.function.body;
        let vendor = self.function.chip.vendor;
        let types = |values: &[Value]| values.iter().map(|&value| body.ty(value)).collect::<Vec<_>>();
        let operands = types(body.operands(value));
        let ty = body.ty(value);
        let first = operands.first().copied().unwrap_or(None);
        let wanted = match body.op(value) {
            Op::Int(IntOp::And | IntOp::Or | IntOp::Xor) if ty == B1 => vec![B1; 2],
            Op::Int(_) | Op::MulHigh { .. } | Op::Offset if ty < B32 => return false,
            Op::Int(IntOp::Shl | IntOp::ShrS | IntOp::ShrU) => vec![ty, B32],
            Op::Int(IntOp::RemS | IntOp::RemU) => return false,
            Op::Int(_) | Op::MulHigh { .. } | Op::Offset => vec![ty; 2],
            Op::Compare(_) => vec![first.max(B32); 2],
            Op::Select => vec![B1, ty.max(B16), ty],
            Op::Bits(operation) => vec![if operation == Bits::Reverse { ty } else { first }.max(B32)],
            Op::Permute => vec![B32; 3],
            Op::Low | Op::High => vec![Ty::holding(2 * ty.bits())],
            Op::Pack => vec![Ty::holding(ty.bits() / 2); 2],
            Op::Extend { .. } => vec![Ty::holding(ty.bits() / 2)],
            Op::Float(math, format, _) if !has_float(self.function.chip, math, format) => return false,
            Op::Float(Math::Ldexp | Math::TwoOverPi, format, _) => vec![format.ty(), B32],
            Op::Float(math, format, _) => vec![format.ty(); math.arity()],
            Op::FloatCompare(_, format) => vec![format.ty(); 2],
            Op::Convert { from, .. } => vec![from.ty()],
            Op::ToGeneric(space) => vec![space.ty(vendor)],
            Op::FromGeneric(_) => vec![B64],
            op @ (Op::Load | Op::Store | Op::Atomic(..) | Op::CompareExchange) => {
                let access = body.access(value);
                let count = match op {
                    Op::Load => 0,
                    Op::CompareExchange => 2,
                    _ => access.count.into(),
                };
                [access.space.ty(vendor)].into_iter().chain(std::iter::repeat_n(access.ty(), count)).collect()
            }
            Op::If => vec![B1],
            Op::Loop | Op::Continue => types(&body.scope(body.scope_of(value)).carried),
            Op::Break => types(&body.scope(body.scope_of(value)).results),
            _ => return true,
        };
        operands == wanted
    }
}
