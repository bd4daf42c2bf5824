//! Tensor maps as arguments: what a launcher asks the driver to encode for TMA.

use lowtide_exec::tensor_map::{self as encoded, ELEMENTS, MOST_RANK};

use super::{Argument, Buffer, Element, NumberKind};

/// A tensor map, as `cuTensorMapEncodeTiled` makes one. It suits a pointer, with or without `byval`, and a value of 128
/// bytes. Every list here starts with the outermost dimension.
///
/// ```
/// use lowtide::{Argument, Buffer, TensorMap};
///
/// let mut matrix = vec![0f32; 256 * 128];
/// let map = TensorMap::new(Buffer::new(&mut matrix).shape(&[256, 128]), &[64, 32]).swizzle(128);
/// // A view into a buffer that is `at` an address.
/// let view = TensorMap::new(0x7000_0100u64, &[64, 64]).element("bf16").shape(&[100, 96]).strides(&[128, 1]);
/// let arguments: [Argument; 2] = [map.into(), view.into()];
/// ```
#[derive(Debug)]
#[must_use]
pub struct TensorMap<'a> {
    pub(super) tensor: Argument<'a>,
    box_shape: Vec<u32>,
    element: Option<String>,
    shape: Option<Vec<u64>>,
    strides: Option<Vec<u64>>,
    element_strides: Option<Vec<u32>>,
    swizzle_bytes: u32,
    atom_bytes: u32,
    fills_with_nan: bool,
    corners: Option<[Vec<i32>; 2]>,
}

impl<'a> TensorMap<'a> {
    /// `tensor` is a buffer, [`Argument::SameAs`], or an address in a buffer that is [`at`](Buffer::at) one. A buffer
    /// gives the map its element type, shape and strides. One copy moves a box of `box_shape`.
    pub fn new(tensor: impl Into<Argument<'a>>, box_shape: &[u32]) -> Self {
        Self {
            tensor: tensor.into(),
            box_shape: box_shape.into(),
            element: None,
            shape: None,
            strides: None,
            element_strides: None,
            swizzle_bytes: 0,
            atom_bytes: 16,
            fills_with_nan: false,
            corners: None,
        }
    }

    /// The type as PTX names it: `u8`, `u16`, `u32`, `s32`, `u64`, `s64`, `f16`, `bf16`, `f32`, `f32.ftz`, `tf32`,
    /// `tf32.ftz`, `f64`, `b4x16`, `b4x16_p64` or `b6x16_p32`. The shape, the strides and the box count such elements.
    pub fn element(self, name: impl Into<String>) -> Self {
        Self { element: Some(name.into()), ..self }
    }

    /// The tensor's size in each dimension.
    pub fn shape(self, shape: &[u64]) -> Self {
        Self { shape: Some(shape.into()), ..self }
    }

    /// The elements from one index to the next in each dimension. The last is 1. By default the rows have no gaps.
    pub fn strides(self, strides: &[u64]) -> Self {
        Self { strides: Some(strides.into()), ..self }
    }

    /// A copy takes only each so-manyth element of the box, in each dimension.
    pub fn element_strides(self, strides: &[u32]) -> Self {
        Self { element_strides: Some(strides.into()), ..self }
    }

    /// The bytes of a swizzled row in shared memory: 32, 64 or 128, or 0 for no swizzle.
    pub fn swizzle(self, swizzle_bytes: u32) -> Self {
        Self { swizzle_bytes, ..self }
    }

    /// The bytes that a swizzle of 128 keeps together: 16, 32 or 64.
    pub fn swizzle_atom(self, atom_bytes: u32) -> Self {
        Self { atom_bytes, ..self }
    }

    /// Whether what lies outside the tensor loads as NaN, and not as zero.
    pub fn nan_fill(self, fills_with_nan: bool) -> Self {
        Self { fills_with_nan, ..self }
    }

    /// Makes it an im2col map, whose box is the pixels and then the channels. The corners are offsets from those of the
    /// image, in each dimension but the first and the last.
    pub fn im2col(self, lower_corner: &[i32], upper_corner: &[i32]) -> Self {
        Self { corners: Some([lower_corner.into(), upper_corner.into()]), ..self }
    }

