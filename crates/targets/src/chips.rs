//! The chips we compile for, and what each of them can do.

mod compute_unit;
mod features;
mod limits;
mod memory_paths;
mod table;

use std::fmt;

pub use compute_unit::{ComputeUnit, Pool};
pub use features::Features;
pub use limits::MOST_THREADS;
pub use memory_paths::{BANK_BYTES, WIDEST_ACCESS};
pub use table::CHIPS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vendor {
    Amd,
    Nvidia,
}

impl Vendor {
    pub const fn triple(self) -> &'static str {
        match self {
            Self::Amd => "amdgcn-amd-amdhsa",
            Self::Nvidia => "nvptx64-nvidia-cuda",
        }
    }

    /// Whether LLVM knows an entry of a feature string, such as `+xnack`. The back end itself sees to PTX after 9.0.
    pub fn has_llvm_feature(self, entry: &str) -> bool {
        const PTX_VERSIONS: &str = "32 40 41 42 43 50 60 61 62 63 64 65 70 71 72 73 74 75 76 77 78 80 81 82 83 84 85 86 87 88 90 \
             91 92 93 94";
        let name = entry.trim_start_matches(['+', '-']).to_ascii_lowercase();
        let lists = |list: &str, name: &str| list.split_ascii_whitespace().any(|listed| listed == name);
        match (self, name.strip_prefix("ptx")) {
            (Self::Amd, _) => lists(include_str!("amd_features.txt"), &name),
            (Self::Nvidia, Some(version)) => lists(PTX_VERSIONS, version),
            (Self::Nvidia, None) => Chip::named(&name).is_some_and(|chip| chip.vendor == self),
        }
    }

    pub const fn data_layout(self) -> &'static str {
        match self {
            Self::Amd => {
                "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
                 p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-\
                 v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
            }
            Self::Nvidia => "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64",
        }
    }
}

impl fmt::Display for Vendor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Amd => "AMD",
            Self::Nvidia => "NVIDIA",
        })
    }
}

/// The last version that LLVM 22 can write by itself, times ten.
pub const LATEST_PTX: u32 = 90;

const LATER_PTX: [(Features, u32); 6] = [
    (Features::PTX_81, 81),
    (Features::PTX_83, 83),
    (Features::PTX_85, 85),
    (Features::PTX_86, 86),
    (Features::PTX_87, 87),
    (Features::PTX_88, 88),
];

#[derive(Debug, PartialEq, Eq)]
pub struct Chip {
    pub name: &'static str,
    pub vendor: Vendor,
    /// Lanes in a wave, or warp.
    pub wave_size: u32,
    /// The most bytes of workgroup memory that a kernel may declare statically.
    pub workgroup_memory: u32,
    /// AMD's `major * 1000 + minor * 100 + stepping` (9010 for gfx90a), or NVIDIA's SM number. A chip that
    /// repeats an earlier one has that one's, and a generic target has that of its weakest member.
    pub version: u32,
    /// The PTX version to emit, times ten. Zero for AMD.
    pub ptx_version: u32,
    pub features: Features,
}

