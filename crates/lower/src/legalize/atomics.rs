//! Atomic accesses and fences in forms whose ordering and scope LLVM 22 keeps.
//!
//! For NVIDIA it writes `atomicrmw` as a bare `atom`, which is relaxed and of the device's scope. It also aborts on
//! the other vendor's names for scopes, on vectors of more than 64 bits, and on ordered accesses before sm_70.

use lowtide_ir::number::IntOp;
use lowtide_ir::{ByteSlice, Context, Name, Op, Result, Slot, Type, Types, ValueId, bail};
use lowtide_targets::chips::{Chip, Features, Vendor};
use lowtide_targets::llvm::{self, AtomicOp, Ordering};
use lowtide_targets::nvvm::{self, CLUSTER_SPACE, GENERIC_SPACE, GLOBAL_SPACE, LOCAL_SPACE, SHARED_SPACE};

use crate::memref::access::exchange_loop;
use crate::{Lowering, Outputs, Rule, rules};

pub static ATOMICS: &[Rule] = rules![
    llvm::AtomicRmw => |op, out| update(op, out, Some("cta")),
    llvm::Load => |op: llvm::Load<'_>, out| {
        let slot = llvm::Load::SLOT;
        access(*op, out, &[(slot.ordering.into(), op.ordering())], (slot.syncscope.into(), op.syncscope()))
    },
    llvm::Store => |op: llvm::Store<'_>, out| {
        let slot = llvm::Store::SLOT;
        access(*op, out, &[(slot.ordering.into(), op.ordering())], (slot.syncscope.into(), op.syncscope()))
    },
    llvm::CmpXchg => |op: llvm::CmpXchg<'_>, out| {
        let slot = llvm::CmpXchg::SLOT;
        let orderings = [(slot.success.into(), op.success()), (slot.failure.into(), op.failure())];
        access(*op, out, &orderings, (slot.syncscope.into(), op.syncscope()))
    },
    llvm::Fence => |op: llvm::Fence<'_>, out: &mut Lowering<'_>| {
        let scope = scope_on_chip(*op, op.syncscope(), chip(out))?;
        let copy = out.op(op.def()).props(op.props()).attrs(op.attr_dict());
        copy.set_attr(llvm::Fence::SLOT.syncscope, scope.map(|name| op.cx.string(&*op.cx[name]))).emit();
        Ok(())
    },
];

/// For a module whose blocks reach each other's shared memory.
pub static IN_CLUSTERS: &[Rule] = rules![llvm::AtomicRmw => |op, out| update(op, out, Some("cluster"))];

/// For IR that other tools will read. It keeps `atomicrmw`, which says all that inline PTX would.
pub static PORTABLE: &[Rule] = rules![llvm::AtomicRmw => |op, out| update(op, out, None)];

pub fn reaches_other_blocks(op: Op<'_>) -> bool {
    op.is::<nvvm::MapAddress>()
        || op.results().types().any(|ty| llvm::address_space(op.cx, ty) == Some(CLUSTER_SPACE))
        || op.to::<llvm::InlineAsm>().is_some_and(|assembly| op.cx[assembly.text()].contains_str("mapa"))
        || op.to::<llvm::CallIntrinsic>().is_some_and(|call| op.cx[call.intrinsic()].contains_str("mapa"))
}

/// The names that LLVM has for a scope on AMD and on NVIDIA, and the name in PTX. NVIDIA has none below the block.
const SCOPES: [(&str, &str, &str); 6] = [
    ("", "", "sys"),
    ("agent", "device", "gpu"),
    ("cluster", "cluster", "cluster"),
    ("workgroup", "block", "cta"),
    ("wavefront", "block", "cta"),
    ("singlethread", "block", "cta"),
];

pub fn needs_rule(op: Op<'_>, chip: &Chip) -> bool {
    let (ordering, scope) = if let Some(update) = op.to::<llvm::AtomicRmw>() {
        if chip.vendor == Vendor::Nvidia || !update.value().ty().shape(op.cx).is_empty() {
            return true;
        }
        (update.ordering(), update.syncscope())
    } else if let Some(load) = op.to::<llvm::Load>() {
        (load.ordering(), load.syncscope())
    } else if let Some(store) = op.to::<llvm::Store>() {
        (store.ordering(), store.syncscope())
    } else if let Some(exchange) = op.to::<llvm::CmpXchg>() {
        (exchange.success(), exchange.syncscope())
    } else if let Some(fence) = op.to::<llvm::Fence>() {
        (fence.ordering(), fence.syncscope())
    } else {
        return false;
    };
    ordering != Ordering::NotAtomic
        && (!chip.has_ordered_accesses() || scope_on_chip(op, scope, chip).ok() != Some(scope))
}

