//! Tensor maps. Their 128 bytes are opaque to programs, so the layout is our own.

use lowtide_ir::{Result, Type};

use super::in_each_lane;
use crate::decode::Decoder;
use crate::machine::Step;
use crate::machine::proxy::Issuer;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::program::{Mode, Pool, Register, Request};

pub const MOST_RANK: usize = 5;
const BYTES: usize = 128;

/// The offset of each field. An array starts with the innermost dimension, whose stride is left out.
const ADDRESS: usize = 0;
const STRIDES: usize = 8;
const SIZES: usize = 40;
const BOX: usize = 60;
const STEPS: usize = 80;
const LAST_DIMENSION: usize = 100;
const ELEMENT: usize = 104;
const INTERLEAVE: usize = 108;
const SWIZZLE: usize = 112;
const FILL: usize = 116;
const ATOMICITY: usize = 120;

/// The names in `tensormap.replace`, with the offset, the type and the count of each.
const FIELDS: [(&str, usize, Type, u64); 11] = [
    ("global.address", ADDRESS, Type::I64, 1),
    ("global.stride", STRIDES, Type::I64, 4),
    ("global.dim", SIZES, Type::I32, 5),
    ("box.dim", BOX, Type::I32, 5),
    ("element.stride", STEPS, Type::I32, 5),
    ("rank", LAST_DIMENSION, Type::I32, 1),
    ("elemtype", ELEMENT, Type::I32, 1),
    ("interleave.layout", INTERLEAVE, Type::I32, 1),
    ("swizzle.mode", SWIZZLE, Type::I32, 1),
    ("fill.mode", FILL, Type::I32, 1),
    ("swizzle.atomicity", ATOMICITY, Type::I32, 1),
];

/// The bytes of each element type, by its number in PTX.
const ELEMENT_BYTES: [u64; 13] = [1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 4, 4];

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.tensormap.replace.*" => replace,
    "llvm.nvvm.tensormap.cp.fenceproxy" => |d, call| {
        let operands = call.scalars(d)?;
        d.emit_for_order(|step| step.meet_in_wave());
        in_each_lane(d, operands, |step, lane, [target, source], site| {
            if lane == step.active.lowest() {
                step.copy_bytes(lane, [target, source, BYTES as u64], site);
            }
        });
        d.emit_for_order(|step| step.meet_in_wave());
        Ok(())
    },
    "mgpuTensorMapEncodeTiledMemref" => encode,
];

pub struct TensorMap {
    pub address: u64,
    pub rank: usize,
    pub element_bytes: u64,
    pub sizes: [u64; MOST_RANK],
    /// In bytes.
    pub strides: [u64; MOST_RANK],
    pub box_sizes: [u64; MOST_RANK],
    pub steps: [u64; MOST_RANK],
    /// The logarithm of the chunks in a swizzled row.
    pub swizzle: u32,
    pub fills_with_nan: bool,
}

impl TensorMap {
    /// An error names a mode that is not modelled. `None` follows a fault.
    pub fn read(
        step: &mut Step<'_, '_>,
        issuer: Issuer,
        address: u64,
    ) -> Option<std::result::Result<Self, &'static str>> {
        step.require_alignment(issuer, address, 64);
        let mut words = [0; BYTES / 4];
        for (word, offset) in words.iter_mut().zip((0..).step_by(4)).take(ATOMICITY / 4 + 1) {
            *word = step.peek(issuer.lane, address.wrapping_add(offset), 4, issuer.site, None)?;
        }
        let word = |offset: usize| words[offset / 4];
        let double = |offset: usize| word(offset) | word(offset + 4) << 32;
        let array = |offset: usize| std::array::from_fn(|dimension| word(offset + 4 * dimension));
        let Some(&element_bytes) = ELEMENT_BYTES.get(word(ELEMENT) as usize) else {
            return Some(Err("a tensor map of elements below a byte"));
        };
        if word(INTERLEAVE) != 0 || word(ATOMICITY) != 0 || word(SWIZZLE) > 3 {
            return Some(Err("a tensor map with this interleaving or swizzle"));
        }
        let stride = |dimension: usize| {
            if dimension == 0 { element_bytes } else { double(STRIDES + 8 * (dimension - 1)) }
        };
        Some(Ok(Self {
            address: double(ADDRESS),
            rank: word(LAST_DIMENSION) as usize + 1,
            element_bytes,
            sizes: array(SIZES),
            strides: std::array::from_fn(stride),
            box_sizes: array(BOX),
            steps: array(STEPS),
            swizzle: word(SWIZZLE) as u32,
            fills_with_nan: word(FILL) != 0,
        }))
    }
}

