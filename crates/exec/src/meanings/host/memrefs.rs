//! The `printMemref*` functions of MLIR's runner library, whose output tests depend on to the last space.

use lowtide_ir::Result;
use lowtide_ir::number::{FloatFormat, sign_extend};

use crate::decode::Decoder;
use crate::machine::Step;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::printf::{for_each_thread, print, shortest_general};
use crate::program::Site;

pub static EXTERNALS: &[External] = externals!["printMemref*" | "_mlir_ciface_printMemref*" => print_memref];

/// The end of a function's name, the bytes of a number, how many make an element, and the text of one.
type Element = (&'static str, usize, u64, fn(u64) -> String);

const SINGLE: fn(u64) -> String = |bits| shortest_general(f32::from_bits(bits as u32).into());
const DOUBLE: fn(u64) -> String = |bits| shortest_general(f64::from_bits(bits));

static ELEMENTS: &[Element] = &[
    ("I8", 1, 1, |bits| char::from(bits as u8).into()),
    ("I16", 2, 1, |bits| sign_extend(bits, 16).to_string()),
    ("I32", 4, 1, |bits| sign_extend(bits, 32).to_string()),
    ("I64", 8, 1, |bits| (bits as i64).to_string()),
    ("Ind", 8, 1, |bits| bits.to_string()),
    ("BF16", 2, 1, |bits| shortest_general(FloatFormat::BF16.decode(bits.into()))),
    ("F16", 2, 1, |bits| shortest_general(FloatFormat::F16.decode(bits.into()))),
    ("F32", 4, 1, SINGLE),
    ("F64", 8, 1, DOUBLE),
    ("C32", 4, 2, SINGLE),
    ("C64", 8, 2, DOUBLE),
];

pub const MOST_DIMENSIONS: u64 = 64;

struct Printer<'p, 's, 'g> {
    step: &'p mut Step<'s, 'g>,
    lane: usize,
    site: Site,
    element: &'static Element,
}

/// The name has `Shape` or a rank such as `2d`, and then the element type.
fn print_memref(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let with_prefix = |element: &'static Element| Some((element, call.variant.strip_suffix(element.0)?));
    let (element, prefix) = ELEMENTS.iter().find_map(with_prefix).ok_or_else(|| call.unmodelled(d))?;
    let rank = prefix.strip_suffix('d').and_then(|rank| rank.parse::<u64>().ok());
    let has_data = prefix != "Shape";
    let operands = if call.name.starts_with('_') {
        call.scalars::<1>(d)?.to_vec()
    } else {
        call.scalars::<2>(d)?.to_vec()
    };
    for_each_thread(d, operands, move |step, lane, site, values| {
        let mut printer = Printer { step, lane, site, element };
        let found = match (rank, &values[..]) {
            (Some(rank), &[descriptor]) | (None, &[rank, descriptor]) => Some(vec![rank, descriptor]),
            _ => printer.words(values[0], 2),
        };
        let kind = if rank.is_some() { "Memref" } else { "Unranked Memref" };
        found.and_then(|found| printer.memref(kind, found[0].min(MOST_DIMENSIONS), found[1], has_data));
    });
    Ok(())
}

impl Printer<'_, '_, '_> {
    /// What was never written is shown as it is, since tests print buffers before filling them.
    fn read(&mut self, address: u64, size: usize) -> Option<u64> {
        self.step.peek(self.lane, address, size, self.site, None)
    }

    fn words(&mut self, address: u64, count: u64) -> Option<Vec<u64>> {
        (0..count).map(|word| self.read(address.wrapping_add(8 * word), 8)).collect()
    }

    fn text(&mut self, text: &str) {
        print(self.step, text.as_bytes());
    }

    fn memref(&mut self, kind: &str, rank: u64, descriptor: u64, has_data: bool) -> Option<()> {
        let fields: Vec<_> =
            self.words(descriptor, 3 + 2 * rank)?.into_iter().map(|word| word as i64).collect();
        let base = fields[1];
        let offset = fields[2];
        let (sizes, strides) = fields[3..].split_at(rank as usize);
        self.text(&format!(
            "{kind} base@ = {base:#x} rank = {rank} offset = {offset} sizes = {sizes:?} strides = {strides:?}"
        ));
        if has_data {
            self.text(if rank == 0 { " data = \n[" } else { " data = \n" });
            self.part(base as u64, offset, sizes, strides, 0)?;
        }
        self.text(if has_data && rank == 0 { "]\n" } else { "\n" });
        Some(())
    }

    fn part(&mut self, base: u64, offset: i64, sizes: &[i64], strides: &[i64], dim: usize) -> Option<()> {
        let &(_, size, count, text) = self.element;
        if dim == sizes.len() {
            let start = base.wrapping_add((offset as u64).wrapping_mul(count * size as u64));
            let number = |part| self.read(start.wrapping_add(part * size as u64), size).map(text);
            let numbers = (0..count).map(number).collect::<Option<Vec<_>>>()?.join(",");
            self.text(&if count > 1 { format!("({numbers})") } else { numbers });
            return Some(());
        }
        self.text("[");
        for index in 0..sizes[dim] {
            if index > 0 {
                self.text(if dim + 1 < sizes.len() { ", \n" } else { ", " });
                self.text(&" ".repeat(dim + 1));
            }
            self.part(base, offset.wrapping_add(index.wrapping_mul(strides[dim])), sizes, strides, dim + 1)?;
        }
        self.text("]");
        Some(())
    }
}
