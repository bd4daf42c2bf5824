//! Reads of workgroup memory that nothing has written near since the last barrier.
//!
//! They race with nothing so far. Mostly the next barrier comes before any write, and they never need entering.

use std::ops::Range;

use crate::program::registers::MOST_LANES;
use crate::program::{Lanes, Site};

const MOST_READS: usize = 4096;

pub struct Read {
    /// The parts of memory that it may touch.
    parts: u128,
    pub site: Site,
    pub time: u32,
    pub size: u64,
    pub first_thread: usize,
    pub lanes: Lanes,
    pub offsets: [u32; MOST_LANES],
}

/// Memory is cut into 128 parts. They only decide what is looked at closely, and so hide nothing.
pub struct Deferred {
    shift: u32,
    read: u128,
    written: u128,
    /// The first `count` are in use. The rest are kept to be filled in place.
    reads: Vec<Read>,
    count: usize,
    most: usize,
}

impl Deferred {
    /// No read can wait if `is_shared` with other blocks, which the block's barriers do not order.
    pub fn new(workgroup_bytes: u64, is_shared: bool) -> Self {
        let shift = workgroup_bytes.next_power_of_two().ilog2().saturating_sub(7);
        Self {
            shift,
            read: 0,
            written: 0,
            reads: Vec::new(),
            count: 0,
            most: if is_shared { 0 } else { MOST_READS },
        }
    }

    #[inline(always)]
    fn parts(&self, extent: Range<u64>) -> u128 {
        if extent.is_empty() {
            return 0;
        }
        (u128::MAX << (extent.start >> self.shift)) & (u128::MAX >> (127 - ((extent.end - 1) >> self.shift)))
    }

    /// `outlasting` are the writes that the barrier does not order.
    pub fn pass_barrier(&mut self, outlasting: impl Iterator<Item = Range<u64>>) {
        self.read = 0;
        self.count = 0;
        self.written = outlasting.fold(0, |parts, extent| parts | self.parts(extent));
    }

    /// Gives the record to fill in, if a read within `extent` can wait.
    #[inline(always)]
    pub fn defer(&mut self, extent: Range<u64>) -> Option<&mut Read> {
        let parts = self.parts(extent);
        if self.written & parts != 0 || self.count == self.most {
            return None;
        }
        if self.count == self.reads.len() {
            let offsets = [0; MOST_LANES];
            self.reads.push(Read {
                parts,
                site: Site(0),
                time: 0,
                size: 0,
                first_thread: 0,
                lanes: Lanes(0),
                offsets,
            });
        }
        self.read |= parts;
        self.count += 1;
        let read = &mut self.reads[self.count - 1];
        read.parts = parts;
        Some(read)
    }

    /// Notes a write, and hands over the reads that must be entered before it.
    #[inline]
    pub fn write(&mut self, extent: Range<u64>, mut enter: impl FnMut(&Read)) {
        let parts = self.parts(extent);
        self.written |= parts;
        if self.read & parts == 0 {
            return;
        }
        self.read = 0;
        let mut kept = 0;
        for at in 0..self.count {
            if self.reads[at].parts & parts != 0 {
                enter(&self.reads[at]);
            } else {
                self.read |= self.reads[at].parts;
                self.reads.swap(kept, at);
                kept += 1;
            }
        }
        self.count = kept;
    }
}
