//! Integer and float arithmetic, and conversions.

use lowtide_ir::number::{FloatOp, IntOp};
use lowtide_ir::{OpDef, Type, ValueId, View};
use lowtide_targets::chips::Vendor;
use lowtide_targets::llvm::{self};

use super::Exporter;
use crate::{Bits, Format, Math, Number, Op, Rounding, Space, Value};

fn defined_as<'a, V: View<'a>, T: PartialEq + 'static>(row: T) -> Option<&'static OpDef> {
    V::DEFS.iter().copied().find(|def| def.row() == Some(&row))
}

impl Exporter<'_> {
    pub(super) fn arithmetic(&mut self, value: Value) -> ValueId {
        let body = &self.function.body;
        let ty = self.int_type(body.ty(value));
        let inputs = body.operands(value);
        let x: Vec<_> = inputs.iter().map(|&input| self.get(input)).collect();
        let bits = i64::from(body.ty(value).bits());
        match body.op(value) {
            Op::Int(operation @ (IntOp::MinS | IntOp::MaxS | IntOp::MinU | IntOp::MaxU)) => {
                let name = format!("{operation:?}").to_lowercase();
                self.intrinsic(&format!("llvm.{}{}", &name[3..], &name[..3]), &x, ty)
            }
            Op::Int(operation) => {
                let def =
                    defined_as::<llvm::Wrapping, _>(operation).or(defined_as::<llvm::Dividing, _>(operation));
                let mut rhs = self.cast(x[1], ty);
                if matches!(operation, IntOp::Shl | IntOp::ShrS | IntOp::ShrU) {
                    rhs = self.by(&llvm::AND, rhs, bits - 1);
                }
                self.op(
                    def.or(defined_as::<llvm::IntBinary, _>(operation)).unwrap_or(&llvm::OR),
                    &[x[0], rhs],
                    ty,
                )
            }
            Op::Offset => self.op(&llvm::ADD, &x, ty),
            Op::MulHigh { is_signed } => {
                let wide = self.b.cx.int_type(2 * bits as u32);
                let factors = [0, 1]
                    .map(|side| self.op(if is_signed { &llvm::SEXT } else { &llvm::ZEXT }, &[x[side]], wide));
                let product = self.op(&llvm::MUL, &factors, wide);
                self.by(&llvm::LSHR, product, bits)
            }
            Op::Compare(predicate) => self
                .b
                .op(llvm::ICmp::def())
                .operands(&x)
                .set(llvm::ICmp::SLOT.predicate, predicate)
                .result(ty),
            Op::Select => self.op(llvm::Select::def(), &x, ty),
            Op::Bits(operation) => {
                let own = self.b.type_of(x[0]);
                let no = self.int(Type::I1, 0);
                match operation {
                    Bits::Count => self.intrinsic("llvm.ctpop", &x, own),
                    Bits::LeadingZeros => self.intrinsic("llvm.ctlz", &[x[0], no], own),
                    Bits::Reverse => self.intrinsic("llvm.bitreverse", &x, own),
                }
            }
            Op::Permute => {
                let bytes = self.b.cx.vector_type(&[4], Type::I8);
                let [first, second] = [0, 1].map(|side| self.cast(x[side], bytes));
                let selector = body.constant(inputs[2]).unwrap_or(0) as i64;
                llvm::ShuffleVector::build(
                    &mut self.b,
                    first,
                    second,
                    &[0, 4, 8, 12].map(|at| selector >> at & 7),
                )
            }
            Op::Low | Op::Extend { is_signed: false } => x[0],
            Op::Extend { .. } => self.op(&llvm::SEXT, &x, ty),
            Op::High => self.by(&llvm::LSHR, x[0], bits),
            Op::Pack => {
                let [low, high] = [0, 1].map(|side| self.cast(x[side], ty));
                let high = self.by(&llvm::SHL, high, bits / 2);
                self.op(&llvm::OR, &[low, high], ty)
            }
            Op::Float(math, format, rounding) => self.math(math, format, rounding, &x),
            Op::FloatCompare(predicate, format) => {
                let sides = [0, 1].map(|side| self.cast(x[side], self.float_type(format)));
                self.b
                    .op(llvm::FCmp::def())
                    .operands(&sides)
                    .set(llvm::FCmp::SLOT.predicate, predicate)
                    .result(ty)
            }
            Op::Convert { from, to, rounding } => self.convert(x[0], from, to, rounding),
            Op::ToGeneric(space) => {
                let address = self.cast(x[0], self.pointer(space));
                self.cast(address, self.pointer(Space::Generic))
            }
            Op::FromGeneric(space) => {
                let address = self.cast(x[0], self.pointer(Space::Generic));
                self.cast(address, self.pointer(space))
            }
            _ => self.leaf(value),
        }
    }

    fn math(&mut self, math: Math, format: Format, rounding: Rounding, words: &[ValueId]) -> ValueId {
        let ty = self.float_type(format);
        let mut x = words.to_vec();
        x[..math.floats()].iter_mut().for_each(|word| *word = self.cast(*word, ty));
        let own = format!("{math:?}").to_lowercase();
        let is_amd = self.function.chip.vendor == Vendor::Amd;
        let operation = [
            (Math::Add, FloatOp::Add),
            (Math::Sub, FloatOp::Sub),
            (Math::Mul, FloatOp::Mul),
            (Math::Div, FloatOp::Div),
        ];
        let name = match math {
            Math::Round => format!("llvm.{}", ["roundeven", "trunc", "floor", "ceil"][rounding as usize]),
            _ if rounding != Rounding::Nearest => {
                if math == Math::Sub {
                    x[1] = self.op(llvm::FNeg::def(), &x[1..], ty);
                }
                let way = ["rn", "rz", "rm", "rp"][rounding as usize];
                format!(
                    "llvm.nvvm.{}.{way}.{}",
                    own.replace("sub", "add"),
                    if format == Format::F64 { 'd' } else { 'f' }
                )
            }
            Math::Neg => return self.op(llvm::FNeg::def(), &x, ty),
            Math::Abs => "llvm.fabs".into(),
            Math::Min | Math::Max => format!("llvm.{own}imumnum"),
            Math::TwoOverPi => "llvm.amdgcn.trig.preop".into(),
            Math::RoughSqrt => "llvm.sqrt".into(),
            Math::Rcp | Math::Sin | Math::Cos if is_amd => format!("llvm.amdgcn.{own}"),
            Math::Rcp => {
                format!("llvm.nvvm.rcp.approx.ftz.{}", if format == Format::F64 { 'd' } else { 'f' })
            }
            _ => match operation
                .into_iter()
                .find(|row| row.0 == math)
                .and_then(|row| defined_as::<llvm::FloatBinary, _>(row.1))
            {
                Some(def) => return self.op(def, &x, ty),
                None => format!("llvm.{own}"),
            },
        };
        self.intrinsic(&name, &x, ty)
    }

    fn convert(&mut self, word: ValueId, from: Number, to: Number, rounding: Rounding) -> ValueId {
        let ty = to.format().map_or(self.int_type(to.ty()), |format| self.float_type(format));
        let value = from.format().map_or(word, |format| self.cast(word, self.float_type(format)));
        let (def, directed) = match (from.format(), to.format()) {
            (Some(format), None) => {
                let whole = self.math(Math::Round, format, rounding, &[value]);
                return self.intrinsic(
                    if to.is_signed() { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" },
                    &[whole],
                    ty,
                );
            }
            (Some(_), _) if from.ty() < to.ty() => return self.op(&llvm::FPEXT, &[value], ty),
            (Some(_), _) => (&llvm::FPTRUNC, &llvm::intr::CONSTRAINED_FPTRUNC),
            _ if from.is_signed() => (&llvm::SITOFP, &llvm::intr::CONSTRAINED_SITOFP),
            _ => (&llvm::UITOFP, &llvm::intr::CONSTRAINED_UITOFP),
        };
        let way = match rounding {
            Rounding::Nearest => return self.op(def, &[value], ty),
            Rounding::Zero => llvm::Rounding::TowardZero,
            Rounding::Down => llvm::Rounding::Downward,
            Rounding::Up => llvm::Rounding::Upward,
        };
        let slot = llvm::intr::Rounded::SLOT;
        self.b
            .op(directed)
            .operand(value)
            .set(slot.rounding, way)
            .set(slot.exceptions, llvm::FloatExceptions::Ignore)
            .result(ty)
    }
}
