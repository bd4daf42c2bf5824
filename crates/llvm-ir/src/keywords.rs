//! LLVM's words for things that the llvm dialect spells in another way. Export and import share them.

use std::borrow::Cow;

use lowtide_ir::number::FloatFormat;
use lowtide_targets::llvm::{CallingConvention, FastMath};

pub const FLOAT_TYPES: [(FloatFormat, &str); 6] = [
    (FloatFormat::F32, "float"),
    (FloatFormat::F16, "half"),
    (FloatFormat::BF16, "bfloat"),
    (FloatFormat::F64, "double"),
    (FloatFormat::F80, "x86_fp80"),
    (FloatFormat::F128, "fp128"),
];

pub const FAST_MATH: [(FastMath, &str); 8] = [
    (FastMath::FAST, "fast"),
    (FastMath::REASSOC, "reassoc"),
    (FastMath::NNAN, "nnan"),
    (FastMath::NINF, "ninf"),
    (FastMath::NSZ, "nsz"),
    (FastMath::ARCP, "arcp"),
    (FastMath::CONTRACT, "contract"),
    (FastMath::AFN, "afn"),
];

/// The unit properties of functions and calls, and the attribute that each stands for.
pub const FLAG_ATTRS: [(&str, &str); 7] = [
    ("always_inline", "alwaysinline"),
    ("convergent", "convergent"),
    ("inline_hint", "inlinehint"),
    ("no_inline", "noinline"),
    ("no_unwind", "nounwind"),
    ("optimize_none", "optnone"),
    ("will_return", "willreturn"),
];

/// The properties of a function that become an attribute in quotes.
pub const STRING_ATTRS: [(&str, &str); 22] = [
    ("target_cpu", "target-cpu"),
    ("tune_cpu", "tune-cpu"),
    ("target_features", "target-features"),
    ("frame_pointer", "frame-pointer"),
    ("reciprocal_estimates", "reciprocal-estimates"),
    ("prefer_vector_width", "prefer-vector-width"),
    ("no_infs_fp_math", "no-infs-fp-math"),
    ("no_nans_fp_math", "no-nans-fp-math"),
    ("no_signed_zeros_fp_math", "no-signed-zeros-fp-math"),
    ("denormal_fp_math", "denormal-fp-math"),
    ("denormal_fp_math_f32", "denormal-fp-math-f32"),
    ("fp_contract", "fp-contract"),
    ("instrument_function_entry", "instrument-function-entry"),
    ("instrument_function_exit", "instrument-function-exit"),
    ("arm_streaming", "aarch64_pstate_sm_enabled"),
    ("arm_locally_streaming", "aarch64_pstate_sm_body"),
    ("arm_streaming_compatible", "aarch64_pstate_sm_compatible"),
    ("arm_new_za", "aarch64_new_za"),
    ("arm_in_za", "aarch64_in_za"),
    ("arm_out_za", "aarch64_out_za"),
    ("arm_inout_za", "aarch64_inout_za"),
    ("arm_preserves_za", "aarch64_preserves_za"),
];

/// The function attributes that are written without quotes and take no value.
const BARE_ATTRS: &str = "alwaysinline builtin cold convergent coro_elide_safe coro_only_destroy_when_complete \
    disable_sanitizer_instrumentation fn_ret_thunk_extern hot hybrid_patchable inlinehint jumptable minsize \
    mustprogress naked nobuiltin nocallback nocf_check nocreateundeforpoison nodivergencesource noduplicate nofree \
    noimplicitfloat noinline nomerge nonlazybind noprofile norecurse noredzone noreturn nosanitize_bounds \
    nosanitize_coverage nosync nounwind null_pointer_is_valid optdebug optforfuzzing optnone optsize \
    presplitcoroutine returns_twice safestack sanitize_address sanitize_alloc_token sanitize_hwaddress \
    sanitize_memory sanitize_memtag sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking \
    sanitize_thread sanitize_type shadowcallstack skipprofile speculatable speculative_load_hardening ssp sspreq \
    sspstrong strictfp uwtable willreturn";

pub fn bare_attr(name: &[u8]) -> Option<&'static str> {
    BARE_ATTRS.split(' ').find(|known| known.as_bytes() == name)
}

/// The kinds of memory in `memory(...)`, in the order of the fields of `#llvm.memory_effects`.
pub const MEMORY_KINDS: [&str; 6] =
    ["", "argmem", "inaccessiblemem", "errnomem", "target_mem0", "target_mem1"];

/// Where each of those has its two bits when LLVM packs them in a number.
pub const MEMORY_PLACES: [u64; 6] = [3, 0, 1, 2, 4, 5];

/// What starts the name of an attribute for metadata that no property stands for. It lists numbers and strings.
pub const OTHER_METADATA: &str = "llvm.metadata.";

/// The attribute of a call for those of LLVM's that no property stands for, in the form of `passthrough`.
pub const OTHER_CALL_ATTRS: &str = "llvm.call_attrs";

/// The rocdl attributes of an instruction, and the empty metadata that each stands for.
pub const ROCDL_MARKS: [(&str, &str); 4] = [
    ("rocdl.ignore_denormal_mode", "amdgpu.ignore.denormal.mode"),
    ("rocdl.last_use", "amdgpu.last.use"),
    ("rocdl.no_fine_grained_memory", "amdgpu.no.fine.grained.memory"),
    ("rocdl.no_remote_memory", "amdgpu.no.remote.memory"),
];

