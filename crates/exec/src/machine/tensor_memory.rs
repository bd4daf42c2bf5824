//! Blackwell's tensor memory: 128 rows of 512 words for each block, allocated by the column.
//!
//! Every op on it is asynchronous. Products and copies follow each other in one pipeline, and so do the loads and stores
//! of one warp. Any other two need a wait, and something that orders their threads.

use rustc_hash::FxHashMap;

use super::Step;
use super::mbarrier::Change;
use super::proxy::Issuer;
use crate::checks::faults::Check;
use crate::checks::marks::{Cause, Mark};
use crate::memory::Space;
use crate::order::copies::CopyKind;
use crate::order::{Event, View};
use crate::program::{Lanes, Site};

pub const ROWS: usize = 128;
/// The rows that one warp reaches.
pub const QUARTER: usize = ROWS / 4;
const COLUMNS: usize = 512;
/// Columns are allocated in powers of two, from this many.
const UNIT: usize = 32;

#[derive(Clone, Copy, Default)]
pub struct Word {
    pub value: u32,
    pub mark: Option<Mark>,
}

/// An op that has used a cell.
#[derive(Clone, Copy, PartialEq)]
struct Use {
    /// Its number among the asynchronous ops.
    copy: u32,
    site: Site,
    thread: u16,
    rank: u8,
    kind: CopyKind,
}

#[derive(Clone, Copy)]
struct Cell {
    word: Word,
    write: Option<Use>,
    /// The latest since that write.
    read: Option<Use>,
}

#[derive(Default)]
struct Unit {
    /// Row by row. It is empty if the unit is free.
    cells: Vec<Cell>,
    /// The other block of a pair has allocated it for both, and this one has yet to ask.
    is_ahead: bool,
}

/// That of all the blocks of a cluster.
#[derive(Default)]
pub struct TensorMemory {
    /// By rank.
    units: Vec<[Unit; COLUMNS / UNIT]>,
    /// For each thread, the ends of the products that it has issued.
    issued: FxHashMap<usize, View>,
}

/// The op that is being done.
pub struct TensorOp {
    pub issuer: Issuer,
    /// The block whose tensor memory it is using.
    pub rank: usize,
    /// `None` if races are not looked for.
    own: Option<Use>,
    /// The write and the read that it was last compared with. Neighbouring cells mostly have the same.
    compared: [Option<Use>; 2],
}

/// An address has the row in its upper half, and the column in its lower.
pub fn place(address: u64, row: usize, column: usize) -> [usize; 2] {
    [(address >> 16 & 0xFFFF) as usize + row, (address & 0xFFFF) as usize + column]
}

impl TensorMemory {
    #[inline]
    fn cell(&mut self, rank: usize, [row, column]: [usize; 2]) -> Option<&mut Cell> {
        self.units.get_mut(rank)?.get_mut(column / UNIT)?.cells.get_mut(row * UNIT + column % UNIT)
    }
}

impl Step<'_, '_> {
    /// Gives the address of the first column, which is the same in all of `ranks`.
    pub fn allocate_columns(&mut self, issuer: Issuer, count: u64, ranks: Lanes) -> u64 {
        let own = self.block.rank;
        let units = &mut self.block.tensor_memory.units;
        units.resize_with(self.block.grid.ranks as usize, Default::default);
        let wanted = count as usize / UNIT;
        let is_valid = count.is_power_of_two() && (1..=COLUMNS / UNIT).contains(&wanted);
        let is_free = |run: &[Unit]| run.iter().all(|unit| unit.cells.is_empty() || unit.is_ahead);
        let Some(first) = is_valid.then(|| units[own].chunks(wanted).position(is_free)).flatten() else {
            let reason = if is_valid { "more than are free" } else { "no power of two from 32 to 512" };
            self.trap(issuer, &format!("asks for {count} columns of tensor memory, which is {reason}"));
            return 0;
        };
        let unwritten = Mark::whole(issuer.site, Cause::Poison("nothing has written this tensor memory"));
        let word = Word { value: 0, mark: self.block.is_checked.then_some(unwritten) };
        for rank in ranks {
            for unit in &mut units[rank][first * wanted..][..wanted] {
                unit.is_ahead = rank != own && (unit.is_ahead || unit.cells.is_empty());
                unit.cells.resize(ROWS * UNIT, Cell { word, write: None, read: None });
            }
        }
        (first * wanted * UNIT) as u64
    }

    pub fn free_columns(&mut self, issuer: Issuer, address: u64, count: u64) {
        let rank = self.block.rank;
        let [_, first] = place(address, 0, 0);
        for column in (first..first + (count as usize).min(COLUMNS)).step_by(UNIT) {
            match self.block.tensor_memory.cell(rank, [0, column]) {
                Some(_) => self.block.tensor_memory.units[rank][column / UNIT].cells.clear(),
                None => self.report_unallocated(issuer, [0, column]),
            }
        }
    }

