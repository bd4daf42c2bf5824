//! Blackwell's tensor memory: 128 rows of 512 words for each block, allocated by the column.

use rustc_hash::FxHashMap;

use super::Step;
use super::mbarrier::Change;
use super::proxy::Issuer;
use crate::checks::faults::Check;
use crate::checks::marks::{Cause, Mark};
use crate::order::View;
use crate::program::Site;

const ROWS: usize = 128;
const COLUMNS: usize = 512;
/// Columns are allocated in powers of two, from this many.
const UNIT: usize = 32;

#[derive(Clone, Copy)]
pub struct Cell {
    pub value: u32,
    pub mark: Option<Mark>,
    /// The number and the site of the asynchronous product that wrote it.
    pub product: Option<(usize, Site)>,
}

#[derive(Default)]
pub struct TensorMemory {
    /// For each unit of columns, its cells row by row. It is empty if it is free.
    units: [Vec<Cell>; COLUMNS / UNIT],
    /// For each thread, the ends of the products that it has issued.
    issued: FxHashMap<usize, View>,
}

/// An address has the row in its upper half, and the column in its lower.
pub fn place(address: u64, row: usize, column: usize) -> [usize; 2] {
    [(address >> 16 & 0xFFFF) as usize + row, (address & 0xFFFF) as usize + column]
}

impl Step<'_, '_> {
    /// Gives the address of the first column.
    pub fn allocate_columns(&mut self, count: u64, site: Site) -> u64 {
        let units = &mut self.block.tensor_memory.units;
        let wanted = count as usize / UNIT;
        let is_valid = count.is_power_of_two() && (1..=units.len()).contains(&wanted);
        let is_free = |run: &[Vec<Cell>]| run.iter().all(Vec::is_empty);
        let Some(first) = is_valid.then(|| units.chunks(wanted).position(is_free)).flatten() else {
            let reason = if is_valid { "more than are free" } else { "no power of two from 32 to 512" };
            let what = format!("asks for {count} columns of tensor memory, which is {reason}");
            self.block.trap(self.loc(site), self.first_thread + self.active.lowest(), &what);
            return 0;
        };
        let unwritten = Mark::whole(site, Cause::Poison("nothing has written this tensor memory"));
        let cell = Cell { value: 0, mark: self.block.is_checked.then_some(unwritten), product: None };
        units[first * wanted..][..wanted].fill(vec![cell; ROWS * UNIT]);
        (first * wanted * UNIT) as u64
    }

    pub fn free_columns(&mut self, address: u64, count: u64, site: Site) {
        let [_, first] = place(address, 0, 0);
        for column in (first..first + (count as usize).min(COLUMNS)).step_by(UNIT) {
            if self.cell(Issuer { lane: self.active.lowest(), site }, [0, column]).is_some() {
                self.block.tensor_memory.units[column / UNIT].clear();
            }
        }
    }

    /// For a product, which follows the earlier ones in their pipeline.
    pub fn cell(&mut self, Issuer { lane, site }: Issuer, [row, column]: [usize; 2]) -> Option<&mut Cell> {
        let is_allocated =
            self.block.tensor_memory.units.get(column / UNIT).is_some_and(|unit| !unit.is_empty());
        if row < ROWS && is_allocated {
            return Some(&mut self.block.tensor_memory.units[column / UNIT][row * UNIT + column % UNIT]);
        }
        if self.block.is_checked {
            self.report(Check::Bounds, self.loc(site), lane, |who| {
                format!("out of bounds: {who} uses lane {row}, column {column} of tensor memory, which is not allocated")
            });
        }
        None
    }

    /// For a load or a store. A warp reaches only its quarter of the rows, and must know that products have ended.
    pub fn cell_of_thread(&mut self, issuer: Issuer, [row, column]: [usize; 2]) -> Option<&mut Cell> {
        let here = self.loc(issuer.site);
        let first_row = self.wave() % 4 * 32;
        if self.block.is_checked && !(first_row..first_row + 32).contains(&row) {
            self.report(Check::Bounds, here, issuer.lane, |who| {
                format!("out of bounds: {who} uses lane {row} of tensor memory, and its warp has the 32 from {first_row}")
            });
        }
        if let Some((product, site)) = self.cell(issuer, [row, column])?.product
            && let Some(races) = &self.block.races
            && !races.order.knows_end_of(product, self.first_thread + issuer.lane)
        {
            let there = self.loc(site);
            self.report_at(Check::Race.between(here, there), issuer.lane, 0, |who, _| {
                here.error(format_args!("data race: {who} uses lane {row}, column {column} of tensor memory"))
                    .note_at(there, "this product writes it, and no wait for its commit orders the two")
            });
        }
        self.cell(issuer, [row, column])
    }

    /// Makes the latest asynchronous op one that this thread's commits signal, and gives its number.
    pub fn track_product(&mut self, lane: usize) -> Option<usize> {
        let races = self.block.races.as_ref()?;
        Some(races.order.signal(self.block.tensor_memory.issued.entry(self.first_thread + lane).or_default()))
    }

    pub fn commit_products(&mut self, lane: usize, mbarrier: u64, site: Site) {
        let issued = self.block.tensor_memory.issued.get(&(self.first_thread + lane)).cloned();
        let change = Change { arrivals: 1, releases: true, signals: issued.as_ref(), ..Change::default() };
        self.change_mbarrier(lane, mbarrier, change, site);
    }
}
