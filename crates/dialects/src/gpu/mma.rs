//! Matrices that a subgroup holds between its lanes, and multiplies on the matrix cores.

use lowtide_ir::def::*;
use lowtide_ir::{Context, DialectType, Op, Result, Signedness, Type, TypeData, TypeDef, Value, Values};
use lowtide_syntax::{Parser, Printer, TypeSyntax};

use crate::memref::strides_and_offset;

static MATRIX_DEF: TypeDef = TypeDef { name: "gpu.mma_matrix" };

pub(super) const MATRIX_SYNTAX: TypeSyntax =
    TypeSyntax { def: &MATRIX_DEF, parse: parse_matrix, print: print_matrix };

/// `!gpu.mma_matrix<16x16xf16, "AOp">`
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Matrix {
    pub rows: i64,
    pub columns: i64,
    pub element: Type,
    pub role: MatrixRole,
}

enums! {
    /// The place of a matrix in `A * B + C`.
    MatrixRole = Spelling::Integer(Type::I32) => { A "AOp", B "BOp", C "COp" }

    MatrixOperation = Spelling::Bare("gpu.mma_element_wise") => {
        AddF "addf", MulF "mulf", SubF "subf", MaxF "maxf", MinF "minf", DivF "divf", AddI "addi", MulI "muli",
        SubI "subi", DivS "divs", DivU "divu", NegateF "negatef", NegateS "negates", ExtF "extf", TruncF "truncf",
    }
}

impl Matrix {
    pub fn of(cx: &Context, ty: Type) -> Option<Self> {
        ty.as_dialect(cx, &MATRIX_DEF).map(Self::from_parameters)
    }

    fn from_parameters(DialectType { types, numbers, .. }: &DialectType) -> Self {
        Self {
            rows: numbers[0],
            columns: numbers[1],
            element: types[0],
            role: MatrixRole::ALL[numbers[2] as usize],
        }
    }
}

fn is_byte(cx: &Context, ty: Type) -> bool {
    matches!(cx[ty], TypeData::Int(8, Signedness::Signed | Signedness::Unsigned))
}

fn is_word(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::F16 | Type::F32 | Type::F64)
}

const MATRIX: Constraint = Is("a !gpu.mma_matrix", |cx, ty| Matrix::of(cx, ty).is_some());
const FACTOR: Constraint = Is("a !gpu.mma_matrix of bytes or floats", |cx, ty| {
    Matrix::of(cx, ty).is_some_and(|matrix| matrix.element != Type::I32)
});
const SUM: Constraint = Is("a !gpu.mma_matrix of i32 or floats", |cx, ty| {
    Matrix::of(cx, ty).is_some_and(|matrix| is_word(matrix.element))
});
const STORAGE: Constraint =
    Is("a memref of i8, i32, f16, f32 or f64, or of 1-D vectors of them", |cx, ty| {
        let Some(element) = ty.as_memref(cx).map(|memref| memref.element) else { return false };
        let number = element
            .as_vector(cx)
            .filter(|vector| vector.shape.len() == 1)
            .map_or(element, |vector| vector.element);
        number == Type::I8 || is_word(number)
    });

fn element_of(cx: &Context, matrix: Type) -> Option<Type> {
    Some(Matrix::of(cx, matrix)?.element)
}

