//! Handing staged arguments to the executor or a driver, and the results back to the caller.

use lowtide_device::Parameter;
use lowtide_exec::Executor;
use lowtide_exec::tensor_map::TensorMap;
use lowtide_ir::number::little_endian;
use lowtide_ir::{Result, bail};

use super::Argument;
use super::addresses::{ADDRESS_BYTES, Place};
use super::layout::for_each_run;
use super::passing::Passed;
use super::staging::Staged;
use super::word::Word;

impl Passed {
    /// What a word points to, if it is an address.
    fn place(&self, word: &Word) -> Option<Place> {
        match *word {
            Word::Buffer(number) => Some(self.buffers[number].home),
            Word::Pointer(address) => self.map.locate(address, true),
            Word::Integer(value) => self.map.locate(value, false),
            Word::Numbers { .. } | Word::Record { .. } | Word::TensorMap { .. } => None,
        }
    }

    /// Moves each buffer, and gives the bits of each scalar that the kernel takes.
    pub fn upload(&mut self, machine: &mut Executor<'_>) -> Result<Vec<u64>> {
        for buffer in &mut self.buffers {
            // A descriptor comes after the buffer that it is of.
            for &(at, other) in &buffer.addresses {
                buffer.bytes[at..][..ADDRESS_BYTES].copy_from_slice(&self.bases[other].to_le_bytes());
            }
            let label = (!buffer.is_declared).then(|| buffer.label.clone());
            self.bases.push(machine.add_buffer(&std::mem::take(&mut buffer.bytes), label)?);
        }
        let address = |place: Place| self.bases[place.buffer] + place.offset as u64;
        for &(at, to) in &self.held {
            machine.write_bytes(address(at), &address(to).to_le_bytes());
        }
        let mut all = Vec::new();
        for word in &self.words {
            let Word::TensorMap { map, tensor, by_value } = word else {
                for scalar in word.scalars() {
                    match self.place(scalar) {
                        Some(place) => all.push(address(place)),
                        None => all.extend(scalar.bits()),
                    }
                }
                continue;
            };
            let bytes = TensorMap { address: self.place(tensor).map_or(0, address), ..**map }.to_bytes();
            match by_value.as_ref().and_then(|record| record.read(&bytes).ok()) {
                Some(record) => all.extend(record.scalars().iter().flat_map(Word::bits)),
                None => all.push(machine.add_buffer(&bytes, None)?),
            }
        }
        Ok(all)
    }

    /// Takes the buffers back. Where one held an address of the caller's, it does so again.
    pub fn download(&mut self, machine: &mut Executor<'_>) {
        for (buffer, &base) in self.buffers.iter_mut().zip(&self.bases) {
            buffer.bytes = machine.take_buffer(base);
        }
        let caller_address = self.map.caller_address(&self.bases);
        for (at, _) in &self.held {
            let word = &mut self.buffers[at.buffer].bytes[at.offset..][..ADDRESS_BYTES];
            if let Some(address) = caller_address(little_endian(word)) {
                word.copy_from_slice(&address.to_le_bytes());
            }
        }
    }

    pub fn driver_parameters(&self) -> Result<Vec<Parameter>> {
        let in_record = |word: &Word| {
            matches!(word, Word::Record { .. })
                && word.scalars().iter().any(|field| self.place(field).is_some())
        };
        if !self.held.is_empty() || self.words.iter().any(in_record) {
            bail!(self.loc, "an address inside a buffer or a struct can be passed only on the CPU");
        }
        if self.words.iter().any(|word| matches!(word, Word::TensorMap { .. })) {
            bail!(self.loc, "a tensor map can be passed only on the CPU");
        }
        let parameter = |word: &Word| {
            if let Some(Place { buffer, offset }) = self.place(word) {
                return Parameter::Address { buffer, offset };
            }
            let (bytes, alignment) = match *word {
                Word::Numbers { ref bits, bytes_each } => {
                    let bytes = bits.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(bytes_each));
                    (bytes.collect(), bytes_each)
                }
                Word::Record { ref bytes, alignment, .. } => (bytes.clone(), alignment),
                Word::Pointer(value) | Word::Integer(value) => (value.to_le_bytes().into(), ADDRESS_BYTES),
                Word::Buffer(_) | Word::TensorMap { .. } => {
                    unreachable!("a buffer has a place, and a map is refused")
                }
            };
            Parameter::Bytes { bytes, alignment }
        };
        Ok(self.words.iter().map(parameter).collect())
    }

    /// Changes every array that the kernel changed, or none.
    pub fn hand_back(&self, arguments: &mut [Argument<'_>]) -> Result<()> {
        for copy in self.buffers.iter().filter(|buffer| !buffer.is_verbatim) {
            for other in self.buffers.iter().filter(|other| copy.overlaps(other)) {
                self.check_unchanged([copy, other], arguments)?;
                self.check_unchanged([other, copy], arguments)?;
            }
        }
        for buffer in &self.buffers {
            if let Some(array) = buffer.argument.and_then(|number| arguments[number].buffer_mut()) {
                let own = std::mem::take(&mut array.bytes);
                self.copy_back(buffer, array, own);
                array.bytes = own;
            }
        }
        Ok(())
    }

    fn copy_back(&self, buffer: &Staged, array: &super::Buffer<'_>, target: &mut [u8]) {
        let bytes = &self.buffers[buffer.home.buffer].bytes;
        for_each_run(array, &buffer.label, |own, staged| match buffer.narrow {
            Some(narrow) => narrow.hand_back(&bytes[staged], &mut target[own]),
            None => target[own].copy_from_slice(&bytes[staged]),
        });
    }

    /// The kernel had a copy of each, so it did not see through one what it wrote through the other.
    fn check_unchanged(&self, [one, other]: [&Staged; 2], arguments: &[Argument<'_>]) -> Result<()> {
        let (Some(number), Some(other_number)) = (one.argument, other.argument) else { return Ok(()) };
        let Some(array) = arguments[number].buffer() else { return Ok(()) };
        let mut after = array.bytes.to_vec();
        self.copy_back(one, array, &mut after);
        if after != array.bytes {
            bail!(
                one.label.loc,
                "the kernel changes argument {number}, which overlaps argument {other_number}, \
                 but one of them had to be copied into another layout"
            );
        }
        Ok(())
    }
}
