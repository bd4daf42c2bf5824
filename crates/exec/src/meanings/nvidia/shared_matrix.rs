//! A factor in shared memory, as `wgmma` and `tcgen05.mma` find it through a descriptor.

use std::ops::Range;

use super::refuse;
use crate::checks::marks::Mark;
use crate::machine::Step;
use crate::machine::proxy::{CHUNK_BYTES, Issuer};
use crate::meanings::matrix::Number;
use crate::memory::Space;
use crate::program::ANY_VARIABLE;

/// Each product takes this much of a row of A and of a column of B.
pub const LINE_BYTES: usize = 32;

/// Chunks change places within rows of `1 << swizzle`, by the bits of their address from 128 on.
pub fn swizzled(address: u64, swizzle: u32) -> u64 {
    address ^ (address >> 7 & ((1 << swizzle) - 1)) << 4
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
    /// Neighbours in memory lie in different lines.
    pub is_transposed: bool,
    pub is_negated: bool,
}

impl Lines {
    pub fn new(count: usize, number: Number) -> Self {
        let depth = 8 * LINE_BYTES / number.bits() as usize;
        Self { depth, values: vec![0.0; count * depth], marks: vec![None; count] }
    }

    /// Takes the numbers in `bytes`, which go along a line from `[line, place]`, or across the lines.
    pub fn take(&mut self, [line, place]: [usize; 2], bytes: &[u8], mark: Option<Mark>, form: Form) {
        for (count, bytes) in bytes.chunks(form.number.bits() as usize / 8).enumerate() {
            let [line, place] =
                if form.is_transposed { [line + count, place] } else { [line, place + count] };
            let value = form.number.decode(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)));
            if let Some(own) = self.marks.get_mut(line) {
                *own = own.or(mark.and_then(|mark| mark.with_bits(!0)));
                self.values[line * self.depth + place] = if form.is_negated { -value } else { value };
            }
        }
    }

    /// The layouts are the PTX manual's canonical ones. Both instructions keep these fields in the same bits.
    pub fn read(
        step: &mut Step<'_, '_>,
        issuer: Issuer,
        descriptor: u64,
        wanted: Range<usize>,
        form: Form,
    ) -> Self {
        let mut lines = Self::new(wanted.len(), form.number);
        // These are the base offset, the absolute stride, and the swizzle of 32-byte atoms.
        if descriptor & (0xF << 49 | 1 << 61) != 0 {
            refuse(step, issuer.site, "a matrix descriptor with a base offset, or with this mode");
            return lines;
        }
        let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3FFF) * CHUNK_BYTES);
        let swizzle = [0, 3, 2, 1][(descriptor >> 62) as usize];
        let row_chunks = 1 << swizzle;
        let per_chunk = lines.depth / 2;
        let (line_step, place_step) = if form.is_transposed { (per_chunk, 1) } else { (1, per_chunk) };
        for line in wanted.clone().step_by(line_step) {
            for place in (0..lines.depth).step_by(place_step) {
                let [row, chunk] =
                    if form.is_transposed { [place, line / per_chunk] } else { [line, place / per_chunk] }
                        .map(|index| index as u64);
                let [across, down] =
                    if form.is_transposed && swizzle == 0 { [stride, leading] } else { [leading, stride] };
                let offset = start
                    + (row % 8 * row_chunks + chunk % row_chunks) * CHUNK_BYTES
                    + chunk / row_chunks * across
                    + row / 8 * down;
                let address = Space::Workgroup.start(ANY_VARIABLE) + swizzled(offset, swizzle);
                let found = step.read_chunk(issuer, address, CHUNK_BYTES);
                lines.take([line - wanted.start, place], &found.bytes, found.mark, form);
            }
        }
        lines
    }

    /// Adds the product of one of these rows and one of `columns` to `start`.
    pub fn dot(&self, row: usize, columns: &Self, column: usize, start: f64) -> (f64, Option<Mark>) {
        let terms = self.values[row * self.depth..][..self.depth]
            .iter()
            .zip(&columns.values[column * columns.depth..]);
        (terms.fold(start, |sum, (a, b)| sum + a * b), self.marks[row].or(columns.marks[column]))
    }
}
