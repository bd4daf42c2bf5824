//! The chips we compile for, and what each of them can do.

use bitflags::bitflags;
use std::fmt;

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

bitflags! {
    /// What a chip offers. An op lists what it needs, and runs on the chips that have all of it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Features: u64 {
        const AMD = 1 << 0;
        const NVIDIA = 1 << 1;

        /// gfx900 to gfx950, and none of the later parts.
        const GFX9_ONLY = 1 << 2;
        /// Anything before gfx11.
        const BEFORE_GFX11 = 1 << 3;
        /// Anything before gfx12.
        const BEFORE_GFX12 = 1 << 4;
        /// gfx10 and later; likewise the next two.
        const GFX10 = 1 << 5;
        const GFX11 = 1 << 6;
        const GFX12 = 1 << 7;
        const GFX1250 = 1 << 8;
        /// Matrix cores of the first generation (LLVM's `mai-insts`): gfx908 and its successors.
        const MAI = 1 << 9;
        /// The MFMA shapes that gfx942 dropped: the first bf16 ones and two of the i8 ones.
        const MAI_BEFORE_GFX942 = 1 << 10;
        /// gfx90a and its successors; likewise the next two.
        const GFX90A = 1 << 11;
        const GFX942 = 1 << 12;
        const GFX950 = 1 << 13;
        /// The xf32 MFMA shapes, which only gfx942 has.
        const XF32 = 1 << 14;
        /// The 16x16x16 WMMA shapes: gfx11, gfx1200 and gfx1201.
        const WMMA = 1 << 15;
        /// WMMA as gfx1200 and gfx1201 have it: halved operands, fp8 and sparse shapes.
        const WMMA_GFX12 = 1 << 16;
        /// Conversions from and to 8-bit floats.
        const FP8 = 1 << 17;
        /// `permlane16.swap`: gfx950 and gfx1250.
        const PERMLANE16_SWAP = 1 << 18;
        /// Atomic updates of floats through a buffer descriptor.
        const BUFFER_ADD_F16 = 1 << 19;
        const BUFFER_ADD_BF16 = 1 << 20;
        const BUFFER_ADD_F32 = 1 << 21;
        const BUFFER_ADD_F64 = 1 << 22;
        const BUFFER_MAX_F64 = 1 << 23;
        const BEFORE_GFX1250 = 1 << 24;
        /// Dot products of f16 and of 8- and 4-bit integers; then of 16-bit integers; then of bf16.
        const DOT = 1 << 29;
        const DOT_I16 = 1 << 27;
        const DOT_BF16 = 1 << 28;
        /// The DPP control that gives a row one of its lanes: `row_newbcast` from gfx90a, `row_share` from gfx10.
        const DPP_ROW_SHARE = 1 << 30;

        /// That compute capability or a later one; likewise up to `SM_120`.
        const SM_72 = 1 << 32;
        const SM_75 = 1 << 33;
        const SM_80 = 1 << 34;
        const SM_89 = 1 << 35;
        const SM_90 = 1 << 36;
        const SM_100 = 1 << 37;
        const SM_120 = 1 << 38;
        /// wgmma, which only sm_90a has.
        const SM_90A = 1 << 39;
        /// tcgen05: the `a` and `f` variants of sm_100 to sm_110.
        const SM_100A = 1 << 40;
        /// The `a` and `f` variants of sm_120 and sm_121.
        const SM_120A = 1 << 41;
        /// Any `a` or `f` variant from sm_90a on.
        const ANY_90A = 1 << 42;
        /// Any `a` or `f` variant from sm_100a on.
        const ANY_100A = 1 << 43;
        /// The `a` variants from sm_100a on, and not the `f` ones.
        const ONLY_100A = 1 << 44;
        /// `tcgen05.ld.red`: every chip with tcgen05 but sm_100's.
        const TENSOR_REDUCE = 1 << 45;
        /// Swizzles of 96 bytes, which only sm_103a has.
        const SM_103A = 1 << 46;

        /// AMD's MFMA shapes for 8-bit floats, which gfx9-4-generic lacks.
        const FP8_MFMA = 1 << 53;
        /// AMD's two [`Modes`].
        const SRAMECC = 1 << 54;
        const XNACK = 1 << 55;

        /// An instruction that came with that PTX version, after the first chip that runs it. Every
        /// NVIDIA chip has these; see [`Chip::ptx_version_for`].
        const PTX_81 = 1 << 56;
        const PTX_83 = 1 << 57;
        const PTX_85 = 1 << 58;
        const PTX_86 = 1 << 59;
        const PTX_87 = 1 << 60;
        const PTX_88 = 1 << 61;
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
        let kibibytes = match self.version {
            _ if self.vendor == Vendor::Amd => return self.workgroup_memory,
            ..70 => 48,
            70 | 72 => 96,
            75 => 64,
            80 | 87 => 163,
            90..120 => 227,
            _ => 99,
        };
        kibibytes * 1024
    }

    /// Whether some lanes of a wave can go on while the others wait for them in a loop.
    pub fn schedules_lanes_apart(&self) -> bool {
        self.vendor == Vendor::Nvidia && self.version >= 70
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
    sramecc: Option<bool>,
    xnack: Option<bool>,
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

/// The union of the flags whose condition holds.
const fn flags_where(rows: &[(Features, bool)]) -> Features {
    match rows {
        [] => Features::empty(),
        [(flags, true), rest @ ..] => flags.union(flags_where(rest)),
        [_, rest @ ..] => flags_where(rest),
    }
}

const fn amd(name: &'static str, version: u32) -> Chip {
    let features = flags_where(&[
        (Features::AMD, true),
        (Features::GFX9_ONLY, version < 10000),
        (Features::BEFORE_GFX11, version < 11000),
        (Features::BEFORE_GFX12, version < 12000),
        (Features::BEFORE_GFX1250, version < 12500),
        (Features::GFX10, version >= 10000),
        (Features::GFX11, version >= 11000),
        (Features::GFX12, version >= 12000),
        (Features::GFX1250, version >= 12500),
        (Features::MAI, matches!(version, 9008..10000)),
        (Features::MAI_BEFORE_GFX942, matches!(version, 9008 | 9010)),
        (Features::GFX90A, matches!(version, 9010..10000)),
        (Features::GFX942, matches!(version, 9400..10000)),
        (Features::FP8_MFMA, matches!(version, 9402..10000)),
        (Features::SRAMECC, matches!(version, 9006..10000 | 12500..)),
        (Features::XNACK, matches!(version, ..10300 | 12500..)),
        (Features::GFX950, version == 9500),
        (Features::DOT, matches!(version, 9006 | 9008 | 9010 | 9400..10000 | 10101 | 10102 | 10300..)),
        (
            Features::DOT_I16,
            matches!(version, 9006 | 9008 | 9010 | 9400..10000 | 10101 | 10102 | 10300..11000),
        ),
        (Features::DOT_BF16, matches!(version, 9500 | 11000..12500)),
        (Features::DPP_ROW_SHARE, version >= 9010),
        (Features::XF32, version == 9402),
        (Features::WMMA, matches!(version, 11000..12500)),
        (Features::WMMA_GFX12, matches!(version, 12000..12500)),
        (Features::FP8, matches!(version, 9402 | 9500 | 12000..)),
        (Features::PERMLANE16_SWAP, matches!(version, 9500 | 12500..)),
        (Features::BUFFER_ADD_F16, matches!(version, 9008..10000 | 12000..)),
        (Features::BUFFER_ADD_BF16, matches!(version, 9500 | 12000..)),
        (Features::BUFFER_ADD_F32, matches!(version, 9008..10000 | 11000..)),
        (Features::BUFFER_ADD_F64, matches!(version, 9010..10000 | 12500..)),
        (Features::BUFFER_MAX_F64, matches!(version, 9010..11000 | 12500..)),
    ]);
    let wave_size = if version < 10000 { 64 } else { 32 };
    let kibibytes = match version {
        9500 => 160,
        12500.. => 320,
        _ => 64,
    };
    let workgroup_memory = kibibytes * 1024;
    Chip { name, vendor: Vendor::Amd, wave_size, workgroup_memory, version, ptx_version: 0, features }
}

const fn nvidia(name: &'static str, version: u32, ptx_version: u32) -> Chip {
    let specific = matches!(name.as_bytes().last(), Some(b'a' | b'f'));
    let is_exact = matches!(name.as_bytes().last(), Some(b'a'));
    let features = flags_where(&[
        (Features::NVIDIA, true),
        (Features::from_bits_truncate(u64::MAX << Features::PTX_81.bits().trailing_zeros()), true),
        (Features::SM_72, version >= 72),
        (Features::SM_75, version >= 75),
        (Features::SM_80, version >= 80),
        (Features::SM_89, version >= 89),
        (Features::SM_90, version >= 90),
        (Features::SM_100, version >= 100),
        (Features::SM_120, version >= 120),
        (Features::SM_90A, specific && version == 90),
        (Features::SM_100A, specific && matches!(version, 100..120)),
        (Features::SM_120A, specific && version >= 120),
        (Features::ANY_90A, specific),
        (Features::ANY_100A, specific && version >= 100),
        (Features::ONLY_100A, is_exact && version >= 100),
        (Features::TENSOR_REDUCE, specific && matches!(version, 101..120)),
        (Features::SM_103A, is_exact && version == 103),
    ]);
    // ptxas allows no more on any chip; the rest must be asked for at launch.
    let workgroup_memory = 48 * 1024;
    Chip { name, vendor: Vendor::Nvidia, wave_size: 32, workgroup_memory, version, ptx_version, features }
}

/// Before sm_90 the PTX version is 7.8 (CUDA 11.8), which has the bulk of those chips' instructions.
pub static CHIPS: &[Chip] = &[
    amd("gfx900", 9000),
    amd("gfx902", 9002),
    amd("gfx904", 9004),
    amd("gfx906", 9006),
    amd("gfx908", 9008),
    amd("gfx909", 9002),
    amd("gfx90a", 9010),
    amd("gfx90c", 9002),
    amd("gfx942", 9402),
    amd("gfx950", 9500),
    amd("gfx1010", 10100),
    amd("gfx1011", 10101),
    amd("gfx1012", 10102),
    amd("gfx1013", 10103),
    amd("gfx1030", 10300),
    amd("gfx1031", 10301),
    amd("gfx1032", 10302),
    amd("gfx1033", 10303),
    amd("gfx1034", 10304),
    amd("gfx1035", 10305),
    amd("gfx1036", 10306),
    amd("gfx1100", 11000),
    amd("gfx1101", 11001),
    amd("gfx1102", 11002),
    amd("gfx1103", 11003),
    amd("gfx1150", 11500),
    amd("gfx1151", 11501),
    amd("gfx1152", 11502),
    amd("gfx1153", 11503),
    amd("gfx1200", 12000),
    amd("gfx1201", 12001),
    amd("gfx1250", 12500),
    amd("gfx1251", 12501),
    amd("gfx9-generic", 9000),
    // It lacks the 8-bit floats, whose formats differ between gfx942 and gfx950.
    amd("gfx9-4-generic", 9400),
    amd("gfx10-1-generic", 10100),
    amd("gfx10-3-generic", 10300),
    amd("gfx11-generic", 11003),
    amd("gfx12-generic", 12000),
    // Upstream's default target is sm_50.
    nvidia("sm_50", 50, 60),
    nvidia("sm_52", 52, 60),
    nvidia("sm_53", 53, 60),
    nvidia("sm_60", 60, 60),
    nvidia("sm_61", 61, 60),
    nvidia("sm_62", 62, 60),
    nvidia("sm_70", 70, 78),
    nvidia("sm_72", 72, 78),
    nvidia("sm_75", 75, 78),
    nvidia("sm_80", 80, 78),
    nvidia("sm_86", 86, 78),
    nvidia("sm_87", 87, 78),
    nvidia("sm_88", 88, 90),
    nvidia("sm_89", 89, 78),
    nvidia("sm_90", 90, 80),
    nvidia("sm_90a", 90, 80),
    nvidia("sm_100", 100, 86),
    nvidia("sm_100a", 100, 86),
    nvidia("sm_100f", 100, 88),
    nvidia("sm_101", 101, 86),
    nvidia("sm_101a", 101, 86),
    nvidia("sm_101f", 101, 88),
    nvidia("sm_103", 103, 88),
    nvidia("sm_103a", 103, 88),
    nvidia("sm_103f", 103, 88),
    nvidia("sm_110", 110, 90),
    nvidia("sm_110a", 110, 90),
    nvidia("sm_110f", 110, 90),
    nvidia("sm_120", 120, 87),
    nvidia("sm_120a", 120, 87),
    nvidia("sm_120f", 120, 88),
    nvidia("sm_121", 121, 88),
    nvidia("sm_121a", 121, 88),
    nvidia("sm_121f", 121, 88),
];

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
