//! From the caller's arguments to the words and buffers that the lowered kernel takes, on the CPU or a GPU.

use lowtide_exec::tensor_map::MAP_BYTES;
use lowtide_ir::number::truncate;
use lowtide_ir::{DYNAMIC, Dims, Loc, Result, bail};
use lowtide_lower::{Dummy, Passing};

use super::addresses::{AddressMap, Place};
use super::layout::{filled_strides, padded};
use super::parameter::{Item, Parameter, Wanted};
use super::staging::{Staged, check_elements};
use super::word::{Word, number_bits};
use super::{Argument, Buffer, Kernel, NumberKind, TensorMap};

pub struct Passed {
    /// That of the kernel.
    pub(super) loc: Loc,
    pub(super) words: Vec<Word>,
    pub buffers: Vec<Staged>,
    pub(super) map: AddressMap,
    /// Where a buffer holds an address of the caller's, and what that is of.
    pub(super) held: Vec<(Place, Place)>,
    /// The address of each buffer in the executor.
    pub(super) bases: Vec<u64>,
}

impl Passed {
    pub fn new(kernel: &Kernel, arguments: &[Argument<'_>], bare_pointers: bool) -> Result<Self> {
        let name = &kernel.called;
        let wanted = kernel.parameters.len();
        let has_address =
            |argument: &&Argument<'_>| matches!(argument, Argument::Buffer(array) if array.address.is_some());
        let given = arguments.len() - arguments.iter().skip(wanted).rev().take_while(has_address).count();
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
        let mut passed = Self {
            loc: kernel.loc,
            words: Vec::new(),
            buffers: Vec::new(),
            map: AddressMap::default(),
            held: Vec::new(),
            bases: Vec::new(),
        };
        let refuse = |number: usize, problem: String| {
            let Parameter { loc, text, .. } = &kernel.parameters[number];
            loc.error(format_args!("argument {number} of '{name}' is {text}, but {problem}"))
        };
        let mut owners = Vec::new();
        for (number, parameter) in kernel.parameters.iter().enumerate() {
            passed
                .add(parameter, arguments, number, bare_pointers)
                .map_err(|problem| refuse(number, problem))?;
            owners.resize(passed.words.len(), number);
        }

        let first_reachable = passed.buffers.len();
        let unnamed = Parameter { loc: Loc::UNKNOWN, text: String::new(), wanted: Wanted::Pointer(None) };
        for (number, argument) in arguments.iter().enumerate().skip(wanted) {
            if let Argument::Buffer(array) = argument
                && let Err(problem) = passed.stage_whole(&unnamed, None, number, array)
            {
                bail!(kernel.loc, "argument {number} follows those of '{name}', but {problem}");
            }
        }
        passed.map = AddressMap::merge(&mut passed.buffers, first_reachable);
        passed.held = passed.map.held_in(&passed.buffers);
        for (word, number) in passed.words.iter().zip(owners) {
            for scalar in word.scalars() {
                if let Word::Pointer(address @ 1..) = *scalar
                    && passed.map.locate(address, true).is_none()
                {
                    return Err(refuse(number, format!("no buffer is at the address {address:#x}")));
                }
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
        let (owner, argument) = match *arguments[number].tensor() {
            Argument::SameAs(earlier)
                if arguments[..number].get(earlier).and_then(Argument::buffer).is_some() =>
            {
                (earlier, arguments[earlier].tensor())
            }
            Argument::SameAs(other) => return Err(format!("argument {other} is no earlier buffer to share")),
            ref argument => (number, argument),
        };
        if let Argument::TensorMap(map) = &arguments[number] {
            return self.add_tensor_map(parameter, map, (owner, argument));
        }
        match (&parameter.wanted, argument) {
            (Wanted::Other, _) => {
                return Err("only numbers, pointers, and memrefs and structs of them can be given".into());
            }
            (Wanted::Pointer(_), Argument::Null) => self.words.push(Word::Pointer(0)),
            (Wanted::Pointer(_), &Argument::Int(address)) => {
                let address = u64::try_from(address).map_err(|_| format!("{address} is no address"))?;
                self.words.push(Word::Pointer(address));
            }
            (Wanted::Pointer(item), Argument::Buffer(array)) => {
                let buffer = self.stage_whole(parameter, *item, owner, array)?;
                self.words.push(Word::Buffer(buffer));
            }
            (Wanted::Number(item), Argument::Null) if item.can_be_address() => {
                self.words.push(Word::Pointer(0))
            }
            (Wanted::Number(item), Argument::Buffer(array)) if item.can_be_address() => {
                // It is how NumPy saves a number, so its address is surely not what is meant.
                if array.shape.is_empty() {
                    return Err("it was given an array with no dimensions; give the number itself".into());
                }
                let buffer = self.stage_whole(parameter, None, owner, array)?;
                self.words.push(Word::Buffer(buffer));
            }
            (_, Argument::Null) => return Err("only a pointer can be null".into()),
            (&Wanted::Number(item), _) => {
                self.words.push(Word::of_number(item, number_bits(item, argument)?))
            }
            (Wanted::Record(record), Argument::Buffer(array)) => self.words.push(record.read(array.bytes)?),
            (Wanted::Record(record), _) => {
                let item = record.as_complex().ok_or("it was given a number")?;
                self.words.push(Word::of_number(item, number_bits(item, argument)?));
            }
            (Wanted::Variable(item, dummy), _) => {
                let buffer = self.variable(parameter, *item, dummy, (owner, argument))?;
                self.words.push(Word::Buffer(buffer));
            }
            (Wanted::Memref { index_width, is_bare, .. }, Argument::Buffer(array)) => {
                let (buffer, extents) = self.memref(parameter, owner, array)?;
                self.words.push(Word::Buffer(buffer));
                if !bare_pointers && !is_bare {
                    self.words.push(Word::Buffer(buffer));
                    self.words.extend(extents.into_iter().map(|number| Word::Numbers {
                        bits: vec![truncate(number as u64, *index_width)],
                        bytes_each: index_width.div_ceil(8) as usize,
                    }));
                }
            }
            _ => return Err("it was given a number".into()),
        }
        Ok(())
    }

    fn add_tensor_map(
        &mut self,
        parameter: &Parameter,
        map: &TensorMap<'_>,
        (owner, tensor): (usize, &Argument<'_>),
    ) -> Result<(), String> {
        let by_value = match &parameter.wanted {
            Wanted::Pointer(_) => None,
            Wanted::Number(item) if item.can_be_address() => None,
            Wanted::Record(record) if record.read(&[0; MAP_BYTES]).is_ok() => Some(record.clone()),
            _ => return Err("a tensor map needs a pointer, or a value of 128 bytes".into()),
        };
        let word = match *tensor {
            Argument::Buffer(ref array) => Word::Buffer(self.stage_whole(parameter, None, owner, array)?),
            Argument::Int(address) if let Ok(address @ 1..) = address.try_into() => Word::Pointer(address),
            _ => return Err("the tensor of its map is neither a buffer nor an address".into()),
        };
        let map = Box::new(map.describe(tensor.buffer())?);
        self.words.push(Word::TensorMap { map, tensor: Box::new(word), by_value });
        Ok(())
    }

    /// Gives the number of the buffer, and the offset, sizes and strides of the memref.
    fn memref(
        &mut self,
        parameter: &Parameter,
        owner: usize,
        array: &Buffer<'_>,
    ) -> Result<(usize, Dims), String> {
        let Wanted::Memref { item, shape, lanes, layout, .. } = &parameter.wanted else {
            unreachable!("the caller has matched on it")
        };
        // An array of raw items has one for each vector. Any other has the lanes as its last dimensions.
        let vector_bits =
            padded(lanes).iter().fold(item.scalar.width.into(), |bits: i64, &size| bits.saturating_mul(size));
        let has_whole_vectors = !lanes.is_empty()
            && array.element.kind == NumberKind::Raw
            && array.shape.len() == shape.len()
            && (vector_bits as u64).div_ceil(8) == array.element.bytes as u64;
        let (item, lanes) = if has_whole_vectors { (None, &[][..]) } else { (Some(*item), &lanes[..]) };
        let (stated, offset) = layout.clone().unwrap_or_else(|| (Dims::from_elem(DYNAMIC, shape.len()), 0));
        let offset = offset.max(0);
        let wanted = [&shape[..], lanes].concat();
        // Wave declares each buffer as a memref of rank 0, and gives it a shape in the kernel.
        if wanted.is_empty() && offset == 0 {
            return Ok((self.stage_whole(parameter, item, owner, array)?, Dims::from_elem(0, 1)));
        }

        check_elements(array, item)?;
        let sizes = array.sizes();
        let differs = |(&size, wanted): (&i64, i64)| wanted != size && wanted != DYNAMIC;
        if sizes.len() != wanted.len() || sizes.iter().zip(wanted).any(differs) {
            return Err(format!("the array has the shape {sizes:?}"));
        }
        let sizes = &sizes[..shape.len()];
        let strides = filled_strides(sizes, stated, array.is_column_major && layout.is_some());
        let padded = padded(lanes);
        let per_element: i64 = padded.iter().product();
        let in_items = strides.iter().map(|stride| stride.saturating_mul(per_element));
        let in_items = in_items.chain(filled_strides(&padded, Dims::from_elem(DYNAMIC, lanes.len()), false));
        let layout = (in_items.collect(), offset.saturating_mul(per_element));
        let buffer = self.stage(parameter, item, owner, array, layout)?;
        Ok((buffer, [offset].iter().chain(sizes).chain(&strides).copied().collect()))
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
        let buffer = self.stage(parameter, item, owner, array, (array.strides(), 0))?;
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
}
