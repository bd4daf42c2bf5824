//! A factor in shared memory, as `wgmma` and `tcgen05` find it through a descriptor.

use std::ops::Range;

use super::refuse;
use super::swizzle::Swizzle;
use crate::checks::marks::Mark;
use crate::machine::Step;
use crate::machine::proxy::{CHUNK_BYTES, Issuer};
use crate::meanings::matrix::Number;
use crate::memory::{Space, in_rank};
use crate::program::ANY_VARIABLE;

/// Each product takes this much of a row of A and of a column of B.
pub const LINE_BYTES: usize = 32;

/// Both instructions keep these fields in the same bits.
#[derive(Clone, Copy)]
pub struct Descriptor {
    start: u64,
    leading: u64,
    stride: u64,
    swizzle: Swizzle,
    /// The block of the cluster whose memory it describes.
    pub rank: usize,
}

impl Descriptor {
    /// `None` follows a fault.
    pub fn new(step: &mut Step<'_, '_>, issuer: Issuer, bits: u64) -> Option<Self> {
        let [start, leading, stride] = [0, 16, 32].map(|shift| (bits >> shift & 0x3FFF) * CHUNK_BYTES);
        let (row_bytes, atom_bytes) = match (bits >> 61, bits >> 52 & 1) {
            (0, 0) => (16, 16),
            (1, 0) => (128, 32),
            (2, 0) => (128, 16),
            (4, 0) => (64, 16),
            (6, 0) => (32, 16),
            _ => {
                refuse(step, issuer.site, &format!("the mode of the matrix descriptor {bits:#x}"));
                return None;
            }
        };
        let swizzle = Swizzle { row_bytes, atom_bytes, first_line: bits >> 49 & 7 };
        Some(Self { start, leading, stride, swizzle, rank: step.block.rank })
    }

    /// The layouts are the PTX manual's canonical ones. The chunks of a row are neighbours, as far as a swizzle reaches.
    pub fn address(self, row: usize, chunk: usize, is_transposed: bool) -> u64 {
        let Swizzle { row_bytes, atom_bytes, .. } = self.swizzle;
        let row = row as u64;
        let byte = chunk as u64 * CHUNK_BYTES;
        let rows = 128 / atom_bytes;
        let is_swapped = is_transposed && row_bytes == CHUNK_BYTES;
        let [across, down] =
            if is_swapped { [self.stride, self.leading] } else { [self.leading, self.stride] };
        let offset = self.start
            + row % rows * row_bytes
            + byte % row_bytes
            + byte / row_bytes * across
            + row / rows * down;
        in_rank(Space::Workgroup.start(ANY_VARIABLE), self.rank) + self.swizzle.apply(offset)
    }
}

/// Rows of A, or columns of B.
pub struct Lines {
    depth: usize,
    values: Vec<f64>,
    marks: Vec<Option<Mark>>,
}

#[derive(Clone, Copy)]
pub struct Form {
    pub number: Number,
    /// The bits that a number counts for. Where it has fewer, those of a chunk are packed and the rest is padding.
    pub slot_bits: u32,
    /// Neighbours in memory lie in different lines.
    pub is_transposed: bool,
    pub is_negated: bool,
}

/// Where a number below a byte starts in its byte of tensor memory.
pub fn shift_in_byte(bits: u32) -> u32 {
    if bits == 4 { 2 } else { 0 }
}

/// The fields of `width` bits that start every `step` bits.
pub fn fields(bits: u128, width: u32, step: u32) -> impl Iterator<Item = u64> {
    (0..128).step_by(step as usize).map(move |shift| (bits >> shift) as u64 & ((1 << width) - 1))
}

impl Lines {
    pub fn new(count: usize, form: Form) -> Self {
        let depth = 8 * LINE_BYTES / form.slot_bits as usize;
        Self { depth, values: vec![0.0; count * depth], marks: vec![None; count] }
    }

    /// The numbers go along a line from `[line, place]`, or across the lines.
    fn take(
        &mut self,
        [line, place]: [usize; 2],
        numbers: impl Iterator<Item = u64>,
        mark: Option<Mark>,
        form: Form,
    ) {
        for (count, bits) in numbers.enumerate() {
            let [line, place] =
                if form.is_transposed { [line + count, place] } else { [line, place + count] };
            let value = form.number.decode(bits);
            if let Some(own) = self.marks.get_mut(line) {
                *own = own.or(mark.and_then(|mark| mark.with_bits(!0)));
                self.values[line * self.depth + place] = if form.is_negated { -value } else { value };
            }
        }
    }

    /// Takes the `index`th word of a line, from a register or from tensor memory.
    pub fn take_word(&mut self, line: usize, index: usize, word: u32, mark: Option<Mark>, form: Form) {
        let bits = form.number.bits();
        let shift = if bits < form.slot_bits { shift_in_byte(bits) } else { 0 };
        let count = 32 / form.slot_bits as usize;
        let numbers = fields((word >> shift).into(), bits, form.slot_bits).take(count);
        self.take([line, index * count], numbers, mark, Form { is_transposed: false, ..form });
    }

    pub fn read(
        step: &mut Step<'_, '_>,
        issuer: Issuer,
        descriptor: Descriptor,
        wanted: Range<usize>,
        form: Form,
    ) -> Self {
        let mut lines = Self::new(wanted.len(), form);
        let bits = form.number.bits();
        let per_chunk = lines.depth / 2;
        let (line_step, place_step) = if form.is_transposed { (per_chunk, 1) } else { (1, per_chunk) };
        for line in wanted.clone().step_by(line_step) {
            for place in (0..lines.depth).step_by(place_step) {
                let [row, along] = if form.is_transposed { [place, line] } else { [line, place] };
                let address = descriptor.address(row, along / per_chunk, form.is_transposed);
                let found = step.read_chunk(issuer, address, per_chunk as u64 * u64::from(bits) / 8);
                let numbers = fields(u128::from_le_bytes(found.bytes), bits, bits).take(per_chunk);
                lines.take([line - wanted.start, place], numbers, found.mark, form);
            }
        }
        lines
    }

    pub fn append(&mut self, mut other: Self) {
        self.values.append(&mut other.values);
        self.marks.append(&mut other.marks);
    }

    pub fn part(&self, lines: Range<usize>) -> Self {
        let values = self.values[lines.start * self.depth..lines.end * self.depth].into();
        Self { depth: self.depth, values, marks: self.marks[lines].into() }
    }

    /// Multiplies each `block` numbers of a line by the next of `scales`.
    pub fn scale(
        &mut self,
        line: usize,
        block: usize,
        scales: impl Iterator<Item = f64>,
        mark: Option<Mark>,
    ) {
        for (values, scale) in self.values[line * self.depth..][..self.depth].chunks_mut(block).zip(scales) {
            values.iter_mut().for_each(|value| *value *= scale);
        }
        self.marks[line] = self.marks[line].or(mark.and_then(|mark| mark.with_bits(!0)));
    }

    /// Adds the product of one of these rows and one of `columns` to `start`.
    pub fn dot(&self, row: usize, columns: &Self, column: usize, start: f64) -> (f64, Option<Mark>) {
        let terms = self.values[row * self.depth..][..self.depth]
            .iter()
            .zip(&columns.values[column * columns.depth..]);
        (terms.fold(start, |sum, (a, b)| sum + a * b), self.marks[row].or(columns.marks[column]))
    }
}