    /// All but the address. `array` is the tensor, unless that is an address. The error follows "but".
    pub(super) fn describe(&self, array: Option<&Buffer<'_>>) -> Result<encoded::TensorMap, String> {
        let name = self.element.as_deref().or_else(|| type_of(array?.element));
        let name = name.ok_or("its tensor map needs an element type")?;
        let element = ELEMENTS.iter().position(|row| row.0 == name).ok_or_else(|| {
            let names = ELEMENTS.map(|row| row.0).join(", ");
            format!("its tensor map has the type '{}', which is none of {names}", name.escape_debug())
        })?;
        let bits = ELEMENTS[element].1;
        let shape = self.shape.clone().or_else(|| Some(stored_shape(array?, bits)));
        let shape = shape.ok_or("its tensor map needs a shape")?;
        let rank = shape.len();
        if !(1..=MOST_RANK).contains(&rank) || shape.iter().any(|size| !(1..=u32::MAX.into()).contains(size))
        {
            return Err(format!(
                "its tensor map has the shape {shape:?}, not 1 to 5 sizes from 1 to 2^32 - 1"
            ));
        }
        let dense = |dim: usize| shape[dim + 1..].iter().fold(1u64, |span, &size| span.saturating_mul(size));
        let strides = self.strides.clone().unwrap_or_else(|| (0..rank).map(dense).collect());
        let strides = inner_first("strides", &strides, rank)?;
        if strides[0] != 1 || strides.iter().any(|stride| stride.saturating_mul(bits) >> 43 != 0) {
            return Err("its tensor map needs a last stride of 1, and others below 2^40 bytes".into());
        }
        let swizzle = [0, 32, 64, 128].iter().position(|&bytes| bytes == self.swizzle_bytes);
        let atomicity = [(16, 0), (32, 1), (64, 3)].into_iter().find(|row| row.0 == self.atom_bytes);
        let sides = if self.corners.is_some() { 2 } else { rank };
        let steps = self.element_strides.clone().unwrap_or_else(|| vec![1; rank]);
        let map = encoded::TensorMap {
            rank,
            element: element as u64,
            sizes: inner_first("sizes", &shape, rank)?,
            // One that ends within a byte is no multiple of 16 either.
            strides: strides
                .map(|stride| (stride * bits / 8) | u64::from(!(stride * bits).is_multiple_of(8))),
            box_sizes: inner_first("sides of its box", &self.box_shape, sides)?.map(u64::from),
            steps: inner_first("element strides", &steps, rank)?.map(u64::from),
            swizzle: swizzle.ok_or("its tensor map's swizzle is not of 0, 32, 64 or 128 bytes")? as u64,
            atomicity: atomicity.ok_or("its tensor map's swizzle atom is not of 16, 32 or 64 bytes")?.1,
            fills_with_nan: self.fills_with_nan,
            corners: self.corners.as_ref().map(|corners| inner_corners(corners, rank)).transpose()?,
            ..encoded::TensorMap::default()
        };
        map.flaw().map_or(Ok(map), |flaw| Err(format!("the driver refuses a tensor map {flaw}")))
    }
}

/// Raw items are moved as unsigned integers.
fn type_of(element: Element) -> Option<&'static str> {
    let names = match element.kind {
        NumberKind::Float => ["u8", "f16", "f32", "f64"],
        NumberKind::Signed => ["u8", "u16", "s32", "s64"],
        _ => ["u8", "u16", "u32", "u64"],
    };
    [1, 2, 4, 8].iter().position(|&bytes| bytes == element.bytes).map(|at| names[at])
}

/// The dimensions in the order that they are stored, with the last counted in elements of `bits`.
fn stored_shape(array: &Buffer<'_>, bits: u64) -> Vec<u64> {
    let mut shape: Vec<_> = array.shape.iter().map(|&size| size as u64).collect();
    if array.is_column_major {
        shape.reverse();
    }
    if let Some(last) = shape.last_mut() {
        *last = last.saturating_mul(array.element.bytes as u64).saturating_mul(8) / bits;
    }
    shape
}

fn inner_first<T: Copy + Default>(what: &str, given: &[T], wanted: usize) -> Result<[T; MOST_RANK], String> {
    if given.len() != wanted {
        return Err(format!("its tensor map has {} {what}, and needs {wanted}", given.len()));
    }
    let mut reversed = given.iter().rev().copied();
    Ok(std::array::from_fn(|_| reversed.next().unwrap_or_default()))
}

fn inner_corners([lower, upper]: &[Vec<i32>; 2], rank: usize) -> Result<[[i16; 3]; 2], String> {
    let corner = |given: &[i32]| {
        let offsets: Result<Vec<i16>, _> = given.iter().map(|&offset| offset.try_into()).collect();
        let offsets = offsets.map_err(|_| "its tensor map has a corner that does not fit in 16 bits")?;
        let [w, h, d, ..] = inner_first("offsets in a corner", &offsets, rank.saturating_sub(2))?;
        Ok::<_, String>([w, h, d])
    };
    Ok([corner(lower)?, corner(upper)?])
}

impl<'a> From<TensorMap<'a>> for Argument<'a> {
    fn from(map: TensorMap<'a>) -> Self {
        Self::TensorMap(Box::new(map))
    }
}
