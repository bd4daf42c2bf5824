//! Merges the notes that describe each object's kernels to the runtime.

use crate::{Error, Result};
use object::LittleEndian as LE;
use object::read::elf::{ElfFile64, SectionHeader as _};
use rmpv::ValueRef;

const OWNER: &[u8; 8] = b"AMDGPU\0\0";
const OWNER_LENGTH: u32 = 7;
const NT_AMDGPU_METADATA: u32 = 32;
/// The entries that list something per object. The rest are the same in all of them.
const LISTS: [&str; 2] = ["amdhsa.kernels", "amdhsa.printf"];

/// The contents of the code object's note section.
pub fn merged_note(files: &[ElfFile64<LE>]) -> Result<Vec<u8>> {
    let documents = files.iter().map(document).collect::<Result<Vec<_>>>()?;
    let document = match documents[..] {
        [only] => only.to_vec(),
        _ => merge(&documents).ok_or(Error::Link("an object's metadata is malformed".into()))?,
    };
    Ok(note(&document))
}

pub fn note(document: &[u8]) -> Vec<u8> {
    let mut note = [OWNER_LENGTH, document.len() as u32, NT_AMDGPU_METADATA].map(u32::to_le_bytes).concat();
    note.extend(OWNER);
    note.extend(document);
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

/// An object's metadata, in MessagePack.
fn document<'a>(file: &ElfFile64<'a, LE>) -> Result<&'a [u8]> {
    for header in file.elf_section_table().iter() {
        for note in header.notes(LE, file.data())?.into_iter().flatten() {
            let note = note?;
            if note.n_type(LE).0 == NT_AMDGPU_METADATA {
                return Ok(note.desc());
            }
        }
    }
    Err(Error::Link("an object has no metadata".into()))
}

fn merge(documents: &[&[u8]]) -> Option<Vec<u8>> {
    let mut merged: Vec<(ValueRef, ValueRef)> = Vec::new();
    for mut document in documents.iter().copied() {
        let ValueRef::Map(entries) = rmpv::decode::read_value_ref(&mut document).ok()? else { return None };
        for (key, value) in entries {
            let is_list = LISTS.iter().any(|&list| key == list.into());
            match (merged.iter_mut().find(|(known, _)| *known == key), value) {
                (Some((_, ValueRef::Array(all))), ValueRef::Array(more)) if is_list => all.extend(more),
                (Some(_), _) => {}
                (None, value) => merged.push((key, value)),
            }
        }
    }
    let mut bytes = Vec::new();
    rmpv::encode::write_value_ref(&mut bytes, &ValueRef::Map(merged)).ok()?;
    Some(bytes)
}
