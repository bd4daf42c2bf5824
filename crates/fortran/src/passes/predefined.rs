//! `cuf-predefined-var-to-gpu`: flang makes `threadIdx` and its kin globals, and they are registers.

use lowtide_dialects::arith;
use lowtide_dialects::gpu::Query;
use lowtide_ir::{Body, Builder, Context, Op, OpDef, RegionId, Result, Traits, Type, Value, ValueId};
use lowtide_passes::{Anchor, Rewriter, Uses, ops_in};
use lowtide_targets::nvvm::*;

use super::for_each_holder;
use crate::cuf::Procedure;
use crate::fir::{self, types};

pub struct Variable {
    name: &'static str,
    pub query: Query,
    pub registers: [&'static OpDef; 3],
    counts_from_one: bool,
}

pub static VARIABLES: [Variable; 4] = [
    Variable {
        name: "threadidx",
        query: Query::ThreadId,
        registers: [&TID_X, &TID_Y, &TID_Z],
        counts_from_one: true,
    },
    Variable {
        name: "blockidx",
        query: Query::BlockId,
        registers: [&CTAID_X, &CTAID_Y, &CTAID_Z],
        counts_from_one: true,
    },
    Variable {
        name: "blockdim",
        query: Query::BlockDim,
        registers: [&NTID_X, &NTID_Y, &NTID_Z],
        counts_from_one: false,
    },
    Variable {
        name: "griddim",
        query: Query::GridDim,
        registers: [&NCTAID_X, &NCTAID_Y, &NCTAID_Z],
        counts_from_one: false,
    },
];

impl Variable {
    fn at(address: Value<'_>) -> Option<&'static Self> {
        let symbol = fir::origin(address).defined_by::<fir::AddressOf>()?.symbol()[0];
        let name = address.cx[symbol].strip_prefix(b"_QM__fortran_builtinsE__builtin_")?;
        VARIABLES.iter().find(|variable| variable.name.as_bytes() == name)
    }

    fn read(&self, b: &mut Builder<'_>, axis: usize) -> ValueId {
        let register = b.op(self.registers[axis]).result(Type::I32);
        if !self.counts_from_one {
            return register;
        }
        let one = arith::constant(b, b.cx.int(Type::I32, 1));
        b.op(&arith::ADDI).operands(&[register, one]).result(Type::I32)
    }
}

pub fn read_registers(anchor: &mut Anchor<'_>) -> Result<()> {
    for_each_holder(anchor, |holder| {
        let cx = holder.cx;
        let op = holder.outer.op(holder.cx, holder.id);
        if op.has(Traits::FUNCTION) && (holder.on_device || Procedure::of(op).is_some()) {
            let (body, regions) = holder.contents();
            replace_loads(cx, body, &regions);
            replace_addresses(cx, body, &regions);
        }
        Ok(())
    })
}

/// The variable and the axis, if this is the address of a component such as `threadIdx%x`.
fn component(address: Value<'_>) -> Option<(&'static Variable, usize)> {
    let coordinate = address.defined_by::<fir::Coordinate>()?;
    let &[axis @ 0..3] = coordinate.fields()? else { return None };
    Some((Variable::at(coordinate.base())?, axis as usize))
}

fn replace_loads(cx: &Context, body: &mut Body, regions: &[RegionId]) {
    let ops = ops_in(cx, body, regions);
    let mut rewriter = Rewriter::new(cx, body);
    for id in ops {
        let load = rewriter.get(id).to::<fir::Load>().filter(|load| load.result().ty() == Type::I32);
        if let Some((variable, axis)) = load.and_then(|load| component(load.address())) {
            rewriter.stand_before(id);
            let value = variable.read(&mut rewriter, axis);
            rewriter.replace(id, &[value]);
        }
    }
    rewriter.finish();
}

/// What is still used is passed by reference or copied whole, and so needs a place in memory.
fn replace_addresses(cx: &Context, body: &mut Body, regions: &[RegionId]) {
    let is_concerned =
        |op: Op<'_>| op.results().iter().any(|at| Variable::at(at).is_some() || component(at).is_some());
    let mut concerned = ops_in(cx, body, regions);
    concerned.retain(|&id| is_concerned(body.op(cx, id)));
    // A component goes first, then the declaration, then the address.
    for _ in 0..3 {
        let uses = Uses::count(cx, body, &ops_in(cx, body, regions));
        let unused: Vec<_> = concerned.extract_if(.., |id| uses.is_unused(body.op(cx, *id))).collect();
        unused.into_iter().for_each(|id| body.unlink_op(id));
    }
    let mut rewriter = Rewriter::new(cx, body);
    for id in concerned {
        let Some(address) = rewriter.get(id).to::<fir::AddressOf>().map(fir::AddressOf::result) else {
            continue;
        };
        let Some((variable, ty)) = Variable::at(address).zip(types::pointee(cx, address.ty())) else {
            continue;
        };
        rewriter.stand_before(id);
        let copy =
            rewriter.op(&fir::ALLOCA).set(fir::Allocation::SLOT.ty, ty).result(types::reference(cx, ty));
        for axis in 0..3 {
            let value = variable.read(&mut rewriter, axis);
            let place = rewriter
                .op(fir::Coordinate::def())
                .operand(copy)
                .set(fir::Coordinate::SLOT.base_type, types::reference(cx, ty))
                .set(fir::Coordinate::SLOT.fields, &[axis as i64]);
            let place = place.result(types::reference(cx, Type::I32));
            rewriter.op(fir::Store::def()).operands(&[value, place]).emit();
        }
        rewriter.replace(id, &[copy]);
    }
    rewriter.finish();
}
