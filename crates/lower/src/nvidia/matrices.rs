//! `gpu.subgroup_mma_*` as `wmma`. A matrix becomes the registers of its fragment.

use lowtide_dialects::arith::FastMath;
use lowtide_dialects::gpu::{self, Matrix, MatrixOperation, MatrixRole};
use lowtide_ir::number::{FloatOp, IntOp};
use lowtide_ir::{Context, Op, Result, Signedness, Type, TypeData, Value, ValueId, Values, bail, ensure};
use lowtide_targets::llvm;
use lowtide_targets::nvvm::{self, Element, Fragment, MatrixLayout, Role, Sizes};

use crate::{Lowering, Outputs, Rule, rules};

pub static RULES: &[Rule] = rules![
    gpu::MmaLoad => load,
    gpu::MmaStore => store,
    gpu::MmaCompute => compute,
    gpu::MmaConstant => constant,
    gpu::MmaElementwise => elementwise,
    gpu::MmaExtract => extract,
    gpu::MmaInsert => insert,
];

#[derive(Clone, Copy)]
struct Form {
    sizes: Sizes,
    role: Role,
    element: Element,
    fragment: Fragment,
    /// A register, seen as the numbers that it holds.
    numbers: Type,
}

impl Form {
    fn of(cx: &Context, ty: Type) -> Option<Self> {
        let matrix = Matrix::of(cx, ty)?;
        let role = match matrix.role {
            MatrixRole::A => Role::A,
            MatrixRole::B => Role::B,
            MatrixRole::C => Role::C,
        };
        let bytes = || cx.vector_type(&[4], Type::I8);
        let (element, numbers) = match (matrix.element, &cx[matrix.element]) {
            (Type::F16, _) => (Element::F16, cx.vector_type(&[2], Type::F16)),
            (Type::F32, _) => (if role == Role::C { Element::F32 } else { Element::Tf32 }, Type::F32),
            (Type::F64, _) => (Element::F64, Type::F64),
            (Type::I32, _) => (Element::S32, Type::I32),
            (_, TypeData::Int(8, Signedness::Signed)) => (Element::S8, bytes()),
            _ => (Element::U8, bytes()),
        };
        let mut shapes = nvvm::wmma_shapes(role, element).iter().copied();
        let sizes = shapes.find(|sizes| sizes.of(role) == (matrix.rows, matrix.columns))?;
        Some(Self { sizes, role, element, fragment: nvvm::wmma_fragment(cx, sizes, role, element), numbers })
    }

    fn needed_by(op: Op<'_>, matrix: Value<'_>) -> Result<Self> {
        let missing =
            || op.error(format_args!("has '{}', which wmma has no form for", matrix.ty().show(op.cx)));
        Self::of(op.cx, matrix.ty()).ok_or_else(missing)
    }

    fn ty(self, cx: &Context) -> Type {
        nvvm::wmma_type(cx, self.fragment)
    }

    fn registers(self, out: &mut Lowering<'_>, matrix: Value<'_>) -> Outputs {
        let whole = out.value(matrix);
        if self.ty(out.cx) == Type::F64 {
            return Outputs::from_slice(&[whole]);
        }
        (0..self.fragment.count).map(|index| out.extract(whole, &[index as i64])).collect()
    }

    fn numbers(self, out: &mut Lowering<'_>, matrix: Value<'_>) -> Outputs {
        self.registers(out, matrix).iter().map(|&register| out.bitcast(register, self.numbers)).collect()
    }

    fn pack(self, out: &mut Lowering<'_>, numbers: &[ValueId]) -> ValueId {
        let registers: Outputs =
            numbers.iter().map(|&numbers| out.bitcast(numbers, self.fragment.register)).collect();
        if self.ty(out.cx) == Type::F64 { registers[0] } else { out.aggregate(self.ty(out.cx), &registers) }
    }

    fn per_register(self, cx: &Context) -> Option<i64> {
        self.numbers.shape(cx).first().copied()
    }

