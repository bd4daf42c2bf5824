//! How the atoms of a tile change places within each line of 128 bytes, so that a column spreads over all banks.

use crate::program::tensor_map::TensorMap;

#[derive(Clone, Copy)]
pub struct Swizzle {
    pub row_bytes: u64,
    /// The bytes that stay together.
    pub atom_bytes: u64,
    /// The line at which the pattern starts.
    pub first_line: u64,
}

impl Swizzle {
    pub fn of_map(map: &TensorMap) -> Self {
        let atom_bytes = [16, 32, 32, 64][map.atomicity as usize];
        Self { row_bytes: map.swizzle_bytes(), atom_bytes, first_line: 0 }
    }

    pub fn apply(self, address: u64) -> u64 {
        let line = (address / 128).wrapping_sub(self.first_line);
        address ^ line.wrapping_mul(self.atom_bytes) & (self.row_bytes - 1)
    }
}

#[test]
fn the_patterns_are_those_of_the_manual() {
    let line = |row_bytes, atom_bytes, line: u64| {
        let swizzle = Swizzle { row_bytes, atom_bytes, first_line: 0 };
        std::array::from_fn(|chunk| swizzle.apply(128 * line + 16 * chunk as u64) % 128 / 16)
    };
    assert_eq!(line(16, 16, 5), [0, 1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(line(32, 16, 3), [1, 0, 3, 2, 5, 4, 7, 6]);
    assert_eq!(line(64, 16, 6), [2, 3, 0, 1, 6, 7, 4, 5]);
    assert_eq!(line(128, 16, 5), [5, 4, 7, 6, 1, 0, 3, 2]);
    assert_eq!(line(128, 32, 7), [6, 7, 4, 5, 2, 3, 0, 1]);
    assert_eq!(line(128, 64, 3), [4, 5, 6, 7, 0, 1, 2, 3]);
}
