//! Copies of the caller's arrays, in the layouts that the kernel wants.

use std::ops::Range;

use lowtide_exec::Label;
use lowtide_ir::Dims;

use super::addresses::{ADDRESS_BYTES, Place};
use super::layout::for_each_run;
use super::narrow::Narrow;
use super::parameter::{Item, Parameter, Wanted};
use super::passing::Passed;
use super::{Buffer, NumberKind};

/// The most bytes that a layout may spread an array over.
const LARGEST_BUFFER: i64 = 1 << 35;

/// An array in the layout that the kernel wants.
pub struct Staged {
    /// None are left here if it has moved into another buffer.
    pub bytes: Vec<u8>,
    pub home: Place,
    pub length: usize,
    /// (byte position, buffer): an address that belongs there.
    pub addresses: Vec<(usize, usize)>,
    /// The argument that it is a copy of.
    pub argument: Option<usize>,
    pub label: Label,
    pub narrow: Option<Narrow>,
    /// The kernel says what it holds, in its own language.
    pub is_declared: bool,
    pub caller_range: Option<Range<u64>>,
    /// Each byte is where the caller has it, so it can share memory with another such buffer.
    pub is_verbatim: bool,
    pub may_hold_addresses: bool,
}

impl Staged {
    /// Gives up its bytes.
    pub fn move_to(&mut self, home: Place) -> Vec<u8> {
        self.home = home;
        self.label.start += home.offset as i64;
        std::mem::take(&mut self.bytes)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let ranges = self.caller_range.as_ref().zip(other.caller_range.as_ref());
        self.argument != other.argument
            && ranges.is_some_and(|(a, b)| a.start.max(b.start) < a.end.min(b.end))
    }
}

impl Passed {
    /// A buffer that is not handed back. It may start with the address of another.
    pub(super) fn own_buffer(
        &mut self,
        parameter: &Parameter,
        bytes: Vec<u8>,
        first_address: Option<usize>,
    ) -> usize {
        let sizes = Dims::new();
        let strides = Dims::new();
        let addresses = first_address.map(|other| (0, other)).into_iter().collect();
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
            home: Place { buffer: self.buffers.len(), offset: 0 },
            length: bytes.len(),
            caller_range: None,
            is_verbatim: false,
            may_hold_addresses: false,
            bytes,
            addresses,
            argument: None,
            label,
            narrow: None,
            is_declared: true,
        });
        self.buffers.len() - 1
    }

    /// Stages the elements in the order that they are stored.
    pub(super) fn stage_whole(
        &mut self,
        parameter: &Parameter,
        item: Option<Item>,
        owner: usize,
        array: &Buffer<'_>,
    ) -> Result<usize, String> {
        check_elements(array, item)?;
        self.stage(parameter, item, owner, array, (array.strides(), 0))
    }

    /// Gives the number of the buffer. The strides and the offset count the array's elements.
    pub(super) fn stage(
        &mut self,
        parameter: &Parameter,
        item: Option<Item>,
        owner: usize,
        array: &Buffer<'_>,
        (strides, offset): (Dims, i64),
    ) -> Result<usize, String> {
        let sizes = array.sizes();
        let element_bytes = array.element.bytes as i64;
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
        let narrow = Narrow::of(item, array)?;
        let is_declared = matches!(parameter.wanted, Wanted::Variable(..));
        let keeps_strides = sizes
            .iter()
            .zip(strides.iter().zip(array.strides()))
            .all(|(&size, (&staged, own))| size == 1 || staged == own);
        let caller_range = array.address.map(|start| {
            let end = start.checked_add(array.bytes.len() as u64).filter(|_| start != 0);
            end.map(|end| start..end).ok_or_else(|| format!("no buffer can be at the address {start:#x}"))
        });
        let is_integer =
            matches!(array.element.kind, NumberKind::Signed | NumberKind::Unsigned | NumberKind::Raw);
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
        for_each_run(array, &label, |own, staged| match narrow {
            Some(narrow) => narrow.stage(&array.bytes[own], &mut bytes[staged]),
            None => bytes[staged].copy_from_slice(&array.bytes[own]),
        });
        self.buffers.push(Staged {
            home: Place { buffer: self.buffers.len(), offset: 0 },
            length: bytes.len(),
            caller_range: caller_range.transpose()?,
            is_verbatim: keeps_strides && offset == 0 && narrow.is_none() && !is_declared,
            may_hold_addresses: is_integer && array.element.bytes.is_multiple_of(ADDRESS_BYTES),
            bytes,
            addresses: Vec::new(),
            argument: Some(owner),
            label,
            narrow,
            is_declared,
        });
        Ok(self.buffers.len() - 1)
    }
}

pub fn check_elements(array: &Buffer<'_>, wanted: Option<Item>) -> Result<(), String> {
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
