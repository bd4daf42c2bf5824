//! Passes that lower device code for one vendor.

use lowtide_dialects::gpu;
use lowtide_ir::{Op, OpDef, Result, bail};
use lowtide_passes::{Action, Anchor, Options as Given, Pass, PassOption};
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::{nvvm, rocdl};

use super::{BARE_POINTERS, INDEX_WIDTH, ROLLBACK, common_options};
use crate::amd::{AMD, AMDGPU, noting_wave_needs};
use crate::device::{STANDARD, device_rules};
use crate::host::sink_index_computations;
use crate::nvidia::{INLINE_PTX, NVIDIA};
use crate::{Conversion, Options, Rule, Target, math, nvgpu};

const CHIPSET: PassOption = PassOption::text("chipset", "gfx000", "The AMD chip; gfx000 stands for any");
const ALLOWED: PassOption =
    PassOption::list("allowed-dialects", "Lowers only these dialects besides gpu and the vendor's");

pub static PASSES: [Pass; 7] = [
    Pass {
        name: "convert-gpu-to-rocdl",
        summary: "Lowers a module of kernels to llvm and rocdl",
        anchor: "gpu.module",
        options: &[
            CHIPSET,
            INDEX_WIDTH,
            BARE_POINTERS,
            PassOption::one_of(
                "runtime",
                &["unknown", "HIP", "OpenCL"],
                "Whose printf to call; unknown means HIP's",
            ),
            ALLOWED,
        ],
        action: Action::Run(to_rocdl),
    },
    Pass {
        name: "convert-gpu-to-nvvm",
        summary: "Lowers a module of kernels to llvm and nvvm",
        anchor: "gpu.module",
        options: &[
            INDEX_WIDTH,
            BARE_POINTERS,
            PassOption::flag("has-redux", "Uses redux.sync, from sm_80 on"),
            ALLOWED,
            ROLLBACK,
        ],
        action: Action::Run(|anchor, given| {
            let options = Options { has_redux: given.flag("has-redux"), ..common_options(&anchor, given)? };
            kernels_to_llvm(anchor, &NVIDIA, options, &given.list(ALLOWED.name))
        }),
    },
    Pass {
        name: "convert-math-to-rocdl",
        summary: "Lowers math to calls of ocml",
        anchor: "",
        options: &[CHIPSET],
        action: Action::Run(|anchor, given| only_for_amd(anchor, given, math::LIBRARY_MATH)),
    },
    Pass {
        name: "convert-amdgpu-to-rocdl",
        summary: "Lowers amdgpu to rocdl",
        anchor: "",
        options: &[CHIPSET],
        action: Action::Run(|anchor, given| only_for_amd(anchor, given, AMDGPU)),
    },
    Pass {
        name: "convert-nvgpu-to-nvvm",
        summary: "Lowers nvgpu to nvvm, and makes tensor maps with calls of the runtime",
        anchor: "",
        options: &[],
        action: Action::Run(|anchor, given| {
            let options = Options { target: Some(&NVIDIA), ..common_options(&anchor, given)? };
            Conversion::to_llvm(&[nvgpu::DEVICE, nvgpu::HOST], options).run(anchor)
        }),
    },
    Pass {
        name: "convert-nvvm-to-llvm",
        summary: "Writes the nvvm ops that have no intrinsic as inline PTX",
        anchor: "",
        options: &[],
        action: Action::Run(|anchor, _| Conversion::to_llvm(&[INLINE_PTX], Options::DEFAULT).run(anchor)),
    },
    Pass {
        name: "gpu-launch-sink-index-computations",
        summary: "Repeats constants and sizes inside each gpu.launch",
        anchor: "",
        options: &[],
        action: Action::Run(|anchor, _| sink_index_computations(anchor.cx, anchor.body, anchor.id)),
    },
];

