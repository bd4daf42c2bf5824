//! Addresses, loads, stores, atomics and fences.

use lowtide_ir::number::{FloatFormat, FloatOp, IntOp, truncate};
use lowtide_ir::{Op, Result, Type, Value};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{self, AtomicOp, GepIndex};
use lowtide_targets::nvvm::CLUSTER_SPACE;
use lowtide_targets::spaces::{CONSTANT_SPACE, WORKGROUP_SPACE};

use super::amd::buffers::Buffer;
use super::arithmetic::sign_extended;
use super::calls::Call;
use super::ordering::{self, count_vector_memory, mode};
use super::{External, Rule, loans};
use crate::checks::faults::Check;
use crate::decode::Decoder;
use crate::memory::Space;
use crate::profile::Touch;
use crate::program::{ANY_VARIABLE, Mode, Register, Registers};

pub static RULES: &[Rule] = rules![
    llvm::GetElementPtr => element_address,
    llvm::Load => |d, op| {
        let ty = op.result().ty();
        let pointer = Pointer::of(d, op.address());
        count_vector_memory(d, op.address().ty(), ty)?;
        let mut loaded = pointer.load(d, ty, alignment(d, *op, ty)?, mode(d, op.ordering(), op.syncscope(), op.volatile()))?;
        if matches!(pointer, Pointer::Plain(address) if d.owns(op.address(), address)) {
            d.fuse_load();
        }
        loans::follow_loaded(d, &mut loaded, op.address(), ty);
        Ok(loaded)
    },
    llvm::Store => |d, op| {
        check_writable(d, op.address().ty());
        let ty = op.value().ty();
        let pointer = Pointer::of(d, op.address());
        let mut value = d.take(op.value());
        loans::expose_stored(d, &mut value, op.address(), ty);
        count_vector_memory(d, op.address().ty(), ty)?;
        pointer.store(d, ty, &value, alignment(d, *op, ty)?, mode(d, op.ordering(), op.syncscope(), op.volatile()))
    },
    llvm::AtomicRmw => |d, op| {
        check_writable(d, op.address().ty());
        let pointer = Pointer::of(d, op.address());
        let value = d.take(op.value());
        pointer.update(d, op.operation(), op.value().ty(), &value, mode(d, op.ordering(), op.syncscope(), false))
    },
    llvm::CmpXchg => |d, op| {
        check_writable(d, op.address().ty());
        let pointer = Pointer::of(d, op.address());
        let operands = [op.expected(), op.value()].map(|value| d.scalar(value));
        let old = pointer.exchange(d, op.value().ty(), operands, mode(d, op.success(), op.syncscope(), false))?;
        Ok(Registers::from_slice(&[old, d.map([old, operands[0]], |[old, expected]| (old == expected).into())]))
    },
    llvm::Fence => ordering::fence,
];

pub static EXTERNALS: &[External] = externals![
    "llvm.memcpy" | "llvm.memmove" | "llvm.memcpy.inline" => copy,
    "llvm.memset" | "llvm.memset.inline" => fill,
    "llvm.masked.load" | "llvm.masked.gather" | "llvm.masked.expandload" => masked_load,
    "llvm.masked.store" | "llvm.masked.scatter" | "llvm.masked.compressstore" => masked_store,
    "llvm.ptrmask" => |d, call| call.lanewise(d, |d, operands| d.map(operands, |[address, mask]| address & (mask | !0 << 32))),
];

fn is_in_workgroup(d: &Decoder<'_, '_, '_>, ty: Type) -> bool {
    let space = llvm::address_space(d.cx, ty.element(d.cx));
    let is_in_cluster = space == Some(CLUSTER_SPACE) && d.loader.settings.chip.vendor == Vendor::Nvidia;
    !d.is_host && (space == Some(WORKGROUP_SPACE) || is_in_cluster)
}

/// LLVM drops a write through a pointer to the constant space, whatever memory is behind it.
fn check_writable(d: &mut Decoder<'_, '_, '_>, pointer: Type) {
    let loc = d.loc();
    if d.is_checked && !d.is_host && llvm::address_space(d.cx, pointer.element(d.cx)) == Some(CONSTANT_SPACE)
    {
        d.emit(move |step| {
            for lane in step.active {
                step.report(Check::Constant, loc, lane, |who| {
                    format!("write to a constant: {who} writes to the constant address space")
                });
            }
        });
    }
}

