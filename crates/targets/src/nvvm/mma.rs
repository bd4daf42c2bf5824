//! `mma.sync` and its sparse and scaled forms, whose fragments have a documented layout.

use lowtide_ir::def::*;
use lowtide_ir::{Context, Op, Result, Slot, Type, Values, bail};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::fragments::*;
use super::operands::*;
use crate::chips::Features;
use crate::intrinsic::{Argument, Call, Intrinsic, selected};
use crate::llvm::VALUE;

enums! {
    BitProduct = Spelling::Bracketed("nvvm.mma_b1op") => { None "none", Xor "xor_popc", And "and_popc" }
    NarrowKind = Spelling::Bracketed("nvvm.mma_kind") => { Any "f8f6f4" }
    BlockScaleKind = Spelling::Bracketed("nvvm.block_scale_kind") => {
        Narrow "mxf8f6f4", FourBits "mxf4", FourBitsEither "mxf4nvf4",
    }
    ScalesPerRow = Spelling::Bracketed("nvvm.scale_vec_size") => { One "x1", Two "x2", Four "x4" }
    ScaleFormat = Spelling::Bracketed("nvvm.block_scale_format") => { Exponent "ue8m0", Float "ue4m3" }
}

const PRODUCT: Intrinsic = selected(select).named("llvm.nvvm.mma").also_needs(needs);
const SCALED: Intrinsic = PRODUCT.partly_after_llvm_22(|op| {
    let scaling = Product::of(op).ok().and_then(|product| product.scaling);
    matches!(scaling, Some((_, ScalesPerRow::Four, ScaleFormat::Exponent)))
});

