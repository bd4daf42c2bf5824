//! Hopper's products, which four warps do together and in the background.

use lowtide_ir::def::*;
use lowtide_ir::{Result, Type};

use super::fragments::*;
use crate::chips::Features;
use crate::intrinsic::call;
use crate::llvm::VALUE;

enums! {
    FactorSign = Spelling::Bracketed("nvvm.wgmma_scale_in") => { Kept "one", Negated "neg" }
    SumScale = Spelling::Bracketed("nvvm.wgmma_scale_out") => { Zero "zero", One "one" }
    GroupElement = Spelling::Bracketed("nvvm.wgmma_type") => {
        F16 "f16", Tf32 "tf32", U8 "u8", S8 "s8", B1 "b1", Bf16 "bf16", E4M3 "e4m3", E5M2 "e5m2", F32 "f32", S32 "s32",
    }
}

ops! {
    /// The factors are descriptors of matrices in shared memory. LLVM has no intrinsic for this op.
    GroupMma = "nvvm.wgmma.mma_async" {
        operands { sum: One(VALUE), a: One(I64), b: One(I64) }
        props {
            shape: One(ProductShape<'static>), a_type "typeA": One(GroupElement), b_type "typeB": One(GroupElement),
            sum_type "typeD": One(GroupElement), sum_scale "scaleD": One(SumScale), a_sign "scaleA": One(FactorSign),
            b_sign "scaleB": One(FactorSign), a_layout "layoutA": One(MatrixLayout), b_layout "layoutB": One(MatrixLayout),
            overflow "satfinite": Maybe(Overflow),
        }
        results { result: One(SameAs(sum)) }
        syntax: "{a}, {b}, {sum}, {shape}, D[{sum_type}, {sum_scale}{if overflow}, {overflow}{end}], \
                 A[{a_type}, {a_sign}, {a_layout}], B[{b_type}, {b_sign}, {b_layout}]{attrs} : {type sum} -> {type result}",
        verify: verify_product,
    }

    GroupWait = "nvvm.wgmma.wait.group.sync.aligned" {
        props { pending "group": One(Int64) }
        syntax: "{attrs} {pending}",
        row: &call("(group=i64)").named("llvm.nvvm.wgmma.wait_group.sync.aligned").needs(Features::SM_90A),
    }
}

impl GroupElement {
    pub fn element(self) -> Element {
        Element::ALL.iter().copied().find(|element| element.word() == self.word()).unwrap_or_default()
    }
}

impl GroupMma<'_> {
    pub fn transposes(self) -> [bool; 2] {
        [self.a_layout() == MatrixLayout::Columns, self.b_layout() == MatrixLayout::Rows]
    }
}

fn verify_product(op: GroupMma<'_>) -> Result<()> {
    let [a, b, sum] = [op.a_type(), op.b_type(), op.sum_type()].map(GroupElement::element);
    let is_pair = a == b || (a.width() == 8 && b.width() == 8 && a.is_small_float() == b.is_small_float());
    ensure!(is_pair && a.adds_into(sum), op, "cannot do {} += {} * {}", sum.word(), a.word(), b.word());
    let sizes = op.shape().sizes();
    let is_integer = sum == Element::S32;
    let step = if is_integer && sizes.n > 32 { 16 } else { 8 };
    let exists =
        sizes.m == 64 && sizes.k * a.width() == 256 && (8..=256).contains(&sizes.n) && sizes.n % step == 0;
    ensure!(exists, op, "has no shape {sizes} for {}", a.word());
    ensure!(a.width() == 16 || op.transposes() == [false; 2], op, "can only transpose f16 and bf16");
    let negates = [op.a_sign(), op.b_sign()].contains(&FactorSign::Negated);
    ensure!(!is_integer || !negates, op, "cannot negate integers");
    ensure!(is_integer || op.overflow() != Some(Overflow::Saturates), op, "can only saturate s32");
    let registers = result_registers(*op);
    let register = registers.first().copied().unwrap_or(Type::F32);
    let count = Fragment::even(op.cx, sum, (sizes.m / 4, sizes.n)).count;
    Fragment { register, count }.check(*op, "its result", registers.iter().copied())
}
