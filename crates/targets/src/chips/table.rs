//! The list of chips, and what follows from the generation of each.

use super::{Chip, Features, Vendor};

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
    Chip {
        name,
        vendor: Vendor::Nvidia,
        wave_size: Vendor::Nvidia.most_lanes(),
        workgroup_memory,
        version,
        ptx_version,
        features,
    }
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
