//! Moves, loads, stores, atomics, fences and calls.

use lowtide_ir::{Name, Type, ValueId, bail};
use lowtide_targets::llvm::{self, AtomicOp, Ordering};
use lowtide_targets::nvvm::{
    CLUSTER_SPACE, CONSTANT_SPACE, GENERIC_SPACE, GLOBAL_SPACE, LOCAL_SPACE, SHARED_SPACE,
};

use super::{Failure, Outcome, Row};
use crate::emit::{Emitter, Symbol};
use crate::module::stack_slot;
use crate::syntax::{Instruction, Kind, Operand, RegisterId};

pub static ROWS: &[Row] = &[
    ("mov", mov),
    ("ld ldu", load),
    ("st", |out, op| if op.has("async") { super::clusters::store(out, op) } else { store(out, op) }),
    ("atom red", |out, op| if op.has("async") { super::clusters::store(out, op) } else { atomic(out, op) }),
    ("cvta", convert_address),
    ("isspacep", |out, op| {
        let address = op.input(out, 1, llvm::pointer(out.cx, GENERIC_SPACE))?;
        let space = op.words().next().unwrap_or_default().trim_end_matches("::cta").replace("::", ".");
        let result = out.apply(&format!("llvm.nvvm.isspacep.{space}"), &[address], Type::I1);
        op.finish(out, result)
    }),
    ("fence membar", fence),
    ("call", call),
    // Hints to the caches.
    ("prefetch prefetchu applypriority", |_, _| Ok(())),
    ("createpolicy", |out, op| {
        let policy = out.zero(Type::I64);
        op.finish(out, policy)
    }),
];

pub fn space_named(name: &str) -> Option<u32> {
    Some(match name {
        "global" => GLOBAL_SPACE,
        "shared" | "shared::cta" => SHARED_SPACE,
        "shared::cluster" => CLUSTER_SPACE,
        "const" => CONSTANT_SPACE,
        "local" => LOCAL_SPACE,
        _ => return None,
    })
}

impl Instruction<'_> {
    fn space(&self) -> u32 {
        self.words().find_map(space_named).unwrap_or(GENERIC_SPACE)
    }

    /// The operand `[a + n]`, as a pointer in `space`.
    pub(super) fn address(&self, out: &mut Emitter<'_, '_>, index: usize, space: u32) -> Outcome<ValueId> {
        match self.operand(index)? {
            Operand::Address(parts) if parts.len() == 1 => {
                Ok(out.read(&parts[0], llvm::pointer(out.cx, space))?)
            }
            _ => Err(self.loc.error(format_args!("'{}' needs an address in brackets", self.name)).into()),
        }
    }

    /// The parameter that an access of the space `param` names, and the offset in it.
    fn parameter(&self, out: &Emitter<'_, '_>, index: usize) -> Option<(RegisterId, usize)> {
        let Operand::Address(parts) =
            self.operands.get(index).filter(|_| self.words().any(|word| word.starts_with("param")))?
        else {
            return None;
        };
        let (register, offset) = match parts.first()? {
            Operand::Sum(base, offset) => (&**base, *offset as usize),
            base => (base, 0),
        };
        let &Operand::Register(register) = register else { return None };
        out.parameters.contains(&register).then_some((register, offset))
    }

    /// The type of one element, and that of all that the access moves.
    fn moved(&self, out: &Emitter<'_, '_>) -> Outcome<(Kind, Type)> {
        let kind = self.kind(out)?;
        let lanes = self.which(&["v2", "v4", "v8"]).and_then(|count| count[1..].parse().ok());
        let element = out.cx.int_type(kind.bits);
        if self.which(&["async", "bulk", "mmio"]).is_some() || kind.bits < 8 {
            return Err(Failure::Unmodelled);
        }
        Ok((kind, lanes.map_or(element, |lanes| out.cx.vector_type(&[lanes], element))))
    }

    fn ordering(&self, default: Ordering) -> Ordering {
        let orderings = [
            ("relaxed", Ordering::Monotonic),
            ("acquire", Ordering::Acquire),
            ("release", Ordering::Release),
            ("acq_rel", Ordering::AcqRel),
            ("sc", Ordering::SeqCst),
        ];
        orderings.into_iter().find(|row| self.has(row.0)).map_or(default, |row| row.1)
    }

    fn scope(&self, out: &Emitter<'_, '_>) -> Option<Name> {
        let scopes = [("cta", "block"), ("cluster", "cluster")];
        (!self.has("sys")).then(|| {
            out.cx.name(scopes.into_iter().find(|row| self.has(row.0)).map_or("device", |row| row.1))
        })
    }
}