/// The arguments are the map, the dimension if the field has any, and the value.
fn replace(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let &(_, offset, ty, count) =
        FIELDS.iter().find(|field| field.0 == call.variant).ok_or_else(|| call.unmodelled(d))?;
    let [dimension] = if count > 1 { call.immediates(d, 1)? } else { [0] };
    if dimension >= count {
        return Err(call.unmodelled(d));
    }
    let [map] = call.scalars(d)?;
    let value: [Register; 1] = call.scalars_from(d, 1 + usize::from(count > 1))?;
    let size = d.size_of(ty)?;
    let address = d.offset(map, offset as u64 + dimension * size);
    d.store(ty, &value, address, size, Mode::Plain)
}

/// Upstream's runtime function, which describes a memref.
fn encode(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    if !d.is_host {
        return Err(call.unmodelled(d));
    }
    let [rank, descriptor, element, interleave, swizzle, _, fill, box_sizes] = call.scalars(d)?;
    let result = d.register();
    let [bytes, is_shared] = [BYTES as u64, 1].map(|value| d.constant(value));
    d.request(Request::Allocate { bytes, pool: Pool::Device { is_shared }, result });
    let operands = [result, rank, descriptor, element, interleave, swizzle, fill, box_sizes];
    in_each_lane(
        d,
        operands,
        |step, lane, [map, rank, descriptor, element, interleave, swizzle, fill, box_sizes], site| {
            // The driver numbers three types differently.
            let element = match element {
                8 | 9 => element + 1,
                10 => 8,
                _ => element,
            };
            let (Some(size), 1..=5) = (ELEMENT_BYTES.get(element as usize), rank) else {
                return step.block.trap(
                    step.loc(site),
                    lane,
                    "asks for a tensor map of a rank or a type that the driver refuses",
                );
            };
            let mut read = |array: u64, index: u64| {
                step.peek(lane, array.wrapping_add(8 * index), 8, site, Some("in a tensor map")).unwrap_or(0)
            };
            let mut bytes = [0; BYTES];
            let mut set = |offset: usize, size: usize, value: u64| {
                bytes[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size])
            };
            set(ADDRESS, 8, read(descriptor, 1).wrapping_add(read(descriptor, 2).wrapping_mul(*size)));
            for (inner, outer) in (0..rank).rev().enumerate() {
                set(SIZES + 4 * inner, 4, read(descriptor, 3 + outer));
                set(BOX + 4 * inner, 4, read(box_sizes, outer));
                set(STEPS + 4 * inner, 4, 1);
                if inner > 0 {
                    set(STRIDES + 8 * (inner - 1), 8, read(descriptor, 3 + rank + outer).wrapping_mul(*size));
                }
            }
            let modes = [
                (LAST_DIMENSION, rank - 1),
                (ELEMENT, element),
                (INTERLEAVE, interleave),
                (SWIZZLE, swizzle),
                (FILL, fill),
            ];
            modes.into_iter().for_each(|(offset, value)| set(offset, 4, value));
            step.fill_bytes(lane, map, &bytes, 1, site);
        },
    );
    Ok(result)
}
