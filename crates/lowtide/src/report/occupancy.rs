//! How many blocks of a kernel fit on one compute unit at once, and what keeps out the next.

use std::fmt;

use lowtide_targets::chips::{Chip, ComputeUnit, Pool};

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

pub struct Unit(ComputeUnit);

impl std::ops::Deref for Unit {
    type Target = ComputeUnit;
    fn deref(&self) -> &ComputeUnit {
        &self.0
    }
}

impl Unit {
    pub fn of_target(target: crate::Target) -> Self {
        Self::of(target.0)
    }

    pub(crate) fn of(chip: &Chip) -> Self {
        Self(chip.compute_unit())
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
