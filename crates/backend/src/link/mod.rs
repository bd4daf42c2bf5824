//! Links AMD objects into a code object, the shared library that the HSA runtime loads.

mod build;
mod gather;
mod metadata;
mod relocate;
mod write;

use crate::{Error, Result};
pub use build::{Binding, Part, RelocationKind};
use object::elf;

/// Joins objects that [`Backend::compile`](crate::Backend::compile) made with the same options.
pub fn link(objects: &[impl AsRef<[u8]>]) -> Result<Vec<u8>> {
    let objects: Vec<_> = objects.iter().map(AsRef::as_ref).collect();
    write::code_object(gather::image(&objects)?)
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self::Link(error.to_string())
    }
}

/// The objects' contents, joined but not yet given addresses.
pub struct Image<'a> {
    header: object::write::elf::FileHeader,
    note: Vec<u8>,
    /// [`RODATA`], [`TEXT`], [`DATA`] and [`BSS`], then any debug sections.
    sections: Vec<Section<'a>>,
    symbols: Vec<Symbol<'a>>,
    relocations: Vec<Relocation>,
}

const RODATA: usize = 0;
const TEXT: usize = 1;
const DATA: usize = 2;
const BSS: usize = 3;

struct Section<'a> {
    name: &'a [u8],
    /// Empty for [`BSS`].
    bytes: Vec<u8>,
    size: u64,
    alignment: u64,
    address: u64,
}

/// An offset in one of the image's sections, or a plain number.
#[derive(Clone, Copy)]
pub struct Place {
    section: Option<usize>,
    offset: u64,
}

struct Symbol<'a> {
    name: &'a [u8],
    info: elf::SymbolInfo,
    other: elf::SymbolOther,
    place: Place,
    size: u64,
}

struct Relocation {
    kind: u32,
    section: usize,
    offset: u64,
    /// Includes the addend.
    target: Place,
}

impl<'a> Section<'a> {
    fn named(name: &'a [u8]) -> Self {
        Self { name, bytes: Vec::new(), size: 0, alignment: 1, address: 0 }
    }
}

impl Image<'_> {
    fn blank(header: object::write::elf::FileHeader, note: Vec<u8>) -> Self {
        let sections =
            [".rodata", ".text", ".data", ".bss"].map(|name| Section::named(name.as_bytes())).into();
        Self { header, note, sections, symbols: Vec::new(), relocations: Vec::new() }
    }

    fn address(&self, place: Place) -> u64 {
        place.section.map_or(0, |section| self.sections[section].address).wrapping_add(place.offset)
    }
}
