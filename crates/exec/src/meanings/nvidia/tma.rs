//! TMA: copies between a tile in shared memory and a box of a tensor.

use std::array::from_fn;

use lowtide_ir::Result;

use super::boxes::{Mode, Rows};
use super::bulk::{Landing, multicast_mask};
use super::reduction::{Reduction, operation_named, put};
use super::swizzle::Swizzle;
use super::{in_each_lane, refuse};
use crate::checks::faults::Check;
use crate::decode::Decoder;
use crate::machine::Step;
use crate::machine::proxy::{CHUNK_BYTES, Chunk, Issuer};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::order::copies::CopyKind;
use crate::program::Lanes;
use crate::program::tensor_map::{MOST_RANK, TensorMap};

const TILE_ALIGNMENT: u64 = 128;
/// In `tensormap.replace`, the atoms of 32 bytes whose chunks change their halves in every other line.
const FLIPPED_ATOMS: u64 = 2;

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.cp.async.bulk.tensor.g2s.*" => |d, call| load(d, call, true),
    "llvm.nvvm.cp.async.bulk.tensor.g2s.cta.*" => |d, call| load(d, call, false),
    "llvm.nvvm.cp.async.bulk.tensor.s2g.*" => |d, call| store(d, call, &call.variant, None),
    "llvm.nvvm.cp.async.bulk.tensor.reduce.*" => |d, call| {
        let (operation, shape) = call.variant.split_once('.').unwrap_or_default();
        let operation = operation_named(operation).ok_or_else(|| call.unmodelled(d))?;
        store(d, call, shape, Some(operation))
    },
];

/// What the name of an instruction says of its box.
#[derive(Clone, Copy)]
struct Shape {
    mode: Mode,
    rank: usize,
}

impl Shape {
    fn named(name: &str) -> Option<Self> {
        let (mode, rank) = name.strip_suffix('d')?.rsplit_once('.')?;
        let (mode, ranks) = match mode {
            "tile" => (Mode::Tile, 1..=MOST_RANK),
            "tile.gather4" | "tile.scatter4" => (Mode::FourRows, 2..=2),
            "im2col" => (Mode::Im2Col, 3..=MOST_RANK),
            _ => return None,
        };
        Some(Self { mode, rank: rank.parse().ok().filter(|rank| ranks.contains(rank))? })
    }

    fn coordinates(self) -> usize {
        if self.mode == Mode::FourRows { 5 } else { self.rank }
    }
}

/// The arguments are the tile, the mbarrier, the map, the coordinates and the offsets of im2col.
fn load(d: &mut Decoder<'_, '_, '_>, call: &Call, reaches_cluster: bool) -> Result<()> {
    let shape = Shape::named(&call.variant).ok_or_else(|| call.unmodelled(d))?;
    let offsets = if shape.mode == Mode::Im2Col { shape.rank - 2 } else { 0 };
    let mut operands = [d.constant(0); 12];
    let places = (0..3 + shape.coordinates()).chain(8..8 + offsets);
    let count = places.clone().count();
    for (index, place) in places.enumerate() {
        [operands[place]] = call.scalars_from(d, index)?;
    }
    let mask = if reaches_cluster { multicast_mask(d, call, count)? } else { None };
    let is_paired = reaches_cluster && call.immediates(d, count + 4)? == [2];
    operands[11] = mask.unwrap_or(operands[11]);
    in_each_lane(d, operands, move |step, lane, [tile, mbarrier, map, numbers @ .., ranks], site| {
        let issuer = Issuer { lane, site };
        let corner = from_fn(|axis| (numbers[axis] as i32).into());
        let offsets = from_fn(|axis| (numbers[MOST_RANK + axis] as u16).into());
        let Some(copy) = BoxCopy::new(step, issuer, shape, map, corner, offsets) else { return };
        let landing = Landing { target: tile, mbarrier, multicast: mask.map(|_| ranks), is_paired };
        landing.deliver(step, issuer, |step, tile| copy.load(step, tile));
    });
    Ok(())
}

