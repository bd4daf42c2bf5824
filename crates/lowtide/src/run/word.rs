//! The values that a lowered kernel takes.

use lowtide_exec::tensor_map::TensorMap;
use lowtide_ir::number::truncate;

use super::Argument;
use super::parameter::Item;
use super::record::Record;

/// One argument of the lowered kernel.
pub enum Word {
    /// A number, or the parts of a complex one.
    Numbers {
        bits: Vec<u64>,
        bytes_each: usize,
    },
    /// An integer of 64 bits, which may be an address of the caller's.
    Integer(u64),
    /// Null, or an address of the caller's.
    Pointer(u64),
    /// The address of a staged buffer.
    Buffer(usize),
    Record {
        bytes: Vec<u8>,
        alignment: usize,
        fields: Vec<Word>,
    },
    /// The kernel gets its address, unless it takes it `by_value`.
    TensorMap {
        map: Box<TensorMap>,
        tensor: Box<Word>,
        by_value: Option<Record>,
    },
}

impl Word {
    pub fn of_number(item: Item, bits: Vec<u64>) -> Self {
        if item.can_be_address() {
            Self::Integer(bits[0])
        } else {
            Self::Numbers { bits, bytes_each: item.part_bytes() }
        }
    }

    /// Those of a scalar that is no address of a buffer.
    pub fn bits(&self) -> &[u64] {
        match self {
            Self::Numbers { bits, .. } => bits,
            Self::Pointer(value) | Self::Integer(value) => std::slice::from_ref(value),
            Self::Buffer(_) | Self::Record { .. } | Self::TensorMap { .. } => &[],
        }
    }

    pub fn scalars(&self) -> &[Self] {
        match self {
            Self::Record { fields, .. } => fields,
            Self::TensorMap { tensor, .. } => std::slice::from_ref(tensor),
            _ => std::slice::from_ref(self),
        }
    }
}

pub fn number_bits(
    Item { scalar, is_complex, .. }: Item,
    argument: &Argument<'_>,
) -> Result<Vec<u64>, String> {
    let parts = match (argument, scalar.format) {
        (&Argument::Int(value), None) if !is_complex => {
            let fits = (-1 << (scalar.width - 1)..1 << scalar.width).contains(&value);
            return if fits {
                Ok(vec![truncate(value as u64, scalar.width)])
            } else {
                Err(format!("{value} does not fit in it"))
            };
        }
        (&Argument::Int(value), Some(_)) => [value as f64, 0.0],
        (&Argument::Float(value), Some(_)) => [value, 0.0],
        (&Argument::Complex(real, imaginary), Some(_)) if is_complex => [real, imaginary],
        (Argument::Float(value), _) => return Err(format!("{value:?} is not an integer")),
        (Argument::Buffer(_), _) => return Err("it was given an array".into()),
        _ => return Err("it was given another kind of number".into()),
    };
    let encoded = parts
        .into_iter()
        .take(1 + usize::from(is_complex))
        .filter_map(|part| Some(scalar.format?.encode(part) as u64));
    Ok(encoded.collect())
}