/// As an integer, a pointer to workgroup memory is its offset there. Any other value stays as it is.
pub fn to_integer(d: &mut Decoder<'_, '_, '_>, value: Register, ty: Type) -> Register {
    if is_in_workgroup(d, ty) { d.low_bits(value, 64, 32) } else { value }
}

/// The reverse, which cannot know the variable.
pub fn from_integers(d: &mut Decoder<'_, '_, '_>, mut values: Registers, ty: Type) -> Registers {
    if !is_in_workgroup(d, ty) {
        return values;
    }
    for value in &mut values {
        let offset = d.low_bits(*value, 64, 32);
        *value = d.offset(offset, Space::Workgroup.start(ANY_VARIABLE));
    }
    values
}

fn alignment(d: &Decoder<'_, '_, '_>, op: Op<'_>, ty: Type) -> Result<u64> {
    let stated = op
        .prop_of::<llvm::ByteAlignment>()
        .or(op.prop_of::<llvm::LaneAlignment>())
        .filter(|&bytes| bytes > 0);
    stated.map_or_else(|| d.alignment_of(ty), |bytes| Ok(bytes as u64))
}

#[derive(Clone, Copy)]
pub enum Pointer {
    Plain(Register),
    /// A place in one of AMD's buffers, outside which an access does nothing.
    InBuffer(Buffer),
}

impl Pointer {
    pub fn new(d: &mut Decoder<'_, '_, '_>, registers: &[Register]) -> Self {
        match *registers {
            [low, high, offset] => {
                Self::InBuffer(Buffer { descriptor: [low, high], offset, scalar_offset: d.constant(0) })
            }
            _ => Self::Plain(registers[0]),
        }
    }

    fn of(d: &mut Decoder<'_, '_, '_>, value: Value<'_>) -> Self {
        let registers = d.take(value);
        Self::new(d, &registers)
    }

    /// The address of `size` bytes from `start` on.
    pub fn address(self, d: &mut Decoder<'_, '_, '_>, start: u64, size: u64) -> Register {
        match self {
            Self::Plain(address) => d.offset(address, start),
            Self::InBuffer(buffer) => buffer.address(d, start, size),
        }
    }

    /// The integers that an access to a buffer is made of, each of which is in range or not by itself.
    fn words(self, d: &Decoder<'_, '_, '_>, ty: Type) -> Result<Option<(Type, u32)>> {
        let bits = d.widths(ty)?.iter().sum::<u32>().next_multiple_of(8);
        let width = 1 << (bits | 32).trailing_zeros();
        Ok(matches!(self, Self::InBuffer(_)).then(|| (d.cx.int_type(width), width)))
    }

    pub fn load(
        self,
        d: &mut Decoder<'_, '_, '_>,
        ty: Type,
        alignment: u64,
        mode: Mode,
    ) -> Result<Registers> {
        let Some((word, width)) = self.words(d, ty)? else {
            let address = self.address(d, 0, 0);
            return d.load(ty, address, alignment, mode);
        };
        let size = u64::from(width / 8);
        let count = u64::from(d.widths(ty)?.iter().sum::<u32>().div_ceil(width));
        let load = |d: &mut Decoder<'_, '_, '_>, start: u64| {
            let address = self.address(d, start * size, size);
            Ok(d.load(word, address, alignment.min(size), mode)?[0])
        };
        let words: Registers =
            d.as_one_access(count * size, |d| (0..count).map(|start| load(d, start)).collect::<Result<_>>())?;
        d.assemble(&words, width, ty)
    }

    pub fn store(
        self,
        d: &mut Decoder<'_, '_, '_>,
        ty: Type,
        value: &[Register],
        alignment: u64,
        mode: Mode,
    ) -> Result<()> {
        let Some((word, width)) = self.words(d, ty)? else {
            let address = self.address(d, 0, 0);
            return d.store(ty, value, address, alignment, mode);
        };
        let size = u64::from(width / 8);
        let words = d.split(value, ty, width)?;
        d.as_one_access(size * words.len() as u64, |d| {
            words.into_iter().zip(0..).try_for_each(|(value, start)| {
                let address = self.address(d, start * size, size);
                d.store(word, &[value], address, alignment.min(size), mode)
            })
        })
    }

    /// The lanes of a vector are updated one by one.
    pub fn update(
        self,
        d: &mut Decoder<'_, '_, '_>,
        operation: AtomicOp,
        ty: Type,
        value: &[Register],
        mode: Mode,
    ) -> Result<Registers> {
        let width = d.narrow_bits(ty)?;
        let format = ty.element(d.cx).float_format(d.cx);
        let size = u64::from(width / 8);
        let whole = self.address(d, 0, d.size_of(ty)?);
        let update = |d: &mut Decoder<'_, '_, '_>, operand: Register, lane: u64| {
            let address = d.offset(whole, lane * size);
            d.update(address, width, [operand], mode, move |old, [operand]| {
                updated(operation, width, format, old, operand)
            })
        };
        Ok(d.as_one_access(size * value.len() as u64, |d| {
            value.iter().zip(0..).map(|(&operand, lane)| update(d, operand, lane)).collect()
        }))
    }

    /// The operands are the value that is expected and the new one.
    pub fn exchange(
        self,
        d: &mut Decoder<'_, '_, '_>,
        ty: Type,
        operands: [Register; 2],
        mode: Mode,
    ) -> Result<Register> {
        let width = d.narrow_bits(ty)?;
        let address = self.address(d, 0, (width / 8).into());
        Ok(d.update(
            address,
            width,
            operands,
            mode,
            |old, [expected, new]| if old == expected { new } else { old },
        ))
    }
}