/// The arguments are the tile, the map and the coordinates.
fn store(
    d: &mut Decoder<'_, '_, '_>,
    call: &Call,
    shape: &str,
    operation: Option<&'static str>,
) -> Result<()> {
    let shape = Shape::named(shape).ok_or_else(|| call.unmodelled(d))?;
    let mut operands = [d.constant(0); 2 + MOST_RANK];
    for (index, operand) in operands.iter_mut().enumerate().take(2 + shape.coordinates()) {
        [*operand] = call.scalars_from(d, index)?;
    }
    in_each_lane(d, operands, move |step, lane, [tile, map, corner @ ..], site| {
        let issuer = step.issue(Lanes(1 << lane), CopyKind::Outgoing, site);
        let corner = corner.map(|index| i64::from(index as i32));
        let Some(copy) = BoxCopy::new(step, issuer, shape, map, corner, [0; 3]) else { return };
        let name = copy.map.element().0;
        let reduction = operation.map(|operation| Reduction::new(operation, name).ok_or(operation));
        match reduction.transpose() {
            Err(operation) => step.trap(issuer, &format!("reduces a tensor of {name} with '{operation}'")),
            _ if name == "b4x16_p64" || copy.map.atomicity == FLIPPED_ATOMS => {
                step.trap(issuer, "stores through a tensor map whose type or swizzle is only for loads");
            }
            _ if corner.iter().any(|&index| index < 0) => {
                step.trap(issuer, "stores a box at a negative coordinate, which only a load may have");
            }
            Ok(reduction) => copy.store(step, tile, reduction),
        }
    });
    Ok(())
}

struct BoxCopy {
    issuer: Issuer,
    map: TensorMap,
    rows: Rows,
}

/// The part of a box that takes one chunk of shared memory.
struct Piece {
    shared: u64,
    /// The address and the place in the piece of the bytes that lie inside the tensor.
    inside: Option<(u64, std::ops::Range<u64>)>,
}

impl BoxCopy {
    /// `None` follows a fault.
    fn new(
        step: &mut Step<'_, '_>,
        issuer: Issuer,
        shape: Shape,
        map: u64,
        corner: [i64; MOST_RANK],
        offsets: [i64; 3],
    ) -> Option<Self> {
        let map = super::tensor_map::read(step, issuer, map)?;
        let suits = map.rank == shape.rank && map.corners.is_some() == (shape.mode == Mode::Im2Col);
        let flaw = map.flaw().or((!suits).then_some("of another rank or mode"));
        let rows = flaw.map_or_else(|| Rows::new(&map, shape.mode, corner, offsets), Err);
        let rows = rows.inspect_err(|flaw| step.trap(issuer, &format!("uses a tensor map {flaw}"))).ok()?;
        // NVIDIA does not publish these layouts.
        let is_plainly_interleaved = shape.mode == Mode::Tile && map.swizzle + 1 == map.interleave;
        if map.swizzle > 3 || (map.interleave > 0 && !(is_plainly_interleaved && map.element().1 >= 8)) {
            refuse(step, issuer.site, "a tensor map with a swizzle of 96 bytes, or interleaved in this mode");
            return None;
        }
        let first_bit = rows.first * map.element().1 as i64;
        if first_bit % 128 != 0 && shape.mode != Mode::Im2Col && step.block.is_checked {
            step.report(Check::Alignment, step.loc(issuer.site), issuer.lane, |who| {
                let first = rows.first;
                format!("misaligned access: {who} starts a box at element {first} of a row, which is no multiple of 16 bytes")
            });
        }
        Some(Self { issuer, map, rows })
    }

    /// The bytes of the tensor that one chunk of shared memory holds.
    fn piece_bytes(&self) -> u64 {
        let (_, bits, padded_bits) = self.map.element();
        CHUNK_BYTES * bits / padded_bits
    }