fn chip(out: &Lowering<'_>) -> &'static Chip {
    out.options.chip.expect("these rules are applied for a chip")
}

/// Either vendor's name for a scope, as this chip's. `None` is the whole system.
fn scope_on_chip(op: Op<'_>, scope: Option<Name>, chip: &Chip) -> Result<Option<Name>> {
    let Some(scope) = scope else { return Ok(None) };
    let written = &op.cx[scope];
    // Only AMD can order one address space alone.
    let stem = written.strip_suffix(b"one-as").map_or(&**written, |stem| stem.trim_end_with(|c| c == '-'));
    let Some(&(amd, nvidia, _)) =
        SCOPES.iter().find(|row| stem == row.0.as_bytes() || stem == row.1.as_bytes())
    else {
        bail!(op, "has the scope \"{}\", which {} does not know", written.escape_bytes(), chip.name)
    };
    let name = match chip.vendor {
        Vendor::Amd if stem == amd.as_bytes() => return Ok(Some(scope)),
        Vendor::Amd => amd,
        Vendor::Nvidia if nvidia == "cluster" && !chip.has(Features::SM_90) => "device",
        Vendor::Nvidia => nvidia,
    };
    Ok((!name.is_empty()).then(|| op.cx.name(name)))
}

fn fence(out: &mut Lowering<'_>, ordering: Ordering, scope: Option<Name>) {
    let slot = llvm::Fence::SLOT;
    out.op(llvm::Fence::def()).set(slot.ordering, ordering).set_maybe(slot.syncscope, scope).emit();
}

/// Emits a relaxed access between the fences that give it `ordering`.
fn between_fences<T>(
    out: &mut Lowering<'_>,
    ordering: Ordering,
    scope: Option<Name>,
    relaxed: impl FnOnce(&mut Lowering<'_>) -> T,
) -> T {
    if matches!(ordering, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst) {
        fence(out, Ordering::SeqCst, scope);
    }
    let result = relaxed(out);
    if matches!(ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst) {
        fence(out, Ordering::SeqCst, scope);
    }
    result
}

/// A load, a store or a `cmpxchg`.
fn access(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    orderings: &[(Slot, Ordering)],
    (scope_slot, scope): (Slot, Option<Name>),
) -> Result<Outputs> {
    let cx = op.cx;
    let chip = chip(out);
    if !needs_rule(op, chip) {
        return out.copy(op);
    }
    let scope = scope_on_chip(op, scope, chip)?;
    let copy = |out: &mut Lowering<'_>, relaxed: &[(Slot, Ordering)]| {
        let operands = out.values(op.operands());
        let types: Types = op.results().types().collect();
        let mut new = out.op(op.def()).operands(&operands).props(op.props()).attrs(op.attr_dict());
        for &(slot, _) in relaxed {
            new = new.set_attr(slot, Some(Ordering::Monotonic.attr(cx)));
        }
        let new = new.set_attr(scope_slot, scope.map(|name| cx.string(&*cx[name]))).finish(&types);
        Outputs::from_slice(out.body.results(new))
    };
    if chip.has_ordered_accesses() {
        return Ok(copy(out, &[]));
    }
    let ordering = match *orderings {
        [(_, success), (_, failure)] if failure != Ordering::Monotonic && failure != success => {
            Ordering::SeqCst
        }
        _ => orderings[0].1,
    };
    Ok(between_fences(out, ordering, scope, |out| copy(out, orderings)))
}

/// An `atomicrmw`, or a part of one.
#[derive(Clone, Copy)]
struct Update<'a> {
    op: llvm::AtomicRmw<'a>,
    address: ValueId,
    value: ValueId,
    ordering: Ordering,
    scope: Option<Name>,
    alignment: Option<i64>,
    /// The scope that holds every thread which can reach shared memory. A wider one costs much, and adds nothing.
    /// With none, no PTX is written.
    sharers: Option<&'static str>,
}