    /// The kind of a product or a copy is `Signalled`, and its thread's later commits signal its end.
    pub fn issue_tensor_op(&mut self, lanes: Lanes, kind: CopyKind, site: Site) -> TensorOp {
        let issuer = self.issue(lanes, kind, site);
        let rank = self.block.rank;
        let in_cluster = self.thread_in_cluster(issuer.lane);
        let own = self.block.races.as_ref().map(|races| {
            if kind == CopyKind::Signalled {
                races.order.signal(self.block.tensor_memory.issued.entry(in_cluster).or_default());
            }
            let copy = races.order.copies.all.len() as u32 - 1;
            Use { copy, site, thread: (self.first_thread + issuer.lane) as u16, rank: rank as u8, kind }
        });
        TensorOp { issuer, rank, own, compared: [None; 2] }
    }

    pub fn commit_products(&mut self, lane: usize, mbarrier: u64, site: Site) {
        let issued = self.block.tensor_memory.issued.get(&self.thread_in_cluster(lane)).cloned();
        let change = Change { arrivals: 1, releases: true, signals: issued.as_ref(), ..Change::default() };
        self.change_mbarrier(lane, mbarrier, change, site);
    }

    /// For a load or a store. The chip takes the quarter from the warp, so a program may leave it out of the address.
    #[inline]
    pub fn in_own_quarter(&mut self, issuer: Issuer, [row, column]: [usize; 2]) -> [usize; 2] {
        let first = self.first_thread % ROWS;
        if row >= QUARTER && !(first..first + QUARTER).contains(&row) && self.block.is_checked {
            self.report(Check::Bounds, self.loc(issuer.site), issuer.lane, |who| {
                format!("out of bounds: {who} uses lane {row} of tensor memory, and its warp has the 32 from {first}")
            });
        }
        [first + row % QUARTER, column]
    }

    #[inline]
    pub fn read_word(&mut self, op: &mut TensorOp, place: [usize; 2]) -> Word {
        let Some(cell) = self.block.tensor_memory.cell(op.rank, place) else {
            self.report_unallocated(op.issuer, place);
            return Word::default();
        };
        // A product says nothing of the loads before it, and a later store must follow those too.
        if cell.read.is_none_or(|read| read.kind == CopyKind::Signalled) || op.is_by_warp() {
            cell.read = op.own;
        }
        let Cell { word, write, .. } = *cell;
        self.compare(op, write, true, place);
        word
    }

    #[inline]
    pub fn write_word(&mut self, op: &mut TensorOp, place: [usize; 2], word: Word) {
        let Some(cell) = self.block.tensor_memory.cell(op.rank, place) else {
            return self.report_unallocated(op.issuer, place);
        };
        let Cell { write, read, .. } = std::mem::replace(cell, Cell { word, write: op.own, read: None });
        self.compare(op, write, true, place);
        self.compare(op, read, false, place);
    }

    #[inline]
    fn compare(&mut self, op: &mut TensorOp, earlier: Option<Use>, is_write: bool, place: [usize; 2]) {
        if let Some((earlier, later)) = earlier.zip(op.own)
            && op.compared[usize::from(is_write)].replace(earlier) != Some(earlier)
            && let Some(missing) = self.missing_between(earlier, later)
        {
            let [row, column] = place;
            let [here, there] = [later, earlier].map(|own| self.loc(own.site));
            let other = self.block.grid.thread_name(self.block_of(earlier), earlier.thread.into());
            let verb = if is_write { "writes" } else { "reads" };
            self.report_at(Check::Race.between(here, there), op.issuer.lane, 0, |who, _| {
                here.error(format_args!("data race: {who} uses lane {row}, column {column} of tensor memory"))
                    .note_at(there, format_args!("{other} {verb} it here, and no {missing} orders the two"))
            });
        }
    }

    fn block_of(&self, own: Use) -> u64 {
        self.block.index - self.block.rank as u64 + u64::from(own.rank)
    }

    /// What it would take to order two ops, unless they are ordered.
    fn missing_between(&self, earlier: Use, later: Use) -> Option<&'static str> {
        let order = &self.block.races.as_ref()?.order;
        let [thread, later_thread] = [earlier, later].map(|own| usize::from(own.thread));
        if earlier.kind == CopyKind::Signalled {
            let is_ordered =
                later.kind == earlier.kind || order.knows_end_of(earlier.copy as usize, later_thread);
            return (!is_ordered).then_some("wait for its commit");
        }
        if later.kind != CopyKind::Signalled && order.wave_of(thread) == order.wave_of(later_thread) {
            return None;
        }
        let copy = &order.copies.all[earlier.copy as usize];
        if !copy.pending.is_empty() {
            return Some(earlier.kind.wait());
        }
        let end =
            Event { block: self.block_of(earlier), thread, time: copy.done_at, space: Space::Workgroup };
        (!order.precedes(end, later_thread, false)).then_some("barrier or mbarrier after its wait")
    }

    #[cold]
    fn report_unallocated(&mut self, Issuer { lane, site }: Issuer, [row, column]: [usize; 2]) {
        if self.block.is_checked {
            self.report(Check::Bounds, self.loc(site), lane, |who| {
                format!("out of bounds: {who} uses lane {row}, column {column} of tensor memory, which is not allocated")
            });
        }
    }
}

impl TensorOp {
    fn is_by_warp(&self) -> bool {
        self.own.is_some_and(|own| own.kind != CopyKind::Signalled)
    }
}
