//! Line tables, in DWARF.

use gimli::write::{
    self, Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, RelocateWriter, Relocation,
    RelocationTarget, Sections,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};
use lowtide_backend::link::{Image, Place, RelocationKind};
use lowtide_ir::Context;

use crate::Kernel;

#[derive(Clone)]
struct Section {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

/// `starts` are where the kernels' code is.
pub fn add(
    cx: &Context,
    image: &mut Image<'_>,
    kernels: &[Kernel<'_>],
    starts: &[Place],
) -> write::Result<()> {
    // A name there is not empty, and ends at its first zero.
    let name = |file: lowtide_ir::Name| {
        Some(cx[file].split(|&byte: &u8| byte == 0).next().unwrap_or_default())
            .filter(|name| !name.is_empty())
            .unwrap_or(b"-")
            .to_vec()
    };
    let Some(&(_, first)) = kernels.iter().find_map(|kernel| kernel.lines.first()) else { return Ok(()) };
    let encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };
    let mut program = LineProgram::new(
        encoding,
        LineEncoding::default(),
        LineString::String(b".".into()),
        None,
        LineString::String(name(first.file)),
        None,
    );
    for (symbol, kernel) in kernels.iter().enumerate().filter(|(_, kernel)| !kernel.lines.is_empty()) {
        program.begin_sequence(Some(Address::Symbol { symbol, addend: 0 }));
        let mut file = None;
        for &(offset, position) in &kernel.lines {
            if file.replace(position.file) != Some(position.file) {
                program.row().file = program.add_file(
                    LineString::String(name(position.file)),
                    program.default_directory(),
                    None,
                );
            }
            let row = program.row();
            (row.address_offset, row.line, row.column) =
                (offset.into(), position.line.into(), position.column.into());
            program.generate_row();
        }
        program.end_sequence(kernel.bytes.len() as u64);
    }
    let mut dwarf = DwarfUnit::new(encoding);
    dwarf.unit.line_program = program;
    let last = kernels.len() - 1;
    let root = dwarf.unit.get_mut(dwarf.unit.root());
    root.set(gimli::DW_AT_name, AttributeValue::String(name(first.file)));
    root.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Symbol { symbol: 0, addend: 0 }));
    root.set(
        gimli::DW_AT_high_pc,
        AttributeValue::Address(Address::Symbol { symbol: last, addend: kernels[last].bytes.len() as i64 }),
    );
    let mut sections =
        Sections::new(Section { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    dwarf.write(&mut sections)?;
    sections.for_each(|id, section| {
        let start = Some(section.bytes.slice())
            .filter(|bytes| !bytes.is_empty())
            .map(|bytes| image.append_debug(id.name(), bytes));
        // Each section has one unit, so an offset into another is the zero that is already there.
        for (start, relocation) in start
            .iter()
            .flat_map(|start| section.relocations.iter().map(move |relocation| (start, relocation)))
        {
            if let RelocationTarget::Symbol(kernel) = relocation.target {
                image.relocate(
                    RelocationKind::Address,
                    start.plus(relocation.offset as u64),
                    starts[kernel].plus(relocation.addend as u64),
                );
            }
        }
        Ok(())
    })
}
