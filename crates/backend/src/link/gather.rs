//! Reads objects: joins their sections, and resolves their symbols.

use super::{BSS, DATA, Image, Place, RODATA, Relocation, Section, Symbol, TEXT, metadata};
use crate::{Error, Result};
use object::read::elf::{ElfFile64, Rela as _, SectionHeader as _, Sym as _};
use object::write::elf::FileHeader;
use object::{LittleEndian as LE, SymbolIndex, elf};
use rustc_hash::FxHashMap;

struct Input<'a> {
    file: ElfFile64<'a, LE>,
    /// Where each of its sections went, if it was kept.
    starts: Vec<Option<Place>>,
}

/// The position in the image's symbols of each public name.
type Publics<'a> = FxHashMap<&'a [u8], usize>;

pub fn image<'a>(objects: &[&'a [u8]]) -> Result<Image<'a>> {
    let files =
        objects.iter().map(|&bytes| Ok(ElfFile64::<LE>::parse(bytes)?)).collect::<Result<Vec<_>>>()?;
    let mut image = Image::blank(common_header(&files)?, metadata::merged_note(&files)?);
    let mut publics = Publics::default();
    let mut inputs = Vec::new();
    for file in files {
        let input = Input { starts: image.add_sections(&file)?, file };
        image.add_symbols(&input, &mut publics)?;
        inputs.push(input);
    }
    for input in &inputs {
        image.add_relocations(input, &publics)?;
    }
    Ok(image)
}

fn common_header(files: &[ElfFile64<LE>]) -> Result<FileHeader> {
    let mut headers = files.iter().map(|file| FileHeader::from_raw(LE, file.elf_header()));
    let first =
        headers.next().filter(|first| first.e_machine == elf::EM_AMDGPU && first.e_type == elf::ET_REL);
    let first = first.ok_or(Error::Link("the input is not an AMD object".into()))?;
    let identity =
        |header: &FileHeader| (header.e_machine, header.e_type, header.e_flags, header.abi_version);
    if headers.any(|other| identity(&other) != identity(&first)) {
        return Err(Error::Link("the objects are for different chips or ABI versions".into()));
    }
    Ok(FileHeader { e_type: elf::ET_DYN, ..first })
}

impl Input<'_> {
    /// Where the object itself puts a symbol.
    fn place(&self, index: SymbolIndex) -> Result<Option<Place>> {
        let table = self.file.elf_symbol_table();
        let symbol = table.symbol(index)?;
        let start = match table.symbol_section(LE, symbol, index)? {
            Some(section) => self.starts.get(section.0).copied().flatten(),
            None => symbol.is_absolute(LE).then_some(Place { section: None, offset: 0 }),
        };
        Ok(start.map(|start| Place { offset: start.offset + symbol.st_value(LE), ..start }))
    }
}

impl<'a> Image<'a> {
    fn add_sections(&mut self, file: &ElfFile64<'a, LE>) -> Result<Vec<Option<Place>>> {
        let table = file.elf_section_table();
        let mut starts = Vec::new();
        for header in table.iter() {
            let name = table.section_name(LE, header)?;
            let has = |flag| header.sh_flags(LE).contains(flag);
            let index = match header.sh_type(LE) {
                elf::SHT_NOBITS => BSS,
                elf::SHT_PROGBITS if has(elf::SHF_EXECINSTR) => TEXT,
                elf::SHT_PROGBITS if has(elf::SHF_WRITE) => DATA,
                elf::SHT_PROGBITS if has(elf::SHF_ALLOC) => RODATA,
                elf::SHT_PROGBITS if name.starts_with(b".debug_") => self.debug_section(name),
                _ => {
                    starts.push(None);
                    continue;
                }
            };
            let bytes = header.data(LE, file.data())?;
            starts.push(Some(self.append_to(
                index,
                bytes,
                header.sh_size(LE),
                header.sh_addralign(LE).max(1),
            )));
        }
        Ok(starts)
    }

    fn debug_section(&mut self, name: &'a [u8]) -> usize {
        self.sections.iter().position(|section| section.name == name).unwrap_or_else(|| {
            self.sections.push(Section::named(name));
            self.sections.len() - 1
        })
    }

    fn add_symbols(&mut self, input: &Input<'a>, publics: &mut Publics<'a>) -> Result<()> {
        let table = input.file.elf_symbol_table();
        for (index, raw) in table.enumerate().skip(1) {
            let Some(place) = input.place(index)?.filter(|_| raw.st_type() != elf::STT_SECTION) else {
                continue;
            };
            let name = table.symbol_name(LE, raw)?;
            let symbol =
                Symbol { name, info: raw.st_info(), other: raw.st_other(), place, size: raw.st_size(LE) };
            let next = self.symbols.len();
            let position = if raw.is_local() { next } else { *publics.entry(name).or_insert(next) };
            if position == next {
                self.symbols.push(symbol);
            } else if raw.st_type() == elf::STT_FUNC && !raw.is_weak() {
                return Err(Error::Link(format!("'{}' is defined twice", String::from_utf8_lossy(name))));
            } else if self.alignment(place) > self.alignment(self.symbols[position].place) {
                // The optimiser may have raised the alignment in one chunk, and relied on it there.
                self.symbols[position] = symbol;
            }
        }
        Ok(())
    }

    /// The logarithm of the alignment that a place is sure to have.
    fn alignment(&self, place: Place) -> u32 {
        (place.section.map_or(0, |section| self.sections[section].alignment) | place.offset).trailing_zeros()
    }

    fn add_relocations(&mut self, input: &Input<'a>, publics: &Publics<'a>) -> Result<()> {
        let table = input.file.elf_symbol_table();
        let mut undefined = Vec::new();
        for header in input.file.elf_section_table().iter() {
            let Some((entries, _)) = header.rela(LE, input.file.data())? else { continue };
            let Some(Some(Place { section: Some(section), offset })) =
                input.starts.get(header.sh_info(LE) as usize).copied()
            else {
                continue;
            };
            for entry in entries {
                let index = SymbolIndex(entry.r_sym(LE, false) as usize);
                let symbol = table.symbol(index)?;
                let name = table.symbol_name(LE, symbol)?;
                let place = match symbol.is_local() {
                    true => input.place(index)?,
                    false => publics.get(name).map(|&position| self.symbols[position].place),
                };
                let Some(mut target) = place else {
                    undefined.push(String::from_utf8_lossy(name).into_owned());
                    continue;
                };
                target.offset = target.offset.wrapping_add_signed(entry.r_addend(LE));
                let kind = entry.r_type(LE, false).0;
                let offset = offset + entry.r_offset(LE);
                self.relocations.push(Relocation { kind, section, offset, target });
            }
        }
        undefined.sort();
        undefined.dedup();
        if undefined.is_empty() { Ok(()) } else { Err(Error::Undefined(undefined)) }
    }
}