fn mov(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let value = match *op.operand(1)? {
        // The address of a parameter is that of a copy.
        Operand::Register(register) if out.parameters.contains(&register) => {
            let value = out.value_as(register, out.registers[register]);
            let slot = stack_slot(out.b, out.registers[register]);
            llvm::Store::build(out.b, value, slot, Default::default());
            slot
        }
        _ => op.input(out, 1, op.kind(out)?.ty)?,
    };
    op.finish(out, value)
}

/// The bytes of a parameter as a vector, if an access of `ty` at `offset` lies inside it.
fn bytes_of(
    out: &mut Emitter<'_, '_>,
    (register, offset): (RegisterId, usize),
    ty: Type,
) -> Outcome<(ValueId, usize)> {
    let size = out.bits(out.registers[register]) as usize / 8;
    let count = out.bits(ty) as usize / 8;
    if offset.saturating_add(count) > size {
        return Err(out.b.loc.error("this access is outside its parameter").into());
    }
    Ok((out.value_as(register, out.cx.vector_type(&[size as i64], Type::I8)), count))
}

fn load(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let (kind, ty) = op.moved(out)?;
    let value = match op.parameter(out, 1) {
        Some((register, 0)) if out.registers[register] == ty => out.value_as(register, ty),
        Some(place) => {
            let (bytes, count) = bytes_of(out, place, ty)?;
            let mask: Vec<_> = (place.1 as i64..).take(count).collect();
            let part = llvm::ShuffleVector::build(out.b, bytes, bytes, &mask);
            out.convert(part, ty, false)
        }
        None => {
            let address = op.address(out, 1, op.space())?;
            let slot = llvm::Load::SLOT;
            let alignment = i64::from(out.bits(ty) / 8);
            let scope = op.scope(out);
            let load = out
                .b
                .op(llvm::Load::def())
                .operand(address)
                .set(slot.alignment, alignment)
                .set(slot.volatile, op.has("volatile"));
            load.set(slot.ordering, op.ordering(Ordering::NotAtomic))
                .set_maybe(slot.syncscope, scope)
                .result(ty)
        }
    };
    let targets = op.group(0)?;
    if targets.len() as u32 * kind.bits != out.bits(ty) {
        return Err(op.loc.error(format_args!("'{}' has the wrong number of results", op.name)).into());
    }
    for (index, target) in targets.iter().enumerate() {
        let part = if targets.len() > 1 { out.lane(value, index) } else { value };
        out.write_as(target, part, kind)?;
    }
    Ok(())
}

fn store(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let (kind, ty) = op.moved(out)?;
    let value = op.input(out, 1, if ty.is_vector(out.cx) { ty } else { kind.ty })?;
    match op.parameter(out, 0) {
        Some((register, 0)) if out.registers[register] == ty => out.values[register] = Some(value),
        Some(place) => {
            let (mut bytes, count) = bytes_of(out, place, ty)?;
            let part = out.convert(value, out.cx.vector_type(&[count as i64], Type::I8), false);
            for index in 0..count {
                let byte = out.lane(part, index);
                bytes = out.with_lane(bytes, byte, place.1 + index);
            }
            out.values[place.0] = Some(bytes);
        }
        None => {
            let address = op.address(out, 0, op.space())?;
            let slot = llvm::Store::SLOT;
            let alignment = i64::from(out.bits(ty) / 8);
            let scope = op.scope(out);
            let store =
                out.b.op(llvm::Store::def()).operands(&[value, address]).set(slot.alignment, alignment);
            let store = store
                .set(slot.volatile, op.has("volatile"))
                .set(slot.ordering, op.ordering(Ordering::NotAtomic));
            store.set_maybe(slot.syncscope, scope).emit();
        }
    }
    Ok(())
}

