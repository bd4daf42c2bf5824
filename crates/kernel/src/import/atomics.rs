//! Atomic updates and fences. An update that the chip lacks is a loop round a compare-and-swap.

use lowtide_ir::number::{IntOp, IntPredicate};
use lowtide_ir::{Attr, Result};
use lowtide_targets::chips::{Chip, Features, Vendor};
use lowtide_targets::llvm::{self, AtomicOp, Ordering};

use super::State;
use super::integers::Int;
use super::types::Kind;
use crate::{Access, Builder, Format, Math, Op, Reach, Space, Ty, Value, Values};

/// Whether one instruction does it. Over PCIe and in the host's memory, AMD has only integer sums and exchanges, so
/// the rest need `is_near`.
fn has_atomic(
    chip: &Chip,
    operation: AtomicOp,
    format: Option<Format>,
    access: &Access,
    is_near: bool,
) -> bool {
    use {AtomicOp::*, Format::*};
    let is_word = access.unit == 4;
    let in_shared = access.space == Space::Shared;
    let is_cdna = chip.has(Features::GFX942);
    match (operation, format, chip.vendor) {
        (FAdd, Some(BF16 | BF16x2), Vendor::Nvidia) => chip.has(Features::SM_90),
        (FAdd, _, Vendor::Nvidia) => true,
        (_, _, Vendor::Amd) if !in_shared && !is_near && !matches!(operation, Xchg | Add | Sub) => false,
        (FAdd, Some(F32), Vendor::Amd) => true,
        (FAdd, Some(F64), Vendor::Amd) => is_cdna,
        (FAdd, Some(F16x2 | BF16x2), Vendor::Amd) => is_cdna || chip.has(Features::GFX12),
        (FMin | FMax, Some(F32 | F64), Vendor::Amd) => in_shared,
        _ if access.unit < 4 => false,
        (Xchg | Add | And | Or | Xor | Max | Min | UMax | UMin, ..) => true,
        (Sub, _, Vendor::Amd) => true,
        (UIncWrap | UDecWrap, _, vendor) => is_word || vendor == Vendor::Amd,
        _ => false,
    }
}

/// What an update makes of the old value.
fn combine(b: &mut Builder, operation: AtomicOp, format: Option<Format>, old: &Int, operand: &Int) -> Value {
    use AtomicOp::*;
    let int = |b: &mut Builder, operation| old.apply(b, operation, operand);
    let float = |b: &mut Builder, math| {
        b.float(math, format.unwrap_or(Format::F32), &[old.limbs[0], operand.limbs[0]])
    };
    let result = match operation {
        FAdd => return float(b, Math::Add),
        FSub => return float(b, Math::Sub),
        FMax | FMaximumNum => return float(b, Math::Max),
        FMin | FMinimumNum => return float(b, Math::Min),
        FMaximum => return float(b, Math::Maximum),
        FMinimum => return float(b, Math::Minimum),
        Xchg => operand.clone(),
        Add => int(b, IntOp::Add),
        Sub => int(b, IntOp::Sub),
        And => int(b, IntOp::And),
        Nand => int(b, IntOp::And).by(b, IntOp::Xor, -1),
        Or => int(b, IntOp::Or),
        Xor => int(b, IntOp::Xor),
        Max => int(b, IntOp::MaxS),
        Min => int(b, IntOp::MinS),
        UMax => int(b, IntOp::MaxU),
        UMin => int(b, IntOp::MinU),
        UIncWrap => {
            let is_below = old.compare(b, IntPredicate::Ult, operand);
            let zero = old.like(b, 0);
            old.by(b, IntOp::Add, 1).if_else(b, is_below, &zero)
        }
        UDecWrap => old.by(b, IntOp::Sub, 1).apply(b, IntOp::MinU, operand),
        USubCond | USubSat => {
            let suffices = old.compare(b, IntPredicate::Uge, operand);
            let otherwise = if operation == USubSat { old.like(b, 0) } else { old.clone() };
            int(b, IntOp::Sub).if_else(b, suffices, &otherwise)
        }
    };
    result.limbs[0]
}

impl State<'_, '_> {
    fn update(&mut self, op: Op, address: &[Value], values: &[Value], access: Access) -> Value {
        match *address {
            [address] => self.b.update(op, address, values, access),
            _ => self.access_buffer(op, address, values, access)[0],
        }
    }

