//! How a chip serves the addresses of one wave: in transactions of global memory, and from the banks of workgroup memory.

use super::{Chip, Vendor};

pub const BANK_BYTES: u32 = 4;
/// The most that one instruction moves for a lane.
pub const WIDEST_ACCESS: u32 = 16;

impl Chip {
    /// A sector on NVIDIA, and a line of the first vector cache on AMD.
    pub fn transaction_bytes(&self) -> u32 {
        match (self.vendor, self.version) {
            (Vendor::Nvidia, _) => 32,
            (Vendor::Amd, ..9400) => 64,
            (Vendor::Amd, _) => 128,
        }
    }

    pub fn banks(&self) -> u32 {
        if self.vendor == Vendor::Amd && matches!(self.version, 9500 | 12500..) { 64 } else { 32 }
    }

    /// A wave is served in phases, each of as many lanes as fill the banks once. Only the lanes of one phase can conflict.
    pub fn bank_phase(&self, lane: u32, bytes: u32, is_write: bool) -> u32 {
        let width = bytes.next_power_of_two().max(BANK_BYTES);
        let is_wide_read = self.vendor == Vendor::Amd && width == WIDEST_ACCESS && !is_write;
        match self.version {
            // Before gfx12, these take their lanes in fours from both halves of each 32.
            9500 if is_wide_read => lane / 32 * 2 + (lane / 4 % 8).count_ones() % 2,
            ..12000 if is_wide_read => lane / 32 * 4 + ((lane / 4 % 4) ^ (lane / 16 % 2)),
            _ => lane * width / (self.banks() * BANK_BYTES),
        }
    }
}

#[test]
fn a_phase_has_the_lanes_that_amd_lists() {
    let with_lane_4 = |chip: &str, bytes, is_write| {
        let chip = Chip::named(chip).unwrap();
        let phase = |lane| chip.bank_phase(lane, bytes, is_write);
        (0..chip.wave_size).filter(|&lane| phase(lane) == phase(4)).collect::<Vec<_>>()
    };
    assert_eq!(with_lane_4("gfx942", 16, false), [4, 5, 6, 7, 16, 17, 18, 19]);
    assert_eq!(with_lane_4("gfx1100", 16, false), [4, 5, 6, 7, 16, 17, 18, 19]);
    assert_eq!(with_lane_4("gfx950", 16, false), (4..12).chain(16..20).chain(28..32).collect::<Vec<_>>());
    for (chip, bytes, is_write, lanes) in [
        ("gfx942", 16, true, 8),
        ("gfx942", 2, false, 32),
        ("gfx950", 4, false, 64),
        ("gfx950", 8, false, 32),
        ("gfx1201", 16, false, 8),
        ("sm_90", 8, false, 16),
    ] {
        assert_eq!(with_lane_4(chip, bytes, is_write), (0..lanes).collect::<Vec<_>>(), "{chip}");
    }
}
