//! Loads that transpose a tile on its way to the lanes of a matrix instruction.
//!
//! What a group of lanes reads, one lane after another, is a matrix with a column for each lane. Each gets its column.

use lowtide_ir::number::truncate;
use lowtide_ir::{Result, Type};

use crate::checks::marks::Mark;
use crate::decode::Decoder;
use crate::machine::Step;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::matrix::require_whole_wave;
use crate::meanings::ordering::count_vector_memory;
use crate::program::registers::MOST_LANES;
use crate::program::{Mode, Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.amdgcn.ds.read.tr4.b64" => |d, call| intrinsic(d, call, Transpose::of_lds(4)),
    "llvm.amdgcn.ds.read.tr6.b96" => |d, call| intrinsic(d, call, Transpose::of_lds(6)),
    "llvm.amdgcn.ds.read.tr8.b64" => |d, call| intrinsic(d, call, Transpose::of_lds(8)),
    "llvm.amdgcn.ds.read.tr16.b64" => |d, call| intrinsic(d, call, Transpose::of_lds(16)),
    "llvm.amdgcn.global.load.tr.b64" => |d, call| intrinsic(d, call, Transpose { bits: 8, words: 2, lanes: 8, alignment: 1 }),
    "llvm.amdgcn.global.load.tr.b128" => |d, call| intrinsic(d, call, Transpose { bits: 16, words: 4, lanes: 8, alignment: 1 }),
];

const MOST_WORDS: usize = 4;

#[derive(Clone, Copy)]
pub struct Transpose {
    /// Of an element.
    bits: usize,
    /// What each lane reads, and gets.
    words: usize,
    /// In a group.
    lanes: usize,
    alignment: u64,
}

fn intrinsic(d: &mut Decoder<'_, '_, '_>, call: &Call, transpose: Transpose) -> Result<Registers> {
    let [address] = call.scalars(d)?;
    if d.widths(call.result)?.iter().sum::<u32>() as usize != 32 * transpose.words {
        return Err(call.unmodelled(d));
    }
    count_vector_memory(d, call.arguments[0].ty, call.result)?;
    let words = transpose.load(d, address)?;
    d.assemble(&words, 32, call.result)
}

impl Transpose {
    /// gfx950's, for elements of so many bits.
    pub fn of_lds(bits: usize) -> Self {
        let (words, alignment) = if bits == 6 { (3, 4) } else { (2, 8) };
        Self { bits, words, lanes: 16, alignment }
    }

    /// Gives words of 32 bits.
    pub fn load(self, d: &mut Decoder<'_, '_, '_>, address: Register) -> Result<Registers> {
        require_whole_wave(d);
        let ty = d.cx.vector_type(&[self.words as i64], Type::I32);
        let rows = d.load(ty, address, self.alignment, Mode::Plain)?;
        let columns = d.fresh_for(ty)?;
        let results = columns.clone();
        d.emit(move |step| {
            self.move_values(step, &rows, &columns);
            self.move_marks(step, &rows, &columns);
        });
        Ok(results)
    }

    /// For each element that a lane gets, the lane that read it and the bit at which it starts there.
    fn sources(self, lane: usize) -> impl Iterator<Item = (usize, usize)> {
        let count = 32 * self.words / self.bits;
        let column = lane % self.lanes;
        let positions = (0..count).map(move |row| row * self.lanes + column);
        positions.map(move |position| (lane - column + position / count, position % count * self.bits))
    }

    fn column(self, lane: usize, rows: &[u128; MOST_LANES]) -> u128 {
        let element = |(from, start): (usize, usize)| rows[from] >> start & ((1 << self.bits) - 1);
        self.sources(lane)
            .map(element)
            .zip(0..)
            .fold(0, |column, (bits, row)| column | bits << (row * self.bits))
    }

    fn move_values(self, step: &mut Step<'_, '_>, rows: &[Register], columns: &[Register]) {
        let mut read = [0; MOST_LANES];
        for (word, &register) in rows.iter().enumerate() {
            for (whole, value) in read.iter_mut().zip(step.read(register)) {
                *whole |= u128::from(truncate(value, 32)) << (32 * word);
            }
        }
        let mut words = [[0; MOST_LANES]; MOST_WORDS];
        for lane in step.active {
            let column = self.column(lane, &read);
            for (word, values) in words.iter_mut().enumerate() {
                values[lane] = u64::from((column >> (32 * word)) as u32);
            }
        }
        columns.iter().zip(&words).for_each(|(&register, values)| step.write(register, values));
    }

    /// Undefined bits go the same way as the values, since a tile's padding is often read and then left unused.
    fn move_marks(self, step: &mut Step<'_, '_>, rows: &[Register], columns: &[Register]) {
        columns.iter().for_each(|&register| step.marks.clear(register, step.active));
        if rows.iter().all(|&register| step.marks.lanes(register).is_empty()) {
            return;
        }
        let mut undefined = [0; MOST_LANES];
        let mut causes: [Option<Mark>; MOST_LANES] = [None; MOST_LANES];
        for (word, &register) in rows.iter().enumerate() {
            for lane in step.active {
                let mark = step.marks.get(register, lane);
                undefined[lane] |= u128::from(mark.map_or(0, |mark| mark.bits as u32)) << (32 * word);
                causes[lane] = causes[lane].or(mark);
            }
        }
        for lane in step.active {
            let bits = self.column(lane, &undefined);
            let cause = self.sources(lane).find_map(|(from, _)| causes[from]);
            for (word, &register) in columns.iter().enumerate() {
                let mark = cause.and_then(|mark| mark.with_bits(u64::from((bits >> (32 * word)) as u32)));
                step.marks.set(register, lane, mark);
            }
        }
    }
}
