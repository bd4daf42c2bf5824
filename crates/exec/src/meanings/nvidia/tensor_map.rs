//! Making and reading tensor maps.

use lowtide_ir::Result;

use super::in_each_lane;
use crate::decode::Decoder;
use crate::machine::Step;
use crate::machine::proxy::Issuer;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::program::tensor_map::{ELEMENTS, FIELDS, MAP_BYTES, TensorMap};
use crate::program::{Mode, Pool, Register, Request};

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.tensormap.replace.*" => replace,
    "llvm.nvvm.tensormap.cp.fenceproxy" => |d, call| {
        let operands = call.scalars(d)?;
        d.emit_for_order(|step| step.meet_in_wave());
        in_each_lane(d, operands, |step, lane, [target, source], site| {
            if lane == step.active.lowest() {
                step.copy_bytes(lane, [target, source, MAP_BYTES as u64], site);
            }
        });
        d.emit_for_order(|step| step.meet_in_wave());
        Ok(())
    },
    "mgpuTensorMapEncodeTiledMemref" => encode,
];

/// `None` follows a fault.
pub fn read(step: &mut Step<'_, '_>, issuer: Issuer, address: u64) -> Option<TensorMap> {
    step.require_alignment(issuer, address, 64);
    let mut bytes = [0; MAP_BYTES];
    for (word, offset) in bytes.chunks_mut(8).zip((0..).step_by(8)) {
        let value = step.peek(issuer.lane, address.wrapping_add(offset), 8, issuer.site, None)?;
        word.copy_from_slice(&value.to_le_bytes());
    }
    Some(TensorMap::from_bytes(&bytes))
}

/// The arguments are the map, the dimension if the field has any, and the value.
fn replace(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let &(_, offset, size, count) =
        FIELDS.iter().find(|field| field.0 == call.variant).ok_or_else(|| call.unmodelled(d))?;
    let [dimension] = if count > 1 { call.immediates(d, 1)? } else { [0] };
    if dimension >= count {
        return Err(call.unmodelled(d));
    }
    let [map] = call.scalars(d)?;
    let value: [Register; 1] = call.scalars_from(d, 1 + usize::from(count > 1))?;
    let ty = d.cx.int_type(8 * size as u32);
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
    let [bytes, is_shared] = [MAP_BYTES as u64, 1].map(|value| d.constant(value));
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
            let (Some(&(_, bits @ 8.., _)), 1..=5) = (ELEMENTS.get(element as usize), rank) else {
                return step.block.trap(
                    step.loc(site),
                    lane,
                    "asks for a tensor map of a rank or a type that the driver refuses",
                );
            };
            let mut read = |array: u64, index: u64| {
                step.peek(lane, array.wrapping_add(8 * index), 8, site, Some("in a tensor map")).unwrap_or(0)
            };
            let size = bits / 8;
            let mut made = TensorMap {
                address: read(descriptor, 1).wrapping_add(read(descriptor, 2).wrapping_mul(size)),
                rank: rank as usize,
                element,
                interleave,
                swizzle,
                fills_with_nan: fill != 0,
                ..TensorMap::default()
            };
            for (inner, outer) in (0..rank).rev().enumerate() {
                made.sizes[inner] = read(descriptor, 3 + outer);
                made.strides[inner] = read(descriptor, 3 + rank + outer).wrapping_mul(size);
                made.box_sizes[inner] = read(box_sizes, outer);
                made.steps[inner] = 1;
            }
            step.fill_bytes(lane, map, &made.to_bytes(), 1, site);
        },
    );
    Ok(result)
}
