//! What a chip may offer.

use bitflags::bitflags;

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
