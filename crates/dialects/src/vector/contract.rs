//! Sums of products: the general contraction, and the outer product.

use lowtide_ir::def::*;
use lowtide_ir::{AffineExpr, Attr, ByteSlice, Context, Op, Result, Slot, Type};
use lowtide_syntax::{Hook, OpState, Parser, Printer};
use smallvec::SmallVec;

use super::{Extent, IteratorKind, Kind, ROW, ROWS, extents, must_be, same_elements, vector_of};

prop_types! {
    Maps: &'a [Attr] = "an array of affine maps", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| item.as_affine_map(cx).is_some()), Array::write;
    IteratorKinds: &'a [Attr] = "an array of iterator types", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| IteratorKind::read(cx, item).is_some()), Array::write;
}

ops! {
    /// At each point of a space of iterators, combines `lhs * rhs` into `acc`. A map for each operand says
    /// which iterators index it.
    Contract = "vector.contract" {
        operands { lhs: One(ROWS), rhs: One(ROWS), acc: One(SameAs(result)) }
        props { maps "indexing_maps": One(Maps), iterators "iterator_types": One(IteratorKinds), kind: Defaulted(Kind),
 fastmath: Implied(crate::arith::FastMath) }
        results { result: One(ANY) }
        syntax: " {@contraction maps iterators kind fastmath} {lhs}, {rhs}, {acc}{attrs} : {type lhs}, {type rhs}{@spare_type} into {type result}",
        effects: PURE,
        later_props: &[fastmath],
        verify: verify_contract,
    }

    /// `rhs` may be a scalar.
    OuterProduct = "vector.outerproduct" {
        operands { lhs: One(ROW), rhs: One(ANY), acc: Maybe(SameAs(result)) }
        props { kind: Defaulted(Kind) }
        results { result: One(ROWS) }
        syntax: "{lhs}, {rhs}{if acc}, {acc}{end}{@outer_product kind}",
        effects: PURE,
        verify: verify_outer_product,
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "contraction", parse: parse_contraction, print: print_contraction },
    // MLIR lets the type of the accumulator follow those of the factors, and ignores it.
    Hook {
        name: "spare_type",
        parse: |p, _, _| if p.eat(b',') { p.ty().map(drop) } else { Ok(()) },
        print: |_, _, _| {},
    },
    Hook { name: "outer_product", parse: parse_outer_product, print: print_outer_product },
];

impl Contract<'_> {
    /// For `lhs`, `rhs` and `acc`, the iterator that runs along each dimension.
    pub fn iterators_of(self, operand: usize) -> SmallVec<[usize; 4]> {
        let map = self.maps().get(operand).and_then(|map| map.as_affine_map(self.cx));
        map.into_iter().flat_map(|map| &map.results).filter_map(AffineExpr::as_dim).collect()
    }

    /// The number of steps that each iterator takes.
    pub fn space(self) -> SmallVec<[i64; 4]> {
        self.extents().iter().map(|extent| extent.map_or(0, |(size, _)| size)).collect()
    }

    pub(super) fn extents(self) -> SmallVec<[Option<Extent>; 4]> {
        let mut space = SmallVec::from_elem(None, self.iterators().len());
        for (position, operand) in [self.lhs(), self.rhs()].into_iter().enumerate() {
            for (iterator, extent) in
                self.iterators_of(position).into_iter().zip(extents(self.cx, operand.ty()))
            {
                space.get_mut(iterator).map(|known: &mut Option<_>| known.get_or_insert(extent));
            }
        }
        space
    }
}

/// The dictionary ahead of the operands, in which iterator types may be strings.
fn parse_contraction<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let cx = p.cx;
    let dict = p.attr()?;
    let Some(entries) = dict.as_dict(cx) else { bail!(op, "needs a dictionary ahead of its operands") };
    let spelt =
        |item: &Attr| IteratorKind::from_word(item.as_str(cx)?.to_str().ok()?).map(|kind| kind.attr(cx));
    for &(name, mut value) in entries {
        if let Some(items) = value.as_array(cx).filter(|_| cx[name] == "iterator_types") {
            value = cx.array(&items.iter().map(|item| spelt(item).unwrap_or(*item)).collect::<Vec<_>>());
        }
        op.set_labelled(&cx[name].to_str_lossy(), value);
    }
    Ok(())
}

