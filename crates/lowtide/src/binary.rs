//! The `gpu-module-to-binary` pass, which compiles each `gpu.module` for the targets attached to it.

use std::path::PathBuf;

use lowtide_backend::{Backend, Math};
use lowtide_codegen::{Generator, Llvm, Product, Settings};
use lowtide_dialects::gpu::{self, ObjectFormat};
use lowtide_ir::{
    Attr, Body, Builder, Context, Mapping, Module, Name, NamedAttr, Op, Result, Type, bail, ensure,
};
use lowtide_passes::{Action, Anchor, Options, Pass, PassOption};
use lowtide_targets::chips::{Chip, Features, Vendor};
use lowtide_targets::{nvvm, rocdl};

const FORMATS: &[&str] = &["fatbin", "fatbinary", "bin", "binary", "isa", "assembly", "llvm", "offloading"];

pub static PASSES: [Pass; 1] = [Pass {
    name: "gpu-module-to-binary",
    summary: "Compiles each gpu.module for its targets, and leaves a gpu.binary",
    anchor: "",
    options: &[
        PassOption::one_of("format", FORMATS, "A loadable binary, assembly, or LLVM bitcode"),
        PassOption::text("toolkit", "", "A ROCm or CUDA folder to search first"),
        PassOption::list("l", "Bitcode files to link"),
        PassOption::text("opts", "", "Arguments for ptxas"),
        PassOption::text("section", "", "The section of the host's object that is to hold the binary"),
    ],
    action: Action::Run(run),
}];

fn run(anchor: Anchor<'_>, given: &Options) -> Result<()> {
    let cx = anchor.cx;
    let backend = Backend::new(
        Some(given.text("toolkit"))
            .filter(|folder| !folder.is_empty())
            .map(PathBuf::from)
            .into_iter()
            .collect(),
    );
    let compile = |module: gpu::Module<'_>| {
        let Some(targets) = module.targets() else {
            bail!(module, "has no target; attach one with rocdl-attach-target or nvvm-attach-target")
        };
        let runs_ptxas = targets.iter().any(|&target| nvvm::Target::of(cx, target).is_some());
        ensure!(
            runs_ptxas || given.text("opts").trim().is_empty(),
            module,
            "has no NVIDIA target for the option 'opts'"
        );
        let objects = targets
            .iter()
            .map(|&target| object(module, target, &backend, given))
            .collect::<Result<Vec<_>>>()?;
        Ok((module.id, module.loc(), module.sym_name(), module.prop(gpu::Module::SLOT.handler), objects))
    };
    let modules = anchor.op().children().filter_map(Op::to::<gpu::Module>).collect();
    let compiled = cx.workers.map_heavy(modules, compile).into_iter().collect::<Result<Vec<_>>>()?;
    let Some(members) = anchor.body.nested_mut(anchor.id) else { return Ok(()) };
    for (module, loc, name, handler, objects) in compiled {
        let mut builder = Builder { loc, ..Builder::new(cx, members) };
        let slot = gpu::Binary::SLOT;
        builder.move_before(module);
        builder
            .op(gpu::Binary::def())
            .set(slot.sym_name, name)
            .set_attr(slot.handler, handler)
            .set(slot.objects, &objects)
            .emit();
        members.unlink_op(module);
    }
    Ok(())
}

/// The fields that both vendors' targets have.
struct Target<'a> {
    vendor: Vendor,
    chip: String,
    triple: Option<Name>,
    level: i64,
    features: Option<Name>,
    abi: Option<Name>,
    flags: &'a [NamedAttr],
    link: &'a [Attr],
}

impl<'a> Target<'a> {
    fn of(cx: &'a Context, target: Attr) -> Option<Self> {
        let chip =
            |name: Option<Name>, default: &str| name.map_or(default.into(), |name| cx[name].to_string());
        let amd = rocdl::Target::of(cx, target).map(|target| Self {
            vendor: Vendor::Amd,
            chip: chip(target.chip(), "gfx900"),
            triple: target.triple(),
            level: target.level(),
            features: target.features(),
            abi: target.abi(),
            flags: target.flags().unwrap_or_default(),
            link: target.link().unwrap_or_default(),
        });
        amd.or(nvvm::Target::of(cx, target).map(|target| Self {
            vendor: Vendor::Nvidia,
            chip: chip(target.chip(), "sm_50"),
            triple: target.triple(),
            level: target.level(),
            features: target.features(),
            abi: None,
            flags: target.flags().unwrap_or_default(),
            link: target.link().unwrap_or_default(),
        }))
    }