pub fn updated(operation: AtomicOp, width: u32, format: Option<FloatFormat>, old: u64, operand: u64) -> u64 {
    let integer = |operation: IntOp| operation.apply(width, old, operand).unwrap_or(0);
    let float = |operation: FloatOp| {
        format.map_or(0, |format| {
            format.encode(operation.apply(format.decode(old.into()), format.decode(operand.into()))) as u64
        })
    };
    match operation {
        AtomicOp::Xchg => operand,
        AtomicOp::Add => integer(IntOp::Add),
        AtomicOp::Sub => integer(IntOp::Sub),
        AtomicOp::And => integer(IntOp::And),
        AtomicOp::Nand => truncate(!(old & operand), width),
        AtomicOp::Or => integer(IntOp::Or),
        AtomicOp::Xor => integer(IntOp::Xor),
        AtomicOp::Max => integer(IntOp::MaxS),
        AtomicOp::Min => integer(IntOp::MinS),
        AtomicOp::UMax => integer(IntOp::MaxU),
        AtomicOp::UMin => integer(IntOp::MinU),
        AtomicOp::FAdd => float(FloatOp::Add),
        AtomicOp::FSub => float(FloatOp::Sub),
        AtomicOp::FMax => float(FloatOp::MaxNum),
        AtomicOp::FMin => float(FloatOp::MinNum),
        AtomicOp::FMaximum => float(FloatOp::Maximum),
        AtomicOp::FMinimum => float(FloatOp::Minimum),
        AtomicOp::FMaximumNum => float(FloatOp::MaximumNum),
        AtomicOp::FMinimumNum => float(FloatOp::MinimumNum),
        AtomicOp::UIncWrap if old >= operand => 0,
        AtomicOp::UIncWrap => old + 1,
        AtomicOp::UDecWrap => old.wrapping_sub(1).min(operand),
        AtomicOp::USubCond => old.checked_sub(operand).unwrap_or(old),
        AtomicOp::USubSat => old.saturating_sub(operand),
    }
}

fn element_address(d: &mut Decoder<'_, '_, '_>, op: llvm::GetElementPtr<'_>) -> Result<Registers> {
    let cx = d.cx;
    let base = d.take(op.base());
    let count = d.count(op.result().ty())?;
    let mut pointers = base.iter().copied().cycle().take(count).collect::<Registers>();
    let parts = d.count(op.base().ty().element(cx))?;
    let mut ty = llvm::array(cx, 0, op.element());
    let mut constant = 0u64;
    for index in op.indices() {
        match index {
            GepIndex::Constant(index) => constant = constant.wrapping_add(d.offset_of(ty, index.into())?),
            GepIndex::Dynamic(index)
                if count == 1
                    && let Some(terms) = d.split_sum(index) =>
            {
                let stride = d.offset_of(ty, 1)?;
                pointers[0] =
                    terms.into_iter().fold(pointers[0], |address, term| d.advance(address, term, stride));
            }
            GepIndex::Dynamic(index) => {
                let stride = d.offset_of(ty, 1)?;
                let indices = d.take(index);
                let each = d.count(index.ty().element(cx))?;
                for (pointer, index_parts) in pointers.chunks_mut(parts).zip(indices.chunks(each).cycle()) {
                    let index = sign_extended(d, index_parts[0], index.ty())?;
                    pointer[parts - 1] = d.advance(pointer[parts - 1], index, stride);
                }
            }
        }
        let field =
            if let GepIndex::Constant(field) = index { llvm::member(cx, ty, field.into()) } else { None };
        ty = llvm::as_array(cx, ty).map(|array| array.1).or(field).unwrap_or(ty.element(cx));
    }
    // A pointer into a buffer ends in its offset, of 32 bits.
    for last in pointers.iter_mut().skip(parts - 1).step_by(parts) {
        *last = d.offset(*last, constant);
        *last = d.repack(&[*last], &[64], [if parts == 1 { 64 } else { 32 }])[0];
    }
    Ok(pointers)
}

