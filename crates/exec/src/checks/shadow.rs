//! A cell for each piece of memory that is accessed. A page's pieces are as large as its accesses allow.

use rustc_hash::FxHashMap;

pub struct Shadow<C, const PAGE_BYTES: u64> {
    /// In the order they were first accessed.
    pages: Vec<Page<C>>,
    positions: FxHashMap<u64, u32>,
    last: usize,
}

struct Page<C> {
    start: u64,
    /// A cell stands for two to this many bytes.
    grain: u32,
    cells: Box<[C]>,
}

impl<C, const PAGE_BYTES: u64> Default for Shadow<C, PAGE_BYTES> {
    fn default() -> Self {
        Self { pages: Vec::new(), positions: FxHashMap::default(), last: 0 }
    }
}

impl<C: Copy + Default, const PAGE_BYTES: u64> Shadow<C, PAGE_BYTES> {
    /// Visits each cell of a range, with its address.
    #[inline]
    pub fn update(&mut self, mut address: u64, size: u64, mut visit: impl FnMut(u64, &mut C)) {
        let (grain, end) = ((address | size | PAGE_BYTES).trailing_zeros(), address + size);
        while address < end {
            let start = address & !(PAGE_BYTES - 1);
            if self.pages.get(self.last).is_none_or(|page| page.start != start || page.grain > grain) {
                self.turn_to(start, grain);
            }
            let page = &mut self.pages[self.last];
            visit(address, &mut page.cells[((address - start) >> page.grain) as usize]);
            address += 1 << page.grain;
        }
    }

    fn turn_to(&mut self, start: u64, grain: u32) {
        let count = (PAGE_BYTES >> grain) as usize;
        self.last = *self.positions.entry(start).or_insert_with(|| {
            self.pages.push(Page { start, grain, cells: vec![C::default(); count].into() });
            self.pages.len() as u32 - 1
        }) as usize;
        let page = &mut self.pages[self.last];
        if page.grain > grain {
            page.cells = (0..count).map(|cell| page.cells[cell >> (page.grain - grain)]).collect();
            page.grain = grain;
        }
    }

    /// Each cell with its address and its size.
    pub fn cells(&self) -> impl Iterator<Item = (u64, u64, C)> {
        self.pages.iter().flat_map(|page| {
            let located = |(&cell, n): (&C, u64)| (page.start + (n << page.grain), 1 << page.grain, cell);
            page.cells.iter().zip(0..).map(located)
        })
    }
}

#[test]
fn a_finer_access_splits_cells_and_keeps_what_they_hold() {
    let mut shadow = Shadow::<u8, 128>::default();
    shadow.update(120, 16, |_, cell| *cell = 1);
    shadow.update(126, 1, |_, cell| *cell += 1);
    let marked: Vec<_> = shadow.cells().filter(|cell| cell.2 > 0).collect();
    assert_eq!(marked[5..], [(125, 1, 1), (126, 1, 2), (127, 1, 1), (128, 8, 1)]);
}
