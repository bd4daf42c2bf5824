//! The primitives of the format: bytes, integers of variable width, and sections.

use std::fmt::Display;

use lowtide_ir::number::little_endian;
use lowtide_ir::{Diagnostic, Loc, Result, ensure};

/// Reads one stretch of the file.
#[derive(Clone, Copy, Default)]
pub struct Cursor<'c> {
    rest: &'c [u8],
    /// Where the stretch ends in the file.
    end: usize,
}

impl<'c> Cursor<'c> {
    pub fn new(file: &'c [u8]) -> Self {
        Self { rest: file, end: file.len() }
    }

    pub fn offset(&self) -> usize {
        self.end - self.rest.len()
    }

    pub fn rest(&self) -> &'c [u8] {
        self.rest
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[cold]
    pub fn error(&self, message: impl Display) -> Diagnostic {
        Loc::UNKNOWN.error(format_args!("the bytecode is damaged at byte {}: {message}", self.offset()))
    }

    pub fn finish(&self, what: &str) -> Result<()> {
        ensure!(self.is_empty(), self, "{what} is longer than it should be");
        Ok(())
    }

    /// The next `length` bytes, as a stretch of their own.
    #[inline]
    pub fn take(&mut self, length: u64) -> Result<Self> {
        ensure!(length <= self.rest.len() as u64, self, "it ends too soon");
        let (taken, rest) = self.rest.split_at(length as usize);
        self.rest = rest;
        Ok(Self { rest: taken, end: self.offset() })
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?.rest[0])
    }

    pub fn bool(&mut self) -> Result<bool> {
        Ok(self.byte()? != 0)
    }

    /// The zeros at the low end of the first byte count the bytes that follow it.
    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let first = self.byte()?;
        if first & 1 == 1 {
            return Ok(u64::from(first >> 1));
        }
        let more = first.trailing_zeros();
        let high = little_endian(self.take(more.into())?.rest);
        Ok(if first == 0 { high } else { (high << 8 | u64::from(first)) >> (more + 1) })
    }

    /// The sign is in the lowest bit.
    pub fn signed(&mut self) -> Result<i64> {
        let (magnitude, is_negative) = self.flagged()?;
        Ok(if is_negative { !magnitude } else { magnitude } as i64)
    }

    /// A number with a flag in its lowest bit.
    #[inline]
    pub fn flagged(&mut self) -> Result<(u64, bool)> {
        self.number().map(|number| (number >> 1, number & 1 == 1))
    }

    /// A number whose flag says whether it is there.
    #[inline]
    pub fn optional(&mut self) -> Result<Option<u64>> {
        self.flagged().map(|(number, is_there)| is_there.then_some(number))
    }

    pub fn small(&mut self) -> Result<u32> {
        u32::try_from(self.number()?).map_err(|_| self.error("a number does not fit in 32 bits"))
    }

    /// How many items follow. Each takes a byte at least, so it is safe to allocate for them.
    #[inline]
    pub fn count(&mut self) -> Result<usize> {
        let count = self.number()?;
        ensure!(count <= self.rest.len() as u64, self, "it ends too soon");
        Ok(count as usize)
    }

    /// A count, then that many items.
    #[inline]
    pub fn list<T, C: FromIterator<T>>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<C> {
        (0..self.count()?).map(|_| item(self)).collect()
    }

    /// A length, then that many bytes.
    pub fn blob(&mut self) -> Result<Self> {
        let length = self.number()?;
        self.take(length)
    }

    /// The entry of `table` at an index that was just read.
    #[inline]
    pub fn entry<'t, T>(&self, table: &'t [T], index: u64, what: &str) -> Result<&'t T> {
        let entry = usize::try_from(index).ok().and_then(|index| table.get(index));
        entry.ok_or_else(|| self.error(format_args!("there is no {what} {index}")))
    }

    /// An index, and the entry of `table` that it names.
    #[inline]
    pub fn pick<'t, T>(&mut self, table: &'t [T], what: &str) -> Result<&'t T> {
        let index = self.number()?;
        self.entry(table, index, what)
    }

    /// Skips the padding up to a multiple of `alignment` bytes into the file.
    pub fn align(&mut self, alignment: u64) -> Result<()> {
        ensure!(alignment.is_power_of_two(), self, "an alignment is not a power of two");
        self.take((self.offset() as u64).wrapping_neg() & (alignment - 1)).map(drop)
    }

    /// The id and the contents of a section.
    pub fn section(&mut self) -> Result<(u8, Self)> {
        const IS_ALIGNED: u8 = 0x80;
        let id = self.byte()?;
        let length = self.number()?;
        if id & IS_ALIGNED != 0 {
            let alignment = self.number()?;
            self.align(alignment)?;
        }
        Ok((id & !IS_ALIGNED, self.take(length)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_one_to_nine_bytes() {
        let number = |bytes: &[u8]| Cursor::new(bytes).number().ok();
        assert_eq!(number(&[0xFF]), Some(127));
        assert_eq!(number(&[0x02, 0x40]), Some(0x1000));
        assert_eq!(number(&[0x80, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF]), Some((1 << 56) - 1));
        assert_eq!(number(&[0, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF]), Some(u64::MAX));
        assert_eq!(number(&[0x04, 0]), None);
    }

    #[test]
    fn signed_numbers_alternate() {
        let signed = |byte| Cursor::new(&[byte]).signed().unwrap();
        assert_eq!([1, 3, 5, 7].map(signed), [0, -1, 1, -2]);
    }

    #[test]
    fn a_count_cannot_exceed_the_bytes_left() {
        assert_eq!(Cursor::new(&[5, 0, 0]).count().ok(), Some(2));
        assert!(Cursor::new(&[7, 0, 0]).count().is_err());
    }
}