/// The nvvm attributes of a function that hold numbers, and the attribute that each becomes.
pub const NVVM_LIMITS: [(&str, &str); 6] = [
    ("nvvm.maxntid", "nvvm.maxntid"),
    ("nvvm.reqntid", "nvvm.reqntid"),
    ("nvvm.cluster_dim", "nvvm.cluster_dim"),
    ("nvvm.minctasm", "nvvm.minctasm"),
    ("nvvm.maxnreg", "nvvm.maxnreg"),
    ("nvvm.cluster_max_blocks", "nvvm.maxclusterrank"),
];

pub fn calling_convention(convention: CallingConvention) -> Cow<'static, str> {
    use CallingConvention::*;
    match convention {
        PtxKernel | PtxDevice | SpirFunc | SpirKernel | AmdVertex | AmdGeometry | AmdCompute | AmdKernel
        | AmdHull | AmdLocal | AmdExport | AmdGfx => convention.word().trim_end_matches("cc").into(),
        Ghc | Hipe | AvrBuiltin | Msp430Builtin | NeonVectorCall | SveVectorCall | EmscriptenInvoke
        | M68kInterrupt => format!("cc{}", convention.bits()).into(),
        _ => convention.word().into(),
    }
}

/// What follows the name of a loop hint.
#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    /// Nothing. The hint is there if the field is true.
    Mark,
    /// Nothing. If the field is false, this other hint is there instead.
    MarkOr(&'static str),
    Bool,
    Negated,
    Number,
    /// The hints for a loop that a transformation leaves behind.
    Followup,
}

/// The path to a field of `#llvm.loop_annotation`, the name of its hint after `llvm.`, and its form.
pub const LOOP_HINTS: &[(&str, &str, Hint)] = &[
    ("disableNonforced", "loop.disable_nonforced", Hint::Mark),
    ("mustProgress", "loop.mustprogress", Hint::Mark),
    ("isVectorized", "loop.isvectorized", Hint::Number),
    ("vectorize.disable", "loop.vectorize.enable", Hint::Negated),
    ("vectorize.predicateEnable", "loop.vectorize.predicate.enable", Hint::Bool),
    ("vectorize.scalableEnable", "loop.vectorize.scalable.enable", Hint::Bool),
    ("vectorize.width", "loop.vectorize.width", Hint::Number),
    ("vectorize.followupVectorized", "loop.vectorize.followup_vectorized", Hint::Followup),
    ("vectorize.followupEpilogue", "loop.vectorize.followup_epilogue", Hint::Followup),
    ("vectorize.followupAll", "loop.vectorize.followup_all", Hint::Followup),
    ("interleave.count", "loop.interleave.count", Hint::Number),
    ("unroll.disable", "loop.unroll.disable", Hint::MarkOr("loop.unroll.enable")),
    ("unroll.count", "loop.unroll.count", Hint::Number),
    ("unroll.runtimeDisable", "loop.unroll.runtime.disable", Hint::Mark),
    ("unroll.full", "loop.unroll.full", Hint::Mark),
    ("unroll.followupUnrolled", "loop.unroll.followup_unrolled", Hint::Followup),
    ("unroll.followupRemainder", "loop.unroll.followup_remainder", Hint::Followup),
    ("unroll.followupAll", "loop.unroll.followup_all", Hint::Followup),
    ("unrollAndJam.disable", "loop.unroll_and_jam.disable", Hint::MarkOr("loop.unroll_and_jam.enable")),
    ("unrollAndJam.count", "loop.unroll_and_jam.count", Hint::Number),
    ("unrollAndJam.followupOuter", "loop.unroll_and_jam.followup_outer", Hint::Followup),
    ("unrollAndJam.followupInner", "loop.unroll_and_jam.followup_inner", Hint::Followup),
    ("unrollAndJam.followupRemainderOuter", "loop.unroll_and_jam.followup_remainder_outer", Hint::Followup),
    ("unrollAndJam.followupRemainderInner", "loop.unroll_and_jam.followup_remainder_inner", Hint::Followup),
    ("unrollAndJam.followupAll", "loop.unroll_and_jam.followup_all", Hint::Followup),
    ("licm.disable", "licm.disable", Hint::Mark),
    ("licm.versioningDisable", "loop.licm_versioning.disable", Hint::Mark),
    ("distribute.disable", "loop.distribute.enable", Hint::Negated),
    ("distribute.followupCoincident", "loop.distribute.followup_coincident", Hint::Followup),
    ("distribute.followupSequential", "loop.distribute.followup_sequential", Hint::Followup),
    ("distribute.followupFallback", "loop.distribute.followup_fallback", Hint::Followup),
    ("distribute.followupAll", "loop.distribute.followup_all", Hint::Followup),
    ("pipeline.disable", "loop.pipeline.disable", Hint::Bool),
    ("pipeline.initiationinterval", "loop.pipeline.initiationinterval", Hint::Number),
    ("peeled.count", "loop.peeled.count", Hint::Number),
    ("unswitch.partialDisable", "loop.unswitch.partial.disable", Hint::Mark),
];
