//! `ldmatrix` and `stmatrix`. Each of the first lanes gives the address of one row of a tile, which has 16 bytes.

use lowtide_ir::Result;

use crate::decode::{Decoder, IfAbsent};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::matrix::{Fragment, Number, require_whole_wave};
use crate::profile::Touch;
use crate::program::Mode;
use crate::program::{Register, Registers};

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.ldmatrix.sync.aligned.*" => load,
    "llvm.nvvm.stmatrix.sync.aligned.*" => store,
];

const ROW_BYTES: u64 = 16;

/// The row and the column of a number, from its lane and its place among that lane's numbers of the tile.
type Layout = fn(u64, u64) -> [u64; 2];

/// Each shape as it is named but for the count of tiles, with the rows of a tile and the bits of a number.
const SHAPES: [(&str, u64, u32, Layout); 4] = [
    ("m8n8.b16", 8, 16, |lane, item| [lane / 4, lane % 4 * 2 + item]),
    ("m8n8.trans.b16", 8, 16, |lane, item| [lane % 4 * 2 + item, lane / 4]),
    ("m16n16.trans.b8", 16, 8, |lane, item| [lane % 4 * 4 + item % 4, lane / 4 + item / 4 * 8]),
    ("m16n8.trans.b8", 8, 8, |lane, item| [lane % 4 * 2 + item % 2, lane / 4 + item / 2 * 8]),
];

/// The address of each number that a lane holds, and the bits of one.
fn addresses(d: &mut Decoder<'_, '_, '_>, call: &Call, touch: Touch) -> Result<(Vec<Register>, u32)> {
    let found = [1, 2, 4].into_iter().find_map(|tiles: u64| {
        let (size, form) = call.variant.split_once(&format!(".x{tiles}"))?;
        let name = format!("{size}{form}.");
        Some((tiles, *SHAPES.iter().find(|shape| name.starts_with(&format!("{}.", shape.0)))?))
    });
    let (tiles, (_, height, bits, layout)) = found.ok_or_else(|| call.unmodelled(d))?;
    let [rows] = call.scalars(d)?;
    require_whole_wave(d);
    d.emit_for_order(|step| step.meet_in_wave());
    let lane = d.lane_id();
    let loc = d.loc();
    if d.is_checked {
        d.emit(move |step| {
            let is_misaligned = |[row, lane]: [u64; 2]| lane < height * tiles && row % ROW_BYTES != 0;
            for lane in step.lanes_where([rows, lane], is_misaligned) {
                step.report_misaligned(lane, step.get(rows, lane), ROW_BYTES, loc, "gives a row at");
            }
        });
    }
    if d.is_profiled() {
        let gives_row = d.map([lane], move |[lane]| (lane < height * tiles).into());
        let given = d.only_where(gives_row, rows);
        d.count_access(touch, given, ROW_BYTES);
    }
    let size = u64::from(bits / 8);
    let items = height * ROW_BYTES / size / 32;
    let address = |number: u64| {
        let source = d.map([lane], move |[lane]| number / items * height + layout(lane, number % items)[0]);
        let row = d.gather(rows, source, IfAbsent::Zero);
        d.map([row, lane], move |[row, lane]| row.wrapping_add(size * layout(lane, number % items)[1]))
    };
    Ok(((0..items * tiles).map(address).collect(), bits))
}

fn load(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let (addresses, bits) = addresses(d, call, Touch::Read)?;
    let ty = d.cx.int_type(bits);
    let numbers = d.as_one_access(0, |d| {
        addresses
            .into_iter()
            .map(|address| Ok(d.load(ty, address, 1, Mode::Plain)?[0]))
            .collect::<Result<Vec<_>>>()
    })?;
    d.emit_for_order(|step| step.meet_in_wave());
    d.assemble(&numbers, bits, call.result)
}

fn store(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let (addresses, bits) = addresses(d, call, Touch::Write)?;
    let ty = d.cx.int_type(bits);
    let numbers = Fragment::new(d, &call.arguments[1..], Number::Unsigned(bits))?.items;
    d.as_one_access(0, |d| {
        let mut stores = addresses.into_iter().zip(numbers);
        stores.try_for_each(|(address, number)| d.store(ty, &[number], address, 1, Mode::Plain))
    })?;
    d.emit_for_order(|step| step.meet_in_wave());
    Ok(())
}
