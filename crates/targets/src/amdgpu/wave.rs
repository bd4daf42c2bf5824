//! Exchanges between lanes in fixed patterns.

use lowtide_ir::def::*;
use lowtide_ir::{Attr, Result};

use super::{lanes, one_of, total_width};

enums! {
    /// A row is 16 lanes.
    DppKind = Spelling::Bare("amdgpu.dpp_perm") => {
        Quad "quad_perm", RowLeft "row_shl", RowRight "row_shr", RowRotate "row_ror",
        WaveLeft "wave_shl", WaveRight "wave_shr", WaveRotateRight "wave_ror", WaveRotateLeft "wave_rol",
        Mirror "row_mirror", HalfMirror "row_half_mirror", Broadcast15 "row_bcast_15", Broadcast31 "row_bcast_31",
    }
}

const NUMBERS: Constraint = Is("an integer or a float, or a 1-D vector of them", |cx, ty| {
    let element = if lanes(cx, ty).is_some() { ty.element(cx) } else { ty };
    element.is_int(cx) || element.is_float(cx)
});

ops! {
    /// Lanes that the masks leave out keep `old`. So do those with no source, unless `bound_ctrl` zeroes them.
    Dpp = "amdgpu.dpp" {
        operands { old: One(SameAs(result)), source: One(SameAs(result)) }
        props {
            kind: One(DppKind), argument "permArgument": Maybe(AnyAttr),
            row_mask: Defaulted(Int32, 15), bank_mask: Defaulted(Int32, 15), bound_ctrl: Defaulted(Bool),
        }
        results { result: One(NUMBERS) }
        syntax: "{old} {source}  {kind}{if argument}({argument}){end}{attrs} : {type result}",
        effects: &[MayTrap],
        verify: verify_dpp,
    }

    /// In each 32 lanes, lane `n` reads from lane `(n & and_mask | or_mask) ^ xor_mask`.
    Swizzle = "amdgpu.swizzle_bitmode" {
        operands { source: One(SameAs(result)) }
        props { and_mask: One(Int32), or_mask: One(Int32), xor_mask: One(Int32) }
        results { result: One(NUMBERS) }
        syntax: "{source} {and_mask} {or_mask} {xor_mask}{attrs} : {type result}",
        effects: &[MayTrap],
    }

    /// Lane `n` reads from lane `n ^ row_length`.
    SwapRows = "amdgpu.permlane_swap" {
        operands { source: One(SameAs(result)) }
        props { row_length: One(Int32), fetch_inactive: Defaulted(Bool), bound_ctrl: Defaulted(Bool) }
        results { result: One(NUMBERS) }
        syntax: "{source} {row_length}{attrs} : {type result}",
        effects: &[MayTrap],
        verify: |op| one_of(op, SwapRows::SLOT.row_length, &[16, 32]),
    }

    /// Each lane reads from the lane that it selects: in its own row, or with `cross` in the neighbouring one.
    PermuteByLane = "amdgpu.permlane_var" {
        operands { source: One(SameAs(result)), selector: One(I32) }
        props { cross: Defaulted(Bool), fetch_inactive: Defaulted(Bool), bound_ctrl: Defaulted(Bool) }
        results { result: One(NUMBERS) }
        syntax: "{source}, {selector}{attrs} : {type result}",
        effects: &[MayTrap],
        later: &[Later::New],
    }
}

impl Dpp<'_> {
    /// The instruction's `dpp_ctrl` field, if the argument suits the kind.
    pub fn control(self) -> Option<i64> {
        let cx = self.cx;
        let argument = self.argument().filter(|&argument| argument != Attr::UNIT);
        let shifted = |base: i64| Some(base + argument?.as_int(cx).filter(|lanes| (1..16).contains(lanes))?);
        let plain = |control| argument.is_none().then_some(control);
        match self.kind() {
            DppKind::Quad => {
                let sources = argument?.as_array(cx).filter(|sources| sources.len() == 4)?;
                let append = |bits: i64, source: &Attr| {
                    Some(bits << 2 | source.as_int(cx).filter(|lane| (0..4).contains(lane))?)
                };
                sources.iter().rev().try_fold(0, append)
            }
            DppKind::RowLeft => shifted(0x100),
            DppKind::RowRight => shifted(0x110),
            DppKind::RowRotate => shifted(0x120),
            DppKind::WaveLeft => plain(0x130),
            DppKind::WaveRotateLeft => plain(0x134),
            DppKind::WaveRight => plain(0x138),
            DppKind::WaveRotateRight => plain(0x13c),
            DppKind::Mirror => plain(0x140),
            DppKind::HalfMirror => plain(0x141),
            DppKind::Broadcast15 => plain(0x142),
            DppKind::Broadcast31 => plain(0x143),
        }
    }
}

fn verify_dpp(op: Dpp<'_>) -> Result<()> {
    let cx = op.cx;
    let ty = op.result().ty();
    ensure!(total_width(cx, ty) <= 64, op, "can move at most 64 bits, not '{}'", ty.show(cx));
    let wanted = match op.kind() {
        DppKind::Quad => "four lanes from 0 to 3",
        DppKind::RowLeft | DppKind::RowRight | DppKind::RowRotate => "a distance from 1 to 15",
        _ => "no argument",
    };
    ensure!(op.control().is_some(), op, "needs {wanted} for {}", op.kind().word());
    Ok(())
}