ops! {
    Mma = "nvvm.mma.sync" {
        operands { a: Many(VALUE), b: Many(VALUE), c: Many(VALUE) }
        props {
            shape: One(ProductShape<'static>), a_type "multiplicandAPtxType": Maybe(Element),
            b_type "multiplicandBPtxType": Maybe(Element), overflow "intOverflowBehavior": Maybe(Overflow),
            bits "b1Op": Maybe(BitProduct), a_layout "layoutA": One(MatrixLayout), b_layout "layoutB": One(MatrixLayout),
        }
        results { result: One(VALUE) }
        syntax: "A[{a}]  B[{b}]  C[{c}] {@mma_tail}",
        verify: |op: Mma<'_>| Product::of(*op)?.verify(),
        row: &PRODUCT,
        later: &[Later::Label("int_overflow", "intOverflowBehavior")],
    }

    /// `A` has two zeros in every four elements, and `positions` says where.
    SparseMma = "nvvm.mma.sp.sync" {
        operands { a: Many(VALUE), b: Many(VALUE), c: Many(VALUE), positions: One(I32), selector: One(I32) }
        props {
            shape: One(ProductShape<'static>), a_type "multiplicandAPtxType": Maybe(Element),
            b_type "multiplicandBPtxType": Maybe(Element), overflow "intOverflowBehavior": Maybe(Overflow),
            ordered "orderedMetadata": Flag(OrderedMetadata), kind: Maybe(NarrowKind),
        }
        results { result: One(VALUE) }
        syntax: "A[{a}] B[{b}] C[{c}] sparseMetadata[{positions}] selector[{selector}]{@mma_tail}",
        verify: |op: SparseMma<'_>| Product::of(*op)?.verify(),
        row: &PRODUCT,
        later: &[Later::Label("int_overflow", "intOverflowBehavior")],
    }

    ScaledMma = "nvvm.mma.block_scale" {
        operands {
            a: Many(VALUE), b: Many(VALUE), c: Many(VALUE),
            a_scales: One(I32), a_byte: One(I16), a_lane: One(I16), b_scales: One(I32), b_byte: One(I16), b_lane: One(I16),
        }
        props {
            shape: One(ProductShape<'static>), a_type "multiplicandAPtxType": Maybe(Element),
            b_type "multiplicandBPtxType": Maybe(Element), scales "scaleVecSize": One(ScalesPerRow),
            format "blockScaleFormat": One(ScaleFormat), kind: One(BlockScaleKind),
        }
        results { result: One(VALUE) }
        syntax: "A[{a}] B[{b}] C[{c}] scaleA[{a_scales}, {a_byte}, {a_lane}] scaleB[{b_scales}, {b_byte}, {b_lane}]{@mma_tail}",
        verify: |op: ScaledMma<'_>| Product::of(*op)?.verify(),
        row: &SCALED,
    }

    SparseScaledMma = "nvvm.mma.sp.block_scale" {
        operands {
            a: Many(VALUE), b: Many(VALUE), c: Many(VALUE), positions: One(I32), selector: One(I32),
            a_scales: One(I32), a_byte: One(I16), a_lane: One(I16), b_scales: One(I32), b_byte: One(I16), b_lane: One(I16),
        }
        props {
            shape: One(ProductShape<'static>), a_type "multiplicandAPtxType": Maybe(Element),
            b_type "multiplicandBPtxType": Maybe(Element), scales "scaleVecSize": One(ScalesPerRow),
            format "blockScaleFormat": One(ScaleFormat), kind: One(BlockScaleKind), ordered "orderedMetadata": Flag(OrderedMetadata),
        }
        results { result: One(VALUE) }
        syntax: "A[{a}] B[{b}] C[{c}] sparseMetadata[{positions}] selector[{selector}] \
                 scaleA[{a_scales}, {a_byte}, {a_lane}] scaleB[{b_scales}, {b_byte}, {b_lane}]{@mma_tail}",
        verify: |op: SparseScaledMma<'_>| Product::of(*op)?.verify(),
        row: &SCALED,
    }
}

// All four ops start with the same operands and properties.
const MATRICES: [Slot; 3] = [Mma::SLOT.a, Mma::SLOT.b, Mma::SLOT.c];
const FACTOR_TYPES: [Prop<Element>; 2] = [Mma::SLOT.a_type, Mma::SLOT.b_type];

pub(super) static HOOKS: &[Hook] = &[Hook { name: "mma_tail", parse: parse_tail, print: print_tail }];

/// An `i32` may hold any of several types, so it implies none.
fn implied_factor(cx: &Context, register: Type) -> Option<Element> {
    match Element::of_sum(cx, register)? {
        Element::S32 => None,
        Element::F32 => Some(Element::Tf32),
        same => Some(same),
    }
}

/// The attributes, then one register type for each matrix, then the result.
fn parse_tail<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    p.attr_dict(op)?;
    p.expect(b':')?;
    let signature = p.signature()?;
    ensure!(signature.inputs.len() == 3, op, "needs one type for each of A, B and C");
    for (slot, &ty) in MATRICES.into_iter().zip(&signature.inputs) {
        op.add_types(slot, &vec![ty; op.operands(slot).len()]);
    }
    for (prop, &ty) in FACTOR_TYPES.into_iter().zip(&signature.inputs) {
        if op.prop(prop).is_none() {
            op.set_attr(prop, implied_factor(p.cx, ty).and_then(|element| Element::write(p.cx, element)));
        }
    }
    if op.def == SparseScaledMma::def() {
        op.set(SparseScaledMma::SLOT.ordered, true);
    }
    op.set_result_types(&signature.results);
    Ok(())
}

fn print_tail<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let registers = MATRICES.map(|slot| op.group(slot).types().next().unwrap_or(Type::NONE));
    for (prop, register) in FACTOR_TYPES.into_iter().zip(registers) {
        if op.read_prop::<Element>(prop.0.into()) == implied_factor(op.cx, register) {
            p.omit(prop);
        }
    }
    p.attr_dict(op);
    p.text(" : ");
    p.signature(registers, op.results().types());
}

/// Any of the four ops.
struct Product<'a> {
    op: Op<'a>,
    sizes: Sizes,
    matrices: [Values<'a>; 3],
    /// Those of A, B, C and the result.
    elements: [Element; 4],
    is_sparse: bool,
    scaling: Option<(BlockScaleKind, ScalesPerRow, ScaleFormat)>,
}

impl<'a> Product<'a> {
    fn of(op: Op<'a>) -> Result<Self> {
        let cx = op.cx;
        let matrices = MATRICES.map(|slot| op.group(slot));
        let register = |index: usize| matrices[index].types().next();
        let factor = |index: usize| {
            op.read_prop::<Element>(FACTOR_TYPES[index].0.into())
                .or_else(|| implied_factor(cx, register(index)?))
        };
        let sums = [register(2), result_registers(op).first().copied()].map(|ty| Element::of_sum(cx, ty?));
        let Some((a, b)) = factor(0).zip(factor(1)) else {
            bail!(
                op,
                "needs 'multiplicandAPtxType' and 'multiplicandBPtxType' to say what its registers hold"
            );
        };
        let [Some(c), Some(d)] = sums else {
            bail!(op, "needs C, and a struct for its result, in vector<2xf16>, f32, f64 or i32");
        };
        let scaling = op.attr_of::<ScalesPerRow>().map(|_| (enum_prop(op), enum_prop(op), enum_prop(op)));
        let is_sparse = op.is::<SparseMma>() || op.is::<SparseScaledMma>();
        Ok(Self { op, sizes: Mma(op).shape().sizes(), matrices, elements: [a, b, c, d], is_sparse, scaling })
    }

    fn has<K: PropType>(&self) -> bool {
        self.op.attr_of::<K>().is_some()
    }

    fn is_packed(&self) -> bool {
        self.scaling.is_some_and(|scaling| scaling.0 != BlockScaleKind::Narrow)
    }

    /// In Volta's shape, four groups of eight lanes each do a product of their own.
    fn is_volta(&self) -> bool {
        self.elements[0] == Element::F16 && self.sizes == Sizes { m: 8, n: 8, k: 4 }
    }

    fn has_known_shape(&self) -> bool {
        let Sizes { m, n, k } = self.sizes;
        let a = self.elements[0];
        let row_bits = k * a.width() / (1 << (u8::from(self.is_packed()) + u8::from(self.is_sparse)));
        n == 8
            && match (m, a) {
                (_, Element::F64 | Element::B1) if self.is_sparse => false,
                (8, _) if self.is_sparse => false,
                (8, Element::F16 | Element::F64) => k == 4,
                (8, _) => row_bits == 128 && a.adds_into(Element::S32),
                (16, Element::F64) => matches!(k, 4 | 8 | 16),
                (16, _) if self.scaling.is_some() || (self.is_sparse && a.is_small_float()) => {
                    row_bits == 256
                }
                _ => m == 16 && matches!(row_bits, 128 | 256),
            }
    }

    fn fragment(&self, role: Role, element: Element) -> Fragment {
        let (rows, mut columns) = self.sizes.of(role);
        columns *= if self.is_volta() { 4 } else { 1 };
        columns >>=
            u8::from(self.is_packed() && role != Role::C) + u8::from(self.is_sparse && role == Role::A);
        Fragment::even(self.op.cx, element, (rows, columns))
    }

    fn verify(&self) -> Result<()> {
        let op = self.op;
        let [a, b, c, d] = self.elements;
        let are_alike = a.width() == b.width()
            && ((a.is_small_float() && b.is_small_float()) || (a.is_small_integer() && b.is_small_integer()));
        ensure!(a == b || are_alike, op, "cannot multiply {} by {}", a.word(), b.word());
        ensure!(a.adds_into(c) && a.adds_into(d), op, "cannot add products of {} in that type", a.word());
        ensure!(
            c == d || (self.is_volta() && d == Element::F32),
            op,
            "needs the same type for C and its result"
        );
        ensure!(self.has_known_shape(), op, "has no shape {} for {}", self.sizes, a.word());
        // Upstream asks for half the registers here. Such a file is read, but has no translation.
        let is_halved = op.is::<SparseMma>()
            && a.is_small_float()
            && self.matrices[..2].iter().all(|factor| factor.len() == 2);
        if !is_halved {
            self.check_factors()?;
        }
        self.fragment(Role::C, c).check(op, "C", self.matrices[2].types())?;
        self.fragment(Role::C, d).check(op, "its result", result_registers(op).iter().copied())?;
        ensure!(!a.is_small_integer() || self.has::<Overflow>(), op, "needs 'intOverflowBehavior'");
        ensure!(a != Element::B1 || self.has::<BitProduct>(), op, "needs 'b1Op'");
        let is_usual = self.layouts() == [MatrixLayout::Rows, MatrixLayout::Columns];
        ensure!(is_usual || self.is_volta(), op, "needs A by rows and B by columns for {}", self.sizes);
        self.scaling.map_or(Ok(()), |scaling| self.verify_scaling(scaling))
    }

    fn check_factors(&self) -> Result<()> {
        self.fragment(Role::A, self.elements[0]).check(self.op, "A", self.matrices[0].types())?;
        self.fragment(Role::B, self.elements[1]).check(self.op, "B", self.matrices[1].types())
    }

    fn verify_scaling(&self, scaling: (BlockScaleKind, ScalesPerRow, ScaleFormat)) -> Result<()> {
        use BlockScaleKind::*;
        let op = self.op;
        let [a, b, c, _] = self.elements;
        let exists = matches!(
            scaling,
            (Narrow, ScalesPerRow::One, ScaleFormat::Exponent)
                | (FourBits | FourBitsEither, ScalesPerRow::Two, ScaleFormat::Exponent)
                | (FourBitsEither, ScalesPerRow::Four, _)
        );
        let kind = scaling.0.word();
        let scales = scaling.1.word();
        let format = scaling.2.word();
        ensure!(exists, op, "has no {scales} scales in {format} for the kind {kind}");
        let fits = if self.is_packed() { [a, b] == [Element::E2M1; 2] } else { a.is_small_float() };
        ensure!(fits && c == Element::F32, op, "has types that the kind {kind} does not take");
        ensure!(!self.is_sparse || self.has::<OrderedMetadata>(), op, "needs 'orderedMetadata'");
        Ok(())
    }

    fn layouts(&self) -> [MatrixLayout; 2] {
        let stated = self.op.to::<Mma>().map(|op| [op.a_layout(), op.b_layout()]);
        stated.unwrap_or([MatrixLayout::Rows, MatrixLayout::Columns])
    }

    fn has_narrow_kind(&self) -> bool {
        self.has::<NarrowKind>()
    }
}

fn select<'a>(op: Op<'a>, call: &mut Call<'a>) -> Result<()> {
    let product = Product::of(op)?;
    product.check_factors()?;
    let [a, b, c, d] = product.elements;
    let [a_layout, b_layout] = product.layouts();
    let is_fp8 = |element| matches!(element, Element::E4M3 | Element::E5M2);
    if a.is_small_float() && product.scaling.is_none() {
        let is_plain = is_fp8(a) && is_fp8(b) && (!product.is_sparse || c == Element::F32);
        let exists = if product.has_narrow_kind() { product.has::<OrderedMetadata>() } else { is_plain };
        ensure!(exists, op, "only has these types as a sparse product with 'kind' and 'orderedMetadata'");
    }
    let bits = enum_prop::<BitProduct>(op);
    ensure!(a != Element::B1 || bits != BitProduct::None, op, "needs xor_popc or and_popc for b1");
    call.suffixes(&[
        (a == Element::B1, if bits == BitProduct::Xor { "xor.popc" } else { "and.popc" }),
        (product.is_sparse, "sp"),
        (product.has::<OrderedMetadata>(), "ordered.metadata"),
        (product.scaling.is_some(), "block.scale"),
    ]);
    call.suffix(format_args!("{}.{}.{}", product.sizes, a_layout.word(), b_layout.word()));
    if let Some((kind, scales, _)) = product.scaling {
        call.suffix(format_args!("{}.scale.{}x", kind.word(), 1 << scales.bits()));
    }
    let saturates = a.is_small_integer() && enum_prop::<Overflow>(op) == Overflow::Saturates;
    call.suffixes(&[
        (product.has_narrow_kind() && a.is_small_float(), "kind.f8f6f4"),
        (saturates, "satfinite"),
    ]);
    let named: &[Element] = match a {
        Element::F16 => &[d, c],
        _ if a.is_small_float() => &[d, a, b, c],
        _ if a != b => &[a, b],
        _ => &[a],
    };
    named.iter().for_each(|element| call.suffix(element.word()));
    product.scaling.into_iter().for_each(|scaling| call.suffix(scaling.2.word()));
    if product.is_sparse {
        let selector = product.matrices.iter().map(|matrix| matrix.len()).sum::<usize>() + 1;
        call.arguments[selector] = Argument::Immediate(op.operands().at(selector));
    }
    Ok(())
}

fn needs(op: Op<'_>) -> Features {
    let Ok(product) = Product::of(op) else { return Features::empty() };
    let Sizes { m, k, .. } = product.sizes;
    let [a, _, c, _] = product.elements;
    let is_turing = !product.is_sparse && enum_prop::<BitProduct>(op) != BitProduct::And;
    let chip = match a {
        _ if product.scaling.is_some() || product.has_narrow_kind() => Features::SM_120A | Features::PTX_87,
        _ if a.is_small_float() && (k == 16 || c == Element::F16) => Features::SM_89 | Features::PTX_87,
        _ if a.is_small_float() => Features::SM_89 | Features::PTX_85,
        _ if product.is_volta() => Features::empty(),
        Element::F64 if m == 16 => Features::SM_90,
        Element::F16 if is_turing && k == 8 => Features::SM_75,
        _ if is_turing && m == 8 && a != Element::F64 => Features::SM_75,
        _ => Features::SM_80,
    };
    if product.has::<OrderedMetadata>() { chip | Features::PTX_85 } else { chip }
}
