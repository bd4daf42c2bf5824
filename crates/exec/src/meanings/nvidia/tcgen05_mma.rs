//! Blackwell's products. Each quarter of tensor memory computes its own rows, with its own copy of the scales.

use lowtide_ir::Result;
use lowtide_ir::number::FloatFormat::{self, *};
use lowtide_ir::number::truncate;

use super::cluster::ranks_of_group;
use super::shared_matrix::{Descriptor, Form, LINE_BYTES, Lines, fields};
use super::{in_each_lane, refuse};
use crate::decode::Decoder;
use crate::machine::Step;
use crate::machine::tensor_memory::{QUARTER, ROWS, TensorOp, Word, place};
use crate::meanings::External;
use crate::meanings::calls::Call;
use crate::meanings::matrix::Number;
use crate::order::copies::CopyKind;
use crate::program::Lanes;

pub static EXTERNALS: &[External] = externals!["llvm.nvvm.tcgen05.mma.*" => multiply];

/// The first four have these numbers in the intrinsics.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    F16,
    Tf32,
    /// Floats of 8, 6 or 4 bits, each of which counts for a byte.
    Narrow,
    I8,
    /// Floats of 4 bits with no padding.
    FourBits,
}

/// What the instruction's name and its constants say.
#[derive(Clone, Copy)]
struct Instruction {
    kind: Kind,
    is_a_shared: bool,
    is_paired: bool,
    is_weight_stationary: bool,
    /// How many numbers share a scale, if there are scales.
    scale_block: Option<usize>,
    /// What the earlier sum is multiplied by.
    sum_scale: f64,
}

/// The arguments are the sum, A, B, the instruction descriptor and whether to accumulate. Then come the scales of A and
/// B, or else that of the sum and the mask of rows to leave alone; and last the constants.
fn multiply(d: &mut Decoder<'_, '_, '_>, call: &Call) -> Result<()> {
    let has = |word| call.variant.split('.').any(|own| own == word);
    if ["sp", "ashift", "zero_col_mask"].into_iter().any(has) {
        return Err(call.unmodelled(d));
    }
    let mut operands = [d.constant(0); 15];
    let mut next = if has("block_scale") { 7 } else { 5 };
    for (index, operand) in operands.iter_mut().enumerate().take(next) {
        [*operand] = call.scalars_from(d, index)?;
    }
    let [halvings] = if has("scale_d") { call.immediates(d, next)? } else { [0] };
    next += usize::from(has("scale_d"));
    if has("disable_output_lane") {
        operands[7..].iter_mut().zip(&call.argument(d, next)?.registers).for_each(|(own, &word)| *own = word);
        next += 1;
    }
    let [first, second] = call.immediates(d, next)?;
    let (kind, group) = match has("block_scale") {
        true => (if has("mxf8f6f4") { Kind::Narrow } else { Kind::FourBits }, first),
        false => {
            let kind = [Kind::F16, Kind::Tf32, Kind::Narrow, Kind::I8].get(first as usize);
            (*kind.ok_or_else(|| call.unmodelled(d))?, second)
        }
    };
    let instruction = Instruction {
        kind,
        is_a_shared: has("shared"),
        is_paired: if has("disable_output_lane") { has("cg2") } else { group == 2 && !has("ws") },
        is_weight_stationary: has("ws"),
        scale_block: has("block_scale").then_some(if has("block16") { 16 } else { 32 }),
        sum_scale: 0.5f64.powi(halvings as i32),
    };
    in_each_lane(d, operands, move |step, lane, values, site| {
        let [sum, a, b, descriptor, accumulates, a_scales, b_scales, disabled @ ..] = values;
        let Some(shape) = Shape::read(instruction, descriptor) else {
            return refuse(
                step,
                site,
                &format!("a tcgen05.mma with the instruction descriptor {descriptor:#x}"),
            );
        };
        let op = step.issue_tensor_op(Lanes(1 << lane), CopyKind::Signalled, site);
        let scales = [a_scales, b_scales];
        Product { instruction, shape, op, sum, a, scales, accumulates: accumulates != 0 }
            .compute(step, b, disabled);
    });
    Ok(())
}

