//! The elements of a `dense<...>` attribute, stored as little-endian bytes.

use crate::number::{Bits, Int};
use crate::{Attr, AttrData, Context, Type, TypeData, element_count, limits};

/// Each number takes whole bytes, even an `i1`. A complex element is two numbers.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Dense {
    pub ty: Type,
    /// One element only, if they are all the same.
    bytes: Box<[u8]>,
}

impl Dense {
    /// The type of the numbers in an element of this type, and how many there are.
    pub fn parts(cx: &Context, element: Type) -> (Type, usize) {
        match cx[element] {
            TypeData::Complex(part) => (part, 2),
            _ => (element, 1),
        }
    }

    /// The bytes that one element of this type takes, or `None` if it is not made of numbers.
    pub fn element_size(cx: &Context, element: Type) -> Option<usize> {
        let (part, count) = Self::parts(cx, element);
        Some(part.bit_width(cx)?.div_ceil(8).max(1) as usize * count)
    }

    /// Appends the bytes of an integer or float.
    pub fn push_number(cx: &Context, bytes: &mut Vec<u8>, number: &AttrData) {
        match *number {
            AttrData::Int(ty, ref value) => value.push_le_bytes(ty.bit_width(cx).unwrap_or(64), bytes),
            AttrData::Float(ty, bits) => {
                bytes.extend(&bits.to_le_bytes()[..Self::element_size(cx, ty).unwrap_or(0)]);
            }
            _ => {}
        }
    }

    /// One element if this is a splat, else all of them.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn count(&self, cx: &Context) -> usize {
        element_count(self.ty.shape(cx)).unwrap_or(0) as usize
    }

    pub fn is_splat(&self, cx: &Context) -> bool {
        Some(self.bytes.len()) == Self::element_size(cx, self.ty.element(cx))
    }

    fn number_bytes(&self, cx: &Context, index: usize) -> (Type, &[u8]) {
        let (part, _) = Self::parts(cx, self.ty.element(cx));
        let size = Self::element_size(cx, part).unwrap_or(1);
        (part, &self.bytes[index % (self.bytes.len() / size) * size..][..size])
    }

    /// The bits of number `index` in row-major order, cut to 128.
    pub fn bits(&self, cx: &Context, index: usize) -> Bits {
        self.number_bytes(cx, index)
            .1
            .iter()
            .take(16)
            .rev()
            .fold(0, |bits, &byte| bits << 8 | Bits::from(byte))
    }

    /// Number `index` in row-major order, not interned.
    pub fn number(&self, cx: &Context, index: usize) -> AttrData {
        let (ty, bytes) = self.number_bytes(cx, index);
        if ty.is_float(cx) {
            return AttrData::Float(ty, self.bits(cx, index));
        }
        AttrData::Int(ty, Int::from_le_bytes(bytes).wrap(ty.bit_width(cx).unwrap_or(64), !ty.is_unsigned(cx)))
    }

    pub fn get(&self, cx: &Context, index: usize) -> Attr {
        cx.attr(self.number(cx, index))
    }

    /// Every element as a signed integer. For small attributes only: a splat is spelt out.
    pub fn ints<'a>(&'a self, cx: &'a Context) -> impl ExactSizeIterator<Item = i64> + 'a {
        (0..self.count(cx)).map(move |index| match self.number(cx, index) {
            AttrData::Int(_, Int::Small(value)) => value,
            _ => self.bits(cx, index) as i64,
        })
    }
}

impl Context {
    /// `bytes` holds all the elements of the shaped type `ty`, or one to repeat.
    pub fn dense_from_bytes(&self, ty: Type, mut bytes: Vec<u8>) -> Attr {
        let size = Dense::element_size(self, ty.element(self)).unwrap_or(1);
        if bytes.chunks(size).all(|element| Some(element) == bytes.get(..size)) {
            bytes.truncate(size);
        }
        self.attr(AttrData::Dense(Dense { ty, bytes: bytes.into() }))
    }

    /// `numbers` holds all the elements of the shaped type `ty`, or one to repeat.
    pub fn dense(&self, ty: Type, numbers: impl IntoIterator<Item = Attr>) -> Attr {
        let mut bytes = Vec::new();
        numbers.into_iter().for_each(|number| Dense::push_number(self, &mut bytes, &self[number]));
        self.dense_from_bytes(ty, bytes)
    }

    /// `number` in every element of `ty`, or `number` itself if `ty` is a scalar.
    pub fn splat(&self, ty: Type, number: Attr) -> Attr {
        if ty.ranked_shape(self).is_some() { self.dense(ty, [number]) } else { number }
    }
}

impl Attr {
    /// The dense attribute that a resource or a sparse attribute stands for.
    pub fn spelt_out(self, cx: &Context) -> Option<Attr> {
        let ty = self.ty(cx)?;
        let size = Dense::element_size(cx, ty.element(cx))?;
        let length = (element_count(ty.shape(cx))? as usize).checked_mul(size)?;
        let bytes = match cx[self] {
            AttrData::DenseResource(_, key) => {
                cx.resource(key)?.get(4..).filter(|data| data.len() == length)?.to_vec()
            }
            AttrData::Sparse { indices, values, .. } if length as u64 <= limits::INITIALIZER_BYTES => {
                let mut bytes = vec![0; length];
                let indices = indices.as_dense(cx)?.ints(cx).collect::<Vec<_>>();
                for (place, element) in
                    indices.chunks(ty.rank(cx).max(1)).zip(values.as_dense(cx)?.bytes().chunks(size).cycle())
                {
                    let at = place
                        .iter()
                        .zip(ty.shape(cx))
                        .try_fold(0i64, |at, (&index, &size)| at.checked_mul(size)?.checked_add(index))?;
                    bytes.chunks_mut(size).nth(at as usize)?.copy_from_slice(element);
                }
                bytes
            }
            _ => return None,
        };
        Some(cx.dense_from_bytes(ty, bytes))
    }
}
