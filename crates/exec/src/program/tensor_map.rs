//! NVIDIA's tensor maps. Their 128 bytes are opaque to programs, so the layout is our own.

use std::array::from_fn;

use lowtide_ir::number::little_endian;

pub const MOST_RANK: usize = 5;
pub const MAP_BYTES: usize = 128;
/// No chip has this much shared memory.
pub const MOST_TILE_BYTES: u64 = 1 << 20;

/// The offset of each field. An array starts with the innermost dimension, whose stride is left out.
const ADDRESS: usize = 0;
const STRIDES: usize = 8;
const SIZES: usize = 40;
const BOX: usize = 60;
/// An im2col map has a box of two sides, and its corners in the rest of that field.
const CORNERS: usize = BOX + 8;
const STEPS: usize = 80;
const LAST_DIMENSION: usize = 100;
const ELEMENT: usize = 104;
const INTERLEAVE: usize = 108;
const SWIZZLE: usize = 112;
const FILL: usize = 116;
const ATOMICITY: usize = 120;
const IS_IM2COL: usize = 124;

/// The names in `tensormap.replace`, with the offset, the bytes and the count of each.
pub const FIELDS: [(&str, usize, u64, u64); 11] = [
    ("global.address", ADDRESS, 8, 1),
    ("global.stride", STRIDES, 8, 4),
    ("global.dim", SIZES, 4, 5),
    ("box.dim", BOX, 4, 5),
    ("element.stride", STEPS, 4, 5),
    ("rank", LAST_DIMENSION, 4, 1),
    ("elemtype", ELEMENT, 4, 1),
    ("interleave.layout", INTERLEAVE, 4, 1),
    ("swizzle.mode", SWIZZLE, 4, 1),
    ("fill.mode", FILL, 4, 1),
    ("swizzle.atomicity", ATOMICITY, 4, 1),
];

/// Each type by its number in PTX: its name, and its bits in global and in shared memory.
pub const ELEMENTS: [(&str, u64, u64); 16] = [
    ("u8", 8, 8),
    ("u16", 16, 16),
    ("u32", 32, 32),
    ("s32", 32, 32),
    ("u64", 64, 64),
    ("s64", 64, 64),
    ("f16", 16, 16),
    ("f32", 32, 32),
    ("f32.ftz", 32, 32),
    ("f64", 64, 64),
    ("bf16", 16, 16),
    ("tf32", 32, 32),
    ("tf32.ftz", 32, 32),
    ("b4x16", 4, 4),
    ("b4x16_p64", 4, 8),
    ("b6x16_p32", 6, 8),
];

/// Each array starts with the innermost dimension. Each mode has its number in `tensormap.replace`.
#[derive(Clone, Default, Debug, PartialEq)]
pub struct TensorMap {
    pub address: u64,
    pub rank: usize,
    pub element: u64,
    pub sizes: [u64; MOST_RANK],
    /// In bytes. The first is unused.
    pub strides: [u64; MOST_RANK],
    /// For im2col, the channels of a pixel and then the pixels.
    pub box_sizes: [u64; MOST_RANK],
    pub steps: [u64; MOST_RANK],
    pub interleave: u64,
    pub swizzle: u64,
    pub atomicity: u64,
    pub fills_with_nan: bool,
    /// For im2col, how far the lower and the upper corner lie past those of the image, in W, H and D.
    pub corners: Option<[[i16; 3]; 2]>,
}

impl TensorMap {
    pub fn from_bytes(bytes: &[u8; MAP_BYTES]) -> Self {
        let field = |offset: usize, size: usize| little_endian(&bytes[offset..][..size]);
        let array = |offset: usize| from_fn(|dimension| field(offset + 4 * dimension, 4));
        let corners = from_fn(|side| from_fn(|axis| field(CORNERS + 6 * side + 2 * axis, 2) as i16));
        Self {
            address: field(ADDRESS, 8),
            rank: field(LAST_DIMENSION, 4) as usize + 1,
            element: field(ELEMENT, 4),
            sizes: array(SIZES),
            strides: from_fn(|at| at.checked_sub(1).map_or(0, |at| field(STRIDES + 8 * at, 8))),
            box_sizes: array(BOX),
            steps: array(STEPS),
            interleave: field(INTERLEAVE, 4),
            swizzle: field(SWIZZLE, 4),
            atomicity: field(ATOMICITY, 4),
            fills_with_nan: field(FILL, 4) != 0,
            corners: (field(IS_IM2COL, 4) != 0).then_some(corners),
        }
    }

    pub fn to_bytes(&self) -> [u8; MAP_BYTES] {
        let mut bytes = [0; MAP_BYTES];
        let mut set = |offset: usize, size: usize, values: &[u64]| {
            for (field, value) in bytes[offset..].chunks_mut(size).zip(values) {
                field.copy_from_slice(&value.to_le_bytes()[..size]);
            }
        };
        set(ADDRESS, 8, &[self.address]);
        set(STRIDES, 8, &self.strides[1..]);
        set(SIZES, 4, &self.sizes);
        set(BOX, 4, &self.box_sizes);
        set(STEPS, 4, &self.steps);
        set(LAST_DIMENSION, 4, &[self.rank as u64 - 1]);
        set(ELEMENT, 4, &[self.element]);
        set(INTERLEAVE, 4, &[self.interleave]);
        set(SWIZZLE, 4, &[self.swizzle]);
        set(FILL, 4, &[self.fills_with_nan.into()]);
        set(ATOMICITY, 4, &[self.atomicity]);
        if let Some(corners) = self.corners {
            set(IS_IM2COL, 4, &[1]);
            set(CORNERS, 2, &corners.concat().into_iter().map(|at| at as u64).collect::<Vec<_>>());
        }
        bytes
    }

