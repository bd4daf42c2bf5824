//! What one compute unit has to share among the blocks that it runs.

use super::{Chip, Vendor};

/// Something that is handed out in whole granules.
#[derive(Clone, Copy)]
pub struct Pool {
    pub size: u32,
    pub granule: u32,
}

impl Pool {
    pub fn fits(self, each: u32) -> u32 {
        self.size.checked_div(each.div_ceil(self.granule).saturating_mul(self.granule)).unwrap_or(u32::MAX)
    }
}

/// An SM on NVIDIA, a CU on gfx9, and a WGP on later AMD chips.
pub struct ComputeUnit {
    pub name: &'static str,
    /// The most vector registers that one thread can have.
    pub most_registers: u32,
    pub wave_size: u32,
    /// Each has its own registers and waves.
    pub simds: u32,
    pub waves: u32,
    pub blocks: u32,
    /// On AMD the limit on blocks is one on barriers, and a lone wave needs none.
    pub counts_lone_waves: bool,
    /// For each lane of a SIMD.
    pub vector: Pool,
    pub scalar: Option<Pool>,
    pub memory: Pool,
    /// What the driver keeps of the memory, for each block.
    pub reserved_bytes: u32,
}

impl Chip {
    pub fn compute_unit(&self) -> ComputeUnit {
        match self.vendor {
            Vendor::Amd => ComputeUnit::amd(self),
            Vendor::Nvidia => ComputeUnit::nvidia(self),
        }
    }
}

impl ComputeUnit {
    fn amd(chip: &Chip) -> Self {
        let (waves_per_simd, registers, granule, most_registers) = match chip.version {
            ..9010 => (10, 256, 4, 256),
            9010..10000 => (8, 512, 8, 512),
            10000..10300 => (20, 1024, 8, 256),
            11000 | 11001 | 11501 | 12000..12500 => (16, 1536, 24, 256),
            12500.. => (16, 1024, 16, 1024),
            _ => (16, 1024, 16, 256),
        };
        let is_gfx9 = chip.version < 10000;
        let compute_units = 1 + u32::from(matches!(chip.version, 10000..12500));
        let memory_granule = match chip.version {
            9500 => 1280,
            12500.. => 2048,
            _ => 512,
        };
        Self {
            name: if is_gfx9 { "CU" } else { "WGP" },
            most_registers,
            wave_size: chip.wave_size,
            simds: 4,
            waves: 4 * waves_per_simd,
            blocks: 16 * compute_units,
            counts_lone_waves: false,
            vector: Pool { size: registers, granule },
            scalar: is_gfx9.then_some(Pool { size: 800, granule: 1 }),
            memory: Pool { size: chip.workgroup_memory * compute_units, granule: memory_granule },
            reserved_bytes: 0,
        }
    }

    /// With all of the cache that can be given to shared memory.
    fn nvidia(chip: &Chip) -> Self {
        let (waves, blocks, kibibytes) = match chip.version {
            52 | 61 | 70 | 72 => (64, 32, 96),
            ..70 => (64, 32, 64),
            75 => (32, 16, 64),
            80 => (64, 32, 164),
            86 | 88 => (48, 16, 100),
            87 => (48, 16, 164),
            90 | 100 | 103 => (64, 32, 228),
            101 | 110 => (48, 24, 228),
            _ => (48, 24, 100),
        };
        let simds = if chip.version == 60 { 2 } else { 4 };
        let is_ampere = chip.version >= 80;
        Self {
            name: "SM",
            most_registers: 255,
            wave_size: chip.wave_size,
            simds,
            waves,
            blocks,
            counts_lone_waves: true,
            vector: Pool { size: 65536 / chip.wave_size / simds, granule: 8 },
            scalar: None,
            memory: Pool { size: kibibytes * 1024, granule: if is_ampere { 128 } else { 256 } },
            reserved_bytes: if is_ampere { 1024 } else { 0 },
        }
    }
}
