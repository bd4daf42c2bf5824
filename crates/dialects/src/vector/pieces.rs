//! The ops that take vectors apart and put them together.

use lowtide_ir::def::*;
use lowtide_ir::{DYNAMIC, Dims, Op, Result, Slot, Type, Value, Values, element_count, limits};
use lowtide_syntax::{Hook, OpState, Parser};

use super::{FIXED, ROW, ROWS, extents, fold, must_be, same_elements, scalable, vector_of, vector_or_scalar};
use crate::mixed::{self, MixedList};
use crate::numbers::{Numbers, numbers};

/// The position that stands for no element.
pub const POISON_POSITION: i64 = -1;

ops! {
    Extract = "vector.extract" {
        operands { source: One(VECTOR), dynamic_position: Many(INDEX) }
        props { static_position: One(I64Array) }
        results { result: One(ANY) }
        syntax: "{source}{@mixed_list dynamic_position static_position}{attrs} : {type result} from {type source}",
        effects: PURE,
        verify: |op: Extract<'_>| verify_position(*op, op.source(), op.result(), op.static_position(), op.dynamic_position()),
        fold: fold::extract,
    }

    Insert = "vector.insert" {
        operands { value: One(ANY), dest: One(VECTOR), dynamic_position: Many(INDEX) }
        props { static_position: One(I64Array) }
        results { result: One(SameAs(dest)) }
        syntax: "{value}, {dest} {@mixed_list dynamic_position static_position}{attrs} : {type value} into {type dest}",
        effects: PURE,
        verify: |op: Insert<'_>| verify_position(*op, op.dest(), op.value(), op.static_position(), op.dynamic_position()),
        fold: fold::replacement,
    }

    /// The lists describe the leading dimensions, and the others are taken whole.
    ExtractSlice = "vector.extract_strided_slice" {
        operands { source: One(ROWS) }
        props { offsets: One(Numbers), sizes: One(Numbers), strides: One(Numbers) }
        results { result: One(ROWS) }
        syntax: "{source}{attrs} : {type source} to {type result}",
        effects: PURE,
        verify: verify_extract_slice,
        fold: fold::rearrangement,
    }

    /// `value` lines up with the trailing dimensions of `dest`.
    InsertSlice = "vector.insert_strided_slice" {
        operands { value: One(ROWS), dest: One(ROWS) }
        props { offsets: One(Numbers), strides: One(Numbers) }
        results { result: One(SameAs(dest)) }
        syntax: "{value}, {dest}{attrs} : {type value} into {type dest}",
        effects: PURE,
        verify: verify_insert_slice,
        fold: fold::replacement,
    }

    FromElements = "vector.from_elements" {
        operands { elements: Many(ElementOf(result)) }
        results { result: One(FIXED) }
        syntax: "{elements}{attrs} : {type result}",
        effects: PURE,
        verify: |op: FromElements<'_>| verify_elements(*op, op.result(), op.elements()),
        fold: fold::from_elements,
    }

    ToElements = "vector.to_elements" {
        operands { source: One(FIXED) }
        results { elements: Many(ElementOf(source)) }
        syntax: "{source}{attrs} : {type source}{@element_types}",
        effects: PURE,
        verify: |op: ToElements<'_>| verify_elements(*op, op.source(), op.elements()),
    }

    /// 0, 1, 2 and so on.
    Step = "vector.step" {
        results { result: One(Is("a vector of index of rank 1", |cx, ty| ty.is_vector(cx) && ty.rank(cx) == 1 && ty.element(cx) == Type::INDEX)) }
        syntax: "{attrs} : {type result}",
        effects: PURE,
    }

    Scale = "vector.vscale" {
        results { result "vscale": One(INDEX) }
        syntax: "{attrs}",
        effects: PURE,
    }

    ScalableExtract = "vector.scalable.extract" {
        operands { source: One(ROW) }
        props { pos: One(Int64) }
        results { result: One(ROW) }
        syntax: "{source}[{pos}]{attrs} : {type result} from {type source}",
        effects: PURE,
        verify: |op: ScalableExtract<'_>| verify_scalable_piece(*op, op.source(), op.result(), op.pos()),
    }

    ScalableInsert = "vector.scalable.insert" {
        operands { value: One(ROW), dest: One(ROW) }
        props { pos: One(Int64) }
        results { result: One(SameAs(dest)) }
        syntax: "{value}, {dest}[{pos}]{attrs} : {type value} into {type dest}",
        effects: PURE,
        verify: |op: ScalableInsert<'_>| verify_scalable_piece(*op, op.dest(), op.value(), op.pos()),
    }
}

pub(super) static HOOKS: &[Hook] =
    &[Hook { name: "element_types", parse: infer_element_types, print: |_, _, _| {} }];

impl<'a> Extract<'a> {
    pub fn position(self) -> MixedList<'a> {
        mixed::zip(self.static_position(), self.dynamic_position())
    }
}

impl<'a> Insert<'a> {
    pub fn position(self) -> MixedList<'a> {
        mixed::zip(self.static_position(), self.dynamic_position())
    }
}

impl ExtractSlice<'_> {
    /// One offset for each dimension.
    pub fn corner(self) -> Dims {
        let mut corner = numbers(self.cx, self.offsets());
        corner.resize(self.source().ty().rank(self.cx), 0);
        corner
    }
}

