//! A whole matrix product through each matrix instruction.
//!
//! The layouts here go from an element to its lane, as the vendors' manuals state them. The executor's go the
//! other way.

mod amd;
mod nvidia;

use lowtide::{Argument, Buffer};
use lowtide_ir::number::{FloatFormat, sign_extend, truncate};
use lowtide_targets::chips::Chip;

use crate::launch;

const LANE_BYTES: usize = 256;

/// A float format by its name, or an integer as `s8` or `u4`.
#[derive(Clone, Copy)]
struct Kind<'a>(&'a str);

impl Kind<'_> {
    fn bits(self) -> usize {
        FloatFormat::from_name(self.0).map_or_else(|| self.0[1..].parse().unwrap(), FloatFormat::width)
            as usize
    }

    fn encode(self, value: i64) -> u64 {
        FloatFormat::from_name(self.0)
            .map_or(truncate(value as u64, self.bits() as u32), |format| format.encode(value as f64) as u64)
    }

    fn decode(self, bits: u64) -> f64 {
        FloatFormat::from_name(self.0)
            .map_or(sign_extend(bits, self.bits() as u32) as f64, |format| format.decode(bits.into()))
    }

    /// Small enough for every product and sum to be exact.
    fn sample(self, seed: usize) -> i64 {
        let random = (seed as u64 + 1)
            .wrapping_mul(0x9E37_79B9_7F4A_7C15)
            .rotate_left(29)
            .wrapping_mul(0x2545_F491_4F6C_DD1D)
            >> 40;
        match self.0.strip_prefix('u') {
            Some(_) => truncate(random, self.bits() as u32) as i64,
            None => (random % 7) as i64 - 3,
        }
    }
}

/// The lanes and items that hold the element of a block at a row and a column.
type Layout<'a> = &'a dyn Fn(usize, usize, usize) -> Vec<(usize, usize)>;

struct Case<'a> {
    chip: &'a str,
    /// Blocks, M, N and K.
    sizes: [usize; 4],
    /// Of A, B and the sum: the type of a register and how many there are.
    registers: [(&'a str, usize); 3],
    kinds: [Kind<'a>; 3],
    layouts: [Layout<'a>; 3],
    /// It makes `%d`, of type `result`, from `%a0`, `%b0`, `%s0` and so on.
    op: &'a str,
    result: &'a str,
}

fn names(prefix: &str, count: usize) -> String {
    (0..count).map(|number| format!("%{prefix}{number}")).collect::<Vec<_>>().join(", ")
}

impl Case<'_> {
    fn check(&self) {
        self.check_with(|a, b, _| (a * b) as f64);
    }

    /// `term` is given an element of A, one of B, and their row, column and place.
    fn check_with(&self, term: impl Fn(i64, i64, [usize; 3]) -> f64) {
        let [blocks, m, n, k] = self.sizes;
        let lanes = Chip::named(self.chip).unwrap().wave_size;
        let element = |matrix: usize, block: usize, row: usize, column: usize| {
            self.kinds[matrix].sample(((matrix * 16 + block) * 256 + row) * 256 + column)
        };
        let positions = |rows, columns| {
            (0..blocks).flat_map(move |block| {
                (0..rows).flat_map(move |row| (0..columns).map(move |column| (block, row, column)))
            })
        };
        let bit = |matrix: usize, (lane, item): (usize, usize), bit: usize| {
            lane * LANE_BYTES * 8 + item * self.kinds[matrix].bits() + bit
        };

        let mut buffers = [(); 3].map(|()| vec![0u8; lanes as usize * LANE_BYTES]);
        let mut body = format!(
            "%start = llvm.mlir.constant({LANE_BYTES} : i32) : i32\n %offset = llvm.mul %t, %start : i32\n"
        );
        for (matrix, (name, (rows, columns))) in
            ["a", "b", "s"].into_iter().zip([(m, k), (k, n), (m, n)]).enumerate()
        {
            for (block, row, column) in positions(rows, columns) {
                let bits = self.kinds[matrix].encode(element(matrix, block, row, column));
                let slots = self.layouts[matrix](block, row, column);
                for (slot, index) in slots
                    .into_iter()
                    .flat_map(|slot| (0..self.kinds[matrix].bits()).map(move |index| (slot, index)))
                {
                    buffers[matrix][bit(matrix, slot, index) / 8] |=
                        (bits >> index & 1).to_le_bytes()[0] << (bit(matrix, slot, index) % 8);
                }
            }
            let (ty, count) = self.registers[matrix];
            body += &format!(
                "%{name}_lane = llvm.getelementptr %{name}_all[%offset] : (!llvm.ptr, i32) -> !llvm.ptr, i8\n"
            );
            for number in 0..count {
                body += &format!(
                    "%{name}_at{number} = llvm.getelementptr %{name}_lane[{number}] : (!llvm.ptr) -> !llvm.ptr, {ty}\n"
                );
                body += &format!("%{name}{number} = llvm.load %{name}_at{number} : !llvm.ptr -> {ty}\n");
            }
        }
        body += &format!("{}\n llvm.store %d, %s_lane : {}, !llvm.ptr", self.op, self.result);
        let mut arguments = buffers.each_mut().map(|bytes| Argument::from(&mut bytes[..]));
        let kernel = ("(%a_all: !llvm.ptr, %b_all: !llvm.ptr, %s_all: !llvm.ptr)", &*body);
        launch(self.chip, kernel, [1, lanes], &mut arguments)
            .unwrap_or_else(|error| panic!("{}\n{error}", self.op));

        for (block, row, column) in positions(m, n) {
            let products = (0..k)
                .map(|at| term(element(0, block, row, at), element(1, block, at, column), [row, column, at]));
            let wanted = element(2, block, row, column) as f64 + products.sum::<f64>();
            let slot = self.layouts[2](block, row, column)[0];
            let bits = (0..self.kinds[2].bits()).map(|index| {
                u64::from(buffers[2][bit(2, slot, index) / 8] >> (bit(2, slot, index) % 8) & 1) << index
            });
            assert_eq!(
                self.kinds[2].decode(bits.sum()),
                wanted,
                "{} on {}: block {block}, [{row}, {column}]",
                self.op,
                self.chip
            );
        }
    }
}