/// A copy or a fill of a small constant size becomes plain loads and stores.
fn count_short(d: &mut Decoder<'_, '_, '_>, touch: Touch, address: Register, size: Register) {
    if let Some(size @ ..=1024) = d.known(size) {
        d.count_access(touch, address, size);
    }
}

fn copy(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    check_writable(d, call.argument(d, 0)?.ty);
    let operands = call.scalars(d)?;
    let site = d.site();
    count_short(d, Touch::Read, operands[1], operands[2]);
    count_short(d, Touch::Write, operands[0], operands[2]);
    d.emit(move |step| {
        step.active
            .into_iter()
            .for_each(|lane| step.copy_bytes(lane, operands.map(|operand| step.get(operand, lane)), site));
    });
    Ok(())
}

fn fill(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    check_writable(d, call.argument(d, 0)?.ty);
    let operands = call.scalars(d)?;
    let site = d.site();
    count_short(d, Touch::Write, operands[0], operands[2]);
    d.emit(move |step| {
        step.active.into_iter().for_each(|lane| {
            let [target, value, count] = operands.map(|operand| step.get(operand, lane));
            step.fill_bytes(lane, target, &[value as u8], count, site);
        });
    });
    Ok(())
}

/// For each lane of a masked access, whether it is on and its address. The pointer and the mask start at `first`.
fn masked_lanes(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    first: usize,
    element: Type,
) -> Result<Vec<(Register, Register)>> {
    let pointers = call.argument(d, first)?;
    let masks = &call.argument(d, first + 1)?.registers;
    let size = d.size_of(element)?;
    let parts = d.count(pointers.ty.element(d.cx))?;
    let is_packed = call.name.contains("expand") || call.name.contains("compress");
    let mut lanes_on = d.constant(0);
    let lane = |((&is_on, pointer), lane): ((&Register, &[Register]), u64)| {
        let start = if pointers.ty.is_vector(d.cx) || is_packed { 0 } else { lane * size };
        let mut address = Pointer::new(d, pointer).address(d, start, size);
        if is_packed {
            address = d.advance(address, lanes_on, size);
            lanes_on = d.advance(lanes_on, is_on, 1);
        }
        (is_on, d.only_where(is_on, address))
    };
    Ok(masks.iter().zip(pointers.registers.chunks(parts).cycle()).zip(0..).map(lane).collect())
}

fn masked_load(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let element = call.result.element(d.cx);
    let mut results = Registers::new();
    let fallbacks = call.argument(d, 2)?.registers.chunks(d.count(element)?.max(1));
    for ((is_on, address), fallback) in masked_lanes(d, call, 0, element)?.into_iter().zip(fallbacks) {
        let loaded = d.load(element, address, 1, Mode::Plain)?;
        results.extend(
            loaded.into_iter().zip(fallback).map(|(loaded, &fallback)| d.select(is_on, loaded, fallback)),
        );
    }
    Ok(results)
}

fn masked_store(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    check_writable(d, call.argument(d, 1)?.ty);
    let value = call.argument(d, 0)?;
    let element = value.ty.element(d.cx);
    let lanes = masked_lanes(d, call, 1, value.ty.element(d.cx))?;
    let values = value.registers.chunks(d.count(element)?);
    lanes
        .into_iter()
        .zip(values)
        .try_for_each(|((_, address), value)| d.store(element, value, address, 1, Mode::Plain))
}
