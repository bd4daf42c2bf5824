//! Hopper's products. Each warp of a warpgroup computes its own 16 rows.

use lowtide_ir::Result;

use super::commit;
use super::products::number;
use super::shared_matrix::{Descriptor, Form, LINE_BYTES, Lines};
use crate::checks::faults::Check;
use crate::checks::marks::Cause;
use crate::decode::Decoder;
use crate::machine::Step;
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::matrix::{Fragment, require_whole_wave};
use crate::order::copies::CopyKind;
use crate::program::{Register, Registers, Site};

const ROWS: usize = 16;

pub static EXTERNALS: &[External] = externals![
    "llvm.nvvm.wgmma.fence.sync.aligned" => |d, _| {
        d.emit_for_order(|step| step.block.fenced_waves |= 1 << step.wave());
        Ok(())
    },
    "llvm.nvvm.wgmma.commit_group.sync.aligned" => |d, _| commit(d, CopyKind::Product),
    "llvm.nvvm.wgmma.wait_group.sync.aligned" => |d, call| {
        let [left] = call.immediates(d, 0)?;
        d.emit_for_order(move |step| step.wait_for_products(left));
        Ok(())
    },
    // LLVM has no such intrinsic. The PTX reader calls this with the instruction's operands, and with its
    // name and a last word, which keeps the types from being taken for overloads.
    "lowtide.wgmma.*" => multiply,
];

struct Product {
    columns: usize,
    sum: Fragment,
    /// Four registers, or a descriptor.
    a: Registers,
    b: Register,
    accumulates: Register,
    forms: [Form; 2],
    saturates: bool,
    outputs: Registers,
    site: Site,
}

fn multiply(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<Registers> {
    let mut words = call.variant.split('.');
    let shape = words.next().and_then(|shape| shape.strip_prefix("m64n")?.split_once('k'));
    let sizes = shape.and_then(|(columns, depth)| {
        Some([columns.parse::<usize>().ok()?, depth.parse::<u16>().ok()?.into()])
    });
    let numbers: Vec<_> = words.filter_map(number).collect();
    let (Some([columns @ 8..=256, depth]), &[result, a_number, b_number]) = (sizes, &numbers[..]) else {
        return Err(call.unmodelled(d));
    };
    let fits = [a_number, b_number]
        .iter()
        .all(|number| number.bits() <= 32 && number.bits() as usize * depth == 8 * LINE_BYTES);
    let held = columns * result.bits() as usize / 64;
    if !fits || columns % 8 != 0 || !matches!(result.bits(), 16 | 32) {
        return Err(call.unmodelled(d));
    }
    let is_in_registers = call.argument(d, held)?.ty != lowtide_ir::Type::I64;
    let a: Registers = if is_in_registers {
        call.scalars_from::<4>(d, held)?[..].into()
    } else {
        call.scalars_from::<1>(d, held)?[..].into()
    };
    let [b, accumulates] = call.scalars_from(d, held + a.len())?;
    let flags = (held + a.len() + 2..call.arguments.len())
        .map(|index| call.immediates(d, index).map(|[flag]| flag as i32));
    let ([scale_a, scale_b], transposes) = match flags.collect::<Result<Vec<_>>>()?[..] {
        [] => ([1, 1], [0, 0]),
        [scale_a, scale_b] => ([scale_a, scale_b], [0, 0]),
        [scale_a, scale_b, of_b] if is_in_registers => ([scale_a, scale_b], [0, of_b]),
        [scale_a, scale_b, of_a, of_b] if !is_in_registers => ([scale_a, scale_b], [of_a, of_b]),
        _ => return Err(call.unmodelled(d)),
    };
    let forms = [(a_number, scale_a, transposes[0]), (b_number, scale_b, transposes[1])].map(
        |(number, scale, transposes)| Form {
            number,
            slot_bits: number.bits(),
            is_transposed: transposes != 0,
            is_negated: scale < 0,
        },
    );
    let sum = Fragment::new(d, &call.arguments[..held], result)?;
    if sum.items.len() != columns / 2 {
        return Err(call.unmodelled(d));
    }
    require_whole_wave(d);
    require_fence(d);
    d.count_matrix_ops(2 * depth * sum.items.len());
    let outputs = d.fresh(sum.items.len());
    let saturates = call.variant.contains("satfinite");
    let product = Product {
        columns,
        sum,
        a,
        b,
        accumulates,
        forms,
        saturates,
        outputs: outputs.clone(),
        site: d.site(),
    };
    d.emit(move |step| _ = product.compute(step));
    d.assemble(&outputs, result.bits(), call.result)
}

fn require_fence(d: &mut Decoder<'_, '_, '_>) {
    let here = d.loc();
    let writer = d.is_checked.then(|| d.unfenced_writer()).flatten();
    d.emit_for_order(move |step| {
        if writer.is_some() || step.block.fenced_waves & 1 << step.wave() == 0 {
            step.report_at(Check::Race.at(here), step.active.lowest(), 0, |who, _| {
                let error =
                    here.error(format_args!("missing wgmma.fence: {who} hands its registers to a product"));
                match writer {
                    Some(there) => {
                        error.note_at(there, "one of them is written here, and no wgmma.fence follows")
                    }
                    None => error.note("its warp has passed no wgmma.fence"),
                }
            });
        }
    });
}

impl Product {
    /// `None` follows a fault.
    fn compute(&self, step: &mut Step<'_, '_>) -> Option<()> {
        let issuer = step.issue(step.active, CopyKind::Product, self.site);
        let [a_form, b_form] = self.forms;
        let read = |step: &mut Step<'_, '_>, descriptor, lines, form| {
            step.require_defined(descriptor, step.loc(self.site), "as a descriptor");
            let descriptor = Descriptor::new(step, issuer, step.get(descriptor, issuer.lane))?;
            Some(Lines::read(step, issuer, descriptor, lines, form))
        };
        let first_row = step.wave() % 4 * ROWS;
        let rows = match self.a[..] {
            [descriptor] => read(step, descriptor, first_row..first_row + ROWS, a_form)?,
            _ => self.rows_in_registers(step),
        };
        let columns = read(step, self.b, 0..self.columns, b_form)?;
        let pending = step.pending_mark(self.site);
        let number = self.sum.number;
        for (item, (&output, &start)) in self.outputs.iter().zip(&self.sum.items).enumerate() {
            for lane in step.active {
                let accumulates = step.get(self.accumulates, lane) != 0;
                let first = if accumulates { number.decode(step.get(start, lane)) } else { 0.0 };
                let row = lane / 4 + 8 * (item / 2 % 2);
                let (total, mark) =
                    rows.dot(row, &columns, 8 * (item / 4) + 2 * (lane % 4) + item % 2, first);
                // One product may follow another on the same sum with no wait.
                let earlier = step
                    .marks
                    .get(start, lane)
                    .filter(|mark| accumulates && !matches!(mark.cause, Cause::Pending(_)));
                step.set(output, lane, number.encode(total, self.saturates));
                step.marks.set(output, lane, earlier.or(mark).or(pending));
            }
        }
        Some(())
    }

    fn rows_in_registers(&self, step: &Step<'_, '_>) -> Lines {
        let form = self.forms[0];
        let mut rows = Lines::new(ROWS, form);
        for (index, &register) in self.a.iter().enumerate() {
            for lane in step.active {
                let row = lane / 4 + 8 * (index % 2);
                let word = step.get(register, lane) as u32;
                rows.take_word(row, 4 * (index / 2) + lane % 4, word, step.marks.get(register, lane), form);
            }
        }
        rows
    }
}
