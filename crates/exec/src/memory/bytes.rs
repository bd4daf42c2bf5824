//! Storage that threads share without locks.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use lowtide_ir::number::truncate;

/// Bytes that the blocks on all threads can reach.
pub struct Bytes(Words);

enum Words {
    Owned(Box<[AtomicU32]>),
    Lent(&'static [AtomicU32]),
}

impl std::ops::Deref for Words {
    type Target = [AtomicU32];

    #[inline(always)]
    fn deref(&self) -> &[AtomicU32] {
        match self {
            Self::Owned(words) => words,
            Self::Lent(words) => words,
        }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::lent(&[])
    }
}

impl Bytes {
    pub fn zeroed(length: u64) -> Option<Self> {
        let words = bytemuck::try_zeroed_slice_box(usize::try_from(length.div_ceil(4)).ok()?).ok()?;
        Some(Self(Words::Owned(words)))
    }

    pub fn lent(words: &'static [AtomicU32]) -> Self {
        Self(Words::Lent(words))
    }

    /// Leaves the caller's memory alone.
    pub fn clear(&mut self) {
        if let Words::Owned(words) = &mut self.0 {
            words.iter_mut().for_each(|word| *word.get_mut() = 0);
        }
    }

    /// `size` is at most 8.
    #[inline]
    pub fn read(&self, at: usize, size: usize) -> u64 {
        let word = |at: usize| u64::from(self.0[at / 4].load(Relaxed));
        match (size, at % 4) {
            (4, 0) => word(at),
            (8, 0) => word(at) | word(at + 4) << 32,
            (_, skipped) if skipped + size <= 4 => truncate(word(at) >> (8 * skipped), 8 * size as u32),
            _ => (at..at + size).rfold(0, |value, at| value << 8 | word(at) >> (at % 4 * 8) & 0xFF),
        }
    }

    #[inline(always)]
    pub fn words(&self) -> &[AtomicU32] {
        &self.0
    }

    #[inline(always)]
    pub fn write(&self, at: usize, size: usize, value: u64) {
        match (size, at % 4) {
            (4, 0) => self.0[at / 4].store(value as u32, Relaxed),
            _ => self.write_other(at, size, value),
        }
    }

    #[inline(never)]
    fn write_other(&self, at: usize, size: usize, value: u64) {
        // Another block may be writing the rest of the word.
        let part = |at: usize, size: usize, value: u64| {
            let change = truncate(self.read(at, size) ^ value, 8 * size as u32) as u32;
            self.0[at / 4].fetch_xor(change << (at % 4 * 8), Relaxed);
        };
        match (size, at % 4) {
            (8, 0) => (0..2).for_each(|n| self.0[at / 4 + n].store((value >> (32 * n)) as u32, Relaxed)),
            (_, skipped) if skipped + size <= 4 => part(at, size, value),
            _ => (0..size).for_each(|byte| part(at + byte, 1, value >> (8 * byte))),
        }
    }

    /// Reads `count` bits, at most 32, from bit `at`.
    #[inline]
    pub fn bits(&self, at: usize, count: usize) -> u64 {
        let word = |at: usize| u64::from(self.0[at / 32].load(Relaxed));
        let next = if at % 32 + count > 32 { word(at + 32) << 32 } else { 0 };
        (word(at) | next) >> (at % 32) & ((1 << count) - 1)
    }

    /// Gives how many of the bits that changed.
    pub fn set_bits(&self, at: usize, count: usize, value: bool) -> u32 {
        let change = (self.bits(at, count) ^ if value { (1 << count) - 1 } else { 0 }) << (at % 32);
        let mut changed = 0;
        for (word, change) in self.0[at / 32..].iter().zip([change as u32, (change >> 32) as u32]) {
            if change != 0 && value {
                changed += (!word.fetch_or(change, Relaxed) & change).count_ones();
            } else if change != 0 {
                changed += (word.fetch_and(!change, Relaxed) & change).count_ones();
            }
        }
        changed
    }
}

#[test]
fn any_write_reads_back_and_leaves_its_neighbours() {
    for (at, size) in (0..8).flat_map(|at| (1..=8).map(move |size| (at, size))) {
        let bytes = Bytes::zeroed(20).unwrap();
        (0..20).for_each(|at| bytes.write(at, 1, 0xEE));
        bytes.write(at, size, 0x8877_6655_4433_2211);
        assert_eq!(bytes.read(at, size), truncate(0x8877_6655_4433_2211, 8 * size as u32));
        assert!((0..at).chain(at + size..20).all(|at| bytes.read(at, 1) == 0xEE));
    }
}
