//! Makes an image from code and data themselves, with no object in between.

use object::elf;
use object::write::elf::FileHeader;

use super::{BSS, Image, Place, Relocation, Section, Symbol, TEXT, metadata, relocate, write};
use crate::Result;

const OSABI_HSA: u8 = 64;

/// In the order of the image's sections.
#[derive(Clone, Copy)]
pub enum Part {
    Constants,
    Code,
    Variables,
    Zeros,
}

#[derive(Clone, Copy)]
pub enum Binding {
    Local,
    Global,
    Weak,
}

/// A distance is from the place that holds it.
#[derive(Clone, Copy)]
pub enum RelocationKind {
    Address,
    Distance,
    DistanceLow,
    DistanceHigh,
}

impl Place {
    pub fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

impl<'a> Image<'a> {
    /// `version` is that of the code object, times 100, and `metadata` is in MessagePack.
    pub fn new(flags: u32, version: u32, metadata: &[u8]) -> Self {
        let header = FileHeader {
            os_abi: elf::OsAbi(OSABI_HSA),
            abi_version: (version / 100 - 2) as u8,
            e_type: elf::ET_DYN,
            e_machine: elf::EM_AMDGPU,
            e_entry: 0,
            e_flags: elf::FileFlags(flags),
        };
        Self::blank(header, metadata::note(metadata))
    }

    /// What `size` has beyond the bytes is zeros.
    pub fn append(&mut self, part: Part, bytes: &[u8], size: u64, alignment: u64) -> Place {
        self.append_to(part as usize, bytes, size, alignment)
    }

    pub fn append_debug(&mut self, name: &'a str, bytes: &[u8]) -> Place {
        self.sections.push(Section::named(name.as_bytes()));
        self.append_to(self.sections.len() - 1, bytes, bytes.len() as u64, 1)
    }

    pub(super) fn append_to(&mut self, index: usize, bytes: &[u8], size: u64, alignment: u64) -> Place {
        let section = &mut self.sections[index];
        let offset = section.size.next_multiple_of(alignment);
        section.alignment = section.alignment.max(alignment);
        section.size = offset + size;
        if index != BSS {
            section.bytes.resize(offset as usize, 0);
            section.bytes.extend(bytes);
            section.bytes.resize(section.size as usize, 0);
        }
        Place { section: Some(index), offset }
    }

    pub fn define(&mut self, name: &'a [u8], place: Place, size: u64, binding: Binding) {
        let kind = if place.section == Some(TEXT) { elf::STT_FUNC } else { elf::STT_OBJECT };
        let info =
            elf::SymbolInfo::new([elf::STB_LOCAL, elf::STB_GLOBAL, elf::STB_WEAK][binding as usize], kind);
        let visibility =
            if matches!(binding, Binding::Local) { elf::STV_DEFAULT } else { elf::STV_PROTECTED };
        self.symbols.push(Symbol { name, info, other: elf::SymbolOther(visibility.0), place, size });
    }

    pub fn relocate(&mut self, kind: RelocationKind, site: Place, target: Place) {
        let kind = [relocate::ABS64, relocate::REL64, relocate::REL32_LO, relocate::REL32_HI][kind as usize];
        self.relocations.extend(site.section.map(|section| Relocation {
            kind,
            section,
            offset: site.offset,
            target,
        }));
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        write::code_object(self)
    }
}
