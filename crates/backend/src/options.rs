//! What to compile for, and what to produce.

use std::path::PathBuf;

const MANY_BLOCKS: usize = 2000;

/// The member of each family whose library code runs on all the others.
const GENERIC_TARGETS: [(&str, &str); 6] = [
    ("gfx9-generic", "gfx900"),
    ("gfx9-4-generic", "gfx942"),
    ("gfx10-1-generic", "gfx1010"),
    ("gfx10-3-generic", "gfx1030"),
    ("gfx11-generic", "gfx1103"),
    ("gfx12-generic", "gfx1200"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// LLVM IR text, linked with the device libraries and optimised.
    Ir,
    /// The same as bitcode.
    Bitcode,
    /// AMD assembly, or PTX.
    Assembly,
    /// A relocatable object for [`link`](crate::link). AMD only.
    Object,
}

/// The accuracy that library maths may give up. By default it gives up none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Math {
    pub flush_denormals: bool,
    /// AMD only, like the rest.
    pub finite_only: bool,
    pub unsafe_math: bool,
    pub approximate_sqrt: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub triple: &'a str,
    /// A chip that LLVM knows.
    pub cpu: &'a str,
    /// LLVM's feature string, such as `+ptx80`.
    pub features: &'a str,
    /// 0 to 3.
    pub level: u8,
    /// The most basic blocks in one function.
    pub blocks: usize,
    /// The AMD code object version, times 100.
    pub abi_version: u32,
    pub math: Math,
    /// Bitcode files that are searched for definitions before the vendor's libraries.
    pub link: &'a [PathBuf],
    /// Leaves undefined symbols to a later link, where they would be an error.
    pub allow_undefined: bool,
    /// The position of this chunk in its module, which keeps private names apart in merged PTX.
    pub chunk: usize,
}

impl<'a> Options<'a> {
    pub fn new(triple: &'a str, cpu: &'a str, features: &'a str) -> Self {
        Self {
            triple,
            cpu,
            features,
            level: 3,
            blocks: 0,
            abi_version: 500,
            math: Math::default(),
            link: &[],
            allow_undefined: false,
            chunk: 0,
        }
    }

    /// The level of the code generator. Some of its passes take time in the square of a function's blocks:
    /// GVN at level 3, and on AMD the forming of memory clauses and strength reduction at level 2.
    pub(crate) fn machine_level(&self) -> u8 {
        let for_many_blocks = if self.is_amd() { 1 } else { 2 };
        self.level.min(if self.blocks > MANY_BLOCKS { for_many_blocks } else { 3 })
    }

    pub(crate) fn is_amd(&self) -> bool {
        self.triple.starts_with("amdgcn")
    }

    /// The number that ROCm's libraries know the chip by: 9010 for gfx90a.
    pub(crate) fn isa_version(&self) -> Option<u64> {
        let member = GENERIC_TARGETS
            .iter()
            .find(|generic| generic.0 == self.cpu)
            .map_or(self.cpu, |generic| generic.1);
        let digits = member.strip_prefix("gfx")?;
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let rest = u64::from_str_radix(rest, 16).ok()?;
        Some(major.parse::<u64>().ok()? * 1000 + rest / 16 * 100 + rest % 16)
    }

    pub(crate) fn has_wide_waves(&self) -> bool {
        self.cpu.starts_with("gfx9") || self.features.split(',').any(|feature| feature == "+wavefrontsize64")
    }

    /// The value of one of the constants that steer ROCm's libraries.
    pub(crate) fn control_constant(&self, name: &str) -> Option<u64> {
        Some(match name.strip_prefix("__oclc_")? {
            "ISA_version" => self.isa_version()?,
            "ABI_version" => self.abi_version.into(),
            "wavefrontsize64" => self.has_wide_waves().into(),
            "wavefrontsize_log2" => 5 + u64::from(self.has_wide_waves()),
            "daz_opt" => self.math.flush_denormals.into(),
            "finite_only_opt" => self.math.finite_only.into(),
            "unsafe_math_opt" => self.math.unsafe_math.into(),
            "correctly_rounded_sqrt32" => (!self.math.approximate_sqrt).into(),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn isa_versions_are_rocms() {
        for (cpu, version) in [
            ("gfx90a", 9010),
            ("gfx942", 9402),
            ("gfx1036", 10306),
            ("gfx1250", 12500),
            ("gfx11-generic", 11003),
        ] {
            assert_eq!(Options::new("", cpu, "").control_constant("__oclc_ISA_version"), Some(version));
        }
    }
}
