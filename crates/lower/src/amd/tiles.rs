//! The descriptor of the tensor data mover: four groups of words, filled in field by field.

use lowtide_dialects::mixed::Mixed;
use lowtide_ir::number::{CastOp, IntOp};
use lowtide_ir::{Context, Op, Result, Type, Value, ValueId, Values, ensure};
use lowtide_targets::amdgpu::{self, TileDescription, base_parameters};
use lowtide_targets::chips::Features;
use lowtide_targets::llvm::{self, intr};
use lowtide_targets::rocdl;

use super::instructions::{recast, require};
use crate::{Lowering, Outputs};

const GROUP_WORDS: [usize; 4] = [4, 8, 4, 4];

/// A group, the first bit in it, and the number of bits.
#[derive(Clone, Copy)]
struct Field(usize, u32, u32);

const COUNT: Field = Field(0, 0, 2);
const GATHERS: Field = Field(0, 30, 1);
const WIDE_INDICES: Field = Field(0, 31, 1);
const LDS_ADDRESS: Field = Field(0, 32, 32);
const GLOBAL_ADDRESS: Field = Field(0, 64, 57);
const KIND: Field = Field(0, 126, 2);
const WORKGROUPS: Field = Field(1, 0, 16);
const ELEMENT_SIZE: Field = Field(1, 16, 2);
const SIGNALS: Field = Field(1, 18, 1);
const ITERATES: Field = Field(1, 19, 1);
const PADS: Field = Field(1, 20, 1);
const EARLY_TIMEOUT: Field = Field(1, 21, 1);
const PAD_INTERVAL: Field = Field(1, 22, 3);
const PAD_AMOUNT: Field = Field(1, 25, 7);
const BARRIER: Field = Field(1, 32, 16);
// Innermost dimension first. Its stride is always 1, and has no field.
const SIZES: [Field; 5] =
    [Field(1, 48, 32), Field(1, 80, 32), Field(2, 0, 32), Field(2, 32, 32), Field(3, 48, 32)];
const STRIDES: [Field; 4] = [Field(1, 160, 48), Field(1, 208, 48), Field(2, 64, 48), Field(3, 0, 48)];
const TILE: [Field; 5] =
    [Field(1, 112, 16), Field(1, 128, 16), Field(1, 144, 16), Field(2, 112, 16), Field(3, 80, 16)];
// An iteration takes the place of the fourth dimension.
const LDS_STEP: Field = SIZES[3];
const GLOBAL_STEP: Field = STRIDES[2];
const STEPS: Field = TILE[3];

fn group_type(cx: &Context, group: usize) -> Type {
    cx.vector_type(&[GROUP_WORDS[group] as i64], Type::I32)
}

/// A base is the first group, and a descriptor is a struct of all four.
pub fn convert_type(cx: &Context, ty: Type) -> Option<Type> {
    let is = |def| ty.as_dialect(cx, def).is_some();
    if is(&amdgpu::DESCRIPTOR_TYPE) {
        return Some(llvm::structure(cx, &[0, 1, 2, 3].map(|group| group_type(cx, group))));
    }
    (is(&amdgpu::BASE_TYPE) || is(&amdgpu::GATHER_BASE_TYPE)).then(|| group_type(cx, 0))
}

/// The words of each group. One that no field has touched is zero.
#[derive(Default)]
struct Words([[Option<ValueId>; 8]; 4]);

impl Words {
    /// Puts the low bits of an integer in a field.
    fn set(&mut self, out: &mut Lowering<'_>, Field(group, first, width): Field, value: ValueId) {
        let wide = out.cast(CastOp::UnsignedResize, value, Type::I64);
        let bits = out.int_op_by(IntOp::And, wide, (1 << width) - 1);
        for word in first / 32..(first + width).div_ceil(32) {
            let distance = i64::from(first) - i64::from(word * 32);
            let moved =
                out.int_op_by(if distance < 0 { IntOp::ShrU } else { IntOp::Shl }, bits, distance.abs());
            let part = out.cast(CastOp::UnsignedResize, moved, Type::I32);
            let word = &mut self.0[group][word as usize];
            *word = Some(word.map_or(part, |rest| out.or(rest, part)));
        }
    }

    fn set_number(&mut self, out: &mut Lowering<'_>, field: Field, number: i64) {
        let value = out.int(Type::I64, number);
        self.set(out, field, value);
    }

    /// For a field that holds one less than the number it stands for.
    fn set_less_one(&mut self, out: &mut Lowering<'_>, field: Field, value: ValueId) {
        let less = out.int_op_by(IntOp::Sub, value, 1);
        self.set(out, field, less);
    }

