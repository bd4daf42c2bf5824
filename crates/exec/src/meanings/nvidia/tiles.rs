//! `ldmatrix` and `stmatrix`, for 8 by 8 tiles of 16 bits. Eight lanes give the addresses of a tile's rows.

use lowtide_ir::{Result, Type};

use crate::decode::{Decoder, IfAbsent};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::matrix::{Fragment, Number, require_whole_wave};
use crate::program::Mode;
use crate::program::{Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.ldmatrix.sync.aligned.m8n8.*" => load,
    "llvm.nvvm.stmatrix.sync.aligned.m8n8.*" => store,
];

const ROW_ALIGNMENT: u64 = 16;

/// The address of each half that a lane holds: two neighbours in a row of each tile, or else in a column.
fn addresses(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Vec<Register>> {
    let tiles = ["x1.", "x2.", "x4."].iter().position(|count| call.variant.starts_with(count));
    let (tiles, [rows]) = (1 << tiles.ok_or_else(|| call.unmodelled(d))?, call.scalars(d)?);
    let transposes = call.variant.contains("trans");
    require_whole_wave(d);
    d.emit_for_order(|step| step.meet_in_wave());
    let (lane, loc) = (d.lane_id(), d.loc());
    if d.is_checked {
        d.emit(move |step| {
            for lane in
                step.lanes_where([rows, lane], |[row, lane]| lane < 8 * tiles && row % ROW_ALIGNMENT != 0)
            {
                step.report_misaligned(lane, step.get(rows, lane), ROW_ALIGNMENT, loc, "gives a row at");
            }
        });
    }
    let address = |half: u64| {
        let place = move |lane: u64| {
            if transposes { [lane % 4 * 2 + half % 2, lane / 4] } else { [lane / 4, lane % 4 * 2 + half % 2] }
        };
        let source = d.map([lane], move |[lane]| half / 2 * 8 + place(lane)[0]);
        let row = d.gather(rows, source, IfAbsent::Zero);
        d.map([row, lane], move |[row, lane]| row.wrapping_add(2 * place(lane)[1]))
    };
    Ok((0..2 * tiles).map(address).collect())
}

fn load(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let halves =
        addresses(d, call)?.into_iter().map(|address| Ok(d.load(Type::I16, address, 1, Mode::Plain)?[0]));
    let halves = halves.collect::<Result<Vec<_>>>()?;
    d.emit_for_order(|step| step.meet_in_wave());
    d.assemble(&halves, 16, call.result)
}

fn store(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let (addresses, halves) =
        (addresses(d, call)?, Fragment::new(d, &call.arguments[1..], Number::Unsigned(16))?.items);
    addresses
        .into_iter()
        .zip(halves)
        .try_for_each(|(address, half)| d.store(Type::I16, &[half], address, 1, Mode::Plain))?;
    d.emit_for_order(|step| step.meet_in_wave());
    Ok(())
}
