//! Applies relocations, as the "Relocation Records" table of LLVM's AMDGPU guide defines them.

use super::{BSS, Image, Relocation};
use crate::{Error, Result};
use object::elf::RelocationType;
use object::write::elf::Rel;

const ABS32_LO: u32 = 1;
const ABS32_HI: u32 = 2;
pub const ABS64: u32 = 3;
const REL32: u32 = 4;
pub const REL64: u32 = 5;
const ABS32: u32 = 6;
pub const REL32_LO: u32 = 10;
pub const REL32_HI: u32 = 11;
const RELATIVE64: u32 = 13;

impl Relocation {
    /// Whether a loaded section holds an address, which only the loader knows.
    fn depends_on_load_address(&self) -> bool {
        self.section <= BSS && self.target.section.is_some()
    }

    pub fn is_dynamic(&self) -> bool {
        self.kind == ABS64 && self.depends_on_load_address()
    }
}

/// Patches the sections, which have their addresses, and returns what is left for the loader.
pub fn apply(image: &mut Image) -> Result<Vec<Rel>> {
    let mut dynamic = Vec::new();
    for relocation in std::mem::take(&mut image.relocations) {
        let Relocation { kind, section, offset, target } = relocation;
        let target = image.address(target);
        let site = image.sections[section].address + offset;
        if relocation.is_dynamic() {
            dynamic.push(Rel {
                r_offset: site,
                r_sym: 0,
                r_type: RelocationType(RELATIVE64),
                r_addend: target as i64,
            });
            continue;
        }
        let is_fixed = !relocation.depends_on_load_address();
        let (value, width) = match kind {
            ABS32 | ABS32_LO if is_fixed => (target, 4),
            ABS32_HI if is_fixed => (target >> 32, 4),
            ABS64 => (target, 8),
            REL32 | REL32_LO => (target.wrapping_sub(site), 4),
            REL32_HI => (target.wrapping_sub(site) >> 32, 4),
            REL64 => (target.wrapping_sub(site), 8),
            _ => return Err(Error::Link(format!("relocation type {kind} is not supported"))),
        };
        let field =
            image.sections[section].bytes.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..width));
        let field = field.ok_or(Error::Link("a relocation lies outside its section".into()))?;
        field.copy_from_slice(&value.to_le_bytes()[..width]);
    }
    Ok(dynamic)
}
