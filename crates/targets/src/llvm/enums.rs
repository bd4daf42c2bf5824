//! The llvm dialect's enums and flags.

use lowtide_ir::Type;
use lowtide_ir::def::*;

flags! {
    FastMath = Spelling::Bracketed("llvm.fastmath"), ", " => {
        NONE "none" = 0, NNAN "nnan" = 1, NINF "ninf" = 2, NSZ "nsz" = 4, ARCP "arcp" = 8,
        CONTRACT "contract" = 16, AFN "afn" = 32, REASSOC "reassoc" = 64, FAST "fast" = 127,
    }

    Overflow = Spelling::Integer(Type::I32), ", " => { NONE "none" = 0, NSW "nsw" = 1, NUW "nuw" = 2 }

    /// What the arithmetic of a `getelementptr` promises.
    NoWrap = Spelling::Integer(Type::I32), "|" => {
        NONE "none" = 0, INBOUNDS_ONLY "inboundsFlag" = 1, NUSW "nusw" = 2, NUW "nuw" = 4, INBOUNDS "inbounds" = 3,
    }
}

enums! {
    AtomicOp = Spelling::Integer(Type::I64) => {
        Xchg "xchg", Add "add", Sub "sub", And "_and", Nand "nand", Or "_or", Xor "_xor", Max "max", Min "min",
        UMax "umax", UMin "umin", FAdd "fadd", FSub "fsub", FMax "fmax", FMin "fmin", UIncWrap "uinc_wrap",
        UDecWrap "udec_wrap", USubCond "usub_cond", USubSat "usub_sat", FMaximum "fmaximum", FMinimum "fminimum",
        FMaximumNum "fmaximumnum", FMinimumNum "fminimumnum",
    }

    Ordering = Spelling::Integer(Type::I64) => {
        NotAtomic "not_atomic", Unordered "unordered", Monotonic "monotonic", Acquire "acquire" = 4,
        Release "release", AcqRel "acq_rel", SeqCst "seq_cst",
    }

    Linkage = Spelling::Bracketed("llvm.linkage") => {
        External "external", AvailableExternally "available_externally", LinkOnce "linkonce",
        LinkOnceOdr "linkonce_odr", Weak "weak", WeakOdr "weak_odr", Appending "appending", Internal "internal",
        Private "private", ExternWeak "extern_weak", Common "common",
    }

    Visibility = Spelling::Integer(Type::I64) => { Default "default", Hidden "hidden", Protected "protected" }

    UnnamedAddr = Spelling::Integer(Type::I64) => { None "none", Local "local_unnamed_addr", Global "unnamed_addr" }

    /// The numbers are LLVM's.
    CallingConvention = Spelling::Bracketed("llvm.cconv") => {
        C "ccc", Fast "fastcc" = 8, Cold "coldcc", Ghc "cc_10", Hipe "cc_11", AnyReg "anyregcc" = 13,
        PreserveMost "preserve_mostcc", PreserveAll "preserve_allcc", Swift "swiftcc", CxxFastTls "cxx_fast_tlscc",
        Tail "tailcc", GuardCheck "cfguard_checkcc", SwiftTail "swifttailcc", X86StdCall "x86_stdcallcc" = 64,
        X86FastCall "x86_fastcallcc", ArmApcs "arm_apcscc", ArmAapcs "arm_aapcscc", ArmAapcsVfp "arm_aapcs_vfpcc",
        Msp430Interrupt "msp430_intrcc", X86ThisCall "x86_thiscallcc", PtxKernel "ptx_kernelcc",
        PtxDevice "ptx_devicecc", SpirFunc "spir_funccc" = 75, SpirKernel "spir_kernelcc",
        IntelOcl "intel_ocl_bicc", SysV "x86_64_sysvcc", Win64 "win64cc", X86VectorCall "x86_vectorcallcc",
        Hhvm "hhvmcc", HhvmC "hhvm_ccc", X86Interrupt "x86_intrcc", AvrInterrupt "avr_intrcc",
        AvrBuiltin "avr_builtincc" = 86, AmdVertex "amdgpu_vscc", AmdGeometry "amdgpu_gscc",
        AmdCompute "amdgpu_cscc" = 90, AmdKernel "amdgpu_kernelcc", X86RegCall "x86_regcallcc",
        AmdHull "amdgpu_hscc", Msp430Builtin "msp430_builtincc", AmdLocal "amdgpu_lscc", AmdExport "amdgpu_escc",
        NeonVectorCall "aarch64_vectorcallcc", SveVectorCall "aarch64_sve_vectorcallcc",
        EmscriptenInvoke "wasm_emscripten_invokecc", AmdGfx "amdgpu_gfxcc", M68kInterrupt "m68k_intrcc",
    }

    TailCall = Spelling::Bracketed("llvm.tailcallkind") => {
        None "none", Tail "tail", MustTail "musttail", NoTail "notail",
    }

    AsmDialect = Spelling::Integer(Type::I64) => { Att "att", Intel "intel" }

    /// How the linker chooses among sections of one name.
    Selection = Spelling::Integer(Type::I64) => {
        Any "any", ExactMatch "exactmatch", Largest "largest", NoDeduplicate "nodeduplicate", SameSize "samesize",
    }

    FramePointer = Spelling::Bracketed("llvm.framePointerKind") => {
        None "none", NonLeaf "non-leaf", All "all", Reserved "reserved", NonLeafNoReserve "non-leaf-no-reserve",
    }

    UnwindTable = Spelling::Bracketed("llvm.uwtableKind") => { None "none", Sync "sync", Async "async" }

    ModRef = Spelling::Integer(Type::I64) => { None "none", Read "read", Write "write", ReadWrite "readwrite" }

    Rounding = Spelling::Integer(Type::I64) => {
        TowardZero "towardzero", ToNearest "tonearest", Upward "upward", Downward "downward",
        ToNearestAway "tonearestaway", Dynamic "dynamic" = 7,
    }

    FloatExceptions = Spelling::Integer(Type::I64) => { Ignore "ignore", MayTrap "maytrap", Strict "strict" }

    ProfileFormat = Spelling::Integer(Type::I64) => { Sample "SampleProfile", Counters "InstrProf", Contexts "CSInstrProf" }

    /// What happens when two linked modules both have a flag.
    FlagBehavior = Spelling::Integer(Type::I64) => {
        Error "error" = 1, Warning "warning", Require "require", Override "override", Append "append",
        AppendUnique "append_unique", Max "max", Min "min",
    }
}

pub(super) static ENUMS: &[&EnumDef] = &[
    FastMath::DEF,
    Linkage::DEF,
    CallingConvention::DEF,
    TailCall::DEF,
    FramePointer::DEF,
    UnwindTable::DEF,
];

impl AtomicOp {
    pub fn is_float(self) -> bool {
        use AtomicOp::*;
        matches!(self, FAdd | FSub | FMax | FMin | FMaximum | FMinimum | FMaximumNum | FMinimumNum)
    }
}

impl Linkage {
    /// Whether the symbol is hidden from other modules.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }
}
