//! `dense<...>` and `sparse<...>`. The type comes last, so the literals are gathered first.

use lowtide_ir::{Attr, AttrData, Dense, Dims, Loc, Name, Result, TensorType, Type, TypeData};
use lowtide_ir::{bail, element_count, ensure};

use super::Parser;
use super::numbers::Literal;

#[derive(Default)]
struct Elements<'c> {
    numbers: Vec<Literal<'c>>,
    strings: Vec<Name>,
    /// Innermost first. Empty for a single element without brackets.
    sizes: Dims,
    hex: Option<Vec<u8>>,
}

impl<'c> Parser<'c> {
    pub(super) fn dense(&mut self, ty: Option<Type>) -> Result<Attr> {
        let loc = self.loc();
        let elements = self.between(b'<', b'>', Self::elements)?;
        let ty = self.elements_type(ty)?;
        self.dense_of_type(loc, elements, ty)
    }

    pub(super) fn sparse(&mut self, ty: Option<Type>) -> Result<AttrData> {
        let cx = self.cx;
        let loc = self.loc();
        let (indices, values) = self.between(b'<', b'>', |p| {
            let indices = p.elements()?;
            Ok((indices, if p.eat(b',') { p.elements()? } else { Elements::default() }))
        })?;
        let ty = self.elements_type(ty)?;
        let count = indices.sizes.last().copied().unwrap_or(indices.numbers.len() as i64);
        let tensor = |shape: &[i64], element| {
            cx.ty(TypeData::Tensor(TensorType { shape: Some(shape.into()), element, encoding: None }))
        };
        let full = [count, ty.rank(cx) as i64];
        let index_type = tensor(&full[..if indices.sizes.len() == 1 { 1 } else { 2 }], Type::I64);
        let indices = self.dense_of_type(loc, indices, index_type)?;
        let mut coordinates = indices.as_dense(cx).into_iter().flat_map(|dense| dense.ints(cx));
        let mut sizes = ty.shape(cx).iter().cycle();
        let inside = coordinates.all(|index| sizes.next().is_some_and(|&size| (0..size).contains(&index)));
        ensure!(inside, loc, "a sparse index is outside '{}'", ty.show(cx));
        Ok(AttrData::Sparse {
            ty,
            indices,
            values: self.dense_of_type(loc, values, tensor(&[count], ty.element(cx)))?,
        })
    }

    pub(super) fn elements_type(&mut self, known: Option<Type>) -> Result<Type> {
        let cx = self.cx;
        let loc = self.loc();
        let ty = known.map_or_else(|| self.colon_type(), Ok)?;
        let is_static = ty.ranked_shape(cx).and_then(element_count).is_some();
        ensure!(is_static, loc, "elements need a type with a static shape, not '{}'", ty.show(cx));
        Ok(ty)
    }

    fn elements(&mut self) -> Result<Elements<'c>> {
        let mut elements = Elements::default();
        if self.rest().starts_with(b"\"0x") {
            let mark = self.mark();
            elements.hex = self.hex_string().ok();
            self.rewind(mark);
        }
        if self.peek() != b'>' {
            elements.sizes = self.element_or_list(&mut elements)?;
        }
        Ok(elements)
    }

    fn element_or_list(&mut self, elements: &mut Elements<'c>) -> Result<Dims> {
        match self.peek() {
            b'[' => return self.nested(|p| p.element_list(elements)),
            b'(' => self.list(b'(', b')', |p| p.literal().map(|part| elements.numbers.push(part)))?,
            b'"' => elements.strings.push(self.string_name()?),
            _ => elements.numbers.push(self.literal()?),
        }
        Ok(Dims::new())
    }

    fn element_list(&mut self, elements: &mut Elements<'c>) -> Result<Dims> {
        let mut inner = None::<Dims>;
        let mut count = 0;
        self.list(b'[', b']', |p| {
            let loc = p.loc();
            let sizes = p.element_or_list(elements)?;
            ensure!(*inner.get_or_insert_with(|| sizes.clone()) == sizes, loc, "these lists differ in shape");
            count += 1;
            Ok(())
        })?;
        Ok(inner.unwrap_or_default().into_iter().chain([count]).collect())
    }

    fn dense_of_type(&self, loc: Loc, elements: Elements<'c>, ty: Type) -> Result<Attr> {
        let cx = self.cx;
        let element = ty.element(self.cx);
        let count = element_count(ty.shape(cx)).unwrap_or(0) as usize;
        let shape_fits = elements.sizes.is_empty() || elements.sizes.iter().rev().eq(ty.shape(cx));
        ensure!(shape_fits, loc, "the elements do not have the shape of '{}'", ty.show(cx));
        let written =
            if elements.sizes.is_empty() && (count > 0 || !elements.numbers.is_empty()) { 1 } else { count };

        let Some(size) = Dense::element_size(cx, element) else {
            ensure!(
                elements.strings.len() == written,
                loc,
                "elements of '{}' must be strings",
                element.show(cx)
            );
            let mut strings = elements.strings;
            if strings.windows(2).all(|pair| pair[0] == pair[1]) {
                strings.truncate(1);
            }
            return Ok(cx.attr(AttrData::DenseStrings(ty, strings.into())));
        };
        if let Some(bytes) = elements.hex {
            let Some(bytes) = unpack_hex(bytes, element == Type::I1, size, count) else {
                bail!(loc, "the number of bytes does not suit '{}'", ty.show(cx));
            };
            return Ok(cx.dense_from_bytes(ty, bytes));
        }
        let (part, parts) = Dense::parts(cx, element);
        let complete = elements.strings.is_empty() && elements.numbers.len() == written * parts;
        ensure!(complete, loc, "these are not the elements of '{}'", ty.show(cx));
        let mut bytes = Vec::new();
        for literal in elements.numbers {
            Dense::push_number(cx, &mut bytes, &self.number_of_type(literal, part)?);
        }
        Ok(cx.dense_from_bytes(ty, bytes))
    }
}

/// In hexadecimal, `i1` elements are packed eight to a byte.
fn unpack_hex(bytes: Vec<u8>, packed: bool, size: usize, count: usize) -> Option<Vec<u8>> {
    match bytes[..] {
        [byte @ (0 | 0xFF)] if packed => Some(vec![byte & 1]),
        _ if packed => (bytes.len() == count.div_ceil(8))
            .then(|| (0..count).map(|index| bytes[index / 8] >> (index % 8) & 1).collect()),
        _ => (bytes.len() == size || Some(bytes.len()) == size.checked_mul(count)).then_some(bytes),
    }
}
