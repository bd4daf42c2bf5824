//! The pipelines that take a whole program, host code and kernels, to the llvm dialect and binaries.

use crate::{Action, Options, Pass, PassOption};

const INDEX_WIDTH: PassOption = PassOption::number("index-bitwidth", 0, 64, "64", "The bits in an index");
const LEVEL: PassOption = PassOption::number("opt-level", 0, 3, "2", "How hard to optimise the kernels");
const BARE_HOST: PassOption =
    PassOption::flag("host-bare-ptr-calling-convention", "Passes a memref to a host function as one pointer");
const BARE_KERNELS: PassOption =
    PassOption::flag("kernel-bare-ptr-calling-convention", "Passes a memref to a kernel as one pointer");
const FORMAT: &str = "What gpu-module-to-binary makes";

pub const NVVM: Pass = Pass {
    name: "gpu-lower-to-nvvm-pipeline",
    summary: "Lowers host code to llvm, and compiles its kernels for an NVIDIA chip",
    anchor: "builtin.module",
    options: &[
        PassOption::text("cubin-chip", "sm_70", "The chip"),
        PassOption::text("cubin-features", "", "LLVM's features, such as +ptx80"),
        PassOption::text("cubin-format", "fatbin", FORMAT),
        PassOption::text("cubin-triple", "nvptx64-nvidia-cuda", "LLVM's triple"),
        PassOption::text("ptxas-cmd-options", "", "Arguments for ptxas"),
        PassOption::flag("allow-pattern-rollback", "Allows rewrites to be undone, which none needs")
            .or("true"),
        INDEX_WIDTH,
        LEVEL,
        BARE_HOST,
        BARE_KERNELS,
    ],
    action: Action::Expand(|given| {
        let target = [
            ("chip", "cubin-chip"),
            ("features", "cubin-features"),
            ("triple", "cubin-triple"),
            ("ptxas-cmd-options", "ptxas-cmd-options"),
        ];
        let rest = pipeline(given, "nvvm", &forward(given, &target), "", given.text("cubin-format"));
        format!("convert-nvvm-to-llvm, {rest}")
    }),
};

pub const ROCDL: Pass = Pass {
    name: "gpu-lower-to-rocdl-pipeline",
    summary: "Lowers host code to llvm, and compiles its kernels for an AMD chip",
    anchor: "builtin.module",
    options: &[
        PassOption::text("chip", "gfx942", "The chip"),
        PassOption::text("features", "", "LLVM's features, such as +xnack"),
        PassOption::text("format", "fatbin", FORMAT),
        PassOption::text("triple", "amdgcn-amd-amdhsa", "LLVM's triple"),
        PassOption::one_of("abi", &["600", "500", "400"], "The code object version, times 100"),
        INDEX_WIDTH,
        LEVEL,
        BARE_HOST,
        BARE_KERNELS,
    ],
    action: Action::Expand(|given| {
        let target = forward(given, &["chip", "features", "triple", "abi"].map(|name| (name, name)));
        let device = forward(given, &[("chipset", "chip")]) + " runtime=HIP";
        pipeline(given, "rocdl", &target, &device, given.text("format"))
    }),
};

/// Options for another pass, from pairs of its name for one and ours.
fn forward(given: &Options, names: &[(&str, &str)]) -> String {
    names.iter().map(|(theirs, ours)| format!(" {theirs}={{{}}}", given.text(ours))).collect()
}

fn pipeline(given: &Options, dialect: &str, target: &str, device: &str, format: &str) -> String {
    let level = given.number("opt-level");
    let width = forward(given, &[("index-bitwidth", INDEX_WIDTH.name)]);
    let kernels = forward(given, &[("use-bare-ptr-memref-call-conv", BARE_KERNELS.name)]);
    let host = forward(
        given,
        &[
            ("use-bare-pointers-for-host", BARE_HOST.name),
            ("use-bare-pointers-for-kernels", BARE_KERNELS.name),
        ],
    );
    // Once more, for the nvvm ops that nvgpu has become by then.
    let inline_ptx = if dialect == "nvvm" { "convert-nvvm-to-llvm, " } else { "" };
    format!(
        "gpu-kernel-outlining, convert-vector-to-scf, lower-affine, convert-scf-to-cf, expand-strided-metadata, \
         lower-affine, {dialect}-attach-target{{O={level}{target}}}, canonicalize, cse, \
         gpu.module(convert-gpu-to-{dialect}{{{width}{kernels}{device}}}, canonicalize, cse, reconcile-unrealized-casts), \
         {inline_ptx}\
         gpu-to-llvm{{{host}}}, gpu-module-to-binary{{format={{{format}}}}}, canonicalize, cse, \
         reconcile-unrealized-casts"
    )
}