impl Chip {
    pub fn named(name: &str) -> Option<&'static Chip> {
        CHIPS.iter().find(|chip| chip.name == name)
    }

    /// Reads a chip as ROCm's tools write it, such as `amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-`.
    pub fn parse(text: &str) -> Result<(&'static Chip, Modes), String> {
        let mut parts = text.strip_prefix("amdgcn-amd-amdhsa--").unwrap_or(text).split(':');
        let name = parts.next().unwrap_or_default();
        let Some(chip) = Self::named(name) else {
            let hint =
                Self::respelt(name).map(|chip| format!("did you mean '{}'? ", chip.name)).unwrap_or_default();
            return Err(format!(
                "there is no chip '{}'; {hint}`lowtide list targets` shows them all",
                name.escape_debug()
            ));
        };
        let mut modes = Modes::default();
        for part in parts {
            let (mode, name, needed) = match part.strip_suffix(['+', '-']) {
                Some(name @ "sramecc") => (&mut modes.sramecc, name, Features::SRAMECC),
                Some(name @ "xnack") => (&mut modes.xnack, name, Features::XNACK),
                _ => {
                    return Err(format!(
                        "'{}' after a chip is not sramecc or xnack, with + or -",
                        part.escape_debug()
                    ));
                }
            };
            if !chip.has(needed) {
                return Err(format!("{} has no setting for {name}", chip.name));
            }
            if mode.replace(part.ends_with('+')).is_some() {
                return Err(format!("{name} is given twice after {}", chip.name));
            }
        }
        Ok((chip, modes))
    }

    /// The same chip in another spelling. A near number is no guess: gfx940's code does not run on gfx942.
    fn respelt(name: &str) -> Option<&'static Chip> {
        let plain = |name: &str| {
            let letters: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
            letters.to_ascii_lowercase().replace("compute", "sm")
        };
        CHIPS.iter().find(|chip| plain(chip.name) == plain(name))
    }

    /// Whether it stands for a family of AMD chips, all of which run its code.
    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// The version of AMD code objects, times 100, unless another is asked for. ROCm 6.1 and older load none above 5.
    pub fn code_object_version(&self) -> u32 {
        if self.is_generic() { 600 } else { 500 }
    }

    pub const fn has(&self, needed: Features) -> bool {
        self.features.contains(needed)
    }

    /// The most bytes of workgroup memory that a block may have, static and dynamic together.
    pub fn workgroup_memory_at_launch(&self) -> u32 {
        if self.vendor == Vendor::Amd || self.version < 70 {
            return self.workgroup_memory;
        }
        let unit = self.compute_unit();
        unit.memory.size - unit.reserved_bytes
    }

    /// Whether some lanes of a wave can go on while the others wait for them in a loop.
    pub fn schedules_lanes_apart(&self) -> bool {
        self.vendor == Vendor::Nvidia && self.version >= 70
    }

    /// The compute units, or multiprocessors, of the largest GPU of its generation.
    pub fn most_compute_units(&self) -> usize {
        match (self.vendor, self.version) {
            (Vendor::Amd, ..9008) => 64,
            (Vendor::Amd, 9008..9400) => 120,
            (Vendor::Amd, 9400..9500) => 304,
            (Vendor::Amd, 9500..10000 | 12500..) => 256,
            (Vendor::Amd, _) => 96,
            (Vendor::Nvidia, ..80) => 84,
            (Vendor::Nvidia, 80..89) => 108,
            (Vendor::Nvidia, 89) => 142,
            (Vendor::Nvidia, 90) => 132,
            (Vendor::Nvidia, ..120) => 160,
            (Vendor::Nvidia, _) => 188,
        }
    }

    /// Whether an access can acquire or release by itself, with no fence beside it.
    pub fn has_ordered_accesses(&self) -> bool {
        self.vendor == Vendor::Amd || self.version >= 70
    }

    /// Whether an atomic update can have another scope than the device.
    pub fn has_scoped_atomics(&self) -> bool {
        self.vendor == Vendor::Amd || self.version >= 60
    }

    /// Whether blocks can be launched in clusters.
    pub fn has_clusters(&self) -> bool {
        self.has(Features::SM_90) || self.has(Features::GFX1250)
    }

    /// The chips that have all of `needed`.
    pub fn having(needed: Features) -> impl Iterator<Item = &'static Chip> {
        CHIPS.iter().filter(move |chip| chip.has(needed))
    }

    /// The lowest PTX version that serves a module whose ops need `used` between them.
    pub fn ptx_version_for(&self, used: Features) -> u32 {
        let later = LATER_PTX.iter().filter(|(flag, _)| used.contains(*flag));
        later.fold(self.ptx_version, |version, (_, needed)| version.max(*needed))
    }

    /// LLVM's feature string for a module whose ops need `used` between them, and whose assembly needs `ptx_version`.
    pub fn llvm_features(&self, used: Features, ptx_version: u32) -> String {
        match self.vendor {
            Vendor::Amd => format!("+wavefrontsize{}", self.wave_size),
            Vendor::Nvidia => format!("+ptx{}", self.ptx_version_for(used).max(ptx_version)),
        }
    }
}

/// The settings of an AMD GPU that code is compiled for. Code for neither setting runs under both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Modes {
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

impl Modes {
    fn chosen(self) -> impl Iterator<Item = (&'static str, char)> {
        let modes = [("sramecc", self.sramecc), ("xnack", self.xnack)];
        modes.into_iter().filter_map(|(name, is_on)| Some((name, if is_on? { '+' } else { '-' })))
    }

    pub fn llvm_features(self) -> String {
        self.chosen().map(|(name, sign)| format!("{sign}{name}")).collect::<Vec<_>>().join(",")
    }
}

/// As they follow the name of a chip.
impl fmt::Display for Modes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.chosen().try_for_each(|(name, sign)| write!(f, ":{name}{sign}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_names_only_the_same_chip() {
        let hint = |typed| Chip::respelt(typed).map(|chip| chip.name);
        for (typed, meant) in [
            ("sm90", "sm_90"),
            ("GFX90A", "gfx90a"),
            ("compute_90a", "sm_90a"),
            ("gfx11_generic", "gfx11-generic"),
        ] {
            assert_eq!(hint(typed), Some(meant));
        }
        assert_eq!(["gfx940", "gfx9420", "sm_91", "gfx803"].map(hint), [None; 4]);
    }

    #[test]
    fn modes_follow_a_chip_that_has_them() {
        let read = |text| {
            Chip::parse(text).map(|(chip, modes)| format!("{}{modes} {}", chip.name, modes.llvm_features()))
        };
        assert_eq!(
            read("amdgcn-amd-amdhsa--gfx942:xnack-:sramecc+").unwrap(),
            "gfx942:sramecc+:xnack- +sramecc,-xnack"
        );
        assert_eq!(read("gfx1100:xnack-").unwrap_err(), "gfx1100 has no setting for xnack");
        assert!(
            ["gfx942:xnack", "gfx942:", "gfx942:xnack+:xnack-", "sm_90:xnack+"]
                .iter()
                .all(|text| read(text).is_err())
        );
    }

    #[test]
    fn no_two_features_share_a_bit() {
        assert_eq!(Features::all().bits().count_ones() as usize, <Features as bitflags::Flags>::FLAGS.len());
    }

    #[test]
    fn features_follow_the_generations() {
        let names = |needed| Chip::having(needed).map(|chip| chip.name).collect::<Vec<_>>();
        assert_eq!(names(Features::MAI), ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx9-4-generic"]);
        assert_eq!(names(Features::SM_90A), ["sm_90a"]);
        assert!(names(Features::AMD | Features::PTX_88).is_empty());
    }

    #[test]
    fn a_late_instruction_raises_the_ptx_version() {
        let hopper = Chip::named("sm_90").unwrap();
        assert_eq!(hopper.llvm_features(Features::SM_90, 0), "+ptx80");
        assert_eq!(hopper.llvm_features(Features::PTX_83 | Features::PTX_86, 84), "+ptx86");
    }
}