ops! {
    MmaLoad = "gpu.subgroup_mma_load_matrix" {
        operands { memref: One(STORAGE), indices: Many(INDEX) }
        props { lead_dimension "leadDimension": One(Index), transpose: Flag(Unit) }
        results { result: One(MATRIX) }
        syntax: "{memref}[{indices}]{attrs} : {type memref} -> {type result}",
        effects: &[Reads(memref)],
        verify: |op: MmaLoad<'_>| verify_storage(*op, op.memref(), op.indices()),
    }

    MmaStore = "gpu.subgroup_mma_store_matrix" {
        operands { matrix: One(MATRIX), memref: One(STORAGE), indices: Many(INDEX) }
        props { lead_dimension "leadDimension": One(Index), transpose: Flag(Unit) }
        syntax: "{matrix}, {memref}[{indices}]{attrs} : {type matrix}, {type memref}",
        effects: &[Writes(memref)],
        verify: verify_store,
    }

    MmaCompute = "gpu.subgroup_mma_compute" {
        operands { a: One(FACTOR), b: One(FACTOR), c: One(SameAs(result)) }
        props { a_transpose: Flag(Unit), b_transpose: Flag(Unit) }
        results { result: One(SUM) }
        syntax: "{a}, {b}, {c}{attrs} : {type a}, {type b} -> {type result}",
        effects: &[MayTrap],
        verify: verify_product,
    }

    MmaConstant = "gpu.subgroup_mma_constant_matrix" {
        operands { value: One(Derived(result, element_of)) }
        results { result: One(MATRIX) }
        syntax: "{value}{attrs} : {type result}",
        effects: PURE,
    }

    MmaElementwise = "gpu.subgroup_mma_elementwise" {
        operands { matrices: Many(MATRIX) }
        props { operation "opType": One(MatrixOperation) }
        results { result: One(MATRIX) }
        syntax: " {operation} {matrices}{attrs} : {signature matrices result}",
        effects: PURE,
        verify: has_one_operand_type,
    }

    /// Reads one of the elements that this lane holds.
    MmaExtract = "gpu.subgroup_mma_extract_thread_local" {
        operands { matrix: One(MATRIX), indices: Many(INDEX) }
        results { result: One(Derived(matrix, element_of)) }
        syntax: "{matrix}[{indices}]{attrs} : {type matrix} -> {type result}",
        effects: PURE,
    }

    MmaInsert = "gpu.subgroup_mma_insert_thread_local" {
        operands { value: One(Derived(matrix, element_of)), matrix: One(MATRIX), indices: Many(INDEX) }
        results { result: One(MATRIX) }
        syntax: "{value}, {matrix}[{indices}]{attrs} : {type value}, {type matrix} -> {type result}",
        effects: PURE,
    }
}

fn parse_matrix(p: &mut Parser<'_>) -> Result<Type> {
    let cx = p.cx;
    let loc = p.loc();
    p.expect(b'<')?;
    let shape = p.dimensions()?;
    let element = p.ty()?;
    p.expect(b',')?;
    let role = p.enum_words(MatrixRole::DEF)?;
    p.expect(b'>')?;
    let [rows @ (0..), columns @ (0..)] = shape[..] else {
        bail!(loc, "an mma_matrix has two static dimensions")
    };
    ensure!(
        is_byte(cx, element) || is_word(element),
        loc,
        "an mma_matrix holds si8, ui8, i32, f16, f32 or f64"
    );
    Ok(cx.dialect_type(&MATRIX_DEF, &[element], &[rows, columns, role as i64], &[]))
}

fn print_matrix(p: &mut Printer<'_>, ty: &DialectType) {
    let Matrix { rows, columns, element, role } = Matrix::from_parameters(ty);
    write!(p, "<{rows}x{columns}x");
    p.ty(element);
    write!(p, ", \"{}\">", role.word());
}

fn verify_storage(op: Op<'_>, memref: Value<'_>, indices: Values<'_>) -> Result<()> {
    let strides = strides_and_offset(op.cx, memref.ty());
    let is_dense = strides.is_some_and(|(strides, _)| strides.last().is_none_or(|&last| last == 1));
    ensure!(is_dense, op, "needs a memref whose last dimension has unit stride");
    ensure!(indices.len() <= memref.ty().rank(op.cx), op, "has more indices than its memref has dimensions");
    Ok(())
}

fn verify_store(op: MmaStore<'_>) -> Result<()> {
    let is_sum = Matrix::of(op.cx, op.matrix().ty()).is_some_and(|matrix| matrix.role == MatrixRole::C);
    ensure!(is_sum, op, "can only store a matrix whose role is \"COp\"");
    verify_storage(*op, op.memref(), op.indices())
}

fn verify_product(op: MmaCompute<'_>) -> Result<()> {
    let [Some(a), Some(b), Some(c)] = [op.a(), op.b(), op.c()].map(|matrix| Matrix::of(op.cx, matrix.ty()))
    else {
        return Ok(());
    };
    ensure!([a.role, b.role, c.role] == MatrixRole::ALL, op, "operands must be in the order AOp, BOp, COp");
    let fits = a.columns == b.rows && a.rows == c.rows && b.columns == c.columns;
    ensure!(fits, op, "operand shapes do not satisfy matmul constraints");
    Ok(())
}

fn has_one_operand_type(op: MmaElementwise<'_>) -> Result<()> {
    let first = op.matrices().types().next();
    ensure!(
        first.is_some() && op.matrices().types().all(|ty| Some(ty) == first),
        op,
        "needs operands of one type"
    );
    Ok(())
}
