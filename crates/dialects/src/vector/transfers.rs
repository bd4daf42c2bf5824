//! Reads and writes that may transpose, broadcast, and run past the end of their buffer.

use lowtide_ir::def::*;
use lowtide_ir::{AffineMap, Attr, Context, Op, Result, Slot, Type, Value, Values};
use lowtide_syntax::{Hook, OpState, Parser, Printer};

use super::memory::{BUFFER, TENSOR, verify_indices};
use super::{MASK, extents, must_be, vector_of};

prop_types! {
    Bools: &'a [Attr] = "an array of booleans", Form::Attribute,
        |cx, attr| array_of(cx, attr, |item| item.as_bool().is_some()), Array::write;
}

ops! {
    /// Lanes that are outside the buffer, or that the mask leaves out, are `padding`.
    TransferRead = "vector.transfer_read" {
        operands { base: One(BUFFER), indices: Many(INDEX), padding: One(ElementOf(base)), mask: Maybe(MASK) }
        props { map "permutation_map": One(Map), in_bounds: One(Bools) }
        results { vector: One(VECTOR) }
        syntax: "{base}[{indices}], {padding}{if mask}, {mask}{end}{@transfer_attrs} : {type base}, {type vector}\
                 {@transfer_defaults base vector mask}",
        effects: &[Reads(base)],
        verify: |op: TransferRead<'_>| op.transfer().verify(),
    }

    TransferWrite = "vector.transfer_write" {
        operands { vector: One(VECTOR), base: One(BUFFER), indices: Many(INDEX), mask: Maybe(MASK) }
        props { map "permutation_map": One(Map), in_bounds: One(Bools) }
        results { updated: Maybe(TENSOR) }
        syntax: "{vector}, {base}[{indices}]{if mask}, {mask}{end}{@transfer_attrs} : {type vector}, {type base}\
                 {@transfer_defaults base vector mask updated}",
        effects: &[Writes(base)],
        verify: verify_write,
    }
}

pub(super) static HOOKS: &[Hook] = &[
    Hook { name: "transfer_attrs", parse: |p, op, _| p.attr_dict(op), print: print_attrs },
    Hook { name: "transfer_defaults", parse: fill_in_defaults, print: |_, _, _| {} },
];

// Both ops have their properties in the same slots.
const MAP: Prop<Map> = TransferRead::SLOT.map;
const IN_BOUNDS: Prop<Bools> = TransferRead::SLOT.in_bounds;

/// What a read and a write have in common.
#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    pub op: Op<'a>,
    pub base: Value<'a>,
    pub indices: Values<'a>,
    pub vector: Type,
    /// Its dimensions are in the order of the buffer's, and it has none for a broadcast.
    pub mask: Option<Value<'a>>,
    /// For each dimension of the vector, the dimension of the buffer that it runs along, or 0 to broadcast.
    pub map: &'a AffineMap,
    pub in_bounds: &'a [Attr],
}

macro_rules! transfers {
    ($($view:ident),*) => {$(
        impl<'a> $view<'a> {
            pub fn transfer(self) -> Transfer<'a> {
                let base = self.base();
                let indices = self.indices();
                let mask = self.mask();
                let vector = self.vector().ty();
                let map = self.map();
                let in_bounds = self.in_bounds();
                Transfer { op: *self, base, indices, vector, mask, map, in_bounds }
            }
        }
    )*};
}

transfers!(TransferRead, TransferWrite);

fn mask_type(cx: &Context, vector: Type, map: &AffineMap) -> Type {
    let along = map.results.iter().zip(extents(cx, vector));
    let mut sizes: Vec<_> = along.filter_map(|(result, extent)| Some((result.as_dim()?, extent))).collect();
    sizes.sort_unstable();
    let single = sizes.is_empty().then_some((1, false));
    vector_of(cx, sizes.into_iter().map(|(_, extent)| extent).chain(single), Type::I1)
}