    /// Replaces the value at an address by what `change` makes of it, and gives the old one.
    fn exchange_loop(
        &mut self,
        address: &[Value],
        access: Access,
        change: &dyn Fn(&mut Builder, Value) -> Value,
    ) -> Value {
        let b = &mut self.b;
        let bits = 8 * u32::from(access.unit);
        let mut address = Values::from_slice(address);
        let mut shift = b.word(0);
        // A smaller value is changed inside its word.
        if bits < 32 {
            let exact = b.offset_by(address[0], access.offset.into());
            let low = b.resize(exact, Ty::B32, false);
            let byte = b.int_by(IntOp::And, low, 3);
            shift = b.int_by(IntOp::Shl, byte, 3);
            let back = b.int_by(IntOp::Mul, byte, u64::MAX);
            let back = b.resize(back, b.ty(exact), true);
            address[0] = b.offset(exact, back);
        }
        let unit = access.unit.max(4);
        let access =
            Access { unit, alignment: unit, offset: if bits < 32 { 0 } else { access.offset }, ..access };
        // A stale value only costs a turn, so AMD's first look may come from its caches.
        let reach = if b.chip.vendor == Vendor::Amd { Reach::Thread } else { access.reach };
        let look = Access { ordering: Ordering::Monotonic, reach, ..access };
        let first = match *address {
            [address] => b.load(address, look),
            _ => self.access_buffer(Op::Load, &address, &[], look),
        };
        let (label, carried) = self.b.begin_loop(&first, u8::MAX, crate::Unroll::Never);
        let b = &mut self.b;
        let shifted = b.int(IntOp::ShrU, carried[0], shift);
        let old = b.narrow(shifted, bits);
        let mut new = change(b, old);
        if bits < 32 {
            let [old, changed] = [old, new].map(|value| b.resize(value, Ty::B32, false));
            let difference = b.int(IntOp::Xor, old, changed);
            let placed = b.int(IntOp::Shl, difference, shift);
            new = b.int(IntOp::Xor, carried[0], placed);
        }
        let found = self.update(Op::CompareExchange, &address, &[carried[0], new], access);
        let b = &mut self.b;
        let is_done = b.compare(IntPredicate::Eq, found, carried[0]);
        b.begin_if(is_done);
        b.break_to(label, &[old]);
        b.end();
        b.continue_to(label, &[found]);
        b.end().unwrap_or_default()[0]
    }

    /// Where an address is known to be on the stack, no other thread can see it.
    fn private_update(
        &mut self,
        address: &[Value],
        access: Access,
        change: &dyn Fn(&mut Builder, Value) -> Value,
    ) -> Option<Value> {
        let is_private =
            access.space == Space::Private || self.b.op(address[0]) == Op::ToGeneric(Space::Private);
        let plain = is_private.then_some(Access { ordering: Ordering::NotAtomic, ..access })?;
        let old = self.b.load(address[0], plain)[0];
        let new = change(&mut self.b, old);
        self.b.store(address[0], &[new], plain);
        Some(old)
    }

    fn atomic_access(
        &mut self,
        address: &[Value],
        bits: u32,
        mut access: Access,
    ) -> Result<(Values, Access)> {
        if !matches!(bits, 8 | 16 | 32 | 64) {
            return Err(self.refuse(format_args!("it is an atomic update of {bits} bits")));
        }
        let mut address = Values::from_slice(address);
        if let (Op::ToGeneric(space), Space::Generic) = (self.b.op(address[0]), access.space) {
            access.space = space;
            address[0] = self.b.operands(address[0])[0];
        }
        Ok((address, Access { unit: (bits / 8) as u8, alignment: (bits / 8) as u8, ..access }))
    }