fn atomic(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let cx = out.cx;
    let (kind, whole) = op.moved(out)?;
    let element = kind.ty.element(cx);
    let ty = if whole.is_vector(cx) {
        cx.vector_type(&[(out.bits(whole) / out.bits(element)).into()], element)
    } else {
        kind.ty
    };
    let first = usize::from(op.opcode() == "atom");
    let address = op.address(out, first, op.space())?;
    let value = op.input(out, first + 1, ty)?;
    let ordering = op.ordering(Ordering::Monotonic);
    let scope = op.scope(out);
    let old = if op.has("cas") {
        let new = op.input(out, first + 2, ty)?;
        let slot = llvm::CmpXchg::SLOT;
        let exchange =
            out.b.op(llvm::CmpXchg::def()).operands(&[address, value, new]).set_maybe(slot.syncscope, scope);
        let outcome = exchange
            .set(slot.success, ordering)
            .set(slot.failure, Ordering::Monotonic)
            .result(llvm::structure(cx, &[ty, Type::I1]));
        out.field(outcome, 0)
    } else {
        use AtomicOp::*;
        // For unsigned integers, signed ones and floats.
        let operations = [
            ("add", [Add, Add, FAdd]),
            ("min", [UMin, Min, FMin]),
            ("max", [UMax, Max, FMax]),
            ("exch", [Xchg; 3]),
            ("and", [And; 3]),
            ("or", [Or; 3]),
            ("xor", [Xor; 3]),
            ("inc", [UIncWrap; 3]),
            ("dec", [UDecWrap; 3]),
        ];
        let (_, row) = operations.into_iter().find(|row| op.has(row.0)).ok_or(Failure::Unmodelled)?;
        let operation = row[if element.is_float(cx) { 2 } else { kind.is_signed.into() }];
        let slot = llvm::AtomicRmw::SLOT;
        let update =
            out.b.op(llvm::AtomicRmw::def()).operands(&[address, value]).set_maybe(slot.syncscope, scope);
        update.set(slot.operation, operation).set(slot.ordering, ordering).result(ty)
    };
    if first == 1 { op.finish(out, old) } else { Ok(()) }
}

fn convert_address(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let mut types = [op.space(), GENERIC_SPACE].map(|space| llvm::pointer(out.cx, space));
    if op.has("to") {
        types.reverse();
    }
    let address = op.input(out, 1, types[0])?;
    let result = out.convert(address, types[1], false);
    op.finish(out, result)
}

fn fence(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    if op.has("proxy") {
        out.call(&format!("llvm.nvvm.{}", op.name.replace("::", "_")), &[]);
    } else {
        let slot = llvm::Fence::SLOT;
        let scope = op.scope(out);
        out.b
            .op(llvm::Fence::def())
            .set(slot.ordering, op.ordering(Ordering::AcqRel))
            .set_maybe(slot.syncscope, scope)
            .emit();
    }
    Ok(())
}

fn call(out: &mut Emitter<'_, '_>, op: &Instruction<'_>) -> Outcome {
    let first = usize::from(matches!(op.operand(0)?, Operand::Group(_)));
    let &Operand::Name(name) = op.operand(first)? else { return Err(Failure::Unmodelled) };
    let passed = if op.operands.len() > first + 1 { op.group(first + 1)? } else { &[] };
    let mut arguments = || {
        let Some(Symbol::Function(parameters, result)) = out.symbol(name).cloned() else {
            bail!(op.loc, "'{name}' is no function of this PTX")
        };
        if passed.len() != parameters.len() {
            bail!(op.loc, "'{name}' takes {} arguments, and this passes {}", parameters.len(), passed.len());
        }
        let arguments = passed.iter().zip(parameters).map(|(operand, ty)| out.read(operand, ty));
        Ok((arguments.collect::<lowtide_ir::Result<Vec<_>>>()?, result))
    };
    let (arguments, result) = arguments()?;
    let call = llvm::Call::build(out.b, out.cx.name(name), &arguments).finish(result.as_slice());
    match out.b.body.results(call).first().filter(|_| first == 1) {
        Some(&result) => op.finish(out, result),
        None => Ok(()),
    }
}
