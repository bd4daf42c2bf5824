//! Lays an image out in memory and writes it as a shared library.

use super::{BSS, DATA, Image, RODATA, Symbol, TEXT, relocate};
use crate::{Error, Result};
use object::write::elf::{Encoder, FileHeaderLayout, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian, elf};

const PAGE: u64 = 0x1000;
const SEGMENT_COUNT: u32 = 6;

// The numbers of the sections that every code object has, in file order. The first is ELF's null section.
const NOTE: usize = 1;
const DYNSYM: usize = 2;
const HASH: usize = 3;
const DYNSTR: usize = 4;
const RELA: usize = 5;
const READ_ONLY: usize = 6;
const CODE: usize = 7;
const DYNAMIC: usize = 8;
const WRITABLE: usize = 9;
const ZEROED: usize = 10;

/// The number in the file of one of the image's sections.
fn number(section: usize) -> usize {
    match section {
        RODATA => READ_ONLY,
        TEXT => CODE,
        DATA => WRITABLE,
        _ => ZEROED + section - BSS,
    }
}

struct Strings(Vec<u8>);

impl Strings {
    fn new() -> Self {
        Self(vec![0])
    }

    fn add(&mut self, name: &[u8]) -> u32 {
        let start = self.0.len();
        self.0.extend(name.iter().chain(&[0]));
        start as u32
    }
}

/// The symbols of one table, with their names already placed.
struct SymbolTable {
    /// Positions in the image's symbols, and in `names`.
    entries: Vec<(usize, u32)>,
    names: Strings,
}

impl SymbolTable {
    fn new(image: &Image, order: impl Iterator<Item = usize>) -> Self {
        let mut names = Strings::new();
        Self { entries: order.map(|index| (index, names.add(image.symbols[index].name))).collect(), names }
    }

    /// Includes the null symbol.
    fn count(&self) -> u32 {
        self.entries.len() as u32 + 1
    }

    fn encode(&self, image: &Image, encoder: Encoder<LittleEndian>) -> Vec<u8> {
        let mut bytes = Vec::new();
        encoder.null_symbol(&mut bytes);
        for &(index, st_name) in &self.entries {
            let symbol = &image.symbols[index];
            let binding = if is_exported(symbol) { symbol.info.st_bind() } else { elf::STB_LOCAL };
            let entry = Sym {
                section: symbol.place.section.map(|section| number(section) as u32),
                st_name,
                st_info: elf::SymbolInfo::new(binding, symbol.info.st_type()),
                st_other: symbol.other,
                st_shndx: elf::SHN_ABS,
                st_value: image.address(symbol.place),
                st_size: symbol.size,
            };
            encoder.symbol(&mut bytes, &entry);
        }
        bytes
    }
}

fn is_exported(symbol: &Symbol) -> bool {
    symbol.info.st_bind() != elf::STB_LOCAL && symbol.other.visibility() != elf::STV_HIDDEN
}