    pub fn atomic(&mut self, op: llvm::AtomicRmw<'_>) -> Result<Values> {
        let ty = op.value().ty();
        let layout = self.layout(ty)?;
        let access = Access {
            is_volatile: op.volatile(),
            ..self.access(op.address().ty(), op.ordering(), op.syncscope())?
        };
        let [address, lanes] = [op.address(), op.value()].map(|value| self.get(value));
        if layout.stride() > 1 {
            return Err(self.refuse("it is an atomic update of more than 64 bits"));
        }
        let is_unsafe = self.function.op.attr("rocdl.unsafe_fp_atomics") == Some(Attr::TRUE);
        let is_coarse = is_unsafe || op.attr("rocdl.no_fine_grained_memory").is_some();
        let is_local = access.reach < Reach::System || op.attr("rocdl.no_remote_memory").is_some();
        let is_float = matches!(layout.kind, Kind::Float(_));
        let takes_fine_grains =
            !is_float || self.b.chip.has(Features::GFX942) || self.b.chip.has(Features::GFX12);
        // A buffer's instructions are what its fat pointer asks for.
        let is_near = is_coarse || is_local && takes_fine_grains || address.len() > 1 && !is_float;
        // Each lane, or each pair of 16-bit floats, is atomic by itself.
        let (format, step) = match layout.kind {
            Kind::Float(format) if layout.count % 2 == 0 && format.paired().is_some() => (format.paired(), 2),
            Kind::Float(format) => (Some(format), 1),
            _ => (None, 1),
        };
        let bits = self.importer.layout.bits(self.cx, ty.element(self.cx)).unwrap_or(0) as u32 * step as u32;
        let (address, mut access) = self.atomic_access(&address, bits, access)?;
        let mut results = Values::new();
        for part in lanes.chunks(step) {
            let b = &mut self.b;
            let mut value = if let [low, high] = *part {
                b.pack(low, high)
            } else {
                b.resize(part[0], access.ty(), false)
            };
            let mut operation = op.operation();
            if operation == AtomicOp::FSub {
                (operation, value) =
                    (AtomicOp::FAdd, b.float(Math::Neg, format.unwrap_or(Format::F32), &[value]));
            } else if operation == AtomicOp::Sub && b.chip.vendor == Vendor::Nvidia {
                (operation, value) = (AtomicOp::Add, Int::of((value, bits)).negated(b).limbs[0]);
            }
            let format = format.filter(|_| operation != AtomicOp::Xchg);
            let change = |b: &mut Builder, old| {
                combine(b, operation, format, &Int::of((old, bits)), &Int::of((value, bits)))
            };
            let old = match self.private_update(&address, access, &change) {
                Some(old) => old,
                None if has_atomic(self.b.chip, operation, format, &access, is_near) => {
                    self.update(Op::Atomic(operation, format), &address, &[value], access)
                }
                None => self.exchange_loop(&address, access, &change),
            };
            results.extend(self.b.repack(&[(old, bits)], layout.lanes[..step].iter().copied()));
            access.offset += i32::from(access.unit);
        }
        Ok(results)
    }

    pub fn compare_exchange(&mut self, op: llvm::CmpXchg<'_>) -> Result<Values> {
        let ordering = match (op.success(), op.failure()) {
            (_, Ordering::SeqCst) => Ordering::SeqCst,
            (Ordering::Monotonic, Ordering::Acquire) => Ordering::Acquire,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
            (success, _) => success,
        };
        let access = Access {
            is_volatile: op.volatile(),
            ..self.access(op.address().ty(), ordering, op.syncscope())?
        };
        let bits = self.importer.layout.bits(self.cx, op.value().ty()).unwrap_or(0) as u32;
        let address = self.get(op.address());
        let (address, access) = self.atomic_access(&address, bits, access)?;
        let lane = self.one(op.value());
        let [expected, new] = [op.expected(), op.value()].map(|value| {
            let value = self.one(value);
            self.b.resize(value, access.ty(), false)
        });
        let is_expected = |b: &mut Builder, old| {
            Int::of((old, bits)).compare(b, IntPredicate::Eq, &Int::of((expected, bits)))
        };
        let change = |b: &mut Builder, old| {
            let is_expected = is_expected(b, old);
            b.select(is_expected, new, old)
        };
        let old = match self.private_update(&address, access, &change) {
            Some(old) => old,
            None if bits < 32 => self.exchange_loop(&address, access, &change),
            None => self.update(Op::CompareExchange, &address, &[expected, new], access),
        };
        let ty = self.b.ty(lane);
        Ok([self.b.resize(old, ty, false), is_expected(&mut self.b, old)][..].into())
    }

    pub fn fence(&mut self, op: llvm::Fence<'_>) -> Result<()> {
        let mut access = self.access(llvm::pointer(self.cx, 0), op.ordering(), op.syncscope())?;
        // On AMD a tag may name the only kinds of memory that the fence orders.
        let tags = op.attr("llvm.mmra").filter(|_| self.b.chip.vendor == Vendor::Amd);
        let tags =
            tags.map(|tags| tags.as_array(self.cx).map_or(vec![tags], <[Attr]>::to_vec)).unwrap_or_default();
        let named = tags.into_iter().filter_map(|tag| llvm::MmraTag::of(self.cx, tag));
        let spaces = named.filter(|tag| self.cx[tag.prefix()] == "amdgpu-synchronize-as").map(|tag| {
            if self.cx[tag.suffix()] == "local" { Space::Shared } else { Space::Global }.memories()
        });
        access.orders = spaces.reduce(|first, second| first | second).unwrap_or(access.orders);
        self.b.fence(access);
        Ok(())
    }
}
