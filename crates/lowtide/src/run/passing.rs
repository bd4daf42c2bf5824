//! From the caller's arguments to the words and buffers that the lowered kernel takes, on the CPU or a GPU.

use lowtide_exec::{Executor, Label};
use lowtide_ir::number::truncate;
use lowtide_ir::{DYNAMIC, Dims, Result, bail};
use lowtide_lower::{Dummy, Passing};

use super::layout::{filled_strides, for_each_run, padded};
use super::narrow::Narrow;
use super::parameter::{Item, Parameter, Wanted};
use super::{Argument, Buffer, Kernel};

/// The most bytes that a layout may spread an array over.
const LARGEST_BUFFER: i64 = 1 << 35;

/// One argument of the lowered kernel.
#[derive(Clone)]
pub enum Word {
    /// A number, or a struct of them.
    Numbers {
        bits: Vec<u64>,
        bytes_each: usize,
    },
    Address {
        buffer: usize,
    },
}

/// An array in the layout that the kernel wants.
pub struct Staged {
    pub bytes: Vec<u8>,
    /// (byte position, buffer): an address that belongs there.
    pub addresses: Vec<(usize, usize)>,
    /// The argument that it is a copy of.
    argument: Option<usize>,
    label: Label,
    narrow: Option<Narrow>,
    /// The kernel says what it holds, in its own language.
    is_declared: bool,
}

#[derive(Default)]
pub struct Passed {
    pub words: Vec<Word>,
    pub buffers: Vec<Staged>,
}