fn amd_options(anchor: &Anchor<'_>, given: &Given) -> Result<Options> {
    let name = given.text(CHIPSET.name);
    let chip = match Chip::parse(name) {
        _ if name == CHIPSET.default || name.is_empty() => None,
        Ok((chip, _)) if chip.vendor == Vendor::Amd => Some(chip),
        Ok(_) => bail!(anchor.op().loc(), "'{name}' is no AMD chip"),
        Err(reason) => bail!(anchor.op().loc(), "{reason}"),
    };
    Ok(Options { chip, target: Some(&AMD), ..common_options(anchor, given)? })
}

fn only_for_amd(anchor: Anchor<'_>, given: &Given, rules: &[Rule]) -> Result<()> {
    Conversion::to_llvm(&[rules], amd_options(&anchor, given)?).run(anchor)
}

fn to_rocdl(anchor: Anchor<'_>, given: &Given) -> Result<()> {
    let options =
        Options { opencl_printf: given.text("runtime") == "OpenCL", ..amd_options(&anchor, given)? };
    if anchor.op().attr("llvm.data_layout").is_none() {
        // Upstream's has no entry for the mangling, and people's tests spell it out.
        let layout = anchor.cx.string(Vendor::Amd.data_layout().replace("-m:e", ""));
        anchor.body.set_attr(anchor.cx, anchor.id, "llvm.data_layout", Some(layout));
    }
    kernels_to_llvm(anchor, &AMD, options, &given.list(ALLOWED.name))
}

/// The ops of [`STANDARD`] that a list of dialects leaves out. An empty list leaves out none.
fn not_among<'n>(anchor: &Anchor<'_>, dialects: &'n [&str]) -> Result<impl Fn(&OpDef) -> bool + use<'n>> {
    let lowered = || STANDARD.iter().copied().flatten().flat_map(|rule| rule.defs).map(|def| def.dialect());
    if let Some(unknown) =
        dialects.iter().find(|&&name| !lowered().any(|known| known == name) && name != "nvvm")
    {
        bail!(anchor.op().loc(), "the dialect '{unknown}' has no conversion to llvm");
    }
    Ok(move |def: &OpDef| !dialects.is_empty() && !dialects.contains(&def.dialect()))
}

fn kernels_to_llvm(
    mut anchor: Anchor<'_>,
    target: &'static Target,
    options: Options,
    dialects: &[&str],
) -> Result<()> {
    let must_go = |op: Op<'_>| {
        matches!(op.def().dialect(), "gpu" | "func") && !op.is::<gpu::Module>() && !op.is::<gpu::Yield>()
    };
    let left_out = not_among(&anchor, dialects)?;
    lowtide_passes::fold_and_sweep(&mut anchor);
    let conversion = Conversion::to_llvm(STANDARD, Options { target: Some(target), ..options });
    let conversion = conversion.without(left_out).and(&device_rules(target)).refusing(must_go);
    if !std::ptr::eq(target, &AMD) {
        return conversion.run(anchor);
    }
    noting_wave_needs(&mut anchor, options.chip, |anchor| conversion.apply(anchor.cx, anchor.body, anchor.id))
}

pub(super) fn all_to_llvm(anchor: Anchor<'_>, given: &Given) -> Result<()> {
    let cx = anchor.cx;
    let dialects = given.list("filter-dialects");
    let options = common_options(&anchor, given)?;
    let attached = anchor.op().to::<gpu::Module>().and_then(|module| module.targets()?.first().copied());
    match attached.filter(|_| given.flag("dynamic")) {
        Some(target) if rocdl::Target::of(cx, target).is_some() => {
            kernels_to_llvm(anchor, &AMD, options, &dialects)
        }
        Some(target) if nvvm::Target::of(cx, target).is_some() => {
            kernels_to_llvm(anchor, &NVIDIA, options, &dialects)
        }
        _ => Conversion::to_llvm(STANDARD, options).without(not_among(&anchor, &dialects)?).run(anchor),
    }
}
