//! Loads, stores, atomics and fences.

use lowtide_ir::Type;
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{self, Ordering};

use super::Exporter;
use crate::{Access, Op, Reach, Space, Value};

impl Exporter<'_> {
    pub(super) fn access(&mut self, value: Value, access: &Access) {
        let cx = self.b.cx;
        let body = &self.function.body;
        let names = match self.function.chip.vendor {
            Vendor::Amd => ["singlethread", "wavefront", "workgroup", "cluster", "agent"],
            Vendor::Nvidia => ["block", "block", "block", "cluster", "device"],
        };
        let scope = (access.reach != Reach::System).then(|| cx.name(names[access.reach as usize]));
        let Some((&base, inputs)) = body.operands(value).split_first() else {
            let slot = llvm::Fence::SLOT;
            self.b
                .op(llvm::Fence::def())
                .set(slot.ordering, access.ordering)
                .set_maybe(slot.syncscope, scope)
                .emit();
            return;
        };
        let base = self.get(base);
        let address = self.by(&llvm::ADD, base, access.offset.into());
        // A table is on the stack here, and its address is generic.
        let address = self.cast(
            address,
            self.pointer(if access.is_invariant && access.space == Space::Global {
                Space::Generic
            } else {
                access.space
            }),
        );
        let unit = cx.int_type(8 * u32::from(access.unit));
        let whole = if access.count > 1 { cx.vector_type(&[access.count.into()], unit) } else { unit };
        let alignment = i64::from(access.alignment);
        match body.op(value) {
            Op::Load => {
                let slot = llvm::Load::SLOT;
                let load = self
                    .b
                    .op(llvm::Load::def())
                    .operand(address)
                    .set(slot.alignment, alignment)
                    .set(slot.volatile, access.is_volatile);
                let loaded =
                    load.set(slot.ordering, access.ordering).set_maybe(slot.syncscope, scope).result(whole);
                self.split(
                    loaded,
                    &mut body.results(value),
                    &vec![8 * u32::from(access.unit); access.count.into()],
                );
            }
            Op::Store => {
                let stored = self.join(
                    whole,
                    &mut inputs.iter().copied(),
                    &vec![8 * u32::from(access.unit); access.count.into()],
                );
                let slot = llvm::Store::SLOT;
                let store =
                    self.b.op(llvm::Store::def()).operands(&[stored, address]).set(slot.alignment, alignment);
                store
                    .set(slot.volatile, access.is_volatile)
                    .set(slot.ordering, access.ordering)
                    .set_maybe(slot.syncscope, scope)
                    .emit();
            }
            Op::Atomic(operation, format) => {
                let ty = format.map_or(unit, |format| self.float_type(format));
                let operand = self.get_as(inputs[0], ty);
                let slot = llvm::AtomicRmw::SLOT;
                let update = self
                    .b
                    .op(llvm::AtomicRmw::def())
                    .operands(&[address, operand])
                    .set(slot.operation, operation);
                let old =
                    update.set(slot.ordering, access.ordering).set_maybe(slot.syncscope, scope).result(ty);
                self.set(value, old);
            }
            _ => {
                let [expected, new] = [0, 1].map(|position| self.get(inputs[position]));
                let slot = llvm::CmpXchg::SLOT;
                let exchange = self
                    .b
                    .op(llvm::CmpXchg::def())
                    .operands(&[address, expected, new])
                    .set(slot.success, access.ordering);
                let exchange =
                    exchange.set(slot.failure, Ordering::Monotonic).set_maybe(slot.syncscope, scope);
                let outcome = exchange.result(llvm::structure(cx, &[unit, Type::I1]));
                let old = llvm::ExtractValue::build(&mut self.b, outcome, &[0]);
                self.set(value, old);
            }
        }
    }
}