    /// The map must have no [flaw](Self::flaw).
    pub(crate) fn element(&self) -> (&'static str, u64, u64) {
        ELEMENTS[self.element as usize]
    }

    /// The bytes of a row of the box in shared memory.
    pub(crate) fn row_bytes(&self) -> u64 {
        self.box_sizes[0] * self.element().2 / 8
    }

    /// The bytes of the channels that an interleaved tensor keeps together.
    pub(crate) fn slice_bytes(&self) -> u64 {
        16 * self.interleave
    }

    /// The bytes within which chunks change places.
    pub(crate) fn swizzle_bytes(&self) -> u64 {
        [16, 32, 64, 128, 96][self.swizzle as usize]
    }

    /// What the driver would not encode, or the chip not copy. It follows "a tensor map".
    pub fn flaw(&self) -> Option<&'static str> {
        let is_known = self.element < ELEMENTS.len() as u64
            && self.interleave <= 2
            && self.swizzle <= 4
            && self.atomicity <= 3;
        let least_rank = if self.corners.is_some() || self.interleave > 0 { 3 } else { 1 };
        if !is_known {
            return Some("with a type or a mode that does not exist");
        }
        if !(least_rank..=MOST_RANK).contains(&self.rank) {
            return Some("whose rank is above 5, or too low for its mode");
        }
        let (name, bits, padded_bits) = self.element();
        let alignment = if bits == padded_bits { 16 } else { 32 };
        let row_bytes = self.row_bytes();
        let mut spans = self.strides[1..self.rank].iter().chain([&self.address]);
        Some(if !self.has_sound_box() {
            "whose box is empty, has a side above 256, or does not fit in shared memory"
        } else if !self.steps[usize::from(self.interleave == 0)..self.rank]
            .iter()
            .all(|step| (1..=8).contains(step))
        {
            "whose element strides are not from 1 to 8"
        } else if !spans.all(|bytes| bytes.is_multiple_of(alignment))
            || (self.interleave == 0 && !(self.box_sizes[0] * padded_bits).is_multiple_of(128))
        {
            "whose address, strides and rows are not all multiples of 16 bytes, or of 32 for a padded type"
        } else if bits != padded_bits && (self.box_sizes[0] != 128 || !self.sizes[0].is_multiple_of(128)) {
            "of a padded type, whose box is not 128 wide or whose tensor is no multiple of that"
        } else if bits == 4 && !self.sizes[0].is_multiple_of(2) {
            "whose rows end within a byte"
        } else if self.swizzle > 0 && self.interleave == 0 && row_bytes > self.swizzle_bytes() {
            "whose rows are longer than its swizzle"
        } else if self.interleave == 2 && self.swizzle != 1 {
            "that is interleaved by 32 bytes, and not swizzled by as many"
        } else if self.atomicity > 0 && self.swizzle != 3 {
            "with wide atoms in a swizzle that is not of 128 bytes"
        } else if self.fills_with_nan && !name.contains('f') {
            "that fills integers with NaN"
        } else if !self.has_sound_corners() {
            "whose corners are out of range, or leave no pixel between them"
        } else {
            return None;
        })
    }

    fn has_sound_box(&self) -> bool {
        let [channels, pixels, ..] = self.box_sizes;
        let sides = &self.box_sizes[..self.rank];
        match self.corners {
            Some(_) => (1..=256).contains(&channels) && (1..=1024).contains(&pixels),
            None => {
                sides.iter().all(|side| (1..=256).contains(side))
                    && sides.iter().product::<u64>() <= MOST_TILE_BYTES
            }
        }
    }

    fn has_sound_corners(&self) -> bool {
        let Some([lower, upper]) = self.corners else { return true };
        let most = [1 << 15, 1 << 7, 1 << 4][self.rank - 3];
        (0..self.rank - 2).all(|axis| {
            let ends = [lower[axis], upper[axis]].map(i64::from);
            ends.iter().all(|end| (-most..most).contains(end))
                && ends[0] < self.sizes[axis + 1] as i64 + ends[1]
        })
    }
}

#[test]
fn a_map_reads_back() {
    let map = TensorMap {
        address: 1 << 40,
        rank: 4,
        element: 6,
        sizes: [64, 9, 14, 2, 0],
        strides: [0, 128, 1152, 16128, 0],
        box_sizes: [8, 64, 0, 0, 0],
        steps: [1, 2, 2, 1, 0],
        swizzle: 1,
        fills_with_nan: true,
        ..TensorMap::default()
    };
    assert_eq!(TensorMap::from_bytes(&map.to_bytes()), map);
    let corners = Some([[-1, -2, 0], [3, -4, 0]]);
    let read = TensorMap::from_bytes(&TensorMap { corners, ..map }.to_bytes());
    assert_eq!((read.corners, &read.box_sizes[..2], read.flaw()), (corners, &[8, 64][..], None));
}