    fn settings(&self, module: Op<'_>, given: &Options) -> Result<Settings> {
        let cx = module.cx;
        let (chip, modes) = Chip::parse(&self.chip)
            .map_err(|reason| module.error(format_args!("has a wrong target: {reason}")))?;
        ensure!(
            chip.vendor == self.vendor,
            module,
            "has a target for {}, but {} is no such chip",
            self.vendor,
            chip.name
        );
        let flag = |name: &str| self.flags.iter().find(|flag| cx[flag.0] == name).map(|flag| flag.1);
        let relaxed = |name| flag(name).or(flag("fast")).is_some();
        let texts = |items: &[Attr]| {
            items.iter().filter_map(|item| Some(item.as_str(cx)?.to_string())).collect::<Vec<_>>()
        };

        let mut settings = Settings::new(chip);
        settings.level = self.level.clamp(0, 3) as u8;
        settings.features = self.features.map(|features| cx[features].to_string()).unwrap_or_default();
        settings.modes = modes;
        self.check_for_chip(module, chip, &settings.features)?;
        // To MLIR, a target that writes no `abi` asks for 600.
        settings.abi_version = Some(self.abi.and_then(|abi| cx[abi].to_string().parse().ok()).unwrap_or(600));
        settings.math = Math {
            flush_denormals: flag("daz").or(flag("ftz")).is_some(),
            finite_only: relaxed("finite_only"),
            unsafe_math: relaxed("unsafe_math"),
            approximate_sqrt: relaxed("unsafe_sqrt"),
        };
        settings.link = given
            .list("l")
            .into_iter()
            .map(PathBuf::from)
            .chain(texts(self.link).into_iter().map(PathBuf::from))
            .collect();
        settings.ptxas_arguments =
            texts(flag("ptxas-cmd-options").and_then(|words| words.as_array(cx)).unwrap_or_default());
        settings.ptxas_arguments.extend(given.text("opts").split_whitespace().map(String::from));
        Ok(settings)
    }

    /// Refuses a triple or a wave size that the code would not get.
    fn check_for_chip(&self, module: Op<'_>, chip: &Chip, features: &str) -> Result<()> {
        let cx = module.cx;
        let wanted = chip.vendor.triple();
        let triple = self.triple.map_or(wanted.into(), |triple| cx[triple].to_string());
        // Later releases put the chip in the name of the architecture, as in `amdgpu9.42`.
        let is_for_hsa =
            chip.vendor == Vendor::Amd && triple.starts_with("amdg") && triple.contains("-amd-amdhsa");
        ensure!(triple == wanted || is_for_hsa, module, "has the triple '{triple}', not '{wanted}'");
        let is_wide = chip.wave_size == 64 || features.contains("+wavefrontsize64");
        let wants_narrow =
            self.flags.iter().any(|flag| cx[flag.0] == "no_wave64") || features.contains("+wavefrontsize32");
        ensure!(
            !(is_wide && wants_narrow),
            module,
            "asks for waves of 32, but its chip or features give it 64"
        );
        ensure!(
            !is_wide || !chip.has(Features::GFX1250),
            module,
            "asks for waves of 64, which {} lacks",
            chip.name
        );
        Ok(())
    }
}

fn object(module: gpu::Module<'_>, target: Attr, backend: &Backend, given: &Options) -> Result<Attr> {
    let cx = module.cx;
    let Some(written) = Target::of(cx, target) else {
        bail!(module, "has the target {}, which lowtide cannot compile for", target.show(cx))
    };
    let binary = if written.vendor == Vendor::Amd { Product::Loadable } else { Product::Cubin };
    let (format, product) = match given.text("format") {
        "llvm" | "offloading" => (ObjectFormat::Offload, Product::Bitcode),
        "isa" | "assembly" => (ObjectFormat::Assembly, Product::Assembly),
        "bin" | "binary" => (ObjectFormat::Binary, binary),
        _ if written.vendor == Vendor::Amd => (ObjectFormat::Binary, binary),
        // The driver loads a cubin wherever it loads a fat binary.
        _ => (ObjectFormat::Fatbin, binary),
    };
    // Preparing changes the module, and the next target needs it as it is.
    let mut body = Body::default();
    let mut copy =
        Module { root: Builder::new(cx, &mut body).clone_op(*module, &mut Mapping::default()), body };
    let mut settings = written.settings(*module, given)?;
    settings.prepare(cx, &mut copy)?;
    let bytes = Llvm(backend).generate(cx, &mut copy, &settings, product)?.bytes;

    // The runtime compiles PTX at the level that it finds here.
    let level = (product == Product::Assembly && written.vendor == Vendor::Nvidia)
        .then(|| (cx.name("O"), cx.int(Type::I32, written.level)));
    let section = Some(given.text("section"))
        .filter(|name| !name.is_empty())
        .map(|name| (cx.name("section"), cx.string(name)));
    let properties = level.into_iter().chain(section).collect::<Vec<_>>();
    let slot = gpu::Object::SLOT;
    let object = gpu::Object::build(cx)
        .set_attr(slot.target, Some(target))
        .set(slot.format, format)
        .set(slot.bytes, cx.name(bytes));
    Ok(object.set_attr(slot.properties, (!properties.is_empty()).then(|| cx.dict(&properties))).finish())
}