/// What an instruction descriptor says.
struct Shape {
    /// Those of one block.
    rows: usize,
    columns: usize,
    /// With few rows, the columns are cut into this many parts, which lie one below the other.
    parts: usize,
    forms: [Form; 2],
    result: Number,
    saturates: bool,
    scale_format: FloatFormat,
    /// The byte of a word at which the scales of A and of B start.
    scale_bytes: [u32; 2],
}

impl Shape {
    fn read(instruction: Instruction, descriptor: u64) -> Option<Self> {
        let field = |shift: u32, bits: u32| truncate(descriptor >> shift, bits) as usize;
        let Instruction { kind, is_paired, is_weight_stationary, .. } = instruction;
        let is_scaled = instruction.scale_block.is_some();
        let form = |side: u32| {
            let number = match (kind, field(7 + 3 * side, 3)) {
                (Kind::F16, 0) => Number::Float(F16),
                (Kind::F16, 1) => Number::Float(BF16),
                (Kind::Tf32, 2) => Number::Tf32,
                (Kind::Narrow, 0) => Number::Float(F8E4M3FN),
                (Kind::Narrow, 1) => Number::Float(F8E5M2),
                (Kind::Narrow, 3) => Number::Float(F6E2M3FN),
                (Kind::Narrow, 4) => Number::Float(F6E3M2FN),
                (Kind::Narrow, 5) | (Kind::FourBits, 1) => Number::Float(F4E2M1FN),
                (Kind::I8, 0) => Number::Unsigned(8),
                (Kind::I8, 1) => Number::Signed(8),
                _ => return None,
            };
            let slot_bits = if kind == Kind::Narrow { 8 } else { number.bits() };
            let is_transposed = field(15 + side, 1) != 0;
            let form = Form { number, slot_bits, is_transposed, is_negated: field(13 + side, 1) != 0 };
            (!is_transposed || slot_bits >= 8).then_some(form)
        };
        let rows = (16 * field(24, 5)) >> usize::from(is_paired);
        let has_rows = matches!(rows, 64 | 128) || (rows == 32 && is_weight_stationary);
        // The last bit asks for a depth of 96, and bit 2 for a sparse A.
        if !has_rows || field(2, 1) != 0 || (is_scaled && field(31, 1) != 0) {
            return None;
        }
        let results = [Number::Float(F16), Number::Float(F32), Number::Signed(32)];
        Some(Self {
            rows,
            columns: Some(8 * field(17, 6)).filter(|columns| (8..=256).contains(columns))?,
            parts: if is_paired || is_weight_stationary { ROWS / rows } else { 1 },
            forms: [form(0)?, form(1)?],
            result: *results.get(if is_scaled { 1 } else { field(4, 2) })?,
            saturates: field(3, 1) != 0,
            scale_format: [F8E4M3FN, F8E8M0FNU][field(23, 1)],
            scale_bytes: [field(29, 2) as u32, field(4, 2) as u32],
        })
    }
}

struct Product {
    instruction: Instruction,
    shape: Shape,
    op: TensorOp,
    sum: u64,
    a: u64,
    scales: [u64; 2],
    accumulates: bool,
}

impl Product {
    /// In a pair, each block has its own rows of A and of the sum, and half of the columns of B.
    fn compute(mut self, step: &mut Step<'_, '_>, b: u64, disabled: [u64; 8]) -> Option<()> {
        let issuer = self.op.issuer;
        let ranks = ranks_of_group(step, issuer, self.instruction.is_paired);
        let Shape { rows, columns, forms, .. } = self.shape;
        let depth = 8 * LINE_BYTES / forms[0].slot_bits as usize;
        step.count_product(issuer.site, (2 * ranks.size() * rows * columns * depth) as u64);
        let mut b = Descriptor::new(step, issuer, b)?;
        let mut columns = Lines::new(0, self.shape.forms[1]);
        for rank in ranks {
            b.rank = rank;
            columns.append(Lines::read(
                step,
                issuer,
                b,
                0..self.shape.columns / ranks.size(),
                self.shape.forms[1],
            ));
        }
        for (rank, disabled) in ranks.into_iter().zip(disabled.chunks(4)) {
            self.op.rank = rank;
            for (quarter, &disabled) in disabled.iter().enumerate() {
                self.compute_quarter(step, quarter, &columns, Lanes(disabled))?;
            }
        }
        Some(())
    }

