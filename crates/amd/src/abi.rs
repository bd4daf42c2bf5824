//! What code is made for, and what a kernel's attributes say of its launches.

use lowtide_ir::{ByteSlice, Op};
use lowtide_kernel::{Behaviour, Callee, CalleeKind, Machine};
use lowtide_targets::chips::{Chip, MOST_THREADS, Modes};
use lowtide_targets::{DataLayout, llvm};

use crate::isa::Family;

pub struct Target {
    pub chip: &'static Chip,
    pub family: Family,
    pub layout: DataLayout,
    pub modes: Modes,
    /// The version of the code object, times 100.
    pub version: u32,
}

/// The numbers of an attribute that is one, or a list of them in text.
fn numbers(kernel: Op<'_>, name: &str, key: &str) -> Vec<u32> {
    let own = kernel.attr(name);
    let passed = || kernel.to::<llvm::Func>()?.passed(key);
    let text = own.and_then(|own| own.as_str(kernel.cx)).or_else(passed).unwrap_or_default();
    let listed = text.split_str(",").filter_map(|number| number.trim_ascii().to_str().ok()?.parse().ok());
    own.and_then(|own| own.as_int(kernel.cx)?.try_into().ok()).into_iter().chain(listed).collect()
}

/// Whether every block of a launch has the same size.
pub fn has_whole_blocks(kernel: Op<'_>) -> bool {
    let passed = kernel.to::<llvm::Func>().and_then(|kernel| kernel.passed("uniform-work-group-size"));
    kernel.attr("rocdl.uniform_work_group_size") != Some(lowtide_ir::Attr::FALSE)
        && passed.is_none_or(|text| text == "true")
}

impl Target {
    /// `None` for a chip that is not covered.
    pub fn new(chip: &'static Chip, modes: Modes, version: u32) -> Option<Self> {
        Some(Self {
            chip,
            family: Family::of(chip)?,
            layout: DataLayout::parse(chip.vendor.data_layout())?,
            modes,
            version,
        })
    }

    pub fn most_threads(&self, kernel: Op<'_>) -> u32 {
        let stated = ["rocdl.max_flat_work_group_size", "rocdl.flat_work_group_size"]
            .iter()
            .find_map(|name| numbers(kernel, name, "").pop());
        stated.unwrap_or(MOST_THREADS as u32)
    }

    pub fn block_size(&self, kernel: Op<'_>) -> Option<[u32; 3]> {
        let sizes =
            kernel.attr("rocdl.reqd_work_group_size")?.as_dense_array(kernel.cx, lowtide_ir::Type::I32)?;
        Some([0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| size as u32)))
    }

    /// The hardware's modes for denormals, of `f32` and of the other floats: a bit for inputs that are kept, and one
    /// for results.
    pub fn denormal_modes(&self, kernel: Op<'_>) -> [u32; 2] {
        let Some(kernel) = kernel.to::<llvm::Func>() else { return [3; 2] };
        [kernel.f32_flushing(), kernel.flushing()]
            .map(|it| u32::from(!it.results) << 1 | u32::from(!it.inputs))
    }

    pub fn flushes(&self, kernel: Op<'_>) -> bool {
        self.denormal_modes(kernel)[0] != 3
    }

    /// These chips set up a wave of 32 lanes wrongly unless it is given 16 scalar registers.
    pub fn pads_user_registers(&self) -> bool {
        ["gfx1100", "gfx1102", "gfx11-generic"].contains(&self.chip.name)
    }

    /// As the assembler and the metadata name it.
    pub fn id(&self) -> String {
        format!("{}--{}{}", self.chip.vendor.triple(), self.chip.name, self.modes)
    }
}

impl Machine for Target {
    fn chip(&self) -> &'static Chip {
        self.chip
    }

    fn behaviour(&self, function: Op<'_>, callee: &Callee) -> Result<Behaviour, String> {
        let found = crate::select::resolve(self, function, callee).ok_or_else(|| match callee.kind {
            CalleeKind::Assembly { .. } => "its assembly is not one instruction that lowtide knows".into(),
            CalleeKind::External => format!("nothing defines '{}'", &function.cx[callee.name]),
            CalleeKind::Intrinsic => {
                format!("there is no instruction for '{}' on {}", &function.cx[callee.name], self.chip.name)
            }
        })?;
        Ok(Behaviour {
            effect: found.effect,
            range: found.range,
            immediates: found.immediates,
            gives_a_lane: found.gives_first_lane,
        })
    }
}

pub struct Limits {
    /// The vector registers and accumulators that a thread can have, if a whole block is to fit a compute unit.
    pub registers: u32,
}

impl Limits {
    pub fn of(kernel: Op<'_>, target: &Target) -> Self {
        let unit = target.chip.compute_unit();
        let needed = target.most_threads(kernel).div_ceil(unit.wave_size).div_ceil(unit.simds);
        // It is a hint. As in LLVM, one that the chip cannot meet costs the kernel no registers.
        let asked = numbers(kernel, "rocdl.waves_per_eu", "amdgpu-waves-per-eu")
            .first()
            .copied()
            .filter(|&waves| waves <= unit.waves / unit.simds);
        let share = unit.vector.size / needed.max(asked.unwrap_or(1)).max(1);
        Self { registers: (share - share % unit.vector.granule).min(unit.most_registers) }
    }
}