    /// A row that is narrower than the swizzle still takes its whole width.
    fn pieces(&self, tile: u64) -> impl Iterator<Item = Piece> {
        let Rows { first, length, size, ref starts } = self.rows;
        let (_, bits, padded_bits) = self.map.element();
        let chunks = length * padded_bits / 128;
        let pitch = (chunks * CHUNK_BYTES).max(self.map.swizzle_bytes());
        let swizzle = Swizzle::of_map(&self.map);
        let piece_bytes = self.piece_bytes() as i64;
        let [first, size] = [first, size as i64].map(|elements| elements * bits as i64 / 8);
        starts.iter().zip(0..).flat_map(move |(&row, number)| {
            (0..chunks).map(move |chunk| {
                let offset = first + chunk as i64 * piece_bytes;
                let [start, end] = [0, size].map(|edge| (edge - offset).clamp(0, piece_bytes) as u64);
                let address = row.map(|row| row.wrapping_add_signed(offset).wrapping_add(start));
                Piece {
                    shared: swizzle.apply(tile.wrapping_add(number * pitch + chunk * CHUNK_BYTES)),
                    inside: address.filter(|_| start < end).map(|address| (address, start..end)),
                }
            })
        })
    }

    /// What lies outside the tensor is filled. Gives the bytes that an mbarrier counts, which leave out padding.
    fn load(&self, step: &mut Step<'_, '_>, tile: u64) -> u64 {
        step.require_alignment(self.issuer, tile, TILE_ALIGNMENT);
        let rounds = self.map.element().0.starts_with("tf32");
        let mut bytes = 0;
        for Piece { shared, inside } in self.pieces(tile) {
            let mut chunk = Chunk { bytes: [if self.map.fills_with_nan { 0xFF } else { 0 }; _], mark: None };
            if let Some((address, part)) = inside {
                let found = step.read_chunk(self.issuer, address, part.end - part.start);
                let part = &mut chunk.bytes[part.start as usize..part.end as usize];
                part.copy_from_slice(&found.bytes[..part.len()]);
                chunk.mark = found.mark;
            }
            if rounds {
                chunk.bytes.as_chunks_mut().0.iter_mut().for_each(round_to_tf32);
            }
            if self.map.atomicity == FLIPPED_ATOMS && shared & 128 != 0 {
                chunk.bytes.rotate_left(8);
            }
            step.write_chunk(self.issuer, shared, self.piece_bytes(), &chunk);
            bytes += self.piece_bytes();
        }
        bytes
    }

    /// What lies outside the tensor is left out.
    fn store(&self, step: &mut Step<'_, '_>, tile: u64, reduction: Option<Reduction>) {
        step.require_alignment(self.issuer, tile, TILE_ALIGNMENT);
        for Piece { shared, inside } in self.pieces(tile) {
            let Some((address, part)) = inside else { continue };
            let size = part.end - part.start;
            let chunk = if self.map.element().1 == 6 {
                // A store takes six bits from each byte, where a load leaves them packed.
                let spread = step.read_chunk(self.issuer, shared, CHUNK_BYTES);
                let packed = spread.bytes.iter().rfold(0, |bits, byte| bits << 6 | u128::from(byte & 0x3F));
                Chunk { bytes: packed.to_le_bytes(), ..spread }
            } else {
                step.read_chunk(self.issuer, shared.wrapping_add(part.start), size)
            };
            put(step, self.issuer, reduction, address, size, &chunk);
        }
    }
}

/// To nearest, with ties to even.
fn round_to_tf32(word: &mut [u8; 4]) {
    let bits = u32::from_le_bytes(*word);
    if f32::from_bits(bits).is_finite() {
        *word = ((bits + 0xFFF + (bits >> 13 & 1)) & !0x1FFF).to_le_bytes();
    }
}
