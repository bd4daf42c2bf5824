//! The header of a file, its sections, and the tables that need no interning.

use lowtide_ir::{BStr, ByteSlice, Loc, Result, bail, ensure};

use crate::MAGIC;
use crate::cursor::Cursor;

/// The container version that each change came with.
pub mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_LIST_ORDERS: u64 = 3;
    pub const OPTIONAL_ARGUMENT_LOCATIONS: u64 = 4;
    pub const OP_NAME_COUNT: u64 = 4;
    pub const PROPERTIES: u64 = 5;
    pub const SPARSE_SEGMENTS: u64 = 6;
}
const LATEST_VERSION: u64 = 6;

/// The release of MLIR whose layouts and codes are known.
const RELEASE: u32 = 22;

#[derive(Clone, Copy, Debug)]
pub enum Section {
    Strings = 0,
    Dialects = 1,
    Entries = 2,
    EntrySizes = 3,
    Ops = 4,
    Resources = 5,
    ResourceSizes = 6,
    Properties = 8,
}

pub struct Container<'c> {
    pub version: u64,
    pub length: usize,
    pub strings: Vec<&'c [u8]>,
    pub dialects: Vec<&'c [u8]>,
    pub op_names: Vec<OpName<'c>>,
    pub properties: Vec<Cursor<'c>>,
    sections: [Option<Cursor<'c>>; 9],
}

pub struct OpName<'c> {
    pub dialect: &'c [u8],
    pub name: &'c [u8],
    /// Whether the writer had its definition. If not, its properties are one attribute.
    pub was_registered: bool,
}

impl<'c> Container<'c> {
    pub fn open(bytes: &'c [u8]) -> Result<Self> {
        let mut at = Cursor::new(bytes);
        at.take(MAGIC.len() as u64)?;
        let version = at.number()?;
        let length = at.rest().find_byte(0).unwrap_or(at.rest().len());
        check_producer(at.take(length as u64 + 1)?.rest()[..length].as_bstr(), version)?;
        let mut file = Self {
            version,
            length: bytes.len(),
            strings: Vec::new(),
            dialects: Vec::new(),
            op_names: Vec::new(),
            properties: Vec::new(),
            sections: [None; 9],
        };
        while !at.is_empty() {
            let id = usize::from(at.rest()[0] & 0x7F);
            ensure!(
                file.sections.get(id).is_some_and(Option::is_none),
                at,
                "a section is unknown or repeated"
            );
            file.sections[id] = Some(at.section()?.1);
        }
        file.read_strings()?;
        file.read_dialects()?;
        if let Some(mut at) = file.optional_section(Section::Properties).filter(|at| !at.is_empty()) {
            file.properties = at.list(Cursor::blob)?;
        }
        Ok(file)
    }

    pub fn optional_section(&self, id: Section) -> Option<Cursor<'c>> {
        self.sections[id as usize]
    }

    pub fn section(&self, id: Section) -> Result<Cursor<'c>> {
        let missing =
            || Loc::UNKNOWN.error(format_args!("the bytecode is damaged: it lacks section {}", id as u8));
        self.optional_section(id).ok_or_else(missing)
    }

    /// The lengths come last first, and count a closing zero.
    fn read_strings(&mut self) -> Result<()> {
        let mut at = self.section(Section::Strings)?;
        let lengths: Vec<u64> = at.list(Cursor::number)?;
        for &length in lengths.iter().rev() {
            let Some((_, string)) = at.take(length)?.rest().split_last() else {
                bail!(at, "a string has no end")
            };
            self.strings.push(string);
        }
        at.finish("the table of strings")
    }

    fn read_dialects(&mut self) -> Result<()> {
        let mut at = self.section(Section::Dialects)?;
        for _ in 0..at.count()? {
            let (name, has_version) = self.flagged_string(&mut at, since::DIALECT_VERSIONS)?;
            // No dialect that we read has versions in MLIR 22, and the others are taken as they are.
            if has_version == Some(true) {
                at.section()?;
            }
            self.dialects.push(name);
        }
        if self.version >= since::OP_NAME_COUNT {
            at.number()?;
        }
        while !at.is_empty() {
            let dialect = *at.pick(&self.dialects, "dialect")?;
            for _ in 0..at.count()? {
                let (name, was_registered) = self.flagged_string(&mut at, since::PROPERTIES)?;
                self.op_names.push(OpName { dialect, name, was_registered: was_registered == Some(true) });
            }
        }
        Ok(())
    }

    /// A string whose index has had a flag since some version.
    fn flagged_string(&self, at: &mut Cursor<'c>, since: u64) -> Result<(&'c [u8], Option<bool>)> {
        if self.version < since {
            return Ok((at.pick(&self.strings, "string")?, None));
        }
        let (index, flag) = at.flagged()?;
        Ok((at.entry(&self.strings, index, "string")?, Some(flag)))
    }
}

/// Properties have no names, so in another release's file they could be misread with no sign of it. A producer that
/// names no release is taken for ours.
fn check_producer(producer: &BStr, version: u64) -> Result<()> {
    let major = producer.strip_prefix(b"MLIR").and_then(|number| number.split_str(".").next());
    let release = major.and_then(|major| major.to_str().ok()?.parse().ok()).unwrap_or(RELEASE);
    let is_known = release == RELEASE || release < RELEASE && version < since::PROPERTIES;
    if is_known && version <= LATEST_VERSION {
        return Ok(());
    }
    let producer = producer[..producer.len().min(80)].as_bstr();
    let error = Loc::UNKNOWN.error(format_args!(
        "this is bytecode from {producer}, in version {version}; lowtide reads the bytecode of MLIR {RELEASE}"
    ));
    Err(error
        .note("give it as text: run that release's mlir-opt on the file, or write str(module) in Python"))
}

#[test]
fn other_releases_are_refused_unless_their_properties_have_names() {
    let is_read = |producer: &str, version| check_producer(producer.into(), version).is_ok();
    assert!(is_read("MLIR22.1.8", 6) && is_read("MLIR19.1.0", 4) && is_read("my tool", 6));
    assert!(!is_read("MLIR23.0.0git", 0) && !is_read("MLIR21.1.0", 5) && !is_read("MLIR22.1.8", 7));
}
