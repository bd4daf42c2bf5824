//! Where a kernel's variables lie in workgroup memory.

use lowtide_ir::Loc;
use lowtide_targets::chips::{Chip, Features};

use super::{Buffer, Identity, Space, index_of, offset_of};
use crate::program::{ANY_VARIABLE, DYNAMIC_VARIABLE, Program};

/// From sm_80 on, the system has the first bytes of a block's shared memory.
const RESERVED_BYTES: u64 = 1024;
/// The bytes after which the widest swizzle repeats.
const SWIZZLE_PERIOD: u64 = 1024;

pub struct Window {
    pub start: u64,
    pub end: u64,
    identity: Identity,
}

pub struct Layout {
    /// One for each variable of the program. That of a variable which the kernel does not use is empty.
    pub(super) windows: Vec<Window>,
    /// Without padding.
    pub static_bytes: u64,
}

impl Layout {
    /// The most aligned variables come first, and the dynamic memory last.
    pub fn new(program: &Program, kernel: usize, dynamic_bytes: u64, chip: &Chip) -> Self {
        let variables = &program.workgroup_variables;
        let is_used = program.variables_used_by(kernel);
        let mut order: Vec<_> = (ANY_VARIABLE + 1..variables.len()).filter(|&index| is_used[index]).collect();
        // Programs that run on the chip leave out the alignment of a tile for TMA, so it gets what costs no padding.
        let has_tiles = chip.has(Features::SM_90);
        let natural = |size: u64| if has_tiles { 1 << (size | SWIZZLE_PERIOD).trailing_zeros() } else { 1 };
        order.sort_by_key(|&index| {
            std::cmp::Reverse(variables[index].alignment.max(natural(variables[index].size)))
        });
        let static_bytes = order.iter().fold(0, |sum: u64, &index| sum.saturating_add(variables[index].size));

        let first = if chip.has(Features::SM_80) { RESERVED_BYTES } else { 0 };
        let empty = |loc: Loc| Window { start: first, end: first, identity: Identity::new(loc) };
        let mut windows: Vec<_> = variables.iter().map(|variable| empty(variable.loc)).collect();
        let mut end = first;
        for index in order.into_iter().chain([DYNAMIC_VARIABLE]) {
            let size = if index == DYNAMIC_VARIABLE { dynamic_bytes } else { variables[index].size };
            let least = if index == DYNAMIC_VARIABLE && has_tiles { SWIZZLE_PERIOD } else { 1 };
            let alignment = if size > 0 { variables[index].alignment.max(least) } else { 1 };
            windows[index].start = end.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
            end = windows[index].start.saturating_add(size);
            windows[index].end = end;
        }
        windows[ANY_VARIABLE].end = end;
        Self { windows, static_bytes }
    }

    /// The offsets that the variables take between them.
    pub fn extent(&self) -> std::ops::Range<u64> {
        self.windows[ANY_VARIABLE].start..self.windows[ANY_VARIABLE].end
    }

    pub fn address_of(&self, variable: usize) -> u64 {
        Space::Workgroup.start(variable) + self.windows[variable].start
    }

    pub(super) fn buffer(&self, address: u64) -> Option<Buffer<'_>> {
        let offset = offset_of(address);
        let holds = |&index: &usize| {
            index != ANY_VARIABLE
                && (self.windows[index].start..self.windows[index].end).contains(&(offset as u64))
        };
        let index = match index_of(address) {
            ANY_VARIABLE => (0..self.windows.len()).find(holds).unwrap_or(ANY_VARIABLE),
            index => index,
        };
        let Window { start, end, identity } = self.windows.get(index)?;
        let buffer = Buffer::new(identity, end - start, offset - *start as i64);
        Some(Buffer { is_dynamic: index == DYNAMIC_VARIABLE, ..buffer })
    }
}