pub fn code_object(mut image: Image) -> Result<Vec<u8>> {
    let encoder = Encoder::new(LittleEndian, true, elf::EM_AMDGPU);
    let (public, private): (Vec<_>, Vec<_>) =
        (0..image.symbols.len()).partition(|&index| is_exported(&image.symbols[index]));
    let exports = SymbolTable::new(&image, public.iter().copied());
    let all = SymbolTable::new(&image, private.iter().chain(&public).copied());

    let mut headers = section_headers(&image, encoder, &exports, &all, private.len() as u32 + 1);
    let section_names = name_sections(&image, &mut headers);
    let first_offset = encoder.file_header_size() + u64::from(SEGMENT_COUNT) * encoder.program_header_size();
    let (page, end) = lay_out(&mut headers, first_offset);
    for (index, section) in image.sections.iter_mut().enumerate() {
        section.address = headers[number(index)].sh_addr;
    }

    let mut contents = vec![Vec::new(); number(image.sections.len())];
    for relocation in relocate::apply(&mut image)? {
        encoder.relocation(&mut contents[RELA], true, &relocation);
    }
    for (tag, value) in dynamic_entries(&headers) {
        encoder.dynamic(&mut contents[DYNAMIC], tag, value).map_err(unwritable)?;
    }
    let hash = |index: u32| Some(elf::hash(image.symbols[*public.get(index.checked_sub(1)? as usize)?].name));
    encoder.hash_table(&mut contents[HASH], exports.count(), exports.count(), hash);
    contents[DYNSYM] = exports.encode(&image, encoder);
    contents[DYNSTR] = exports.names.0;
    contents.extend([all.encode(&image, encoder), all.names.0, section_names]);
    contents[NOTE] = image.note;
    for (index, section) in image.sections.into_iter().enumerate() {
        contents[number(index)] = section.bytes;
    }

    let layout = FileHeaderLayout {
        e_phoff: encoder.file_header_size(),
        segment_num: SEGMENT_COUNT,
        e_shoff: end.next_multiple_of(8),
        section_num: headers.len() as u32,
        shstrtab_index: headers.len() as u32 - 1,
    };
    let mut file = Vec::new();
    encoder.file_header(&mut file, &image.header, &layout).map_err(unwritable)?;
    for segment in segments(&headers, layout.e_phoff..first_offset, page) {
        encoder.program_header(&mut file, &segment);
    }
    for (header, bytes) in headers.iter().zip(contents).filter(|(_, bytes)| !bytes.is_empty()) {
        file.resize(header.sh_offset as usize, 0);
        file.extend(bytes);
    }
    file.resize(layout.e_shoff as usize, 0);
    headers.iter().for_each(|header| encoder.section_header(&mut file, header));
    Ok(file)
}

fn unwritable(error: object::write::Error) -> Error {
    Error::Link(error.to_string())
}