impl Passed {
    pub fn new(kernel: &Kernel, arguments: &[Argument<'_>], bare_pointers: bool) -> Result<Self> {
        let (name, wanted, given) = (&kernel.called, kernel.parameters.len(), arguments.len());
        if wanted != given {
            let error =
                kernel.loc.error(format_args!("'{name}' takes {wanted} arguments, and was given {given}"));
            let types: Vec<_> = kernel.parameters.iter().map(|parameter| &*parameter.text).collect();
            return Err(match kernel.parameters.get(given) {
                Some(missing) => error
                    .note(format_args!("argument {given} is missing, of ({})", types.join(", ")))
                    .note_at(missing.loc, "it is this one"),
                None => {
                    error.note(format_args!("argument {wanted} is one too many for ({})", types.join(", ")))
                }
            });
        }
        let mut passed = Self::default();
        for (number, parameter) in kernel.parameters.iter().enumerate() {
            if let Err(problem) = passed.add(parameter, arguments, number, bare_pointers) {
                bail!(parameter.loc, "argument {number} of '{name}' is {}, but {problem}", parameter.text);
            }
        }
        Ok(passed)
    }

    /// The error follows "but".
    fn add(
        &mut self,
        parameter: &Parameter,
        arguments: &[Argument<'_>],
        number: usize,
        bare_pointers: bool,
    ) -> Result<(), String> {
        let (owner, argument) = match arguments[number] {
            Argument::SameAs(earlier)
                if matches!(arguments[..number].get(earlier), Some(Argument::Buffer(_))) =>
            {
                (earlier, &arguments[earlier])
            }
            Argument::SameAs(other) => return Err(format!("argument {other} is no earlier buffer to share")),
            ref argument => (number, argument),
        };
        match (&parameter.wanted, argument) {
            (Wanted::Other, _) => {
                return Err("only numbers, memrefs of numbers and pointers can be given".into());
            }
            (Wanted::Pointer(_), Argument::Null) => {
                self.words.push(Word::Numbers { bits: vec![0], bytes_each: 8 });
            }
            (_, Argument::Null) => return Err("only a pointer can be null".into()),
            (Wanted::Number(item), _) => self
                .words
                .push(Word::Numbers { bits: number_bits(*item, argument)?, bytes_each: item.part_bytes() }),
            (Wanted::Pointer(item), Argument::Buffer(array)) => {
                check_elements(array, *item)?;
                let buffer = self.stage(parameter, owner, array, array.strides(), 0)?;
                self.words.push(Word::Address { buffer });
            }
            (Wanted::Variable(item, dummy), _) => {
                let buffer = self.variable(parameter, *item, dummy, (owner, argument))?;
                self.words.push(Word::Address { buffer });
            }
            (
                Wanted::Memref { item, shape, lanes, layout, index_width, is_bare },
                Argument::Buffer(array),
            ) => {
                check_elements(array, Some(*item))?;
                let (wanted, sizes) = ([&shape[..], lanes].concat(), array.sizes());
                if sizes.len() != wanted.len()
                    || sizes.iter().zip(wanted).any(|(&size, wanted)| wanted != size && wanted != DYNAMIC)
                {
                    return Err(format!("the array has the shape {sizes:?}"));
                }
                let padded = padded(lanes);
                let (per_element, sizes) = (padded.iter().product::<i64>(), &sizes[..shape.len()]);
                let (stated, offset) =
                    layout.clone().unwrap_or_else(|| (Dims::from_elem(DYNAMIC, shape.len()), 0));
                let (strides, offset) =
                    (filled_strides(sizes, stated, array.is_column_major && layout.is_some()), offset.max(0));
                let in_items = strides.iter().map(|stride| stride.saturating_mul(per_element));
                let in_items = in_items
                    .chain(filled_strides(&padded, Dims::from_elem(DYNAMIC, lanes.len()), false))
                    .collect();
                let buffer =
                    self.stage(parameter, owner, array, in_items, offset.saturating_mul(per_element))?;
                self.words.push(Word::Address { buffer });
                if !bare_pointers && !is_bare {
                    let index = |&number: &i64| Word::Numbers {
                        bits: vec![truncate(number as u64, *index_width)],
                        bytes_each: index_width.div_ceil(8) as usize,
                    };
                    self.words.extend(
                        [Word::Address { buffer }]
                            .into_iter()
                            .chain([offset].iter().chain(sizes).chain(&strides).map(index)),
                    );
                }
            }
            _ => return Err("it was given a number".into()),
        }
        Ok(())
    }

    /// Gives the number of the buffer whose address is passed. An array that is row-major stands for its transpose.
    fn variable(
        &mut self,
        parameter: &Parameter,
        item: Option<Item>,
        dummy: &Dummy,
        (owner, argument): (usize, &Argument<'_>),
    ) -> Result<usize, String> {
        let Argument::Buffer(array) = argument else {
            let item = item
                .filter(|_| dummy.shape.is_empty() && matches!(dummy.passing, Passing::Address))
                .ok_or("it was given a number")?;
            let parts = number_bits(item, argument)?.into_iter();
            return Ok(self.own_buffer(
                parameter,
                parts.flat_map(|bits| bits.to_le_bytes().into_iter().take(item.part_bytes())).collect(),
                None,
            ));
        };
        // Complex numbers may come as their parts.
        let as_given = |item: Item| Item {
            is_complex: item.is_complex && array.element.bytes != item.part_bytes(),
            ..item
        };
        check_elements(array, item.map(as_given))?;
        let buffer = self.stage(parameter, owner, array, array.strides(), 0)?;
        let Passing::Descriptor(describe) = dummy.passing else { return Ok(buffer) };
        let mut extents = array.sizes();
        if extents.len() != dummy.shape.len() || array.element.bytes as u64 != dummy.element_bytes {
            return Err(format!("the array is {extents:?} of {}", array.element));
        }
        if !array.is_column_major {
            extents.reverse();
        }
        Ok(self.own_buffer(parameter, describe(array.element.bytes as i64, &extents), Some(buffer)))
    }

    /// A buffer that is not handed back. It may start with the address of another.
    fn own_buffer(&mut self, parameter: &Parameter, bytes: Vec<u8>, first_address: Option<usize>) -> usize {
        let (sizes, strides, addresses) =
            (Dims::new(), Dims::new(), first_address.map(|other| (0, other)).into_iter().collect());
        let label = Label {
            loc: parameter.loc,
            fallback: None,
            start: 0,
            element_bytes: 1,
            sizes,
            strides,
            origins: None,
        };
        self.buffers.push(Staged {
            bytes,
            addresses,
            argument: None,
            label,
            narrow: None,
            is_declared: true,
        });
        self.buffers.len() - 1
    }

    /// Gives the number of the buffer. The strides and the offset count the array's elements.
    fn stage(
        &mut self,
        parameter: &Parameter,
        owner: usize,
        array: &Buffer<'_>,
        strides: Dims,
        offset: i64,
    ) -> Result<usize, String> {
        let (sizes, element_bytes) = (array.sizes(), array.element.bytes as i64);
        let start = offset.saturating_mul(element_bytes);
        if let Some(shared) = self.buffers.iter().position(|buffer| buffer.argument == Some(owner)) {
            let Label { start: earlier_start, strides: earlier, .. } = &self.buffers[shared].label;
            return if (*earlier_start, earlier) == (start, &strides) {
                Ok(shared)
            } else {
                Err(format!("argument {owner} has another layout"))
            };
        }
        let reaches = sizes.iter().zip(&strides).map(|(size, stride)| (size - 1).saturating_mul(*stride));
        let (least, most) = reaches.fold((offset, offset), |(least, most), reach| {
            (least.saturating_add(reach.min(0)), most.saturating_add(reach.max(0)))
        });
        let length =
            if sizes.contains(&0) { 0 } else { most.saturating_add(1).saturating_mul(element_bytes) };
        if length > LARGEST_BUFFER || (least < 0 && length > 0) {
            return Err("no buffer can hold the array in that layout".into());
        }
        let label = Label {
            loc: parameter.loc,
            fallback: Some(format!("argument {owner}")),
            start,
            element_bytes,
            sizes,
            strides,
            origins: None,
        };
        let mut bytes = bytemuck::allocation::try_zeroed_vec(length as usize)
            .map_err(|()| format!("there is no room for {length} bytes"))?;
        let narrow = Narrow::of(parameter.wanted.item(), array)?;
        for_each_run(array, &label, |own, staged| match narrow {
            Some(narrow) => narrow.stage(&array.bytes[own], &mut bytes[staged]),
            None => bytes[staged].copy_from_slice(&array.bytes[own]),
        });
        self.buffers.push(Staged {
            bytes,
            addresses: Vec::new(),
            argument: Some(owner),
            label,
            narrow,
            is_declared: matches!(parameter.wanted, Wanted::Variable(..)),
        });
        Ok(self.buffers.len() - 1)
    }

    /// Moves each buffer, and gives its address. One that holds addresses comes after the buffers that they are of.
    pub fn upload(&mut self, machine: &mut Executor<'_>) -> Result<Vec<u64>> {
        let mut addresses: Vec<u64> = Vec::new();
        for buffer in &mut self.buffers {
            for &(at, other) in &buffer.addresses {
                buffer.bytes[at..at + 8].copy_from_slice(&addresses[other].to_le_bytes());
            }
            let bytes = std::mem::take(&mut buffer.bytes);
            addresses.push(machine.add_buffer(&bytes, (!buffer.is_declared).then(|| buffer.label.clone()))?);
        }
        Ok(addresses)
    }

    pub fn hand_back(&self, arguments: &mut [Argument<'_>]) {
        for Staged { bytes, argument, label, narrow, .. } in &self.buffers {
            if let Some(Argument::Buffer(array)) = argument.map(|number| &mut arguments[number]) {
                let own_bytes = std::mem::take(&mut array.bytes);
                for_each_run(array, label, |own, staged| match narrow {
                    Some(narrow) => narrow.hand_back(&bytes[staged], &mut own_bytes[own]),
                    None => own_bytes[own].copy_from_slice(&bytes[staged]),
                });
                array.bytes = own_bytes;
            }
        }
    }
}

fn check_elements(array: &Buffer<'_>, wanted: Option<Item>) -> Result<(), String> {
    let bytes = array.shape.iter().try_fold(array.element.bytes, |bytes, &size| bytes.checked_mul(size));
    if bytes != Some(array.bytes.len()) || array.element.bytes == 0 {
        return Err(format!(
            "the array's {} bytes are not {:?} of {}",
            array.bytes.len(),
            array.shape,
            array.element
        ));
    }
    match wanted.filter(|wanted| !wanted.accepts(array.element)) {
        Some(wanted) => Err(format!("the array holds {}, not {}", array.element, wanted.element())),
        None => Ok(()),
    }
}

fn number_bits(Item { scalar, is_complex, .. }: Item, argument: &Argument<'_>) -> Result<Vec<u64>, String> {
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
