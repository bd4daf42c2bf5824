//! Accesses through a buffer descriptor, with their range rules, and loads straight into workgroup memory.

use lowtide_ir::number::{sign_extend, truncate};
use lowtide_ir::{Result, Type};
use lowtide_targets::chips::Features;
use lowtide_targets::llvm::AtomicOp;

use crate::decode::Decoder;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::memory::Pointer;
use crate::meanings::ordering::count_vector_memory;
use crate::memory::DISCARDED;
use crate::order::copies::CopyKind;
use crate::program::{Mode, Ordering, Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.amdgcn.make.buffer.rsrc" => make_descriptor,
    "llvm.amdgcn.raw.ptr.buffer.load" | "llvm.amdgcn.raw.buffer.load" => |d, call| {
        count_vector_memory(d, Type::NONE, call.result)?;
        pointer(d, call, 0, 1)?.load(d, call.result, 1, Mode::Plain)
    },
    "llvm.amdgcn.raw.ptr.buffer.store" | "llvm.amdgcn.raw.buffer.store" => |d, call| {
        let value = call.argument(d, 0)?;
        count_vector_memory(d, Type::NONE, value.ty)?;
        pointer(d, call, 1, 2)?.store(d, value.ty, &value.registers, 1, Mode::Plain)
    },
    "llvm.amdgcn.raw.ptr.buffer.atomic.*" | "llvm.amdgcn.raw.buffer.atomic.*" => atomic,
    "llvm.amdgcn.load.to.lds" | "llvm.amdgcn.global.load.lds" | "llvm.amdgcn.load.async.to.lds"
        | "llvm.amdgcn.global.load.async.lds" => |d, call| {
        let [size, offset] = call.immediates(d, 2)?;
        let source = call.argument(d, 0)?;
        let source = Pointer::new(d, &source.registers);
        intrinsic_load(d, call, source, size, sign_extend(offset, 32) as u64)
    },
    "llvm.amdgcn.raw.ptr.buffer.load.lds" | "llvm.amdgcn.raw.ptr.buffer.load.async.lds" => |d, call| {
        let [size] = call.immediates(d, 2)?;
        let [offset] = call.immediates(d, 5)?;
        let source = pointer(d, call, 0, 3)?;
        intrinsic_load(d, call, source, size, offset)
    },
];

const BASE_BITS: u32 = 48;
/// From gfx10 on, this value of two bits of the last word turns the range check off.
const CHECK_NOTHING: u64 = 2;

#[derive(Clone, Copy)]
pub struct Buffer {
    /// The base and the stride, and then the size and the flags.
    pub descriptor: [Register; 2],
    pub offset: Register,
    /// It counts in the range check, and does not wrap round.
    pub scalar_offset: Register,
}

impl Buffer {
    pub fn address(self, d: &mut Decoder<'_, '_, '_>, start: u64, size: u64) -> Register {
        let Self { descriptor: [low, high], offset, scalar_offset } = self;
        let chip = d.loader.settings.chip;
        let has_modes = chip.has(Features::GFX10);
        d.map([low, high, offset, scalar_offset], move |[low, high, offset, scalar_offset]| {
            let offset = truncate(offset.wrapping_add(start), 32) + truncate(scalar_offset, 32);
            let records = truncate(high, 32);
            let is_inside = if has_modes && high >> 60 & 3 == CHECK_NOTHING {
                records != 0
            } else {
                offset + size <= records
            };
            if is_inside { truncate(low, BASE_BITS) + offset } else { DISCARDED }
        })
    }
}

fn make_descriptor(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let [base, stride, records, flags] = call.scalars(d)?;
    let loc = d.loc();
    d.emit(move |step| {
        if let Some(lane) = step.lanes_where([base], |[base]| base >> BASE_BITS != 0).into_iter().next() {
            step.fail(
                loc,
                lane,
                |_| "a buffer descriptor can only be made here for one of 4096 global buffers",
            );
        }
    });
    let low = d.map([base, stride], |[base, stride]| truncate(base, BASE_BITS) | stride << BASE_BITS);
    let high = d.map([records, flags], |[records, flags]| truncate(records, 32) | flags << 32);
    d.assemble(&[low, high], 64, call.result)
}

/// From the arguments that are the descriptor, and the first of the two offsets.
fn pointer(d: &mut Decoder<'_, '_, '_>, call: &Call, descriptor: usize, offsets: usize) -> Result<Pointer> {
    let descriptor = call.argument(d, descriptor)?;
    let [offset, scalar_offset] = call.scalars_from(d, offsets)?;
    let descriptor =
        d.split(&descriptor.registers, descriptor.ty, 64)?[..].try_into().map_err(|_| call.unmodelled(d))?;
    Ok(Pointer::InBuffer(Buffer { descriptor, offset, scalar_offset }))
}

fn atomic(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    use AtomicOp::*;
    let value = call.argument(d, 0)?;
    let name = call.variant.split('.').next().unwrap_or_default();
    if name == "cmpswap" {
        let [new, expected] = call.scalars(d)?;
        return Ok([pointer(d, call, 2, 3)?.exchange(
            d,
            value.ty,
            [expected, new],
            Mode::Atomic(Ordering::RELAXED),
        )?][..]
            .into());
    }
    let renamed = [("swap", Xchg), ("smax", Max), ("smin", Min), ("and", And), ("or", Or), ("xor", Xor)];
    let mut operations =
        renamed.into_iter().chain(AtomicOp::ALL.iter().map(|&operation| (operation.word(), operation)));
    let (_, operation) = operations.find(|known| known.0 == name).ok_or_else(|| call.unmodelled(d))?;
    pointer(d, call, 1, 2)?.update(d, operation, value.ty, &value.registers, Mode::Atomic(Ordering::RELAXED))
}

fn intrinsic_load(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    source: Pointer,
    size: u64,
    offset: u64,
) -> Result<()> {
    let [base] = call.scalars_from(d, 1)?;
    if !matches!(size, 1 | 2 | 4 | 12 | 16) {
        return Err(call.unmodelled(d));
    }
    let kind = if call.name.contains("async") { CopyKind::Marked } else { CopyKind::Tracked };
    load_to_workgroup(d, kind, source, base, size, offset)
}

/// The lanes write one after another from the first lane's `base`, a word each or else four.
pub fn load_to_workgroup(
    d: &mut Decoder<'_, '_, '_>,
    kind: CopyKind,
    source: Pointer,
    base: Register,
    size: u64,
    offset: u64,
) -> Result<()> {
    let spacing = if size > 4 { 16 } else { 4 };
    let target = d
        .per_lane(move |step, lane| step.get(base, step.active.lowest()).wrapping_add(spacing * lane as u64));
    d.emit_for_order(move |step| step.issue_copy(kind));
    d.as_one_access(size, |d| {
        (0..size).step_by(4).map(|start| start.wrapping_add(offset)).try_for_each(|start| {
            let from = source.address(d, start, size.min(4));
            let to = d.offset(target, start);
            let word = d.load(d.cx.int_type(8 * size.min(4) as u32), from, 1, Mode::Plain)?;
            d.store(Type::I32, &word, to, 4, Mode::Async)
        })
    })
}
