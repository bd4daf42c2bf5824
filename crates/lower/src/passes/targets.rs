//! Passes that say what chips a `gpu.module` is to be compiled for.

use lowtide_dialects::gpu;
use lowtide_ir::{Attr, ByteSlice, Context, Name, NamedAttr, Op, Result};
use lowtide_passes::{Action, Anchor, Options as Given, Pass, PassOption};
use lowtide_targets::chips::{Chip, Vendor};
use lowtide_targets::{nvvm, rocdl};
use regex_lite::Regex;

const MODULE: PassOption =
    PassOption::text("module", "", "A regular expression for the names of the modules; by default all");
const FEATURES: PassOption = PassOption::text("features", "", "LLVM's features");
const LEVEL: PassOption = PassOption::number("O", 0, 3, "2", "How hard to optimise");
const LINK: PassOption = PassOption::list("l", "Bitcode files to link");
const FAST: PassOption = PassOption::flag("fast", "Allows all the relaxations of the library's maths");

const ROCDL_OPTIONS: &[PassOption] = &[
    MODULE,
    PassOption::text("triple", Vendor::Amd.triple(), "LLVM's triple"),
    PassOption::text("chip", "gfx900", "The chip"),
    FEATURES,
    PassOption::one_of("abi", &["600", "500", "400"], "The code object version, times 100"),
    LEVEL,
    PassOption::flag(
        "wave64",
        "If given, chooses waves of 64 or 32 lanes; if not, the chip and the features do",
    )
    .or("true"),
    FAST,
    PassOption::flag("daz", "Flushes denormals to zero"),
    PassOption::flag("finite-only", "Assumes no infinity and no NaN"),
    PassOption::flag("unsafe-math", "Allows less accurate maths"),
    PassOption::flag("correct-sqrt", "Rounds square roots correctly").or("true"),
    LINK,
];

const NVVM_OPTIONS: &[PassOption] = &[
    MODULE,
    PassOption::text("triple", Vendor::Nvidia.triple(), "LLVM's triple"),
    PassOption::text("chip", "sm_50", "The chip"),
    FEATURES,
    LEVEL,
    FAST,
    PassOption::flag("ftz", "Flushes denormals to zero"),
    LINK,
    PassOption::text("ptxas-cmd-options", "", "Arguments for ptxas"),
];

pub static PASSES: [Pass; 2] = [
    Pass {
        name: "rocdl-attach-target",
        summary: "Adds an AMD target to each gpu.module",
        anchor: "",
        options: ROCDL_OPTIONS,
        action: Action::Run(|anchor, given| attach(rocdl_target(anchor.cx, given), anchor, given)),
    },
    Pass {
        name: "nvvm-attach-target",
        summary: "Adds an NVIDIA target to each gpu.module",
        anchor: "",
        options: NVVM_OPTIONS,
        action: Action::Run(|anchor, given| attach(nvvm_target(anchor.cx, given), anchor, given)),
    },
];

/// A text option, unless it has its default.
fn chosen(cx: &Context, given: &Given, options: &[PassOption], name: &str) -> Option<Attr> {
    let is_default = options.iter().any(|option| option.name == name && option.default == given.text(name));
    (!is_default).then(|| cx.string(given.text(name)))
}

fn strings<'t>(cx: &Context, items: impl IntoIterator<Item = &'t str>) -> Option<Attr> {
    let items: Vec<_> = items.into_iter().map(|item| cx.string(item)).collect();
    (!items.is_empty()).then(|| cx.array(&items))
}

/// Each row is a flag of the target, the option that sets it, and the value of the option that does.
fn flags(cx: &Context, given: &Given, rows: &[(&str, &str, bool)], more: Option<NamedAttr>) -> Option<Attr> {
    let set = rows.iter().filter(|(_, option, value)| given.flag(option) == *value);
    let entries: Vec<(Name, _)> = set.map(|row| (cx.name(row.0), Attr::UNIT)).chain(more).collect();
    (!entries.is_empty()).then(|| cx.dict(&entries))
}

/// The features, if `wave64` adds to them. A target has no flag for it, since it is the default of the option.
fn with_wide_waves(cx: &Context, given: &Given) -> Option<Attr> {
    let (chip, _) = Chip::parse(given.text("chip")).ok()?;
    let features = given.text(FEATURES.name);
    let widens = given.is_given("wave64") && given.flag("wave64") && chip.wave_size == 32;
    let separator = if features.is_empty() { "" } else { "," };
    (widens && !features.contains("+wavefrontsize64"))
        .then(|| cx.string(format!("{features}{separator}+wavefrontsize64")))
}

fn rocdl_target(cx: &Context, given: &Given) -> Attr {
    let rows = [
        ("no_wave64", "wave64", false),
        ("fast", "fast", true),
        ("daz", "daz", true),
        ("finite_only", "finite-only", true),
        ("unsafe_math", "unsafe-math", true),
        ("unsafe_sqrt", "correct-sqrt", false),
    ];
    let slot = rocdl::Target::SLOT;
    let text = |name| chosen(cx, given, ROCDL_OPTIONS, name);
    rocdl::Target::build(cx)
        .set(slot.level, given.number("O"))
        .set_attr(slot.triple, text("triple"))
        .set_attr(slot.chip, text("chip"))
        .set_attr(slot.features, with_wide_waves(cx, given).or(text("features")))
        .set_attr(slot.abi, text("abi"))
        .set_attr(slot.flags, flags(cx, given, &rows, None))
        .set_attr(slot.link, strings(cx, given.list("l")))
        .finish()
}

fn nvvm_target(cx: &Context, given: &Given) -> Attr {
    let ptxas = strings(cx, given.text("ptxas-cmd-options").split_whitespace())
        .map(|words| (cx.name("ptxas-cmd-options"), words));
    let slot = nvvm::Target::SLOT;
    let text = |name| chosen(cx, given, NVVM_OPTIONS, name);
    nvvm::Target::build(cx)
        .set(slot.level, given.number("O"))
        .set_attr(slot.triple, text("triple"))
        .set_attr(slot.chip, text("chip"))
        .set_attr(slot.features, text("features"))
        .set_attr(slot.flags, flags(cx, given, &[("fast", "fast", true), ("ftz", "ftz", true)], ptxas))
        .set_attr(slot.link, strings(cx, given.list("l")))
        .finish()
}

fn attach(target: Attr, anchor: Anchor<'_>, given: &Given) -> Result<()> {
    let cx = anchor.cx;
    let pattern = given.text(MODULE.name);
    let names = Regex::new(pattern)
        .map_err(|error| anchor.op().loc().error(format_args!("in the option 'module': {error}")))?;
    let modules = anchor.op().children().filter_map(Op::to::<gpu::Module>);
    let extend = |module: gpu::Module<'_>| {
        let mut targets = [module.targets().unwrap_or_default(), &[target]].concat();
        targets.dedup();
        (module.id, cx.array(&targets))
    };
    let changes: Vec<_> =
        modules.filter(|module| names.is_match(&cx[module.sym_name()].to_str_lossy())).map(extend).collect();
    if let Some(members) = anchor.body.nested_mut(anchor.id) {
        changes
            .into_iter()
            .for_each(|(module, targets)| members.set_prop(module, gpu::Module::SLOT.targets, Some(targets)));
    }
    Ok(())
}
