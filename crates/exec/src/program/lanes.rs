//! A set of the lanes of a wave.

use std::ops::{BitAnd, BitOr, Sub};

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Lanes(pub u64);

impl Lanes {
    pub fn first(count: usize) -> Self {
        Self(lowtide_ir::number::truncate(u64::MAX, count as u32))
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn has(self, lane: usize) -> bool {
        lane < 64 && self.0 >> lane & 1 != 0
    }

    #[inline]
    pub fn size(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline]
    pub fn lowest(self) -> usize {
        self.0.trailing_zeros() as usize
    }

    #[inline(always)]
    pub fn in_chunk(self, chunk: usize) -> u32 {
        (self.0 >> (super::registers::CHUNK * chunk)) as u32
    }

    #[inline]
    pub fn having(self, mut test: impl FnMut(usize) -> bool) -> Self {
        Self(self.into_iter().fold(0, |mask, lane| mask | u64::from(test(lane)) << lane))
    }

    pub fn map<T>(self, each: impl FnMut(usize) -> T + Clone) -> impl Iterator<Item = T> + Clone {
        self.into_iter().map(each)
    }
}

#[derive(Clone)]
pub struct LaneNumbers(u64);

impl Iterator for LaneNumbers {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 &= self.0 - 1;
        Some(lane as usize)
    }
}

impl IntoIterator for Lanes {
    type Item = usize;
    type IntoIter = LaneNumbers;

    #[inline]
    fn into_iter(self) -> LaneNumbers {
        LaneNumbers(self.0)
    }
}

impl BitAnd for Lanes {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Lanes {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Lanes {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