/// Every section's header, with its size but no name or place yet.
fn section_headers(
    image: &Image,
    encoder: Encoder<LittleEndian>,
    exports: &SymbolTable,
    all: &SymbolTable,
    first_public: u32,
) -> Vec<SectionHeader> {
    let sized = |header, sh_size| SectionHeader { sh_size, ..header };
    let plain = |sh_type, sh_flags, sh_size, sh_addralign| SectionHeader {
        sh_type,
        sh_flags,
        sh_size,
        sh_addralign,
        ..SectionHeader::default()
    };
    let joined = |index: usize, sh_flags| {
        let section = &image.sections[index];
        let sh_type = if index == BSS { elf::SHT_NOBITS } else { elf::SHT_PROGBITS };
        plain(sh_type, sh_flags, section.size, section.alignment)
    };
    let dynamic_relocations = image.relocations.iter().filter(|relocation| relocation.is_dynamic()).count();
    let mut headers = vec![
        SectionHeader::default(),
        plain(elf::SHT_NOTE, elf::SHF_ALLOC, image.note.len() as u64, 4),
        sized(
            encoder.dynsym_section_header(DYNSTR as u32, 1),
            u64::from(exports.count()) * encoder.sym_size(),
        ),
        sized(
            encoder.hash_section_header(DYNSYM as u32),
            encoder.hash_size(exports.count(), exports.count()),
        ),
        sized(encoder.dynstr_section_header(), exports.names.0.len() as u64),
        SectionHeader {
            sh_flags: elf::SHF_ALLOC,
            sh_link: DYNSYM as u32,
            sh_size: dynamic_relocations as u64 * encoder.rel_size(true),
            ..encoder.relocation_section_header(true)
        },
        joined(RODATA, elf::SHF_ALLOC),
        joined(TEXT, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
        encoder.dynamic_section_header(DYNSTR as u32),
        joined(DATA, elf::SHF_ALLOC | elf::SHF_WRITE),
        joined(BSS, elf::SHF_ALLOC | elf::SHF_WRITE),
    ];
    headers[DYNAMIC].sh_size = dynamic_entries(&headers).len() as u64 * encoder.dyn_size();
    headers.extend((BSS + 1..image.sections.len()).map(|index| joined(index, elf::SectionFlags(0))));
    let symbol_table = encoder.symtab_section_header(headers.len() as u32 + 1, first_public);
    headers.extend([
        sized(symbol_table, u64::from(all.count()) * encoder.sym_size()),
        sized(encoder.strtab_section_header(), all.names.0.len() as u64),
        encoder.strtab_section_header(),
    ]);
    headers
}

/// Names each header, and returns the contents of the last section, which holds the names.
fn name_sections(image: &Image, headers: &mut [SectionHeader]) -> Vec<u8> {
    let mut names = Strings::new();
    let last = headers.len() - 1;
    let tables = [
        (NOTE, ".note"),
        (DYNSYM, ".dynsym"),
        (HASH, ".hash"),
        (DYNSTR, ".dynstr"),
        (RELA, ".rela.dyn"),
        (DYNAMIC, ".dynamic"),
        (last - 2, ".symtab"),
        (last - 1, ".strtab"),
        (last, ".shstrtab"),
    ];
    let joined = image.sections.iter().enumerate().map(|(index, section)| (number(index), section.name));
    for (number, name) in tables.into_iter().map(|(number, name)| (number, name.as_bytes())).chain(joined) {
        headers[number].sh_name = names.add(name);
    }
    headers[last].sh_size = names.0.len() as u64;
    names.0
}

/// Gives each section its offset and address, and returns the page size and the last offset. The file
/// is packed; in memory each segment starts a page later, so that no page has two protections.
fn lay_out(headers: &mut [SectionHeader], mut offset: u64) -> (u64, u64) {
    let page = headers.iter().map(|header| header.sh_addralign).fold(PAGE, u64::max);
    let mut shift = 0;
    for (number, header) in headers.iter_mut().enumerate().skip(1) {
        if matches!(number, CODE | DYNAMIC) {
            shift += page;
        }
        header.sh_offset = offset.next_multiple_of(header.sh_addralign.max(1));
        header.sh_addr = if number <= ZEROED { header.sh_offset + shift } else { 0 };
        offset = header.sh_offset + if number == ZEROED { 0 } else { header.sh_size };
    }
    (page, offset)
}

fn dynamic_entries(headers: &[SectionHeader]) -> Vec<(elf::DynamicTag, u64)> {
    let relocations = &headers[RELA];
    let symbols = &headers[DYNSYM];
    let names = &headers[DYNSTR];
    let mut entries = Vec::new();
    if relocations.sh_size > 0 {
        entries.extend([
            (elf::DT_RELA, relocations.sh_addr),
            (elf::DT_RELASZ, relocations.sh_size),
            (elf::DT_RELAENT, relocations.sh_entsize),
        ]);
    }
    entries.extend([
        (elf::DT_SYMTAB, symbols.sh_addr),
        (elf::DT_SYMENT, symbols.sh_entsize),
        (elf::DT_STRTAB, names.sh_addr),
        (elf::DT_STRSZ, names.sh_size),
        (elf::DT_HASH, headers[HASH].sh_addr),
        (elf::DT_NULL, 0),
    ]);
    entries
}

fn segments(
    headers: &[SectionHeader],
    table: std::ops::Range<u64>,
    page: u64,
) -> [ProgramHeader; SEGMENT_COUNT as usize] {
    let segment = |p_type, p_flags, first: &SectionHeader, last: &SectionHeader, p_align| {
        let p_memsz = last.sh_offset + last.sh_size - first.sh_offset;
        let p_filesz = if last.sh_type == elf::SHT_NOBITS { p_memsz - last.sh_size } else { p_memsz };
        let p_offset = first.sh_offset;
        let p_vaddr = first.sh_addr;
        ProgramHeader { p_type, p_flags, p_offset, p_vaddr, p_paddr: p_vaddr, p_filesz, p_memsz, p_align }
    };
    let start = table.start;
    let sh_size = table.end - table.start;
    let table = SectionHeader { sh_offset: start, sh_addr: start, sh_size, ..SectionHeader::default() };
    let writable = elf::PF_R | elf::PF_W;
    [
        segment(elf::PT_PHDR, elf::PF_R, &table, &table, 8),
        segment(elf::PT_LOAD, elf::PF_R, &headers[0], &headers[READ_ONLY], page),
        segment(elf::PT_LOAD, elf::PF_R | elf::PF_X, &headers[CODE], &headers[CODE], page),
        segment(elf::PT_LOAD, writable, &headers[DYNAMIC], &headers[ZEROED], page),
        segment(elf::PT_DYNAMIC, writable, &headers[DYNAMIC], &headers[DYNAMIC], 8),
        segment(elf::PT_NOTE, elf::PF_R, &headers[NOTE], &headers[NOTE], 4),
    ]
}
