//! `ldmatrix` and `mma.sync`. Each row of a fragment is one register, or two if it holds a sum in 32 bits or more.

use lowtide_ir::{Attr, Context, NewOp, Op, Result, Type, Value, ValueId, bail, ensure};
use lowtide_targets::nvvm::{Element, MatrixLayout, Overflow, ProductShape, Sizes, TileShape};
use lowtide_targets::{llvm, nvgpu, nvvm};

use super::instruction;
use crate::emit::rows_of;
use crate::{Lowering, Outputs};

pub fn load(op: nvgpu::LoadMatrix<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let cx = op.cx;
    let tiles = op.tiles();
    ensure!(matches!(tiles, 1 | 2 | 4), op, "can only load 1, 2 or 4 tiles");
    let width = op.result().ty().element(cx).bit_width(cx).unwrap_or(0);
    ensure!(width.is_power_of_two(), op, "needs elements that fill a register");
    let indices = out.values(op.indices());
    // With fewer than four tiles, the addresses of some lanes are not used, and may be out of range.
    let address = out.element_address(op.memref(), &indices, tiles == 4)?;
    let shape = TileShape::build(cx).set(TileShape::SLOT.m, 8).set(TileShape::SLOT.n, 8).finish();
    let layout = if op.transpose() { MatrixLayout::Columns } else { MatrixLayout::Rows };
    let ty = if tiles == 1 { Type::I32 } else { llvm::structure(cx, &[Type::I32; 4][..tiles as usize]) };
    let slot = nvvm::LoadTiles::SLOT;
    let loaded = instruction(*op, out, nvvm::LoadTiles::def(), &[ty], |new| {
        let new = new.operand(address).set(slot.layout, layout).set_attr(slot.shape, Some(shape));
        new.set(slot.element, nvvm::TileElement::B16).set(slot.count, tiles)
    })?;
    let registers = if tiles == 1 { loaded } else { members(out, loaded[0], tiles as usize) };
    fragment(out, op.result().ty(), &registers)
}

pub fn dense(op: nvgpu::Mma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let multiply = Multiply::of(*op, out, op.shape(), op.tf32())?;
    let slot = nvvm::Mma::SLOT;
    let sums = instruction(*op, out, nvvm::Mma::def(), &[multiply.result], |new| {
        multiply
            .start(op.cx, new)
            .set(slot.a_layout, MatrixLayout::Rows)
            .set(slot.b_layout, MatrixLayout::Columns)
    })?;
    multiply.finish(*op, out, sums[0])
}

pub fn sparse(op: nvgpu::SparseMma<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let multiply = Multiply::of(*op, out, op.shape(), op.tf32())?;
    // In the deeper shape of integers, all four lanes of a group hold positions, so there is none to select.
    let uses_all_lanes = multiply.element.is_small_integer() && multiply.registers[1].len() == 4;
    ensure!(!uses_all_lanes || op.selector() == 0, op, "needs a 'sparsitySelector' of 0 for {}", op.shape());
    let positions = out.value(op.positions());
    let positions = out.bitcast(positions, Type::I32);
    let selector = out.i32(op.selector());
    let sums = instruction(*op, out, nvvm::SparseMma::def(), &[multiply.result], |new| {
        multiply.start(op.cx, new).operand(positions).operand(selector)
    })?;
    multiply.finish(*op, out, sums[0])
}

/// What a dense and a sparse multiply share.
struct Multiply {
    shape: Attr,
    element: Element,
    /// Those of A, B and C.
    registers: [Outputs; 3],
    result: Type,
}

impl Multiply {
    fn of(op: Op<'_>, out: &mut Lowering<'_>, sizes: Sizes, tf32: bool) -> Result<Self> {
        let cx = op.cx;
        let [a, b, c] = [0, 1, 2].map(|index| op.operands().at(index));
        let element = nvgpu::factor_element(cx, a.ty().element(cx)).unwrap_or_default();
        ensure!(
            tf32 || element != Element::Tf32,
            op,
            "needs 'tf32Enabled', since tensor cores round f32 to TF32"
        );
        ensure!(op.results().at(0).ty() == c.ty(), op, "needs the same type for C and its result");
        let sum = match out.convert_type(c.ty().element(cx))? {
            Type::F16 => Element::F16.register(cx),
            ty @ (Type::F32 | Type::F64 | Type::I32) => ty,
            ty => bail!(op, "cannot add in '{}'", ty.show(cx)),
        };
        let factor = element.register(cx);
        let registers = [(a, factor), (b, factor), (c, sum)].map(|(matrix, ty)| registers(out, matrix, ty));
        let result = llvm::structure(cx, &vec![sum; registers[2].len()]);
        Ok(Self { shape: shape(cx, sizes), element, registers, result })
    }

    /// Both nvvm ops start with the same operands and properties.
    fn start<'n>(&self, cx: &Context, new: NewOp<'n>) -> NewOp<'n> {
        let slot = nvvm::Mma::SLOT;
        let overflow = self.element.is_small_integer().then(|| Overflow::Saturates.attr(cx));
        let new = self.registers.iter().fold(new, |new, matrix| new.operands(matrix));
        let new = new.set(slot.a_type, self.element).set(slot.b_type, self.element);
        new.set_attr(slot.shape, Some(self.shape)).set_attr(slot.overflow, overflow)
    }

    fn finish(&self, op: Op<'_>, out: &mut Lowering<'_>, sums: ValueId) -> Result<ValueId> {
        let registers = members(out, sums, self.registers[2].len());
        fragment(out, op.results().at(0).ty(), &registers)
    }
}

pub fn shape(cx: &Context, Sizes { m, n, k }: Sizes) -> Attr {
    let slot = ProductShape::SLOT;
    ProductShape::build(cx).set(slot.m, m).set(slot.n, n).set(slot.k, k).finish()
}

fn members(out: &mut Lowering<'_>, whole: ValueId, count: usize) -> Outputs {
    (0..count as i64).map(|index| out.extract(whole, &[index])).collect()
}

/// Takes a fragment apart.
fn registers(out: &mut Lowering<'_>, fragment: Value<'_>, register: Type) -> Outputs {
    let cx = out.cx;
    let whole = out.value(fragment);
    let mut registers = Outputs::new();
    for row in members(out, whole, fragment.ty().shape(cx)[0] as usize) {
        match out.type_of(row) {
            ty if ty.element(cx) == register => {
                registers.extend((0..ty.shape(cx)[0]).map(|lane| out.lane(row, lane)))
            }
            _ => registers.push(out.bitcast(row, register)),
        }
    }
    registers
}

/// Puts a fragment of the unconverted type `ty` together.
fn fragment(out: &mut Lowering<'_>, ty: Type, registers: &[ValueId]) -> Result<ValueId> {
    let ty = out.convert_type(ty)?;
    let (shape, row) = rows_of(out.cx, ty);
    let make_row = |registers: &[ValueId]| match *registers {
        [only] => out.bitcast(only, row),
        _ => out.vector_of(registers),
    };
    let rows: Outputs = registers.chunks(registers.len() / shape[0] as usize).map(make_row).collect();
    Ok(out.aggregate(ty, &rows))
}
