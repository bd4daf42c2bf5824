//! The hardware registers that `s_setreg` writes.

use lowtide_ir::Result;

use crate::decode::Decoder;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::program::Register;

pub static EXTERNALS: &[External] = externals![
    "llvm.amdgcn.s.setreg" => |d, call| {
        let [field] = call.immediates(d, 0)?;
        let [value] = call.scalars_from(d, 1)?;
        set_register(d, field & 63, field >> 6 & 31, (field >> 11 & 31) + 1, value)
    },
];

pub const MODE: u64 = 1;
/// It only changes how instructions wait for each other.
const SCHED_MODE: u64 = 26;
/// The bits of `MODE` that choose how floats are rounded.
const ROUNDING: u64 = 0xF;
/// The bit of `MODE` that makes a conversion which overflows give the largest finite value.
const FP16_OVFL: u64 = 23;

/// The other bits of `MODE` are about denormals, exceptions and scheduling.
pub fn set_register(
    d: &mut Decoder<'_, '_, '_>,
    id: u64,
    offset: u64,
    size: u64,
    value: Register,
) -> Result<()> {
    let written = ((1 << size) - 1) << offset;
    let may_round_otherwise = d.known(value).map_or(!0, |value| value << offset) & written & ROUNDING != 0;
    match id {
        SCHED_MODE => {}
        MODE if may_round_otherwise => return Err(d.unmodelled(" that changes the rounding mode")),
        MODE if written >> FP16_OVFL & 1 == 0 => {}
        MODE => d.emit(move |step| {
            let is_on = step.get(value, step.active.lowest()) >> (FP16_OVFL - offset) & 1;
            let wave = step.wave();
            step.block.saturating_waves = step.block.saturating_waves & !(1 << wave) | is_on << wave;
        }),
        _ => return Err(d.unmodelled(format_args!(" of hardware register {id}"))),
    }
    Ok(())
}

/// Whether the wave has set `FP16_OVFL`.
pub fn saturates(d: &mut Decoder<'_, '_, '_>) -> Register {
    d.per_wave(|step| step.block.saturating_waves >> step.wave() & 1)
}