impl InsertSlice<'_> {
    pub fn corner(self) -> Dims {
        numbers(self.cx, self.offsets())
    }
}

fn infer_element_types<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let source = op.types(ToElements::SLOT.source)[0];
    let limit = limits::VECTOR_ELEMENTS;
    let Some(count) = element_count(source.shape(p.cx)).filter(|&count| count <= limit) else {
        bail!(op, "has more than the limit of {limit} elements");
    };
    op.set_result_types(&vec![source.element(p.cx); count as usize]);
    Ok(())
}

fn verify_position(
    op: Op<'_>,
    whole: Value<'_>,
    piece: Value<'_>,
    position: &[i64],
    dynamic: Values<'_>,
) -> Result<()> {
    let cx = op.cx;
    let ty = whole.ty();
    let count = position.len();
    ensure!(count <= ty.rank(cx), op, "has {count} indices for a vector of rank {}", ty.rank(cx));
    mixed::verify(op, "position", count, position, dynamic)?;
    for (&index, &size) in position.iter().zip(ty.shape(cx)) {
        let is_inside = index == DYNAMIC || (POISON_POSITION..size).contains(&index);
        ensure!(is_inside, op, "has the index {index} for a dimension of size {size}");
    }
    let wanted = vector_or_scalar(cx, extents(cx, ty).skip(count), ty.element(cx));
    // MLIR lets an extraction give one element as a vector of size 1.
    if op.is::<Extract>() && !wanted.is_vector(cx) && piece.ty() == cx.vector_type(&[1], wanted) {
        return Ok(());
    }
    must_be(op, "piece", piece, wanted)
}

/// Checks that `piece` at `corner` lies within the trailing dimensions of `whole`.
fn verify_slice(op: Op<'_>, whole: Type, piece: Type, corner: &[i64], strides: &[i64]) -> Result<()> {
    let cx = op.cx;
    ensure!(strides.iter().all(|&stride| stride == 1), op, "supports only strides of 1");
    let sizes = extents(cx, piece).rev().chain(std::iter::repeat((1, false)));
    for ((whole, &offset), piece) in extents(cx, whole).zip(corner).rev().zip(sizes) {
        let fits = offset >= 0 && offset.checked_add(piece.0).is_some_and(|end| end <= whole.0);
        ensure!(
            fits,
            op,
            "cannot fit {} elements at offset {offset} in a dimension of size {}",
            piece.0,
            whole.0
        );
        ensure!(!piece.1 || piece == whole, op, "must take a scalable dimension whole");
    }
    Ok(())
}

fn verify_extract_slice(op: ExtractSlice<'_>) -> Result<()> {
    let cx = op.cx;
    let source = op.source().ty();
    let sizes = numbers(op.cx, op.sizes());
    let is_even = op.offsets().len() == sizes.len() && op.strides().len() == sizes.len();
    ensure!(is_even, op, "needs as many offsets and strides as sizes");
    ensure!(sizes.len() <= source.rank(cx), op, "has more sizes than its source has dimensions");
    ensure!(sizes.iter().all(|&size| size > 0), op, "needs positive sizes");
    let cut = extents(cx, source)
        .enumerate()
        .map(|(dim, (size, scalable))| (*sizes.get(dim).unwrap_or(&size), scalable));
    must_be(*op, "result", op.result(), vector_of(cx, cut, source.element(cx)))?;
    verify_slice(*op, source, op.result().ty(), &op.corner(), &numbers(cx, op.strides()))
}

fn verify_insert_slice(op: InsertSlice<'_>) -> Result<()> {
    let cx = op.cx;
    let value = op.value().ty();
    let dest = op.dest().ty();
    same_elements(*op, op.value(), op.dest())?;
    ensure!(
        op.offsets().len() == dest.rank(cx),
        op,
        "needs one offset for each dimension of its destination"
    );
    ensure!(op.strides().len() == value.rank(cx), op, "needs one stride for each dimension of its source");
    ensure!(value.rank(cx) <= dest.rank(cx), op, "has a source of higher rank than its destination");
    let is_alike = extents(cx, value).rev().zip(extents(cx, dest).rev()).all(|(a, b)| a.1 == b.1);
    ensure!(is_alike, op, "needs the same dimensions to be scalable in its source and its destination");
    verify_slice(*op, dest, value, &op.corner(), &numbers(cx, op.strides()))
}

fn verify_elements(op: Op<'_>, vector: Value<'_>, elements: Values<'_>) -> Result<()> {
    let ty = vector.ty();
    let found = elements.len();
    ensure!(
        element_count(ty.shape(op.cx)) == Some(found as i64),
        op,
        "has {found} elements for '{}'",
        ty.show(op.cx)
    );
    Ok(())
}

fn verify_scalable_piece(op: Op<'_>, whole: Value<'_>, piece: Value<'_>, position: i64) -> Result<()> {
    same_elements(op, whole, piece)?;
    ensure!(
        scalable(op.cx, whole.ty()) != 0,
        op,
        "needs a scalable vector, not '{}'",
        whole.ty().show(op.cx)
    );
    let is_aligned = position.checked_rem(piece.ty().shape(op.cx)[0]) == Some(0);
    ensure!(is_aligned, op, "needs a position that is a multiple of the piece's length");
    Ok(())
}
