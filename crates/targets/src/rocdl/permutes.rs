//! Exchanges between lanes in fixed patterns, which do not go through workgroup memory.

use lowtide_ir::Type;
use lowtide_ir::def::*;

use crate::chips::Features;
use crate::intrinsic::{Intrinsic, call};
use crate::llvm::{VALUE, structure};

const SWAP: Intrinsic = call("{i32, i32}(i32, i32, fi=i1, boundControl=i1)");
const BY_LANE: Intrinsic = call("i32(i32, i32, i32, fi=i1, boundControl=i1)").needs(Features::GFX12);

/// What a chip needs for a `dpp_ctrl` field. No chip has what a reserved value needs.
pub fn dpp_needs(control: i64) -> Features {
    match control {
        // Within a quad; shifts and rotations within a row; mirrors.
        0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => Features::AMD,
        // Shifts and rotations of the wave; broadcasts to the next rows.
        0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => Features::GFX9_ONLY,
        0x150..=0x15f => Features::DPP_ROW_SHARE,
        // `row_xmask`
        0x160..=0x16f => Features::GFX10,
        _ => Features::AMD | Features::NVIDIA,
    }
}

ops! {
    /// Lanes that the masks leave out, or that have no source, keep `old`.
    UpdateDpp = "rocdl.update.dpp" {
        operands { old: One(SameAs(source)), source: One(VALUE) }
        props {
            control "dppCtrl": One(Int32), rows "rowMask": One(Int32), banks "bankMask": One(Int32),
            zero_if_missing "boundCtrl": One(Bit),
        }
        results { result: One(SameAs(source)) }
        syntax: "{attrs} {old}, {source} with {control}, {rows}, {banks}, {zero_if_missing} : {type source}",
        row: &call("T(T, T, dppCtrl=i32, rowMask=i32, bankMask=i32, boundCtrl=i1)")
            .also_needs(|op| op.to().map_or(Features::empty(), |op: UpdateDpp<'_>| dpp_needs(op.control()))),
    }

    /// Reads from the other row of 16 lanes. The two selectors hold four bits for each lane.
    PermuteAcrossRows = "rocdl.permlanex16" {
        operands { old: One(SameAs(source)), source: One(VALUE), low: One(VALUE), high: One(SameAs(low)) }
        props { fetch_inactive "fi": One(Bit), zero_if_missing "boundControl": One(Bit) }
        results { result: One(SameAs(source)) }
        syntax: "{attrs} {old}, {source}, {low}, {high}, {fetch_inactive}, {zero_if_missing} : {type source}, {type low}",
        row: &call("T(T, T, i32, i32, fi=i1, boundControl=i1)").needs(Features::GFX10),
    }

    /// The same within a row or across rows, where each lane selects its own source.
    PermuteByLane: Intrinsic = [
        PERMLANE16_VAR = "rocdl.permlane16.var", BY_LANE;
        PERMLANEX16_VAR = "rocdl.permlanex16.var", BY_LANE;
    ] {
        operands { old: One(I32), source: One(I32), selector: One(I32) }
        props { fetch_inactive "fi": One(Bit), zero_if_missing "boundControl": One(Bit) }
        results { result: One(I32) }
        syntax: "{attrs} {operands}, {fetch_inactive}, {zero_if_missing} : {signature operands result}",
        later: &[Later::New],
    }

    /// Swaps the odd rows of `first` with the even rows of `second`, and gives both.
    SwapRows: Intrinsic = [
        PERMLANE16_SWAP = "rocdl.permlane16.swap", SWAP.needs(Features::PERMLANE16_SWAP);
        PERMLANE32_SWAP = "rocdl.permlane32.swap", SWAP.needs(Features::GFX950);
    ] {
        operands { first: One(I32), second: One(I32) }
        props { fetch_inactive "fi": One(Bit), zero_if_missing "boundControl": One(Bit) }
        results { result: One(Built(|cx| structure(cx, &[Type::I32; 2]))) }
        syntax: "{attrs} {first}, {second}, {fetch_inactive}, {zero_if_missing} \
                 : ({type first}, {type second}) -> {@llvm_struct result}",
    }
}