fn print_contraction<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let op = Contract(op);
    p.text("{");
    if !op.fastmath().is_empty() {
        p.enclosed("fastmath = ", ", ", [op.fastmath().attr(op.cx)], Printer::attr);
    }
    p.enclosed("indexing_maps = [", "]", op.maps().iter().copied(), Printer::attr);
    let kinds = op.iterators().iter().filter_map(|&kind| IteratorKind::read(op.cx, kind));
    p.enclosed(", iterator_types = [", "], kind = ", kinds, |p, kind| p.string(kind.word().as_bytes()));
    p.attr(op.kind().attr(op.cx));
    p.text("}");
}

fn verify_contract(op: Contract<'_>) -> Result<()> {
    let cx = op.cx;
    let count = op.iterators().len();
    let result = op.result().ty();
    same_elements(*op, op.lhs(), op.rhs())?;
    let is_number = |ty: Type| ty.is_signless(cx) || ty.is_float(cx) || ty == Type::INDEX;
    ensure!(is_number(op.lhs().ty().element(cx)), op, "supports only signless integers and floats");
    ensure!(result.is_vector(cx) || is_number(result), op, "needs a vector or a number as its result");
    ensure!(op.maps().len() == 3, op, "needs an indexing map for each of its three operands");
    let space = op.extents();
    let mut users = vec![[false; 3]; count];
    for (position, operand) in op.operands().iter().enumerate() {
        let is_fit = op.maps()[position].as_affine_map(cx).is_some_and(|map| {
            map.dims as usize == count
                && map.results.len() == operand.ty().rank(cx)
                && map.is_projected_permutation(false)
        });
        ensure!(is_fit, op, "needs map {position} to give one of its {count} iterators to each dimension");
        for (iterator, extent) in op.iterators_of(position).into_iter().zip(extents(cx, operand.ty())) {
            ensure!(
                space[iterator] == Some(extent),
                op,
                "has operands that disagree on the size of iterator {iterator}"
            );
            users[iterator][position] = true;
        }
    }
    for (iterator, (&kind, [lhs, rhs, acc])) in op.iterators().iter().zip(users).enumerate() {
        let is_reduced = IteratorKind::read(cx, kind) == Some(IteratorKind::Reduction);
        ensure!(lhs || rhs, op, "uses iterator {iterator} in neither factor");
        ensure!(!is_reduced || !acc, op, "cannot index its result by a reduction iterator");
    }
    ensure!(count > result.rank(cx), op, "needs at least one reduction iterator");
    op.kind().verify(*op, result)
}

fn outer_product_type(cx: &Context, lhs: Type, rhs: Type) -> Type {
    vector_of(cx, extents(cx, lhs).chain(extents(cx, rhs)), lhs.element(cx))
}

fn parse_outer_product<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, _: &[Slot]) -> Result<()> {
    let slot = OuterProduct::SLOT;
    p.attr_dict(op)?;
    let lhs = p.colon_type()?;
    let () = p.expect(b',')?;
    let rhs = p.ty()?;
    op.add_types(slot.lhs, &[lhs]);
    op.add_types(slot.rhs, &[rhs]);
    op.add_types(slot.result, &[outer_product_type(p.cx, lhs, rhs)]);
    Ok(())
}

/// With an accumulator, the kind is written even where it is the default.
fn print_outer_product<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    let product = OuterProduct(op);
    let kind = (op.cx.name("kind"), product.kind().attr(op.cx));
    let kind = (product.acc().is_some() || product.kind() != Kind::Add).then_some(kind);
    p.optional_dict(Some(op.cx.dict(&op.attrs().iter().copied().chain(kind).collect::<Vec<_>>())));
    p.text(" : ");
    p.types([product.lhs().ty(), product.rhs().ty()]);
}

fn verify_outer_product(op: OuterProduct<'_>) -> Result<()> {
    let cx = op.cx;
    let lhs = op.lhs().ty();
    let rhs = op.rhs().ty();
    same_elements(*op, op.lhs(), op.rhs())?;
    let is_fit = if rhs.is_vector(cx) { rhs.rank(cx) == 1 } else { rhs == lhs.element(cx) };
    ensure!(is_fit, op, "needs a scalar or a vector of rank 1 as its second operand");
    must_be(*op, "result", op.result(), outer_product_type(cx, lhs, rhs))?;
    op.kind().verify(*op, lhs)
}