/// The map that runs a vector along the last dimensions of a buffer.
fn default_map(cx: &Context, base: Type, vector: Type) -> Option<AffineMap> {
    if base.rank(cx) == 0 && vector.shape(cx) == [1] && !base.element(cx).is_vector(cx) {
        return Some(AffineMap::constant(0));
    }
    let results = vector.rank(cx).checked_sub(base.element(cx).rank(cx))?;
    (results <= base.rank(cx)).then(|| AffineMap::minor_identity(base.rank(cx), results))
}

fn fill_in_defaults<'c>(p: &mut Parser<'c>, op: &mut OpState<'c>, slots: &[Slot]) -> Result<()> {
    let cx = p.cx;
    let base = op.types(slots[0])[0];
    let vector = op.types(slots[1])[0];
    let mask = slots[2];
    let written = op.prop(MAP).and_then(|map| map.as_affine_map(cx));
    let Some(map) = written.cloned().or_else(|| default_map(cx, base, vector)) else {
        bail!(op, "needs a permutation_map to move '{}' through '{}'", vector.show(cx), base.show(cx));
    };
    if op.prop(MAP).is_none() {
        op.set(MAP, &map);
    }
    if op.prop(IN_BOUNDS).is_none() {
        op.set(IN_BOUNDS, &vec![Attr::FALSE; map.results.len()]);
    }
    if !op.operands(mask).is_empty() {
        op.add_types(mask, &[mask_type(cx, vector, &map)]);
    }
    if let Some(&updated) = slots.get(3).filter(|_| base.is_tensor(cx)) {
        op.add_types(updated, &[base]);
    }
    Ok(())
}

fn print_attrs<'a>(p: &mut Printer<'a>, op: Op<'a>, _: &[Slot]) {
    if op.read_prop::<Map>(MAP.0.into()).is_some_and(AffineMap::is_minor_identity) {
        p.omit(MAP);
    }
    if op.read_prop::<Bools>(IN_BOUNDS.0.into()).is_some_and(|flags| !flags.contains(&Attr::TRUE)) {
        p.omit(IN_BOUNDS);
    }
    p.attr_dict(op);
}

impl Transfer<'_> {
    pub(super) fn mask_type(self) -> Type {
        mask_type(self.op.cx, self.vector, self.map)
    }

    fn verify(self) -> Result<()> {
        let Self { op, map, vector, .. } = self;
        let cx = op.cx;
        let base = self.base.ty();
        let element = base.element(cx);
        verify_indices(op, self.base, self.indices)?;
        ensure!(element.element(cx).bit_width(cx).is_some(), op, "needs a buffer of numbers or of vectors");
        let row_bits = |ty: Type| {
            i128::from(ty.element(cx).bit_width(cx).unwrap_or(64))
                * i128::from(*ty.shape(cx).last().unwrap_or(&1))
        };
        let is_whole = row_bits(vector).checked_rem(row_bits(element)) == Some(0);
        ensure!(is_whole, op, "needs each row of its vector to be a whole number of the buffer's elements");
        ensure!(
            map.dims as usize == base.rank(cx),
            op,
            "needs a permutation_map with a dimension for each of the buffer's"
        );
        let is_covered = map.results.len() + element.rank(cx) == vector.rank(cx);
        ensure!(is_covered, op, "needs a permutation_map with a result for each dimension of the vector");
        ensure!(
            map.is_projected_permutation(true),
            op,
            "needs a permutation_map of distinct dimensions and zeros"
        );
        ensure!(
            self.in_bounds.len() == map.results.len(),
            op,
            "needs an in_bounds entry for each result of its map"
        );
        let Some(mask) = self.mask else { return Ok(()) };
        ensure!(!element.is_vector(cx), op, "cannot mask a buffer of vectors");
        must_be(op, "mask", mask, self.mask_type())
    }
}

fn verify_write(op: TransferWrite<'_>) -> Result<()> {
    op.transfer().verify()?;
    ensure!(op.map().is_projected_permutation(false), op, "cannot broadcast a dimension");
    let base = Some(op.base().ty()).filter(|base| base.is_tensor(op.cx));
    ensure!(op.updated().map(Value::ty) == base, op, "must give back a tensor, and nothing for a memref");
    Ok(())
}