fn update(op: llvm::AtomicRmw<'_>, out: &mut Lowering<'_>, sharers: Option<&'static str>) -> Result<ValueId> {
    let cx = op.cx;
    let chip = chip(out);
    let whole = Update {
        op,
        address: out.value(op.address()),
        value: out.value(op.value()),
        ordering: op.ordering(),
        scope: scope_on_chip(*op, op.syncscope(), chip)?,
        alignment: op.alignment(),
        sharers,
    };
    let ty = op.value().ty();
    let &[lanes] = ty.shape(cx) else { return whole.emit(out) };
    let element = ty.element(cx);
    let width = i64::from(element.bit_width(cx).unwrap_or(0));
    // Both vendors add pairs of 16-bit floats in one instruction.
    let step = if width == 16 && lanes > 1 { 2 } else { 1 };
    if (lanes, step) == (2, 2) {
        return whole.emit(out);
    }
    // Each part is atomic, as in PTX's own instruction for vectors.
    let mut old = out.poison(ty);
    for first in (0..lanes).step_by(step as usize) {
        let values: Outputs = (first..first + step).map(|lane| out.lane(whole.value, lane)).collect();
        let offset = out.int(Type::I64, first);
        let part = Update {
            address: out.advance(whole.address, element, offset, llvm::NoWrap::empty()),
            value: if step == 1 { values[0] } else { out.vector_of(&values) },
            alignment: whole.alignment.map(|alignment| alignment.min(step * width / 8)),
            ..whole
        };
        let found = part.emit(out)?;
        for lane in 0..step {
            let scalar = if step == 1 { found } else { out.lane(found, lane) };
            old = out.with_lane(old, scalar, first + lane);
        }
    }
    Ok(old)
}

impl Update<'_> {
    fn emit(self, out: &mut Lowering<'_>) -> Result<ValueId> {
        let chip = chip(out);
        if chip.vendor == Vendor::Amd {
            return Ok(self.plain(out));
        }
        if !chip.has_ordered_accesses() {
            let relaxed = Self { ordering: Ordering::Monotonic, ..self };
            return between_fences(out, self.ordering, self.scope, |out| relaxed.in_ptx(out));
        }
        self.in_ptx(out)
    }

    fn plain(self, out: &mut Lowering<'_>) -> ValueId {
        let cx = out.cx;
        let slot = llvm::AtomicRmw::SLOT;
        let ty = out.type_of(self.value);
        let copy = out.op(self.op.def()).operands(&[self.address, self.value]);
        copy.props(self.op.props())
            .attrs(self.op.attr_dict())
            .set(slot.ordering, self.ordering)
            .set_attr(slot.syncscope, self.scope.map(|name| cx.string(&*cx[name])))
            .set_attr(slot.alignment, self.alignment.map(|bytes| cx.int(Type::I64, bytes)))
            .result(ty)
    }

    fn in_ptx(self, out: &mut Lowering<'_>) -> Result<ValueId> {
        let cx = out.cx;
        let chip = chip(out);
        let ty = out.type_of(self.value);
        let space = llvm::address_space(cx, out.type_of(self.address)).unwrap_or(GENERIC_SPACE);
        let Some(instruction) = instruction(cx, self.op.operation(), ty, chip) else {
            return self.without_instruction(out);
        };
        // No thread outside the device reaches shared memory.
        let has_default_scope = self.ptx_scope(cx) == "gpu" || matches!(space, SHARED_SPACE | CLUSTER_SPACE);
        let is_bare =
            self.ordering == Ordering::Monotonic && (has_default_scope || !chip.has_scoped_atomics());
        Ok(match space {
            _ if is_bare || self.sharers.is_none() => self.plain(out),
            GLOBAL_SPACE => self.atom(out, ".global", instruction),
            SHARED_SPACE => self.atom(out, ".shared", instruction),
            CLUSTER_SPACE => self.atom(out, ".shared::cluster", instruction),
            // `atom` cannot reach local memory. LLVM folds the tests wherever it knows the space.
            GENERIC_SPACE => self.if_in(
                out,
                (GLOBAL_SPACE, "llvm.nvvm.isspacep.global"),
                |global, out| global.atom(out, ".global", instruction),
                |out| {
                    let local = (LOCAL_SPACE, "llvm.nvvm.isspacep.local");
                    self.if_in(out, local, Self::plain, |out| self.atom(out, "", instruction))
                },
            ),
            _ => self.plain(out),
        })
    }

    /// LLVM writes a loop that keeps both, except where it widens a bitwise operation to a word.
    fn without_instruction(self, out: &mut Lowering<'_>) -> Result<ValueId> {
        let operation = match self.op.operation() {
            AtomicOp::And => IntOp::And,
            AtomicOp::Or => IntOp::Or,
            AtomicOp::Xor => IntOp::Xor,
            _ => return Ok(self.plain(out)),
        };
        let ty = out.type_of(self.value);
        if !matches!(ty.bit_width(out.cx), Some(8 | 16)) {
            return Ok(self.plain(out));
        }
        let combine = |out: &mut Lowering<'_>, old| Ok(out.int_op(operation, old, self.value));
        exchange_loop(out, ty, self.address, self.ordering, self.scope, combine)
    }

    fn if_in(
        self,
        out: &mut Lowering<'_>,
        (space, test): (u32, &str),
        then: impl FnOnce(Self, &mut Lowering<'_>) -> ValueId,
        otherwise: impl FnOnce(&mut Lowering<'_>) -> ValueId,
    ) -> ValueId {
        let test = out.cx.name(test);
        let call = out.op(llvm::CallIntrinsic::def()).operand(self.address);
        let is_inside = call.set(llvm::CallIntrinsic::SLOT.intrinsic, test).result(Type::I1);
        let inside = out.new_block(&[]);
        let outside = out.new_block(&[]);
        let join = out.block_for(&[self.value]);
        out.branch_if(is_inside, (inside, &[]), (outside, &[]));
        out.start(inside);
        let address = out.to_address_space(self.address, space);
        let old = then(Self { address, ..self }, out);
        out.branch(join, &[old]);
        out.start(outside);
        let old = otherwise(out);
        out.branch(join, &[old]);
        out.start(join)[0]
    }

    fn ptx_scope(self, cx: &Context) -> &'static str {
        let row = self.scope.and_then(|scope| SCOPES.iter().find(|row| cx[scope] == row.1));
        row.unwrap_or(&SCOPES[0]).2
    }

    fn atom(self, out: &mut Lowering<'_>, space: &str, instruction: &str) -> ValueId {
        let cx = out.cx;
        let ordering = match self.ordering {
            _ if !chip(out).has_ordered_accesses() => "",
            Ordering::Acquire => ".acquire",
            Ordering::Release => ".release",
            Ordering::AcqRel | Ordering::SeqCst => ".acq_rel",
            _ => ".relaxed",
        };
        if self.ordering == Ordering::SeqCst {
            fence(out, Ordering::SeqCst, self.scope);
        }
        let mut value = self.value;
        let ty = out.type_of(value);
        if self.op.operation() == AtomicOp::Sub {
            let zero = out.int_like(value, 0);
            value = out.sub(zero, value);
        }
        let (register, class) = match crate::size_and_alignment(cx, ty).0 {
            _ if llvm::address_space(cx, ty).is_some() => (ty, 'l'),
            _ if ty == Type::F32 => (ty, 'f'),
            _ if ty == Type::F64 => (ty, 'd'),
            2 => (cx.int_type(16), 'h'),
            4 => (Type::I32, 'r'),
            _ => (Type::I64, 'l'),
        };
        let value = out.bitcast(value, register);
        let scope = match self.ptx_scope(cx) {
            wide @ ("sys" | "gpu") if space == ".shared" => self.sharers.unwrap_or(wide),
            scope => scope,
        };
        let text = format!("atom{ordering}.{scope}{space}.{instruction} $0, [$1], $2;");
        let constraints = format!("={class},l,{class},~{{memory}}");
        let slot = llvm::InlineAsm::SLOT;
        let call = out.op(llvm::InlineAsm::def()).operands(&[self.address, value]);
        let call = call.set(slot.text, cx.name(text)).set(slot.constraints, cx.name(constraints));
        let old = call.set(slot.has_side_effects, true).result(register);
        out.bitcast(old, ty)
    }
}

