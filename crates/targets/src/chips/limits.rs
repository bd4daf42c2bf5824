//! The largest launch that a chip takes.

use super::{Chip, Features, Vendor};

/// The most threads in a block, on every chip of both vendors.
pub const MOST_THREADS: i64 = 1024;

impl Vendor {
    /// The most threads that a block can have along each axis.
    pub const fn most_threads(self) -> [i64; 3] {
        match self {
            Self::Amd => [MOST_THREADS; 3],
            Self::Nvidia => [MOST_THREADS, MOST_THREADS, 64],
        }
    }

    /// The most blocks that a grid can have along each axis. See also [`Chip::most_grid_threads`].
    pub const fn most_blocks(self) -> [i64; 3] {
        match self {
            Self::Amd => [u32::MAX as i64; 3],
            Self::Nvidia => [i32::MAX as i64, 65535, 65535],
        }
    }

    /// The most lanes that a wave has on any of its chips.
    pub const fn most_lanes(self) -> u32 {
        match self {
            Self::Amd => 64,
            Self::Nvidia => 32,
        }
    }
}

impl Chip {
    /// The most threads that a grid can have along an axis, if that is fewer than its blocks allow.
    pub fn most_grid_threads(&self) -> Option<i64> {
        // A dispatch packet counts threads, in 32 bits. One that launches clusters does not.
        (self.vendor == Vendor::Amd && !self.has(Features::GFX1250)).then_some(u32::MAX.into())
    }

    /// The most bytes of parameters that an NVIDIA kernel can take, given its PTX version times ten.
    pub fn most_parameter_bytes(&self, ptx_version: u32) -> u64 {
        if ptx_version >= 81 && self.version >= 70 { 32764 } else { 4352 }
    }
}

#[test]
fn a_launch_gets_what_the_driver_leaves_of_a_units_memory() {
    let chips = ["sm_61", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90", "sm_120", "gfx1100", "gfx950"];
    let kibibytes = chips.map(|name| Chip::named(name).unwrap().workgroup_memory_at_launch() / 1024);
    assert_eq!(kibibytes, [48, 96, 64, 163, 99, 227, 99, 64, 160]);
}
