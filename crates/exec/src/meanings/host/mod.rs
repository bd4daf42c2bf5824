//! What host code calls: the C library's heap, which kernels have too, the runtime wrappers and MLIR's runner library.

mod memrefs;
mod runtime;

use lowtide_ir::Result;

use super::External;
use super::calls::Call;
use super::nvidia::in_each_lane;
use super::printf::{for_each_thread, print, shortest_general};
use crate::decode::Decoder;
use crate::program::{Pool, Register, Request};

pub static EXTERNALS: &[&[External]] = &[LIBRARY, memrefs::EXTERNALS, runtime::EXTERNALS];

static LIBRARY: &[External] = externals![
    "malloc" | "__ockl_dm_alloc" => |d, call| if d.is_host { allocate(d, call, 0, Pool::Heap) } else { allocate_in_kernel(d, call) },
    "aligned_alloc" => |d, call| allocate(d, call, 1, Pool::Heap),
    "free" | "__ockl_dm_dealloc" => free,
    "printI64" => |d, call| print_number(d, call, |bits| (bits as i64).to_string()),
    "printU64" => |d, call| print_number(d, call, |bits| bits.to_string()),
    "printF32" => |d, call| print_number(d, call, |bits| shortest_general(f32::from_bits(bits as u32).into())),
    "printF64" => |d, call| print_number(d, call, |bits| shortest_general(f64::from_bits(bits))),
    "printOpen" => |d, _| print_mark(d, "( "),
    "printClose" => |d, _| print_mark(d, " )"),
    "printComma" => |d, _| print_mark(d, ", "),
    "printNewline" => |d, _| print_mark(d, "\n"),
];

fn on_host(d: &Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    if d.is_host { Ok(()) } else { Err(d.unmodelled(format_args!(" of '{}' in a kernel", call.name))) }
}

fn allocate(d: &mut Decoder<'_, '_, '_>, call: &Call, size_at: usize, pool: Pool) -> Result<Register> {
    let [bytes] = on_host(d, call).and(call.scalars_from(d, size_at))?;
    let result = d.register();
    d.request(Request::Allocate { bytes, pool, result });
    Ok(result)
}

fn allocate_in_kernel(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Register> {
    let [size] = call.scalars(d)?;
    let result = d.register();
    in_each_lane(d, [size], move |step, lane, [size], site| {
        let address = step.allocate_on_heap(size, site);
        step.set(result, lane, address);
    });
    Ok(result)
}

fn free(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let [address] = call.scalars(d)?;
    if d.is_host {
        d.request(Request::Free { address, stream: None });
    } else {
        in_each_lane(d, [address], |step, lane, [address], site| step.free_on_heap(lane, address, site));
    }
    Ok(())
}

fn print_number(d: &mut Decoder<'_, '_, '_>, call: &Call, text: fn(u64) -> String) -> Result<()> {
    for_each_thread(d, call.scalars::<1>(d)?.into(), move |step, _, _, values| {
        print(step, text(values[0]).as_bytes())
    });
    Ok(())
}

fn print_mark(d: &mut Decoder<'_, '_, '_>, mark: &'static str) -> Result<()> {
    for_each_thread(d, Vec::new(), move |step, _, _, _| print(step, mark.as_bytes()));
    Ok(())
}
