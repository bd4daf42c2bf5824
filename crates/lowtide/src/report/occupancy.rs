//! How many blocks of a kernel fit on one compute unit at once, and what keeps out the next.

use std::fmt;

use lowtide_targets::chips::{Chip, Vendor};

/// How full a kernel keeps one compute unit: an SM on NVIDIA, a CU on gfx9, and a WGP on later AMD chips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// The block size that this holds for: the kernel's own limit if it states one, else 256.
    pub threads: u32,
    /// The blocks that fit at once, with no dynamic workgroup memory.
    pub blocks: u32,
    /// The waves, or warps, of those blocks.
    pub waves: u32,
    /// The waves that the unit has room for.
    pub max_waves: u32,
    /// What keeps out one more block.
    pub limit: Limit,
}

/// A resource of a compute unit. It displays as in JSON, such as `workgroup memory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// The unit has no room for another block's waves, so no saving would help.
    Waves,
    /// The unit holds only so many blocks, so larger ones would help.
    Blocks,
    /// [`Registers::vector`](crate::Registers::vector).
    VectorRegisters,
    /// [`Registers::scalar`](crate::Registers::scalar).
    ScalarRegisters,
    /// [`KernelReport::workgroup_bytes`](crate::KernelReport::workgroup_bytes).
    WorkgroupMemory,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Waves => "waves",
            Self::Blocks => "blocks",
            Self::VectorRegisters => "vector registers",
            Self::ScalarRegisters => "scalar registers",
            Self::WorkgroupMemory => "workgroup memory",
        })
    }
}

/// What one block asks for.
#[derive(Clone, Copy)]
pub struct Demand {
    pub threads: u32,
    pub vector: u32,
    pub scalar: u32,
    pub workgroup_bytes: u32,
}

/// Something that is handed out in whole granules.
#[derive(Clone, Copy)]
struct Pool {
    size: u32,
    granule: u32,
}

impl Pool {
    fn fits(self, each: u32) -> u32 {
        self.size.checked_div(each.div_ceil(self.granule).saturating_mul(self.granule)).unwrap_or(u32::MAX)
    }
}

pub struct Unit {
    pub name: &'static str,
    /// The most vector registers that one thread can have.
    pub most_registers: u32,
    wave_size: u32,
    /// Each has its own registers and waves.
    simds: u32,
    waves: u32,
    blocks: u32,
    /// On AMD the limit on blocks is one on barriers, and a lone wave needs none.
    counts_lone_waves: bool,
    /// For each lane of a SIMD.
    vector: Pool,
    scalar: Option<Pool>,
    memory: Pool,
    /// What the driver keeps of the memory, for each block.
    reserved_bytes: u32,
}

impl Unit {
    pub fn of_target(target: crate::Target) -> Self {
        Self::of(target.0)
    }

    pub(crate) fn of(chip: &Chip) -> Self {
        match chip.vendor {
            Vendor::Amd => Self::amd(chip),
            Vendor::Nvidia => Self::nvidia(chip),
        }
    }

    fn amd(chip: &Chip) -> Self {
        let (waves_per_simd, registers, granule, most_registers) = match chip.version {
            ..9010 => (10, 256, 4, 256),
            9010..10000 => (8, 512, 8, 512),
            10000..10300 => (20, 1024, 8, 256),
            11000 | 11001 | 11501 | 12000..12500 => (16, 1536, 24, 256),
            12500.. => (16, 1024, 16, 1024),
            _ => (16, 1024, 16, 256),
        };
        let (is_gfx9, compute_units) =
            (chip.version < 10000, 1 + u32::from(matches!(chip.version, 10000..12500)));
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
        let (simds, is_ampere) = (if chip.version == 60 { 2 } else { 4 }, chip.version >= 80);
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

    pub fn occupancy(&self, Demand { threads, vector, scalar, workgroup_bytes }: Demand) -> Occupancy {
        let waves = threads.div_ceil(self.wave_size).max(1);
        let by_registers = |pool: Pool, each| pool.fits(each).saturating_mul(self.simds) / waves;
        let limits = [
            (Limit::Blocks, if waves > 1 || self.counts_lone_waves { self.blocks } else { u32::MAX }),
            (Limit::VectorRegisters, by_registers(self.vector, vector)),
            (Limit::ScalarRegisters, self.scalar.map_or(u32::MAX, |pool| by_registers(pool, scalar))),
            (Limit::WorkgroupMemory, self.memory.fits(workgroup_bytes.saturating_add(self.reserved_bytes))),
        ];
        let tighter = |least: (Limit, u32), next: (Limit, u32)| if next.1 < least.1 { next } else { least };
        let (limit, blocks) = limits.into_iter().fold((Limit::Waves, self.waves / waves), tighter);
        Occupancy { threads, blocks, waves: blocks * waves, max_waves: self.waves, limit }
    }
}

#[test]
fn each_resource_can_be_the_limit() {
    for (chip, threads, vector, scalar, workgroup_bytes, expected) in [
        ("sm_90", 256, 32, 0, 0, (8, Limit::Waves)),
        ("sm_90", 256, 33, 0, 0, (6, Limit::VectorRegisters)),
        ("sm_86", 32, 16, 0, 0, (16, Limit::Blocks)),
        ("sm_86", 128, 16, 0, 25 << 10, (3, Limit::WorkgroupMemory)),
        ("sm_80", 1024, 65, 0, 0, (0, Limit::VectorRegisters)),
        ("gfx906", 256, 8, 96, 0, (8, Limit::ScalarRegisters)),
        ("gfx942", 64, 8, 16, 0, (32, Limit::Waves)),
    ] {
        let found = Unit::of(Chip::named(chip).unwrap()).occupancy(Demand {
            threads,
            vector,
            scalar,
            workgroup_bytes,
        });
        assert_eq!((found.blocks, found.limit), expected, "{chip}");
    }
}