    /// All the numbers that a lane holds, as one vector.
    fn flatten(self, out: &mut Lowering<'_>, matrix: Value<'_>) -> ValueId {
        let mut lanes = Outputs::new();
        for numbers in self.numbers(out, matrix) {
            match self.per_register(out.cx) {
                Some(count) => lanes.extend((0..count).map(|index| out.lane(numbers, index))),
                None => lanes.push(numbers),
            }
        }
        out.vector_of(&lanes)
    }
}

pub fn convert_type(cx: &Context, ty: Type) -> Option<Type> {
    Some(Form::of(cx, ty)?.ty(cx))
}

fn layout(is_transposed: bool) -> MatrixLayout {
    if is_transposed { MatrixLayout::Columns } else { MatrixLayout::Rows }
}

fn address_and_stride(
    op: Op<'_>,
    out: &mut Lowering<'_>,
    memref: Value<'_>,
    indices: Values<'_>,
    stride: i64,
) -> Result<[ValueId; 2]> {
    ensure!(i32::try_from(stride).is_ok(), op, "has a leading dimension that does not fit in 32 bits");
    let indices = out.values(indices);
    Ok([out.element_address(memref, &indices, false)?, out.i32(stride)])
}

fn load(op: gpu::MmaLoad<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let form = Form::needed_by(*op, op.result())?;
    let slot = nvvm::WmmaLoad::SLOT;
    let operands = address_and_stride(*op, out, op.memref(), op.indices(), op.lead_dimension())?;
    let new = out.op(nvvm::WmmaLoad::def()).operands(&operands).set(slot.layout, layout(op.transpose()));
    let new = new.set(slot.m, form.sizes.m).set(slot.n, form.sizes.n).set(slot.k, form.sizes.k);
    Ok(new.set(slot.element, form.element).set(slot.role, form.role).result(form.ty(op.cx)))
}

fn store(op: gpu::MmaStore<'_>, out: &mut Lowering<'_>) -> Result<()> {
    let form = Form::needed_by(*op, op.matrix())?;
    let slot = nvvm::WmmaStore::SLOT;
    let registers = form.registers(out, op.matrix());
    let [address, stride] = address_and_stride(*op, out, op.memref(), op.indices(), op.lead_dimension())?;
    let operands = [&[address], &registers[..], &[stride]].concat();
    let new =
        out.op(nvvm::WmmaStore::def()).all_operands(&operands, &[]).set(slot.layout, layout(op.transpose()));
    let new = new.set(slot.m, form.sizes.m).set(slot.n, form.sizes.n).set(slot.k, form.sizes.k);
    new.set(slot.element, form.element).emit();
    Ok(())
}

fn compute(op: gpu::MmaCompute<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let [a, b, c] = [op.a(), op.b(), op.c()].map(|matrix| Form::needed_by(*op, matrix));
    let a = a?;
    let b = b?;
    let c = c?;
    let slot = nvvm::Wmma::SLOT;
    let exists = a.element == b.element && a.sizes == b.sizes && a.element.adds_into(c.element);
    ensure!(
        exists,
        op,
        "cannot do {} += {} * {} with wmma",
        c.element.word(),
        a.element.word(),
        b.element.word()
    );
    let registers = [a.registers(out, op.a()), b.registers(out, op.b()), c.registers(out, op.c())].concat();
    let new =
        out.op(nvvm::Wmma::def()).operands(&registers).set(slot.factor, a.element).set(slot.sum, c.element);
    let new = new.set(slot.m, a.sizes.m).set(slot.n, a.sizes.n).set(slot.k, a.sizes.k);
    let new = new.set(slot.a_layout, layout(op.a_transpose())).set(slot.b_layout, layout(op.b_transpose()));
    Ok(new.result(c.ty(op.cx)))
}