    fn compute_quarter(
        &mut self,
        step: &mut Step<'_, '_>,
        quarter: usize,
        b: &Lines,
        disabled: Lanes,
    ) -> Option<()> {
        let Shape { rows, columns, parts, result, saturates, .. } = self.shape;
        // Only 64 rows in one part leave half of each quarter free.
        let height = rows * parts / 4;
        let width = columns / parts;
        let first_row = quarter * height % rows;
        let first_column = quarter * height / rows * width;
        let mut a = self.rows_of_a(step, quarter, first_row, height)?;
        let mut b = b.part(first_column..first_column + width);
        self.scale(step, 0, &mut a, quarter, first_row..first_row + height);
        self.scale(step, 1, &mut b, quarter, 0..width);
        for row in 0..height {
            let [lane, first] = place(self.sum, quarter * QUARTER + row, 0);
            for column in (0..width).filter(|_| !disabled.has(lane % QUARTER)) {
                let place = [lane, first + column];
                let old =
                    if self.accumulates { step.read_word(&mut self.op, place) } else { Word::default() };
                let start =
                    result.decode(truncate(old.value.into(), result.bits())) * self.instruction.sum_scale;
                let (total, mark) = a.dot(row, &b, column, start);
                let word = Word { value: result.encode(total, saturates) as u32, mark: old.mark.or(mark) };
                step.write_word(&mut self.op, place, word);
            }
        }
        Some(())
    }

    fn rows_of_a(
        &mut self,
        step: &mut Step<'_, '_>,
        quarter: usize,
        first: usize,
        count: usize,
    ) -> Option<Lines> {
        let form = self.shape.forms[0];
        if self.instruction.is_a_shared {
            let mut a = Descriptor::new(step, self.op.issuer, self.a)?;
            a.rank = self.op.rank;
            return Some(Lines::read(step, self.op.issuer, a, first..first + count, form));
        }
        let mut rows = Lines::new(count, form);
        for row in 0..count {
            for index in 0..LINE_BYTES / 4 {
                let word = step.read_word(&mut self.op, place(self.a, quarter * QUARTER + row, index));
                rows.take_word(row, index, word.value, word.mark, form);
            }
        }
        Some(rows)
    }

    /// A word has the scales of one line, and a column those of 32 lines.
    fn scale(
        &mut self,
        step: &mut Step<'_, '_>,
        side: usize,
        lines: &mut Lines,
        quarter: usize,
        numbers: std::ops::Range<usize>,
    ) {
        let Some(block) = self.instruction.scale_block else { return };
        let format = self.shape.scale_format;
        // The scale of four exponent bits has no sign.
        let width = if format == F8E4M3FN { 7 } else { 8 };
        let shift = 8 * self.shape.scale_bytes[side];
        let used =
            truncate(!0, (8 * 8 * LINE_BYTES / block) as u32 / self.shape.forms[side].slot_bits) << shift;
        // CUTLASS keeps that first byte in the top bits of the address too, which the chip ignores.
        let address = truncate(self.scales[side], 30);
        for (line, number) in numbers.enumerate() {
            let place = place(address, quarter * QUARTER + number % QUARTER, number / QUARTER);
            let Word { value, mark } = step.read_word(&mut self.op, place);
            let scales = fields((value >> shift).into(), width, 8).map(|bits| format.decode(bits.into()));
            lines.scale(line, block, scales, mark.filter(|mark| mark.bits & used != 0));
        }
    }
}