    /// Fills `fields` from a list that has the outermost dimension first.
    fn set_list(
        &mut self,
        op: Op<'_>,
        out: &mut Lowering<'_>,
        fields: &[Field],
        list: &[Mixed<'_>],
    ) -> Result<()> {
        for (&field @ Field(_, _, width), &entry) in fields.iter().zip(list.iter().rev()) {
            let number = entry.constant().unwrap_or(0);
            ensure!(
                (0..1 << width).contains(&number),
                op,
                "has {number} where the descriptor holds {width} bits"
            );
            let value = match entry {
                Mixed::Static(number) => out.int(Type::I64, number),
                Mixed::Dynamic(value) => out.value(value),
            };
            self.set(out, field, value);
        }
        Ok(())
    }

    fn group(&self, out: &mut Lowering<'_>, group: usize) -> ValueId {
        let words: Outputs = self.0[group][..GROUP_WORDS[group]]
            .iter()
            .map(|word| word.unwrap_or_else(|| out.i32(0)))
            .collect();
        out.vector_of(&words)
    }
}

fn address(out: &mut Lowering<'_>, memref: Value<'_>, indices: Values<'_>) -> Result<ValueId> {
    let indices = out.values(indices);
    let pointer = out.element_address(memref, &indices, false)?;
    Ok(out.op(&llvm::PTRTOINT).operand(pointer).result(Type::I64))
}

pub fn base(op: amdgpu::MakeBase<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    require(*op, out, Features::GFX1250)?;
    let mut words = Words::default();
    let index = base_parameters(op.result()).get(1);
    for (field, number) in [
        (COUNT, 1),
        (KIND, 2),
        (GATHERS, index.is_some().into()),
        (WIDE_INDICES, (index == Some(&Type::I32)).into()),
    ] {
        words.set_number(out, field, number);
    }
    for (field, memref, indices) in
        [(LDS_ADDRESS, op.lds(), op.lds_indices()), (GLOBAL_ADDRESS, op.global(), op.global_indices())]
    {
        let address = address(out, memref, indices)?;
        words.set(out, field, address);
    }
    Ok(words.group(out, 0))
}

/// Sets the fields of the optional clauses.
fn clauses(out: &mut Lowering<'_>, words: &mut Words, description: &TileDescription<'_>) -> Result<()> {
    if let Some(groups) = description.groups.map(|groups| out.value(groups)) {
        let bits = out.bitcast(groups, Type::I16);
        words.set(out, WORKGROUPS, bits);
    }
    if let Some(flag) = description.early_timeout.map(|flag| out.value(flag)) {
        words.set(out, EARLY_TIMEOUT, flag);
    }
    if let [Some(amount), Some(interval)] = description.padding.map(|value| Some(out.value(value?))) {
        let zeros = out
            .op(&intr::CTTZ)
            .operand(interval)
            .set(intr::CountZeros::SLOT.is_zero_poison, false)
            .result(Type::I32);
        words.set_number(out, PADS, 1);
        words.set_less_one(out, PAD_INTERVAL, zeros);
        words.set_less_one(out, PAD_AMOUNT, amount);
    }
    if let Some((barrier, indices)) = description.barrier {
        let bytes = address(out, barrier, indices)?;
        let quadwords = out.int_op_by(IntOp::ShrU, bytes, 3);
        words.set_number(out, SIGNALS, 1);
        words.set(out, BARRIER, quadwords);
    }
    if let [Some(global), Some(lds), Some(steps)] = description.iteration.map(|value| Some(out.value(value?)))
    {
        words.set_number(out, ITERATES, 1);
        words.set(out, GLOBAL_STEP, global);
        words.set(out, LDS_STEP, lds);
        words.set_less_one(out, STEPS, steps);
    }
    Ok(())
}

/// `rows` are the indices of a gather, which take the place of the last two groups.
pub fn descriptor(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    description: TileDescription<'_>,
    rows: Option<Value<'_>>,
) -> Result<ValueId> {
    require(op, out, Features::GFX1250)?;
    let cx = op.cx;
    let mut words = Words::default();
    let [sizes, strides, tile] = description.lists();
    let has_room = description.iteration[0].is_none() || (sizes.len() <= 3 && rows.is_none());
    ensure!(has_room, op, "can only iterate over up to three dimensions, and not in a gather");
    let bytes = base_parameters(description.base)[0].bit_width(cx).unwrap_or(8) / 8;
    words.set_number(out, ELEMENT_SIZE, bytes.trailing_zeros().into());
    words.set_list(op, out, &SIZES, &sizes)?;
    words.set_list(op, out, &STRIDES, &strides[..strides.len() - 1])?;
    words.set_list(op, out, &TILE[..if rows.is_some() { 1 } else { TILE.len() }], &tile)?;
    clauses(out, &mut words, &description)?;
    if let Some(rows) = rows {
        words.set_number(out, TILE[1], rows.ty().shape(cx)[0]);
        let indices = out.value(rows);
        let indices = recast(out, indices, group_type(cx, 1));
        (0..8).for_each(|word| words.0[2 + word / 4][word % 4] = Some(out.lane(indices, word as i64)));
    }
    let groups = [out.value(description.base), words.group(out, 1), words.group(out, 2), words.group(out, 3)];
    let ty = out.convert_type(op.results().at(0).ty())?;
    Ok(out.aggregate(ty, &groups))
}

pub fn move_tile(op: amdgpu::MoveTile<'_>, out: &mut Lowering<'_>) -> Result<()> {
    require(*op, out, Features::GFX1250)?;
    let descriptor = out.value(op.descriptor());
    let groups = [0, 1, 2, 3].map(|group| out.extract(descriptor, &[group]));
    let def = if *op.row() { &rocdl::TENSOR_LOAD_TO_LDS } else { &rocdl::TENSOR_STORE_FROM_LDS };
    out.op(def).operands(&groups).set(rocdl::TensorMove::SLOT.policy, 0).emit();
    Ok(())
}