fn constant(op: gpu::MmaConstant<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let form = Form::needed_by(*op, op.result())?;
    let value = out.value(op.value());
    let numbers = form.per_register(op.cx).map_or(value, |count| out.splat(value, count));
    Ok(form.pack(out, &vec![numbers; form.fragment.count]))
}

enum Step {
    Floats(FloatOp),
    Integers(IntOp),
    NegateFloat,
    NegateInteger,
}

fn elementwise(op: gpu::MmaElementwise<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    use MatrixOperation::*;
    let form = Form::needed_by(*op, op.result())?;
    let matrices = op.matrices();
    let step = match op.operation() {
        AddF => Step::Floats(FloatOp::Add),
        SubF => Step::Floats(FloatOp::Sub),
        MulF => Step::Floats(FloatOp::Mul),
        DivF => Step::Floats(FloatOp::Div),
        MaxF => Step::Floats(FloatOp::Maximum),
        MinF => Step::Floats(FloatOp::Minimum),
        AddI => Step::Integers(IntOp::Add),
        SubI => Step::Integers(IntOp::Sub),
        MulI => Step::Integers(IntOp::Mul),
        DivS => Step::Integers(IntOp::DivS),
        DivU => Step::Integers(IntOp::DivU),
        NegateF => Step::NegateFloat,
        NegateS => Step::NegateInteger,
        ExtF | TruncF => {
            bail!(op, "cannot change the type of a matrix, since PTX leaves the layout of each type open")
        }
    };
    let count = if matches!(step, Step::Floats(_) | Step::Integers(_)) { 2 } else { 1 };
    let takes_floats = matches!(step, Step::Floats(_) | Step::NegateFloat);
    let fits = matrices.types().eq(std::iter::repeat_n(op.result().ty(), count))
        && takes_floats != form.numbers.element(op.cx).is_int(op.cx);
    ensure!(
        fits,
        op,
        "needs {count} matrices of its result's type, and numbers that suit {}",
        op.operation().word()
    );
    let inputs: Vec<Outputs> = matrices.iter().map(|matrix| form.numbers(out, matrix)).collect();
    let apply = |(&lhs, &rhs): (&ValueId, &ValueId)| match step {
        Step::Floats(operation) => out.float_op(operation, lhs, rhs, FastMath::default()),
        Step::Integers(operation) => out.int_op(operation, lhs, rhs),
        Step::NegateFloat => out.with_fastmath(llvm::FNeg::def(), &[lhs], form.numbers, FastMath::default()),
        Step::NegateInteger => {
            let zero = out.zero(form.numbers);
            out.sub(zero, lhs)
        }
    };
    let results: Outputs = inputs[0].iter().zip(&inputs[count - 1]).map(apply).collect();
    Ok(form.pack(out, &results))
}

fn position(op: Op<'_>, out: &mut Lowering<'_>, indices: Values<'_>) -> Result<ValueId> {
    ensure!(indices.len() == 1, op, "needs one index, which counts the elements of this lane");
    Ok(out.value(indices.at(0)))
}

fn extract(op: gpu::MmaExtract<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let all = Form::needed_by(*op, op.matrix())?.flatten(out, op.matrix());
    let index = position(*op, out, op.indices())?;
    Ok(out.lane_at(all, index))
}

fn insert(op: gpu::MmaInsert<'_>, out: &mut Lowering<'_>) -> Result<ValueId> {
    let form = Form::needed_by(*op, op.matrix())?;
    let index = position(*op, out, op.indices())?;
    let all = form.flatten(out, op.matrix());
    let value = out.value(op.value());
    let per_register = form.per_register(op.cx);
    let all = out.with_lane_at(all, value, index);
    let step = per_register.unwrap_or(1);
    let register = |index: usize| {
        let lanes: Outputs = (0..step).map(|lane| out.lane(all, index as i64 * step + lane)).collect();
        if per_register.is_some() { out.vector_of(&lanes) } else { lanes[0] }
    };
    let numbers: Outputs = (0..form.fragment.count).map(register).collect();
    Ok(form.pack(out, &numbers))
}