/// The end of the name of the `atom` that does this, if the chip has one. A subtraction adds the negated value.
fn instruction(cx: &Context, operation: AtomicOp, ty: Type, chip: &Chip) -> Option<&'static str> {
    use AtomicOp::*;
    if operation == FAdd {
        let (first_chip, name) = match (ty.element(cx), ty.shape(cx).is_empty()) {
            (Type::F32, _) => (0, "add.f32"),
            (Type::F64, _) => (60, "add.f64"),
            (Type::F16, false) => (70, "add.noftz.f16x2"),
            (Type::F16, true) => (70, "add.noftz.f16"),
            (Type::BF16, false) => (90, "add.noftz.bf16x2"),
            (Type::BF16, true) => (90, "add.noftz.bf16"),
            _ => return None,
        };
        return (chip.version >= first_chip).then_some(name);
    }
    let [word, double] = match operation {
        Xchg => ["exch.b32", "exch.b64"],
        Add | Sub => ["add.u32", "add.u64"],
        And => ["and.b32", "and.b64"],
        Or => ["or.b32", "or.b64"],
        Xor => ["xor.b32", "xor.b64"],
        Max => ["max.s32", "max.s64"],
        Min => ["min.s32", "min.s64"],
        UMax => ["max.u32", "max.u64"],
        UMin => ["min.u32", "min.u64"],
        UIncWrap => return (ty == Type::I32).then_some("inc.u32"),
        UDecWrap => return (ty == Type::I32).then_some("dec.u32"),
        _ => return None,
    };
    match ty {
        Type::I32 | Type::F32 => Some(word),
        Type::I64 | Type::F64 => Some(double),
        _ => llvm::address_space(cx, ty).map(|_| double),
    }
}
