//! What a kernel is given: numbers, and buffers that belong to the caller.

use std::fmt;

use super::TensorMap;

/// One argument of a kernel. A number or a mutable slice of numbers converts into one.
#[derive(Debug)]
#[non_exhaustive]
pub enum Argument<'a> {
    /// For an integer, an index or a float. For a pointer, it is an address in a buffer that is [`at`](Buffer::at) one.
    Int(i128),
    /// For a float, which gets the nearest value.
    Float(f64),
    /// The real and the imaginary part.
    Complex(f64, f64),
    /// For a memref, a pointer, or an integer of 64 bits that is an address. A struct or a vector gets its bytes.
    Buffer(Buffer<'a>),
    /// The buffer that the earlier argument with this number is, for a kernel that works in place.
    SameAs(usize),
    /// A null pointer.
    Null,
    /// A tensor map for TMA, on the CPU only.
    TensorMap(Box<TensorMap<'a>>),
}

impl<'a> Argument<'a> {
    /// The buffer that it holds, by itself or as the tensor of a map.
    pub(super) fn buffer(&self) -> Option<&Buffer<'a>> {
        match self {
            Self::Buffer(array) => Some(array),
            Self::TensorMap(map) => map.tensor.buffer(),
            _ => None,
        }
    }

    pub(super) fn buffer_mut(&mut self) -> Option<&mut Buffer<'a>> {
        match self {
            Self::Buffer(array) => Some(array),
            Self::TensorMap(map) => map.tensor.buffer_mut(),
            _ => None,
        }
    }

    /// What stands behind a tensor map, or else itself.
    pub(super) fn tensor(&self) -> &Self {
        if let Self::TensorMap(map) = self { map.tensor.tensor() } else { self }
    }
}

/// An array of the caller's. It is copied into the layout that the kernel's type asks for, and back.
///
/// ```
/// use lowtide::Buffer;
///
/// let (mut matrix, mut halves) = ([0f32; 6], [0u8; 12]);
/// Buffer::new(&mut matrix).shape(&[2, 3]);
/// Buffer::from_bytes(&mut halves, 2).shape(&[3, 2]).column_major();
/// ```
#[derive(Debug)]
pub struct Buffer<'a> {
    pub(super) bytes: &'a mut [u8],
    pub(super) element: Element,
    pub(super) shape: Vec<usize>,
    pub(super) is_column_major: bool,
    pub(super) address: Option<u64>,
}

/// What a buffer's bytes are said to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub kind: NumberKind,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
    /// It suits any type of its size.
    Raw,
}

/// The types that a [`Buffer`] can be made from: Rust's integers of up to 64 bits, `f32` and `f64`.
pub trait Number: sealed::Sealed {}

mod sealed {
    pub trait Sealed: bytemuck::Pod {
        const KIND: super::NumberKind;
    }
}

macro_rules! numbers {
    ($($kind:ident as $variant:ident: $($ty:ty)*;)*) => {$($(
        impl Number for $ty {}

        impl sealed::Sealed for $ty {
            const KIND: NumberKind = NumberKind::$kind;
        }

        impl From<$ty> for Argument<'_> {
            fn from(number: $ty) -> Self {
                Self::$variant(number.into())
            }
        }
    )*)*};
}

numbers! {
    Signed as Int: i8 i16 i32 i64;
    Unsigned as Int: u8 u16 u32 u64;
    Float as Float: f32 f64;
}

impl<'a> Buffer<'a> {
    /// It starts with one dimension.
    pub fn new<T: Number>(numbers: &'a mut [T]) -> Self {
        Self::of(bytemuck::cast_slice_mut(numbers), Element { kind: T::KIND, bytes: size_of::<T>() })
    }

    /// For elements that Rust has no type for, such as `f16`, `bf16` and the 8-bit floats. They are little-endian.
    pub fn from_bytes(bytes: &'a mut [u8], element_bytes: usize) -> Self {
        Self::of(bytes, Element { kind: NumberKind::Raw, bytes: element_bytes })
    }

    #[doc(hidden)]
    pub fn of(bytes: &'a mut [u8], element: Element) -> Self {
        Self {
            shape: vec![bytes.len() / element.bytes.max(1)],
            bytes,
            element,
            is_column_major: false,
            address: None,
        }
    }

    /// The size of each dimension. The last varies fastest.
    pub fn shape(self, shape: &[usize]) -> Self {
        Self { shape: shape.into(), ..self }
    }

    /// Makes the first dimension vary fastest, as in Fortran.
    pub fn column_major(self) -> Self {
        Self { is_column_major: true, ..self }
    }

    /// States the address by which the other arguments know this buffer.
    ///
    /// Buffers whose addresses overlap share memory, which starts with the later one's bytes. Such a buffer may also
    /// follow the kernel's last argument. An integer of 64 bits that points into it, as an argument, in a struct or in
    /// a buffer, then leads the kernel there.
    ///
    /// ```
    /// use lowtide::{Argument, Buffer};
    ///
    /// let mut row = [0f32; 8];
    /// let mut table = [0x7000_0000u64, 0x7000_0010];
    /// // For a kernel that takes only the table.
    /// let arguments: [Argument; 2] = [Buffer::new(&mut table).into(), Buffer::new(&mut row).at(0x7000_0000).into()];
    /// ```
    pub fn at(self, address: u64) -> Self {
        Self { address: Some(address), ..self }
    }
}

impl<'a> From<Buffer<'a>> for Argument<'a> {
    fn from(buffer: Buffer<'a>) -> Self {
        Self::Buffer(buffer)
    }
}

impl<'a, T: Number> From<&'a mut [T]> for Argument<'a> {
    fn from(numbers: &'a mut [T]) -> Self {
        Buffer::new(numbers).into()
    }
}

/// As NumPy names it.
impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.bytes.saturating_mul(8);
        match self.kind {
            NumberKind::Bool => write!(f, "bool"),
            NumberKind::Signed => write!(f, "int{bits}"),
            NumberKind::Unsigned => write!(f, "uint{bits}"),
            NumberKind::Float => write!(f, "float{bits}"),
            NumberKind::Complex => write!(f, "complex{bits}"),
            NumberKind::Raw => write!(f, "raw {}-byte items", self.bytes),
        }
    }
}
